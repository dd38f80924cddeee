"""What the sampler is to do in each region, as `regions.planning` leaves it for the kernels.

A *region* is the part of a tree that lies between some nearly certain splits, its *borders*: one above it,
and three or more below. It is named by those sets of taxa and not by nodes, and no move inside it changes a
border. So the choice of a region never enters a Hastings ratio. A *resolution* is one topology of a region.
"""

from dataclasses import dataclass, fields

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.phylo.compiled.structs import Struct


@dataclass(eq=False)
class RegionPlan(Struct):
    """Each array of starts has one more entry, at which the last part ends.

    Attributes:
        sizes: The numbers of regions, of `splits` and of rogues.
        splits: The keys of all borders and rogues, in rising order.
        borders: The places in `splits` of each region's borders. The one above it comes first.
        steps: The generations that each region gets after a tour.
        jumps: The jumps between resolutions that it gets before them.
        signatures: The `clades.signature` of each known resolution.
        weights: The chance that a jump proposes each one. They add up to 1 in a region.
        keys: The clades of each resolution, in falling order. So each comes before those inside it.
        above: For each of those clades, the place of its parent within the resolution.
        centres: The mean cube root of the length of its branch, shaped (clade, set).
        rogues: The place in `splits` of each rogue. See `rogues`.
        rogue_tries: The SPRs that each gets after a tour, on average.
        rogue_counts: The SPRs that each has had, and those that succeeded, shaped (rogue, 2).
    """

    sizes: Ints
    splits: Ints
    border_starts: Ints
    borders: Ints
    steps: Ints
    jumps: Ints
    resolution_starts: Ints
    signatures: Ints
    weights: Floats
    clade_starts: Ints
    keys: Ints
    above: Ints
    centres: Floats
    rogues: Ints
    rogue_tries: Floats
    rogue_counts: Floats


def no_regions() -> Arrays:
    return {each.name: np.zeros(3, float if each.type is Floats else np.int64) for each in fields(RegionPlan)}
