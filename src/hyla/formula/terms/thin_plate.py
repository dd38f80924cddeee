"""Thin-plate regression splines (Wood 2003), as a mixed model.

The prior of a smooth depends on how its basis and penalty are scaled, so both are scaled as in mgcv, which
brms uses.
"""

from typing import Any

import numpy as np

from hyla.core.arrays import Floats

MOST_KNOTS = 2000  # This is mgcv's default.
_ROWS_AT_ONCE = 1000  # Their distances to the knots take 16 MB.


def _radial(points: Floats, knots: Floats) -> Floats:
    distances = np.linalg.norm(points[:, None] - knots[None], axis=2)
    if points.shape[1] == 1:
        return distances**3 / 12
    return distances**2 * np.log(np.where(distances > 0, distances, 1)) / (8 * np.pi)


def _plane(points: Floats) -> Floats:
    return np.column_stack([np.ones(len(points)), points])


def _null_space(constraints: Floats) -> Floats:
    """It is found by Householder reflections that gather each constraint in the last free column."""
    flipped = np.linalg.qr(constraints.T[::-1], mode="complete")[0]
    return flipped[::-1, ::-1][:, : -len(constraints)]


def basis(points: Floats, spline: dict[str, Any]) -> Floats:
    points, knots, weights = points - spline["shift"], np.array(spline["knots"]), np.array(spline["weights"])
    starts = range(0, max(len(points), 1), _ROWS_AT_ONCE)
    bends = np.vstack([_radial(points[start : start + _ROWS_AT_ONCE], knots) @ weights for start in starts])
    return np.hstack([bends, _plane(points)]) @ np.array(spline["mixing"])


def make_spline(points: Floats, size: int, sums_to_zero: bool, weight: Floats) -> dict[str, Any]:
    """In its basis the first `rank` columns have the identity as their penalty, and the rest have none.

    `weight` is what the basis will be multiplied by in each row; it only scales the latter columns.
    """
    shift = points.mean(0)
    knots = np.unique(points - shift, axis=0)
    knots = knots[np.linspace(0, len(knots) - 1, min(len(knots), MOST_KNOTS)).round().astype(int)]
    values, vectors = np.linalg.eigh(_radial(knots, knots))
    kept = np.sort(np.argsort(abs(values))[-size:])[::-1]
    values, vectors = values[kept], vectors[:, kept]
    free = _null_space(_plane(knots).T @ vectors)
    rank = free.shape[1]
    spline = {"shift": shift, "knots": knots, "weights": vectors @ free, "mixing": np.eye(size), "rank": rank}

    columns = basis(points, spline)
    mixing = np.diag(1 / np.sqrt((columns**2).mean(0)))
    penalty = mixing @ np.pad(free.T * values @ free, (0, size - rank)) @ mixing
    penalty *= np.linalg.norm(columns @ mixing, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    centring = _null_space((columns @ mixing).mean(0)[None]) if sums_to_zero else np.eye(size)
    roughness, directions = np.linalg.eigh(centring.T @ penalty @ centring)
    mixing = mixing @ centring @ directions[:, ::-1]
    mixing[:, :rank] /= np.sqrt(roughness[::-1][:rank])
    mixing[:, rank:] = mixing[:, rank + np.argsort(abs(mixing[rank, rank:]))]  # Any constant comes last.
    squares = weight**2 @ (columns @ mixing) ** 2
    mixing[:, rank:] *= np.sqrt(squares[:rank].mean() / squares[rank:])
    mixing *= np.where(mixing[rank:].sum(0) < 0, -1, 1)  # The linear column must rise.
    return {name: np.asarray(value).tolist() for name, value in (spline | {"mixing": mixing}).items()}
