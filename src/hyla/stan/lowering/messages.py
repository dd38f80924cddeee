"""`print`, `reject` and `fatal_error`."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from hyla.compiler.builder import Builder
from hyla.compiler.expression import FALSE, Expr, Operand, real, value_of
from hyla.compiler.layout import MOST_DETAILS
from hyla.compiler.statements import Notify
from hyla.core.terminal import escaped, ignoring_closed_pipe
from hyla.stan.context import NUMBER, Context, filled, named
from hyla.stan.values import Value

_MOST_ELEMENTS_SHOWN = 6
_LINE = threading.local()


@dataclass(frozen=True)
class _Piece:
    """A piece of a printed line. Lines are written whole, so that those of different chains do not mix."""

    template: str

    def __call__(self, number: float) -> None:
        pieces = vars(_LINE).setdefault("pieces", [])
        pieces.append(filled(self.template, [number]))
        if self.template.endswith("\n"):
            with ignoring_closed_pipe(sys.stderr):
                sys.stderr.write(escaped("".join(pieces)))
            pieces.clear()


def _print(code: Builder, part: str | Value) -> None:
    def put(template: str, number: Operand = 0) -> None:
        code.emit(Notify(real(number), _Piece(template)))

    if isinstance(part, str):
        put(part)
    elif part.shape:
        put("[")
        with code.loop(part.shape[0]) as i:
            with code.when(i > 0):
                put(",")
            _print(code, part.element(i))
        put("]")
    elif part.parts:
        for number, each in enumerate(part.parts):
            put("," if number else "(")
            _print(code, each)
        put(")")
    else:
        put(NUMBER, part.scalar)


def _template(value: Value, numbers: list[Expr], most_elements: int) -> str:
    """A failure can report only a few numbers, so a larger container is named and not shown."""
    if value.parts and not value.shape:
        return f"({','.join(_template(part, numbers, most_elements) for part in value.parts)})"
    size = value_of(value.size)
    if size is None or len(numbers) + size > MOST_DETAILS or (value.shape and size > most_elements):
        name, indices = named(value.label)
        numbers += indices
        return name
    if value.shape:
        rows = map(value.element, range(value_of(value.shape[0])))
        elements = (_template(row, numbers, most_elements) for row in rows)
        return f"[{','.join(elements)}]"
    numbers.append(value.scalar)
    return NUMBER


def lower_message(
    context: Context, kind: str, parts: Sequence[str | Value], library_call: Context | None
) -> None:
    parts = [part.replace(NUMBER, "") if isinstance(part, str) else part for part in parts]
    if kind == "print":
        for part in (*parts, "\n"):
            _print(context.code, part)
        return
    numbers: list[Expr] = []
    most_elements = -1 if library_call else _MOST_ELEMENTS_SHOWN
    text = "".join(
        part if isinstance(part, str) else _template(part, numbers, most_elements) for part in parts
    )
    if library_call:
        cause = f"In {library_call.name}, {text}." if library_call.name else f"{text}."
        remedy = "Check the data, and the types and bounds that are declared."
    else:
        action = "rejects its values" if kind == "reject" else "stops with a fatal error"
        cause = f"The program {action}: {text}"
        remedy = "The message is the program's own; check the data and the parameters' bounds."
    if kind == "reject":
        context.reject_unless(FALSE, cause, *numbers, remedy=remedy)
    else:
        context.fail_unless(FALSE, cause, remedy, *numbers)
