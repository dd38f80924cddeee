"""Bayesian inference, from a first posterior to a phylogeny."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hyla.core.errors import InputError, RunStopped
from hyla.core.version import __version__ as __version__

if TYPE_CHECKING:
    from hyla.api.comparison import compare
    from hyla.api.fit import Fit
    from hyla.api.loading import load
    from hyla.api.methods import grid, optimize, sample
    from hyla.api.priors import prior
    from hyla.api.resuming import resume
    from hyla.formula.model import FormulaModel
    from hyla.phylo.model import PhyloModel
    from hyla.stan.model import StanModel

__all__ = [
    "Fit",
    "FormulaModel",
    "InputError",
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

# Imported on first use, so that `import hyla` and `hyla --help` load neither Numba nor pandas.
_HOMES = {
    "Fit": "hyla.api.fit",
    "FormulaModel": "hyla.formula.model",
    "PhyloModel": "hyla.phylo.model",
    "StanModel": "hyla.stan.model",
    "compare": "hyla.api.comparison",
    "grid": "hyla.api.methods",
    "load": "hyla.api.loading",
    "optimize": "hyla.api.methods",
    "prior": "hyla.api.priors",
    "resume": "hyla.api.resuming",
    "sample": "hyla.api.methods",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hyla' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
