"""The tree kernels' arithmetic, as a share of what the core can do in float32.

Counted are the multiplications and additions of plain pruning. Scaling, logarithms and the transition
matrices, which are new in every call, take time and are not counted.
"""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numba
import numpy as np

import hyla
from hyla.core.seeding import new_stream
from hyla.phylo.compiled.simd import LANES
from hyla.phylo.compiled.structs import Struct, call
from hyla.phylo.compiled.vectors import Vectors, new_vectors

TAXA, SITES, TURNS = 24, 512, 15
_CODONS = [
    each for each in map("".join, itertools.product("ACGT", repeat=3)) if each not in ("TAA", "TAG", "TGA")
]
KINDS = [
    ("restriction", "01", "lset coding=all rates=gamma;"),
    ("dna", "ACGT", "lset nst=6 rates=gamma;"),
    ("protein", "ARNDCQEGHILKMFPSTWYV", "lset rates=gamma; prset aamodelpr=fixed(wag);"),
    ("dna", _CODONS, "lset nucmodel=codon;"),
]


@dataclass(eq=False)
class Sums(Struct):
    values: Vectors


@numba.njit
def _multiply_and_add(sums, times):
    total = sums.values[0]
    for _ in range(times):
        total = total * 0.5 + 1.0
    sums.values[0] = total


@numba.njit
def _send(shard, times):
    for turn in range(times):
        call(shard.send, (shard.messages, TAXA, 0, 1, 0.1 + 1e-6 * turn))


@numba.njit
def _join(shard, times):
    for turn in range(times):
        call(shard.join, (shard.messages, 0, 1, 2, 3, 0.1 + 1e-6 * turn))


def _seconds(repeat: Callable[[int], None], times: int) -> float:
    """Of one call, in the quickest turn."""
    repeat(1)
    turns = []
    for _ in range(TURNS):
        started = time.process_time()
        repeat(times)
        turns.append(time.process_time() - started)
    return min(turns) / times


def peak() -> float:
    """Operations a second, with as many independent sums as suit the registers."""
    return max(
        2 * rows * LANES / _seconds(partial(_multiply_and_add, Sums(new_vectors(1, rows, np.float32))), 10**7)
        for rows in (4, 6, 12)
    )


def _model(folder: str, datatype: str, letters: str | list[str], commands: str) -> hyla.PhyloModel:
    rows = list(map("".join, np.random.default_rng(1).choice(list(letters), (TAXA, SITES))))
    matrix = "\n".join(f"t{number} {row}" for number, row in enumerate(rows))
    path = Path(folder) / "random.nex"
    path.write_text(
        f"#NEXUS\nbegin data; dimensions ntax={TAXA} nchar={len(rows[0])}; format datatype={datatype};\n"
        f"matrix\n{matrix}\n; end; begin mrbayes; {commands} end;"
    )
    return hyla.PhyloModel(path)


def main() -> None:
    most = peak()
    print(
        f"Tree kernels on {SITES} patterns: ns for a pattern in a category, and the share of "
        f"{most / 1e9:.0f} GFLOP/s"
    )
    print(f"{'states':>6} {'send':>14} {'join':>14}")
    for kind in KINDS:
        with TemporaryDirectory() as folder:
            chain = _model(folder, *kind).sampler().new_chain(new_stream(1, 0, 0))
        [shard], states = chain._state.everything.affected.shards, len(kind[1])
        cells, figures = SITES * shard.process.categories, []
        for repeat, operations in ((_send, 2 * states**2), (_join, 2 * states**2 + 3 * states)):
            seconds = _seconds(partial(repeat, shard), 40_000 // states**2 + 200) / cells
            figures.append(f"{seconds * 1e9:8.2f} {operations / seconds / most:5.0%}")
        print(f"{states:6}", *figures)
    print()
