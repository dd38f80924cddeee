"""The peaks that a search has found, each explored by a short pilot chain and weighed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Floats
from hyla.core.peaks import NEGLIGIBLE_SHARE, NOTICEABLE_SHARE, Peak
from hyla.inference.metric import Metric, log_volume, whitened
from hyla.inference.objective import Objective, densities_at
from hyla.inference.search import Summit

# The labellings of four exchangeable components, and a few more.
_MOST_REGIONS = 32
# After this many pilots have only slid back to known regions, the rest of the summits count as ripples on
# those.
_MOST_FALSE_LEADS = 4
# So many draws weigh a nearly normal peak to about a tenth.
_DRAWS_WEIGHED, _LEAST_DOUBT = 48, 0.1


@dataclass(frozen=True, eq=False)
class Region:
    """Where a chain stays while on one peak. Near `centre`, the posterior is like the metric's normal."""

    draws: Floats
    centre: Floats
    metric: Metric
    tuning: Arrays  # of the chain that explored it
    peak: Peak

    def overlaps(self, other: "Region") -> bool:
        """Within three SDs by either's measure, allowing for the error of a centre in many dimensions."""
        gap = (self.centre - other.centre)[None]
        distance = max(np.linalg.norm(whitened(each.metric, gap)) for each in (self, other))
        return bool(distance < 3 + math.sqrt(gap.size / 5))


def region_of(
    objective: Objective,
    draws: Floats,
    metric: Metric,
    tuning: Arrays,
    parameters: Callable[[Floats], Floats],
) -> Region:
    """From a chain's draws. `parameters` gives the values that users see, for rows of positions.

    The log of the density over the normal's has a mean above the log mass by the divergence between the two,
    which is about half its variance. That correction is also the measure of the doubt.
    """
    centre, some = draws.mean(0), draws[:: math.ceil(len(draws) / _DRAWS_WEIGHED)]
    densities, values = densities_at(objective, some)[0], parameters(some)
    # The normal is widened or narrowed to the spread of the draws, in case the metric is not.
    squares = (whitened(metric, some - centre) ** 2).sum(1)
    variance = squares.mean() / len(centre)
    ratios = densities + squares / variance / 2 + log_volume(metric) + len(centre) * np.log(variance) / 2
    # Far from a normal that no longer holds, and the variation of the density itself bounds the error.
    divergence = min(ratios.var() / 2, densities.std() + len(centre) / 4)
    peak = Peak(
        float(ratios.mean() - divergence), float(divergence + _LEAST_DOUBT), values.mean(0), values.std(0)
    )
    return Region(draws, centre, metric, tuning, peak)


def _not_negligible(regions: Sequence[Region]) -> list[Region]:
    peaks = [each.peak for each in regions]
    return [each for each in regions if not each.peak.greatest_share(peaks) < NEGLIGIBLE_SHARE]


def explore(
    summits: Mapping[Summit, float], latest: Sequence[Summit], home: Region, pilot: Callable[[Floats], Region]
) -> tuple[list[Region], bool]:
    """The regions that hold the posterior, and whether they seem to be all.

    `summits` have their rough shares. If a noticeable one is among the `latest` found, there may well be
    more.
    """
    regions, false_leads, is_complete = [home], 0, True
    for summit, share in summits.items():
        if len(regions) == _MOST_REGIONS or false_leads >= _MOST_FALSE_LEADS * len(regions):
            is_complete &= len(regions) < _MOST_REGIONS or share < NOTICEABLE_SHARE
            break
        found = pilot(summit.position)
        if math.isfinite(found.peak.log_mass) and not any(map(found.overlaps, regions)):
            regions.append(found)
            is_complete &= summit not in latest or share < NOTICEABLE_SHARE
        else:
            false_leads += 1
    return _not_negligible(regions), is_complete
