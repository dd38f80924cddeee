"""Lowering Stan's expressions to values."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from hyla.compiler.builder import Builder
from hyla.compiler.expression import FALSE, TRUE, Buffer, Const, Expr, Storage, equal, expr, larger, select
from hyla.core.errors import InputError
from hyla.stan.context import Context
from hyla.stan.evaluate import evaluate
from hyla.stan.indexing import Span, check_index, checked_list, checked_span, view, whole
from hyla.stan.library.containers import listed, stacked
from hyla.stan.slot import Slot
from hyla.stan.syntax import tree
from hyla.stan.types import FUNCTION, INT, REAL, ROW_VECTOR, Type
from hyla.stan.values import Label, Value, any_autodiff, converted, record, scalar, snapshot, stored


@dataclass(frozen=True)
class Mode:
    drops_constants: bool = False
    is_careful: bool = True
    stream: Buffer | None = None


def _entries(node: tree.Expression) -> tuple[tuple[int, ...], list[tree.Expression]] | None:
    """The extents and the scalars of a rectangular container that is written out in full."""
    if node.type.is_scalar:
        return (), [node]
    if tree.is_call(node, "'") and node.type.rank == 1:
        return _entries(node.arguments[0])
    if not isinstance(node, tree.Collection) or node.bracket == "(":
        return None
    rows = list(filter(None, map(_entries, node.elements)))
    if len(rows) < len(node.elements) or len({extents for extents, _ in rows}) != 1:
        return None
    return (len(rows), *rows[0][0]), [each for _, entries in rows for each in entries]


class ExpressionLowerer:
    def __init__(self, variables: Mapping[tree.Symbol, Value], mode: Mode) -> None:
        self.code = Builder()
        self.variables = dict(variables)
        self.mode = mode
        self.may_fold = True
        # Inside a library function, this is the user's call of it. Messages speak of that call and its
        # arguments.
        self.library_call: Context | None = None

    def context(self, node: tree.Node, name: str = "", result: Type = REAL) -> Context:
        raise NotImplementedError

    def truth(self, node: tree.Expression) -> Expr:
        return ~equal(self.value(node).scalar, 0)

    def value(self, node: tree.Expression) -> Value:
        value = self._value(node)
        keeps_label = value.label.name and (isinstance(node, tree.Indexed) or self.library_call)
        return value if keeps_label else replace(value, label=Label(node.text))

    def constant(self, node: tree.Expression) -> Value:
        """The value of an expression of data, computed now."""
        with self.code.captured() as statements:
            value = self.value(node)
        return replace(evaluate(tuple(statements), [value])[0], label=value.label)

    def _value(self, node: tree.Expression) -> Value:
        match node:
            case tree.Number():
                return scalar(node.value)
            case tree.Name(symbol=tree.Symbol() as symbol):
                return self.variables[symbol]
            case tree.Name():
                return replace(scalar(0), type=FUNCTION, function=node)
            case tree.Call():
                return self.call(node, [self.value(argument) for argument in node.arguments])
            case tree.Logical():
                return scalar(self._logical(node))
            case tree.Conditional():
                return self._conditional(node)
            case tree.Indexed():
                return self.indexed(node)
            case tree.Projection():
                base = self.value(node.base)
                part = base.parts[node.position - 1]
                return replace(part, is_autodiff=base.is_autodiff and part.type.has_reals)
        assert isinstance(node, tree.Collection)
        return self._collection(node)

    def _collection(self, node: tree.Collection) -> Value:
        call = self.context(node, node.text, node.type)
        if written := _entries(node):
            extents, scalars = written[0], [self.value(entry) for entry in written[1]]
            numbers = [each.scalar for each in scalars]
            return self._computed(lambda: listed(call, extents, numbers), scalars, may_fold=len(scalars) > 8)
        elements = [self.value(element) for element in node.elements]
        if node.bracket == "(":
            return record(0, elements)
        element = node.type.array(-1) if node.type.dims else REAL if node.type == ROW_VECTOR else ROW_VECTOR
        same = [converted(each, element) for each in elements]
        return self._computed(lambda: stacked(call, same), elements, may_fold=len(elements) > 8)

    def _computed(self, lower: Callable[[], Value], arguments: Sequence[Value], may_fold: bool) -> Value:
        """What depends on data alone, and would take a loop, is computed now and not in every gradient."""
        may_fold = may_fold and self.may_fold and not self.code.arenas
        is_folded = may_fold and all(map(Value.is_known, arguments))
        outer, self.may_fold = self.may_fold, self.may_fold and not is_folded
        with self.code.captured() as statements:
            value = lower()
        self.may_fold = outer
        if is_folded and any(each.writes for each in statements):
            with suppress(InputError):  # The code may never be reached. If it is, it fails then.
                [value], statements = evaluate(tuple(statements), [value]), []
        self.code.emit(*statements)
        return replace(value, is_autodiff=any_autodiff(value.type, arguments), label=Label(""))

    def call(self, node: tree.Call, arguments: Sequence[Value]) -> Value:
        takes_function = any(argument.function for argument in arguments)
        drops_constants = self.mode.drops_constants and (node.is_unnormalised or takes_function)
        call = replace(self.context(node, node.name, node.type), drops_constants=drops_constants)
        callee = node.callee
        assert callee
        if isinstance(callee, tree.Function):
            return call.expand(callee, *arguments)
        may_call_back = takes_function or bool(call.callback and node.name.endswith("_"))
        has_effects = may_call_back or node.name.endswith(("_rng", "_jacobian"))
        return self._computed(lambda: call.lowered(callee, arguments), arguments, not has_effects)

    def _logical(self, node: tree.Logical) -> Expr:
        left, is_and = self.truth(node.left), node.sign == "&&"
        is_undecided = left if is_and else ~left
        if is_undecided is FALSE:
            return left
        with self.code.captured() as statements:
            right = self.truth(node.right)
        if not statements or is_undecided is TRUE:
            self.code.emit(*statements)
            return left & right if is_and else left | right
        result = self.code.variable(left)
        with self.code.when(is_undecided):
            self.code.emit(*statements)
            self.code.set(result, right)
        return result

    def _conditional(self, node: tree.Conditional) -> Value:
        code, condition = self.code, self.truth(node.condition)
        with code.captured() as if_true:
            first = converted(self.value(node.if_true), node.type)
        with code.captured() as if_false:
            second = converted(self.value(node.if_false), node.type)
        if isinstance(condition, Const):
            code.emit(*(if_true if condition is TRUE else if_false))
            result = first if condition is TRUE else second
        elif node.type.is_scalar and not (if_true or if_false):
            result = scalar(select(condition, first.scalar, second.scalar))
        else:
            slot = Slot(code, node.type)
            with code.when(condition):
                code.emit(*if_true)
                slot.set(code, first)
            with code.otherwise():
                code.emit(*if_false)
                slot.set(code, second)
            result = slot.value
        return replace(result, is_autodiff=first.is_autodiff or second.is_autodiff)

    def indexed(self, node: tree.Indexed, changing: frozenset[Storage] = frozenset()) -> Value:
        """An index that reads `changing` is copied first, since the caller is about to write there."""
        context, inner, name = self.context(node), node.base, node.base.text
        base = self.indexed(inner, changing) if isinstance(inner, tree.Indexed) else self.value(inner)

        def settled(index: tree.Expression) -> Value:
            value = self.value(index)
            return snapshot(self.code, value) if changing and value.reads() & changing else value

        selections: list[Expr | Span] = []
        for index, extent in zip(node.indices, base.shape, strict=False):
            if isinstance(index, tree.Range) and not (index.lower or index.upper):
                selections.append(whole(extent))
            elif isinstance(index, tree.Range):
                first = settled(index.lower).scalar if index.lower else expr(1)
                last = settled(index.upper).scalar if index.upper else extent
                selections.append(checked_span(context, first, larger(last - first + 1, 0), extent, name))
            elif index.type == INT:
                position = settled(index).scalar
                check_index(context, position, extent, name)
                selections.append(position - 1)
            else:
                base = stored(self.code, base)
                selections.append(checked_list(context, settled(index), extent, name))
        return view(base, selections)
