"""Alignments in PHYLIP.

A file does not say whether its names end at a blank (relaxed) or after ten characters (strict), nor
whether it is sequential or interleaved. Each reading is tried, and the declared size tells which is meant.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from hyla.core.errors import InputError
from hyla.formats.sequences import Alignment, Row, encode, looks_like_dna, to_symbols

HEADER = re.compile(r"\s*(\d+)[^\S\n]+(\d+)(?:[^\S\n]+[A-Za-z])*[^\S\n]*(?:\n|$)")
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


def _sequential(lines: _Lines, sites: int, naming: _Naming) -> list[Row]:
    rows: list[Row] = []
    for number, line in lines:
        fits = rows and rows[-1].length + len(to_symbols(line)) <= sites
        if fits and looks_like_dna(line.split()[0]):
            rows[-1].extend(line, number)
        else:
            rows.append(_first_line(number, line, naming))
    return rows


def _interleaved(lines: _Lines, taxa: int, naming: _Naming) -> list[Row]:
    rows = [_first_line(number, line, naming) for number, line in lines[:taxa]]
    for place, (number, line) in enumerate(lines[taxa:]):
        row = rows[place % taxa]
        name, rest = naming(line)
        row.extend(rest if name == row.name else line, number)  # some programs repeat the names
    return rows


def parse_phylip(text: str, file: str | None = None) -> Alignment:
    header = HEADER.match(text)
    if not header or not int(header[1]):
        remedy = "Start the file with the numbers of taxa and of sites, such as '12 898'."
        raise InputError("The first line is not that of a PHYLIP file.", remedy, file, 1)
    taxa, sites = int(header[1]), int(header[2])
    (header_line, _), *lines = [item for item in enumerate(text.split("\n"), start=1) if item[1].strip()]

    readings = [
        rows
        for naming in (_relaxed, _strict)
        for rows in (_sequential(lines, sites, naming), _interleaved(lines, taxa, naming))
    ]

    def misfit(rows: list[Row]) -> tuple[int, int]:
        return sum(row.length != sites for row in rows) - sum(row.length == sites for row in rows), len(rows)

    # If no reading fits, the nearest one gives the message that points at the mistake.
    complete = [rows for rows in readings if len(rows) == taxa and all(row.length == sites for row in rows)]
    rows = complete[0] if complete else min(readings, key=misfit)
    alignment = encode(rows, file, sites)
    if len(rows) != taxa:
        cause = f"The file declares {taxa} taxa, but has {len(rows)} sequences."
        raise InputError(cause, "Correct the first number of this line.", file, header_line)
    return alignment
