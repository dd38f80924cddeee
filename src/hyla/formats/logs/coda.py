"""CODA, from JAGS or BUGS: a file for each chain, and an index of each quantity's lines in it."""

import math
import re
from array import array
from functools import reduce
from pathlib import Path

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formats.lines import numbered_lines
from hyla.formats.logs.log import MEND, Trace, listed

INDEX_LINE = re.compile(r'\s*"?([A-Za-z][^"\t]*?)"?(?<!\s)\s+(\d{1,15})\s+(\d{1,15})\s*')
CHAIN_LINE = re.compile(r"\s*(\d{1,15})\s+([-+]?(?:\d++\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?[Ii]nf|NA|NaN)\s*")


def _read_index(path: Path) -> dict[str, slice]:
    spans = {}
    for line, text in numbered_lines(path):
        if not text.strip():
            continue
        found = INDEX_LINE.fullmatch(text)
        if not found or not 0 < int(found[2]) <= int(found[3]):
            cause = "A line of a CODA index should be a name, its first line and its last."
            raise InputError(cause, MEND, path, line)
        spans[found[1]] = slice(int(found[2]) - 1, int(found[3]))
    if sum(span.stop - span.start for span in spans.values()) > max(span.stop for span in spans.values()):
        raise InputError("The index gives some lines to several quantities.", "Copy the file again.", path)
    return spans


def _read_chain(path: Path, length: int) -> Floats:
    """A step and a value for each line."""
    numbers = array("d")
    for line, text in numbered_lines(path):
        found = CHAIN_LINE.fullmatch(text)
        if not text.strip() or (text[-1] != "\n" and not (found and len(numbers) // 2 + 1 == length)):
            continue
        if not found:
            raise InputError("A line of a CODA chain should be a step and a number.", MEND, path, line)
        numbers.extend((int(found[1]), math.nan if found[2] == "NA" else float(found[2])))
    return np.frombuffer(numbers).reshape(-1, 2)


def read_coda(index: Path, paths: list[Path]) -> list[Trace]:
    spans = _read_index(index)
    length = max(span.stop for span in spans.values())
    chains = {path: _read_chain(path, length) for path in paths}
    other_index = f"Name the index that was written with it, if that is not {index.name}."
    for path, chain in chains.items():
        if len(chain) > length:
            cause = f"The chain has more than the index's {length:,} lines."
            raise InputError(cause, other_index, path, length + 1)

    # The quantities follow one another, so a file that is cut short lacks whole quantities.
    shortest, notes = min(paths, key=lambda path: len(chains[path])), []
    lost = [name for name, span in spans.items() if span.stop > len(chains[shortest])]
    if len(lost) == len(spans):
        cause = "The chain ends before its first quantity does."
        remedy = "Wait until it is written, or copy it again."
        raise InputError(cause, remedy, shortest, len(chains[shortest]))
    if lost:
        notes.append(f"{shortest.name} is cut short, which leaves out {listed(lost)}.")
    spans = {name: span for name, span in spans.items() if span.stop <= len(chains[shortest])}

    traces = []
    for path, chain in chains.items():
        for name, span in spans.items():
            for turn in np.flatnonzero(np.diff(chain[span, 0]) <= 0)[:1].tolist():
                raise InputError(f"The steps of {name} go back.", other_index, path, span.start + turn + 2)
        steps = reduce(np.intersect1d, (chain[span, 0] for span in spans.values()))
        if not steps.size:
            cause = "The quantities were monitored at different steps, and share none."
            raise InputError(cause, "Monitor them together, or write them to separate files.", path)
        if steps.size < max(span.stop - span.start for span in spans.values()):
            notes.append(
                f"The quantities were monitored at different steps; the {steps.size:,} they share count."
            )
        columns = [chain[span, 1][np.searchsorted(chain[span, 0], steps)] for span in spans.values()]
        trace = Trace(
            path=path,
            program="JAGS",
            steps=steps.astype(np.int64),
            notes=notes,
            is_finished=not lost,
            names=list(spans),
            values=np.column_stack(columns),
        )
        traces.append(trace)
    return traces
