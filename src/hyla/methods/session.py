"""One session of a run with chains: from its start or from a checkpoint, until it ends or is stopped."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from hyla.core.chain import Plan, Sampler
from hyla.core.errors import RunStopped
from hyla.core.interrupt import time_limit
from hyla.core.model import Model
from hyla.methods.mcmc import McmcMethod, SamplerMaker
from hyla.methods.method import CpuTimer
from hyla.methods.outcome import Outcome
from hyla.methods.progress import progress_display
from hyla.posterior.run import Run
from hyla.posterior.stones import evidence
from hyla.posterior.storage.folder import RunFolder
from hyla.posterior.storage.manifest import MANIFEST
from hyla.runner import job
from hyla.runner.state import RunState, checkpoint_of
from hyla.runner.workers import ThreadWorkers, Workers

_THINNED = "The draws filled their storage too soon, so the run started again and kept one step in {}."


@dataclass(frozen=True)
class Session:
    method: McmcMethod
    model: Model
    sampler: Sampler
    empty: Run  # It describes the run, with the CPU time so far.
    options: Mapping[str, Any]
    folder: RunFolder | None
    states: Sequence[RunState] = ()

    def _workers(self) -> Workers:
        options, origin, model = self.options, self.empty.origin, self.model
        if not options.keys() & {"mpi", "executor"}:
            return ThreadWorkers(self.sampler, origin.seed, options.get("threads"))
        maker = SamplerMaker(
            self.method, origin, model.sources(), model if model.kind == "function" else None
        )
        if "mpi" in options:
            from hyla.runner.mpi import MpiWorkers

            return MpiWorkers(maker, self.sampler, origin.seed, options.get("threads"))
        from hyla.runner.executors import ExecutorWorkers

        return ExecutorWorkers(options["executor"], maker, origin.seed, self.sampler.plan.runs)

    def _sample(self) -> Run:
        # With an executor, other threads of this process may be driving other models.
        now = time.thread_time if "executor" in self.options else time.process_time
        with progress_display(self.options.get("quiet", False)) as report:
            return job.run(
                self.sampler,
                seconds=CpuTimer(self.empty.seconds, now),
                workers=self._workers(),
                empty=self.empty,
                states=self.states,
                store=self.folder,
                report=report,
            )

    def _started_again(self, plan: Plan, seconds: dict[str, float]) -> Self:
        """The same run with another plan, from its first step."""
        origin = replace(self.empty.origin, settings=self.empty.origin.settings | {"plan": asdict(plan)})
        origin.settings["notes"] = [*origin.settings.get("notes", ()), _THINNED.format(plan.thin)]
        empty = replace(self.empty, origin=origin, thin=plan.thin, seconds=seconds)
        states = list(map(RunState, range(plan.runs)))
        if self.folder:
            self.folder.discard(range(plan.runs), replace(empty, state=checkpoint_of(states)))
        return replace(self, sampler=self.method.sampler(origin, self.model), empty=empty, states=states)

    def _finish(self) -> Outcome:
        with time_limit(self.options.get("max_time")):
            run = self._sample()
            if plan := self.method.thinned_plan(run):
                seconds = run.seconds
                del run  # Its draws fill the storage, and may hold the folder's files open.
                run = self._started_again(plan, seconds)._sample()
        if found := evidence(run):
            run = replace(run, log_evidence=found.log_evidence)
        outcome = Outcome.of(run, self.model)
        if self.folder:
            if run.finished:
                self.folder.commit(run)
            with self.folder.writing():
                self.method.write_files(outcome, self.folder.path)
        return outcome

    def run(self) -> Outcome:
        try:
            return self._finish()
        except RunStopped as stop:
            if self.folder and (self.folder.path / MANIFEST).is_file():
                raise RunStopped(stop.cause, self.folder.path) from stop.__cause__
            raise
        finally:
            if self.folder:
                self.folder.close()
