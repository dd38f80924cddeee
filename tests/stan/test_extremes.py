"""The library at extreme arguments: a seeded part of `conformance library`, and the results that went wrong."""

import numpy as np
import pytest
from helpers import assert_within_error, generated
from mpmath import mp, mpf
from scipy import stats

import hyla
from conformance.library import exact, sweep
from hyla.stan.library import OVERLOADS
from hyla.stan.library.distribution import UnivariateOverload

# One for each method that only extreme arguments reach.
QUICK = {
    *("gamma_q", "inc_beta", "neg_binomial_2_lccdf", "gamma_lpdf", "beta_binomial_lpmf", "von_mises_lcdf"),
    *("exp_mod_normal_lcdf", "weibull_lcdf", "yule_simon_lcdf", "bessel_first_kind", "trigamma"),
}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.name, marks=() if case.name in QUICK else pytest.mark.slow)
        for case in sweep.CASES
    ],
)
def test_values_and_gradients_equal_mpmath(case):
    assert sweep.faults(case, points=20, seed=1) == []


def test_the_sweep_has_every_density_and_tail():
    names = {
        name
        for name, group in OVERLOADS.items()
        if any(isinstance(each, UnivariateOverload) for each in group)
    }
    assert {name for name in names if not name.endswith("_rng")} | QUICK <= {
        case.name for case in sweep.CASES
    }


@pytest.mark.parametrize(("a", "b"), [(1e-7, 3), (4.5, 0.2), (30, 70), (2500, 2100)])
def test_the_reference_tails_equal_those_of_mpmath(a, b):
    with mp.workdps(60):
        a, b = mpf(a), mpf(b)
        for x in (a / (a + b) * 0.99, mpf(0.9)):
            assert mp.almosteq(
                mp.exp(exact.beta_tails(a, b, x / (1 - x))[0]),
                mp.betainc(a, b, 0, x, regularized=True),
                1e-20,
                0,
            )
            x *= a + b
            assert mp.almosteq(
                mp.exp(exact.gamma_tails(a, x)[1]), mp.gammainc(a, x, regularized=True), 1e-20, 0
            )


def test_logarithms_of_exact_powers_are_whole():
    found = generated(
        "vector[4] x = [floor(log10(1000)), floor(log10(1e6)), log10(1000) == 3, ceil(log2(2^29))]';"
    )
    assert found["x"].tolist() == [3, 6, 1, 29]


def test_tails_reach_their_limits_at_huge_shapes():
    found = generated(
        """vector[4] shape = exp([30, 38, 200, 700]'); vector[4] counts, student;
        for (k in 1:4) { counts[k] = neg_binomial_2_lcdf(3 | 5.5, shape[k]); student[k] = student_t_lcdf(-1.5 | shape[k], 0, 1); }"""
    )
    assert found["counts"] == pytest.approx(stats.poisson.logcdf(3, 5.5), rel=1e-11)
    assert found["student"] == pytest.approx(stats.norm.logcdf(-1.5), rel=1e-11)


@pytest.mark.parametrize("statement", ["y ~ gamma(a, a);", "target += gamma_lpdf(y | a, a);"])
def test_a_huge_estimated_shape_keeps_its_digits_over_many_rows(statement):
    y = 1 + 1e-8 * np.array([-1, 0.5, 2, 0, 1])
    model = hyla.StanModel(
        code=f"data {{ vector[5] y; }} parameters {{ real a; }} model {{ {statement} }}", data={"y": y}
    )
    assert model.log_density_gradient([1e16])[0] == pytest.approx(
        stats.norm.logpdf(y, 1, 1e-8).sum(), abs=1e-6
    )


def test_truncated_counts_whose_dispersion_runs_to_the_poisson_limit():
    y = np.random.default_rng(1).poisson(5.2, 80)
    y = y[y >= 4]
    code = """data { int N; array[N] int y; } parameters { real<lower=0> mu; real<lower=0> phi; }
    model { mu ~ normal(5, 5); phi ~ lognormal(0, 20); y ~ neg_binomial_2(mu, phi) T[4, ]; }"""
    fit = hyla.sample(hyla.StanModel(code=code, data={"N": len(y), "y": y}), seed=1, draws=1000, quiet=True)
    assert fit["phi"].max() > 1e15

    # Beyond e^18 the counts are Poisson to within rounding, and SciPy's negative binomial is not to be trusted.
    mu, log_phi = np.linspace(0.005, 10, 300)[:, None], np.linspace(-100, 100, 401)
    phi = np.exp(log_phi.clip(-20, 18))
    counts = stats.nbinom(phi, phi / (phi + mu))
    logs = sum(n * counts.logpmf(k) for k, n in zip(*np.unique(y, return_counts=True), strict=True))
    logs += stats.norm.logpdf(mu, 5, 5) + stats.norm.logpdf(log_phi, 0, 20) - len(y) * counts.logsf(3)
    mass = np.exp(logs - logs.max()).sum(axis=1)
    mean = np.average(mu[:, 0], weights=mass)
    assert_within_error(
        fit["mu"], {"mean": mean, "sd": np.sqrt(np.average((mu[:, 0] - mean) ** 2, weights=mass))}
    )
