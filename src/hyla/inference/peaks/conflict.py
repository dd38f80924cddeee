"""The two peaks that a prior can make if it disagrees with the data.

Either a coefficient is near the data, far out in its prior's tail; or it is near its prior, and an SD is
large enough to make up the difference. No line from one peak passes near the other, and in a hierarchy
neither need be a maximum of the joint density. So a chain on either gets a start near the other from here.
"""

from collections.abc import Iterator

import numpy as np

from hyla.core.arrays import Bools, Floats, Ints
from hyla.core.target import HEAT, TEMPERED, Containers
from hyla.inference.optimisation.lbfgs import ascend
from hyla.inference.optimisation.objective import FAILURE, densities_at, objective_of
from hyla.inference.start import Evaluator

# A prior's strain is its slope times the distance to its top. Far out in a Cauchy's tail it is 2.
_LEAST_STRAIN, _MOST_TRIED = 1.5, 3
# A valley is no deeper than what the prior gains across it, and a chain crosses one of this depth unaided.
_LEAST_GAIN = 2.0
_ITERATIONS, _TOLERANCE = 60, 1e-2
# A start whose log density is this much lower than a draw's is not worth a pilot chain.
_MOST_FALL = 20.0
# Changing the logs of the SDs by this much leaves the effects no room, or ample room. A coefficient that
# moves by so many of its own SDs once they have none was relying on them.
_RESCALING, _FAR_IN_SDS = 4.0, 5.0
# A scale acts on an effect if a unit step changes the log of its SD by this much. That is 0.5 for a variance,
# and less if the scale has an upper bound.
_LEAST_POWER = 0.05
_MOST_SCALES = 24  # This bounds the cost.
_NEAR_ZERO = 1e-6


