"""All parameters in one flat table, into which each division of the data points.

Divisions that point at the same rows are linked. A fixed value is a row that no move touches.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.phylo.parameters.priors import Fixed, Prior, Terms

# Every table starts with these rows. A tree length follows for each set of branch lengths.
ZERO, ONE, TREE_LENGTH = range(3)

# Hard limits keep the arithmetic finite. All but the last are MrBayes's.
BRANCH_LIMITS = (1e-8, 100.0)
RATIO_LIMITS = (1e-3, 1e3)
SHAPE_LIMITS = (1e-5, 100.0)
SHARE_LIMITS = (1e-8, 1 - 1e-8)

# The priors that are not a product over rows.
GROUPED, ORDERED_RATIOS, SYMMETRIC, WEIGHTED_CHOICE = range(4)


def limited(terms: Terms, limits: tuple[float, float]) -> Terms:
    return replace(terms, lower=max(terms.lower, limits[0]), upper=min(terms.upper, limits[1]))


def suffix_of(members: Sequence[int], subsets: int) -> str:
    """What MrBayes adds to the name of a parameter that these subsets share."""
    which = "all" if len(members) == subsets else ",".join(str(each + 1) for each in members)
    return f"{{{which}}}" if subsets > 1 else ""


@dataclass(frozen=True)
class Row:
    """A parameter, which is fixed if it has no `terms`. The rows of a `simplex` sum to 1.

    Attributes:
        value: Its fixed value or, if it is free, a central value to start from.
        unit: The unit in which it is reported, which turns a share of the rate into a multiplier.
        is_derived: Whether it is worked out for each draw.
        is_hidden: Whether the draws leave it out.
    """

    name: str
    value: float
    terms: Terms | None = None
    simplex: range = range(0)
    unit: float = 1.0
    is_discrete: bool = False
    # A parameter of a dated tree's prior or clock is moved with the tree, and not in a block.
    is_of_tree: bool = False
    is_derived: bool = False
    is_hidden: bool = False


@dataclass(frozen=True)
class Coupling:
    """A prior on the rows from `start` to `stop` together.

    GROUPED: six rates, tied as the row `other` spells it; the row after `other` counts the groups, and the
    next holds the Dirichlet weight. SYMMETRIC: a Dirichlet whose weights are all the row `other`.
    WEIGHTED_CHOICE: the row `other` picks one of the rows, which hold the prior probabilities.
    """

    kind: int
    start: int
    stop: int
    other: int = ZERO


@dataclass(frozen=True)
class Links:
    """The rows that make up one division's substitution process.

    Sites fall into classes that differ in omega or in their frequencies, and those into categories of rate.

    Attributes:
        exchangeabilities: The row for each pair of states i < j, where j changes fastest.
        class_shares: The row of each class's share of the sites. The shares need not sum to 1.
        omegas: The row of each class's omega.
        is_nonsynonymous: Whether the change between each pair of states alters the amino acid.
        symmetry: If it is given, the classes' two frequencies are quantiles of a beta.
        choice: The row that says which of several matrices is in use.
        stride: How far apart the rows of those matrices lie.
        lengths: The number of its set of branch lengths.
        rate: This row, times `speed`, multiplies the lengths.
    """

    exchangeabilities: tuple[int, ...]
    frequencies: tuple[int, ...]
    shape: int = ONE
    pinvar: int = ZERO
    rate_categories: int = 1
    is_lognormal: bool = False

    class_shares: tuple[int, ...] = (ONE,)
    omegas: tuple[int, ...] = ()
    is_nonsynonymous: tuple[bool, ...] = ()
    symmetry: int = ZERO
    choice: int = ZERO
    stride: int = 0

    lengths: int = 0
    rate: int = ONE
    speed: float = 1.0

    @property
    def categories(self) -> int:
        return len(self.class_shares) * self.rate_categories

    @property
    def rows(self) -> set[int]:
        """All that the process depends on, but for its rate and the branches."""
        single = self.shape, self.pinvar, self.symmetry, self.choice
        return {*self.exchangeabilities, *self.frequencies, *self.class_shares, *self.omegas, *single}


@dataclass
class ParameterTable:
    rows: list[Row] = field(default_factory=lambda: [Row("0", 0.0), Row("1", 1.0)])
    couplings: list[Coupling] = field(default_factory=list)
    sets: int = 0  # This counts the sets of branch lengths.

    @property
    def values(self) -> Floats:
        return np.array([row.value for row in self.rows])

    @property
    def free(self) -> list[int]:
        return [number for number, row in enumerate(self.rows) if row.terms]

    @property
    def recorded(self) -> list[int]:
        """The rows that a draw holds."""
        return [k for k, row in enumerate(self.rows) if (row.terms or row.is_derived) and not row.is_hidden]

    @property
    def simplexes(self) -> list[range]:
        return list(dict.fromkeys(row.simplex for row in self.rows if row.simplex))

    def values_in(self, draw: Floats) -> Floats:
        """The values of all rows, from a recorded draw, which has `LnL`, `LnPr` and the recorded rows."""
        values, rows = self.values, self.recorded
        values[rows] = draw[2 : 2 + len(rows)] * [self.rows[row].unit for row in rows]
        return values

    def append(self, rows: Sequence[Row] | Iterator[Row]) -> range:
        start = len(self.rows)
        self.rows += rows
        return range(start, len(self.rows))

    def add_tree_length(self, name: str = "TL", is_fixed: bool = False) -> None:
        """Add a tree length, which must come before any other row. Its prior is that of the branches."""
        self.sets += len(self.append([Row(name, 1.0, None if is_fixed else Terms())]))

    def fix(self, values: Sequence[float] | Floats) -> range:
        return self.append(Row("", float(value)) for value in values)

    def add(
        self,
        names: Sequence[str],
        prior: Prior | Sequence[Terms],
        limits: tuple[float, float] = SHARE_LIMITS,
        start: float | Sequence[float] | Floats = 1.0,
    ) -> range:
        """Add one parameter, or several that form a simplex. Returns their rows."""
        if isinstance(prior, Fixed):
            return self.append(map(Row, names, prior.values))
        simplex = range(len(self.rows), len(self.rows) + len(names)) if len(names) > 1 else range(0)
        starts = np.broadcast_to(start, len(names))
        starts, rows = starts / starts.sum() if simplex else starts, []
        each = prior if isinstance(prior, Sequence) else prior.terms()
        for name, unlimited, value in zip(names, each, starts.tolist(), strict=True):
            terms = limited(unlimited, limits)
            inside = min(2 * terms.lower + 1, (terms.lower + terms.upper) / 2)
            rows.append(Row(name, value if terms.lower < value < terms.upper else inside, terms, simplex))
        return self.append(rows)
