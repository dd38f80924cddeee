"""The density of a quantity at zero, from draws of it or from the model's own density."""

import math
from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from hyla.core.arrays import Floats
from hyla.results.evidence.bridge import LogEstimate, log_mean
from hyla.results.evidence.integral import fitted_normal
from hyla.results.evidence.positions import Positions

# The error comes from leaving out each of so many stretches of the draws, which allows for autocorrelation.
_STRETCHES = 20
# The bandwidths, as multiples of the spread, go down by steps until too few draws have any weight.
_BANDWIDTHS, _FEWEST_NEAR, _LEAST_SHARE = 2 * 1.5 ** -np.arange(24.0), 200, 0.01
_AGREEMENT = 2  # Two estimates agree if they lie within this many of their errors.
# A line has points this far apart, and reaches this far beyond the draws and zero, in standard deviations.
_STEP, _REACH, _FURTHEST = 0.4, 6, 60
_LINES_IN_A_CHAIN = 50


def _local_fit(draws: Floats, bandwidth: float) -> tuple[LogEstimate, float]:
    """The estimate, and the number of draws that count in it."""
    scaled = draws / bandwidth
    nearest = np.square(scaled).min()
    weights = np.exp((nearest - np.square(scaled)) / 2)
    moments = np.stack([np.ones(len(draws)), weights, weights * scaled, weights * scaled**2])
    parts = np.column_stack([each.sum(1) for each in np.array_split(moments, _STRETCHES, axis=1)])
    count, total, first, second = parts.sum(1, keepdims=True) - np.column_stack([np.zeros(4), parts])
    mean, variance = first / total, second / total - (first / total) ** 2
    logs = (
        np.log(total / count / bandwidth) - (nearest + np.log(2 * np.pi * variance) + mean**2 / variance) / 2
    )
    error = math.sqrt((_STRETCHES - 1) * logs[1:].var())
    return LogEstimate(float(logs[0]), error), weights.sum() ** 2 / np.square(weights).sum()


@np.errstate(all="ignore")
def from_draws(draws: Floats, is_bound: bool = False) -> LogEstimate:
    """A parabola is fitted to the log density near zero, by local likelihood (Hjort and Jones 1996).

    That is exact for a normal density at any bandwidth. So the bandwidth is the widest whose estimate agrees
    with those of all narrower ones, less one step, since the bias there may be as great as the error.
    If zero is a bound of the quantity, the draws are mirrored in it.
    """
    draws = draws[np.isfinite(draws)]
    if is_bound:
        mirrored = from_draws(np.column_stack([draws, -draws]).ravel())
        return LogEstimate(mirrored.value + math.log(2), mirrored.error)
    spread, found = np.ptp(np.quantile(draws, [0.16, 0.84])) / 2, list[LogEstimate]()
    for bandwidth in spread * _BANDWIDTHS:
        estimate, count = _local_fit(draws, bandwidth)
        if found and count < max(_FEWEST_NEAR, _LEAST_SHARE * len(draws)):
            break
        found.insert(0, estimate)
    values, errors = np.transpose(found)
    lowest, highest = values - _AGREEMENT * errors, values + _AGREEMENT * errors
    agreeing = np.count_nonzero(np.maximum.accumulate(lowest) <= np.minimum.accumulate(highest))
    chosen = max(int(agreeing) - 2, 0)
    # The change since a bandwidth of under half the size stands for the bias that is left.
    bias = values[chosen] - values[max(chosen - 2, 0)]
    return LogEstimate(float(values[chosen]), math.hypot(errors[chosen], bias))


def _on_a_line(steps: Floats, logs: Floats, values: Floats) -> float:
    """The log density of the quantity at zero, given that the draw lies on this line."""
    curve, before = CubicSpline(steps, values), np.flatnonzero(np.diff(values > 0))
    roots = steps[before] + _STEP * values[before] / (values[before] - values[before + 1])
    roots -= curve(roots) / curve(roots, 1)  # One of Newton's steps allows for a curved quantity.
    heights = CubicSpline(steps, logs)(roots) - np.log(np.abs(curve(roots, 1)))
    return float(np.logaddexp.reduce(heights) - np.logaddexp.reduce(logs) - math.log(_STEP))


@np.errstate(all="ignore")
def from_the_model(positions: Positions, quantity: Callable[[Floats], Floats]) -> LogEstimate | None:
    """The mean, over parallel lines through the draws, of the exact density of the quantity on each line.

    The lines follow the regression of the coordinates on the quantity. For a normal posterior all lines then
    give the same density, so the estimate stays precise far beyond the draws. It is None where it does not
    apply: if the density has walls or is too narrow for the steps, or the quantity never reaches zero.
    """
    flat = positions.points.reshape(-1, positions.points.shape[2])
    values = quantity(flat)
    scores = (values - values.mean()) / values.std()
    mean, factor = fitted_normal(positions, flat)
    slopes = quantity(mean + factor.T / 10) - quantity(mean - factor.T / 10)
    direction, zero = factor @ slopes / np.linalg.norm(slopes), -values.mean() / values.std()
    if not abs(zero) < _FURTHEST:
        return None
    steps = np.arange(min(scores.min(), zero) - _REACH, max(scores.max(), zero) + _REACH, _STEP)
    chains, length = positions.points.shape[:2]
    chosen, found = np.arange(len(flat)).reshape(chains, length)[:, :: -(-length // _LINES_IN_A_CHAIN)], []
    for draw in chosen.ravel():
        line = flat[draw] + np.outer(steps - scores[draw], direction)
        logs, along = positions.log_densities(line), quantity(line)
        # The sum over a line is exact to many digits while its peak is wider than a step.
        is_resolved = np.logaddexp.reduce(logs) - logs.max() > math.log(2)
        if not (is_resolved and np.isfinite(logs + along).all()):
            return None
        found.append(_on_a_line(steps, logs, along))
    estimate = log_mean(np.reshape(found, chosen.shape))
    return estimate if math.isfinite(estimate.value) else None
