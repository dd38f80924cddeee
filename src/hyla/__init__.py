"""Bayesian inference, from a first posterior to a phylogeny."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hyla.core.errors import InputError, RunStopped
from hyla.core.version import __version__ as __version__

if TYPE_CHECKING:
    from hyla.api.fitting import grid, optimize, resume, sample
    from hyla.api.loading import load
    from hyla.formula.model import FormulaModel
    from hyla.jags.model import JagsModel
    from hyla.phylo.model import PhyloModel
    from hyla.results.comparison import compare
    from hyla.results.fit import Fit
    from hyla.results.prior import prior
    from hyla.stan.model import StanModel

# Each is imported on first use, so that `import hyla` and `hyla --help` load neither Numba nor pandas.
_HOMES = {
    **dict.fromkeys(["sample", "grid", "optimize", "resume"], "hyla.api.fitting"),
    "load": "hyla.api.loading",
    "compare": "hyla.results.comparison",
    "prior": "hyla.results.prior",
    "Fit": "hyla.results.fit",
    "FormulaModel": "hyla.formula.model",
    "JagsModel": "hyla.jags.model",
    "PhyloModel": "hyla.phylo.model",
    "StanModel": "hyla.stan.model",
}
__all__ = [
    "Fit",
    "FormulaModel",
    "InputError",
    "JagsModel",
    "PhyloModel",
    "RunStopped",
    "StanModel",
    "compare",
    "grid",
    "load",
    "optimize",
    "prior",
    "resume",
    "sample",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hyla' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
