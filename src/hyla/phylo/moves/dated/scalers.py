"""The directions in which a dated tree's posterior has ridges, and the scalers that move along them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from hyla.phylo.clocks.kinds import AUTOCORRELATED, LOGNORMAL, WHITE_NOISE
from hyla.phylo.dating.model import DatedModel
from hyla.phylo.parameters.table import ParameterTable

_TRIES = 3  # This is a judgement: more tries mix the parameters better, and leave less time for the tree.


@dataclass(frozen=True)
class Scaler:
    """One factor, to these powers, multiplies rows, the gaps between forks, and clocks' lengths or rates."""

    rows: Mapping[int, float] = field(default_factory=dict)
    gaps: float = 0.0
    shifts: Mapping[int, float] = field(default_factory=dict)  # The keys are the clocks.
    # The clocks whose z scores stay as they are. A shift then acts on that of the topmost branch alone.
    carries: frozenset[int] = frozenset()
    keeps_lengths: bool = False
    is_for_clades: bool = False  # It is tried on single clades, and not on the whole tree.

    @property
    def tries(self) -> int:
        """How often a round tries it. A variance is the slowest to mix, and so is worth its likelihoods."""
        is_of_variance = self.carries and not self.gaps
        return 0 if self.is_for_clades else _TRIES if self.keeps_lengths or is_of_variance else 1


def _clocks(dated: DatedModel, *distributions: int) -> frozenset[int]:
    return frozenset(
        number for number, clock in enumerate(dated.clocks) if clock.kind.distribution in distributions
    )


def _with_time(dated: DatedModel) -> dict[int, float]:
    """The powers by which parameters go with all the ages, so that the tree keeps its prior."""
    return {row: each.time_power for row, each in dated.tree_parameters.items() if each.time_power}


def _lengthening(dated: DatedModel, is_rate_free: bool) -> Scaler:
    """The scaler that multiplies the lengths that a strict clock would give."""
    return Scaler({dated.rate: 1.0}) if is_rate_free else Scaler(_with_time(dated), gaps=1.0)


def _stretch(dated: DatedModel, is_rate_free: bool) -> Scaler:
    base, each = _lengthening(dated, is_rate_free), zip(dated.variances, dated.clocks, strict=True)
    variances = {row: clock.kind.variance_power for row, clock in each if clock.kind.variance_power}
    shifts = dict.fromkeys(_clocks(dated, WHITE_NOISE, LOGNORMAL), 1.0)
    return replace(base, rows={**base.rows, **variances}, shifts=shifts)


def _of_tree_prior(dated: DatedModel) -> Iterator[Scaler]:
    for row in dated.tree_parameters:
        yield Scaler({row: 1.0}, keeps_lengths=True)
    for ridge in dated.dating.tree_prior.ridges:
        powers = {row: power for name, power in ridge.items() for row in dated.tree_prior_rows[name]}
        yield Scaler(powers, keeps_lengths=True)


def _of_ages(dated: DatedModel, is_rate_free: bool) -> Iterator[Scaler]:
    independent, is_level = _clocks(dated, WHITE_NOISE, LOGNORMAL), dated.timescale.can_be_scaled
    older = Scaler(_with_time(dated), gaps=1.0)
    if is_rate_free:  # An older tree goes with a slower clock.
        ridge = replace(older, rows={**older.rows, dated.rate: -1.0})
        yield replace(ridge, keeps_lengths=is_level or dated.is_independent)
        if independent and not is_level:
            yield replace(ridge, carries=independent)
    if not is_level:
        yield replace(older, carries=independent)
    if dated.is_independent:
        yield replace(older, keeps_lengths=True)
        yield Scaler({dated.rate: 1.0}, keeps_lengths=True)
        yield Scaler(gaps=1.0, keeps_lengths=True, is_for_clades=True)
    yield Scaler(gaps=1.0, carries=independent, is_for_clades=True)


def _of_clocks(dated: DatedModel, is_rate_free: bool) -> Iterator[Scaler]:
    for row in dict.fromkeys(dated.variances):
        yield Scaler({row: 1.0}, keeps_lengths=True)
        yield Scaler({row: 1.0}, carries=frozenset(k for k, own in enumerate(dated.variances) if own == row))
    if autocorrelated := _clocks(dated, AUTOCORRELATED):
        # The root's rate is 1, and only its two branches tell a faster clock from slower rates.
        base, slower = _lengthening(dated, is_rate_free), dict.fromkeys(autocorrelated, -1.0)
        variances = {dated.variances[clock]: -3.0 for clock in autocorrelated}
        yield replace(base, rows={**base.rows, **variances}, shifts=slower)
        yield Scaler(gaps=1.0, shifts=slower, is_for_clades=True)
        yield Scaler(shifts=slower, carries=autocorrelated, is_for_clades=True)


def scalers_of(dated: DatedModel, table: ParameterTable) -> list[Scaler]:
    """The first one stretches the tree for the moves of parameter blocks. None moves a fixed parameter."""
    free, found = set(table.free), list[Scaler]()
    is_rate_free = dated.rate in free
    others = [*_of_tree_prior(dated), *_of_ages(dated, is_rate_free), *_of_clocks(dated, is_rate_free)]
    for each in (_stretch(dated, is_rate_free), *others):
        own = replace(each, rows={row: power for row, power in each.rows.items() if row in free})
        if not found or ((own.rows or own.gaps or own.shifts) and own not in found[1:]):
            found.append(own)
    return found
