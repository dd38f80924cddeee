"""What several test modules share."""

import json
from importlib.resources import files

import numpy as np
import pytest
import stanli

import hyla
from hyla.posterior.diagnostics.convergence import mcse_mean, mcse_sd
from hyla.stan.lowering.programs import DensityOptions

DEMO = files("hyla") / "demo"
HEIGHTS = json.loads((DEMO / "heights.json").read_text())


def heights_model():
    return hyla.StanModel(DEMO / "heights.stan", HEIGHTS)


def generated(body, data_block="", data=None, functions=""):
    """The values that a block of generated quantities computes."""
    code = f"functions {{ {functions} }} data {{ {data_block} }} generated quantities {{ {body} }}"
    fit = hyla.sample(hyla.StanModel(code=code, data=data), draws=1, seed=1)
    return {name: fit[name][0, 0] for name in fit}


def assert_matches_stanli(code, data=None, points=3, radius=1.0, constant=True):
    """The optimised and the plain code both give stanli's log density and gradient."""
    ours, theirs = hyla.StanModel(code=code, data=data), stanli.Model(stan_code=code, data=data or {})
    assert ours.dimension == theirs.n_unconstrained
    offsets = []
    for position in np.random.default_rng(1).uniform(-radius, radius, (points, ours.dimension)):
        value, gradient = theirs.log_prob_grad(position)
        for optimised in (True, False):
            found, slope, error = ours.target.evaluate(position, DensityOptions(optimised=optimised))
            assert error is None
            assert slope == pytest.approx(gradient, rel=1e-8, abs=1e-9)
            offsets.append(found - value)
    assert offsets == pytest.approx(
        [0 if constant else offsets[0]] * len(offsets), abs=1e-9 * (1 + abs(value))
    )
    return ours


def slow(*values):
    """A case of a test that only the slow suite runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def finite_differences(function, position, step=1e-5):
    steps = step * np.eye(len(position))
    return np.array([function(position + each) - function(position - each) for each in steps]) / (2 * step)


def assert_within_error(draws, exact, errors=4):
    """Draws shaped (chain, draw) against an exact mean and SD, allowing for their own Monte Carlo error."""
    assert draws.mean() == pytest.approx(exact["mean"], abs=errors * mcse_mean(draws))
    assert draws.std() == pytest.approx(exact["sd"], abs=errors * mcse_sd(draws))
