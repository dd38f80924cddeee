"""What a node can compute: an operation of the loop language, or a call that needs statements.

Every value is a real number. A truth is 1 or 0, as in BUGS.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hyla.compiler.expression import BOOL, Buffer, Expr, apply, equal, larger, real, select, smaller, value_of
from hyla.compiler.operations import COSTLY, MEANINGS
from hyla.core.arrays import Floats
from hyla.stan.library.scalars import INFINITY, LOG_ROOT_2_PI, exp, log, log_sum_exp, square
from hyla.stan.values import Value

Shape: TypeAlias = tuple[int, ...]

# A leaf is an unknown. A list only holds its operands, and a pick takes one of them, by an index from 0.
CONSTANT, LEAF, LIST, PICK = "constant", "leaf", "list", "pick"
# This is one of the results of a call that has several. Its operands are the call and the result's number.
PART = "part"
# These are roots of a log density: a node times a constant weight.
PRIOR_TERM, LIKELIHOOD_TERM = "prior_term", "likelihood_term"
# These wait for a substitution. `within` then promises that a node lies between two others, and the ends give
# the constant limits of a node.
WITHIN, LOWEST, HIGHEST = "within", "lowest", "highest"

_TABULATED = 256  # From here on, two terms of the series for lgamma are exact to rounding.

COMPARISONS = {"less", "at_most", "equal"}
LOGICAL = {"and", "or", "not"}


@dataclass(frozen=True)
class Call:
    """A function that may have loops, such as a factorisation or a random draw.

    Attributes:
        function: It takes a `Context` and a `Value` for each of `shapes`, and gives its results.
        shapes: Those of its arguments, whose elements are the node's operands, the last index fastest.
        width: The number of elements in its results.
        twin: The same function of one argument in NumPy, which folds constants.
        is_random: If so, a last operand tells one draw from another.
        is_whole: Whether its results are whole numbers.
    """

    function: Callable[..., Sequence[Value | Expr]]
    shapes: tuple[Shape, ...]
    width: int = 1
    twin: Callable[..., Floats] | None = None
    is_random: bool = False
    is_whole: bool = False


Operation: TypeAlias = str | Call


def as_number(x: Expr) -> Expr:
    return select(x, 1.0, 0.0) if x.kind is BOOL else real(x)


def as_truth(x: Expr) -> Expr:
    if x.op == "select" and (value_of(x.args[1]), value_of(x.args[2])) == (1, 0):
        return x.args[0]
    return ~equal(x, 0)


def _possible(log_weight: Expr) -> Expr:
    """The same number. An impossible state passes on no derivative, since its own may be infinite."""
    return select(log_weight > -INFINITY, log_weight, -INFINITY)


def _lgamma_of_whole(n: Expr) -> Expr:
    """A table, and then Stirling's series. Unlike the C function, both run in vector lanes."""
    table = Buffer.holding(np.array([math.inf, *map(math.lgamma, range(1, _TABULATED))]))
    series = (n - 0.5) * log(n) - n + LOG_ROOT_2_PI + (1 / 12 - 1 / (360 * n * n)) / n
    return select(n < _TABULATED, table[apply("to_int", select((n > 0) & (n < _TABULATED), n, 0.0))], series)


# Each of these uses an operand more than once. As one operation, it does not force that operand into memory.
_COMPOSITES: dict[str, tuple[Callable[..., Expr], Callable[..., Any]]] = {
    "square": (square, np.square),
    "lgamma_of_whole": (_lgamma_of_whole, MEANINGS["lgamma"]),
    "larger": (larger, np.maximum),
    "smaller": (smaller, np.minimum),
    "log_sum_exp": (lambda a, b: log_sum_exp(_possible(a), _possible(b)), np.logaddexp),
    "share": (
        lambda x, highest: select(x > -INFINITY, exp(x - highest), 0.0),
        lambda x, highest: np.where(x > -np.inf, np.exp(x - highest), 0.0),
    ),
    PRIOR_TERM: (Expr.__mul__, np.multiply),
    LIKELIHOOD_TERM: (Expr.__mul__, np.multiply),
}


def is_costly(operation: Operation) -> bool:
    return operation in COSTLY or operation in ("log_sum_exp", "share", "lgamma_of_whole", "divide", "sqrt")


def lowered(name: str, operands: Sequence[Expr]) -> Expr:
    """The operation as an expression of the loop language."""
    if name in _COMPOSITES:
        return _COMPOSITES[name][0](*operands)
    if name == "select":
        return select(as_truth(operands[0]), *operands[1:])
    return as_number(apply(name, *(map(as_truth, operands) if name in LOGICAL else operands)))


@np.errstate(all="ignore")
def computed(name: str, operands: Sequence[Floats]) -> Floats:
    """The operation on numbers."""
    meaning = _COMPOSITES[name][1] if name in _COMPOSITES else MEANINGS[name]
    return np.asarray(meaning(*((each != 0 for each in operands) if name in LOGICAL else operands)), float)
