"""Rates that vary across sites: a gamma or a lognormal in categories, and a share of invariable sites."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.description import Reference
from hyla.phylo.parameters.priors import Exponential, Uniform
from hyla.phylo.substitution.model import SubstitutionModel

SHAPE_PRIOR, PINVAR_PRIOR = Exponential(1.0), Uniform(0.0, 1.0)  # These are MrBayes's defaults.
MOST_CATEGORIES = 64  # Time and memory grow with the categories, and so many are as good as continuous.

_YANG = Reference(
    "Yang 1994",
    "Yang Z (1994). Maximum likelihood phylogenetic estimation from DNA sequences with variable rates over "
    "sites: approximate methods. Journal of Molecular Evolution 39:306-314.",
)


def name_of(model: SubstitutionModel) -> str:
    spread = f"+{'LN' if model.is_lognormal else 'G'}{model.categories}" if model.shape else ""
    return f"+I{spread}" if model.pinvar else spread


def references(models: Sequence[SubstitutionModel]) -> list[Reference]:
    return [_YANG for each in models if each.shape and not each.is_lognormal]


def gamma_rates(shape: float, categories: int) -> Floats:
    """The mean rate in each of the equally likely slices of a gamma with mean 1 (Yang 1994)."""
    from scipy.special import gammainc, gammaincinv  # It is slow to load, and sampling does without it.

    cuts = gammaincinv(shape, np.linspace(0, 1, categories + 1))
    return categories * np.diff(gammainc(shape + 1, cuts))


def normal_medians(categories: int) -> Floats:
    return np.array([NormalDist().inv_cdf((k + 0.5) / categories) for k in range(categories)])


def lognormal_rates(variance: float, categories: int) -> Floats:
    """As in MrBayes, each slice's median, scaled to a mean of 1; its sigma is the variance of the log."""
    medians = np.exp(variance**0.5 * normal_medians(categories))
    return medians / medians.mean()
