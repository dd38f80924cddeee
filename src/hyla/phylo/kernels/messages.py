"""The likelihood's inner loops, compiled once for each number of states and each precision.

A node's *message* is its partial likelihood carried across its branch towards the focal edge. With messages
kept, moving the focus costs one `send`, and any change at the focal edge, an NNI included, one `join`.

A message is laid out as (block of 16 patterns, rate category), each a vector with a row per state, times a
power of two. Every lane of every category has its own exponent, so no tree is too large for float32.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import aligned_zeros
from hyla.core.jit import kernel
from hyla.phylo.kernels import simd
from hyla.phylo.kernels.simd import LANES, Vector, inlined
from hyla.phylo.kernels.structs import Struct
from hyla.phylo.kernels.topology import NO_NODE
from hyla.phylo.patterns import Patterns

Precision: TypeAlias = type[np.float32] | type[np.float64]
Vectors: TypeAlias = NDArray[Any]
_Ends: TypeAlias = tuple[int, int, int, int]

# Beyond one for each node: messages of a tree that is only proposed.
SPARE_MESSAGES = 2


def new_vectors(count: int, rows: int = 1, dtype: type[np.generic] = np.float64) -> Vectors:
    return aligned_zeros(count * rows * LANES, dtype).reshape(count, rows, LANES)


def in_lanes(values: NDArray[Any], padding: float, dtype: type[np.generic] = np.float64) -> Vectors:
    """An array (..., pattern, row) as vectors (... * block, row, lane)."""
    *leading, patterns, rows = values.shape
    padded = np.full((*leading, -(-patterns // LANES) * LANES, rows), padding, dtype)
    padded[..., :patterns, :] = values
    vectors = new_vectors(padded.size // (rows * LANES), rows, dtype)
    vectors[...] = padded.reshape(-1, LANES, rows).transpose(0, 2, 1)
    return vectors


@dataclass(eq=False)
class Spectrum(Struct):
    """A substitution process, ready for use: P(t) = I + sum over k of expm1(decay[k] t) projector[k].

    Matrices are flat, and padded to `pieces` whole vectors. Always in double precision.
    """

    states: int
    categories: int
    pieces: int
    decay: Vectors  # (category, k): eigenvalue times rate
    projectors: Vectors  # (k, piece)
    identity: Vectors
    stationary: Vectors  # for each entry of a matrix, the prior probability of its row's state and a category
    invariable: Vectors  # for each block: the probability of each pattern and of its being invariable
    has_invariable: int

    @classmethod
    def empty(cls, states: int, categories: int, blocks: int) -> "Spectrum":
        pieces = -(-states * states // LANES)
        return cls(
            states,
            categories,
            pieces,
            decay=new_vectors(-(-categories * states // LANES)),
            projectors=new_vectors(states * pieces),
            identity=in_lanes(np.eye(states).reshape(-1, 1), 0),
            stationary=new_vectors(pieces),
            invariable=new_vectors(blocks),
            has_invariable=0,
        )


@dataclass(eq=False)
class Messages(Struct):
    spectrum: Spectrum
    blocks: int
    tips: Vectors  # (taxon, block)
    weights: Vectors
    values: Vectors  # (node, block, category)
    exponents: Vectors
    growth: Vectors  # work space
    matrices: Vectors
    # Transition probabilities stay above `floor`, so a product of two messages is a normal number. Terms of
    # a sum are scaled down by no more than 2 ** `faintest`: they are negligible, and subnormals are slow.
    floor: float
    faintest: float

    @classmethod
    def empty(cls, patterns: Patterns, categories: int, precision: Precision) -> "Messages":
        taxa, _, states = patterns.tips.shape
        weights = in_lanes(patterns.weights[:, None], 0)
        spectrum = Spectrum.empty(states, categories, len(weights))
        cells = (2 * taxa - 2 + SPARE_MESSAGES) * len(weights) * categories
        smallest = np.finfo(precision).minexp
        return cls(
            spectrum,
            len(weights),
            in_lanes(patterns.tips, 1, precision),
            weights,
            new_vectors(cells, states, precision),
            new_vectors(cells, 1, precision),
            growth=new_vectors(len(spectrum.decay)),
            matrices=new_vectors(categories * spectrum.pieces, dtype=precision),
            floor=2.0 ** (smallest // 2 + 3),
            faintest=float(math.ceil(smallest * 2 / 3)),
        )


@inlined
def _fill_matrices(messages: Messages, length: float, weighted: bool) -> None:
    """The transition matrix of each category; if `weighted`, times the chance of starting in each row."""
    spectrum = messages.spectrum
    states, pieces = spectrum.states, spectrum.pieces
    for piece in range((spectrum.categories * states + LANES - 1) // LANES):
        messages.growth[piece] = simd.expm1(spectrum.decay[piece] * length)
    for category in range(spectrum.categories):
        for piece in range(pieces):
            entries = spectrum.identity[piece]
            for k in range(states):
                growth = simd.scalars(messages.growth)[category * states + k]
                entries = entries + spectrum.projectors[k * pieces + piece] * growth
            entries = simd.maximum(entries, messages.floor)
            if weighted:
                entries = entries * spectrum.stationary[piece]
            messages.matrices[category * pieces + piece] = entries


@kernel
def send(messages: Messages, target: int, left: int, right: int, length: float) -> float:
    """Carry the product of two messages, or tip `left` if `right` is NO_NODE, along a branch."""
    _fill_matrices(messages, length, False)
    values, exponents, tips = messages.values, messages.exponents, messages.tips
    matrices, stride = simd.scalars(messages.matrices), messages.spectrum.pieces * LANES
    blocks, categories = messages.blocks, messages.spectrum.categories
    cells = blocks * categories
    for block in range(blocks):
        for category in range(categories):
            cell = block * categories + category
            out, first, second = target * cells + cell, left * cells + cell, right * cells + cell
            if right == NO_NODE:
                partial = tips[left * blocks + block]
                exponents[out] = 0.0
            else:
                partial = values[first] * values[second]
                shift = simd.exponent_of(simd.largest_row(partial))
                partial = partial * simd.power_of_two(0.0 - shift)
                exponents[out] = exponents[first] + exponents[second] + shift
            values[out] = simd.transform(matrices, category * stride, partial)
    return 0.0  # kernels that are called by address all return a float


@inlined
def _meet(messages: Messages, ends: _Ends, block: int, category: int) -> tuple[Vector, Vector]:
    """One category's share of a block's likelihoods, and its exponent."""
    values, exponents, spectrum = messages.values, messages.exponents, messages.spectrum
    cells, cell = messages.blocks * spectrum.categories, block * spectrum.categories + category
    a, b, c, d = ends
    far = values[c * cells + cell] * values[d * cells + cell]
    exponent = exponents[c * cells + cell] + exponents[d * cells + cell]
    if b == NO_NODE:
        near = messages.tips[a * messages.blocks + block]
    else:
        near = values[a * cells + cell] * values[b * cells + cell]
        exponent = exponent + (exponents[a * cells + cell] + exponents[b * cells + cell])
    carried = simd.transform(simd.scalars(messages.matrices), category * spectrum.pieces * LANES, far)
    return simd.sum_of_rows(near * carried), exponent


@kernel
def join(messages: Messages, a: int, b: int, c: int, d: int, length: float) -> float:
    """The log likelihood when messages a and b (or tip a, if b is NO_NODE) face c and d across a branch."""
    _fill_matrices(messages, length, True)
    spectrum, faintest = messages.spectrum, messages.faintest
    total = simd.like(messages.weights[0], 0.0)
    for block in range(messages.blocks):
        site, exponent = _meet(messages, (a, b, c, d), block, 0)
        for category in range(1, spectrum.categories):
            term, term_exponent = _meet(messages, (a, b, c, d), block, category)
            top = simd.maximum(exponent, term_exponent)
            site = site * simd.power_of_two(simd.maximum(exponent - top, faintest))
            site = site + term * simd.power_of_two(simd.maximum(term_exponent - top, faintest))
            exponent = top
        if spectrum.has_invariable:
            invariable = simd.like(site, spectrum.invariable[block])
            unscaled = invariable + site * simd.power_of_two(simd.maximum(exponent, faintest))
            site = simd.where_positive(invariable, unscaled, site)
            exponent = simd.where_positive(invariable, 0.0, exponent)
        remainder, shift = simd.split_log(site)
        log_site = simd.like(total, remainder) + simd.like(total, exponent + shift) * simd.LOG_2
        total = total + messages.weights[block] * log_site
    return simd.sum_of_lanes(total)
