"""A fitted regression on some rows, a few at a time, so that rows times draws need never fit in memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.families import response
from hyla.formula.regression import Regression
from hyla.formula.terms.owner import Request

if TYPE_CHECKING:
    from hyla.formula.families.outcomes import Outcome

_VALUES_AT_ONCE = 1 << 18


class Simulation:
    """Each method yields arrays shaped (row, draw), or (row, draw, category)."""

    def __init__(
        self, regression: Regression, scope: Scope, read: Callable[[str], Floats], groups: bool, seed: int
    ) -> None:
        self.regression, self.scope, self.read, self.seed = regression, scope, read, seed
        self.draws = read("lprior").shape[1]
        self._parameters = regression.predict(Request(scope, read, groups, np.random.default_rng([seed, 0])))

    @cached_property
    def conditions(self) -> response.Conditions:
        return response.conditions(
            self.scope, self.regression.specification.additions, self.regression.family
        )

    def _by_rows(self, compute: Callable[[slice, dict[str, Floats]], Floats]) -> Iterator[Floats]:
        step = max(_VALUES_AT_ONCE // (self.draws * max(len(self.regression.categories), 1)), 1)
        for start in range(0, len(self.scope), step):
            rows = slice(start, min(start + step, len(self.scope)))
            with np.errstate(all="ignore"):
                values = np.atleast_2d(compute(rows, self._parameters(rows)))
            yield np.broadcast_to(values, (rows.stop - start, self.draws, *values.shape[2:]))

    def _outcome(self, rows: slice, linear: dict[str, Floats]) -> "Outcome":
        from hyla.formula.families import outcomes

        regression, family = self.regression, self.regression.family
        parameters = {name: regression.unlinked(name, values) for name, values in linear.items()}
        if family.is_ordinal:
            return outcomes.ordinal(family, parameters, self.read("b_Intercept"))
        if family.is_categorical:
            return outcomes.categorical(parameters, regression.logits)
        return outcomes.Numeric(family, parameters, self.conditions.column(rows))

    def parameter(self, name: str, on_link_scale: bool) -> Iterator[Floats]:
        def compute(rows: slice, linear: dict[str, Floats]) -> Floats:
            if name not in linear:
                return np.stack(
                    np.broadcast_arrays(*(linear[each] for each in self.regression.logits if each)), -1
                )
            return linear[name] if on_link_scale else self.regression.unlinked(name, linear[name])

        return self._by_rows(compute)

    def means(self) -> Iterator[Floats]:
        return self._by_rows(lambda rows, linear: self._outcome(rows, linear).mean())

    def responses(self) -> Iterator[Floats]:
        """The same at every call."""
        random = np.random.default_rng([self.seed, 1])
        return self._by_rows(
            lambda rows, linear: self._outcome(rows, linear).draw(
                (rows.stop - rows.start, self.draws), random
            )
        )

    def log_likelihoods(self) -> Iterator[Floats]:
        """As in brms, times any weights."""
        regression, written = self.regression, self.regression.specification
        seen = response.observations(
            self.scope, written.response, written.additions, regression.family, self.conditions
        )

        def compute(rows: slice, linear: dict[str, Floats]) -> Floats:
            values = self._outcome(rows, linear).log_likelihood(seen.column(rows))
            return values if seen.weights is None else values * seen.weights[rows, None]

        return self._by_rows(compute)
