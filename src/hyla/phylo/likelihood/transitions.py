"""Transition matrices for many states. Each costs as much as carrying 64 patterns, so they are kept.

A node holds those of the branch that it last sent along. They are found again by their length, and depend on
nothing else but the process, so what is kept never changes a result.
"""

import math
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from hyla.core.arrays import Floats, Ints, Precision
from hyla.core.jit import helper
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.compiled.vectors import Vectors, in_lanes, new_vectors
from hyla.phylo.likelihood.process import CompiledProcess
from hyla.phylo.likelihood.site_sums import EXTRA_MESSAGES, floor_for


@dataclass(eq=False)
class Transitions(Struct):
    """The eigensystem of a process, and the transition matrices that are kept.

    Attributes:
        columns: The even number of columns. There is one for each state at the far end, and the rest hold
            ones, for an unknown state.
        pieces: The number of vectors in a column.
        eigenvalues: The eigenvalues, shaped (class, piece).
        right: The right eigenvectors, shaped (class, k, piece).
        left: The left eigenvectors, shaped (class, column, k).
        identity: The matrix of a branch with no length, shaped (column, piece).
        holders: The number of holders of matrices, which are the nodes, the extra messages and last the focal
            edge.
        lengths: The branch length of each holder's matrices.
        matrices: The matrices, shaped (what is held, category, column, piece).
        grown: Work space, shaped (k, piece).
    """

    process: CompiledProcess
    columns: int
    pieces: int
    floor: float

    # P(t) = I + right diag(expm1(eigenvalues t)) left, always in double precision.
    eigenvalues: Vectors
    right: Vectors
    left: Floats
    identity: Vectors

    nodes: int
    holders: int
    lengths: Floats
    held: Ints
    matrices: Vectors

    # The rest is work space.
    growth: Vectors
    grown: Vectors

    @classmethod
    def of(cls, process: CompiledProcess, nodes: int, precision: Precision) -> Self:
        states, classes, holders = process.states, process.classes, nodes + EXTRA_MESSAGES + 1
        columns, pieces = states + 2 - states % 2, -(-states // LANES)
        identity = np.vstack([np.eye(states), np.ones((columns - states, states))])
        return cls(
            process,
            columns,
            pieces,
            floor_for(precision),
            eigenvalues=new_vectors(classes * pieces),
            right=new_vectors(classes * states * pieces),
            left=np.zeros(classes * columns * states),
            identity=in_lanes(identity[..., None], 0),
            nodes=nodes,
            holders=holders,
            lengths=np.zeros(holders),
            held=np.arange(holders) * process.categories,
            matrices=new_vectors(holders * process.categories * columns * pieces, 1, precision),
            growth=new_vectors(pieces),
            grown=new_vectors(states * pieces),
        )


@helper
def renew(transitions: Transitions) -> None:
    """Take up the process as it was last set."""
    process = transitions.process
    states, width = process.states, transitions.pieces * LANES
    generators = numba.carray(process.generators, (process.classes, states, states))
    for group in range(process.classes if process.is_new else 0):
        eigenvalues, vectors = np.linalg.eigh(generators[group])
        for i in range(states):
            simd.scalars(transitions.eigenvalues)[group * width + i] = min(eigenvalues[i], 0.0)
            root = math.sqrt(process.frequencies[group * states + i])
            for k in range(states):
                simd.scalars(transitions.right)[(group * states + k) * width + i] = vectors[i, k] / root
                transitions.left[(group * transitions.columns + i) * states + k] = vectors[i, k] * root
    for holder in range(transitions.holders):
        transitions.lengths[holder] = math.nan


@helper
def _fill_matrix(transitions: Transitions, matrix: int, group: int, time: float) -> None:
    """Two columns at a time, which is as many sums as AVX2 has registers for."""
    states, columns, pieces = transitions.process.states, transitions.columns, transitions.pieces
    grown, left, matrices = transitions.grown, transitions.left, transitions.matrices
    for piece in range(pieces):
        transitions.growth[piece] = simd.expm1(transitions.eigenvalues[group * pieces + piece] * time)
    for k in range(states):
        growth = simd.scalars(transitions.growth)[k]
        for piece in range(k * pieces, (k + 1) * pieces):
            grown[piece] = transitions.right[group * states * pieces + piece] * growth
    for column in range(0, columns, 2):
        factors = (group * columns + column) * states
        for piece in range(pieces):
            place = column * pieces + piece
            first, second = transitions.identity[place], transitions.identity[place + pieces]
            for k in range(states):
                first = first + grown[k * pieces + piece] * left[factors + k]
                second = second + grown[k * pieces + piece] * left[factors + states + k]
            place += matrix * columns * pieces
            matrices[place] = simd.maximum(first, transitions.floor)
            matrices[place + pieces] = simd.maximum(second, transitions.floor)


@helper
def matrices_for(transitions: Transitions, holder: int, length: float) -> int:
    """The number of the first category's matrix. Only a node takes them away from another holder."""
    process, lengths, held = transitions.process, transitions.lengths, transitions.held
    for other in range(transitions.holders):
        if lengths[other] == length:
            found = held[other]
            if holder < transitions.nodes:
                lengths[other], held[other] = lengths[holder], held[holder]
                lengths[holder], held[holder] = length, found
            return found
    lengths[holder] = length
    for category in range(process.categories):
        time = length * process.speeds[category]
        _fill_matrix(transitions, held[holder] + category, category // process.rates, time)
    return held[holder]
