"""What the population's coefficients add to each effect of a group.

Names cannot tell: a:b is b:a, and in `f + (0 + f | g)` each level's coefficient includes the intercept. So
the population's part of the predictor is written again in the columns of the group's design.
"""

import numpy as np

from hyla.core.arrays import Floats

_NEGLIGIBLE = 1e-9  # In a column of length 1, anything smaller is taken for rounding error.


def _independent(columns: Floats) -> list[int]:
    """The columns, each of length 1 or 0, that do not follow from those before them."""
    basis, places = np.zeros((len(columns), 0)), []
    for place, rest in enumerate(columns.T):
        for _ in range(2):  # The second pass removes the rounding errors of the first.
            rest = rest - basis @ (basis.T @ rest)
        if (length := np.linalg.norm(rest)) > _NEGLIGIBLE:
            basis = np.column_stack([basis, rest / length])
            places.append(place)
    return places


def _same_columns(group: Floats, population: Floats) -> Floats:
    """It is 1 where a column of the population is one of the group, but for the order of its products."""
    same = np.zeros((group.shape[1], population.shape[1]))
    sizes = abs(population).sum(0)
    for place, column in enumerate(group.T):
        for other in np.flatnonzero(np.isclose(sizes, abs(column).sum(), rtol=1e-9, atol=0) & (sizes > 0)):
            if not same[:, other].any() and np.allclose(population[:, other], column, rtol=1e-12, atol=0):
                same[place, other] = 1
    return same


def population_weights(group: Floats, population: Floats) -> Floats:
    """From the two designs, a row for each effect of the group, with the weights of the population's.

    Any other variable is at 0 or at its first level, as it is for an ordinary coefficient.
    """
    weights = _same_columns(group, population)
    is_matched = weights.any(1)
    if is_matched.all() or not population.size:
        return weights
    order = np.argsort(~is_matched, kind="stable")
    # Going backwards, the column that is left out as redundant is that of a factor's first level.
    columns = np.column_stack([group[:, order], np.ones(len(group)), population[:, ::-1]])
    lengths = np.linalg.norm(columns, axis=0)
    lengths[lengths == 0] = 1
    # The triangular factor has the same relations among its columns, in fewer rows.
    reduced = np.asarray(np.linalg.qr(columns / lengths, mode="r"))
    kept, count = _independent(reduced), population.shape[1]
    solved = np.zeros((len(lengths), count))
    solved[kept] = np.linalg.lstsq(reduced[:, kept], reduced[:, -count:], None)[0]
    solved[abs(solved) < _NEGLIGIBLE] = 0
    weights[order] = (solved * lengths[-count:] / lengths[:, None])[: len(order), ::-1]
    return weights
