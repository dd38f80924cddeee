"""The ex-Gaussian against SciPy where that is accurate, and against quadrature and its limits elsewhere.

test_families.py recovers its parameters, and checks it with censoring, truncation and weights.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import logsumexp

import hyla
from hyla.formula.families.exgaussian import ExGaussian

MU, SIGMA = 3.0, 0.5
RATIOS = [1e-6, 1e-3, 0.05, 1, 30, 1e4]  # These are values of beta / sigma.


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def in_scipy(mu, sigma, beta):
    return stats.exponnorm(beta / sigma, mu - beta, sigma)


def by_quadrature(normal, y, beta):
    """The log of the mean of exp(normal(y - beta * u)), where u is a unit exponential."""
    edges = np.concatenate([[0], np.geomspace(1e-12, 1e5, 600)])
    peak = (y - MU + beta) / beta
    edges = np.unique(np.concatenate([edges, np.maximum(peak + SIGMA / beta * np.arange(-60, 61), 0)]))
    nodes, weights = np.polynomial.legendre.leggauss(40)
    halves = np.diff(edges)[:, None] / 2
    u = edges[:-1, None] + halves * (1 + nodes)
    return logsumexp(normal(y - beta * u, MU - beta, SIGMA) - u, b=halves * weights)


def points(beta):
    centre = MU - beta
    return np.array([*(centre + SIGMA * np.array([-200, -40, -5, 0, 5, 40])), MU + 40 * SIGMA + 1000 * beta])


@pytest.mark.parametrize("beta", [0.1, 0.5, 4])
def test_it_is_scipys_exponnorm(beta):
    own, law = ExGaussian(MU, SIGMA, beta), in_scipy(MU, SIGMA, beta)
    p = np.array([1e-6, 0.01, 0.4, 0.9, 1 - 1e-6])
    y = law.ppf(p)
    for name in ("logpdf", "logcdf", "logsf", "cdf"):
        assert getattr(own, name)(y) == pytest.approx(getattr(law, name)(y), rel=1e-9, abs=1e-14)
    assert own.ppf(p) == pytest.approx(y, rel=1e-8)
    assert own.isf(p) == pytest.approx(law.isf(p), rel=1e-8)
    assert own.mean_above(y) == pytest.approx(
        [quad(lambda x: x * law.pdf(x), k, np.inf)[0] for k in y], rel=1e-6
    )
    assert law.mean() == pytest.approx(MU)


@pytest.mark.parametrize("ratio", RATIOS)
def test_far_tails_and_extreme_shapes(ratio):
    own, y = ExGaussian(MU, SIGMA, ratio * SIGMA), points(ratio * SIGMA)
    for name in ("logpdf", "logcdf", "logsf"):
        wanted = [by_quadrature(getattr(stats.norm, name), each, ratio * SIGMA) for each in y]
        assert getattr(own, name)(y) == pytest.approx(wanted, rel=1e-9, abs=1e-10), name
    p = np.array([1e-300, 1e-30, 1e-3, 0.5, 0.999])
    assert own.logcdf(own.ppf(p)) == pytest.approx(np.log(p), rel=1e-8)
    assert own.logsf(own.isf(p)) == pytest.approx(np.log(p), rel=1e-8)
    ends = np.array([-np.inf, np.inf])
    assert own.logcdf(ends).tolist() == own.logsf(-ends).tolist() == [-np.inf, 0]


def test_a_vanishing_beta_leaves_the_normal_and_a_negative_one_has_no_density():
    y = np.linspace(-20, 20, 9)
    assert ExGaussian(MU, SIGMA, 1e-12).logpdf(y) == pytest.approx(stats.norm.logpdf(y, MU, SIGMA), rel=1e-10)
    assert np.isnan(ExGaussian(MU, SIGMA, -1.0).logsf(y)).all()


def test_the_program_is_accurate_there_too():
    model = hyla.FormulaModel("y | cens(c) ~ 1", {"y": [1.0, 2, 3], "c": [0, 1, -1]}, "exgaussian")
    code = model.stan_code.replace("target += lprior;", "")
    for ratio in RATIOS:
        own = ExGaussian(MU, SIGMA, ratio * SIGMA)
        for y in points(ratio * SIGMA):
            program = hyla.StanModel(code=code, data=model.stan_data | {"Y": [y] * 3})
            position = program.unconstrain({"Intercept": MU, "sigma": SIGMA, "beta": ratio * SIGMA})
            value, gradient = program.log_density_gradient(position, jacobian=False)
            assert value == pytest.approx(own.logpdf(y) + own.logsf(y) + own.logcdf(y), rel=1e-8)
            assert np.isfinite(gradient).all()


def test_its_links_and_priors_are_those_of_brms():
    table = {"y": [1.0, 2, 4], "x": [0, 1, 3]}
    assert hyla.FormulaModel("y ~ 1", table, "exgaussian").priors["beta"] == "gamma(1, 0.1)"
    for link, prior in {
        "log": "normal(1.7, 1.3)",
        "softplus": "normal(1.7, 1.3)",
        "identity": "gamma(1, 0.1)",
    }.items():
        model = hyla.FormulaModel("bf(y ~ 1, beta ~ x)", table, f'exgaussian("log", link_beta = "{link}")')
        assert model.priors["Intercept_beta"] == prior
    with pytest.raises(hyla.InputError, match="does not take se"):
        hyla.FormulaModel("y | se(y) ~ 1", table, "exgaussian")


def test_reaction_times_that_are_censored_and_truncated():
    random = np.random.default_rng(1)
    x = random.integers(0, 2, 700)
    y = random.normal(400 + 40 * x, 50) + random.exponential(100, 700)
    x, y = x[y > 350], y[y > 350]
    table = {"y": np.minimum(y, 750), "x": x, "late": y > 750}
    formula = "y | cens(late) + trunc(lb = 350) ~ x"
    fit = hyla.sample(hyla.FormulaModel(formula, table, "exgaussian", "beta ~ exponential(0.01)"), seed=1)
    assert fit.verdict.converged
    for name, value in {"b_Intercept": 500, "b_x": 40, "sigma": 50, "beta": 100}.items():
        assert abs(fit[name].mean() - value) < 4 * fit[name].std(), name

    a, b, sigma, beta = (fit[name].reshape(-1, 1) for name in ("b_Intercept", "b_x", "sigma", "beta"))
    law = in_scipy(a + b * x, sigma, beta)
    # SciPy's logsf solves for the median of each element, which would take many minutes.
    pointwise = np.log(np.where(table["late"], law.sf(750), law.pdf(y)) / law.sf(350))
    assert np.allclose(fit.log_likelihood().reshape(pointwise.shape), pointwise, rtol=1e-9)
    # No row sways this fit, so importance sampling needs no smoothing.
    loo = fit.loo()
    assert not loo.problems
    assert loo.elpd_loo == pytest.approx((np.log(len(a)) - logsumexp(-pointwise, 0)).sum(), abs=0.05)

    draws, law = fit.predict({"x": [1]}).reshape(-1, 1), in_scipy(a + b, sigma, beta)
    assert stats.kstest((law.sf(draws) / law.sf(350)).ravel(), "uniform").pvalue > 1e-4
