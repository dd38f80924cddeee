"""The codings of a factor: the columns that stand for its levels in a design."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formats.cells import tidy
from hyla.formula.data import polynomials
from hyla.formula.data.columns import Basis, Factor
from hyla.formula.data.scope import FACTOR_CALLS, Scope
from hyla.formula.parsing.syntax import Name, Node, is_call, listed, walk

# A coding is a name, or else gives each of its columns a suffix and a value for each level.
Coding: TypeAlias = str | Mapping[str, Sequence[float]]
_Levels: TypeAlias = tuple[str, ...]


def _numbered(columns: Floats) -> Basis:
    return Basis(columns, tuple(str(number + 1) for number in range(columns.shape[1])))


def _treatment(levels: _Levels) -> Basis:
    return Basis(np.eye(len(levels))[:, 1:], levels[1:])


def _last_as_reference(levels: _Levels) -> Basis:
    return Basis(np.eye(len(levels))[:, :-1], levels[:-1])


def _sum(levels: _Levels) -> Basis:
    return _numbered(np.vstack([np.eye(len(levels) - 1), np.full(len(levels) - 1, -1)]))


def _helmert(levels: _Levels) -> Basis:
    level, column = np.ogrid[: len(levels), 1 : len(levels)]
    return _numbered(np.select([level < column, level == column], [-1.0, column]))


def _orthonormal(levels: _Levels) -> Basis:
    """With one normal prior on these coefficients, all levels have the same prior (Rouder et al. 2012)."""
    columns = _helmert(levels).values
    return _numbered(columns / np.linalg.norm(columns, axis=0))


def _successive_differences(levels: _Levels) -> Basis:
    level, column = np.ogrid[: len(levels), 1 : len(levels)]
    suffixes = tuple(f"{later}-{earlier}" for earlier, later in pairwise(levels))
    return Basis(column / len(levels) - (level < column), suffixes)


def _polynomial(levels: _Levels) -> Basis:
    count, scores = len(levels), np.arange(len(levels), dtype=float)
    suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))[: count - 1]
    return Basis(polynomials.evaluate(scores, polynomials.recurrence(scores, count - 1)), suffixes)


CODINGS: dict[str, Callable[[_Levels], Basis]] = {
    "treatment": _treatment,
    "sum": _sum,
    "helmert": _helmert,
    "poly": _polynomial,
    "sdif": _successive_differences,
    "SAS": _last_as_reference,
    "orthonormal": _orthonormal,
}


def _checked(name: str, coding: Coding) -> Coding:
    if isinstance(coding, str):
        if (plain := coding.strip().removeprefix("contr.")) not in CODINGS:
            remedy = suggest(plain, CODINGS, f"Choose from {listed(list(CODINGS))}.")
            raise InputError(f"There is no coding '{coding}'.", remedy)
        return plain
    try:
        return {str(suffix): list(map(float, values)) for suffix, values in coding.items()}
    except (AttributeError, TypeError, ValueError):
        remedy = 'Give a name such as "sum", or columns such as {"treated": [-1, 0.5, 0.5]}.'
        raise InputError(f"The contrasts of {name} are not a coding.", remedy) from None


def declared_codings(contrasts: Mapping[str, Coding] | None) -> dict[str, Coding]:
    """The coding of each column that has one, as plain values."""
    if not isinstance(contrasts, Mapping | None):
        raise InputError("The contrasts name no column.", 'Write, for one, contrasts={"site": "sum"}.')
    return {tidy(name): _checked(name, coding) for name, coding in (contrasts or {}).items()}


def _written_out(variable: Node, columns: Mapping[str, Sequence[float]], levels: _Levels) -> Basis:
    if not columns or any(len(values) != len(levels) for values in columns.values()):
        remedy = f"Give each column {len(levels)} numbers, for {listed(levels)}."
        raise InputError(f"The contrasts of {variable} do not have a number for each level.", remedy)
    matrix = np.transpose(list(columns.values()))
    whole = np.column_stack([np.ones(len(levels)), matrix])
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(whole) < whole.shape[1]:
        remedy = f"Give at most {len(levels) - 1} columns of numbers, of which none is a sum of others."
        raise InputError(f"The contrasts of {variable} repeat one another or the intercept.", remedy)
    return Basis(matrix, tuple(columns))


def coding_of(scope: Scope, variable: Node, factor: Factor) -> Basis:
    """A row for each level. As in R, the default is treatment coding, or polynomials if it is ordered."""
    key, declared = f"contrasts of {variable}", scope.frame.codings
    is_column = isinstance(variable, Name) or is_call(variable, *FACTOR_CALLS)
    for node in walk(variable) if is_column else ():
        if isinstance(node, Name) and node.text in declared:
            scope.learned.setdefault(key, declared[node.text])
    coding = scope.learned.get(key, "poly" if factor.ordered else "treatment")
    if isinstance(coding, str):
        return CODINGS[coding](factor.levels)
    return _written_out(variable, coding, factor.levels)
