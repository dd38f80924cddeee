"""What the symbols of each type of data stand for, and which type a text is in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import ascii_uppercase, digits

from hyla.formats.sequences import IUPAC, STATES, unknown_cell

# One site that lists its states: {AG} for uncertainty, (AG) for polymorphism. MrBayes treats them alike.
STATE_LIST = re.compile(r"\{[^{}\n]*\}|\([^()\n]*\)")

_SYNONYMS: dict[str, dict[str, str]] = {
    "dna": IUPAC | {"U": "T", "X": "?"},
    # No matrix has a stop (*), selenocysteine (U) or pyrrolysine (O).
    "protein": {"B": "DN", "Z": "EQ", "J": "IL"} | dict.fromkeys("X*UO", "?"),
    "restriction": {"A": "0", "B": "1"},
    "standard": {},
}


def spelt_out(symbols: str) -> str:
    """Symbols without what separates them, and with a range such as 0~3 written in full."""

    def whole_range(ends: re.Match[str]) -> str:
        first, last = sorted(map(ord, ends.groups()))
        return "".join(filter(str.isalnum, map(chr, range(first, last + 1))))

    return re.sub(r"([0-9A-Za-z])~([0-9A-Za-z])", whole_range, re.sub(r"[\s,/&]", "", symbols))


def cell_of(symbols: str, cells: Mapping[str, int]) -> int:
    """The cell that allows all that these symbols do, or 0 if one of them means nothing."""
    cell = 0
    for symbol in symbols:
        if symbol not in cells:
            return 0
        cell |= cells[symbol]
    return cell


@dataclass
class Notation:
    """What a file says about its own symbols."""

    symbols: str = ""  # These are the states of standard data.
    missing: str = ""  # Gaps count as missing too.
    match: str = ""  # This symbol repeats the first row.
    equates: dict[str, str] = field(default_factory=dict)

    def cells(self, kind: str) -> dict[str, int]:
        """The cell that each symbol stands for. Case counts only if both cases are declared."""
        states = self._standard_states() if kind == "standard" else list(enumerate(STATES[kind]))
        cells = dict.fromkeys("?-~", unknown_cell(kind))
        cells |= {symbol: 1 << state for state, symbol in states if state < len(STATES[kind])}
        cells |= {symbol: cell_of(meaning, cells) for symbol, meaning in _SYNONYMS[kind].items()}
        for symbol in self.missing:
            # As in MrBayes, missing=N leaves asparagine alone.
            if not (kind in ("dna", "protein") and symbol.upper() in STATES[kind]):
                cells |= dict.fromkeys(symbol + symbol.swapcase(), unknown_cell(kind))
        cells = {symbol.swapcase()[0]: cell for symbol, cell in cells.items()} | cells
        for state, symbol in states:
            if state >= len(STATES[kind]) and symbol not in self.missing:
                cells.pop(symbol, None)
        for symbol, meaning in self.equates.items():
            if cell := cell_of(meaning, cells):
                cells[symbol] = cell
                if symbol.swapcase() not in (*self.equates, *self.symbols):
                    cells[symbol.swapcase()[0]] = cell
        return cells

    def _standard_states(self) -> list[tuple[int, str]]:
        """A digit is its own number, as in MrBayes. Other symbols follow the highest digit, in order."""
        if not self.symbols:
            return list(enumerate(STATES["standard"]))
        declared = [symbol for symbol in dict.fromkeys(self.symbols) if symbol not in self.missing + "?-"]
        others = [symbol for symbol in declared if symbol not in digits]
        if not others:
            return list(enumerate(digits))
        highest = max((int(symbol) for symbol in declared if symbol in digits), default=-1)
        return list(enumerate([*digits[: highest + 1], *others]))


def guess_kind(text: str) -> str:
    """The type of data that these sequences most resemble, though they may have mistakes in them."""
    text = text.upper()

    def count(symbols: str) -> int:
        return sum(map(text.count, symbols))

    letters = count(ascii_uppercase) - count("NX")
    if count(digits) > letters:
        return "standard"
    is_protein = 10 * count("EFILPQ") > letters or 3 * count("ACGTURY") < letters
    return "protein" if is_protein else "dna"


def resembles(word: str, symbols: str) -> bool:
    """Whether a word is more plausibly a sequence of these symbols, perhaps mistyped, than a name."""
    if not word.strip(symbols):
        return True
    word = STATE_LIST.sub("?", word)
    return sum(map(word.count, {*symbols, "."})) >= 0.75 * len(word)
