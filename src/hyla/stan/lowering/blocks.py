"""Lowering whole blocks: parameters from their coordinates, the target, and the checks at a block's end."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from hyla.compiler.expression import REAL, Buffer, Expr, Var, expr, is_finite, value_of
from hyla.stan.context import NUMBER
from hyla.stan.evaluate import evaluate
from hyla.stan.library.reductions import sum_over
from hyla.stan.lowering.calls import CallLowerer
from hyla.stan.lowering.constraints import Constraint, Elementwise, Structured, free_size
from hyla.stan.lowering.declared import assembled, leaves_of, shapes_of
from hyla.stan.lowering.expressions import Mode
from hyla.stan.lowering.truncation import correction
from hyla.stan.split import addends
from hyla.stan.syntax import tree
from hyla.stan.types import VECTOR, Type
from hyla.stan.values import Label, Shape, Value, flat_index, product, scalar, stored, stored_in

_TERM_REMEDY = "Check that the data, and every value within the parameters' bounds, are possible under it."


@dataclass(frozen=True, eq=False)
class Leaf:
    """A variable of a draw, or a part of a tuple, with its places among the columns and the coordinates."""

    name: str
    declaration: tree.Declaration
    sized: tree.SizedType
    type: Type
    shape: Shape
    first_column: int
    first_coordinate: int
    coordinates: int

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple(map(value_of, self.shape))

    @property
    def columns(self) -> int:
        return value_of(product(self.shape))

    def in_columns(self, row: Buffer) -> Value:
        """A draw's columns run through the last index fastest, even in a matrix."""
        value = Value(self.type, self.shape, lambda *i: row[flat_index(self.shape, i) + self.first_column])
        return replace(value, label=Label(self.name))

    def in_coordinates(self, position: Buffer) -> Value:
        return stored_in(position, VECTOR, (expr(self.coordinates),), self.first_coordinate)


@dataclass
class Totals:
    """Where the terms of the target go. A total that nothing reads is dead code, and so is left out."""

    prior: Var = field(default_factory=lambda: Var(REAL, "prior"))
    likelihood: Var = field(default_factory=lambda: Var(REAL, "likelihood"))
    in_likelihood: Collection[tree.Expression] = ()
    left_out: Collection[tree.Expression] = ()
    explains: bool = False  # If so, the statement that makes the target infinite rejects the point.


