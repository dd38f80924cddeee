"""A Pratt parser for Stan's expressions."""

import re
from collections.abc import Callable
from typing import TypeVar

from hyla.core.errors import InputError
from hyla.stan.syntax import tree
from hyla.stan.syntax.tokens import Place, Token

Item = TypeVar("Item")
Spanned = TypeVar("Spanned", tree.Expression, tree.Statement)

LARGEST_INT = 2**31 - 1
MOST_NESTING = 100

_LEVELS = ["?", "||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "\\ %/%", "prefix", "^ .^"]
_BINDING = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
# Inside < >, a comparison would swallow the closing sign.
ADDITIVE = _BINDING["<"]
POSTFIX_ONLY = len(_LEVELS)

# Each type, with the numbers of sizes that it may take.
TYPE_SIZES = {
    **dict.fromkeys(["int", "real"], (0,)),
    **dict.fromkeys(["vector", "row_vector", "simplex", "unit_vector", "sum_to_zero_vector"], (1,)),
    **dict.fromkeys(["ordered", "positive_ordered"], (1,)),
    **dict.fromkeys(["cholesky_factor_corr", "corr_matrix", "cov_matrix"], (1,)),
    **dict.fromkeys(["matrix", "sum_to_zero_matrix"], (2,)),
    **dict.fromkeys(["row_stochastic_matrix", "column_stochastic_matrix"], (2,)),
    "cholesky_factor_cov": (1, 2),
}
BRACE_DEPTHS = {"{": 1, "}": -1}
COMPLEX_TYPES = {"complex", "complex_vector", "complex_row_vector", "complex_matrix"}
KEYWORDS = {*TYPE_SIZES, *COMPLEX_TYPES, "array", "tuple", "void", "target"}
KEYWORDS |= {"for", "in", "while", "if", "else", "break", "continue", "return"}
KEYWORDS |= {"print", "reject", "fatal_error", "profile"}
KEYWORDS |= {"functions", "data", "parameters", "transformed", "model", "generated", "quantities"}


class ExpressionParser:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.position = 0
        self.nesting = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def peek(self, ahead: int = 1) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        found = self.token.text == text
        if found:
            self.position += 1
        return found

    def unexpected(self, wanted: str, remedy: str) -> InputError:
        return self.token.place.error(f"Expected {wanted}, but found {self.token}.", remedy)

    def expect(self, text: str, remedy: str) -> None:
        if not self.accept(text):
            # What is missing belongs after the last token, which may be lines before the next.
            raise self.peek(-1).end.error(f"Expected '{text}', but found {self.token}.", remedy)

    def name(self, what: str) -> str:
        if self.token.kind != "name":
            raise self.unexpected(f"the name of {what}", "A name starts with a letter.")
        if self.token.text in KEYWORDS:
            cause = f"'{self.token.text}' is a reserved word, so it cannot name {what}."
            raise self.token.place.error(cause, "Choose another name.")
        return self.take().text

    def listed(self, item: Callable[[], Item], closing: str) -> list[Item]:
        """One or more items with commas between, then the closing bracket."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        self.expect(closing, f"Put a comma between the items, and '{closing}' after the last.")
        return items

    def optionally_listed(self, item: Callable[[], Item], closing: str) -> list[Item]:
        return [] if self.accept(closing) else self.listed(item, closing)

    def descend(self) -> None:
        self.nesting += 1
        if self.nesting > MOST_NESTING:
            cause = f"The program is nested more than {MOST_NESTING} levels deep."
            raise self.token.place.error(cause, "Give names to some of the parts.")

    def spanning(self, node: Spanned, start: Place) -> Spanned:
        end = self.peek(-1).end
        text = start.text[start.offset : min(end.offset, start.offset + 200)]
        node.text = " ".join(text.split()) if start.text is end.text else ""
        return node

    def expression(self, tighter_than: int = 0) -> tree.Expression:
        self.descend()
        start = self.token.place
        left = self.spanning(self._operand(), start)
        while (level := _BINDING.get(self.token.text, 0)) > tighter_than and self.token.kind == "sign":
            sign = self.take()
            if sign.text == "?":
                if_true = self.expression()
                self.expect(":", "The form is: condition ? a : b.")
                left = tree.Conditional(sign.place, left, if_true, self.expression())
            elif sign.text in ("&&", "||"):
                left = tree.Logical(sign.place, sign.text, left, self.expression(level))
            else:
                # Powers group from the right, and all other operators from the left.
                right = self.expression(level - 1 if sign.text.endswith("^") else level)
                left = tree.Call(sign.place, sign.text, [left, right])
            self.spanning(left, start)
        self.nesting -= 1
        return left

    def _operand(self) -> tree.Expression:
        start = self.token
        if start.text in ("-", "+", "!"):
            self.take()
            return tree.Call(start.place, start.text, [self.expression(_BINDING["prefix"])])
        operand = self._primary()
        while True:
            self.spanning(operand, start.place)
            token = self.token
            if self.accept("'"):
                operand = tree.Call(token.place, "'", [operand])
            elif self.accept("["):
                operand = tree.Indexed(operand.place, operand, self.listed(self._index, "]"))
            elif re.fullmatch(r"\.\d+", token.text):
                operand = tree.Projection(self.take().place, operand, int(token.text[1:9]))
            else:
                return operand

    def _index(self) -> tree.Expression | tree.Range:
        place = self.token.place
        lower = None if self.token.text in (":", ",", "]") else self.expression()
        if not self.accept(":") and lower:
            return lower
        return tree.Range(place, lower, None if self.token.text in (",", "]") else self.expression())

    def _primary(self) -> tree.Expression:
        token = self.token
        if token.kind == "number":
            return self._number(self.take())
        reads_target = (token.text, self.peek().text) == ("target", "(")
        if token.kind == "name" and (token.text not in KEYWORDS or reads_target):
            self.take()
            return self._call(token) if self.accept("(") else tree.Name(token.place, token.text)
        if self.accept("{"):
            return tree.Collection(token.place, "{", self.listed(self.expression, "}"))
        if self.accept("["):
            return tree.Collection(token.place, "[", self.optionally_listed(self.expression, "]"))
        if self.accept("("):
            elements = [self.expression()]
            if not self.accept(","):
                self.expect(")", "Close the bracket.")
                return elements[0]
            return tree.Collection(token.place, "(", elements + self.optionally_listed(self.expression, ")"))
        remedies = {"target": "Read the log density so far with target().", "*": "A power is written a ^ b."}
        raise self.unexpected("a value", remedies.get(token.text, "Put a number, a variable or a call here."))

    def _call(self, name: Token) -> tree.Call:
        if self.accept(")"):
            return tree.Call(name.place, name.text, [])
        arguments = [self.expression()]
        has_bar = self.accept("|")
        if (has_bar and self.token.text != ")") or (not has_bar and self.accept(",")):
            arguments += self.listed(self.expression, ")")
        else:
            by_name = self.token.text == "="
            self.expect(")", "Give arguments by position, not by name." if by_name else "Close the bracket.")
        return tree.Call(name.place, name.text, arguments, has_bar)

    def _number(self, token: Token) -> tree.Number:
        if re.fullmatch(r"[\d._eE+-]+i", token.text):
            raise token.place.unsupported("complex numbers")
        try:
            value = float(token.text)
        except ValueError:
            remedy = "Write * for a product; a name cannot start with a digit."
            raise token.place.error(f"'{token.text}' is not a number.", remedy) from None
        if not token.text.replace("_", "").isdigit():
            return tree.Number(token.place, value)
        if value > (LARGEST_INT + 1 if self.peek(-2).text == "-" else LARGEST_INT):
            raise token.place.error(f"An integer can be at most {LARGEST_INT}.", "Add .0 to make it a real.")
        return tree.Number(token.place, int(value))
