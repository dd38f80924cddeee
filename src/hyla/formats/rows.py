"""Sequences as text to an alignment: the checks that every alignment format shares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import digits

import numpy as np
from numpy.typing import NDArray

from hyla.core.errors import InputError
from hyla.formats.sequences import STATES, UNKNOWN, Alignment
from hyla.formats.symbols import STATE_LIST, Notation, cell_of, guess_kind, spelt_out

_CHOICES = {
    "dna": "DNA is written with A, C, G, T or U, and IUPAC's ambiguity codes",
    "protein": "Protein is written with the amino acids' letters, B, Z, J, X and '*'",
    "restriction": "Restriction data are written with 0 and 1",
    "standard": 'Standard data are written with digits, or with what NEXUS\'s symbols="..." declares',
}


@dataclass
class Row:
    """A taxon's sequence, one character for each site, in the pieces in which it was written."""

    name: str
    line: int | None = None
    pieces: list[tuple[str, int | None]] = field(default_factory=list)
    lists: dict[int, str] = field(default_factory=dict)  # A site that lists its states has them here.
    length: int = 0

    def extend(self, text: str, line: int | None) -> None:
        text, removed = "".join(text.split()), 0
        for listed in STATE_LIST.finditer(text) if "{" in text or "(" in text else ():
            self.lists[self.length + listed.start() - removed] = spelt_out(listed[0][1:-1])
            removed += len(listed[0]) - 1
        self.pieces.append((STATE_LIST.sub("{", text) if removed else text, line))
        self.length += len(text) - removed

    @property
    def symbols(self) -> str:
        return "".join(symbols for symbols, _ in self.pieces)

    def line_of(self, site: int) -> int | None:
        for symbols, line in self.pieces:
            if site < len(symbols):
                return line
            site -= len(symbols)
        return self.line


def count_sites(text: str) -> int:
    return len(STATE_LIST.sub("{", "".join(text.split())))


def check_shape(rows: Sequence[Row], file: str | None, sites: int | None = None) -> None:
    """Check that the rows are named and equally long. `sites` is the length that the file declares."""
    if not rows:
        raise InputError("There are no sequences.", "Give an alignment with a sequence for each taxon.", file)
    _check_names(rows, file)
    _check_lengths(rows, file, sites)


def kind_of(rows: Sequence[Row]) -> str:
    return guess_kind(_all_symbols(rows))


def _all_symbols(rows: Sequence[Row]) -> str:
    return "".join(row.symbols + "".join(row.lists.values()) for row in rows)


def plain_alignment(
    rows: Sequence[Row], file: str | None, kind: str | None, sites: int | None = None
) -> Alignment:
    """The alignment of rows from a format that declares neither its type of data nor its symbols."""
    check_shape(rows, file, sites)
    kinds = np.full(rows[0].length, kind or kind_of(rows))
    cells = encode(rows, file, kinds, Notation(STATES["standard"] if kind == "standard" else ""))
    return Alignment(tuple(row.name for row in rows), cells, kinds, np.zeros(len(kinds), np.intp))


def encode(
    rows: Sequence[Row], file: str | None, kinds: NDArray[np.str_], notation: Notation
) -> NDArray[np.uint32]:
    """The cells of rows that have passed `check_shape`."""
    if any(digit in notation.symbols for digit in digits):
        # MrBayes ignores `symbols`, so files that it runs may use digits that they do not declare.
        text = _all_symbols(rows)
        notation = replace(notation, symbols=notation.symbols + "".join(d for d in digits if d in text))
    names, of_site = np.unique(kinds, return_inverse=True)
    meanings = [notation.cells(kind) for kind in names.tolist()]
    beyond = 1 + max(ord(symbol) for meaning in meanings for symbol in meaning)
    table = np.zeros((len(names), beyond + 1), np.uint32)
    for line, meaning in zip(table, meanings, strict=True):
        line[list(map(ord, meaning))] = list(meaning.values())

    cells = np.zeros((len(rows), len(kinds)), np.uint32)
    for number, row in enumerate(rows):
        points = np.frombuffer(row.symbols.encode("utf-32-le", "replace"), "<u4")
        cells[number] = table[of_site, np.minimum(points, beyond)]
        for site, listed in row.lists.items():
            cells[number, site] = cell_of(listed, meanings[of_site[site]])
        if notation.match:
            np.copyto(cells[number], cells[0] if number else 0, where=points == ord(notation.match))
        if not cells[number].all():
            site = int(cells[number].argmin())
            raise _unknown_symbol(row, site, file, str(kinds[site]), meanings[of_site[site]], notation)
    if "standard" in names and not notation.symbols:
        _check_letters_continue_digits(rows, file, np.where(kinds == "standard", cells, np.uint32(0)))
    return cells


