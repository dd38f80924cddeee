"""The rules for blocks, declarations, statements and user functions."""

from collections.abc import Iterator
from contextlib import contextmanager

from hyla.stan.checking.expressions import (
    CONDITIONED,
    OLDER_SUFFIXES,
    ExpressionChecker,
    check_rank,
    normalised,
)
from hyla.stan.library import OVERLOADS
from hyla.stan.syntax import tree
from hyla.stan.types import INT, REAL, VOID, Type, promotions

_RESERVED = {"repeat", "until", "then", "true", "false", "var", "struct", "typedef", "export", "auto"}
_RESERVED |= {"extern", "static"}
_ONCE_ALLOWED = {"lower", "upper", "offset", "multiplier", "jacobian"}
_VECTORS = {"simplex", "unit_vector", "sum_to_zero_vector", "ordered", "positive_ordered"}
_PLAIN = {"int", "real", "vector", "row_vector", "matrix", "tuple"}
_DATA_BLOCKS = ("data", "transformed data")
_INCREMENTED_IN = {"target": ("model", "_lp"), "jacobian": ("transformed parameters", "_jacobian")}
_DENSITY_SUFFIXES = ("_lpdf", "_lpmf")


def _always_leaves(statement: tree.Statement | None) -> bool:
    """Whether every path through the statement ends the function."""
    match statement:
        case tree.Jump(kind="return") | tree.Message(kind="reject" | "fatal_error"):
            return True
        case tree.Block(statements=statements):
            for each in statements:
                if _always_leaves(each):
                    return True
                if _may_skip(each, ("break", "continue")):
                    return False
        case tree.If():
            return all(map(_always_leaves, [*statement.branches, statement.otherwise]))
        case tree.While(condition=tree.Number(value=1)):
            return not _may_skip(statement.body, ("break",))
        case tree.While() | tree.For():
            # As in Stan, which does not ask whether the loop runs; the lowered function checks that.
            return _always_leaves(statement.body)
    return False


def _may_skip(statement: tree.Node, kinds: tuple[str, ...]) -> bool:
    if isinstance(statement, tree.Jump):
        return statement.kind in kinds
    inner = statement.children() if isinstance(statement, tree.Block | tree.If) else ()
    return any(_may_skip(each, kinds) for each in inner)


