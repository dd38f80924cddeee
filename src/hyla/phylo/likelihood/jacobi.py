"""The eigenvectors of a small symmetric matrix."""

import math

from hyla.core.arrays import Floats
from hyla.core.jit import helper


@helper
def _rotate(
    entries: Floats, first: int, second: int, stride: int, count: int, cos: float, sin: float
) -> None:
    for k in range(count):
        x, y = entries[first + k * stride], entries[second + k * stride]
        entries[first + k * stride], entries[second + k * stride] = cos * x - sin * y, sin * x + cos * y


@helper
def diagonalise(matrix: Floats, vectors: Floats, size: int) -> None:
    """Jacobi's method: a symmetric matrix is left diagonal, and `vectors` gets its eigenvectors as rows."""
    for entry in range(size * size):
        vectors[entry] = entry % (size + 1) == 0
    rotated = True
    while rotated:
        rotated = False
        for i in range(size):
            for j in range(i + 1, size):
                first, second, between = matrix[i * size + i], matrix[j * size + j], matrix[i * size + j]
                if abs(between) > 1e-15 * (abs(first) + abs(second)):
                    gap = second - first
                    tan = 2.0 * between / (gap + math.copysign(math.sqrt(gap * gap + 4.0 * between**2), gap))
                    cos = 1.0 / math.sqrt(1.0 + tan * tan)
                    _rotate(matrix, i, j, size, size, cos, tan * cos)
                    _rotate(matrix, i * size, j * size, 1, size, cos, tan * cos)
                    _rotate(vectors, i * size, j * size, 1, size, cos, tan * cos)
                    matrix[i * size + j] = matrix[j * size + i] = 0.0
                    rotated = True
