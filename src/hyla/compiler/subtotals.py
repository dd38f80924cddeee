"""Add straight to a total what the program first gathers in a subtotal.

After `s = 0; for i: s += f(i); total += s` has become `for i: total += f(i)`, the loop's adjoint is known
before it runs, so it is differentiated in one pass.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from hyla.compiler.expression import Buffer, Expr, Var, expr, terms_of
from hyla.compiler.statements import Add, Assignment, Body, Declare, Set, Statement, expressions_of, walk


def _redirected(body: Body, subtotal: Expr, total: Expr, sign: int) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, Assignment) and statement.place is subtotal:
            yield Add(total, sign * statement.value)
        elif subtotal in statement.writes:
            yield statement.with_bodies(lambda inner: _redirected(inner, subtotal, total, sign))
        else:
            yield statement


def _is_gathered_in(before: list[Statement], subtotal: Expr) -> bool:
    """Whether these statements declare it, set it once and for all, and then only add to it."""
    writers = [statement for statement in before if subtotal in statement.writes]
    if len(writers) < 2 or not (isinstance(writers[0], Declare) and isinstance(writers[1], Set)):
        return False
    return all(isinstance(each, Add) for each in walk(writers[2:]) if subtotal in each.written)


def _merged(body: Body, totals: Collection[Expr], readers: Counter[Expr | Buffer]) -> Body:
    before, after = list(body), []
    while before:
        statement = before.pop()
        if isinstance(statement, Add) and statement.place in totals:
            terms, rest = list(terms_of(statement.value)), []
            for term in terms:
                part, sign = (term.args[0], -1) if term.op == "negate" else (term, 1)
                uses = sum(part in each.reads for each in terms) if isinstance(part, Var) else 0
                is_read_once = uses == 1 and readers[part] == 1
                if is_read_once and _is_gathered_in(before, part):
                    before = list(_redirected(tuple(before), part, statement.place, sign))
                else:
                    rest.append(term)
            if len(rest) < len(terms):
                statement = Add(statement.place, sum(rest, expr(0.0)))
            if statement.value is expr(0.0):
                continue
        after.append(statement.with_bodies(lambda inner: _merged(inner, totals, readers)))
    return tuple(reversed(after))


def merge_subtotals(body: Body, totals: Collection[Expr]) -> Body:
    expressions = expressions_of(walk(body))
    return _merged(body, totals, Counter(storage for each in expressions for storage in each.reads))
