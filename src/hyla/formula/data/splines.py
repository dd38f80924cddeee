"""B-splines, and the bases that R's `bs` and `ns` make from them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from hyla.core.arrays import Floats


def b_splines(knots: Sequence[float] | Floats, degree: int) -> Any:
    """SciPy's spline that gives a column for each B-spline. Beyond its knots it goes on as a polynomial."""
    return import_module("scipy.interpolate").BSpline(knots, np.eye(len(knots) - degree - 1), degree)


def clamped(knots: Sequence[float], degree: int) -> Floats:
    """The knots with the first and the last repeated, so that the splines need nothing beyond those."""
    return np.pad(knots, degree, "edge")


def linear_beyond(spline: Any, x: Floats, low: float, high: float) -> Floats:
    inside = np.clip(x, low, high)
    return np.asarray(spline(inside) + (x - inside)[:, None] * spline(inside, 1))


def at_quantiles(x: Floats, count: int, low: float, high: float) -> list[float]:
    """The boundaries, and between them `count` knots that share the values there evenly."""
    inner = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1])
    return [low, *inner.tolist(), high]


def polynomial_basis(x: Floats, knots: Sequence[float], degree: int, has_intercept: bool) -> Floats:
    return np.asarray(b_splines(clamped(knots, degree), degree)(x))[:, 0 if has_intercept else 1 :]


def natural_basis(x: Floats, knots: Sequence[float], has_intercept: bool) -> Floats:
    """Cubic splines with no curvature at the boundaries."""
    spline, first = b_splines(clamped(knots, 3), 3), 0 if has_intercept else 1
    curvatures = spline([knots[0], knots[-1]], 2)[:, first:]
    free = np.linalg.qr(curvatures.T, mode="complete")[0][:, 2:]
    return linear_beyond(spline, x, knots[0], knots[-1])[:, first:] @ free
