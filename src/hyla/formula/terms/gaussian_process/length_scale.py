"""The default prior of a length scale, which keeps it between the shortest and the longest distance."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import special
from hyla.formula.parsing.syntax import number_text

_TAIL = (
    0.01  # This much of the prior lies beyond each end. The lower end is at least this share of the upper.
)
_ROWS_AT_ONCE = 500
_lower_quantile, _upper_quantile = special("gammaincinv"), special("gammainccinv")


def distances(first: Floats, second: Floats) -> Floats:
    return np.sqrt(np.square(first[:, None] - second).sum(-1))


def distance_range(points: Floats) -> tuple[float, float]:
    """The shortest distance between two different points, and the longest. Both are 0 if there are none."""
    points = np.unique(points, axis=0)
    if len(points) < 2:
        return 0, 0
    if points.shape[1] == 1:
        return float(np.diff(points[:, 0]).min()), float(np.ptp(points))
    blocks = (
        distances(points[start:][:_ROWS_AT_ONCE], points) for start in range(0, len(points), _ROWS_AT_ONCE)
    )
    ends = np.array([(each[each > 0].min(), each.max()) for each in blocks])
    return float(ends[:, 0].min()), float(ends[:, 1].max())


def default_prior(points: Floats) -> str:
    """The inverse gamma distribution with those tails (Betancourt 2017), rounded as in brms."""
    shortest, longest = distance_range(points)
    if shortest == longest:
        return "normal(0, 0.5)"
    shortest, low, high = max(shortest, _TAIL * longest), 1.0, 1e9
    while high - low > 1e-13 * high:
        shape = (low * high) ** 0.5
        is_too_wide = _upper_quantile(shape, _TAIL) / _lower_quantile(shape, _TAIL) > longest / shortest
        low, high = (shape, high) if is_too_wide else (low, shape)
    arguments = low, float(shortest * _upper_quantile(low, _TAIL))
    return f"inv_gamma({', '.join(number_text(round(each, 6) or each) for each in arguments)})"
