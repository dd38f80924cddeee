"""From other programs' files to a run."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.errors import InputError
from hyla.core.problem import Problem
from hyla.core.variable import Variable
from hyla.core.version import __version__
from hyla.formats.logs.arviz import read_arviz
from hyla.formats.logs.cmdstan import read_cmdstan
from hyla.formats.logs.coda import read_coda
from hyla.formats.logs.kinds import Kind
from hyla.formats.logs.log import UNKNOWN_PROGRAMS, Log, Trace, TreeLog, counted, listed
from hyla.formats.logs.table import read_table
from hyla.formats.logs.tree_file import read_tree_file
from hyla.posterior.export.mrbayes.indicators import PROTEIN_MODELS
from hyla.posterior.foreign.files import analysis_of, find_logs, name_of, natural_order
from hyla.posterior.foreign.trees import Trees, stack_trees
from hyla.posterior.foreign.values import Values, stack_values
from hyla.posterior.run import Origin, Run

# It is told the name of a stage, how much of that is done, and how much there is.
Report: TypeAlias = Callable[[str, float, float], None]

_BURNIN = 0.25  # This is MrBayes's default.
_WITH_OWN_WARMUP = ("CmdStan", "JAGS", "ArviZ")


def _read_coda(files: dict[Path, Kind]) -> list[Trace]:
    indexes = [path for path, kind in files.items() if kind is Kind.CODA_INDEX]
    chains: dict[Path, list[Path]] = {index: [] for index in indexes}
    for path in (path for path, kind in files.items() if kind is Kind.CODA_CHAIN):
        stem = path.parent, analysis_of(path)
        own = (each for each in indexes if (each.parent, analysis_of(each)) == stem)
        if not (index := indexes[0] if len(indexes) == 1 else next(own, None)):
            remedy = "Name its index too, such as CODAindex.txt."
            raise InputError("This CODA chain has no index.", remedy, path)
        chains[index].append(path)
    for index in (index for index, paths in chains.items() if not paths):
        raise InputError("This CODA index has no chains.", "Name them too, such as CODAchain1.txt.", index)
    return [trace for index, paths in chains.items() for trace in read_coda(index, paths)]


def _read_logs(files: dict[Path, Kind], report: Report) -> tuple[list[Trace], list[TreeLog]]:
    traces = _read_coda(files)
    trees: list[TreeLog] = []
    spare_traces: list[Trace] = []
    spare_trees: list[TreeLog] = []
    for done, (path, kind) in enumerate(files.items()):
        report("Reading files", done, len(files))
        if kind is Kind.TABLE:
            # RevBayes can log trees among its parameters, and logs the likelihood beside its trees.
            own_traces, own_trees = read_table(path)
            is_for_trees = bool(own_trees) and path.suffix != ".log"
            (spare_traces if is_for_trees else traces).extend(own_traces)
            (trees if is_for_trees else spare_trees).extend(own_trees)
        elif kind in (Kind.NEXUS, Kind.NEWICK):
            trees += read_tree_file(path, kind is Kind.NEXUS)
        elif kind is Kind.CMDSTAN:
            traces += read_cmdstan(path)
        elif kind in (Kind.NETCDF, Kind.JSON):
            traces += read_arviz(path, kind is Kind.JSON)
    return traces or spare_traces, trees or spare_trees


def _without_joined_copies(files: dict[Path, Kind]) -> dict[Path, Kind]:
    """Beside x_run_1.log and x_run_2.log, RevBayes writes the same draws again to x.log."""
    copies = {path for path in files if path.with_stem(f"{path.stem}_run_1") in files}
    return {path: kind for path, kind in files.items() if not (kind is Kind.TABLE and path in copies)}


def _program(traces: Sequence[Trace], trees: Sequence[TreeLog]) -> str:
    logs: list[Log] = [*traces, *trees]
    first = next((log for log in logs if log.program not in UNKNOWN_PROGRAMS), logs[0])
    for log in logs:
        is_bare = log.program in UNKNOWN_PROGRAMS and first.program not in _WITH_OWN_WARMUP
        if log.program != first.program and not is_bare:
            cause = f"This is {log.program} output, but {first.path.name} is {first.program} output."
            raise InputError(cause, "Name the files of one analysis; load others separately.", log.path)
    return first.program


def _paired(traces: Sequence[Trace], trees: list[TreeLog]) -> tuple[list[TreeLog], list[str]]:
    """The tree logs in the order of the traces: by name, or else in the order of their names."""
    if not (traces and trees):
        return trees, []
    if len(traces) != len(trees):
        names = [listed([log.path.name for log in logs]) for logs in (traces, trees)]
        cause = (
            f"There are parameters of {counted(len(traces), 'run')} ({names[0]}), "
            f"but trees of {len(trees)} ({names[1]})."
        )
        raise InputError(cause, "Name one file of each kind for every run, or files of one kind only.")
    by_name = sorted(range(len(traces)), key=lambda run: natural_order(traces[run].path.with_suffix("")))
    ordered = sorted(trees, key=lambda log: natural_order(log.path.with_suffix("")))
    trees = [ordered[rank] for rank in np.argsort(by_name)]
    strangers = [
        f"{trace.path.name} with {log.path.name}"
        for trace, log in zip(traces, trees, strict=True)
        if not log.path.name.startswith(analysis_of(trace.path))
    ]
    notes = [f"Files with unlike names were taken as one run: {listed(strangers)}."] if strangers else []
    return trees, notes


def _tree_lengths(trees: Trees) -> Values:
    """The one trace that trees give by themselves."""
    totals = trees.lengths.sum(2, dtype=float, keepdims=True)
    if np.isnan(totals).any():
        return Values((), totals[..., :0], trees.steps, 0, [])
    return Values((Variable("TL", role="derived"),), totals, trees.steps, 0, [])


def _copies(values: Values, logs: Sequence[Log]) -> list[Problem]:
    first = values.table[0]
    is_varied = first.size and (first != first[0])[:, np.isfinite(first[0])].any()
    by_ending: dict[bytes, int] = {}
    for other, draws in enumerate(values.table if is_varied else ()):
        one = by_ending.setdefault(draws[-10:].tobytes(), other)
        if one != other and np.array_equal(values.table[one], draws, equal_nan=True):
            runs = f"Runs {one + 1} and {other + 1} ({logs[other].path.name})"
            cause = f"{runs} have the same draws, so their agreement shows nothing"
            return [Problem(cause, "leave one out, or run them with different seeds")]
    return []


def _signs_of_stepping_stones(path: Path, program: str) -> list[str]:
    if program != "MrBayes" or not (stones := path.with_name(f"{analysis_of(path)}.ss")).is_file():
        return []
    return [
        f"{stones.name} shows that these files are from stepping stones, whose draws move from the posterior "
        "to the prior: summarise a run of mcmc instead."
    ]


def read_foreign(paths: Sequence[Path], report: Report) -> Run:
    files, notes = find_logs(paths)
    files = _without_joined_copies(files)
    traces, tree_logs = _read_logs(files, report)
    program = _program(traces, tree_logs)
    tree_logs, pairing = _paired(traces, tree_logs)
    logs: list[Log] = [*traces, *tree_logs]

    values = stack_values(traces) if traces else None
    trees = stack_trees(tree_logs, lambda *done: report("Reading trees", *done)) if tree_logs else None
    draws: Arrays = {}
    if trees:
        values = values or _tree_lengths(trees)
        draws = {"parents": trees.parents, "lengths": trees.lengths, "tree_steps": trees.steps[..., None]}
    assert values
    notes += [*pairing, *(note for log in logs for note in log.notes), *values.notes]
    notes += trees.notes if trees else ()
    settings = {"program": program} | (traces[0].settings if traces else {})
    if problems := [*_copies(values, traces or tree_logs), *values.problems]:
        settings["problems"] = list(map(list, problems))
    if program == "MrBayes":
        settings["aamodels"] = PROTEIN_MODELS
    description = f"{program} output: {listed([path.name for path in files], 8)}."
    thin = int(np.median(np.diff(values.steps[0]))) if values.steps.shape[1] > 1 else 1
    return Run(
        values.variables,
        {"values": values.table, "steps": values.steps[..., None]} | draws,
        Origin(
            "foreign", name_of(list(files)) or program, description, settings=settings, version=__version__
        ),
        finished=all(log.is_finished for log in logs),
        thin=thin,
        tuning=values.warmup * thin,
        burnin=0.0 if program in _WITH_OWN_WARMUP else _BURNIN,
        taxa=trees.taxa if trees else (),
        is_rooted=bool(trees and trees.is_rooted),
        problems=_signs_of_stepping_stones(logs[0].path, program),
        notes=list(dict.fromkeys(notes)),
    )
