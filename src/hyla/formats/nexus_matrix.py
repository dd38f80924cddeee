"""The alignment in a NEXUS file's DATA block, or in its TAXA and CHARACTERS blocks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hyla.core.errors import InputError, suggest
from hyla.formats.newick import quoted
from hyla.formats.nexus import QUOTED, Block, Command, Option, unquoted
from hyla.formats.sequences import STATE_LIST, Alignment, Row, encode, looks_like_dna, to_symbols

_NAME = re.compile(rf"\s*({QUOTED}|\S+)")
_SITES = re.compile(rf"\s*((?:{STATE_LIST}|[^\s{{(]+|\S)+)")
_DNA_TYPES = ("dna", "rna", "nucleotide")
_UNSUPPORTED_FORMATS = ("transpose", "nolabels", "equate", "tokens", "items", "statesformat")
_FORMATS = (
    *("datatype", "interleave", "missing", "gap", "matchchar"),
    *("symbols", "labels", "respectcase", "notokens"),
    *_UNSUPPORTED_FORMATS,
)


@dataclass
class _Layout:
    taxa: int | None = None
    sites: int | None = None
    interleaved: bool = False
    missing: str = ""
    match: str = ""

    def read_dimensions(self, command: Command) -> None:
        for option in command.options():
            if option.name == "newtaxa":
                continue
            if option.name not in ("ntax", "nchar") or not (option.value or "").isdecimal():
                cause = f"The dimension '{option.name}' cannot be read."
                raise command.error(cause, "Write them as in 'dimensions ntax=12 nchar=898;'.", option.line)
            setattr(self, "taxa" if option.name == "ntax" else "sites", int(option.value or 0))

    def read_format(self, command: Command) -> None:
        for option in command.options():
            name, value = _format_name(command, option), option.value or ""
            if name == "datatype" and value.lower() not in _DNA_TYPES:
                cause = f"Hyla does not support datatype={value.partition('(')[0]} yet."
                raise command.error(cause, "Give an alignment of DNA or RNA.", option.line)
            if name in _UNSUPPORTED_FORMATS:
                cause = f"Hyla does not support the format '{name}' yet."
                raise command.error(cause, "Save the alignment as plain NEXUS or as FASTA.", option.line)
            if name in ("missing", "gap", "matchchar") and len(value) != 1:
                cause = f"'{name}' must be one character, not '{value}'."
                raise command.error(cause, "Write it as in 'missing=? gap=-'.", option.line)
            if name == "interleave":
                self.interleaved = not value.lower().startswith("n")
            elif name == "matchchar":
                self.match = value
            elif name in ("missing", "gap"):
                self.missing += value


def _format_name(command: Command, option: Option) -> str:
    for name in _FORMATS:
        if name.startswith(option.name) or option.name == f"{name}d":  # "interleaved"
            return name
    remedy = suggest(option.name, _FORMATS, "Remove it, or check for a missing ';' before it.")
    raise command.error(f"The format '{option.name}' is unknown.", remedy, option.line)


def _named_lines(matrix: Command) -> Iterator[tuple[str, str, int]]:
    for number, line in matrix.lines():
        if name := _NAME.match(line):
            yield unquoted(name[1]), line[name.end() :], number


def _interleaved_rows(matrix: Command, taxa: int | None) -> list[Row]:
    lines = list(_named_lines(matrix))
    first_block = taxa if taxa and len(lines) % taxa == 0 else 0
    rows: list[Row] = []
    by_name: dict[str, Row] = {}
    for place, (name, sequence, line) in enumerate(lines):
        # Within the first block a repeated name is a duplicate taxon, which `encode` reports.
        if name not in by_name or place < first_block:
            if place > len(rows):
                remedy = suggest(name, by_name, "Start each line of an interleaved matrix with its taxon.")
                raise matrix.error(f"'{name[:40]}' is not in the first block of the matrix.", remedy, line)
            rows.append(Row(name, line))
            by_name[name] = rows[-1]
        by_name[name].extend(sequence, line)
    return rows


def _sequential_rows(matrix: Command, sites: int) -> list[Row]:
    """A sequence may run over lines. One of the wrong length must not swallow the next taxon's name."""
    rows: list[Row] = []
    for number, line in matrix.lines():
        position = 0
        while word := _SITES.match(line, position):
            if rows and _continues(rows[-1], word[1], None if position else line, sites):
                rows[-1].extend(word[1], number)
            else:
                word = _NAME.match(line, position) or word
                rows.append(Row(unquoted(word[1]), number))
            position = word.end()
    return rows


def _continues(row: Row, word: str, whole_line: str | None, sites: int) -> bool:
    """Whether `word` belongs to the row's sequence. `whole_line` is given if the word starts it."""
    if whole_line is None:
        return row.length < sites or set(word.upper()) <= set("ACGTUN?-.")
    if not row.length:
        return looks_like_dna(word)
    return looks_like_dna(word) and row.length + len(to_symbols(whole_line)) <= sites


