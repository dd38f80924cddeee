"""Each family against densities written from their definitions, and against data drawn by NumPy."""

import math
from itertools import pairwise
from math import exp, lgamma, log, pi, sqrt
from typing import NamedTuple

import numpy as np
import pytest
from formula.at_points import AtPoints, assert_draws_have_mean, assert_recovers
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, i0, log_ndtr, ndtr

import hyla
from hyla.formula.families import densities
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.families.registry import families

FAMILIES = {family.name: family for family in families()}
TRIALS = 12


def log_beta(a, b):
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def bell(z):
    return exp(-z * z / 2) / sqrt(2 * pi)


def skew_form(mu, sigma, alpha):
    delta = alpha / np.sqrt(1 + alpha**2)
    omega = sigma / np.sqrt(1 - 2 * delta**2 / pi)
    return mu - omega * delta * sqrt(2 / pi), omega, delta


def skew_normal(y, mu, sigma, alpha):
    xi, omega, _ = skew_form(mu, sigma, alpha)
    return 2 / omega * bell((y - xi) / omega) * ndtr(alpha * (y - xi) / omega)


def draw_skew_normal(r, mu, sigma, alpha):
    xi, omega, delta = skew_form(mu, sigma, alpha)
    return xi + omega * (delta * abs(r.normal(size=len(mu))) + sqrt(1 - delta**2) * r.normal(size=len(mu)))


def exgaussian(y, mu, sigma, beta):
    z, tilt = (y - mu + beta) / sigma, sigma / beta
    return exp(tilt * (tilt / 2 - z) + log_ndtr(z - tilt)) / beta


def draw_asym_laplace(r, mu, sigma, quantile):
    p = r.random(len(mu))
    return mu + sigma * np.where(
        p < quantile, np.log(p / quantile) / (1 - quantile), -np.log((1 - p) / (1 - quantile)) / quantile
    )


def weibull(y, mu, shape):
    scale = mu / math.gamma(1 + 1 / shape)
    return shape / scale * (y / scale) ** (shape - 1) * exp(-((y / scale) ** shape))


def negbinomial(y, mu, shape):
    ways = lgamma(y + shape) - lgamma(shape) - lgamma(y + 1)
    return exp(ways + shape * log(shape / (shape + mu)) + y * log(mu / (shape + mu)))


def beta_binomial(y, mu, phi):
    a, b = mu * phi, (1 - mu) * phi
    return math.comb(TRIALS, y) * exp(log_beta(y + a, TRIALS - y + b) - log_beta(a, b)) if y <= TRIALS else 0


class Law(NamedTuple):
    support: str
    unlink: object
    truth: dict
    density: object
    draw: object


