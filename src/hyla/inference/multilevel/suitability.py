"""Whether standardising a model's effects would help, as it does if their posterior is near one normal."""

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.core.target import Target
from hyla.inference.multilevel.climb import climb_to_top
from hyla.inference.multilevel.structure import Structure, find_structure
from hyla.inference.multilevel.transport import StandardisedModel
from hyla.inference.start import Evaluator

# At the top the misfit is 0 under a normal likelihood, and up to 0.64 in the regressions that were
# tried. It is far above 1 where the likelihood has a corner, as that of a Laplace distribution does.
_MOST_MISFIT = 0.7
_CLIMBS, _POINTS = 4, 5
# Two tops are separate peaks if the log density halfway between them is lower than both by this much. The
# lower one does not count if it is this much lower.
_VALLEY, _NEGLIGIBLE = 3.0, 30.0
# An effect is bounded on a side if its likelihood falls there, this many of the likelihood's own SDs away.
_FAR, _NEARLY_ALL = 8.0, 0.9


def _misfit(evaluate: Evaluator, effects: Ints, centre: Floats, random: np.random.Generator) -> float:
    """The mean square by which an effect's slope differs from a standard normal's, around a point."""
    misfits = []
    for normals in random.standard_normal((_POINTS, len(effects))):
        point = centre.copy()
        point[effects] += normals
        value, gradient = evaluate(point)
        misfits.append(np.mean((gradient[effects] + normals) ** 2) if value > -np.inf else np.inf)
    return float(np.median(misfits))


def _has_one_sided_effects(model: StandardisedModel, top: Floats) -> bool:
    """Whether the data bound nearly every effect of some term on one side only, as one binary response does.

    The term's SD may then be huge, and out there its effects are far from any normal that suits the top.
    """
    structure, [state] = model.structure, model.states(top[None])
    residual = model.centring.weights.at(state)[model.centring.loadings]
    curvatures = np.zeros(len(state))
    curvatures[structure.sparsity.coordinates] = (
        residual * model.likelihood[structure.sparsity.pattern.diagonals]
    )
    for table in structure.hierarchy.effects:
        if len(own := table[structure.is_long[table] & (curvatures[table] > 0)]):
            states = np.array([state, state])
            states[:, own] += np.array([[-_FAR], [_FAR]]) / np.median(curvatures[own]) ** 0.5
            below, above = model.centring.likelihood(states)[1][:, own]
            if np.mean((below <= 0) | (above >= 0)) > _NEARLY_ALL:
                return True
    return False


def _has_one_normal_peak(structure: Structure) -> bool:
    """A climb that finds no peak may be on an improper posterior, where the normal is lost to rounding."""
    model, random = StandardisedModel(structure), np.random.default_rng(0)
    evaluate, effects, first = Evaluator(model), structure.sparsity.coordinates, None
    offsets = structure.widths * random.uniform(-1, 1, (_CLIMBS, len(structure.widths)))
    for start in structure.middle + offsets:
        top = climb_to_top(model, evaluate, start)
        if not top.is_peak:
            continue
        if first is not None:
            line = np.linspace(top.point, model.point_of(first), 3)
            here, halfway, there = (evaluate(each)[0] for each in line)
            if halfway < min(here, there) - _VALLEY and abs(here - there) < _NEGLIGIBLE:
                return False
        elif _has_one_sided_effects(model, top.point):
            return False
        elif _misfit(evaluate, effects, top.point, random) < _MOST_MISFIT:
            first = model.positions(top.point[None])[0][0]
    return first is not None


@np.errstate(all="ignore")
def useful_structure(target: Target) -> Structure | None:
    """The model's structure, if it is worth using. The choice depends on no seed, and tunes no chain."""
    structure = find_structure(target)
    try:
        return structure if structure and _has_one_normal_peak(structure) else None
    except InputError:  # If the posterior reaches the point where the program broke, NUTS will report it.
        return None