class Conflict:
    """A search from these draws, whose density must keep the prior apart from the likelihood.

    Attributes:
        widening: For each scale of effects, the change that adds about 1 to the log of their SD; otherwise 0.
        is_effect: Whether each coordinate has such a scale.
    """

    def __init__(self, evaluate: Evaluator, containers: Containers, draws: Floats) -> None:
        self._evaluate, self._objective = evaluate, objective_of(evaluate, True)
        self._position, self._centre, self._sds = draws[-1], draws.mean(0), draws.std(0)
        self._is_constrained, self._is_alone = np.zeros(len(self._sds), bool), np.ones(len(self._sds), bool)
        self._is_constrained[containers.constrained] = True
        self._vectors = [each.ravel() for each in containers.unbounded if each.size > 1]
        for own in self._vectors:
            self._is_alone[own] = False
        self.widening, self.is_effect = np.zeros(len(self._sds)), np.zeros(len(self._sds), bool)
        if self._vectors:
            self._find_scales()

    def _slopes(self, position: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood and its slopes, and the slopes of the log prior."""
        whole = self._evaluate(position)[1]
        self._evaluate.workspace[HEAT] = 0
        prior = self._evaluate(position)[1]
        self._evaluate.workspace[HEAT] = 1
        return float(self._evaluate.workspace[TEMPERED]), whole - prior, prior

    def _candidates(self) -> Ints:
        """Scales have bounds, unless they are declared as logarithms."""
        return np.concatenate(
            [np.flatnonzero(self._is_alone & (self._is_constrained == each)) for each in (True, False)]
        )[:_MOST_SCALES]

    @np.errstate(all="ignore")
    def _find_scales(self) -> None:
        """With all effects near zero, a group SD leaves the likelihood alone.

        The likelihood's slope along a non-centred effect is in proportion to it, and the prior's slope along
        a centred one is in inverse proportion to its square.
        """
        base = np.where(self._is_alone, self._centre, _NEAR_ZERO)
        value, likelihood, prior = self._slopes(base)
        for scale in self._candidates().tolist():
            moved = base.copy()
            moved[scale] += 1
            moved_value, moved_likelihood, moved_prior = self._slopes(moved)
            if not abs(moved_value - value) < _NEAR_ZERO**0.5 * (1 + abs(value)):
                continue
            powers = np.log(moved_likelihood / likelihood * np.sqrt(prior / moved_prior))
            is_scaled = np.isfinite(powers) & (np.abs(powers) > _LEAST_POWER) & ~self._is_alone
            if not self._is_constrained[scale]:  # The mean of centred effects has no exact power.
                is_scaled &= np.abs(2 * powers - np.round(2 * powers)) < _NEAR_ZERO**0.5
            if is_scaled.any():
                self.widening[scale] = np.clip(1 / np.median(powers[is_scaled]), -2, 2)
                self.is_effect |= is_scaled
        for own in self._vectors:  # A level with no data has no slope.
            self.is_effect[own] = self.is_effect[own].any()

    def _climbed(self, start: Floats, widths: Floats, heat: float = 1.0) -> tuple[Floats, Floats, float]:
        """The top, its gradient and its height. Coordinates whose width is zero are held."""
        point = np.array([start, start])
        self._evaluate.workspace[HEAT] = heat
        height = ascend(self._objective, point, widths, _ITERATIONS * bool(widths.any()), _TOLERANCE)[0]
        self._evaluate.workspace[HEAT], self._objective.record[FAILURE] = 1, 0
        return point[0], point[1], height

    def _strains(self, position: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """How much each coefficient strains its own prior, and the top of that prior."""
        relaxed, slopes, _ = self._climbed(position, widths * self.is_effect, heat=0)
        top = self._climbed(relaxed, widths, heat=0)[0]
        return np.where(self.is_effect, 0, slopes * (top - position)), top

    def _gain(self, coordinate: int, top: float, widths: Floats) -> float:
        """How much the log prior rises if one coefficient moves to its top, and the effects follow."""
        moved = self._centre.copy()
        moved[coordinate] = top
        after, before = (self._climbed(each, widths * self.is_effect, 0)[2] for each in (moved, self._centre))
        return after - before

    def _held_in_turn(self) -> Iterator[Bools]:
        """Effects that can fit every row would draw a free residual SD into a funnel's neck."""
        if self.widening.any():
            yield self._is_constrained & (self.widening == 0)
        yield np.zeros(len(self._sds), bool)

    def _near_priors(self, widths: Floats) -> Iterator[Floats]:
        """For each coefficient that strains its prior, the best position with it at the prior's top."""
        strains, top = self._strains(self._centre, widths)
        floor = densities_at(self._objective, self._position[None])[0, 0] - _MOST_FALL
        for coordinate in np.argsort(-strains, kind="stable")[:_MOST_TRIED]:
            is_strained = strains[coordinate] > _LEAST_STRAIN
            if is_strained and not self._gain(coordinate, top[coordinate], widths) < _LEAST_GAIN:
                start = np.where(self.is_effect, 0, self._position + _RESCALING * self.widening)
                start[coordinate], is_free = top[coordinate], np.arange(len(top)) != coordinate
                # The scales wait until the effects have made up the difference.
                start = self._climbed(start, widths * is_free * self.is_effect)[0]
                for is_held in self._held_in_turn():
                    found, _, height = self._climbed(start, self._sds * (is_free & ~is_held))
                    if height > floor:
                        yield found
                        break

    def _near_data(self, widths: Floats) -> Iterator[Floats]:
        """The best position with no room for effects, if a coefficient must then leave its prior."""
        found = self._climbed(self._centre - _RESCALING * self.widening, widths)[0]
        is_far = (np.abs(found - self._centre) > _FAR_IN_SDS * self._sds) & (widths > 0) & ~self.is_effect
        if is_far.any() and (self._strains(found, widths)[0][is_far] > _LEAST_STRAIN).any():
            yield found

    def starts(self) -> list[Floats]:
        """Positions from which a pilot chain would reach the other peak, if there is one."""
        widths = np.where(self._is_constrained | (self.widening != 0), 0, self._sds)
        return [*self._near_priors(widths), *(self._near_data(widths) if self.widening.any() else ())]
