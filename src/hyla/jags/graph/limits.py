"""The range of each node, by interval arithmetic. It removes checks that cannot fail, and bounds counts."""

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.jags.graph.operations import COMPARISONS, LIST, LOGICAL, PART, PICK, Call, Operation, computed
from hyla.jags.graph.store import NodeStore

_INCREASING = {"add", "larger", "smaller", "exp", "expm1", "inv_logit", "log1p_exp", "tanh", "atan", "detach"}
_ROUNDING = {"floor", "ceil", "round", "trunc"}
# Each of these increases too, from the lower end of its domain.
_LOWER_ENDS = {"log": 0.0, "sqrt": 0.0, "log1p": -1.0}
_FIXED = {"sin": (-1, 1), "cos": (-1, 1), "erfc": (0, 2), "share": (0, 1)}
_FIXED |= dict.fromkeys(COMPARISONS | LOGICAL, (0, 1))
_KEEPING_WHOLE = {"add", "subtract", "multiply", "negate", "abs", "square", "larger", "smaller", LIST}


def _product(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    corners = np.array([a[:, 0] * b[:, 1] for a in (low, high) for b in (low, high)])
    corners[np.isnan(corners)] = 0  # Zero times infinity is zero, since no value is infinite.
    return corners.min(0), corners.max(0)


def _limits(name: str, low: Floats, high: Floats) -> tuple[Floats | float, Floats | float]:
    if name in _INCREASING or name in _ROUNDING:
        return computed(name, list(low.T)), computed(name, list(high.T))
    if name in _LOWER_ENDS:
        return computed(name, [low[:, 0].clip(_LOWER_ENDS[name])]), computed(name, [high[:, 0]])
    if name == "subtract":
        return low[:, 0] - high[:, 1], high[:, 0] - low[:, 1]
    if name == "negate":
        return -high[:, 0], -low[:, 0]
    if name in ("multiply", "weigh"):
        return _product(low, high)
    if name == "divide":
        is_positive = low[:, 1] >= 0
        low[:, 1], high[:, 1] = np.where(
            is_positive, [1 / high[:, 1], 1 / abs(low[:, 1])], [[-np.inf], [np.inf]]
        )
        return _product(low, high)
    if name in ("abs", "square"):
        nearest, furthest = np.maximum(low, -high)[:, 0].clip(0), np.maximum(-low, high)[:, 0]
        return computed(name, [nearest]), computed(name, [furthest])
    if name == "pow":
        is_share = (low >= 0).all(1) & (high[:, 0] <= 1)
        return np.where(low[:, 0] >= 0, 0, -np.inf), np.where(is_share, 1, np.inf)
    if name in ("select", LIST, PICK):
        choices = {"select": slice(1, None), LIST: slice(None), PICK: slice(1)}[name]
        return np.fmin.reduce(low[:, choices], 1), np.fmax.reduce(high[:, choices], 1)
    return _FIXED.get(name, (-np.inf, np.inf))


@np.errstate(all="ignore")
def set_limits(store: NodeStore, operation: Operation, nodes: Ints) -> None:
    """Work out the range of some new nodes, and whether they are whole numbers."""
    if isinstance(operation, Call):
        store.is_whole[nodes] = operation.is_whole
        return
    operands = store.operands(nodes)
    low, high = _limits(operation, store.low[operands], store.high[operands])
    store.low[nodes], store.high[nodes] = np.fmax(low, -np.inf), np.fmin(high, np.inf)
    # An element that no statement defines is NaN. It never stands for a value, whole or not.
    is_whole = store.is_whole[operands] | (store.low[operands] != store.low[operands])
    if operation in _KEEPING_WHOLE or operation == "select":
        store.is_whole[nodes] = is_whole[:, int(operation == "select") :].all(1)
    elif operation in (PICK, PART):
        store.is_whole[nodes] = is_whole[:, 0]
    else:
        store.is_whole[nodes] = operation in COMPARISONS | LOGICAL | _ROUNDING


def narrow(store: NodeStore, nodes: Ints, low: Floats | float, high: Floats | float) -> None:
    """Record that these nodes lie in a range."""
    is_open = ~store.is_constant(nodes)
    low, high = np.fmax(store.low[nodes], low), np.fmin(store.high[nodes], high)
    low, high = np.where(store.is_whole[nodes], [np.ceil(low), np.floor(high)], [low, high])
    store.low[nodes[is_open]], store.high[nodes[is_open]] = low[is_open], high[is_open]
