"""NUTS as a chain: its warm-up, around the transition of `hyla.inference.hmc.trajectory`.

The thresholds below are judgements, not values from a paper or fitted to data, so each comment says what its
threshold trades off. They affect how fast a chain mixes, and never the distribution that it samples.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.target import HEAT, TEMPERED, Density, Init, Standardised
from hyla.core.variable import Variable
from hyla.inference.adaptation import metric
from hyla.inference.adaptation.lanczos import outlying_directions
from hyla.inference.adaptation.step_size import averaged_step, new_averaging
from hyla.inference.adaptation.windows import window_ends
from hyla.inference.chain import VectorChain, VectorSampler
from hyla.inference.hmc import leapfrog, trajectory
from hyla.inference.hmc.composite import NonCentred, composite_transitions
from hyla.inference.hmc.interweaving import interweaving_in
from hyla.inference.hmc.jumps import mixture_arrays, mixture_in
from hyla.inference.hmc.standardise import Frame, first_evidence
from hyla.inference.hmc.symmetries import MOST_GROUPS, find_interweaving
from hyla.inference.optimisation.climb import climb
from hyla.inference.start import Evaluator

# Dual averaging soon corrects the first step size. Too long a one wastes draws, and too short a one
# gradients.
_FIRST_STEP_SIZE = 0.25
# A new metric should give the posterior unit scale, so the step size starts again within these limits.
_SHORTEST_RESTART_STEP, _LONGEST_RESTART_STEP = 0.1, 2.0
# Before any scale is known, deeper trees would teach little for their cost. This allows 127 leapfrog steps.
_FIRST_WINDOW_DEPTH = 7
# The first window is shorter than Stan's 25 steps, because gradients give a scale from very few draws.
_FIRST_WINDOW = 10
# The last steps of warm-up keep the metric fixed. This is the default length of Stan's `term_buffer`.
_TERMINAL_BUFFER = 50

# A stuck chain is moved uphill by the optimiser. That narrows the spread of the starts, so both tests are
# extreme. One is a step size this small, in coordinates that should have unit scale.
_STUCK_STEP_SIZE = 2e-4
# The other is a log density that rises by this much in half a window, or is below minus its square.
_REMOTE_LOG_DENSITY = 1e6
# The optimiser need only bring the chain near the posterior, so its effort and its tolerance are modest.
_RESCUE_HALVINGS, _RESCUE_ITERATIONS, _RESCUE_TOLERANCE = 20, 100, 1e-3

# A metric whose Fisher divergence is below these is kept, because a new one restarts the tuning of the step
# size. They equal one direction whose scale is wrong by a factor of 1.25 (the final metric) or 1.6 (others).
_FINAL_METRIC_TOLERANCE, _INTERIM_METRIC_TOLERANCE = 0.2, 1.0
# With this Fisher divergence left in each dimension (every scale wrong by 1.4), the posterior is a curved
# ridge. Its correlations hold only where the chain has been, and keep it from going further. So they must
# divide the work by this much, unless a draw takes so many leapfrog steps that the chain cannot do without.
_CURVED_FISHER_DIVERGENCE, _LEAST_GAIN_IF_CURVED, _MANY_LEAPFROGS = 0.5, 6.0, 24

# With this many dimensions, directions are sought whose curvature is off by a factor. They must divide the
# work by this much.
_MANY_DIMENSIONS, _OUTLYING, _LEAST_GAIN_FROM_CURVATURE = 80, 4.0, 1.5

# A lag-1 autocorrelation above this means that trajectories turn back before the slowest coordinate has
# moved far. For an AR(1) process it is an ESS of 0.29 a draw. A lower limit doubles the cost of more runs.
_HIGH_AUTOCORRELATION = 0.55
# With fewer draws than these, a window says too little of the autocorrelation, or of where the chain is.
_FEWEST_DRAWS_FOR_AUTOCORRELATION, _FEWEST_DRAWS_FOR_SEARCH = 50, 20


@dataclass(frozen=True)
class Nuts(VectorSampler):
    """The No-U-Turn sampler. The defaults of `adapt_delta` and `max_treedepth` are Stan's."""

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
        return {**unit._asdict(), "averaging": new_averaging(_FIRST_STEP_SIZE), "leapfrogs": np.zeros(1)}

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> "NutsChain":
        sampler = self.starting_as(run, attempt)
        if standardised := self.target.standardised():
            return HierarchyChain(sampler, standardised, stream)
        return NutsChain(sampler, self.target.density("parted", gradient=True), stream)


