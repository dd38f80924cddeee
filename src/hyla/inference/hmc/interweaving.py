"""Moves of a group SD and of an intercept that leave every group's mean as it is (Yu and Meng 2011).

With few groups the SD has a long tail. Out there the data pin each effect, the SD times a standard normal
`z`, so the posterior is a thin curved ridge that NUTS seldom enters and leaves slowly. Two moves follow it:

- The SD is multiplied by a factor, and each `z` divided by it.
- The effects all rise, and the intercept, or whatever else can make up for that, falls.

Neither changes the likelihood. Each draws the `z` from their prior along its line, so that only the priors of
the SD and the intercept are left to accept it or not. The test uses the whole density, so it is exact in any
case.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from hyla.core.arrays import Arrays, Floats, Ints, Stream
from hyla.core.jit import inner_helper
from hyla.core.stream import log_of_gamma, normal
from hyla.inference.correlations import FACTOR, INVERSE_FACTOR, fill_factor
from hyla.inference.scales import log_scale

# The columns of `Interweaving.terms`. Element (group, effect) of a block of z has the coordinate FIRST +
# group * GROUP_STRIDE + effect * EFFECT_STRIDE. The term is the effect number EFFECT of a block of SIZE
# effects, whose partial correlations start at the coordinate CORRELATIONS.
FIRST, GROUPS, GROUP_STRIDE, EFFECT_STRIDE, SIZE, EFFECT, CORRELATIONS, SD, IS_BOUNDED = range(9)
_PREFIX = "interweaving_"
MOST_EFFECTS = 6  # A group may have this many correlated effects, which limits the cost.
# `fill_loadings` needs an array of this shape, whose last row is scratch space.
LOADINGS_SHAPE = (3, (INVERSE_FACTOR + 1) * MOST_EFFECTS**2)


class Interweaving(NamedTuple):
    """A term is one effect that varies by group. It has one move of its SD, and any number of shifts."""

    terms: Ints
    # The SD is a multiple of this power of its coordinate's exponential, or with IS_BOUNDED of its logistic.
    powers: Floats
    shifted: Ints  # This gives the term of each shift.
    rises: Floats  # Each shift has a row of unit length: how much it raises each group's effect.
    partners: Ints  # These coordinates make up for the shifts.
    falls: Floats  # Each shift has a row: how far each partner falls for a unit rise of the effects.

    def as_arrays(self) -> Arrays:
        return {_PREFIX + name: array for name, array in self._asdict().items()}


_NO_TERMS = Interweaving(
    np.empty((0, 0), np.int64),
    np.empty(0),
    np.empty(0, np.int64),
    np.empty((0, 0)),
    np.empty(0, np.int64),
    np.empty((0, 0)),
)


def interweaving_in(tuning: Arrays) -> Interweaving:
    if _PREFIX + "terms" not in tuning:
        return _NO_TERMS
    return Interweaving(*(tuning[_PREFIX + name] for name in Interweaving._fields))


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def fill_loadings(term: Ints, position: Floats, loadings: Floats) -> None:
    """The term's row of the Cholesky factor of the correlations, and then its column of the inverse.

    The first turns a group's `z` into its effect, in SDs. Along the second, `z` changes no other effect.
    """
    size, effect, table = term[SIZE], term[EFFECT], loadings[2]
    fill_factor(position, term[CORRELATIONS], size, table, 0)
    for i in range(size):
        loadings[0, i] = table[(FACTOR * size + effect) * size + i] if i <= effect else 0.0
        loadings[1, i] = table[(INVERSE_FACTOR * size + i) * size + effect] if i >= effect else 0.0


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def along(term: Ints, vector: Floats, group: int, weights: Floats) -> float:
    """The weighted sum of a group's elements of a position or a gradient."""
    total, first = 0.0, term[FIRST] + group * term[GROUP_STRIDE]
    for effect in range(term[SIZE]):
        total += weights[effect] * vector[first + effect * term[EFFECT_STRIDE]]
    return total


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def log_base(term: Ints, position: Floats) -> float:
    """The log of the quantity of which the SD is a power: its coordinate's exponential or logistic."""
    return log_scale(position[term[SD]], term[IS_BOUNDED])


@inner_helper
def _raise_effect(term: Ints, position: Floats, group: int, direction: Floats, amount: float) -> None:
    for effect in range(term[SIZE]):
        place = term[FIRST] + group * term[GROUP_STRIDE] + effect * term[EFFECT_STRIDE]
        position[place] += amount * direction[effect]


@inner_helper
def propose_scale(
    moves: Interweaving, number: int, stream: Stream, proposal: Floats, loadings: Floats
) -> float:
    """Change a position in place, and return the log of the Hastings ratio and the Jacobian."""
    term, squares = moves.terms[number], 0.0
    fill_loadings(term, proposal, loadings)
    for group in range(term[GROUPS]):
        squares += along(term, proposal, group, loadings[0]) ** 2
    new_squares = 2 * math.exp(log_of_gamma(stream, term[GROUPS] / 2))
    factor = math.sqrt(new_squares / squares)
    for group in range(term[GROUPS]):
        amount = (factor - 1) * along(term, proposal, group, loadings[0])
        _raise_effect(term, proposal, group, loadings[1], amount)
    old = log_base(term, proposal)
    new, log_ratio = old - math.log(factor) / moves.powers[number], (new_squares - squares) / 2
    proposal[term[SD]] = new
    if term[IS_BOUNDED]:
        if not new < 0:
            return -math.inf
        proposal[term[SD]] -= math.log(-math.expm1(new))
        log_ratio += math.log(math.expm1(old) / math.expm1(new))
    return log_ratio


@inner_helper
def propose_shift(
    moves: Interweaving, number: int, stream: Stream, proposal: Floats, loadings: Floats
) -> float:
    """Change a position in place, and return the log of the Hastings ratio."""
    term, rises = moves.terms[moves.shifted[number]], moves.rises[number]
    fill_loadings(term, proposal, loadings)
    direction, squares, old = loadings[1], 0.0, 0.0
    for effect in range(term[SIZE]):
        squares += direction[effect] ** 2
    length = math.sqrt(squares)
    for group in range(term[GROUPS]):
        old += rises[group] * along(term, proposal, group, direction) / length
    new = normal(stream)
    amount = (new - old) / length
    sd = math.exp(moves.powers[moves.shifted[number]] * log_base(term, proposal))
    for group in range(term[GROUPS]):
        _raise_effect(term, proposal, group, direction, amount * rises[group])
    for partner in range(len(moves.partners)):
        proposal[moves.partners[partner]] -= amount * sd * moves.falls[number, partner]
    return (new**2 - old**2) / 2
