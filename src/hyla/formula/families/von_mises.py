"""The von Mises family of angles, in radians. Its mean direction is mu, and its concentration is kappa."""

import math

from hyla.formula.data.functions import stats
from hyla.formula.families.base import Parameter
from hyla.formula.families.numeric import NumericFamily

_KAPPA_PRIORS = dict.fromkeys(["log", "softplus", "squareplus"], "normal(5.0, 0.8)")


class VonMises(NumericFamily):
    @property
    def mu_range(self) -> tuple[float, float]:
        """With the identity link, mu may go round the circle."""
        return -math.inf, math.inf


FAMILIES = (
    VonMises(
        name="von_mises",
        mu_links="tan_half identity",
        parameters=(Parameter("kappa", "gamma(2, 0.01)", intercept_priors=_KAPPA_PRIORS),),
        additions="weights mi",
        intercept_priors={"tan_half": "student_t(1, 0, 1)"},
        lower=-math.pi,
        upper=math.pi,
        includes_ends=True,
        stan="von_mises",
        stan_arguments="{mu}, {kappa}",
        scipy=lambda mu, kappa: stats.vonmises(kappa, mu),
        draw=lambda random, mu, kappa: random.vonmises(mu, kappa),
    ),
)
