"""Several responses, and missing or noisy values that join them."""

import numpy as np
import pytest
from formula.at_points import AtPoints, assert_recovers
from scipy import stats

import hyla

ROWS = 40


def table(rows=ROWS):
    random = np.random.default_rng(1)
    x, (a, b) = random.normal(size=rows), random.multivariate_normal([0, 0], [[1, 1.2], [1.2, 4]], rows).T
    return {
        "x": x,
        "a": 1 + x + a,
        "b_2": 5 - x + b,
        "gap": np.where(np.arange(rows) % 4, x + a, np.nan),
        "k": random.poisson(3, rows),
        "w": random.uniform(0.5, 1, rows),
        "g": np.arange(rows) % 5,
        "f": np.array(list("uvw"))[np.arange(rows) % 3],
        "early": np.arange(rows) % 3 < 2,
    }


def covariance(point, first="a", second="b2"):
    sds, rho = (
        np.array([point[f"sigma_{first}"], point[f"sigma_{second}"]]),
        point[f"rescor__{first}__{second}"],
    )
    return np.outer(sds, sds) * [[1, rho], [rho, 1]]


@pytest.mark.parametrize("family", ["gaussian", "student"])
def test_correlated_residuals(family):
    rows = table()
    point = AtPoints(hyla.FormulaModel("mvbind(a, b_2) | weights(w) ~ x", rows, family))
    means = np.transpose([point[f"b_{y}_Intercept"] + point[f"b_{y}_x"] * rows["x"] for y in ("a", "b2")])
    nu = point["nu"] if family == "student" else np.inf
    by_hand = stats.multivariate_t(shape=covariance(point), df=nu).logpdf(
        np.c_[rows["a"], rows["b_2"]] - means
    )
    assert point.log_likelihoods() == pytest.approx(rows["w"] * by_hand)
    assert point.log_likelihoods(rows) == pytest.approx(rows["w"] * by_hand)
    assert point.stan_log_likelihood == pytest.approx(rows["w"] @ by_hand)
    without = AtPoints(point.model.without_rows(np.array([0])))
    assert without.stan_log_likelihood == pytest.approx(rows["w"][1:] @ by_hand[1:])
    alone = stats.t.logpdf(rows["a"], nu, means[:, 0], point["sigma_a"])
    assert point.log_likelihoods(resp="a") == pytest.approx(rows["w"] * alone)

    point.draws = 20_000
    drawn = np.vstack([point.responses({"x": [rows["x"][0]]}, resp=y) for y in ("a", "b_2")]).T - means[0]
    squares = (drawn @ np.linalg.inv(covariance(point)) * drawn).sum(1)
    assert stats.kstest(squares / 2, stats.f(2, min(nu, 1e9)).cdf).pvalue > 1e-3


def test_responses_draw_apart_but_share_a_new_groups_effects():
    formula = "bf(mvbind(a, b_2) ~ (1 | p | g)) + set_rescor(FALSE)"
    point, new = AtPoints(hyla.FormulaModel(formula, table()), 20_000), {"g": [99]}
    means, drawn = (
        np.vstack([draw(new, resp=y) for y in ("a", "b2")]) for draw in (point.means, point.responses)
    )
    assert np.corrcoef(means)[0, 1] == pytest.approx(point["cor_g__a_Intercept__b2_Intercept"], abs=0.03)
    assert np.corrcoef(drawn - means)[0, 1] == pytest.approx(0, abs=0.03)


def test_a_subset_has_its_own_rows_and_levels():
    rows = table()
    rows["a"] = np.where(rows["early"], rows["a"], np.nan)
    model = hyla.FormulaModel(
        "bf(a | subset(early) ~ f + (1 | p | g)) + bf(k ~ f + (1 | p | g), family = poisson)", rows
    )
    point = AtPoints(model)
    assert "b_k_fw" in point.values and "b_a_fw" not in point.values
    joint = point.log_likelihoods(resp="k")
    joint[rows["early"]] += point.log_likelihoods(resp="a")
    assert point.log_likelihoods() == pytest.approx(joint)
    assert point.log_likelihoods(rows) == pytest.approx(joint)
    assert point.stan_log_likelihood == pytest.approx(joint.sum())


