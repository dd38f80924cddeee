"""The real functions, and those of short vectors."""

import math
from collections.abc import Callable
from functools import lru_cache

from mpmath import log, log1p, loggamma, mp, mpf
from numpy.random import Generator, default_rng

from conformance.library import distributions, exact
from conformance.library.arguments import (
    Sampler,
    any_positive,
    any_real,
    between,
    counts,
    log_odds,
    near,
    positive,
    probability,
    real,
    signed,
    sizes,
)
from conformance.library.case import Case, independent
from conformance.library.exact import exp, lbeta, log1m_exp, log1p_exp, log_sum_exp

CASES: list[Case] = []


def joint(text: str, definition: Callable[..., mpf], draw, is_log: bool = False) -> None:
    """A bare name takes the arguments in their order."""
    if text.isidentifier():
        text += f"({', '.join(f'{{{n}}}' for n in range(len(draw(default_rng(0)))))})"
    CASES.append(Case(text, draw, definition, is_log))


def function(text: str, definition: Callable[..., mpf], *samplers: Sampler, is_log: bool = False) -> None:
    joint(text, definition, independent(*samplers), is_log)


def exponent(random: Generator) -> float:
    return log_odds(random) if random.random() < 0.6 else any_real(random)


def negative(random: Generator) -> float:
    return -abs(exponent(random))


def above(least: float) -> Sampler:
    return lambda random: least + 1e-12 * abs(least) + any_positive(random)


def tiny_probability(random: Generator) -> float:
    return probability(random) if random.random() < 0.7 else float(10 ** random.uniform(-290, 0))


def off_poles(random: Generator) -> float:
    return any_positive(random) if random.random() < 0.7 else -float(10 ** random.uniform(-9, 4))


def solved(miss: Callable[[mpf], mpf], slope: Callable[[mpf], mpf], start: mpf) -> mpf:
    """Newton's method, which converges from anywhere on the logs of these tails, since they are concave."""
    for _ in range(500):
        step = miss(start) / slope(start)
        start -= step
        if abs(step) <= 1e-25 * abs(start):
            return start
    raise ArithmeticError("The reference value was not found.")


def normal_log_quantile(log_p: mpf) -> mpf:
    if log_p > -log(2):
        return -normal_log_quantile(log1m_exp(log_p))
    if log_p > -1:
        return mp.sqrt(2) * mp.erfinv(2 * exp(log_p) - 1)
    return solved(
        lambda z: exact.normal_tails(z)[0] - log_p,
        lambda z: exp(distributions.normal(z) - exact.normal_tails(z)[0]),
        -mp.sqrt(-2 * log_p),
    )


def beta_quantile_log_odds(a: mpf, b: mpf, p: mpf) -> mpf:
    if p > 0.5:
        return -beta_quantile_log_odds(b, a, 1 - p)
    log_tail = lru_cache(lambda u: exact.beta_tails(a, b, mp.exp(u))[0])
    return solved(
        lambda u: log_tail(u) - log(p),
        lambda u: exp(a * u - (a + b) * log1p_exp(u) - lbeta(a, b) - log_tail(u)),
        log(a / b),
    )


def student_quantile(p: mpf, nu: mpf) -> mpf:
    odds = exp(beta_quantile_log_odds(nu / 2, mpf(0.5), 2 * min(p, 1 - p)))
    return mp.sign(p - 0.5) * mp.sqrt(nu / odds)


for _name in ("sin", "cos", "tan"):
    function(_name, getattr(mp, _name), signed(sizes(12)))
for _name in ("atan", "asinh"):
    function(_name, getattr(mp, _name), any_real)
for _name in ("log", "log10", "sqrt", "cbrt"):
    function(_name, getattr(mp, _name), any_positive)
for _name in ("asin", "acos", "atanh"):
    function(_name, getattr(mp, _name), signed(probability))
