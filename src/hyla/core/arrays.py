"""Names for the array types that cross between parts."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]

# State and draws travel as named plain arrays, so they can be stored or sent without pickle.
Arrays: TypeAlias = dict[str, NDArray[Any]]

# The four words of a random stream: see `hyla.core.stream`.
Stream: TypeAlias = NDArray[np.uint64]

_CACHE_LINE = 64


def aligned_zeros(size: int, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    """A flat array on cache lines of its own: no vector load straddles two, no threads share one."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + 2 * _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + length].view(dtype)
