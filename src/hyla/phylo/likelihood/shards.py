"""Long divisions cut into shards, which stay in the cache and can go to different threads.

The cuts depend on the data alone, so the sum of the shards rounds alike on any number of threads.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyla.phylo.data.patterns import Patterns
from hyla.phylo.parameters.linking import Division

# Each shard works out its own transition matrices, which costs little beside this many patterns.
_MOST_PATTERNS, _WHOLE_VECTORS = 2048, 16
# With fewer multiplications for each message than this, a thread would mostly wait for the others.
_WORTH_A_THREAD = 50_000


@dataclass(frozen=True, eq=False)
class Shard:
    number: int  # This is the number of the division that it was cut from.
    division: Division

    @property
    def work(self) -> int:
        patterns = self.division.patterns
        return len(patterns.weights) * self.division.links.categories * patterns.states**2


def shards_of(divisions: Sequence[Division]) -> list[Shard]:
    """The patterns that could not be recorded stay together, as their term is not a sum."""
    shards = []
    for number, division in enumerate(divisions):
        tips, weights = division.patterns.tips, division.patterns.weights
        count = 1 if division.recorded else math.ceil(len(weights) / _MOST_PATTERNS)
        count += count % 2 if count > 1 else 0  # Two threads then share them evenly.
        size = math.ceil(len(weights) / count / _WHOLE_VECTORS) * _WHOLE_VECTORS
        for own in (slice(start, start + size) for start in range(0, len(weights), size)):
            patterns = Patterns(tips[:, own], weights[own], np.empty(0, np.intp))
            shards.append(Shard(number, replace(division, patterns=patterns)))
    return shards


def owners(shards: Sequence[Shard], threads: int) -> list[int]:
    """The thread of each shard: the largest go first, each to the thread that has least."""
    size = max(min(threads, len(shards), sum(shard.work for shard in shards) // _WORTH_A_THREAD), 1)
    loads, found = [0] * size, [0] * len(shards)
    for place in sorted(range(len(shards)), key=lambda place: -shards[place].work):
        found[place] = loads.index(min(loads))
        loads[found[place]] += shards[place].work
    return found
