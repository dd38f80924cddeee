"""The density of a multilevel model with its effects standardised.

The normal that standardises them has three parts: the terms of the prior, each times its weight; the
`likelihood`, times the weight of the residuals; and a `fixed` part for the other priors. The last two are
learned in warm-up.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import types

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import inner_helper, kernel, summing_helper
from hyla.core.structs import Struct, entry_point
from hyla.core.target import BASE, DENSITY_FUNCTION, HEAT, TEMPERED
from hyla.inference.multilevel import cholesky
from hyla.inference.multilevel.centring import Centring, evaluate, uncentre
from hyla.inference.multilevel.pattern import Panels
from hyla.inference.multilevel.structure import Structure
from hyla.inference.multilevel.tails import Tails, lengthen_tails, pull_tails_back, shorten_tails
from hyla.inference.multilevel.weights import pull_weights_back, weigh

# `_convert_rows` gives one of these. The first two come from points, the rest from states.
_POSITION, _STATE, _POINT, _SLOPES = range(4)


@dataclass(eq=False)
class _Transport(Struct):
    """`normal` has the precision and pulls, or their factor. `effects` are in its order, and end in -1."""

    centring: Centring
    tails: Tails
    panels: Panels
    coordinates: Ints
    terms: int
    term_starts: Ints
    term_places: Ints
    term_values: Floats
    state: Floats
    fixed: Floats
    likelihood: Floats
    normal: Floats
    normal_slopes: Floats
    effects: Floats
    effect_slopes: Floats

    @classmethod
    def of(cls, structure: Structure) -> Self:
        sparsity, terms = structure.sparsity, structure.terms.values()
        starts = np.cumsum([0, *(len(each.places) for each in terms)], dtype=np.int64)
        places, values = map(np.concatenate, zip(*terms, strict=True))
        pattern, others = sparsity.pattern, Tails.unchanged(structure.others)
        parts = structure.centring(), others, pattern.panels, sparsity.coordinates[np.argsort(pattern.ranks)]
        normals, vectors = np.zeros((4, len(pattern.keys))), np.full((2, pattern.size + 1), -1.0)
        return cls(
            *parts, len(terms), starts, places, values, np.zeros(len(structure.widths)), *normals, *vectors
        )


@inner_helper
def _assemble(own: _Transport, row: Floats, is_point: bool) -> float:
    """Copy a point or a state, and build the normal for its scales. Return the log Jacobian of the tails."""
    for i in range(own.centring.dimension):
        own.state[i] = row[i]
    log_jacobian = lengthen_tails(own.tails, own.state) if is_point else 0.0
    weights, residual = own.centring.weights, own.centring.loadings
    weigh(weights, own.state)
    normal, fixed, likelihood, weight = own.normal, own.fixed, own.likelihood, weights.values[residual]
    for place in range(own.panels.places):
        normal[place] = fixed[place] + weight * likelihood[place]
    for term in range(own.terms):
        weight = weights.values[residual + 1 + term]
        for k in range(own.term_starts[term], own.term_starts[term + 1]):
            normal[own.term_places[k]] += weight * own.term_values[k]
    _gather(own, row, own.effects)
    return log_jacobian


@inner_helper
def _gather(own: _Transport, row: Floats, effects: Floats) -> None:
    for j in range(own.panels.size):
        effects[j] = row[own.coordinates[j]]


@inner_helper
def _scatter(own: _Transport, effects: Floats, row: Floats) -> None:
    for j in range(own.panels.size):
        row[own.coordinates[j]] = effects[j]


@summing_helper
def _pull_normal_back(own: _Transport) -> None:
    """Turn the slopes along the normal into those along the weights."""
    weights, residual, slopes, total = own.centring.weights, own.centring.loadings, own.normal_slopes, 0.0
    for place in range(own.panels.places):
        total += slopes[place] * own.likelihood[place]
    weights.slopes[residual] += total
    for term in range(own.terms):
        total = 0.0
        for k in range(own.term_starts[term], own.term_starts[term + 1]):
            total += slopes[own.term_places[k]] * own.term_values[k]
        weights.slopes[residual + 1 + term] += total


@inner_helper
def _unstandardise(own: _Transport) -> float:
    """After `_assemble` at a point, set the state and the position. Return the log Jacobian."""
    log_jacobian = cholesky.factorise(own.panels, own.normal)
    cholesky.unstandardise(own.panels, own.normal, own.effects)
    _scatter(own, own.effects, own.state)
    return log_jacobian + uncentre(own.centring, own.state)


@kernel
def _density(own: _Transport, point: Floats, gradient: Floats, workspace: Floats) -> int:
    log_jacobian = _assemble(own, point, True)
    log_jacobian += _unstandardise(own)
    if not math.isfinite(log_jacobian):
        workspace[BASE], workspace[TEMPERED] = -math.inf, 0.0
        return 0
    inner = own.centring.workspace
    inner[HEAT] = workspace[HEAT]
    status = evaluate(own.centring, own.state, gradient)
    workspace[BASE], workspace[TEMPERED] = inner[BASE] + log_jacobian, inner[TEMPERED]
    _gather(own, gradient, own.effect_slopes)
    cholesky.pull_back(own.panels, own.normal, own.effects, own.effect_slopes, own.normal_slopes)
    _scatter(own, own.effect_slopes, gradient)
    _pull_normal_back(own)
    pull_weights_back(own.centring.weights, gradient)
    pull_tails_back(own.tails, gradient)
    return status


@kernel
def _convert_rows(own: _Transport, rows: Floats, wanted: int, found: Floats, log_jacobians: Floats) -> None:
    """From points to positions or states; or from states to points, or to the slopes of the normal."""
    for number in range(len(rows)):
        log_jacobians[number] = _assemble(own, rows[number], wanted <= _STATE)
        if wanted == _POINT:
            cholesky.factorise(own.panels, own.normal)
            cholesky.standardise(own.panels, own.normal, own.effects)
            _scatter(own, own.effects, own.state)
        elif wanted == _SLOPES:
            cholesky.slopes_at(own.panels, own.normal, own.effects, own.effect_slopes)
            _scatter(own, own.effect_slopes, own.state)
        else:
            log_jacobians[number] += _unstandardise(own)
        result = own.centring.position if wanted == _POSITION else own.state
        for i in range(own.centring.dimension):
            found[number, i] = result[i]


class StandardisedModel:
    """A `Density` over *points*, which are positions with the effects standardised. It serves one thread."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self._own = structure, _Transport.of(structure)
        self.centring, self.fixed, self.likelihood = self._own.centring, self._own.fixed, self._own.likelihood
        self.tails = self._own.tails
        vector = types.CPointer(types.float64)
        signature = _density.typeof_pyval(self._own), vector, vector, vector  # type: ignore[attr-defined]
        self.address, self.context = entry_point(_density, signature, types.int64), self._own.address
        self.operations = structure.density.operations
        self._call = DENSITY_FUNCTION(self.address)

    def new_workspace(self) -> Floats:
        workspace = np.zeros(3)
        workspace[HEAT] = 1
        return workspace

    def __call__(self, position: Floats, gradient: Floats, workspace: Floats) -> int:
        return self._call(self.context, position.ctypes.data, gradient.ctypes.data, workspace.ctypes.data)

    def explain(self, status: int, workspace: Floats) -> BaseException:
        return self.structure.density.explain(status, self.centring.workspace)

    def _converted(self, rows: Floats, wanted: int) -> tuple[Floats, Floats]:
        found = np.empty(rows.shape), np.empty(len(rows))
        _convert_rows(self._own, np.ascontiguousarray(rows), wanted, *found)
        return found

    def positions(self, points: Floats) -> tuple[Floats, Floats]:
        """The points in the model's own coordinates, and the log Jacobian at each."""
        return self._converted(points, _POSITION)

    def states(self, points: Floats) -> Floats:
        return self._converted(points, _STATE)[0]

    def standardise(self, states: Floats, points: Floats) -> None:
        """Give these points the effects of those states. Their other coordinates must already agree."""
        effects = self.structure.sparsity.coordinates
        points[:, effects] = self._converted(states, _POINT)[0][:, effects]

    def point_of(self, position: Floats) -> Floats:
        point = position.copy()
        shorten_tails(self.tails, point)
        self.standardise(self.centring.state_of(position)[None], point[None])
        return point

    def normal_slopes(self, states: Floats) -> Floats:
        """The slopes of the normal's log density along the effects."""
        return self._converted(states, _SLOPES)[0]
