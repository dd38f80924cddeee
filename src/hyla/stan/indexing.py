"""Parts of a value, with every index checked. A check that the sizes and loops already prove is left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hyla.compiler.expression import Expr
from hyla.stan.context import NUMBER, Context
from hyla.stan.values import Label, Value

_REMEDY = "Indices start at 1. Check the loop's limits, and the values of any index that is data."


@dataclass(frozen=True)
class Span:
    """Several positions along one extent; `at` gives each, counting from 0."""

    count: Expr
    at: Callable[[Expr], Expr]


def whole(extent: Expr) -> Span:
    return Span(extent, lambda i: i)


def check_index(context: Context, index: Expr, extent: Expr, name: str) -> None:
    cause = f"The index {NUMBER} is out of range for {name}, whose size there is {NUMBER}."
    context.fail_unless((index >= 1) & (index <= extent), cause, _REMEDY, index, extent)


def checked_span(context: Context, first: Expr, count: Expr, extent: Expr, name: str) -> Span:
    last = first + count - 1
    cause = f"The range {NUMBER}:{NUMBER} is out of range for {name}, whose size there is {NUMBER}."
    fits = (count <= 0) | ((first >= 1) & (first <= extent) & (count <= extent - first + 1))
    context.fail_unless(fits, cause, _REMEDY, first, last, extent)
    return Span(count, lambda i: i + (first - 1))


def checked_list(context: Context, indices: Value, extent: Expr, name: str) -> Span:
    with context.code.loop(indices.shape[0]) as i:
        index = indices.at(i)
        cause = f"Element {NUMBER} of {indices.label.name} is {NUMBER}, but {name} has size {NUMBER} there."
        context.fail_unless((index >= 1) & (index <= extent), cause, _REMEDY, i + 1, index, extent)
    return Span(indices.shape[0], lambda i: indices.at(i) - 1)


def view(value: Value, selections: Sequence[Expr | Span]) -> Value:
    """A position drops its extent; a span keeps it. Extents beyond the selections stay whole."""
    spans = [each for each in selections if isinstance(each, Span)]
    positions = [each for each in selections if isinstance(each, Expr)]

    def at(*index: Expr) -> Expr:
        rest = iter(index)
        own = [each.at(next(rest)) if isinstance(each, Span) else each for each in selections]
        return value.at(*own, *rest)

    return Value(
        value.type.indexed([isinstance(each, Span) for each in selections]),
        (*(span.count for span in spans), *value.shape[len(selections) :]),
        at,
        tuple(view(part, selections) for part in value.parts),
        value.is_autodiff,
        Label("") if spans else value.element(*positions).label,
    )