def test_a_missing_predictor_is_filled_in_by_its_own_model():
    rows = table()
    model = hyla.FormulaModel("bf(b_2 ~ mi(gap):x) + bf(gap | mi() ~ 1)", rows)
    point, filled, is_seen = AtPoints(model), rows["gap"].copy(), ~np.isnan(rows["gap"])
    filled[~is_seen] = point["Ymi_gap"]
    means = point["b_b2_Intercept"] + point["bsp_b2_migap:x"] * filled * rows["x"]
    outcome = stats.norm.logpdf(rows["b_2"], means, point["sigma_b2"])
    predictor = stats.norm.logpdf(filled, point["b_gap_Intercept"], point["sigma_gap"])
    assert point.stan_log_likelihood == pytest.approx(outcome.sum() + predictor.sum())
    assert point.log_likelihoods() == pytest.approx(outcome + predictor * is_seen)
    assert point.log_likelihoods(resp="gap") == pytest.approx(predictor[is_seen])
    expected = point["b_b2_Intercept"] + 6 * point["bsp_b2_migap:x"]
    assert point.means({"gap": [2], "x": [3]}, resp="b2")[0, 0] == pytest.approx(expected)
    assert "gap is estimated in 10" in str(model.describe())
    notes = hyla.FormulaModel("gap + 100 | mi() ~ 1", rows).known_problems(prior_only=False)[1]
    assert "Intercept ~ student_t(3, 99.9, 2.5)" in notes[0]

    # A row that is left out loses what was observed, and its missing value keeps its density.
    without = AtPoints(model.without_rows(np.array([0, 1])))
    assert without.stan_log_likelihood == pytest.approx(
        point.stan_log_likelihood - point.log_likelihoods()[:2].sum()
    )


def test_with_correlated_residuals_a_missing_response_is_integrated_out_of_its_row():
    rows = table()
    point = AtPoints(hyla.FormulaModel("bf(a ~ 1) + bf(gap | mi() ~ 1) + set_rescor(TRUE)", rows))
    means = [point["b_a_Intercept"], point["b_gap_Intercept"]]
    both = stats.multivariate_normal(means, covariance(point, "a", "gap")).logpdf(
        np.c_[rows["a"], rows["gap"]]
    )
    alone = stats.norm.logpdf(rows["a"], means[0], point["sigma_a"])
    assert point.log_likelihoods() == pytest.approx(np.where(np.isnan(both), alone, both))


def test_a_noisy_predictor_of_a_new_row_is_drawn_given_its_measurement():
    rows = table()
    point = AtPoints(hyla.FormulaModel("a ~ me(x, w)", rows))
    intercept, slope, mean, sd = (
        point[name] for name in ("b_Intercept", "bsp_mexw", "meanme_mex", "sdme_mex")
    )
    assert point.means()[:, 0] == pytest.approx(intercept + slope * point["Xme_mex"])
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    assert point.means({"x": [3]}, groups=False)[0, 0] == pytest.approx(intercept + 3 * slope)
    point.draws, share = 20_000, sd**2 / (sd**2 + 4)
    true = (point.means({"x": [3], "w": [2]})[0] - intercept) / slope
    assert stats.kstest(true, stats.norm(mean + share * (3 - mean), 2 * np.sqrt(share)).cdf).pvalue > 1e-3


def test_a_stored_run_of_several_responses_reopens(tmp_path):
    hyla.sample(hyla.FormulaModel("mvbind(a, b_2) ~ x", table(300)), seed=1, out=tmp_path / "run")
    fit = hyla.load(tmp_path / "run")
    assert_recovers(fit, {"b_a_x": 1, "b_b2_x": -1, "sigma_a": 1, "sigma_b2": 2, "rescor__a__b2": 0.6})
    assert "rescor(a,b2)" in str(fit)
    assert fit.log_likelihood().shape[2] == 300
    with pytest.raises(hyla.InputError, match="several responses: a, b2"):
        fit.predict()


def test_a_list_gives_each_response_its_family():
    model = hyla.FormulaModel("mvbind(a, k) ~ x", table(), "list(student, poisson)")
    assert "student (mu = identity) for a, poisson (mu = log) for k" in str(model.describe())
