"""JAGS's distributions and functions, with its own parameters, against SciPy and NumPy."""

import numpy as np
import pytest
from helpers import finite_differences
from scipy import linalg, special, stats

import hyla
from hyla.core.seeding import new_stream
from hyla.inference.start import Evaluator

UNIVARIATE = {
    "dbern(0.3)": stats.bernoulli(0.3),
    "dbeta(2, 3.5)": stats.beta(2, 3.5),
    "dbetabin(2, 3, 9)": stats.betabinom(9, 2, 3),
    "dbin(0.3, 40)": stats.binom(40, 0.3),
    "dchisqr(3)": stats.chi2(3),
    "ddexp(1, 4)": stats.laplace(1, 0.25),
    "dexp(4)": stats.expon(0, 0.25),
    "df(5, 9)": stats.f(5, 9),
    "dgamma(2, 4)": stats.gamma(2, 0, 0.25),
    "dgen.gamma(2, 4, 1.5)": stats.gengamma(2, 1.5, 0, 0.25),
    "dhyper(8, 6, 7, 2.5)": stats.nchypergeom_fisher(14, 8, 7, 2.5),
    "dlnorm(1, 4)": stats.lognorm(0.5, 0, np.e),
    "dlogis(1, 4)": stats.logistic(1, 0.25),
    "dnchisqr(3, 2)": stats.ncx2(3, 2),
    "dnegbin(0.3, 2.5)": stats.nbinom(2.5, 0.3),
    "dnorm(1, 4)": stats.norm(1, 0.5),
    "dpar(3, 2)": stats.pareto(3, 0, 2),
    "dpois(12)": stats.poisson(12),
    "dt(1, 4, 5)": stats.t(5, 1, 0.5),
    "dunif(-1, 3)": stats.uniform(-1, 4),
    "dweib(1.5, 8)": stats.weibull_min(1.5, 0, 0.25),
}
OMEGA = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 3.0]])
DATA = {"Omega": OMEGA, "mu": [1.0, -2, 0.5], "v": [0.2, 0.7, 0.1], "n": [3, 0, 2]}


def simulated(code, count=1, data=None):
    model = hyla.JagsModel(code=f"model {{ {code} }}", data=data, monitor="x")
    return model.target.draws(np.empty((count, 0)), new_stream(1))


def values_of(expressions, are_known):
    """With `u` known they are folded. Otherwise they are compiled, since u is then a draw, though always 1."""
    lines = "\n".join(f"x[{i}] <- {each}" for i, each in enumerate(expressions, 1))
    return simulated(f"{lines}\n{'u <- 1' if are_known else 'u ~ dbin(1, 1)'}", data=DATA)[0]


def log_density(distribution, y):
    return (
        getattr(distribution, "logpmf", None)(y) if hasattr(distribution, "pmf") else distribution.logpdf(y)
    )


def test_univariate_densities_and_tails():
    wanted = {}
    for text, distribution in UNIVARIATE.items():
        name, _, rest = text[1:].partition("(")
        y = distribution.ppf(0.7)
        wanted[f"logdensity.{name}({y:.17g} * u, {rest}"] = log_density(distribution, y)
        if name not in ("hyper", "nchisqr"):
            wanted[f"p{name}({y:.17g} * u, {rest}"] = distribution.cdf(y)
    for name in ("norm(0.2 * u, 1, 4)", "gamma(0.2 * u, 2, 4)", "pois(0.2 * u, 12)", "t(0.2 * u, 1, 4, 5)"):
        wanted[f"q{name}"] = UNIVARIATE["d" + name.replace("0.2 * u, ", "")].ppf(0.2)
    assert dict(zip(wanted, values_of(wanted, are_known=False), strict=True)) == pytest.approx(
        wanted, rel=1e-10
    )


def assert_drawn_from(draws, cdf):
    """The bound of Dvoretzky, Kiefer and Wolfowitz holds for discrete distributions too."""
    points = np.quantile(draws, np.linspace(0.02, 0.98, 25), method="lower")
    gaps = (draws[:, None] <= points).mean(0) - cdf(points)
    assert np.abs(gaps).max() < np.sqrt(np.log(2 / 1e-4) / (2 * len(draws)))


