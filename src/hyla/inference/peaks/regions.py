"""The peaks that a search has found, each explored by a short pilot chain and weighed."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Floats
from hyla.core.peaks import NEGLIGIBLE_SHARE, NOTICEABLE_SHARE, Peak
from hyla.inference.adaptation.metric import Metric, log_volume, whitened
from hyla.inference.optimisation.objective import Objective, densities_at, is_rounding_noise
from hyla.inference.peaks.search import Maximum

# This covers the 24 labellings of a mixture of four exchangeable components, and a few more peaks.
_MOST_REGIONS = 32
# Once this many pilots for each region have only returned to known regions, the remaining maxima count as
# small bumps on those.
_MOST_REPEATS = 4
# This many draws give the log mass of a nearly normal peak to within about 0.1.
_DRAWS_WEIGHED, _LEAST_DOUBT = 48, 0.1
_NEAR_NORMAL = 2.0  # Up to this divergence from its normal, half the variance is a fair estimate of it.


@dataclass(frozen=True, eq=False)
class Region:
    """The part of the posterior around one peak. Near `centre`, it is like the metric's normal."""

    draws: Floats
    centre: Floats
    metric: Metric
    tuning: Arrays  # This is the tuning of the chain that explored it.
    peak: Peak
    has_mass: bool

    def overlaps(self, other: "Region") -> bool:
        """Whether the centres are within three SDs by both metrics, allowing for their sampling error."""
        gap = (self.centre - other.centre)[None]
        distance = max(np.linalg.norm(whitened(each.metric, gap)) for each in (self, other))
        return bool(distance < 3 + math.sqrt(gap.size / 5))

    def is_apart_from(self, others: Sequence["Region"]) -> bool:
        return self.has_mass and not any(map(self.overlaps, others))


def _least_log_volume(metric: Metric, gradients: Floats) -> float:
    """No density with such gradients is more compact than the normal that has them (Stam 1959)."""
    plain, scaled = -np.log(gradients.std(0)).sum(), gradients * metric.scale
    forces = scaled + (scaled @ metric.basis.T * metric.stretch) @ metric.basis
    return float(max(plain, log_volume(metric) - np.log(forces.std(0)).sum()))


def region_of(
    objective: Objective,
    draws: Floats,
    gradients: Floats | None,
    metric: Metric,
    tuning: Arrays,
    parameters: Callable[[Floats], Floats],
) -> Region:
    """The region of some draws. `parameters` gives the values that users see, for rows of positions.

    The log of the density over the normal's has a mean above the log mass by the divergence between the two,
    which is about half its variance. That correction is also the measure of the doubt.
    """
    centre, some = draws.mean(0), draws[:: math.ceil(len(draws) / _DRAWS_WEIGHED)]
    densities, values = densities_at(objective, some)[0], parameters(some)
    # The normal is widened or narrowed to the spread of the draws, in case the metric is not.
    squares = (whitened(metric, some - centre) ** 2).sum(1)
    variance = squares.mean() / len(centre)
    ratios = densities + squares / variance / 2 + log_volume(metric) + len(centre) * np.log(variance) / 2
    # That fails for a peak that is far from normal, where the SD of the log density bounds the error.
    divergence = min(ratios.var() / 2, densities.std() + len(centre) / 4)
    if gradients is not None and divergence > _NEAR_NORMAL:
        # On a bent ridge the normal is far too roomy, and its mass would make every other peak negligible.
        least = densities.mean() + len(centre) / 2 + _least_log_volume(metric, gradients)
        divergence = max(divergence, (ratios.mean() - least) / 2)
    log_mass, doubt = float(ratios.mean() - divergence), float(divergence + _LEAST_DOUBT)
    peak = Peak(log_mass, doubt, values.mean(0), values.std(0))
    # In a funnel's neck a pilot can stick where effects equal their mean to the last digit.
    is_stuck = is_rounding_noise(objective, draws[-1], np.cos(np.arange(len(centre))))
    return Region(draws, centre, metric, tuning, peak, math.isfinite(log_mass) and not is_stuck)


def _not_negligible(regions: Sequence[Region]) -> list[Region]:
    peaks = [each.peak for each in regions]
    return [each for each in regions if not each.peak.greatest_share(peaks) < NEGLIGIBLE_SHARE]


def explore(
    maxima: Mapping[Maximum, float],
    latest: Sequence[Maximum],
    current: Region,
    pilot: Callable[[Maximum], Region],
    suspects: Iterable[Region],
) -> tuple[list[Region], bool]:
    """The regions that hold the posterior, and whether they seem to be all.

    `maxima` gives the rough share of the mass around each. If a noticeable one is among the `latest` that
    were found, there may well be more. The `suspects` are regions that were reached in other ways.
    """
    regions, repeats, is_complete = [current], 0, True
    for maximum, share in maxima.items():
        if len(regions) == _MOST_REGIONS or repeats >= _MOST_REPEATS * len(regions):
            is_complete &= len(regions) < _MOST_REGIONS or share < NOTICEABLE_SHARE
            break
        if (found := pilot(maximum)).is_apart_from(regions):
            regions.append(found)
            is_complete &= maximum not in latest or share < NOTICEABLE_SHARE
        else:
            repeats += 1
    for found in suspects:
        if len(regions) < _MOST_REGIONS and found.is_apart_from(regions):
            regions.append(found)
    return _not_negligible(regions), is_complete
