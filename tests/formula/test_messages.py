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
        ("bf(y ~ a * x + (1 | k), a ~ 1, nl = TRUE)", "a ~ 1 + (1 | k)"),
        ("y ~ same", "in every row"),
        ("y ~ none", "No row has all its values (30 in none)"),
        ("y ~ mo(g)", "--ordered g="),
        ("y ~ mo(ordered(g))", "order of the alphabet"),
        ("y ~ s(k)", "Give k from 3 to 4"),
        ("y ~ s(x, bs = 'ts')", "lacks the basis"),
        ("y ~ s(x):g", "by = f"),
        ("y ~ te(x, k)", "lacks brms's te()"),
        ("y ~ sar(W)", "lacks brms's sar()"),
        ("y ~ s(x, fx = TRUE)", "no argument 'fx'"),
        ("y ~ s(x, m = 1)", "takes no m"),
        ("y ~ s(x, k, bs = 'fs')", "needs one factor"),
        ("y ~ t2(x, k, full = TRUE)", "no argument 'full'"),
        ("y ~ ns(x, df = 3, knots = c(1, 2, 3))", "either df"),
        ("y ~ gp(x, cov = 'matern')", "no kernel 'matern'"),
        ("y ~ gp(x, c = 2)", "Give k too"),
        ("y ~ gp(x, k = 5, c = 0.2)", "too small"),
        ("y ~ ar(k)", "has the same k"),
        ("y ~ ar(g, x)", "--ordered g="),
        ("y ~ ar(x) + ma(x)", "use arma()"),
        ("y ~ ar(x, p = 2, cov = TRUE)", "at most 1"),
        ("y ~ unstr(x)", "both the times and the series"),
        ("bf(y ~ 1, sigma ~ ar(x))", "formula of sigma"),
        ("y | weights(x) ~ cosy(x, g)", "cannot be used with weights()"),
        ("y ~ car(W)", "where each row is"),
        ("y ~ car(W, gr = g)", "--data2 W=FILE"),
        ("y ~ cs(x)", "ordinal family"),
        ("y ~ me(x, k)", "k is 0"),
        ("y ~ me(x, 1, gr = g)", "x varies within a"),
        ("y ~ mi(x)", "bf(x | mi() ~ 1)"),
        ("bf(y ~ x) + set_mecor(FALSE)", "me() terms"),
        ("y ~ (1 | mm(g, k, by = x))", "By name, it takes weights"),
        ("y ~ (1 | mm(g))", "two or more groups"),
        ("y ~ (mmc(x, k) | g)", "for each group of an mm()"),
        ("y ~ mmc(x, k)", "part of a group term"),
        ("y ~ (1 | gr(g, by = k))", "has two values of k"),
        ("y ~ (1 | gr(g, pw = k))", "no argument 'pw'"),
        ("y ~ (1 | gr(g, cov = A))", "--data2 A=FILE"),
        ("y ~ (1 | g) + (x | g)", "Intercept varies by g twice"),
        ("y ~ (s(x) | g)", "cannot vary by group"),
        ("y ~ (mo(k) | g)", "mo(k) + (mo(k) | g)"),
        ("y | vint(k) ~ x", "lacks brms's vint()"),
        ("y | subset(k) ~ x", "TRUE or FALSE"),
        ("y | trials(k) ~ x", "does not take trials()"),
        ("y | cens(g) ~ x", "does not say how a row is censored"),
        ("y | trunc(lb = 0) ~ x", "outside trunc(lb = 0)"),
        ("cbind(y, x) ~ g", "mvbind()"),
        ("mvbind(y, x) ~ g + set_rescor(TRUE)", "Put each formula in bf()"),
        ("bf(y ~ x) + set_rescor(TRUE)", "several responses"),
        ("bf(y ~ x) + bf(y ~ k)", "both named y"),
        ("bf(y ~ x) + bf(k ~ x) + poisson()", "not clear which response"),
        ("bf(y ~ x) + bf(k ~ x) + lf(sigma ~ x, resp = z)", "no response z"),
        ("bf(y ~ x) + bf(k ~ x, family = poisson) + set_rescor(TRUE)", "all responses are gaussian"),
        ("bf(y ~ x) + bf(k | weights(x) ~ x)", "the same weights()"),
        ("bf(y | trunc(ub = 9) ~ x) + bf(k ~ x)", "set_rescor(FALSE)"),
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
        ("y ~ x", "frechet()", "lacks brms's family frechet"),
        ("exp(y) ~ x", "wiener()", "dec(choice)"),
        ("exp(y) | dec(g) ~ x", "wiener()", "which boundary"),
        ("bf(y ~ 1, quantile = 1)", "asym_laplace", "cannot be 1"),
        ("x ~ 1", "von_mises", "between -3.14159 and 3.14159"),
        ("k ~ x", "dirichlet", "cbind(a, b, c)"),
        ("cbind(a = k + 1, b = x + 1) ~ 1", "dirichlet", "sums to 2, not 1"),
        ("cbind(k, x) | trials(50) ~ 1", "multinomial", "has 0 of 50 trials"),
        ("k + 1 | thres(2) ~ x", "sratio", "2 thresholds do not suit"),
        ("k + 1 ~ x + cs(x)", "acat", "both inside cs() and outside"),
        ("k ~ ma(x)", "poisson", "cov = TRUE"),
        ("k | mi() ~ x", "poisson", "does not take mi()"),
        ("y ~ x", "mixture(gaussian)", "has 1 components"),
        ("k ~ x", "mixture(gaussian, poisson)", "probabilities with densities"),
        ("k ~ x", "mixture(cumulative, cumulative)", "cannot be part of a mixture"),
        ("y ~ 0 + g", "mixture(gaussian, gaussian)", 'order = "none"'),
        ("bf(y ~ 1, theta1 ~ x, theta2 ~ x)", "mixture(gaussian, gaussian)", "all but one"),
        ("bf(y ~ x, mu1 ~ 1, mu2 ~ k)", "mixture(gaussian, gaussian)", "would not be used"),
        ("bf(y ~ x) + bf(k ~ x)", "list(gaussian, poisson, poisson)", "3 families"),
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
        ("b ~ lasso(1)", "lacks the lasso"),
        ("b ~ horseshoe(0)", "df is out of range"),
        ("b ~ R2D2(cons_D2 = c(1, 2))", "for 1 coefficients"),
        ("sigma ~ horseshoe()", "Give it to the class b"),
        (["b ~ horseshoe()", "b_x ~ normal(0, 1)"], "no prior of its own"),
        ("prior(normal(0, 1), resp = y)", "one response"),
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
    for knots in ([0, 5], {"x": "wide"}, {"x": [5, 0]}):
        assert "numbers that rise" in message("y ~ s(x, bs = 'cc')", knots=knots)
    assert "does not use the matrix A" in message("y ~ g", data2={"A": np.eye(3)})
    assert "not positive definite" in message("y ~ (1 | gr(g, cov = A))", data2={"A": np.ones((3, 3))})


def test_compare_has_no_options():
    with pytest.raises(hyla.InputError, match="compare has no option 'prob', and a float is not a fit"):
        hyla.compare(prob=0.9)
