"""Predictions, effects, claims and comparisons."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_within_error
from scipy import stats

import hyla

RANDOM = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"x": RANDOM.normal(10, 3, 120), "f": list("uvw") * 40, "g": np.repeat(np.arange(1, 16), 8)},
    index=[f"frog {number}" for number in range(120)],
)
TABLE["y"] = RANDOM.normal(TABLE["x"] + 2 * (TABLE["f"] == "w") + RANDOM.normal(0, 1, 16)[TABLE["g"]])
TABLE.loc["frog 3", "x"] = np.nan
WHOLE = TABLE.dropna()


def sample(formula, table=TABLE, **options):
    return hyla.sample(hyla.FormulaModel(formula, table, **options), seed=1, adapt_delta=0.9)


@pytest.fixture(scope="module")
def fit():
    return sample("y ~ scale(x) + f + (scale(x) | g)")


def test_rows_keep_their_labels_and_the_transformations_of_the_fit(fit):
    fitted = fit.predict(kind="mean").summary()
    assert fitted.index.equals(WHOLE.index)
    new = TABLE.iloc[[50, 3, 2]].astype({"g": str}).drop(columns="y")
    again = fit.predict(new, "mean").summary()
    assert again.index.equals(new.index)
    assert again.to_numpy() == pytest.approx(fitted.reindex(new.index).to_numpy(), nan_ok=True)


def test_summaries_are_of_the_same_draws(fit):
    prediction = fit.predict(seed=5)
    assert prediction.shape == np.shape(prediction) == (*fit["sigma"].shape, 119)
    assert prediction.summary(0.5)["eti_upper"].to_numpy() == pytest.approx(
        np.quantile(prediction, 0.75, (0, 1))
    )
    assert (prediction != fit.predict(seed=6)).all()


def test_a_new_group_is_drawn_once_from_the_population(fit):
    x = TABLE["x"].mean() + TABLE["x"].std() * np.array([0, 1, 0])
    new = {"x": x, "f": ["u"] * 3, "g": ["new", "new", "other"]}
    effects = fit.predict(new, "linear") - fit.predict({"x": x, "f": new["f"]}, "linear", groups=False)
    first = effects[..., 0] / fit["sd_g__Intercept"]
    slope, cor = (effects[..., 1] - effects[..., 0]) / fit["sd_g__scalex"], fit["cor_g__Intercept__scalex"]
    for standard in (
        first,
        (slope - cor * first) / np.sqrt(1 - cor**2),
        (first + effects[..., 2] / fit["sd_g__Intercept"]) / np.sqrt(2),
    ):
        assert_within_error(standard, {"mean": 0, "sd": 1})


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"x": [1], "f": ["z"], "g": [1]}, "knows no level 'z' of f"),
        ({"x": ["tall"], "f": ["u"], "g": [1]}, "'tall' is not a number"),
        ({"x": [1], "f": ["u"]}, "groups=False"),
    ],
)
def test_new_rows_that_cannot_be_predicted(fit, new, words):
    with pytest.raises(hyla.InputError, match=words):
        fit.predict(new)


def test_a_stored_run_predicts_the_same(fit, tmp_path):
    fit.save(tmp_path / "run")
    for again in (hyla.load(tmp_path / "run"), pickle.loads(pickle.dumps(fit))):
        assert str(again) == str(fit)
        assert again.predict().summary().equals(fit.predict().summary())


def test_group_effects(fit):
    assert fit.group_effects()["mean"]["g", "12", "scalex"] == pytest.approx(fit["r_g[12,scalex]"].mean())
    whole = fit["b_Intercept"] + fit["r_g[2,Intercept]"]
    assert fit.group_effects(total=True)["sd"]["g", "2", "Intercept"] == pytest.approx(whole.std(ddof=1))


def test_conditional_effects(fit):
    table = fit.conditional_effects("f")
    at_mean = (
        fit["b_Intercept"] + fit["b_scalex"] * (WHOLE["x"].mean() - TABLE["x"].mean()) / TABLE["x"].std()
    )
    assert table["f"].tolist() == ["u", "v", "w"]
    assert table["mean"][2] == pytest.approx((at_mean + fit["b_fw"]).mean())
    assert len(fit.conditional_effects("x:f")) == 300
    assert [axes.get_title("left") for axes in fit.plot.conditional_effects().axes] == ["x", "f"]
    assert len(fit.plot.conditional_effects("x:f").axes[0].lines) == 3


def test_hypotheses(fit):
    claims = ["fv < 0", "b_fw - fv > 2", "r_g[1,Intercept] / sigma = 0"]
    table = fit.hypothesis(*claims)
    assert table["probability"].iloc[:2].tolist() == [
        (fit["b_fv"] < 0).mean(),
        (fit["b_fw"] - fit["b_fv"] > 2).mean(),
    ]
    assert table["eti_lower"].iloc[0] == pytest.approx(np.quantile(fit["b_fv"], 0.05))
    assert table["eti_lower"].iloc[2] == pytest.approx(
        np.quantile(fit["r_g[1,Intercept]"] / fit["sigma"], 0.025)
    )
    with pytest.raises(hyla.InputError, match="Did you mean 'scalex'"):
        fit.hypothesis("scale_x > 0")


def test_bayes_r2(fit):
    means = fit.predict(kind="mean").draws
    explained = means.var(-1)
    assert fit.bayes_r2()["mean"] == pytest.approx(
        (explained / (explained + (WHOLE["y"].to_numpy() - means).var(-1))).mean()
    )


def test_loo_is_near_the_exact_value_and_flags_an_outlier():
    y = RANDOM.normal(size=25)
    priors = {"Intercept": "flat", "sigma": "constant(1)"}
    loo = sample("y ~ 1", {"y": y}, priors=priors).loo()
    exact = stats.norm.logpdf(y, (y.sum() - y) / 24, np.sqrt(1 + 1 / 24))
    assert loo.pointwise["elpd_loo"].to_numpy() == pytest.approx(exact, abs=0.05)
    assert "You can trust this" in str(loo)
    assert sample("y ~ 1", {"y": [*y, 30]}).loo(refit=False).unreliable.tolist() == [25]


def test_compare(fit):
    worse = sample("y ~ x", WHOLE)
    table = hyla.compare(worse=worse, full=fit)
    differences = worse.loo().pointwise["elpd_loo"] - fit.loo().pointwise["elpd_loo"]
    assert table.index.tolist() == ["full", "worse"]
    assert table.loc["worse", ["elpd_diff", "se_diff"]].tolist() == pytest.approx(
        [differences.sum(), differences.std() * 119**0.5]
    )
    assert table.attrs["conclusion"].startswith("full predicts best.")
    for other, words in (("y ~ f", "different rows"), ("I(y / 2) ~ x", "different responses")):
        with pytest.raises(hyla.InputError, match=words):
            hyla.compare(fit, sample(other))


def test_a_known_group_stays_known_beside_a_new_one(fit, caplog):
    alone = fit.predict({"x": [9], "f": ["u"], "g": [2]}, "mean")
    together = fit.predict({"x": [9, 9], "f": ["u", "u"], "g": ["02", "novo"]}, "mean")
    assert together[..., :1] == pytest.approx(alone.draws)
    assert "New levels of g, whose effects are drawn: novo." in caplog.text


def test_chained_comparisons_are_refused(fit):
    with pytest.raises(hyla.InputError, match="chained"):
        fit.hypothesis("0 < fv < 5")


@pytest.mark.parametrize("family", ["poisson", "negbinomial", "hurdle_negbinomial", "weibull", "gamma"])
def test_the_wildest_prior_still_predicts(family):
    model = hyla.FormulaModel("y ~ x", {"y": [1, 2, 9], "x": [0, 500, 2000]}, family, "b ~ normal(0, 1)")
    prediction = hyla.sample(model, prior_only=True, seed=1, draws=500).predict()
    assert (prediction >= 0).all()
    assert prediction.summary()["median"].notna().all()


def test_conditional_effects_are_for_one_trial_whatever_the_names():
    table = {"hits": [1, 5, 8, 2], "misses": [9, 6, 3, 7], "mean": [1, 2, 3, 1]}
    fit = sample("hits | trials(hits + misses) ~ mean", table, family="binomial")
    found = fit.conditional_effects("mean", {"mean": [2]})
    assert found.loc[0, "mean (given)"] == 2
    assert found.loc[0, "mean"] == pytest.approx(
        stats.logistic.cdf(fit["b_Intercept"] + 2 * fit["b_mean"]).mean()
    )


def test_the_peak_of_a_multilevel_model_is_not_trusted():
    model = pickle.loads(pickle.dumps(hyla.FormulaModel("y ~ x + (1 | g)", TABLE)))
    assert "sample the posterior" in hyla.optimize(model, seed=1).verdict.problems[0]
