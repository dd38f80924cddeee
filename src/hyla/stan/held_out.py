"""A program without some terms of its likelihood, for cross-validation.

A program says what each observation adds to its density, in a variable such as `log_lik`. So the statements
that compute this variable are copied into the model block, and the chosen elements are subtracted again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.stan.model import StanModel
from hyla.stan.syntax import tree
from hyla.stan.syntax.parser import parse

_GENERATED, _HELD_OUT = "generated quantities", "hyla_held_out"
_VECTORS = ("simplex", "ordered", "positive_ordered", "unit_vector", "sum_to_zero_vector")
_PLAIN = ("int", "real", "vector", "row_vector", "matrix", "tuple")


def _names(nodes: Iterable[tree.Node]) -> set[str]:
    return {each.name for node in nodes for each in node.walk() if isinstance(each, tree.Name)}


def _local(sized: tree.SizedType) -> tree.SizedType:
    """The type without its constraints, which a local variable cannot have."""
    name = sized.name if sized.name in _PLAIN else "vector" if sized.name in _VECTORS else "matrix"
    sizes = sized.sizes * 2 if name == "matrix" and len(sized.sizes) == 1 else sized.sizes
    return replace(sized, name=name, sizes=sizes, bounds={}, parts=list(map(_local, sized.parts)))


def _leading_to(needed: set[str], statement: tree.Statement | None) -> tree.Statement | None:
    """The part of a statement that sets the needed variables, or None if there is none."""
    match statement:
        case tree.Declaration() if statement.name in needed:
            return replace(statement, sized=_local(statement.sized))
        case tree.Assignment() if needed & _names([tree.variable_of(statement.left)]):
            return statement
        case tree.Jump():
            return statement
        case tree.Block():
            kept = list(filter(None, (_leading_to(needed, each) for each in statement.statements)))
            return replace(statement, statements=kept) if kept else None
        case tree.For() | tree.While() if body := _leading_to(needed, statement.body):
            return replace(statement, body=body)
        case tree.If():
            *branches, otherwise = (
                _leading_to(needed, b) for b in (*statement.branches, statement.otherwise)
            )
            filled = [branch or tree.Block(statement.place, []) for branch in branches]
            return (
                replace(statement, branches=filled, otherwise=otherwise)
                if any(branches) or otherwise
                else None
            )
    return None


def _computing(name: str, block: tree.Block | None) -> Sequence[tree.Statement]:
    """The statements of a block on which a variable depends."""
    needed = {name}
    while isinstance(kept := _leading_to(needed, block), tree.Block):
        if _names([kept]) <= needed:
            return kept.statements
        needed |= _names([kept])
    return []


def without_terms(model: StanModel, name: str, shape: tuple[int, ...], elements: Ints) -> StanModel:
    """The model whose density lacks these elements of a variable, counted from 0 and by rows."""
    # Checking a tree changes it, so the copied statements come from a second reading.
    program, again = (parse(model.code, may_include=False) for _ in range(2))
    copied = _computing(name, again.blocks.get(_GENERATED))
    for node in (each for statement in copied for each in statement.walk()):
        if tree.is_call_ending(node, "_rng"):
            cause = f"{name} depends on the random numbers of line {node.place.line}."
            raise InputError(cause, "Compute it from the parameters and the data alone.")
    indices = np.column_stack(np.unravel_index(elements, shape or (1,))) + 1
    index = ", ".join(f"{_HELD_OUT}[{_HELD_OUT}_row, {axis + 1}]" for axis in range(len(shape)))
    added = parse(
        f"data {{ array[{len(indices)}, {indices.shape[1]}] int {_HELD_OUT}; }} model {{ "
        f"for ({_HELD_OUT}_row in 1:{len(indices)}) target += -{name}{f'[{index}]' if shape else ''}; }}"
    )
    data, density = added.blocks["data"], added.blocks["model"]
    data.statements[:0] = program.statements("data")
    density.statements[:0] = [tree.Block(density.place, program.statements("model")), *copied]
    blocks = program.blocks | added.blocks
    program.blocks = {block: blocks[block] for block in tree.BLOCKS if block in blocks}
    return model.rewritten(program, {_HELD_OUT: indices})
