"""The Cox and Wiener families, whose means and draws must follow from their densities."""

import numpy as np
import pytest
from formula.at_points import AtPoints, assert_recovers
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import hyla

RANDOM = np.random.default_rng(1)
TABLE = {"y": 0.3 + RANDOM.gamma(3, 0.3, 40), "x": RANDOM.normal(size=40), "d": np.arange(40) % 2}
TABLE |= {"c": RANDOM.integers(-1, 3, 40), "f": list("uv") * 20}


def assert_follow_density(point, new, times, densities):
    shares = cumulative_trapezoid(densities, times, initial=0)
    assert shares[-1] == pytest.approx(1, abs=1e-4)
    assert point.means(new)[0, 0] == pytest.approx(np.trapezoid(times * densities, times), rel=1e-4)
    point.draws = 10_000
    assert stats.kstest(point.responses(new)[0], lambda y: np.interp(y, times, shares)).pvalue > 1e-3


def repeated(new, count):
    return {name: own * count for name, own in new.items()}


@pytest.mark.parametrize("entry", [0, 0.5])
def test_proportional_hazards(entry):
    rows = TABLE | {"end": TABLE["y"] + 0.4, "entry": TABLE["y"] * entry}
    point = AtPoints(
        hyla.FormulaModel("y | cens(c, end) + trunc(lb = entry) + bhaz(gr = f) ~ x", rows, "cox")
    )
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    new, times = (
        {"x": [0.5], "f": ["v"], "entry": [entry]},
        entry + np.append(np.linspace(1e-6, 4, 100_000), np.linspace(4, 60, 5000)),
    )
    seen = repeated(new | {"c": [0], "end": [np.nan]}, len(times)) | {"y": times}
    assert_follow_density(point, new, times, np.exp(point.log_likelihoods(seen)))


@pytest.mark.parametrize("drift", [-2.5, 0.0])
def test_a_diffusion(drift):
    point = AtPoints(
        hyla.FormulaModel("y | dec(d) ~ x", TABLE, "wiener"), Intercept=drift, b_x=0, bs=1.5, bias=0.7
    )
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    new, times = {"x": [0]}, point["ndt"] + np.geomspace(1e-4, 20, 5000)
    both = (
        point.log_likelihoods(repeated(new | {"d": [side]}, len(times)) | {"y": times}) for side in (0, 1)
    )
    assert_follow_density(point, new, times, sum(map(np.exp, both)))


@pytest.mark.slow
def test_a_hazard_ratio_is_recovered():
    random = np.random.default_rng(2)
    x = random.normal(size=500)
    y, ends = random.weibull(1.5, 500) * np.exp(-0.6 * x / 1.5), random.uniform(0.5, 3, 500)
    rows = {"y": np.minimum(y, ends), "c": y > ends, "x": x}
    assert_recovers(hyla.sample(hyla.FormulaModel("y | cens(c) ~ x", rows, "cox"), seed=1), {"b_x": 0.6})


@pytest.mark.slow
def test_a_diffusion_is_recovered_from_random_walks():
    steps = np.random.default_rng(2).normal(0.8 * 2e-4, np.sqrt(2e-4), (400, 30_000))
    paths = 0.4 * 1.5 + steps.cumsum(1)
    ends = (abs(paths - 0.75) > 0.75).argmax(1)
    rows = {"y": 0.3 + 2e-4 * (ends + 1), "d": paths[np.arange(400), ends] > 0.75}
    fit = hyla.sample(hyla.FormulaModel("y | dec(d) ~ 1", rows, "wiener"), seed=1)
    assert_recovers(fit, {"b_Intercept": 0.8, "bs": 1.5, "ndt": 0.3, "bias": 0.4})
