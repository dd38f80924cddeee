"""Programs at the edges of the rewritings, against quadrature."""

import numpy as np
import pytest
from helpers import assert_within_error
from scipy import special, stats

import hyla


def fitted(code, data, monitor):
    model = hyla.JagsModel(code=f"model {{ {code} }}", data=data, monitor=[monitor])
    return hyla.sample(model, seed=1, chains=2, warmup=200, draws=1000, quiet=True)


def moments(values, weights):
    mean = np.average(values, weights=weights)
    return {"mean": mean, "sd": np.sqrt(np.average((values - mean) ** 2, weights=weights))}


def thinned(p):
    return stats.poisson.pmf([[6], [9], [24]], 10 * p * np.array([[1], [1.5], [2]])).prod(0) * (2 * p <= 1)


def lowest_of_two_cuts(a):
    b = np.linspace(-6, 6, 1201)[:, None]
    return stats.norm.pdf(a) * stats.norm.cdf(a) * (stats.norm.pdf(b) * stats.norm.sf(b) * (b > a)).sum(0)


CASES = {
    "a limit that depends on a state": (
        "z ~ dbern(0.5); x ~ dunif(lo[z + 1], 10); w ~ dnorm(x, 1)",
        {"lo": [0, 5], "w": 5},
        (0, 10),
        lambda x: stats.norm.pdf(5, x) * (1 + 2 * (x > 5)),
    ),
    "a chance that can pass one": (
        "x ~ dunif(0, 1); for (i in 1:3) { N[i] ~ dpois(10); y[i] ~ dbin(x * e[i], N[i]) }",
        {"y": [6, 9, 24], "e": [1, 1.5, 2]},
        (0, 1),
        thinned,
    ),
    "unknown cut points": (
        "x ~ dnorm(0, 1); b ~ dnorm(0, 1); for (i in 1:2) { t[i] ~ dnorm(0, 1); y[i] ~ dinterval(t[i], c(x, b)) }",
        {"y": [0, 2]},
        (-6, 6),
        lowest_of_two_cuts,
    ),
    "a dose of zero": (
        "x ~ dunif(0, 5); for (i in 1:2) { logit(p[i]) <- x * log(d[i]); y[i] ~ dbin(p[i], 10) }",
        {"d": [0, 2], "y": [0, 7]},
        (0, 5),
        lambda x: stats.binom.pmf(7, 10, special.expit(x * np.log(2))),
    ),
    "a gamma variate of zero": (
        "x ~ dunif(1, 3); for (i in 1:2) { y[i] ~ dgamma(1, x) }",
        {"y": [0, 0.5]},
        (1, 3),
        lambda x: x**2 * np.exp(-x / 2),
    ),
    "a pick from a ragged array": (
        "for (g in 1:2) { m[g] <- b[g, z[g]]; y[g] ~ dnorm(m[g], 1); n[g] <- sum(w[g, ]); "
        "z[g] ~ dcat(w[g, 1:n[g]]); for (k in 1:n[g]) { b[g, k] ~ dnorm(0, 1) } }; x <- b[2, 1]",
        {"w": [[1, 1], [1, 0]], "y": [1, 2]},
        (-4, 6),
        lambda x: stats.norm.pdf(x) * stats.norm.pdf(2, x),
    ),
    "an unknown lag": (
        "d ~ dcat(c(1, 1)); y[1] ~ dnorm(0, 1); y[2] ~ dnorm(0, 1); for (t in 3:4) { y[t] ~ dnorm(y[t - d], 1) }"
        "; x <- y[4]",
        {"y": [0, 1, np.nan, np.nan]},
        (-7, 8),
        lambda x: stats.norm.pdf(x, 1, np.sqrt(2)) + stats.norm.pdf(x, 1, 1),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_posterior_agrees_with_quadrature(name):
    code, data, ends, density = CASES[name]
    grid = np.linspace(*ends, 4000)
    assert_within_error(fitted(code, data, "x")["x"], moments(grid, density(grid)))


def test_halves_are_rounded_as_in_jags():
    fit = fitted("m ~ dnorm(0, 1); r <- c(round(2.5), round(-1.5), dround(2.5, 0), dround(3.5, 0))", {}, "r")
    assert np.reshape(fit["r"], (-1, 4))[0].tolist() == [3, -1, 2, 4]
