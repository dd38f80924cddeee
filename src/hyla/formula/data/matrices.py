"""The matrices of `data2`, each with a row and a column for each level of a factor."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formats.cells import UnclearCell, is_number, numbers
from hyla.formats.table import read_table
from hyla.formula.data.columns import levels_meant
from hyla.formula.data.sources import DataFrame, is_pandas, text_of
from hyla.formula.parsing.syntax import listed

Matrix: TypeAlias = str | PathLike[str] | DataFrame | ArrayLike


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


def read_symmetric(
    name: str, data2: Mapping[str, Matrix], levels: list[str], met: list[str], advice: str = ""
) -> tuple[list[str], Floats]:
    """Its names and its values. `met` has the levels in the order in which the table first shows them."""
    if name not in data2:
        remedy = f'Give it with --data2 {name}=FILE, or in Python with data2={{"{name}": matrix}}.'
        raise InputError(f"The formula names the matrix {name}, which is not given.", remedy + advice)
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
        raise InputError(f"{name} is not symmetric, or lacks a value.", "Give the whole matrix.")
    return names, matrix


def read_covariance(
    name: str, data2: Mapping[str, Matrix], levels: list[str], met: list[str]
) -> dict[str, Any]:
    names, matrix = read_symmetric(name, data2, levels, met, " For a phylogeny, give --trees, or trees=.")
    if np.linalg.eigvalsh(matrix)[0] <= 1e-13 * abs(matrix).max():
        cause = f"{name} is not positive definite."
        raise InputError(cause, "Give a covariance matrix with no two levels alike.")
    return {"levels": names, "matrix": matrix.tolist()}
