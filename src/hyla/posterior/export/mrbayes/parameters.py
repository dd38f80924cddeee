"""The `.p` files, and what `sump` makes of them: `.pstat`, `.lstat` and `.mstat`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.posterior.export.mrbayes.indicators import as_written, is_indicator, is_whole, model_table
from hyla.posterior.export.mrbayes.names import heading
from hyla.posterior.export.mrbayes.numerals import BATCH, joined, rounded, scientific, table_row
from hyla.posterior.export.mrbayes.output import Output
from hyla.posterior.export.mrbayes.statistics import Moments, effective_size, log_mean_exp, summarise
from hyla.posterior.run import Run

# The names of more columns, and a function from a run's number (from 0) to a row for each of its draws.
Extra: TypeAlias = tuple[Sequence[str], Callable[[int], Iterable[NDArray[np.floating[Any]]]]]

# Of the extra columns, about this many numbers (100 MB) are held for medians, intervals and ESS.
_MOST_HELD = 12_500_000
_FEWEST_DRAWS_HELD = 100


class _ColumnSample:
    """Some columns of one run: the moments of all its kept draws, and one draw in every `stride`."""

    def __init__(self, run: Run, columns: int, stride: int = 1) -> None:
        self._held = np.arange(run.skipped, run.length, stride)
        self._skipped = run.skipped
        self.sample = np.empty((len(self._held), columns))
        self.moments = Moments()

    def add(self, start: int, draws: Floats) -> None:
        draws = rounded(draws)
        self.moments.add(draws[max(self._skipped - start, 0) :])
        first, last = np.searchsorted(self._held, [start, start + len(draws)])
        self.sample[first:last] = draws[self._held[first:last] - start]


def write_parameters(run: Run, output: Output, extra: Extra | None) -> None:
    names = run.summarised_names
    extra_names, extra_rows = extra or ((), None)
    summarised = [name for name in names if name not in ("LnL", "LnPr") and not is_indicator(name)]
    most_draws = max(_MOST_HELD // max(run.runs * len(extra_names), 1), _FEWEST_DRAWS_HELD)
    stride = max(-(-(run.length - run.skipped) // most_draws), 1)
    extras = []
    for number in range(run.runs):
        values, columns = run.draws["values"][number], [run.columns[name] for name in names]
        extras.append(_ColumnSample(run, len(extra_names), stride))
        rows = iter(extra_rows(number)) if extra_rows else None
        with output.open(output.of_run(number) + ".p") as file:
            file.write(table_row(["Gen", *map(heading, [*names, *extra_names])]) + "\n")
            step = max(BATCH // (len(names) + len(extra_names) + 1), 1)
            for start in range(0, run.length, step):
                batch = values[start : start + step, columns]
                more = _next_rows(rows, len(batch), len(extra_names))
                if output.has_summaries:
                    extras[-1].add(start, more)
                for draw, line in enumerate(_lines(names, batch, more), start + 1):
                    file.write(f"{draw * run.thin}{line}\n")
    if not output.has_summaries:
        return

    last = ["minESS", "avgESS", "PSRF"] if run.runs > 1 else ["ESS"]
    table = [table_row(["Parameter", "Mean", "Variance", "Lower", "Upper", "Median", *last])]
    group = max(_MOST_HELD // 4 // (run.runs * run.length), 1)
    for start in range(0, len(summarised), group):
        own = summarised[start : start + group]
        samples = [_ColumnSample(run, len(own)) for _ in range(run.runs)]
        for sample, values in zip(samples, run.draws["values"], strict=True):
            sample.add(0, values[:, [run.columns[name] for name in own]])
        table += _summaries(own, samples, output)
    output.write(".pstat", [*table, *_summaries(extra_names, extras, output)])
    if "LnL" in names:
        output.write(".lstat", _likelihood_table(rounded(run.column("LnL"))))
    if indicators := {heading(name): run.column(name) for name in names if is_indicator(name)}:
        output.write(".mstat", model_table(indicators, run.runs))


def _next_rows(rows: Iterator[NDArray[np.floating[Any]]] | None, count: int, width: int) -> Floats:
    """Each is copied as it comes, since the caller may fill one buffer again and again."""
    if rows is None:
        return np.empty((count, 0))
    return np.array([np.array(row, float) for row in islice(rows, count)]).reshape(count, width)


def _lines(names: Sequence[str], values: Floats, more: Floats) -> list[str]:
    fields = scientific(np.hstack([values, more]))
    for column, name in enumerate(names):
        if is_whole(name):
            fields[:, column] = as_written(name, values[:, column]).astype(int).astype(fields.dtype)
    return joined(np.array(b"\t"), fields)


def _summaries(names: Sequence[str], runs: Sequence[_ColumnSample], output: Output) -> Iterator[str]:
    # A few columns at a time, since sorting and transforming take several copies.
    step = max(BATCH // len(runs[0].sample), 1)
    for start in range(0, len(names), step):
        columns = slice(start, start + step)
        samples = [run.sample[:, columns] for run in runs]
        found = summarise(samples, output.has_hpd, [run.moments[columns] for run in runs])
        sizes = np.array([effective_size(sample) for sample in samples])
        last = [sizes.min(0), sizes.mean(0), found.psrf] if len(runs) > 1 else [sizes[0]]
        rows = np.transpose([found.mean, found.variance, found.lower, found.upper, found.median, *last])
        for name, row in zip(names[columns], rows.tolist(), strict=True):
            yield table_row([heading(name), *row])


def _likelihood_table(logs: Floats) -> list[str]:
    """Logs of the arithmetic and harmonic means of the likelihood. No value is too extreme to count."""
    rows: list[list[str | int | float]] = [["run", "arithmetic_mean", "harmonic_mean", "values_discarded"]]
    labelled = [(str(number), run) for number, run in enumerate(logs, 1)] + [("all", logs)]
    rows += ([label, log_mean_exp(part), -log_mean_exp(-part), "no"] for label, part in labelled)
    return [table_row(row) for row in rows] if len(logs) > 1 else [table_row(row[1:]) for row in rows[:2]]
