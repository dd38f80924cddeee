"""A log with a heading and a row for each draw: MrBayes's .p, BEAST's and RevBayes's logs, CmdStan's CSV."""

import math
import re
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import compress, islice, pairwise, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.formats.lines import numbered_lines
from hyla.formats.logs.chains import Chain, chains_in
from hyla.formats.logs.log import MEND, SOME_TABLE, Log, Trace, TreeLog, listed

# A program is known by the name of the first column, which counts the steps.
_PROGRAMS = {"Gen": "MrBayes", "state": "BEAST", "Sample": "BEAST", "Iteration": "RevBayes"}
_COUNTERS = {"gen", "generation", "state", "sample", "iteration", "iter", "cycle", "step", "draw"}
# Such a column says whose each row is. RevBayes adds Replicate_ID when it joins the logs of several runs.
_CHAINS = {"chain", "chain_id", "run", "run_id", "replicate", "replicate_id", "walker"}
_WORDS = {"true": 1.0, "false": 0.0, "∞": math.inf, "-∞": -math.inf}
_WORDS |= dict.fromkeys(["", "na", "?"], math.nan)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_TREE = re.compile(r"(?:\[&[RU]\]\s*)?\(.*[:;]")
_MOST_CHAINS = 1000


def is_comment(line: str) -> bool:
    return line.startswith(("#", "[", '"#', '"['))


def separator_of(heading: str) -> str | None:
    return next((mark for mark in "\t;,|" if mark in heading), None)


def cells_of(line: str, separator: str | None) -> list[str]:
    return line.rstrip(" \t\n\0" + (separator or "")).replace('"', "").split(separator)


def _plain(name: str) -> str:
    """R's posterior package writes .chain, and Stan chain__."""
    return name.strip().strip("._").lower()


def is_heading_of_draws(names: Sequence[str]) -> bool:
    """The first column counts the steps, or some column names the chains."""
    return _plain(names[0]) in _COUNTERS or not _CHAINS.isdisjoint(map(_plain, names))


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return _WORDS.get(cell.strip().lower())


def _is_word(cell: str) -> bool:
    return _number(cell) is None and not _DECIMAL_COMMA.fullmatch(cell.strip())


