"""A user's table, from a file or from memory, before its columns have types."""

import math
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hyla.core.errors import InputError, suggest
from hyla.formats.cells import tidy
from hyla.formats.headings import as_wanted
from hyla.formats.table import read_table
from hyla.formula.data.columns import Factor, label
from hyla.formula.data.frame import RowLabels
from hyla.formula.parsing.syntax import listed


@runtime_checkable
class DataFrame(Protocol):
    """A data frame of pandas or Polars. Neither is imported, since that would slow every fit of a file."""

    @property
    def columns(self) -> Iterable[Any]: ...

    def __getitem__(self, column: Any, /) -> Any: ...


@runtime_checkable
class _Series(Protocol):
    dtype: object

    def to_list(self) -> list[Any]: ...


@runtime_checkable
class _CategoryType(Protocol):
    """The type of a pandas Categorical, or of a Polars Enum."""

    categories: object


Table: TypeAlias = str | PathLike[str] | DataFrame | Mapping[str, Any]
# A column comes as categories, as an array of numbers or truths, or as a list of cells with "" for a gap.
RawColumn: TypeAlias = Factor | NDArray[Any] | list[Any]
_ARRAY_TYPE = re.compile(r"(?P<whole>u?int(8|16|32|64))|float(32|64)|bool(ean)?", re.IGNORECASE)


def is_pandas(value: object, kind: str) -> TypeGuard[Any]:
    """Whether it is of this class of pandas. It cannot be if the user has not imported pandas."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


@dataclass(frozen=True)
class Source:
    names: list[str]
    read: Callable[[str], RawColumn]
    headings: dict[str, str]  # These are as the table has them, where the formula spells them otherwise.
    index: RowLabels
    file: str | None = None
    lines: Sequence[int] = ()
    header_line: int | None = None
    decimal_mark: str = "."

    def require(self, name: str) -> None:
        if name not in self.names:
            remedy = suggest(name, self.names, f"Its columns are: {listed(self.names)}.")
            raise InputError(f"The table has no column '{name}'.", remedy, self.file, self.header_line)


def _of_file(path: str | PathLike[str], wanted: Collection[str]) -> Source:
    table = read_table(path, wanted)
    layout, lines = table.layout, [line for line, _ in table.layout.rows]
    place = range(1, len(lines) + 1), layout.file, lines, layout.header_line
    return Source(table.names, table.cells, table.respelled, *place, layout.decimal_mark)


def _plain(value: np.generic) -> Any:
    """NumPy gives a time as a bare count where Python has no such unit, as for nanoseconds."""
    if isinstance(value, np.datetime64 | np.timedelta64) and isinstance(value.item(), int):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value.item()


def _cell(value: Any) -> Any:
    value = _plain(value) if isinstance(value, np.generic) else value
    value = float(value) if isinstance(value, Decimal) else value
    is_absent = value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType")
    return "" if is_absent or (isinstance(value, float) and math.isnan(value)) else tidy(value)


def text_of(cell: Any) -> str | None:
    if isinstance(cell, bool):
        return str(cell).upper()
    return label(cell) if isinstance(cell, float) else str(cell) or None


def cells_of(values: Iterable[Any]) -> list[Any]:
    tidied = cache(tidy)
    return [tidied(each) if type(each) is str else _cell(each) for each in values]


def _as_array(series: Any) -> NDArray[Any] | None:
    """The column as an array of numbers or truths, if it is held as one."""
    kind = _ARRAY_TYPE.fullmatch(str(getattr(series, "dtype", "")))
    if not kind or isinstance(series, np.ma.MaskedArray):
        return None
    # Whole numbers with gaps would become floats, in which a long identifier loses digits.
    array = np.asarray(series)
    return array if array.dtype.kind in ("iu" if kind["whole"] else "bf") else None


def _in_memory(name: str, series: Any) -> RawColumn:
    if not isinstance(series, _Series) and np.ndim(series) != 1:
        raise InputError(f"'{name}' is not one column of values.", "Give a list or an array, once.")
    dtype = series.dtype if isinstance(series, _Series) else None
    categories = dtype.categories if isinstance(dtype, _CategoryType) else None
    if categories is None and (array := _as_array(series)) is not None:
        return array
    cells = cells_of(series.to_list() if isinstance(series, _Series) else series)
    try:
        distinct = set(cells)
    except TypeError:
        raise InputError(f"'{name}' has several values in one row.", "Give one value for each row.") from None
    if not isinstance(categories, _Series):
        return cells
    texts = {cell: text_of(cell) for cell in distinct}
    levels = filter(None, map(text_of, cells_of(categories.to_list())))
    factor = Factor.of_labels([texts[cell] for cell in cells]).with_levels(levels)
    return Factor(factor.codes, factor.levels, is_pandas(dtype, "CategoricalDtype") and bool(dtype.ordered))


def source_of(data: Table, wanted: Collection[str]) -> Source:
    """`wanted` names the columns that the formula uses."""
    if isinstance(data, str | PathLike):
        return _of_file(data, wanted)
    if not isinstance(data, Mapping | DataFrame):
        remedy = "Give a file name, a pandas or Polars frame, or a mapping of columns."
        raise InputError(f"The data are a {type(data).__name__}.", remedy)
    keys = list(data if isinstance(data, Mapping) else data.columns)
    headings = [tidy(str(key)) for key in keys]
    names = as_wanted(headings, wanted)
    lengths = {len(data[key]) if isinstance(data[key], Sized) else -1 for key in keys}
    if len(lengths) > 1 or -1 in lengths:
        raise InputError("The columns are not all lists of one length.", "Give a value for each row.")

    def read(name: str) -> RawColumn:
        if names.count(name) > 1:
            raise InputError(f"Two columns are named '{name}'.", "Rename one.")
        return _in_memory(name, data[keys[names.index(name)]])

    respelled = {name: heading for name, heading in zip(names, headings, strict=True) if name != heading}
    index = data.index if is_pandas(data, "DataFrame") else range(max(lengths, default=0))
    return Source(names, read, respelled, index)
