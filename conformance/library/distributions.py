"""The univariate distributions, as the textbooks define them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

from mpmath import log, log1p, loggamma, mp, mpf, pi
from numpy.random import Generator, default_rng

from conformance.library import exact
from conformance.library.arguments import (
    LARGEST_INT,
    Sampler,
    between,
    count,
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
from conformance.library.exact import exp, from_left, from_right, lbeta, lchoose, log1p_exp

Variate = Callable[..., float]
CASES: list[Case] = []


def _cases(
    name: str,
    parameters: Sequence[Sampler] | Callable[[Generator], Sequence[float]],
    variate: Variate,
    density: Callable[..., mpf] | None,
    tails: Callable[..., exact.Tails] | None,
) -> Iterator[Case]:
    draw_parameters = parameters if callable(parameters) else independent(*parameters)

    def draw(random: Generator) -> list[float]:
        drawn = draw_parameters(random)
        return [variate(random, *drawn), *drawn]

    example = draw(default_rng(0))
    listed = ", ".join(f"{{{n}}}" for n in range(1, len(example)))
    arguments = f"({{0}} | {listed})" if listed else "({0})"
    if density:
        yield Case(
            f"{name}_{'lpmf' if isinstance(example[0], int) else 'lpdf'}{arguments}", draw, density, True
        )
    if tails:
        both = lru_cache(maxsize=2000)(tails)
        yield Case(f"{name}_lcdf{arguments}", draw, lambda *x: both(*x)[0], has_log_slopes=True)
        yield Case(f"{name}_lccdf{arguments}", draw, lambda *x: both(*x)[1], has_log_slopes=True)
        yield Case(f"{name}_cdf{arguments}", draw, lambda *x: exp(both(*x)[0]), has_log_slopes=True)


def law(name, parameters, variate, density, tails=None) -> None:
    CASES.extend(_cases(name, parameters, variate, density, tails))


def variates(
    anywhere: Sampler, bulk: Callable[..., tuple[float, float]], lower: float, upper: float
) -> Variate:
    """Half of them are near the centre that `bulk` gives with its spread, where large shapes cancel most."""

    def draw(random: Generator, *parameters: float) -> float:
        y = near(random, *bulk(*parameters))
        return y if random.random() < 0.6 and lower < y < upper else anywhere(random)

    return draw


def positives(bulk: Callable[..., tuple[float, float]]) -> Variate:
    return variates(positive, bulk, 1e-60, 1e60)


def shares(bulk: Callable[..., tuple[float, float]]) -> Variate:
    return variates(probability, bulk, 1e-60, 1 - 1e-12)


def whole_numbers(bulk: Callable[..., tuple[float, float]]) -> Variate:
    draw = variates(count, bulk, 0, LARGEST_INT)
    return lambda random, *parameters: int(draw(random, *parameters))


def successes(share: Callable[..., float]) -> Variate:
    """Fewer than the trials, so that there is mass on both sides."""

    def draw(random: Generator, trials: int, *others: float) -> int:
        p = share(*others)
        y = near(random, trials * p, math.sqrt(trials * p * (1 - p)))
        return int(y if random.random() < 0.6 and 0 < y < trials else random.integers(trials))

    return draw


def location_scale(name, density, tails, before=(), after=()) -> None:
    """`density` and `tails` take the standardised variate, and the parameters that come before and after."""
    at = len(before)

    def variate(random: Generator, *p: float) -> float:
        return near(random, p[at], p[at + 1]) if random.random() < 0.6 else real(random)

    def standardised(function, y, *p):
        return function((y - p[at]) / p[at + 1], *p[:at], *p[at + 2 :])

    def location(random: Generator) -> float:
        return real(random) if random.random() < 0.3 else 0.0

    def log_density(y, *p):
        return standardised(density, y, *p) - log(p[at + 1])

    law(name, [*before, location, positive, *after], variate, log_density, partial(standardised, tails))


def normal(z):
    return -z * z / 2 - log(2 * pi) / 2


def symmetric(log_tail):
    return lambda z: from_left(log_tail(-z)) if z < 0 else from_right(log_tail(z))


def logistic_tails(z):
    return -log1p_exp(-z), -log1p_exp(z)


def gumbel_tails(z):
    return (-exp(-z), -z) if z > 1000 else from_left(-exp(-z))


law("std_normal", [], real, normal, exact.normal_tails)
location_scale("normal", normal, exact.normal_tails)
location_scale(
    "student_t",
    lambda z, nu: -(nu + 1) / 2 * log1p(z * z / nu) - lbeta(nu / 2, mpf(0.5)) - log(nu) / 2,
    exact.student_tails,
    before=[positive],
)
location_scale("cauchy", lambda z: -log(pi * (1 + z * z)), symmetric(lambda z: log(mp.atan2(1, z) / pi)))
location_scale("double_exponential", lambda z: -abs(z) - log(2), symmetric(lambda z: -z - log(2)))
location_scale(
    "skew_double_exponential",
    lambda z, tau: log(2 * tau * (1 - tau)) + 2 * z * (1 - tau if z < 0 else -tau),
    lambda z, tau: (
        from_left(log(tau) + 2 * (1 - tau) * z) if z < 0 else from_right(log1p(-tau) - 2 * tau * z)
    ),
    after=[probability],
)
location_scale("logistic", lambda z: sum(logistic_tails(z)), logistic_tails)
location_scale("gumbel", lambda z: -z - exp(-z), gumbel_tails)
location_scale(
    "skew_normal",
    lambda z, alpha: log(2) + normal(z) + exact.normal_tails(alpha * z)[0],
    exact.skew_normal_tails,
    after=[signed(sizes(20))],
)


def _delayed(y, mu, sigma, rate):
    z, shift = (y - mu) / sigma, rate * sigma
    return shift * (shift / 2 - z) + exact.normal_tails(z - shift)[0]


def _delayed_tails(y, mu, sigma, rate):
    (left, right), moved = exact.normal_tails((y - mu) / sigma), _delayed(y, mu, sigma, rate)
    return exact.from_smaller(left + exact.log1m_exp(moved - left), exact.log_sum_exp(right, moved))


law(
    "exp_mod_normal",
    [signed(sizes(1)), sizes(20), sizes(20)],
    lambda random, mu, sigma, rate: near(random, mu, random.choice([sigma, 1 / rate])),
    lambda y, mu, sigma, rate: log(rate) + _delayed(y, mu, sigma, rate),
    _delayed_tails,
)
law(
    "uniform",
    [lambda random: -positive(random), positive],
    lambda random, a, b: float(random.choice([a, b])) * probability(random),
    lambda y, a, b: -log(b - a),
    lambda y, a, b: (log((y - a) / (b - a)), log((b - y) / (b - a))),
)


def beta(x, a, b):
    return (a - 1) * log(x) + (b - 1) * log1p(-x) - lbeta(a, b)


def beta_tails(x, a, b):
    return exact.beta_tails(a, b, x / (1 - x))


def beta_bulk(a, b):
    return a / (a + b), math.sqrt(a * b / (a + b + 1)) / (a + b)


def similar_shapes(random: Generator) -> list[float]:
    a = positive(random)
    return [a, a * sizes(1.5)(random) if random.random() < 0.4 else positive(random)]


law("beta", similar_shapes, shares(beta_bulk), beta, beta_tails)
law(
    "beta_proportion",
    [probability, positive],
    shares(lambda mu, kappa: beta_bulk(mu * kappa, (1 - mu) * kappa)),
    lambda x, mu, kappa: beta(x, mu * kappa, (1 - mu) * kappa),
    lambda x, mu, kappa: beta_tails(x, mu * kappa, (1 - mu) * kappa),
)


def von_mises(y, mu, kappa):
    return kappa * mp.cos(y - mu) - log(2 * pi * mp.besseli(0, kappa))


def _log_arc(start, end, mu, kappa):
    """Of the mass between two angles. It is cut at the peaks and troughs, and finely where it is highest."""
    ends = sorted({start, end, *(t for k in range(-2, 3) if start < (t := mu + k * pi) < end)})
    logs = []
    for pair in pairwise(ends):
        low, high = sorted(pair, key=lambda t: mp.cos(t - mu))
        step, top = 10 / (kappa * abs(mp.sin(high - mu)) + 3 * mp.sqrt(kappa) + 3), mp.cos(high - mu)
        cuts = [high + mp.sign(low - high) * k * step for k in range(7) if k * step < abs(low - high)]
        cuts += [low] if len(cuts) < 7 else []
        mass = exact.integral(lambda t, top=top: exp(kappa * (mp.cos(t - mu) - top)), *sorted(cuts))
        logs.append(log(mass) + von_mises(high, mu, kappa))
    return exact.log_sum_exp(*logs)


law(
    "von_mises",
    [between(-3, 3), sizes(20)],
    variates(between(-3.14, 3.14), lambda mu, kappa: (mu, kappa**-0.5), -3.14, 3.14),
    von_mises,
    lambda y, mu, kappa: exact.from_smaller(_log_arc(-pi, y, mu, kappa), _log_arc(y, +pi, mu, kappa)),
)


def gamma_family(name, parameters, shape_and_rate, power) -> None:
    """The variate, raised to the power of 1 or -1, has a gamma distribution."""

    def density(y, *p):
        a, rate = shape_and_rate(*p)
        return a * log(rate * y**power) - rate * y**power - loggamma(a) - log(y)

    def tails(y, *p):
        a, rate = shape_and_rate(*p)
        return exact.gamma_tails(a, rate * y**power)[::power]

    def bulk(*p):
        a, rate = shape_and_rate(*p)
        return (a / rate) ** power, (a / rate) ** power / math.sqrt(a)

    law(name, parameters, positives(bulk), density, tails)


gamma_family("exponential", [positive], lambda rate: (mpf(1), rate), 1)
gamma_family("gamma", [positive, positive], lambda a, rate: (a, rate), 1)
gamma_family("chi_square", [positive], lambda nu: (nu / 2, 0.5), 1)
gamma_family("inv_gamma", [positive, positive], lambda a, scale: (a, scale), -1)
gamma_family("inv_chi_square", [positive], lambda nu: (nu / 2, 0.5), -1)
gamma_family("scaled_inv_chi_square", [positive, sizes(30)], lambda nu, s: (nu / 2, nu * s * s / 2), -1)


def log_scale_family(name, scale_first, density, tails) -> None:
    """z is the shape times the log of the variate over the scale."""
    order = -1 if scale_first else 1

    def standardised(y, *p):
        shape, scale = p[::order]
        return shape * log(y / scale)

    law(
        name,
        [sizes(10), positive][::order],
        positives(lambda *p: (p[::order][1], p[::order][1] / p[::order][0])),
        lambda y, *p: density(standardised(y, *p)) + log(p[::order][0] / y),
        lambda y, *p: tails(standardised(y, *p)),
    )


log_scale_family("weibull", False, lambda z: z - exp(z), lambda z: gumbel_tails(-z)[::-1])
log_scale_family("frechet", False, lambda z: -z - exp(-z), gumbel_tails)
log_scale_family("loglogistic", True, lambda z: sum(logistic_tails(z)), logistic_tails)
law(
    "lognormal",
    [between(-100, 100), sizes(10)],
    positives(lambda mu, sigma: (math.exp(mu), math.exp(mu) * sigma)),
    lambda y, mu, sigma: normal((log(y) - mu) / sigma) - log(sigma * y),
    lambda y, mu, sigma: exact.normal_tails((log(y) - mu) / sigma),
)
law(
    "rayleigh",
    [positive],
    positives(lambda sigma: (sigma, sigma)),
    lambda y, sigma: log(y / sigma**2) - (y / sigma) ** 2 / 2,
    lambda y, sigma: from_right(-((y / sigma) ** 2) / 2),
)
law(
    "pareto",
    [positive, positive],
    lambda random, least, alpha: least * (1 + 1e-12 + positive(random)),
    lambda y, least, alpha: log(alpha / y) - alpha * log(y / least),
    lambda y, least, alpha: from_right(-alpha * log(y / least)),
)
law(
    "pareto_type_2",
    [lambda random: -positive(random), positive, positive],
    lambda random, *_: positive(random),
    lambda y, mu, scale, alpha: log(alpha / scale) - (alpha + 1) * log1p((y - mu) / scale),
    lambda y, mu, scale, alpha: from_right(-alpha * log1p((y - mu) / scale)),
)


def first_passage(y, a, delay, w, drift):
    """Each series of Navarro and Fuss (2009) is summed where it converges quickly."""
    t, gap = (y - delay) / a**2, 1 - w
    if t < 1:
        images = sum((gap + 2 * k) * exp(-2 * k * (gap + k) / t) for k in range(-12, 13))
        unit = log(images) - gap**2 / (2 * t) - log(2 * pi * t**3) / 2
    else:
        waves = sum(k * exp(-(k * k - 1) * pi**2 * t / 2) * mp.sinpi(k * gap) for k in range(1, 12))
        unit = log(pi * waves) - pi**2 * t / 2
    return unit + a * gap * drift - drift**2 * (y - delay) / 2 - 2 * log(a)


law(
    "wiener",
    [sizes(6), sizes(1), between(0.001, 0.999), signed(sizes(6))],
    lambda random, a, delay, *_: delay + sizes(6)(random),
    first_passage,
)


def binomial(n, trials, odds):
    return lchoose(trials, n) + n * log(odds) - trials * log1p(odds)


def negative_binomial(n, shape, odds):
    return -lbeta(shape, n + 1) - log(shape + n) + n * log(odds) - (shape + n) * log1p(odds)


def poisson(n, rate):
    return n * log(rate) - rate - loggamma(n + 1)


def beta_binomial(n, trials, a, b):
    return lchoose(trials, n) + lbeta(n + a, trials - n + b) - lbeta(a, b)


def beta_negative_binomial(n, r, a, b):
    return lbeta(n + r, a + b) - lbeta(r, a) - lbeta(b, n + 1) - log(b + n)


def log_mass(density, first, last, *parameters):
    return exact.log_sum_exp(*(density(mpf(k), *parameters) for k in range(int(first), int(last) + 1)))


def items(random: Generator) -> list[int]:
    a, b = (counts(LARGEST_INT // 2, 1)(random) for _ in range(2))
    return [int(random.integers(1, a + b)), a, b]


def items_drawn(random: Generator, draws: int, a: int, b: int) -> int:
    mean = draws * a / (a + b)
    return int(min(max(near(random, mean, math.sqrt(mean)), draws - b, 0), draws, a))


def zero_or_one(random: Generator, *_: float) -> int:
    return int(random.integers(2))


trials = counts(LARGEST_INT, 1)
law("bernoulli", [probability], zero_or_one, lambda y, p: log(p) if y else log1p(-p))
law("bernoulli", [probability], lambda *_: 0, None, lambda y, p: (log1p(-p), log(p)))
law("bernoulli_logit", [real], zero_or_one, lambda y, alpha: -log1p_exp((1 - 2 * y) * alpha))
law(
    "binomial",
    [trials, probability],
    successes(float),
    lambda n, trials, p: binomial(n, trials, p / (1 - p)),
    lambda n, trials, p: exact.beta_tails(trials - n, n + 1, (1 - p) / p),
)
law(
    "binomial_logit",
    [trials, log_odds],
    successes(lambda alpha: 1 / (1 + math.exp(-alpha))),
    lambda n, trials, alpha: binomial(n, trials, exp(alpha)),
)
law(
    "poisson",
    [positive],
    whole_numbers(lambda rate: (rate, math.sqrt(rate))),
    poisson,
    lambda n, rate: exact.gamma_tails(n + 1, rate)[::-1],
)
law(
    "poisson_log",
    [lambda random: math.log(positive(random))],
    whole_numbers(lambda alpha: (math.exp(alpha), math.exp(alpha / 2))),
    lambda n, alpha: poisson(n, exp(alpha)),
)
law(
    "neg_binomial",
    similar_shapes,
    whole_numbers(lambda a, b: (a / b, math.sqrt(a * (1 + b)) / b)),
    lambda n, a, b: negative_binomial(n, a, 1 / b),
    lambda n, a, b: exact.beta_tails(a, n + 1, b),
)
law(
    "neg_binomial_2",
    [positive, positive],
    whole_numbers(lambda mu, phi: (mu, math.sqrt(mu + mu * mu / phi))),
    lambda n, mu, phi: negative_binomial(n, phi, mu / phi),
    lambda n, mu, phi: exact.beta_tails(phi, n + 1, phi / mu),
)
law(
    "neg_binomial_2_log",
    [lambda random: math.log(positive(random)), positive],
    whole_numbers(lambda eta, phi: (math.exp(eta), math.sqrt(math.exp(eta) + math.exp(2 * eta) / phi))),
    lambda n, eta, phi: negative_binomial(n, phi, exp(eta) / phi),
)
law(
    "beta_binomial",
    lambda random: [trials(random), *similar_shapes(random)],
    successes(lambda a, b: a / (a + b)),
    beta_binomial,
)
law(
    "beta_neg_binomial",
    [sizes(6), positive, positive],
    whole_numbers(lambda r, a, b: (r * b / a,) * 2),
    beta_negative_binomial,
)
# These tails are sums over the counts, here as in the library.
law(
    "beta_binomial",
    [counts(30, 1), positive, positive],
    successes(lambda a, b: a / (a + b)),
    None,
    lambda n, *p: exact.from_smaller(
        log_mass(beta_binomial, 0, n, *p), log_mass(beta_binomial, n + 1, p[0], *p)
    ),
)
law(
    "beta_neg_binomial",
    [sizes(3), sizes(6), sizes(3)],
    lambda random, *_: counts(30)(random),
    None,
    lambda n, *p: from_left(mp.workdps(400)(log_mass)(beta_negative_binomial, 0, n, *p)),
)
law(
    "hypergeometric",
    items,
    items_drawn,
    lambda n, draws, a, b: lchoose(a, n) + lchoose(b, draws - n) - lchoose(a + b, draws),
)
law(
    "discrete_range",
    [lambda random: -count(random), trials],
    lambda random, lower, upper: int(random.choice([lower, 0, upper - 1])),
    lambda y, lower, upper: -log(upper - lower + 1),
    lambda y, lower, upper: from_right(log((upper - y) / (upper - lower + 1))),
)
law(
    "yule_simon",
    [positive],
    lambda random, alpha: trials(random),
    lambda n, alpha: log(alpha) + lbeta(n, alpha + 1),
    lambda n, alpha: from_right(log(n) + lbeta(n, alpha + 1)),
)
