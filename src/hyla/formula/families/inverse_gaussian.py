"""The inverse Gaussian family. Its mean is mu, and its variance is mu^3 / shape."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import special, stats
from hyla.formula.families.base import Parameter
from hyla.formula.families.numeric import NumericFamily

_log_ndtr = special("log_ndtr")
_FUNCTIONS = """\
real inverse_gaussian_lpdf(real y, real mu, real shape) {
  if (!(mu > 0)) reject("the mean of an inverse Gaussian is ", mu, ", and must be above 0");
  return (log(shape) - log(2 * pi() * y^3) - shape * square(y / mu - 1) / y) / 2;
}
// The distribution function is a normal one plus this term, from the paths that are reflected.
real inverse_gaussian_reflected(real y, real mu, real shape) {
  return 2 * shape / mu + std_normal_lcdf(-sqrt(shape / y) * (y / mu + 1));
}
real inverse_gaussian_lcdf(real y, real mu, real shape) {
  real direct = std_normal_lcdf(sqrt(shape / y) * (y / mu - 1));
  return log_sum_exp(direct, inverse_gaussian_reflected(y, mu, shape));
}
real inverse_gaussian_lccdf(real y, real mu, real shape) {
  real direct = std_normal_lcdf(sqrt(shape / y) * (1 - y / mu));
  return log_diff_exp(direct, inverse_gaussian_reflected(y, mu, shape));
}"""


def _mean_above(y: Floats, mu: Floats, shape: Floats) -> Floats:
    root = np.sqrt(shape / y)
    reflected = 2 * shape / mu + _log_ndtr(-root * (y / mu + 1))
    return mu * (np.exp(_log_ndtr(root * (1 - y / mu))) + np.exp(reflected))


FAMILIES = (
    NumericFamily(
        name="inverse.gaussian",
        aliases=("inverse_gaussian",),
        mu_links="1/mu^2 inverse identity log softplus squareplus",
        parameters=(Parameter("shape", "gamma(0.01, 0.01)"),),
        lower=0,
        stan="inverse_gaussian",
        stan_arguments="{mu}, {shape}",
        stan_functions=_FUNCTIONS,
        scipy=lambda mu, shape: stats.invgauss(mu / shape, scale=shape),
        mean_above=_mean_above,
        draw=lambda random, mu, shape: random.wald(mu, shape),
    ),
)
