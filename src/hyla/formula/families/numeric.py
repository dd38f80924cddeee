"""Families whose response is a number. Censoring and truncation are written here once for all of them."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.formula.data.columns import as_factor
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import (
    EXACT,
    INTERVAL,
    LEFT,
    RIGHT,
    Conditions,
    Family,
    Observations,
    StanRow,
    Written,
)
from hyla.formula.families.links import LINKS
from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.program.builder import Operand, Program, real

# A wide prior gives parameters of any size. They are held within these, so that each still draws a response.
TINY, _HUGE = 1e-300, 1e300
_CENSORED = {LEFT: "left_censored", RIGHT: "right_censored", INTERVAL: "interval_censored"}
_CENSORING = {"left": LEFT, "none": EXACT, "right": RIGHT, "interval": INTERVAL}
_LARGEST_COUNT = 2**31 - 1  # This is Stan's largest integer.


def counts(scope: Scope, node: Node, remedy: str) -> Floats:
    values = scope.numbers(node)
    is_count = (values >= 0) & (values % 1 == 0) & (values <= _LARGEST_COUNT)
    scope.require(is_count, lambda row: f"{node} is {values[row]:g}, which is not a count.", remedy)
    return values


def _censoring(scope: Scope, call: Call, y: Floats) -> tuple[Floats, Floats]:
    """Each row's code, and the end of its interval."""
    bound = call.bind("x", "y2")
    given = as_factor(scope.column(bound["x"]))
    meanings = _CENSORING | {"false": EXACT, "true": RIGHT} | {str(k): k for k in _CENSORING.values()}
    codes = np.array([meanings.get(level.lower(), np.nan) for level in given.levels])[given.codes]
    scope.require(
        ~np.isnan(codes),
        lambda row: f"'{given.levels[given.codes[row]]}' does not say how a row is censored.",
        "Use 0 or none, 1 or right, -1 or left, and 2 or interval.",
    )
    ends = scope.unchecked(bound["y2"]) if "y2" in bound else np.full(len(y), np.nan)
    scope.require(
        (codes != INTERVAL) | (ends > y),
        lambda row: f"The interval that starts at {y[row]:g} needs a greater end.",
        "Give it as the second argument: cens(kind, end).",
    )
    return np.where((codes == INTERVAL) & np.isinf(ends), RIGHT, codes), np.where(codes == INTERVAL, ends, y)


