"""The tree priors, by their names in the option `tree_prior`."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hyla.phylo.tree_priors.prior import TreePrior

# Each is imported on first use, so that `hyla --help` and unrooted models do not load Numba.
CLASSES = {
    "coalescent": "hyla.phylo.tree_priors.coalescent:Coalescent",
    "birthdeath": "hyla.phylo.tree_priors.birth_death:BirthDeath",
    "fossilization": "hyla.phylo.tree_priors.fossilized:FossilizedBirthDeath",
    "yule": "hyla.phylo.tree_priors.yule:Yule",
    "uniform": "hyla.phylo.tree_priors.uniform:UniformAges",
}


def named(name: str) -> "TreePrior":
    """The prior of this name, with its default settings."""
    return resolve_name(CLASSES[name])()


def default(has_sampling_dates: bool, has_fossils: bool) -> "TreePrior":
    return named("coalescent" if has_sampling_dates else "fossilization" if has_fossils else "birthdeath")


def choices(is_suitable: Callable[["TreePrior"], bool] | None = None) -> str:
    """The names of all the priors, or of the suitable ones, as in "a, b or c"."""
    *others, last = (name for name in CLASSES if not is_suitable or is_suitable(named(name)))
    return f"{', '.join(others)} or {last}" if others else last