def test_univariate_draws():
    draws = simulated("\n".join(f"x[{i}] ~ {each}" for i, each in enumerate(UNIVARIATE, 1)), 10_000)
    for own, distribution in zip(draws.T, UNIVARIATE.values(), strict=True):
        assert_drawn_from(own, distribution.cdf)


def test_truncated_draws_even_far_in_a_tail():
    limits = {"dnorm(1, 4)": (5, np.inf), "dpois(12)": (30, 34), "dweib(1.5, 8)": (0.1, 0.3)}
    lines = (
        f"x[{i}] ~ {name} T({a}, {b if b < np.inf else ''})"
        for i, (name, (a, b)) in enumerate(limits.items(), 1)
    )
    for own, (name, (lower, upper)) in zip(simulated("\n".join(lines), 4000).T, limits.items(), strict=True):
        tail = UNIVARIATE[name].sf
        first = tail(lower - (name == "dpois(12)"))
        assert lower <= own.min() and own.max() <= upper
        assert_drawn_from(
            own, lambda y, tail=tail, first=first, upper=upper: (first - tail(y)) / (first - tail(upper))
        )


@pytest.mark.parametrize("are_known", [True, False])
def test_functions_and_multivariate_densities(are_known):
    mu, v, covariance = np.array(DATA["mu"]), np.array(DATA["v"]), np.linalg.inv(OMEGA)
    wanted = {
        "-2^2 + 2^-1 + 2^3^u": -4 + 0.5 + 8,
        "1 + 2 * 3 / 4 / u - 1 - 1": 0.5,
        "!u == 0 || 0 && 0": 1,
        "sum(1:3 + u)": 9,
        "round(-2.5 * u) + trunc(-2.7 * u) + step(u - 1) + equals(u, 1) + (u != 1)": -2,
        "ifelse(u, 3, 4) + ifelse(u - 1, 30, 40)": 43,
        "ilogit(0.3 * u) + logit(0.3 * u)": special.expit(0.3) + special.logit(0.3),
        "phi(0.3 * u) + probit(0.3 * u)": stats.norm.cdf(0.3) + stats.norm.ppf(0.3),
        "cloglog(0.3 * u) + icloglog(0.3 * u)": np.log(-np.log(0.7)) + 1 - np.exp(-np.exp(0.3)),
        "loggam(3.5 * u) + logfact(4 * u) + arctan(u)": special.gammaln(3.5) + np.log(24) + np.pi / 4,
        "mean(mu * u) + sd(mu * u) + prod(v * u)": mu.mean() + mu.std(ddof=1) + v.prod(),
        "max(mu * u, 0.3) + min(v, u)": 1.1,
        "inprod(c(Omega * u), rep(v, 3))": (OMEGA.ravel("F") * np.tile(v, 3)).sum(),
        "inprod(rep(v * u, n), 1:5)": np.repeat(v, DATA["n"]) @ np.arange(1, 6),
        "inprod(sort(mu * u), 1:3) + inprod(order(mu * u), v) + inprod(rank(mu * u), n)": 2 + 2.6 + 13,
        "mu %*% inverse(Omega * u) %*% v + logdet(Omega * u)": mu @ covariance @ v
        + np.log(np.linalg.det(OMEGA)),
        "sum((mu * u) %*% t(v) * Omega)": (np.outer(mu, v) * OMEGA).sum(),
        "interp.lin(2.5 * u, 1:3, mu) + interp.lin(9 * u, 1:3, mu)": -0.75 + 0.5,
        "Omega[u + 1, u + 2] + sum(Omega[u, ]) + sum(mu[c(u, 3)])": -0.3 + 2.7 + 1.5,
        "length(Omega) + dinterval(2 * u, 1:3) + dround(1.26 * u, 1)": 9 + 1 + 1.3,
        "logdensity.cat(2 * u, 3 * v)": np.log(0.7),
        "logdensity.multi(n * u, 3 * v, 5)": float(stats.multinomial.logpmf(DATA["n"], 5, v)),
        "logdensity.dirch(v * u, n + 1)": stats.dirichlet.logpdf(v, [4, 1, 3]),
        "logdensity.mnorm(v, mu, Omega * u)": stats.multivariate_normal.logpdf(v, mu, covariance),
        "logdensity.mnorm.vcov(v, mu, Omega * u)": stats.multivariate_normal.logpdf(v, mu, OMEGA),
        "logdensity.mt(v, mu, Omega * u, 4)": stats.multivariate_t.logpdf(v, mu, covariance, 4),
        "logdensity.wish(Omega * u, Omega, 5)": stats.wishart.logpdf(OMEGA, 5, covariance),
        "logdensity.normmix(u, mu, v, 2 * v)": np.log(v @ stats.norm.pdf(1, mu, v**-0.5)),
        "logdensity.negbin(u - 1, u, 2) + logdensity.pois(0, u - 1) + logdensity.bin(0, 0.5, u - 1)": 0,
        "logdensity.bern(1, 2 * u)": -np.inf,
    }
    assert dict(zip(wanted, values_of(wanted, are_known), strict=True)) == pytest.approx(wanted, rel=1e-10)


