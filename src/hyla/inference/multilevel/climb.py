"""From a chain's own start to the top of its standardised density.

That density has no funnel, so its top is near that of the marginal density of the scales. Warm-up can then
begin with a normal and a metric that fit.
"""

from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.multilevel.approximation import refit, start_flat
from hyla.inference.multilevel.metric import slopes_of_others
from hyla.inference.multilevel.structure import Structure
from hyla.inference.multilevel.tails import fit_tails
from hyla.inference.multilevel.transport import StandardisedModel
from hyla.inference.optimisation.lbfgs import ascend
from hyla.inference.optimisation.objective import densities_at, objective_of
from hyla.inference.start import Evaluator

# The normal is fitted again after each round of so many iterations, until a round gains less than this.
_MOST_ROUNDS, _ITERATIONS, _LITTLE_GAIN = 30, 25, 1.0
# The effects of a start are tried at these shares of their distance from the middle of all starts.
_SHRINKINGS = np.append(0.25 ** np.arange(4), 0)[:, None]


class Top(NamedTuple):
    point: Floats
    scale: Floats
    is_peak: bool  # The climb ended, and the density falls away along every scale and correlation.


def _nearer(structure: Structure, position: Floats) -> Floats:
    """A position with no exponential far out of range, where the curvature would mislead."""
    effects, tried = structure.sparsity.coordinates, np.tile(position, (len(_SHRINKINGS), 1))
    tried[:, effects] = (structure.middle + _SHRINKINGS * (position - structure.middle))[:, effects]
    return np.asarray(
        tried[densities_at(objective_of(Evaluator(structure.density), True), tried)[0].argmax()]
    )


def climb_to_top(model: StandardisedModel, evaluate: Evaluator, position: Floats) -> Top:
    """Climb from a position in the model's own coordinates, and fit its normal and its tails on the way."""
    start_flat(model)
    point = np.array([model.point_of(_nearer(model.structure, position))] * 2)
    top, scale, others = point[0], np.ones(len(position)), model.structure.others
    # The scales wait until the effects are near the data.
    scale[others], objective = 0, objective_of(evaluate, True)
    for _ in range(_MOST_ROUNDS):
        refit(model, top[None])
        if is_free := scale[others].any():
            curvatures = slopes_of_others(evaluate, others, top, np.ones(len(top)))[:, others].diagonal()
            scale[others] = np.fmax(np.abs(curvatures), 1) ** -0.5
        before = evaluate(top)[0]
        gain = ascend(objective, point, scale, _ITERATIONS, _LITTLE_GAIN / 2)[0] - before
        if is_free and gain < _LITTLE_GAIN:
            return Top(top, scale, fit_tails(model.tails, evaluate, top, scale))
        if not (is_free or gain > len(top)):
            scale[others] = 1
    return Top(top, np.where(scale > 0, scale, 1), is_peak=False)
