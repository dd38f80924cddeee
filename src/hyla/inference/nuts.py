"""NUTS as a chain: its warm-up, around the transition of `hyla.inference.trajectory`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.target import HEAT, TEMPERED, Density, Init, Standardised
from hyla.core.variable import Variable
from hyla.inference import leapfrog, metric, trajectory
from hyla.inference.chain import VectorChain, VectorSampler, window_ends
from hyla.inference.composite import NonCentred, composite_transitions
from hyla.inference.interweaving import interweaving_in
from hyla.inference.jumps import mixture_arrays, mixture_in
from hyla.inference.optimise import climb
from hyla.inference.standardise import Frame, first_evidence
from hyla.inference.start import Evaluator, find_start
from hyla.inference.step_size import averaged_step, new_averaging
from hyla.inference.symmetries import MOST_GROUPS, find_interweaving

_FIRST_STEP = 0.25
# Before any scale is known, longer trajectories would teach little for their cost.
_FIRST_DEPTH = 7
# A step this short, in coordinates that should have unit scale, means that the chain is on rough ground.
_JAMMED_STEP = 2e-4
# A log density that still rises by this much, or is below minus its square, is nowhere near the posterior.
_REMOTE = 1e6
_RESCUE_ITERATIONS = 100
# The fewest draws that show how fast a chain moves, and where it is.
_FEWEST_FOR_LENGTH, _FEWEST_FOR_SURVEY = 50, 20
# A metric with less misfit than this is kept, and the step size goes on settling.
_SETTLED = 0.2
# Before the last window, one with up to this much will do.
_SERVICEABLE = 1.0
# With this much misfit left in each dimension, the posterior is bent. Its correlations then hold only where
# the chain has been and keep it from going further, so they must promise a far greater gain, unless
# trajectories are too long to do without them.
_BENT, _GAIN_IF_BENT, _SHORT_TRAJECTORY = 0.5, 6.0, 24
# Successive draws this alike mean that trajectories turn back before the slowest coordinate has got anywhere.
_SLUGGISH = 0.55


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

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> "NutsChain":
        sampler = self.starting_as(run, attempt)
        if standardised := self.target.standardised():
            return HierarchyChain(sampler, standardised, stream)
        return NutsChain(sampler, self.target.density("sampling", gradient=True), stream)


def _metric_of(rung: Rung) -> metric.Metric:
    return metric.Metric(*(rung.tuning[name] for name in metric.Metric._fields))


class NutsChain(VectorChain):
    has_gradient = True
    pilot_steps = (100, 60)

    def __init__(self, sampler: Nuts, density: Density, stream: Stream) -> None:
        super().__init__(sampler, density, stream)
        self._sampler = sampler
        self._points = trajectory.new_points(self.target.dimension)
        self._spare = np.zeros_like(self._points[0])
        self._stack = trajectory.new_stack(self.target.dimension, sampler.max_treedepth)

    def _begin(self, plan: Plan) -> None:
        super()._begin(plan)
        # The last steps of warm-up tune the step size and the length, for the final metric.
        self._last_metric = plan.tuning - max(plan.tuning // 8, min(plan.tuning // 3, 50))
        windows = window_ends(10, self._last_metric, growth=1.5)
        self.windows = windows and [*windows, plan.tuning]
        self._inherited: Arrays = {}

    def new_tuning(self) -> Arrays:
        return self._sampler.new_tuning()

    def _shape(self, draws: Floats, rung: Rung) -> metric.Metric:
        return _metric_of(rung)

    def take_over(self, position: Floats, tuning: Arrays) -> None:
        """From a chain that is tuned to a like target. Its metric is kept unless it proves not to fit."""
        self.position, self._inherited = (
            position.copy(),
            {name: tuning[name] for name in (*metric.Metric._fields, "averaging")},
        )
        self.windows = self.windows[-2:]

    @property
    def tempered(self) -> float:
        self.evaluate(self.position)
        return float(self.evaluate.workspace[TEMPERED])

    def _system(self, rung: Rung) -> leapfrog.System:
        # Tuning must see what a whole step does, so steps are cut only afterwards.
        halvings, density = 0 if self.is_tuning else leapfrog.MOST_HALVINGS, self.density
        return leapfrog.System(
            density.address, density.context, self.workspace, _metric_of(rung), halvings, self._spare
        )

    def _reframe(self, visited: Floats, rung: Rung) -> None:
        """Choose better coordinates, and put the window in them."""

    def _walk(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        visited = np.empty((steps, 2, self.target.dimension))
        statistics = np.zeros((steps, len(trajectory.STATISTICS)))
        self.workspace[HEAT] = rung.heat
        self._points[trajectory.DRAW, leapfrog.POSITION] = self.position
        if self.step == 0 and self._inherited:
            rung.tuning.update({name: part.copy() for name, part in self._inherited.items()})
        elif self.step == 0 and self.windows:
            # Far out, the curvature is of the order of the slope.
            slope = np.abs(self.evaluate(self.position)[1]).max()
            rung.tuning["averaging"] = new_averaging(min(_FIRST_STEP, (slope + 1) ** -0.5))
        is_first_window = bool(self.windows) and self.step < self.windows[0] and not self._inherited
        arguments = (
            self._system(rung),
            self.stream,
            rung.tuning["averaging"],
            self._sampler.adapt_delta if self.is_tuning else 0.0,
            self._points,
            self._stack[: _FIRST_DEPTH + 2] if is_first_window else self._stack,
            int(rung.tuning.get("least_depth", 0)),
            visited,
            statistics,
        )
        mixture, moves = mixture_in(rung.tuning), interweaving_in(rung.tuning)
        if len(mixture.weights) or len(moves.terms):
            self.check(composite_transitions(*arguments, mixture, moves, self._non_centred(rung)))
        else:
            self.check(trajectory.transitions(*arguments))
        self.position = visited[-1, leapfrog.POSITION].copy()
        if self.is_tuning:
            rung.tuning["leapfrogs"] += statistics[:, trajectory.LEAPFROGS].sum()
        self.count(statistics[:, trajectory.ACCEPTANCE], rung)
        return visited, statistics

    def _rescue(self) -> None:
        """From the chain's own position, never a shared mode, so that the chains stay independent.

        Moving towards zero comes first: it undoes an overflowing exponent faster than any gradient step.
        """
        nearer = max(
            (self.position * 0.5**halvings for halvings in range(20)), key=lambda q: self.evaluate(q)[0]
        )
        self.position = climb(self.evaluate, True, nearer, _RESCUE_ITERATIONS, near=1e-3).position

    def _learn(self, visited: Floats, rung: Rung) -> None:
        draws, gradients = visited[:, leapfrog.POSITION], visited[:, leapfrog.GRADIENT]
        step, leapfrogs = averaged_step(rung.tuning["averaging"]), int(rung.tuning["leapfrogs"][0])
        rung.tuning["leapfrogs"][0] = 0
        if self.step == self.plan.tuning:
            if not len(mixture_in(rung.tuning).weights):
                self._choose_length(draws, leapfrogs, rung)
            return
        is_first, is_last = (
            self.step == self.windows[0] and not self._inherited,
            self.step == self._last_metric,
        )
        if self.step <= self.plan.tuning // 4:
            halfway, end = (self.evaluate(draws[row])[0] for row in (len(draws) // 2, -1))
            is_rising = end - halfway > _REMOTE
            is_lost = end < -(_REMOTE**2) or is_rising or (draws[0] == draws[-1]).all()
            if is_lost or (step < _JAMMED_STEP and not is_first):
                self._rescue()
            if is_lost:
                rung.tuning.update(self.new_tuning())
                return
        if is_first or not leapfrog.misfit(_metric_of(rung), visited) < (
            _SETTLED if is_last else _SERVICEABLE
        ):
            self._reframe(visited, rung)
            learned = metric.learn(draws, gradients, _metric_of(rung), leapfrogs)
            is_in_question = is_last and len(learned.basis) and leapfrogs < _SHORT_TRAJECTORY * len(draws)
            if is_in_question and leapfrog.misfit(learned, visited) > _BENT * draws.shape[1]:
                learned = metric.learn(draws, gradients, learned, leapfrogs, _GAIN_IF_BENT)
            rung.tuning.update(learned._asdict())
            rung.tuning["averaging"] = new_averaging(min(max(step, 0.1), 2.0))
        # The earlier the moves begin, the more of the tail the metric and the step size are tuned to.
        if self.step == self.windows[min(2, len(self.windows) - 2)]:
            self._find_interweaving(rung)
        if is_last and len(draws) >= _FEWEST_FOR_SURVEY and rung.heat == 1 and not self.is_pilot:
            self._take_up_peaks(draws, gradients, leapfrogs * self.step // len(draws), rung)

    @np.errstate(all="ignore")
    def _choose_length(self, draws: Floats, leapfrogs: int, rung: Rung) -> None:
        """Twice the usual trajectory takes a slow coordinate twice as far, with four times the variance."""
        likeness = 1 - (np.diff(draws, axis=0) ** 2).mean(0) / (2 * draws.var(0))
        if len(draws) >= _FEWEST_FOR_LENGTH and (likeness > _SLUGGISH).any():
            depth = int(np.log2(leapfrogs / len(draws) + 1) + 0.3) + 1
            rung.tuning["least_depth"] = np.array(min(depth, self._sampler.max_treedepth - 2))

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

    def _take_up_peaks(self, draws: Floats, gradients: Floats, leapfrogs: int, rung: Rung) -> None:
        """Leave a negligible peak for the largest; and if several matter, jump between them from now on."""
        home = self._region(draws, rung)
        regions = self._survey(home, gradients, leapfrogs, rung)
        if home not in regions:
            largest = max(regions, key=lambda each: each.peak.log_mass)
            self.position = largest.draws[-1].copy()
            rung.tuning.update(largest.tuning)
        if len(regions) > 1:
            rung.tuning.update(mixture_arrays(regions))

    def _end_tuning(self, rung: Rung) -> None:
        for averaging in (rung.tuning["averaging"], *mixture_in(rung.tuning).averagings):
            averaging[:] = new_averaging(averaged_step(averaging))


class HierarchyChain(NutsChain):
    """Its position has the group effects standardised."""

    density: Standardised

    def _take_up(self, evidence: Floats) -> None:
        self._evidence = evidence
        for workspace in (self.workspace, self.evaluate.workspace):
            self.density.evidence_in(workspace)[:] = evidence

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        def standardised(position: Floats) -> Floats:
            return Frame(self.density, position[None]).standardised(position[None], self._evidence)[0]

        self._take_up(first_evidence(len(self.density.effects)))
        return standardised(
            find_start(self.target, lambda each: self.evaluate(standardised(each)), init, random)
        )

    @cached_property
    def _without_evidence(self) -> Evaluator:
        """With no evidence, a standardised effect is the non-centred one."""
        evaluate = Evaluator(self.density)
        self.density.evidence_in(evaluate.workspace)[:] = 0
        return evaluate

    @cached_property
    def _laws_workspace(self) -> Floats:
        return self.density.laws_function.new_workspace()

    def _non_centred(self, rung: Rung) -> NonCentred:
        workspace, laws = self._without_evidence.workspace, self.density.laws_function
        workspace[HEAT] = rung.heat
        return NonCentred(
            workspace, self.density.effects, self._evidence, laws.address, laws.context, self._laws_workspace
        )

    def _in_non_centred(self) -> tuple[Evaluator, Floats]:
        point = self.position[None]
        position = Frame(self.density, point).standardised(
            self._positions(point), np.zeros_like(self._evidence)
        )
        return self._without_evidence, position[0]

    def _positions(self, points: Floats) -> Floats:
        return Frame(self.density, points).positions(self._evidence)[0]

    def _recorded(self, points: Floats, statistics: Floats) -> tuple[Floats, Floats]:
        positions, log_jacobians = Frame(self.density, points).positions(self._evidence)
        statistics[:, trajectory.LOG_DENSITY] -= log_jacobians
        return positions, statistics

    def _reframe(self, visited: Floats, rung: Rung) -> None:
        if self.is_pilot:  # its findings must hold in the coordinates of the chain that sent it
            return
        # A rescue may have moved the chain since its last draw.
        points = np.vstack([visited[:, leapfrog.POSITION], self.position])
        whole, window = Frame(self.density, points), Frame(self.density, points[:-1])
        positions = whole.positions(self._evidence)[0]
        self._take_up(window.learned(visited[:, leapfrog.GRADIENT], self._evidence))
        points = whole.standardised(positions, self._evidence)
        visited[:, leapfrog.POSITION], self.position = points[:-1], points[-1].copy()
        self.check(trajectory.fill_gradients(self._system(rung), visited))

    def save(self) -> Arrays:
        return super().save() | {"evidence": self._evidence.copy()}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._take_up(state["evidence"].copy())
