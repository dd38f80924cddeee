"""Each univariate distribution: density and tails against SciPy, the generator against the CDF, and ~ against stanli."""

import itertools

import mpmath
import numpy as np
import pytest
from helpers import assert_matches_stanli, finite_differences
from scipy import stats

import hyla
from hyla.stan.library import OVERLOADS
from hyla.stan.library.distribution import UnivariateOverload

# Python ints stand for Stan's ints.
CASES = {
    "normal": ((1.0, 2.0), stats.norm(1, 2)),
    "std_normal": ((), stats.norm()),
    "student_t": ((3.5, 1.0, 2.0), stats.t(3.5, 1, 2)),
    "cauchy": ((1.0, 2.0), stats.cauchy(1, 2)),
    "double_exponential": ((1.0, 2.0), stats.laplace(1, 2)),
    "skew_double_exponential": ((1.0, 2.0, 0.2), stats.laplace_asymmetric(0.5, 1, 2.5)),
    "logistic": ((1.0, 2.0), stats.logistic(1, 2)),
    "gumbel": ((1.0, 2.0), stats.gumbel_r(1, 2)),
    "skew_normal": ((1.0, 2.0, 3.0), stats.skewnorm(3, 1, 2)),
    "exp_mod_normal": ((1.0, 2.0, 0.25), stats.exponnorm(2, 1, 2)),
    "uniform": ((-1.0, 3.0), stats.uniform(-1, 4)),
    "beta": ((2.0, 3.5), stats.beta(2, 3.5)),
    "beta_proportion": ((0.25, 6.0), stats.beta(1.5, 4.5)),
    "von_mises": ((0.0, 2.5), stats.vonmises(2.5)),
    "lognormal": ((1.0, 0.5), stats.lognorm(0.5, scale=np.e)),
    "exponential": ((0.25,), stats.expon(scale=4)),
    "gamma": ((3.0, 0.25), stats.gamma(3, scale=4)),
    "chi_square": ((0.9,), stats.chi2(0.9)),
    "inv_gamma": ((2.5, 3.0), stats.invgamma(2.5, scale=3)),
    "inv_chi_square": ((5.0,), stats.invgamma(2.5, scale=0.5)),
    "scaled_inv_chi_square": ((5.0, 2.0), stats.invgamma(2.5, scale=10)),
    "weibull": ((1.5, 2.0), stats.weibull_min(1.5, scale=2)),
    "frechet": ((1.5, 2.0), stats.invweibull(1.5, scale=2)),
    "rayleigh": ((2.0,), stats.rayleigh(scale=2)),
    "loglogistic": ((2.0, 3.0), stats.fisk(3, scale=2)),
    "pareto": ((2.0, 3.0), stats.pareto(3, scale=2)),
    "pareto_type_2": ((1.0, 2.0, 3.0), stats.lomax(3, 1, 2)),
    "bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "bernoulli_logit": ((np.log(3 / 7),), stats.bernoulli(0.3)),
    "binomial": ((200, 0.3), stats.binom(200, 0.3)),
    "binomial_logit": ((20, np.log(3 / 7)), stats.binom(20, 0.3)),
    "beta_binomial": ((20, 2.0, 3.5), stats.betabinom(20, 2, 3.5)),
    "hypergeometric": ((10, 12, 18), stats.hypergeom(30, 12, 10)),
    "discrete_range": ((-2, 6), stats.randint(-2, 7)),
    "poisson": ((25.0,), stats.poisson(25)),
    "poisson_log": ((1.0,), stats.poisson(np.e)),
    "neg_binomial": ((2.5, 0.25), stats.nbinom(2.5, 0.2)),
    "neg_binomial_2": ((10.0, 2.5), stats.nbinom(2.5, 0.2)),
    "neg_binomial_2_log": ((np.log(10), 2.5), stats.nbinom(2.5, 0.2)),
    "beta_neg_binomial": ((3.0, 6.0, 4.0), stats.betanbinom(3, 6, 4)),
    "yule_simon": ((2.5,), stats.yulesimon(2.5)),
}
SHARES = [1e-6, 0.01, 0.3, 0.6, 0.99, 1 - 1e-6]


def suffixes(name, *wanted):
    return [suffix for suffix in wanted if f"{name}_{suffix}" in OVERLOADS]


def points_of(exact, shares=SHARES):
    if exact.dist.name == "betanbinom":  # SciPy's own search fails far out
        return np.searchsorted(exact.cdf(np.arange(500)), shares)
    points = exact.ppf(shares)
    return points.astype(int) if hasattr(exact.dist, "pmf") else points


