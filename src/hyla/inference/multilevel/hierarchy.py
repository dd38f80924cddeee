"""Finding a model's scales and correlations, and how they act on its effects.

They show as exact relations among gradients, so it does not matter how a program is written. With all effects
at zero, the likelihood's slope along a non-centred effect is in proportion to its SD. The prior's slope along
a centred one is in proportion to its precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.target import Containers, Density
from hyla.inference.correlations import FACTOR, INVERSE_FACTOR
from hyla.inference.multilevel.centring import Centring, Loading
from hyla.inference.multilevel.weights import (
    INVERSE,
    Correlations,
    Element,
    Scale,
    Weight,
    Weights,
)
from hyla.inference.scales import log_scale

# These bound the cost of the search, and the number of terms in the normal.
_MOST_CONSTRAINED, _MOST_SCALARS, _MOST_CORRELATED = 120, 60, 10
# A candidate for a scale is moved by these amounts. Two are needed to tell a power from another function.
_SHIFTS = np.array([0.0, 0.4, -0.7])
_POWERS = (-2.0, -1.0, 1.0, 2.0)  # A precision may be these powers of a scale.
# A relation must hold to the first share. A change below the second is rounding, as is so small a slope.
_EXACT, _ROUNDING, _NO_SLOPE = 1e-4, 1e-9, 1e-20
# This many effects may depend on other parameters in some way that is not understood, as a monotonic term's
# coefficient does on its simplex. They are left as they are.
_MOST_LEFT_OUT = 8
# A residual SD acts on all the rows if the slopes that it leaves alone are no more than this share.
_FEW_ROWS = 0.1
# A vector this short, which the likelihood does not see, is taken for the mean of centred effects.
_MOST_MEANS = 3
# Coefficients with bounds are seldom near normal, and each adds a whole row to the factor. If there are more
# than this, as in a baseline hazard, they are left to the metric.
_MOST_BOUNDED = 8


class Unsuitable(Exception):
    """The model is not one that can be standardised with any gain."""


@dataclass
class Hierarchy:
    """What was found of a model.

    Attributes:
        effects: The coordinates of each coefficient or container of effects, shaped (level, effect).
        loadings: The map from centred effects to the model's own.
        residual: The weight that multiplies the curvature of the likelihood, as 1 / sigma^2 does.
        priors: The weights that may multiply the curvature of the prior.
        is_scaled: Whether each coordinate is a group effect, whose SD is estimated.
    """

    effects: list[Ints]
    is_scaled: NDArray[np.bool_]
    scales: list[Scale]
    residual: Weight
    loadings: dict[Weight, Loading] = field(default_factory=dict)
    priors: list[Weight] = field(default_factory=list)


def _is_close(found: Floats, expected: Floats, share: float = _EXACT) -> bool:
    return bool(np.abs(found - expected).max() <= share * np.abs(expected).max() + _NO_SLOPE)


def _moved(point: Floats, coordinate: int) -> Floats:
    points = np.tile(point, (len(_SHIFTS), 1))
    points[:, coordinate] += _SHIFTS
    return points


def _as_table(container: Ints) -> Ints:
    table = container.reshape(len(container), -1)
    return table if len(table) >= table.shape[1] else table.T


class _Search:
    """`at_zero` has all correlations and containers of effects at zero, and `nearby` the former only."""

    def __init__(self, density: Density, containers: Containers, nearby: Floats) -> None:
        dimension = len(nearby)
        self.model = Centring.of(density, dimension, (), {})
        self.blocks = [Correlations(*each) for each in containers.correlation_factors if each[1] > 1]
        self.is_effect, is_alone = np.ones((2, dimension), bool)
        self.is_effect[containers.constrained] = False
        self.at_zero, self.nearby = nearby.copy(), nearby.copy()
        self.tables = [_as_table(each) for each in containers.unbounded if each.size > 1]
        for own in (*self.tables, *(block.coordinates for block in self.blocks)):
            self.at_zero[own], is_alone[own] = 0, False
        self.nearby[~self.is_effect] = self.at_zero[~self.is_effect]
        scalars = np.flatnonzero(self.is_effect & is_alone)
        self.tables += list(scalars[:, None, None])
        self.candidates = [*np.flatnonzero(~self.is_effect & is_alone), *scalars[:_MOST_SCALARS]]
        # These act on the likelihood as a coefficient with bounds does, or a threshold, or a shape.
        self.bounded = list[Ints]()
        self.is_left_out = np.zeros(dimension, bool)
        # Each scale has a row, with its power in the SD of each non-centred effect, or in the precision of
        # each centred one.
        self.scales, self.in_sds, self.in_precisions = list[Scale](), list[Floats](), list[Floats]()
        self.in_residual = list[float]()

    def _readings(self, coordinate: int) -> Iterator[tuple[Scale, Floats]]:
        """Each kind of scale that a coordinate may give, and how much its log rises with each shift."""
        for is_bounded in (False,) if self.is_effect[coordinate] else (False, True):
            logs = np.array([log_scale(each, is_bounded) for each in self.nearby[coordinate] + _SHIFTS])
            yield Scale(coordinate, is_bounded), (logs[1:] - logs[0])[:, None]

    def _likelihood_powers(self, slopes: Floats, rises: Floats) -> Floats | None:
        """The power of a scale in each of the likelihood's slopes, if they all have one."""
        powers, is_known = np.zeros(slopes.shape[1]), np.zeros(slopes.shape[1], bool)
        for table in self.tables:
            sizes = np.abs(slopes[0, table])
            is_known[table] = sizes > _EXACT * sizes.max(0) + _NO_SLOPE
        found = np.log(slopes[1:, is_known] / slopes[0, is_known]) / rises
        powers[is_known] = (2 * found[0]).round() / 2
        if not (np.abs(found - powers[is_known]) < _EXACT).all():
            return None
        # A level with no data has no slope, and is taken to be like the others.
        for table in (each for each in self.tables if not is_known[each].all()):
            for own in (each for each in table.T if is_known[each].any()):
                powers[own[~is_known[own]]] = powers[own[is_known[own].argmax()]]
        return powers

    @staticmethod
    def _prior_powers(slopes: Floats, rises: Floats) -> Floats | None:
        """The power of a scale in the part of each of the prior's slopes that it changes."""
        changes = slopes[1:] - slopes[0]
        is_changed = np.abs(changes[0]) > _ROUNDING * np.abs(slopes[0]) + _NO_SLOPE
        for power in _POWERS:
            factors = np.expm1(power * rises[:, 0])
            if not is_changed.any() or _is_close(changes[1] / factors[1], changes[0] / factors[0]):
                return np.where(is_changed, power, 0.0)
        return None

    def _leave_out(self, slopes: Floats) -> None:
        """Give up the effects whose slopes have changed in some way that is not understood."""
        for table in self.tables:
            self.is_left_out[table] |= not _is_close(slopes[1, table], slopes[0, table], _EXACT**2)

    def try_as_scale(self, coordinate: int) -> None:
        is_other = self.is_effect & (np.arange(len(self.nearby)) != coordinate)
        values, likelihood = self.model.likelihood(_moved(self.at_zero, coordinate))
        likelihood *= is_other
        prior = self.model.prior_slopes(_moved(self.nearby, coordinate))[0] * is_other
        if not (np.isfinite(likelihood).all() and np.isfinite(prior).all()):
            raise Unsuitable
        is_in_likelihood = not _is_close(values[1], values[0], _ROUNDING**1.5)
        for scale, rises in self._readings(coordinate):
            powers, in_precisions = (
                self._likelihood_powers(likelihood, rises),
                self._prior_powers(prior, rises),
            )
            if powers is None and is_in_likelihood:
                powers = np.zeros(len(is_other))
            if powers is not None and in_precisions is not None and (powers.any() or in_precisions.any()):
                # The SD of only some of the rows is no factor of the whole likelihood's curvature.
                is_partial = (
                    is_in_likelihood and (powers[np.abs(likelihood[0]) > _NO_SLOPE] == 0).mean() > _FEW_ROWS
                )
                return self._add_scale(scale, powers * (not is_partial), in_precisions, is_in_likelihood)
        if not self.is_effect[coordinate]:
            self._leave_out(prior)
            if is_in_likelihood:
                self.bounded.append(np.array([[coordinate]]))
        return None if is_in_likelihood else self._leave_out(likelihood)

    def _add_scale(self, scale: Scale, powers: Floats, in_precisions: Floats, is_residual: bool) -> None:
        """A residual SD acts on every slope, and may be in the SDs of some effects as well."""
        residual = powers[np.abs(powers).argmax()] if is_residual else 0.0
        self.scales.append(scale)
        self.in_residual.append(residual)
        self.in_sds.append(np.where(powers != 0, powers - residual, 0.0))
        self.in_precisions.append(in_precisions)

    def correlated_by(self, block: Correlations) -> Iterator[tuple[Ints, bool]]:
        """The tables whose columns these correlations join, and whether each is centred."""
        points = np.array([[self.at_zero] * 2, [self.nearby] * 2])
        points[:, 1, block.coordinates] = np.sin(1.0 + block.coordinates) / block.size
        weights = [Weight((), Element(block, FACTOR, *each)) for each in np.ndindex(block.size, block.size)]
        factor = Weights.of((), weights).at(points[0, 1]).reshape(block.size, block.size)
        (values, likelihood), prior = self.model.likelihood(points[0]), self.model.prior_slopes(points[1])[0]
        is_in_likelihood = not _is_close(values[1], values[0], _ROUNDING**1.5)
        for table in self.tables:
            is_centred = not _is_close(prior[1, table], prior[0, table])
            if not is_centred and (is_in_likelihood or _is_close(likelihood[1, table], likelihood[0, table])):
                continue
            for turned in (each for each in (table, table.T) if each.shape[1] == block.size):
                if is_centred or _is_close(likelihood[1, turned], likelihood[0, turned] @ factor):
                    yield turned, is_centred
                    break
            else:
                # What remains may be the mean of centred effects, which its terms of the prior will cover.
                self.is_left_out[table] |= not is_centred


