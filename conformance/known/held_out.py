"""Models that had no part in the design of the search, the moves or the verdict, and so are reported apart.

One that leads to a change belongs with the others from then on.
"""

import numpy as np
from scipy import stats

import hyla
from conformance.known import groups, trees
from conformance.known.answers import Known, by_quadrature, mixture, of_distribution, spreading
from conformance.known.deceptive import alone


def _waiting_times() -> Known:
    y = np.random.default_rng(11).exponential(250, 12)
    code = """data { vector[12] y; } parameters { real<lower=0> rate; }
        model { rate ~ gamma(2, 100); y ~ exponential(rate); }"""
    answer = of_distribution(stats.gamma(14, scale=1 / (100 + y.sum())))
    return Known(hyla.StanModel(code=code, data={"y": y}), {"rate": answer})


def _order_statistics() -> Known:
    """The gaps between ordered exponentials are exponential, so the least of four has four times the rate."""
    code = "parameters { positive_ordered[4] x; } model { x ~ exponential(0.5); }"
    return Known(hyla.StanModel(code=code), {"x[1]": of_distribution(stats.expon(scale=0.5))})


def _correlation() -> Known:
    code = "parameters { corr_matrix[4] R; } model { R ~ lkj_corr(2); }"
    return Known(hyla.StanModel(code=code), {"R[2,4]": of_distribution(stats.beta(3, 3, -1, 2))})


def _poisson_regression() -> Known:
    x = np.linspace(-2, 2, 25)
    y = np.random.default_rng(12).poisson(np.exp(0.4 + 0.7 * x))

    def log_density(a, b):
        rows = (own * (a + b * at) - np.exp(a + b * at) for at, own in zip(x, y, strict=True))
        return stats.norm.logpdf(a, 0, 3) + sum(rows)

    answer = by_quadrature(log_density, Intercept=np.linspace(-2, 2, 500), b_x=np.linspace(-1, 2.5, 500))
    model = hyla.FormulaModel("y ~ x", {"x": x, "y": y}, "poisson", {"Intercept": "normal(0, 3)"})
    return Known(model, answer)


def _cauchy_location() -> Known:
    """Two clusters of precise readings, of which either could be the outliers."""
    y = np.array([-41.2, -41.0, -40.7, -40.9, 77.1, 77.4, 76.9, 77.3])
    code = """data { vector[8] y; } parameters { real mu; }
        model { mu ~ normal(0, 100); y ~ cauchy(mu, 0.2); }"""

    def log_density(mu):
        return stats.norm.logpdf(mu, 0, 100) + sum(stats.cauchy.logpdf(own, mu, 0.2) for own in y)

    answer = by_quadrature(log_density, mu=np.linspace(-100, 140, 240_000))
    return Known(hyla.StanModel(code=code, data={"y": y}), answer)


def _position_from_two_distances() -> Known:
    """Two circles cross twice, and the prior favours one crossing only a little."""
    code = """parameters { real x; real y; } model { x ~ normal(0, 20); y ~ normal(5, 20);
        13 ~ normal(hypot(x - 2, y - 1), 0.1); 9 ~ normal(hypot(x - 12, y - 8), 0.1); }"""

    def log_density(x, y):
        misses = (13 - np.hypot(x - 2, y - 1)) ** 2 + (9 - np.hypot(x - 12, y - 8)) ** 2
        return -(x**2 + (y - 5) ** 2) / 800 - misses / 0.02

    answer = by_quadrature(log_density, x=np.linspace(3, 17, 1800), y=np.linspace(-3, 16, 2200))
    return Known(hyla.StanModel(code=code), answer)


def _absorption_or_elimination() -> Known:
    """The curve of a drug in the blood cannot tell its two rates apart."""
    t = np.array([0.25, 0.5, 1, 2, 4, 8, 12])
    code = """data { vector[7] t; vector[7] y; } parameters { real<lower=0> up; real<lower=0> down; }
        model { up ~ lognormal(0, 1.5); down ~ lognormal(-1, 1.5);
                y ~ lognormal(log((exp(-down * t) - exp(-up * t)) / (up - down)), 0.05); }"""

    def log_curve(up, down, at):
        gap = np.abs(up - down)
        return -np.minimum(up, down) * at + np.log(-np.expm1(-gap * at) / gap)

    logs = log_curve(1.8, 0.15, t) + np.random.default_rng(13).normal(0, 0.05, 7)

    def log_density(up, down):
        rows = (-((own - log_curve(up, down, at)) ** 2) / 0.005 for at, own in zip(t, logs, strict=True))
        return stats.lognorm.logpdf(up, 1.5) + stats.lognorm.logpdf(down, 1.5, scale=1 / np.e) + sum(rows)

    answer = by_quadrature(log_density, up=np.geomspace(0.1, 3, 1500), down=np.geomspace(0.1001, 3.003, 1500))
    return Known(hyla.StanModel(code=code, data={"t": t, "y": np.exp(logs)}), answer)


