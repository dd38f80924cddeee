"""All that is found of a multilevel model before any chain starts. It depends on no seed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.target import Density, Target
from hyla.inference.multilevel.centring import Centring
from hyla.inference.multilevel.hierarchy import Hierarchy, Unsuitable, find_hierarchy
from hyla.inference.multilevel.sparsity import Sparsity, find_sparsity
from hyla.inference.multilevel.weights import Weight

# The search moves effects by this share of the width of their starts, so that no exponential overflows.
_NEAR = 1e-3
# The prior's terms must give its curvature to the first share. A coefficient below the second is rounding.
_EXACT, _ROUNDING = 1e-3, 1e-6
# The factor may take this many nanoseconds for each operation of a gradient, which is about twice its time,
# and this many for each coordinate and in any case. The last limit bounds the memory.
_FOR_AN_OPERATION, _FOR_A_COORDINATE, _IN_ANY_CASE, _MOST_WORK = 0.2, 40, 10_000, 2e7
_FEWEST_IN_A_LONG_VECTOR = 8


class Term(NamedTuple):
    """A part of the prior: what each unit of a weight adds at some places of the normal's pattern."""

    places: Ints
    values: Floats


@dataclass(frozen=True)
class Structure:
    density: Density
    hierarchy: Hierarchy
    sparsity: Sparsity
    terms: dict[Weight, Term]
    middle: Floats  # This is the middle of the starts, with every container of effects at zero.
    widths: Floats  # This is the half-width of each coordinate's starts, which gives a rough unit.

    def centring(self) -> Centring:
        """The weights of its loadings are followed by that of the residuals, and by those of the terms."""
        own = self.hierarchy
        return Centring.of(
            self.density, len(self.widths), own.scales, own.loadings, [own.residual, *self.terms]
        )

    @property
    def effects(self) -> int:
        return len(self.sparsity.coordinates)

    @cached_property
    def is_long(self) -> NDArray[np.bool_]:
        """Whether each coordinate is one of many effects that share a scale."""
        is_long = np.zeros(len(self.widths), bool)
        for table in (each for each in self.hierarchy.effects if each.size >= _FEWEST_IN_A_LONG_VECTOR):
            is_long[table] = self.hierarchy.is_scaled[table]
        return is_long

    @cached_property
    def others(self) -> Ints:
        """The coordinates that are not standardised."""
        return np.setdiff1d(np.arange(len(self.widths)), self.sparsity.coordinates)


def _prior_terms(
    model: Centring, hierarchy: Hierarchy, sparsity: Sparsity, state: Floats, steps: Floats
) -> dict[Weight, Term]:
    """Regress the prior's curvatures and pulls on its weights, over some values of the scales."""
    count, size, random = len(hierarchy.priors), len(steps), np.random.default_rng(0)
    rows, columns, effects = sparsity.rows, sparsity.columns, state[sparsity.coordinates]
    is_varied = np.zeros(len(state), bool)
    is_varied[[scale.coordinate for scale in hierarchy.scales]] = True
    for block in (weight.element.correlations for weight in hierarchy.priors if weight.element):
        is_varied[block.coordinates] = True
    design, measured = np.ones((count + 3, count + 1)), np.empty((count + 3, len(rows) + size))
    for own_weights, own in zip(design, measured, strict=True):
        moved = state + is_varied * random.uniform(-0.7, 0.7, len(state))
        slopes, weights = model.prior_slopes(sparsity.probes(moved, steps))
        own_weights[1:], curvatures = weights[0, -count:], sparsity.curvatures(slopes, steps)
        products = np.bincount(rows, curvatures * effects[columns], size)
        products += np.bincount(columns, curvatures * effects[rows] * (rows != columns), size)
        own[:] = np.concatenate([curvatures, slopes[0, sparsity.coordinates] + products])
    if not np.isfinite(measured).all():
        raise Unsuitable

    # Errors are judged in units where each effect has a precision of one, as in a correlation matrix.
    roots = np.sqrt(np.bincount(rows, np.abs(measured[:, : len(rows)]).max(0) * (rows == columns), size))
    units = np.concatenate([roots[rows] * roots[columns], roots]) + _ROUNDING * np.abs(measured).max(0)
    sizes = np.abs(design).max(0)
    coefficients = np.linalg.pinv(design / sizes) @ measured
    if (np.abs(design / sizes @ coefficients - measured) > _EXACT * units).any():
        raise Unsuitable
    places = np.append(sparsity.places, sparsity.pattern.pulls)
    terms = {}
    for weight, values, unit in zip(hierarchy.priors, coefficients[1:], sizes[1:], strict=True):
        is_real = np.abs(values) > _ROUNDING * units
        terms[weight] = Term(places[is_real], values[is_real] / unit)
    return terms


@np.errstate(all="ignore")
def find_structure(target: Target) -> Structure | None:
    """The structure, if the model has effects with estimated scales and can afford to standardise them."""
    if not any(each.size > 1 for each in target.containers.unbounded):
        return None
    density, (middle, widths) = target.density("parted", gradient=True), target.start_region
    middle, random = middle.copy(), np.random.default_rng(0)
    for container in (each for each in target.containers.unbounded if each.size > 1):
        middle[container] = 0
    nearby = middle + _NEAR * widths * random.uniform(1, 2, len(widths))
    most_work = min(
        _IN_ANY_CASE + _FOR_A_COORDINATE * len(widths) + _FOR_AN_OPERATION * density.operations, _MOST_WORK
    )
    try:
        hierarchy = find_hierarchy(density, target.containers, nearby)
        model = Centring.of(density, len(widths), hierarchy.scales, hierarchy.loadings, hierarchy.priors)
        state, further = model.state_of(nearby), nearby.copy()
        effects = np.concatenate(hierarchy.effects, None)
        further[effects] += nearby[effects] - middle[effects]
        steps = model.state_of(further) - state
        sparsity = find_sparsity(model, hierarchy.effects, state, steps, most_work)
        terms = _prior_terms(model, hierarchy, sparsity, state, steps[sparsity.coordinates])
    except Unsuitable:
        return None
    return Structure(density, hierarchy, sparsity, terms, middle, widths)
