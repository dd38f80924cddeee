"""Predictive checks, intervals and conditional effects: what each chart holds."""

import numpy as np
import pytest
from matplotlib import pyplot
from results.conjugate import COVARIANCE, G, X, Y, sample
from scipy import stats

import hyla
from hyla.report.chart import RED
from hyla.report.checks import EffectRequest, PredictiveRequest
from hyla.report.observations import Response
from hyla.report.packing import packed_chart
from hyla.report.predictive_checks.registry import TYPES, usual_type
from hyla.report.predictive_checks.sample import RowSummaries, summarised

RANDOM = np.random.default_rng(3)
COUNTS = {"y": RANDOM.negative_binomial(1, 0.2, 120), "t": np.arange(120) % 2, "f": ["$a$", "b", "c"] * 40}


@pytest.fixture(scope="module")
def counts():
    return sample(hyla.FormulaModel("y ~ t + f", COUNTS, "poisson"), draws=200, chains=2)


def check(fit, **options):
    return fit._checks.predictive(PredictiveRequest(**options))


@pytest.mark.parametrize("name", TYPES)
def test_every_type_also_by_group(counts, name):
    x = "t" if "x" in TYPES[name].options.split() else None
    whole, grouped = check(counts, type=name, x=x), check(counts, type=f"ppc_{name}_grouped", x=x, group="f")
    assert len(grouped) == 3 * len(whole) and grouped[0].title.startswith("f $a$: ")
    for chart in map(packed_chart, (*whole, *grouped)):
        assert np.isfinite([*chart["x"]["limits"], *chart["y"]["limits"]]).all()


@pytest.mark.parametrize(
    ("y", "limits", "name"),
    [
        ([0.5, 1.5], None, "dens_overlay"),
        ([0, 1], None, "bars"),
        ([0, 30], None, "rootogram"),
        ([0, 3000], None, "ecdf_overlay"),
        ([0, 2.5], None, "ecdf_overlay"),
        ([1, 2], [[1, 1], [2, np.inf]], "km_overlay"),
        ([1, 2], [[-np.inf, 1], [2, 2]], "pit_ecdf"),
    ],
)
def test_the_default_suits_the_response(y, limits, name):
    response = Response("y", np.array(y, float), limits=limits and np.array(limits))
    assert usual_type(response, response.y[:, None]) == name


def test_checks_show_that_counts_are_too_spread_for_a_poisson(counts):
    spread, zeros = check(counts, stat=["dispersion", lambda y: (y == 0).sum()])
    assert np.ravel(spread.marks[1].x) == pytest.approx(COUNTS["y"].var(ddof=1) / COUNTS["y"].mean())
    assert np.ravel(zeros.marks[1].x) == (COUNTS["y"] == 0).sum()
    assert spread.marks[1].colour == zeros.marks[1].colour == RED
    assert check(counts, type="loo_pit_ecdf")[0].note.startswith("misfit")
    [rootogram] = check(counts)
    assert np.square(rootogram.marks[0].y[::2]) == pytest.approx(np.bincount(COUNTS["y"]))


def test_loo_intervals_are_those_of_a_fit_without_the_row(either_fit):
    precision = np.linalg.inv(COVARIANCE)
    means, spreads = Y - precision @ Y / np.diag(precision), np.diag(precision) ** -0.5
    ends = np.reshape(check(either_fit, type="loo_intervals", prob=0.8)[0].marks[0].y, (24, 3))
    assert ends[:-1, 1] == pytest.approx(stats.norm.ppf(0.9, means, spreads)[:-1], abs=0.2)


def test_the_pit_of_counts_and_of_censored_values_is_uniform():
    copies, y = RANDOM.poisson(1.5, (2000, 300)).astype(float), RANDOM.poisson(1.5, 2000).astype(float)
    censored = np.column_stack([y.clip(max=2), np.where(y >= 2, np.inf, y)])
    for response in (Response("y", y), Response("y", y.clip(max=2), limits=censored)):
        pit = RowSummaries(*summarised(response, copies, np.full(copies.shape, 1 / 300), 0.9, RANDOM).T).pit
        assert stats.kstest(pit, "uniform").pvalue > 0.01


def test_a_program_is_checked_by_a_group_of_its_data(program_fit):
    figure = program_fit.plot.predictive(type="stat", stat="max", group="g")
    assert [axes.collections[0].get_segments()[0][0, 0] for axes in figure.axes] == [
        Y[k == G].max() for k in range(6)
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"type": "dens_overlai"}, "Did you mean 'dens_overlay'"),
        ({"type": "stat_grouped"}, "needs a group"),
        ({"type": "bars"}, "for whole numbers"),
        ({"type": "hist", "stat": "sd"}, "takes no stat"),
        ({"stat": "mode"}, "no statistic 'mode'"),
        ({"stat": np.sort}, "does not give one number"),
        ({"type": "stat_2d", "stat": "sd"}, "needs two"),
        ({"ndraws": 0}, "out of range"),
        ({"prior": "bars"}, 'Write type="bars"'),
        ({"resp": "z"}, "resp"),
    ],
)
def test_bad_checks(formula_fit, options, words):
    with pytest.raises(hyla.InputError, match=words):
        formula_fit.plot.predictive(**options)


def test_intervals_on_axes_of_ones_own(formula_fit):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert formula_fit.plot.intervals("b_*", prob=0.8, ax=right) is figure and not left.has_data()
    assert [label.get_text() for label in right.get_yticklabels()] == ["b_Intercept", "b_x"]
    assert right.lines[-3].get_xdata()[3:5] == pytest.approx(np.quantile(formula_fit["b_x"], [0.1, 0.9]))
    with pytest.raises(hyla.InputError, match="2 panels, but ax has 1"):
        formula_fit.plot.trace(ax=left)


def test_an_effect_has_the_data_behind_it(formula_fit, counts):
    dots = formula_fit._checks.effects("x", EffectRequest())[0].marks[0]
    assert (dots.x == X).all() and (dots.y == Y).all()
    for request in (EffectRequest(points=False), EffectRequest(kind="linear")):
        assert "dots" not in [mark.kind for mark in formula_fit._checks.effects("x", request)[0].marks]
    [chart] = counts._checks.effects("t:f", EffectRequest())
    assert chart.x.ticks == {0: "0", 1: "1"}
    assert (chart.marks[2].y == COUNTS["y"][2::3]).all()


def test_an_ordinal_effect_has_a_chart_for_each_level_with_the_shares():
    table = {
        "k": [1, 1, 3, 2, 2, 3, 3, 3] * 2,
        "t": [0] * 4 + [1] * 4 + [0] * 4 + [1] * 4,
        "f": ["a"] * 8 + ["b"] * 8,
    }
    fit = sample(hyla.FormulaModel("k ~ t + f", table, "cumulative"), draws=50, chains=2)
    first, second = fit._checks.effects("t:f", EffectRequest())
    assert (first.title, second.title) == ("t, f a", "t, f b")
    assert [mark.y.tolist() for mark in first.marks[:3]] == [[0.5, 0], [0.25, 0.25], [0.25, 0.75]]
