"""Several threads on one chain.

Each takes every step of the same chain, with the same random numbers, but keeps the messages of only its own
shards of the data. They wait only to tell one another their shards' log likelihoods, which each then adds up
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

_WORDS_APART = 16  # Two threads then never write to one cache line.
_SPINS = 2000  # A waiting thread then lets others run, in case there are more threads than cores.


def _yield_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@dataclass(eq=False)
class ThreadGroup(Struct):
    """One thread's view of the threads that share a chain.

    Attributes:
        barriers: How many times this thread has waited for the others.
        arrivals: That count for each thread, which all of them share.
        results: The log likelihoods, shaped (parity of the barrier, shard). There are two rows because one
            thread may write while another still reads.
    """

    thread: int
    size: int
    shards: int
    barriers: int
    arrivals: Ints
    results: Floats
    give_way: int

    @classmethod
    def views(cls, size: int, shards: int) -> list[Self]:
        shared = aligned_zeros(size * _WORDS_APART, np.int64), np.zeros(2 * shards), _yield_address()
        return [cls(thread, size, shards, 0, *shared) for thread in range(size)]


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
def first_result(group: ThreadGroup) -> int:
    """Where in `results` the log likelihoods go before the next barrier."""
    return (group.barriers & 1) * group.shards


@helper
def wait_for_all(group: ThreadGroup) -> None:
    """Wait until every thread has written its results."""
    group.barriers += 1
    publish(group.arrivals, group.thread * _WORDS_APART, group.barriers)
    for thread in range(group.size):
        spins = 0
        while observe(group.arrivals, thread * _WORDS_APART) < group.barriers:
            spins += 1
            if spins > _SPINS:
                call_bare(group.give_way)
