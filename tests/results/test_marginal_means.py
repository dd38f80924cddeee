"""Marginal means, contrasts and slopes, against the same sums of the coefficients' draws."""

import numpy as np
import pandas as pd
import pytest
from results.conjugate import sample

import hyla

RANDOM = np.random.default_rng(2)
TABLE = pd.DataFrame(
    {
        "f": RANDOM.choice(list("abc"), 90, p=[0.6, 0.3, 0.1]),
        "t": RANDOM.choice([0, 1], 90, p=[0.8, 0.2]),
        "x": RANDOM.uniform(0, 2, 90),
        "site": np.arange(90) % 5,
        "year": np.arange(90) % 6,
    }
)
TABLE["y"] = RANDOM.poisson(np.exp(1 + 0.5 * TABLE["x"]))


@pytest.fixture(scope="module")
def fit():
    formula, priors = (
        "y ~ f * x + t + (1 + x || site) + (1 | year)",
        {"b": "normal(0, 1)", "sd": "normal(0, 0.3)"},
    )
    return sample(hyla.FormulaModel(formula, TABLE, "poisson", priors), draws=100, chains=2)


def slope(fit, f):
    return (fit["b_x"] + (0 if f == "a" else fit[f"b_f{f}:x"])).ravel()


def linear(fit, f, t, x):
    level = fit["b_Intercept"] + (0 if f == "a" else fit[f"b_f{f}"]) + t * fit["b_t"]
    return level.ravel() + x * slope(fit, f)


def means(fit, t=(0, 1)):
    return np.array(
        [np.mean([np.exp(linear(fit, f, each, TABLE["x"].mean())) for each in t], 0) for f in "abc"]
    )


def test_other_factors_count_equally_and_numbers_are_at_their_means(fit):
    table = fit.marginal_means("f", prob=0.8)
    assert list(table) == list(fit.summary()) and table.index.tolist() == ["a", "b", "c"]
    assert table["eti_upper"].to_numpy() == pytest.approx(np.quantile(means(fit), 0.9, axis=1))
    on_link = fit.marginal_means("f", by="t", kind="linear", conditions={"x": 3}, summary=False)
    assert on_link["c", 1].to_numpy() == pytest.approx(linear(fit, "c", 1, 3))
    assert fit.marginal_means()["mean"].item() == pytest.approx(means(fit).mean())


def test_over_the_data_each_row_takes_each_level(fit):
    treated = TABLE[TABLE["t"] == 1]
    expected = np.mean([np.exp(linear(fit, "b", 1, x)) for x in treated["x"]])
    assert fit.marginal_means("f", by="t", over="data")["mean"]["b", 1] == pytest.approx(expected)


def test_contrasts(fit):
    a, b, c = means(fit, t=[1])
    draws = fit.contrasts("f", by="t", summary=False)
    assert draws.columns.tolist()[:4] == [("a - b", 0), ("a - c", 0), ("b - c", 0), ("a - b", 1)]
    assert draws["b - c", 1].to_numpy() == pytest.approx(b - c)
    assert fit.contrasts("f", by="t", method="consec", ratio=True)["mean"]["c / b", 1] == pytest.approx(
        np.mean(c / b)
    )
    custom = fit.contrasts(
        "f", method={"rest": [-1, 0.5, 0.5], "ends": {"c": 1, "a": -1}}, conditions={"t": 1}
    )
    assert custom["mean"].tolist() == pytest.approx([np.mean((b + c) / 2 - a), np.mean(c - a)])
    assert len(fit.contrasts("f:t")) == 15


def test_slopes(fit):
    by_row = [slope(fit, row.f) * np.exp(linear(fit, row.f, row.t, row.x)) for row in TABLE.itertuples()]
    assert fit.slopes("x", summary=False)["x"].to_numpy() == pytest.approx(
        np.mean(by_row, 0), rel=1e-5, abs=1e-6
    )
    assert fit.slopes().index.tolist() == ["x", "t"]
    gaps = fit.contrasts("f", slope="x", kind="linear", method="trt.vs.ctrl")
    assert gaps["mean"]["c - a"] == pytest.approx(fit["b_fc:x"].mean())
    own = fit.slopes("x", by="site", kind="linear", conditions={"f": "a"})
    assert own["mean"]["x", "3"] == pytest.approx(np.mean(fit["b_x"] + fit["r_site[3,x]"]))