def _sign_of_a_loading() -> Known:
    """Thirty latent scores change sign with their loading. Integrated out, they leave a normal."""
    random = np.random.default_rng(14)
    y = 1.5 * random.normal(size=(30, 1)) + random.normal(0, 0.5, (30, 3))
    code = """data { matrix[30, 3] y; } parameters { real loading; vector[30] z; }
        model { loading ~ normal(0.5, 2); z ~ std_normal();
                for (j in 1:3) y[, j] ~ normal(loading * z, 0.5); }"""

    def log_density(loading):
        rows = (stats.norm.logpdf(own, 0, np.sqrt(loading**2 + 0.25 / 3)) for own in y.mean(1))
        return stats.norm.logpdf(loading, 0.5, 2) + sum(rows)

    answer = by_quadrature(log_density, loading=np.linspace(-5, 5, 20_000))
    return Known(hyla.StanModel(code=code, data={"y": y}), answer)


def _roots_of_a_product() -> Known:
    """A product and a sum of squares have four roots, which only the priors weigh."""
    code = """parameters { real a; real b; } model { a ~ normal(2, 6); b ~ normal(-3, 6);
        -24 ~ normal(a * b, 0.5); 73 ~ normal(square(a) + square(b), 1); }"""

    def log_density(a, b):
        misses = (a * b + 24) ** 2 / 0.5 + (a**2 + b**2 - 73) ** 2 / 2
        return -((a - 2) ** 2 + (b + 3) ** 2) / 72 - misses

    axis = np.linspace(-9, 9, 2400)
    return Known(hyla.StanModel(code=code), by_quadrature(log_density, a=axis, b=axis))


def _function_with_two_peaks() -> Known:
    def log_density(a, b):
        return np.logaddexp(-(a**2 + b**2) / 2, np.log(2) - ((a + 11) ** 2 + (b - 16) ** 2) / 2)

    return Known(log_density, {"a": mixture([1, 2], [0, -11], [1, 1])})


def _variance_of_five() -> Known:
    y = np.array([2.1, -0.4, 1.3, 5.2, 0.8])
    code = """data { vector[5] y; } parameters { real mu; real<lower=0> sigma; }
        model { sigma ~ student_t(3, 0, 50); y ~ normal(mu, sigma); }"""

    def log_density(mu, sigma):
        return stats.t.logpdf(sigma, 3, 0, 50) + sum(stats.norm.logpdf(own, mu, sigma) for own in y)

    answer = by_quadrature(log_density, mu=spreading(1.8, 1, 3e3, 900), sigma=np.geomspace(0.2, 3e3, 1200))
    return Known(hyla.StanModel(code=code, data={"y": y}), answer)


SOUND = {
    "Waiting times": _waiting_times,
    "Order statistics": _order_statistics,
    "A correlation matrix": _correlation,
    "Poisson regression": _poisson_regression,
    "Binomial, 15 groups": lambda: groups.proportions(np.linspace(12, 40, 15).round().astype(int), 60),
    "Gaussian, 9 groups": lambda: groups.measurements(np.linspace(48, 64, 9), 6, 4, 10),
}
DECEPTIVE = {
    "Two clusters under Cauchy errors": _cauchy_location,
    "A position from two distances": _position_from_two_distances,
    "Absorption or elimination": _absorption_or_elimination,
    "The sign of a loading": _sign_of_a_loading,
    "Four roots": _roots_of_a_product,
    "A function with two peaks": _function_with_two_peaks,
    "Gaussian, 4 groups": lambda: groups.measurements([20.1, 20.4, 20.2, 20.9], 25, 3, 30),
    "Poisson, 2 groups": lambda: groups.counts([88, 97]),
    "Binomial, 4 groups": lambda: groups.proportions([31, 35, 28, 33], 90),
    "2 groups in Stan": lambda: groups.in_stan(groups.NON_CENTRED, [1.0, 2.5], 10, 5, 25),
    "The SD of five values": _variance_of_five,
    "A Pareto tail": lambda: alone("real<lower=1>", "pareto(1, 2.5)", stats.pareto(2.5)),
    "Mirrored alignment of 10 taxa": lambda: trees.mirrored(taxa=10, sites=120, seed=21),
}
