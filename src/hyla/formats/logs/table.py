"""A log with a heading and a row for each draw: MrBayes's .p, BEAST's and RevBayes's logs, CmdStan's CSV."""

import math
import re
from array import array
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.formats.lines import numbered_lines
from hyla.formats.logs.log import MEND, SOME_TABLE, Trace, TreeLog, lasting_rows, listed

# By the name of the first column, which counts the steps.
_PROGRAMS = {"Gen": "MrBayes", "state": "BEAST", "Sample": "BEAST", "Iteration": "RevBayes"}
_COUNTERS = {"gen", "generation", "state", "sample", "iteration", "iter", "cycle", "step"}
_WORDS = {"true": 1.0, "false": 0.0, "∞": math.inf, "-∞": -math.inf} | dict.fromkeys(
    ["", "na", "?"], math.nan
)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_TREE = re.compile(r"(?:\[&[RU]\]\s*)?\(.*[:;]")
_REPLICATE = "Replicate_ID"  # RevBayes adds it when it joins the logs of several runs


def is_comment(line: str) -> bool:
    return line.startswith(("#", "[", '"#', '"['))


def separator_of(heading: str) -> str | None:
    return next((mark for mark in "\t;,|" if mark in heading), None)


def cells_of(line: str, separator: str | None) -> list[str]:
    return line.rstrip(" \t\n\0" + (separator or "")).replace('"', "").split(separator)


def counts_steps(name: str) -> bool:
    return name.strip().lower() in _COUNTERS


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return _WORDS.get(cell.strip().lower())


def _is_word(cell: str) -> bool:
    return _number(cell) is None and not _DECIMAL_COMMA.fullmatch(cell.strip())


@dataclass(frozen=True)
class Rows:
    names: list[str]  # of the columns of numbers
    values: Floats
    lines: list[int]
    is_whole: NDArray[np.bool_]
    words: dict[int, str]  # the first cell of each other column


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.comments: list[str] = []  # those above the heading
        for _, text in numbered_lines(path):
            if text.strip() and not is_comment(text.lstrip()):
                break
            self.comments.append(text)
        self.line = len(self.comments) + 1
        self._separator = separator_of(text.strip())
        # MrBayes puts a second tab before the first rate of a process with epochs, in the heading alone.
        self._heading = cells_of(
            re.sub("\t\t", "\t", text) if text.startswith("Gen\t") else text, self._separator
        )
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
            if column and all(map(_is_word, cells))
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
        raise InputError(
            f"'{cell[:30]}' under {self.names[column]} is not a number.", remedy, self.path, line
        )

    def lasting(self, rows: Rows, steps: Ints, chosen: Ints) -> tuple[Ints, list[str]]:
        """Those of the chosen rows that make up a chain, and notes on the rest."""
        fault = f"The line has too few values for the {len(self.names)} columns of the heading."
        lines = [rows.lines[row] for row in chosen.tolist()]
        kept, notes = lasting_rows(self.path, lines, steps[chosen], rows.is_whole[chosen], fault)
        return chosen[kept], notes

    def note_on_words(self, columns: list[int]) -> list[str]:
        if not columns:
            return []
        names = listed([self.names[column] for column in columns])
        return [f"Columns of {self.path.name} that do not begin with a number were left out: {names}."]


def _have_one_form(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and len({re.sub(r"\d", "0", cell).replace("+", "-").lstrip("-") for cell in cells}) == 1
    )


def _program(table: Table) -> str:
    program = _PROGRAMS.get(table.names[0], SOME_TABLE)
    # PAML's MCMCtree counts in Gen too.
    is_stamped = any(line.startswith("[ID:") for line in table.comments) or "LnL" in table.names
    return SOME_TABLE if program == "MrBayes" and not is_stamped else program


def _steps(path: Path, rows: Rows) -> Ints:
    steps = np.where(rows.is_whole | (np.abs(rows.values[:, 0]) < 2**53), rows.values[:, 0], 0)
    for row in np.flatnonzero(rows.is_whole & ~((np.abs(steps) < 2**53) & (steps == np.round(steps))))[:1]:
        cause = f"{steps[row]:g} under {rows.names[0]} is not the number of a step."
        raise InputError(cause, MEND, path, rows.lines[row])
    return steps.astype(np.int64)


def read_table(path: Path) -> tuple[list[Trace], list[TreeLog]]:
    """A trace for each run in a phylogenetic log, and as many tree logs if a column holds trees."""
    table = Table(path)
    if any(re.search(r"\$(acc|[a-z]+_run\d)", name) for name in table.names):
        raise InputError(
            "This is MrBayes's record of moves, not its draws.", "Name the .p and .t files.", path
        )
    rows, program = table.rows(), _program(table)
    steps = _steps(path, rows)
    tree_column = next((column for column, cell in rows.words.items() if _TREE.match(cell)), None)
    left_out = table.note_on_words([column for column in rows.words if column != tree_column])
    columns = [column for column, name in enumerate(rows.names) if column and name != _REPLICATE]

    runs = [np.arange(len(steps))]
    if _REPLICATE in rows.names and rows.is_whole.any():
        replicates = np.nan_to_num(rows.values[:, rows.names.index(_REPLICATE)])
        replicates[~rows.is_whole] = replicates[rows.is_whole][-1]
        runs = [np.flatnonzero(replicates == each) for each in np.unique(replicates)]

    traces, trees = [], []
    for run in runs:
        kept, notes = table.lasting(rows, steps, run)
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
            shared = {
                name: getattr(trace, name) for name in ("path", "program", "steps", "notes", "is_finished")
            }
            trees.append(TreeLog(**shared, places=kept, texts=partial(table.column, tree_column)))
    return traces, trees
