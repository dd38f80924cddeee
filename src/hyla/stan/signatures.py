"""Signatures of library functions, written as in Stan's manual: `vector(real, int)`.

Beside Stan's own types there are the manual's `reals`, `ints`, `vectors` and `row_vectors`; alternatives
such as `vector|matrix`; and type variables, which stand for the same type wherever they occur: `T` is any
type, `N` any but a tuple, `S` int or real, `V` a vector or row vector, and `M` one of those or a matrix.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

from hyla.stan.types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, Type, common_type, promotions

# A rule maps the arguments' types to the number of promotions and the result, or to None if they do not fit.
Rule: TypeAlias = Callable[[Sequence[Type]], tuple[int, Type] | None]

_SIGNATURE = re.compile(r"^(tuple\(.*?\)|.*?)\((.*)\)$")
_UNIONS = {
    "reals": "real|array[] real|vector|row_vector",
    "ints": "int|array[] int",
    "vectors": "vector|row_vector|array[] vector|array[] row_vector",
    "row_vectors": "row_vector|array[] row_vector",
}
_VARIABLES: dict[str, Callable[[Type], bool]] = {
    "T": lambda found: found.is_numeric or bool(found.parts),
    "N": lambda found: found.is_numeric,
    "S": lambda found: found in (INT, REAL),
    "V": lambda found: found in (VECTOR, ROW_VECTOR),
    "M": lambda found: found in (VECTOR, ROW_VECTOR, MATRIX),
}


def split_list(text: str) -> list[str]:
    return [item.strip() for item in re.split(r",(?![^\[]*\]|[^(]*\))", text) if item.strip()]


@cache
def parse_type(text: str) -> Type:
    found = re.fullmatch(r"(?:array\[(,*)\] )?(\w+)(?:\((.*)\))?", text)
    assert found, text
    dims = 0 if found[1] is None else len(found[1]) + 1
    return Type(found[2], dims, tuple(map(parse_type, split_list(found[3] or ""))))


def _cost(found: Type, pattern: str, bound: dict[str, Type]) -> int | None:
    costs = []
    for wanted in map(parse_type, _UNIONS.get(pattern, pattern).split("|")):
        if wanted.base not in _VARIABLES:
            costs.append(promotions(found, wanted))
        elif found.dims >= wanted.dims and _VARIABLES[wanted.base](element := found.array(-wanted.dims)):
            joint = common_type(element, bound.get(wanted.base, element))
            bound[wanted.base] = joint or element
            costs.append(0 if joint == element else 1 if joint else None)
    return min((cost for cost in costs if cost is not None), default=None)


def rule_for(signature: str) -> Rule:
    def rule(arguments: Sequence[Type]) -> tuple[int, Type] | None:
        returns, listed = _SIGNATURE.findall(signature)[0]
        patterns, total = split_list(listed), 0
        bound: dict[str, Type] = {}
        if len(patterns) != len(arguments):
            return None
        for found, pattern in zip(arguments, patterns, strict=True):
            cost = _cost(found, pattern, bound)
            if cost is None:
                return None
            total += cost
        result = parse_type(returns)
        return total, bound[result.base].array(result.dims) if result.base in bound else result

    return rule