def test_the_slope_of_a_gaussian_process_is_the_limit_of_its_contrasts():
    x = np.linspace(0, 3, 12)
    priors = {"sigma": "constant(0.3)", "lscale": "constant(0.3)", "sdgp": "constant(1)"}
    fit = sample(hyla.FormulaModel("y ~ gp(x)", {"y": np.sin(x), "x": x}, priors=priors), draws=100, chains=1)
    slopes = fit.slopes("x", conditions={"x": 1}, summary=False).to_numpy()
    rises = fit.contrasts("x", conditions={"x": [1.05, 0.95]}, summary=False).to_numpy()
    assert slopes == pytest.approx(10 * rises, abs=0.05)


def test_a_prediction_with_some_group_terms(fit):
    row = {"f": ["a"], "t": [0], "x": [2], "site": [3]}

    def added(groups):
        return (fit.predict(row, "linear", groups) - fit.predict(row, "linear", False))[..., 0]

    assert added("site") == pytest.approx(fit["r_site[3,Intercept]"] + 2 * fit["r_site[3,x]"])
    assert added("~ (1 | site)") == pytest.approx(fit["r_site[3,Intercept]"])
    assert added(["(0 + x | site)"]) == pytest.approx(2 * fit["r_site[3,x]"])
    for groups, words in (
        ("sites", "Did you mean 'site'"),
        ("(x | year)", "x does not vary by year"),
        ("year", "no column 'year'"),
    ):
        with pytest.raises(hyla.InputError, match=words):
            added(groups)


def test_categories_have_a_mean_each():
    model = hyla.FormulaModel("k ~ t", {"k": [1, 2, 3, 1, 2, 3, 3], "t": [0, 0, 0, 1, 1, 1, 1]}, "cumulative")
    fit = sample(model, draws=50, chains=2)
    shares = fit.predict({"t": [0, 1]}, "mean").mean((0, 1))
    assert fit.marginal_means("t")["mean"].to_numpy() == pytest.approx(shares.ravel())
    assert fit.contrasts("t")["mean"]["0 - 1"].to_numpy() == pytest.approx(shares[0] - shares[1])


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.marginal_means("g"), "'g' is not a predictor"),
        (lambda fit: fit.marginal_means("f", by="f"), "named twice"),
        (lambda fit: fit.marginal_means("f", kind="response"), "cannot be of the kind"),
        (lambda fit: fit.marginal_means("f", at={"x": 1}), "no option 'at'"),
        (lambda fit: fit.marginal_means("f", conditions={"f": "d"}), "knows no level 'd'"),
        (lambda fit: fit.marginal_means("f", conditions={"x": "tall"}), "x takes numbers"),
        (lambda fit: fit.marginal_means("site", groups=False), "group effects that are left out"),
        (lambda fit: fit.contrasts("f", method="pairs"), "no method of contrasts"),
        (lambda fit: fit.contrasts("f", method={"own": [1, -1]}), "a weight for each level"),
        (lambda fit: fit.contrasts("f", conditions={"x": -9}, kind="linear", ratio=True), "not positive"),
        (lambda fit: fit.slopes("f"), "has levels, and so no slope"),
    ],
)
def test_bad_requests(fit, ask, words):
    with pytest.raises(hyla.InputError, match=words):
        ask(fit)


def test_a_summary_of_some_names(fit):
    names = ["sd_*", "b_x", "r_site[*,x]"]
    expected = [
        "sd_site__Intercept",
        "sd_site__x",
        "sd_year__Intercept",
        "b_x",
        *(f"r_site[{k},x]" for k in range(5)),
    ]
    assert fit.summary(names=names).equals(fit.summary().loc[expected])
    assert list(fit.to_json(names="r_year")["parameters"]) == [f"r_year[{k},Intercept]" for k in range(6)]
    with pytest.raises(hyla.InputError, match="Did you mean 'b_x'"):
        fit.summary(names="x")