@dataclass(frozen=True)
class Rows:
    names: list[str]  # Only the columns of numbers are named here.
    values: Floats
    lines: list[int]
    is_whole: NDArray[np.bool_]
    words: dict[int, str]  # Each other column has its first cell here.


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.comments: list[str] = []  # Only those above the heading are kept.
        for _, text in numbered_lines(path):
            if text.strip() and not is_comment(text.lstrip()):
                break
            self.comments.append(text)
        self.line = len(self.comments) + 1
        self.repeated_headings: set[int] = set()  # Reading the rows fills this with their lines.
        self._separator = separator_of(text.strip())
        # MrBayes puts a second tab before the first rate of a process with epochs, in the heading alone.
        heading = text.replace("\t\t", "\t") if text.startswith("Gen\t") else text
        self._heading = cells_of(heading, self._separator)
        # BEAST lets a quantity be logged twice.
        seen: Counter[str] = Counter()
        self.names = []
        for name in map(str.strip, self._heading):
            seen[name] += 1
            self.names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")

    def _cells(self) -> Iterator[tuple[int, list[str], bool]]:
        """Each row's line, its cells, and whether they are all there."""
        last_cells: deque[str] = deque(maxlen=20)
        for line, text in islice(numbered_lines(self.path), self.line, None):
            cells = cells_of(text, self._separator)
            if cells == self._heading:
                self.repeated_headings.add(line)
            if not any(cells) or is_comment(cells[0].lstrip()) or cells == self._heading:
                continue
            if len(cells) > len(self.names):
                cause = f"The line has {len(cells)} values, but the heading has {len(self.names)} columns."
                raise InputError(cause, MEND, self.path, line)
            # With no line end the last number may be cut, unless it is as long as all those above it.
            is_ended = text[-1] in "\n\t;" or _have_one_form([*last_cells, cells[-1]])
            last_cells.append(cells[-1])
            yield line, cells, is_ended and len(cells) == len(self.names)

    def column(self, number: int) -> Iterator[tuple[int, str]]:
        return ((line, cells[number] if is_whole else "") for line, cells, is_whole in self._cells())

    def rows(self) -> Rows:
        """A row that is cut short has its first number all through."""
        firsts = list(islice((cells for _, cells, is_whole in self._cells() if is_whole), 2))
        words = {
            column: cells[0].strip()
            for column, cells in enumerate(zip(*firsts, strict=True))
            if (column or _plain(self.names[0]) not in _COUNTERS) and all(map(_is_word, cells))
        }
        numeric = [column for column in range(len(self.names)) if column not in words]
        values, lines, wholes = array("d"), [], []
        for line, cells, is_whole in self._cells():
            lines.append(line)
            wholes.append(is_whole)
            if not is_whole:
                values.extend([_number(cells[0]) or 0] * len(numeric))
                continue
            try:
                values.fromlist([float(cells[column]) for column in numeric])
            except ValueError:
                values.fromlist([self._checked(cells[column], column, line) for column in numeric])
        table = np.frombuffer(values).reshape(len(lines), len(numeric))
        return Rows([self.names[column] for column in numeric], table, lines, np.array(wholes, bool), words)

    def _checked(self, cell: str, column: int, line: int) -> float:
        if (number := _number(cell)) is not None:
            return number
        remedy = "Write numbers with a decimal point." if _DECIMAL_COMMA.fullmatch(cell.strip()) else MEND
        cause = f"'{cell[:30]}' under {self.names[column]} is not a number."
        raise InputError(cause, remedy, self.path, line)

    @cached_property
    def chain_column(self) -> int | None:
        """A quantity may bear such a name too, but it would not have so few values, and no fractions."""
        for column in (number for number, name in enumerate(self.names) if _plain(name) in _CHAINS):
            labels = [label for _, label in self.column(column) if label]
            distinct = set(labels)
            are_labels = all((_number(each) or 0) % 1 == 0 for each in distinct)
            if are_labels and len(distinct) <= min(_MOST_CHAINS, max(len(labels) // 2, 1)):
                return column
        return None

    def quantities(self, rows: Rows) -> list[int]:
        """The columns of `rows` that do more than number them. Those with no name are R's or pandas's."""
        named = list(enumerate(rows.names))
        if self.chain_column is None:
            return [column for column, name in named if column or _plain(name) not in _COUNTERS]
        labels = {self.names[self.chain_column], ""}
        return [column for column, name in named if name not in labels and _plain(name) not in _COUNTERS]

    def chains(self, rows: Rows, steps: Ints) -> list[Chain]:
        """The chains, told apart by the column that names them, and then by where their steps start again."""
        fault = f"The line has too few values for the {len(self.names)} columns of the heading."
        groups: dict[str, list[int]] = defaultdict(list)
        column = self.chain_column
        labels = repeat("") if column is None else (cell for _, cell in self.column(column))
        last = ""
        for row, label in zip(range(len(steps)), labels, strict=False):
            groups[last := label.strip() or last].append(row)
        found = []
        for own in map(np.array, groups.values() or [np.empty(0, np.intp)]):
            if self.chain_column is not None and len(np.unique(steps[own])) == len(own):
                own = own[np.argsort(steps[own])]  # A data frame may have been sorted by anything.
            lines = [rows.lines[row] for row in own.tolist()]
            chains = chains_in(self.path, lines, steps[own], rows.is_whole[own], fault)
            found += [Chain(own[each.rows], each.notes) for each in chains]
        return found

    def notes_on_gaps(self, rows: Rows) -> list[str]:
        """The first missing value of a column that has others."""
        is_missing = np.isnan(rows.values)
        columns = np.flatnonzero(is_missing.any(0) & ~is_missing[rows.is_whole].all(0))
        return [
            f"{self.path.name} first lacks a value of {rows.names[column]} "
            f"on line {rows.lines[is_missing[:, column].argmax()]:,}."
            for column in columns[:1].tolist()
        ]

    def note_on_words(self, columns: list[int]) -> list[str]:
        if not (columns := [column for column in columns if column != self.chain_column]):
            return []
        names = listed([self.names[column] for column in columns])
        return [f"Columns of {self.path.name} that do not begin with a number were left out: {names}."]


def _have_one_form(cells: list[str]) -> bool:
    forms = {re.sub(r"\d", "0", cell).replace("+", "-").lstrip("-") for cell in cells}
    return len(cells) > 1 and len(forms) == 1


def _program(table: Table) -> str:
    program = _PROGRAMS.get(table.names[0], SOME_TABLE)
    # PAML's MCMCtree counts in Gen too.
    is_stamped = any(line.startswith("[ID:") for line in table.comments) or "LnL" in table.names
    return SOME_TABLE if program == "MrBayes" and not is_stamped else program


def _unrounded(table: Table, name: str, steps: Ints) -> Ints:
    """Steps that are printed as 1.00001e+07 have lost digits, so equal ones there are no restart."""
    is_tied = np.append(False, np.diff(steps) == 0)
    cells = (cell for _, cell in table.column(table.names.index(name)))
    if not (is_tied.any() and all("e" in cell.lower() for cell in compress(cells, is_tied))):
        return steps
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(steps) < 0) + 1), len(steps)]):
        if is_tied[start:end].any():
            interval = float(f"{(steps[end - 1] - steps[start]) / (end - start - 1):.2g}")
            steps[start:end] = steps[start] + max(round(interval), 1) * np.arange(end - start)
    return steps


