"""Long divisions cut into shards, which stay in the cache and can go to different threads.

The cuts depend on the data alone, so the sum of the shards rounds alike on any number of threads.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints, Precision
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.parameters.linking import Division

# With no more states than this a whole matrix fits in one vector, as `messages` and `completions` need.
FEW_STATES = 4

# Each shard works out its own transition matrices, which costs little beside this many patterns.
_MOST_PATTERNS, _WHOLE_VECTORS = 2048, 16
# With fewer multiplications for each message than this, a thread would mostly wait for the others.
_WORTH_A_THREAD = 50_000
# The rounding error of a float32 log likelihood has an SD of about 3e-8 times the sites times the root of the
# taxa. Up to this size, three SDs of the error in a difference stay under 0.01.
_LARGEST_IN_FLOAT32 = 75_000
# These are judgements of what pays. A shard in float32 is cut off from one in float64 if it has this share of
# the patterns, and so many. Sites are assigned to categories if that leaves this share of the work at most.
_SHARE_IN_FLOAT32, _FEWEST_IN_FLOAT32 = 0.5, 64
_ASSIGNED_SHARE = 0.67
# Patterns that are constant but for unknown cells are completed if they are this share of all, and so many.
_SHARE_TO_COMPLETE, _FEWEST_TO_COMPLETE = 0.25, 64


@dataclass(frozen=True, eq=False)
class Shard:
    number: int  # This is the number of the division that it was cut from.
    division: Division
    precision: Precision
    completions: int = 0  # Its first so many patterns complete the others. See `likelihood.completions`.

    @property
    def work(self) -> int:
        patterns = self.division.patterns
        return len(patterns.weights) * self.division.links.categories * patterns.states**2

    @property
    def assigned_blocks(self) -> int:
        """The most blocks that its assigned form can have; 0 if it has no such form. See `lanes`.

        The sites of a pattern may fall in several categories, and each category fills whole blocks.
        """
        weights, categories = self.division.patterns.weights, self.division.links.categories
        if self.completions:
            return categories * math.ceil(len(weights) / _WHOLE_VECTORS)
        blocks = (
            int(np.minimum(weights, categories).sum()) + categories * (_WHOLE_VECTORS - 1)
        ) // _WHOLE_VECTORS
        does_pay = blocks <= _ASSIGNED_SHARE * categories * math.ceil(len(weights) / _WHOLE_VECTORS)
        return blocks if does_pay and not self.division.recorded else 0


def _to_complete(division: Division) -> NDArray[np.bool_]:
    """The patterns that are constant but for unknown cells, if it pays to complete them."""
    patterns = division.patterns
    is_constant = np.asarray(patterns.constant.any(axis=1))
    does_pay = is_constant.sum() >= max(_SHARE_TO_COMPLETE * len(is_constant), _FEWEST_TO_COMPLETE)
    return is_constant & (does_pay and patterns.states <= FEW_STATES and not division.recorded)


def _with_completions(division: Division) -> Division:
    """A taxon with no data in these patterns stays unknown, so that its branch stays as free as it was."""
    patterns, states = division.patterns, division.patterns.states
    completions = np.eye(states, dtype=bool) | patterns.blank[:, None, None]
    tips, weights = np.hstack([completions, patterns.tips]), np.pad(patterns.weights, (states, 0))
    return replace(division, patterns=replace(patterns, tips=tips, weights=weights))


def _by_precision(division: Division, chosen: Ints, share: float) -> list[tuple[Ints, Precision]]:
    """The chosen patterns for each precision, if this share of their sites may be in float32.

    Rounding errors grow with the sites and the cost with the patterns, so the rarest patterns get float32.
    """
    weights = division.patterns.weights[chosen]
    if division.recorded:  # The chance of an unseen pattern is taken from 1, which it can be very near.
        return [(chosen, np.float64)]
    if share >= 1:
        return [(chosen, np.float32)]
    order = np.argsort(weights, kind="stable")
    count = int(np.searchsorted(weights[order].cumsum(), share * weights.sum(), "right"))
    if count < max(_SHARE_IN_FLOAT32 * len(weights), _FEWEST_IN_FLOAT32):
        return [(chosen, np.float64)]
    return [(np.sort(chosen[order[:count]]), np.float32), (np.sort(chosen[order[count:]]), np.float64)]


def _cut(division: Division, chosen: Ints) -> Iterator[Division]:
    """The patterns that could not be recorded stay together, as their term is not a sum.

    In each part the rarest patterns come first, so that those of single sites fill whole blocks.
    """
    if not chosen.size:
        return
    count = 1 if division.recorded else math.ceil(len(chosen) / _MOST_PATTERNS)
    count += count % 2 if count > 1 else 0  # Two threads then share them evenly.
    size = math.ceil(len(chosen) / count / _WHOLE_VECTORS) * _WHOLE_VECTORS
    whole = division.patterns
    for own in np.split(chosen, range(size, len(chosen), size)):
        by_weight = own[np.argsort(whole.weights[own], kind="stable")]
        patterns = Patterns(whole.tips[:, by_weight], whole.weights[by_weight], np.empty(0, np.intp))
        yield replace(division, patterns=patterns)


def shards_of(
    divisions: Sequence[Division], precision: Precision | None = None, completes: bool = True
) -> list[Shard]:
    """Each shard has the least precision that is enough, unless one is given for all.

    Completions need double precision, so they pay only in a run that assigns its sites.
    """
    is_plain = [~_to_complete(each) | (bool(precision) or not completes) for each in divisions]
    # The errors of the divisions are independent, so they add in squares.
    sites = math.hypot(*(each.patterns.weights @ own for each, own in zip(divisions, is_plain, strict=True)))
    share = _LARGEST_IN_FLOAT32 / (max(sites, 1) * len(divisions[0].patterns.tips) ** 0.5)
    shards = list[Shard]()
    for number, division in enumerate(divisions):
        plain, states = np.flatnonzero(is_plain[number]), division.patterns.states
        for chosen, own in [(plain, precision)] if precision else _by_precision(division, plain, share):
            shards += (Shard(number, part, own) for part in _cut(division, chosen))
        for part in _cut(division, np.flatnonzero(~is_plain[number])):
            shards.append(Shard(number, _with_completions(part), np.float64, states))
    return shards


def owners(shards: Sequence[Shard], threads: int) -> list[int]:
    """The thread of each shard: the largest go first, each to the thread that has least."""
    size = max(min(threads, len(shards), sum(shard.work for shard in shards) // _WORTH_A_THREAD), 1)
    loads, found = [0] * size, [0] * len(shards)
    for place in sorted(range(len(shards)), key=lambda place: -shards[place].work):
        found[place] = loads.index(min(loads))
        loads[found[place]] += shards[place].work
    return found