for _name in ("sinh", "cosh", "tanh", "expm1"):
    function(_name, getattr(mp, _name), lambda random: max(min(exponent(random), 1e3), -1e3))
function("acosh", mp.acosh, above(1))
function("exp", exp, exponent)
function("exp2", lambda x: exp(x * log(2)), exponent)
function("log2", lambda x: log(x, 2), any_positive)
function("log1p", log1p, any_positive)
function("log1m", lambda x: log1p(-x), tiny_probability)
function("square", lambda x: x * x, any_real)
function("inv", lambda x: 1 / x, any_real)
function("inv_sqrt", lambda x: 1 / mp.sqrt(x), any_positive)
function("inv_square", lambda x: 1 / (x * x), signed(sizes(70)))
function("pow", lambda x, y: exp(y * log(x)), any_positive, real)
function("hypot", mp.hypot, any_real, any_real)
function("atan2", mp.atan2, any_real, any_real)
function("ldexp", lambda x, n: x * 2**n, any_real, lambda random: int(random.integers(-2000, 2000)))
function("lmultiply", lambda x, y: x * log(y), real, any_positive)

function("logit", lambda p: log(p / (1 - p)), tiny_probability)
function("inv_logit", lambda x: exp(-log1p_exp(-x)), exponent)
function("log_inv_logit", lambda x: -log1p_exp(-x), exponent)
function("log1m_inv_logit", lambda x: -log1p_exp(x), exponent)
function("log1p_exp", log1p_exp, exponent)
function("log1m_exp", log1m_exp, negative)
function("inv_cloglog", lambda x: exp(log1m_exp(-exp(x))), exponent)
function("binary_log_loss", lambda y, p: -log(p) if y else -log1p(-p), distributions.zero_or_one, probability)
function("log_sum_exp", log_sum_exp, exponent, exponent, is_log=True)
function(
    "log_mix",
    lambda w, a, b: log_sum_exp(log(w) + a, log1p(-w) + b),
    probability,
    exponent,
    exponent,
    is_log=True,
)


def descending(random: Generator) -> list[float]:
    a = signed(sizes(20))(random)
    return [a, a - 1e-11 * abs(a) - positive(random)]


joint("log_diff_exp", lambda a, b: a + log1m_exp(b - a), descending, is_log=True)
joint(
    "log_inv_logit_diff",
    lambda a, b: log1m_exp(b - a) - log1p_exp(-a) - log1p_exp(b),
    descending,
    is_log=True,
)

function("erf", mp.erf, real)
function("erfc", lambda x: 2 * exp(exact.normal_tails(x * mp.sqrt(2))[1]), real)
function("Phi", lambda x: exp(exact.normal_tails(x)[0]), real)
function("Phi_approx", lambda x: exp(-log1p_exp(-0.07056 * x**3 - 1.5976 * x)), real)
for _name in ("inv_Phi", "std_normal_qf"):
    function(_name, lambda p: normal_log_quantile(log(p)), tiny_probability)
function("std_normal_log_qf", normal_log_quantile, lambda random: -sizes(100)(random))
function(
    "inv_erfc",
    lambda x: -normal_log_quantile(log(x / 2)) / mp.sqrt(2),
    lambda random: 2 * tiny_probability(random),
)
function("owens_t", exact.owens_t, signed(sizes(20)), signed(sizes(20)))

