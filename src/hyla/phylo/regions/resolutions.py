"""The resolutions that the notes show in each region, with the mean lengths of their branches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.phylo.regions.clades import scrambled
from hyla.phylo.regions.division import Division, NotedSplits

# These are judgements. A jump looks through this many resolutions at most. It proposes each in proportion to
# this power of its count, since a count from a slow chain may be far out.
_MOST_RESOLUTIONS, _FLATTENING = 128, 0.7
_SHRINKAGE = 3  # A fork's effect on a length is shrunk as if so many more notes showed none.


class Resolutions(NamedTuple):
    """Those of one region, as in `RegionPlan`. The last three arrays have a row for each clade of each."""

    signatures: Ints
    weights: Floats
    keys: Ints
    above: Ints
    centres: Floats


def _group_means(values: Floats, groups: Ints, shrinkage: float) -> Floats:
    sums = np.column_stack([np.bincount(groups, column) for column in values.T])
    return np.asarray(sums / (np.bincount(groups)[:, None] + shrinkage))[groups]


class Centres:
    """The cube root of a length, as its split's mean and an effect of the fork at each end of its branch.

    Those are the primary subsplit pairs of Zhang and Matsen (2019). A branch far from any change of topology
    has the same centre in both resolutions, so a jump leaves it alone. Arrays are shaped (note * node, set).
    """

    def __init__(self, splits: NotedSplits, roots: NDArray[np.float32]) -> None:
        at, values = splits.at.ravel(), roots.reshape(-1, roots.shape[2]).astype(float)
        largest_child = np.zeros_like(at)
        np.maximum.at(largest_child, splits.above, at)
        self.of_split = _group_means(values, at, 0)
        # A fork's two children tell each other, given their parent.
        upper, lower = (
            np.unique(at * len(splits.keys) + other, return_inverse=True)[1]
            for other in (at[splits.above], largest_child)
        )
        self.of_upper = _group_means(values - self.of_split, upper, _SHRINKAGE)
        self.of_lower = _group_means(values - self.of_split - self.of_upper, lower, _SHRINKAGE)


def resolutions_in(division: Division, top: int, centres: Centres) -> Resolutions | None:
    """None if the notes show only one."""
    splits, size = division.splits, 2 * len(division.lower_borders[top]) - 1
    is_member = (division.tops_at == top) | (splits.at == top)
    is_member &= is_member.sum(axis=1, keepdims=True) == size  # Without all its borders it has more, or none.
    members = np.flatnonzero(is_member).reshape(-1, size)
    signatures = scrambled(splits.keys[splits.at.ravel()[members]]).sum(axis=1)
    distinct, examples, counts = np.unique(signatures, return_index=True, return_counts=True)
    if len(distinct) < 2:
        return None
    kept = np.argsort(-counts, kind="stable")[:_MOST_RESOLUTIONS]
    members, weights = members[examples[kept]], counts[kept] ** _FLATTENING
    members = np.take_along_axis(members, np.argsort(-splits.at.ravel()[members]), axis=1)
    numbers = splits.at.ravel()[members]
    above = (splits.above[members][:, :, None] == members[:, None]).argmax(axis=2)
    # The forks beyond the borders are no part of the resolution.
    own = centres.of_split[members] + np.where((numbers == top)[..., None], 0, centres.of_upper[members])
    is_lower_border = division.is_border[numbers] & (numbers != top)
    own += np.where(is_lower_border[..., None], 0, centres.of_lower[members])
    return Resolutions(distinct[kept], weights / weights.sum(), splits.keys[numbers], above, own)
