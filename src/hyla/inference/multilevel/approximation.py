"""Fitting the normal that standardises the effects. Any gives the same posterior; a near one is fast."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.multilevel.cholesky import make_semidefinite
from hyla.inference.multilevel.transport import StandardisedModel

# Curvatures are measured over this share of an effect's SD, which balances rounding against their change.
_STEP = 3e-5
# This share of each curvature is added to it, so that no direction has an infinite width.
_RIDGE = 1e-10


def start_flat(model: StandardisedModel) -> None:
    """Begin with coordinates that know nothing of the data."""
    sparsity = model.structure.sparsity
    model.tails.clear()
    model.fixed[:] = model.likelihood[:] = 0
    model.fixed[sparsity.pattern.diagonals] = model.structure.widths[sparsity.coordinates] ** -2


@np.errstate(all="ignore")
def fit_normal(model: StandardisedModel, states: Floats) -> None:
    """Give the normal the likelihood's curvature at the mean of some states, and their mean slopes.

    If the density is not finite there, the normal stays as it was.
    """
    sparsity, centring = model.structure.sparsity, model.centring
    pattern, effects, before = (
        sparsity.pattern,
        sparsity.coordinates,
        (model.fixed.copy(), model.likelihood.copy()),
    )
    diagonals, pulls = pattern.diagonals, pattern.pulls
    centre = states.mean(0)
    residual = centring.weights.at(centre)[centring.loadings]
    vague = (model.structure.widths + np.abs(centre))[effects] ** -2
    steps = _STEP / np.sqrt(residual * model.likelihood[diagonals] + vague)
    curvatures = sparsity.curvatures(centring.likelihood(sparsity.probes(centre, steps))[1], steps)
    if len(states) == 1:
        states = np.array([centre, centre])
        states[:, effects] += [steps, -steps]

    # What the terms leave of the prior is taken to be independent, with a precision found by regression.
    model.fixed[:] = model.likelihood[:] = 0
    prior, weights = centring.prior_slopes(states)
    rest, offsets = (prior - model.normal_slopes(states))[:, effects], (states - centre)[:, effects]
    precisions = np.fmax(-(offsets * (rest - rest.mean(0))).sum(0) / (offsets**2).sum(0), 0)
    measured = curvatures[sparsity.rows == sparsity.columns]
    own = np.bincount(sparsity.rows[sparsity.rows == sparsity.columns], measured, len(effects))
    model.fixed[diagonals] = precisions + _RIDGE * np.where(own > 0, own, vague)
    model.fixed[pulls] = rest.mean(0) + model.fixed[diagonals] * centre[effects]

    model.likelihood[sparsity.places] = curvatures / residual
    make_semidefinite(pattern.panels, model.likelihood, pattern.diagonals_by_row(model.likelihood))
    misfits = (centring.slopes(states) - model.normal_slopes(states))[:, effects]
    model.likelihood[pulls] = misfits.sum(0) / weights[:, centring.loadings].sum()
    if not (np.isfinite(model.fixed).all() and np.isfinite(model.likelihood).all()):
        model.fixed[:], model.likelihood[:] = before


def refit(model: StandardisedModel, points: Floats, stride: int = 1) -> None:
    """Fit the normal to the points at this stride, and change them all to the new coordinates."""
    states = model.states(points)
    fit_normal(model, states[::stride])
    model.standardise(states, points)
