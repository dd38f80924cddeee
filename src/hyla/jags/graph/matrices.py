"""Linear algebra on nodes. The first axis counts the rows of a plate."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.reductions import along_rows
from hyla.jags.graph.store import MOST_NODES, too_many_nodes
from hyla.jags.graph.tracing import invoked

_ASYMMETRY = 1e-7  # Data that were written with fewer digits are symmetric to this share.


def _or_nan(function: Callable[..., Any], matrix: Floats) -> Floats:
    try:
        return np.asarray(function(matrix), float)
    except np.linalg.LinAlgError:
        return np.full_like(matrix, np.nan)


def _cholesky_factor(matrix: Floats) -> Floats:
    is_symmetric = np.abs(matrix - matrix.T).max() <= _ASYMMETRY * np.abs(matrix).max()
    return _or_nan(np.linalg.cholesky, matrix if is_symmetric else -np.eye(len(matrix)))


def _inverse(matrix: Floats) -> Floats:
    return _or_nan(np.linalg.inv, matrix)


def cholesky_factor(graph: Graph, matrix: Ints) -> Ints:
    """The lower factor, which is NaN unless the matrix is symmetric and positive definite."""
    return np.tril(invoked(graph, "cholesky_decompose", matrix.shape[1:], matrix, twin=_cholesky_factor))


def inverse(graph: Graph, matrix: Ints) -> Ints:
    return invoked(graph, "inverse", matrix.shape[1:], matrix, twin=_inverse)


def symmetric_inverse(graph: Graph, matrix: Ints) -> Ints:
    """Its two halves are the same nodes, so rounding cannot make it asymmetric."""
    found = inverse(graph, matrix)
    return np.tril(found) + np.tril(found, -1).swapaxes(1, 2)


def half_log_determinant(graph: Graph, factor: Ints) -> Ints:
    return along_rows(graph, "add", graph.apply("log", factor.diagonal(axis1=1, axis2=2)))


def product(graph: Graph, left: Ints, right: Ints) -> Ints:
    """The product of two matrices. That of constants is left to NumPy."""
    if graph.is_constant(left).all() and graph.is_constant(right).all():
        return graph.constant(graph.value[left] @ graph.value[right])
    if max(len(left), len(right)) * left[0].size * right.shape[2] > MOST_NODES:
        raise too_many_nodes()
    return along_rows(graph, "add", graph.apply("multiply", left[:, :, None], right.swapaxes(1, 2)[:, None]))