class BlockLowerer(CallLowerer):
    def __init__(
        self, variables: Mapping[tree.Symbol, Value], mode: Mode, totals: Totals | None = None
    ) -> None:
        super().__init__(variables, mode)
        self.totals = totals or Totals()
        self.constraints: dict[str, Constraint] = {}

    def call(self, node: tree.Call, arguments: Sequence[Value]) -> Value:
        if node.name == "target":
            return replace(scalar(self.code.freeze(self.totals.prior)), is_autodiff=True)
        return super().call(node, arguments)

    def _add(self, node: tree.Expression, amount: Expr) -> None:
        totals = self.totals
        if totals.explains:
            cause = f"This adds {NUMBER} to the log density."
            self.context(node).reject_unless(is_finite(amount), cause, amount, remedy=_TERM_REMEDY)
        self.code.add(totals.likelihood if node in totals.in_likelihood else totals.prior, amount)

    def _density_of(self, node: tree.Tilde) -> Expr:
        arguments = [self.value(argument) for argument in node.density.arguments]
        if not node.truncation:
            return self.call(node.density, arguments).scalar
        arguments = [stored(self.code, argument) for argument in arguments]
        limits, density = self.limits_of(node.truncation), self.call(node.density, arguments).scalar
        return density + correction(self.context(node.density, node.density.name), node, arguments, *limits)

    def limits_of(self, truncation: tree.Range | None) -> tuple[Expr | None, Expr | None]:
        ends = (truncation.lower, truncation.upper) if truncation else (None, None)
        lower, upper = (self.value(end).scalar if end else None for end in ends)
        return lower, upper

    def _side_effects_of(self, node: tree.Node) -> None:
        """Lower the side effects of a term that is left out: an `_lp` function in it may add a prior."""
        if not any(tree.is_call_ending(each, "_lp") for each in node.walk()):
            return
        if isinstance(node, tree.Conditional | tree.Logical) or tree.is_call_ending(node, "_lp"):
            assert isinstance(node, tree.Expression)
            self.value(node)
        else:
            for child in node.children():
                self._side_effects_of(child)

    def add_to_target(self, node: tree.Tilde | tree.Increment) -> None:
        if isinstance(node, tree.Tilde):
            if node.density in self.totals.left_out:
                self._side_effects_of(node)
            else:
                self._add(node.density, self._density_of(node))
        elif node.total == "jacobian":
            context = self.context(node)
            amount = sum_over(context, self.value(node.value))
            if context.jacobian is not None:
                self.code.add(context.jacobian, amount)
        else:
            for sign, part in addends(node.value):
                if part in self.totals.left_out:
                    self._side_effects_of(part)
                else:
                    self._add(part, sign * sum_over(self.context(part), self.value(part)))

    def constraint(self, declaration: tree.Declaration, sized: tree.SizedType) -> Constraint:
        if sized.is_structured:
            return Structured(self.context(declaration), sized.name)
        bounds = {word: self.value(bound) for word, bound in sized.bounds.items()}
        return Elementwise(self.context(declaration), bounds)

    def bounds_of(self, leaf: Leaf) -> Mapping[str, Value]:
        constraint = self.constraints[leaf.name]
        return constraint.bounds if isinstance(constraint, Elementwise) else {}

    def constant_shapes(self, declaration: tree.Declaration) -> list[Shape]:
        shapes = shapes_of(declaration.sized, lambda size: self.constant(size).scalar)
        with self.code.captured() as checks:
            for shape in shapes:
                self.context(declaration).valid_shape(shape, declaration.name)
        evaluate(tuple(checks))
        # An empty array passes that check whatever its other sizes, but NumPy cannot hold them all.
        if any(math.prod(filter(None, map(value_of, shape))) > 2**53 for shape in shapes):
            raise declaration.place.error(f"The sizes of {declaration.name} are too large.", "Check them.")
        return shapes

    def layout(self, declarations: Sequence[tree.Declaration]) -> list[Leaf]:
        leaves, column, coordinate = [], 0, 0
        for declaration in declarations:
            named = leaves_of(declaration.sized, declaration.name)
            for (name, sized), shape in zip(named, self.constant_shapes(declaration), strict=True):
                leaf_type = sized.type.array(len(shape) - sized.type.rank)
                count = 0
                if declaration.symbol.block == "parameters":
                    with self.code.captured() as checks:
                        count = value_of(free_size(self.context(declaration), sized.name, leaf_type, shape))
                    evaluate(tuple(checks))
                leaves.append(Leaf(name, declaration, sized, leaf_type, shape, column, coordinate, count))
                column, coordinate = column + value_of(product(shape)), coordinate + count
        return leaves

    def parameters(self, leaves: Sequence[Leaf], make: Callable[[Leaf, Constraint], Value]) -> None:
        """Bind the parameters in order, since the bounds of one may hold those before it."""
        for declaration, own in groupby(leaves, lambda leaf: leaf.declaration):
            values = []
            for leaf in own:
                self.constraints[leaf.name] = self.constraint(declaration, leaf.sized)
                values.append(make(leaf, self.constraints[leaf.name]))
            whole = assembled(declaration.symbol.type, values)
            self.variables[declaration.symbol] = replace(whole, is_autodiff=True)

    def check(self, declaration: tree.Declaration) -> None:
        leaves = self.variables[declaration.symbol].leaves()
        for (name, sized), leaf in zip(leaves_of(declaration.sized, declaration.name), leaves, strict=True):
            self.constraint(declaration, sized).check(replace(leaf, label=Label(name)))

    def checked_block(self, program: tree.Program, name: str) -> None:
        self.block(program.statements(name), is_autodiff=name in ("transformed parameters", "model"))
        for declaration in program.declarations(name) if name != "model" else ():
            self.check(declaration)
