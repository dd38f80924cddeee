"""Gaussian processes, the further bases of smooths, and effects of locations."""

import numpy as np
import pandas as pd
import pytest
from formula.at_points import AtPoints, assert_recovers
from scipy import stats

import hyla
from hyla.formula.terms.gaussian_process.kernels import KERNELS
from hyla.formula.terms.gaussian_process.length_scale import default_prior

RANDOM = np.random.default_rng(1)
TABLE = {name: RANDOM.uniform(0, 4, 40).round(1) for name in ("x", "z")}
TABLE |= {"y": RANDOM.normal(size=40), "f": np.array(list("uv") * 20), "site": np.array(list("abcd") * 10)}
CHAIN = pd.DataFrame(np.eye(4, k=1) + np.eye(4, k=-1), columns=list("abcd"))


@pytest.mark.parametrize(
    "terms",
    [
        "gp(x, by = f, cov = 'matern32') + gp(x, z, iso = FALSE)",
        "gp(x, z, k = 3, iso = FALSE, cov = 'matern52') + gp(z, k = 4, by = x)",
        "t2(x, z) + s(x, f, bs = 'fs', k = 4) + s(site, bs = 're')",
        "s(x, bs = 'cr', by = f, k = 4) + s(z, bs = 'ps') + s(y, bs = 'cc') + ns(x, 2):bs(z)",
    ],
)
def test_the_program_and_the_predictions_agree_and_new_rows_reuse_the_basis(terms):
    point = AtPoints(hyla.FormulaModel(f"y ~ {terms}", TABLE))
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    assert point.means({name: own[5:8] for name, own in TABLE.items()}) == pytest.approx(point.means()[5:8])


def test_an_exact_process_at_new_points_has_the_conditional_normal():
    rows = {"x": [0.0, 1, 3, 4, 1], "y": [1.0, 2, 0, 1, 2]}
    point = AtPoints(hyla.FormulaModel("y ~ gp(x)", rows), 20_000, lscale_gpx=0.3)
    x = np.array([0, 1, 3, 4, 2, 2.5]) / 4
    matrix = np.exp(-np.square(np.subtract.outer(x, x) / 0.3) / 2)
    weights = np.linalg.solve(matrix[:4, :4], matrix[:4, 4:]).T
    drawn = (point.means({"x": [2, 2.5]}) - point["b_Intercept"]) / point["sdgp_gpx"]
    assert drawn.mean(1) == pytest.approx(weights @ point["gp_gpx"], abs=0.015)
    assert np.cov(drawn) == pytest.approx(matrix[4:, 4:] - weights @ matrix[:4, 4:], rel=0.04)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_each_spectrum_is_the_fourier_transform_of_its_kernel(kernel):
    frequencies = np.arange(0.005, 2000, 0.01)
    found = kernel.spectrum(frequencies**2, 1) @ np.cos(0.7 * frequencies) * 0.01 / np.pi
    assert found == pytest.approx(kernel.correlation(np.array(0.7)), rel=1e-5)


def test_the_default_length_scale_lies_between_the_distances():
    shape, scale = map(float, default_prior(np.array([[0], [0.5], [4]]))[len("inv_gamma(") : -1].split(","))
    assert stats.invgamma(shape, scale=scale).cdf([0.5, 4]) == pytest.approx([0.01, 0.99], rel=1e-5)


def test_an_approximate_process_refuses_rows_beyond_its_range():
    with pytest.raises(hyla.InputError, match="greater c"):
        AtPoints(hyla.FormulaModel("y ~ gp(x, k = 3)", TABLE)).means({"x": [20]})


def test_a_cyclic_smooth_repeats_and_a_cubic_one_goes_on_straight():
    point = AtPoints(hyla.FormulaModel("y ~ s(x, bs = 'cc') + s(z, bs = 'cr')", TABLE, knots={"x": [0, 5]}))
    assert np.ptp(point.means({"x": [1, 6, -4], "z": [1] * 3})) == pytest.approx(0, abs=1e-12)
    assert np.diff(point.means({"x": [1] * 3, "z": [5, 6, 7]})[:, 0], 2) == pytest.approx(0, abs=1e-12)
    with pytest.raises(hyla.InputError, match="No smooth uses the knots of z"):
        hyla.FormulaModel("y ~ s(x, bs = 'cc')", TABLE, knots={"z": [0, 5]})


def test_locations():
    model = hyla.FormulaModel("y ~ car(W, gr = site, type = 'bym2')", TABLE, data2={"W": CHAIN})
    point = AtPoints(model)
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    assert point.means({"site": ["c"]})[0, 0] == pytest.approx(point["b_Intercept"] + point["rcar"][2])
    with pytest.raises(hyla.InputError, match="no level 'e'"):
        point.means({"site": ["e"]})
    islands = CHAIN * np.kron(np.eye(2), np.ones((2, 2)))
    with pytest.raises(hyla.InputError, match="no neighbours join c, d"):
        hyla.FormulaModel("y ~ car(W, gr = site, type = 'icar')", TABLE, data2={"W": islands})


@pytest.mark.slow
@pytest.mark.parametrize("term", ["gp(x)", "gp(x, k = 15)", "s(x, bs = 'cr')", "s(x, bs = 'ps')"])
def test_a_curve_is_recovered(term):
    x = np.repeat(np.linspace(0, 6, 20), 4)
    rows = {"x": x, "y": np.sin(x) + np.random.default_rng(2).normal(0, 0.4, 80)}
    fit = hyla.sample(hyla.FormulaModel(f"y ~ {term}", rows), seed=1)
    assert_recovers(fit, {"sigma": 0.4})
    found = fit.predict({"x": [1.5, 3.1, 4.7]}, "mean").summary()
    assert (abs(found["mean"] - np.sin([1.5, 3.1, 4.7])) < 4 * found["sd"]).all()
