"""One sitting of a run with chains, from its start or from a checkpoint, up to its fit."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hyla.api.fit import Fit, fit_of
from hyla.api.progress import progress_display
from hyla.api.recipe import Recipe
from hyla.api.record import CpuTimer
from hyla.core.chain import Sampler
from hyla.core.errors import InputError, RunStopped
from hyla.posterior.folder import RunFolder
from hyla.posterior.manifest import MANIFEST
from hyla.posterior.run import Run
from hyla.posterior.stones import evidence
from hyla.runner import job
from hyla.runner.crew import Crew, ThreadCrew
from hyla.runner.lane import Lane


def local_share(options: Mapping[str, Any]) -> float:
    """Of the chains, those that this process will hold."""
    if options.get("mpi") and "executor" in options:
        raise InputError("Both mpi and executor are given.", "Choose one way to spread the chains.")
    if "executor" in options:
        if not hasattr(options["executor"], "submit"):
            raise InputError(
                "executor is not an Executor.", "Give one of concurrent.futures, or a Dask client."
            )
        return 0.0
    if options.get("mpi"):
        from hyla.runner.mpi import join

        return float(1 / join().size)
    return 1.0


@dataclass(frozen=True)
class Session:
    model: Any
    sampler: Sampler
    empty: Run  # its description, with the CPU time so far
    sources: Callable[[], Mapping[str, str]]
    options: Mapping[str, Any]
    folder: RunFolder | None
    lanes: Sequence[Lane] = ()

    def _crew(self, cancel: Callable[[], None]) -> Crew:
        options, origin = self.options, self.empty.origin
        if not (options.get("mpi") or "executor" in options):
            return ThreadCrew(self.sampler, origin.seed, options.get("threads"), cancel)
        function = self.model if callable(self.model) else None
        recipe = Recipe(origin, self.sources(), function, options.get("gradient"))
        if options.get("mpi"):
            from hyla.runner.mpi import MpiCrew

            return MpiCrew(recipe, self.sampler, origin.seed, options.get("threads"))
        from hyla.runner.executors import ExecutorCrew

        executor = options["executor"]
        executor = (
            executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        )  # Dask's
        return ExecutorCrew(executor, recipe, origin.seed, self.sampler.plan.runs)

    def _sample(self, timer: CpuTimer) -> Run:
        cancel = getattr(getattr(self.sampler, "target", None), "cancel", lambda cancelled=True: None)
        try:
            with progress_display(self.options.get("quiet", False)) as report:
                return job.run(
                    self.sampler,
                    crew=self._crew(cancel),
                    empty=self.empty,
                    lanes=self.lanes,
                    store=self.folder,
                    max_time=self.options.get("max_time"),
                    report=report,
                    seconds=timer,
                )
        finally:
            cancel(False)

    def _finish(self) -> Run:
        # With an executor, other threads of this process may be driving other models.
        now = time.thread_time if "executor" in self.options else time.process_time
        timer = CpuTimer(self.model, self.empty.seconds, now)
        run = self._sample(timer)
        if found := evidence(run):
            run = replace(run, log_evidence=found.log_evidence)
        if self.folder and run.finished:
            self.folder.commit(run)
        if self.folder and run.taxa:
            from hyla.api.trees import write_tree_files

            with self.folder.writing():
                write_tree_files(run, self.folder.path, self.model.reports())
        return run

    def run(self) -> Fit:
        try:
            return fit_of(self._finish(), self.sources, self.model)
        except RunStopped as stop:
            if self.folder and (self.folder.path / MANIFEST).is_file():
                raise RunStopped(stop.cause, self.folder.path) from stop.__cause__
            raise
        finally:
            if self.folder:
                self.folder.close()
