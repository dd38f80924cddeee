"""A user's table, from a file or from memory, before its columns have types."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from typing import Any

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formats.cells import tidy
from hyla.formats.headings import as_wanted
from hyla.formats.table import read_table
from hyla.formula.data.columns import Column, Factor, label
from hyla.formula.parsing.syntax import listed


@dataclass(frozen=True)
class Source:
    names: list[str]
    read: Callable[[str], Column | list[Any]]  # a list holds cells, with "" for a missing one
    headings: dict[str, str]  # as they are written, where the formula spells them otherwise
    index: Any  # what the user calls each row: a pandas index, or a range
    file: str | None = None
    lines: Sequence[int] = ()
    header_line: int | None = None
    decimal_mark: str = "."

    def require(self, name: str) -> None:
        if name not in self.names:
            remedy = suggest(name, self.names, f"Its columns are: {listed(self.names)}.")
            raise InputError(f"The table has no column '{name}'.", remedy, self.file, self.header_line)


def _respelled(names: list[str], headings: list[str]) -> dict[str, str]:
    return {name: heading for name, heading in zip(names, headings, strict=True) if name != heading}


def _of_file(path: str | PathLike[str], wanted: Collection[str]) -> Source:
    table = read_table(path, wanted)
    layout = table.layout
    lines = [line for line, _ in layout.rows]
    index = range(1, len(lines) + 1)
    return Source(
        table.names,
        table.cells,
        table.respelled,
        index,
        layout.file,
        lines,
        layout.header_line,
        layout.decimal_mark,
    )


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


def _declared_levels(series: Any) -> Sequence[Any] | None:
    """Those of a pandas Categorical or a Polars Enum."""
    categories = getattr(getattr(series, "dtype", None), "categories", None)
    return categories.to_list() if categories is not None and hasattr(categories, "to_list") else None


def text_of(cell: Any) -> str | None:
    if isinstance(cell, bool):
        return str(cell).upper()
    return label(cell) if isinstance(cell, float) else str(cell) or None


def _in_memory(name: str, series: Any) -> Column | list[Any]:
    if np.ndim(series) != 1 and not hasattr(series, "to_list"):
        raise InputError(f"'{name}' is not one column of values.", "Give a list or an array, once.")
    cells = list(map(_cell, series.to_list() if hasattr(series, "to_list") else series))
    if not all(isinstance(cell, Hashable) for cell in cells):
        raise InputError(f"'{name}' has several values in one row.", "Give one value for each row.")
    if (declared := _declared_levels(series)) is None:
        return cells
    factor = Factor.of_labels(list(map(text_of, cells)))
    levels = filter(None, (text_of(_cell(level)) for level in declared))
    factor = factor.with_levels(levels)
    return Factor(factor.codes, factor.levels, bool(getattr(series.dtype, "ordered", False)))


def source_of(data: Any, wanted: Collection[str]) -> Source:
    """`wanted` names the columns that the formula uses."""
    if isinstance(data, str | PathLike):
        return _of_file(data, wanted)
    if not (isinstance(data, Mapping) or hasattr(data, "columns")):
        raise InputError(
            f"The data are a {type(data).__name__}.",
            "Give a file name, a pandas or Polars frame, or a mapping of columns.",
        )
    keys = list(data if isinstance(data, Mapping) else data.columns)
    headings = [tidy(str(key)) for key in keys]
    names = as_wanted(headings, wanted)
    lengths = {len(data[key]) if hasattr(data[key], "__len__") else -1 for key in keys}
    if len(lengths) > 1 or -1 in lengths:
        raise InputError("The columns are not all lists of one length.", "Give a value for each row.")

    def read(name: str) -> Column | list[Any]:
        if names.count(name) > 1:
            raise InputError(f"Two columns are named '{name}'.", "Rename one.")
        return _in_memory(name, data[keys[names.index(name)]])

    return Source(
        names,
        read,
        _respelled(names, headings),
        data.index if hasattr(data, "iloc") else range(max(lengths, default=0)),
    )
