"""The part of R's expressions in which formulas, families and priors are written. Nothing is executed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from hyla.core.errors import InputError
from hyla.formats.cells import tidy


@dataclass(frozen=True)
class Name:
    text: str

    def __str__(self) -> str:
        return self.text if re.fullmatch(_NAME, self.text) else f"`{self.text}`"


@dataclass(frozen=True)
class Number:
    value: float

    def __str__(self) -> str:
        return number_text(self.value)


@dataclass(frozen=True)
class Text:
    value: str

    def __str__(self) -> str:
        return f'"{self.value}"'


@dataclass(frozen=True)
class Call:
    """Operators and brackets are calls too, as in R. A run of `+` is one call, so that it does not nest."""

    function: str
    arguments: tuple["Node", ...]
    named: tuple[tuple[str, "Node"], ...] = ()

    def __str__(self) -> str:
        parts = [*map(str, self.arguments), *(f"{name} = {value}" for name, value in self.named)]
        if self.function == "(":
            return f"({parts[0]})"
        if self.function in _PREFIX and len(parts) == 1:
            return self.function + parts[0]
        if self.function in _INFIX:
            return (self.function if self.function in ":^/" else f" {self.function} ").join(parts)
        return f"{self.function}({', '.join(parts)})"

    def bind(self, *parameters: str, required: int = 1) -> dict[str, "Node"]:
        """Arguments by parameter: those with names first, then the rest in order, as in R."""
        usage = f"Write {self.function}({', '.join(parameters)})."
        bound = dict(self.named)
        for name in bound:
            if name not in parameters:
                raise InputError(f"Hyla's {self.function}() has no argument '{name}'.", usage)
        free = [name for name in parameters if name not in bound]
        if len(self.arguments) > len(free) or len(bound) < len(self.named):
            raise InputError(f"{self} has too many arguments.", usage)
        bound |= zip(free, self.arguments, strict=False)
        for name in parameters[:required]:
            if name not in bound:
                raise InputError(f"{self} lacks its argument '{name}'.", usage)
        return bound

    def settings(self, *names: str) -> dict[str, "Node"]:
        """The named arguments of a function that takes any number of others."""
        for name, _ in self.named:
            if name not in names:
                remedy = f"By name, it takes {listed(names)}."
                raise InputError(f"Hyla's {self.function}() has no argument '{name}'.", remedy)
        return stated(Call(self.function, (), self.named).bind(*names, required=0))


Node: TypeAlias = Name | Number | Text | Call

_RANKS = ["~", "| ||", "& &&", "!", "== != < > <= >=", "+ -", "* /", "%in% %% %/%", ":", "sign", "^"]
_POWER = {operator: power for power, rank in enumerate(_RANKS, 1) for operator in rank.split()}
_PREFIX = {"~": _POWER["~"], "!": _POWER["!"], "-": _POWER["sign"], "+": _POWER["sign"]}
_INFIX = {operator: power for operator, power in _POWER.items() if operator not in ("!", "sign")}
_DEEPEST = 60  # This keeps every walk of an expression within Python's limit on recursion.

_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<blank>\s+|\#[^\n]*|[A-Za-z][\w.]*::)
      |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?
      |(?P<name>{_NAME})|`(?P<quoted>[^`]+)`
      |(?P<text>"[^"]*"|'[^']*'|\u201c[^\u201d]*\u201d|\u2018[^\u2019]*\u2019)
      |(?P<mark>%in%|%/%|%%|\|\||&&|[=!<>]=|\*\*|[-+*/^:~|&!<>=(),\u2212\u223c])""",
    re.VERBOSE,
)
# R reads ** as ^, and text that is copied from typeset slides has other signs for - and ~.
_SAME = {"**": "^", "\u2212": "-", "\u223c": "~"}
_HINTS = {
    "$": "Name a column by itself, without its table.",
    "[": "Put a name that has brackets or blanks in `backquotes`.",
    **dict.fromkeys("`\"'", "Close the quotation."),
}
_MISPLACED = {
    ("formula", "="): "Write the response, a ~ and the predictors.",
    ("formula", ","): "Put several formulas in bf().",
    ("prior", ","): "Put several priors in c().",
}


