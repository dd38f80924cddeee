"""Tuning the leapfrog step by dual averaging (Hoffman and Gelman 2014)."""

import math

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.jit import helper

LOG_STEP, _LOG_AVERAGE, _CENTRE, _SHORTFALL, _COUNT = range(5)

# With Stan's shrinkage of 0.05 the trial steps swing so widely that their average is accepted far more often
# than was asked, 0.9 for 0.8, and is needlessly short. The delay (t0) and the forgetting (kappa) are the
# paper's.
_SHRINKAGE, _DELAY, _FORGETTING = 0.2, 10.0, 0.75


def new_averaging(step: float) -> Floats:
    """The search starts at `step`, and is drawn towards a longer one, since trying that costs less."""
    return np.array([math.log(step), math.log(step), math.log(2 * step), 0.0, 0.0])


def averaged_step(averaging: Floats) -> float:
    return math.exp(averaging[_LOG_AVERAGE])


@helper
def learn_step(averaging: Floats, acceptance: float, wanted: float) -> None:
    averaging[_COUNT] += 1
    count = averaging[_COUNT]
    averaging[_SHORTFALL] += (wanted - acceptance - averaging[_SHORTFALL]) / (count + _DELAY)
    averaging[LOG_STEP] = averaging[_CENTRE] - math.sqrt(count) / _SHRINKAGE * averaging[_SHORTFALL]
    averaging[_LOG_AVERAGE] += (averaging[LOG_STEP] - averaging[_LOG_AVERAGE]) * count**-_FORGETTING
