"""Which results move when the prior or the likelihood is raised to a power (Kallioinen et al. 2024)."""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats

THRESHOLD = 0.05  # This and the power are those of Kallioinen et al. (2024).
# So near 1, the importance weights hardly differ, and need no smoothing.
_POWER = 1.01
UNCLEAR = "too few draws to tell"
# With the log prior moved along the draws by these shares of their number, only Monte Carlo error is left.
# It grows with the number of parameters, and seldom exceeds three times its mean.
_SHIFTS, _NOISE_MARGIN = (0.13, 0.31, 0.43, 0.59, 0.71, 0.83), 3


@dataclass(frozen=True)
class Sensitivity:
    prior: float
    likelihood: float
    # The slope of the mean in the prior's power, in SDs: about how far the prior has moved it.
    pull: float
    diagnosis: str  # It is empty if the prior does not matter.

    @property
    def is_moved(self) -> bool:
        return self.diagnosis not in ("", UNCLEAR)


def _distance(widths: Floats, weights: Floats) -> float:
    """The cumulative Jensen-Shannon distance between sorted draws with and without weights."""
    plain, weighted = np.arange(1, len(weights)) / len(weights), weights.cumsum()[:-1] / weights.sum()
    middle = (plain + weighted) / 2
    divergence = widths @ (plain * np.log2(plain / middle) + weighted * np.log2(weighted / middle))
    return math.sqrt(max(divergence, 0) / (2 * widths @ middle))


def _gradient(widths: Floats, log_factor: Floats) -> float:
    """The slope of the distance in the log of the power. It is measured from both ends; the larger counts."""
    distances = []
    for power in (1 / _POWER, _POWER):
        logs = (power - 1) * log_factor
        weights = np.exp(np.maximum(logs - logs.max(), -700))
        distances.append(max(_distance(widths, weights), _distance(widths[::-1], weights[::-1])))
    return sum(distances) / (2 * math.log2(_POWER))


def sensitivity(draws: Floats, log_prior: Floats, log_likelihood: Floats) -> Sensitivity | None:
    """All three have a value for each draw. None for a quantity that is constant or not finite."""
    if not (np.isfinite(draws).all() and 0 < np.ptp(draws) < 1e100):
        return None
    order, draws = draws.argsort(), draws / np.ptp(draws)
    widths = np.diff(draws[order])
    pull = ((draws - draws.mean()) * (log_prior - log_prior.mean())).mean() / draws.std()
    prior, likelihood = (_gradient(widths, each[order]) for each in (log_prior, log_likelihood))
    diagnosis = ""
    if prior >= THRESHOLD:
        shifted = (np.roll(log_prior, int(share * len(draws)))[order] for share in _SHIFTS)
        if prior < _NOISE_MARGIN * np.mean([_gradient(widths, each) for each in shifted]):
            diagnosis = UNCLEAR
        elif likelihood >= THRESHOLD:
            diagnosis = "prior and data may conflict"
        else:
            diagnosis = "the prior outweighs the data"
    return Sensitivity(prior, likelihood, float(pull), diagnosis)