@dataclass(frozen=True, kw_only=True)
class NumericFamily(Family):
    """A family that is one distribution of numbers, in brms's parameters.

    Each function takes mu, the other parameters and any `trials` by name, as arrays. A subclass that writes
    its own likelihood and distribution may leave out the fields from `stan` to `draw`.

    Attributes:
        stan: The name of the distribution in Stan.
        stan_arguments: Its arguments, with each parameter's name in braces.
        stan_on_link_scale: By link, a form of the distribution that takes the linear predictor.
        stan_functions: Any Stan functions that the distribution needs.
        scipy: It gives a frozen distribution of `scipy.stats`, or any object that has its `logpdf` (`logpmf`
            for counts), `logcdf`, `logsf`, `cdf`, `ppf` and `isf`.
        mean: It gives the mean response. By default that is mu, times any trials.
        mean_above: It takes y first, and gives E[Y; Y > y]: the integral of Y above y. Truncation needs it.
        draw: It takes a `numpy.random.Generator` first, and draws one response for each element of mu.
        draw_above_zero: The same for counts above 0. A hurdle needs it.
        includes_ends: Whether a continuous response can equal its bounds.
        intercept_priors: By link, the default prior of mu's intercept, if it does not follow the response.
        atoms: The values that have a probability of their own, beside that of the distribution.
        family_with_atoms: The family to suggest when a response lies on a bound.
        is_logged: Whether mu and sigma describe the logarithm of the response.
        is_normal: Whether the response is normal, so that normal effects can be integrated out.
    """

    stan: str = ""
    stan_arguments: str = ""
    stan_on_link_scale: Mapping[str, str] = field(default_factory=dict)
    stan_functions: str = ""
    scipy: Callable[..., Any] | None = None
    mean: Callable[..., Floats] = lambda mu, trials=1, **others: trials * mu
    mean_above: Callable[..., Floats] | None = None
    draw: Callable[..., Floats] | None = None
    draw_above_zero: Callable[..., Floats] | None = None
    includes_ends: bool = False
    intercept_priors: Mapping[str, str] = field(default_factory=dict)
    atoms: tuple[int, ...] = ()
    family_with_atoms: str = ""
    is_logged: bool = False
    is_normal: bool = False
    is_discrete: bool = False
    additions: str = "weights cens trunc mi"

    has_numbers = True
    can_be_mixed: ClassVar[bool] = True

    @property
    def mu_range(self) -> tuple[float, float]:
        if self.is_logged:
            return -math.inf, math.inf
        return self.lower, 1 if "trials" in self.additions else self.upper

    @property
    def is_vectorised(self) -> bool:
        """Whether one call in Stan can take all rows, since its arguments need no arithmetic by element."""
        is_built_in = self.stan and f" {self.stan}_lpdf(" not in self.stan_functions
        return bool(is_built_in) and not (self.atoms or re.search(r"[*/(]", self.stan_arguments))

    def typical_mu(self, centre: float) -> float:
        """Where the predictor of mu starts, given where the mean response lies on the scale of its link."""
        return centre

    def observe(self, scope: Scope, response: Node, censoring: Call | None) -> Observations:
        remedy = f"The family {self.name} takes 0, 1, 2 and so on."
        y = counts(scope, response, remedy) if self.is_discrete else scope.numbers(response)
        codes = ends = None
        if censoring:
            codes, ends = _censoring(scope, censoring, y)
            if self.is_discrete:
                ends = np.floor(ends)
            elif not self.atoms:
                # An interval from the lowest value possible is all that lies below its end.
                is_left = (codes == INTERVAL) & (y == self.lower)
                y, codes = np.where(is_left, ends, y), np.where(is_left, LEFT, codes)
        self._require_support(scope, response, y)
        return Observations(y, codes, ends)

    def _require_support(self, scope: Scope, response: Node, y: Floats) -> None:
        takes_lower = self.includes_ends or self.is_discrete or self.lower in self.atoms
        inside = (y >= self.lower if takes_lower else y > self.lower) & (
            y <= self.upper if self.includes_ends else y < self.upper
        )
        span = f"of {self.lower:g} or more" if takes_lower else f"above {self.lower:g}"
        span = f"between {self.lower:g} and {self.upper:g}" if self.upper < math.inf else span
        other = f" For exact ends, use {self.family_with_atoms}." if self.family_with_atoms else ""
        scope.require(
            inside | np.isin(y, self.atoms),
            lambda row: f"{response} is {y[row]:g}, which the family {self.name} cannot give.",
            f"It takes values {span}.{other}",
        )

    def takes_link_scale(self, given: Conditions, seen: Observations) -> bool:
        return self.link("mu") in self.stan_on_link_scale and given.above is None and seen.censoring is None

    def events(self, given: Conditions, seen: Observations) -> NDArray[np.object_]:
        events = super().events(given, seen)
        for atom in self.atoms:
            events[seen.y == atom] = "ones" if atom else "zeros"
        if seen.censoring is not None:
            for code, name in _CENSORED.items():
                events[seen.censoring == code] = name
        return events

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        program.function(self.stan_functions)
        return {}

    def stan_truncation(self, row: StanRow) -> str:
        return self.stan_mass(row.above, row.up_to, row) if row.above or row.up_to else ""

    def stan_call(self, suffix: str, y: str, row: StanRow) -> str:
        """A call of the distribution, where `suffix` is lpdf, lcdf or lccdf."""
        name = self.stan_on_link_scale[self.link("mu")] if row.on_link_scale else self.stan
        suffix = "lpmf" if suffix == "lpdf" and self.is_discrete else suffix
        return f"{name}_{suffix}({y} | {self.stan_arguments.format(**row.values)})"

    def stan_mass(self, above: str, up_to: str, row: StanRow) -> str:
        """The log probability between two limits, of which one may be empty."""
        if not up_to:
            return self.stan_call("lccdf", above, row)
        below = self.stan_call("lcdf", up_to, row)
        return f"log_diff_exp({below}, {self.stan_call('lcdf', above, row)})" if above else below

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        y = row.values["Y"]
        if event == "observed":
            return self.stan_call("lpdf", y, row)
        # A censored value also lies within the limits of truncation.
        if event == _CENSORED[LEFT]:
            return self.stan_mass(row.above, y, row)
        return self.stan_mass(y, row.up_to if event == _CENSORED[RIGHT] else row.values["Y_end"], row)

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> "NumericDistribution":
        return NumericDistribution(self, values, given)

    def residual_variance(self, y: Floats, typical: Mapping[str, str]) -> str | None:
        return super().residual_variance(y, {"mean": real(y.mean()), **typical} if y.any() else typical)

    def free_directions(self, parameter: str, given: Conditions, seen: Observations) -> Floats | None:
        link = self.link(parameter)
        if parameter != "mu" or link == "inverse":
            return None
        directions, is_probability = np.zeros(len(seen.y)), LINKS[link].complement is not None
        if self.is_discrete and (is_probability or link == "log"):
            directions[seen.y == 0] = -1
            if is_probability:
                directions[seen.y == (1 if given.trials is None else given.trials)] = 1
        if seen.censoring is not None:
            directions[seen.censoring == RIGHT], directions[seen.censoring == LEFT] = 1, -1
        return directions


