"""The kernels of `messages` for more states than fit in registers. One compilation serves any number.

States are padded to whole *tiles* of four rows. A product with a matrix keeps a tile of sums in registers
while it runs along the matrix's columns. For a tip it visits only the states that a block of patterns shows.
"""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints, Precision
from hyla.core.jit import inner_helper, kernel
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES, Vector
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.compiled.vectors import Vectors, new_vectors
from hyla.phylo.likelihood.lanes import Lanes, cell_codes
from hyla.phylo.likelihood.process import CompiledProcess
from hyla.phylo.likelihood.site_sums import (
    EXTRA_MESSAGES,
    add_scaled,
    add_sites,
    cutoff_for,
    log_of_condition,
    no_sites,
    share_out,
    total_of,
)
from hyla.phylo.likelihood.transitions import Transitions, matrices_for, renew
from hyla.phylo.parameters.linking import Division
from hyla.phylo.trees.topology import NO_NODE

_TILE = 4

_Ends: TypeAlias = tuple[int, int, int, int]


def _room_for_tips(lanes: Lanes, states: int, precision: Precision) -> dict[str, Any]:
    """A block may show every state, and unknown cells. The memory that is never used costs nothing."""
    rows = lanes.taxa * lanes.blocks * (states + 1)
    starts, shown = np.zeros(lanes.taxa * lanes.blocks + 1, np.int64), np.zeros(rows, np.int64)
    return {
        "lanes": lanes,
        "tip_starts": starts,
        "tip_states": shown,
        "tip_rows": new_vectors(rows, 1, precision),
    }


