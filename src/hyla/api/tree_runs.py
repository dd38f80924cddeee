"""Preparing the analyses of a tree model."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from hyla.api.fit import Fit
from hyla.api.record import Prepared, Record
from hyla.api.resuming import go_on, in_turn
from hyla.api.room import require_room_for
from hyla.api.session import Session, local_share
from hyla.core import clock
from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.posterior.folder import RunFolder
from hyla.posterior.manifest import MANIFEST, analyses_in, read_run
from hyla.posterior.presentation import counted
from hyla.runner.job import empty_run

_OWN = ("runs", "chains", "generations", "samplefreq", "temp", "burnin", "prior_only", "stones")
# The options that a run keeps for good, and their names in its plan.
_KEPT = {"runs": "runs", "chains": "heats", "samplefreq": "thin", "temp": "temp"}

_log = logging.getLogger("hyla")


def continues(model: Any, folder: Path) -> bool:
    """Whether the folder holds a run of this model and data."""
    first = next(iter(analyses_in(folder)), folder)
    try:
        return bool(
            read_run(first, with_draws=False)[0].origin.settings.get("fingerprint")
            == model.analyses[0].fingerprint
        )
    except InputError:
        return False


def _appending(model: Any, record: Record, plan: Plan, out: Path) -> Callable[[], Fit]:
    """MrBayes's `append=yes`: the same run goes on, to `ngen` in all."""
    earlier = read_run(out, with_draws=False)[0].origin
    same = earlier.method == record.method and earlier.prior_only == record.origin.prior_only
    if not (same and earlier.settings.get("fingerprint") == model.fingerprint):
        cause = "'append=yes' cannot go on with this run, which is of other data or another model."
        raise InputError(cause, "Name a new folder, or restore the file.", out)
    asked = {**asdict(model.run_options), **record.options}
    changed = [
        name for name, own in _KEPT.items() if asked[name] not in (None, earlier.settings["plan"][own])
    ]
    _log.warning(
        "'append=yes' goes on with %s%s.", out, f", which keeps its own {', '.join(changed)}" * bool(changed)
    )
    options = {name: value for name, value in record.options.items() if name not in _OWN}
    if asked["generations"] and record.method == "trees":
        is_capped = plan.steps < plan.max_steps
        options["cap" if is_capped else "generations"] = plan.max_steps
    return partial(go_on, out, options)


def _with_plan(description: str, model: Any, sampler: Any) -> str:
    plan, width = sampler.plan, len(description) - len(description.partition(":")[2].lstrip())
    length = f"{plan.max_steps:,} generations"
    length = f"until converged, up to {length}" if plan.steps < plan.max_steps else length
    end = f"{sampler.stones.count} stepping stones" if sampler.stones else f"{plan.burnin:.0%} burn-in"
    lines = {
        "Run:": f"{counted(plan.runs, 'run')} of {counted(plan.heats, 'chain')}, {length}, a draw every "
        f"{plan.thin:,}, {end}"
    }
    if reports := sorted({name for subset in model.subsets for name in subset.reports}):
        lines["Reports:"] = ", ".join(reports)
    return "\n".join([description, *(f"{title:{width}}{text}" for title, text in lines.items())])


def _prepare_one(model: Any, options: Mapping[str, Any]) -> tuple[str, Callable[[], Fit], RunFolder | None]:
    """The description, the run, and its folder if that is new."""
    record = Record(
        "trees", {**options, "seed": model.seed if options.get("seed") is None else options["seed"]}
    )
    with clock.compiling.running():
        sampler = model.sampler(**{name: record.options[name] for name in _OWN if name in record.options})
    if sampler.target.prior_only:  # a MrBayes block can ask for it too
        record.options["prior_only"] = True
    record.method = "stones" if sampler.stones else "trees"
    record.begin(model.name, model.describe(), model.sources)
    origin, out, share = record.origin, record.out, local_share(record.options)
    description = _with_plan(origin.description, model, sampler)
    if model.appends and out and (out / MANIFEST).is_file():
        return description, _appending(model, record, sampler.plan, out), None
    if model.appends:
        _log.warning(
            "'append=yes' finds no earlier run of Hyla's, so this one starts afresh; MrBayes's own "
            "cannot be continued."
        )
    if sampler.target.layout:
        from hyla.phylo.dating.signal import check_dates

        record.note(*check_dates(sampler.target))
    origin.settings.update(model.settings(), plan=asdict(sampler.plan))
    origin.settings.update({"stone_path": asdict(sampler.stones)} if sampler.stones else {})
    empty = replace(
        empty_run(sampler, origin, model.outgroup),
        seconds=record.seconds,
        is_rooted=bool(sampler.target.layout),
    )
    folder = RunFolder(out, model.sources(), empty) if out else None
    require_room_for(sampler, out, share)
    return (
        description,
        Session(model, sampler, empty, model.sources, record.options, folder).run,
        folder,
    )


def prepare_trees(model: Any, options: Mapping[str, Any]) -> Prepared:
    """Several commands of one file run in turn, each into a subfolder."""
    models, out = model.analyses, options.get("out")
    if len(models) == 1:
        description, run, _ = _prepare_one(model, options)
        return Prepared(description, lambda: None, run)
    if out and not (model.appends and analyses_in(Path(out))):
        RunFolder.check_place(Path(out))
    places = [out and Path(out) / f"analysis{number}" for number in range(1, len(models) + 1)]
    descriptions, runs, folders = zip(
        *(_prepare_one(one, {**options, "out": place}) for one, place in zip(models, places, strict=True)),
        strict=True,
    )

    def run_all() -> Fit:
        try:
            for folder in filter(None, reversed(folders)):  # so that a resume finds those not yet begun
                folder.create()
            return in_turn(runs, options.get("max_time"))
        finally:
            for folder in filter(None, folders):
                folder.close()

    text = "\n\n".join(f"Analysis {number}\n{each}" for number, each in enumerate(descriptions, 1))
    return Prepared(text, lambda: None, run_all)
