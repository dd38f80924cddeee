"""The kernels of `messages` for more states than fit in registers. One compilation serves any number.

States are padded to whole *tiles* of four rows. A product with a matrix keeps a tile of sums in registers
while it runs along the matrix's rows. Each array is seen both by tiles and by single rows.
"""

import math
from dataclasses import dataclass
from typing import Self, TypeAlias

import numba
import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import kernel
from hyla.phylo.kernels import simd
from hyla.phylo.kernels.lanes import Precision, Vectors, in_lanes, new_vectors
from hyla.phylo.kernels.process import Process
from hyla.phylo.kernels.simd import LANES, Vector, inlined
from hyla.phylo.kernels.site_sums import SPARE_MESSAGES, add_scaled, faintest_for, floor_for, log_sites
from hyla.phylo.kernels.structs import Struct
from hyla.phylo.kernels.topology import NO_NODE
from hyla.phylo.linking import Division

_TILE = 4

_Ends: TypeAlias = tuple[int, int, int, int]


@dataclass(eq=False)
class WideMessages(Struct):
    process: Process
    tiles: int  # in a column of states
    pieces: int  # vectors in a row of a matrix
    tips: Vectors  # (taxon, block, tile)
    weights: Vectors
    values: Vectors  # (node, block, category, tile)
    exponents: Vectors
    floor: float
    faintest: float

    # P(t) = I + right diag(expm1(eigenvalues t)) left, always in double precision.
    eigenvalues: Vectors  # (class, piece)
    right: Floats  # (class, state, k)
    left: Vectors  # (class, k, piece)
    identity: Vectors  # (tile, piece)

    # Work space.
    growth: Vectors
    grown: Vectors  # (k, piece)
    matrices: Vectors  # (category, tile, piece)
    partial: Vectors
    partial_rows: Vectors

    @classmethod
    def of(cls, division: Division, process: Process, precision: Precision) -> Self:
        (taxa, _, states), classes = division.patterns.tips.shape, process.classes
        tiles, pieces = -(-states // _TILE), -(-states // LANES)
        cells = (2 * taxa - 2 + SPARE_MESSAGES) * process.blocks * process.categories
        tips = np.pad(division.patterns.tips, [(0, 0), (0, 0), (0, tiles * _TILE - states)])
        partial = new_vectors(tiles, _TILE, precision)
        identity = (
            np.pad(np.eye(states), [(0, tiles * _TILE - states), (0, pieces * LANES - states)])
            .reshape(tiles, _TILE, -1)
            .swapaxes(1, 2)
        )
        return cls(
            process,
            tiles,
            pieces,
            in_lanes(tips, 1, precision).reshape(-1, _TILE, LANES),
            in_lanes(division.patterns.weights[:, None], 0),
            new_vectors(cells * tiles, _TILE, precision),
            new_vectors(cells, 1, precision),
            floor_for(precision),
            faintest_for(precision),
            eigenvalues=new_vectors(classes * pieces),
            right=np.zeros(classes * tiles * _TILE * states),
            left=new_vectors(classes * states * pieces),
            identity=in_lanes(identity, 0),
            growth=new_vectors(pieces),
            grown=new_vectors(states * pieces),
            matrices=new_vectors(process.categories * tiles * pieces, _TILE, precision),
            partial=partial,
            partial_rows=partial.reshape(-1, 1, LANES),
        )


@kernel
def prepare(messages: WideMessages) -> float:
    process = messages.process
    states, width = process.states, messages.pieces * LANES
    generators = numba.carray(process.generators, (process.classes, states, states))
    for group in range(process.classes if process.is_new else 0):
        eigenvalues, vectors = np.linalg.eigh(generators[group])
        for i in range(states):
            simd.scalars(messages.eigenvalues)[group * width + i] = min(eigenvalues[i], 0.0)
            root = math.sqrt(process.frequencies[group * states + i])
            for k in range(states):
                messages.right[(group * messages.tiles * _TILE + i) * states + k] = vectors[i, k] / root
                simd.scalars(messages.left)[(group * states + k) * width + i] = vectors[i, k] * root
    return 0.0


@inlined
def _fill_matrices(messages: WideMessages, length: float, weighted: bool) -> None:
    process, tiles, pieces = messages.process, messages.tiles, messages.pieces
    states = process.states
    for category in range(process.categories):
        group = category // process.rates
        for piece in range(pieces):
            decay = messages.eigenvalues[group * pieces + piece] * (length * process.speeds[category])
            messages.growth[piece] = simd.expm1(decay)
        for k in range(states):
            for piece in range(k * pieces, (k + 1) * pieces):
                messages.grown[piece] = (
                    messages.left[group * states * pieces + piece] * simd.scalars(messages.growth)[k]
                )
        for tile in range(tiles):
            first = (group * tiles + tile) * _TILE * states
            for piece in range(pieces):
                entries = messages.identity[tile * pieces + piece]
                for k in range(states):
                    entries = (
                        entries
                        + simd.spread(entries, messages.right, first + k, states)
                        * messages.grown[k * pieces + piece]
                    )
                entries = simd.maximum(entries, messages.floor)
                if weighted:
                    chances = simd.spread(entries, process.frequencies, group * states + tile * _TILE, 1)
                    entries = entries * chances * process.weights[category]
                messages.matrices[(category * tiles + tile) * pieces + piece] = entries


@inlined
def _carried(messages: WideMessages, category: int, tile: int) -> Vector:
    """One tile of the category's matrix times `partial`."""
    entries, rows = simd.scalars(messages.matrices), messages.partial_rows
    first = (category * messages.tiles + tile) * messages.pieces * _TILE * LANES
    # From a normal number no sum becomes subnormal. Two sums keep the multipliers busy.
    even = odd = simd.like(messages.partial[0], messages.floor * messages.floor)
    for pair in range((messages.process.states + 1) >> 1):
        j = 2 * pair
        start = first + (j >> 4) * _TILE * LANES + (j & (LANES - 1))
        even = even + simd.spread(even, entries, start, LANES) * rows[j]
        odd = odd + simd.spread(odd, entries, start + 1, LANES) * rows[j + 1]
    return even + odd


@inlined
def _multiply(messages: WideMessages, first: int, second: int) -> Vector:
    """Put the product of two cells in `partial`, scaled to about 1, and return its exponent."""
    values, partial, tiles = messages.values, messages.partial, messages.tiles
    largest = simd.like(partial[0], 0.0)
    for tile in range(tiles):
        product = values[first * tiles + tile] * values[second * tiles + tile]
        partial[tile], largest = product, simd.maximum(largest, product)
    shift = simd.exponent_of(simd.largest_row(largest))
    scale = simd.power_of_two(0.0 - shift)
    for tile in range(tiles):
        partial[tile] = partial[tile] * scale
    return messages.exponents[first] + messages.exponents[second] + shift


@kernel
def send(messages: WideMessages, target: int, left: int, right: int, length: float) -> float:
    _fill_matrices(messages, length, False)
    tiles, blocks, categories = messages.tiles, messages.process.blocks, messages.process.categories
    cells = blocks * categories
    for category in range(categories):  # outermost, so that one matrix stays in the cache
        for block in range(blocks):
            cell = block * categories + category
            out = target * cells + cell
            if right == NO_NODE:
                for tile in range(tiles):
                    messages.partial[tile] = messages.tips[(left * blocks + block) * tiles + tile]
                messages.exponents[out] = 0.0
            else:
                messages.exponents[out] = _multiply(messages, left * cells + cell, right * cells + cell)
            for tile in range(tiles):
                messages.values[out * tiles + tile] = _carried(messages, category, tile)
    return 0.0


@inlined
def _meet(messages: WideMessages, ends: _Ends, block: int, category: int) -> tuple[Vector, Vector]:
    values, tiles, process = messages.values, messages.tiles, messages.process
    cells, cell = process.blocks * process.categories, block * process.categories + category
    a, b, c, d = ends
    exponent = _multiply(messages, c * cells + cell, d * cells + cell)
    if b != NO_NODE:
        exponent = exponent + (messages.exponents[a * cells + cell] + messages.exponents[b * cells + cell])
    total = simd.like(values[0], 0.0)
    for tile in range(tiles):
        if b == NO_NODE:
            near = messages.tips[(a * process.blocks + block) * tiles + tile]
        else:
            near = values[(a * cells + cell) * tiles + tile] * values[(b * cells + cell) * tiles + tile]
        total = total + near * _carried(messages, category, tile)
    return simd.sum_of_rows(total), exponent


@kernel
def join(messages: WideMessages, a: int, b: int, c: int, d: int, length: float) -> float:
    _fill_matrices(messages, length, True)
    process, faintest = messages.process, messages.faintest
    total = simd.like(messages.weights[0], 0.0)
    for block in range(process.blocks):
        site, exponent = _meet(messages, (a, b, c, d), block, 0)
        for category in range(1, process.categories):
            term, term_exponent = _meet(messages, (a, b, c, d), block, category)
            site, exponent = add_scaled(site, exponent, term, term_exponent, faintest)
        total = total + messages.weights[block] * log_sites(process, block, site, exponent, faintest)
    return simd.sum_of_lanes(total)
