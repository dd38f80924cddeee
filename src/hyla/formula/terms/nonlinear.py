"""A predictor that is arithmetic on columns and on parameters that have formulas of their own."""

from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formula.data.functions import COMPARISONS, FUNCTIONS, Function
from hyla.formula.parsing.syntax import Call, Name, Node, Number, walk
from hyla.formula.program.builder import real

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


def _has_parameter(node: Node, parameters: Collection[str]) -> bool:
    return any(isinstance(each, Name) and each.text in parameters for each in walk(node))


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


def _folded(
    node: Node, parameters: Collection[str], leaf: Callable[[Node], Any], apply: Callable[..., Any]
) -> Any:
    if not (isinstance(node, Call) and _has_parameter(node, parameters)):
        return leaf(node)
    operation = _operation(node)
    arguments = [_folded(each, parameters, leaf, apply) for each in node.arguments]
    if len(arguments) > operation.arity:
        return reduce(lambda first, second: apply(operation, first, second), arguments)
    return apply(operation, *arguments)


def covariates(node: Node, parameters: Collection[str]) -> list[Node]:
    """The largest parts that hold no parameter. They are computed once, as data."""
    found = _folded(
        node, parameters, lambda leaf: [leaf], lambda _, *parts: [each for part in parts for each in part]
    )
    return [
        each
        for each in dict.fromkeys(found)
        if not (isinstance(each, Number) or _has_parameter(each, parameters))
    ]


def in_stan(node: Node, parameters: Collection[str], names: Mapping[Node, str]) -> str:
    def leaf(each: Node) -> str:
        return real(each.value) if isinstance(each, Number) else names[each]

    return str(_folded(node, parameters, leaf, lambda operation, *parts: operation.stan.format(*parts)))


def compute(node: Node, parameters: Collection[str], values: Mapping[Node, Any]) -> Any:
    def leaf(each: Node) -> Any:
        return each.value if isinstance(each, Number) else values[each]

    return _folded(node, parameters, leaf, lambda operation, *parts: operation.compute(*parts))
