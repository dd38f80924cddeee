"""How Stan's coordinates give the Cholesky factor of a correlation matrix."""

import math

from numba.extending import register_jitable

from hyla.core.arrays import Floats

# `fill_factor` writes these matrices one after another, each row by row: the partial correlations, the
# factor, and its inverse.
PARTIAL, FACTOR, INVERSE_FACTOR = range(3)


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def fill_factor(position: Floats, first: int, size: int, table: Floats, offset: int) -> None:
    """Write the lower triangles into `table` from `offset`. The coordinates start at `first`."""
    factor, inverse_factor = offset + FACTOR * size * size, offset + INVERSE_FACTOR * size * size
    for i in range(size):
        row, rest = i * size, 1.0
        for j in range(i):
            coordinate = position[first + i * (i - 1) // 2 + j]
            table[offset + row + j] = math.tanh(coordinate)
            table[factor + row + j] = rest * table[offset + row + j]
            rest /= math.cosh(coordinate)
        table[factor + row + i] = rest
        for j in range(i + 1):
            total = 1.0 if i == j else 0.0
            for k in range(j, i):
                total -= table[factor + row + k] * table[inverse_factor + k * size + j]
            table[inverse_factor + row + j] = total / rest