@dataclass(eq=False)
class WideMessages(Struct):
    """The data and the messages of one shard with many states.

    Attributes:
        tiles: The number of tiles in a column of states.
        codes: The data, as `cell_codes` gives them.
        tip_starts: Where the rows of a tip's block start, shaped (taxon, block).
        tip_states: The state of each of those rows.
        values: The messages, shaped (node, block, category, tile).
        chances: The prior probability of a category and each state, shaped (category, piece).
    """

    process: CompiledProcess
    transitions: Transitions
    tiles: int
    codes: NDArray[np.uint64]
    lanes: Lanes
    tip_starts: Ints
    tip_states: Ints
    tip_rows: Vectors
    recorded: int
    values: Vectors
    exponents: Vectors
    chances: Vectors
    cutoff: float

    gathered: Vectors  # This is work space for the codes of one block.
    # This work space is seen both by tiles and by single rows.
    partial: Vectors
    partial_rows: Vectors

    @classmethod
    def of(cls, division: Division, process: CompiledProcess, lanes: Lanes, precision: Precision) -> Self:
        taxa, _, states = division.patterns.tips.shape
        transitions, tiles = Transitions.of(process, 2 * taxa - 2, precision), -(-states // _TILE)
        cells = (2 * taxa - 2 + EXTRA_MESSAGES) * process.blocks * process.categories
        partial = new_vectors(tiles, _TILE, precision)
        return cls(
            process,
            transitions,
            tiles,
            cell_codes(division.patterns, np.uint64),
            **_room_for_tips(lanes, states, precision),
            recorded=division.recorded,
            values=new_vectors(cells * tiles, _TILE, precision),
            exponents=new_vectors(cells, 1, precision),
            chances=new_vectors(process.categories * transitions.pieces, 1, precision),
            cutoff=cutoff_for(precision),
            gathered=new_vectors(1, 1, np.uint64),
            partial=partial,
            partial_rows=partial.reshape(-1, 1, LANES),
        )

    def with_lanes(self, lanes: Lanes) -> Self:
        return replace(self, **_room_for_tips(lanes, self.process.states, self.tip_rows.dtype.type))


@kernel
def lay_out(messages: WideMessages) -> float:
    """Fill the rows that are not all zero. A cell that is wholly unknown counts as one further state."""
    lanes, states, rows, row = messages.lanes, messages.process.states, messages.tip_rows, 0
    codes, unknown = simd.scalars(messages.gathered), ~np.uint64(0) >> np.uint64(64 - states)
    for place in range(lanes.taxa * lanes.blocks):
        taxon, block = divmod(place, lanes.blocks)
        shown, has_unknown = np.uint64(0), False
        for lane in range(LANES):
            codes[lane] = messages.codes[taxon * lanes.pattern_count + lanes.patterns[block * LANES + lane]]
            has_unknown |= codes[lane] == unknown
            codes[lane] = np.uint64(0) if codes[lane] == unknown else codes[lane]
            shown |= codes[lane]
        for state in range(states):
            if shown >> np.uint64(state) & np.uint64(1):
                messages.tip_states[row] = state
                rows[row] = simd.bits_from(rows[0], messages.gathered[0], state)
                row += 1
        if has_unknown:
            for lane in range(LANES):
                simd.scalars(rows)[row * LANES + lane] = 0.0 if codes[lane] else 1.0
            messages.tip_states[row] = states
            row += 1
        messages.tip_starts[place + 1] = row
    return 0.0


@kernel
def prepare(messages: WideMessages) -> float:
    process, width = messages.process, messages.transitions.pieces * LANES
    renew(messages.transitions)
    for category in range(process.categories):
        first = category // process.rates * process.states
        for i in range(process.states):
            chance = process.frequencies[first + i] * process.weights[category]
            simd.scalars(messages.chances)[category * width + i] = chance
    return 0.0


@inner_helper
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


@inner_helper
def _carried(messages: WideMessages, matrix: int, tile: int, left: int, right: int, block: int) -> Vector:
    """One tile of a matrix times `partial`, or times tip `left` if `right` is NO_NODE."""
    transitions = messages.transitions
    entries, width = simd.scalars(transitions.matrices), transitions.pieces * LANES
    first = matrix * transitions.columns * width + tile * _TILE
    # From a normal number no sum becomes subnormal.
    total = simd.like(messages.partial[0], transitions.floor * transitions.floor)
    if right == NO_NODE:
        place = left * messages.lanes.blocks + block
        for row in range(messages.tip_starts[place], messages.tip_starts[place + 1]):
            column = simd.spread(total, entries, first + messages.tip_states[row] * width)
            total = total + column * messages.tip_rows[row]
    else:
        for state in range(messages.process.states):
            total = total + simd.spread(total, entries, first + state * width) * messages.partial_rows[state]
    return total


@kernel
def send(messages: WideMessages, target: int, left: int, right: int, length: float) -> float:
    matrices = matrices_for(messages.transitions, target, length)
    tiles, lanes = messages.tiles, messages.lanes
    cells = lanes.blocks * lanes.spread
    for offset in range(lanes.spread):  # This loop is outermost, so that one matrix stays in the cache.
        for block in range(lanes.blocks):
            cell, category = block * lanes.spread + offset, lanes.first_categories[block] + offset
            out = target * cells + cell
            if right == NO_NODE:
                messages.exponents[out] = 0.0
            else:
                messages.exponents[out] = _multiply(messages, left * cells + cell, right * cells + cell)
            for tile in range(tiles):
                carried = _carried(messages, matrices + category, tile, left, right, block)
                messages.values[out * tiles + tile] = carried
    return 0.0


@inner_helper
def _meet(
    messages: WideMessages, ends: _Ends, matrices: int, block: int, offset: int
) -> tuple[Vector, Vector]:
    """The process is reversible, so the side that is carried across may be the one that can be a tip."""
    values, tiles, lanes = messages.values, messages.tiles, messages.lanes
    cells, cell = lanes.blocks * lanes.spread, block * lanes.spread + offset
    category = lanes.first_categories[block] + offset
    a, b, c, d = ends
    exponent = messages.exponents[c * cells + cell] + messages.exponents[d * cells + cell]
    if b != NO_NODE:
        exponent = exponent + _multiply(messages, a * cells + cell, b * cells + cell)
    total, first_chance = simd.like(values[0], 0.0), category * messages.transitions.pieces * LANES
    for tile in range(tiles):
        carried = _carried(messages, matrices + category, tile, a, b, block)
        chances = simd.spread(total, simd.scalars(messages.chances), first_chance + tile * _TILE)
        far = values[(c * cells + cell) * tiles + tile] * values[(d * cells + cell) * tiles + tile]
        total = total + far * (chances * carried)
    return simd.sum_of_rows(total), exponent


@kernel
def join(messages: WideMessages, a: int, b: int, c: int, d: int, length: float) -> float:
    process, cutoff, transitions = messages.process, messages.cutoff, messages.transitions
    matrices = matrices_for(transitions, transitions.holders - 1, length)
    lanes = messages.lanes
    total = no_sites(lanes, messages.exponents[0])
    for block in range(lanes.blocks):
        site, exponent = _meet(messages, (a, b, c, d), matrices, block, 0)
        for offset in range(1, lanes.spread):
            term, term_exponent = _meet(messages, (a, b, c, d), matrices, block, offset)
            site, exponent = add_scaled(site, exponent, term, term_exponent, cutoff)
        total = add_sites(process, lanes, block, (site, exponent), cutoff, total)
    return total_of(total)


@kernel
def weigh(messages: WideMessages, a: int, b: int, c: int, d: int, length: float) -> float:
    process = messages.process
    matrices = matrices_for(messages.transitions, messages.transitions.holders - 1, length)
    for block in range(process.blocks):
        for category in range(process.categories):
            term, exponent = _meet(messages, (a, b, c, d), matrices, block, category)
            process.shares[block * process.categories + category] = term
            process.share_exponents[category] = exponent
        share_out(process, block)
    return 0.0


@kernel
def join_unseen(messages: WideMessages, a: int, b: int, c: int, d: int, length: float) -> float:
    matrices = matrices_for(messages.transitions, messages.transitions.holders - 1, length)
    total = simd.like(messages.lanes.weights[0], 0.0)
    for block in range(messages.process.blocks):
        for category in range(messages.process.categories):
            term, exponent = _meet(messages, (a, b, c, d), matrices, block, category)
            scale = simd.power_of_two(simd.maximum(exponent, messages.cutoff))
            total = total + messages.lanes.weights[block] * term * scale
    return log_of_condition(simd.sum_of_lanes(total), messages.recorded)
