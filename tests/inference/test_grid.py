"""Grids against closed forms, and what their verdicts claim."""

import math

import numpy as np
import pytest

import hyla

NO_SUCCESSES = "parameters { real<lower=0, upper=1> p; } model { p ~ beta(1, 1); target += 9 * log1m(p); }"


def standard_normal(x):
    return -(x * x + math.log(2 * math.pi)) / 2


def two_peaks(far, sd=1):
    mixture = f"log_mix(0.7, normal_lpdf(x | 0, 1), normal_lpdf(x | {far}, {sd}))"
    return hyla.StanModel(code=f"parameters {{ real x; }} model {{ target += {mixture}; }}")


@pytest.mark.parametrize("points", [np.linspace(-8, 8, 161), np.arange(8, -8.05, -0.1, np.float32)])
def test_evenly_spaced_reals_are_a_range(points):
    fit = hyla.grid(standard_normal, {"x": points})
    assert fit.log_evidence == pytest.approx(0, abs=1e-9)
    assert fit.marginal("x").index.tolist() == pytest.approx(np.sort(points), abs=1e-4)
    assert "4.5" in hyla.grid(standard_normal, {"x": np.linspace(-2, 2, 50)}).verdict.problems[0]


@pytest.mark.parametrize("values", [[0, 1, 2], np.arange(3), np.array([0.0, 1, 3]), np.linspace(-8, 8, 50)])
def test_points_need_a_range(values):
    with pytest.raises(hyla.InputError, match="no range"):
        hyla.grid(standard_normal, {"x": values}, points=100)


@pytest.mark.parametrize("values", [np.array(0.5), np.ones((2, 2))])
def test_an_array_of_limits_has_one_dimension(values):
    with pytest.raises(hyla.InputError, match="not a range"):
        hyla.grid(standard_normal, {"x": values})


def test_the_verdict_on_listed_values_claims_nothing_beyond_them():
    headline = hyla.grid(standard_normal, {"x": [5, 6]}).verdict.headline
    assert "only the listed values of x" in headline
    assert "limits" not in headline


@pytest.mark.parametrize(
    "model",
    [
        NO_SUCCESSES,
        lambda p: 9 * math.log(1 - p) if p >= 0 else -math.inf,
        lambda p: 9 * math.log(1 - p) if 0 < p < 1 else -math.inf,
        lambda p: 0 * math.log(p) + 9 * math.log(1 - p),
    ],
)
def test_an_end_on_a_bound_has_half_a_cell(model, tmp_path):
    model = hyla.StanModel(code=model) if isinstance(model, str) else model
    fit = hyla.grid(model, {"p": (0, 1)}, points=201, seed=1, out=tmp_path)
    # The trapezoid rule's error is h^2 f'(0) / 12: 1.9e-4 of the integral. A whole cell adds 0.025.
    assert fit.grid.log_integral == pytest.approx(math.log(1 / 10), abs=2e-4)
    assert fit.summary().loc["p", "mean"] == pytest.approx(1 / 11, abs=5e-5)
    assert fit.map["p"] == fit.summary().loc["p", "hpd_lower"] == 0
    assert fit.plot.density().axes[0].lines[0].get_ydata()[0] == pytest.approx(10, rel=2e-4)
    assert fit.verdict.converged
    assert hyla.load(tmp_path).to_json() == fit.to_json()


def test_a_corner_on_two_bounds():
    fit = hyla.grid(
        lambda a, b: 0 * math.log(a * (1 - a) * b) - b if b > 0 else -math.inf, {"a": (0, 1), "b": (0, 20)}
    )
    assert fit.log_evidence == pytest.approx((20 / 199) ** 2 / 12, abs=1e-6)


def test_a_density_that_is_infinite_at_an_end_is_refused():
    with pytest.raises(hyla.InputError, match="infinite at p = 0"):
        hyla.grid(lambda p: -math.log(p) / 2, {"p": (0, 1)})


def test_a_grid_whose_quantiles_are_rough_is_too_coarse():
    assert "too coarse" in hyla.grid(standard_normal, {"x": (-10, 10)}, points=25).verdict.problems[0]
    assert hyla.grid(standard_normal, {"x": (-10, 10)}, points=51).verdict.converged


def test_found_limits_are_narrow_enough_for_few_points():
    model = hyla.StanModel(code="parameters { vector[4] x; } model { x ~ normal(3, 2); }")
    fit = hyla.grid(model, seed=1)
    assert fit.verdict.converged
    assert fit.log_evidence == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("far", [15, -60, 150])
def test_a_far_peak_is_found(far):
    model = two_peaks(far)
    for seed in range(3):
        assert hyla.grid(model, seed=seed).summary().loc["x", "mean"] == pytest.approx(0.3 * far, rel=1e-6)
        fit = hyla.grid(model, {"x": (-7, 7)}, seed=seed)
        assert fit.grid.mass_outside == pytest.approx(0.3, abs=1e-6)
        assert not fit.verdict.converged


def test_a_peak_that_falls_between_points_is_noticed(tmp_path):
    for limits in (None, {"x": (-10, 200)}):
        fit = hyla.grid(two_peaks(150, 0.001), limits, seed=1)
        assert "too coarse" in fit.verdict.problems[0]
    fit.save(tmp_path)
    assert not hyla.load(tmp_path).verdict.converged


@pytest.mark.parametrize("options", [{}, {"init": {"x": 0}}, {"limits": {"y": (-8, 8)}}])
def test_a_start_outside_the_domain_is_tried_again(options):
    fit = hyla.grid(lambda x, y: 4 * math.log(x - 5) - x + standard_normal(y), seed=1, **options)
    assert fit.summary().loc["x", "mean"] == pytest.approx(10, abs=1e-4)


def test_an_error_inside_a_range_comes_with_its_point():
    with pytest.raises(ValueError, match=r"math domain error|positive") as caught:
        hyla.grid(lambda x: math.log(x), {"x": (-2, 2)}, points=5)
    point, remedy = caught.value.__notes__
    assert point == "Hyla called the function with x = -1.0."
    assert "return -math.inf" in remedy


def test_a_function_that_always_fails_shows_its_own_error():
    for limits in (None, {"x": (0, 1)}):
        with pytest.raises(ValueError, match="convert string"):
            hyla.grid(lambda x, y: float("x"), limits)


def test_a_function_with_no_bound_is_told_how_to_give_one():
    [problem] = hyla.grid(lambda x: -x, {"x": (0, 20)}).verdict.problems
    assert "-inf beyond a bound" in problem
