"""Leave-one-out predictive densities by Pareto-smoothed importance sampling (Vehtari et al. 2024)."""

import math

import numpy as np

from hyla.core.arrays import Floats

FEWEST_DRAWS = 100  # The tail that is fitted is a fifth of the draws, which then leaves it 20.
_FACTORS, _LEAST_MEAN_LOG = 24, 1e-3


def greatest_reliable_k(draws: int) -> float:
    return min(1 - 1 / math.log10(draws), 0.7)


def _mean_logs(thetas: Floats, excess: Floats) -> Floats:
    """For each row and each of its thetas, the mean of log(1 - theta * excess).

    Logarithms are most of LOO's cost, so one is taken of each product of several factors.
    """
    across = np.ascontiguousarray(-thetas.T)
    sums, factor = np.zeros_like(across), np.empty_like(across)
    for start in range(0, excess.shape[1], _FACTORS):
        product = np.ones_like(across)
        for values in excess.T[start : start + _FACTORS].copy():
            np.multiply(across, values, out=factor)
            factor += 1
            product *= factor
        sums += np.log(product)
    means = sums.T / excess.shape[1]
    # A product may overflow, and one that is very near 1 has lost its digits.
    rows, points = np.nonzero(np.isinf(means) | (np.abs(means) < _LEAST_MEAN_LOG))
    means[rows, points] = np.log1p(-thetas[rows, points, None] * excess[rows]).mean(1)
    return means


def fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """For each row of sorted values, the shape, shrunk towards 0.5, and scale (Zhang and Stephens 2009)."""
    count = excess.shape[1]
    points = 30 + int(math.sqrt(count))
    quartile = excess[:, int(count / 4 + 0.5) - 1, None]
    thetas = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = _mean_logs(thetas, excess)
    profile = count * (np.log(-thetas / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(1, keepdims=True))
    theta = (thetas * weights).sum(1) / weights.sum(1)
    shape = np.log1p(-theta[:, None] * excess).mean(1)
    return (count * shape + 5) / (count + 10), -shape / theta


def _log_sum_exp(logs: Floats) -> Floats:
    most = logs.max(1)
    return most + np.log(np.exp(logs - most[:, None]).sum(1))


def _tail_length(draws: int) -> int:
    return math.ceil(min(draws / 5, 3 * math.sqrt(draws)))


def _smoothed(log_ratios: Floats, cutoff: Floats) -> tuple[Floats, Floats]:
    """The log weights of each row's tail, and its Pareto k. The ratios rise from the cutoff to 1."""
    tail = log_ratios.shape[1]
    shape, scale = fit_pareto(np.exp(log_ratios) - cutoff)
    levels = -np.log1p(-(np.arange(tail) + 0.5) / tail)
    smoothed = cutoff + (scale / shape)[:, None] * np.expm1(shape[:, None] * levels)
    is_fitted = np.isfinite(shape)
    # With ties no tail can be fitted. It is harmless if the weights hardly differ.
    unfitted = np.where(log_ratios[:, 0] > -1, 0, np.inf)
    log_weights = np.where(is_fitted[:, None], np.log(np.minimum(smoothed, 1)), log_ratios)
    return log_weights, np.where(is_fitted, shape, unfitted)


@np.errstate(all="ignore")
def weights_without_each(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """For each row, the weights that make the draws those of a fit without it; and its Pareto k."""
    tail = _tail_length(log_likelihood.shape[1])
    places = np.argsort(log_likelihood, axis=1)[:, tail::-1]
    log_ratios = log_likelihood.min(1, keepdims=True) - log_likelihood
    largest = np.take_along_axis(log_ratios, places, 1)
    log_weights, k = _smoothed(largest[:, 1:], np.exp(largest[:, :1]))
    np.put_along_axis(log_ratios, places[:, 1:], log_weights, 1)
    return np.exp(log_ratios - _log_sum_exp(log_ratios)[:, None]), k


def leave_one_out(log_likelihood: Floats) -> Floats:
    """Each row's log density when it is left out and when it is not, and its Pareto k.

    The log likelihoods are shaped (row, draw).
    """
    draws = log_likelihood.shape[1]
    tail = _tail_length(draws)
    with np.errstate(all="ignore"):
        # The largest ratio belongs to the least likelihood. Ratios are scaled so that it is 1.
        ordered = np.partition(log_likelihood, tail, axis=1)
        least = ordered[:, :tail].min(1, keepdims=True)
        log_ratios = least - np.sort(ordered[:, :tail])[:, ::-1]
        body = least - ordered[:, tail:]
        np.exp(body, out=body)
        log_weights, k = _smoothed(log_ratios, body[:, :1])
        # A weight times its likelihood is constant, except where the weight was smoothed.
        changes = _log_sum_exp(log_weights - log_ratios)
        left_out = least[:, 0] + np.logaddexp(math.log(draws - tail), changes)
        left_out -= np.log(body.sum(1) + np.exp(log_weights).sum(1))
        # The likelihoods are the inverses of the ratios, unless those are too small to hold.
        left_in = least[:, 0] + np.log(np.reciprocal(body, out=body).sum(1) + np.exp(-log_ratios).sum(1))
        is_wide = ~np.isfinite(left_in)
        left_in[is_wide] = _log_sum_exp(ordered[is_wide])
        left_in -= math.log(draws)
    return np.column_stack([left_out, left_in, k])
