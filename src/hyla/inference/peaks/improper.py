"""Signs that a posterior is improper: a direction in which its density never falls off."""

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.inference.optimisation.objective import Objective, densities_at, is_rounding_noise

# Each ray is probed at these distances, in posterior SDs or in units if those are larger. The furthest, ten
# million, tells a flat prior from a wide one.
_NEAR, _DISTANCES = 3.0, 20 * 3.0 ** np.arange(13)
# The first three probes must be level. Further out, rounding or an overflowing exponential may hide the
# answer.
_FEWEST_LEVEL, _OVERFLOWING_LOG = 3, 300.0
# A level stretch that is further below the peak than this, in log density, holds too little mass to matter
# under any prior that ends within the range of the arithmetic.
_LOWEST_LEVEL = 15.0
# A fall this small over all those distances is rounding, or a tail that is too slow to be sampled. The second
# limit applies where rounding error dominates the log density.
_SLIGHT_FALL, _NOISY_FALL = 1.0, 1000.0
# Only the widest axes are probed, which bounds the cost in a large model.
_MOST_AXES = 50


def _directions(draws: Floats, gradients: Floats | None) -> Floats:
    """The axes on which the draws spread most, the way that they have drifted, and one with no slope."""
    widths = np.maximum(draws.std(0), 1)
    axes = np.argsort(-draws.std(0), kind="stable")[:_MOST_AXES]
    along_axes = np.zeros((len(axes), draws.shape[1]))
    along_axes[np.arange(len(axes)), axes] = widths[axes]
    others = [draws[-1], draws[-1] - draws[0]]
    if gradients is not None and min(len(gradients), _MOST_AXES) > draws.shape[1] > 1:
        # Every gradient is at right angles to a direction that the density ignores.
        sizes = np.maximum(np.linalg.norm(gradients, axis=0), 1e-100)
        others.append(np.linalg.svd(gradients / sizes, full_matrices=False)[2][-1] / sizes)
    scaled = [each / np.abs(each / widths).max() for each in others if each.any()]
    directions = np.vstack([along_axes, *scaled])
    return np.vstack([directions, -directions])


def _never_falls(objective: Objective, start: Floats, ray: Floats, constrained: Ints) -> bool:
    highest = -np.inf
    for number, point in enumerate(start + _DISTANCES[:, None] * ray):
        value = densities_at(objective, point[None])[0][0]
        if value == -np.inf:
            return number >= _FEWEST_LEVEL and bool((np.abs(point[constrained]) > _OVERFLOWING_LOG).any())
        if is_rounding_noise(objective, point):
            return number >= _FEWEST_LEVEL and value > highest - _NOISY_FALL
        if value < highest - _SLIGHT_FALL:
            return False
        highest = max(highest, value)
    return True


def far_point_if_improper(
    objective: Objective, draws: Floats, gradients: Floats | None, constrained: Ints
) -> Floats | None:
    """A point far from the last draw, on a ray along which the density does not fall, if there is one."""
    if not (np.abs(draws).max() < 1e100 and (gradients is None or np.abs(gradients).max() < 1e50)):
        return None
    start, rays = draws[-1], _directions(draws, gradients)
    # A near probe rules out most rays, and saves the far probe, which can take an ODE solver long.
    here = densities_at(objective, start[None])[0]
    rays = rays[densities_at(objective, start + _NEAR * rays)[0] > here - _LOWEST_LEVEL - _DISTANCES[0]]
    is_level = densities_at(objective, start + _DISTANCES[0] * rays)[0] > here - _LOWEST_LEVEL
    endless = (ray for ray in rays[is_level] if _never_falls(objective, start, ray, constrained))
    return next((start + _DISTANCES[0] * ray for ray in endless), None)