def call(name, suffix, variate, arguments):
    return f"{name}_{suffix}({variate}{' | ' * bool(arguments)}{', '.join(map(str, arguments))})"


def computed(declarations, data=None, draws=1):
    block = "".join(
        f"array[{len(y)}] {'int' if y.dtype.kind == 'i' else 'real'} {name};"
        for name, y in (data or {}).items()
    )
    model = hyla.StanModel(code=f"data {{ {block} }} generated quantities {{ {declarations} }}", data=data)
    return hyla.sample(model, draws=draws, seed=1)


def test_no_distribution_is_left_out():
    assert {
        each.distribution.name
        for group in OVERLOADS.values()
        for each in group
        if isinstance(each, UnivariateOverload)
    } == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_density_and_tails_equal_scipy(name):
    (arguments, exact), wanted = CASES[name], suffixes(name, "lpdf", "lpmf", "lcdf", "lccdf", "cdf")
    y = points_of(exact)
    loops = (
        f"vector[6] {each}; for (i in 1:6) {each}[i] = {call(name, each, 'y[i]', arguments)};"
        for each in wanted
    )
    found = computed("".join(loops), {"y": y})
    methods = {"lpdf": "logpdf", "lpmf": "logpmf", "lcdf": "logcdf", "lccdf": "logsf", "cdf": "cdf"}
    for suffix in wanted:
        assert found[suffix][0, 0] == pytest.approx(
            getattr(exact, methods[suffix])(y), rel=1e-8, abs=1e-13
        ), suffix


@pytest.mark.parametrize("name", [name for name in CASES if suffixes(name, "rng")])
def test_the_generator_follows_the_cdf(name):
    arguments, exact = CASES[name]
    draws = computed(f"real x = {name}_rng({', '.join(map(str, arguments))});", draws=40_000)["x"][0]
    cuts = np.unique(exact.ppf(np.linspace(0.002, 0.998, 30)))
    shares = np.diff(exact.cdf(cuts), prepend=0, append=1)
    counts = np.bincount(np.searchsorted(cuts, draws), minlength=len(shares))
    assert not counts[shares == 0].any()
    assert stats.chisquare(counts[shares > 0], len(draws) * shares[shares > 0]).pvalue > 1e-4


def with_free(name, free):
    """The variate and the arguments as text, with a parameter added to those at the `free` positions."""
    arguments, exact = CASES[name]
    values = [points_of(exact, [0.3]).item(), *arguments]
    return [f"{value} + 0.01 * p[{n + 1}]" if n in free else str(value) for n, value in enumerate(values)]


def real_positions(name):
    arguments, exact = CASES[name]
    return [
        n for n, value in enumerate([points_of(exact, [0.3]).item(), *arguments]) if isinstance(value, float)
    ]


@pytest.mark.parametrize("name", [name for name in CASES if real_positions(name)])
def test_tilde_keeps_the_terms_that_stan_keeps(name):
    positions = real_positions(name)
    subsets = [each for size in range(len(positions) + 1) for each in itertools.combinations(positions, size)]
    texts = [with_free(name, free) for free in subsets]
    statements = "".join(f"{variate} ~ {name}({', '.join(arguments)});" for variate, *arguments in texts)
    assert_matches_stanli(f"parameters {{ vector[4] p; }} model {{ {statements} }}", points=1)


@pytest.mark.parametrize("name", [name for name in CASES if real_positions(name) and suffixes(name, "lcdf")])
def test_gradients_of_the_tails(name):
    variate, *arguments = with_free(name, real_positions(name))
    far = points_of(CASES[name][1], [0.69 if name == "bernoulli" else 0.97]).item()
    terms = [call(name, "lcdf", variate, arguments), f"3 * {call(name, 'lccdf', far, arguments)}"]
    model = hyla.StanModel(
        code=f"parameters {{ vector[4] p; }} model {{ target += 100 * ({' + '.join(terms)}); }}"
    )
    expected = finite_differences(lambda p: model.log_density_gradient(p)[0], np.zeros(4), 1e-3)
    assert model.log_density_gradient(np.zeros(4))[1] == pytest.approx(expected, rel=1e-6, abs=1e-8)


