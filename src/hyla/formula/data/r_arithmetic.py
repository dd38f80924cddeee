"""Rounding and logarithms with the results that R gives."""

import numpy as np

from hyla.core.arrays import Floats

_DIGITS_OF_A_DOUBLE, _LARGEST_POWER = 15, 308


def r_round(x: Floats, digits: int) -> Floats:
    """The nearer of the two neighbours that have so many digits, as in R 4.

    NumPy scales by a power of ten first. That turns 0.15, which is stored as 0.1499..., into a tie at 1.5.
    """
    if digits == 0:
        return np.rint(x)
    if digits < -_LARGEST_POWER:
        return np.where(np.isfinite(x), 0.0, x)
    scale = float(f"1e{min(digits, _LARGEST_POWER)}")
    size = np.abs(x)
    steps = np.floor(size * scale)
    below, above = steps / scale, np.ceil(size * scale) / scale
    goes_down = (size - below < above - size) | ((size - below == above - size) & (steps % 2 == 0))
    has_no_more_digits = digits + (np.frexp(size)[1] - 0.5) * np.log10(2) > _DIGITS_OF_A_DOUBLE
    return np.where(has_no_more_digits, x, np.copysign(np.where(goes_down, below, above), x))


def r_log(x: Floats, base: float) -> Floats:
    """A power of 2 or 10 gives a whole number, which a quotient of logarithms can miss."""
    if base in (2, 10):
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) / np.log(base)
