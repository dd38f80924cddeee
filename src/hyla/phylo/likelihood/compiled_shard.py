"""A shard of the data as the sampler sees it, whatever its states and precision."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hyla.core.arrays import Ints, Stream
from hyla.phylo.compiled.structs import Struct, address_of, ints
from hyla.phylo.compiled.vectors import Vectors
from hyla.phylo.likelihood import completions, messages, wide_messages
from hyla.phylo.likelihood.lanes import Lanes
from hyla.phylo.likelihood.process import CompiledProcess
from hyla.phylo.likelihood.shards import FEW_STATES, Shard
from hyla.phylo.trees.topology import Topology

_ENDS = (0, 0, 0, 0, 0.0)


@dataclass(eq=False)
class CompiledShard(Struct):
    """The specialised kernels and their data are held by address, so the sampler is compiled only once.

    The addresses are 0 if another thread has this shard, and those of the assigned form if it has none.

    Attributes:
        first_slot: The slot at which its set of branch lengths starts.
        buffers: Where the message of each node is, and then each spare one. Its set of lengths shares this.
        is_blank: Whether each taxon lacks all data here, as it may in a gene of a supermatrix.
        sources: Where each buffer's message is read. That of a blank subtree is all ones, so it is never
            sent, and is read from the buffer `blank`.
        lanes: The lanes of the assigned form.
        counts: The sites of each pattern in each category, shaped (category, pattern).
        stream: Work space for drawing those.
        messages: The form that is in use, which is `mixed` or `assigned`.
    """

    number: int
    process: CompiledProcess
    first_slot: int
    buffers: Ints
    is_blank: Ints
    sources: Ints
    blank: int
    log_likelihood: float
    proposed: float
    lanes: Lanes
    mixed_weights: Vectors
    counts: Ints
    stream: Stream
    messages: int
    mixed: int
    prepare: int
    send: int
    join: int
    assigned: int
    lay_out: int
    weigh: int

    @classmethod
    def of(
        cls, shard: Shard, tree: Topology, buffers: Ints, number: int, is_own: bool, may_assign: bool
    ) -> Self:
        division = shard.division
        process = CompiledProcess.of(division.patterns, division.links)
        lanes = Lanes.mixed(division.patterns, process.categories, shard.completions)
        assigned_lanes = lanes.assigned(shard.assigned_blocks if may_assign else 0)
        counts = np.zeros(process.categories * lanes.pattern_count if assigned_lanes.blocks else 0, np.int64)
        of_set = division.links.lengths * tree.slots, buffers[division.links.lengths]
        blank = buffers.shape[1]
        of_blanks = ints(division.patterns.blank), np.arange(blank + 1), blank
        common = number, process, *of_set, *of_blanks, 0.0, 0.0, assigned_lanes, lanes.weights
        addresses, held = [0] * 8, list[Any]()
        if is_own:
            is_wide = process.states > FEW_STATES
            kernels: Any = wide_messages if is_wide else messages
            mixed = (kernels.WideMessages if is_wide else kernels.Messages).of(
                division, process, lanes, shard.precision
            )
            kernels.lay_out(mixed)
            sums: Any = completions if shard.completions else kernels
            join = address_of(sums.join_unseen if division.recorded else sums.join, mixed, *_ENDS)
            prepare, send = address_of(kernels.prepare, mixed), address_of(kernels.send, mixed, *_ENDS[1:])
            addresses[:5], held = (mixed.address, mixed.address, prepare, send, join), [mixed]
            if assigned_lanes.blocks:
                held.append(mixed.with_lanes(assigned_lanes))
                weigh = address_of(sums.weigh, mixed, *_ENDS)
                addresses[5:] = held[1].address, address_of(kernels.lay_out, mixed), weigh
        found = cls(*common, counts, np.zeros(4, np.uint64), *addresses)
        found.keep_alive(*held)
        return found
