"""The drift diffusion model of a choice and its time (Ratcliff 1978).

After ndt, evidence starts at the share `bias` of the distance `bs` between two boundaries, and drifts at the
rate mu with unit variance. The response is the time at which it first meets one.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.formula.families.base import Conditions, Observations, Parameter, StanRow, probability
from hyla.formula.families.delays import NDT, Delayed
from hyla.formula.families.numeric import NumericDistribution

# With the switch at this scaled time, the terms that each series leaves out are under 1e-16 of its sum.
_SWITCH, _IMAGES, _MODES = 0.4, range(-3, 4), range(1, 7)
# The time to leave an interval is a sum of exponentials. Past so many, the rest have almost no variance.
_EXPONENTIALS = 32


def _log_first_passage(time: Floats, start: Floats) -> Floats:
    """The log density with which driftless motion meets 0 before 1 (Navarro and Fuss 2009)."""
    images = sum((start + 2 * k) * np.exp(-2 * k * (start + k) / time) for k in _IMAGES)
    modes = sum(k * np.exp((1 - k**2) * np.pi**2 * time / 2) * np.sin(k * np.pi * start) for k in _MODES)
    early = np.log(images) - start**2 / (2 * time) - np.log(2 * np.pi * time**3) / 2
    return np.where(time < _SWITCH, early, np.log(np.pi * modes) - np.pi**2 * time / 2)


class _Diffusion(NumericDistribution):
    def log_likelihood(self, seen: Observations) -> Floats:
        mu, bs, ndt, bias = (self.values[name] for name in ("mu", "bs", "ndt", "bias"))
        # Meeting the upper boundary is meeting the lower one in a mirror.
        is_upper = seen.decision == 1
        drift, start = np.where(is_upper, -mu, mu), np.where(is_upper, 1 - bias, bias)
        time = seen.y - ndt
        found = (
            _log_first_passage(time / bs**2, start) - 2 * np.log(bs) - drift * (bs * start + drift * time / 2)
        )
        return np.where(time > 0, found, -np.inf)


def _mean(mu: Floats, bs: Floats, ndt: Floats, bias: Floats) -> Floats:
    """By Wald's identity, the mean distance that is covered is the drift times the mean time."""
    start, pull = np.where(mu < 0, 1 - bias, bias), abs(mu) * bs
    with_drift = (np.expm1(-2 * pull * start) / np.expm1(-2 * pull) - start) / pull
    return ndt + bs**2 * np.where(pull < 1e-7, start * (1 - start), with_drift)


def _time_to_leave(random: np.random.Generator, pull: Floats) -> Floats:
    """The time in which motion from 0 with this drift meets -1 or 1 (Biane, Pitman and Yor 2001)."""
    total = np.tanh(pull + 1e-9) / (pull + 1e-9)
    for k in range(_EXPONENTIALS):
        total += 2 * (random.exponential(size=pull.shape) - 1) / (((k + 0.5) * np.pi) ** 2 + pull**2)
    return total


def _draw(random: np.random.Generator, mu: Floats, bs: Floats, ndt: Floats, bias: Floats) -> Floats:
    """Each step leaves the widest interval around the evidence, whose time does not depend on the side."""
    times, pull, place = ndt.flatten(), (mu * bs).ravel(), bias.flatten()
    squares, running = bs.ravel() ** 2, np.arange(mu.size)
    while len(running := running[(place[running] > 0) & (place[running] < 1)]):
        here = place[running]
        radius = np.minimum(here, 1 - here)
        times[running] += squares[running] * radius**2 * _time_to_leave(random, abs(pull[running]) * radius)
        rises = 2 * random.random(len(running)) - 1 < np.tanh(pull[running] * radius)
        place[running] = np.where(rises, np.minimum(2 * here, 1), np.maximum(2 * here - 1, 0))
    return times.reshape(mu.shape)


class Wiener(Delayed):
    can_be_mixed = False

    @property
    def mu_range(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def typical_mu(self, centre: float) -> float:
        return 0

    def events(self, given: Conditions, seen: Observations) -> NDArray[np.object_]:
        return np.where(seen.decision == 1, "at_upper", "at_lower").astype(object)

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        mirrored = "1 - {bias}, -{mu}" if event == "at_lower" else "{bias}, {mu}"
        return f"wiener_lpdf({{Y}} | {{bs}}, {{ndt}}, {mirrored})".format(**row.values)

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> NumericDistribution:
        return _Diffusion(self, values, given)


_BS_PRIORS = dict.fromkeys(["log", "softplus", "squareplus"], "normal(-0.6, 1.3)")
FAMILIES = (
    Wiener(
        name="wiener",
        mu_links="identity log softplus squareplus",
        parameters=(
            Parameter("bs", "gamma(1, 1)", intercept_priors=_BS_PRIORS),
            NDT,
            probability("bias", typical=0.5, may_be_extreme=False),
        ),
        additions="weights dec",
        lower=0,
        mean=_mean,
        draw=_draw,
    ),
)
