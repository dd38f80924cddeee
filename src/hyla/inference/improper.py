"""Signs that a posterior is improper: a direction in which its density never falls off."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.objective import Objective, densities_at

# Distances, in widths of the posterior or in units if those are larger. A log scale overflows past 700, and
# the last distance tells a flat prior from one that is only very wide.
_DISTANCES = (20.0, 60.0, 180.0, 1e12)
# A level stretch that is further below the peak than this holds too little mass to matter under any prior
# that ends within the range of the arithmetic.
_LOWEST_LEVEL = 15.0
# A fall this small over all those distances is rounding, or a tail that is too slow to be sampled.
_SLIGHT_FALL = 1.0
_MOST_AXES = 50


def _directions(draws: Floats, gradients: Floats | None) -> Floats:
    """The axes on which the draws spread most, the way that they have drifted, and one with no slope."""
    widths = np.maximum(draws.std(0), 1)
    axes = np.argsort(-draws.std(0), kind="stable")[:_MOST_AXES]
    along_axes = np.zeros((len(axes), draws.shape[1]))
    along_axes[np.arange(len(axes)), axes] = widths[axes]
    others = [draws[-1], draws[-1] - draws[0]]
    if gradients is not None and len(gradients) > draws.shape[1] > 1:
        # Every gradient is at right angles to a direction that the density ignores.
        others.append(widths * np.linalg.eigh((gradients * widths).T @ (gradients * widths))[1][:, 0])
    scaled = [each / np.abs(each / widths).max() for each in others if each.any()]
    directions = np.vstack([along_axes, *scaled])
    return np.vstack([directions, -directions])


def far_point_of_no_fall(objective: Objective, draws: Floats, gradients: Floats | None) -> Floats | None:
    """A point far from the last draw, on a ray along which the density does not fall, if there is one."""
    if not (np.abs(draws).max() < 1e100 and (gradients is None or np.abs(gradients).max() < 1e50)):
        return None
    start, rays = draws[-1], _directions(draws, gradients)
    first = densities_at(objective, start + _DISTANCES[0] * rays)[0]
    is_level = first > densities_at(objective, start[None])[0] - _LOWEST_LEVEL
    for ray, level in zip(rays[is_level], first[is_level], strict=True):
        for distance in _DISTANCES[1:]:
            value = densities_at(objective, (start + distance * ray)[None])[0][0]
            is_overflow = value == -np.inf and distance == _DISTANCES[-1]
            if value < level - _SLIGHT_FALL and not is_overflow:
                break
        else:
            return start + _DISTANCES[0] * ray
    return None
