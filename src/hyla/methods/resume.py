"""Going on with a stored run, or extending it."""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.core.model import Model
from hyla.methods.function_model import FunctionModel
from hyla.methods.mcmc import McmcMethod
from hyla.methods.method import CpuTimer, Method
from hyla.methods.models import refuse_includes, stored_model
from hyla.methods.outcome import Outcome
from hyla.methods.resources import require_space_for
from hyla.methods.session import Session
from hyla.posterior.run import Origin, Run
from hyla.posterior.storage.checkpoints import LATEST, LAYOUT, read_checkpoint
from hyla.posterior.storage.folder import RunFolder
from hyla.posterior.storage.manifest import MANIFEST, TYPES, draws_file, has_values, last_draws, read_run
from hyla.runner.job import empty_run
from hyla.runner.retuning import retuned
from hyla.runner.state import states_in, under

_RETUNED = (
    "Another release's sampler began this run. Its draws are kept; each chain starts from its last draw "
    "and is tuned again, so the later draws differ from those of an unbroken run."
)


def _stored_plan(run: Run, path: Path) -> Plan:
    try:
        return Plan(**run.origin.settings["plan"])
    except (KeyError, TypeError):
        remedy = "Copy the whole run folder again."
        raise InputError("The description of the run is damaged.", remedy, path / MANIFEST) from None


def _extended(method: McmcMethod, plan: Plan, options: Mapping[str, Any], path: Path) -> Plan:
    unit = method.length_option
    for other in options.keys() & {"draws", "generations"} - {unit}:
        raise InputError(f"The length of this run is not counted in {other}.", f"Give {unit}.", path)
    if unit not in options:
        return replace(plan, max_steps=max(options.get("cap", plan.max_steps), plan.steps))
    steps = method.steps_for(options[unit], plan)
    if plan.keeps_tuning and steps != plan.steps:
        remedy = "Resume it without a length; for longer stones, start a new run."
        raise InputError("Stepping stones cannot be extended.", remedy, path)
    if steps <= plan.tuning:
        raise InputError(f"The run tunes for {plan.tuning:,} generations.", "Give a larger total.", path)
    return replace(plan, steps=steps, max_steps=steps, cap="")


def _model_for(origin: Origin, sources: Mapping[str, str], options: Mapping[str, Any]) -> Model:
    if origin.model == "function" and callable(options.get("function")):
        return FunctionModel(options["function"], {**options, "init": origin.settings.get("init")})
    model = stored_model(origin, sources)
    for name in options.keys() & {"function", "gradient"}:
        raise InputError("The run holds its own model.", f"Leave {name}= out.")
    return model


def _widths_in(checkpoint: Arrays) -> dict[str, int]:
    return {name: int(width) for name, width in under("widths", checkpoint).items()}


def _checkpoint(folder: RunFolder, run: Run) -> Arrays | None:
    """The latest checkpoint, or None if it is of another layout or the run has not begun."""

    def is_sound(checkpoint: Arrays) -> bool:
        states = states_in(checkpoint)
        return len(states) == run.runs and all(
            has_values(draws_file(folder.path, state.run, name), TYPES[name], state.step // run.thin * width)
            for state in states
            for name, width in _widths_in(checkpoint).items()
        )

    checkpoint = read_checkpoint(folder.path, is_sound)
    if checkpoint is None and run.length:
        remedy = "Resume the folder that the run itself wrote, as out= asks; or copy all of it again."
        raise InputError("The run has no checkpoint.", remedy, folder.path / LATEST)
    if checkpoint and not np.isin(checkpoint.get("model", -1), folder.model_checksums).all():
        remedy = "Put the files back as they were. For another model, start a new run."
        raise InputError("The model's files have changed since the run began.", remedy, folder.path / "model")
    return checkpoint if checkpoint and checkpoint["layout"] == LAYOUT else None


def _go_on(method: McmcMethod, folder: RunFolder, options: Mapping[str, Any]) -> Outcome:
    (run, sources), path = read_run(folder.path), folder.path
    refuse_includes(sources, path)
    stored = _stored_plan(run, path)
    plan, model = _extended(method, stored, options, path), _model_for(run.origin, sources, options)
    reached = run.length * run.thin
    if run.finished and (plan == stored or reached <= plan.steps == plan.max_steps < reached + run.thin):
        logging.getLogger("hyla").warning("%s is finished. To extend it, give a larger total length.", path)
        with folder.writing():  # The run may have been killed while it wrote them.
            method.write_files(outcome := Outcome.of(run, model), path)
        return outcome
    if checkpoint := _checkpoint(folder, run):
        steps, widths = checkpoint["steps"].tolist(), _widths_in(checkpoint)
    else:
        lengths, draws = last_draws(path)
        steps = [length * plan.thin for length in lengths]
        widths = {name: len(row) for draw in draws for name, row in draw.items()}
        if max(steps) > plan.tuning:  # A chain that started again would lose its draws.
            plan = replace(plan, restarts=0)
    if (furthest := max(steps)) > plan.max_steps:
        cause = f"The run already has {method.length_of(furthest, plan):,} {method.length_option}."
        raise InputError(cause, "Give a larger total; no draws are ever dropped.", path)
    origin = replace(run.origin, settings=run.origin.settings | {"plan": asdict(plan)})
    sampler = method.sampler(origin, model)
    if sampler.variables != run.variables:
        remedy = f"Resume it with the same model, and with Hyla {origin.version}, which began it."
        raise InputError("The model no longer has the columns of the run.", remedy, path)
    require_space_for(sampler, options, path, furthest)
    timer = CpuTimer(run.seconds | {"compile": run.seconds.get("compile", 0.0) + model.build_seconds})
    if not checkpoint and furthest:
        logging.getLogger("hyla").warning(_RETUNED)
        origin.settings["notes"] = list(dict.fromkeys([*origin.settings.get("notes", ()), _RETUNED]))
    states = (
        states_in(checkpoint)
        if checkpoint
        else retuned(sampler, origin.seed, steps, draws, options.get("threads"))
    )
    empty = replace(empty_run(sampler, origin, run.outgroup), seconds=timer(), is_rooted=run.is_rooted)
    folder.rewind(empty, widths, [step // plan.thin for step in steps])
    return Session(method, model, sampler, empty, options, folder, states).run()


def go_on(method: Method | None, path: Path, options: Mapping[str, Any]) -> Outcome:
    if not isinstance(method, McmcMethod):
        remedy = "Use hyla summary, or start a new run."
        raise InputError("This result has no chains of Hyla's to go on with.", remedy, path)
    with closing(RunFolder.reopen(path)) as folder:
        return _go_on(method, folder, options)
