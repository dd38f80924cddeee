"""Random streams for kernels: xoshiro256++ (Blackman and Vigna 2021).

The state is a plain array of four words, so a checkpoint can hold it and generated code can advance it.
"""

import math

import numpy as np

from hyla.core.arrays import Floats, Stream
from hyla.core.jit import helper


@helper
def _rotate_left(word: np.uint64, places: int) -> np.uint64:
    return (word << np.uint64(places)) | (word >> np.uint64(64 - places))


@helper
def next_word(stream: Stream) -> np.uint64:
    word = _rotate_left(stream[0] + stream[3], 23) + stream[0]
    shifted = stream[1] << np.uint64(17)
    stream[2] ^= stream[0]
    stream[3] ^= stream[1]
    stream[1] ^= stream[2]
    stream[0] ^= stream[3]
    stream[2] ^= shifted
    stream[3] = _rotate_left(stream[3], 45)
    return word


@helper
def uniform(stream: Stream) -> float:
    """A uniform variate on the open interval (0, 1), so its logarithm is finite."""
    return (float(next_word(stream) >> np.uint64(12)) + 0.5) * 2.0**-52


@helper
def below(stream: Stream, count: int) -> int:
    """A uniform integer from 0 to `count - 1`."""
    return int(uniform(stream) * count)


@helper
def normal(stream: Stream) -> float:
    """A standard normal variate, by Marsaglia's polar method.

    The method's second variate is dropped, so that the four words remain the whole state.
    """
    while True:
        x = 2.0 * uniform(stream) - 1.0
        y = 2.0 * uniform(stream) - 1.0
        radius = x * x + y * y
        if radius < 1.0:
            return x * math.sqrt(-2.0 * math.log(radius) / radius)


@helper
def log_of_gamma(stream: Stream, shape: float) -> float:
    """The log of a gamma variate, which for a small shape would underflow (Marsaglia and Tsang 2000)."""
    boost = math.log(uniform(stream)) / shape if shape < 1.0 else 0.0
    mode = (shape + 1.0 if shape < 1.0 else shape) - 1.0 / 3.0
    while True:
        x = normal(stream)
        root = 1.0 + x / math.sqrt(9.0 * mode)
        if root > 0.0:
            log_cube = 3.0 * math.log(root)
            if not math.log(uniform(stream)) >= 0.5 * x * x + mode * (1.0 - root**3 + log_cube):
                return math.log(mode) + log_cube + boost


@helper
def fill_normal(stream: Stream, values: Floats) -> None:
    """Fill an array with standard normal variates. Unlike `normal`, this uses both of each pair."""
    left = len(values)
    while left:
        x = 2.0 * uniform(stream) - 1.0
        y = 2.0 * uniform(stream) - 1.0
        radius = x * x + y * y
        if radius < 1.0:
            scale = math.sqrt(-2.0 * math.log(radius) / radius)
            values[left - 1], values[max(left - 2, 0)] = x * scale, y * scale
            left = max(left - 2, 0)
