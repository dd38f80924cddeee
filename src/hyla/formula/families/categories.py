"""The family whose response is one of several categories that have no order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, as_factor
from hyla.formula.data.design import distinct
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import Conditions, Family, Observations, ResponseDistribution, StanRow
from hyla.formula.families.links import LATENT_VARIANCES
from hyla.formula.parsing.syntax import Node, listed, word


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


class CategoryDistribution(NamedTuple):
    probabilities: Floats  # They are shaped (row, draw, category).

    def log_likelihood(self, seen: Observations) -> Floats:
        each = np.broadcast_to(self.probabilities, (len(seen.y), *self.probabilities.shape[1:]))
        return np.log(each[np.arange(len(each)), :, seen.y[:, 0].astype(int) - 1])

    def mean(self) -> Floats:
        return self.probabilities

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        return 1.0 + (random.random((*shape, 1)) > self.probabilities.cumsum(-1)[..., :-1]).sum(-1)


@dataclass(frozen=True, kw_only=True)
class Categorical(Family):
    """Each category has a linear predictor, which is its log odds against the `reference` category."""

    reference: str = ""  # If it is empty, the first category is the reference.
    options = ("refcat",)

    @cached_property
    def category_predictors(self) -> dict[int, str]:
        reference, texts = self.reference or self.levels[0], [f"mu{level}" for level in self.levels]
        if reference not in self.levels:
            cause = f"The response has no category '{reference}'."
            raise InputError(cause, f"It has: {listed(self.levels)}.")
        names = [re.sub(r"[\W_]", "", text) if re.search(r"[^\W_]", text[2:]) else text for text in texts]
        return {k: name for k, name in enumerate(distinct(texts, names)) if self.levels[k] != reference}

    def with_options(self, given: Mapping[str, Node]) -> Self:
        return replace(self, reference=word(given["refcat"])) if "refcat" in given else self

    def categories(self, scope: Scope, response: Node) -> Factor:
        return scope.levelled(str(response), as_factor(scope.column(response)))

    def coding(self) -> str:
        return f"against {self.reference or self.levels[0]}"

    def stan_logits(self, row: StanRow) -> str:
        logits = (row.values.get(self.category_predictors.get(k, ""), "0") for k in range(len(self.levels)))
        return f"[{', '.join(logits)}]'"

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        return f"categorical_logit_lpmf({row.values['Y']} | {self.stan_logits(row)})"

    def probabilities(self, values: Mapping[str, Floats]) -> Floats:
        logits = (values.get(self.category_predictors.get(k, ""), 0.0) for k in range(len(self.levels)))
        return softmax(np.stack(np.broadcast_arrays(*logits), -1))

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> ResponseDistribution:
        return CategoryDistribution(self.probabilities(values))


FAMILIES = (Categorical(name="categorical", mu_links="logit", residual_variances=LATENT_VARIANCES),)
