"""The heights, as a formula. The exact values are by quadrature."""

import numpy as np
import pytest
from helpers import HEIGHTS, assert_within_error

import hyla

PRIORS = {"Intercept": "normal(160, 20)", "sigma": "exponential(0.1)"}


@pytest.fixture(scope="module")
def model():
    return hyla.FormulaModel("height ~ 1", {"height": HEIGHTS["y"]}, priors=PRIORS)


@pytest.fixture(scope="module")
def fit(model):
    return hyla.sample(model, seed=1, draws=5000)


def test_the_posterior_has_brms_names_and_table(fit):
    assert_within_error(fit["b_Intercept"], {"mean": 153.3219, "sd": 1.5763})
    assert_within_error(fit["sigma"], {"mean": 8.5836, "sd": 1.1653})
    lines = [line.split() for line in str(fit).splitlines()]
    header, row = lines[lines.index(["Regression", "Coefficients:"]) + 1 :][:2]
    assert " ".join(header) == "Estimate Est.Error l-95% CI u-95% CI Rhat Bulk_ESS Tail_ESS"
    assert (row[0], float(row[1])) == ("Intercept", pytest.approx(153.32, abs=0.06))
    assert "Intercept ~ normal(160, 20)" in str(fit)
    assert "sigma ~ exponential(0.1)" in str(fit)


def test_the_grid_gives_the_evidence(model):
    grid = hyla.grid(model)
    assert grid.log_evidence == pytest.approx(-110.4683, abs=1e-3)
    assert grid.summary()["mean"]["Intercept"] == pytest.approx(153.3219, abs=1e-3)
    assert grid.map["b_Intercept"] == grid.map["Intercept"]
    assert grid.predict().mean() == pytest.approx(153.32, abs=0.1)


@pytest.mark.parametrize("method", ["metropolis", "mc3"])
def test_other_samplers_agree(model, method):
    assert_within_error(hyla.sample(model, method=method, seed=1)["sigma"], {"mean": 8.5836, "sd": 1.1653})


def test_the_peak(model):
    best = hyla.optimize(model, seed=1)
    assert (best["b_Intercept"], best["sigma"]) == pytest.approx((153.31, 8.11), abs=0.02)


def test_the_prior_predictive(model):
    prior = hyla.sample(model, prior_only=True, seed=1, draws=5000)
    assert_within_error(prior["sigma"], {"mean": 10, "sd": 10})
    assert_within_error(prior.predict()[..., 0], {"mean": 160, "sd": np.sqrt(20**2 + 2 * 10**2)})


def test_the_posterior_predictive(fit):
    prediction = fit.predict()
    assert_within_error(prediction[..., 0], {"mean": 153.32, "sd": 8.805})
    assert prediction.summary(0.89)[["eti_lower", "eti_upper"]].mean().tolist() == pytest.approx(
        [139.3, 167.3], abs=0.15
    )


def test_three_panels_share_an_axis(fit):
    panels = fit.plot.predictive(prior=True).axes
    assert [axes.get_title("left") for axes in panels] == ["Prior predictive", "Data", "Posterior predictive"]
    assert len({axes.get_xlim() for axes in panels}) == 1
    spreads = []
    for axes in panels:
        shares, edges, _ = axes.patches[0].get_data()
        spreads.append(np.sqrt(np.cov((edges[1:] + edges[:-1]) / 2, aweights=shares, ddof=0)))
    assert spreads == pytest.approx([24.5, 8.2, 8.8], rel=0.1)
