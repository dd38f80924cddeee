"""The named arrays of a program. Their elements are numbered in one sequence, the last index fastest."""

import math
from bisect import bisect_right

import numpy as np

from hyla.core.arrays import Ints
from hyla.jags.graph.operations import Shape
from hyla.jags.graph.store import MOST_NODES, too_many_nodes

UNDEFINED, FROM_DATA = -1, -2


def without_ones(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if extent != 1)


def shown(shape: Shape) -> str:
    return f"size {' x '.join(map(str, shape))}" if shape else "one number"


class NodeArrays:
    """Until an element has its node, it holds `~element`. So whatever waits for it can say which it is.

    Attributes:
        nodes: The node of each element.
        defined_by: The number of the relation that defines each element, or UNDEFINED or FROM_DATA.
    """

    def __init__(self) -> None:
        self.shapes, self._starts = dict[str, Shape](), dict[str, int]()
        self.nodes, self.defined_by = np.empty((2, 0), np.int64)

    def allocate(self, name: str, shape: Shape) -> None:
        start, size = len(self.nodes), math.prod(shape)
        if start + size > MOST_NODES:
            raise too_many_nodes()
        self.shapes[name], self._starts[name] = shape, start
        self.nodes = np.append(self.nodes, ~np.arange(start, start + size))
        self.defined_by = np.append(self.defined_by, np.full(size, UNDEFINED))

    def start_of(self, name: str) -> int:
        return self._starts[name]

    def elements(self, name: str) -> Ints:
        return self._starts[name] + np.arange(math.prod(self.shapes[name])).reshape(self.shapes[name])

    def array_of(self, element: int) -> str:
        return list(self._starts)[bisect_right(list(self._starts.values()), element) - 1]

    def labels(self, name: str, elements: Ints) -> list[str]:
        """The indices of some elements of an array, such as "2,1"."""
        indices = np.unravel_index(elements - self._starts[name], self.shapes[name] or (1,))
        return [",".join(map(str, each)) for each in (np.transpose(indices) + 1).tolist()]

    def name_of(self, element: int) -> str:
        name = self.array_of(element)
        return f"{name}[{self.labels(name, np.array([element]))[0]}]" if self.shapes[name] else name
