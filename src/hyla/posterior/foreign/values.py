"""The traces of several runs as one array, with their columns gathered into variables."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.core.problem import Problem, shortened
from hyla.core.variable import Variable
from hyla.formats.logs.log import Trace
from hyla.posterior.export.mrbayes.indicators import as_held
from hyla.posterior.foreign.rows import common_rows, differences

# With more indices than these, which NumPy's arrays might not have, each column stands alone.
_ELEMENT = re.compile(r"([^\[\]]+)\[([1-9]\d{0,8}(?:,[1-9]\d{0,8}){0,31})\]")
# Whatever judges divergences also reads these, so where a file lacks them they are NaN.
_WITH_DIVERGENCES = ("energy__", "treedepth__")
# Half of one of four runs has about this many effective draws, if together they have enough to be trusted.
_EFFECTIVE_IN_A_HALF, _MOST_ERRORS, _FEWEST_COMPARED = 50, 5, 10


@dataclass(frozen=True)
class Values:
    variables: tuple[Variable, ...]
    table: Floats  # It is shaped (run, draw, column).
    steps: Ints  # It is shaped (run, draw).
    warmup: int  # This counts draws, and not steps.
    notes: list[str]
    problems: Sequence[Problem] = ()


def _gathered(names: Sequence[str]) -> list[Variable]:
    """Columns such as theta[1,2] make one variable if all its elements are there."""
    groups: dict[str, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for name in names:
        found = _ELEMENT.fullmatch(name)
        groups[found[1] if found else name][name] = tuple(map(int, found[2].split(","))) if found else ()
    variables: list[Variable] = []
    for stem, elements in groups.items():
        shape = tuple(map(max, zip(*elements.values(), strict=False)))
        is_whole = set(map(len, elements.values())) == {len(shape)} and math.prod(shape) == len(elements)
        variables += [Variable(stem, shape)] if is_whole else map(Variable, elements)
    return variables


def _variables(trace: Trace) -> tuple[Variable, ...]:
    """A log does not say which columns are free to move, so a constant one is no failure."""
    variables = list(trace.variables or _gathered(trace.names))
    if "divergent__" in trace.names:
        variables += [Variable(name) for name in _WITH_DIVERGENCES if name not in trace.names]
    return tuple(
        replace(each, role="sampler" if each.name.endswith("__") and each.name != "lp__" else "derived")
        for each in variables
    )


def _check_columns(trace: Trace, first: Trace) -> None:
    if found := differences(*({name: name for name in each.names} for each in (trace, first))):
        cause = f"The columns differ from those of {first.path.name}: this file {found}."
        remedy = "Name only runs of one model; load others separately."
        raise InputError(cause, remedy, trace.path, trace.line)


def _without_warmup(trace: Trace) -> Trace:
    if trace.warmup >= len(trace.steps):
        remedy = "Wait, or leave this file out."
        raise InputError("The chain has not finished its warm-up.", remedy, trace.path)
    return replace(trace, values=trace.values[trace.warmup :], steps=trace.steps[trace.warmup :], warmup=0)


@np.errstate(all="ignore")
def _changes_past_the_cut(traces: Sequence[Trace], chosen: Sequence[Ints]) -> list[Problem]:
    """A run that is cut to the length of a shorter one must not have gone elsewhere in the dropped part."""
    for trace, rows in zip(traces, chosen, strict=True):
        kept, dropped = trace.values[rows[len(rows) // 2] : rows[-1] + 1], trace.values[rows[-1] + 1 :]
        if min(len(kept), len(dropped)) < _FEWEST_COMPARED:
            continue
        shifts = np.nan_to_num(np.abs(dropped.mean(0) - kept.mean(0)) / kept.std(0), posinf=0)
        shifts[[name.endswith("__") for name in trace.names]] = 0
        effective = max(_EFFECTIVE_IN_A_HALF * min(len(dropped) / len(kept), 1), 1)
        if shifts.size and shifts.max() > _MOST_ERRORS * math.sqrt(1 / effective + 1 / _EFFECTIVE_IN_A_HALF):
            name = shortened(trace.names[shifts.argmax()])
            change = f"{name} moves by {shifts.max():.1f} SDs"
            cause = f"{trace.path.name} is longer than the other runs, and past their end {change}"
            return [Problem(cause, "run the others as long as that one", "setting")]
    return []


def stack_values(traces: Sequence[Trace]) -> Values:
    notes = []
    for trace in traces[1:]:
        _check_columns(trace, traces[0])
    layouts = {(trace.warmup, trace.interval) for trace in traces}
    if len(layouts) > 1 and any(trace.warmup for trace in traces):
        traces = list(map(_without_warmup, traces))
        notes.append("The chains saved different warm-ups, so those were left out.")
    chosen, cuts = common_rows(traces, "draw")
    variables = _variables(traces[0])
    names = (name for each in variables for name in each.column_names())
    columns = {name: place for place, name in enumerate(names)}
    table = np.full((len(traces), len(chosen[0]), len(columns)), np.nan)
    for own, trace, rows in zip(table, traces, chosen, strict=True):
        own[:, [columns[name] for name in trace.names]] = trace.values[rows]
    if traces[0].program == "MrBayes":
        for name, column in columns.items():
            table[..., column] = as_held(name, table[..., column])
    steps = np.array([trace.steps[rows] for trace, rows in zip(traces, chosen, strict=True)])
    problems = _changes_past_the_cut(traces, chosen)
    return Values(variables, table, steps, traces[0].warmup, notes + cuts, problems)
