"""NUTS as a chain: its warm-up, around the transition of `hyla.inference.trajectory`."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Rung
from hyla.core.model import Variable
from hyla.core.target import HEAT, TEMPERED
from hyla.inference import metric, trajectory
from hyla.inference.chain import VectorChain, VectorSampler, window_ends
from hyla.inference.optimise import climb
from hyla.inference.step_size import averaged_step, new_averaging

_FIRST_STEP = 0.25
# A step this short, in coordinates that should have unit scale, means that the chain is stuck.
_STUCK_STEP = 1e-5
# A log density that still rises by this much, or is below minus its square, is nowhere near the posterior.
_REMOTE = 1e6
_RESCUE_ITERATIONS = 100


@dataclass(frozen=True)
class Nuts(VectorSampler):
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    moves: tuple[str, ...] = ("nuts",)

    @property
    def variables(self) -> tuple[Variable, ...]:
        log_density, *others = trajectory.STATISTICS
        statistics = (Variable(name, role="sampler") for name in others)
        return (*self.target.variables, Variable(log_density, role="derived"), *statistics)

    def new_tuning(self) -> Arrays:
        unit = metric.diagonal(np.ones(self.target.dimension))
        return {**unit._asdict(), "averaging": new_averaging(_FIRST_STEP), "leapfrogs": np.zeros(1)}

    def new_chain(self, stream: Stream, run: int = 0) -> "NutsChain":
        return NutsChain(self.starting_as(run), stream)


def _metric_of(rung: Rung) -> metric.Metric:
    return metric.Metric(*(rung.tuning[name] for name in metric.Metric._fields))


class NutsChain(VectorChain):
    def __init__(self, sampler: Nuts, stream: Stream) -> None:
        warmup = sampler.plan.tuning
        # The last steps of warm-up tune the step size alone, for the final metric.
        windows = window_ends(10, warmup - max(warmup // 8, min(warmup // 3, 50)), growth=1.5)
        super().__init__(sampler, sampler.target.density("sampling", gradient=True), windows, stream)
        self._adapt_delta = sampler.adapt_delta
        self._points = trajectory.new_points(self.target.dimension)
        self._stack = trajectory.new_stack(self.target.dimension, sampler.max_treedepth)

    @property
    def tempered(self) -> float:
        self.evaluate(self.position)
        return float(self.evaluate.workspace[TEMPERED])

    def _start_afresh(self, rung: Rung) -> None:
        rung.tuning.update(metric.from_gradient(self.evaluate(self.position)[1])._asdict())
        rung.tuning["averaging"] = new_averaging(_FIRST_STEP)

    def _walk(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        if self.step == 0 and self.windows:
            self._start_afresh(rung)
        visited = np.empty((steps, 2, self.target.dimension))
        statistics = np.zeros((steps, len(trajectory.STATISTICS)))
        self.workspace[HEAT] = rung.heat
        self._points[trajectory.DRAW, trajectory.POSITION] = self.position
        status = trajectory.transitions(
            self.density.address,
            self.density.context,
            self.workspace,
            self.stream,
            _metric_of(rung),
            rung.tuning["averaging"],
            self._adapt_delta if self.is_tuning else 0.0,
            self._points,
            self._stack,
            visited,
            statistics,
        )
        self.check(status)
        self.position = visited[-1, trajectory.POSITION].copy()
        if self.is_tuning:
            rung.tuning["leapfrogs"] += statistics[:, trajectory.LEAPFROGS].sum()
        else:
            rung.proposed += steps
            rung.accepted += statistics[:, trajectory.ACCEPTANCE].sum()
        return visited, statistics

    def _rescue(self) -> None:
        """From the chain's own position, never a shared mode, so that the chains stay independent.

        Moving towards zero comes first: it undoes an overflowing exponent faster than any gradient step.
        """
        nearer = max(
            (self.position * 0.5**halvings for halvings in range(20)), key=lambda q: self.evaluate(q)[0]
        )
        self.position = climb(self.evaluate, nearer, _RESCUE_ITERATIONS).position

    def _learn(self, visited: Floats, rung: Rung) -> None:
        draws, gradients = visited[:, trajectory.POSITION], visited[:, trajectory.GRADIENT]
        step, leapfrogs = averaged_step(rung.tuning["averaging"]), int(rung.tuning["leapfrogs"][0])
        rung.tuning["leapfrogs"][0] = 0
        halfway, end = (self.evaluate(draws[row])[0] for row in (len(draws) // 2, -1))
        is_remote = end < -(_REMOTE**2) or end - halfway > _REMOTE
        is_stuck = step < _STUCK_STEP or not np.ptp(draws, axis=0).any() or is_remote
        if is_stuck and self.step <= self.plan.tuning // 4:
            self._rescue()
            self._start_afresh(rung)
        else:
            rung.tuning.update(metric.learn(draws, gradients, _metric_of(rung), leapfrogs)._asdict())
            rung.tuning["averaging"] = new_averaging(min(max(step, 0.1), 2.0))

    def _end_tuning(self, rung: Rung) -> None:
        rung.tuning["averaging"] = new_averaging(averaged_step(rung.tuning["averaging"]))
