"""How often the verdict is wrong, over runs that are sound or faulty by construction.

Every run has a fixed length: one that is extended until its verdict is good could raise no false alarm.
`conformance.stopping` judges the runs that stop by themselves.
"""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

import hyla

DEMO = files("hyla") / "demo"
_SEEDS, _MOST_WRONG = 20, 0.05

_SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}
_SCHOOLS_START = """data { vector[8] y; vector[8] s; }
    parameters { real mu; real<lower=0> tau; vector[8] theta; }
    model { mu ~ normal(0, 5); tau ~ cauchy(0, 5);"""
_PROGRAMS = {
    "non-centred": (_SCHOOLS_START + "theta ~ std_normal(); y ~ normal(mu + tau * theta, s); }", _SCHOOLS),
    "centred": (_SCHOOLS_START + "theta ~ normal(mu, tau); y ~ normal(theta, s); }", _SCHOOLS),
    # These two spell out their densities, so that plain NUTS cannot see the hierarchy and undo its funnel.
    "schools' funnel": (
        _SCHOOLS_START
        + "target += std_normal_lpdf((theta - mu) / tau) - 8 * log(tau); y ~ normal(theta, s); }",
        _SCHOOLS,
    ),
    "funnel": (
        "parameters { real v; vector[9] x; } model { v ~ normal(0, 3); target += -(9 * v + x' * x / "
        "exp(v)) / 2; }",
        None,
    ),
    "normals": (
        "parameters { vector[300] x; } model { x ~ normal(0, linspaced_vector(300, 0.1, 10)); }",
        None,
    ),
    "simplex": ("parameters { simplex[10] p; } model { p ~ dirichlet(linspaced_vector(10, 0.5, 5)); }", None),
    "peaks": (
        "parameters { real x; } model { target += log_mix(0.3, normal_lpdf(x | -1, 0.1), "
        "normal_lpdf(x | 1, 0.1)); }",
        None,
    ),
}


@cache
def _model(name: str) -> Any:
    if name in _PROGRAMS:
        return hyla.StanModel(code=_PROGRAMS[name][0], data=_PROGRAMS[name][1])
    if name == "heights":
        return hyla.StanModel(str(DEMO / "heights.stan"), str(DEMO / "heights.json"))
    if name == "frogs":
        return hyla.PhyloModel(str(DEMO / "frogs.nex"))
    random = np.random.default_rng(1)
    if name == "islands":
        # Half the sites are from one ladder of taxa, and half from a ladder in another order.
        halves = [(random.random((10, 400)) < 0.1).cumsum(axis=0) % 4 for _ in range(2)]
        states = np.hstack([halves[0], halves[0][[0, 5, 2, 7, 4, 9, 6, 1, 8, 3]]])
        return hyla.PhyloModel(
            {f"t{k}": "".join("ACGT"[s] for s in row) for k, row in enumerate(states)}, "JC"
        )
    x, group = random.normal(size=400), np.arange(400) % 20
    counts = random.poisson(np.exp(0.5 * x + 0.7 * random.normal(size=20)[group]))
    table = {"x": x, "g": group, "count": counts, "any": 1 * (counts > 0)}
    formula = {"poisson": "count ~ x + (1 | g)", "bernoulli": "any ~ x"}[name]
    return hyla.FormulaModel(formula, table, name)


def _on_different_peaks(fit: Any) -> bool:
    return bool(np.ptp(fit["x"].mean(axis=1)) > 1.5)


def _on_different_islands(fit: Any) -> bool:
    return bool(fit.trees.largest_difference > 0.9)


class Case(NamedTuple):
    model: str
    options: dict[str, Any]
    applies: Callable[[Any], bool] = lambda fit: True  # seeds that did not get into this trouble are skipped


SOUND = {
    "Heights by NUTS": Case("heights", {"draws": 1000}),
    "Heights by Metropolis": Case("heights", {"method": "metropolis", "draws": 4000}),
    "Logistic regression": Case("bernoulli", {"draws": 1000}),
    "Poisson regression with groups": Case("poisson", {"draws": 2000}),
    "Eight schools, non-centred": Case("non-centred", {"draws": 1000}),
    "Eight schools, centred": Case("centred", {"draws": 1000}),
    "300 normals": Case("normals", {"draws": 1000}),
    "A simplex": Case("simplex", {"draws": 1000}),
    "Two peaks, by NUTS": Case("peaks", {"draws": 1000}),
    "Two peaks, by coupled chains": Case("peaks", {"method": "mc3", "draws": 8000}),
    "Frogs under GTR+G": Case("frogs", {"generations": 60_000, "chains": 1}),
}
FAULTY = {
    "Too short: 50 draws of NUTS": Case("poisson", {"draws": 50}),
    "Too short: a narrow window": Case("heights", {"method": "metropolis", "window": 0.2, "draws": 4000}),
    "Too short: frogs": Case("frogs", {"generations": 2000, "chains": 1}),
    "Different peaks, by Metropolis": Case(
        "peaks", {"method": "metropolis", "window": 0.5, "draws": 4000}, _on_different_peaks
    ),
    "Different islands of trees": Case(
        "islands", {"generations": 30_000, "chains": 1}, _on_different_islands
    ),
    "Neal's funnel": Case("funnel", {"draws": 1000}),
    "Eight schools in a funnel": Case("schools' funnel", {"method": "nuts", "draws": 1000}),
    "The same, ten times as long": Case("schools' funnel", {"method": "nuts", "draws": 10_000}),
}


def _verdicts(case: Case, first_seed: int) -> Iterator[bool]:
    for seed in islice(count(first_seed), 20 * _SEEDS):
        fit = hyla.sample(_model(case.model), seed=seed, quiet=True, **case.options)
        if case.applies(fit):
            yield fit.verdict.converged


def main(first_seed: int) -> bool:
    passed = True
    for mistake, cases, is_sound in (("False alarms", SOUND, True), ("Misses", FAULTY, False)):
        wrong = runs = 0
        for title, case in cases.items():
            own = [is_trusted != is_sound for is_trusted in islice(_verdicts(case, first_seed), _SEEDS)]
            wrong, runs = wrong + sum(own), runs + len(own)
            print(f"  {title:42} {sum(own):2} of {len(own)}", flush=True)
        print(f"{mistake}: {wrong} of {runs}, or {wrong / runs:.1%}")
        passed &= wrong < _MOST_WRONG * runs
    return passed