def skew_normal_left_tail(z, alpha):
    log_height = mpmath.log(mpmath.npdf(z) * mpmath.ncdf(alpha * z))
    ratio = mpmath.quad(
        lambda t: mpmath.npdf(z - t) * mpmath.ncdf(alpha * (z - t)) / mpmath.exp(log_height),
        [0, 0.01, 0.1, 1, 10],
    )
    return 2 * ratio * mpmath.exp(log_height)


FAR_TAILS = {
    "normal_lcdf(-300 | 0, 1)": lambda: mpmath.ncdf(-300),
    "normal_lccdf(21 | 0, 1)": lambda: mpmath.ncdf(-21),
    "normal_lcdf(10 | 0, 1)": lambda: mpmath.ncdf(10),
    "student_t_lccdf(1e60 | 7, 0, 1)": lambda: (
        mpmath.betainc(3.5, 0.5, 0, 7 / mpmath.mpf(1e120), regularized=True) / 2
    ),
    "cauchy_lcdf(-1e30 | 0, 1)": lambda: mpmath.atan(mpmath.mpf(1e-30)) / mpmath.pi,
    "gamma_lccdf(5000 | 2.5, 1)": lambda: mpmath.gammainc(2.5, 5000, regularized=True),
    "gamma_lcdf(1 | 900, 1)": lambda: mpmath.gammainc(900, 0, 1, regularized=True),
    "beta_lcdf(1e-9 | 80, 3)": lambda: mpmath.betainc(80, 3, 0, 1e-9, regularized=True),
    "poisson_lccdf(2000 | 3)": lambda: mpmath.gammainc(2001, 0, 3, regularized=True),
    "binomial_lcdf(2 | 5000, 0.5)": lambda: (1 + 5000 + 5000 * 4999 // 2) * mpmath.mpf(2) ** -5000,
    "weibull_lcdf(1e-200 | 3, 1)": lambda: mpmath.mpf(1e-200) ** 3,
    "skew_normal_lcdf(-12 | 0, 1, 4)": lambda: skew_normal_left_tail(-12, 4),
    "skew_normal_lccdf(45 | 0, 1, 2)": lambda: skew_normal_left_tail(-45, -2),
    "bernoulli_logit_lpmf(1 | 50)": lambda: 1 / (1 + mpmath.exp(-50)),
    "neg_binomial_2_lpmf(3 | 2, 1e14)": lambda: mpmath.exp(-2) * 8 / 6,
    "student_t_lpdf(1 | 1e14, 0, 1)": lambda: mpmath.npdf(1),
    "ordered_probit_lpmf(2 | -60, [0, 1]')": lambda: mpmath.ncdf(-60) - mpmath.ncdf(-61),
}


@pytest.mark.parametrize("text", FAR_TAILS)
def test_far_tails(text):
    with mpmath.workdps(60):
        expected = float(mpmath.log(FAR_TAILS[text]()))
    assert computed(f"real x = {text};")["x"].item() == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "statement",
    [
        "y ~ logistic(p[1], exp(p[2])) T[0, ];",
        "y ~ cauchy(p[1:3], 2) T[, 5];",
        "y[1] ~ gamma(exp(p[1]), 1) T[0.1, 5 + p[2]];",
        "y ~ student_t(3, p[1], 1) T[0, 9];",
        "4 ~ poisson(exp(p[1])) T[2, 7];",
        "{3, 4} ~ neg_binomial_2(exp(p[1]), 3) T[1, ];",
    ],
)
def test_truncation_equals_stanli(statement):
    assert_matches_stanli(
        f"data {{ vector[3] y; }} parameters {{ vector[3] p; }} model {{ {statement} }}", {"y": [0.5, 1, 2]}
    )


def test_truncation_far_out_and_outside():
    model = hyla.StanModel(code="parameters { real y; } model { y ~ normal(0, 1) T[40, 41]; }")
    assert model.log_density_gradient([40.5], propto=False)[0] == pytest.approx(
        stats.truncnorm(40, 41).logpdf(40.5)
    )
    assert model.log_density_gradient([39])[0] == -np.inf


@pytest.mark.parametrize(
    "tail", ["normal_cdf(x | 0, 1)", "gamma_lcdf([1, x] | 2, 1)", "uniform_lccdf(x | 0, 1)"]
)
def test_a_tail_rejects_a_variate_that_is_not_a_number(tail):
    with pytest.raises(hyla.InputError, match=r"is nan, but .* needs its variate to be a number"):
        hyla.StanModel(code=f"transformed data {{ real x = not_a_number(); real p = {tail}; }}")
