"""Whether the dates of the tips can date a tree: the check before a run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from hyla.core.arrays import Floats
from hyla.core.problem import Problem, shortened
from hyla.phylo.checks.distances import neighbour_joining, pairwise_distances
from hyla.phylo.checks.root_to_tip import Line, Rootings
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.dating.model import DatedModel, Timescale
from hyla.phylo.target import TreeTarget

# These limits are judgements, which trade false alarms against bad dates that are missed.
# Dates shuffled among the tips pass for a signal this often.
_LEVEL_OF_SIGNAL = 0.01
# A tip is far off if chance would put any that far once in so many alignments, and by at least so many SDs,
# since real rates vary more than a normal allows.
_LEVEL_OF_OUTLIERS, _LEAST_SDS = 0.01, 4.0
_FEWEST_FOR_OUTLIERS = 7  # The line and the root take three, so fewer tips cannot show which date is wrong.
# Large real samples often have a tip just past that limit. It is a problem only if it changes the rate by
# this share, or lies this far off.
_MOST_INFLUENCE, _GROSS_SDS = 0.1, 6.0
# A tip that fits only once it has changed the rate by this share has bent the line to suit itself.
_MOST_BENDING = 0.25
# A prior sets the scale of time if the ends of its 95% interval are within this factor of each other.
_INFORMATIVE = 10.0
# A date known no better than this share of the whole span does not help to draw the line.
_VAGUE = 0.5
# A fragment with under this share of the usual number of known sites has too noisy a distance to be judged.
_FRAGMENT = 0.5
# Larger samples are checked in parts, as the work grows with the cube of the tips.
_MOST_TIPS = 800
_MOST_NAMED = 3


@dataclass(frozen=True)
class Outlier:
    tip: int
    given: float  # This is the age that fits best within the range that the user gave.
    suggested: float
    sds: float


@dataclass(frozen=True)
class TemporalSignal:
    chance: float  # This is the chance that dates unrelated to the sequences would fit as well.
    outliers: list[Outlier]
    influence: float  # The outliers change the rate by this share.


def _nearest_ages(line: Line, ages: Floats) -> tuple[Floats, Floats]:
    """The age that each tip's sequence suggests, and the nearest to it in the tip's range."""
    suggested = -line.centre[0] - (line.distances - line.centre[1]) / max(line.slope, 1e-300)
    return suggested, np.clip(suggested, *ages.T)


def _outliers(
    distances: Floats, rootings: Rootings, line: Line, ages: Floats, is_usable: NDArray[np.bool_]
) -> tuple[Line, list[Outlier]]:
    """A forward search (Atkinson and Riani 2000): tips join a robust line for as long as any can.

    The oldest tips are what place the root, so one that is off the line is tried again with a root of its
    own.
    """
    times, has_joined = -ages.mean(1), line.is_fitted.copy()
    while True:
        limit = max(_LEAST_SDS, -stdtrit(line.degrees, _LEVEL_OF_OUTLIERS / 2 / len(times)))
        suggested, given = _nearest_ages(line, ages)
        errors = line.errors_of(distances[:, line.is_fitted].min(1))
        sds = np.abs(line.distances - line.at(-given)) / errors
        if not (~has_joined & (sds <= limit)).any():
            for tip in np.flatnonzero(~has_joined):
                is_own = np.arange(len(times)) == tip
                with_it = rootings.line(np.where(is_own, -given, times), line.is_fitted | is_own)
                if abs(with_it.slope - line.slope) < _MOST_BENDING * abs(line.slope):
                    sds[tip] = math.sqrt(max(with_it.squares - line.squares, 0)) / errors[tip]
        if not (is_joining := ~has_joined & (sds <= limit)).any():
            far = np.flatnonzero(~has_joined).tolist()
            return line, [Outlier(tip, given[tip], suggested[tip], sds[tip]) for tip in far]
        has_joined |= is_joining
        line = rootings.line(times, has_joined & is_usable)


def temporal_signal(parts: Sequence[Patterns], ages: Floats) -> TemporalSignal:
    """`ages` has each tip's least and greatest."""
    distances, times = pairwise_distances(parts), -ages.mean(1)
    rootings = Rootings(neighbour_joining(distances))
    is_usable = np.diff(ages)[:, 0] <= _VAGUE * np.ptp(times)
    if is_usable.sum() < 3 or not np.ptp(times[is_usable]):
        is_usable[:] = True
    line = whole = rootings.line(times, is_usable)
    outliers: list[Outlier] = []
    if is_usable.sum() >= _FEWEST_FOR_OUTLIERS:
        robust = rootings.line(times, rootings.consistent_tips(times, is_usable))
        line, outliers = _outliers(distances, rootings, robust, ages, is_usable)
    gain = rootings.line(np.zeros(len(times)), line.is_fitted).squares - line.squares
    chance = float(stdtr(line.degrees, -math.sqrt(max(gain, 0)) / line.sd))
    return TemporalSignal(chance, outliers, abs(whole.slope / max(line.slope, 1e-300) - 1))


