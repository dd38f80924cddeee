"""The options of the methods, checked once, and the plan that they make."""

import math
import secrets
from collections.abc import Mapping
from numbers import Real
from typing import Any

from hyla.core.chain import Plan
from hyla.core.errors import InputError, suggest

_COMMON = "seed out prior_only quiet threads"
_SPREAD = "max_time mpi executor"
_CHAINS = f"{_COMMON} {_SPREAD} chains warmup draws iter thin burnin init"
OPTIONS = {
    "nuts": f"{_CHAINS} gradient adapt_delta max_treedepth".split(),
    "metropolis": f"{_CHAINS} window".split(),
    "mc3": f"{_CHAINS} window runs temp".split(),
    "grid": f"{_COMMON} limits points draws init".split(),
    "optimize": f"{_COMMON} init gradient".split(),
    "trees": f"{_COMMON} {_SPREAD} runs chains generations samplefreq temp burnin stones".split(),
    "resume": f"quiet threads {_SPREAD} draws generations function gradient".split(),
}
# These change no draw, and may differ when a run is resumed.
OPTIONS_OF_A_SITTING = f"quiet threads {_SPREAD}".split()
METHODS = [name for name in OPTIONS if name not in ("trees", "resume")]

# The least and the most for each option that is a whole number.
_WHOLE = {
    **dict.fromkeys(["chains", "runs", "threads", "stones"], (1, 10_000)),
    **dict.fromkeys(["draws", "iter", "thin", "generations", "samplefreq"], (1, 10**15)),
    "warmup": (0, 10**15),
    "seed": (0, 2**63 - 1),
    "points": (2, 10**15),
    "max_treedepth": (1, 30),
}
# The open range of each option that is a real.
_REAL = {"adapt_delta": (0, 1), **dict.fromkeys(["window", "temp", "max_time"], (0, math.inf))}

# By method: steps of warm-up, draws at the first stop, and the most draws that a run is extended to.
_LENGTHS = {"nuts": (500, 1000, 20_000), "metropolis": (2000, 4000, 200_000), "mc3": (2000, 4000, 200_000)}
_CHAINS_BY_DEFAULT = 4
_CHAINS_ON_A_TREE, _FEWEST_DRAWS_ON_A_TREE = 2, 250
_WARMUP_ON_A_TREE, _WARMUP_AFTER_A_PILOT = 300, 100
_SWEEPS_BETWEEN_SWAPS = 5
_RESTARTS = 2  # of a chain of NUTS that missed a peak
# Numbers held in all: no run extends itself past the first, and no table in memory passes the second.
_ROOMY, MOST_STORED = 5 * 10**7, 10**9
_ROOMS_FOR_TREES = 4  # each tree must converge by itself


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int, most: int = 10**15) -> int:
    if _is_number(value) and least <= value <= most and value == int(value):
        return int(value)
    span = f" from {least} to {most:,}" if most < 10**15 else f", {least} or more"
    raise InputError(f"{name}={value!r} is out of range.", f"Give a whole number{span}.")


def _checked_number(name: str, value: Any) -> Any:
    is_number = _is_number(value)
    if name in _WHOLE:
        return whole_number(name, value, *_WHOLE[name])
    if name in _REAL:
        low, high = _REAL[name]
        if is_number and low < value < high:
            return float(value)
        remedy = f"Give a number between {low} and {high}." if high < math.inf else "Give a number above 0."
    elif name == "burnin" and not (is_number and 0 <= value < 1):
        remedy = "Give a share under 1, such as 0.25."
    else:
        return value
    raise InputError(f"{name}={value!r} is out of range.", remedy)


def check_burnin(burnin: Any) -> float:
    return float(_checked_number("burnin", burnin))


def check_seed(seed: Any) -> int:
    """A random one if none is given."""
    return secrets.randbelow(10**6) if seed is None else _checked_number("seed", seed)


def checked(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, and always a seed."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in given:
        users = [each for each in OPTIONS if name in OPTIONS[each]]
        if not users:
            remedy = suggest(name, OPTIONS[method], f"The options are {', '.join(OPTIONS[method])}.")
            raise InputError(f"There is no option '{name}'.", remedy)
        if method not in users:
            remedy = f"Leave it out; it is for: {', '.join(users)}."
            raise InputError(f"The option {name} does not apply to {method}.", remedy)
    return {"seed": check_seed(None)} | {name: _checked_number(name, value) for name, value in given.items()}


def require_room(numbers: float) -> None:
    if numbers > MOST_STORED:
        cause = (
            f"The draws would take {8 * numbers / 1e9:,.0f} GB; the most is {8 * MOST_STORED / 1e9:.0f} GB."
        )
        raise InputError(cause, "Keep fewer draws, or fewer quantities in each.")


def plan_for(
    method: str, options: Mapping[str, Any], columns: int, trees: int = 1, has_pilot: bool = False
) -> Plan:
    """`draws` counts those kept after thinning; `iter`, as in RStan, counts steps with the warm-up.

    With several `trees`, the options are those of each.
    """
    (warmup, draws, most_draws), chains = _LENGTHS[method], _CHAINS_BY_DEFAULT
    if trees > 1:
        warmup, chains = _WARMUP_AFTER_A_PILOT if has_pilot else _WARMUP_ON_A_TREE, _CHAINS_ON_A_TREE
        draws = max(2 * draws // trees, _FEWEST_DRAWS_ON_A_TREE)
    thin, steps = options.get("thin", 1), options.get("iter")
    if steps and "draws" in options:
        raise InputError("Both iter and draws are given.", "Give one: iter counts the warm-up too.")
    warmup = options.get("warmup", steps // 2 if steps else warmup)
    if steps and steps // thin <= warmup // thin:
        raise InputError(
            f"iter={steps} leaves no draw after a warm-up of {warmup}.", "Raise iter; it counts both."
        )
    is_coupled, chains = method == "mc3", options.get("chains", chains)
    runs = options.get("runs", _CHAINS_BY_DEFAULT) if is_coupled else chains * trees
    is_open_ended = not steps and "draws" not in options
    steps = steps or warmup + options.get("draws", draws) * thin
    storable = _ROOMY * min(trees, _ROOMS_FOR_TREES) // (runs * columns)
    cap: Any = "storage" if storable < most_draws else "length"
    most_draws = min(most_draws, storable)
    return Plan(
        runs=runs,
        tuning=warmup,
        steps=steps,
        max_steps=max(steps, warmup + most_draws * thin) if is_open_ended else steps,
        thin=thin,
        burnin=options.get("burnin", 0.0),
        heats=chains if is_coupled else 1,
        temp=options.get("temp"),
        swap_every=_SWEEPS_BETWEEN_SWAPS,
        restarts=_RESTARTS if method == "nuts" else 0,
        records_chains=is_coupled and chains > 1,
        cap=cap if is_open_ended else "",
    )
