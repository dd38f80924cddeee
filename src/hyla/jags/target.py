"""A BUGS program as the methods see it."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Bools, Floats, Ints, Stream
from hyla.core.discrete import MixedTarget
from hyla.core.errors import InputError
from hyla.core.target import Containers, Density, Init, Scale, StoredDraw
from hyla.jags.building.plates import joined
from hyla.jags.columns import Columns
from hyla.jags.discrete.summation import IMPOSSIBLE_REMEDY
from hyla.jags.discrete.sweep import Sweep
from hyla.jags.distributions.base import Constrained
from hyla.jags.effects import StandardisedGraph, group_effects
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.programs import CompiledGraph, compile_density, compile_values
from hyla.jags.graph.traversal import substituted
from hyla.jags.posterior import Posterior
from hyla.jags.reduction.factors import Terms
from hyla.jags.starts import Inverse, inverse_nodes, values_of_elements
from hyla.stan.data import Source
from hyla.stan.target import compiling

_Compiled = TypeVar("_Compiled")


class JagsTarget:
    """Each form of its density is compiled on first use. `is_held_out` drops terms of the likelihood."""

    has_gradient = True
    holds_gil = False

    def __init__(self, posterior: Posterior, columns: Columns, is_held_out: Bools | None = None) -> None:
        self.posterior, self.columns, self._graph = posterior, columns, posterior.graph
        self.variables, self.dimension = columns.variables, len(posterior.coordinates)
        self._likelihood = (
            posterior.likelihood if is_held_out is None else posterior.likelihood.where(~is_held_out)
        )
        self.is_split = posterior.is_split and bool(len(self._likelihood.nodes))
        self._made: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, make: Callable[[], _Compiled]) -> _Compiled:
        """Each is made from the same graph, so its rounding cannot depend on what was compiled before."""
        if key not in self._made:
            with compiling(None), self._graph.temporarily():
                if key not in self._made:
                    self._made[key] = make()
        return cast(_Compiled, self._made[key])

    def values_of(self, key: Hashable, nodes: Callable[[], Ints]) -> CompiledGraph:
        """A program for some nodes. Its inputs are the coordinates, then any sampled discrete unknowns."""
        inputs = joined([self.posterior.coordinates, self.posterior.sampled])
        return self._once(key, lambda: compile_values(self._graph, inputs, nodes()))

    @property
    def inverse(self) -> Inverse:
        return self._once("inverse", lambda: Inverse(self.posterior))

    @cached_property
    def containers(self) -> Containers:
        unbounded, is_constrained, first = [], np.ones(self.dimension, bool), 0
        for each in self.posterior.parameters:
            own, first = first + np.arange(each.free.size).reshape(each.free.shape), first + each.free.size
            if each.is_unbounded(self._graph):
                is_constrained[own] = False
                unbounded += [own] if own.size > 1 else []
        return Containers(tuple(unbounded), (), np.flatnonzero(is_constrained))

    @property
    def evidence_obstacle(self) -> str | None:
        for each in self.posterior.parameters:
            if not each.plate.distribution.is_proper:
                return f"the prior of {each.plate.name} is improper."
        for plate in self.posterior.network.latent:
            if plate.censoring:
                return f"the limits I(,) of {plate.name} leave its distribution without its constant."
        return None if len(self._likelihood.nodes) else "there is no likelihood."

    @cached_property
    def start_region(self) -> tuple[Floats, Floats]:
        regions = [each.start_region(self._graph) for each in self.posterior.parameters]
        extra = self.dimension - sum(len(middle) for middle, _ in regions)
        middle, radius = map(np.concatenate, zip(*regions, (np.zeros(extra), np.ones(extra)), strict=True))
        return middle, radius

    def _density(self, scale: Scale, gradient: bool) -> CompiledGraph:
        posterior, inputs = self.posterior, self.posterior.coordinates
        jacobians = [] if scale in ("optimising", "declared") else [posterior.log_jacobians]
        parts = [joined([posterior.prior.nodes, *jacobians]), self._likelihood.nodes]
        if scale == "declared":
            inputs, positions = self._declared()
            new = substituted(self._graph, joined(parts), posterior.coordinates, positions)
            parts = [new[each] for each in parts]
        if not (self.is_split or (scale == "parted" and len(parts[1]))):
            parts = [parts[0][:0], joined(parts)]  # With no split the whole density is heated.
        return compile_density(self._graph, inputs, *parts, gradient=gradient, held=posterior.sampled)

    def _declared(self) -> tuple[Ints, Ints]:
        """Leaves for the first columns, which must be all the parameters; and their coordinates."""
        (elements, given, nodes), coordinates = inverse_nodes(self.posterior), self.posterior.coordinates
        is_tied = any(isinstance(each.plate.distribution, Constrained) for each in self.posterior.parameters)
        if is_tied or sum(each.size for each in self.variables if each.role == "parameter") != self.dimension:
            raise InputError("A grid cannot vary this program's unknowns one by one.", "Use NUTS.")
        new = substituted(self._graph, nodes, coordinates, np.full(len(coordinates), ZERO))
        return given[self.columns.places(elements).argsort()], new[nodes]

    def density(self, scale: Scale, *, gradient: bool) -> CompiledGraph:
        scale = "sampling" if scale == "whole" or (scale == "parted" and self.is_split) else scale
        return self._once((scale, gradient), lambda: self._density(scale, gradient))

    def standardised(self) -> StandardisedGraph | None:
        def make() -> StandardisedGraph | None:
            effects = group_effects(self.posterior)
            return (
                StandardisedGraph(self.posterior, self._likelihood.nodes, *effects)
                if len(effects[0])
                else None
            )

        return self._once("standardised", make)

    def unconstrain(self, values: Mapping[str, ArrayLike] | Source, fallback: Floats | None = None) -> Floats:
        given = values_of_elements(self.posterior, values)[self.inverse.elements]
        if fallback is None and np.isnan(given).any():
            raise self.posterior.network.error(
                self.inverse.elements[np.isnan(given)][0], "{} has no value.", "Give one."
            )
        return self.inverse.checked_position(
            given, np.zeros(self.dimension) if fallback is None else fallback
        )

    def positions_of(self, draws: Floats, fallback: Floats) -> Floats:
        return self.inverse.positions(draws[:, self.columns.places(self.inverse.elements)], fallback)

    def position_of(self, draw: StoredDraw, fallback: Floats) -> Floats:
        return self.positions_of(draw.values[None], fallback)[0]

    def draws(self, points: Floats, stream: Stream | None, *, declared: bool = False) -> Floats:
        program = self.values_of(
            "draws", lambda: self.posterior.drawn(self.columns.nodes(self.posterior.network))
        )
        if declared:
            points = self.positions_of(points, np.zeros(self.dimension))
        rows = program.on_rows(points, stream)
        if stream is None:
            rows[:, program.is_random] = np.nan
        return rows

    def _blame(self, point: Floats) -> Exception:
        terms, network = Terms.of([self.posterior.prior, self._likelihood]), self.posterior.network
        values = self.values_of("terms", lambda: terms.nodes).on_rows(point[None])[0]
        for owner, value in zip(
            terms.owners[~np.isfinite(values)], values[~np.isfinite(values)], strict=True
        ):
            state = "impossible" if value < 0 else "not a number" if np.isnan(value) else "infinitely likely"
            cause = (
                f"No start was found: {{}}, or what depends on it, is {state} at the first that was tried."
            )
            return network.error(owner, cause, f"{IMPOSSIBLE_REMEDY} Or give starts with --init.")
        remedy = "Look for a root, a log or a division that meets zero, or give a start with --init."
        return InputError("No starting point has a finite gradient.", remedy)

    def blame(self, position: Floats) -> Exception:
        return self._blame(position)

    def cancel(self, cancelled: bool = True) -> None:
        """No call takes long, since every loop of a BUGS program has a limit."""


class MixedJagsTarget(JagsTarget, MixedTarget):
    """Some of its discrete unknowns are sampled."""

    @property
    def evidence_obstacle(self) -> str | None:
        return "some discrete unknowns are sampled, and not summed out."

    @property
    def discrete_updates(self) -> Sweep:
        posterior = self.posterior

        def make() -> Sweep:
            terms = joined([posterior.prior.nodes, self._likelihood.nodes])
            variables = posterior.sampled, posterior.is_unordered
            return Sweep(self._graph, posterior.coordinates, *variables, terms, posterior.distances())

        return self._once("sweep", make)

    def discrete_in(self, density: Density, workspace: Floats) -> Floats:
        return cast(CompiledGraph, density).held_in(workspace)

    def discrete_from_prior(self, position: Floats, stream: Stream) -> Floats:
        """Unbounded counts get none. They move in small steps, so they do better to rise from a low start."""
        graph, sampled = self._graph, self.posterior.sampled
        program = self.values_of("discrete prior", self.posterior.sampled_from_prior)
        drawn = program.on_rows(np.append(position, np.zeros(len(sampled)))[None], stream)[0]
        return np.where(graph.is_whole[sampled] & np.isinf(graph.high[sampled]), np.nan, drawn)

    def discrete_start(self, init: Init) -> Floats:
        elements = self.posterior.sampled_elements
        if isinstance(init, StoredDraw):
            return np.append(init.values, np.nan)[self.columns.places(elements)]
        return values_of_elements(self.posterior, init if isinstance(init, Mapping) else {})[elements]

    def blame_discrete(self, position: Floats, values: Floats) -> Exception:
        return self._blame(np.append(position, values))


def target_of(posterior: Posterior, columns: Columns, is_held_out: Bools | None = None) -> JagsTarget:
    return (MixedJagsTarget if len(posterior.sampled) else JagsTarget)(posterior, columns, is_held_out)
