"""Reorder the rows of a sum so that neighbours seldom add to the same element of the gradient.

Data are often sorted by group. Each addition to a group's slope must then wait for the one before it.
"""

import numpy as np

from hyla.compiler.builder import counter_for
from hyla.compiler.columns import Columns, column_of
from hyla.compiler.expression import Expr, is_known_data
from hyla.compiler.statements import For, expressions_of, loads, substituted
from hyla.compiler.sufficient import is_plain_sum

# Rows are taken in turn from this many stretches of the table, which keeps each stretch in the cache.
_STRETCHES = 16
# The rows are reordered if there are this many, and it spares this share of them a wait.
_FEWEST_ROWS, _LEAST_SHARE = 64, 0.2


def interleaved(loop: For) -> For:
    columns = Columns.of(loop)
    if not (columns and columns.rows >= _FEWEST_ROWS and is_plain_sum(loop)):
        return loop
    unknown = [each.index for each in loads(loop.body) if not is_known_data(each.buffer)]
    indices = [columns[index] for index in unknown if columns.is_data(index)]
    # Parameters that are read in order would then have to be gathered.
    if any((np.diff(each) == 1).all() for each in indices):
        return loop
    order = np.argsort(np.arange(columns.rows) % -(-columns.rows // _STRETCHES), kind="stable")
    spared = sum((np.diff(each) == 0).mean() - (np.diff(each[order]) == 0).mean() for each in indices)
    if spared < _LEAST_SHARE:
        return loop
    counter = counter_for(loop.count)
    new: dict[Expr, Expr] = {
        each: column_of(columns[each][order], counter)
        for each in columns.largest_in(expressions_of(loop.body))
    }
    return For(substituted(loop.body, new), counter, loop.count)
