"""Sum over fewer rows: merge identical ones, and use sufficient statistics.

Suppose that a loop's terms are at most quadratic in k of its columns, as a normal likelihood is in its
response and predictors. Among rows that agree in the other columns, the sum then depends only on the count,
mean and covariance of those k. So k + 1 invented rows with the same moments can stand for them all, and
the loop's code stays as it is. They come from a QR factorisation of the centred rows, which loses no digits
as raw sums of squares would.
"""

import math
from dataclasses import replace

import numpy as np

from hyla.compiler.builder import counter_for
from hyla.compiler.columns import Columns, column_of, groups_of
from hyla.compiler.expression import REAL, Buffer, Expr, Var, expr, operands_first, substitute
from hyla.compiler.statements import Add, Check, For, substituted
from hyla.core.arrays import Floats, Ints

# Merged rows need a weight each, which adds work, so they are used only if at most this share is left.
_MOST_ROWS_LEFT = 0.7


def _degree(terms: list[Expr], unknowns: list[Expr]) -> float:
    """The degree of the terms as polynomials in `unknowns`; infinite if they are none."""
    degrees: dict[Expr, float] = dict.fromkeys(unknowns, 1)
    for node in operands_first(terms, degrees.__contains__):
        found = [degrees[arg] for arg in node.args]
        if node.op in ("add", "subtract", "negate") or not any(found):
            degrees[node] = max(found, default=0)
        elif node.op == "multiply" or (node.op in ("divide", "weigh") and not found[1]):
            degrees[node] = sum(found)
        else:
            degrees[node] = math.inf
    return max(degrees[term] for term in terms)


def _equivalent_rows(rows: Floats, count: int) -> Floats:
    """For rows shaped (group, row, column), `count` rows for each group with the same mean.

    If `count` is above one, they also have the same covariance.
    """
    if rows.shape[1] <= count:
        return rows
    mean = rows.mean(1, keepdims=True)
    if count == 1:
        return mean
    orthogonal_to_ones = np.linalg.qr(np.ones((count, 1)), "complete")[0][:, 1:]
    return mean + math.sqrt(count / rows.shape[1]) * orthogonal_to_ones @ np.linalg.qr(rows - mean, "r")


def _reduce(table: Floats, groups: Ints, count: int) -> tuple[Ints, Floats, Floats]:
    """For each new row: an old one of its group, its values, and its weight."""
    by_group, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = sizes.cumsum() - sizes
    parts = []
    for size in np.unique(sizes):
        members = by_group[starts[sizes == size, None] + np.arange(size)]
        values = _equivalent_rows(table[members], count)
        for place in range(values.shape[1]):
            weights = np.full(len(members), size / values.shape[1])
            parts.append((place, members[:, 0], values[:, place], weights))
    # A group's rows are kept apart, so that neighbouring rows seldom add to the same gradient.
    _, origins, rows, weights = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
    return np.concatenate(origins), np.concatenate(rows), np.concatenate(weights)


def is_plain_sum(loop: For) -> bool:
    """Whether the loop only adds to totals and makes checks, so that its rows may be taken in any order."""
    sums = [each for each in loop.body if not isinstance(each, Check)]
    are_totals = (
        isinstance(each, Add) and isinstance(each.place, Var) and each.value.kind is REAL for each in sums
    )
    return bool(sums) and all(are_totals) and loop.reads.isdisjoint(loop.writes)


def with_fewer_rows(loop: For, columns: Columns) -> For:
    if not is_plain_sum(loop):
        return loop
    sums = [each for each in loop.body if isinstance(each, Add)]
    checks = [each for each in loop.body if isinstance(each, Check)]
    terms = [each.value for each in sums]
    conditions = [check.condition for check in checks]
    data = columns.largest_in(terms + conditions)
    if loop.counter in data:
        return loop

    fixed = set(columns.largest_in(conditions))
    candidates = [
        each for each in data if each.kind is REAL and each not in fixed and np.isfinite(columns[each]).all()
    ]
    polynomial: list[Expr] = []
    # Choices are made on a sample, which is large enough to show repeats if there are enough to matter.
    size = min(columns.rows, 1000 + 10 * math.isqrt(columns.rows))
    sample = np.random.default_rng(0).choice(columns.rows, size, replace=False)
    for column in sorted(candidates, key=lambda each: -len(np.unique(columns[each][sample]))):
        if _degree(terms, [*polynomial, column]) <= 2:
            polynomial.append(column)

    plans = []
    for unknowns in (polynomial[:size] for size in sorted({0, min(len(polynomial), 1), len(polynomial)})):
        keys = [columns[each] for each in data if each not in unknowns]
        if groups_of([key[sample] for key in keys], size).max() + 1 == size:
            continue
        groups = groups_of(keys, columns.rows)
        count = len(unknowns) + 1 if _degree(terms, unknowns) == 2 else 1
        plans.append((np.minimum(np.bincount(groups), count).sum(), unknowns, groups, count))
    if not any(plan[0] <= _MOST_ROWS_LEFT * columns.rows for plan in plans):
        return loop
    _, unknowns, groups, count = min(plans, key=lambda plan: plan[0])

    table = np.array([columns[each] for each in unknowns]).reshape(len(unknowns), columns.rows).T
    origins, values, weights = _reduce(table, groups, count)
    counter = counter_for(expr(len(origins)))
    # The details of a check, such as the number of the row, are those of the group's first row.
    new: dict[Expr, Expr] = {loop.counter: Buffer.holding(origins)[counter]}
    new |= {each: column_of(columns[each][origins], counter) for each in data}
    checked = substituted(checks, new)
    new |= {each: Buffer.holding(column)[counter] for each, column in zip(unknowns, values.T, strict=True)}
    weight = Buffer.holding(weights)[counter]
    summed = (replace(each, value=weight * substitute(each.value, new)) for each in sums)
    return For((*checked, *summed), counter, expr(len(origins)))
