"""A dated tree's model, as rows of the parameter table and numbers of nodes.

Nodes are numbered as in a draw: the tips, then the root, then the constrained clades, then the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hyla.phylo.clocks.kinds import Clock
from hyla.phylo.dating.settings import UNIT_RATE, Calibration, Dating
from hyla.phylo.parameters.priors import Fixed, Prior, Terms
from hyla.phylo.parameters.table import ZERO, ParameterTable, Row, suffix_of
from hyla.phylo.tree_priors.prior import Parameter, Rows

# These quantities are worked out for each draw.
HEIGHT, LENGTH, NODE_AGE, ANCESTRAL_SHARE = range(4)

# These limits keep the arithmetic finite. With few species sampled, a share can be within 1e-8 of an end.
_POSITIVE, _SHARE_LIMITS, _VARIANCE_LIMITS = (1e-100, 1e100), (1e-100, 1 - 1e-12), (1e-10, 1e4)


@dataclass(frozen=True)
class Derived:
    quantity: int
    row: int
    node: int


@dataclass(frozen=True)
class Timescale:
    """Which nodes are dated, and how."""

    dating: Dating
    taxa: int
    calibrated: Mapping[int, Calibration]  # Each key is a clade.
    constrained: Sequence[int]  # Every tree has these clades.

    @cached_property
    def locked(self) -> list[int]:
        """The clades whose nodes keep their numbers, in the order of these."""
        clades = [(1 << self.taxa) - 1, *self.calibrated, *self.constrained]
        return [clade for clade in dict.fromkeys(clades) if clade.bit_count() > 1]

    @cached_property
    def calibrations(self) -> dict[int, Calibration]:
        """The calibration of each node that has one."""
        nodes = {clade: node for node, clade in enumerate(self.locked, self.taxa)}
        return {nodes.get(clade, clade.bit_length() - 1): each for clade, each in self.calibrated.items()}

    @property
    def fossils(self) -> int:
        return sum(node < self.taxa for node in self.calibrations)

    @property
    def can_be_scaled(self) -> bool:
        """Whether all ages can be multiplied by one factor."""
        return not (self.fossils or any(isinstance(each.prior, Fixed) for each in self.calibrated.values()))


@dataclass(frozen=True)
class DatedModel:
    timescale: Timescale
    clocks: tuple[Clock, ...]
    # The rest are rows of the parameter table.
    rate: int
    variances: tuple[int, ...]  # Each clock has one.
    tree_prior_rows: Rows
    derived: tuple[Derived, ...]

    @property
    def dating(self) -> Dating:
        return self.timescale.dating

    @property
    def tree_parameters(self) -> dict[int, Parameter]:
        """The parameter of the tree prior that each of its rows holds."""
        parameters = self.dating.tree_prior.parameters
        return {row: each for each in parameters for row in self.tree_prior_rows[each.name]}

    @property
    def is_relaxed(self) -> bool:
        return any(clock.kind.is_relaxed for clock in self.clocks)

    @property
    def is_independent(self) -> bool:
        return all(clock.kind.is_independent for clock in self.clocks)


def _add(table: ParameterTable, name: str, prior: Prior, limits: tuple[float, float] = _POSITIVE) -> int:
    (row,) = table.add([name], prior, limits, 0.5)
    table.rows[row] = replace(table.rows[row], is_of_tree=True)
    return row


def _add_derived(table: ParameterTable, timescale: Timescale) -> tuple[Derived, ...]:
    dating, root = timescale.dating, timescale.taxa
    wanted = [("TH", HEIGHT, root), ("TL", LENGTH, root)]
    if dating.tree_prior.has_sampled_ancestors and timescale.fossils:
        wanted.append(("prop_ancfossil", ANCESTRAL_SHARE, root))
    inner = {node: each for node, each in timescale.calibrations.items() if node > root}
    if inner or timescale.fossils or dating.rate != UNIT_RATE:
        wanted.append(("age(root)", NODE_AGE, root))
    wanted += [(f"age({each.name})", NODE_AGE, node) for node, each in inner.items()]
    rows = table.append(Row(name, 0.0, is_derived=True) for name, _, _ in wanted)
    return tuple(Derived(what, row, node) for (_, what, node), row in zip(wanted, rows, strict=True))


def _add_epochs(table: ParameterTable, parameter: Parameter) -> list[int]:
    endings = [f"_{epoch + 1}" for epoch in range(len(parameter.shifts) + 1)] if parameter.shifts else [""]
    limits = _SHARE_LIMITS if parameter.unit == "share" else _POSITIVE
    return [_add(table, parameter.name + ending, parameter.prior, limits) for ending in endings]


def dated_model(
    table: ParameterTable, timescale: Timescale, clocks: Mapping[Clock, Sequence[int]], subsets: int
) -> DatedModel:
    """Add the first rows of the table. `clocks` has the subsets of each.

    The tree length is that of the mean clock. It is the coordinate by which blocks stretch the tree.
    """
    dating = timescale.dating
    can_stretch = timescale.can_be_scaled or not isinstance(dating.rate, Fixed)
    table.sets = len(table.append([Row("", 1.0, Terms() if can_stretch else None, is_hidden=True)]))
    derived = _add_derived(table, timescale)
    rows = {each.name: _add_epochs(table, each) for each in dating.tree_prior.parameters}

    sharing: dict[Clock, list[int]] = {}
    for clock, members in clocks.items():
        sharing.setdefault(replace(clock, rates_link=0), []).extend(members)
    variances = {}
    for clock, members in sharing.items():
        if clock.variance:
            name = f"{clock.kind.name}var{suffix_of(sorted(members), subsets)}"
            variances[clock] = _add(table, name, clock.variance, _VARIANCE_LIMITS)
    of_clocks = tuple(variances.get(replace(clock, rates_link=0), ZERO) for clock in clocks)
    rate = _add(table, "clockrate", dating.rate)
    return DatedModel(timescale, tuple(clocks), rate, of_clocks, rows, derived)
