"""A whole block as a graph. Its relations may come in any order, so each is tried until all are resolved."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, suggest
from hyla.jags.building.arrays import FROM_DATA, UNDEFINED, NodeArrays, shown, without_ones
from hyla.jags.building.definitions import Definition
from hyla.jags.building.evaluation import Evaluator, RandomIndex
from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.building.rows import NotYet, Rows
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.traversal import Links, levels, reached
from hyla.jags.syntax import tree

_CYCLE_REMEDY = "A BUGS model may have no cycles. For a running total, give each step its own index."
_MOST_NAMED_IN_A_CYCLE = 6


@dataclass(frozen=True)
class Network:
    """The joint distribution of a program's nodes, before anything is decided about sampling it."""

    graph: Graph
    arrays: NodeArrays
    relations: tuple[tree.Relation, ...]
    plates: list[Plate]
    random_indices: list[RandomIndex]
    steps: list[Ints]  # These are the results of comparisons and roundings.

    @cached_property
    def _by_observation(self) -> tuple[list[Plate], list[Plate]]:
        is_unknown = ~self.graph.is_constant(np.arange(self.graph.size))
        return split(self.plates, (each.any_value(is_unknown) for each in self.plates))

    @property
    def latent(self) -> list[Plate]:
        """The rows of the plates that have any unknown."""
        return list(self._by_observation[0])

    @property
    def observed(self) -> list[Plate]:
        return list(self._by_observation[1])

    def error(self, element: int, cause: str, remedy: str) -> InputError:
        """An error at the statement that defines an element. `{}` in the cause stands for its name."""
        place = self.relations[self.arrays.defined_by[element]].place
        return place.error(cause.replace("{}", self.arrays.name_of(element)), remedy)


def parent_links(graph: Graph, plates: Sequence[Plate]) -> Links:
    """Links from the unknowns of these plates to their parents. A vector of parents counts as one list."""
    leaves, targets = [], []
    for plate in plates:
        values = plate.values.reshape(len(plate), -1)
        is_unknown = ~graph.is_constant(values)
        for parent in plate.parents if is_unknown.any() else ():
            own = parent if parent.ndim == 1 else graph.listed(parent.reshape(len(parent), -1))
            leaves.append(values[is_unknown])
            targets.append(np.broadcast_to(own[:, None], values.shape)[is_unknown])
    return Links(joined(leaves), joined(targets))


