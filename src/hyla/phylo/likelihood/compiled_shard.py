"""A shard of the data as the sampler sees it, whatever its states and precision."""

from dataclasses import dataclass
from typing import Self

from hyla.phylo.compiled.structs import Struct, address_of
from hyla.phylo.compiled.vectors import Precision
from hyla.phylo.likelihood import messages, wide_messages
from hyla.phylo.likelihood.process import CompiledProcess
from hyla.phylo.parameters.linking import Division
from hyla.phylo.trees.topology import Topology


@dataclass(eq=False)
class CompiledShard(Struct):
    """The specialised kernels and their data are held by address, so the sampler is compiled only once."""

    number: int
    process: CompiledProcess
    first_slot: int  # Its set of branch lengths starts at this slot.
    log_likelihood: float
    proposed: float
    messages: int  # The addresses are 0 if another thread has this shard.
    prepare: int
    send: int
    join: int

    @classmethod
    def of(cls, division: Division, precision: Precision, tree: Topology, number: int, is_own: bool) -> Self:
        process = CompiledProcess.of(division.patterns, division.links)
        common = number, process, division.links.lengths * tree.slots, 0.0, 0.0
        if not is_own:
            return cls(*common, messages=0, prepare=0, send=0, join=0)
        is_wide = process.states > messages.MOST_STATES
        kernels = wide_messages if is_wide else messages
        held = (wide_messages.WideMessages if is_wide else messages.Messages).of(division, process, precision)
        prepare, send = address_of(kernels.prepare, held), address_of(kernels.send, held, 0, 0, 0, 0.0)
        join = address_of(kernels.join_unseen if division.recorded else kernels.join, held, 0, 0, 0, 0, 0.0)
        shard = cls(*common, held.address, prepare, send, join)
        shard.keep_alive(held)
        return shard
