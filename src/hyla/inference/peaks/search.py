"""The search for a posterior's other peaks, which each chain makes by itself in warm-up.

It goes in rounds. A round scans each axis and some slanted lines, and climbs from the local maxima on them
and from random points of the prior and beyond. If the first round finds only the chain's own peak, the search
ends. Otherwise each round has twice the evaluations of the last, until one finds nothing new
that matters.

In a hierarchy the joint density is highest far from where the mass is, or has no top at all. There the search
holds the SDs at the chain's values, and starts the effects from zero.

The constants below are judgements that trade the chance of missing a peak against the time of every run.
`docs/verdict.md` says how often a peak is missed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.peaks import NEGLIGIBLE_SHARE
from hyla.core.target import Containers
from hyla.inference.optimisation.lbfgs import UNFINISHED, ascend
from hyla.inference.optimisation.objective import (
    EVALUATIONS,
    FAILURE,
    Objective,
    densities_at,
    densities_outwards,
    is_rounding_noise,
)

# These limits on the rounds apply once a second peak is known.
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 6
# The first round climbs from up to this many starts of each kind, and each later round from twice as many.
_FIRST_CLIMBS, _MOST_ITERATIONS = 14, 200
# A line is scanned at up to 160 points in the first round, and not at all if the budget allows under 24.
_FEWEST_ON_A_LINE, _FIRST_ON_A_LINE, _MOST_SLANTS = 24, 160, 9
# Climbs end this near the top in log density, so heights that are ten times as far apart really differ.
_ROUGH_TOLERANCE, _SAME_HEIGHT = 2e-3, 2e-2
# On a curved ridge a climb ends too soon, so one that seems to have found a new peak goes on to this.
_FINE_TOLERANCE = 1e-7
# The prior reaches as far as its log density falls by this much, which for a normal is 3.5 SDs.
_PRIOR_FALL = 6.0
_MOST_DOUBLINGS, _MOST_PRIORS_MEASURED = 24, 24
# Where data conflict with the prior, their peak may lie this many times as far out as the prior reaches.
_BEYOND_THE_PRIOR = 4.0
# With no prior to go by, the search reaches this far, or this many widths of the chain's own peak.
_REACH = 200.0
_REACH_OF_A_LOG = 12.0  # On a log scale, this is a factor of 160,000.
# A model counts as hierarchical if it has a vector of at least this many effects, and an SD whose value at
# the maximum is this many posterior SDs from the chain's.
_FEWEST_EFFECTS, _ATYPICAL_IN_SDS = 8, 3.5
_NECK_OF_A_HIERARCHY = 3.0  # A climb that changes the log of another SD by this much is in a funnel's neck.
_MOST_HIDDEN_LOG_MASS = 30  # Correlations may hide one unit of log mass for each coordinate, up to this many.
# A valley is sought at these shares of the way between two peaks. They are uneven, to miss periodic peaks.
_VALLEY_PROBES = np.array([0.13, 0.38, 0.87])[:, None]


@dataclass(frozen=True, eq=False)
class Maximum:
    """The top of a peak. Its log mass is rough, as it takes no account of correlations."""

    position: Floats
    height: float
    log_mass: float


class PeakSearch:
    """A search from a chain's `position`, where the posterior has about this `scale` in each coordinate.

    The `held` coordinates keep the chain's values. They are a hierarchy's scales, or else its effects.
    """

    def __init__(
        self,
        objective: Objective,
        position: Floats,
        scale: Floats,
        containers: Containers,
        random: np.random.Generator,
        held: Ints,
    ) -> None:
        self._objective, self._scale, self._random = objective, scale, random
        self._start, self._dimension = position, len(position)
        self._is_constrained, self._is_fixed, self._is_effect = np.zeros((3, len(position)), bool)
        self._is_constrained[containers.constrained] = True
        self._reach = np.where(self._is_constrained, _REACH_OF_A_LOG, _REACH * np.maximum(scale, 1))
        self._is_fixed[held], self._is_in_a_funnel = True, False
        top, height, self._has_top = self._climb(position, _FINE_TOLERANCE)
        effects = [each.ravel() for each in containers.unbounded if each.size >= _FEWEST_EFFECTS]
        while (
            effects
            and (is_sd := self._is_constrained & (abs(top - position) > _ATYPICAL_IN_SDS * scale)).any()
        ):
            self._is_fixed |= is_sd
            self._is_in_a_funnel = True
            top, height, _ = self._climb(position, _FINE_TOLERANCE)
        for own in effects if self._is_fixed.any() else ():
            self._is_effect[own] = True
        self._scanned = np.flatnonzero(~(self._is_fixed | self._is_effect))
        self._slants = min(3 * (len(self._scanned) - 1), _MOST_SLANTS)
        self.maxima = [Maximum(top, height, math.nan)]  # The first is the chain's own.
        self._positions, self._highest = top[None], self.maxima[0]
        self._lower, self._upper = self._prior_limits(position)

    @property
    def _spent(self) -> int:
        return int(self._objective.record[EVALUATIONS])

    def _climb(self, start: Floats, tolerance: float) -> tuple[Floats, float, bool]:
        """Where a climb ends, the log density there, and whether that is a local maximum."""
        point = np.array([np.where(self._is_fixed, self._start, start), start])
        height, ending = ascend(
            self._objective, point, np.where(self._is_fixed, 0.0, self._scale), _MOST_ITERATIONS, tolerance
        )
        # In a funnel's neck the density rises until an SD or a correlation is lost to rounding.
        neck = (
            _NECK_OF_A_HIERARCHY + _ATYPICAL_IN_SDS * self._scale if self._is_in_a_funnel else _REACH_OF_A_LOG
        )
        is_in_a_neck = (np.abs(point[0] - self._start) > neck)[self._is_constrained].any()
        is_sound = not (self._objective.record[FAILURE] or is_in_a_neck)
        self._objective.record[FAILURE] = 0
        return point[0], height, is_sound and ending != UNFINISHED

    def _moved(self, position: Floats, axes: Ints, values: Floats) -> Floats:
        """Copies of a position, each with one coordinate changed."""
        points = np.tile(position, (len(axes), 1))
        points[np.arange(len(axes)), axes] = values
        return points

    def _prior_limits(self, position: Floats) -> Floats:
        """The ends of each coordinate's prior, given the others. They are NaN where no fall is found."""
        measured = self._random.permutation(self._scanned)[:_MOST_PRIORS_MEASURED]
        axes, sides = np.tile(measured, 2), np.repeat([0, 1], len(measured))
        distances = (2 * sides - 1) * np.maximum(4 * self._scale[axes], 0.5)
        limits = np.full((2, self._dimension), np.nan)
        highest = densities_at(self._objective, position[None])[1].repeat(len(axes))
        for _ in range(_MOST_DOUBLINGS if len(axes) else 0):
            priors = densities_at(self._objective, self._moved(position, axes, position[axes] + distances))[1]
            has_fallen = (priors < highest - _PRIOR_FALL) & (priors > -np.inf)
            # On a log scale a doubling overshoots hugely, as a normal prior falls with its value squared.
            excess = self._is_constrained[axes] * np.log(np.fmax((highest - priors) / _PRIOR_FALL, 1)) / 2
            ends = position[axes] + distances * np.fmax(1 - excess / np.abs(distances), 0.5)
            limits[sides[has_fallen], axes[has_fallen]] = ends[has_fallen]
            # A prior that has not changed at all within reach is flat.
            may_fall = (priors != highest) | (np.abs(distances) < self._reach[axes])
            going = (priors >= highest - _PRIOR_FALL) & may_fall
            highest = np.maximum(highest, priors)
            axes, sides, distances, highest = axes[going], sides[going], 2 * distances[going], highest[going]
            if not len(axes):
                break
        return limits

    def _values(self, centre: Floats, axes: Ints, shares: Floats, in_prior: bool) -> Floats:
        """Values of these coordinates that rise with `shares`, which lie between 0 and 1.

        They are even over the prior, if there is one. Otherwise they thin out with their distance from the
        centre.
        """
        lower, upper, middle, scale = (each[axes] for each in (self._lower, self._upper, centre, self._scale))
        has_prior, offsets = np.isfinite(upper - lower), 2 * shares - 1
        ends = np.abs(np.where(offsets < 0, lower, upper) - middle)
        reach = np.where(has_prior, _BEYOND_THE_PRIOR * ends, self._reach[axes])
        # Far out on a log scale a solver takes long, so the search goes there only once it has a reason to.
        log_reach = _REACH_OF_A_LOG if self.maxima[1:] else _REACH_OF_A_LOG / 2
        furthest = np.where(self._is_constrained[axes], log_reach, np.inf)
        lower, upper = np.maximum(lower, middle - furthest), np.minimum(upper, middle + furthest)
        # On a log scale, so many times as far as the prior reaches is only a short way beyond it.
        beyond = np.maximum(ends + math.log(_BEYOND_THE_PRIOR), _REACH_OF_A_LOG / 2)
        furthest = np.where(has_prior & self._is_constrained[axes], np.minimum(furthest, beyond), furthest)
        reach = np.minimum(reach, furthest)
        spreading = middle + 3 * scale * np.sinh(offsets * np.arcsinh(reach / (3 * scale)))
        return np.where(has_prior, lower + shares * (upper - lower), spreading) if in_prior else spreading

    def _lines(self, centre: Floats, count: int) -> Floats:
        """Points along each axis, and then along slanted lines: (line, point, coordinate)."""
        axes, half = self._scanned[:, None], count // 2
        even = (np.arange(half) + self._random.random((2, *axes.shape))) / half
        parts = [self._values(centre, axes, even[0], True), self._values(centre, axes, even[1], False)]
        values = np.sort(np.hstack([*parts, centre[axes]]))
        lines = self._moved(centre, axes.repeat(values.shape[1]), values.ravel()).reshape(*values.shape, -1)
        # The first slant is the diagonal.
        slants = self._random.standard_normal((self._slants, 1, len(axes)))
        slants[:1] = 1
        shares = np.sort([*even[:, 0].ravel(), 0.5])
        # A prior may reach further on one side, so a coordinate that falls along a slant has its own steps.
        rising, falling = (
            self._values(centre, axes, each, False) - centre[axes] for each in (shares, 1 - shares)
        )
        slanted, sizes = np.tile(centre, (len(slants), values.shape[1], 1)), np.abs(slants)
        slanted[..., self._scanned] += (
            sizes / sizes.max(2, keepdims=True) * np.where(slants > 0, rising.T, falling.T)
        )
        return np.concatenate([lines, slanted])

    def _line_maxima(self, centre: Floats, count: int) -> Floats:
        """The local maxima among `count` points along each line, the highest first."""
        if count < _FEWEST_ON_A_LINE or not len(self._scanned):
            return np.empty((0, self._dimension))
        lines = self._lines(centre, count)
        is_centre = (lines == centre).all(2)
        heights = densities_outwards(self._objective, lines, is_centre.argmax(1).astype(np.int64))[0]
        is_bump = np.zeros(heights.shape, bool)
        is_bump[:, 1:-1] = (heights[:, 1:-1] > heights[:, :-2]) & (heights[:, 1:-1] > heights[:, 2:])
        is_bump &= ~is_centre
        return lines[is_bump][np.argsort(-heights[is_bump], kind="stable")]

    def _random_starts(self, centre: Floats, count: int) -> Floats:
        """Starts of seven kinds, in turn.

        A start is from the prior, or has signs changed, or has values in one another's places, or is
        anywhere, or has a few values changed, or has all moved the same way, or is near zero.
        """
        random, axes, shape = self._random, np.arange(self._dimension), (count, self._dimension)
        near_zero, shares = random.uniform(-2, 2, shape), random.random(shape)
        has_prior = np.isfinite(self._upper - self._lower)
        # The mean of two even shares favours the middle of the prior, as the prior itself does.
        of_prior = self._values(centre, axes, (shares + random.random(shape)) / 2, True)
        anywhere = self._values(centre, axes, shares, False)
        evenly = (shares[0, 0] + np.arange(count) / count) % 1
        flipped, shuffled = np.where(random.random(shape) < 0.7, -centre, centre), np.tile(centre, (count, 1))
        for is_alike in (self._is_constrained, ~self._is_constrained):
            alike = self._scanned[is_alike[self._scanned]]
            shuffled[:, alike] = random.permuted(shuffled[:, alike], axis=1)
        kinds = np.array([
            np.where(has_prior, of_prior, 3 * near_zero),
            shuffled,
            np.where(has_prior, anywhere, centre + near_zero / 2 * self._reach ** random.random((count, 1))),
            np.where(random.random(shape) * len(self._scanned) < 1.5, of_prior, centre),
            self._values(centre, axes, np.repeat(evenly[:, None], self._dimension, axis=1), False),
            near_zero,
        ])  # fmt: skip
        kinds = np.insert(np.where(self._is_effect, 0, kinds), 1, flipped, axis=0)
        return kinds[np.arange(count) % len(kinds), np.arange(count)]

    def _log_mass(self, position: Floats, height: float) -> float:
        """A Laplace estimate from the curvature along each axis. A flat axis counts as very wide."""
        axes, steps = np.arange(self._dimension), self._scale / 4
        moved = (self._moved(position, axes, position + sign * steps) for sign in (1, -1))
        sides = (densities_at(self._objective, points)[0] for points in moved)
        falls = np.clip(sum(height - side for side in sides), 1e-8, 1e8)
        return height + float(np.log(steps / np.sqrt(falls)).sum())

    def _is_known(self, position: Floats, height: float) -> bool:
        """The hill-valley test (Ursem 1999): two points are on one peak if no lower point lies between."""
        distances = (np.abs(self._positions - position) / self._scale).max(1)
        nearest = self.maxima[distances.argmin()]
        if abs(height - nearest.height) < _SAME_HEIGHT and distances.min() < 0.5:
            return True
        between = densities_at(self._objective, position + _VALLEY_PROBES * (nearest.position - position))[0]
        return bool(between.min() > min(height, nearest.height) - _SAME_HEIGHT)

    def _climb_from(self, position: Floats) -> Maximum | None:
        """The maximum that a climb from this position reaches, if it is a new one."""
        for tolerance in (_ROUGH_TOLERANCE, _FINE_TOLERANCE):
            position, height, is_top = self._climb(position, tolerance)
            # A hierarchy may have no maximum at all. If the chain's own peak has one, any higher point
            # counts.
            is_of_interest = is_top or (self._has_top and height > self._highest.height + 1)
            if not is_of_interest or self._is_known(position, height):
                return None
        if is_rounding_noise(self._objective, position):
            return None
        if len(self.maxima) == 1:
            own = self.maxima[0]
            self.maxima[0] = Maximum(own.position, own.height, self._log_mass(own.position, own.height))
        found = Maximum(position, height, self._log_mass(position, height))
        self.maxima.append(found)
        self._positions = np.vstack([self._positions, position])
        self._highest = found if height > self._highest.height else self._highest
        return found

    def _round(self, effort: int, evaluations: int) -> Iterator[Maximum]:
        """The new maxima that give reason to search on.

        Half the evaluations go to the scans, a quarter to their maxima, the rest to random starts. A rugged
        line may hide a high peak among low ones. But random starts find negligible maxima without end in a
        mixture, where a component can shrink onto any few points.
        """
        centre, end = self._highest.position, self._spent + evaluations
        lines = max(len(self._scanned) + self._slants, 1)
        bumps = self._line_maxima(centre, min(evaluations // (2 * lines), effort * _FIRST_ON_A_LINE))
        starts = self._random_starts(centre, effort * _FIRST_CLIMBS)
        for own, limit in ((bumps, (self._spent + end) // 2), (starts, end)):
            for start in islice(own, effort * _FIRST_CLIMBS):
                if (found := self._climb_from(start)) and (own is bumps or found in self.candidates()):
                    yield found
                if self._spent > limit:
                    break

    def candidates(self) -> dict[Maximum, float]:
        """The other peaks that may not be negligible, in order, each with its rough share of the largest.

        Correlations can hide more of a peak's mass the more coordinates there are.
        """
        largest, least = max(each.log_mass for each in self.maxima), math.log(NEGLIGIBLE_SHARE)
        others = sorted(self.maxima[1:], key=lambda each: -each.log_mass)
        floor = largest + least - min(self._dimension, _MOST_HIDDEN_LOG_MASS)
        return {each: math.exp(each.log_mass - largest) for each in others if each.log_mass > floor}

    def run(self, evaluations: int, attempt: int) -> list[Maximum]:
        """Search, and return the maxima that were new in the last round.

        The first round takes `evaluations`. A chain starts again when it has missed a peak that another
        found, so a later `attempt` searches for longer.
        """
        found: list[Maximum] = []
        for number in range(_MOST_ROUNDS + attempt):
            found = list(self._round(2**number, 2**number * evaluations))
            has_searched_widely = number + 1 >= _FEWEST_ROUNDS + 2 * attempt
            if not found and (has_searched_widely or not (attempt or self.maxima[1:])):
                break
        return found
