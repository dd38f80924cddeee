"""The integral of a density, by a bridge from its draws to a normal distribution that is fitted to them."""

import math

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.results.evidence.bridge import LogEstimate, bridge
from hyla.results.evidence.positions import Positions

_LEAST_EIGENVALUE = 1e-14  # As a share of the largest, a smaller one is rounding error.


def _root(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvectors of a covariance, and the square roots of its eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors, np.sqrt(np.maximum(values, _LEAST_EIGENVALUE * values[-1]))


def fitted_normal(positions: Positions, points: Floats) -> tuple[Floats, Floats]:
    """The mean, and a factor L of the covariance L L'.

    The covariance of the gradients estimates the precision. Its geometric mean with the draws' own estimate
    is exact for a normal density, so the noise of a large covariance matrix mostly cancels.
    """
    mean, spreads = points.mean(0), points.std(0)
    if not spreads.all():
        raise InputError(
            "A parameter never moved, so the draws cannot give the evidence.", "See the verdict."
        )
    vectors, roots = _root(np.atleast_2d(np.corrcoef(points.T)))
    factor = spreads[:, None] * vectors * roots
    if not positions.target.has_gradient:
        return mean, factor
    gradients = np.array([positions.evaluate(point)[1] for point in points]) @ factor
    vectors, roots = _root(np.atleast_2d(np.cov(gradients.T)))
    # Where the density ends at a wall, its gradients miss the wall and would make the normal far too wide.
    # This is half the least root that noise alone would give (Marchenko and Pastur 1967).
    least = (1 - math.sqrt(points.shape[1] / len(points))) ** 2 / 2
    return mean, factor @ vectors / np.sqrt(np.maximum(roots, least))


def log_integral(positions: Positions, seed: int) -> LogEstimate:
    """The first half of each chain shapes the normal, and the second half is bridged to it.

    The density is averaged with its mirror image through the mean, which removes its skew and keeps its
    integral (Meng and Schilling 2002).
    """
    early, late = np.array_split(positions.points, 2, axis=1)
    dimension = early.shape[2]
    mean, factor = fitted_normal(positions, early.reshape(-1, dimension))
    constant = np.linalg.slogdet(factor)[1] + dimension / 2 * math.log(2 * math.pi) - math.log(2)

    def log_ratios(standard: Floats, offsets: Floats) -> Floats:
        both = np.logaddexp(positions.log_densities(mean + offsets), positions.log_densities(mean - offsets))
        return both + constant + np.square(standard).sum(-1) / 2

    normals = np.random.default_rng(seed).standard_normal(late.shape)
    at_draws = log_ratios((late - mean) @ np.linalg.inv(factor).T, late - mean)
    return bridge(at_draws, log_ratios(normals, normals @ factor.T))