function("lgamma", lambda x: loggamma(x).real, off_poles, is_log=True)
function("tgamma", mp.gamma, lambda random: max(min(off_poles(random), 200.0), -150.5))
function("digamma", mp.digamma, off_poles)
function(
    "trigamma",
    mp.workdps(60)(lambda x: mp.zeta(2, x)),
    lambda random: positive(random) if random.random() < 0.7 else -sizes(1.5)(random) - 0.01,
)
function("lbeta", lbeta, sizes(150), sizes(150), is_log=True)
function("beta", lambda a, b: exp(lbeta(a, b)), positive, positive)
function(
    "lmgamma(3, 1 + {0})",
    lambda x: 1.5 * log(mp.pi) + sum(loggamma(x + j / 2) for j in range(3)),
    lambda random: 1 + positive(random),
    is_log=True,
)
function("log_rising_factorial", lambda x, n: loggamma(x + n) - loggamma(x), positive, positive, is_log=True)
function("rising_factorial", lambda x, n: mp.fprod(x + k for k in range(int(n))), real, counts(12))
function(
    "falling_factorial", lambda x, n: mp.fprod(x - k for k in range(int(n))), signed(sizes(20)), counts(12)
)


def part_of(random: Generator) -> list[float]:
    whole = positive(random)
    return [whole, whole * probability(random)]


joint("lchoose", exact.lchoose, part_of, is_log=True)
joint("log_falling_factorial", lambda x, n: loggamma(x + 1) - loggamma(x - n + 1), part_of, is_log=True)


def gamma_point(random: Generator) -> list[float]:
    a = any_positive(random)
    x = near(random, a, math.sqrt(a))
    return [a, x if x > 0 and random.random() < 0.6 else any_positive(random)]


def beta_point(random: Generator) -> list[float]:
    shapes = distributions.similar_shapes(random)
    return [*shapes, distributions.shares(distributions.beta_bulk)(random, *shapes)]


def shape(random: Generator) -> float:
    return 0.05 + sizes(20)(random)


joint("gamma_p", lambda a, x: exp(exact.gamma_tails(a, x)[0]), gamma_point)
joint("gamma_q", lambda a, x: exp(exact.gamma_tails(a, x)[1]), gamma_point)
joint("inc_beta", lambda a, b, x: exp(distributions.beta_tails(x, a, b)[0]), beta_point)
function("inv_inc_beta", lambda *x: exp(-log1p_exp(-beta_quantile_log_odds(*x))), shape, shape, probability)
function("student_t_qf({0}, {1}, 0, 1)", student_quantile, lambda random: probability(random) * 0.9999, shape)

function(
    "lambert_w0",
    mp.lambertw,
    lambda random: any_positive(random) if random.random() < 0.6 else -probability(random) / math.e,
)
function("lambert_wm1", lambda x: mp.lambertw(x, -1).real, lambda random: -tiny_probability(random) / math.e)
function("bessel_first_kind", mp.besselj, counts(100), signed(sizes(12)))
function("bessel_second_kind", mp.workdps(60)(mp.bessely), counts(100), sizes(12))
function("modified_bessel_first_kind", lambda n, z: mp.besseli(n, min(z, 1e4)), counts(100), sizes(20))
function("modified_bessel_second_kind", mp.workdps(60)(mp.besselk), counts(100), sizes(20))


def log_bessel(v: mpf, z: mpf) -> mpf:
    """For a large order, from Poisson's integral (DLMF 10.32.2), whose integrand is then nearly normal."""
    if v < 1000:
        return log(mp.besseli(v, z, maxterms=10**6))
    power = v - 0.5
    peak = z / (power + mp.hypot(power, z))
    sd = (1 - peak**2) / mp.sqrt(2 * power * (1 + peak**2))
    top = power * log1p(-(peak**2)) + z * peak
    mass = exact.integral(
        lambda t: exp(power * log1p(-t * t) + z * t - top), *(peak + k * sd for k in range(-12, 13, 4))
    )
    return v * log(z / 2) - loggamma(v + 0.5) - log(mp.pi) / 2 + top + log(mass)


function("log_modified_bessel_first_kind", log_bessel, sizes(20), sizes(20), is_log=True)
function("hypergeometric_1F0", lambda a, z: exp(-a * log1p(-z)), signed(sizes(20)), signed(probability))
function(
    "hypergeometric_2F1",
    mp.workdps(60)(mp.hyp2f1),
    between(-5, 5),
    between(-5, 5),
    between(0.1, 10),
    lambda random: 1 - sizes(3)(random),
)


