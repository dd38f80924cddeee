"""A model's density in centred form, however it was written.

A *state* is a position whose effects have their own units: each non-centred `z` has been multiplied by its
SD and its correlations. The likelihood's curvature in those units does not depend on the group SDs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import inner_helper, kernel, summing_helper
from hyla.core.structs import Struct
from hyla.core.target import BASE, HEAT, TEMPERED, Density
from hyla.inference.multilevel.weights import Scale, Weight, Weights, weigh
from hyla.inference.native import call_density

# Under so great a heat the prior's share of a gradient is lost to rounding, and the likelihood's is left.
_ONLY_THE_LIKELIHOOD = 2.0**100


class Loading(NamedTuple):
    """These coordinates of a position get a weight times those `sources` of a state."""

    coordinates: Ints
    sources: Ints

    @property
    def is_diagonal(self) -> bool:
        return bool(self.coordinates[0] == self.sources[0])


@dataclass(eq=False)
class Centring(Struct):
    """Only one thread may use it. Loading `k` has weight `k`, and the `diagonal` ones come first."""

    address_of_density: int
    context: int
    workspace: Floats
    dimension: int
    weights: Weights
    loadings: int
    diagonal: int
    starts: Ints
    coordinates: Ints
    sources: Ints
    position: Floats
    gradient: Floats

    @classmethod
    def of(
        cls,
        density: Density,
        dimension: int,
        scales: Sequence[Scale],
        loadings: Mapping[Weight, Loading],
        further_weights: Sequence[Weight] = (),
    ) -> Self:
        ordered = dict(sorted(loadings.items(), key=lambda item: not item[1].is_diagonal))
        parts = list(ordered.values())
        weights = Weights.of(scales, [*ordered, *further_weights])
        starts = np.cumsum([0, *(len(each.sources) for each in parts)], dtype=np.int64)
        ends = np.hstack([np.empty((2, 0), np.int64), *map(np.array, parts)])
        of_density = density.address, density.context, density.new_workspace(), dimension
        counts = len(parts), sum(each.is_diagonal for each in parts)
        return cls(*of_density, weights, *counts, starts, *ends, *np.zeros((2, dimension)))

    def _evaluated(self, states: Floats, heat: float) -> tuple[Floats, Floats, Floats]:
        states = np.ascontiguousarray(states)
        found = np.empty(len(states)), np.empty(states.shape), np.empty((len(states), self.weights.count))
        self.workspace[HEAT] = heat
        _evaluate_rows(self, states, *found)
        return found

    def likelihood(self, states: Floats) -> tuple[Floats, Floats]:
        """The log likelihood at each state, and its slopes along the effects. A rejected state has NaN."""
        values, slopes, _ = self._evaluated(states, _ONLY_THE_LIKELIHOOD)
        return values, slopes / _ONLY_THE_LIKELIHOOD

    def prior_slopes(self, states: Floats) -> tuple[Floats, Floats]:
        """The slopes of the log prior along the effects at each state, and the weights there."""
        return self._evaluated(states, 0.0)[1:]

    def slopes(self, states: Floats) -> Floats:
        return self._evaluated(states, 1.0)[1]

    def state_of(self, position: Floats) -> Floats:
        state = position.copy()
        _centre(self, position, state)
        return state


@inner_helper
def uncentre(centring: Centring, state: Floats) -> float:
    """Set the position from a state whose weights are known. Return the log Jacobian."""
    position, log_jacobian = centring.position, 0.0
    for i in range(centring.dimension):
        position[i] = state[i]
    for loading in range(centring.loadings):
        first, end = centring.starts[loading], centring.starts[loading + 1]
        weight = centring.weights.values[loading]
        if loading < centring.diagonal:
            log_jacobian += (end - first) * math.log(weight)
            for k in range(first, end):
                position[centring.coordinates[k]] *= weight
        else:
            for k in range(first, end):
                position[centring.coordinates[k]] += weight * state[centring.sources[k]]
    return log_jacobian


@summing_helper
def evaluate(centring: Centring, state: Floats, gradient: Floats) -> int:
    """Call the density after `uncentre`, and return its status.

    The gradient is that of the state, with the log Jacobian, but for what is left in the weights' slopes.
    """
    own, weights = centring.gradient, centring.weights
    status = call_density(
        centring.address_of_density, centring.context, centring.position, own, centring.workspace
    )
    for i in range(centring.dimension):
        gradient[i] = own[i]
    for loading in range(centring.loadings):
        first, end = centring.starts[loading], centring.starts[loading + 1]
        weight, is_diagonal = weights.values[loading], loading < centring.diagonal
        total = (end - first) / weight if is_diagonal else 0.0
        for k in range(first, end):
            slope, source = own[centring.coordinates[k]], centring.sources[k]
            gradient[source] = weight * slope + (0.0 if is_diagonal else gradient[source])
            total += slope * state[source]
        weights.slopes[loading] += total
    return status


@kernel
def _evaluate_rows(
    centring: Centring, states: Floats, likelihoods: Floats, slopes: Floats, weights: Floats
) -> None:
    for row in range(len(states)):
        weigh(centring.weights, states[row])
        uncentre(centring, states[row])
        status = evaluate(centring, states[row], slopes[row])
        likelihoods[row] = centring.workspace[TEMPERED]
        for number in range(centring.weights.count):
            weights[row, number] = centring.weights.values[number]
        if status or not math.isfinite(centring.workspace[BASE] + likelihoods[row]):
            likelihoods[row] = math.nan
            for i in range(centring.dimension):
                slopes[row, i] = math.nan


@kernel
def _centre(centring: Centring, position: Floats, state: Floats) -> None:
    """Invert `uncentre`. The map is triangular, so each pass makes one more effect of a group exact."""
    weigh(centring.weights, position)
    passes = 1
    for block in range(centring.weights.blocks):
        passes = max(passes, centring.weights.sizes[block])
    for k in range(centring.starts[centring.diagonal]):
        state[centring.coordinates[k]] = 0.0
    for _ in range(passes):
        uncentre(centring, state)
        for loading in range(centring.diagonal):
            for k in range(centring.starts[loading], centring.starts[loading + 1]):
                i = centring.coordinates[k]
                state[i] += (position[i] - centring.position[i]) / centring.weights.values[loading]
