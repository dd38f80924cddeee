"""The connected parts of an undirected graph."""

import numpy as np

from hyla.core.arrays import Ints


def components(count: int, first: Ints, second: Ints) -> Ints:
    """A label for each of `count` vertices, which those joined by any path of these edges share."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(edges, directed=False)[1], np.int64)
