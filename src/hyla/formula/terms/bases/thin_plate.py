"""Thin-plate regression splines (Wood 2003)."""

from types import MappingProxyType

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.terms.bases.base import Choices, Penalised, Splines, Stored, null_space

MOST_KNOTS = 2000  # This is mgcv's default.
_ROWS_AT_ONCE = 1000  # Their distances to the knots take 16 MB.


def _radial(points: Floats, knots: Floats) -> Floats:
    distances = np.linalg.norm(points[:, None] - knots[None], axis=2)
    if points.shape[1] == 1:
        return distances**3 / 12
    return distances**2 * np.log(np.where(distances > 0, distances, 1)) / (8 * np.pi)


def _plane(points: Floats) -> Floats:
    return np.column_stack([np.ones(len(points)), points])


class ThinPlate(Splines):
    sizes = MappingProxyType({1: 10, 2: 30})
    takes = ()

    def own_columns(self, points: Floats, stored: Stored) -> Floats:
        points, knots, weights = (
            points - stored["shift"],
            np.array(stored["knots"]),
            np.array(stored["weights"]),
        )
        starts = range(0, max(len(points), 1), _ROWS_AT_ONCE)
        bends = np.vstack(
            [_radial(points[start : start + _ROWS_AT_ONCE], knots) @ weights for start in starts]
        )
        return np.hstack([bends, _plane(points)])

    def make(self, points: Floats, choices: Choices) -> Penalised:
        shift = points.mean(0)
        knots = np.unique(points - shift, axis=0)
        knots = knots[np.linspace(0, len(knots) - 1, min(len(knots), MOST_KNOTS)).round().astype(int)]
        values, vectors = np.linalg.eigh(_radial(knots, knots))
        kept = np.sort(np.argsort(abs(values))[-choices.size :])[::-1]
        values, vectors = values[kept], vectors[:, kept]
        free = null_space(_plane(knots).T @ vectors)
        stored, rank = {"shift": shift, "knots": knots, "weights": vectors @ free}, free.shape[1]
        mixing = np.diag(1 / np.sqrt((self.own_columns(points, stored) ** 2).mean(0)))
        penalty = mixing @ np.pad(free.T * values @ free, (0, choices.size - rank)) @ mixing
        return Penalised(stored | {"mixing": mixing}, penalty, rank)
