"""The grammar of JAGS 4, and the little that WinBUGS adds to it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from hyla.core.errors import InputError, suggest
from hyla.jags.syntax.tree import (
    Application,
    Chain,
    Expression,
    Limits,
    Loop,
    Number,
    Program,
    Relation,
    Variable,
)
from hyla.stan.syntax.tokens import Place, Token

MOST_PROGRAM_BYTES, MOST_NESTING, MOST_RELATIONS = 10**6, 40, 5000

_PATTERNS = {
    "space": r"\s+|\#[^\n]*|/\*.*?\*/",
    "number": r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?(?![\w.])",
    "name": r"[^\W\d_][\w.]*",
    "sign": r"<-|[<>=!]=|&&|\|\||\*\*|%[^%\s]*%|(?!/\*)[-+*/^!<>=:;,~(){}\[\]]",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()), re.DOTALL)

# The operators, from those that bind least. `!` comes after `&&`, and a minus sign after `:`.
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEVELS = [("||",), ("&&",), _COMPARISONS, ("+", "-"), ("*", "/"), ("%*%",), (":",)]
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
_CLOSING = {"(": ")", "[": "]"}

_Item = TypeVar("_Item")


def _stray(place: Place) -> InputError:
    if place.text[place.offset].isdigit():
        return place.error(
            "This is not a number, and a name must start with a letter.", "Write 2 * x for 2x."
        )
    remedies = {"&": "'And' is written &&.", "|": "'Or' is written ||."}
    remedies |= dict.fromkeys("\"'", "Save only the model, without the R code around it.")
    return place.stray("BUGS", remedies, "- * and ~")


def _tokens(text: str, file: str | None) -> Iterator[Token]:
    offset = 0
    while offset < len(text):
        if not (found := _TOKEN.match(text, offset)):
            raise _stray(Place(text, file, offset))
        if found.lastgroup != "space":
            yield Token(found.lastgroup or "", found[0], Place(text, file, offset))
        offset = found.end()
    while True:
        yield Token("end", "", Place(text, file, len(text.rstrip())))


class _Parser:
    def __init__(self, text: str, file: str | None) -> None:
        self._text, self._tokens, self._depth, self._end = text, _tokens(text, file), 0, 0
        self.token, self._next = next(self._tokens), next(self._tokens)
        self._relations = 0

    def take(self) -> Token:
        taken, self.token, self._next = self.token, self._next, next(self._tokens)
        self._end = taken.end.offset
        return taken

    def accept(self, *texts: str) -> bool:
        return self.token.text in texts and bool(self.take())

    def unexpected(self, wanted: str, remedy: str = "Check the brackets and the commas.") -> InputError:
        return self.token.place.error(f"Expected {wanted}, but found {self.token}.", remedy)

    def expect(self, text: str, remedy: str = "Check the brackets and the commas.") -> None:
        if not self.accept(text):
            raise self.unexpected(f"'{text}'", remedy)

    def name(self, wanted: str = "a name") -> str:
        if self.token.kind != "name":
            raise self.unexpected(wanted)
        return self.take().text

    def _since(self, place: Place) -> tuple[Place, str]:
        """The place, and the text from there on, in one line and without comments."""
        return place, " ".join(re.sub(_PATTERNS["space"], " ", self._text[place.offset : self._end]).split())

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MOST_NESTING:
            cause = f"Loops and brackets are nested more than {MOST_NESTING} deep."
            raise self.token.place.error(cause, "Give names to the inner parts.")
        yield
        self._depth -= 1

    def _listed(self, item: Callable[[], _Item]) -> tuple[_Item, ...]:
        closing = _CLOSING[self.take().text]
        items = [] if closing == ")" == self.token.text else [item()]
        while self.accept(","):
            items.append(item())
        self.expect(closing)
        return tuple(items)

    def _optional(self) -> Expression | None:
        return None if self.token.text in (",", "]", ")") else self.expression()

    def variable(self) -> Variable:
        place, name = self.token.place, self.name()
        indices = self._listed(self._optional) if self.token.text == "[" else ()
        return Variable(*self._since(place), name, indices)

    def application(self) -> Application:
        place, name = self.token.place, self.name("a distribution")
        if self.token.text != "(":
            raise self.unexpected("'('", "Write a distribution with its parameters, as in dnorm(0, 1).")
        arguments = self._listed(self.expression)
        return Application(*self._since(place), name, arguments)

    def _primary(self) -> Expression:
        place = self.token.place
        if self.token.kind == "number":
            value = float(self.take().text)
            return Number(*self._since(place), value)
        if self.token.kind == "name":
            return self.application() if self._next.text == "(" else self.variable()
        if not self.accept("("):
            raise self.unexpected("a number, a name or '('")
        inner = self.expression()
        self.expect(")")
        return inner

    def _operand(self) -> Expression:
        place = self.token.place
        with self._nested():
            if self.accept("+"):
                return self._operand()
            if self.token.text in ("-", "!"):
                sign = self.take().text
                operand = self._operand() if sign == "-" else self.expression(_PRECEDENCE["<"])
                return Application(*self._since(place), "negate" if sign == "-" else sign, (operand,))
            base = self._primary()
            if not self.accept("^", "**"):
                return base
            exponent = self._operand()
            return Application(*self._since(place), "pow", (base, exponent))

    def expression(self, lowest: int = 0) -> Expression:
        place, found = self.token.place, self._operand()
        while (level := _PRECEDENCE.get(self.token.text, -1)) >= lowest:
            operators, operands = list[str](), [found]
            while self.token.text in _LEVELS[level]:
                if operators and operators[0] in _COMPARISONS:
                    raise self.token.place.error("Comparisons cannot be chained.", "Join them with &&.")
                operators.append(self.take().text)
                operands.append(self.expression(level + 1))
            found = Chain(*self._since(place), tuple(operators), tuple(operands))
        if self.token.text.startswith("%") and self.token.text not in _PRECEDENCE:
            remedy = "For a remainder, write x - y * trunc(x / y)."
            raise self.token.place.error(f"BUGS has no operator {self.token.text}.", remedy)
        return found

    def _limits(self) -> Limits | None:
        if self.token.text not in ("T", "I") or self._next.text != "(":
            return None
        token = self.take()
        ends = self._listed(self._optional)
        if len(ends) != 2:
            raise token.place.error(
                f"{token.text}() needs a comma.", f"Write {token.text}(0, ), for example."
            )
        return Limits(ends[0], ends[1], truncates=token.text == "T")

    def _left_side(self) -> tuple[Variable, str]:
        if self.token.kind != "name":
            raise self.unexpected("a statement", "Check that each { has its }.")
        if self._next.text != "(":
            return self.variable(), ""
        link = self.take()
        if link.text in ("if", "while"):
            raise link.place.error(f"BUGS has no '{link.text}'.", "Use ifelse(), step() or equals().")
        if link.text not in _INVERSE_LINKS:
            remedy = suggest(link.text, _INVERSE_LINKS, f"The links are {', '.join(_INVERSE_LINKS)}.")
            raise link.place.error(f"'{link.text}' cannot stand on the left of a statement.", remedy)
        self.expect("(")
        left = self.variable()
        self.expect(")")
        return left, link.text

    def _relation(self, loops: tuple[Loop, ...]) -> Relation:
        place, self._relations = self.token.place, self._relations + 1
        if self._relations > MOST_RELATIONS:
            raise place.error(f"The program has more than {MOST_RELATIONS:,} statements.", "Use loops.")
        left, link = self._left_side()
        if self.accept("~"):
            if link:
                remedy = f"Write {link}({left.text}) <- x, and give x the distribution."
                raise place.error("A link cannot stand on the left of ~.", remedy)
            distribution, limits = self.application(), self._limits()
            return Relation(*self._since(place), loops, left, distribution, True, limits)
        if not self.accept("<-", "="):
            raise self.unexpected("'~' or '<-'", "A statement is x ~ distribution(...), or x <- value.")
        right = self.expression()
        right = Application(right.place, right.text, _INVERSE_LINKS[link], (right,)) if link else right
        return Relation(*self._since(place), loops, left, right, False)

    def _statement(self, loops: tuple[Loop, ...]) -> Iterator[Relation]:
        with self._nested():
            if self.token.text == "{":
                yield from self.block(loops)
            elif self._next.text == "(" and self.accept("for"):
                self.expect("(")
                counter = self.name()
                self.expect("in", "Write for (i in 1:N).")
                loop = Loop(counter, self.expression())
                self.expect(")")
                yield from self._statement((*loops, loop))
            elif not self.accept(";"):
                yield self._relation(loops)

    def block(self, loops: tuple[Loop, ...] = ()) -> tuple[Relation, ...]:
        opening, relations = self.token.place, list[Relation]()
        self.expect("{", "A program is written model { ... }.")
        while not self.accept("}"):
            if self.token.kind == "end":
                raise opening.error("This { is never closed.", "Check that each { has its }.")
            relations += self._statement(loops)
        return tuple(relations)

    def program(self) -> Program:
        declarations = list[Variable]()
        while self.accept("var") or (declarations and self.accept(",")):
            declarations.append(self.variable())
            self.accept(";")
        data = self.block() if self.accept("data") else ()
        self.expect("model", "A program is written model { ... }. Save it without any R code around it.")
        if self.token.kind == "name":  # WinBUGS lets a model have a name.
            self.take()
        self.accept(";")
        model = self.block()
        while self.accept(";"):
            pass
        if self.token.kind != "end":
            is_data = self.token.text == "list"
            remedy = (
                "Put data and starts in files of their own." if is_data else "Check that each } has its {."
            )
            raise self.unexpected("the end of the program", remedy)
        return Program(self._text, tuple(declarations), data, model)


def parse(text: str, file: str | None = None) -> Program:
    return _Parser(text, file).program()


def parse_variable(text: str) -> Variable:
    parser = _Parser(text, None)
    found = parser.variable()
    if parser.token.kind != "end":
        raise parser.unexpected("the end of the name")
    return found