def number_text(value: float) -> str:
    return f"{value + 0.0:.15g}".replace("inf", "Inf")


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str, what: str) -> None:
        self.text, self.what = text, what
        self.tokens = [*self._tokens(), _Token("end", "", len(text))][::-1]

    def _error(self, start: int, cause: str, remedy: str) -> InputError:
        first = self.text.rfind("\n", 0, start) + 1
        line = self.text[first:].partition("\n")[0]
        left = max(start - first - 70, 0)
        excerpt = f"    {line[left : left + 100]}\n    {' ' * (start - first - left)}^"
        return InputError(f"In the {self.what}, {cause}.", remedy, excerpt=excerpt)

    def _tokens(self) -> Iterator[_Token]:
        start = 0
        while start < len(self.text):
            match = _TOKEN.match(self.text, start)
            if not match or not match.lastgroup:
                odd = self.text[start]
                remedy = _HINTS.get(odd, "Put a name that has such a character in `backquotes`.")
                raise self._error(start, f"{odd} cannot stand here", remedy)
            if match.lastgroup != "blank":
                yield _Token(match.lastgroup, match[match.lastgroup], start)
            start = match.end()

    def _mark(self, ahead: int = 0) -> str:
        token = self.tokens[max(-1 - ahead, -len(self.tokens))]
        return _SAME.get(token.text, token.text) if token.kind == "mark" else ""

    def expect(self, mark: str) -> None:
        kind, text, start = self.tokens[-1]
        if self._mark() == mark and (mark or kind == "end"):
            self.tokens.pop()
        elif kind == "end":
            raise self._error(start, "a bracket is not closed", "Add a ).")
        elif kind == "mark":
            hint = _MISPLACED.get((self.what, text), "Check the brackets, and give only what follows any =.")
            raise self._error(start, f"{text} was not expected", hint)
        else:
            remedy = "Join terms with +, and put a name that has blanks in `backquotes`."
            raise self._error(start, f"an operator is missing before '{text}'", remedy)

    def expression(self, weaker: int = 0, depth: int = 0) -> Node:
        left = self._operand(depth)
        while _INFIX.get(operator := self._mark(), 0) > weaker:
            start = self.tokens.pop().start
            if isinstance(left, Call) and _INFIX.get(left.function) == _INFIX[operator] == _INFIX["<"]:
                raise self._error(start, "comparisons are chained", "For 0 < x < 4, write abs(x - 2) < 2.")
            # Only ^ groups to the right.
            right = self.expression(_POWER["sign" if operator == "^" else operator], depth + 1)
            if operator == "+" and isinstance(left, Call) and left.function == "+" and left.arguments[1:]:
                left = Call("+", (*left.arguments, right))
            else:
                left, depth = Call(operator, (left, right)), depth + 1
        return left

    def _operand(self, depth: int) -> Node:
        mark, (kind, text, start) = self._mark(), self.tokens.pop()
        if depth > _DEEPEST:
            raise self._error(start, f"operations nest more than {_DEEPEST} deep", "Simplify it.")
        if mark in _PREFIX:
            return Call(mark, (self.expression(_PREFIX[mark], depth + 1),))
        if mark == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return Call("(", (inner,))
        if kind == "number":
            return Number(float(text))
        if kind == "text":
            return Text(tidy(text[1:-1]))
        if kind == "name" and self._mark() == "(":
            return self._call(text, depth + 1)
        if kind in ("name", "quoted"):
            return Name(tidy(text))
        raise self._error(start, "a name or a number is missing", "Add it, or delete the operator.")

    def _call(self, function: str, depth: int) -> Call:
        self.tokens.pop()
        arguments: list[Node] = []
        named: list[tuple[str, Node]] = []
        while self._mark() != ")":
            if self.tokens[-1].kind in ("name", "quoted") and self._mark(1) == "=":
                name, _ = self.tokens.pop().text, self.tokens.pop()
                named.append((name, self.expression(0, depth)))
            else:
                arguments.append(self.expression(0, depth))
            if self._mark() != ",":
                break
            self.tokens.pop()
        self.expect(")")
        return Call(function, tuple(arguments), tuple(named))


def parse(text: str, what: str) -> Node:
    """`what` names the text in messages: formula, family, prior or hypothesis."""
    if not isinstance(text, str):
        raise InputError(f"The {what} is a {type(text).__name__}.", "Give it as text, in quotes.")
    parser = _Parser("\n".join(map(tidy, text.strip().splitlines())), what)
    node = parser.expression()
    parser.expect("")
    return node


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def operands(node: Node, *operators: str) -> list[Node]:
    """The leaves under any nesting of these operators."""
    if isinstance(node, Call) and node.function in operators and not node.named:
        return [leaf for each in node.arguments for leaf in operands(each, *operators)]
    return [node]


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for each in (*node.arguments, *(value for _, value in node.named)):
            yield from walk(each)


def word(node: Node) -> str:
    """brms takes `class = b` and `class = "b"` alike."""
    return node.value if isinstance(node, Text) else node.text if isinstance(node, Name) else str(node)


def stated(bound: dict[str, Node]) -> dict[str, Node]:
    """The arguments without those that are NA or NULL, by which R leaves one out."""
    return {name: node for name, node in bound.items() if node not in (Name("NA"), Name("NULL"))}


def flag(node: Node | None, default: bool) -> bool:
    if node is not None and word(node) not in ("TRUE", "T", "FALSE", "F"):
        raise InputError(f"{node} is neither TRUE nor FALSE.", "Write one of those.")
    return default if node is None else word(node).startswith("T")


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
