"""A program's data and starts: R's dump, BUGS's lists and tables, JSON, other tables, or a mapping."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats import r_dump
from hyla.formats.spreadsheet import SPREADSHEETS
from hyla.formats.stan_json import read_stan_json
from hyla.formats.table import read_table
from hyla.formats.text import read_text
from hyla.jags.syntax import tree
from hyla.stan.data import Source
from hyla.stan.data_files import DataFrame, StanData, refuse_binary_file

JagsData: TypeAlias = StanData | Sequence[StanData]

# A column of a matrix is headed y[,2] in BUGS's tables, and y.2 in those that R writes.
_COLUMN = re.compile(r"(.+?)(?:\[\]|\[,(\d+)\]|[._](\d+))")
_DEEP_COLUMN = re.compile(r"\b[\w.]{1,80}\[,\d+,[\d,]+\]")
_END = re.compile(r"^[ \t]*END\s*\Z", re.MULTILINE)
_WORDS = {"na": np.nan, "nan": np.nan, "inf": np.inf, "-inf": -np.inf}


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType"  # That is pandas's, which is not imported for it.


def as_numbers(source: Source, name: str) -> Floats:
    """The values under a name, with NaN for those that are missing."""
    raw = source.values[name]
    try:
        array = np.ma.filled(raw.astype(float), np.nan) if np.ma.isMaskedArray(raw) else np.asarray(raw)
    except ValueError:
        raise source.error(
            name, f"The rows of {name} differ in length.", "Fill the short ones with NA."
        ) from None
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if array.dtype.kind in "mM":
        raise source.error(name, f"{name} has dates or times.", "Turn them into numbers, such as days.")
    numbers = np.empty(array.shape)
    for index, item in np.ndenumerate(np.asarray(raw, object)):
        try:
            numbers[index] = (
                _WORDS[item.lower()] if isinstance(item, str) else np.nan if _is_missing(item) else item
            )
        except (KeyError, TypeError, ValueError, OverflowError):
            where = f"{name}[{','.join(str(each + 1) for each in index)}]" if index else name
            cause = f"{where} is {item!r:.40}, which is not a number."
            raise source.error(name, cause, "Code groups as 1, 2, 3, and missing values as NA.") from None
    return numbers


def named_values(text: str, path: str | PathLike[str], wanted: Collection[str] | None = None) -> Source:
    if r_dump.LOOKS_LIKE.match(text):
        values, line_of = r_dump.read_r_dump(text, path, wanted, allows_missing=True)
    else:
        values, line_of = read_stan_json(text, path)
    return Source(values, str(path), lambda name, element: line_of(name))


def _headings(
    columns: Iterable[str], wanted: Collection[str], path: str | PathLike[str] | None = None
) -> dict[str, list[str]]:
    """For each name, the headings of its column, or of the columns of its matrix."""
    columns, numbered = list(map(str, columns)), defaultdict[str, dict[int, str]](dict)
    for heading in columns:
        found = _COLUMN.fullmatch(heading.replace(" ", ""))
        if found and heading not in wanted and found[1] in wanted and found[1] not in columns:
            numbered[found[1]][int(found[2] or found[3] or 1)] = heading
    for name, own in numbered.items():
        if 0 in own or max(own) > len(own):
            cause = f"The columns of {name} are not numbered from 1 with no gaps: {', '.join(own.values())}."
            raise InputError(cause, "Number them 1, 2, 3, and fill any that is missing with NA.", path)
    return {name: [name] for name in columns if name in wanted} | {
        name: [own[number] for number in sorted(own)] for name, own in numbered.items()
    }


def _assembled(
    columns: Mapping[str, Floats], headings: Mapping[str, list[str]], program: tree.Program
) -> dict[str, Floats]:
    """A single number may stand alone in its column, or be repeated down it."""
    found = {}
    for name, own in headings.items():
        table = np.column_stack([columns[each] for each in own])
        found[name] = table if len(own) > 1 or own[0] not in (name, f"{name}[]") else table[:, 0]
        known = table[~np.isnan(table)]
        if name in program.scalars and len(known) and (known == table[0, 0]).all():
            found[name] = table[0, 0]
    return found


def _from_table(path: str | PathLike[str], text: str, program: tree.Program) -> Source:
    wanted = [f"{name}{ending}" for name in sorted(program.names) for ending in ("", ".1", "_1")]
    if deep := _DEEP_COLUMN.search(text):
        cause = f"Hyla cannot read the column {deep[0]}, since its array has more than two dimensions."
        raise InputError(cause, "Save the data as a list(...), or by R's dump().", path)
    # The comma of y[,1] would be taken for a separator.
    table = read_table(path, wanted, re.sub(r"\[,(\d+)\]", r".\1", _END.sub("", text).replace("[]", "")))
    for name, heading in table.respelled.items():
        logging.getLogger("hyla").warning("%s: %s is the column %r.", path, name, heading)
    if not (headings := _headings(table.names, program.names, path)):
        cause = "None of the table's columns is named in the program."
        raise InputError(
            cause, f"Its columns are: {', '.join(table.names[:20])}.", path, table.layout.header_line
        )
    columns = table.numbers((each for own in headings.values() for each in own), allows_missing=True)
    return Source(_assembled(columns, headings, program), str(path), table.line_of)


def _source_of(data: StanData, program: tree.Program) -> tuple[Source, bool]:
    """The values, and whether they are the columns of a table."""
    if isinstance(data, Mapping):
        return Source(data), False
    if isinstance(data, DataFrame):
        headings = _headings(data.columns, program.names)
        frame = Source({each: data[each] for own in headings.values() for each in own})
        return Source(
            _assembled({each: as_numbers(frame, each) for each in frame.values}, headings, program)
        ), True
    if not isinstance(data, str | PathLike):
        raise InputError(
            f"The data are a {type(data).__name__}.", 'Give a mapping such as {"y": y}, a table or a file.'
        )
    refuse_binary_file(data, "In R, save the data with dump(), as in dump(c('y', 'N'), 'data.R').")
    suffix = Path(data).suffix.lower()
    text = "" if suffix in SPREADSHEETS else read_text(data)
    if suffix == ".json" or text.lstrip().startswith("{") or r_dump.LOOKS_LIKE.match(text):
        return named_values(text, data, program.names), False
    return _from_table(data, text, program), True


def _implied_sizes(program: tree.Program, columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """In `for (i in 1:N)` over `y[i]`, N is the length of the column y, unless its uses disagree."""
    sizes = defaultdict[str, set[int]](set)
    for relation in (*program.data, *program.model):
        ends = {
            loop.counter: loop.over.operands[-1].text
            for loop in relation.loops
            if isinstance(loop.over, tree.Chain) and loop.over.operators == (":",)
        }
        for node in (each for each in relation.variables() if each.name in columns):
            for index, extent in zip(node.indices, columns[node.name].shape, strict=False):
                if index and ends.get(index.text) in program.names - program.defined:
                    sizes[ends[index.text]].add(extent)
    return {name: np.array(float(own.pop())) for name, own in sizes.items() if len(own) == 1}


def read_data(data: JagsData | None, program: tree.Program) -> dict[str, Floats]:
    """The values that the program names. They may come from several files."""
    found, columns = dict[str, Floats](), dict[str, Floats]()
    unused = list[tuple[str, Source]]()
    for each in [] if data is None else data if isinstance(data, list | tuple) else [data]:
        source, is_table = _source_of(each, program)  # type: ignore[arg-type]
        unused += [(str(name), source) for name in source.values if name not in program.names]
        for name in (name for name in source.values if name in program.names):
            values = as_numbers(source, name)
            if name in found and not np.array_equal(found[name], values, equal_nan=True):
                raise source.error(name, f"{name} was given before, with other values.", "Keep one.")
            found[name] = values
            columns |= {name: values} if is_table else {}
    lacking = {
        each.left.name.casefold(): each.left.name
        for each in program.model
        if each.is_stochastic and each.left.name not in found
    }
    for name, source in (each for each in unused if each[0].casefold() in lacking):
        meant = lacking[name.casefold()]
        remedy = f"If they are the data of {meant}, which now has none, spell the name as the program does."
        logging.getLogger("hyla").warning(
            "%s", source.error(name, f"The values of {name} are not used.", remedy)
        )
    return _implied_sizes(program, columns) | found
