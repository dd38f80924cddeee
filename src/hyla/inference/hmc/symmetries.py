"""Finding the group effects of a model, by the changes that leave its likelihood the same.

A change that leaves the likelihood as it is shows as an exact relation among its gradients, at every point.
So this works for formulas and Stan programs alike, however they are written, and a relation that holds only
by chance can cost time but never give a wrong draw.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.target import HEAT, Containers
from hyla.inference.hmc import interweaving as columns
from hyla.inference.hmc.interweaving import Interweaving, along, fill_loadings, log_base
from hyla.inference.start import Evaluator

# An SD's tail shortens as the groups increase. Beyond this many, NUTS is left to explore it alone.
MOST_GROUPS = 12
# These limit the cost: terms in a model, and coordinates that offset a shift.
_MOST_TERMS, _MOST_PARTNERS = 24, 60
# Relations hold to this share of the gradients, which leaves room for the rounding of a difference of two.
_EXACT = 1e-6
_POINTS_FOR_AN_SD = 4
# Effects may have another prior, such as a Student t. Its pull towards zero must be from 1/16 to 4 times that
# of a standard normal.
_LIKE_STANDARD = 4.0


def _gradients(evaluate: Evaluator, points: Floats, heat: float) -> Floats:
    evaluate.workspace[HEAT] = heat
    try:
        found = [evaluate(point) for point in points]
    finally:
        evaluate.workspace[HEAT] = 1
    return np.array([gradient if value > -np.inf else gradient * np.nan for value, gradient in found])


def _candidates(containers: Containers, is_standard: np.ndarray) -> Iterator[list[int]]:
    """Each way to read a standard normal vector or matrix as effects by group: a term without its SD."""
    for block in (each.reshape(len(each), -1) for each in containers.unbounded if is_standard[each].all()):
        for table in (block, block.T):
            groups, size = table.shape
            if not (2 <= groups <= MOST_GROUPS and size <= columns.MOST_EFFECTS):
                continue
            strides = [int(table[1, 0] - table[0, 0]), int(table[0, min(size - 1, 1)] - table[0, 0])]
            factors = [first for first, rows in containers.correlation_factors if rows == size > 1]
            for effect in range(size):
                yield [int(table[0, effect]), groups, *strides, 1, 0, 0]
            for first, effect in product(factors, range(size)):
                yield [int(table[0, 0]), groups, *strides, size, effect, first]


def _by_group(term: Ints, points: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """At each point, each group's effect in SDs, and the slope of the likelihood along it."""
    groups, effects, rises = range(term[columns.GROUPS]), [], []
    for point, slope in zip(points, slopes, strict=True):
        fill_loadings(term, point, loadings := np.empty(columns.LOADINGS_SHAPE))
        row, column, _ = loadings
        effects.append([along(term, point, group, row) for group in groups])
        rises.append([along(term, slope, group, column) for group in groups])
    return np.array(effects), np.array(rises)


def _with_sd(candidate: list[int], points: Floats, slopes: Floats) -> tuple[Ints, float] | None:
    """The term and its power. The slope along the log of an SD is that of scaling all its effects."""
    effects, rises = _by_group(np.array(candidate), points, slopes)
    ratios = slopes / (effects * rises).sum(1, keepdims=True)
    for is_bounded, powers in enumerate((ratios, ratios * (1 + np.exp(points)))):
        for sd in np.flatnonzero((np.ptp(powers, axis=0) < _EXACT) & (np.abs(powers[0]) > 0.1)).tolist():
            return np.array([*candidate, sd, is_bounded]), float(powers[0, sd].round(4))
    return None


def _shifts(
    term: Ints, power: float, points: Floats, slopes: Floats, partners: Ints
) -> Iterator[tuple[Floats, Floats]]:
    """The rises of the effects that other coordinates can make up for, and how far those must fall."""
    sds = np.exp([[power * log_base(term, point)] for point in points])
    rises, others = _by_group(term, points, slopes)[1] / sds, slopes[:, partners]
    sizes = np.maximum(np.linalg.norm(others, axis=0), 1e-300)
    falls = np.linalg.lstsq(others / sizes, rises, _EXACT / 100)[0] / sizes[:, None]
    _, misfits, directions = np.linalg.svd(rises - others @ falls, full_matrices=False)
    for direction in directions[misfits < _EXACT * np.linalg.norm(rises)]:
        if (size := np.linalg.norm(rises @ direction)) > _EXACT * np.linalg.norm(rises):
            along_direction = falls @ direction
            yield direction, np.where(np.abs(along_direction) * sizes > _EXACT * size, along_direction, 0.0)


def _partners(containers: Containers, terms: Ints, dimension: int) -> Ints:
    """The coordinates that may make up for a shift. The moves rely on their changing no SD or correlation."""
    is_free = np.ones(dimension, bool)
    is_free[terms[:, columns.SD]] = False
    for first, rows in containers.correlation_factors:
        is_free[first : first + rows * (rows - 1) // 2] = False
    for block in containers.unbounded:
        if np.isin(terms[:, columns.FIRST], block).any() or block.size > _MOST_PARTNERS:
            is_free[block] = False
    return np.flatnonzero(is_free)[:_MOST_PARTNERS]


@np.errstate(all="ignore")
def find_interweaving(
    evaluate: Evaluator, containers: Containers, position: Floats, scale: Floats, random: np.random.Generator
) -> Interweaving | None:
    """Find the moves from points spread by `scale` around a position.

    The density must keep the prior apart from the likelihood.
    """

    def points_and_slopes(count: int) -> tuple[Floats, Floats]:
        points = position + scale * random.normal(size=(count, len(position)))
        return points, _gradients(evaluate, points, 1.0) - _gradients(evaluate, points, 0.0)

    precisions = -_gradients(evaluate, position[None], 0.0)[0] / position
    is_standard = (precisions > 1 / _LIKE_STANDARD**2) & (precisions < _LIKE_STANDARD)
    if not (candidates := list(_candidates(containers, is_standard))):
        return None
    few = points_and_slopes(_POINTS_FOR_AN_SD)
    if not (found := list(filter(None, (_with_sd(each, *few) for each in candidates)))[:_MOST_TERMS]):
        return None
    terms, powers = (np.array(each) for each in zip(*found, strict=True))
    partners = _partners(containers, terms, len(position))
    points, slopes = points_and_slopes(len(partners) + MOST_GROUPS + _POINTS_FOR_AN_SD)
    shifts = [
        (number, np.pad(rises, (0, MOST_GROUPS - len(rises))), falls)
        for number, (term, power) in enumerate(found if np.isfinite(slopes).all() and partners.size else ())
        for rises, falls in _shifts(term, power, points, slopes, partners)
    ]
    return Interweaving(
        terms.astype(np.int64),
        powers,
        np.array([number for number, _, _ in shifts], np.int64),
        np.array([rises for _, rises, _ in shifts]).reshape(-1, MOST_GROUPS),
        partners.astype(np.int64),
        np.array([falls for _, _, falls in shifts]).reshape(len(shifts), len(partners)),
    )
