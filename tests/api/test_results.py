"""What a result says about itself, and the ways to show and keep it."""

import math
import pickle

import numpy as np
import pytest
from helpers import DEMO, heights_model

import hyla

QUANTITIES = (
    "real twice = 2 * mu; real noisy = normal_rng(mu, 1); array[2] int coins = bernoulli_rng({1.0, 0.5});"
)
NORMAL = "parameters { real mu; } model { mu ~ normal(1, 1); }"


@pytest.fixture(scope="module")
def fit():
    return hyla.sample(heights_model(), draws=50, seed=1)


@pytest.fixture(scope="module")
def tree_fit():
    return hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex", "JC"), generations=1000, seed=1)


def test_only_quantities_that_the_peak_decides_have_a_map():
    direct = hyla.optimize(hyla.StanModel(code=f"{NORMAL} generated quantities {{ {QUANTITIES} }}"), seed=1)
    for best in (direct, hyla.optimize(hyla.StanModel(code=NORMAL), seed=1).generate(QUANTITIES)):
        assert best["twice"] == best.map["twice"] == pytest.approx(2)
        assert np.isnan([best["noisy"], *best.map["coins"]]).all()
        assert best.to_json()["parameters"]["noisy"]["map"] is None
        assert "no MAP of noisy and coins" in best.verdict.notes[0]


@pytest.mark.parametrize("method", ["nuts", "grid"])
def test_missing_draws_are_counted_in_a_note(method):
    model = hyla.StanModel(code=f"{NORMAL} generated quantities {{ real root = sqrt(mu); }}")
    fit = hyla.sample(model, method=method, draws=200, seed=1)
    [note] = fit.verdict.notes
    assert f"In {(fit['mu'] < 0).sum()} of {fit['mu'].size} draws" in note
    assert "root" in note


def test_a_fit_can_be_pickled(fit, tree_fit, tmp_path):
    fit.save(tmp_path)
    for each in (fit, hyla.load(tmp_path), tree_fit, hyla.optimize(lambda x: -x * x)):
        copy = pickle.loads(pickle.dumps(each))
        assert (type(copy), copy.to_json()) == (type(each), each.to_json())
    assert np.array_equal(pickle.loads(pickle.dumps(fit)).generate("real m = mu;")["m"], fit["mu"])


def test_the_traces_of_trees_begin_with_the_likelihood(tree_fit):
    assert [axes.get_title("left") for axes in tree_fit.plot.trace().axes] == ["LnL", "TL"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ({"x": "sigma"}, ("sigma", "mu")),
        ({"x": "y_new"}, ("y_new", "mu")),
        ({"y": "mu"}, ("sigma", "mu")),
    ],
)
def test_a_joint_plot_finds_a_partner_for_one_name(fit, names, labels):
    [axes] = fit.plot.joint(**names).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == labels


@pytest.mark.parametrize("prob", ["0.9", None, True, [0.5, 0.9], math.nan])
def test_a_probability_must_be_a_number(fit, prob):
    with pytest.raises(hyla.InputError, match=r"such as 0\.95"):
        fit.summary(prob)


def test_a_probability_near_one_is_not_rounded_up(fit, tree_fit, tmp_path):
    assert "the 99.5% credible set" in tree_fit.to_text(0.995)
    assert "99.995%" in fit.to_text(0.9999)
    fit.report(tmp_path / "a.html", 0.995)
    assert "the 99.5% highest-density" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_report_replaces_only_html(fit, tmp_path):
    with pytest.raises(hyla.InputError, match=r"ends in \.html"):
        fit.report(tmp_path / "model.stan")


def test_division_in_a_prior_is_real():
    assert hyla.prior("beta(1/2, 1 / (1 + 1))").log_density(0.5) == pytest.approx(math.log(2 / math.pi))
    assert hyla.prior("normal(3/2, 1)").log_density(1.5) == pytest.approx(-math.log(2 * math.pi) / 2)


def test_a_prior_takes_any_whole_number_of_draws():
    prior = hyla.prior("normal(0, 1)")
    assert prior.draw(1e3).shape == (1000,)
    for arguments in ((2.5,), (-1,), ("many",), (1, -1)):
        with pytest.raises(hyla.InputError, match="whole number"):
            prior.draw(*arguments)


@pytest.mark.parametrize(("text", "least", "most"), [("cauchy(0, 1)", 5, 20), ("normal(0, 1)", 2.7, 3.1)])
def test_the_plot_of_a_prior_shows_its_bulk(text, least, most):
    points = hyla.prior(text).plot().axes[0].lines[0].get_xdata()
    assert least < -points[0] < most
    assert least < points[-1] < most