class _Checker(ExpressionChecker):
    loops = 0

    @contextmanager
    def _inner_scope(self) -> Iterator[None]:
        self.scope = self.scope.new_child()
        yield
        self.scope = self.scope.parents

    def check(self) -> None:
        for name, block in self.program.blocks.items():
            self.block = name
            if self.block == "functions":
                self._functions([each for each in block.statements if isinstance(each, tree.Function)])
            elif self.block == "model":
                self._statement(block)
            else:
                for statement in block.statements:
                    self._at_top_level(statement)

    def _at_top_level(self, statement: tree.Statement) -> None:
        is_empty = isinstance(statement, tree.Block) and not statement.statements
        only_declares = isinstance(statement, tree.Declaration) and not statement.value
        if self.block in ("data", "parameters") and not (is_empty or only_declares):
            remedy = f"Compute values in transformed {self.block}, and put ~ statements in model."
            raise statement.place.error(f"The {self.block} block can only declare variables.", remedy)
        if isinstance(statement, tree.Declaration):
            self._declaration(statement, self.block)
        else:
            self._statement(statement)

    def _valid_name(self, name: str, node: tree.Node) -> None:
        if name in _RESERVED or name.endswith(("__", "_lupdf", "_lupmf")):
            raise node.place.error(f"The name '{name}' is reserved.", "Choose another name.")
        if name in _ONCE_ALLOWED:
            self.older(f"'{name}' as a name", node)

    def _introduce(self, symbol: tree.Symbol, node: tree.Node) -> tree.Symbol:
        self._valid_name(symbol.name, node)
        if symbol.name in self.scope:
            raise node.place.error(f"'{symbol.name}' is already declared.", "Choose another name.")
        self.scope[symbol.name] = symbol
        return symbol

    def _functions(self, functions: list[tree.Function]) -> None:
        self._modernise_functions(functions)
        for function in sorted(functions, key=lambda each: each.body is None):
            self._signature(function)
        for function in functions:
            self.function = function
            with self._inner_scope():
                for argument in function.arguments:
                    self._introduce(argument, function)
                if function.body:
                    self._statement(function.body)
            if function.body and function.returns != VOID and not _always_leaves(function.body):
                cause = f"The function {function.name} can end without returning a value."
                raise function.place.error(cause, "End every path with return or reject.")
        self.function = None

    def _modernise_functions(self, functions: list[tree.Function]) -> None:
        """`foo_log` and `foo_cdf_log` used to define `foo`. They are renamed only if something needs that."""
        needed = set()
        for node in (node for block in self.program.blocks.values() for node in block.walk()):
            if isinstance(node, tree.Tilde):
                suffixes = [*_DENSITY_SUFFIXES, *(("_lcdf", "_lccdf") if node.truncation else ())]
                needed |= {node.density.name + suffix for suffix in suffixes}
            elif isinstance(node, tree.Call) and normalised(node.name) not in OVERLOADS:
                needed.add(normalised(node.name))
        defined = {function.name for function in functions}
        for function in functions:
            older = next(filter(function.name.endswith, OLDER_SUFFIXES), None)
            if older and function.arguments and function.returns == REAL:
                names = [function.name.removesuffix(older) + suffix for suffix in OLDER_SUFFIXES[older]]
                name = names[0] if function.arguments[0].type.has_reals else names[-1]
                # One that only wraps the library's function of the new name would come to call itself.
                called = {normalised(each.name) for each in function.walk() if isinstance(each, tree.Call)}
                if name in needed and defined.isdisjoint(names) and name not in called:
                    self.older(f"names such as {function.name}", function)
                    function.name = name

    def _signature(self, function: tree.Function) -> None:
        name, place, types = function.name, function.place, [each.type for each in function.arguments]
        self._valid_name(name, function)
        if name.endswith((*_DENSITY_SUFFIXES, "_cdf", "_lcdf", "_lccdf")):
            if function.returns != REAL or not types:
                remedy = f"Declare it as real {name}(y, ...), or choose a name without that suffix."
                raise place.error(f"{name} must take a variate and return a real.", remedy)
            if name.endswith(_DENSITY_SUFFIXES) and (types[0].has_reals != name.endswith("_lpdf")):
                remedy = "End the name in _lpdf for a real variate, and in _lpmf for an integer one."
                raise place.error(f"The variate of {name} cannot be of type {types[0]}.", remedy)
        twins = [each for each in self.functions.get(name, []) if [a.type for a in each.arguments] == types]
        if function.body is None:
            if not twins:
                feature = f"functions written in C++, and {name} has no body"
                raise place.unsupported(feature, "Define it in Stan.")
            if twins[0].returns != function.returns:
                raise place.error(f"{name} is defined with another result.", "Make the two agree.")
        elif twins:
            raise place.error(f"{name} is already defined for these arguments.", "Choose another name.")
        else:
            # A program may be older than a library function of the same name; its own one is then used.
            if any((fit := each.rule(types)) and fit[0] == 0 for each in OVERLOADS.get(name, [])):
                self.older(f"a function named {name}, which is now in Stan's library", function)
            if not self.is_library:
                self.functions.setdefault(name, []).append(function)

    def _sized_type(self, sized: tree.SizedType, block: str) -> Type:
        for size in sized.dims + sized.sizes:
            self.expect(size, INT, "A size")
            if block != "local" and self._is_computed_per_draw(size):
                cause = f"A size in {block} can depend only on data."
                raise size.place.error(cause, "Compute it in transformed data.")
        if block == "local" and (sized.bounds or sized.name not in _PLAIN):
            remedy = "Declare it as a plain real, vector or matrix, or move it to transformed parameters."
            raise sized.place.error("A local variable cannot have bounds or constraints.", remedy)
        base = sized.name if sized.name in _PLAIN else "vector" if sized.name in _VECTORS else "matrix"
        sized.type = Type(base, len(sized.dims), tuple(self._sized_type(part, block) for part in sized.parts))
        check_rank(sized.type, sized.place)
        for word, bound in sized.bounds.items():
            found, element = self.value(bound), INT if base == "int" else REAL
            if promotions(found, element) is None and promotions(found, sized.type) is None:
                allowed = element if element == sized.type else f"{element} or {sized.type}"
                cause = f"The {word} bound is of type {found}."
                raise bound.place.error(cause, f"Give a value of type {allowed}.")
        return sized.type

    def _is_computed_per_draw(self, size: tree.Expression) -> bool:
        calls = (node.name for node in size.walk() if isinstance(node, tree.Call))
        is_random = self.block not in _DATA_BLOCKS and any(name.endswith(("_rng", "_lp")) for name in calls)
        return is_random or any(symbol.block not in _DATA_BLOCKS for symbol in tree.symbols_in(size))

    def _declaration(self, node: tree.Declaration, block: str) -> None:
        declared = self._sized_type(node.sized, block)
        if block.endswith("parameters") and declared.has_ints:
            remedy = "Declare it as real, or sum over its values; integers may be generated quantities."
            raise node.place.error(f"'{node.name}' is in {block}, so it cannot be an integer.", remedy)
        is_data = self.block in (*_DATA_BLOCKS, "generated quantities") or not declared.has_reals
        node.symbol = self._introduce(tree.Symbol(node.name, declared, block, is_data), node)
        if node.value:
            self._assignable(self.value(node.value), declared, node.name, node)
            node.symbol.is_reassigned = node.symbol in tree.symbols_in(node.value)

    def _assignable(self, found: Type, wanted: Type, name: str, node: tree.Node) -> None:
        if promotions(found, wanted) is None:
            remedy = "Convert the value, or the declaration."
            if wanted.promoted == found:
                remedy = "Declare it as real, or use to_int."
            raise node.place.error(f"'{name}' is of type {wanted}, so it cannot be given a {found}.", remedy)

    def _writable(self, left: tree.Expression) -> list[tree.Expression]:
        """The places that a left side names."""
        if isinstance(left, tree.Collection) and left.bracket == "(":
            return [place for element in left.elements for place in self._writable(element)]
        variable = tree.variable_of(left)
        if not (isinstance(variable, tree.Name) and variable.symbol):
            cause = "Only a variable, or a part of one, can be assigned."
            raise left.place.error(cause, "Equality is tested with ==.")
        symbol = variable.symbol
        if symbol.block not in ("local", self.block):
            kinds = {"loop": "a loop's variable", "argument": "an argument"}
            what = kinds.get(symbol.block, f"declared in {symbol.block}")
            remedy = "Copy it to a new variable."
            if self.block == "model":
                remedy += " To give it a distribution, use ~."
            raise left.place.error(f"'{symbol.name}' is {what}, so it cannot be assigned here.", remedy)
        inner = left
        while isinstance(inner, tree.Indexed | tree.Projection):
            inner = inner.base
            indices = inner.indices if isinstance(inner, tree.Indexed) else []
            if any(isinstance(index, tree.Range) or index.type != INT for index in indices):
                cause = "Only the last [ ] of a left side can select several elements."
                raise left.place.error(cause, "Join the indices, as in x[a, b].")
        symbol.is_reassigned = True
        return [left]

    def _assignment(self, node: tree.Assignment) -> None:
        wanted, found = self.value(node.left), self.value(node.value)
        places = [place.text for place in self._writable(node.left)]
        for number, text in enumerate(places):
            others = places[:number] + places[number + 1 :]
            if any(f"{other}.".startswith((f"{text}.", f"{text}[")) for other in others):
                raise node.place.error(f"'{text}' is assigned twice at once.", "Name each variable once.")
        if node.sign != "=":
            combined = tree.Call(node.place, node.sign[:-1], [node.left, node.value])
            found, combined.text, node.value = self.resolve(combined), node.text, combined
        self._assignable(found, wanted, node.left.text, node)

    def _tilde(self, node: tree.Tilde) -> None:
        self.allow_only_in(("model", "_lp"), "A ~ statement", node)
        call, name = node.density, node.density.name
        if name.endswith((*CONDITIONED, "_rng")):
            remedy = f"Write {name.rpartition('_')[0]}."
            raise call.place.error("A distribution after ~ has no suffix.", remedy)
        suffixes = [suffix for suffix in _DENSITY_SUFFIXES if self.exists(name + suffix)]
        if not suffixes:
            densities = (each for each in (*self.functions, *OVERLOADS) if each.endswith(_DENSITY_SUFFIXES))
            raise self.unknown(call, "distribution", [each.rpartition("_")[0] for each in densities])
        for argument in call.arguments:
            self.expression(argument)
        suffix = suffixes[0] if call.arguments[0].type.has_reals else suffixes[-1]
        call.name = f"{name}_lu{suffix[2:]}"
        self.resolve(call)
        if node.truncation:
            self._truncation(node, node.truncation, name, INT if suffix == "_lpmf" else REAL)

    def _truncation(self, node: tree.Tilde, ends: tree.Range, name: str, element: Type) -> None:
        """Find the CDF that the normalising constant needs, with a scalar in the variate's place."""
        for end in filter(None, (ends.lower, ends.upper)):
            self.expect(end, element, "A limit of this truncation")
        if limit := ends.upper or ends.lower:
            cdf = f"{name}_lcdf" if ends.upper else f"{name}_lccdf"
            if not self.exists(cdf):
                remedy = f"Define {cdf}, or add the normalising constant with target +=."
                raise ends.place.error(f"{name} cannot be truncated, since it has no {cdf}.", remedy)
            node.tail = tree.Call(ends.place, cdf, [limit, *node.density.arguments[1:]])
            self.resolve(node.tail)

    def _loop_variable(self, node: tree.For) -> tree.Symbol:
        if isinstance(node.over, tree.Range):
            for end in filter(None, (node.over.lower, node.over.upper)):
                self.expect(end, INT, "A loop's limit")
            return tree.Symbol(node.name, INT, "loop", True)
        over = self.value(node.over)
        if not over.rank:
            raise node.over.place.error(f"A loop cannot run over a value of type {over}.", "Write 1:N.")
        return tree.Symbol(node.name, over.array(-1) if over.dims else REAL, "loop", node.over.is_data)

    def _loop(self, node: tree.For | tree.While) -> None:
        with self._inner_scope():
            if isinstance(node, tree.While):
                self.condition(node.condition)
            else:
                node.symbol = self._introduce(self._loop_variable(node), node)
            self.loops += 1
            self._statement(node.body)
            self.loops -= 1

    def _jump(self, node: tree.Jump) -> None:
        if node.kind != "return":
            if not self.loops:
                raise node.place.error(f"'{node.kind}' is outside any loop.", "Remove it.")
        elif not self.function:
            raise node.place.error("'return' is outside any function.", "Remove it.")
        elif (node.value is None) != (self.function.returns == VOID):
            cause = f"The function {self.function.name} is declared to return {self.function.returns}."
            raise node.place.error(cause, "Remove the value." if node.value else "Return a value.")
        elif node.value:
            self.expect(node.value, self.function.returns, f"The result of {self.function.name}")

    def _statement(self, node: tree.Statement) -> None:
        match node:
            case tree.Declaration():
                self._declaration(node, "local")
            case tree.Assignment():
                self._assignment(node)
            case tree.Tilde():
                self._tilde(node)
            case tree.Increment():
                self.allow_only_in(_INCREMENTED_IN[node.total], f"{node.total} +=", node)
                if not self.value(node.value).is_numeric:
                    raise node.place.error(f"A tuple cannot be added to {node.total}.", "Add its parts.")
            case tree.CallStatement():
                if self.expression(node.call) != VOID:
                    remedy = "Assign it to a variable, or add it with target +=."
                    raise node.place.error(f"The result of {node.call.name} is not used.", remedy)
            case tree.Message():
                for part in node.parts:
                    if not isinstance(part, tree.String):
                        self.value(part)
            case tree.Block():
                with self._inner_scope():
                    for statement in node.statements:
                        self._statement(statement)
            case tree.If():
                for condition, branch in zip(node.conditions, node.branches, strict=True):
                    self.condition(condition)
                    self._statement(branch)
                if node.otherwise:
                    self._statement(node.otherwise)
            case tree.For() | tree.While():
                self._loop(node)
            case tree.Jump():
                self._jump(node)


def check(program: tree.Program, is_library: bool = False) -> tree.Program:
    _Checker(program, is_library).check()
    return program
