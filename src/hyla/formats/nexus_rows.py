"""The text of a NEXUS `matrix` command, cut into a row for each taxon."""

import re
from collections.abc import Callable
from dataclasses import replace

from hyla.core.errors import suggest
from hyla.formats.nexus import QUOTED, Command, unquoted
from hyla.formats.nexus_layout import MatrixLayout
from hyla.formats.rows import Row, check_shape, count_sites
from hyla.formats.symbols import STATE_LIST, guess_kind, resembles

_NAME = re.compile(rf"\s*({QUOTED}|\S+)")
_SITES = re.compile(rf"\s*((?:{STATE_LIST.pattern}|[^\s{{(]+|\S)+)")
_WRAPPED_LIST = re.compile(r"[{(][\w ,\t]*\n[\w\s,]*[})]")


def name_key(name: str) -> str:
    """In NEXUS, case and the choice of blank or underscore are free."""
    return name.replace(" ", "_").casefold()


def read_rows(matrix: Command, layout: MatrixLayout) -> list[Row]:
    """The rows, which have the declared number and length."""
    sites = layout.sites
    if sites is None:
        raise matrix.error("The matrix has no size.", "Put 'dimensions ntax=... nchar=...;' before it.")
    before, _, last = matrix.text.rstrip().rpartition("\n")
    if last.strip().lower() in ("end", "endblock"):
        line = matrix.line + before.count("\n") + 1
        raise matrix.error("The matrix is not closed before 'end'.", "Put ';' after the last sequence.", line)

    if layout.interleaved:
        rows = _interleaved(matrix, layout.taxa)
    else:
        rows = _sequential(_with_lists_unwrapped(matrix), lambda row, *_: row.length < sites)
    if layout.taxa not in (None, len(rows)) or any(row.length != sites for row in rows):
        symbols = _likely_symbols(matrix, layout)
        if not layout.interleaved:
            rows = _as_they_look(matrix, sites, symbols)
        _check_for_blanks_in_names(matrix, rows, sites, symbols)
    check_shape(rows, matrix.file, sites)
    if layout.taxa not in (None, len(rows)):
        cause = f"The file declares ntax={layout.taxa}, but the matrix has {len(rows)} taxa."
        raise matrix.error(cause, "Correct ntax, or add the missing sequences.")
    return rows


def _interleaved(matrix: Command, taxa: int | None) -> list[Row]:
    lines = [(number, word) for number, text in matrix.lines() if (word := _NAME.match(text))]
    first_block = taxa if taxa and len(lines) % taxa == 0 else 0
    rows: list[Row] = []
    by_name: dict[str, Row] = {}
    by_key: dict[str, Row] = {}
    for place, (line, found) in enumerate(lines):
        name = unquoted(found[1])
        row = by_name.get(name) or by_key.get(name_key(name))
        # Within the first block a repeated name is a duplicate taxon, which `check_shape` reports.
        if row is None or place < first_block:
            if place > len(rows):
                remedy = suggest(name, by_name, "Start each line of an interleaved matrix with its taxon.")
                raise matrix.error(f"'{name[:40]}' is not in the first block of the matrix.", remedy, line)
            row = by_name[name] = by_key[name_key(name)] = Row(name, line)
            rows.append(row)
        row.extend(found.string[found.end() :], line)
    return rows


def _with_lists_unwrapped(matrix: Command) -> Command:
    """Line ends inside a list of states move to after it, so that lines keep their numbers."""
    text = _WRAPPED_LIST.sub(lambda each: "".join(each[0].split()) + "\n" * each[0].count("\n"), matrix.text)
    return replace(matrix, text=text)


def _sequential(matrix: Command, continues: Callable[[Row, re.Match[str]], bool]) -> list[Row]:
    """A sequence may run over lines. `continues` tells whether a word belongs to it or is the next name."""
    rows: list[Row] = []
    for number, line in matrix.lines():
        position = 0
        while word := _SITES.match(line, position):
            if rows and continues(rows[-1], word):
                rows[-1].extend(word[1], number)
            else:
                word = _NAME.match(line, position) or word
                rows.append(Row(unquoted(word[1]), number))
            position = word.end()
    return rows


def _likely_symbols(matrix: Command, layout: MatrixLayout) -> str:
    kinds = [division.kind for division in layout.divisions]
    kinds = kinds or [guess_kind("".join(word for _, line in matrix.lines() for word in line.split()[-1:]))]
    return "".join(symbol for kind in kinds for symbol in layout.notation.cells(kind)) + layout.notation.match


def _as_they_look(matrix: Command, sites: int, symbols: str) -> list[Row]:
    """The rows of a faulty matrix. Counting sites would blame the rows that follow a short one."""

    def continues(row: Row, word: re.Match[str]) -> bool:
        if word.pos:
            return row.length < sites or word.string.split(maxsplit=1)[0].strip("'\"") == row.name
        fits = not row.length or row.length + count_sites(word.string) <= sites
        return fits and resembles(word[1], symbols)

    rows = _sequential(_with_lists_unwrapped(matrix), continues)
    names = [word for _, line in matrix.lines() for word in line.split()[:1]]
    if rows and names.count(rows[0].name) > 1 and len(set(names)) <= len(names) / 2:
        cause = "The matrix is interleaved, but the format does not say so."
        raise matrix.error(cause, "Add 'interleave=yes' to the format command.")
    return rows


def _check_for_blanks_in_names(matrix: Command, rows: list[Row], sites: int, symbols: str) -> None:
    """The second word of a bare name is taken for sites, which makes its sequence too long."""
    lines = dict(matrix.lines())
    for row in rows:
        words = lines[row.line or 0].split()
        if row.length <= sites or len(words) < 3 or words[0] != row.name:
            continue
        # Almost any word could be protein, but not in another case than the rest.
        if not resembles(words[1], symbols) or (words[1].islower() and words[-1].isupper()):
            cause = f"It seems that the name '{row.name} {words[1][:30]}' has a blank in it."
            raise matrix.error(cause, "Put the name in single quotes, or write '_' for the blank.", row.line)
