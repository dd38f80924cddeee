"""The metric of a standardised model, which mends what its normal leaves out.

There may be far more effects than draws in a window. So correlations are sought only where they can be: among
effects whose coupling the normal lacks, among the other coordinates, and between those and the effects.
"""

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.inference.adaptation.lanczos import outlying_directions
from hyla.inference.adaptation.metric import Metric, diagonal, learn_directions, learn_scale, whitened
from hyla.inference.multilevel.structure import Structure
from hyla.inference.start import Evaluator

_STEP = 1e-4  # A curvature is measured over this share of a coordinate's scale.
_OUTLYING = 1.6  # Trajectories are short, so even a curvature that is off by this factor slows them.
_LEAST_COUPLING = 0.1  # A weaker one, between coordinates of unit scale, slows nothing.


@np.errstate(all="ignore")
def slopes_of_others(evaluate: Evaluator, others: Ints, point: Floats, scale: Floats) -> Floats:
    """For each of these coordinates, how the gradient changes over one unit of its scale."""
    gradient, moved = evaluate(point)[1], np.tile(point, (len(others), 1))
    moved[np.arange(len(others)), others] += _STEP * scale[others]
    changes = np.array([evaluate(each)[1] - gradient for each in moved]) / _STEP
    return np.where(np.abs(changes) < 1e100, changes, 0.0)


def first_metric(
    structure: Structure, evaluate: Evaluator, centre: Floats, scale: Floats, random: np.random.Generator
) -> Metric:
    """A metric with the directions in which effects are coupled that the normal takes to be independent."""
    of_effects = scale * (not structure.sparsity.is_whole)
    of_effects[structure.others] = 0
    return Metric(scale, *outlying_directions(evaluate, centre, of_effects, random, _OUTLYING))


def _span_of_others(others: Ints, evaluate: Evaluator, centre: Floats, metric: Metric) -> Floats:
    """The axes of these coordinates, and the ways in which the effects follow them, as orthonormal rows."""
    couplings = slopes_of_others(evaluate, others, centre, metric.scale) * metric.scale
    couplings[:, others] = 0
    couplings -= couplings @ metric.basis.T @ metric.basis
    _, sizes, directions = np.linalg.svd(couplings, full_matrices=False)
    axes = np.zeros(couplings.shape)
    axes[np.arange(len(others)), others] = 1
    return np.vstack([axes, directions[sizes > _LEAST_COUPLING * max(1, 1e-6 * sizes[0])]])


def learn_metric(
    structure: Structure,
    evaluate: Evaluator,
    draws: Floats,
    gradients: Floats,
    previous: Metric,
    is_last: bool,
    random: np.random.Generator,
) -> Metric:
    is_outlying, centre = ~previous.basis[:, structure.others].any(1), draws.mean(0)
    metric = Metric(previous.scale, previous.basis[is_outlying], previous.stretch[is_outlying])
    # The wide spread along an outlying direction must not count towards the scales of its effects.
    forces = gradients * metric.scale
    forces += (forces @ metric.basis.T * metric.stretch) @ metric.basis
    scale = metric.scale * learn_scale(
        whitened(metric, draws - centre), forces, diagonal(np.ones(len(centre)))
    )
    if is_last or not is_outlying.any():
        metric = first_metric(structure, evaluate, centre, scale, random)
    else:  # Those directions are dear to find, so the first ones serve until the last window.
        metric = metric._replace(scale=scale)
    span = _span_of_others(structure.others, evaluate, centre, metric)
    basis, stretch = learn_directions(draws / scale @ span.T, gradients * scale @ span.T)
    return Metric(scale, np.vstack([metric.basis, basis @ span]), np.append(metric.stretch, stretch))
