"""The notes that say which lines of a table were not used."""

import logging
from collections.abc import Sequence
from itertools import groupby
from textwrap import shorten

from hyla.core.problem import joined
from hyla.formats.layout import Layout, as_headings

_log = logging.getLogger("hyla")


def lines_named(lines: Sequence[int]) -> str:
    """Such as "lines 2, 5-9 and 14"."""
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda each: each[1] - each[0])]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    noun = "line" if len(lines) == 1 else "lines"
    return f"{noun} {joined(spans)}"


def note_lines(file: str, lines: Sequence[int], reason: str) -> None:
    if lines:
        _log.warning("%s: passed over %s, %s.", file, lines_named(lines), reason)


def note_layout(layout: Layout) -> None:
    if layout.sheet:
        _log.warning("%s: read the sheet %r, and no other.", layout.file, layout.sheet)
    if layout.has_row_names:
        _log.warning("%s: the first column has no heading, so it holds row names, as in R.", layout.file)
    for rows, place in ((layout.above, "above the header"), (layout.below, "below the table")):
        if rows:
            start = shorten(" ".join(as_headings(rows[0][1])), 60, placeholder="...")
            note_lines(layout.file, [line for line, _ in rows], f"{place} ({start!r})")