class _Resolver:
    def __init__(
        self,
        relations: tuple[tree.Relation, ...],
        declared: Sequence[tree.Variable],
        data: Mapping[str, Floats],
    ) -> None:
        self.graph, self.arrays, self.relations, self.data = Graph(), NodeArrays(), relations, data
        self.evaluator = Evaluator(self.graph, self.arrays)
        self.definitions = [Definition(number, each, self.evaluator) for number, each in enumerate(relations)]
        self.by_name = defaultdict[str, list[Definition]](list)
        for each in self.definitions:
            self.by_name[each.relation.left.name].append(each)
        self.evaluator.is_complete = lambda name: all(
            each.parts is not None for each in self.by_name.get(name, ())
        )
        used = tree.names_in(relations)
        self.declared = {each.name: each for each in declared if each.name in used}
        self._used = used.union(*(each.names for each in self.declared.values()))
        self._size_obstacles = dict[str, NotYet]()

    def _allocate(self, name: str, shape: tuple[int, ...]) -> None:
        self.arrays.allocate(name, shape)
        if name in self.data:
            values, elements = self.data[name].ravel(), self.arrays.elements(name).ravel()
            elements, values = elements[values == values], values[values == values]
            self.arrays.nodes[elements], self.arrays.defined_by[elements] = (
                self.graph.constant(values),
                FROM_DATA,
            )

    def _declared_shape(self, node: tree.Variable) -> tuple[int, ...]:
        extents = [self.evaluator.known(each, Rows(), "a declared size") for each in node.parts]
        if len(extents) < len(node.indices) or any(each.size > 1 or each[0] < 1 for each in extents):
            raise node.place.error(
                f"The sizes of {node.text} must be numbers of 1 or more.", "Check the data."
            )
        shape, given = tuple(int(each[0]) for each in extents), self.data.get(node.name)
        if given is not None and without_ones(given.shape) != without_ones(shape):
            cause = (
                f"{node.name} is declared with {shown(shape)}, but in the data it has {shown(given.shape)}."
            )
            raise node.place.error(cause, "Correct the declaration or the data.")
        return shape

    def _size(self, name: str) -> bool:
        """Allocate an array, if its shape can be known by now."""
        if name in self.declared:
            self._allocate(name, self._declared_shape(self.declared[name]))
            return True
        if any(each.rows is None for each in self.by_name[name]):
            return False
        shapes = [(own, each.relation) for each in self.by_name[name] for own in each.extents()]
        ranks = {
            len(own): relation for own, relation in shapes if relation.left.indices or math.prod(own) > 1
        }
        if len(ranks) > 1:
            first, second, *_ = ranks.values()
            cause = f"{name} has another number of indices here than on line {first.place.line}."
            raise second.place.error(cause, "Use the same number throughout.")
        extents = [own for own, _ in shapes if len(own) in ranks]
        self._allocate(name, tuple(map(max, zip(*extents, strict=True))) if shapes else (0,))
        return True

    def _advance(self, each: Definition) -> bool:
        if each.rows is None:
            each.expand_loops()
        elif each.parts is None and each.relation.left.name in self.arrays.shapes:
            each.claim(self.relations)
        else:
            return bool(each.parts and not each.distribution and each.compute_ready_rows())
        return True

    def _tried(self, step: Callable[[], bool], note: Callable[[NotYet], None]) -> bool:
        try:
            return step()
        except NotYet as obstacle:
            note(obstacle)
            return False

    def resolve(self) -> None:
        for name in (each for each in self.data if each in self._used and each not in self.declared):
            self._allocate(name, self.data[name].shape)
        has_moved, waiting = True, self.definitions
        while has_moved:
            has_moved = False
            for each in waiting:
                has_moved |= self._tried(partial(self._advance, each), partial(setattr, each, "obstacle"))
            for name in [each for each in (*self.declared, *self.by_name) if each not in self.arrays.shapes]:
                note = partial(self._size_obstacles.__setitem__, name)
                has_moved |= name not in self.arrays.shapes and self._tried(partial(self._size, name), note)
            has_moved = has_moved or any(
                self._tried(each.compute_again, partial(setattr, each, "obstacle")) for each in waiting
            )
            waiting = [
                each for each in waiting if each.parts is None or (each.parts and not each.distribution)
            ]
        if waiting:
            raise self._why_stuck(self._obstacle_of(waiting[0]))

    def _obstacle_of(self, each: Definition, element: int | None = None) -> NotYet:
        """What a relation waits for; or with `element`, what that one does."""
        for part in each.parts or ():
            is_own = (part.elements == element).reshape(len(part.elements), -1).any(1) | (element is None)
            for awaited in part.awaited[is_own & (part.awaited < 0)][:1]:
                return NotYet(each.relation.right, ~int(awaited))
        name = each.relation.left.name
        is_sized = each.rows is None or name in self.arrays.shapes
        return each.obstacle if is_sized and each.obstacle else NotYet(each.relation.left, name)

    def _why_stuck(self, obstacle: NotYet) -> InputError:
        """Follow what each waits for, to something that is never defined or round a cycle."""
        seen = list[str | int]()
        while (awaited := obstacle.awaited) not in seen:
            seen.append(awaited)
            name = awaited if isinstance(awaited, str) else self.arrays.array_of(awaited)
            unclaimed = [each for each in self.by_name.get(name, ()) if each.parts is None]
            if isinstance(awaited, int) and (number := self.arrays.defined_by[awaited]) != UNDEFINED:
                obstacle = self._obstacle_of(self.definitions[number], awaited)
            elif isinstance(awaited, str) and name in self._size_obstacles:
                obstacle = self._size_obstacles[name]
            elif unclaimed:
                obstacle = self._obstacle_of(min(unclaimed, key=lambda each: each.rows is not None))
            else:
                return self.undefined(obstacle)
        cycle = seen[seen.index(awaited) :]
        names = [each if isinstance(each, str) else self.arrays.name_of(each) for each in cycle]
        return _cycle(obstacle.expression.place.error, names)

    def undefined(self, obstacle: NotYet) -> InputError:
        node, awaited = obstacle.expression, obstacle.awaited
        if isinstance(awaited, str):
            remedy = suggest(
                awaited, {*self.data, *self.by_name} - {awaited}, "Add it to the data, or define it."
            )
            return node.place.error(f"{awaited} is not in the data, and no statement defines it.", remedy)
        name = self.arrays.name_of(awaited)
        if self.arrays.array_of(awaited) in self.data:
            remedy = "Give it a distribution, so that it is estimated; or fill it in, or drop its row."
            return node.place.error(
                f"{name} is missing (NA) in the data, and no statement defines it.", remedy
            )
        return node.place.error(
            f"{name} is used here, but is never defined.", "Check the limits of the loops."
        )


def _cycle(error: Callable[[str, str], InputError], names: Sequence[str]) -> InputError:
    others = ", ".join(names[1:_MOST_NAMED_IN_A_CYCLE]) + (
        ", ..." if len(names) > _MOST_NAMED_IN_A_CYCLE else ""
    )
    return error(f"{names[0]} depends on itself{', through ' + others if others else ''}.", _CYCLE_REMEDY)


def _require_no_cycle(network: Network) -> None:
    graph, leaves = network.graph, joined(each.values for each in network.plates)
    links = parent_links(graph, network.plates)
    nodes = np.flatnonzero(reached(graph, leaves, links))
    is_stuck = np.zeros(graph.size, bool)
    is_stuck[nodes] = levels(graph, nodes, links) < 0
    if not is_stuck.any():
        return
    path, node = dict[int, None](), int(is_stuck.argmax())
    while node not in path:
        path[node], here = None, np.array([node])
        parents = np.append(graph.edges(here)[1], links.edges(here)[1])
        node = int(parents[is_stuck[parents]][0])
    cycle: Ints = np.array(list(path)[list(path).index(node) :])
    element_of = dict(
        zip(leaves.tolist(), joined(each.elements for each in network.plates).tolist(), strict=True)
    )
    elements = [element_of[each] for each in cycle.tolist() if each in element_of]
    raise _cycle(partial(network.error, elements[0]), list(map(network.arrays.name_of, elements)))


def build_network(
    relations: tuple[tree.Relation, ...], declared: Sequence[tree.Variable], data: Mapping[str, Floats]
) -> Network:
    """In the data, NaN marks a missing value."""
    resolver = _Resolver(relations, declared, data)
    resolver.resolve()
    try:
        plates = [plate for each in resolver.definitions if each.distribution for plate in each.plates()]
    except NotYet as obstacle:
        raise resolver.undefined(obstacle) from None
    network = Network(
        resolver.graph,
        resolver.arrays,
        relations,
        plates,
        resolver.evaluator.random_indices,
        resolver.evaluator.steps,
    )
    _require_no_cycle(network)
    return network