def _check_names(rows: Sequence[Row], file: str | None) -> None:
    seen: dict[str, Row] = {}
    for row in rows:
        if not row.name:
            raise InputError("A sequence has no name.", "Give each sequence a name.", file, row.line)
        first = seen.setdefault(row.name, row)
        if first is not row:
            cause = f"The taxon '{row.name}' appears twice; it is first on line {first.line}."
            raise InputError(cause, "Rename one of the two sequences, or remove it.", file, row.line)


def _check_lengths(rows: Sequence[Row], file: str | None, declared: int | None) -> None:
    lengths = Counter(row.length for row in rows)
    usual = declared if declared in lengths else lengths.most_common(1)[0][0]
    for row in rows:
        if row.length != usual:
            model = next(other.name for other in rows if other.length == usual)
            raise InputError(
                f"The sequence of '{row.name}' has {row.length} sites, but that of '{model}' has {usual}.",
                "Aligned sequences are equally long. Mend this one or, if the sequences are not aligned, "
                "align them first (with MAFFT or MUSCLE, say).",
                file,
                row.line,
            )
    if declared is not None and usual != declared:
        cause = f"The sequences have {usual} sites, but the file declares {declared}."
        raise InputError(cause, "Correct the number of sites at the top.", file, rows[0].line)
    if not usual:
        remedy = "Give an alignment with a sequence for each taxon."
        raise InputError("The sequences are empty.", remedy, file, rows[0].line)


def _check_letters_continue_digits(rows: Sequence[Row], file: str | None, cells: NDArray[np.uint32]) -> None:
    """A stray letter is more likely shorthand, as N for missing data, than a column's 24th state."""
    cells[cells == UNKNOWN] = 0
    used = int(np.bitwise_or.reduce(cells, axis=None))
    for state, symbol in enumerate(STATES["standard"]):
        if symbol.isalpha() and used >> state & 1 and not used >> (state - 1) & 1:
            number, site = np.argwhere(cells >> state & 1)[0].tolist()
            raise InputError(
                f"The sequence of '{rows[number].name}' has '{symbol}' at site {site + 1}. That would be "
                f"state {state}, but no taxon has state {state - 1} at any site.",
                "Write a digit for a state, '?' for missing data or {01} for a choice of states. In NEXUS, "
                'symbols="..." in the format declares letters as states.',
                file,
                rows[number].line_of(site),
            )


def _unknown_symbol(
    row: Row, site: int, file: str | None, kind: str, known: Mapping[str, int], notation: Notation
) -> InputError:
    symbol = next((each for each in row.lists.get(site, "") if each not in known), row.symbols[site])
    problem = f"the unknown character {symbol!r}"
    remedy = f"{_CHOICES[kind]}. Use '-' for a gap and '?' for missing data."
    if symbol in "{}()":
        problem = "a list of states that is empty, or lacks a bracket,"
        remedy = "Write such a list as in {01} or (AG)."
    elif symbol == notation.match:
        problem = f"the matchchar {symbol!r}"
        remedy = "It copies the first sequence, so it cannot be in that one, nor in a list. Write the state."
    elif kind == "standard" and symbol in notation.symbols:
        problem = f"the state {symbol!r}"
        remedy = f"Only the first {len(STATES[kind])} symbols can be states. Recode this site, or remove it."
    elif symbol == ".":
        remedy = (
            "A dot is a gap to some programs and a copy of the first sequence to others. Write '-' or the "
            "state itself or, in NEXUS, declare it in the format with gap=. or matchchar=."
        )
    elif symbol.isalnum():
        remedy += " If the data are of another type, or of several, declare that with NEXUS's datatype."
    cause = f"The sequence of '{row.name}' has {problem} at site {site + 1}."
    return InputError(cause, remedy, file, row.line_of(site))
