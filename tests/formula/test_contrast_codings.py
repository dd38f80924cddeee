"""What the coefficients of a factor mean under each coding."""

import numpy as np
import pytest

import hyla
from hyla.formula.data.contrasts import CODINGS

TABLE = {"y": [1.0, 3, 8, 2, 2, 4, 7, 3], "f": list("abcd") * 2, "n": [4, 6, 8, 10] * 2}
MEANS = np.array([1.0, 3, 8, 2])


@pytest.mark.parametrize(
    ("name", "coefficients"),
    [
        ("treatment", [1, 2, 7, 1]),
        ("SAS", [2, -1, 1, 6]),
        ("sum", [3.5, -2.5, -0.5, 4.5]),
        ("sdif", [3.5, 2, 5, -6]),
        ("helmert", [3.5, (3 - 1) / 2, (8 - 2) / 3, (2 - 4) / 4]),
    ],
)
def test_the_coefficients_that_give_some_means(name, coefficients):
    columns = CODINGS[name](tuple("abcd")).values
    assert np.linalg.solve(np.column_stack([np.ones(4), columns]), MEANS) == pytest.approx(coefficients)


@pytest.mark.parametrize("name", ["orthonormal", "poly"])
def test_codings_that_give_all_levels_one_prior(name):
    columns = CODINGS[name](tuple("abcd")).values
    assert columns @ columns.T == pytest.approx(np.eye(4) - 1 / 4)


def test_a_coding_is_kept_with_the_model():
    contrasts = {"f": {"late": [-1, -1, 1, 1]}, "n": "contr.sum"}
    model = hyla.FormulaModel("y ~ f + factor(n)", TABLE, priors="b ~ normal(0, 1)", contrasts=contrasts)
    again = hyla.FormulaModel.from_sources(model.sources())
    assert list(again.priors)[:4] == ["b_flate", "b_factorn1", "b_factorn2", "b_factorn3"]
    assert again.stan_data["X"][3] == [1, -1, -1, -1]
    assert "factor(n): 4, 6, 8, 10 (sum coding)" in again.describe()


@pytest.mark.parametrize(
    ("contrasts", "words"),
    [
        ({"f": "summ"}, "Did you mean 'sum'"),
        ({"g": "sum"}, "no column 'g'"),
        ("sum", "name no column"),
        ({"f": [1, 2, 3, 4]}, "not a coding"),
        ({"f": {"x": [1, 2]}}, "a number for each level"),
        ({"f": {"x": [1, 1, 1, 1]}}, "repeat one another or the intercept"),
    ],
)
def test_bad_codings(contrasts, words):
    with pytest.raises(hyla.InputError, match=words):
        hyla.FormulaModel("y ~ f", TABLE, contrasts=contrasts)