def _steps(table: Table, rows: Rows) -> Ints:
    """The step of each row, from the first column that counts them. With none, the rows are counted."""
    column = next((number for number, name in enumerate(rows.names) if _plain(name) in _COUNTERS), None)
    if column is None:
        if table.chain_column is None:
            remedy = "Add a first one called iteration."
            raise InputError("No column counts the steps.", remedy, table.path, table.line)
        return np.arange(1, len(rows.lines) + 1)
    steps = np.where(rows.is_whole | (np.abs(rows.values[:, column]) < 2**53), rows.values[:, column], 0)
    for row in np.flatnonzero(rows.is_whole & ~((np.abs(steps) < 2**53) & (steps == np.round(steps))))[:1]:
        cause = f"{steps[row]:g} under {rows.names[column]} is not the number of a step."
        raise InputError(cause, MEND, table.path, rows.lines[row])
    return _unrounded(table, rows.names[column], steps.astype(np.int64))


def read_table(path: Path) -> tuple[list[Trace], list[TreeLog]]:
    """A trace for each run in a phylogenetic log, and as many tree logs if a column holds trees."""
    table = Table(path)
    if any(re.search(r"\$(acc|[a-z]+_run\d)", name) for name in table.names):
        cause = "This is MrBayes's record of moves, not its draws."
        raise InputError(cause, "Name the .p and .t files.", path)
    rows, program = table.rows(), _program(table)
    steps = _steps(table, rows)
    tree_column = next((column for column, cell in rows.words.items() if _TREE.match(cell)), None)
    left_out = table.note_on_words([column for column in rows.words if column != tree_column])
    columns, left_out = table.quantities(rows), left_out + table.notes_on_gaps(rows)

    traces, trees = [], []
    for kept, notes in table.chains(rows, steps):
        trace = Trace(
            path=path,
            program=program,
            steps=steps[kept],
            notes=notes + left_out,
            is_finished=bool(rows.is_whole[-1]),
            names=[rows.names[column] for column in columns],
            values=rows.values[np.ix_(kept, np.array(columns, np.intp))],
            line=table.line,
        )
        traces.append(trace)
        if tree_column is not None:
            shared = {each.name: getattr(trace, each.name) for each in fields(Log)}
            trees.append(TreeLog(**shared, places=kept, texts=partial(table.column, tree_column)))
    return traces, trees
