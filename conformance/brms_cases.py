"""The models on which Hyla is compared with brms, and a simulated table that suits them all."""

import numpy as np
import pandas as pd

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


def _with_additions(left: str, addition: str) -> str:
    return f"{left} {'+' if '|' in left else '|'} {addition}"


def cases() -> list[tuple[str, str, str]]:
    """The formula, family and priors of each."""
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
    return [(*case, "") for case in found] + [
        (formula, "gaussian()", prior) for formula, prior in _WITH_PRIORS
    ]


def table() -> pd.DataFrame:
    random = np.random.default_rng(1)
    y, w, p = random.normal(1.3, 3, _ROWS), random.gamma(3, 0.5, _ROWS), random.uniform(0.05, 0.95, _ROWS)
    c3, is_zero = random.integers(-1, 2, _ROWS), random.random(_ROWS) < 0.2
    numbers = {"y": y, "w": w, "p": p, "w0": w * ~(is_zero & (c3 == 0)), "p0": p * ~(is_zero & (c3 == 0))}
    numbers |= {"p01": np.where(is_zero, p.round(), p), "floor": y - w, "end": y + w}
    numbers |= {name: random.uniform(-0.8, 0.8, _ROWS) for name in ("x", "z")}
    numbers["gap"] = np.where(is_zero, np.nan, random.normal(size=_ROWS))
    whole = {"k": (0, 5), "n": (6, 10), "m": (1, 5), "c4": (-1, 3)}
    words = {"f": list("uvw"), "g": _GROUPS, "o": ORDER, "l": ["TRUE", "FALSE"]}
    return pd.DataFrame(
        {name: values.round(3) for name, values in numbers.items()}
        | {name: random.integers(*span, _ROWS) for name, span in whole.items()}
        | {name: random.choice(levels, _ROWS) for name, levels in words.items()}
        | {"c3": c3}
    )


def covariance() -> pd.DataFrame:
    order = _GROUPS[::-1]
    return pd.DataFrame(np.minimum.outer(*[np.arange(1, len(order) + 1)] * 2) / 3, order, order)
