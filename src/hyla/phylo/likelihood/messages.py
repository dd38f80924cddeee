"""The likelihood's inner loops for few states, compiled once for each number of them and each precision.

A node's *message* is its partial likelihood carried across its branch towards the focal edge. With messages
kept, moving the focus costs one `send`, and any change at the focal edge, an NNI included, one `join`.

A message is laid out as (block of 16 patterns, category), each a vector with a row per state, times a
power of two. Every lane of every category has its own exponent, so no tree is too large for float32.
"""

import math
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Precision
from hyla.core.jit import inner_helper, kernel
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES, Vector
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.compiled.vectors import Vectors, in_lanes, new_vectors
from hyla.phylo.likelihood.jacobi import diagonalise
from hyla.phylo.likelihood.lanes import Lanes, cell_codes
from hyla.phylo.likelihood.process import CompiledProcess
from hyla.phylo.likelihood.site_sums import (
    EXTRA_MESSAGES,
    add_scaled,
    add_sites,
    cutoff_for,
    floor_for,
    log_of_condition,
    no_sites,
    share_out,
    total_of,
)
from hyla.phylo.parameters.linking import Division
from hyla.phylo.trees.topology import NO_NODE

Ends: TypeAlias = tuple[int, int, int, int]


@dataclass(eq=False)
class Messages(Struct):
    """The data, the messages and the transition matrices of one shard with few states.

    Attributes:
        codes: The data, as `cell_codes` gives them.
        tips: Those codes in the order of the lanes, shaped (taxon, block).
        values: The messages, shaped (node, block, category).
        eigenvalues: The eigenvalues of the generators, shaped (class, k).
        decay: The eigenvalues times the speed of each category, shaped (category, k).
        projectors: The projector of each eigenvalue, shaped (category, k).
        stationary: For each entry of a category's matrix, the prior probability of that category and row.
    """

    process: CompiledProcess
    lanes: Lanes
    codes: NDArray[np.uint8]
    tips: Vectors
    recorded: int
    values: Vectors
    exponents: Vectors
    floor: float
    cutoff: float

    # P(t) = I + the sum over k of expm1(decay[k] t) projector[k], always in double precision.
    eigenvalues: Floats
    decay: Vectors
    projectors: Vectors
    identity: Vectors
    stationary: Vectors

    # The rest is work space.
    growth: Vectors
    matrices: Vectors
    matrix: Floats
    eigenvectors: Floats

    @classmethod
    def of(cls, division: Division, process: CompiledProcess, lanes: Lanes, precision: Precision) -> Self:
        (taxa, _, states), categories = division.patterns.tips.shape, process.categories
        cells = (2 * taxa - 2 + EXTRA_MESSAGES) * process.blocks * categories
        decays = -(-categories * states // LANES)
        return cls(
            process,
            lanes,
            cell_codes(division.patterns, np.uint8),
            new_vectors(taxa * lanes.blocks, 1, np.uint8),
            division.recorded,
            new_vectors(cells, states, precision),
            new_vectors(cells, 1, precision),
            floor_for(precision),
            cutoff_for(precision),
            eigenvalues=np.zeros(process.classes * states),
            decay=new_vectors(decays),
            projectors=new_vectors(categories * states),
            identity=in_lanes(np.eye(states).reshape(-1, 1), 0),
            stationary=new_vectors(categories),
            growth=new_vectors(decays),
            matrices=new_vectors(categories, dtype=precision),
            matrix=np.zeros(states * states),
            eigenvectors=np.zeros(states * states),
        )

    def with_lanes(self, lanes: Lanes) -> Self:
        """The other form of the shard. It shares all but the tips, so only one has messages at a time."""
        return replace(self, lanes=lanes, tips=new_vectors(lanes.taxa * lanes.blocks, 1, np.uint8))


@kernel
def lay_out(messages: Messages) -> float:
    """Fill the tips, as the lanes have them."""
    lanes, tips, codes = messages.lanes, simd.scalars(messages.tips), messages.codes
    patterns, width = lanes.patterns, lanes.blocks * LANES
    for taxon in range(lanes.taxa):
        first = taxon * lanes.pattern_count
        for lane in range(width):
            tips[taxon * width + lane] = codes[first + patterns[lane]]
    return 0.0


@inner_helper
def _fill_projectors(messages: Messages, group: int) -> None:
    process, vectors = messages.process, messages.eigenvectors
    states, first, projectors = process.states, group * process.rates, simd.scalars(messages.projectors)
    for entry in range(states * states):
        messages.matrix[entry] = process.generators[group * states * states + entry]
    diagonalise(messages.matrix, vectors, states)
    for k in range(states):
        messages.eigenvalues[group * states + k] = min(messages.matrix[k * states + k], 0.0)
        for i in range(states):
            for j in range(states):
                ratio = process.frequencies[group * states + j] / process.frequencies[group * states + i]
                entry = (first * states + k) * LANES + i * states + j
                projectors[entry] = vectors[k * states + i] * vectors[k * states + j] * math.sqrt(ratio)
        for category in range(first + 1, first + process.rates):
            messages.projectors[category * states + k] = messages.projectors[first * states + k]


@kernel
def prepare(messages: Messages) -> float:
    """Take up the process as it was last set."""
    process = messages.process
    states, decay = process.states, simd.scalars(messages.decay)
    for group in range(process.classes if process.is_new else 0):
        _fill_projectors(messages, group)
    for category in range(process.categories):
        first = category // process.rates * states
        for i in range(states):
            decay[category * states + i] = messages.eigenvalues[first + i] * process.speeds[category]
            for j in range(states):
                chance = process.frequencies[first + i] * process.weights[category]
                simd.scalars(messages.stationary)[category * LANES + i * states + j] = chance
    return 0.0  # Kernels that are called by address all return a float.


@inner_helper
def fill_matrices(messages: Messages, length: float, weighted: bool) -> None:
    """The transition matrix of each category; if `weighted`, times the chance of starting in each row."""
    states, categories = messages.process.states, messages.process.categories
    for piece in range((categories * states + LANES - 1) // LANES):
        messages.growth[piece] = simd.expm1(messages.decay[piece] * length)
    for category in range(categories):
        entries = messages.identity[0]
        for k in range(category * states, (category + 1) * states):
            entries = entries + messages.projectors[k] * simd.scalars(messages.growth)[k]
        entries = simd.maximum(entries, messages.floor)
        messages.matrices[category] = entries * messages.stationary[category] if weighted else entries


@kernel
def send(messages: Messages, target: int, left: int, right: int, length: float) -> float:
    """Carry the product of two messages, or tip `left` if `right` is NO_NODE, along a branch."""
    fill_matrices(messages, length, False)
    values, exponents, tips = messages.values, messages.exponents, messages.tips
    matrices = simd.scalars(messages.matrices)
    blocks, spread, firsts = messages.lanes.blocks, messages.lanes.spread, messages.lanes.first_categories
    cells = blocks * spread
    for block in range(blocks):
        for offset in range(spread):
            cell = block * spread + offset
            out, first, second = target * cells + cell, left * cells + cell, right * cells + cell
            if right == NO_NODE:
                partial = simd.bits_from(values[0], tips[left * blocks + block], 0)
                exponents[out] = 0.0
            else:
                partial = values[first] * values[second]
                shift = simd.exponent_of(simd.largest_row(partial))
                partial = partial * simd.power_of_two(0.0 - shift)
                exponents[out] = exponents[first] + exponents[second] + shift
            values[out] = simd.transform(matrices, (firsts[block] + offset) * LANES, partial)
    return 0.0


@inner_helper
def meet(messages: Messages, ends: Ends, block: int, offset: int) -> tuple[Vector, Vector]:
    """The share of one of its categories in a block's likelihoods, and its exponent."""
    values, exponents, lanes = messages.values, messages.exponents, messages.lanes
    cells, cell = lanes.blocks * lanes.spread, block * lanes.spread + offset
    a, b, c, d = ends
    far = values[c * cells + cell] * values[d * cells + cell]
    exponent = exponents[c * cells + cell] + exponents[d * cells + cell]
    if b == NO_NODE:
        near = simd.bits_from(far, messages.tips[a * lanes.blocks + block], 0)
    else:
        near = values[a * cells + cell] * values[b * cells + cell]
        exponent = exponent + (exponents[a * cells + cell] + exponents[b * cells + cell])
    category = lanes.first_categories[block] + offset
    carried = simd.transform(simd.scalars(messages.matrices), category * LANES, far)
    return simd.sum_of_rows(near * carried), exponent


@kernel
def join(messages: Messages, a: int, b: int, c: int, d: int, length: float) -> float:
    """The log likelihood when messages a and b (or tip a, if b is NO_NODE) face c and d across a branch."""
    fill_matrices(messages, length, True)
    process, lanes, cutoff = messages.process, messages.lanes, messages.cutoff
    total = no_sites(lanes, messages.exponents[0])
    for block in range(lanes.blocks):
        site, exponent = meet(messages, (a, b, c, d), block, 0)
        for offset in range(1, lanes.spread):
            term, term_exponent = meet(messages, (a, b, c, d), block, offset)
            site, exponent = add_scaled(site, exponent, term, term_exponent, cutoff)
        total = add_sites(process, lanes, block, (site, exponent), cutoff, total)
    return total_of(total)


@kernel
def weigh(messages: Messages, a: int, b: int, c: int, d: int, length: float) -> float:
    """Fill the process's `shares`, from the mixed form."""
    fill_matrices(messages, length, True)
    process = messages.process
    for block in range(process.blocks):
        for category in range(process.categories):
            term, exponent = meet(messages, (a, b, c, d), block, category)
            process.shares[block * process.categories + category] = term
            process.share_exponents[category] = exponent
        share_out(process, block)
    return 0.0


@kernel
def join_unseen(messages: Messages, a: int, b: int, c: int, d: int, length: float) -> float:
    """The term that conditions the likelihood on none of these patterns having been recorded."""
    fill_matrices(messages, length, True)
    total = simd.like(messages.lanes.weights[0], 0.0)
    for block in range(messages.process.blocks):
        for category in range(messages.process.categories):
            term, exponent = meet(messages, (a, b, c, d), block, category)
            scale = simd.power_of_two(simd.maximum(exponent, messages.cutoff))
            total = total + messages.lanes.weights[block] * term * scale
    return log_of_condition(simd.sum_of_lanes(total), messages.recorded)
