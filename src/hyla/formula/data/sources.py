"""A user's table, from a file or from memory, before its columns have types."""

import math
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formats.cells import tidy
from hyla.formats.headings import as_wanted
from hyla.formats.table import read_table
from hyla.formula.data.columns import Column, Factor, label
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


def is_pandas(value: object, kind: str) -> TypeGuard[Any]:
    """Whether it is of this class of pandas. It cannot be if the user has not imported pandas."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


@dataclass(frozen=True)
class Source:
    names: list[str]
    read: Callable[[str], Column | list[Any]]  # A list holds cells, with "" for a missing one.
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


def _in_memory(name: str, series: Any) -> Column | list[Any]:
    if np.ndim(series) != 1 and not isinstance(series, _Series):
        raise InputError(f"'{name}' is not one column of values.", "Give a list or an array, once.")
    cells = list(map(_cell, series.to_list() if isinstance(series, _Series) else series))
    if not all(isinstance(cell, Hashable) for cell in cells):
        raise InputError(f"'{name}' has several values in one row.", "Give one value for each row.")
    dtype = series.dtype if isinstance(series, _Series) else None
    if not (isinstance(dtype, _CategoryType) and isinstance(dtype.categories, _Series)):
        return cells
    levels = filter(None, (text_of(_cell(level)) for level in dtype.categories.to_list()))
    factor = Factor.of_labels(list(map(text_of, cells))).with_levels(levels)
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

    def read(name: str) -> Column | list[Any]:
        if names.count(name) > 1:
            raise InputError(f"Two columns are named '{name}'.", "Rename one.")
        return _in_memory(name, data[keys[names.index(name)]])

    respelled = {name: heading for name, heading in zip(names, headings, strict=True) if name != heading}
    index = data.index if is_pandas(data, "DataFrame") else range(max(lengths, default=0))
    return Source(names, read, respelled, index)
