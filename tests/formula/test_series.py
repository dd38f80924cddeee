"""Correlations in time, against the dense multivariate distributions that they stand for."""

import numpy as np
import pytest
from formula.at_points import AtPoints, assert_recovers
from scipy import signal, stats

import hyla

RANDOM = np.random.default_rng(1)
ORDER = RANDOM.permutation(15)[:13]  # There are three series of up to five times, in no order.
TABLE = {"id": ORDER // 5, "t": ORDER % 5, "y": RANDOM.normal(size=13), "k": RANDOM.poisson(3, 13)}
TABLE |= {"x": RANDOM.normal(size=13), "se": RANDOM.uniform(0.2, 1, 13)}
SERIES = [rows[np.argsort(TABLE["t"][rows])] for rows in (np.flatnonzero(TABLE["id"] == k) for k in range(3))]


def correlations(point, times):
    """An ARMA process is a sum of past innovations, with the weights of its impulse response."""
    if "cosy" in point.values:
        return point["cosy"] + (1 - point["cosy"]) * np.eye(len(times))
    if "cortime__0__1" in point.values:
        return np.array(
            [[point[f"cortime__{min(a, b)}__{max(a, b)}"] if a != b else 1 for a in times] for b in times]
        )
    ar, ma = (point.values.get(name, [0])[0] for name in ("ar", "ma"))
    weights = signal.lfilter([1, ma], [1, -ar], np.eye(1, 200)[0])
    lags = abs(np.subtract.outer(*[np.arange(len(times))] * 2))
    return np.correlate(weights, weights, "full")[199:][lags]


@pytest.mark.parametrize(
    ("left", "term", "family"),
    [
        ("y", "ar(t, id, cov = TRUE)", "gaussian"),
        ("y | se(se, sigma = TRUE)", "arma(t, id, cov = TRUE)", "student"),
        ("y", "cosy(t, id)", "gaussian"),
        ("y", "unstr(t, id)", "student"),
    ],
)
def test_a_series_has_its_joint_density_and_each_row_its_conditional_one(left, term, family):
    point = AtPoints(hyla.FormulaModel(f"bf({left} ~ {term}, sigma ~ x)", TABLE, family))
    sigma, residuals = (
        np.exp(point["b_sigma_Intercept"] + point["b_sigma_x"] * TABLE["x"]),
        TABLE["y"] - point["b_Intercept"],
    )
    nu, total, left_out = point["nu"] if family == "student" else np.inf, 0, np.zeros(13)
    for rows in SERIES:
        matrix = np.outer(sigma[rows], sigma[rows]) * correlations(point, TABLE["t"][rows])
        matrix += np.diag(TABLE["se"][rows] ** 2 * ("se" in left))
        total += (joint := stats.multivariate_t(shape=matrix, df=nu).logpdf(residuals[rows]))
        for row in rows:
            rest = rows != row
            left_out[row] = joint - stats.multivariate_t(shape=matrix[rest][:, rest], df=nu).logpdf(
                residuals[rows[rest]]
            )
    assert point.stan_log_likelihood == pytest.approx(total)
    assert point.log_likelihoods() == pytest.approx(left_out)
    assert point.log_likelihoods(TABLE).sum() == pytest.approx(total)
    last = SERIES[0][-1]
    assert point.log_likelihoods({name: own[[last]] for name, own in TABLE.items()}) == pytest.approx(
        [left_out[last]]
    )

    point.draws = 10_000
    drawn = point.responses()[rows].T - point["b_Intercept"]
    squares = (drawn @ np.linalg.inv(matrix) * drawn).sum(1)
    assert stats.kstest(squares / len(rows), stats.f(len(rows), min(nu, 1e9)).cdf).pvalue > 1e-3


def test_lags_predict_one_step_ahead_and_new_rows_go_on_from_the_fit():
    point = AtPoints(hyla.FormulaModel("y ~ arma(t, id, p = 2)", TABLE))
    (first, second), ma, means = point["ar"], point["ma"], np.zeros(13)
    for rows in SERIES:
        errors = [0, 0]
        for row in rows:
            means[row] = point["b_Intercept"] + (first + ma) * errors[-1] + second * errors[-2]
            errors.append(TABLE["y"][row] - point["b_Intercept"] - ma * errors[-1])
    by_hand = stats.norm.logpdf(TABLE["y"], means, point["sigma"])
    assert point.means()[:, 0] == pytest.approx(means)
    assert point.log_likelihoods() == pytest.approx(by_hand)
    assert point.stan_log_likelihood == pytest.approx(by_hand.sum())

    new, ahead = {"id": [2, 2, 7], "t": [9, 8, 1]}, (first + ma) * errors[-1] + second * errors[-2]
    further = (first + ma) * (ahead - ma * errors[-1]) + second * errors[-1]
    assert point.means(new)[:, 0] - point["b_Intercept"] == pytest.approx([further, ahead, 0])
    point.draws = 20_000
    growth = np.hypot(1, first + ma)
    assert point.responses(new).std(1) == pytest.approx(point["sigma"] * np.array([growth, 1, 1]), rel=0.03)
    with pytest.raises(hyla.InputError, match="correlated in time"):
        point.model.without_rows(np.array([0]))


def test_a_series_can_be_named_by_two_columns():
    rows = TABLE | {"a": TABLE["id"] // 2, "b": TABLE["id"] % 2}
    one, two = (hyla.FormulaModel(f"y ~ ar(t, {group})", rows).stan_data for group in ("id", "a:b"))
    assert one == two


def test_uneven_times_get_a_warning(caplog):
    hyla.FormulaModel("y ~ ar(t)", {"y": [1, 3, 2, 5], "t": [1, 2, 3, 9]})
    assert "The steps of t are uneven" in caplog.text


@pytest.mark.parametrize("term", ["ar(t, id, p = 2)", "arma(t, id, cov = TRUE)", "unstr(t, id)"])
def test_counts_have_latent_residuals(term):
    point = AtPoints(hyla.FormulaModel(f"k ~ {term}", TABLE, "poisson"))
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    point.draws = 20_000
    effects = (np.log(point.means({"id": [7] * 3, "t": [0, 1, 2]})) - point["b_Intercept"]) / point["sderr"]
    if "p = 2" in term:
        weights = np.eye(3) + point["ar"][0] * np.eye(3, k=-1) + point["ar"][1] * np.eye(3, k=-2)
        assert np.cov(effects) == pytest.approx(weights @ weights.T, abs=0.04)
        return
    assert np.cov(effects) == pytest.approx(correlations(point, [0, 1, 2]), abs=0.04)
    *past, last = rows = SERIES[0]
    matrix = correlations(point, TABLE["t"][rows])
    expected = point["b_Intercept"] + matrix[-1, :-1] @ np.linalg.solve(matrix[:-1, :-1], point["err"][past])
    drawn = np.log(point.means({"id": [0], "t": [TABLE["t"][last]]}))
    assert drawn.mean() == pytest.approx(expected, abs=0.03 * point["sderr"])


@pytest.mark.slow
@pytest.mark.parametrize("term", ["ar()", "ar(cov = TRUE)"])
def test_an_autoregression_is_recovered(term):
    y = 3 + signal.lfilter([1], [1, -0.7], np.random.default_rng(2).normal(0, 2, 500))
    fit = hyla.sample(hyla.FormulaModel(f"y ~ {term}", {"y": y}), seed=1)
    assert_recovers(fit, {"b_Intercept": 3, "ar": 0.7, "sigma": 2})
