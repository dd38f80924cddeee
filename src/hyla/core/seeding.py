"""The start of a random stream. It needs no Numba, unlike the draws of `hyla.core.stream`."""

import numpy as np

from hyla.core.arrays import Stream


def new_stream(seed: int, *key: int) -> Stream:
    """The stream that `key` (say, a run and a chain) names under this seed, independent of all others."""
    return np.random.SeedSequence(seed, spawn_key=key).generate_state(4, np.uint64).astype(np.uint64)
