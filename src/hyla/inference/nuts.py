"""NUTS as a chain: its warm-up, around the transition of `hyla.inference.trajectory`."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import LOG_MASS, Rung
from hyla.core.model import Variable
from hyla.core.target import HEAT, TEMPERED, Density, Standardised
from hyla.inference import leapfrog, metric, trajectory
from hyla.inference.chain import VectorChain, VectorSampler, window_ends
from hyla.inference.optimise import climb
from hyla.inference.standardise import Frame, first_evidence
from hyla.inference.start import Init, find_start
from hyla.inference.step_size import averaged_step, new_averaging

_FIRST_STEP = 0.25
# Before any scale is known, longer trajectories would teach little for their cost.
_FIRST_DEPTH = 7
# A step this short, in coordinates that should have unit scale, means that the chain is on rough ground.
_JAMMED_STEP = 2e-4
# A log density that still rises by this much, or is below minus its square, is nowhere near the posterior.
_REMOTE = 1e6
_RESCUE_ITERATIONS = 100
_FEWEST_FOR_MASS = 50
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

    def new_chain(self, stream: Stream, run: int = 0) -> "NutsChain":
        sampler, standardised = self.starting_as(run), getattr(self.target, "standardised", lambda: None)()
        if standardised:
            return HierarchyChain(sampler, standardised, stream)
        return NutsChain(sampler, self.target.density("sampling", gradient=True), stream)


def _metric_of(rung: Rung) -> metric.Metric:
    return metric.Metric(*(rung.tuning[name] for name in metric.Metric._fields))


class NutsChain(VectorChain):
    def __init__(self, sampler: Nuts, density: Density, stream: Stream) -> None:
        warmup = sampler.plan.tuning
        # The last steps of warm-up tune the step size and the length, for the final metric.
        self._last_metric = warmup - max(warmup // 8, min(warmup // 3, 50))
        windows = window_ends(10, self._last_metric, growth=1.5)
        super().__init__(sampler, density, windows and [*windows, warmup], stream)
        self._max_treedepth = sampler.max_treedepth
        self._adapt_delta, self._new_tuning = sampler.adapt_delta, sampler.new_tuning
        self._points = trajectory.new_points(self.target.dimension)
        self._spare = np.zeros_like(self._points[0])
        self._stack = trajectory.new_stack(self.target.dimension, sampler.max_treedepth)
        self._inherited: Arrays = {}

    def take_over(self, position: Floats, tuning: Arrays) -> None:
        """From a chain that is tuned to a like target. Its metric is kept unless it proves not to fit."""
        self.position, self._inherited = (
            position.copy(),
            {name: tuning[name] for name in (*metric.Metric._fields, "averaging")},
        )
        self.windows = self.windows[-2:]
        self._pauses = sorted({*self.windows, self.plan.tuning})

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
        status = trajectory.transitions(
            self._system(rung),
            self.stream,
            rung.tuning["averaging"],
            self._adapt_delta if self.is_tuning else 0.0,
            self._points,
            self._stack[: _FIRST_DEPTH + 2] if is_first_window else self._stack,
            int(rung.tuning.get("least_depth", 0)),
            visited,
            statistics,
        )
        self.check(status)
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
        self.position = climb(self.evaluate, nearer, _RESCUE_ITERATIONS, near=1e-3).position

    def _learn(self, visited: Floats, rung: Rung) -> None:
        draws, gradients = visited[:, leapfrog.POSITION], visited[:, leapfrog.GRADIENT]
        step, leapfrogs = averaged_step(rung.tuning["averaging"]), int(rung.tuning["leapfrogs"][0])
        rung.tuning["leapfrogs"][0] = 0
        if self.step == self.plan.tuning:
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
                rung.tuning.update(self._new_tuning())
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
        if is_last and len(draws) >= _FEWEST_FOR_MASS:
            self._weigh(draws, rung)

    @np.errstate(all="ignore")
    def _choose_length(self, draws: Floats, leapfrogs: int, rung: Rung) -> None:
        """Twice the usual trajectory takes a slow coordinate twice as far, with four times the variance."""
        likeness = 1 - (np.diff(draws, axis=0) ** 2).mean(0) / (2 * draws.var(0))
        if len(draws) >= _FEWEST_FOR_MASS and (likeness > _SLUGGISH).any():
            depth = int(np.log2(leapfrogs / len(draws) + 1) + 0.3) + 1
            rung.tuning["least_depth"] = np.array(min(depth, self._max_treedepth - 2))

    def _weigh(self, draws: Floats, rung: Rung) -> None:
        """The log mass of the chain's region is its mean log density plus its entropy, here a normal's."""
        densities = np.array([self.evaluate(draw)[0] for draw in draws[:: len(draws) // 10]])
        doubt = 3 * densities.std() + self.target.dimension / 4
        rung.tuning[LOG_MASS] = (
            densities.mean() + metric.log_volume(_metric_of(rung)) + np.array([-doubt, doubt])
        )

    def _end_tuning(self, rung: Rung) -> None:
        rung.tuning["averaging"] = new_averaging(averaged_step(rung.tuning["averaging"]))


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

    def _recorded(self, points: Floats, statistics: Floats) -> tuple[Floats, Floats]:
        positions, log_jacobians = Frame(self.density, points).positions(self._evidence)
        statistics[:, trajectory.LOG_DENSITY] -= log_jacobians
        return positions, statistics

    def _reframe(self, visited: Floats, rung: Rung) -> None:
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
