"""Labels and terms keep their meaning, from the table to the results."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hyla
from hyla.cli.commands import hyla as command_line
from hyla.formula.data.frame import Frame
from hyla.formula.data.scope import Scope
from hyla.formula.model import regression_in
from hyla.formula.parsing.syntax import parse
from hyla.formula.phylogeny.tree_set import tip_numbers
from hyla.formula.prediction import conditional
from hyla.results.effects import group_effects

CASES = Path(__file__).parent / "cases"
ZIP = Path(__file__).parents[1] / "formats" / "cases" / "tables" / "zip.csv"


def regression_of(formula, data, **options):
    return regression_in(hyla.FormulaModel(formula, data, **options).sources())


def test_a_groups_label_comes_out_as_it_went_in(tmp_path):
    fit = hyla.sample(
        hyla.FormulaModel("y ~ x + (1 | zip)", ZIP), seed=1, chains=1, draws=20, out=tmp_path / "run"
    )
    for number, table in enumerate([[], [str(ZIP)]]):
        out = tmp_path / f"{number}.csv"
        CliRunner().invoke(command_line, ["predict", str(tmp_path / "run"), *table, "--out", str(out)])
        assert pd.read_csv(out, dtype=str)[["x", "zip"]].equals(pd.read_csv(ZIP, dtype=str)[["x", "zip"]])
    assert list(fit.group_effects().index.get_level_values("level")) == ["00501", "01234", "12E3"]
    assert list(fit.predict({"x": [1, 1], "zip": [1234, "1234"]}).rows["zip"]) == ["01234", "1234"]


def test_groups_that_look_like_amounts_keep_their_spelling(tmp_path):
    (path := tmp_path / "t.csv").write_text("y,g\n1,1.0\n2,2.0\n4,1.5\n")
    assert regression_of("y ~ (1 | g)", path).scope.frame.columns["g"].levels == ("1.0", "1.5", "2.0")


def test_a_code_finds_the_tip_that_is_its_number():
    assert tip_numbers(["07", "8"], ["008", "7"], "species") == [1, 0]


def test_stan_refuses_times_in_nanoseconds():
    with pytest.raises(hyla.InputError, match="dates or times"):
        hyla.StanModel(code="data { vector[2] x; }", data={"x": np.array([1, 2], "timedelta64[ns]")})


def test_a_formula_may_name_a_code_by_its_number(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "y;month;dose\n1;01;0,5\n2;02;1,0\n4;10;0,5\n3;02;0,5\n5;01;1,0\n"
    )
    model = hyla.FormulaModel("y ~ factor(month, levels = c(10, 1, 2)) + factor(dose)", path)
    assert "10, 01, 02; factor(dose): 0.5, 1" in model.describe()
    assert hyla.FormulaModel("y ~ I(month == 2)", path, factors=["month"]).stan_data["X"] == [
        [0],
        [1],
        [0],
        [1],
        [0],
    ]


def test_a_slope_is_whole_however_its_term_is_spelled():
    model = hyla.FormulaModel("y ~ a * b + (0 + b:a | g)", CASES / "slopes.csv")
    slopes = hyla.sample(model, seed=1, chains=1, warmup=200, draws=100).group_effects(total=True)["mean"]
    assert slopes.to_numpy() == pytest.approx(5, abs=0.3)


X = np.array([0.0, 1, 2, 3, 5, 4, 7, 9])


@pytest.mark.parametrize(
    ("formula", "wholes"),
    [
        ("y ~ f + (0 + f || g)", {"fa": 1, "fb": 1 + 10}),
        ("y ~ 1 + (0 + f || g)", {"fa": 1, "fb": 1}),
        ("y ~ 0 + f + (f || g)", {"Intercept": 1, "fb": 10 - 1}),
        ("y ~ f * x + (0 + x:f || g)", {"x:fa": 100, "x:fb": 100 + 1000}),
        ("y ~ f * x + (x || g)", {"Intercept": 1, "x": 100}),
        ("y ~ f + (x || g)", {"Intercept": 1, "x": 0}),
        ("y ~ scale(x) + (0 + x | g)", {"x": 10 / X.std(ddof=1)}),
    ],
)
def test_whole_coefficients_follow_from_the_designs(formula, wholes):
    """The population's coefficients are 1, 10, 100 and so on, and every deviation is 0.5."""
    regression = regression_of(
        formula, {"y": np.sin(X), "x": X, "f": list("abababab"), "g": list("ppqqppqq")}
    )
    names = regression.predictors["mu"].components[0].design(regression.scope).names
    draws = {f"b_{name}": np.full((1, 4), 10.0**place) for place, name in enumerate(names)}
    draws["r_g"] = np.full((2 * len(wholes), 4), 0.5)
    found = group_effects(regression, draws.__getitem__, 0.9, True)["mean"].sort_index().loc["g", "p"]
    assert (found - 0.5).to_dict() == pytest.approx(wholes)


def test_a_monotonic_predictor_is_held_at_its_rounded_median():
    rows = conditional.varying(regression_of("y ~ x + mo(m)", CASES / "mo.csv"), "x", {})[1]
    steps = pd.read_csv(CASES / "mo.csv")["m"]
    assert set(rows["m"]) == {round(steps.median())} != {steps.min()}


@pytest.mark.parametrize(
    ("expression", "given", "as_in_r"),
    [
        ("round(x, 1)", [0.15, 0.25, 0.35, 0.45, 0.65, -0.15, 1e300], [0.1, 0.2, 0.3, 0.4, 0.7, -0.1, 1e300]),
        ("round(x)", [0.5, 1.5, -2.5], [0, 2, -2]),
        ("round(x, -2)", [150, 250, 1049], [200, 200, 1000]),
        ("floor(log(x, 10))", [1000, 1e6, 1e15], [3, 6, 15]),
    ],
)
def test_arithmetic_gives_what_r_gives(expression, given, as_in_r):
    scope = Scope(Frame({"x": np.array(given, float)}, range(len(given))))
    assert scope.numbers(parse(expression, "formula")).tolist() == as_in_r


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ (0 + g | x)"])
def test_a_design_too_large_is_refused_before_it_is_built(formula):
    rows = np.arange(30_000)
    table = {"y": rows % 11, "x": rows % 7, "g": [f"g{row % 3000}" for row in rows]}
    tracemalloc.start()
    try:
        with pytest.raises(hyla.InputError, match="columns of 30,000 rows"):
            hyla.FormulaModel(formula, table)
        assert tracemalloc.get_traced_memory()[1] < 5e7
    finally:
        tracemalloc.stop()


def test_an_earlier_run_keeps_the_meaning_that_it_was_made_with(tmp_path):
    """It has NumPy's rounding, 01234 as the group 1234, and <0.1 as a level."""
    folder = shutil.copytree(CASES / "earlier_run", tmp_path / "run")
    earlier, longer = hyla.load(folder)["sigma"].copy(), hyla.resume(folder, draws=20)
    assert np.array_equal(longer["sigma"][:, :10], earlier) and longer["sigma"].shape == (1, 20)
    assert longer.model.stan_data == json.loads((folder / "model" / "data.json").read_text())
    assert [row[0] for row in longer.model.stan_data["X"][:3]] == [0.2, 0.4, 0.6]
    new = longer.predict({"x": [0.15], "conc": ["<0.1"], "zip": ["01234"]}, "mean")
    assert new.draws[..., 0] == pytest.approx(longer.predict(kind="mean").draws[..., 0])
