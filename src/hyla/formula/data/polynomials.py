"""Polynomials that are orthonormal over a set of points, as R's `poly` and `contr.poly` make them."""

import numpy as np

from hyla.core.arrays import Floats


def recurrence(points: Floats, degree: int) -> list[list[float]]:
    """The three-term recurrence (Stieltjes's procedure): for each degree, a centre and a norm."""
    previous, current, norm = np.zeros(len(points)), np.full(len(points), len(points) ** -0.5), 0.0
    steps = [[0.0, len(points) ** 0.5]]
    for _ in range(degree):
        centre = float(points @ current**2)
        following = (points - centre) * current - norm * previous
        norm = float(np.linalg.norm(following))
        previous, current = current, following / norm
        steps.append([centre, norm])
    return steps


def evaluate(points: Floats, steps: list[list[float]]) -> Floats:
    """A column for each degree from 1."""
    columns, below = [np.zeros(len(points)), np.full(len(points), 1 / steps[0][1])], 0.0
    for centre, norm in steps[1:]:
        columns.append(((points - centre) * columns[-1] - below * columns[-2]) / norm)
        below = norm
    return np.column_stack(columns[2:])
