"""The directions in which a dated tree's posterior has ridges, and the scalers that move along them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from hyla.phylo.dating.model import Layout
from hyla.phylo.dating.settings import INDEPENDENT
from hyla.phylo.parameters.table import ParameterTable

# The power of a stretch of the tree by which a clock's variance must go, for its rates to keep their prior.
VARIANCE_POWERS = {"igr": 1.0, "wn": 1.0, "tk02": -1.0}
_TRIES = 3


@dataclass(frozen=True)
class Scaler:
    """One factor, to these powers, multiplies rows, the gaps between forks, and clocks' lengths or rates."""

    rows: Mapping[int, float] = field(default_factory=dict)
    gaps: float = 0.0
    shifts: Mapping[int, float] = field(default_factory=dict)  # by clock
    # The clocks whose z scores stay as they are. A shift then acts on that of the topmost branch alone.
    carries: frozenset[int] = frozenset()
    keeps_lengths: bool = False
    is_for_clades: bool = False  # and not for the whole tree

    @property
    def tries(self) -> int:
        """In a round. A variance is the slowest to mix, and worth the likelihoods."""
        is_of_variance = self.carries and not self.gaps
        return 0 if self.is_for_clades else _TRIES if self.keeps_lengths or is_of_variance else 1


def _clocks(layout: Layout, *kinds: str) -> frozenset[int]:
    return frozenset(number for number, clock in enumerate(layout.clocks) if clock.kind in kinds)


def _with_time(layout: Layout) -> dict[int, float]:
    """What goes with all the ages, so that the tree keeps its prior."""
    return dict.fromkeys(layout.birth_death[0], -1.0) | {layout.population: 1.0}


def _lengthening(layout: Layout, is_rate_free: bool) -> Scaler:
    """Of the strict clock's lengths."""
    return Scaler({layout.rate: 1.0}) if is_rate_free else Scaler(_with_time(layout), gaps=1.0)


def _stretch(layout: Layout, is_rate_free: bool) -> Scaler:
    base, each = _lengthening(layout, is_rate_free), zip(layout.variances, layout.clocks, strict=True)
    variances = {row: VARIANCE_POWERS[clock.kind] for row, clock in each if clock.kind in VARIANCE_POWERS}
    return replace(
        base, rows={**base.rows, **variances}, shifts=dict.fromkeys(_clocks(layout, *INDEPENDENT), 1.0)
    )


def _of_tree_prior(layout: Layout) -> Iterator[Scaler]:
    speciation, extinction, fossilization = layout.birth_death
    for row in (*speciation, *extinction, *fossilization, layout.population):
        yield Scaler({row: 1.0}, keeps_lengths=True)
    # More turnover, with the same rate of birth, or of fossils.
    for others in (speciation, fossilization):
        yield Scaler(dict.fromkeys(extinction, 1.0) | dict.fromkeys(others, -1.0), keeps_lengths=True)


def _of_ages(layout: Layout, is_rate_free: bool) -> Iterator[Scaler]:
    independent, is_level = _clocks(layout, *INDEPENDENT), layout.timescale.can_be_scaled
    older = Scaler(_with_time(layout), gaps=1.0)
    if is_rate_free:  # an older tree and a slower clock
        ridge = replace(older, rows={**older.rows, layout.rate: -1.0})
        yield replace(ridge, keeps_lengths=is_level or layout.is_independent)
        if independent and not is_level:
            yield replace(ridge, carries=independent)
    if not is_level:
        yield replace(older, carries=independent)
    if layout.is_independent:
        yield replace(older, keeps_lengths=True)
        yield Scaler({layout.rate: 1.0}, keeps_lengths=True)
        yield Scaler(gaps=1.0, keeps_lengths=True, is_for_clades=True)
    yield Scaler(gaps=1.0, carries=independent, is_for_clades=True)


def _of_clocks(layout: Layout, is_rate_free: bool) -> Iterator[Scaler]:
    for row in dict.fromkeys(layout.variances):
        yield Scaler({row: 1.0}, keeps_lengths=True)
        yield Scaler({row: 1.0}, carries=frozenset(k for k, own in enumerate(layout.variances) if own == row))
    if autocorrelated := _clocks(layout, "tk02"):
        # The root's rate is 1, and only its two branches tell a faster clock from slower rates.
        base, slower = _lengthening(layout, is_rate_free), dict.fromkeys(autocorrelated, -1.0)
        variances = {layout.variances[clock]: -3.0 for clock in autocorrelated}
        yield replace(base, rows={**base.rows, **variances}, shifts=slower)
        yield Scaler(gaps=1.0, shifts=slower, is_for_clades=True)
        yield Scaler(shifts=slower, carries=autocorrelated, is_for_clades=True)


def scalers_of(layout: Layout, table: ParameterTable) -> list[Scaler]:
    """The first stretches the tree for the moves of blocks. What is fixed is left out of each."""
    free, found = set(table.free), list[Scaler]()
    is_rate_free = layout.rate in free
    others = [*_of_tree_prior(layout), *_of_ages(layout, is_rate_free), *_of_clocks(layout, is_rate_free)]
    for each in (_stretch(layout, is_rate_free), *others):
        own = replace(each, rows={row: power for row, power in each.rows.items() if row in free})
        if not found or ((own.rows or own.gaps or own.shifts) and own not in found[1:]):
            found.append(own)
    return found
