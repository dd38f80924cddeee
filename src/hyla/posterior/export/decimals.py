"""Rows of numbers as the format `%.17g` writes them, so that they read back exactly, a whole array at a time.

Each number becomes nine words of four bytes, looked up in tables and padded with zero bytes that are dropped
at the end: the separator and sign, eight digits, the point with any zeros after it, and seventeen digits.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints

_NUMBERS_AT_ONCE = 1 << 14  # Their words stay in the cache.
_DIGITS, _WORDS, _GROUP = 17, 9, 10_000
# Python writes the rare numbers outside this range. Below it, they have an exponent.
_SMALLEST, _LARGEST = 1e-4, 1e8


def _table(texts: Iterable[bytes]) -> NDArray[np.uint32]:
    return np.array(list(texts), "S4").view(np.uint32)


_PADDED = [b"%04d" % group for group in range(_GROUP)]
# A group of four digits stands in the first half of its table, and without its outer zeros in the second.
_LEADING = _table([*_PADDED, *(group.lstrip(b"0") or b"0" for group in _PADDED)])
_TRAILING = _table([*_PADDED, *(group.rstrip(b"0") for group in _PADDED)])
_SIGNS, _POINTS = _table([b",", b",-"]), _table([b"", b".", b".0", b".00", b".000"])
_POWERS = 10 ** np.arange(_DIGITS + 1, dtype=np.int64)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Two parts of 26 bits each, whose products are exact (Dekker 1971)."""
    spread = values * (2**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def _rounded_product(a: Floats, b: Floats) -> Ints:
    """The whole number nearest to a product that has more digits than a float holds."""
    product, (a_high, a_low), (b_high, b_low) = a * b, _halves(a), _halves(b)
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    return product.astype(np.int64) + np.rint(error).astype(np.int64)


def _words(values: Floats) -> NDArray[np.uint32]:
    sizes = np.abs(values)
    is_ordinary = (sizes >= _SMALLEST) & (sizes < _LARGEST)
    sizes[~is_ordinary] = 1
    exponents = np.floor(np.log10(sizes)).astype(np.intp).clip(-4, 7)
    digits = _rounded_product(sizes, _EXACT_POWERS[_DIGITS - 1 - exponents])
    # Beside a power of ten, the logarithm may be rounded to the wrong side.
    is_ordinary &= (digits >= _POWERS[-2]) & (digits < _POWERS[-1])
    digits[~is_ordinary] = 0
    whole_digits = np.maximum(exponents + 1, 0)
    whole, fraction = np.divmod(digits, _POWERS[_DIGITS - whole_digits])
    fraction *= _POWERS[whole_digits]

    words, high = np.empty((len(values), _WORDS), np.uint32), whole // _GROUP
    words[:, 0] = _SIGNS[np.signbit(values).astype(np.intp)]
    words[:, 1] = np.where(high, _LEADING[high + _GROUP], 0)
    words[:, 2] = _LEADING[np.where(high, whole - high * _GROUP, whole + _GROUP)]
    words[:, 3] = _POINTS[np.where(fraction, np.maximum(-exponents, 1), 0)]
    for place, unit in enumerate((10**13, 10**9, 10**5, 10), 4):
        group = fraction // unit
        fraction -= group * unit
        words[:, place] = _TRAILING[group + _GROUP * (fraction == 0)]
    words[:, 8] = _TRAILING[fraction * 1000 + _GROUP]
    others = np.flatnonzero(~is_ordinary & (values != 0))
    texts = np.array([b",%.17g" % value for value in values[others].tolist()], f"S{4 * _WORDS}")
    words[others] = texts.view(np.uint32).reshape(-1, _WORDS)
    return words


def csv_lines(rows: Floats) -> Iterator[str]:
    """The text of the rows, several lines at a time."""
    step = max(_NUMBERS_AT_ONCE // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        letters = _words(some.ravel()).view(np.uint8).reshape(len(some), -1)
        letters[:, 0] = ord("\n")
        yield letters.tobytes().translate(None, b"\0")[1:].decode() + "\n"
