"""Which site pattern each lane of a shard's vectors holds, and in which categories.

A shard has two forms. In the *mixed* one each pattern is worked out in every category, and these are summed.
In the *assigned* one each site has been given a single category, so a message is a fraction of the size.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints
from hyla.core.jit import helper
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES
from hyla.phylo.compiled.structs import Struct, ints
from hyla.phylo.compiled.vectors import Vectors, new_vectors
from hyla.phylo.data.patterns import Patterns


def cell_codes(patterns: Patterns, dtype: type[np.unsignedinteger[Any]]) -> NDArray[Any]:
    """A bit for each state that a cell allows, shaped (taxon, pattern)."""
    codes = np.zeros(patterns.tips.shape[:2], dtype)
    for state in range(patterns.states):
        codes |= patterns.tips[..., state].astype(dtype) << dtype(state)
    return codes


@dataclass(eq=False)
class Lanes(Struct):
    """A *block* is one vector's lanes. A lane with no site repeats a pattern, with a weight of 0.

    Attributes:
        completions: The number of patterns, at the start, that complete the others. See `completions`.
        spread: The number of categories in which each block is worked out.
        first_categories: The first of those for each block.
        has_single_sites: Whether every lane of each block has a weight of 1.
    """

    taxa: int
    pattern_count: int
    completions: int
    is_mixed: int
    blocks: int
    spread: int
    first_categories: Ints
    has_single_sites: Ints
    patterns: Ints
    weights: Vectors

    @classmethod
    def _of(cls, taxa: int, count: int, completions: int, is_mixed: bool, blocks: int, spread: int) -> Self:
        places = ints(np.minimum(np.arange(blocks * LANES), count - 1))
        arrays = *np.zeros((2, blocks), np.int64), places, new_vectors(blocks)
        return cls(taxa, count, completions, is_mixed, blocks, spread, *arrays)

    @classmethod
    def mixed(cls, patterns: Patterns, categories: int, completions: int) -> Self:
        taxa, count, _ = patterns.tips.shape
        lanes = cls._of(taxa, count, completions, True, -(-count // LANES), categories)
        lanes.weights.reshape(-1)[:count] = patterns.weights
        lanes.has_single_sites[:] = (lanes.weights == 1).all(axis=(1, 2))
        return lanes

    def assigned(self, blocks: int) -> Self:
        """Room for so many blocks, which `assign_lanes` fills."""
        return self._of(self.taxa, self.pattern_count, self.completions, False, blocks, 1)


@helper
def assign_lanes(lanes: Lanes, counts: Ints, categories: int) -> None:
    """`counts` has the sites of each pattern in each category, shaped (category, pattern)."""
    weights, lane = simd.scalars(lanes.weights), 0
    for category in range(categories):
        for pattern in range(lanes.pattern_count):
            sites = counts[category * lanes.pattern_count + pattern]
            if sites or pattern < lanes.completions:
                lanes.patterns[lane], weights[lane] = pattern, sites
                lanes.first_categories[lane // LANES] = category
                lane += 1
        while lane % LANES:
            lanes.patterns[lane], weights[lane] = lanes.patterns[lane - 1], 0.0
            lane += 1
    lanes.blocks = lane // LANES
    for block in range(lanes.blocks):
        lanes.has_single_sites[block] = 1
        for lane in range(block * LANES, (block + 1) * LANES):
            lanes.has_single_sites[block] &= weights[lane] == 1.0
