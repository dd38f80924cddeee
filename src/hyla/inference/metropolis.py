"""Metropolis with a sliding window. One step proposes a slide along each direction in turn.

With a given window the directions are the coordinates. Otherwise warm-up tunes a window for each
direction, and rotates the directions so that they are uncorrelated.
"""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.jit import kernel
from hyla.core.stream import uniform
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.core.variable import Variable
from hyla.inference.adaptation import metric
from hyla.inference.adaptation.windows import window_ends
from hyla.inference.chain import VectorChain, VectorSampler
from hyla.inference.native import call_density

# This acceptance rate is best for one coordinate of a normal (Gelman, Roberts and Gilks 1996), and a window
# of about 7 SDs gives it.
_WANTED_ACCEPTANCE, _WINDOW_IN_SDS = 0.44, 7.0
# Beyond this many coordinates the directions are not rotated: a window has too few draws for a covariance.
_MOST_ROTATED = 50
# Changes to a width shrink as this power of the step. Robbins-Monro tuning needs a power from 0.5 to 1.
_TUNING_DECAY = 0.6


@kernel
def _slide(
    address: int,
    context: int,
    workspace: Floats,
    stream: Stream,
    position: Floats,
    parts: Floats,
    windows: Floats,
    directions: Floats,
    tuned_steps: int,
    visited: Floats,
    statistics: Floats,
) -> int:
    """Take a step for each row of `visited`, and return the status.

    `parts` holds BASE and TEMPERED at `position`. The windows are tuned unless `tuned_steps` is negative.
    """
    heat, dimension = workspace[HEAT], len(position)
    for row in range(len(visited)):
        proposal, accepted = visited[row, 0], 0
        for move in range(dimension):
            distance = windows[move] * (uniform(stream) - 0.5)
            for i in range(dimension):
                along = directions[move, i] if len(directions) else 1.0 if i == move else 0.0
                proposal[i] = position[i] + distance * along
            status = call_density(address, context, proposal, proposal, workspace)
            if status < 0:
                return status
            gain = workspace[BASE] - parts[BASE] + heat * (workspace[TEMPERED] - parts[TEMPERED])
            chance = math.exp(min(gain, 0.0)) if status == 0 and math.isfinite(gain) else 0.0
            if uniform(stream) < chance:
                accepted += 1
                parts[BASE], parts[TEMPERED] = workspace[BASE], workspace[TEMPERED]
                for i in range(dimension):
                    position[i] = proposal[i]
            if tuned_steps >= 0:
                windows[move] *= math.exp(
                    2 * (chance - _WANTED_ACCEPTANCE) * (tuned_steps + row + 1) ** -_TUNING_DECAY
                )
        for i in range(dimension):
            proposal[i] = position[i]
        statistics[row, 0] = parts[BASE] + heat * parts[TEMPERED]
        statistics[row, 1] = accepted / dimension
    return 0


@dataclass(frozen=True)
class Metropolis(VectorSampler):
    window: float | None = None
    moves: tuple[str, ...] = ("sliding window",)

    @property
    def variables(self) -> tuple[Variable, ...]:
        statistics = Variable("lp__", role="derived"), Variable("accept_stat__", role="sampler")
        return (*self.target.variables, *statistics)

    def new_tuning(self) -> Arrays:
        dimension = self.target.dimension
        windows = np.full(dimension, float(self.window or 1))
        return {"windows": windows, "directions": np.empty((0, dimension))}

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> "MetropolisChain":
        density = self.target.density("sampling", gradient=False)
        return MetropolisChain(self.starting_as(run, attempt), density, stream)


class MetropolisChain(VectorChain):
    has_gradient = False
    pilot_steps = (300, 200)
    sampler: Metropolis

    def _begin(self, plan: Plan) -> None:
        super()._begin(plan)
        self._is_tuned = self.is_pilot or self.sampler.window is None
        if self._is_tuned and 1 < self.target.dimension <= _MOST_ROTATED:
            self.windows = window_ends(50, plan.tuning * 4 // 5)
        self.evaluate(self.position)
        self._parts = self.evaluate.workspace[: TEMPERED + 1].copy()

    def _posterior_metric(self, draws: Floats, rung: Rung) -> metric.Metric:
        return metric.of_draws(draws, with_correlations=draws.shape[1] <= _MOST_ROTATED)

    @property
    def tempered(self) -> float:
        return float(self._parts[TEMPERED])

    def _take_steps(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        visited, statistics = np.empty((steps, 1, len(self.position))), np.empty((steps, 2))
        tuned_steps = -1
        if self._is_tuned and self.is_tuning:
            tuned_steps = self.step - max((end for end in self.windows if end <= self.step), default=0)
        self.workspace[HEAT] = rung.heat
        status = _slide(
            self.density.address,
            self.density.context,
            self.workspace,
            self.stream,
            self.position,
            self._parts,
            rung.tuning["windows"],
            rung.tuning["directions"],
            tuned_steps,
            visited,
            statistics,
        )
        self.check(status)
        self.count(statistics[:, 1], rung)
        return visited, statistics

    def _learn(self, visited: Floats, rung: Rung) -> None:
        draws = visited[:, 0]
        with np.errstate(all="ignore"):
            sds = draws.std(0)
            correlation = np.corrcoef(draws.T)
        if len(draws) > 2 * len(sds) and np.isfinite(correlation).all() and np.isfinite(sds).all():
            variances, axes = np.linalg.eigh(correlation)
            rung.tuning["directions"] = np.ascontiguousarray(axes.T * sds)
            rung.tuning["windows"] = _WINDOW_IN_SDS * np.sqrt(np.maximum(variances, 1e-10))

    def _end_tuning(self, rung: Rung) -> None:
        """Search for other peaks. This chain never jumps to them, but the verdict must know of them."""
        if rung.heat == 1 and not self.is_pilot:
            current = self._pilot_from(self.position, self._side_stream())
            self._survey(current, None, self.step * self.target.dimension, rung, interweaves=False)

    def save(self) -> Arrays:
        return super().save() | {"parts": self._parts.copy()}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._parts = state["parts"].copy()