def _log_difference(larger: Floats, smaller: Floats) -> Floats:
    return np.where(larger == -np.inf, larger, larger + np.log(-np.expm1(smaller - larger)))


class NumericDistribution:
    """The distribution of a numeric response, within any limits of truncation."""

    def __init__(self, family: NumericFamily, values: Mapping[str, Floats], given: Conditions) -> None:
        self.family, self.above, self.up_to = family, given.above, given.up_to
        own: dict[str, Any] = {n: values[n] for n in ("mu", *family.parameter_names) if n in values}
        if given.trials is not None:
            own["trials"] = given.trials.astype(int)
        if given.se is not None:
            own["sigma"] = np.hypot(own.get("sigma", 0), given.se)
        self.values = own

    @cached_property
    def base(self) -> Any:
        """The distribution without its limits. Means and most draws do without it, and so without SciPy."""
        assert self.family.scipy
        return self.family.scipy(**self.values)

    def log_density(self, y: Floats) -> Floats:
        return self.base.logpmf(y) if self.family.is_discrete else self.base.logpdf(y)

    def log_tail(self, y: Floats) -> Floats:
        return self.base.logsf(y)

    def log_mass(self, above: Floats, up_to: Floats) -> Floats:
        """It comes from the nearer tail, which loses fewer digits."""
        by_tails, below = _log_difference(self.log_tail(above), self.log_tail(up_to)), self.base.logcdf(up_to)
        if self.family.atoms:
            return by_tails
        return np.where(below < -1, _log_difference(below, self.base.logcdf(above)), by_tails)

    def log_likelihood(self, seen: Observations) -> Floats:
        above, up_to, found = self.above, self.up_to, self.log_density(seen.y)
        if seen.censoring is not None and seen.y2 is not None and (seen.censoring != EXACT).any():
            start = np.where(seen.censoring == LEFT, -np.inf if above is None else above, seen.y)
            end = np.where(seen.censoring == RIGHT, np.inf if up_to is None else up_to, seen.y)
            end = np.where(seen.censoring == INTERVAL, seen.y2, end)
            found = np.where(seen.censoring == EXACT, found, self.log_mass(start, end))
        return found if above is None or up_to is None else found - self.log_mass(above, up_to)

    def mean_above(self, y: Floats) -> Floats:
        assert self.family.mean_above
        partial = self.family.mean_above(np.where(np.isfinite(y), y, 1), **self.values)
        return np.where(y == -np.inf, self.family.mean(**self.values), np.where(y == np.inf, 0, partial))

    def mean(self) -> Floats:
        above, up_to = self.above, self.up_to
        if above is None or up_to is None:
            return self.untruncated_mean()
        mean = (self.mean_above(above) - self.mean_above(up_to)) / np.exp(self.log_mass(above, up_to))
        return np.clip(mean, above, up_to)

    def untruncated_mean(self) -> Floats:
        return self.family.mean(**self.values)

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        above, up_to = self.above, self.up_to
        if above is None or up_to is None:
            return self.untruncated_draw(shape, random)
        first, last = np.exp(self.log_tail(above)), np.exp(self.log_tail(up_to))
        uniform = random.random(shape)
        y = self.with_tail(last + uniform * (first - last))
        # Far below the middle the upper tail rounds to 1, so the lower tail is inverted there.
        if not self.family.atoms and np.any(is_low := self.base.cdf(up_to) < 1e-3):
            start = self.base.cdf(above)
            y = np.where(is_low, self.base.ppf(start + uniform * (self.base.cdf(up_to) - start)), y)
        return np.clip(y, above + 1 if self.family.is_discrete else above, up_to)

    def with_tail(self, tail: Floats) -> Floats:
        """The value that has this probability above it."""
        return self.base.isf(tail)

    def untruncated_draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        """It is NaN where a parameter is out of its range, as the identity link allows in new rows."""
        ranges = {each.name: (min(each.lower, 0), np.inf) for each in self.family.parameters}
        is_valid: Any = True
        safe = {}
        for name, values in self.values.items():
            low, high = self.family.mu_range if name == "mu" else ranges.get(name, (0, np.inf))
            least, most = max(low + TINY, -_HUGE), min(high, _HUGE)
            if name != "trials" and not (least <= np.min(values) and np.max(values) <= most):
                is_valid = is_valid & (low <= values) & (values <= high)
                values = np.clip(np.nan_to_num(values), least, most)
            safe[name] = np.broadcast_to(values, shape)
        assert self.family.draw
        drawn = np.asarray(self.family.draw(random, **safe), float)
        return drawn if is_valid is True else np.where(is_valid, drawn, np.nan)
