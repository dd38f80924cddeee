"""The columns of R's model.matrix, under brms's names."""

import numpy as np
import pytest

import hyla
from hyla.formula.data.columns import collated
from hyla.formula.data.functions import r_round
from hyla.formula.parsing.syntax import parse

RANDOM = np.random.default_rng(1)
TABLE = {name: RANDOM.uniform(1, 2, 60) for name in ("y", "x", "z", "body mass")} | {
    "f": list("uvw") * 20,
    "l": [True, False] * 30,
    "h": RANDOM.integers(1, 3, 60),
}


@pytest.mark.parametrize(
    ("side", "columns"),
    [
        ("x * f", "Intercept x fv fw x:fv x:fw"),
        ("z:x + x", "Intercept x x:z"),
        ("0 + f + l", "fu fv fw lTRUE"),
        ("-1 + x:f + l", "lFALSE lTRUE x:fu x:fv x:fw"),
        ("0 + f + Intercept", "fv fw Intercept"),
        ("relevel(factor(h), ref = 2) + I(h %in% 2:3)", "Intercept relevelfactorhrefEQ21 Ih%in%2:3TRUE"),
        ("scale(x, scale = 2 * sd(x)) + poly(z, 1)", "Intercept scalexscaleEQ2MUsdx polyz1"),
        ("f / x", "Intercept fv fw fu:x fv:x fw:x"),
        ("(x + z + l)^2 - x:l", "Intercept x z lTRUE x:z z:lTRUE"),
        (". - f - l", "Intercept x z bodymass h"),
        ("log(`body mass`) + I(x > 1.5)", "Intercept logbodymass Ix>1.5TRUE"),
        ("poly(z, 2, raw = TRUE) + factor(h)", "Intercept polyz2rawEQTRUE1 polyz2rawEQTRUE2 factorh2"),
        ('relevel(f, ref = "w")', "Intercept relevelfrefEQwu relevelfrefEQwv"),
    ],
)
def test_columns(side, columns):
    labels = hyla.FormulaModel(f"y ~ {side}", TABLE, priors="b ~ normal(0, 1)").sections[
        "Regression Coefficients"
    ]
    assert list(labels.values()) == columns.split()


@pytest.mark.parametrize(
    "text", ["-x^2", "a + b * c:d", "(a + b)/c", 'f(x, k = "a")', "`a b` %in% c(1, 2.5)"]
)
def test_expressions_are_written_as_they_were_read(text):
    assert str(parse(text, "formula")) == text


def test_arithmetic_has_rs_precedence():
    model = hyla.FormulaModel("y ~ I(-x^2 + 2^-z^2 * 7 %% 4 / 2)", TABLE)
    assert np.ravel(model.stan_data["X"]) == pytest.approx(-(TABLE["x"] ** 2) + 2 ** -(TABLE["z"] ** 2) * 1.5)


def test_levels_are_sorted_as_r_sorts_them():
    ordered = ["_x", "10", "2", "a", "A", "água", "AN", "b", "B", "GN", "other", "PKD"]
    assert sorted(sorted(ordered), key=collated) == ordered


def test_halves_are_rounded_as_r_rounds_them():
    by_r = {0.15: 0.1, 0.25: 0.2, 0.35: 0.3, 0.45: 0.4, 0.55: 0.6, 0.65: 0.7, -1.25: -1.2}
    assert r_round(np.array(list(by_r)), 1).tolist() == list(by_r.values())


def test_a_long_sum_does_not_nest():
    table = {f"x{k}": RANDOM.normal(size=1200) for k in range(1101)}
    assert len(hyla.FormulaModel("x0 ~ " + " + ".join(list(table)[1:]), table).priors) == 1102
