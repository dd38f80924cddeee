"""A sparse normal density: its Cholesky factor, the map from standard normals, and their derivatives.

The log density is `pulls' x - x' precision x / 2`. The pulls are stored as one more row of the precision, so
the factorisation does the forward substitution too, and a vector `x` has one more element, which is -1.
The derivatives are those of Smith (1995).
"""

import math

from hyla.core.arrays import Floats
from hyla.core.jit import inner_helper, kernel, summing_helper
from hyla.inference.multilevel.pattern import Panels
from hyla.inference.multilevel.strips import dot, gather, gather_multiple, scatter, scatter_multiple

# A product of pivots is turned into a logarithm once it is outside this range, and so never overflows.
_SMALLEST_PRODUCT, _LARGEST_PRODUCT, _SMALLEST_PIVOT = 1e-100, 1e100, 1e-200
# A pivot below this share of its diagonal element is rounding error.
_ROUNDING = 1e-10


@inner_helper
def _shape(panels: Panels, panel: int) -> tuple[int, int, int, int]:
    """A panel's first column, its count of columns, its first place, and the elements in a column."""
    first, offset = panels.firsts[panel], panels.offsets[panel]
    count, length = panels.firsts[panel + 1] - first, panels.offsets[panel + 1] - offset
    return first, count, offset, length if count == 1 else length // count


@summing_helper
def _eliminate(panels: Panels, panel: int, values: Floats) -> None:
    """Multiply a panel's columns by their diagonals, and subtract their outer products from later ones."""
    _, count, offset, length = _shape(panels, panel)
    strip = panels.first_strips[panel]
    if count == 1:
        reciprocal = values[offset]
        for a in range(1, length):
            values[offset + a] *= reciprocal
        for a in range(1, length - 1):
            scatter_multiple(panels, strip + a, length - a, values, values, offset + a, values[offset + a])
        return
    for a in range(1, length):
        for k in range(count):
            values[offset + a * count + k] *= values[offset + k]
    strip += length - 1
    for a in range(1, length - 1):
        for b in range(a, length):
            scatter(panels, strip, count, values, values, offset + a * count, values, offset + b * count)
            strip += 1


@summing_helper
def _undo_elimination(panels: Panels, panel: int, factor: Floats, slopes: Floats) -> None:
    """The steps of `_eliminate` in reverse. The diagonals of `slopes` gather the slope of each scaling."""
    _, count, offset, length = _shape(panels, panel)
    strip = panels.first_strips[panel]
    if count == 1:
        for a in range(1, length - 1):
            slopes[offset + a] -= dot(panels, strip + a, length - a, slopes, factor, offset + a)
            gather_multiple(panels, strip + a, length - a, slopes, slopes, offset + a, factor[offset + a])
        total = 0.0
        for place in range(offset + 1, offset + length):
            total += slopes[place] * factor[place]
            slopes[place] *= factor[offset]
        slopes[offset] += total
        return
    strip += length - 1
    for a in range(1, length - 1):
        for b in range(a, length):
            gather(panels, strip, count, slopes, factor, offset + b * count, slopes, offset + a * count)
            gather(panels, strip, count, slopes, factor, offset + a * count, slopes, offset + b * count)
            strip += 1
    for a in range(1, length):
        for k in range(count):
            slopes[offset + k] += slopes[offset + a * count + k] * factor[offset + a * count + k]
        for k in range(count):
            slopes[offset + a * count + k] *= factor[offset + k]


@summing_helper
def _subtract_transposed(panels: Panels, panel: int, values: Floats, vector: Floats, result: Floats) -> None:
    """Subtract from the result, at each column of a panel, its part under the diagonal times the vector."""
    first, count, offset, length = _shape(panels, panel)
    strip = panels.first_strips[panel]
    if count == 1:
        result[first] -= dot(panels, strip, length - 1, vector, values, offset + 1)
        return
    for a in range(1, length):
        gather(panels, strip + a - 1, count, vector, values, offset + a * count, result, first)


@summing_helper
def _subtract_columns(panels: Panels, panel: int, values: Floats, vector: Floats, result: Floats) -> None:
    """Subtract from the result each column's part under the diagonal, times its element of the vector."""
    first, count, offset, length = _shape(panels, panel)
    strip = panels.first_strips[panel]
    if count == 1:
        scatter_multiple(panels, strip, length - 1, result, values, offset + 1, vector[first])
        return
    for a in range(1, length):
        scatter(panels, strip + a - 1, count, result, values, offset + a * count, vector, first)