def _powers_by_column(powers: Floats, table: Ints) -> Floats:
    """The powers of the scales in each column of a table, which must be the same at every level."""
    if (powers[table] != powers[table[0]]).any():
        raise Unsuitable
    return powers[table[0]]


def _add_loading(found: Hierarchy, weight: Weight, coordinates: Ints, sources: Ints) -> None:
    earlier = found.loadings.get(weight, Loading(coordinates[:0], sources[:0]))
    found.loadings[weight] = Loading(*np.hstack([earlier, [coordinates, sources]]))


def _add_correlated(
    found: Hierarchy, block: Correlations, table: Ints, sds: Floats, is_centred: bool
) -> None:
    """`sds` has the powers of the scales in the SD of each column."""
    for column, row in combinations_with_replacement(range(block.size), 2):
        found.priors.append(Weight(tuple(-sds[row] - sds[column]), Element(block, INVERSE, row, column)))
        if not is_centred:
            weight = Weight(tuple(-sds[column]), Element(block, INVERSE_FACTOR, row, column))
            _add_loading(found, weight, table[:, row], table[:, column])


def _distinct(powers: Floats, is_wanted: NDArray[np.bool_]) -> Iterator[tuple[Floats, Ints]]:
    """Each distinct row of powers among the wanted coordinates, and the coordinates that have it."""
    left = np.flatnonzero(is_wanted & powers.any(1))
    while len(left):
        is_alike = (powers[left] == powers[left[0]]).all(1)
        yield powers[left[0]], left[is_alike]
        left = left[~is_alike]


