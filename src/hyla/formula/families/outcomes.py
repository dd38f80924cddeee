"""The distribution of the response given its parameters, in NumPy: for predictions and pointwise likelihoods.

Arrays broadcast to (row, draw). It shares no arithmetic with the Stan program, so each checks the other.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from scipy import stats

from hyla.core.arrays import Floats
from hyla.formula.families import variates
from hyla.formula.families.links import LINKS
from hyla.formula.families.registry import Family
from hyla.formula.families.response import EXACT, INTERVAL, LEFT, RIGHT, Conditions, Observations


class Outcome(Protocol):
    def log_likelihood(self, seen: Observations) -> Floats: ...

    def mean(self) -> Floats:
        """For categories, the probability of each, on a last axis."""

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats: ...


def _log_difference(larger: Any, smaller: Any) -> Any:
    return larger + np.log(-np.expm1(smaller - larger))


class Numeric:
    def __init__(self, family: Family, parameters: Mapping[str, Floats], given: Conditions) -> None:
        assert family.distribution
        self.distribution, self.zeros, self.given = family.distribution, family.zeros, given
        own = {name: parameters[name] for name in ("mu", *family.names) if name in parameters}
        self.extra, self.share_of_ones = own.pop(self.zeros or "", np.zeros(1)), own.pop("coi", np.zeros(1))
        own |= {} if given.trials is None else {"trials": given.trials.astype(int)}
        own |= {} if given.se is None else {"sigma": np.hypot(own.get("sigma", 0), given.se)}
        self.own, self.base = own, self.distribution.frozen(stats, **own)
        self.has_hurdle = self.zeros == "hu" and self.distribution.is_discrete
        # Above zero, the family's probabilities are those of the base times this.
        self.log_weight = np.log1p(-self.extra) - (self.base.logsf(0) if self.has_hurdle else 0)

    def _log_density(self, y: Floats) -> Floats:
        base = self.base.logpmf(y) if self.distribution.is_discrete else self.base.logpdf(y)
        if not self.zeros:
            return np.asarray(base)
        at_zero, elsewhere = np.log(self.extra) + np.log1p(-self.share_of_ones), self.log_weight + base
        if self.zeros == "zi" and self.distribution.is_discrete:
            at_zero = np.logaddexp(at_zero, elsewhere)
        if self.zeros == "zoi":
            elsewhere = np.where(y == 1, np.log(self.extra * self.share_of_ones), elsewhere)
        return np.where(y == 0, at_zero, elsewhere)

    def _log_tail(self, y: Any) -> Any:
        return np.where(y < 0, 0, self.log_weight + self.base.logsf(y)) if self.zeros else self.base.logsf(y)

    def _log_mass(self, above: Any, up_to: Any) -> Any:
        by_tails = _log_difference(self._log_tail(above), self._log_tail(up_to))
        if self.zeros:
            return by_tails
        below = self.base.logcdf(up_to)
        return np.where(below < -1, _log_difference(below, self.base.logcdf(above)), by_tails)

    def log_likelihood(self, seen: Observations) -> Floats:
        above, up_to, found = self.given.above, self.given.up_to, self._log_density(seen.y)
        if seen.censoring is not None and seen.y2 is not None and (seen.censoring != EXACT).any():
            start = np.where(seen.censoring == LEFT, -np.inf if above is None else above, seen.y)
            end = np.where(seen.censoring == RIGHT, np.inf if up_to is None else up_to, seen.y)
            end = np.where(seen.censoring == INTERVAL, seen.y2, end)
            found = np.where(seen.censoring == EXACT, found, self._log_mass(start, end))
        return found if above is None else found - self._log_mass(above, up_to)

    def _mean_above(self, y: Floats) -> Any:
        inside = np.where(np.isfinite(y), y, 1)
        partial = self.distribution.mean_above(stats, inside, **self.own)
        return np.exp(self.log_weight) * np.where(
            y == -np.inf, self.distribution.mean(**self.own), np.where(y == np.inf, 0, partial)
        )

    def mean(self) -> Floats:
        above, up_to = self.given.above, self.given.up_to
        if above is None or up_to is None:
            return np.asarray(
                np.exp(self.log_weight) * self.distribution.mean(**self.own) + self.extra * self.share_of_ones
            )
        mean = (self._mean_above(above) - self._mean_above(up_to)) / np.exp(self._log_mass(above, up_to))
        return np.asarray(np.clip(mean, above, up_to))

    def _by_inversion(self, uniform: Floats, above: Any, up_to: Any) -> Floats:
        first, last = np.exp(self._log_tail(above)), np.exp(self._log_tail(up_to))
        tail = (last + uniform * (first - last)) / np.exp(self.log_weight)
        y = self.base.isf(tail)
        if self.zeros:
            y = np.where(tail >= self.base.sf(0), 0, y)
        elif np.any(is_low := self.base.cdf(up_to) < 1e-3):  # where the upper tail rounds to 1
            start = self.base.cdf(above)
            y = np.where(is_low, self.base.ppf(start + uniform * (self.base.cdf(up_to) - start)), y)
        return np.asarray(np.clip(y, above + self.distribution.is_discrete, up_to))

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        if self.given.above is not None:
            return self._by_inversion(random.random(shape), self.given.above, self.given.up_to)
        y = variates.draw(self.distribution, random, shape, self.own, above_zero=self.has_hurdle)
        if not self.zeros:
            return y
        return np.where(random.random(shape) < self.extra, random.random(shape) < self.share_of_ones, y)


class Categories:
    def __init__(self, probabilities: Floats) -> None:
        self.probabilities = probabilities

    def log_likelihood(self, seen: Observations) -> Floats:
        each = np.broadcast_to(self.probabilities, (len(seen.y), *self.probabilities.shape[1:]))
        return np.log(each[np.arange(len(each)), :, seen.y[:, 0].astype(int) - 1])

    def mean(self) -> Floats:
        return self.probabilities

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        return 1.0 + (random.random((*shape, 1)) > self.probabilities.cumsum(-1)[..., :-1]).sum(-1)


def ordinal(family: Family, parameters: Mapping[str, Floats], thresholds: Floats) -> Categories:
    link = LINKS[family.link("mu")]
    assert link.complement
    distances = parameters["disc"][..., None] * (thresholds.T - parameters["mu"][..., None])
    padding = (0, 0), (0, 0), (1, 1)
    below = np.pad(link.inverse(distances), padding, constant_values=(0, 1))
    above = np.pad(link.complement(distances), padding, constant_values=(1, 0))
    return Categories(np.where(below[..., :-1] < 0.5, np.diff(below), -np.diff(above)))


def categorical(parameters: Mapping[str, Floats], logits: Sequence[str | None]) -> Categories:
    scores = np.stack(np.broadcast_arrays(*(parameters[name] if name else 0.0 for name in logits)), -1)
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return Categories(odds / odds.sum(-1, keepdims=True))
