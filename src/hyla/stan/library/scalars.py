"""Real functions as single expressions, accurate in the tails. The rest of the library is built on them."""

import math
from collections.abc import Callable

from hyla.compiler.expression import Expr, Operand, apply, equal, larger, real, select, smaller, value_of

INFINITY, NAN = math.inf, math.nan
LOG_2, LOG_PI, LOG_ROOT_2_PI = math.log(2), math.log(math.pi), math.log(2 * math.pi) / 2


def _operation(name: str) -> Callable[..., Expr]:
    return lambda *operands: apply(name, *operands)


exp, expm1, log, log1p, sqrt, floor = map(_operation, ["exp", "expm1", "log", "log1p", "sqrt", "floor"])
lgamma, erfc, inv_logit, log1p_exp = map(_operation, ["lgamma", "erfc", "inv_logit", "log1p_exp"])
# weigh(w, x) is w * x, and zero where w is, even if x is infinite.
weigh = _operation("weigh")


def square(x: Expr) -> Expr:
    return real(x) * real(x)


def power(base: Operand, exponent: Operand) -> Expr:
    x, power_of = real(base), real(exponent)
    shortcuts = {
        0: real(1),
        1: x,
        2: x * x,
        3: x * x * x,
        4: square(x * x),
        -1: 1 / x,
        -2: 1 / (x * x),
        0.5: sqrt(x),
    }
    found = shortcuts.get(value_of(power_of))
    return apply("pow", x, power_of) if found is None else found


def is_nan(x: Expr) -> Expr:
    return ~equal(x, x)


def log1m(x: Expr) -> Expr:
    return log1p(-x)


def logit(p: Expr) -> Expr:
    return log(p / (1 - real(p)))


def log_inv_logit(x: Expr) -> Expr:
    return -log1p_exp(-x)


def log1m_exp(x: Expr) -> Expr:
    """Each form is accurate on its own side of -log 2 (Maechler 2012)."""
    return select(x > -LOG_2, log(-expm1(x)), log1p(-exp(x)))


def log_sum_exp(a: Expr, b: Expr) -> Expr:
    a, b = real(a), real(b)
    highest = larger(a, b)
    is_infinite = equal(abs(highest), INFINITY) & equal(b, b)
    return select(is_infinite, highest, highest + log1p_exp(smaller(b, a) - highest))


def mixture_term(weight: Expr, log_ratio: Expr) -> Expr:
    """The weight stays out of the log, so it has a slope at zero. Only there can the ratio be large."""
    return weight * exp(smaller(log_ratio, 700.0))


def log_mix(weight: Expr, a: Expr, b: Expr) -> Expr:
    first_leads = (weight >= 1) | ((weight > 0) & (a >= b))
    leader, other = select(first_leads, a, b), select(first_leads, b, a)
    own, rest = select(first_leads, weight, 1 - weight), select(first_leads, 1 - weight, weight)
    is_infinite = equal(abs(leader), INFINITY) & ~is_nan(other)
    return select(is_infinite, leader, leader + log(own + mixture_term(rest, other - leader)))


def log_diff_exp(a: Expr, b: Expr) -> Expr:
    return select(equal(b, -INFINITY), real(a), a + log1m_exp(real(b) - a))


def log_mass_between(lower: tuple[Expr, Expr], upper: tuple[Expr, Expr], is_on_the_right: Expr) -> Expr:
    """The log mass between two points, from the smaller pair of their log tails, to keep its digits."""
    return select(is_on_the_right, log_diff_exp(lower[1], upper[1]), log_diff_exp(upper[0], lower[0]))