@np.errstate(all="ignore")
def find_hierarchy(density: Density, containers: Containers, nearby: Floats) -> Hierarchy:
    """Search around a point whose containers of effects are near zero, but not at it."""
    if len(containers.constrained) > _MOST_CONSTRAINED:
        raise Unsuitable
    search = _Search(density, containers, nearby)
    if not search.model.prior_slopes(nearby[None])[0].any():  # The density keeps no prior apart.
        raise Unsuitable
    for coordinate in search.candidates:
        search.try_as_scale(int(coordinate))
    if not search.scales or any(block.size > _MOST_CORRELATED for block in search.blocks):
        raise Unsuitable
    correlated = [(block, *each) for block in search.blocks for each in search.correlated_by(block)]
    is_used = search.is_effect.copy()
    is_used[[scale.coordinate for scale in search.scales]] = False
    in_sds, in_precisions = (
        np.array(each).T * is_used[:, None] for each in (search.in_sds, search.in_precisions)
    )
    is_scaled = np.asarray(in_sds.any(1) | in_precisions.any(1))
    is_left_out = search.is_left_out & is_used
    if not is_scaled.any() or (is_scaled & is_left_out).any() or is_left_out.sum() > _MOST_LEFT_OUT:
        raise Unsuitable

    likelihood = search.model.likelihood(nearby[None])[1][0]
    for table in (each for each in search.tables if each.size <= _MOST_MEANS):
        is_scaled[table] &= np.abs(likelihood[table]).max() > _NO_SLOPE
    effects = [table for table in search.tables if (is_used & ~is_left_out)[table].all()]
    effects += search.bounded if len(search.bounded) <= _MOST_BOUNDED else []
    found = Hierarchy(effects, is_scaled, search.scales, residual=Weight(tuple(search.in_residual)))
    is_uncorrelated, has_own_term = is_used.copy(), np.ones(len(search.scales), bool)
    for block, table, is_centred in correlated:
        sds = _powers_by_column(-in_precisions / 2 if is_centred else in_sds, table)
        _add_correlated(found, block, table, sds, is_centred)
        is_uncorrelated[table] = False
        has_own_term &= ~(sds.any(0) & is_centred)
    for powers, own in _distinct(in_sds, is_uncorrelated):
        _add_loading(found, Weight(tuple(-powers)), own, own)
        found.priors.append(Weight(tuple(-2 * powers)))
    for scale in np.flatnonzero(has_own_term):
        alone = in_precisions * (np.arange(len(search.scales)) == scale)
        for powers, _ in _distinct(alone - 2 * in_sds, alone.any(1)):
            found.priors.append(Weight(tuple(powers)))
    found.priors = list(dict.fromkeys(found.priors))
    return found
