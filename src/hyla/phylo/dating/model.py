"""A dated tree's model, as rows of the parameter table and numbers of nodes.

Nodes are numbered as in a draw: the tips, then the root, then the constrained clades, then the others.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hyla.phylo.dating.settings import INDEPENDENT, UNIT_RATE, Calibration, Clock, Dating
from hyla.phylo.parameters.priors import Beta, Fixed, Prior, Terms
from hyla.phylo.parameters.table import ONE, ZERO, ParameterTable, Row, suffix_of

# What is worked out for each draw.
HEIGHT, LENGTH, NODE_AGE, ANCESTRAL_SHARE = range(4)

_POSITIVE = (1e-100, 1e100)
_SHARE_LIMITS = (1e-100, 1 - 1e-12)  # where few species are sampled, both shares can be within 1e-8 of an end
_VARIANCE_LIMITS = (1e-10, 1e4)
_BIRTH_DEATH_NAMES = ("net_speciation", "relative_extinction", "relative_fossilization")


@dataclass(frozen=True)
class Timescale:
    """Which nodes are dated, and how."""

    dating: Dating
    taxa: int
    calibrated: Mapping[int, Calibration]  # by clade
    constrained: Sequence[int]  # whole clades that every tree has

    @cached_property
    def locked(self) -> list[int]:
        """The clades whose nodes keep their numbers, in the order of these."""
        clades = [(1 << self.taxa) - 1, *self.calibrated, *self.constrained]
        return [clade for clade in dict.fromkeys(clades) if clade.bit_count() > 1]

    @cached_property
    def calibrations(self) -> dict[int, Calibration]:
        """By node."""
        nodes = {clade: node for node, clade in enumerate(self.locked, self.taxa)}
        return {nodes.get(clade, clade.bit_length() - 1): each for clade, each in self.calibrated.items()}

    @property
    def fossils(self) -> int:
        return sum(node < self.taxa for node in self.calibrations)

    @property
    def is_level(self) -> bool:
        """Whether the prior is the uniform one with only the root dated, which has a simple form."""
        return self.dating.process == "uniform" and self.calibrations.keys() <= {self.taxa}

    @property
    def can_be_scaled(self) -> bool:
        """Whether all ages can be multiplied by one factor."""
        return not (self.fossils or any(isinstance(each.prior, Fixed) for each in self.calibrated.values()))

    @property
    def unsampled(self) -> int:
        """Under diversified sampling, the living species that are not in the tree."""
        living = self.taxa - self.fossils
        is_diverse = self.dating.sampling == "diversity"
        return math.floor(living / self.dating.sampled_share + 0.5) - living if is_diverse else 0


@dataclass(frozen=True)
class Layout:
    timescale: Timescale
    clocks: tuple[Clock, ...]
    rate: int
    variances: tuple[int, ...]  # for each clock
    # For each of net speciation, relative extinction and relative fossilization, the oldest epoch's first.
    birth_death: tuple[Sequence[int], ...]
    population: int
    derived: tuple[tuple[int, int, int], ...]  # what, its row, and a node

    @property
    def dating(self) -> Dating:
        return self.timescale.dating

    @property
    def is_relaxed(self) -> bool:
        return any(clock.kind != "strict" for clock in self.clocks)

    @property
    def is_independent(self) -> bool:
        return all(clock.kind in INDEPENDENT for clock in self.clocks)


def _add(table: ParameterTable, name: str, prior: Prior, limits: tuple[float, float] = _POSITIVE) -> int:
    (row,) = table.add([name], prior, limits, 0.5)
    table.rows[row] = replace(table.rows[row], is_of_tree=True)
    return row


def _add_derived(table: ParameterTable, timescale: Timescale) -> tuple[tuple[int, int, int], ...]:
    dating, root = timescale.dating, timescale.taxa
    wanted = [("TH", HEIGHT, root), ("TL", LENGTH, root)]
    if dating.process == "fossilization" and dating.sampling != "fossiltip" and timescale.fossils:
        wanted.append(("prop_ancfossil", ANCESTRAL_SHARE, root))
    inner = {node: each for node, each in timescale.calibrations.items() if node > root}
    if inner or timescale.fossils or dating.rate != UNIT_RATE:
        wanted.append(("age(root)", NODE_AGE, root))
    wanted += [(f"age({each.name})", NODE_AGE, node) for node, each in inner.items()]
    rows = table.append(Row(name, 0.0, is_derived=True) for name, _, _ in wanted)
    return tuple((what, row, node) for (_, what, node), row in zip(wanted, rows, strict=True))


def _add_birth_death(table: ParameterTable, dating: Dating) -> tuple[Sequence[int], ...]:
    rows = [
        [
            _add(
                table,
                name + f"_{epoch + 1}" * bool(shifts),
                prior,
                _SHARE_LIMITS if isinstance(prior, Beta) else _POSITIVE,
            )
            for epoch in range(len(shifts) + 1)
        ]
        for name, prior, shifts in zip(
            _BIRTH_DEATH_NAMES, dating.birth_death_priors, dating.shifts, strict=False
        )
    ]
    return (*rows, *[[ONE], [ZERO], [ZERO]][len(rows) :])


def lay_out(
    table: ParameterTable, timescale: Timescale, clocks: Mapping[Clock, Sequence[int]], subsets: int
) -> Layout:
    """Add the first rows of the table. `clocks` has the subsets of each.

    The tree length is that of the mean clock. It is the coordinate by which blocks stretch the tree.
    """
    dating = timescale.dating
    can_stretch = timescale.can_be_scaled or not isinstance(dating.rate, Fixed)
    table.sets = len(table.append([Row("", 1.0, Terms() if can_stretch else None, is_hidden=True)]))
    derived, birth_death = _add_derived(table, timescale), _add_birth_death(table, dating)
    population = _add(table, "popsize", dating.population) if dating.process == "coalescent" else ONE

    sharing: dict[Clock, list[int]] = {}
    for clock, members in clocks.items():
        sharing.setdefault(replace(clock, rates_link=0), []).extend(members)
    variances = {
        clock: _add(
            table, f"{clock.kind}var{suffix_of(sorted(members), subsets)}", clock.variance, _VARIANCE_LIMITS
        )
        for clock, members in sharing.items()
        if clock.variance
    }
    of_clocks = tuple(variances.get(replace(clock, rates_link=0), ZERO) for clock in clocks)
    rate = _add(table, "clockrate", dating.rate)
    return Layout(timescale, tuple(clocks), rate, of_clocks, birth_death, population, derived)