BASES = {
    "gaussian": Law(
        "real",
        float,
        {"sigma": 0.7},
        lambda y, mu, sigma: bell((y - mu) / sigma) / sigma,
        lambda r, mu, sigma: r.normal(mu, sigma),
    ),
    "student": Law(
        "real",
        float,
        {"sigma": 0.7, "nu": 4},
        lambda y, mu, sigma, nu: (
            (1 + ((y - mu) / sigma) ** 2 / nu) ** (-(nu + 1) / 2)
            / (sigma * sqrt(nu) * exp(log_beta(0.5, nu / 2)))
        ),
        lambda r, mu, sigma, nu: mu + sigma * r.standard_t(nu, len(mu)),
    ),
    "skew_normal": Law("real", float, {"sigma": 0.7, "alpha": 3}, skew_normal, draw_skew_normal),
    "exgaussian": Law(
        "real",
        float,
        {"sigma": 0.5, "beta": 0.8},
        exgaussian,
        lambda r, mu, sigma, beta: r.normal(mu - beta, sigma) + r.exponential(beta, len(mu)),
    ),
    "lognormal": Law(
        "positive",
        float,
        {"sigma": 0.7},
        lambda y, mu, sigma: bell((log(y) - mu) / sigma) / sigma / y,
        lambda r, mu, sigma: r.lognormal(mu, sigma),
    ),
    "gamma": Law(
        "positive",
        exp,
        {"shape": 3},
        lambda y, mu, shape: exp(shape * log(shape * y / mu) - shape * y / mu - lgamma(shape)) / y,
        lambda r, mu, shape: r.gamma(shape, mu / shape),
    ),
    "weibull": Law(
        "positive",
        exp,
        {"shape": 1.7},
        weibull,
        lambda r, mu, shape: r.weibull(shape, len(mu)) * mu / math.gamma(1 + 1 / shape),
    ),
    "exponential": Law("positive", exp, {}, lambda y, mu: exp(-y / mu) / mu, lambda r, mu: r.exponential(mu)),
    "shifted_lognormal": Law(
        "positive",
        float,
        {"sigma": 0.7, "ndt": 0.4},
        lambda y, mu, sigma, ndt: bell((log(y - ndt) - mu) / sigma) / sigma / (y - ndt) if y > ndt else 0,
        lambda r, mu, sigma, ndt: ndt + r.lognormal(mu, sigma),
    ),
    "inverse.gaussian": Law(
        "positive",
        lambda x: x**-0.5,
        {"shape": 6},
        lambda y, mu, shape: sqrt(shape / y**3) * bell(sqrt(shape / y) * (y - mu) / mu),
        lambda r, mu, shape: stats.invgauss.rvs(mu / shape, scale=shape, random_state=r),
    ),
    "asym_laplace": Law(
        "real",
        float,
        {"sigma": 0.4, "quantile": 0.3},
        lambda y, mu, sigma, quantile: (
            quantile * (1 - quantile) / sigma * exp(-(y - mu) / sigma * (quantile - (y < mu)))
        ),
        draw_asym_laplace,
    ),
    "von_mises": Law(
        "circle",
        lambda x: 2 * math.atan(x),
        {"kappa": 3},
        lambda y, mu, kappa: exp(kappa * math.cos(y - mu)) / (2 * pi * i0(kappa)),
        lambda r, mu, kappa: r.vonmises(mu, kappa),
    ),
    "beta": Law(
        "unit",
        expit,
        {"phi": 9},
        lambda y, mu, phi: (
            y ** (mu * phi - 1) * (1 - y) ** ((1 - mu) * phi - 1) / exp(log_beta(mu * phi, (1 - mu) * phi))
        ),
        lambda r, mu, phi: r.beta(mu * phi, (1 - mu) * phi),
    ),
    "bernoulli": Law(
        "count", expit, {}, lambda y, mu: [1 - mu, mu, 0][min(y, 2)], lambda r, mu: r.binomial(1, mu)
    ),
    "binomial": Law(
        "count",
        expit,
        {},
        lambda y, mu: math.comb(TRIALS, y) * mu**y * (1 - mu) ** max(TRIALS - y, 0),
        lambda r, mu: r.binomial(TRIALS, mu),
    ),
    "beta_binomial": Law(
        "count",
        expit,
        {"phi": 6},
        beta_binomial,
        lambda r, mu, phi: r.binomial(TRIALS, r.beta(mu * phi, (1 - mu) * phi)),
    ),
    "poisson": Law(
        "count", exp, {}, lambda y, mu: exp(y * log(mu) - mu - lgamma(y + 1)), lambda r, mu: r.poisson(mu)
    ),
    "negbinomial": Law(
        "count", exp, {"shape": 2.5}, negbinomial, lambda r, mu, shape: r.poisson(r.gamma(shape, mu / shape))
    ),
    "geometric": Law(
        "count",
        exp,
        {},
        lambda y, mu: mu**y / (1 + mu) ** (y + 1) if y < 200 else 0,
        lambda r, mu: r.geometric(1 / (1 + mu)) - 1,
    ),
}
EXTRAS = {
    "zero_inflated_": {"zi": 0.25},
    "hurdle_": {"hu": 0.25},
    "zero_one_inflated_": {"zoi": 0.25, "coi": 0.6},
    "": {},
}
# Those that are more than one of SciPy's distributions are in test_times.py.
NUMERIC = [name for name, family in FAMILIES.items() if isinstance(family, NumericFamily) and family.scipy]
SPANS = {"real": (-np.inf, np.inf), "positive": (0, np.inf), "unit": (0, 1)}
LIMITS = {"real": (-0.5, 2.2), "positive": (0.3, 6), "unit": (0.2, 0.95), "count": (1, 9)}


