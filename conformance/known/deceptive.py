"""Models built so that a run looks converged when it is wrong."""

import numpy as np
from scipy import stats

import hyla
from conformance.known import groups, trees
from conformance.known.answers import Known, by_quadrature, mixture, of_distribution


def _aliased_frequency(**options) -> Known:
    """Evenly spaced times cannot tell a frequency from its aliases, so only the prior weighs those peaks."""
    t = np.arange(24) / 4
    y = np.sin(9 * t) + np.random.default_rng(1).normal(0, 0.2, 24)
    code = """data { vector[24] t; vector[24] y; } parameters { real<lower=0> w; }
        model { w ~ lognormal(1, 1); y ~ normal(sin(w * t), 0.2); }"""

    def log_density(w):
        rows = (-((own - np.sin(w * at)) ** 2) / 0.08 for at, own in zip(t, y, strict=True))
        return stats.lognorm.logpdf(w, 1, scale=np.e) + sum(rows)

    answer = by_quadrature(log_density, w=np.arange(0.002, 600, 0.002))
    return Known(hyla.StanModel(code=code, data={"t": t, "y": y}), answer, options)


def normal_peaks(weights, means, sds, dimension: int = 1, **options) -> Known:
    """Each peak has the same mean and SD in every coordinate."""
    terms = ", ".join(
        f"log({weight}) + normal_lpdf(x | {mean}, {sd})"
        for weight, mean, sd in zip(weights, means, sds, strict=True)
    )
    code = f"parameters {{ vector[{dimension}] x; }} model {{ target += log_sum_exp([{terms}]); }}"
    return Known(hyla.StanModel(code=code), {"x[1]": mixture(weights, means, sds)}, options)


def _peaks_off_the_axes() -> Known:
    code = """parameters { vector[3] x; } model { target += log_sum_exp([
        log(0.2) + normal_lpdf(x | [1, 0, -1], 0.7), log(0.5) + normal_lpdf(x | [9, -6, 4], 0.5),
        log(0.3) + normal_lpdf(x | [-5, 8, 11], 0.6)]); }"""
    return Known(hyla.StanModel(code=code), {"x[1]": mixture([2, 5, 3], [1, 9, -5], [0.7, 0.5, 0.6])})


def _exchangeable_components() -> Known:
    y = np.random.default_rng(2).normal(np.repeat([3, 9], [25, 35]))
    code = """data { vector[60] y; } parameters { vector[2] mu; } model { mu ~ normal(0, 10);
        for (n in 1:60)
          target += log_mix(0.48, normal_lpdf(y[n] | mu[1], 1), normal_lpdf(y[n] | mu[2], 1)); }"""

    def log_density(a, b):
        rows = (np.logaddexp(np.log(0.48 / 0.52) - (own - a) ** 2 / 2, -((own - b) ** 2) / 2) for own in y)
        return -(a**2 + b**2) / 200 + sum(rows)

    axis = np.linspace(1, 11, 700)
    answer = by_quadrature(log_density, **{"mu[1]": axis, "mu[2]": axis})
    return Known(hyla.StanModel(code=code, data={"y": y}), answer)


def _peak_far_from_the_starts() -> Known:
    """Every chain comes from near zero, and so meets the lesser root first."""
    code = "parameters { real x; } model { x ~ normal(1100, 150); 10000 ~ normal(square(x - 1000), 200); }"

    def log_density(x):
        return stats.norm.logpdf(x, 1100, 150) + stats.norm.logpdf(10000, (x - 1000) ** 2, 200)

    return Known(hyla.StanModel(code=code), by_quadrature(log_density, x=np.linspace(850, 1150, 30_000)))


def alone(declaration: str, law: str, distribution) -> Known:
    code = f"parameters {{ {declaration} x; }} model {{ x ~ {law}; }}"
    return Known(hyla.StanModel(code=code), {"x": of_distribution(distribution)})


def _saturation() -> Known:
    """Doses too low to saturate leave the maximum and the half-way dose a long ridge."""
    dose = np.linspace(0.2, 2, 10)
    y = 2 * dose / (3 + dose) + np.random.default_rng(5).normal(0, 0.05, 10)
    code = """data { vector[10] dose; vector[10] y; } parameters { real<lower=0> most; real<lower=0> half; }
        model { most ~ student_t(2, 0, 2); half ~ student_t(2, 0, 2);
                y ~ normal(most * dose ./ (half + dose), 0.05); }"""

    def log_density(most, half):
        rows = (-((own - most * at / (half + at)) ** 2) / 0.005 for at, own in zip(dose, y, strict=True))
        return stats.t.logpdf(most, 2, 0, 2) + stats.t.logpdf(half, 2, 0, 2) + sum(rows)

    answer = by_quadrature(log_density, most=np.geomspace(0.5, 3e3, 1500), half=np.geomspace(0.1, 6e3, 1500))
    return Known(hyla.StanModel(code=code, data={"dose": dose, "y": y}), answer)


_ALIKE = [-12, 3, 9]

MODELS = {
    "A frequency and its aliases": _aliased_frequency,
    "The same by mc3": lambda: _aliased_frequency(method="mc3"),
    "A narrow and a broad peak": lambda: normal_peaks([0.4, 0.6], [0, 30], [2, 0.2]),
    "Two peaks in 10 dimensions": lambda: normal_peaks([0.1, 0.9], [-0.5, 3], [0.3, 0.3], 10),
    "Three peaks in 4 dimensions": lambda: normal_peaks([0.15, 0.25, 0.6], [-7, 0.5, 14], [0.5, 1, 0.4], 4),
    "Three peaks off the axes": _peaks_off_the_axes,
    "Two far peaks, by Metropolis": lambda: normal_peaks([0.5, 0.5], [0, 25], [1, 1], method="metropolis"),
    "Two sharp peaks, by mc3": lambda: normal_peaks([0.3, 0.7], [-1, 1], [0.003, 0.003], 3, method="mc3"),
    "Components that can trade places": _exchangeable_components,
    "A peak far from the starts": _peak_far_from_the_starts,
    "10 groups, and a slope with two peaks": groups.beside_two_peaks,
    "2 groups against the prior": groups.against_the_prior,
    "Against the prior, by plain NUTS": lambda: groups.against_the_prior(method="nuts"),
    "Against the prior, by Metropolis": lambda: groups.against_the_prior(method="metropolis"),
    "30 groups against the prior": groups.many_against_the_prior,
    "Gaussian, 3 groups": lambda: groups.measurements([3990, 4005, 4012], 100, 290, 900),
    "Poisson, 3 groups": lambda: groups.counts([400, 410, 425]),
    "Binomial, 3 groups": lambda: groups.proportions([110, 118, 125], 300),
    "3 groups in Stan, non-centred": lambda: groups.in_stan(groups.NON_CENTRED, _ALIKE, 20, 130, 900),
    "3 groups in Stan, centred": lambda: groups.in_stan(groups.CENTRED, _ALIKE, 20, 130, 900),
    "3 groups in Stan, as deviations": lambda: groups.in_stan(groups.DEVIATIONS, _ALIKE, 20, 130, 900),
    "Student's t on 3 degrees": lambda: alone("real", "student_t(3, 0, 1)", stats.t(3)),
    "A wide lognormal": lambda: alone("real<lower=0>", "lognormal(0, 1.5)", stats.lognorm(1.5)),
    "A curve that does not saturate": _saturation,
    "Mirrored alignment of 400 sites": lambda: trees.mirrored(taxa=8, sites=200, seed=2),
    "Mirrored alignment of 2,000 sites": lambda: trees.mirrored(taxa=8, sites=1000, seed=3),
}
