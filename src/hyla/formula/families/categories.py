"""Families whose response is one of several categories, with or without an order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, as_factor
from hyla.formula.data.design import distinct
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import (
    MOST_CATEGORIES,
    THRESHOLDS,
    Conditions,
    Family,
    Observations,
    Parameter,
    StanRow,
)
from hyla.formula.families.links import CDF_LINKS, LATENT_VARIANCES, LINKS
from hyla.formula.parsing.syntax import Node, listed, word


class CategoryDistribution(NamedTuple):
    probabilities: Floats  # They are shaped (row, draw, category).

    def log_likelihood(self, seen: Observations) -> Floats:
        each = np.broadcast_to(self.probabilities, (len(seen.y), *self.probabilities.shape[1:]))
        return np.log(each[np.arange(len(each)), :, seen.y[:, 0].astype(int) - 1])

    def mean(self) -> Floats:
        return self.probabilities

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        return 1.0 + (random.random((*shape, 1)) > self.probabilities.cumsum(-1)[..., :-1]).sum(-1)


class Cumulative(Family):
    """P(y <= k) = F(disc * (threshold k - mu)), where F is the inverse link."""

    options = ("threshold",)

    @property
    def thresholds(self) -> int:
        return len(self.levels) - 1

    def with_options(self, given: Mapping[str, Node]) -> Self:
        if "threshold" in given and (kind := word(given["threshold"])) != "flexible":
            raise InputError(f"Hyla lacks brms's {kind} thresholds.", "Leave them flexible.")
        return self

    def categories(self, scope: Scope, response: Node) -> Factor:
        column = scope.column(response)
        if not isinstance(column, Factor):
            rule = f"ordinal responses are numbered from 1 to {MOST_CATEGORIES}"
            scope.require(
                (column >= 1) & (column % 1 == 0) & (column <= MOST_CATEGORIES),
                lambda row: f"{response} is {column[row]:g}, but {rule}.",
                f"Number them so, or give their order with --ordered {response}=...",
            )
            levels = tuple(map(str, range(1, int(column.max()) + 1)))
            scope.learn(f"levels of {response}", lambda: {"levels": levels, "ordered": True})
        factor = scope.levelled(str(response), as_factor(column))
        if not factor.ordered:
            cause = f"An ordinal response needs the order of its levels, which the text of {response} lacks."
            remedy = f"Give it with --ordered {response}=low,middle,high, or in Python with ordered=."
            raise InputError(cause, remedy)
        return factor

    def coding(self) -> str:
        return " < ".join(self.levels)

    def events(self, seen: Observations) -> NDArray[np.object_]:
        return np.select([seen.y == 1, seen.y == len(self.levels)], ["lowest", "highest"], "middle")

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        link, disc, mu = LINKS[self.link("mu")], row.values["disc"], row.values["mu"]
        below, above = (f"{disc} * (Intercept[{k}] - {mu})" for k in ("Y[n] - 1", "Y[n]"))
        if event == "highest":
            return link.stan_log_ccdf.format(below)
        under = link.stan_log_cdf.format(above)
        return under if event == "lowest" else f"log_diff_exp({under}, {link.stan_log_cdf.format(below)})"

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> CategoryDistribution:
        link, padding = LINKS[self.link("mu")], ((0, 0), (0, 0), (1, 1))
        assert link.complement
        distances = values["disc"][..., None] * (values[THRESHOLDS].T - values["mu"][..., None])
        below = np.pad(link.inverse(distances), padding, constant_values=(0, 1))
        above = np.pad(link.complement(distances), padding, constant_values=(1, 0))
        return CategoryDistribution(np.where(below[..., :-1] < 0.5, np.diff(below), -np.diff(above)))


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

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        logits = (row.values.get(self.category_predictors.get(k, ""), "0") for k in range(len(self.levels)))
        return f"categorical_logit_lpmf(Y[n] | [{', '.join(logits)}]')"

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> CategoryDistribution:
        logits = (values.get(self.category_predictors.get(k, ""), 0.0) for k in range(len(self.levels)))
        scores = np.stack(np.broadcast_arrays(*logits), -1)
        odds = np.exp(scores - scores.max(-1, keepdims=True))
        return CategoryDistribution(odds / odds.sum(-1, keepdims=True))


_DISC = Parameter("disc", "lognormal(0, 1)", intercept_priors={"log": "normal(0, 1)"}, fixed=1, typical=1)
FAMILIES = (
    Cumulative(
        name="cumulative", mu_links=CDF_LINKS, parameters=(_DISC,), residual_variances=LATENT_VARIANCES
    ),
    Categorical(name="categorical", mu_links="logit", residual_variances=LATENT_VARIANCES),
)
