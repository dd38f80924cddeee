"""What follows the fit of several responses, or of a response that has several columns."""

import numpy as np
import pytest
from results.conjugate import X, Y, held_out, sample

import hyla

TABLE = {
    "y": Y,
    "w": np.where(np.arange(24) % 4, Y[::-1].clip(max=2), np.nan),
    "x": X,
    "has": np.arange(24) % 4 > 0,
}


@pytest.fixture(scope="module")
def fit():
    """The responses share nothing, so the first has the closed forms of a fit to it alone."""
    formula = "bf(y ~ 0 + Intercept + x, sigma = 1) + bf(w | subset(has) ~ 1) + set_rescor(FALSE)"
    return sample(hyla.FormulaModel(formula, TABLE, priors="prior(normal(0, 2), resp = y)"))


def test_each_response_is_scored_alone_or_with_the_others(fit, formula_fit):
    alone = fit.loo(resp="y")
    assert alone.pointwise["elpd_loo"].to_numpy() == pytest.approx(held_out(np.arange(24)), abs=0.2)
    assert hyla.compare(alone, formula_fit)["elpd_diff"].min() == pytest.approx(0, abs=0.4)
    joint = fit.log_likelihood().draws.sum(-1)
    assert joint == pytest.approx(sum(fit.log_likelihood(resp=name).draws.sum(-1) for name in "yw"))
    with pytest.raises(hyla.InputError, match="has 2 responses"):
        hyla.compare(fit, formula_fit)


def test_predictions_and_checks_need_a_response(fit):
    assert fit.slopes("x", resp="y")["mean"].item() == pytest.approx(fit["b_y_x"].mean())
    assert fit.plot.predictive(resp="w").axes[0].get_xlabel() == "w"
    for ask in (fit.predict, fit.marginal_means, fit.bayes_r2, fit.plot.predictive):
        with pytest.raises(hyla.InputError, match='resp="y"'):
            ask()


def test_each_response_has_its_own_rows_in_arviz(fit):
    logs = fit.to_arviz()["log_likelihood"]
    assert (logs["y"].shape[2], logs["w"].shape[2]) == (24, 18)


def test_correlated_responses_are_left_out_together():
    model = hyla.FormulaModel("bf(mvbind(y, x) ~ 1) + set_rescor(TRUE)", TABLE)
    fit = sample(model, draws=100, chains=2)
    assert list(fit.to_arviz()["log_likelihood"]) == ["y, x"]
    with pytest.raises(hyla.InputError, match="cannot be left out alone"):
        fit.loo(resp="y")


def test_a_column_of_counts_is_checked_by_itself():
    table = {"a": [1, 4, 2], "b": [3, 0, 2], "c": [1, 1, 1]}
    fit = sample(hyla.FormulaModel("cbind(a, b, c) | trials(a + b + c) ~ 1", table, "multinomial"), draws=50)
    assert (fit.predict().sum(-1) == 5).all()
    assert fit.plot.predictive(stat="max", resp="b").axes[0].collections[0].get_segments()[0][0, 0] == 3
    with pytest.raises(hyla.InputError, match="several columns: a, b, c"):
        fit.plot.predictive()
