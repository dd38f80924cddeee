"""`reject`, `fatal_error` and `print`."""

from collections.abc import Sequence

from hyla.compiler.expression import FALSE, Expr, expr, value_of
from hyla.compiler.llvm_program import MOST_DETAILS
from hyla.stan.context import NUMBER, Context
from hyla.stan.values import Value

_MOST_ELEMENTS_SHOWN = 6


def _template(value: Value, numbers: list[Expr]) -> str:
    """A failure can report only a few numbers, so a large container is named and not shown."""
    if value.parts and not value.shape:
        return f"({', '.join(_template(part, numbers) for part in value.parts)})"
    size = value_of(value.size)
    if size is None or size > min(_MOST_ELEMENTS_SHOWN, MOST_DETAILS - len(numbers)):
        return f"<{value.label.name or 'values'}>"
    if value.shape:
        return f"[{', '.join(_template(value.element(i), numbers) for i in range(value_of(value.shape[0])))}]"
    numbers.append(expr(value.scalar))
    return NUMBER


def lower_message(context: Context, kind: str, parts: Sequence[str | Value]) -> None:
    if kind == "print":
        raise context.place.unsupported("print", "Make the value a generated quantity.")
    numbers: list[Expr] = []
    text = "".join(
        part.replace(NUMBER, "") if isinstance(part, str) else _template(part, numbers) for part in parts
    )
    remedy = "The message is the program's own; check the data and the parameters' bounds."
    if kind == "reject":
        context.reject_unless(FALSE, f"The program rejects its values: {text}", *numbers, remedy=remedy)
    else:
        context.fail_unless(FALSE, f"The program stops with a fatal error: {text}", remedy, *numbers)
