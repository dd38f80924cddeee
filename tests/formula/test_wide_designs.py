"""Factors with many levels, and rows that are sorted by group, give the density that NumPy gives."""

import numpy as np
import pytest
from helpers import finite_differences
from scipy import stats

import hyla

RANDOM = np.random.default_rng(1)
LEVELS, X = np.arange(400) // 10, RANDOM.normal(size=400)
TABLE = {"f": [f"l{each:02}" for each in LEVELS], "x": X, "y": RANDOM.poisson(2, 400)}


@pytest.mark.parametrize("has_intercept", [True, False])
def test_a_design_that_is_stored_by_its_nonzeros(has_intercept):
    formula = "y ~ x + f" if has_intercept else "y ~ 0 + x + f"
    written = hyla.FormulaModel(
        formula, TABLE, "poisson", {"Intercept": "normal(0, 2)"} if has_intercept else None
    )
    assert np.shape(written.stan_data["X"]) == (2, 400)
    model = hyla.StanModel(code=written.stan_code, data=written.stan_data)
    design = np.column_stack([X, np.eye(40)[LEVELS][:, has_intercept:]])

    def exact(position):
        values = model.constrain(position)
        predictor = design @ values["b"]
        if not has_intercept:
            return stats.poisson.logpmf(TABLE["y"], np.exp(predictor)).sum()
        rates = np.exp(values["Intercept"] + predictor - predictor.mean())
        return stats.poisson.logpmf(TABLE["y"], rates).sum() + stats.norm.logpdf(values["Intercept"], 0, 2)

    position = RANDOM.uniform(-0.5, 0.5, model.dimension)
    value, gradient = model.log_density_gradient(position)
    assert value == pytest.approx(exact(position))
    assert gradient == pytest.approx(finite_differences(exact, position), abs=1e-5)
