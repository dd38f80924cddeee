"""Sequences as text to an alignment of state sets: the checks that every alignment format shares."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.errors import InputError

NUCLEOTIDES = "ACGT"

_IUPAC = (
    {"A": "A", "C": "C", "G": "G", "T": "T", "U": "T"}
    | {"R": "AG", "Y": "CT", "M": "AC", "K": "GT", "S": "CG", "W": "AT"}
    | {"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"}
    | dict.fromkeys("NX?-~", NUCLEOTIDES)
)
_STATE_SETS = {
    symbol: sum(1 << NUCLEOTIDES.index(base) for base in bases) for symbol, bases in _IUPAC.items()
}
_SYMBOL_OF_SET = {states: symbol for symbol, states in reversed(_STATE_SETS.items())}

# One site that lists its states: {AG} for uncertainty, (AG) for polymorphism. MrBayes treats them alike.
STATE_LIST = r"\{[^{}\n]*\}|\([^()\n]*\)"
_STATE_LIST = re.compile(STATE_LIST)


@dataclass(frozen=True, eq=False)
class Alignment:
    """`cells[taxon, site]` has a bit set for each of `states` that the cell allows; a gap allows all."""

    taxa: tuple[str, ...]
    cells: NDArray[np.unsignedinteger[Any]]
    states: str = NUCLEOTIDES

    @property
    def sites(self) -> int:
        return self.cells.shape[1]

    def sequence(self, taxon: int) -> str:
        return "".join(_SYMBOL_OF_SET[states] for states in self.cells[taxon].tolist())


@dataclass
class Row:
    """A taxon's sequence in the pieces in which it was written, each with its line."""

    name: str
    line: int | None = None
    pieces: list[tuple[str, int | None]] = field(default_factory=list)
    length: int = 0

    def extend(self, text: str, line: int | None) -> None:
        symbols = to_symbols(text)
        self.pieces.append((symbols, line))
        self.length += len(symbols)

    @property
    def symbols(self) -> str:
        return "".join(symbols for symbols, _ in self.pieces)

    def line_of(self, site: int) -> int | None:
        for symbols, line in self.pieces:
            if site < len(symbols):
                return line
            site -= len(symbols)
        return self.line


def to_symbols(text: str) -> str:
    """One character for each site: blanks go, and a list of states becomes its ambiguity code."""
    return "".join(_STATE_LIST.sub(_ambiguity_code, text).split())


def _ambiguity_code(listed: re.Match[str]) -> str:
    states = 0
    for symbol in re.sub(r"[\s,/]", "", listed[0][1:-1]):
        if symbol.upper() not in _STATE_SETS:
            return symbol  # to be reported as unknown, at its own site
        states |= _STATE_SETS[symbol.upper()]
    return _SYMBOL_OF_SET.get(states, listed[0][0])


def looks_like_dna(text: str) -> bool:
    """Whether text is more plausibly a sequence, perhaps with a mistake in it, than a taxon's name."""
    symbols = to_symbols(text).upper()
    return sum(map(symbols.count, [*_STATE_SETS, "."])) >= 0.75 * len(symbols)


def encode(
    rows: Sequence[Row], file: str | None, sites: int | None = None, missing: str = "", match: str = ""
) -> Alignment:
    """The alignment of these rows, once checked.

    `sites` is the length that the file declares. `missing` holds further symbols for an unknown cell,
    and `match` is the symbol that repeats the first row.
    """
    if not rows:
        raise InputError("There are no sequences.", "Give an alignment of DNA sequences.", file)
    _check_names(rows, file)
    _check_is_dna(rows, file)
    _check_lengths(rows, file, sites)

    table = np.zeros(0x110000, np.uint8)
    for symbol, states in (_STATE_SETS | dict.fromkeys(missing, _STATE_SETS["?"])).items():
        table[[ord(symbol.upper()[0]), ord(symbol.lower()[0])]] = states
    cells = np.zeros((len(rows), rows[0].length), np.uint8)
    for number, row in enumerate(rows):
        points = np.frombuffer(row.symbols.encode("utf-32-le"), "<u4")
        cells[number] = table[points]
        if match and number:
            np.copyto(cells[number], cells[0], where=points == ord(match[0]))
        if not cells[number].all():
            raise _unknown_symbol(row, int(cells[number].argmin()), file)
    return Alignment(tuple(row.name for row in rows), cells)


def _check_names(rows: Sequence[Row], file: str | None) -> None:
    seen: dict[str, Row] = {}
    for row in rows:
        if not row.name:
            raise InputError("A sequence has no name.", "Give each sequence a name.", file, row.line)
        first = seen.setdefault(row.name, row)
        if first is not row:
            raise InputError(
                f"The taxon '{row.name}' appears twice; it is first on line {first.line}.",
                "Rename one of the two sequences, or remove it.",
                file,
                row.line,
            )


def _check_is_dna(rows: Sequence[Row], file: str | None) -> None:
    counts = Counter("".join(row.symbols[:2000] for row in rows[:100]).upper())
    known = sum(count for symbol, count in counts.items() if symbol.isalnum() and symbol not in "NX")
    if 2 * sum(counts[base] for base in "ACGTU") >= known:
        return
    if 2 * sum(counts[digit] for digit in "0123456789") > known:
        kind = "morphological (standard) data"
    elif any(counts[amino_acid] for amino_acid in "EFILPQ"):
        kind = "protein"
    else:
        return
    cause = f"The sequences look like {kind}, which Hyla does not support yet."
    raise InputError(cause, "Give an alignment of DNA or RNA.", file, rows[0].line)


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
        raise InputError(
            "The sequences are empty.", "Give an alignment of DNA sequences.", file, rows[0].line
        )


def _unknown_symbol(row: Row, site: int, file: str | None) -> InputError:
    symbol = row.symbols[site]
    remedy = "Use A, C, G, T or U, an IUPAC ambiguity code, '-' for a gap or '?' for missing data."
    if symbol == ".":
        remedy = (
            "A dot is a gap to some programs and a copy of the first sequence to others. Write '-' or the "
            "base itself or, in NEXUS, declare it in the format with gap=. or matchchar=."
        )
    cause = f"The sequence of '{row.name}' has the unknown character {symbol!r} at site {site + 1}."
    return InputError(cause, remedy, file, row.line_of(site))