def _has_another_scale(timescale: Timescale, oldest_tip: float) -> bool:
    """Whether the rate, or the age of some clade, is known. The tips bound an age from below."""
    rate = timescale.dating.rate.quantile
    ages = (each.prior.quantile for node, each in timescale.calibrations.items() if node >= timescale.taxa)
    return rate(0.975) < _INFORMATIVE * rate(0.025) or any(
        age(0.975) < _INFORMATIVE * max(age(0.025), oldest_tip) for age in ages
    )


def _far_tips(outliers: Sequence[Outlier], taxa: Sequence[str], present: float | None) -> Problem:
    def described(each: Outlier) -> str:
        gap = each.given - each.suggested
        digits = max(1 - math.floor(math.log10(abs(gap))), 0)
        name, size = shortened(taxa[each.tip], 40), f"{abs(gap):.{digits}f}"
        if present is None:
            return f"{name} has the age {each.given:g}, but its sequence suggests {each.suggested:.{digits}f}"
        return (
            f"{name} is dated {present - each.given:.{digits + 1}f}, about {size} years too "
            f"{'early' if gap > 0 else 'late'} for its sequence, "
            f"which suggests {present - each.suggested:.{digits}f}"
        )

    worst = sorted(outliers, key=lambda each: -each.sds)
    texts = [*map(described, worst[:_MOST_NAMED])]
    texts += [f"{len(worst) - _MOST_NAMED:,} more are as far off"] if worst[_MOST_NAMED:] else []
    if len(worst) == 1:
        return Problem(
            f"One date does not fit the clock: {texts[0]}",
            "correct that date, give it a wide range, or leave that tip out",
        )
    return Problem(
        f"Some dates do not fit the clock: {'; '.join(texts)}",
        "correct those dates, give them wide ranges, or leave those tips out",
    )


def _ages_of_tips(dated: DatedModel) -> Floats:
    """The least and the greatest age of each tip. A prior with no upper limit is cut near its end."""
    ages = np.zeros((dated.timescale.taxa, 2))
    for node, each in dated.timescale.calibrations.items():
        if node < len(ages):
            least, greatest = each.limits
            ages[node] = least, greatest if math.isfinite(greatest) else each.prior.quantile(0.975)
    return ages


def _signals(target: TreeTarget, ages: Floats) -> Iterator[TemporalSignal]:
    parts = [each.patterns for each in target.divisions if not each.recorded]
    known_sites = sum(each.is_certain @ each.weights for each in parts)
    judged = np.flatnonzero(known_sites >= _FRAGMENT * np.median(known_sites))
    if len(judged) < _FEWEST_FOR_OUTLIERS or not np.ptp(ages[judged].mean(1)):
        judged = np.arange(len(ages))
    count = math.ceil(len(judged) / _MOST_TIPS)
    for tips in (judged[first::count] for first in range(count)):
        found = temporal_signal([replace(each, tips=each.tips[tips]) for each in parts], ages[tips])
        yield replace(found, outliers=[replace(each, tip=int(tips[each.tip])) for each in found.outliers])


def check_dates(target: TreeTarget) -> tuple[list[Problem], list[str]]:
    """The problems of the tips' dates, and notes on those that are odd but harmless."""
    dated = target.dated
    if not dated or target.prior_only or not np.ptp((ages := _ages_of_tips(dated)).mean(1)):
        return [], []
    has_scale, present = _has_another_scale(dated.timescale, ages[:, 0].max()), dated.dating.present
    if has_scale and present is None and dated.is_relaxed:  # Fossils vary too much in rate to be judged.
        return [], []
    signals = list(_signals(target, ages))
    if clear := [each for each in signals if each.chance < _LEVEL_OF_SIGNAL]:
        if not (outliers := [outlier for each in clear for outlier in each.outliers]):
            return [], []
        problem = _far_tips(outliers, target.taxa, present)
        is_gross = max(each.sds for each in outliers) > _GROSS_SDS
        if is_gross or max(each.influence for each in clear) > _MOST_INFLUENCE:
            return [problem], []
        return [], [f"{problem.cause}. That hardly changes the rate, but check the date and the sequence."]
    cause = (
        "The dates carry no signal of time. Later tips are no further from the root than chance would make "
        f"them (p = {min(each.chance for each in signals):.2g}), so every age would follow from the priors"
    )
    remedy = (
        "check that each date is with its own sequence, or set the scale with --clock-rate or --calibrate"
    )
    return [] if has_scale else [Problem(cause, remedy)], []
