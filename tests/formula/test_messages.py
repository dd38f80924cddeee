"""Each mistake, and each part of brms that Hyla lacks, gets one message that names it."""

import numpy as np
import pytest

import hyla

RANDOM = np.random.default_rng(1)
TABLE = {
    "y": RANDOM.normal(size=30),
    "x": np.arange(30.0),
    "k": np.arange(30) % 4,
    "g": list("abc") * 10,
    "same": ["a"] * 30,
    "none": [None] * 30,
}


def message(*arguments, **options):
    with pytest.raises(hyla.InputError) as caught:
        hyla.FormulaModel(arguments[0], TABLE, *arguments[1:], **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y = x", "a ~"),
        ("y ~ x +", "a name or a number is missing"),
        ("y ~ (1 | g", "not closed"),
        ("y ~ body mass", "backquotes"),
        ("y ~ d$x", "without its table"),
        ("y ~ __import__('os')", "cannot stand here"),
        ("y ~ open('file')", "no open()"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nest"),
        ("y ~ xx + . - kk", "no column"),
        ("y ~ x^2", "I(x^2)"),
        ("y ~ log(x)", "Row 0: log(x) is infinite"),
        ("y ~ log(g)", "holds categories"),
        ("y ~ I(g == 'd')", 'g is never "d"'),
        ("y ~ x + I(2 * x)", "cannot determine b_I2MUx"),
        ("y ~ pi", "no column 'pi'"),
        ("y ~ I(x / max(x, k))", "pmax"),
        ("y ~ x - offset(k)", "offset(-x)"),
        ("y ~ s(g, bs = 're')", "(1 | group)"),
        ("bf(y ~ a * x + (1 | k), a ~ 1, nl = TRUE)", "a ~ 1 + (1 | k)"),
        ("y ~ same", "in every row"),
        ("y ~ none", "No row has all its values (30 in none)"),
        ("y ~ mo(g)", "--ordered g="),
        ("y ~ mo(ordered(g))", "order of the alphabet"),
        ("y ~ s(k)", "Give k from 3 to 4"),
        ("y ~ s(x, bs = 'cc')", "lacks the basis"),
        ("y ~ s(x):g", "by = f"),
        ("y ~ gp(x)", "lacks brms's gp()"),
        ("y ~ (1 | mm(g, k))", "multi-membership"),
        ("y ~ (1 | gr(g, by = k))", "no argument 'by'"),
        ("y ~ (1 | gr(g, cov = A))", "--data2 A=FILE"),
        ("y ~ (1 | g) + (x | g)", "Intercept varies by g twice"),
        ("y ~ (mo(k) | g)", "cannot vary by group"),
        ("y | mi() ~ x", "lacks brms's mi()"),
        ("y | trials(k) ~ x", "does not take trials()"),
        ("y | cens(g) ~ x", "does not say how a row is censored"),
        ("y | trunc(lb = 0) ~ x", "outside trunc(lb = 0)"),
        ("mvbind(y, x) ~ g", "several responses"),
        ("bf(y ~ x) + bf(k ~ x)", "several responses"),
        ("bf(y ~ x, shape ~ x)", "no parameter shape"),
        ("bf(y ~ a * x, a ~ 1)", "no column 'a'"),
        ("bf(y ~ x, sigma = -1)", "cannot be -1"),
        ("bf(y ~ a * x, nlf(a ~ b), nlf(b ~ a), nl = TRUE)", "through itself"),
    ],
)
def test_formulas(formula, words):
    assert words in message(formula)


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ x", "poison", "Did you mean 'poisson'"),
        ("y ~ x", "wiener()", "lacks brms's family wiener"),
        ("k ~ x", "poisson(link = logit)", "no link 'logit'"),
        ("y ~ x", "poisson", "not a count"),
        ("x ~ k", "Gamma", "hurdle_gamma"),
        ("k ~ x", "binomial", "trials(total)"),
        ("x | trials(k) ~ 1", "binomial", "x is 4, of only 0 trials"),
        ("k ~ x", "bernoulli", "needs two"),
        ("k ~ x", "cumulative", "numbered from 1"),
        ("g ~ x", "cumulative", "--ordered g="),
        ("bf(k ~ x, family = poisson)", "gaussian", "names one family"),
    ],
)
def test_families(formula, family, words):
    assert words in message(formula, family)


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        ("x ~ normal(0, 1)", "Did you mean 'b_x'? These can have priors: b_x, b, Intercept, sigma."),
        ("prior(normal(0, 1), class = sd)", "class = sd matches no parameter"),
        ("b_Intercept ~ normal(0, 1)", "0 + Intercept"),
        ("prior(normal(0, 1), coef = Intercept)", "every predictor is at its mean"),
        ("normal(0, 1)", "which parameter"),
        ("b ~ normal(0, -1)", "Argument 2"),
        ("b ~ normal(0, 0,5)", "decimal points"),
        ("b ~ normal(0, tau)", "tau is not a number"),
        ("b ~ horseshoe(1)", "lacks brms's horseshoe"),
        ("b ~ lkj(2)", "cannot be the prior"),
        ("sigma ~ uniform(-2, -1)", "no mass"),
        (["b ~ normal(0, 1)", "prior(normal(0, 2))"], "two priors"),
    ],
)
def test_priors(prior, words):
    assert words in message("y ~ x", None, prior)


def test_levels_and_matrices():
    assert "no level 'A'" in message("y ~ g", factors={"g": ["A"]})
    assert "'c' is not in the order" in message("y ~ mo(g)", ordered={"g": ["b", "a"]})
    assert "does not use the matrix A" in message("y ~ g", data2={"A": np.eye(3)})
    assert "not positive definite" in message("y ~ (1 | gr(g, cov = A))", data2={"A": np.ones((3, 3))})


def test_compare_has_no_options():
    with pytest.raises(hyla.InputError, match="compare has no option 'prob', and a float is not a fit"):
        hyla.compare(prob=0.9)
