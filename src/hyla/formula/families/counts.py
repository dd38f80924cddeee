"""Families of counts with no upper limit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from hyla.core.arrays import Floats
from hyla.formula.data.functions import stats
from hyla.formula.families import densities
from hyla.formula.families.base import Conditions, Parameter, StanRow
from hyla.formula.families.numeric import TINY, NumericDistribution, NumericFamily

_LARGEST_DRAWN = 1e15  # Near this size a float stops holding every whole number, so a count is its mean.


def _draw_poisson(random: Generator, mu: Floats) -> Floats:
    return np.where(mu < _LARGEST_DRAWN, random.poisson(np.minimum(mu, _LARGEST_DRAWN)), mu)


def _draw_negbinomial(random: Generator, mu: Floats, shape: Floats | float = 1.0) -> Floats:
    return _draw_poisson(random, random.gamma(np.broadcast_to(shape, mu.shape)) / shape * mu)


def _time_left(random: Generator, rate: Floats) -> Floats:
    """In a unit of time in which a Poisson process has an event, the time after its first."""
    first = -np.log1p(random.random(rate.shape) * np.expm1(-rate)) / np.maximum(rate, TINY)
    return np.maximum(1 - first, TINY)


def _draw_positive_negbinomial(random: Generator, mu: Floats, shape: Floats) -> Floats:
    """It is a Poisson process of logarithmic jumps (Quenouille 1949): the first jump, and all that follow."""
    left = _time_left(random, shape * np.logaddexp(0, np.log(mu) - np.log(shape)))
    first = random.logseries(np.minimum(mu / (mu + shape), 1 - 1 / _LARGEST_DRAWN))
    return first + _draw_negbinomial(random, mu * left, np.maximum(shape * left, TINY))


def _negbinomial(mu: Floats, shape: Floats | float = 1) -> Any:
    shape = np.minimum(shape, 1e9)  # Beyond this it is Poisson, and SciPy's form only loses digits.
    return stats.nbinom(shape, shape / (shape + mu))


class Counts(NumericFamily):
    """With `rate(t)`, a count is the sum of t that are alike, so it has t times their mean and shape."""

    def stan_call(self, suffix: str, y: str, row: StanRow) -> str:
        values = {"shape": "1", **row.values}
        if rate := values.get("rate"):
            values["mu"] += f" + log({rate})" if row.on_link_scale else f" * {rate}"
            values["shape"] += f" * {rate}"
        return super().stan_call(suffix, y, row._replace(values=values))

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> NumericDistribution:
        found = super().distribution(values, given)
        if given.rate is not None:
            unit = {"shape": 1} if "{shape}" in self.stan_arguments else {}
            found.values = {name: each * given.rate for name, each in (unit | found.values).items()}
        return found


POISSON = Counts(
    name="poisson",
    additions="weights cens trunc rate",
    mu_links="log identity sqrt softplus squareplus",
    is_discrete=True,
    lower=0,
    stan="poisson",
    stan_arguments="{mu}",
    stan_on_link_scale={"log": "poisson_log"},
    scipy=lambda mu: densities.poisson(mu),
    mean_above=lambda y, mu: mu * stats.poisson.sf(y - 1, mu),
    draw=_draw_poisson,
    draw_above_zero=lambda random, mu: 1 + _draw_poisson(random, mu * _time_left(random, mu)),
    residual_variances={"log": "log1p(1 / {mean})"},
)
NEGBINOMIAL = replace(
    POISSON,
    name="negbinomial",
    aliases=("negative_binomial",),
    parameters=(Parameter("shape", "inv_gamma(0.4, 0.3)"),),
    stan="neg_binomial_2",
    stan_arguments="{mu}, {shape}",
    stan_on_link_scale={"log": "neg_binomial_2_log"},
    scipy=_negbinomial,
    mean_above=lambda y, mu, shape=1: mu * _negbinomial(mu + mu / shape, shape + 1).sf(y - 1),
    draw=_draw_negbinomial,
    draw_above_zero=_draw_positive_negbinomial,
    residual_variances={"log": "log1p(1 / {mean} + 1 / {shape})"},
)
# It is the negative binomial with a shape of 1, which is the default of the functions above.
GEOMETRIC = replace(
    NEGBINOMIAL,
    name="geometric",
    aliases=(),
    parameters=(),
    residual_variances={"log": "log1p(1 / {mean} + 1)"},
)

FAMILIES = POISSON, NEGBINOMIAL, GEOMETRIC
