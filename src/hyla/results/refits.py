"""The further runs that a check makes of a fit's model: of its prior, or without some of its rows."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

from hyla.core.arrays import Floats, Ints
from hyla.core.model import DensityModel, Model
from hyla.methods.registry import prepare
from hyla.posterior.run import Run
from hyla.posterior.verdict import Verdict
from hyla.results.observed.base import Observed
from hyla.results.trust import verdict_on

# Work is counted in arithmetic operations and not timed, so that a result is the same on every computer.
# Compiling a model, and the sampler's own part of a step, take about as long as the first two figures.
_COMPILING, _STEP = 5e8, 2000
_CHEAP = 6e10  # This is about half a minute on one core.


def sample_quietly(model: Model, **options: Any) -> Run:
    """Its notes, and what its program prints, would seem to be about the user's own run."""
    log = logging.getLogger("hyla")
    was_disabled, log.disabled = log.disabled, True
    try:
        with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stderr(nowhere):
            return prepare(model, quiet=True, **options).run().run
    finally:
        log.disabled = was_disabled


def sample_like(run: Run, model: Model, **options: Any) -> Run:
    """Sample a model with the seed and the settings that served for a run."""
    settings = run.origin.settings
    kept: dict[str, Any] = {
        name: settings[name] for name in ("adapt_delta", "max_treedepth", "init") if name in settings
    }
    # A run that needed a long warm-up needs it again. A prior has other coordinates, and so other starts.
    kept |= {"warmup": settings["warmup"]} if "warmup" in settings and run.origin.method == "nuts" else {}
    if options.get("prior_only"):
        kept.pop("init", None)
    elif isinstance(kept.get("init"), list):
        kept["init"] = kept["init"][0]
    found = sample_quietly(model, **{"seed": run.origin.seed} | kept | options)
    if not found.finished:
        raise KeyboardInterrupt
    return found


def is_cheap(run: Run, model: Model, count: int) -> bool:
    """Whether so many runs of a model, each as long as this one, would take under about half a minute."""
    if count * _COMPILING > _CHEAP or not isinstance(model, DensityModel):
        return False
    steps = float(run.column("n_leapfrog__").mean()) if "n_leapfrog__" in run.columns else 1
    operations = model.target_for(prior_only=False, grid=False).density("sampling", gradient=True).operations
    return count * (_COMPILING + run.runs * run.length * run.thin * steps * (operations + _STEP)) <= _CHEAP


class Refit(NamedTuple):
    log_likelihoods: Iterator[Floats]  # These are of the rows that were held out.
    verdict: Verdict


def _with_progress(folds: Sequence[Ints]) -> Iterator[Ints]:
    from rich.console import Console
    from rich.progress import track

    console = Console(file=sys.stderr)
    yield from track(folds, "Refitting", console=console, transient=True, disable=not console.is_terminal)


def refits(observed: Observed, folds: Sequence[Ints], threads: int | None) -> Iterator[Refit]:
    """Fit the model again without each set of rows."""
    run, length = observed.run, None
    if not verdict_on(run).converged:  # Otherwise each refit would go on to the greatest length, in vain.
        length = run.length - run.skipped
    for rows in _with_progress(folds):
        again = sample_like(run, observed.without(rows), draws=length, threads=threads)
        yield Refit(observed.with_run(again).log_likelihoods_of(rows), verdict_on(again))
