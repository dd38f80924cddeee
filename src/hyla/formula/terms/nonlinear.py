"""A predictor that is arithmetic on columns and on parameters that have formulas of their own."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.data.functions import COMPARISONS, FUNCTIONS, Function
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Call, Name, Node, Number, walk
from hyla.formula.program.builder import Operand, Program, real
from hyla.formula.terms.owner import Evaluation, Request

_OPERATIONS = FUNCTIONS | {
    "(": Function(lambda x: x, "({0})"),
    "I": Function(lambda x: x, "({0})"),
    "ifelse": Function(np.where, "({0} != 0 ? {1} : {2})"),
    **{
        name: Function(lambda x, y, compare=compare: 1.0 * compare(x, y), f"(1.0 * ({{0}} {name} {{1}}))")
        for name, compare in COMPARISONS.items()
        if name[0] not in "&|"
    },
}
_SIGNS = {"-": Function(np.negative, "(-{0})"), "+": _OPERATIONS["("]}


def _operation(call: Call) -> Function:
    if len(call.arguments) == 1 and call.function in _SIGNS:
        return _SIGNS[call.function]
    if call.function not in _OPERATIONS:
        remedy = suggest(call.function, _OPERATIONS, "Write it with exp, log and arithmetic.")
        raise InputError(f"A non-linear formula cannot apply {call.function}() to a parameter.", remedy)
    operation = _OPERATIONS[call.function]
    if call.named or (len(call.arguments) != operation.arity and call.function != "+"):
        raise InputError(f"{call} must have {operation.arity} arguments, with no names.", "Correct it.")
    return operation


@dataclass(frozen=True)
class Nonlinear:
    expression: Node
    parameters: Collection[str]

    def _has_parameter(self, node: Node) -> bool:
        return any(isinstance(each, Name) and each.text in self.parameters for each in walk(node))

    def _evaluated(self, node: Node, leaf: Callable[[Node], Any], apply: Callable[..., Any]) -> Any:
        """`leaf` takes each part that is not an operation on parameters, and `apply` each that is."""
        if not (isinstance(node, Call) and self._has_parameter(node)):
            return leaf(node)
        operation = _operation(node)
        arguments = [self._evaluated(each, leaf, apply) for each in node.arguments]
        if len(arguments) > operation.arity:
            return reduce(lambda first, second: apply(operation, first, second), arguments)
        return apply(operation, *arguments)

    @property
    def covariates(self) -> list[Node]:
        """The largest parts that hold no parameter. They are computed once, as data."""
        found = self._evaluated(self.expression, lambda leaf: [leaf], lambda _, *parts: list(chain(*parts)))
        leaves = (each for each in dict.fromkeys(found) if not isinstance(each, Number))
        return [each for each in leaves if not self._has_parameter(each)]

    def write(self, program: Program, scope: Scope, name: str, written: Mapping[str, Operand]) -> Operand:
        names: dict[Node, str] = {Name(key): written[key].in_row for key in self.parameters if key in written}
        for node in self.covariates:
            names[node] = program.column(["C", str(node)], scope.numbers(node), str(node)) + "[n]"
        value = self._evaluated(
            self.expression,
            lambda leaf: real(leaf.value) if isinstance(leaf, Number) else names[leaf],
            lambda operation, *parts: operation.stan.format(*parts),
        )
        loop = [f"for (n in 1:{program.size}) {{", f"  {name}[n] = {value};", "}"]
        program.blocks["model"] += [f"vector[{program.size}] {name};", *loop]
        return Operand(name, True)

    def predict(self, request: Request) -> Evaluation:
        columns = {node: request.scope.numbers(node)[:, None] for node in self.covariates}

        def values(rows: slice, known: Mapping[str, Floats]) -> Floats:
            given = {node: column[rows] for node, column in columns.items()}
            given |= {Name(name): known[name] for name in self.parameters if name in known}
            return self._evaluated(
                self.expression,
                lambda leaf: leaf.value if isinstance(leaf, Number) else given[leaf],
                lambda operation, *parts: operation.compute(*parts),
            )

        return values
