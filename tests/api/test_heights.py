"""The first lecture, row by row, against the exact posterior."""

import json

import numpy as np
import pytest
from helpers import HEIGHTS, assert_within_error, heights_model

import hyla

LECTURE = {"mu": (149.5, 157), "sigma": (5.5, 11.6)}


@pytest.fixture(scope="module")
def exact(shared):
    return json.loads((shared / "stan/reference/heights.json").read_text())


@pytest.fixture(scope="module")
def model():
    return heights_model()


def log_density(mu, sigma):
    if sigma <= 0:
        return -np.inf
    z = (np.array([*HEIGHTS["y"], mu]) - [*[mu] * 30, 160]) / [*[sigma] * 30, 20]
    return (
        -z @ z / 2 - 30 * np.log(sigma) - np.log(20) - 31 * np.log(2 * np.pi) / 2 + np.log(0.1) - sigma / 10
    )


def test_the_bundled_heights_are_the_lectures(shared):
    assert HEIGHTS["y"] == np.loadtxt(shared / "stan/data/heights30.csv", skiprows=1).tolist()


def test_log_likelihood_of_five_heights():
    assert hyla.prior("normal(155, 8)").log_density([150, 154, 158, 162, 165]).sum() == pytest.approx(
        -16.4294, abs=5e-5
    )


@pytest.mark.parametrize("kind", ["stan", "python"])
def test_the_lectures_grid(exact, model, kind):
    fit, expected = (
        hyla.grid(model if kind == "stan" else log_density, LECTURE, points=200, seed=1),
        exact["lecture_grid"],
    )
    assert fit.log_evidence == pytest.approx(expected["log_evidence"], abs=1e-7)
    for name in LECTURE:
        assert fit.map[name] == pytest.approx(expected["map"][name], abs=1e-7)
        for level in (89, 95):
            found = fit.to_json(level / 100)["parameters"][name]
            for figure in ("mean", "sd", "median", "eti", "hpd"):
                wanted = expected[name].get(figure) or expected[name][f"{figure}{level}"]
                assert found[figure] == pytest.approx(wanted, abs=1e-7)
        assert fit[name].mean() == pytest.approx(expected[name]["mean"], abs=4 * expected[name]["sd"] / 100)


def test_the_lectures_grid_is_judged_too_narrow(exact, model):
    fit, outside = hyla.grid(model, LECTURE, points=200), exact["mass_outside_lecture_box"]
    found = {f"{tail.axis}_{tail.side}": tail.mass for tail in fit.grid.tails} | {
        "total": fit.grid.mass_outside
    }
    assert found == pytest.approx(outside, abs=1e-7)
    [problem] = fit.verdict.problems
    for part in ("edge", "3.34%", "mu below 149.5", "mu above 157", "sigma above 11.6"):
        assert part in problem
    assert "sigma below" not in problem


@pytest.mark.parametrize(("kind", "limits"), [("stan", None), ("stan", {"mu": (140, 170)}), ("python", None)])
def test_a_grid_finds_its_limits(exact, model, kind, limits):
    fit, expected = hyla.grid(model if kind == "stan" else log_density, limits, seed=1), exact["full_support"]
    assert fit.verdict.converged
    assert fit.log_evidence == pytest.approx(expected["log_evidence"], abs=1e-5)
    for axis in fit.grid.axes:
        found = fit.to_json(0.89)["parameters"][axis.name]
        assert [found["mean"], found["sd"]] == pytest.approx(
            [expected[axis.name][f] for f in ("mean", "sd")], abs=5e-5
        )
        for interval in ("eti", "hpd"):
            assert found[interval] == pytest.approx(expected[axis.name][f"{interval}89"], abs=axis.width)


def test_a_grid_over_ten_parameters_is_refused():
    model = hyla.StanModel(code="parameters { vector[10] x; } model { x ~ std_normal(); }")
    with pytest.raises(hyla.InputError, match=r"(?s)102,400,000,000,000,000,000,000 cells.*NUTS"):
        hyla.grid(model, points=200)
    with pytest.raises(hyla.InputError, match="cells"):
        hyla.grid(model)


def test_four_chains_of_500_and_500(exact, model):
    fit = hyla.sample(model, chains=4, warmup=500, draws=500, seed=1)
    table, summary = fit.to_pandas(), fit.summary()
    assert fit["mu"].shape == (4, 500)
    assert len(table) == 2000
    assert table["lp__"].mean() == pytest.approx(-77.9, abs=0.05 + 4 * summary.loc["lp__", "mcse_mean"])
    for name in LECTURE:
        assert_within_error(fit[name], exact["full_support"][name])


@pytest.mark.parametrize(("method", "draws"), [("nuts", 25_000), ("metropolis", 100_000), ("mc3", 30_000)])
def test_each_sampler_gives_the_exact_posterior(exact, model, method, draws):
    fit, expected = hyla.sample(model, method=method, draws=draws, seed=1), exact["full_support"]
    summary = fit.summary(0.89)
    assert fit.verdict.converged
    for name, wanted in (
        ("mu", expected["mu"]),
        ("sigma", expected["sigma"]),
        ("y_new", expected["posterior_predictive"]),
    ):
        row = summary.loc[name]
        assert_within_error(fit[name], wanted)
        for end, share in zip(wanted["eti89"], (0.055, 0.945), strict=True):
            error = np.sqrt(share * (1 - share) / row["ess_tail"])
            assert (fit[name] < end).mean() == pytest.approx(share, abs=4 * error)
        if "hpd89" in wanted:
            inside = (fit[name] > wanted["hpd89"][0]) & (fit[name] < wanted["hpd89"][1])
            assert inside.mean() == pytest.approx(0.89, abs=4 * np.sqrt(0.89 * 0.11 / row["ess_tail"]))
            assert [row["hpd_lower"], row["hpd_upper"]] == pytest.approx(
                wanted["hpd89"], abs=0.1 * wanted["sd"]
            )
            assert row["median"] == pytest.approx(wanted["median"], abs=5 * row["mcse_mean"])
        assert row["variance"] == pytest.approx(row["sd"] ** 2)


@pytest.mark.parametrize("kind", ["stan", "python"])
def test_the_map(exact, model, kind):
    best = hyla.optimize(model if kind == "stan" else log_density, seed=1)
    assert {name: best[name] for name in LECTURE} == pytest.approx(exact["full_support"]["map"], abs=1e-5)
    assert best.verdict.converged


def test_a_python_function_is_sampled(exact):
    fit = hyla.sample(log_density, init={"mu": 150, "sigma": 5}, seed=1)
    for name in LECTURE:
        assert_within_error(fit[name], exact["full_support"][name])


def test_prior_predictions_are_wider_than_posterior_ones(model):
    fit = hyla.sample(model, prior_only=True, draws=10_000, seed=1)
    assert_within_error(fit["y_new"], {"mean": 160, "sd": np.sqrt(20**2 + 2 * 10**2)})
