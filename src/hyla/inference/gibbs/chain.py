"""A chain that alternates sweeps over the discrete unknowns with a trajectory of the continuous ones.

The constants below are judgements. They affect how fast a chain mixes, and never what it samples.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Rung
from hyla.core.discrete import MixedTarget
from hyla.core.target import Init
from hyla.inference.adaptation import metric
from hyla.inference.gibbs.start import find_mixed_start
from hyla.inference.hmc import leapfrog, trajectory
from hyla.inference.hmc.nuts import HierarchyChain, Nuts, NutsChain

# The sweeps before each trajectory take about the work of this many gradients, and are at most this many.
_GRADIENTS_OF_SWEEPS, _MOST_SWEEPS = 16, 12
_WORK_OF_A_STEP = 5e5  # Calling, storing and judging a step take about as long as this many operations.
# The steps of the discrete proposals are tuned at this rate, which halves after so many steps of warm-up.
_FIRST_RATE, _HALVING_STEPS = 0.2, 30
# The correlations of the gradients are estimated only from this many of them for each dimension.
_DRAWS_FOR_A_DIMENSION = 5


@dataclass(frozen=True)
class NutsWithinGibbs(Nuts):
    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> NutsChain:
        sampler = self.starting_as(run, attempt)
        if standardised := self.target.standardised():
            return GibbsHierarchyChain(sampler, standardised, stream)
        return GibbsChain(sampler, self.target.density("parted", gradient=True), stream)


class GibbsChain(NutsChain):
    @property
    def _mixed(self) -> MixedTarget:
        return cast(MixedTarget, self.target)

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        position, self._state = find_mixed_start(self._mixed, self.evaluate, init, random, self._point_of)
        self._share_values()
        return self._point_of(position)

    @cached_property
    def _values(self) -> Floats:
        return self._mixed.discrete_updates.values_in(self._state)

    def _share_values(self) -> None:
        for workspace in (self.workspace, self.evaluate.workspace):
            self._mixed.discrete_in(self.density, workspace)[:] = self._values

    @cached_property
    def _sweeps(self) -> int:
        work = _GRADIENTS_OF_SWEEPS * self.density.operations + _WORK_OF_A_STEP
        return int(np.clip(work / self._mixed.discrete_updates.operations, 1, _MOST_SWEEPS))

    def _fill(self, visited: Floats, statistics: Floats, rung: Rung) -> None:
        update, held = self._mixed.discrete_updates, self._mixed.discrete_in(self.density, self.workspace)
        settings, point = self._settings(rung), self._points[trajectory.DRAW, leapfrog.POSITION][None]
        self._visited_values = np.empty((len(visited), len(held)))
        for row in range(len(visited)):
            rate = _FIRST_RATE / (1 + (self.step + row) / _HALVING_STEPS) if self.is_tuning else 0.0
            update(self._positions(point)[0], self.stream, self._sweeps, rate, self._state)
            held[:] = self._visited_values[row] = self._values
            self.check(trajectory.transitions(*settings, visited[row : row + 1], statistics[row : row + 1]))
        self._share_values()

    def _take_steps(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        """The discrete values of each step follow its statistics."""
        visited, statistics = super()._take_steps(steps, rung)
        return visited, np.hstack([statistics, self._visited_values])

    def _draws(self, positions: Floats, statistics: Floats, generator: Stream | None) -> Floats:
        own, values = np.hsplit(statistics, [len(trajectory.STATISTICS)])
        return super()._draws(np.hstack([positions, values]), own, generator)

    @np.errstate(all="ignore")
    def _new_metric(self, visited: Floats, previous: metric.Metric, leapfrogs: int) -> metric.Metric:
        """A trajectory sees the posterior given the discrete values, which is narrower than the draws'.

        The covariance of the gradients is its mean precision, so the metric comes from them alone.
        """
        gradients = visited[:, leapfrog.GRADIENT] - visited[:, leapfrog.GRADIENT].mean(0)
        scale = metric.learn_scale(gradients / gradients.var(0), gradients, previous)
        if len(gradients) < _DRAWS_FOR_A_DIMENSION * len(scale) or not np.isfinite(gradients).all():
            return metric.diagonal(scale)
        scaled = gradients * scale
        offsets = -scaled @ np.linalg.pinv(scaled.T @ scaled / len(scaled), hermitian=True)
        return metric.Metric(scale, *metric.learn_directions(offsets, scaled))

    def _mixes_slowly(self, autocorrelations: Floats) -> bool:
        """Longer trajectories cannot mend what the discrete values hold back."""
        return False

    def _find_interweaving(self, rung: Rung) -> None:
        """Those moves would need the discrete values too."""

    def _adopt_peaks(self, visited: Floats, leapfrogs: int, rung: Rung) -> None:
        """A search sees only the continuous unknowns, so other peaks show only as chains that disagree."""

    def save(self) -> Arrays:
        steps = self._mixed.discrete_updates.steps_in(self._state)
        return super().save() | {"discrete": self._values.copy(), "discrete_steps": steps.copy()}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._values[:] = state["discrete"]
        self._mixed.discrete_updates.steps_in(self._state)[:] = state["discrete_steps"]
        self._share_values()


class GibbsHierarchyChain(HierarchyChain, GibbsChain):
    def _reparameterise(self, visited: Floats, rung: Rung) -> None:
        """New gradients pair old draws with the latest discrete values, so they must not set the metric."""
        if self.step < self._last_metric:
            super()._reparameterise(visited, rung)
