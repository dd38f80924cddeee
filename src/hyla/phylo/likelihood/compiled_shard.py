"""A shard of the data as the sampler sees it, whatever its states and precision."""

from dataclasses import dataclass
from typing import Self

from hyla.phylo.compiled.structs import Struct, address_of
from hyla.phylo.compiled.vectors import Precision
from hyla.phylo.likelihood import messages, wide_messages
from hyla.phylo.likelihood.process import Process
from hyla.phylo.parameters.linking import Division
from hyla.phylo.trees.topology import Topology


@dataclass(eq=False)
class Partition(Struct):
    """The specialised kernels and their data are held by address, so the sampler is compiled only once."""

    process: Process
    first_slot: int  # of its set of branch lengths
    rate: int  # this row of the parameters, times `speed`, multiplies them
    speed: float
    log_likelihood: float
    proposed: float

    shard: int
    messages: int  # 0 if another thread has them
    prepare: int
    send: int
    join: int

    @classmethod
    def of(cls, division: Division, precision: Precision, tree: Topology, shard: int, is_own: bool) -> Self:
        links, process = division.links, Process.of(division.patterns, division.links)
        common = process, links.lengths * tree.slots, links.rate, links.speed, 0.0, 0.0, shard
        if not is_own:
            return cls(*common, messages=0, prepare=0, send=0, join=0)
        is_wide = process.states > messages.MOST_STATES
        kernels = wide_messages if is_wide else messages
        held = (wide_messages.WideMessages if is_wide else messages.Messages).of(division, process, precision)
        partition = cls(
            *common,
            messages=held.address,
            prepare=address_of(kernels.prepare, held),
            send=address_of(kernels.send, held, 0, 0, 0, 0.0),
            join=address_of(
                kernels.join_unseen if division.recorded else kernels.join, held, 0, 0, 0, 0, 0.0
            ),
        )
        partition.keep_alive(held)
        return partition
