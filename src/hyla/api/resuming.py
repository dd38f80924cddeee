"""`resume`: go on with a stored run, or extend it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hyla.api.fit import Fit, fit_of
from hyla.api.options import checked
from hyla.api.rebuilding import model_in, refuse_includes
from hyla.api.recipe import sampler_of
from hyla.api.room import require_room_for
from hyla.api.session import Session, local_share
from hyla.core.arrays import Arrays
from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.core.interrupt import time_limit
from hyla.posterior.checkpoints import LATEST, read_checkpoint
from hyla.posterior.folder import RunFolder
from hyla.posterior.manifest import MANIFEST, TYPES, analyses_in, draws_file, folder_of, has_values, read_run
from hyla.posterior.run import Run
from hyla.runner.job import empty_run
from hyla.runner.lane import Lane, lanes_in, under


def in_turn(runs: Sequence[Callable[[], Fit]], max_time: float | None) -> Fit:
    """The analyses of one file, until one is stopped. The fit is the last, and lists the others."""
    with time_limit(max_time):
        fits = [runs[0]()]
        while fits[-1].finished and len(fits) < len(runs):
            fits.append(runs[len(fits)]())
    fits[-1].earlier = tuple(fits[:-1])
    return fits[-1]


def _extended(run: Run, options: Mapping[str, Any], path: Path) -> Plan:
    try:
        plan = Plan(**run.origin.settings["plan"])
    except (KeyError, TypeError):
        raise InputError(
            "The description of the run is damaged.", "Copy the whole run folder again.", path / MANIFEST
        ) from None
    own, other = ("generations", "draws") if run.taxa else ("draws", "generations")
    if other in options:
        raise InputError(f"The length of this run is not counted in {other}.", f"Give {own}.", path)
    if own not in options:
        return replace(plan, max_steps=max(options.get("cap", plan.max_steps), plan.steps))
    steps = options[own] if run.taxa else plan.tuning + options[own] * plan.thin
    if run.origin.method == "stones" and steps != plan.steps:
        remedy = "Resume it without a length; for longer stones, start a new run."
        raise InputError("Stepping stones cannot be extended.", remedy, path)
    if steps <= plan.tuning:
        raise InputError(f"The run tunes for {plan.tuning:,} generations.", "Give a larger total.", path)
    return replace(plan, steps=steps, max_steps=steps, cap="")


def _model_for(run: Run, sources: Mapping[str, str], options: Mapping[str, Any]) -> Any:
    if bool(run.origin.settings.get("is_function")) == callable(options.get("function")):
        return options.get("function") or model_in(run.origin, sources)
    if "function" in options:
        raise InputError("The run holds its own model.", "Leave function= out.")
    remedy = "In Python, give it again: hyla.resume(folder, function=...), with any gradient=."
    raise InputError("The run is of a Python function, which a folder does not hold.", remedy)


def _checkpoint(folder: RunFolder, run: Run) -> tuple[list[Lane], dict[str, int]]:
    """The lanes, and the widths of the arrays of draws."""

    def widths_in(state: Arrays) -> dict[str, int]:
        return {name: int(width) for name, width in under("widths", state).items()}

    def is_sound(state: Arrays) -> bool:
        lanes = lanes_in(state)
        return len(lanes) == run.runs and all(
            has_values(draws_file(folder.path, lane.run, name), TYPES[name], lane.step // run.thin * width)
            for lane in lanes
            for name, width in widths_in(state).items()
        )

    state = read_checkpoint(folder.path, is_sound, run.origin.version)
    if state is None:
        if run.length:
            remedy = "Resume the folder that the run itself wrote, as out= asks; or copy all of it again."
            raise InputError("The run has no checkpoint.", remedy, folder.path / LATEST)
        return [Lane(number) for number in range(run.runs)], {}
    if not np.isin(state.get("model", -1), folder.model_checksums).all():
        remedy = "Put the files back as they were. For another model, start a new run."
        raise InputError("The model's files have changed since the run began.", remedy, folder.path / "model")
    return lanes_in(state), widths_in(state)


def _go_on(folder: RunFolder, options: Mapping[str, Any]) -> Fit:
    (run, sources), path = read_run(folder.path), folder.path
    if "plan" not in run.origin.settings or not run.is_mcmc:
        raise InputError(
            "This result has no chains of Hyla's to go on with.",
            "Use hyla summary, or start a new run.",
            path,
        )
    refuse_includes(sources, path)
    plan, model = _extended(run, options, path), _model_for(run, sources, options)
    reached = run.length * run.thin
    if run.finished and (
        plan == Plan(**run.origin.settings["plan"])
        or reached <= plan.steps == plan.max_steps < reached + run.thin
    ):
        logging.getLogger("hyla").warning("%s is finished. To extend it, give a larger total length.", path)
        if run.taxa:
            from hyla.api.trees import write_tree_files

            with folder.writing():  # in case the run was killed while it wrote them
                write_tree_files(run, path, model.reports())
        return fit_of(run, lambda: sources, model)
    lanes, widths = _checkpoint(folder, run)
    if (furthest := max(lane.step for lane in lanes)) > plan.max_steps:
        count = (
            f"{furthest:,} generations" if run.taxa else f"{(furthest - plan.tuning) // plan.thin:,} draws"
        )
        raise InputError(
            f"The run already has {count}.", "Give a larger total; no draws are ever dropped.", path
        )
    origin = replace(run.origin, settings=run.origin.settings | {"plan": asdict(plan)})
    sampler = sampler_of(origin, model, options.get("gradient"))
    if sampler.variables != run.variables:
        remedy = f"Resume it with the same model, and with Hyla {origin.version}, which began it."
        raise InputError("The model no longer has the columns of the run.", remedy, path)
    require_room_for(sampler, path, local_share(options), furthest)
    empty = replace(empty_run(sampler, origin, run.outgroup), seconds=run.seconds, is_rooted=run.is_rooted)
    folder.rewind(empty, widths, [lane.step // plan.thin for lane in lanes])
    return Session(model, sampler, empty, lambda: sources, options, folder, lanes).run()


def go_on(path: Path, options: Mapping[str, Any]) -> Fit:
    read_run(path, with_draws=False)  # which says what is wrong before any lock is left there
    folder = RunFolder.reopen(path)
    try:
        return _go_on(folder, options)
    finally:
        folder.close()


def resume(folder: str | PathLike[str], **options: Any) -> Fit:
    """Go on from the last checkpoint, to the very draws that an unbroken run gives on the same computer.

    `draws` or `generations` extends the run to that total. The other options are `threads`, `mpi`,
    `executor`, `max_time` and `quiet`. A Python function is needed again, as `function`, with any `gradient`.
    """
    given, path = checked("resume", options), folder_of(folder)
    local_share(given)
    paths = [path] if (path / MANIFEST).is_file() else analyses_in(path) or [path]
    if len(paths) > 1 and "generations" in given:
        raise InputError(
            "The folder holds several analyses.", f"To extend one, name it, as in {paths[0]}.", path
        )
    return in_turn([partial(go_on, each, given) for each in paths], given.get("max_time"))
