"""What ArviZ makes of a fit."""

import arviz_stats
import numpy as np
import pytest
from results.conjugate import X, Y

from hyla.results import arviz_groups


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_finds_the_same_loo(either_fit):
    tree = either_fit.to_arviz()
    theirs = arviz_stats.loo(tree, reff=1, pointwise=True)
    assert theirs.elpd_i.to_numpy() == pytest.approx(
        either_fit.loo(refit=False).pointwise["elpd_loo"], abs=0.02
    )
    assert tree["observed_data"]["y"].to_numpy() == pytest.approx(Y)
    assert tree["constant_data"]["x"].to_numpy() == pytest.approx(X)
    copies = tree["posterior_predictive"]["y"]
    assert copies.dims == tree["log_likelihood"]["y"].dims == ("chain", "draw", "row")
    assert arviz_stats.loo_pit(tree)["y"].to_numpy()[-1] > 0.99


def test_each_draw_keeps_its_own_predictions(formula_fit):
    tree = formula_fit.to_arviz()
    means = tree["posterior"]["b_Intercept"] + tree["posterior"]["b_x"] * tree["constant_data"]["x"]
    expected = -0.5 * (tree["observed_data"]["y"] - means) ** 2 - np.log(2 * np.pi) / 2
    assert abs(tree["log_likelihood"]["y"] - expected).max() < 1e-9


def test_many_values_wait_to_be_asked_for(formula_fit, monkeypatch, caplog):
    monkeypatch.setattr(arviz_groups, "_MANY_VALUES", 100)
    assert "log_likelihood" not in formula_fit.to_arviz().children and "pointwise=True" in caplog.text
    assert "log_likelihood" in formula_fit.to_arviz(pointwise=True).children