class Definition:
    def __init__(self, name):
        self.prefix = next(prefix for prefix in EXTRAS if name.startswith(prefix))
        self.base = BASES[name.removeprefix(self.prefix)]
        self.truth, self.is_count = self.base.truth | EXTRAS[self.prefix], self.base.support == "count"
        self.left = "y | trials(n)" if "binomial" in name and "neg" not in name else "y"

    def with_additions(self, additions):
        return f"{self.left} {'+' if '|' in self.left else '|'} {additions}"

    def density(self, y, mu, zi=0, hu=0, zoi=0, coi=0, **own):
        extra, y = zi + hu + zoi, int(y) if self.is_count else y
        if self.prefix and not self.is_count and y in (0, 1) and (y == 0 or zoi):
            return extra * (coi if y else 1 - coi)
        base = self.base.density(y, mu, **own)
        if hu and self.is_count:
            return (1 - hu) * base / (1 - self.base.density(0, mu, **own)) if y else hu
        return (1 - extra) * base + extra * (y == 0)

    def integral(self, low, high, parameters, power=0):
        """Over low <= y <= high."""
        if self.is_count:
            return sum(
                y**power * self.density(y, **parameters)
                for y in range(int(max(low, 0)), int(min(high, 300)) + 1)
            )
        start, end = np.clip([low, high], *SPANS[self.base.support])
        atoms = [y for y in [0, 1][: bool(self.prefix) + ("zoi" in parameters)] if low <= y <= high]
        cuts = np.unique(np.clip([start, parameters.get("ndt", parameters["mu"]), end], start, end))
        smooth = sum(
            quad(lambda y: y**power * self.density(y, **parameters), *span, epsabs=1e-13)[0]
            for span in pairwise(cuts)
        )
        return smooth + sum(y**power * self.density(y, **parameters) for y in atoms)

    def table(self, rows):
        random = np.random.default_rng(1)
        x = random.uniform(-1, 1, rows)
        mu = np.array([self.base.unlink(each) for each in 0.8 + 0.5 * x])
        y = self.base.draw(random, mu, **self.base.truth).astype(float)
        while "hu" in self.truth and (y == 0).any():
            y = np.where(y == 0, self.base.draw(random, mu, **self.base.truth), y)
        y = np.where(
            random.random(rows) < 0.25 * bool(self.prefix), random.random(rows) < self.truth.get("coi", 0), y
        )
        return {"y": y, "x": x, "n": np.full(rows, TRIALS)}

    def parameters(self, point, x):
        mu = self.base.unlink(point["b_Intercept"] + point["b_x"] * x)
        return {"mu": mu} | {name: point[name] for name in self.truth}


def test_densities_that_are_written_out_are_those_of_scipy():
    mu, y = np.array([-0.5, 0, 1e-9, 0.3, 1, 1.5, np.nan]), np.array([[0.0], [1.0], [3.0]])
    with np.errstate(all="ignore"):
        pairs = [
            (densities.normal(2.0, mu).logpdf(y), stats.norm.logpdf(y, 2.0, mu)),
            (densities.bernoulli(mu).logpmf(y[:2]), stats.bernoulli.logpmf(y[:2], mu)),
            (densities.binomial(3, mu).logpmf(y), stats.binom.logpmf(y, 3, mu)),
            (densities.poisson(mu).logpmf(y), stats.poisson.logpmf(y, mu)),
        ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-15)


