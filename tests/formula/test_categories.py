"""Ordinal families with their thresholds, and responses that have a column for each category."""

import numpy as np
import pytest
from formula.at_points import AtPoints, assert_draws_have_mean
from scipy import stats
from scipy.special import expit, ndtr, softmax

import hyla

RANDOM = np.random.default_rng(1)
TABLE = {"x": RANDOM.normal(size=40), "z": RANDOM.normal(size=40), "y": np.arange(40) % 4 + 1}
TABLE |= {"item": np.where(TABLE["y"] < 4, RANDOM.choice(["long", "short"], 40), "long")}


def adjacent(distances):
    return softmax(np.cumsum([0, *-distances]))


def stopping(distances):
    stops = [*ndtr(distances), 1]
    return [stops[k] * np.prod(1 - ndtr(distances[:k])) for k in range(len(stops))]


def continuing(distances):
    goes_on = [*-np.expm1(-np.exp(-distances)), 0]
    return [(1 - goes_on[k]) * np.prod(goes_on[:k]) for k in range(len(goes_on))]


def cumulative(distances):
    return np.diff([0, *expit(distances), 1])


def assert_has_chances(point, chances, codes):
    by_hand = np.log([own[code] for own, code in zip(chances, codes, strict=True)])
    assert point.log_likelihoods() == pytest.approx(by_hand)
    assert point.stan_log_likelihood == pytest.approx(by_hand.sum())
    for found, own in zip(point.means()[:, 0], chances, strict=True):
        assert found == pytest.approx([*own, 0, 0][: len(found)])


FAMILIES = {
    "acat(": adjacent,
    "sratio('probit', ": stopping,
    "cratio('cloglog', ": continuing,
    "cumulative(": cumulative,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_effects_that_differ_by_threshold(family):
    point = AtPoints(hyla.FormulaModel("y ~ x + cs(z)", TABLE, f"{family}threshold = 'equidistant')"))
    assert np.diff(point["b_Intercept"]) == pytest.approx([point["delta"]] * 2)
    distances = (
        point["b_Intercept"] - np.outer(TABLE["z"], point["bcs_z"]) - point["b_x"] * TABLE["x"][:, None]
    )
    assert_has_chances(point, list(map(FAMILIES[family], distances)), TABLE["y"] - 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_thresholds_of_each_group(family):
    point = AtPoints(
        hyla.FormulaModel("y | thres(gr = item) ~ x", TABLE, f"{family}threshold = 'sum_to_zero')")
    )
    thresholds = dict(zip(["long", "short"], np.split(point["b_Intercept"], [3]), strict=True))
    assert [(len(each), each.sum()) for each in thresholds.values()] == [
        (3, pytest.approx(0)),
        (2, pytest.approx(0)),
    ]
    assert "b_Intercept[short,2]" in point.model.sections["Regression Coefficients"]
    chances = [
        FAMILIES[family](thresholds[item] - point["b_x"] * x)
        for item, x in zip(TABLE["item"], TABLE["x"], strict=True)
    ]
    assert_has_chances(point, chances, TABLE["y"] - 1)


def test_a_hurdle_before_more_categories_than_were_seen():
    point = AtPoints(hyla.FormulaModel("y - 1 | thres(3) ~ x", TABLE, "hurdle_cumulative"))
    chances = [
        [point["hu"], *(1 - point["hu"]) * cumulative(point["b_Intercept"] - point["b_x"] * x)]
        for x in TABLE["x"]
    ]
    assert point.regression.family.levels == ("0", "1", "2", "3", "4")
    assert_has_chances(point, chances, TABLE["y"] - 1)


@pytest.mark.parametrize(("left", "family"), [("y | thres(4)", "acat"), ("y", "hurdle_cumulative")])
def test_a_lowest_level_that_no_row_has_keeps_its_place(left, family):
    model = hyla.FormulaModel(f"{left} ~ x", TABLE, family, ordered={"y": range(5)})
    assert "y: 0 < 1 < 2 < 3 < 4" in str(model.describe())


@pytest.mark.parametrize("family", ["multinomial", "dirichlet"])
def test_a_column_for_each_category(family):
    y = (
        RANDOM.multinomial(9, [0.2, 0.3, 0.5], 40)
        if family == "multinomial"
        else RANDOM.dirichlet([2, 3, 5], 40)
    )
    left = "cbind(a, b, c)" + (" | trials(9)" if family == "multinomial" else "")
    rows = dict(zip("abc", y.T, strict=True)) | {"x": TABLE["x"]}
    point = AtPoints(hyla.FormulaModel(f"{left} ~ x", rows, f"{family}(refcat = 'b')"))
    a, c = (point[f"b_mu{name}_Intercept"] + point[f"b_mu{name}_x"] * rows["x"] for name in "ac")
    shares = softmax([a, 0 * a, c], axis=0).T
    laws = [
        stats.multinomial(9, each) if family == "multinomial" else stats.dirichlet(point["phi"] * each)
        for each in shares
    ]
    by_hand = [
        (law.logpmf if family == "multinomial" else law.logpdf)(own) for law, own in zip(laws, y, strict=True)
    ]
    assert point.log_likelihoods() == pytest.approx(np.array(by_hand))
    assert point.stan_log_likelihood == pytest.approx(sum(by_hand))
    assert point.means()[0, 0] == pytest.approx(laws[0].mean())
    point.draws = 20_000
    drawn = point.responses({"x": rows["x"][:1]})[0]
    assert_draws_have_mean(drawn[:, 0], laws[0].mean()[0])
    assert np.cov(drawn.T) == pytest.approx(laws[0].cov(), rel=0.1)
