"""Against long runs of the programs that brms 2.23 wrote."""

import json
import math

import numpy as np
import pytest
from scipy import stats

import hyla
from hyla.posterior.diagnostics.convergence import mcse_mean, mcse_sd

NAMES = """airquality_gamma_na cbpp epilepsy_negbinomial epilepsy_poisson heights heights_default howell
    infert_bernoulli inhaler_cumulative kidney_lognormal_cens pastes_nested sleepstudy sleepstudy_sigma
    stackloss_student swiss_beta warpbreaks_factors"""
KEYS = ("class", "coef", "group", "dpar", "nlpar", "prior")


@pytest.fixture(scope="module", params=NAMES.split())
def case(request, shared):
    reference = json.loads((shared / f"stan/reference/brms/{request.param}.json").read_text())
    data, factors = shared / "stan" / reference["data"], reference["as_factor"]
    model = hyla.FormulaModel(
        reference["formula"], data, reference["family"], reference["user_prior"], factors=factors
    )
    return reference, model


def test_the_design_is_brms(case):
    reference, model = case
    data = model.stan_data
    assert data["N"] == reference["n_used"]
    for matrix, design in reference["design"].items():
        means = dict(zip(design["columns"], design["column_means"], strict=True))
        means.pop("Intercept", None)
        prefix = matrix.replace("X", "b") + "_"
        assert [
            name for name in model.priors if name.removeprefix(prefix) in means and name.startswith(prefix)
        ] == [prefix + name for name in means]
        assert np.mean(data.get(matrix, [[]]), 0) == pytest.approx(list(means.values()), rel=1e-6, abs=1e-8)


def test_the_table_of_default_priors_is_brms(case):
    reference, model = case
    wanted = {tuple(row[key] for key in KEYS) for row in reference["default_prior"]}
    assert {(*row.slot[:-1], row.default) for row in model._priors.rows.values()} == wanted


def test_the_names_and_the_posterior_are_brms(case):
    reference, model = case
    fit = hyla.sample(model, seed=1)
    assert list(fit.summary().index) == reference["variables"]
    assert fit.verdict.converged, fit.verdict.problems
    # A right sampler fails one of these in a thousand runs of all the models.
    errors = stats.norm.isf(1e-3 / 16 / (4 * len(reference["posterior"])))
    for name, wanted in reference["posterior"].items():
        draws = fit[name]
        if not wanted["sd"]:
            assert (draws == wanted["mean"]).all()
            continue
        assert abs(draws.mean() - wanted["mean"]) < errors * math.hypot(
            mcse_mean(draws), wanted["mcse_mean"]
        ), name
        assert abs(draws.std() - wanted["sd"]) < errors * math.hypot(mcse_sd(draws), wanted["mcse_sd"]), name


@pytest.mark.parametrize("seed", range(2, 7))
def test_chains_find_the_gamma_model_on_which_stans_starts_stick(shared, seed):
    formula, family = "Ozone ~ Solar.R + Wind + Temp", 'Gamma(link = "log")'
    fit = hyla.sample(hyla.FormulaModel(formula, shared / "stan/data/airquality.csv", family), seed=seed)
    assert fit.verdict.converged
    assert "111 rows; 42 more dropped for missing values (37 in Ozone, 7 in Solar.R)" in str(fit)
