"""Which site pattern each lane of a shard's vectors holds, and in which categories.

A shard has two forms. In the *mixed* one each pattern is worked out in every category, and these are summed.
In the *assigned* one each site has been given a single category, so a message is a fraction of the size.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints
from hyla.core.jit import helper, inner_helper
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES
from hyla.phylo.compiled.structs import Struct, ints
from hyla.phylo.compiled.vectors import Vectors, new_vectors
from hyla.phylo.data.patterns import Patterns


def cell_codes(patterns: Patterns) -> NDArray[np.uint64]:
    """A bit for each state that a cell allows, shaped (taxon, pattern)."""
    codes = np.zeros(patterns.tips.shape[:2], np.uint64)
    for state in range(patterns.states):
        codes |= patterns.tips[..., state].astype(np.uint64) << np.uint64(state)
    return codes


@dataclass(eq=False)
class Lanes(Struct):
    """A *block* is one vector's lanes. A lane with no site repeats a pattern, with a weight of 0.

    Attributes:
        spread: The number of categories in which each block is worked out.
        first_categories: The first of those for each block.
        gathered: Work space for the codes of one block.
    """

    taxa: int
    pattern_count: int
    codes: NDArray[np.uint64]
    is_mixed: int
    blocks: int
    spread: int
    first_categories: Ints
    patterns: Ints
    weights: Vectors
    gathered: Vectors

    @classmethod
    def _of(cls, codes: NDArray[np.uint64], is_mixed: bool, blocks: int, spread: int) -> Self:
        places = ints(np.minimum(np.arange(blocks * LANES), codes.shape[1] - 1))
        arrays = np.zeros(blocks, np.int64), places, new_vectors(blocks), new_vectors(1, 1, np.uint64)
        return cls(len(codes), codes.shape[1], codes, is_mixed, blocks, spread, *arrays)

    @classmethod
    def mixed(cls, patterns: Patterns, categories: int) -> Self:
        lanes = cls._of(cell_codes(patterns), True, -(-len(patterns.weights) // LANES), categories)
        lanes.weights.reshape(-1)[: len(patterns.weights)] = patterns.weights
        return lanes

    def assigned(self, blocks: int) -> Self:
        """Room for so many blocks, which `assign_lanes` fills."""
        return self._of(self.codes, False, blocks, 1)


@helper
def assign_lanes(lanes: Lanes, counts: Ints, categories: int) -> None:
    """`counts` has the sites of each pattern in each category, shaped (category, pattern)."""
    weights, lane = simd.scalars(lanes.weights), 0
    for category in range(categories):
        for pattern in range(lanes.pattern_count):
            sites = counts[category * lanes.pattern_count + pattern]
            if sites:
                lanes.patterns[lane], weights[lane] = pattern, sites
                lanes.first_categories[lane // LANES] = category
                lane += 1
        while lane % LANES:
            lanes.patterns[lane], weights[lane] = lanes.patterns[lane - 1], 0.0
            lane += 1
    lanes.blocks = lane // LANES


@inner_helper
def gather_codes(lanes: Lanes, taxon: int, block: int) -> None:
    gathered, first = simd.scalars(lanes.gathered), taxon * lanes.pattern_count
    for lane in range(LANES):
        gathered[lane] = lanes.codes[first + lanes.patterns[block * LANES + lane]]