def _check_for_blanks_in_names(matrix: Command, rows: list[Row], sites: int) -> None:
    """The second word of a bare name is taken for sites, which makes its sequence too long."""
    lines = dict(matrix.lines())
    for row in rows:
        words = lines[row.line or 0].split()
        if row.length > sites and len(words) > 2 and words[0] == row.name and not looks_like_dna(words[1]):
            cause = f"It seems that the name '{row.name} {words[1][:30]}' has a blank in it."
            raise matrix.error(cause, "Put the name in single quotes, or write '_' for the blank.", row.line)


def _read_matrix(matrix: Command, layout: _Layout, labels: Sequence[str]) -> Alignment:
    if layout.sites is None:
        raise matrix.error("The matrix has no size.", "Put 'dimensions ntax=... nchar=...;' before it.")
    if unclosed := re.search(r"^\s*end(block)?\s*\Z", matrix.text, re.IGNORECASE | re.MULTILINE):
        line = matrix.line + matrix.text.count("\n", 0, unclosed.start() + unclosed[0].lower().index("e"))
        raise matrix.error("The matrix is not closed before 'end'.", "Put ';' after the last sequence.", line)

    if layout.interleaved:
        rows = _interleaved_rows(matrix, layout.taxa)
    else:
        rows = _sequential_rows(matrix, layout.sites)
        if rows and rows[0].length < layout.sites and any(row.name == rows[0].name for row in rows[1:]):
            cause = "The matrix is interleaved, but the format does not say so."
            raise matrix.error(cause, "Add 'interleave=yes' to the format command.")
    _check_for_blanks_in_names(matrix, rows, layout.sites)
    alignment = encode(rows, matrix.file, layout.sites, layout.missing, layout.match)
    if layout.taxa not in (None, len(rows)):
        cause = f"The file declares ntax={layout.taxa}, but the matrix has {len(rows)} taxa."
        raise matrix.error(cause, "Correct ntax, or add the missing sequences.")
    return _in_order_of(labels, alignment, rows, matrix) if labels else alignment


def _in_order_of(labels: Sequence[str], alignment: Alignment, rows: list[Row], matrix: Command) -> Alignment:
    """Taxa are numbered by the TAXA block, in which case and the choice of blank or underscore are free."""
    places = {label.replace(" ", "_").casefold(): place for place, label in enumerate(labels)}
    places |= {label: place for place, label in enumerate(labels)}
    order = []
    for row in rows:
        place = places.get(row.name, places.get(row.name.replace(" ", "_").casefold()))
        if place is None:
            remedy = suggest(row.name, labels, "Add it to 'taxlabels'.")
            raise matrix.error(f"The taxon '{row.name}' is not in the TAXA block.", remedy, row.line)
        order.append(place)
    numbers = sorted(range(len(rows)), key=order.__getitem__)
    return Alignment(tuple(rows[number].name for number in numbers), alignment.cells[numbers])


def read_matrix(blocks: Sequence[Block], file: str | None = None) -> Alignment:
    layout = _Layout()
    labels: list[str] = []
    alignment = None
    for block in blocks:
        if block.name not in ("taxa", "data", "characters"):
            continue
        for command in block.commands:
            if command.name == "dimensions":
                layout.read_dimensions(command)
            elif command.name == "format":
                layout.read_format(command)
            elif command.name == "taxlabels":
                labels = command.words()
            elif command.name == "eliminate":
                raise command.error("Hyla does not support 'eliminate' yet.", "Take the sites out instead.")
            elif command.name == "matrix":
                if alignment is not None:
                    raise command.error("The file has a second matrix.", "Join the two, or keep only one.")
                alignment = _read_matrix(command, layout, labels)
    if alignment is None:
        raise _no_matrix(blocks, file)
    return alignment


def _no_matrix(blocks: Sequence[Block], file: str | None) -> InputError:
    for command in (command for block in blocks for command in block.commands):
        if len(command.name) > 2 and "execute".startswith(command.name):
            cause = "Hyla does not support 'execute' yet."
            return command.error(cause, "Put the data block and the MrBayes block in one file.")
    return InputError("The file has no matrix of sequences.", "Add a DATA or CHARACTERS block.", file)


def write_matrix(alignment: Alignment) -> str:
    """A NEXUS file of the alignment. Gaps and missing data are all N."""
    rows = [f"{quoted(taxon)} {alignment.sequence(number)}" for number, taxon in enumerate(alignment.taxa)]
    dimensions = f"dimensions ntax={len(rows)} nchar={alignment.sites};"
    return "\n".join(
        ["#NEXUS", "begin data;", dimensions, "format datatype=dna;", "matrix", *rows, ";", "end;", ""]
    )
