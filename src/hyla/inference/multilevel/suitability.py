"""Whether standardising a model's effects would help, as it does if their posterior is near a normal."""

import numpy as np

from hyla.core.errors import InputError
from hyla.core.target import Target
from hyla.inference.multilevel.climb import climb_to_top
from hyla.inference.multilevel.structure import Structure, find_structure
from hyla.inference.multilevel.transport import StandardisedModel
from hyla.inference.start import Evaluator

# The misfit is 0 under a normal likelihood, and under 0.4 in the generalised linear models that were tried.
# It is far above 1 where the likelihood has a corner, as that of a Laplace distribution does.
_MOST_MISFIT = 0.7
_CLIMBS, _POINTS = 2, 5


def _misfit(structure: Structure, random: np.random.Generator) -> float:
    """The mean square by which an effect's slope differs from a standard normal's, around the top."""
    evaluate, effects = Evaluator(model := StandardisedModel(structure)), structure.sparsity.coordinates
    start = structure.middle + structure.widths * random.uniform(-1, 1, len(structure.widths))
    (top, _, is_peak), misfits = climb_to_top(model, evaluate, start), []
    if not is_peak:  # The posterior may be improper, and far out the normal is lost to rounding.
        return np.inf
    for normals in random.standard_normal((_POINTS, len(effects))):
        point = top.copy()
        point[effects] += normals
        value, gradient = evaluate(point)
        misfits.append(np.mean((gradient[effects] + normals) ** 2) if value > -np.inf else np.inf)
    return float(np.median(misfits))


@np.errstate(all="ignore")
def useful_structure(target: Target) -> Structure | None:
    """The model's structure, if it is worth using. The choice depends on no seed, and tunes no chain."""
    structure, random = find_structure(target), np.random.default_rng(0)
    try:
        is_useful = structure and any(_misfit(structure, random) < _MOST_MISFIT for _ in range(_CLIMBS))
    except InputError:  # If the posterior reaches the point where the program broke, NUTS will report it.
        return None
    return structure if is_useful else None
