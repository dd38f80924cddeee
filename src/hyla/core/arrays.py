"""Names for the types of array that the subpackages pass to one another."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Precision: TypeAlias = type[np.float32] | type[np.float64]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# State and draws travel as named plain arrays, so they can be stored or sent without pickle.
Arrays: TypeAlias = dict[str, NDArray[Any]]

# The state of a random stream is four 64-bit integers: see `hyla.core.stream`.
Stream: TypeAlias = NDArray[np.uint64]

_CACHE_LINE = 64  # This is the size in bytes on x86 processors.


def aligned_zeros(size: int, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    """A flat array that starts a cache line and shares none with another array.

    So no vector load reads from two lines, and no two threads write to one.
    """
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + 2 * _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + length].view(dtype)
