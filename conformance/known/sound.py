"""Ordinary models, whose runs should end trusted."""

from itertools import combinations

import numpy as np
from scipy import stats

import hyla
from conformance.known import groups, trees
from conformance.known.answers import Known, by_quadrature, mixture, of_distribution, spreading


def _normal_sample(**options) -> Known:
    y = np.random.default_rng(1).normal(153, 8, 30)
    code = """data { vector[30] y; } parameters { real mu; real<lower=0> variance; }
        model { target += -log(variance); y ~ normal(mu, sqrt(variance)); }"""
    answer = {
        "mu": of_distribution(stats.t(29, y.mean(), stats.sem(y))),
        "variance": of_distribution(stats.invgamma(14.5, scale=14.5 * y.var(ddof=1))),
    }
    return Known(hyla.StanModel(code=code, data={"y": y}), answer, options)


def _proportion() -> Known:
    code = "parameters { real<lower=0, upper=1> p; } model { p ~ beta(1, 1); 1 ~ binomial(20, p); }"
    return Known(hyla.StanModel(code=code), {"p": of_distribution(stats.beta(2, 20))})


def _simplex() -> Known:
    counts = np.array([12, 5, 0, 1, 30])
    code = "data { array[5] int n; } parameters { simplex[5] p; } model { n ~ multinomial(p); }"
    marginals = (of_distribution(stats.beta(n + 1, counts.sum() + 4 - n)) for n in counts)
    return Known(
        hyla.StanModel(code=code, data={"n": counts}),
        {f"p[{k}]": each for k, each in enumerate(marginals, 1)},
    )


def _correlated_regression() -> Known:
    random, year = np.random.default_rng(2), np.arange(1970.0, 2020)
    x = np.column_stack([year**0, year, year + random.normal(size=50)])
    y = 0.01 * year + random.normal(size=50)
    code = (
        "data { matrix[50, 3] X; vector[50] y; } parameters { vector[3] b; } model { y ~ normal(X * b, 1); }"
    )
    inverse = np.linalg.pinv(x)
    marginals = map(stats.norm, inverse @ y, np.linalg.norm(inverse, axis=1))
    answer = {f"b[{k}]": of_distribution(each) for k, each in enumerate(marginals, 1)}
    return Known(hyla.StanModel(code=code, data={"X": x, "y": y}), answer)


def _logistic_regression() -> Known:
    random = np.random.default_rng(3)
    x = random.normal(size=60)
    x -= x.mean()
    y = random.binomial(1, stats.logistic.cdf(0.5 + x))

    def log_density(a, b):
        rows = (-np.logaddexp(0, (1 - 2 * own) * (a + b * at)) for at, own in zip(x, y, strict=True))
        return stats.t.logpdf(a, 3, 0, 2.5) + sum(rows)

    answer = by_quadrature(log_density, Intercept=np.linspace(-3, 4, 400), b_x=np.linspace(-2, 6, 400))
    return Known(hyla.FormulaModel("y ~ x", {"x": x, "y": y}, "bernoulli"), answer)


def _eight_schools(effects: str) -> Known:
    y, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    code = f"""data {{ vector[8] y; vector[8] s; }}
        parameters {{ real mu; real<lower=0> tau; vector[8] theta; }}
        model {{ mu ~ normal(0, 5); tau ~ cauchy(0, 5); {effects} }}"""

    def log_density(mu, tau):
        schools = (stats.norm.logpdf(own, mu, np.hypot(s, tau)) for own, s in zip(y, errors, strict=True))
        return stats.norm.logpdf(mu, 0, 5) + stats.cauchy.logpdf(tau, 0, 5) + sum(schools)

    answer = by_quadrature(log_density, mu=spreading(4, 5, 40, 400), tau=np.geomspace(1e-5, 500, 1200))
    return Known(hyla.StanModel(code=code, data={"y": y, "s": errors}), answer)


def _many_normals() -> Known:
    code = "parameters { vector[100] x; } model { x ~ normal(0, linspaced_vector(100, 0.1, 10)); }"
    answer = {f"x[{k}]": of_distribution(stats.norm(0, k / 10)) for k in (1, 50, 100)}
    return Known(hyla.StanModel(code=code), answer)


def _negligible_peaks() -> Known:
    code = """parameters { real x; } model { target += log_sum_exp([normal_lpdf(x | 1, 0.1),
        normal_lpdf(x | -1, 0.1) - 30, normal_lpdf(x | 6, 0.5) - 50, normal_lpdf(x | -9, 0.2) - 25]); }"""
    return Known(hyla.StanModel(code=code), {"x": mixture([1], [1], [0.1])})


def _coupled_on_two_peaks() -> Known:
    code = """parameters { real x; }
        model { target += log_mix(0.3, normal_lpdf(x | -1, 0.1), normal_lpdf(x | 1, 0.1)); }"""
    return Known(
        hyla.StanModel(code=code), {"x": mixture([0.3, 0.7], [-1, 1], [0.1, 0.1])}, {"method": "mc3"}
    )


def _trees_of_the_prior() -> Known:
    """Of the 105 trees of six taxa, 15 join a given pair."""
    pairs = dict.fromkeys(combinations("bcdef", 2), 15 / 105)
    return Known(hyla.PhyloModel(dict.fromkeys("abcdef", "ACGT"), "JC"), pairs, {"prior_only": True})


MODELS = {
    "A normal sample": _normal_sample,
    "The same by Metropolis": lambda: _normal_sample(method="metropolis"),
    "A proportion near zero": _proportion,
    "A simplex": _simplex,
    "Correlated coefficients": _correlated_regression,
    "Logistic regression": _logistic_regression,
    "Eight schools, non-centred": lambda: _eight_schools(
        "theta ~ std_normal(); y ~ normal(mu + tau * theta, s);"
    ),
    "Eight schools, centred": lambda: _eight_schools("theta ~ normal(mu, tau); y ~ normal(theta, s);"),
    "Poisson, 20 groups": lambda: groups.counts(np.random.default_rng(4).poisson(np.geomspace(8, 60, 20))),
    "100 normals": _many_normals,
    "Three negligible peaks": _negligible_peaks,
    "Two near peaks, by mc3": _coupled_on_two_peaks,
    "Trees of the prior": _trees_of_the_prior,
    "Mirrored alignment of 30 sites": lambda: trees.mirrored(taxa=8, sites=15, seed=1),
}