def _metric_of(rung: Rung) -> metric.Metric:
    return metric.Metric(*(rung.tuning[name] for name in metric.Metric._fields))


class NutsChain(VectorChain):
    has_gradient = True
    pilot_steps = (100, 60)
    first_window = _FIRST_WINDOW
    is_harmonic = False
    sampler: Nuts

    def __init__(self, sampler: Nuts, density: Density, stream: Stream) -> None:
        super().__init__(sampler, density, stream)
        self._points = trajectory.new_points(self.target.dimension)
        self._spare = np.zeros_like(self._points[0])
        self._stack = trajectory.new_stack(self.target.dimension, sampler.max_treedepth)

    def _begin(self, plan: Plan) -> None:
        super()._begin(plan)
        # The last steps of warm-up tune the step size and the length, for the final metric.
        self._last_metric = plan.tuning - max(plan.tuning // 8, min(plan.tuning // 3, _TERMINAL_BUFFER))
        windows = window_ends(self.first_window, self._last_metric)
        self.windows = [*windows, plan.tuning] if windows else []
        self._inherited: Arrays = {}

    def _posterior_metric(self, draws: Floats, rung: Rung) -> metric.Metric:
        return _metric_of(rung)

    def take_over(self, position: Floats, tuning: Arrays) -> None:
        """Start from a chain that is tuned to a similar target. Its metric is kept unless it fits badly."""
        self.position = position.copy()
        self._inherited = {name: tuning[name] for name in (*metric.Metric._fields, "averaging")}
        self.windows = self.windows[-2:]

    @property
    def tempered(self) -> float:
        self.evaluate(self.position)
        return float(self.evaluate.workspace[TEMPERED])

    def _system(self, rung: Rung) -> leapfrog.System:
        # Tuning must see what a whole step does, so steps are cut only afterwards.
        halvings, density = 0 if self.is_tuning else leapfrog.MOST_HALVINGS, self.density
        return leapfrog.System(
            density.address,
            density.context,
            self.workspace,
            _metric_of(rung),
            halvings,
            self._spare,
            self.is_harmonic,
            self._fixed_length(rung),
        )

    def _fixed_length(self, rung: Rung) -> float:
        return 0.0

    def _reparameterise(self, visited: Floats, rung: Rung) -> None:
        """Choose better coordinates, and convert the window's states to them."""

    def _first_tuning(self, rung: Rung) -> None:
        if self._inherited:
            rung.tuning.update({name: part.copy() for name, part in self._inherited.items()})
        elif self.windows:
            # Far from the posterior, the curvature is of the order of the slope.
            slope = np.abs(self.evaluate(self.position)[1]).max()
            rung.tuning["averaging"] = new_averaging(min(_FIRST_STEP_SIZE, (slope + 1) ** -0.5))

    def _take_steps(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        visited = np.empty((steps, 2, self.target.dimension))
        statistics = np.zeros((steps, len(trajectory.STATISTICS)))
        self.workspace[HEAT] = rung.heat
        if self.step == 0:
            self._first_tuning(rung)
        self._points[trajectory.DRAW, leapfrog.POSITION] = self.position
        self._fill(visited, statistics, rung)
        self.position = visited[-1, leapfrog.POSITION].copy()
        if self.is_tuning:
            rung.tuning["leapfrogs"] += statistics[:, trajectory.LEAPFROGS].sum()
        self.count(statistics[:, trajectory.ACCEPTANCE], rung)
        return visited, statistics

    def _settings(self, rung: Rung) -> tuple[leapfrog.System, Stream, Floats, float, Floats, Floats, int]:
        """The first arguments of `trajectory.transitions`."""
        is_first_window = bool(self.windows) and self.step < self.windows[0] and not self._inherited
        return (
            self._system(rung),
            self.stream,
            rung.tuning["averaging"],
            self.sampler.adapt_delta if self.is_tuning else 0.0,
            self._points,
            self._stack[: _FIRST_WINDOW_DEPTH + 2] if is_first_window else self._stack,
            int(rung.tuning.get("least_depth", 0)),
        )

    def _fill(self, visited: Floats, statistics: Floats, rung: Rung) -> None:
        arguments = (*self._settings(rung), visited, statistics)
        mixture, moves = mixture_in(rung.tuning), interweaving_in(rung.tuning)
        if len(mixture.weights) or len(moves.terms):
            self.check(composite_transitions(*arguments, mixture, moves, self._non_centred(rung)))
        else:
            self.check(trajectory.transitions(*arguments))

    def _rescue(self, rung: Rung) -> None:
        """Move uphill from the chain's own position, never to a shared mode, so the chains stay independent.

        Moving towards zero comes first: it undoes an overflowing exponent faster than any gradient step.
        """
        shrunk = (self.position * 0.5**halvings for halvings in range(_RESCUE_HALVINGS))
        best = max(shrunk, key=lambda position: self.evaluate(position)[0])
        self.position = climb(self.evaluate, True, best, _RESCUE_ITERATIONS, _RESCUE_TOLERANCE).position

    def _is_lost(self, draws: Floats) -> bool:
        """Whether a window's draws are nowhere near the posterior, or have not moved at all."""
        halfway, end = (self.evaluate(draws[row])[0] for row in (len(draws) // 2, -1))
        is_remote = end < -(_REMOTE_LOG_DENSITY**2) or end - halfway > _REMOTE_LOG_DENSITY
        return is_remote or bool((draws[0] == draws[-1]).all())

    def _new_metric(self, visited: Floats, previous: metric.Metric, leapfrogs: int) -> metric.Metric:
        draws, gradients = visited[:, leapfrog.POSITION], visited[:, leapfrog.GRADIENT]
        learned = metric.learn(draws, gradients, previous, leapfrogs)
        is_final, is_cheap = self.step == self._last_metric, leapfrogs < _MANY_LEAPFROGS * len(draws)
        if is_final and not len(learned.basis) and draws.shape[1] >= _MANY_DIMENSIONS:
            return self._with_outlying(learned, draws, gradients)
        limit = _CURVED_FISHER_DIVERGENCE * draws.shape[1]
        if (
            is_final
            and is_cheap
            and len(learned.basis)
            and leapfrog.fisher_divergence(learned, visited) > limit
        ):
            return metric.learn(draws, gradients, learned, leapfrogs, _LEAST_GAIN_IF_CURVED)
        return learned

    def _with_outlying(self, found: metric.Metric, draws: Floats, gradients: Floats) -> metric.Metric:
        """So few draws cannot show all correlations, but the curvature shows the few that matter most."""
        directions = outlying_directions(
            self.evaluate, draws.mean(0), found.scale, self._side_stream(), _OUTLYING
        )
        wider = metric.Metric(found.scale, *directions)
        return wider if metric.gain(wider, draws, gradients) > _LEAST_GAIN_FROM_CURVATURE else found

    def _learn(self, visited: Floats, rung: Rung) -> None:
        draws = visited[:, leapfrog.POSITION]
        step, leapfrogs = averaged_step(rung.tuning["averaging"]), int(rung.tuning["leapfrogs"][0])
        rung.tuning["leapfrogs"][0] = 0
        if self.step == self.plan.tuning:
            if not len(mixture_in(rung.tuning).weights):
                self._choose_least_depth(draws, leapfrogs, rung)
            return
        is_first = self.step == self.windows[0] and not self._inherited
        is_last = self.step == self._last_metric
        # A rescue must leave most of the warm-up for tuning.
        if self.step <= self.plan.tuning // 4:
            is_lost = self._is_lost(draws)
            if is_lost:
                rung.tuning.update(self.sampler.new_tuning())
            if is_lost or (step < _STUCK_STEP_SIZE and not is_first):
                self._rescue(rung)
            if is_lost:
                return
        tolerance = _FINAL_METRIC_TOLERANCE if is_last else _INTERIM_METRIC_TOLERANCE
        if is_first or not leapfrog.fisher_divergence(_metric_of(rung), visited) < tolerance:
            self._reparameterise(visited, rung)
            rung.tuning.update(self._new_metric(visited, _metric_of(rung), leapfrogs)._asdict())
            step = min(max(step, _SHORTEST_RESTART_STEP), _LONGEST_RESTART_STEP)
            rung.tuning["averaging"] = new_averaging(step)
        # The earlier interweaving begins, the more of the tail the metric and the step size are tuned to.
        if self.step == self.windows[min(2, len(self.windows) - 2)]:
            self._find_interweaving(rung)
        if is_last and len(draws) >= _FEWEST_DRAWS_FOR_SEARCH and rung.heat == 1 and not self.is_pilot:
            self._adopt_peaks(visited, leapfrogs * self.step // len(draws), rung)

    def _mixes_slowly(self, autocorrelations: Floats) -> bool:
        return bool((autocorrelations > _HIGH_AUTOCORRELATION).any())

    @np.errstate(all="ignore")
    def _choose_least_depth(self, draws: Floats, leapfrogs: int, rung: Rung) -> None:
        """Double the trajectories if a coordinate mixes slowly.

        Twice the length takes it twice as far, which is four times the variance for twice the cost.
        """
        autocorrelations = 1 - (np.diff(draws, axis=0) ** 2).mean(0) / (2 * draws.var(0))
        if len(draws) >= _FEWEST_DRAWS_FOR_AUTOCORRELATION and self._mixes_slowly(autocorrelations):
            # A tree of depth d has 2**d - 1 steps. A mean depth with a fraction of 0.7 or more is rounded up.
            depth = int(np.log2(leapfrogs / len(draws) + 1) + 0.3) + 1
            rung.tuning["least_depth"] = np.array(min(depth, self.sampler.max_treedepth - 2))

    def _non_centred(self, rung: Rung) -> NonCentred:
        return NonCentred(self.workspace, np.empty(0, np.int64), np.empty((3, 0)), 0, 0, self.workspace)

    def _in_non_centred(self) -> tuple[Evaluator, Floats]:
        """The density, and the chain's position, in coordinates where group effects are standard normals."""
        return self.evaluate, self.position

    def _find_interweaving(self, rung: Rung) -> None:
        containers = self.target.containers
        if self.target.is_split and any(min(each.shape) <= MOST_GROUPS for each in containers.unbounded):
            (evaluate, position), scale = self._in_non_centred(), np.minimum(_metric_of(rung).scale, 1)
            if moves := find_interweaving(evaluate, containers, position, scale, self._side_stream()):
                rung.tuning.update(moves.as_arrays())

    def _adopt_peaks(self, visited: Floats, leapfrogs: int, rung: Rung) -> None:
        """Leave a negligible peak for the largest; and if several matter, jump between them from now on."""
        current = self._region(visited, rung)
        interweaves = len(interweaving_in(rung.tuning).terms) > 0
        regions = self._survey(current, visited[:, leapfrog.GRADIENT], leapfrogs, rung, interweaves)
        if current not in regions:
            largest = max(regions, key=lambda each: each.peak.log_mass)
            self.position = largest.draws[-1].copy()
            rung.tuning.update(largest.tuning)
        if len(regions) > 1:
            rung.tuning.update(mixture_arrays(regions))

    def _end_tuning(self, rung: Rung) -> None:
        for averaging in (rung.tuning["averaging"], *mixture_in(rung.tuning).averagings):
            averaging[:] = new_averaging(averaged_step(averaging))


class StandardisedChain(NutsChain):
    """A chain that moves in coordinates of its own, which its warm-up fits. It stores the target's."""

    @abstractmethod
    def _unstandardised(self, points: Floats) -> tuple[Floats, Floats]:
        """The points in the target's coordinates, and the log Jacobian at each."""

    @abstractmethod
    def _refit(self, points: Floats, gradients: Floats) -> None:
        """Fit the coordinates to the first points, which have gradients, and convert all of them in place."""

    def _positions(self, points: Floats) -> Floats:
        return self._unstandardised(points)[0]

    def _recorded(self, points: Floats, statistics: Floats) -> tuple[Floats, Floats]:
        positions, log_jacobians = self._unstandardised(points)
        statistics[:, trajectory.LOG_DENSITY] -= log_jacobians
        return positions, statistics

    def _reparameterise(self, visited: Floats, rung: Rung) -> None:
        if self.is_pilot:  # A pilot's findings must hold in the coordinates of the chain that started it.
            return
        # A rescue may have moved the chain since its last draw.
        points = np.vstack([visited[:, leapfrog.POSITION], self.position])
        self._refit(points, visited[:, leapfrog.GRADIENT])
        visited[:, leapfrog.POSITION], self.position = points[:-1], points[-1].copy()
        self.check(trajectory.fill_gradients(self._system(rung), visited))


class HierarchyChain(StandardisedChain):
    """A chain whose position has the group effects standardised, as `standardise.py` explains."""

    density: Standardised

    def _set_evidence(self, evidence: Floats) -> None:
        self._evidence = evidence
        for workspace in (self.workspace, self.evaluate.workspace):
            self.density.evidence_in(workspace)[:] = evidence

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        self._set_evidence(first_evidence(len(self.density.effects)))
        return super()._start(init, random)

    @cached_property
    def _without_evidence(self) -> Evaluator:
        """With no evidence, a standardised effect is the non-centred one."""
        evaluate = Evaluator(self.density)
        self.density.evidence_in(evaluate.workspace)[:] = 0
        return evaluate

    @cached_property
    def _priors_workspace(self) -> Floats:
        return self.density.effect_priors_function.new_workspace()

    def _non_centred(self, rung: Rung) -> NonCentred:
        workspace, priors = self._without_evidence.workspace, self.density.effect_priors_function
        workspace[HEAT] = rung.heat
        return NonCentred(
            workspace,
            self.density.effects,
            self._evidence,
            priors.address,
            priors.context,
            self._priors_workspace,
        )

    def _in_non_centred(self) -> tuple[Evaluator, Floats]:
        point, no_evidence = self.position[None], np.zeros_like(self._evidence)
        position = Frame(self.density, point).standardised(self._positions(point), no_evidence)
        return self._without_evidence, position[0]

    def _unstandardised(self, points: Floats) -> tuple[Floats, Floats]:
        return Frame(self.density, points).positions(self._evidence)

    def _point_of(self, position: Floats) -> Floats:
        return Frame(self.density, position[None]).standardised(position[None], self._evidence)[0]

    def _refit(self, points: Floats, gradients: Floats) -> None:
        whole, window = Frame(self.density, points), Frame(self.density, points[: len(gradients)])
        positions = whole.positions(self._evidence)[0]
        self._set_evidence(window.learned(gradients, self._evidence))
        points[:] = whole.standardised(positions, self._evidence)

    def save(self) -> Arrays:
        return super().save() | {"evidence": self._evidence.copy()}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._set_evidence(state["evidence"].copy())
