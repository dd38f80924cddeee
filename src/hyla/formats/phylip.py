"""Alignments in PHYLIP.

A file does not say whether its names end at a blank (relaxed) or after ten characters (strict), nor
whether it is sequential or interleaved. Each reading is tried, and the declared size tells which is meant.
"""

import math
import re
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import TypeAlias

from hyla.core.errors import InputError
from hyla.formats.rows import Row, count_sites, plain_alignment
from hyla.formats.sequences import Alignment
from hyla.formats.symbols import Notation, guess_kind, resembles

HEADER = re.compile(r"\s*(\d{1,18})[^\S\n]+(\d{1,18})((?:[^\S\n]+[A-Za-z]{1,3})*)[^\S\n]*(?:\n|$)")
_STRICT_WIDTH = 10

_Lines: TypeAlias = list[tuple[int, str]]
_Naming: TypeAlias = Callable[[str], tuple[str, str]]


def _relaxed(line: str) -> tuple[str, str]:
    name, *rest = line.split(maxsplit=1)
    return name, "".join(rest)


def _strict(line: str) -> tuple[str, str]:
    return line[:_STRICT_WIDTH].strip(), line[_STRICT_WIDTH:]


def _first_line(number: int, line: str, naming: _Naming) -> Row:
    name, sequence = naming(line)
    row = Row(name, number)
    row.extend(sequence, number)
    return row


def _sequential(
    lines: _Lines, sites: int, naming: _Naming, symbols: str, most: float = math.inf
) -> list[Row]:
    """The rows if the file is sequential. It gives up once there are more than `most`."""
    rows: list[Row] = []
    for number, line in lines:
        fits = rows and rows[-1].length + count_sites(line) <= sites
        if fits and resembles(line.split()[0], symbols):
            rows[-1].extend(line, number)
        else:
            rows.append(_first_line(number, line, naming))
        if len(rows) > most:
            break
    return rows


def _interleaved(lines: _Lines, taxa: int, naming: _Naming) -> list[Row]:
    rows = [_first_line(number, line, naming) for number, line in lines[:taxa]]
    for place, (number, line) in enumerate(lines[taxa:]):
        row = rows[place % taxa]
        name, rest = naming(line)
        row.extend(rest if name == row.name else line, number)  # Some programs repeat the names.
    return rows


def parse_phylip(text: str, file: str | None = None, kind: str | None = None) -> Alignment:
    header = HEADER.match(text)
    if not header or not int(header[1]):
        remedy = "Start the file with the numbers of taxa and of sites, such as '12 898'."
        raise InputError("The first line is not that of a PHYLIP file.", remedy, file, 1)
    taxa, sites = int(header[1]), int(header[2])
    (header_line, _), *lines = [item for item in enumerate(text.split("\n"), start=1) if item[1].strip()]

    symbols = "".join(Notation().cells(kind or guess_kind("".join(line.split()[-1] for _, line in lines))))

    # A reading of a large file is slow and large too, so each is made only when it is needed.
    def sequential(most: float = math.inf) -> Iterable[list[Row]]:
        return (_sequential(lines, sites, naming, symbols, most) for naming in (_relaxed, _strict))

    def interleaved() -> Iterable[list[Row]]:
        return (_interleaved(lines, taxa, naming) for naming in (_relaxed, _strict))

    def fits(rows: list[Row]) -> bool:
        return [row.length for row in rows].count(sites) == len(rows) == taxa

    def misfit(rows: list[Row]) -> tuple[int, int]:
        return sum(row.length != sites for row in rows) - sum(row.length == sites for row in rows), len(rows)

    complete = [*islice(filter(fits, sequential(taxa)), 1), *islice(filter(fits, interleaved()), 1)]
    if len(complete) == 2 and complete[0] != complete[1]:
        flags = header[3].upper()
        if "I" not in flags and "S" not in flags:
            return _only_valid(complete, file, kind, header_line)
        complete = complete[1:] if "I" in flags else complete[:1]
    # If no reading fits, the nearest one gives the message that points at the mistake.
    rows = complete[0] if complete else min(chain(sequential(), interleaved()), key=misfit)
    alignment = plain_alignment(rows, file, kind, sites)
    if len(rows) != taxa:
        cause = f"The file declares {taxa} taxa, but has {len(rows)} sequences."
        raise InputError(cause, "Correct the first number of this line.", file, header_line)
    return alignment


def _only_valid(readings: list[list[Row]], file: str | None, kind: str | None, line: int) -> Alignment:
    """Of two readings with the right size, the wrong one usually has a name among its sites."""
    valid, errors = [], []
    for rows in readings:
        try:
            valid.append(plain_alignment(rows, file, kind))
        except InputError as error:
            errors.append(error)
    if not valid:
        raise errors[0]
    if len(valid) > 1:
        cause = "The file can be read both as sequential and as interleaved, with different results."
        raise InputError(cause, "Add S or I, after a blank, at the end of this line.", file, line)
    return valid[0]
