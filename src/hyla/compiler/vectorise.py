"""Which loops may take their iterations in any order, or several at once, one in each lane of a vector."""

import numpy as np

from hyla.compiler.columns import Columns
from hyla.compiler.expression import Buffer, Expr, Var, stride, value_of
from hyla.compiler.statements import (
    Add,
    Assignment,
    Block,
    Check,
    Declare,
    For,
    If,
    declared,
    loads,
    storage_of,
    walk,
)

# Fewer iterations than this would leave at least half the lanes of a vector idle.
_FEWEST_ITERATIONS = 3


def _are_private(indices: list[Expr], loop: For) -> bool:
    """Whether each element that they name belongs to one iteration."""
    if len(indices) == 1 and stride(indices[0], loop.counter, loop.changing):
        return True
    columns = Columns.of(loop)
    if not (columns and all(map(columns.is_data, indices))):
        return False
    elements = np.array([columns[index] for index in indices]).T.ravel()
    order = elements.argsort(kind="stable")
    return not ((np.diff(elements[order]) == 0) & (np.diff(order // len(indices)) != 0)).any()


def has_independent_iterations(loop: For) -> bool:
    """Whether no iteration reads what another writes.

    Sums may be reordered, and checks may fail in any order.
    """
    statements = list(walk(loop.body))
    kinds = Assignment | Check | Declare | If | For
    if not all(isinstance(each, kinds) or type(each) is Block for each in statements):
        return False
    if loop.is_independent:
        return True
    assignments, loaded = [each for each in statements if isinstance(each, Assignment)], loads(loop.body)
    for storage in loop.writes - declared(loop.body):
        writers = [each for each in assignments if storage_of(each.place) is storage]
        if writers and storage not in loop.reads and all(isinstance(each, Add) for each in writers):
            continue
        if isinstance(storage, Var) or not writers:
            return False
        places = {*(each.place for each in writers), *(each for each in loaded if each.buffer is storage)}
        if not _are_private([place.args[0] for place in places], loop):
            return False
    return True


def is_parallel(loop: For) -> bool:
    count = value_of(loop.count)
    if (count is not None and count < _FEWEST_ITERATIONS) or not loop.is_straight:
        return False
    has_buffer = any(isinstance(each, Declare) and isinstance(each.storage, Buffer) for each in loop.body)
    return not has_buffer and has_independent_iterations(loop)
