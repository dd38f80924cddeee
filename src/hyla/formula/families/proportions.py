"""Families whose mu is a probability: of a share between 0 and 1, or of successes among trials."""

from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.columns import Factor, as_factor
from hyla.formula.data.functions import stats
from hyla.formula.data.scope import Scope
from hyla.formula.families import densities
from hyla.formula.families.base import Family, Observations, Parameter
from hyla.formula.families.links import CDF_LINKS, LATENT_VARIANCES
from hyla.formula.families.numeric import TINY, NumericFamily
from hyla.formula.parsing.syntax import Call, Node

_LINKS = f"{CDF_LINKS} identity log"
_PHI = Parameter("phi", "gamma(0.01, 0.01)")


class Bernoulli(NumericFamily):
    """Its response is any two categories, of which the second is a success."""

    first_code = 0
    can_be_mixed = False

    def categories(self, scope: Scope, response: Node) -> Factor:
        factor = as_factor(scope.column(response))
        if factor.is_truth or set(factor.used) <= {"0", "1"}:
            levels = factor.levels if factor.is_truth else ["0", "1"]
            scope.learn(f"levels of {response}", lambda: {"levels": levels, "ordered": False})
        factor = scope.levelled(str(response), factor)
        if len(factor.levels) != 2:
            raise self._wrong_count(scope, response, factor, "two")
        return factor

    def observe(self, scope: Scope, response: Node, censoring: Call | None) -> Observations:
        return Family.observe(self, scope, response, censoring)

    def coding(self) -> str:
        return "" if self.levels[1] in ("1", "TRUE") else f"{self.levels[1]} is a success"


def _draw_beta(random: np.random.Generator, mu: Floats, phi: Floats) -> Floats:
    return random.beta(np.maximum(mu * phi, TINY), np.maximum((1 - mu) * phi, TINY))


BETA = NumericFamily(
    name="beta",
    mu_links=_LINKS,
    parameters=(_PHI,),
    lower=0,
    upper=1,
    family_with_atoms="zero_one_inflated_beta",
    stan="beta",
    stan_arguments="{mu} * {phi}, (1 - {mu}) * {phi}",
    scipy=lambda mu, phi: stats.beta(mu * phi, (1 - mu) * phi),
    mean_above=lambda y, mu, phi: mu * stats.beta.sf(y, mu * phi + 1, (1 - mu) * phi),
    draw=_draw_beta,
    residual_variances={"logit": "trigamma({mean} * {phi}) + trigamma((1 - {mean}) * {phi})"},
)
BERNOULLI = Bernoulli(
    name="bernoulli",
    mu_links=_LINKS,
    additions="weights",
    is_discrete=True,
    lower=0,
    upper=1,
    stan="bernoulli",
    stan_arguments="{mu}",
    stan_on_link_scale={"logit": "bernoulli_logit"},
    scipy=lambda mu: densities.bernoulli(mu),
    mean_above=lambda y, mu: np.where(y < 1, mu, 0),
    draw=lambda random, mu: (random.random(mu.shape) < mu).astype(float),
    residual_variances=LATENT_VARIANCES,
)
BINOMIAL = NumericFamily(
    name="binomial",
    mu_links=_LINKS,
    additions="weights trials cens trunc",
    is_discrete=True,
    lower=0,
    stan="binomial",
    stan_arguments="{trials}, {mu}",
    stan_on_link_scale={"logit": "binomial_logit"},
    scipy=lambda mu, trials: densities.binomial(trials, mu),
    mean_above=lambda y, mu, trials: trials * mu * stats.binom.sf(y - 1, np.maximum(trials - 1, 0), mu),
    draw=lambda random, mu, trials: random.binomial(trials, mu),
    residual_variances=LATENT_VARIANCES,
)


def _beta_binomial_mean_above(y: Floats, mu: Floats, phi: Floats, trials: Floats) -> Floats:
    return trials * mu * stats.betabinom.sf(y - 1, np.maximum(trials - 1, 0), mu * phi + 1, (1 - mu) * phi)


BETA_BINOMIAL = replace(
    BINOMIAL,
    name="beta_binomial",
    parameters=(_PHI,),
    stan="beta_binomial",
    stan_arguments="{trials}, {mu} * {phi}, (1 - {mu}) * {phi}",
    stan_on_link_scale={},
    scipy=lambda mu, phi, trials: stats.betabinom(trials, mu * phi, (1 - mu) * phi),
    mean_above=_beta_binomial_mean_above,
    draw=lambda random, mu, phi, trials: random.binomial(trials, _draw_beta(random, mu, phi)),
    residual_variances={},
)

FAMILIES = BETA, BERNOULLI, BINOMIAL, BETA_BINOMIAL
