"""What NUTS and Metropolis share: a position, warm-up in windows, and the recording of draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Arrays, Floats, Ints, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.peaks import Survey
from hyla.core.target import Density, Init, StoredDraw, Target
from hyla.core.variable import Variable
from hyla.inference.adaptation.metric import Metric
from hyla.inference.optimisation.objective import objective_of
from hyla.inference.peaks.conflict import Conflict
from hyla.inference.peaks.improper import far_point_if_improper
from hyla.inference.peaks.regions import Region, explore, region_of
from hyla.inference.peaks.search import Maximum, PeakSearch
from hyla.inference.start import Evaluator, find_start

# The first round of the search for other peaks takes this share of the evaluations that warm-up has taken,
# which is about a twentieth of a default run. A larger share finds more peaks, and slows every run.
_SEARCH_SHARE, _LEAST_SEARCH = 0.15, 1000
# Where that many would take more operations than this, a few hundredths of a second, fewer will do.
_SEARCH_OPERATIONS, _LEAST_DEAR_SEARCH = 3e8, 150
# In an improper posterior, the parameters that move this many SDs along the level direction are blamed.
_FAR_IN_SDS = 8.0


class SearchSpace(NamedTuple):
    """The coordinates in which other peaks are sought, some draws in them, and the way to the chain's."""

    evaluate: Evaluator
    draws: Floats
    gradients: Floats | None
    scale: Floats
    held: Ints = np.empty(0, np.int64)
    to_chain: Callable[[Floats], Floats] = np.copy


@dataclass(frozen=True)
class VectorSampler(ABC):
    """The part of a `Sampler` that is the same for any method on a `Target`."""

    target: Target
    plan: Plan
    inits: tuple[Init, ...] = (None,)  # There is one start for all runs, or one for each.
    taxa: tuple[str, ...] = ()
    attempt: int = 0

    @property
    def holds_gil(self) -> bool:
        return self.target.holds_gil

    @property
    def memory(self) -> int:
        """The approximate bytes of one chain: mostly three copies of the last window of warm-up."""
        return 8 * self.target.dimension * (2 * self.plan.tuning + 100)

    @property
    @abstractmethod
    def variables(self) -> tuple[Variable, ...]: ...

    @abstractmethod
    def new_tuning(self) -> Arrays: ...

    @property
    def numbers_in_a_draw(self) -> int:
        return sum(variable.size for variable in self.variables)

    def cancel(self, cancelled: bool = True) -> None:
        self.target.cancel(cancelled)

    def sharing(self, threads: int) -> Self:
        return self

    def starting_at(self, draw: Arrays) -> Self:
        return replace(self, inits=(StoredDraw(draw["values"]),))

    def starting_as(self, run: int, attempt: int) -> Self:
        return replace(self, inits=(self.inits[run % len(self.inits)],), attempt=attempt)