def quick_if(name, is_quick):
    return pytest.param(name, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(
    "name", [quick_if(name, name in ("student", "hurdle_negbinomial")) for name in NUMERIC]
)
def test_a_family_recovers_its_parameters(name):
    definition = Definition(name)
    fit = hyla.sample(hyla.FormulaModel(f"{definition.left} ~ x", definition.table(600), name), seed=1)
    assert_recovers(fit, {"b_Intercept": 0.8, "b_x": 0.5} | definition.truth)


@pytest.mark.parametrize("name", NUMERIC)
def test_a_family_has_its_density_and_its_mean(name):
    definition = Definition(name)
    table = definition.table(100)
    model = hyla.FormulaModel(f"{definition.left} ~ x", table, name)
    point = AtPoints(model, 20_000, Intercept=0.8, b_x=0.5, **definition.truth)
    rows = zip(table["y"], table["x"], strict=True)
    by_hand = [log(definition.density(y, **definition.parameters(point, x))) for y, x in rows]
    assert point.stan_log_likelihood == pytest.approx(sum(by_hand), rel=1e-10)
    new, parameters = {"x": [0.3], "n": [TRIALS]}, definition.parameters(point, 0.3)
    means, draws = point.means(new), point.responses(new)
    if definition.base.support == "circle":
        assert means[0, 0] == pytest.approx(parameters["mu"])
        assert_draws_have_mean(np.sin(draws - means), 0)
    else:
        assert means[0, 0] == pytest.approx(definition.integral(-np.inf, np.inf, parameters, 1), rel=1e-6)
        assert_draws_have_mean(draws, means)
    point.draws = 1
    assert point.log_likelihoods() == pytest.approx(by_hand, rel=1e-9)


def censorable_families():
    """Each takes seconds to compile, so of the mixtures with zero, only one of each kind is a quick test."""
    for name in NUMERIC:
        if "cens" in FAMILIES[name].additions:
            is_quick = name in (*BASES, "zero_inflated_poisson", "hurdle_poisson", "hurdle_gamma")
            yield quick_if(name, is_quick)


@pytest.mark.parametrize("name", list(censorable_families()))
def test_censoring_truncation_and_weights_together(name):
    definition, random = Definition(name), np.random.default_rng(2)
    table, (low, high) = definition.table(60), LIMITS[definition.base.support]
    table["lb"], table["ub"] = (
        np.where(random.random(60) < 0.5, end, sign * np.inf) for end, sign in ((low, -1), (high, 1))
    )
    table = {
        key: values[(table["lb"] <= table["y"]) & (table["y"] < np.minimum(table["ub"], high))]
        for key, values in table.items()
    }
    count = len(table["y"])
    table |= {
        "c": random.integers(-1, 3, count),
        "w": random.uniform(0.5, 2, count),
        "end": np.full(count, high),
    }
    left = definition.with_additions("cens(c, end) + trunc(lb, ub) + weights(w)")
    model = hyla.FormulaModel(f"{left} ~ x", table, name, "b ~ normal(0, 0.3)")
    point = AtPoints(model, Intercept=0.8, **definition.truth)

    by_hand, means = [], []
    for y, x, lb, ub, c, w in zip(*(table[key] for key in ("y", "x", "lb", "ub", "c", "w")), strict=True):
        parameters, past = definition.parameters(point, x), y + (1 if definition.is_count else 1e-300)
        spans, whole = {-1: (lb, y), 1: (past, ub), 2: (past, high)}, definition.integral(lb, ub, parameters)
        by_hand.append(
            w
            * log(
                (definition.integral(*spans[c], parameters) if c else definition.density(y, **parameters))
                / whole
            )
        )
        means.append(definition.integral(lb, ub, parameters, 1) / whole)
    assert point.log_likelihoods() == pytest.approx(by_hand, rel=1e-6, abs=1e-8)
    assert point.stan_log_likelihood == pytest.approx(sum(by_hand), rel=1e-7)
    assert point.means()[:, 0] == pytest.approx(means, rel=1e-6)
    many = {key: np.tile(values, 100) for key, values in table.items()}
    draws = point.responses(many)[:, 0]
    assert ((many["lb"] <= draws) & (draws <= many["ub"])).all()
    assert_draws_have_mean(draws, np.tile(means, 100))


@pytest.mark.parametrize(
    ("link", "cdf", "noise"),
    [
        ("logit", expit, lambda r: r.logistic(size=800)),
        pytest.param("probit", ndtr, lambda r: r.normal(size=800), marks=pytest.mark.slow),
        pytest.param(
            "cloglog", lambda x: 1 - np.exp(-np.exp(x)), lambda r: -r.gumbel(size=800), marks=pytest.mark.slow
        ),
        pytest.param(
            "cauchit",
            lambda x: 0.5 + np.arctan(x) / pi,
            lambda r: r.standard_cauchy(800),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_ordinal_responses(link, cdf, noise):
    random, levels = np.random.default_rng(1), np.array(["never", "seldom", "often", "always"])
    x = random.uniform(0, 2, 800)
    codes = np.searchsorted([-0.5, 0.6, 1.5], 0.7 * x + noise(random))
    model = hyla.FormulaModel(
        "y ~ x", {"y": levels[codes], "x": x}, f'cumulative("{link}")', ordered={"y": levels}
    )
    fit = hyla.sample(model, seed=1)
    assert_recovers(fit, {"b_x": 0.7, "b_Intercept[1]": -0.5, "b_Intercept[2]": 0.6, "b_Intercept[3]": 1.5})
    chances = np.diff(cdf(fit["b_Intercept"][0, 0] - fit["b_x"][0, 0] * x[:, None]), prepend=0, append=1)
    by_hand = np.log(chances[np.arange(800), codes])
    assert fit.log_likelihood()[0, 0] == pytest.approx(by_hand)
    log_jacobian = np.log(np.diff(fit["Intercept"][0, 0])).sum()
    assert fit["lp__"][0, 0] - fit["lprior"][0, 0] - log_jacobian == pytest.approx(by_hand.sum())
    means = fit.predict({"x": x[:2]}, "mean")
    assert means[0, 0] == pytest.approx(chances[:2])
    assert fit.predict({"x": x[:2]}).summary().to_numpy() == pytest.approx(means.mean((0, 1)), abs=0.03)
    assert list(means.summary().index[:2]) == [(0, "never"), (0, "seldom")]


def test_categorical_responses():
    random = np.random.default_rng(1)
    x = random.normal(size=800)
    codes = (np.column_stack([0.5 + x, 0 * x, -0.3 - 0.6 * x]) + random.gumbel(size=(800, 3))).argmax(1)
    table = {"y": np.array(["ave", "mamífero", "réptil"])[codes], "x": x}
    fit = hyla.sample(hyla.FormulaModel("y ~ x", table, 'categorical(refcat = "mamífero")'), seed=1)
    truth = {"b_muave_Intercept": 0.5, "b_muave_x": 1, "b_muréptil_Intercept": -0.3, "b_muréptil_x": -0.6}
    assert_recovers(fit, truth)
    a, b, c, d = (fit[name][0, 0] for name in truth)
    odds = np.exp(np.column_stack([a + b * x, 0 * x, c + d * x]))
    by_hand = np.log(odds[np.arange(800), codes] / odds.sum(1))
    assert fit.log_likelihood()[0, 0] == pytest.approx(by_hand)
    assert fit["lp__"][0, 0] - fit["lprior"][0, 0] == pytest.approx(by_hand.sum())
    assert fit.predict({"x": [2]}, "linear")[0, 0, 0] == pytest.approx([a + 2 * b, c + 2 * d])


@pytest.mark.parametrize(
    ("family", "link"),
    [(name, link) for name in ("bernoulli", "poisson", "gamma") for link in FAMILIES[name].mu_links.split()],
)
def test_each_link_is_the_same_in_the_program_and_in_predictions(family, link):
    model = hyla.FormulaModel("y ~ x", Definition(family).table(200), f'brmsfamily("{family}", "{link}")')
    point = AtPoints(model)
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
