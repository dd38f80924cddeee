"""All continuous parameters in one flat table, into which each partition points.

Partitions that point at the same rows are linked. A fixed value is a row that no move touches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.formats.sequences import NUCLEOTIDES
from hyla.phylo.priors import Fixed, Prior, Terms
from hyla.phylo.substitution import PAIRS, TRANSITIONS, SubstitutionModel

# The first rows of every table. The tree length is the sum of the branches, whose prior is their own.
TREE_LENGTH, ZERO, ONE = range(3)

# Hard limits keep the arithmetic finite. Those on branches, kappa and the shape are MrBayes's.
BRANCH_LIMITS = (1e-8, 100.0)
KAPPA_LIMITS = (1e-3, 1e3)
SHAPE_LIMITS = (1e-5, 100.0)
SHARE_LIMITS = (1e-8, 1 - 1e-8)


def limited(terms: Terms, limits: tuple[float, float]) -> Terms:
    return replace(terms, lower=max(terms.lower, limits[0]), upper=min(terms.upper, limits[1]))


@dataclass(frozen=True)
class Row:
    """A parameter, which is fixed if it has no `terms`. The rows of a `simplex` sum to 1."""

    name: str
    value: float  # if it is free, a central value to start from
    terms: Terms | None = None
    simplex: range = range(0)


@dataclass(frozen=True)
class Links:
    """The rows that make up one partition's substitution process."""

    exchangeabilities: tuple[int, ...]  # for each pair of states i < j, with j fastest
    frequencies: tuple[int, ...]
    shape: int = ONE
    pinvar: int = ZERO
    rate: int = ONE  # multiplies every branch length
    categories: int = 1


class ParameterTable:
    def __init__(self) -> None:
        self.rows = [Row("TL", 1.0, Terms()), Row("0", 0.0), Row("1", 1.0)]

    @property
    def values(self) -> Floats:
        return np.array([row.value for row in self.rows])

    @property
    def free(self) -> list[int]:
        return [number for number, row in enumerate(self.rows) if row.terms]

    @property
    def simplexes(self) -> list[range]:
        return list(dict.fromkeys(row.simplex for row in self.rows if row.simplex))

    def add(
        self, names: Sequence[str], prior: Prior, limits: tuple[float, float] = SHARE_LIMITS, start: float = 1
    ) -> range:
        """Add one parameter, or several that form a simplex. Returns their rows."""
        added = range(len(self.rows), len(self.rows) + len(names))
        if isinstance(prior, Fixed):
            self.rows += [Row(name, value) for name, value in zip(names, prior.values, strict=True)]
            return added
        for name, unlimited in zip(names, prior.terms(), strict=True):
            terms = limited(unlimited, limits)
            value = start / len(names)
            if not terms.lower < value < terms.upper:
                value = (terms.lower + terms.upper) / 2
            self.rows.append(Row(name, value, terms, added if len(names) > 1 else range(0)))
        return added

    def add_model(self, model: SubstitutionModel) -> Links:
        """Add a model's parameters, under MrBayes's names and in its order."""
        exchangeabilities = (ONE,) * len(PAIRS)
        if model.kappa:
            (kappa,) = self.add(["kappa"], model.kappa, KAPPA_LIMITS, start=2)
            exchangeabilities = tuple(kappa if pair in TRANSITIONS else ONE for pair in PAIRS)
        if model.rates:
            exchangeabilities = tuple(self.add([f"r({a}<->{b})" for a, b in PAIRS], model.rates))
        frequencies = tuple(self.add([f"pi({base})" for base in NUCLEOTIDES], model.frequencies))
        (shape,) = self.add(["alpha"], model.shape, SHAPE_LIMITS) if model.shape else (ONE,)
        (pinvar,) = self.add(["pinvar"], model.pinvar, start=0.2) if model.pinvar else (ZERO,)
        return Links(exchangeabilities, frequencies, shape, pinvar, categories=model.categories)