@inner_helper
def _times_diagonals(panels: Panels, panel: int, values: Floats, vector: Floats) -> None:
    first, count, offset, _ = _shape(panels, panel)
    for k in range(count):
        vector[first + k] *= values[offset + k]


@inner_helper
def factorise(panels: Panels, values: Floats) -> float:
    """Replace a precision with its factor, whose diagonal is kept as reciprocals. Return their log product.

    A pivot that rounding has made negative counts by its size, so the map is one to one everywhere.
    """
    product, total = 1.0, 0.0
    for panel in range(panels.count):
        _, count, offset, _ = _shape(panels, panel)
        for place in range(offset, offset + count):
            values[place] = 1.0 / math.sqrt(abs(values[place]) + _SMALLEST_PIVOT)
        for place in range(offset, offset + count):
            product *= values[place]
            if not _SMALLEST_PRODUCT < product < _LARGEST_PRODUCT:
                product, total = 1.0, total + math.log(product)
        _eliminate(panels, panel, values)
    return total + math.log(product)


@inner_helper
def unstandardise(panels: Panels, factor: Floats, vector: Floats) -> None:
    """Turn standard normals into a draw of the normal."""
    for panel in range(panels.count - 1, -1, -1):
        _subtract_transposed(panels, panel, factor, vector, vector)
        _times_diagonals(panels, panel, factor, vector)


@inner_helper
def standardise(panels: Panels, factor: Floats, vector: Floats) -> None:
    for panel in range(panels.count):
        first, count, offset, _ = _shape(panels, panel)
        for k in range(count):
            vector[first + k] /= -factor[offset + k]
        _subtract_transposed(panels, panel, factor, vector, vector)
        for k in range(count):
            vector[first + k] *= -1.0


@summing_helper
def pull_back(panels: Panels, factor: Floats, draw: Floats, gradient: Floats, slopes: Floats) -> None:
    """Turn a gradient along a draw into one along its standard normals.

    `slopes` gets the gradient along the precision and the pulls, with that of the map's log Jacobian.
    """
    for place in range(panels.places):
        slopes[place] = 0.0
    for panel in range(panels.count):
        _times_diagonals(panels, panel, factor, gradient)
        _subtract_columns(panels, panel, factor, gradient, gradient)
    for panel in range(panels.count - 1, -1, -1):
        first, count, offset, length = _shape(panels, panel)
        strip = panels.first_strips[panel]
        if count == 1:
            gather_multiple(panels, strip, length - 1, draw, slopes, offset + 1, gradient[first])
        else:
            for a in range(1, length):
                gather(panels, strip + a - 1, count, draw, gradient, first, slopes, offset + a * count)
        _undo_elimination(panels, panel, factor, slopes)
        for k in range(count):
            reciprocal = factor[offset + k]
            along_root = gradient[first + k] * draw[first + k] + reciprocal * (1.0 + slopes[offset + k])
            slopes[offset + k] = -0.5 * reciprocal * along_root


@inner_helper
def slopes_at(panels: Panels, values: Floats, vector: Floats, gradient: Floats) -> None:
    """The gradient of the log density, from its precision and pulls."""
    for column in range(panels.size):
        gradient[column] = -vector[column]
    for panel in range(panels.count):
        _times_diagonals(panels, panel, values, gradient)
    for panel in range(panels.count):
        _subtract_transposed(panels, panel, values, vector, gradient)
        _subtract_columns(panels, panel, values, vector, gradient)


@kernel
def make_semidefinite(panels: Panels, precision: Floats, ceilings: Floats) -> None:
    """Change a precision in place, only as far as its factorisation needs (compare Gill and Murray 1974).

    A direction of negative curvature gets none. A pivot is raised if its column would take more from a later
    diagonal than that has, which is given for each place in `ceilings`.
    """
    rest = precision.copy()
    for panel in range(panels.count):
        _, count, offset, length = _shape(panels, panel)
        for diagonal in range(offset, offset + count):
            pivot, is_curved = rest[diagonal], rest[diagonal] > _ROUNDING * abs(precision[diagonal])
            for place in range(diagonal + count, diagonal + (length - 1) * count, count):
                if not is_curved:
                    precision[place] -= rest[place]
                elif ceilings[place] > 0:
                    pivot = max(pivot, rest[place] * rest[place] / ceilings[place])
            precision[diagonal] += (pivot if is_curved else 0.0) - rest[diagonal]
            rest[diagonal] = 1.0 / math.sqrt(pivot) if is_curved else 0.0
        _eliminate(panels, panel, rest)
