"""A fitted regression on some rows, a few at a time, so that rows times draws need never fit in memory."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Conditions, ResponseDistribution
from hyla.formula.families.left_side import conditions, observations
from hyla.formula.regression import Regression
from hyla.formula.terms.owner import IncludedEffects, Request

_VALUES_AT_ONCE = 1 << 18  # Such an array takes 2 MB. Larger ones would need fewer calls but more memory.


class Simulation:
    """Each method yields arrays shaped (row, draw), or (row, draw, category)."""

    def __init__(
        self,
        regression: Regression,
        scope: Scope,
        read: Callable[[str], Floats],
        groups: IncludedEffects,
        seed: int,
    ) -> None:
        self.regression, self.scope, self.read, self.seed = regression, scope, read, seed
        self.draws = read("lprior").shape[1]
        self._parameters = regression.predict(Request(scope, read, groups, np.random.default_rng([seed, 0])))

    @cached_property
    def conditions(self) -> Conditions:
        return conditions(self.scope, self.regression.specification.additions, self.regression.family)

    def _by_rows(self, compute: Callable[[slice, dict[str, Floats]], Floats]) -> Iterator[Floats]:
        step = max(_VALUES_AT_ONCE // (self.draws * max(len(self.regression.family.levels), 1)), 1)
        for start in range(0, len(self.scope), step):
            rows = slice(start, min(start + step, len(self.scope)))
            with np.errstate(all="ignore"):
                values = np.atleast_2d(compute(rows, self._parameters(rows)))
            yield np.broadcast_to(values, (rows.stop - start, self.draws, *values.shape[2:]))

    def _distribution(self, rows: slice, linear: dict[str, Floats]) -> ResponseDistribution:
        values = {name: self.regression.unlinked(name, each) for name, each in linear.items()}
        return self.regression.family.distribution(values, self.conditions.column(rows))

    def parameter(self, name: str, on_link_scale: bool) -> Iterator[Floats]:
        def compute(rows: slice, linear: dict[str, Floats]) -> Floats:
            if name not in linear:
                return np.stack(np.broadcast_arrays(*(linear[each] for each in self.regression.means)), -1)
            return linear[name] if on_link_scale else self.regression.unlinked(name, linear[name])

        return self._by_rows(compute)

    def means(self) -> Iterator[Floats]:
        return self._by_rows(lambda rows, linear: self._distribution(rows, linear).mean())

    def responses(self) -> Iterator[Floats]:
        """Random responses, which are the same at every call."""
        random = np.random.default_rng([self.seed, 1])

        def compute(rows: slice, linear: dict[str, Floats]) -> Floats:
            return self._distribution(rows, linear).draw((rows.stop - rows.start, self.draws), random)

        return self._by_rows(compute)

    def log_likelihoods(self) -> Iterator[Floats]:
        """As in brms, they are multiplied by any weights."""
        family, written = self.regression.family, self.regression.specification
        seen = observations(self.scope, written.response, written.additions, family, self.conditions)

        def compute(rows: slice, linear: dict[str, Floats]) -> Floats:
            values = self._distribution(rows, linear).log_likelihood(seen.column(rows))
            return values if seen.weights is None else values * seen.weights[rows, None]

        return self._by_rows(compute)
