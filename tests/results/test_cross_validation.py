"""LOO with its refits, K-fold and comparisons, against closed forms."""

import pickle

import numpy as np
import pytest
from results.conjugate import PROGRAM, WITH_GROUPS, G, X, Y, held_out, program, sample

import hyla
from hyla.results import refits

EXACT = held_out(np.arange(24))


def test_a_row_with_a_high_k_is_refitted(either_fit):
    rough, loo = either_fit.loo(refit=False), either_fit.loo()
    last = loo.pointwise.index[-1]
    assert last in rough.unreliable and "Do not trust" in str(rough)
    assert rough.pointwise["elpd_loo"][last] > EXACT[-1] + 0.5
    assert last in loo.refitted and not len(loo.unreliable) and "You can trust" in str(loo)
    assert loo.pointwise["elpd_loo"].to_numpy() == pytest.approx(EXACT, abs=0.2)
    assert loo.elpd == loo.elpd_loo == pytest.approx(EXACT.sum(), abs=0.3)


def test_dear_refits_wait_to_be_asked_for(formula_fit, monkeypatch):
    monkeypatch.setattr(refits, "_CHEAP", 1e6)
    loaded = pickle.loads(pickle.dumps(formula_fit))
    assert "refit=True" in loaded.loo().problems[0]
    assert loaded.loo(refit=True).elpd == formula_fit.loo(refit=True).elpd


def test_k_fold(either_fit):
    kfold = either_fit.kfold(3)
    assert np.bincount(kfold.folds).tolist() == [0, 8, 8, 8]
    assert kfold.pointwise["elpd_kfold"].to_numpy()[:-1] == pytest.approx(
        held_out(kfold.folds)[:-1], abs=0.15
    )


def test_a_group_that_is_left_out_is_predicted_as_a_new_one(multilevel_fit):
    kfold = multilevel_fit.kfold(3, group="g")
    assert all(len(set(kfold.folds[group == G])) == 1 for group in range(6))
    exact = held_out(kfold.folds, WITH_GROUPS)
    assert kfold.pointwise["elpd_kfold"].to_numpy()[:-1] == pytest.approx(exact[:-1], abs=0.15)


def test_a_column_that_the_formula_does_not_use_makes_the_folds(formula_fit):
    folds = formula_fit.kfold(2, group="g").folds
    assert (folds.reshape(6, 4) == folds[::4, None]).all()
    with pytest.raises(hyla.InputError, match="keeps no column 'g'"):
        pickle.loads(pickle.dumps(formula_fit)).kfold(2, group="g")


def test_a_matrix_of_log_likelihoods_among_the_transformed_parameters():
    head = PROGRAM[: PROGRAM.index("model {")]
    fit = program(
        head
        + """transformed parameters { matrix[6, 4] log_lik;
          for (n in 1:N) log_lik[g[n] + 1, (n - 1) % 4 + 1] = normal_lpdf(y[n] | a + b * x[n], 1); }
        model { a ~ normal(0, 2); b ~ normal(0, 2); target += sum(log_lik); }"""
    )
    assert fit.loo().pointwise["elpd_loo"]["[6,4]"] == pytest.approx(EXACT[-1], abs=0.2)


def test_a_log_lik_that_is_not_the_likelihood_is_not_refitted():
    fit = program(PROGRAM.replace("y[n] | mu[n], 1", "y[n] | mu[n], 0.5"))
    assert "does not add up to the likelihood" in fit.loo().problems[-1]
    with pytest.raises(hyla.InputError, match="does not add up to the likelihood"):
        fit.kfold(2)


@pytest.mark.slow
def test_a_refit_that_loses_a_coefficient_is_not_trusted():
    table = {"y": Y[:12], "f": ["a"] * 11 + ["b"]}
    loo = sample(hyla.FormulaModel("y ~ 0 + f", table, priors={"sigma": "constant(1)"})).loo()
    assert loo.unreliable.tolist() == [11]
    assert "Without row 11, the model could not be fitted well" in loo.problems[0]


def test_a_row_far_beyond_any_refit_is_not_trusted():
    loo = sample(hyla.FormulaModel("y ~ 1", {"y": [*Y[:8], 60]}, priors={"sigma": "constant(1)"})).loo()
    assert 8 in loo.unreliable and "only a rough density" in loo.problems[0]


def test_another_programs_files_have_loo_but_no_refits(program_fit, tmp_path):
    loo = hyla.load(*program_fit.to_cmdstan(tmp_path)).loo()
    assert loo.elpd == pytest.approx(program_fit.loo(refit=False).elpd, abs=1e-3)
    assert "cannot be refitted" in loo.problems[0]


def test_a_formula_is_compared_with_a_program(formula_fit, program_fit):
    table = hyla.compare(formula=formula_fit, program=program_fit)
    assert table["elpd_diff"].min() == pytest.approx(0, abs=0.4)
    assert "cannot tell" in table.attrs["conclusion"]
    rough = hyla.compare(formula_fit.loo(refit=False), program_fit.loo())
    assert "Do not trust this comparison" in rough.attrs["conclusion"]
    other = sample(hyla.StanModel(code=PROGRAM, data={"N": 24, "x": X, "y": 2 * Y, "g": G}), draws=50)
    with pytest.raises(hyla.InputError, match="different responses"):
        hyla.compare(formula_fit, other)


def test_scores_must_be_of_one_kind_and_on_the_same_folds(formula_fit):
    halves, others = formula_fit.kfold(folds=np.arange(24) % 2), formula_fit.kfold(2)
    with pytest.raises(hyla.InputError, match="different folds"):
        hyla.compare(halves, others)
    with pytest.raises(hyla.InputError, match="by loo and by kfold"):
        hyla.compare(halves, formula_fit.loo())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 1}, "k=1 is out of range"),
        ({"k": 25}, "only 24 rows for 25 folds"),
        ({"k": 7, "group": G}, "only 6 groups for 7 folds"),
        ({"group": "site"}, "table has no column 'site'"),
        ({"group": [1, 2]}, "2 values for the 24 rows"),
        ({"folds": G, "k": 3}, "nothing to decide"),
        ({"folds": [1] * 24}, "only 1 group for 2 folds"),
    ],
)
def test_bad_folds(formula_fit, options, words):
    with pytest.raises(hyla.InputError, match=words):
        formula_fit.kfold(**options)


def test_a_program_without_log_lik_is_told_what_to_add():
    with pytest.raises(hyla.InputError, match=r"write log_lik\[n\] ="):
        program(PROGRAM.partition("generated")[0], draws=50).loo()