def _log_first_share(*x):
    return -log_sum_exp(*(each - x[0] for each in x))


_VECTOR = "[{0}, {1}, {2}]'"
function(f"log_sum_exp({_VECTOR})", log_sum_exp, exponent, exponent, exponent, is_log=True)
function(
    f"log_softmax({_VECTOR})[1]",
    _log_first_share,
    exponent,
    exponent,
    exponent,
    is_log=True,
)
function(
    f"softmax({_VECTOR})[1]",
    lambda *x: exp(_log_first_share(*x)),
    exponent,
    exponent,
    exponent,
)
function(
    f"categorical_logit_lpmf(1 | {_VECTOR})",
    _log_first_share,
    real,
    real,
    real,
    is_log=True,
)
function(f"norm2({_VECTOR})", lambda *x: mp.norm(x), real, real, real)
function(
    f"sd({_VECTOR})", lambda *x: mp.norm([each - sum(x) / 3 for each in x]) / mp.sqrt(2), real, real, real
)


def ordinal(tails: Callable[[mpf], exact.Tails]) -> Callable[..., mpf]:
    def log_chance(upper: mpf, lower: mpf, eta: mpf) -> mpf:
        (below, over_lower), (under_upper, beyond) = tails(lower - eta), tails(upper - eta)
        if lower > eta:
            return over_lower + log1m_exp(beyond - over_lower)
        return under_upper + log1m_exp(below - under_upper)

    return log_chance


def cuts_and_predictor(random: Generator) -> list[float]:
    lower = signed(sizes(3))(random)
    return [lower + sizes(6)(random), lower, signed(sizes(6))(random)]


for _name, _tails in (("logistic", distributions.logistic_tails), ("probit", exact.normal_tails)):
    joint(
        f"ordered_{_name}_lpmf(2 | {{2}}, [{{1}}, {{0}}]')", ordinal(_tails), cuts_and_predictor, is_log=True
    )


def dirichlet_point(random: Generator) -> list[float]:
    """The share has few bits, so that it and its complement add up to exactly 1."""
    a, b = sizes(5)(random), sizes(5)(random)
    x = distributions.shares(distributions.beta_bulk)(random, a, b)
    return [a, b, min(max(round(x * 2**50), 2**12), 2**50 - 2**12) / 2**50]


joint(
    "dirichlet_lpdf([{2}, 1 - {2}]' | [{0}, {1}]')",
    lambda a, b, x: distributions.beta(x, a, b),
    dirichlet_point,
    is_log=True,
)
function(
    "dirichlet_multinomial_lpmf({{{0}, {1}}} | [{2}, {3}]')",
    lambda m, n, a, b: distributions.beta_binomial(m, m + n, a, b),
    *[counts(10**4)] * 2,
    *[positive] * 2,
    is_log=True,
)
function(
    "multinomial_logit_lpmf({{{0}, {1}}} | [{2}, {3}]')",
    lambda m, n, a, b: exact.lchoose(m + n, m) - m * log1p_exp(b - a) - n * log1p_exp(a - b),
    *[counts(10**4)] * 2,
    *[real] * 2,
    is_log=True,
)
function(
    "multi_student_t_lpdf([{0}, {1}]' | {2}, [0, 0]', [[{3}, 0], [0, {3}]])",
    lambda x, y, nu, v: -(nu / 2 + 1) * log1p((x * x + y * y) / (v * nu)) - log(2 * mp.pi * v),
    *[real] * 2,
    *[positive] * 2,
    is_log=True,
)
function(
    "lkj_corr_cholesky_lpdf([[1, 0], [sqrt(1 - square({0})), {0}]] | {1})",
    lambda c, eta: (2 * eta - 2) * log(c) - lbeta(eta, mpf(0.5)),
    probability,
    positive,
    is_log=True,
)