def _stirling_remainder(x: Expr) -> Expr:
    """lgamma(x) less Stirling's formula, for x of 10 or more."""
    inverse_square = 1 / square(x)
    series = real(-691 / 360360)
    for coefficient in (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series * inverse_square + coefficient
    return series / x


def log_rising(x: Expr, n: Expr) -> Expr:
    """lgamma(x + n) - lgamma(x), without the cancellation that a large x would bring."""
    x = real(x)
    stirling = (
        (x - 0.5) * log1p(n / x) + n * (log(x + n) - 1) + _stirling_remainder(x + n) - _stirling_remainder(x)
    )
    return select((x > 20) & (x + n > 20), stirling, lgamma(x + n) - lgamma(x))


def lbeta(a: Expr, b: Expr) -> Expr:
    low, high = smaller(real(b), a), larger(real(a), b)
    return lgamma(low) - log_rising(high, low)


def lchoose(n: Expr, k: Expr) -> Expr:
    few = smaller(real(k), n - k)
    return log_rising(n - few + 1, few) - lgamma(few + 1)


def _mills_series(z: Expr) -> Expr:
    """-z Phi(z) / phi(z) - 1, for z below -20: well before `erfc` underflows."""
    series = real(0)
    for odd in range(19, 0, -2):
        series = -odd * (1 + series) / square(z)
    return series


def _remote_log_cdf(z: Expr) -> Expr:
    """log Phi(z) + z^2 / 2, for z below -20."""
    return log1p(_mills_series(z)) - log(-z) - LOG_ROOT_2_PI


def _central_log_cdf(z: Expr) -> Expr:
    tail = 0.5 * erfc(select(z > 0, z, -z) * math.sqrt(0.5))
    return select(z > 0, log1m(tail), log(tail))


def log_normal_cdf(z: Expr) -> Expr:
    return select(z < -20, _remote_log_cdf(z) - 0.5 * square(z), _central_log_cdf(z))


def log_tilted_normal_cdf(z: Expr, tilt: Expr) -> Expr:
    """log Phi(z - tilt) + tilt (tilt / 2 - z), whose two parts cancel when the tilt is large."""
    moved = z - tilt
    central = _central_log_cdf(moved) + tilt * (tilt / 2 - z)
    return select(moved < -20, _remote_log_cdf(moved) - 0.5 * square(z), central)


def log_tilted_normal_share(z: Expr, tilt: Expr) -> Expr:
    """`log_tilted_normal_cdf` less log Phi(z). For a small tilt it is taken from its slope."""
    middle = z - tilt / 2
    series = _mills_series(middle)
    hazard = exp(-0.5 * square(middle) - LOG_ROOT_2_PI - _central_log_cdf(middle))
    slope = select(middle < -20, middle * series / (1 + series), middle + hazard)
    remote = _remote_log_cdf(z - tilt) - _remote_log_cdf(z)
    difference = select(z < -20, remote, log_tilted_normal_cdf(z, tilt) - _central_log_cdf(z))
    return select(tilt < 5e-5 * larger(-z, 1.0), -tilt * slope, difference)


def normal_tails(z: Expr) -> tuple[Expr, Expr]:
    return log_normal_cdf(z), log_normal_cdf(-z)


def _lower_normal_quantile(log_p: Expr) -> Expr:
    """For p up to a half: Newton's steps from Abramowitz and Stegun's 26.2.22. The last gives the slope."""
    t = sqrt(-2 * log_p)
    z = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t
    for _ in range(3):
        z = apply("detach", z)
        log_cdf = log_normal_cdf(z)
        z -= (log_cdf - log_p) * select(z < -1e4, -1 / z, exp(log_cdf + 0.5 * square(z) + LOG_ROOT_2_PI))
    return select(equal(log_p, -INFINITY), -INFINITY, z)


def normal_quantile(p: Expr) -> Expr:
    z = _lower_normal_quantile(log(select(p > 0.5, 1 - p, p)))
    return select(p > 0.5, -z, z)


def normal_log_quantile(log_p: Expr) -> Expr:
    z = _lower_normal_quantile(select(log_p > -LOG_2, log1m_exp(log_p), log_p))
    return select(log_p > -LOG_2, -z, z)


def standardised(y: Expr, location: Expr, scale: Expr) -> Expr:
    """The z-score. It multiplies by 1 / scale, so that a scale that all rows share is inverted once."""
    return (y - location) * (1 / scale)


def complemented(log_tail: Expr, is_left: Expr) -> tuple[Expr, Expr]:
    """Both tails, from the one that is known accurately."""
    return select(is_left, log_tail, log1m_exp(log_tail)), select(is_left, log1m_exp(log_tail), log_tail)


def from_smaller(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """Both tails again, so that the log of the one near 1 has all its digits too."""
    return complemented(smaller(left, right), left <= right)


def logistic_tails(z: Expr) -> tuple[Expr, Expr]:
    return -log1p_exp(-z), -log1p_exp(z)


def gumbel_tails(z: Expr) -> tuple[Expr, Expr]:
    """Below -7 the left tail underflows, and further down the slope of the right one would be NaN."""
    return -exp(-z), select(z > 40, -z, select(z < -7, 0.0, log1m_exp(-exp(-z))))
