"""A Stan program's data: a mapping, Stan's JSON, R's dump, or a table of its variables."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.errors import InputError, suggest
from hyla.formats import r_dump
from hyla.formats.lines import read_head
from hyla.formats.spreadsheet import SPREADSHEETS
from hyla.formats.stan_json import read_stan_json
from hyla.formats.table import read_table
from hyla.formats.text import read_text
from hyla.stan.data import Source
from hyla.stan.syntax import tree
from hyla.stan.types import INT


@runtime_checkable
class DataFrame(Protocol):
    """A table with named columns, such as those of pandas and Polars."""

    @property
    def columns(self) -> Iterable[str]: ...

    def __getitem__(self, name: str, /) -> ArrayLike: ...


StanData: TypeAlias = Mapping[str, Any] | DataFrame | str | PathLike[str]


def _with_counts(columns: dict[str, Any], declarations: list[tree.Declaration]) -> dict[str, Any]:
    """The columns, and the sizes that they imply: a column's length, and the largest number of a group."""
    values, integers = dict(columns), {each.symbol for each in declarations if each.symbol.type == INT}
    for declaration in declarations:
        column, sized = columns.get(declaration.name), declaration.sized
        if column is None or not len(column):
            continue
        if not declaration.symbol.type.rank:
            # A single number may stand alone in its column, or be repeated down it.
            values[declaration.name] = column[:1] if len(np.unique(column)) == 1 else column
            continue
        size = (sized.dims + sized.sizes)[0]
        lower, upper = sized.bounds.get("lower"), sized.bounds.get("upper")
        if isinstance(size, tree.Name) and size.symbol in integers:
            values.setdefault(size.name, len(column))
        numbers_groups = sized.name == "int" and lower and lower.text == "1" and column.dtype.kind in "iuf"
        if not (numbers_groups and isinstance(upper, tree.Name)):
            continue
        if upper.symbol in integers and upper.name not in columns:
            values[upper.name] = max(values.get(upper.name, 0), column.max())
    return values


def values_in(path: str | PathLike[str]) -> Source:
    """A file of named values, such as initial ones."""
    return _values_of(read_text(path), path)


def _values_of(text: str, path: str | PathLike[str], wanted: list[str] | None = None) -> Source:
    if r_dump.LOOKS_LIKE.match(text):
        values, line_of = r_dump.read_r_dump(text, path, wanted)
    else:
        values, line_of = read_stan_json(text, path)
    return Source(values, str(path), lambda name, element: line_of(name))


def _source_of_frame(frame: DataFrame, declarations: list[tree.Declaration]) -> Source:
    columns = {name: np.asarray(frame[name]) for name in frame.columns}
    for name in (each.name for each in declarations if each.name in columns):
        if columns[name].dtype.kind == "f" and (is_missing := np.isnan(columns[name])).any():
            cause = f"Row {is_missing.argmax() + 1} of the column '{name}' is missing."
            raise InputError(cause, "Drop such rows, as with dropna().")
    return Source(_with_counts(columns, declarations))


def refuse_binary_file(path: str | PathLike[str], remedy: str) -> None:
    is_from_r = Path(path).suffix.lower() in (".rds", ".rda", ".rdata")
    if is_from_r and not r_dump.LOOKS_LIKE.match(read_head(Path(path))[:200].decode("latin-1")):
        raise InputError("This is one of R's binary files.", remedy, path)


def source_of(data: StanData | None, declarations: list[tree.Declaration]) -> Source:
    if data is None or isinstance(data, Mapping):
        return Source(data or {})
    if isinstance(data, DataFrame):
        return _source_of_frame(data, declarations)
    if not isinstance(data, str | PathLike):
        remedy = 'Give a mapping such as {"y": y}, a table or a file.'
        raise InputError(f"The data are a {type(data).__name__}.", remedy)

    names, suffix = [declaration.name for declaration in declarations], Path(data).suffix.lower()
    refuse_binary_file(data, "In R, save the data with rstan::stan_rdump().")
    text = "" if suffix in SPREADSHEETS else read_text(data)
    if suffix == ".json" or text.lstrip().startswith("{") or r_dump.LOOKS_LIKE.match(text):
        return _values_of(text, data, names)
    table = read_table(data, names, text)
    for each in declarations:
        if each.symbol.type.rank and each.name not in table.names:
            remedy = suggest(each.name, table.names, f"Its columns are: {', '.join(table.names[:20])}.")
            cause = f"The table has no column '{each.name}'."
            raise InputError(cause, remedy, data, table.layout.header_line)
    for name, heading in table.respelled.items():
        logging.getLogger("hyla").warning("%s: %s is the column %r.", data, name, heading)
    numbers = dict.fromkeys(table.names) | table.numbers(name for name in table.names if name in names)
    return Source(_with_counts(numbers, declarations), str(data), table.line_of)
