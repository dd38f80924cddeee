"""Families whose response has a column for each category: counts of them, or shares that sum to 1."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.functions import special
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import MOST_CATEGORIES, Conditions, Observations, Parameter, StanRow
from hyla.formula.families.categories import Categorical, softmax
from hyla.formula.families.numeric import TINY, counts
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Call, Name, Node

_log_gamma, _x_log_y = special("gammaln"), special("xlogy")
_ROUNDING = 1e-6  # Shares whose sum is this close to 1 are scaled to it, since tables round them.


class _Composition(Categorical):
    has_columns = True

    def _columns(self, response: Node) -> dict[str, Node]:
        """As in R, a column is named by its argument's name or by itself."""
        if not (isinstance(response, Call) and response.function == "cbind"):
            cause = f"The family {self.name} needs a column for each category."
            raise InputError(cause, "Write the response as cbind(a, b, c).")
        if response.arguments and response.named:
            raise InputError(f"{response} names only some of its columns.", "Name all of them, or none.")
        for each in response.arguments:
            if not isinstance(each, Name):
                raise InputError(
                    f"In {response}, {each} has no name.", "Name all, as in cbind(a = x, b = n - x)."
                )
        found = dict(response.named) or {
            each.text: each for each in response.arguments if isinstance(each, Name)
        }
        if not 2 <= len(found) == len(response.named or response.arguments) <= MOST_CATEGORIES:
            raise InputError(f"{response} needs 2 to {MOST_CATEGORIES} different columns.", "Correct it.")
        return found

    def fitted(self, scope: Scope, written: Specification) -> Self:
        return replace(self, levels=tuple(self._columns(written.response)))


class _MultinomialDistribution(NamedTuple):
    probabilities: Floats
    trials: Floats

    def log_likelihood(self, seen: Observations) -> Floats:
        ways = _log_gamma(self.trials + 1) - _log_gamma(seen.y + 1).sum(-1)
        return ways + _x_log_y(seen.y, self.probabilities).sum(-1)

    def mean(self) -> Floats:
        return self.trials[..., None] * self.probabilities

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        return random.multinomial(np.broadcast_to(self.trials.astype(int), shape), self.probabilities).astype(
            float
        )


class Multinomial(_Composition):
    def observe(self, scope: Scope, response: Node, censoring: Call | None) -> Observations:
        remedy = "The family multinomial takes 0, 1, 2 and so on."
        return Observations(
            np.column_stack([counts(scope, y, remedy) for y in self._columns(response).values()])
        )

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        return f"multinomial_logit_lpmf({row.values['Y']} | {self.stan_logits(row)})"

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> _MultinomialDistribution:
        assert given.trials is not None
        return _MultinomialDistribution(self.probabilities(values), given.trials)


class _DirichletDistribution(NamedTuple):
    shares: Floats
    shapes: Floats

    def log_likelihood(self, seen: Observations) -> Floats:
        terms = (self.shapes - 1) * np.log(seen.y) - _log_gamma(self.shapes)
        return _log_gamma(self.shapes.sum(-1)) + terms.sum(-1)

    def mean(self) -> Floats:
        return self.shares

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        """Gamma variates of small shapes underflow, so their logarithms are drawn."""
        shapes = np.broadcast_to(np.maximum(self.shapes, TINY), (*shape, self.shapes.shape[-1]))
        return softmax(np.log(random.gamma(shapes + 1)) - random.exponential(size=shapes.shape) / shapes)


class Dirichlet(_Composition):
    def observe(self, scope: Scope, response: Node, censoring: Call | None) -> Observations:
        y = np.column_stack([scope.numbers(each) for each in self._columns(response).values()])
        remedy = "The family dirichlet takes shares above 0. For counts, use multinomial."
        scope.require((y > 0).all(1), lambda row: f"{response} has a share of {y[row].min():g}.", remedy)
        sums, remedy = y.sum(1), "Divide each column by the sum of all, as in cbind(a = a / total, ...)."
        scope.require(
            abs(sums - 1) < _ROUNDING, lambda row: f"{response} sums to {sums[row]:.7g}, not 1.", remedy
        )
        return Observations(y / sums[:, None])

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        return f"dirichlet_lpdf({row.values['Y']}' | {row.values['phi']} * softmax({self.stan_logits(row)}))"

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> _DirichletDistribution:
        shares = self.probabilities(values)
        return _DirichletDistribution(shares, shares * values["phi"][..., None])


FAMILIES = (
    Multinomial(name="multinomial", mu_links="logit", additions="weights trials"),
    Dirichlet(
        name="dirichlet",
        mu_links="logit",
        parameters=(Parameter("phi", "gamma(0.01, 0.01)"),),
        is_discrete=False,
    ),
)
