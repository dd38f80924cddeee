"""The metric of NUTS, learned from draws and gradients together, as nutpie does.

The position is `A z`, with `A = diag(scale) (I + basis' diag(stretch) basis)`, and the sampler moves as if
`z` were standard normal. No rows of `basis` give a diagonal metric, a few a low-rank one, all a dense one.
"""

from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats, Ints

# This is added to the diagonal of a covariance, which is singular if there are fewer draws than dimensions.
_RIDGE = 1e-5
# Correlations are tested on a third of the draws, so with fewer than this the test would be mere noise.
_FEWEST_DRAWS = 16
# A direction is kept if its variance is wrong by more than a factor. Each is tried, and the last keeps none.
_FACTORS = np.array([8.0, 2.0, 1.0, np.inf])
_LEAST_GAIN = 1.25


class Metric(NamedTuple):
    scale: Floats
    basis: Floats  # Its rows are orthonormal.
    stretch: Floats


def diagonal(scale: Floats) -> Metric:
    return Metric(scale, np.empty((0, len(scale))), np.empty(0))


def log_volume(metric: Metric) -> float:
    return float(np.log(metric.scale).sum() + np.log1p(metric.stretch).sum())


def whitened(metric: Metric, offsets: Floats) -> Floats:
    """The `z` of each row of differences between positions."""
    scaled = offsets / metric.scale
    return scaled + (scaled @ metric.basis.T * (1 / (1 + metric.stretch) - 1)) @ metric.basis


@np.errstate(all="ignore")
def of_draws(draws: Floats, with_correlations: bool) -> Metric:
    """A metric from the covariance of the draws alone, for a chain that has no gradients."""
    scale = np.maximum(draws.std(0), 1e-150)
    standardised = (draws - draws.mean(0)) / scale
    if not (with_correlations and np.isfinite(standardised).all()):
        return diagonal(scale)
    variances, directions = np.linalg.eigh(standardised.T @ standardised / len(draws))
    return Metric(scale, np.ascontiguousarray(directions.T), np.sqrt(np.maximum(variances, _RIDGE**2)) - 1)


def _matrix_power(symmetric: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, _RIDGE**2) ** power) @ vectors.T


def _principal_axes(draws: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """Variances and directions of the geometric mean of Cov(draws) and the inverse of Cov(gradients).

    That matrix minimises the Fisher divergence from a standard normal, and is exact for a normal target.
    """
    draws, gradients = draws - draws.mean(0), gradients - gradients.mean(0)
    count, dimension = draws.shape
    span = np.eye(dimension) if dimension <= 2 * count else np.linalg.qr(np.vstack([draws, gradients]).T)[0]
    draws, gradients = draws @ span, gradients @ span
    ridge = _RIDGE * np.eye(span.shape[1])
    root = _matrix_power(gradients.T @ gradients / count + ridge, 0.5)
    inverse_root = _matrix_power(root, -1)
    middle = _matrix_power(root @ (draws.T @ draws / count + ridge) @ root, 0.5)
    variances, directions = np.linalg.eigh(inverse_root @ middle @ inverse_root)
    return np.maximum(variances, _RIDGE**2), (span @ directions).T


def _stretches(variances: Floats, factors: Floats) -> Floats:
    """For each factor, the scale along each direction: 1 unless its variance is off by that much."""
    return np.where(np.abs(np.log(variances)) >= np.log(factors)[:, None], np.sqrt(variances), 1.0)


def _step_work(dimension: int, rank: Ints | int) -> Ints | int:
    """A rough count of the operations in one leapfrog step of a cheap model.

    The step is not timed, because the draws must not depend on the clock.
    """
    return 2000 + dimension * (30 + rank)


def _widest(points: Floats, directions: Floats, stretches: Floats) -> Floats:
    """The largest singular value of the centred points, once stretched by each row of `stretches`."""
    points = points - points.mean(0)
    along = points @ directions.T
    if len(points) >= len(directions) == points.shape[1]:
        grams = along.T @ along * stretches[:, :, None] * stretches[:, None]
    else:
        grams = points @ points.T + (along * (stretches**2 - 1)[:, None]) @ along.T
    return np.sqrt(np.linalg.eigvalsh(grams)[:, -1])


def _are_in_range(draws: Floats, gradients: Floats) -> bool:
    return bool(np.abs(draws).max() < 1e30 and np.abs(gradients).max() < 1e30)


def _costs(draws: Floats, gradients: Floats, directions: Floats, stretches: Floats) -> Floats:
    """Work for one draw: the widest extent over the narrowest is the count of steps (Bales et al. 2019)."""
    steps = _widest(draws, directions, 1 / stretches) * _widest(gradients, directions, stretches)
    return steps * _step_work(draws.shape[1], (stretches != 1).sum(1))


@np.errstate(all="ignore")
def gain(metric: Metric, draws: Floats, gradients: Floats) -> float:
    """By how much its directions divide the work, on draws that were not used to find them."""
    draws, gradients = draws / metric.scale, gradients * metric.scale
    if not (len(metric.basis) and _are_in_range(draws, gradients)):
        return 1.0
    own, plain = _costs(draws, gradients, metric.basis, 1 + metric.stretch * [[1], [0]])
    return float(plain / own)


@np.errstate(all="ignore")
def learn_scale(draws: Floats, gradients: Floats, previous: Metric) -> Floats:
    scale = np.sqrt(draws.std(0) / gradients.std(0))
    is_usable = (scale > 1e-50) & (scale < 1e50) & (np.ptp(draws, axis=0) > 0)
    return np.where(is_usable, scale, previous.scale)


def learn(
    draws: Floats, gradients: Floats, previous: Metric, leapfrogs: int, least_gain: float = _LEAST_GAIN
) -> Metric:
    """The metric for a window of warm-up, which took `leapfrogs` steps.

    Correlations are kept only if they divide the work by `least_gain`, on draws not used to estimate them.
    """
    scale = learn_scale(draws, gradients, previous)
    with np.errstate(all="ignore"):
        draws, gradients = draws / scale, gradients * scale
    count, dimension = draws.shape
    # Correlations are not sought if the eigendecompositions would cost more than the window's steps did.
    algebra = 30 * min(dimension, 2 * count) ** 2 * dimension
    if not (len(previous.basis) or algebra < leapfrogs * _step_work(dimension, 0)):
        return diagonal(scale)
    return Metric(scale, *learn_directions(draws, gradients, least_gain))


def learn_directions(
    draws: Floats, gradients: Floats, least_gain: float = _LEAST_GAIN
) -> tuple[Floats, Floats]:
    """The basis and the stretch of a metric, from draws and gradients that have its scale already."""
    (count, dimension), none = draws.shape, (draws[:0].copy(), np.empty(0))
    if dimension == 1 or count < _FEWEST_DRAWS or not _are_in_range(draws, gradients):
        return none

    cut = count * 2 // 3
    variances, directions = _principal_axes(draws[:cut], gradients[:cut])
    *costs, plain = _costs(draws[cut:], gradients[cut:], directions, _stretches(variances, _FACTORS))
    if not min(costs) * least_gain < plain:
        return none
    variances, directions = _principal_axes(draws, gradients)
    stretch = _stretches(variances, _FACTORS)[np.argmin(costs)] - 1
    return np.ascontiguousarray(directions[stretch != 0]), stretch[stretch != 0]
