"""The second peak that a prior can make if it disagrees with the data.

Either a coefficient is near the data, far out in its prior's tail; or it is near its prior, and a group SD is
large enough for the effects to make up the difference. No line from the first peak passes near the second.
"""

from collections.abc import Iterator

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.target import HEAT
from hyla.inference.multilevel.structure import Structure
from hyla.inference.optimisation.lbfgs import ascend
from hyla.inference.optimisation.objective import objective_of
from hyla.inference.peaks.search import Maximum
from hyla.inference.start import Evaluator

# A prior's strain is its slope times the distance to its top. Far out in a Cauchy's tail it is 2.
_LEAST_STRAIN, _MOST_TRIED = 1.5, 3
_ITERATIONS, _TOLERANCE = 60, 1e-4
# A top that is this far below the chain's own position, in log density, is not worth a pilot chain.
_MOST_FALL = 20.0


def _climbed(structure: Structure, heat: float, start: Floats, scale: Floats) -> tuple[Floats, float]:
    """The top and its gradient, and its height. Coordinates whose scale is zero are held."""
    evaluate, point = Evaluator(structure.density), np.array([start, start])
    evaluate.workspace[HEAT] = heat
    return point, ascend(objective_of(evaluate, True), point, scale, _ITERATIONS, _TOLERANCE)[0]


def tops_near_priors(structure: Structure, position: Floats, scale: Floats) -> Iterator[Maximum]:
    """For each coefficient that strains its prior, the best position with it at the prior's top."""
    is_scaled, of_effects = structure.hierarchy.is_scaled, scale.copy()
    of_effects[structure.others] = 0
    (relaxed, slopes), _ = _climbed(structure, 0.0, position, of_effects * is_scaled)
    (top, _), _ = _climbed(structure, 0.0, relaxed, of_effects)
    strains, floor = (
        slopes * (top - position) * ~is_scaled,
        Evaluator(structure.density)(position)[0] - _MOST_FALL,
    )
    for coordinate in np.argsort(-strains, kind="stable")[:_MOST_TRIED]:
        if strains[coordinate] > _LEAST_STRAIN:
            start, free = position.copy(), scale.copy()
            start[coordinate], free[coordinate] = top[coordinate], 0
            (found, _), height = _climbed(structure, 1.0, start, free)
            if height > floor:
                yield Maximum(found, height, np.nan)
