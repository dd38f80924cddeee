"""The metric of NUTS, learned from draws and gradients together, as nutpie does.

The position is `A z`, with `A = diag(scale) (I + basis' diag(stretch) basis)`, and the sampler moves as if
`z` were standard normal. No rows of `basis` give a diagonal metric, a few a low-rank one, all a dense one.
"""

from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats

_RIDGE = 1e-5
_FEWEST_DRAWS = 16
# A direction is kept if its variance is off by more than a factor; each of these is tried.
_FACTORS = (8.0, 2.0, 1.0)
_WORTHWHILE = 0.8


class Metric(NamedTuple):
    scale: Floats
    basis: Floats  # orthonormal rows
    stretch: Floats


def diagonal(scale: Floats) -> Metric:
    return Metric(scale, np.empty((0, len(scale))), np.empty(0))


def log_volume(metric: Metric) -> float:
    return float(np.log(metric.scale).sum() + np.log1p(metric.stretch).sum())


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
    inverse_root = np.linalg.inv(root)
    middle = _matrix_power(root @ (draws.T @ draws / count + ridge) @ root, 0.5)
    variances, directions = np.linalg.eigh(inverse_root @ middle @ inverse_root)
    return np.maximum(variances, _RIDGE**2), (span @ directions).T


def _truncated(variances: Floats, directions: Floats, factor: float) -> tuple[Floats, Floats]:
    kept = np.abs(np.log(variances)) >= np.log(factor)
    return np.ascontiguousarray(directions[kept]), np.sqrt(variances[kept]) - 1


def _step_work(dimension: int, rank: int) -> int:
    """Operations in one leapfrog step of a cheap model. Not timed: draws must not depend on the clock."""
    return 2000 + dimension * (30 + rank)


def _cost(draws: Floats, gradients: Floats, basis: Floats, stretch: Floats) -> float:
    """Work for one draw: the widest extent over the narrowest is the count of steps (Bales et al. 2019)."""
    draws = draws + (draws @ basis.T * (1 / (1 + stretch) - 1)) @ basis
    gradients = gradients + (gradients @ basis.T * stretch) @ basis
    width, stiffness = (np.linalg.norm(each - each.mean(0), 2) for each in (draws, gradients))
    return float(width * stiffness) * _step_work(draws.shape[1], len(basis))


def learn(draws: Floats, gradients: Floats, previous: Metric, leapfrogs: int) -> Metric:
    """The metric for a window of warm-up, which took `leapfrogs` steps.

    Correlations are kept only where they help on draws that were not used to estimate them.
    """
    with np.errstate(all="ignore"):
        scale = np.sqrt(draws.std(0) / gradients.std(0))
        scale = np.where(
            (scale > 1e-50) & (scale < 1e50) & (np.ptp(draws, axis=0) > 0), scale, previous.scale
        )
        draws, gradients = draws / scale, gradients * scale
    count, dimension = draws.shape
    algebra = 30 * min(dimension, 2 * count) ** 2 * dimension
    is_affordable = len(previous.basis) or algebra < leapfrogs * _step_work(dimension, 0)
    is_tame = max(np.abs(draws).max(), np.abs(gradients).max()) < 1e30
    if dimension == 1 or count < _FEWEST_DRAWS or not (is_affordable and is_tame):
        return diagonal(scale)

    cut = count * 2 // 3
    held_out = draws[cut:], gradients[cut:]
    axes = _principal_axes(draws[:cut], gradients[:cut])
    cost, factor = min((_cost(*held_out, *_truncated(*axes, factor)), factor) for factor in _FACTORS)
    if not cost < _WORTHWHILE * _cost(*held_out, *diagonal(scale)[1:]):
        return diagonal(scale)
    return Metric(scale, *_truncated(*_principal_axes(draws, gradients), factor))
