"""A parser for Stan's blocks, declarations and statements. It also takes the forms of older versions."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hyla.core.errors import suggest
from hyla.formats.text import read_text
from hyla.stan.syntax import tree
from hyla.stan.syntax.expressions import (
    ADDITIVE,
    BRACE_DEPTHS,
    COMPLEX_TYPES,
    MOST_NESTING,
    POSTFIX_ONLY,
    TYPE_SIZES,
    ExpressionParser,
    Item,
)
from hyla.stan.syntax.tokens import Place, Token, tokenise
from hyla.stan.types import VOID, Type

MOST_INCLUDES = 200
MOST_PROGRAM_BYTES = 5 * 10**6

_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", ".*=", "./=")
_BOUNDED = ("int", "real", "vector", "row_vector", "matrix")
_BOUND_PAIRS = ({"lower", "upper"}, {"offset", "multiplier"})
_TYPE_WORDS = {*TYPE_SIZES, *COMPLEX_TYPES, "array", "tuple"}
_SEMICOLON = "End each statement with a semicolon."


class _Parser(ExpressionParser):
    def __init__(self, text: str, file: str | None, may_include: bool) -> None:
        self._may_include = may_include
        self.result = tree.Program({}, "", {})
        self._main, self._included, self._size = file, 0, len(text)
        # An older program may have a variable named jacobian; `jacobian +=` then adds to that.
        self._is_jacobian_declared = False
        end = Token("end", "", Place(text, file, len(text.rstrip())))
        self._pieces: list[str] = []
        super().__init__([*self._tokens(text, file), end])
        self.result.text = "".join(self._pieces)

    def _older(self, form: str, place: Place) -> None:
        self.result.older_syntax.setdefault(form, place)

    def _new_name(self, what: str) -> str:
        self._is_jacobian_declared |= self.token.text == "jacobian"
        return self.name(what)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer = self._is_jacobian_declared
        yield
        self._is_jacobian_declared = outer

    def _tokens(self, text: str, file: str | None) -> Iterator[Token]:
        copied = 0
        for token in tokenise(text, file):
            if token.kind == "old_comment":
                self._older("# comments", token.place)
            elif token.kind == "include":
                self._pieces.append(text[copied : token.place.offset])
                copied = token.end.offset
                yield from self._tokens(*self._include(token))
            else:
                yield token
        self._pieces.append(text[copied:])

    def _include(self, token: Token) -> tuple[str, str]:
        if not self._may_include:
            remedy = "Hyla stores a program with its includes written in. Copy the whole run folder again."
            raise token.place.error("A stored or generated program cannot include a file.", remedy)
        name = token.text.removeprefix("#include").split("//")[0].split("/*")[0].strip().strip("\"<>'")
        self._included += 1
        if self._included > MOST_INCLUDES:
            cause = f"The program includes more than {MOST_INCLUDES} files."
            raise token.place.error(cause, "Check that no file includes itself.")
        # As in CmdStan, names are relative to the main program; the including file's folder is tried next.
        places = (Path(file or "program").parent / name for file in (self._main, token.place.file))
        path = next(filter(os.path.isfile, places), None)
        if path is None:
            raise token.place.error(f"There is no file '{name}' to include.", "Put it beside the program.")
        text = read_text(path, MOST_PROGRAM_BYTES)
        self._size += len(text)
        if self._size > MOST_PROGRAM_BYTES:
            cause = f"With what it includes, the program is larger than {MOST_PROGRAM_BYTES // 10**6} MB."
            raise token.place.error(cause, "Check that no file includes itself, and give long lists as data.")
        return text, str(path)

    def program(self) -> tree.Program:
        blocks = self.result.blocks
        order = f"The blocks, each optional, are: {', '.join(tree.BLOCKS)}."
        while self.token.kind != "end":
            first = self.token
            words = 2 if first.text in ("transformed", "generated") else 1
            name = " ".join(self.peek(ahead).text for ahead in range(words))
            if name not in tree.BLOCKS:
                remedy = "Remove it, or add its '{'." if name == "}" else suggest(name, tree.BLOCKS, order)
                raise first.place.error(f"Expected a block, but found '{name}'.", remedy)
            if blocks and tree.BLOCKS.index(name) <= tree.BLOCKS.index(last := list(blocks)[-1]):
                raise first.place.error(f"The {name} block cannot follow the {last} block.", order)
            self.position += words
            blocks[name] = self._braces(is_functions=name == "functions")
        return self.result

    def _braces(self, is_functions: bool = False) -> tree.Block:
        block = tree.Block(self.token.place, [])
        self.expect("{", "Put the block's contents between { and }.")
        while not self.accept("}"):
            starts_block = any(name.startswith(self.token.text + " ") for name in tree.BLOCKS)
            starts_block |= self.token.text in tree.BLOCKS and self.peek().text == "{"
            if self.token.kind == "end" or starts_block:
                raise self.unexpected("'}'", f"Close the '{{' of line {block.place.line}.")
            if is_functions:
                with self._scope():
                    block.statements.append(self._function())
            elif self.token.text in _TYPE_WORDS:
                block.statements += self._declarations()
            else:
                block.statements.append(self._statement())
        return block

    def _function(self) -> tree.Function:
        returns = VOID if self.accept("void") else self._unsized_type()
        place, name = self.token.place, self.name("a function")
        self.expect("(", "List the function's arguments in brackets.")
        arguments = self.optionally_listed(self._argument, ")")
        return tree.Function(place, name, returns, arguments, None if self.accept(";") else self._statement())

    def _argument(self) -> tree.Symbol:
        is_data, declared = self.accept("data"), self._unsized_type()
        name = self._new_name("an argument")
        return tree.Symbol(name, declared, "argument", is_data or not declared.has_reals)

    def _unsized_dims(self) -> int:
        self.expect("[", "An array argument looks like array[,] real x.")
        dims = 1
        while self.accept(","):
            dims += 1
        self.expect("]", "The types of a function's arguments and result have no sizes.")
        return dims

    def _unsized_type(self) -> Type:
        dims, token = self._unsized_dims() if self.accept("array") else 0, self.token
        if self.accept("tuple"):
            return Type("tuple", dims, tuple(self._tuple_parts(self._unsized_type)))
        if token.text in COMPLEX_TYPES:
            raise token.place.unsupported("complex numbers")
        if token.text not in _BOUNDED:
            remedy = f"A function takes and returns {', '.join(_BOUNDED)}, arrays or tuples."
            raise self.unexpected("a type", remedy)
        self.take()
        if not dims and self.token.text == "[":
            dims = self._unsized_dims()
            self._older("array types such as real[]", token.place)
        return Type(token.text, dims)

    def _tuple_parts(self, part: Callable[[], Item]) -> list[Item]:
        self.expect("(", "A tuple looks like tuple(real, int).")
        self.descend()
        first = part()
        self.expect(",", "A tuple has a comma after its first type.")
        parts = [first, *self.optionally_listed(part, ")")]
        self.nesting -= 1
        return parts

    def _sizes(self, example: str) -> list[tree.Expression]:
        self.expect("[", f"Give the sizes, as in {example}.")
        return self.listed(self.expression, "]")

    def _bounds(self, name: str) -> dict[str, tree.Expression]:
        bounds: dict[str, tree.Expression] = {}
        if name not in _BOUNDED or not self.accept("<"):
            return bounds
        pairs = _BOUND_PAIRS[: 1 if name == "int" else 2]
        while not bounds or self.accept(","):
            word = self.token.text
            if word in bounds or not any({*bounds, word} <= pair for pair in pairs):
                remedy = "Give lower and upper, or for reals offset and multiplier, each at most once."
                raise self.unexpected("a bound", remedy)
            self.take()
            self.expect("=", "A bound looks like <lower=0>.")
            bounds[word] = self.expression(ADDITIVE)
        self.expect(">", "Bounds look like <lower=0, upper=1>.")
        return bounds

    def _sized_type(self) -> tree.SizedType:
        place = self.token.place
        dims = self._sizes("array[N] real y") if self.accept("array") else []
        name = self.token.text
        if self.accept("tuple"):
            return tree.SizedType(place, name, dims, [], {}, self._tuple_parts(self._sized_type))
        if name in COMPLEX_TYPES:
            raise self.token.place.unsupported("complex numbers")
        if name not in TYPE_SIZES:
            remedy = suggest(name, TYPE_SIZES, "A declaration looks like array[N] real y.")
            raise self.unexpected("a type", remedy)
        self.take()
        bounds, counts = self._bounds(name), TYPE_SIZES[name]
        example = f"{name}[{', '.join('MN'[-counts[0] :])}]"
        sizes = self._sizes(example) if counts[0] else []
        if len(sizes) not in counts:
            raise place.error(f"The type {name} cannot have {len(sizes)} sizes.", f"It looks like {example}.")
        if self.token.text in ("<", "["):
            remedy = "The order is: array[N] real<lower=0> y, or vector<lower=0>[N] y."
            raise self.unexpected("the name of a variable", remedy)
        return tree.SizedType(place, name, dims, sizes, bounds, [])

    def _declarations(self) -> list[tree.Statement]:
        start, sized = self.token.place, self._sized_type()
        declarations: list[tree.Statement] = []
        while not declarations or self.accept(","):
            place, name, own = self.token.place, self._new_name("a variable"), sized
            if self.token.text == "[" and not sized.dims:
                own = replace(sized, dims=self._sizes("real y[N]"))
                self._older("arrays such as real y[N]", place)
            value = self.expression() if self.accept("=") or self._accept_arrow() else None
            declarations.append(self.spanning(tree.Declaration(place, name, own, value), start))
        self.expect(";", _SEMICOLON)
        return declarations

    def _accept_arrow(self) -> bool:
        found = (self.token.text, self.peek().text, self.token.end) == ("<", "-", self.peek().place)
        if found:
            self._older("<- for assignment", self.token.place)
            self.position += 2
        return found

    def _condition(self) -> tree.Expression:
        self.expect("(", "Put the condition in brackets.")
        condition = self.expression()
        self.expect(")", "Equality is tested with ==." if self.token.text == "=" else "Close the bracket.")
        return condition

    def _statement(self) -> tree.Statement:
        self.descend()
        start = self.token.place
        with self._scope():
            statement = self._compound() or self._simple()
        self.nesting -= 1
        return self.spanning(statement, start)

    def _starts_array(self) -> bool:
        """Whether the braces ahead hold values, as in `{a, b} ~ normal(0, 1)`, and no statement."""
        ahead = depth = 1
        while 0 < depth <= MOST_NESTING and (sign := self.peek(ahead).text) not in (";", "~", ""):
            depth += BRACE_DEPTHS.get(sign, 0)
            ahead += 1
        return not depth and self.peek(ahead).text == "~"

    def _compound(self) -> tree.Statement | None:
        place = self.token.place
        if self.token.text == "{" and not self._starts_array():
            return self._braces()
        if self.accept(";"):
            return tree.Block(place, [])
        if self.accept("if"):
            return self._if(place)
        if self.accept("while"):
            return tree.While(place, self._condition(), self._statement())
        if self.accept("for"):
            example = "A loop looks like for (n in 1:N)."
            self.expect("(", example)
            name = self._new_name("the loop's variable")
            self.expect("in", example)
            first = self.expression()
            over = tree.Range(first.place, first, self.expression()) if self.accept(":") else first
            self.expect(")", example)
            return tree.For(place, name, over, self._statement())
        if self.accept("profile"):
            example = 'The form is profile("name") { ... }.'
            self.expect("(", example)
            if self.token.kind != "string":
                raise self.unexpected("a string", example)
            self.take()
            self.expect(")", example)
            return self._braces()
        return None

    def _if(self, place: Place) -> tree.If:
        node = tree.If(place, [], [], None)
        while True:
            node.conditions.append(self._condition())
            node.branches.append(self._statement())
            if not self.accept("else"):
                return node
            if not self.accept("if"):
                node.otherwise = self._statement()
                return node

    def _printable(self) -> tree.Expression:
        if self.token.kind != "string":
            return self.expression()
        token = self.take()
        return tree.String(token.place, token.text[1:-1])

    def _simple(self) -> tree.Statement:
        place, word = self.token.place, self.token.text
        is_total = word == "target" or (word == "jacobian" and not self._is_jacobian_declared)
        statement: tree.Statement
        if word in _TYPE_WORDS:
            return tree.Block(place, self._declarations())
        if word in ("break", "continue", "return"):
            self.take()
            has_value = word == "return" and self.token.text != ";"
            statement = tree.Jump(place, word, self.expression() if has_value else None)
        elif word in ("print", "reject", "fatal_error"):
            self.take()
            self.expect("(", f'The form is {word}("x is ", x).')
            statement = tree.Message(place, word, self.listed(self._printable, ")"))
        elif is_total and self.peek().text != "(":
            self.take()
            self.expect("+=", f"The form is {word} += value.")
            statement = tree.Increment(place, word, self.expression())
        elif word == "increment_log_prob" and self.peek().text == "(":
            self._older(word, self.take().place)
            statement = tree.Increment(place, "target", self._condition())
        else:
            statement = self._starting_with_expression()
        self.expect(";", _SEMICOLON)
        return statement

    def _starting_with_expression(self) -> tree.Statement:
        start, first = self.position, self.token
        left = self.expression(POSTFIX_ONLY)
        if self._accept_arrow():
            return tree.Assignment(first.place, left, "=", self.expression())
        if isinstance(left, tree.Name) and self.token.text == "<" and self.peek(2).text == "=":
            remedy = suggest(left.name, _TYPE_WORDS, "Use real or int.")
            raise first.place.error(f"'{left.name}' is not a type.", remedy)
        self.position = start
        left = self.expression()
        if self.token.text in _ASSIGNMENTS:
            return tree.Assignment(first.place, left, self.take().text, self.expression())
        if self.accept("~"):
            return self._tilde(left, first.place)
        if isinstance(left, tree.Call) and left.name.isidentifier():
            return tree.CallStatement(first.place, left)
        word = tree.variable_of(left)
        if isinstance(word, tree.Name) and self.token.kind == "name":
            common = "The common types are int, real, vector, matrix and array."
            raise first.place.error(f"'{word.name}' is not a type.", suggest(word.name, _TYPE_WORDS, common))
        raise self.unexpected("'~' or '='", "A statement looks like y ~ normal(mu, sigma); or x = value;.")

    def _tilde(self, variate: tree.Expression, start: Place) -> tree.Tilde:
        place, name = self.token.place, self.name("a distribution")
        self.expect("(", "The form is y ~ normal(mu, sigma).")
        arguments = self.optionally_listed(self.expression, ")")
        density, truncation = tree.Call(place, name, [variate, *arguments], has_bar=True), None
        self.spanning(density, start)
        if self.token.text == "T" and self.peek().text == "[":
            self.position += 2
            example = "A truncation looks like T[0, 1], T[0, ] or T[, 1]."
            lower = None if self.token.text == "," else self.expression()
            self.expect(",", example)
            truncation = tree.Range(place, lower, None if self.token.text == "]" else self.expression())
            self.expect("]", example)
        return tree.Tilde(variate.place, density, truncation)


def parse(text: str, file: str | None = None, may_include: bool = True) -> tree.Program:
    return _Parser(text, file, may_include).program()
