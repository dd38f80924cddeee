"""A predictor that is arithmetic on columns and on parameters that have formulas of their own."""

from collections.abc import Callable, Collection, Mapping
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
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


def _evaluated(
    node: Node, parameters: Collection[str], leaf: Callable[[Node], Any], apply: Callable[..., Any]
) -> Any:
    """`leaf` takes each part that holds no parameter, and `apply` takes each operation and its arguments."""
    if not (isinstance(node, Call) and _has_parameter(node, parameters)):
        return leaf(node)
    operation = _operation(node)
    arguments = [_evaluated(each, parameters, leaf, apply) for each in node.arguments]
    if len(arguments) > operation.arity:
        return reduce(lambda first, second: apply(operation, first, second), arguments)
    return apply(operation, *arguments)


def covariates(node: Node, parameters: Collection[str]) -> list[Node]:
    """The largest parts that hold no parameter. They are computed once, as data."""
    found = _evaluated(node, parameters, lambda leaf: [leaf], lambda _, *parts: list(chain(*parts)))
    leaves = (each for each in dict.fromkeys(found) if not isinstance(each, Number))
    return [each for each in leaves if not _has_parameter(each, parameters)]


def in_stan(node: Node, parameters: Collection[str], names: Mapping[Node, str]) -> str:
    def leaf(each: Node) -> str:
        return real(each.value) if isinstance(each, Number) else names[each]

    return str(_evaluated(node, parameters, leaf, lambda operation, *parts: operation.stan.format(*parts)))


def compute(node: Node, parameters: Collection[str], values: Mapping[Node, Floats]) -> Floats:
    def leaf(each: Node) -> Floats | float:
        return each.value if isinstance(each, Number) else values[each]

    return _evaluated(node, parameters, leaf, lambda operation, *parts: operation.compute(*parts))
