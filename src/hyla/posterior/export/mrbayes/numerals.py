"""Numbers as MrBayes prints them, 1.234567e-02, a whole array at a time.

A run has millions of them. Each becomes a field of fixed width, padded with zero bytes that `joined` drops.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints

# About this many fields are held at once, which takes a few megabytes.
BATCH = 250_000
FIELD = np.dtype("S14")

_PARTS = np.dtype([("sign", "S1"), ("head", "S5"), ("tail", "S3"), ("exponent", "S5")])
_LEAST_EXPONENT = -300
_HEADS = np.array([b"%d.%03d" % divmod(digits, 1000) for digits in range(10_000)])
_TAILS = np.array([b"%03d" % digits for digits in range(1000)])
_EXPONENTS = np.array([b"e%+03d" % exponent for exponent in range(_LEAST_EXPONENT, 310)])
# The value of the seventh digit, and its inverse: only powers from 1 upwards are exact.
_UNITS = np.array([float(f"1e{max(exponent - 6, 0)}") for exponent in range(_LEAST_EXPONENT, 310)])
_SCALES = np.array([float(f"1e{max(6 - exponent, 0)}") for exponent in range(_LEAST_EXPONENT, 310)])


def _decimal(values: Floats) -> tuple[Ints, Ints]:
    """Seven significant digits, and the exponent's place in the tables. What is too small counts as 0."""
    sizes = np.abs(values)
    is_ordinary = np.isfinite(sizes) & (sizes > 10.0 ** (_LEAST_EXPONENT + 1))
    sizes = np.where(is_ordinary, sizes, 1.0)
    places = np.floor(np.log10(sizes)).astype(np.intp) - _LEAST_EXPONENT
    digits = np.rint(sizes * _SCALES[places] / _UNITS[places]).astype(np.int32) * is_ordinary
    carries = digits == 10_000_000
    return np.where(carries, 1_000_000, digits), places + carries


def rounded(values: Floats) -> Floats:
    """The values that a reader of the files gets, which are the ones to summarise."""
    digits, places = _decimal(values)
    sizes = digits * _UNITS[places] / _SCALES[places]
    return np.where(np.isfinite(values), np.copysign(sizes, values), values)


def scientific(values: Floats) -> NDArray[np.bytes_]:
    digits, places = _decimal(values)
    heads, tails = np.divmod(digits, 1000)
    parts = np.empty(values.shape, _PARTS)
    parts["sign"] = np.where(values < 0, b"-", b"")
    parts["head"], parts["tail"], parts["exponent"] = _HEADS[heads], _TAILS[tails], _EXPONENTS[places]
    fields = parts.view(FIELD)
    is_special = ~np.isfinite(values)
    fields[is_special] = values[is_special].astype(FIELD)
    return fields


def joined(before: NDArray[np.bytes_], fields: NDArray[np.bytes_]) -> list[str]:
    """A text for each row, with every field after its piece of `before`."""
    pairs = np.empty(fields.shape, [("before", before.dtype), ("field", fields.dtype)])
    pairs["before"], pairs["field"] = before, fields
    return [row.tobytes().translate(None, b"\0").decode() for row in pairs]


def table_row(cells: Iterable[str | int | float]) -> str:
    """A line of a summary. What cannot be computed is NA."""
    return "\t".join(map(_cell, cells))


def _cell(value: str | int | float) -> str:
    if not isinstance(value, float):
        return str(value)
    return "NA" if np.isnan(value) else f"{value:.6e}"
