"""Mixtures: their density, and what the verdict says when their components can trade places."""

import numpy as np
import pytest
from formula.at_points import AtPoints, assert_recovers
from scipy import stats
from scipy.special import expit

import hyla


def table(rows):
    random = np.random.default_rng(1)
    x, is_second = np.linspace(-2, 2, rows), random.random(rows) < 0.3
    y = np.where(is_second, random.normal(6, 0.5, rows), random.normal(0, 1, rows))
    return {"x": x, "y": y, "crossed": np.where(is_second, 3 * x, -3 * x) + random.normal(0, 0.5, rows)}


def test_predicted_shares_and_a_shared_sigma():
    rows = table(40)
    point = AtPoints(
        hyla.FormulaModel("bf(y ~ 1, theta2 ~ x, sigma2 = 'sigma1')", rows, "mixture(gaussian, student)")
    )
    share = expit(point["b_theta2_Intercept"] + point["b_theta2_x"] * rows["x"])
    first, second = (
        stats.norm(point["b_mu1_Intercept"], point["sigma1"]),
        stats.t(point["nu2"], point["b_mu2_Intercept"], point["sigma1"]),
    )
    by_hand = np.log((1 - share) * first.pdf(rows["y"]) + share * second.pdf(rows["y"]))
    assert point.log_likelihoods() == pytest.approx(by_hand)
    assert point.stan_log_likelihood == pytest.approx(by_hand.sum())
    assert point.means()[:, 0] == pytest.approx((1 - share) * first.mean() + share * second.mean())
    assert next(point.simulation().parameter("theta1", False))[:, 0] == pytest.approx(1 - share)
    point.draws = 20_000
    drawn = point.responses({"x": rows["x"][:1]})[0]
    assert (
        stats.kstest(drawn, lambda y: (1 - share[0]) * first.cdf(y) + share[0] * second.cdf(y)).pvalue > 1e-3
    )


def test_counts_that_are_censored_and_truncated():
    rows = {"k": np.arange(30) % 9, "c": np.arange(30) % 3 - 1}
    family = "mixture(poisson, zero_inflated_poisson)"
    point = AtPoints(
        hyla.FormulaModel("bf(k | cens(c) + trunc(ub = 12) ~ 1, theta1 = 1, theta2 = 3)", rows, family)
    )
    assert (point["theta1"], point["theta2"]) == (0.25, 0.75)
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)


def test_a_component_whose_tail_underflows_leaves_the_others():
    rows = {"k": [0, 1, 2, 3, 5000], "c": [0, 0, 0, 0, 1]}
    point = AtPoints(hyla.FormulaModel("k | cens(c) ~ 1", rows, "mixture(poisson, negbinomial)"))
    assert not np.isnan(point.log_likelihoods()).any()


def test_ordered_components_are_recovered():
    fit = hyla.sample(hyla.FormulaModel("y ~ 1", table(150), "mixture(gaussian, gaussian)"), seed=1)
    assert_recovers(fit, {"b_mu1_Intercept": 0, "b_mu2_Intercept": 6, "sigma2": 0.5, "theta2": 0.3})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize(("formula", "order"), [("y ~ 1", "none"), ("crossed ~ x", "mu")])
def test_components_that_trade_places_are_never_trusted_in_silence(formula, order, seed):
    """In the second model the intercepts are equal, so their order does not tell the components apart."""
    model = hyla.FormulaModel(formula, table(150), f"mixture(gaussian, gaussian, order = '{order}')")
    verdict = hyla.sample(model, seed=seed).verdict
    assert "peaks" in str(verdict) or not verdict.converged