def test_multivariate_draws():
    code = """a ~ dmnorm(mu, Omega); b ~ dmnorm.vcov(mu, Omega); c ~ dmt(mu, Omega, 12); d ~ ddirch(n)
              e ~ dmulti(v, 7); W ~ dwish(Omega, 5); x <- c(a, b, c, d, e, W)"""
    *normals, shares, counts, wishart = np.split(simulated(code, 40_000, DATA), range(3, 16, 3), 1)
    covariance = linalg.inv(OMEGA)
    for own, wanted in zip(normals, (covariance, OMEGA, covariance * 12 / 10), strict=True):
        assert own.mean(0) == pytest.approx(DATA["mu"], abs=0.03)
        assert np.cov(own.T) == pytest.approx(wanted, rel=0.04, abs=0.03)
    assert_drawn_from(shares[:, 0], stats.beta(3, 2).cdf)
    assert not shares[:, 1].any()
    assert_drawn_from(counts[:, 1], stats.binom(7, 0.7).cdf)
    assert (counts.sum(1) == 7).all()
    assert wishart.mean(0) == pytest.approx(5 * covariance.ravel(), abs=0.07)


def test_truncation_censoring_and_an_intrinsic_autoregression():
    code = """model { mu ~ dflat(); tau ~ dunif(0, 4)
      y ~ dnorm(mu, tau) T(0, 3); k ~ dpois(exp(mu)) T(1, ); late ~ dnorm(mu, tau) I(2, )
      for (i in 1:3) { side[i] ~ dinterval(t[i], c(0.5, 2)); t[i] ~ dweib(tau, exp(mu)) }
      rounded ~ dround(exact, 1); exact ~ dnorm(mu, tau)
      e[1:4] ~ car.normal(adj[], w[], num[], tau) }"""
    data = {"y": 1, "k": 2, "side": [0, 1, 2], "t": [0.2, None, None], "rounded": 0.3}
    model = hyla.JagsModel(
        code=code, data=data | {"adj": [2, 1, 3, 2], "w": [1, 1, 2, 2], "num": [1, 2, 1, 0]}
    )
    position = model.target.unconstrain({"mu": 0.4, "tau": 1.5, "e": [0.5, -0.2, -0.3, 0]})
    normal, time = stats.norm(0.4, 1.5**-0.5), stats.weibull_min(1.5, 0, np.exp(-0.4 / 1.5))
    masses = normal.pdf(1) / np.diff(normal.cdf([0, 3])), normal.sf(2), np.diff(normal.cdf([0.25, 0.35]))
    masses += time.pdf(0.2), np.diff(time.cdf([0.5, 2])), time.sf(2), 1 / 4
    masses += (stats.poisson.pmf(2, np.exp(0.4)) / stats.poisson.sf(0, np.exp(0.4)),)
    wanted = np.log(np.hstack(masses)).sum() + np.log(1.5) - 1.5 / 2 * (0.7**2 + 2 * 0.1**2)
    evaluate = Evaluator(model.target.density("optimising", gradient=True))
    assert evaluate(position)[0] == pytest.approx(wanted, rel=1e-10)
    assert evaluate(position)[1] == pytest.approx(
        finite_differences(lambda x: evaluate(x)[0], position), abs=1e-7
    )