class VectorChain(ABC):
    """A chain over real coordinates. A rung's tuning keeps the unfinished window under "window"."""

    has_gradient: bool
    pilot_steps: tuple[int, int]  # A pilot chain takes these steps to tune, and then to explore.

    def __init__(self, sampler: VectorSampler, density: Density, stream: Stream) -> None:
        self.sampler, self.target, self.density = sampler, sampler.target, density
        self.is_pilot = False
        self.workspace = density.new_workspace()
        self.evaluate = Evaluator(density)
        self.stream = stream
        seeds = np.random.default_rng(stream)
        # Generated quantities draw from a stream of their own, so adding one never changes the parameters.
        self.generator: Stream = seeds.bit_generator.random_raw(4)
        self.position = self._start(sampler.inits[0], seeds)
        self._begin(sampler.plan)

    def _begin(self, plan: Plan) -> None:
        """Go to step 0 of this plan. A subclass then sets `windows` to the steps at which its windows end."""
        self.plan, self.step, self.windows = plan, 0, list[int]()

    @abstractmethod
    def _posterior_metric(self, draws: Floats, rung: Rung) -> Metric:
        """The scales and correlations of the posterior, where a chain on this rung has made these draws."""

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        start = find_start(self.target, lambda each: self.evaluate(self._point_of(each)), init, random)
        return self._point_of(start)

    def _positions(self, points: Floats) -> Floats:
        """The points in the target's coordinates, which may differ from those in which the chain moves."""
        return points

    def _point_of(self, position: Floats) -> Floats:
        """The inverse of `_positions`, for one position."""
        return position

    def _recorded(self, points: Floats, statistics: Floats) -> tuple[Floats, Floats]:
        """The points and their statistics, as they are stored: in the target's coordinates."""
        return points, statistics

    @abstractmethod
    def _take_steps(self, steps: int, rung: Rung) -> tuple[Floats, Floats]:
        """Take steps. For each, give the state (step, row, coordinate), position first, and statistics."""

    @abstractmethod
    def _learn(self, visited: Floats, rung: Rung) -> None:
        """Tune the rung's proposals to a finished window."""

    @abstractmethod
    def _end_tuning(self, rung: Rung) -> None: ...

    @property
    def is_tuning(self) -> bool:
        return self.step < self.plan.tuning

    def count(self, chances: Floats, rung: Rung) -> None:
        """Add up acceptance probabilities, once tuning is over.

        They are rounded to multiples of a power of two, so that the sum is the same however steps are
        grouped.
        """
        if not self.is_tuning:
            rung.proposed += len(chances)
            rung.accepted += (chances * 2**20).round().sum() / 2**20

    def check(self, status: int) -> None:
        if status:
            raise self.density.explain(status, self.workspace)

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        last = self.step + steps
        ends = [self.plan.tuning, last] if self.step < self.plan.tuning < last else [last]
        blocks = [self._advance_to(end, rung, record) for end in ends if end > self.step]
        return {"values": np.concatenate(blocks) if blocks[1:] else blocks[0]} if record else {}

    def _advance_to(self, end: int, rung: Rung, record: bool) -> Floats:
        """Take steps that are all within the warm-up, or all after it."""
        generator, recorded = None if self.is_tuning else self.generator, []
        while self.step < end:
            pause = next((each for each in self.windows if each > self.step), self.plan.tuning)
            pause = pause if self.is_tuning else end
            visited, own = self._take_steps(min(pause, end) - self.step, rung)
            due = slice(-(self.step + 1) % self.plan.thin, None, self.plan.thin)
            recorded.append(self._recorded(visited[due, 0], own[due]))
            self.step += len(visited)
            if self.windows and self.step <= self.windows[-1]:
                self._remember(visited, rung)
            if self.step == self.plan.tuning:
                self._end_tuning(rung)
        if not record:
            return np.empty(0)
        positions, statistics = map(np.concatenate, zip(*recorded, strict=True))
        return self._draws(positions, statistics, generator)

    def _draws(self, positions: Floats, statistics: Floats, generator: Stream | None) -> Floats:
        return np.concatenate([self.target.draws(positions, generator), statistics], axis=1)

    def _remember(self, visited: Floats, rung: Rung) -> None:
        if "window" in rung.tuning:
            visited = np.concatenate([rung.tuning.pop("window"), visited])
        if self.step in self.windows:
            self._learn(visited, rung)
        else:
            rung.tuning["window"] = visited

    @cached_property
    def _parameter_columns(self) -> NDArray[np.bool_]:
        variables = self.target.variables
        return np.repeat([each.role == "parameter" for each in variables], [each.size for each in variables])

    def _parameters(self, points: Floats) -> Floats:
        return self.target.draws(self._positions(points), None)[:, self._parameter_columns]

    @np.errstate(all="ignore")
    def _region(self, visited: Floats, rung: Rung) -> Region:
        draws, gradients = visited[:, 0], visited[:, 1] if self.has_gradient else None
        objective, metric = (
            objective_of(self.evaluate, self.has_gradient),
            self._posterior_metric(draws, rung),
        )
        return region_of(objective, draws, gradients, metric, rung.tuning, self._parameters)

    def _pilot_from(self, position: Floats, random: np.random.Generator) -> Region:
        """A short chain that tunes itself to the posterior around a position, in this chain's coordinates."""
        pilot, (tuning, exploring) = copy(self), self.pilot_steps
        pilot.is_pilot, pilot.position = True, position.copy()
        pilot.stream = random.bit_generator.random_raw(4)
        pilot._begin(Plan(1, tuning, tuning, tuning))
        rung = Rung(1.0, self.sampler.new_tuning(), np.zeros(1), np.zeros(1))
        pilot.advance(tuning, rung, record=False)
        return self._region(pilot._take_steps(exploring, rung)[0], rung)

    def _side_stream(self) -> np.random.Generator:
        """Random numbers for a search. The chain's stream is left as it is, so a search changes no draw."""
        return np.random.default_rng(self.stream)

    def _search_spaces(self, current: Region, gradients: Floats | None) -> list[SearchSpace]:
        return [SearchSpace(self.evaluate, current.draws, gradients, current.metric.scale)]

    def _unbounded(self, space: SearchSpace, current: Region) -> Ints:
        """The parameters that can grow without limit while the density does not fall."""
        objective, constrained = (
            objective_of(space.evaluate, self.has_gradient),
            self.target.containers.constrained,
        )
        if (far := far_point_if_improper(objective, space.draws, space.gradients, constrained)) is None:
            return np.empty(0, np.int64)
        there, here = self._parameters(np.array([space.to_chain(far), current.draws[-1]]))
        spreads = np.where(np.isfinite(current.peak.sds), current.peak.sds, 0)
        changes = np.nan_to_num(np.abs(there - here) / spreads)
        return np.flatnonzero(changes >= min(changes.max(), _FAR_IN_SDS))

    def _regions(
        self, spaces: list[SearchSpace], current: Region, evaluations: int
    ) -> tuple[list[Region], bool]:
        """The regions that searches in these spaces lead to, and whether they seem to be all."""
        least = np.clip(_SEARCH_OPERATIONS / self.density.operations, _LEAST_DEAR_SEARCH, _LEAST_SEARCH)
        budget, random = int(max(_SEARCH_SHARE * evaluations, least)) // len(spaces), self._side_stream()
        candidates, latest, starts = dict[Maximum, float](), list[Maximum](), dict[Maximum, Floats]()
        for space in spaces:
            objective, containers = objective_of(space.evaluate, self.has_gradient), self.target.containers
            search = PeakSearch(objective, space.draws[-1], space.scale, containers, random, space.held)
            latest += search.run(budget, self.sampler.attempt)
            found = search.candidates()
            candidates |= found
            starts |= {each: space.to_chain(each.position) for each in found}
        suspects = (self._pilot_from(each, random) for each in self._across_conflicts(current))
        return explore(
            candidates, latest, current, lambda top: self._pilot_from(starts[top], random), suspects
        )

    def _across_conflicts(self, current: Region) -> list[Floats]:
        """Starts on the other side of any disagreement between a prior and the data."""
        containers = self.target.containers
        if not (self.target.has_gradient and (len(containers.constrained) or containers.unbounded)):
            return []
        evaluate = Evaluator(self.target.density("parted", gradient=True))
        return list(
            map(self._point_of, Conflict(evaluate, containers, self._positions(current.draws)).starts())
        )

    @np.errstate(all="ignore")
    def _survey(
        self, current: Region, gradients: Floats | None, evaluations: int, rung: Rung, interweaves: bool
    ) -> list[Region]:
        """Search for peaks other than `current`, after a warm-up of so many evaluations.

        The findings are stored in the rung's tuning.
        """
        spaces = self._search_spaces(current, gradients)
        unbounded = self._unbounded(spaces[0], current)
        regions, is_complete = (
            ([current], True) if len(unbounded) else self._regions(spaces, current, evaluations)
        )
        survey = Survey([each.peak for each in regions], is_complete, unbounded, interweaves)
        rung.tuning.update(survey.as_arrays())
        return regions

    def save(self) -> Arrays:
        parts = {name: getattr(self, name) for name in ("position", "stream", "generator", "step")}
        return {name: np.array(part) for name, part in parts.items()}

    def restore(self, state: Arrays) -> None:
        self.position, self.step = state["position"].copy(), int(state["step"])
        self.stream, self.generator = state["stream"].copy(), state["generator"].copy()
