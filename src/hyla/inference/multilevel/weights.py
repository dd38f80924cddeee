"""The numbers through which the scales and correlations of a model act on its effects.

Each *weight* is a product of powers of the scales, times an element of a matrix that the correlations give.
The precision of a group's effects is one, as is that of the residuals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import inner_helper, kernel
from hyla.core.structs import Struct
from hyla.inference.correlations import FACTOR, INVERSE_FACTOR, fill_factor
from hyla.inference.scales import log_scale

# A block of correlations has the matrices of `fill_factor`, and then the inverse of the correlation matrix.
INVERSE = INVERSE_FACTOR + 1
_MATRICES = INVERSE + 1


class Scale(NamedTuple):
    """An SD, a variance or a precision. It is a multiple of its coordinate's exponential, or its logistic."""

    coordinate: int
    is_bounded: bool


class Correlations(NamedTuple):
    """The correlations of `size` effects. Their coordinates start at `first`, as Stan lays them out."""

    first: int
    size: int

    @property
    def coordinates(self) -> Ints:
        return self.first + np.arange(self.size * (self.size - 1) // 2)


class Element(NamedTuple):
    correlations: Correlations
    matrix: int
    row: int
    column: int


class Weight(NamedTuple):
    powers: tuple[float, ...]  # Each scale has one.
    element: Element | None = None


@dataclass(eq=False)
class Weights(Struct):
    """The `values` of some weights at the last position, and the `slopes` of a log density along each.

    `table` holds the number 1, and then the matrices of each block of correlations from its `offsets`.
    """

    count: int
    scales: int
    blocks: int
    coordinates: Ints
    is_bounded: Ints
    logs: Floats
    firsts: Ints
    sizes: Ints
    offsets: Ints
    table: Floats
    table_slopes: Floats
    powers: Floats
    elements: Ints
    products: Floats
    values: Floats
    slopes: Floats

    @classmethod
    def of(cls, scales: Sequence[Scale], weights: Sequence[Weight]) -> Self:
        blocks = list(dict.fromkeys(each.element.correlations for each in weights if each.element))
        firsts, sizes = np.array(blocks, np.int64).reshape(-1, 2).T.copy()
        offsets = np.cumsum([1, *(_MATRICES * sizes**2)], dtype=np.int64)

        def place(element: Element) -> int:
            size, offset = element.correlations.size, offsets[blocks.index(element.correlations)]
            return int(offset + (element.matrix * size + element.row) * size + element.column)

        coordinates, is_bounded = np.array(scales, np.int64).reshape(-1, 2).T.copy()
        powers = np.array([each.powers for each in weights], float)
        elements = np.array([place(each.element) if each.element else 0 for each in weights], np.int64)
        table = np.zeros(offsets[-1])
        table[0] = 1
        return cls(
            count=len(weights),
            scales=len(scales),
            blocks=len(blocks),
            coordinates=coordinates,
            is_bounded=is_bounded,
            logs=np.zeros(len(scales)),
            firsts=firsts,
            sizes=sizes,
            offsets=offsets,
            table=table,
            table_slopes=np.zeros(len(table)),
            powers=powers,
            elements=elements,
            products=np.zeros(len(weights)),
            values=np.zeros(len(weights)),
            slopes=np.zeros(len(weights)),
        )

    def at(self, position: Floats) -> Floats:
        weigh(self, position)
        return self.values.copy()


@inner_helper
def _corners(weights: Weights, block: int) -> tuple[int, int, int, int]:
    """Where each of a block's matrices starts in the table."""
    offset, area = weights.offsets[block], weights.sizes[block] * weights.sizes[block]
    return offset, offset + FACTOR * area, offset + INVERSE_FACTOR * area, offset + INVERSE * area


@inner_helper
def _fill_matrices(weights: Weights, block: int, position: Floats) -> None:
    table, size = weights.table, weights.sizes[block]
    partial, _, inverse_factor, inverse = _corners(weights, block)
    fill_factor(position, weights.firsts[block], size, table, partial)
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for k in range(i, size):
                total += table[inverse_factor + k * size + i] * table[inverse_factor + k * size + j]
            table[inverse + i * size + j] = total


@inner_helper
def _pull_matrices_back(weights: Weights, block: int, gradient: Floats) -> None:
    """The steps of `_fill_matrices` in reverse."""
    table, slopes, size = weights.table, weights.table_slopes, weights.sizes[block]
    partial, factor, inverse_factor, inverse = _corners(weights, block)
    for i in range(size):
        for j in range(i + 1):
            slope = slopes[inverse + i * size + j]
            for k in range(i, size):
                slopes[inverse_factor + k * size + i] += slope * table[inverse_factor + k * size + j]
                slopes[inverse_factor + k * size + j] += slope * table[inverse_factor + k * size + i]
    for i in range(size - 1, -1, -1):
        row = i * size
        for j in range(i + 1):
            slope = slopes[inverse_factor + row + j] / table[factor + row + i]
            for k in range(j, i + 1):
                slopes[factor + row + k] -= slope * table[inverse_factor + k * size + j]
            for k in range(j, i):
                slopes[inverse_factor + k * size + j] -= slope * table[factor + row + k]
        # A partial correlation gives its own element of the row, and shrinks all later ones.
        later, squares = slopes[factor + row + i] * table[factor + row + i], table[factor + row + i] ** 2
        for j in range(i - 1, -1, -1):
            element, slope = table[factor + row + j], slopes[factor + row + j]
            rise = slope * squares / math.sqrt(squares + element * element)
            gradient[weights.firsts[block] + i * (i - 1) // 2 + j] += rise - table[partial + row + j] * later
            later, squares = later + slope * element, squares + element * element


@kernel
def weigh(weights: Weights, position: Floats) -> None:
    """Compute the weights at a position, and clear their slopes."""
    for scale in range(weights.scales):
        weights.logs[scale] = log_scale(position[weights.coordinates[scale]], weights.is_bounded[scale])
    for block in range(weights.blocks):
        _fill_matrices(weights, block, position)
    for number in range(weights.count):
        total = 0.0
        for scale in range(weights.scales):
            total += weights.powers[number * weights.scales + scale] * weights.logs[scale]
        weights.products[number] = math.exp(total)
        weights.values[number] = weights.products[number] * weights.table[weights.elements[number]]
        weights.slopes[number] = 0.0


@inner_helper
def pull_weights_back(weights: Weights, gradient: Floats) -> None:
    """Add to a gradient what the slopes along the weights mean for the scales and the correlations."""
    for place in range(weights.offsets[weights.blocks]):
        weights.table_slopes[place] = 0.0
    for number in range(weights.count):
        weights.table_slopes[weights.elements[number]] += weights.slopes[number] * weights.products[number]
    for block in range(weights.blocks):
        _pull_matrices_back(weights, block, gradient)
    for scale in range(weights.scales):
        total = 0.0
        for number in range(weights.count):
            power = weights.powers[number * weights.scales + scale]
            total += power * weights.slopes[number] * weights.values[number]
        if weights.is_bounded[scale]:
            total *= -math.expm1(weights.logs[scale])
        gradient[weights.coordinates[scale]] += total
