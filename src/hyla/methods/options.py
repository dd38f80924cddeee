"""The options of every method, each declared once.

They stand apart from the methods' own files so that `hyla --help` need not load NumPy.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Annotated, Any, Literal, Protocol, TypeAlias, TypedDict, runtime_checkable

from hyla.core.errors import InputError, suggest
from hyla.methods.declaration import Option, declared

FilePath: TypeAlias = str | PathLike[str]
Start: TypeAlias = float | FilePath | Mapping[str, Any] | Sequence[Any]
Function: TypeAlias = Callable[..., Any]
MethodName: TypeAlias = Literal["nuts", "metropolis", "mc3", "grid", "optimize"]

_MOST_CHAINS = 10_000


@runtime_checkable
class Executor(Protocol):
    """An executor of `concurrent.futures`, or a Dask client."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


class _Display(TypedDict, total=False):
    quiet: Annotated[bool, Option("Show no progress.", is_stored=False)]
    threads: Annotated[
        int, Option("Default: the cores that this process may use.", 1, _MOST_CHAINS, is_stored=False)
    ]


class _NewRun(_Display, total=False):
    seed: Annotated[int, Option("The same seed gives the same draws on the same computer.", 0, 2**63 - 1)]
    out: Annotated[
        FilePath,
        Option(
            "The run folder. A command's default is the input's name and a number; Python writes none.",
            metavar="DIR",
            is_stored=False,
        ),
    ]
    prior_only: Annotated[bool, Option("Leave the likelihood out.")]


class _Spreading(TypedDict, total=False):
    max_time: Annotated[
        float, Option("Stop after this many seconds, and summarise.", metavar="SECONDS", is_stored=False)
    ]
    mpi: Annotated[bool, Option("Spread the chains over the ranks of mpirun.", is_stored=False)]
    executor: Annotated[
        Executor,
        Option("Spread the runs over an executor or a Dask client.", is_stored=False, is_python_only=True),
    ]


class _Starts(_NewRun, total=False):
    init: Annotated[
        Start,
        Option(
            "Initial values, once or for each chain; or the radius of random starts.",
            metavar="FILE|RADIUS",
            is_stored=False,  # The values themselves are stored, and not the name of their file.
        ),
    ]


class _Gradient(TypedDict, total=False):
    gradient: Annotated[
        Function, Option("The gradient of a Python function.", is_stored=False, is_python_only=True)
    ]


class _Burnin(TypedDict, total=False):
    burnin: Annotated[float, Option("Share of each chain to drop, if more than its tuning.", is_share=True)]


class _Coupling(TypedDict, total=False):
    runs: Annotated[int, Option("Independent runs. Default 4, or 2 for trees.", 1, _MOST_CHAINS)]
    temp: Annotated[float, Option("Heats are 1 / (1 + temp * i). Default: tuned.")]


class _Chains(_Starts, _Spreading, _Burnin, total=False):
    chains: Annotated[
        int, Option("Default 4, or 2 on each of several trees. For mc3, those in each run.", 1, _MOST_CHAINS)
    ]
    warmup: Annotated[int, Option("Steps of tuning in each chain.")]
    draws: Annotated[int, Option("Draws to keep from each chain. Default: until converged.", 1)]
    iter: Annotated[int, Option("Steps in each chain, warm-up included, as in RStan.", 1)]
    thin: Annotated[int, Option("Keep one draw in this many steps.", 1)]


class NutsOptions(_Chains, _Gradient, total=False):
    adapt_delta: Annotated[
        float, Option("The acceptance rate to aim for. Default 0.8; on several trees, 0.9.", 0, 1)
    ]
    max_treedepth: Annotated[int, Option("The most doublings of a trajectory. Default 10.", 1, 30)]


class MetropolisOptions(_Chains, total=False):
    window: Annotated[float, Option("The width of the sliding window. Default: tuned.")]


class CoupledOptions(MetropolisOptions, _Coupling, total=False):
    pass


class GridOptions(_Starts, total=False):
    draws: Annotated[int, Option("Draws for the quantities that are not axes. Default 10,000.", 1)]


class _AllGridOptions(GridOptions, total=False):
    limits: Annotated[
        Mapping[str, Any],
        Option("A range or a list of values for a parameter. Default: found.", is_stored=False),
    ]
    points: Annotated[int, Option("Points along each range.", 2)]


class OptimizeOptions(_Starts, _Gradient, total=False):
    pass


class TreeOptions(_NewRun, _Spreading, _Coupling, _Burnin, total=False):
    chains: Annotated[
        int,
        Option("Coupled chains in each run. Default 4, of which the heated mostly rest.", 1, _MOST_CHAINS),
    ]
    generations: Annotated[int, Option("The length of each run. Default: until converged.", 1)]
    samplefreq: Annotated[int, Option("Generations between samples.", 1)]
    stones: Annotated[
        int, Option("Estimate the marginal likelihood on this many stepping stones.", 1, _MOST_CHAINS)
    ]


class SampleOptions(NutsOptions, CoupledOptions, _AllGridOptions, TreeOptions, total=False):
    pass


class ResumeOptions(_Display, _Spreading, _Gradient, total=False):
    draws: Annotated[int, Option("Extend each chain to this many draws in all.", 1)]
    generations: Annotated[int, Option("Extend a tree run to this many generations in all.", 1)]
    function: Annotated[
        Function, Option("The Python function of the run, which a folder cannot hold.", is_python_only=True)
    ]


OPTIONS = {
    "nuts": declared(NutsOptions),
    "metropolis": declared(MetropolisOptions),
    "mc3": declared(CoupledOptions),
    "grid": declared(_AllGridOptions),
    "optimize": declared(OptimizeOptions),
    "trees": declared(TreeOptions),
    "resume": declared(ResumeOptions),
}


def options_of(*methods: str) -> dict[str, Option]:
    """The options of any of these methods. The help names the methods, unless it holds for all of them."""
    merged = {}
    for name in dict.fromkeys(name for method in methods for name in OPTIONS[method]):
        users: dict[str, list[str]] = {}
        for method in (each for each in methods if name in OPTIONS[each]):
            option = OPTIONS[method][name]
            users.setdefault(option.help, []).append(method)
        if len(users[option.help]) < len(methods):
            helps = (f"[{', '.join(own)}] {text}" for text, own in users.items())
            option = replace(option, help=" ".join(helps))
        merged[name] = option
    return merged


def check_burnin(burnin: object) -> float:
    return float(OPTIONS["trees"]["burnin"].checked("burnin", burnin))


def check_seed(seed: object) -> int:
    """The seed that is given, or else a random one."""
    return secrets.randbelow(10**6) if seed is None else OPTIONS["nuts"]["seed"].checked("seed", seed)


def checked(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, and always a seed. None and False stand for an option that is left out."""
    own, given = OPTIONS[method], {"seed": check_seed(None)}
    for name, value in options.items():
        users = [each for each in OPTIONS if name in OPTIONS[each]]
        if not users:
            remedy = suggest(name, own, f"The options are {', '.join(own)}.")
            raise InputError(f"There is no option '{name}'.", remedy)
        if value is None or value is False:
            continue
        if name not in own:
            remedy = f"Leave it out; it is for: {', '.join(users)}."
            raise InputError(f"The option {name} does not apply to {method}.", remedy)
        given[name] = own[name].checked(name, value)
    if "executor" in given and not isinstance(given["executor"], Executor):
        raise InputError("executor is not an Executor.", "Give one of concurrent.futures, or a Dask client.")
    if "executor" in given and "mpi" in given:
        raise InputError("Both mpi and executor are given.", "Choose one way to spread the chains.")
    return given
