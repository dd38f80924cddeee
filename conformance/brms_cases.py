"""The models on which Hyla is compared with brms, and a simulated table that suits them all."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

import hyla

Case: TypeAlias = tuple[str, str, str]  # A case is a formula, a family and priors.

ORDER = ["low", "mid", "high", "top"]
_ROWS, _GROUPS = 150, list("abcde")

_TERMS = """x * f | 0 + f | f - 1 + x | 0 + Intercept + x + f | f:x | f/x | x %in% f + f | (x + z + f)^2
    | x * z * l - x:z | z:x + x | 0 + x:f + g | f * l | o + x | o:x | scale(x) + I(z^2) | poly(x, 3)
    | poly(z, 2, raw = TRUE):l | log(w) + sqrt(w) + log(k + 1, base = 2) | factor(m) | I(x > 0) * z
    | x + offset(log(w)) | relevel(factor(f), ref = "v") | ifelse(l, x, 0) | gap + scale(x) | I(x - mean(x))
    | mo(m) | mo(o) * x | mo(m) * l | mo(m):mo(o) | s(x) | z + s(x, k = 5)
    | f + s(x, by = f, k = 6) | s(x, by = w, k = 5)"""
_GROUP_TERMS = [
    "x + (1 | g)",
    "(x + z | g)",
    "(x || g) + (1 | m)",
    "(0 + f | g)",
    "(1 | g/f)",
    "(1 | g:m)",
    "(1 | g) + (0 + x | g)",
    "(1 | gr(g, cov = A))",
    "(x | gr(g, cov = A))",
    "(x | gr(g, cor = FALSE))",
]
_RESPONSES = {
    "y": "gaussian student skew_normal",
    "w": "lognormal Gamma weibull exponential",
    "p": "Beta",
    "k": "poisson negbinomial geometric zero_inflated_poisson zero_inflated_negbinomial hurdle_poisson "
    "hurdle_negbinomial",
    "k | trials(n)": "binomial beta_binomial zero_inflated_binomial zero_inflated_beta_binomial",
    "w0": "hurdle_gamma hurdle_lognormal",
    "p0": "zero_inflated_beta",
}
_LINKS = {
    ("w", "gaussian"): "log inverse softplus",
    ("w", "Gamma"): "log identity",
    ("k", "poisson"): "identity sqrt softplus squareplus",
    ("l", "bernoulli"): "logit probit probit_approx cloglog cauchit",
    ("o", "cumulative"): "logit probit cloglog cauchit",
}
_OTHERS = [
    ("f ~ x + (1 | g)", "categorical()"),
    ("f ~ x", 'categorical(refcat = "v")'),
    ("bf(m ~ x, disc ~ 0 + z)", "cumulative()"),
    ("bf(m ~ x, disc ~ z)", 'cumulative("probit")'),
    ("bf(m ~ x) + lf(disc ~ 0 + f, cmc = FALSE)", "cumulative()"),
    ("p01 ~ x", "zero_one_inflated_beta()"),
    ("bf(p01 ~ x, phi ~ z, zoi ~ x, coi ~ 1)", "zero_one_inflated_beta()"),
    ("bf(y ~ x + (1 | i | g), sigma ~ z + (x | i | g))", "gaussian()"),
    ("bf(y ~ x, nu ~ z, sigma ~ s(x, k = 5))", "student()"),
    ("bf(y ~ x, nu = 4)", "student()"),
    ("bf(y ~ x, center = FALSE)", "gaussian()"),
    ("bf(y ~ x, alpha ~ z)", "skew_normal()"),
    ("bf(k ~ x + offset(log(w)), zi ~ z, shape ~ x)", "zero_inflated_negbinomial()"),
    ("bf(w0 ~ x, hu ~ z)", "hurdle_gamma()"),
    ("y | se(w) ~ x", "gaussian()"),
    ("y | se(w, sigma = TRUE) ~ x", "student()"),
    ("y | trunc(lb = floor) ~ x", "gaussian()"),
    ("y | cens(c4, end) ~ x", "gaussian()"),
]
_NONLINEAR = "c(prior(normal(1, 2), nlpar = a), prior(normal(0, 1), nlpar = b))"
_WITH_PRIORS = [
    ("bf(y ~ a * exp(-b * w) + x^2 / 2, a ~ f + (1 | g), b ~ 1, nl = TRUE)", _NONLINEAR),
    ("bf(y ~ a, nl = TRUE) + lf(a + b ~ z) + nlf(sigma ~ b * x)", _NONLINEAR),
    ("y ~ x + z", "prior(normal(0, 1), class = b) + prior(cauchy(1, 2), coef = z)"),
    ("y ~ x + z", 'set_prior("normal(0, 3)", lb = 0, ub = 2)'),
    ("y ~ x + z", "prior(constant(0.5), coef = x)"),
    (
        "y ~ x",
        "c(prior(constant(2), class = sigma), prior(uniform(-9, 9), class = Intercept, lb = -9, ub = 9))",
    ),
    ("y ~ (x | g)", "c(prior(lkj(3), class = cor), prior(exponential(2), class = sd, group = g, coef = x))"),
    # A surface has two linear columns, which mgcv mixes arbitrarily.
    ("y ~ s(x, z, k = 12)", "prior(constant(0), class = b)"),
    ("y ~ mo(m)", "prior(dirichlet(c(3, 2, 1)), class = simo, coef = mom1)"),
    ("bf(y ~ 1, sigma ~ x)", "prior(normal(0, 0.5), dpar = sigma)"),
]


# Each line is a formula, then any family, then any priors. Some avoid a slip in brms 2.23.0:
# - It normalises a half-Student prior too few times under gr(by = ) and t2(), so those have other priors.
# - Its inverse Gaussian has a wrong distribution function, so that family is neither censored nor truncated.
# - It counts each row N times if a censored shifted_lognormal has a formula for ndt.
FURTHER = """
bf(mvbind(y, w) ~ x + (1 | p | g)) + set_rescor(TRUE)
bf(mvbind(y, w, z) ~ f)
bf(y ~ x + (x | i | g), sigma ~ z) + bf(log(w) ~ f + (1 | i | g)) + set_rescor(TRUE) ; student()
bf(y | weights(w) + se(p, sigma = TRUE) ~ x) + bf(z | weights(w) ~ 1) + set_rescor(TRUE)
bf(y ~ x + (1 | i | g)) + bf(k ~ mo(m) + (1 | i | g), zi ~ x, family = zero_inflated_poisson())
bf(y ~ s(x, k = 5)) + bf(o ~ z, family = cumulative()) + bf(f ~ x, family = categorical())
mvbf(y | cens(c3) ~ x, w ~ 1, rescor = FALSE)
bf(y | subset(l) ~ x + (1 | i | g)) + bf(gap | subset(seen) ~ f + (1 | i | g)) + set_rescor(FALSE)
bf(y ~ a * x, a ~ f, nl = TRUE) + bf(w ~ x) ; gaussian() ; prior(normal(0, 2), nlpar = a, resp = y)
bf(mvbind(y, w) ~ x) ; gaussian() ; prior(lkj(3), class = rescor) + prior(normal(0, 1), resp = w)
y ~ x + z + f ; gaussian() ; prior(horseshoe())
y ~ x + z + mo(m) + (1 | g) ; gaussian() ; prior(horseshoe(3, par_ratio = 0.2, df_slab = 6, scale_slab = 1))
k ~ x + z ; poisson() ; prior(horseshoe(scale_global = 0.3, df_global = 2))
bf(y ~ x + z, sigma ~ x + z) ; gaussian() ; prior(horseshoe()) + prior(R2D2(), dpar = sigma)
y ~ x + z + f ; gaussian() ; prior(R2D2())
y ~ x + z ; student() ; prior(R2D2(0.3, 4, c(1, 2), autoscale = FALSE))
l ~ x + z ; bernoulli() ; prior(R2D2(cons_D2 = 1))
y ~ gp(m)
y ~ z + gp(t, cov = "matern32")
k ~ gp(m, t, cov = "exponential") ; poisson()
y ~ gp(m, k, iso = FALSE, cov = "matern52", scale = FALSE)
y ~ gp(m, by = f)
y ~ gp(m, by = z)
y ~ gp(x, k = 8)
y ~ gp(x, z, k = 3, c = 1.5, cov = "matern32")
y ~ gp(x, z, k = 3, iso = FALSE)
y ~ gp(x, k = 4, by = f, cmc = FALSE, cov = "matern52")
bf(y ~ 1, sigma ~ gp(x, k = 5, cov = "exponential"))
y ~ x + ar(t, id)
y ~ x + ar(p = 2)
y ~ ma(t, id, q = 2) ; student()
y | weights(w) ~ x + arma(t, id, p = 2, q = 1)
y ~ x + ar(t, id, cov = TRUE)
y ~ x + ma(t, id, cov = TRUE) ; student()
bf(y ~ x + arma(t, id, cov = TRUE), sigma ~ z)
y | se(w, sigma = TRUE) ~ ar(t, id, cov = TRUE)
y ~ x + cosy(t, id)
y | se(w, sigma = TRUE) ~ cosy(gr = id) ; student()
y ~ x + unstr(t, id)
bf(gap ~ unstr(t, id), sigma ~ z) ; student()
k ~ x + ar(t, id, p = 2) ; poisson()
k ~ arma(t, id, cov = TRUE) ; negbinomial()
k ~ x + ar(t, id, cov = TRUE) ; poisson()
l ~ cosy(t, id) ; bernoulli()
k ~ unstr(t, id) ; poisson()
y ~ x + car(W, gr = g)
y ~ car(W, gr = g, type = "esicar")
k ~ car(W, gr = g, type = "icar") ; poisson()
k ~ car(W, gr = g, type = "bym2") ; poisson()
y ~ (1 | mm(g, h))
y ~ (x | mm(g, h, weights = cbind(w, p)))
y ~ (1 + mmc(x, z) || mm(g, h, weights = cbind(w, p), scale = FALSE))
y ~ (1 | gr(id, by = arm)) ; gaussian() ; prior(exponential(1), class = sd)
y ~ (x | gr(id, by = arm)) ; gaussian() ; prior(exponential(1), class = sd)
y ~ mo(m) * x + (mo(m) | g)
y ~ me(x, w)
y ~ me(x, w) * z + me(z, p) + (me(x, w) | g)
bf(y ~ me(x, w) + me(z, p)) + set_mecor(FALSE)
y ~ me(dose, error, gr = id) ; gaussian() ; prior(normal(0, 2), class = meanme)
gap | mi() ~ x
bf(y ~ z * mi(gap)) + bf(gap | mi() ~ x) + set_rescor(FALSE)
bf(y ~ mi(gap)) + bf(gap | mi(w) ~ x) + set_rescor(FALSE)
bf(y ~ x) + bf(gap | mi() ~ x) + set_rescor(TRUE)
bf(k ~ mi(wgap), family = poisson()) + bf(wgap | mi() ~ x, family = lognormal())
y ~ s(x, bs = "cr")
y ~ s(x, bs = "cr", k = 5, by = f)
y ~ s(x, bs = "cc", k = 6)
y ~ s(turn, bs = "cc", k = 6)
y ~ s(x, bs = "ps")
y ~ s(x, bs = "ps", k = 7, m = c(1, 1))
y ~ s(g, bs = "re") + s(x, f, bs = "re")
y ~ s(x, f, bs = "fs", k = 5) ; gaussian() ; prior(constant(0.7), class = sds)
y ~ t2(x, z) ; gaussian() ; prior(constant(0), class = b) + prior(exponential(1), class = sds)
y ~ t2(x, w, k = c(4, 3), by = l) ; gaussian() ; prior(constant(0)) + prior(exponential(1), class = sds)
y ~ t2(x, z, bs = c("cc", "tp"), k = 4) ; gaussian() ; prior(exponential(1), class = sds)
y ~ bs(x, df = 5) + ns(z, df = 3)
y ~ bs(x, knots = c(0, 0.3), degree = 2):l + ns(z, knots = 0, Boundary.knots = c(-0.5, 0.5))
bf(y ~ x * f, decomp = "QR")
k | rate(w) ~ x ; poisson()
k | rate(w) + cens(c3) ~ x ; negbinomial()
k | rate(w) ~ x ; geometric()
o ~ x + cs(z) ; acat()
o ~ x ; acat("probit")
bf(o ~ cs(x + f), disc ~ 0 + z) ; sratio()
o ~ x + cs(z) ; sratio("cloglog", threshold = "equidistant")
o ~ x + (1 | g) ; cratio()
o | weights(w) ~ x ; cratio("cloglog", threshold = "sum_to_zero")
o ~ cs(x) ; cumulative()
m | thres(5) ~ x ; cumulative(threshold = "equidistant")
m | thres(gr = f) ~ x ; cumulative("probit")
m | thres(steps, gr = arm) ~ x ; sratio()
m | thres(gr = arm) ~ x ; acat(threshold = "equidistant")
k ~ x ; hurdle_cumulative()
bf(k ~ x, hu ~ z) ; hurdle_cumulative("probit")
cbind(s1, s2, s3) ~ x + (1 | g) ; dirichlet()
bf(cbind(s1, s2, s3) ~ x, phi ~ z) ; dirichlet(refcat = "s2")
cbind(k, m, n) | trials(k + m + n) ~ x ; multinomial()
rt ~ x ; shifted_lognormal()
rt | cens(c3) ~ x ; shifted_lognormal()
bf(rt ~ x, ndt ~ z) ; shifted_lognormal()
w ~ 1 ; inverse.gaussian()
bf(w | weights(p) ~ x, shape ~ z) ; inverse.gaussian("log")
turn ~ x ; von_mises()
bf(turn ~ x, kappa ~ z) ; von_mises()
y ~ x ; asym_laplace()
bf(y | cens(c3) ~ x, quantile = 0.25) ; asym_laplace()
y | trunc(lb = -20, ub = 20) ~ x ; asym_laplace()
bf(y ~ x, quantile ~ z) ; asym_laplace()
w | cens(c3) ~ x ; cox()
w | bhaz(gr = f, df = 6) + weights(p) ~ x ; cox()
rt | dec(l) ~ x ; wiener()
bf(rt | dec(l) ~ x, bs ~ z, ndt ~ z, bias ~ z) ; wiener()
y ~ x ; mixture(gaussian, gaussian)
y ~ x + (1 | g) ; mixture(gaussian, student)
bf(y ~ 1, mu2 ~ x, sigma1 ~ z) ; mixture(gaussian, nmix = 3)
bf(y ~ x, theta2 ~ z) ; mixture(gaussian, gaussian, order = "none")
bf(y ~ x, sigma2 = "sigma1", theta1 = 1, theta2 = 2) ; mixture(gaussian, gaussian)
k | cens(c3) + weights(w) ~ x ; mixture(poisson, negbinomial)
k | trunc(ub = 6) ~ x ; mixture(poisson, poisson)
w ~ x ; mixture(lognormal, exponential) ; prior(dirichlet(c(2, 3)), class = theta)
"""


def listed_cases(text: str) -> list[Case]:
    parts = ([*map(str.strip, line.split(";")), "", ""] for line in text.strip().splitlines())
    return [(formula, family or "gaussian()", priors) for formula, family, priors, *_ in parts]


def _with_additions(left: str, addition: str) -> str:
    return f"{left} {'+' if '|' in left else '|'} {addition}"


def cases() -> list[Case]:
    found = [(f"y ~ {side.strip()}", "gaussian()") for side in [*_TERMS.split("|"), *_GROUP_TERMS]]
    for left, families in _RESPONSES.items():
        limits = {"y": "lb = -20, ub = 20", "p": "lb = 0.01, ub = 0.99", "p0": "ub = 0.99"}.get(
            left, "ub = 30"
        )
        sides = [
            left,
            *(_with_additions(left, each) for each in ("weights(w)", "cens(c3)", f"trunc({limits})")),
        ]
        found += [
            (f"{side} ~ x", 'Gamma("log")' if family == "Gamma" else f"{family}()")
            for family in families.split()
            for side in sides
        ]
    found += [
        (f"{y} ~ x", f'brmsfamily("{family}", "{link}")')
        for (y, family), links in _LINKS.items()
        for link in links.split()
    ]
    found += [("n | trunc(lb = 3) ~ x", "poisson()"), *_OTHERS]
    with_priors = [(formula, "gaussian()", prior) for formula, prior in _WITH_PRIORS]
    return [*((*case, "") for case in found), *with_priors, *listed_cases(FURTHER)]


def _first_columns(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    y, w, p = random.normal(1.3, 3, rows), random.gamma(3, 0.5, rows), random.uniform(0.05, 0.95, rows)
    c3, is_zero = random.integers(-1, 2, rows), random.random(rows) < 0.2
    numbers = {"y": y, "w": w, "p": p, "w0": w * ~(is_zero & (c3 == 0)), "p0": p * ~(is_zero & (c3 == 0))}
    numbers |= {"p01": np.where(is_zero, p.round(), p), "floor": y - w, "end": y + w}
    numbers |= {name: random.uniform(-0.8, 0.8, rows) for name in ("x", "z")}
    numbers["gap"] = np.where(is_zero, np.nan, random.normal(size=rows))
    whole = {"k": (0, 5), "n": (6, 10), "m": (1, 5), "c4": (-1, 3)}
    words = {"f": list("uvw"), "g": _GROUPS, "o": ORDER, "l": ["TRUE", "FALSE"]}
    return pd.DataFrame(
        {name: values.round(3) for name, values in numbers.items()}
        | {name: random.integers(*span, rows) for name, span in whole.items()}
        | {name: random.choice(levels, rows) for name, levels in words.items()}
        | {"c3": c3}
    )


def table(rows: int = _ROWS) -> pd.DataFrame:
    """The rows are also series of 5 times each, in no order."""
    found, random = _first_columns(rows), np.random.default_rng(2)
    series, time = np.divmod(random.permutation(rows), 5)
    shares = random.dirichlet([4, 3, 2], rows)
    return found.assign(
        id=series + 1,
        t=time + 1,
        arm=np.where(series % 2, "treated", "control"),
        steps=3 + series % 2,
        dose=np.sin(series).round(3),
        error=0.5 + series % 3,
        h=random.choice([*_GROUPS[1:], "z"], rows),
        seen=np.where(found["gap"].isna(), "FALSE", "TRUE"),
        wgap=np.exp(found["gap"]).round(3),
        rt=(found["w"] + 2).round(3),
        turn=random.uniform(-3, 3, rows).round(3),
        **{f"s{k + 1}": shares[:, k] for k in range(3)},
    )


def write_inputs(folder: Path, rows: int = _ROWS) -> None:
    """The table, a covariance A among the levels of g, and a matrix W of neighbours."""
    order, places = _GROUPS[::-1], np.arange(1, len(_GROUPS) + 1)
    table(rows).to_csv(folder / "table.csv", index=False)
    pd.DataFrame(np.minimum.outer(places, places) / 3, order, order).to_csv(folder / "A.csv")
    neighbours = np.isin(abs(np.subtract.outer(places, places)), (1, 3)).astype(int)
    pd.DataFrame(neighbours, order, order).to_csv(folder / "W.csv")


def model_of(case: Case, folder: Path) -> hyla.FormulaModel:
    formula, family, priors = case
    data2 = {
        name: folder / f"{name}.csv" for name, use in (("A", "cov = A"), ("W", "car(W")) if use in formula
    }
    knots = {"turn": [-4, 4]} if "s(turn" in formula else None
    is_each_named = formula.count("family =") == formula.count("bf(") > 0
    return hyla.FormulaModel(
        formula,
        folder / "table.csv",
        None if is_each_named else family,
        priors,
        ordered={"o": ORDER},
        data2=data2,
        knots=knots,
    )
