"""Continuous distributions cut into equally likely categories."""

import math

from hyla.core.arrays import Floats
from hyla.core.jit import helper


@helper
def _gamma_series(shape: float, x: float) -> float:
    """S - 1, where the regularised incomplete gamma function is S x ** shape exp(-x) / Gamma(shape + 1)."""
    denominator = shape + 1.0
    term = total = x / denominator
    while term > 1e-15 * total:
        denominator += 1.0
        term *= x / denominator
        total += term
    return total


@helper
def fill_gamma_rates(rates: Floats, categories: int, shape: float) -> None:
    """The mean rate in each of the equally likely slices of a gamma with mean 1 (Yang 1994)."""
    log_gamma = math.lgamma(shape + 1.0)
    log_cut, mean_below = -math.inf, 0.0
    for category in range(categories - 1):
        share = (category + 1) / categories
        log_share = math.log(share)
        # The log of the distribution function is concave in log x: from below, Newton cannot overshoot.
        log_cut = max(log_cut, (log_share + log_gamma) / shape)
        step, series = math.inf, 0.0
        while step > 1e-10 * (1.0 + abs(log_cut)):
            cut = math.exp(log_cut)
            series = _gamma_series(shape, cut)
            shortfall = log_share - (shape * log_cut - cut - log_gamma + math.log1p(series))
            step = shortfall * (1.0 + series) / shape
            log_cut += step
        mean = share * series / (1.0 + series)
        rates[category] = categories * (mean - mean_below)
        mean_below = mean
    rates[categories - 1] = categories * (1.0 - mean_below)


@helper
def fill_lognormal_rates(rates: Floats, categories: int, variance: float, normal_medians: Floats) -> None:
    total = 0.0
    for category in range(categories):
        rates[category] = math.exp(math.sqrt(variance) * normal_medians[category])
        total += rates[category]
    for category in range(categories):
        rates[category] *= categories / total


@helper
def symmetric_beta_quantile(weight: float, share: float) -> float:
    """A quantile of Beta(weight, weight) up to the median. It is found by bisection, down to 1e-8."""
    log_beta = 2.0 * math.lgamma(weight) - math.lgamma(2.0 * weight)
    low, high = math.log(1e-8), math.log(0.5)
    for _ in range(50):
        middle = (low + high) / 2.0
        x = math.exp(middle)
        # The distribution function is x^w (1 - x)^w / (w B) times 2F1(2w, 1; w + 1; x).
        term = total = 1.0
        place = weight
        while term > 1e-16 * total:
            term *= x * (place + weight) / (place + 1.0)
            total, place = total + term, place + 1.0
        if weight * math.log(x * (1.0 - x)) - log_beta + math.log(total / weight) < math.log(share):
            low = middle
        else:
            high = middle
    return math.exp(high)
