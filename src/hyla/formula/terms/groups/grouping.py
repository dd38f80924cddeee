"""What stands to the right of a `|`: the groups, their levels, and any covariance among them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formats.cells import UnclearCell, is_number, numbers
from hyla.formats.table import read_table
from hyla.formula.data.columns import Factor, collated, levels_meant
from hyla.formula.data.design import distinct
from hyla.formula.data.scope import Scope
from hyla.formula.data.sources import DataFrame, is_pandas, text_of
from hyla.formula.parsing.expansion import Term, expand
from hyla.formula.parsing.syntax import Call, Name, Node, Text, flag, is_call, listed, word

Matrix: TypeAlias = str | PathLike[str] | DataFrame | ArrayLike

_SEPARATOR = "\t"  # It stands between the parts of a level of a:b. No cell holds one.


@dataclass(frozen=True)
class Grouping:
    variables: Term
    is_correlated: bool = True
    identifier: str | None = None  # Terms that share one are correlated with each other.
    cov: str | None = None

    @property
    def name(self) -> str:
        return ":".join(map(word, self.variables))

    def factor(self, scope: Scope) -> Factor:
        """Levels that the fit did not have come last."""
        first, *rest = map(scope.categories, self.variables)
        for part in rest:
            pairs, places = np.unique(first.codes * len(part.levels) + part.codes, return_inverse=True)
            codes = (divmod(pair, len(part.levels)) for pair in pairs.tolist())
            joined = [first.levels[a] + _SEPARATOR + part.levels[b] for a, b in codes]
            first = Factor.of_labels(joined, lambda level: collated(level.replace(_SEPARATOR, "_")))[places]
        return scope.levelled(f"the group {self.name}", first, is_open=True)

    def known_levels(self, scope: Scope) -> list[str]:
        return list(scope.learned[f"levels of the group {self.name}"]["levels"])


def level_texts(levels: list[str]) -> list[str]:
    texts, names = ([each.replace(_SEPARATOR, mark) for each in levels] for mark in ":_")
    return distinct(texts, names)


def level_names(levels: list[str]) -> list[str]:
    texts = level_texts(levels)
    return distinct(texts, [each.replace(" ", ".") for each in texts])


def _with_settings(call: Call, grouping: Grouping) -> tuple[Node, Grouping]:
    given = call.bind("group", "cor", "id", "cov", "dist")
    if word(given.get("dist", Text("gaussian"))) != "gaussian":
        raise InputError("Hyla's group effects are normal.", "Leave dist out.")
    identifier = word(given["id"]) if "id" in given else grouping.identifier
    cov = word(given["cov"]) if "cov" in given else None
    return given["group"], Grouping((), flag(given.get("cor"), grouping.is_correlated), identifier, cov)


def _expanded(side: Node, grouping: Grouping) -> Iterator[Grouping]:
    for term in expand(side).terms or [(side,)]:
        if isinstance(term[0], Call) and term[0].function == "gr" and len(term) == 1:
            yield from _expanded(*_with_settings(term[0], grouping))
            continue
        for variable in term:
            if is_call(variable, "mm"):
                raise InputError("Hyla lacks brms's multi-membership terms, mm().", "Use one group a row.")
            if not (isinstance(variable, Name) or is_call(variable, "factor", "as.factor")):
                raise InputError(f"{variable} cannot be a group.", "Name a column, or several as a:b or a/b.")
        yield replace(grouping, variables=term)


def groupings(bar: Call) -> tuple[Node, list[Grouping]]:
    """The left side of `(x | g)` or `(x | id | g)`, and a grouping for each term on its right."""
    (left, right), identifier = bar.arguments, None
    if isinstance(left, Call) and left.function == "|":
        identifier, left = word(left.arguments[1]), left.arguments[0]
    return left, list(_expanded(right, Grouping((), bar.function == "|", identifier)))


def _matrix_in_file(path: str | PathLike[str], levels: list[str]) -> tuple[list[Any], Floats]:
    table = read_table(path, levels)
    layout = table.layout
    size = len(layout.rows)
    if not 0 < size <= len(table.names):
        raise InputError("The matrix is not square.", "Put the names of the levels above its columns.", path)
    names, values = table.names[-size:], [cell for _, cells in layout.rows for cell in cells[-size:]]
    try:
        matrix = numbers(values, layout.decimal_mark).reshape(size, size)
    except UnclearCell as odd:
        line = layout.rows[odd.row // size][0]
        raise InputError(f"In the matrix, {odd.cause}.", odd.remedy or "Correct it.", path, line) from None
    row_names = [cells[-size - 1] for _, cells in layout.rows if len(cells) > size]
    return names, _rows_as_columns(row_names, names, matrix)


def _rows_as_columns(row_names: list[Any], names: list[Any], matrix: Floats) -> Floats:
    place = {text_of(name): row for row, name in enumerate(row_names)}
    texts = list(map(text_of, names))
    return matrix[[place[text] for text in texts]] if set(place) == set(texts) else matrix


def _labelled(name: str, given: Matrix, levels: list[str], is_order_plain: bool) -> tuple[list[Any], Floats]:
    if isinstance(given, str | PathLike):
        return _matrix_in_file(given, levels)
    try:
        matrix = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not a matrix of numbers.", "Give a file, a frame or an array.") from None
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise InputError(f"{name} is not a square matrix.", "Give it a row and a column for each level.")
    if isinstance(given, DataFrame):
        names, row_names = list(given.columns), list(given.index) if is_pandas(given, "DataFrame") else []
        return names, _rows_as_columns(row_names, names, matrix)
    if not is_order_plain or len(matrix) != len(levels):
        cause = f"{name} has no names, so its {len(matrix)} rows cannot be matched to the"
        cause += f" {len(levels)} levels."
        raise InputError(cause, "Give a frame whose columns are named after the levels.")
    return levels, matrix


def read_covariance(
    name: str, data2: Mapping[str, Matrix], levels: list[str], met: list[str]
) -> dict[str, Any]:
    """`met` has the levels in the order in which the table first shows them."""
    if name not in data2:
        remedy = f'Give it with --data2 {name}=FILE, or in Python with data2={{"{name}": matrix}}.'
        remedy += " For a phylogeny, give --trees, or trees=."
        raise InputError(f"The formula names the matrix {name}, which is not given.", remedy)
    is_numeric = all(map(is_number, levels))
    given, matrix = _labelled(name, data2[name], levels, is_numeric or (met == levels == sorted(levels)))
    texts = [" ".join((text_of(each) or "").split()) for each in given]
    names = levels_meant(texts, levels) if is_numeric and not set(levels) <= set(texts) else texts
    if len(set(names)) < len(names):
        raise InputError(f"Two columns of {name} have the same name.", "Give each level one.")
    for level in levels:
        if level not in names:
            remedy = suggest(level, names, f"Its names are: {listed(names)}.")
            raise InputError(f"The matrix {name} has no column for the level '{level}'.", remedy)
    if not (np.isfinite(matrix).all() and np.allclose(matrix, matrix.T, atol=1e-8 * abs(matrix).max())):
        raise InputError(f"{name} is not symmetric, or lacks a value.", "Give a whole covariance matrix.")
    if np.linalg.eigvalsh(matrix)[0] <= 1e-13 * abs(matrix).max():
        cause = f"{name} is not positive definite."
        raise InputError(cause, "Give a covariance matrix with no two levels alike.")
    return {"levels": names, "matrix": matrix.tolist()}
