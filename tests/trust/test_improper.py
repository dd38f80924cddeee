"""Improper and separated posteriors are stopped early, with their cause."""

import numpy as np
import pytest
from scipy.optimize import linprog

import hyla
from hyla.formula.separation import separating_direction

RANDOM = np.random.default_rng(1)
X, W, F = RANDOM.normal(size=60), RANDOM.normal(size=60), np.repeat(list("abc"), 20)
COINS, COUNTS = RANDOM.integers(0, 2, 60), RANDOM.poisson(3, 60)


def is_separated_by_linear_programming(rising, fixed):
    limits = {"A_eq": fixed, "b_eq": np.zeros(len(fixed))} if len(fixed) else {}
    return -linprog(-rising.sum(0), -rising, np.zeros(len(rising)), bounds=(-1, 1), **limits).fun > 1e-7


def test_separation_agrees_with_linear_programming():
    random, found = np.random.default_rng(1), []
    for case in range(150):
        rows, columns = random.integers(6, 40), random.integers(1, 5)
        values = random.normal(size=(rows, columns)) if case % 2 else random.integers(0, 2, (rows, columns))
        design = np.column_stack([np.ones(rows), values * 10.0 ** random.integers(-2, 3, columns)])
        signs = np.where(values @ random.normal(0, 3, columns) + random.logistic(size=rows) > 0, 1, -1)
        is_fixed = (signs > 0) & (case % 3 == 0)
        rising, fixed = (signs[:, None] * design)[~is_fixed], design[is_fixed]
        found.append(separating_direction(rising, fixed) is not None)
        assert found[-1] == is_separated_by_linear_programming(rising, fixed), case
    assert 30 < sum(found) < 120


@pytest.mark.parametrize(
    ("formula", "family", "y", "cause", "coefficients"),
    [
        ("y ~ w + x", "bernoulli", X > 0.3, "x separates y", "b_x"),
        ("y ~ x + w + f", "bernoulli", X + W > 0, "x, w separate y", "b_x, b_w"),
        ("y ~ x + f", "bernoulli", COINS * (F != "c"), "f separates y", "b_fc"),
        ("y | trials(3) ~ f", "binomial", np.where(F == "b", 3, COINS), "f separates y", "b_fb"),
        ("y ~ x + f", "poisson", COUNTS * (F != "b"), "f separates y", "b_fb"),
        ("y ~ x + w", "cumulative", np.digitize(X, [-0.5, 0.5]) + 1, "x separates y", "b_x"),
        (
            "y ~ x",
            "categorical",
            np.where(X > 0.8, "C", np.where(COINS, "A", "B")),
            "x separates y",
            "b_muC_x",
        ),
        (
            "bf(y ~ x, hu ~ f)",
            "hurdle_poisson",
            np.where(F == "b", 1, COINS) * (COUNTS + 1),
            "f sep",
            "b_hu_fb",
        ),
        ("y | cens(k) ~ f", "weibull", np.exp(W), "f separates y", "b_fc"),
        ("y ~ x", "bernoulli", 0 * COINS, "Some outcome of y never occurs", "b_x"),
    ],
)
def test_separation_names_the_predictor_in_every_family(formula, family, y, cause, coefficients):
    table = {"x": X, "w": W, "f": F, "k": np.where(F == "c", 1, COINS), "y": y}
    [problem], notes = hyla.FormulaModel(formula, table, family).known_problems(prior_only=False)
    assert problem.cause.startswith(cause)
    assert f"bounds {coefficients}," in problem.cause + ","
    assert not notes


def test_data_that_overlap_a_little_are_not_separated():
    model = hyla.FormulaModel("y ~ x", {"x": X, "y": X + 0.15 * W > 0}, "bernoulli")
    assert model.known_problems(prior_only=False) == ([], [])


@pytest.mark.parametrize(("file", "cause"), [("sep.csv", "Only the prior"), ("sep_improper.csv", "improper")])
def test_a_separated_run_stops_early_and_its_remedy_works(shared, file, cause):
    path = shared / "cases/trust" / file
    fit = hyla.sample(hyla.FormulaModel("y ~ x", path, "bernoulli"), seed=1)
    [problem] = fit.verdict.problems
    assert "x separates y" in problem and cause in problem
    assert fit["b_x"].shape[1] == 1000
    assert fit.verdict.advice == 'Give b a prior, such as priors="b ~ normal(0, 2.5)".'
    mended = hyla.sample(hyla.FormulaModel("y ~ x", path, "bernoulli", priors="b ~ normal(0, 2.5)"), seed=1)
    assert mended.verdict.converged
    assert "only the prior bounds b_x" in mended.verdict.notes[0]


def stan(parameters, model):
    code = f"data {{ vector[60] x; array[60] int y; }} parameters {{ {parameters} }} model {{ {model} }}"
    return hyla.StanModel(code=code, data={"x": X, "y": 1 * (X > 0.3)})


@pytest.mark.parametrize(
    ("parameters", "model", "names"),
    [
        ("real a; real b;", "a ~ std_normal();", "b"),
        ("real a; real b;", "y ~ bernoulli_logit(a + b * x);", "a and b"),
        ("real a; real<lower=1> nu;", "x ~ student_t(nu, a, 1);", "nu"),
    ],
)
def test_an_improper_program_is_named_and_never_told_to_run_longer(parameters, model, names):
    fit = hyla.sample(stan(parameters, model), chains=2, max_treedepth=6, seed=1)
    assert fit["a"].shape[1] == 1000
    assert str(fit.verdict).splitlines() == [
        "Do not trust this run yet. Give every parameter a proper prior.",
        f"- The posterior is improper, or too wide to sample, as its density does not fall off in {names}.",
    ]


def test_a_very_wide_prior_is_proper():
    assert hyla.sample(
        stan("real a; real b;", "b ~ normal(0, 1e6); x ~ normal(a, 1);"), seed=1
    ).verdict.converged
