"""Several threads on one chain.

Each takes every step of the same chain, with the same random numbers, but keeps the messages of only its own
shards of the data. They meet only to tell one another their shards' log likelihoods, which each then adds up
in the same order. So the draws are those of one thread.
"""

import ctypes
import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hyla.core.arrays import Floats, Ints, aligned_zeros
from hyla.core.jit import helper
from hyla.phylo.compiled.structs import Struct

_WORDS_APART = 16  # so that two members never write to one cache line
_SPINS = 2000  # before a member lets other threads run, in case there are more threads than cores


def _yield_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@dataclass(eq=False)
class Team(Struct):
    """One member's view of it."""

    member: int
    size: int
    shards: int
    meetings: int
    arrivals: Ints  # how many meetings each member has come to
    posted: Floats  # (parity of the meeting, shard): one may post again while another still reads
    give_way: int

    @classmethod
    def members(cls, size: int, shards: int) -> list[Self]:
        shared = aligned_zeros(size * _WORDS_APART, np.int64), np.zeros(2 * shards), _yield_address()
        return [cls(member, size, shards, 0, *shared) for member in range(size)]


def _publish(typing: Any, words: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(values[2], builder.gep(values[0], [values[1]]), "release", 8)

    return types.void(words, types.int64, types.int64), generate


def _observe(typing: Any, words: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.gep(values[0], [values[1]]), "acquire", 8)

    return types.int64(words, types.int64), generate


def _call_bare(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.IntType(32), []).as_pointer()), [])

    return types.void(types.int64), generate


publish, observe, call_bare = map(intrinsic, (_publish, _observe, _call_bare))


@helper
def next_board(team: Team) -> int:
    """Where in `posted` the next meeting's figures go."""
    return (team.meetings & 1) * team.shards


@helper
def meet(team: Team) -> None:
    """Wait until every member has posted."""
    team.meetings += 1
    publish(team.arrivals, team.member * _WORDS_APART, team.meetings)
    for member in range(team.size):
        spins = 0
        while observe(team.arrivals, member * _WORDS_APART) < team.meetings:
            spins += 1
            if spins > _SPINS:
                call_bare(team.give_way)
