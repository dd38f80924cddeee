"""What a NEXUS block says about its matrix, in `dimensions` and `format`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError, suggest
from hyla.formats.nexus import Command, Option
from hyla.formats.sequences import STATES
from hyla.formats.symbols import STATE_LIST, Notation, cell_of, spelt_out

_KINDS = {"dna": "dna", "rna": "dna", "nucleotide": "dna"} | {kind: kind for kind in STATES}
_FORMATS = (
    *("datatype", "interleave", "missing", "gap", "matchchar", "symbols", "equate"),
    *("labels", "respectcase", "notokens", "statesformat", "transpose", "nolabels", "tokens", "items"),
)
# Unlike other commands' values, these may be one mark of punctuation, or a quotation of several lines.
_OPTION = re.compile(r"""(\w+|[^\s,])(?:\s*=\s*(?:["“]([^"”]*)["”]|'([^']*)'|(\w*\s*\([^()]*\)|\w+|\S)))?""")
_SITE = r"\d{1,18}(?!\d)"
# Each starts only where a run of separators does, or a long run would be scanned from each of its places.
_EQUATE = re.compile(rf"(?<![\s,])[\s,]*(\S)\s*=\s*({STATE_LIST.pattern}|[^\s,])(?![^\s,])")
_RANGE = re.compile(rf"(?<![\s,])[\s,]*({_SITE}|\.)(?:\s*-\s*({_SITE}|\.)(?:\s*\\\s*({_SITE}))?)?")


@dataclass(frozen=True)
class Division:
    """One entry of `mixed(...)`, or the whole of a matrix of one type."""

    kind: str
    ranges: str
    command: Command
    line: int

    def sites(self, total: int) -> Iterator[range]:
        """The sites of each range, counted from 0."""
        if _RANGE.sub("", self.ranges).strip(", \t\n") or not _RANGE.match(self.ranges):
            cause = f"The sites '{self.ranges.strip()}' in datatype=mixed cannot be read."
            raise self.error(cause, "Write it as in 'datatype=mixed(standard:1-166,dna:167-3246)'.")
        for found in _RANGE.finditer(self.ranges):
            first, last = (total if end == "." else int(end) for end in (found[1], found[2] or found[1]))
            stride, text = int(found[3] or 1), "".join(found[0].split()).lstrip(",")
            if max(first, last) > total:
                cause = f"The range {text} in datatype=mixed passes the end of the matrix: nchar={total}."
                raise self.error(cause, f"End the range at {total}, or correct nchar.")
            if not (1 <= first <= last and stride):
                cause = f"The range {text} in datatype=mixed is not a range of sites."
                raise self.error(cause, "Count sites from 1, and put the lower number first.")
            yield range(first - 1, last, stride)

    def error(self, cause: str, remedy: str) -> InputError:
        return self.command.error(cause, remedy, self.line)


@dataclass
class MatrixLayout:
    taxa: int | None = None
    sites: int | None = None
    interleaved: bool = False
    divisions: list[Division] = field(default_factory=list)  # There are none if no datatype is declared.
    notation: Notation = field(default_factory=Notation)

    def read_dimensions(self, command: Command) -> None:
        for option in _options(command):
            if option.name == "newtaxa":
                continue
            name = full_name(option.name, ("ntaxa", "nchars")) if len(option.name) > 1 else None
            if name is None or not re.fullmatch("[0-9]{1,12}", option.value or ""):
                cause = f"The dimension '{option.name}' cannot be read."
                raise command.error(cause, "Write them as in 'dimensions ntax=12 nchar=898;'.", option.line)
            if name == "ntaxa":
                self.taxa = int(option.value or 0)
            else:
                self.sites = int(option.value or 0)

    def read_format(self, command: Command) -> None:
        for option in _options(command):
            name, value = _format_name(command, option), option.value or ""
            if name == "datatype":
                self.divisions = _divisions(command, option)
            elif name == "interleave":
                self.interleaved = _is_on(command, option)
            elif name == "symbols":
                self.notation.symbols = spelt_out(value)
            elif name == "equate":
                self.notation.equates |= _equates(command, option)
            elif name in ("missing", "gap", "matchchar"):
                if len(value) != 1:
                    cause = f"'{name}' must be one character, not '{value}'."
                    raise command.error(cause, "Write it as in 'missing=? gap=-'.", option.line)
                if name == "matchchar":
                    self.notation.match = value
                else:
                    self.notation.missing += value
            elif _changes_the_matrix(name, command, option):
                cause = f"Hyla does not support the format '{name}{f'={value}' if value else ''}'."
                remedy = "Save the matrix with a named row for each taxon and one symbol for each site."
                raise command.error(cause, remedy, option.line)
        self._check_notation(command)

    def _check_notation(self, command: Command) -> None:
        notation, kinds = self.notation, {division.kind for division in self.divisions}
        if notation.match and notation.match in notation.missing:
            cause = f"'{notation.match}' is both the matchchar and the symbol of a gap or of missing data."
            raise command.error(cause, "Give each its own symbol, as in 'missing=? gap=- matchchar=.'.")
        for symbol, meaning in notation.equates.items():
            fitting = [kind for kind in kinds or STATES if cell_of(meaning, notation.cells(kind))]
            if not fitting:
                cause = f"'equate' makes '{symbol}' stand for '{meaning}', which these data cannot have."
                raise command.error(cause, "Correct it, or declare the states with 'symbols'.")
            if len(kinds) > 1 and any(symbol.upper() in STATES[k] for k in fitting if k != "standard"):
                cause = f"'equate' redefines '{symbol}', which is a state in one part of these mixed data."
                raise command.error(cause, "Write what it stands for in the matrix, as in {01} or {AG}.")

    def division_of_sites(self, total: int) -> Ints:
        numbers = np.full(total, -1)
        for number, division in enumerate(self.divisions):
            for sites in division.sites(total):
                if taken := np.flatnonzero(~np.isin(numbers[sites], (-1, number))).tolist():
                    cause = f"Site {sites[taken[0]] + 1} is in two parts of datatype=mixed."
                    raise division.error(cause, "Correct the ranges, so that each site has one type.")
                numbers[sites] = number
        if numbers.min() < 0:
            cause = f"Site {numbers.argmin() + 1} is in no part of datatype=mixed."
            raise self.divisions[-1].error(cause, f"Make the ranges cover the sites from 1 to {total}.")
        return numbers


def _options(command: Command) -> Iterator[Option]:
    for found in _OPTION.finditer(command.text):
        value = next((group for group in found.groups()[1:] if group is not None), None)
        yield Option(found[1].lower(), value, command.line + command.text.count("\n", 0, found.start()))


def full_name(word: str, names: tuple[str, ...]) -> str | None:
    """The first of the names that the word abbreviates."""
    return next((name for name in names if word and name.startswith(word)), None)


def _format_name(command: Command, option: Option) -> str:
    if name := full_name(option.name.replace("interleaved", "interleave"), _FORMATS):
        return name
    remedy = suggest(option.name, _FORMATS, "Remove it, or check for a missing ';' before it.")
    raise command.error(f"The format '{option.name}' is unknown.", remedy, option.line)


def _is_on(command: Command, option: Option) -> bool:
    answer = full_name((option.value or "yes").lower(), ("yes", "true", "left", "no", "false"))
    if answer is None:
        cause = f"'{option.name}' cannot be '{option.value}'."
        raise command.error(cause, f"Write {option.name}=yes or {option.name}=no.", option.line)
    return answer not in ("no", "false")


def _changes_the_matrix(name: str, command: Command, option: Option) -> bool:
    if name in ("statesformat", "items"):
        return not (option.value or "").lower().strip("() ").startswith("states")
    if name == "labels":
        return not _is_on(command, option)
    return name in ("transpose", "nolabels", "tokens") and _is_on(command, option)


def _divisions(command: Command, option: Option) -> list[Division]:
    name, bracket, inside = (option.value or "").lower().removesuffix(")").partition("(")
    if not full_name(name.strip(), ("mixed",)):
        return [Division(_kind(option.value or "", command, option.line), "1-.", command, option.line)]
    before, *parts = re.split(r"([^\W\d]+)\s*:", inside)
    if not (bracket and parts) or before.strip():
        cause = "datatype=mixed does not say which sites are of which type."
        remedy = "Write it as in 'datatype=mixed(standard:1-166,dna:167-3246)'."
        raise command.error(cause, remedy, option.line)
    return [
        Division(_kind(name, command, option.line), ranges, command, option.line)
        for name, ranges in zip(parts[::2], parts[1::2], strict=True)
    ]


def _kind(word: str, command: Command, line: int) -> str:
    names = [name for name in (*_KINDS, "continuous") if name.startswith(word.lower())]
    if names == ["continuous"]:
        remedy = "Remove these characters, or code them as discrete states with datatype=standard."
        raise command.error("Hyla does not support continuous data.", remedy, line)
    if len(names) != 1:
        remedy = suggest(word, [*_KINDS, "mixed"], f"Choose from {', '.join(_KINDS)} and mixed.")
        raise command.error(f"The datatype '{word}' is unknown.", remedy, line)
    return _KINDS[names[0]]


def _equates(command: Command, option: Option) -> dict[str, str]:
    text = option.value or ""
    if _EQUATE.sub("", text).strip():
        remedy = 'Write it as in equate="R={AG} E=A".'
        raise command.error(f"'equate' cannot be read: '{text[:40]}'.", remedy, option.line)
    return {symbol: spelt_out(meaning.strip("{}()")) for symbol, meaning in _EQUATE.findall(text)}
