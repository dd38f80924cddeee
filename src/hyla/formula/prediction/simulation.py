"""A fitted regression on some rows, a few at a time, so that rows times draws need never fit in memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from zlib import crc32

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Rows
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Conditions, Observations, ResponseDistribution
from hyla.formula.families.left_side import conditions, observations, subset
from hyla.formula.regression import Regression
from hyla.formula.terms.dependence import Independent, Wanted
from hyla.formula.terms.owner import IncludedEffects, Request

_VALUES_AT_ONCE = 1 << 18  # Such an array takes 2 MB. Larger ones would need fewer calls but more memory.


class Simulation:
    """Each method yields arrays shaped (row, draw), or (row, draw, category).

    For a regression of several responses, only `log_likelihoods` works. It gives the joint one of each row.
    """

    def __init__(
        self,
        regression: Regression,
        scope: Scope,
        read: Callable[[str], Floats],
        groups: IncludedEffects,
        seed: int,
    ) -> None:
        self.regression, self.scope, self.read, self.seed = regression, scope, read, seed
        self.draws, self._request = read("lprior").shape[1], Request(scope, read, groups, seed)
        if len(regression.responses) == 1:
            self._parameters = regression.response.predict(self._request)

    @cached_property
    def conditions(self) -> Conditions:
        return conditions(self.scope, self.regression.specification.additions, self.regression.family)

    @cached_property
    def _seen(self) -> Observations:
        response, written = self.regression.response, self.regression.specification
        if response.imputation and response.imputation.error:
            cause = f"{written.response} is measured with error, so its rows have no likelihood of their own."
            raise InputError(
                cause, "Choose another response, or write se(error, sigma = TRUE) for mi(error)."
            )
        return observations(self.scope, written.response, written.additions, response.family, self.conditions)

    def _slices(self) -> Iterator[slice]:
        widest = max(len(each.family.levels) for each in self.regression.responses.values())
        step = max(_VALUES_AT_ONCE // (self.draws * max(widest, 1)), 1)
        return (slice(start, min(start + step, len(self.scope))) for start in range(0, len(self.scope), step))

    def _by_rows(self, compute: Callable[[slice], Floats]) -> Iterator[Floats]:
        for rows in self._slices():
            with np.errstate(all="ignore"):
                values = np.atleast_2d(compute(rows))
            yield np.broadcast_to(values, (rows.stop - rows.start, self.draws, *values.shape[2:]))

    def _values(self, rows: slice) -> dict[str, Floats]:
        return self.regression.response.unlinked(self._parameters(rows))

    def _distribution(self, rows: slice) -> ResponseDistribution:
        return self.regression.family.distribution(self._values(rows), self.conditions.column(rows))

    def _independent(self, rows: slice, is_seen: bool) -> Independent:
        """A normal or Student response, as its family alone has it."""
        values, se = self._values(rows), self.conditions.column(rows).se
        y, shape = self._seen.y[rows, None] if is_seen else None, (len(self.scope.rows[rows]), self.draws)
        spreads = values.get("sigma", 0), 0 if se is None else se
        mu, sigma, errors = (np.broadcast_to(each, shape) for each in (values["mu"], *spreads))
        return Independent(
            y, mu, sigma, errors, np.broadcast_to(values["nu"], shape) if "nu" in values else None
        )

    def _random(self) -> np.random.Generator:
        """Responses draw apart from each other, unless their residuals are correlated."""
        resp = "" if self.regression.rescor else self.regression.response.resp
        return np.random.default_rng([self.seed, 1, *([crc32(resp.encode())] if resp else [])])

    def _unless_dependent(
        self, wanted: Wanted, compute: Callable[[slice], Floats]
    ) -> Callable[[slice], Floats]:
        """Rows that depend on each other are computed all at once, given those of the fit."""
        regression, groups = self.regression, self._request.groups
        if not (dependence := regression.response.dependence) or groups is False:
            return compute
        with np.errstate(all="ignore"):
            is_own = self.scope is regression.scope
            of_fit = (
                self if is_own else Simulation(regression, regression.scope, self.read, groups, self.seed)
            )
            fitted = of_fit._independent(slice(None), True)
            own = fitted if is_own else self._independent(slice(None), wanted == "log likelihoods")
            return dependence.compute(wanted, self._request, own, fitted, self._random()).__getitem__

    def parameter(self, name: str, on_link_scale: bool) -> Iterator[Floats]:
        means = self.regression.means

        def compute(rows: slice) -> Floats:
            values = self._parameters(rows) if on_link_scale else self._values(rows)
            if name in values:
                return values[name]
            return np.stack(np.broadcast_arrays(*(values[each] for each in means)), -1)

        return self._by_rows(compute)

    def means(self) -> Iterator[Floats]:
        return self._by_rows(self._unless_dependent("means", lambda rows: self._distribution(rows).mean()))

    def responses(self) -> Iterator[Floats]:
        """Random responses, which are the same at every call."""
        random, rescor = self._random(), self.regression.rescor

        def compute(rows: slice) -> Floats:
            count = rows.stop - rows.start
            if not rescor:
                return self._distribution(rows).draw((count, self.draws), random)
            _, mu, sigma, se, _ = self._independent(rows, False)
            scores = rescor.draw(self._request, self.regression.response.resp, count, random)
            return mu + np.hypot(sigma, se) * scores

        return self._by_rows(self._unless_dependent("responses", compute))

    def _weighted(self, rows: slice, values: Floats) -> Floats:
        return values if self._seen.weights is None else values * self._seen.weights[rows, None]

    def _log_likelihoods(self) -> Callable[[slice], Floats]:
        seen = self._seen
        compute = self._unless_dependent(
            "log likelihoods", lambda rows: self._distribution(rows).log_likelihood(seen.column(rows))
        )
        return lambda rows: self._weighted(rows, compute(rows))

    def _of_response(self, name: str) -> tuple["Simulation", Rows]:
        """The simulation of one response on the rows that suit it, and their places among all these."""
        own, scope, groups = self.regression.of_response(name), self.scope, self._request.groups
        if scope.frame is own.scope.frame:
            is_kept = np.isin(scope.rows, own.scope.rows)
        else:
            needed = {*own.outline.columns(groups=bool(groups))} - {*own.outline.may_be_missing}
            is_kept = subset(scope, own.specification.additions)[0] & scope.has_all(needed)
        rows = own.scope
        if scope is not self.regression.scope:
            rows = Scope(scope.frame, scope.rows[is_kept], dict(own.scope.learned))
        return Simulation(own, rows, self.read, groups, self.seed), np.flatnonzero(is_kept)

    def _scores(self, rows: slice) -> Floats:
        """On a last axis: the standardised residual, the log of its scale, and the row's weight."""
        _, mu, sigma, se, _ = self._independent(rows, False)
        scales, seen = np.hypot(sigma, se), self._seen.column(rows)
        weights = 1.0 if seen.weights is None else seen.weights
        return np.stack(np.broadcast_arrays((seen.y - mu) / scales, np.log(scales), weights), -1)

    def _joint_log_likelihoods(self) -> Callable[[slice], Floats]:
        parts, rescor = list(map(self._of_response, self.regression.responses)), self.regression.rescor
        alone = [part._log_likelihoods() for part, _ in parts]

        def compute(rows: slice) -> Floats:
            shape = rows.stop - rows.start, self.draws, len(parts)
            values, is_used = (
                np.zeros((*shape, 3) if rescor else shape),
                np.zeros((shape[0], len(parts)), bool),
            )
            for number, (part, places) in enumerate(parts):
                own = slice(*np.searchsorted(places, [rows.start, rows.stop]).tolist())
                if len(here := places[own] - rows.start):
                    values[here, :, number] = part._scores(own) if rescor else alone[number](own)
                    is_used[here, number] = True
            if rescor:
                scores, log_scales, weights = np.moveaxis(values, -1, 0)
                densities = rescor.log_densities(self._request, scores, is_used) - log_scales.sum(-1)
                values = (weights.max(-1) * densities)[..., None]
            return np.where(is_used.any(1, keepdims=True), values.sum(-1), np.nan)

        return compute

    def log_likelihoods(self) -> Iterator[Floats]:
        """As in brms, they are multiplied by any weights."""
        is_joint = len(self.regression.responses) > 1
        return self._by_rows(self._joint_log_likelihoods() if is_joint else self._log_likelihoods())
