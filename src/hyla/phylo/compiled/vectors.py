"""Arrays laid out for vectors of 16 site patterns."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import aligned_zeros
from hyla.phylo.compiled.simd import LANES

Vectors: TypeAlias = NDArray[Any]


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
