"""What one relation defines: its rows, the extents that its left side needs, and its elements."""

import math
from dataclasses import dataclass, field

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.jags.building.arrays import FROM_DATA, UNDEFINED, shown, without_ones
from hyla.jags.building.evaluation import Evaluator, awaited_in
from hyla.jags.building.functions import BadArguments, arguments_for, squeezed
from hyla.jags.building.names import distribution_of
from hyla.jags.building.plates import Plate
from hyla.jags.building.rows import NotYet, Rows, in_parts
from hyla.jags.distributions.categories import CATEGORICAL
from hyla.jags.distributions.observable import Sum
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.graph.limits import narrow
from hyla.jags.graph.operations import Shape
from hyla.jags.graph.store import MOST_NODES, ranges, too_many_nodes
from hyla.jags.syntax import tree


@dataclass
class Part:
    """Rows whose left sides have one shape. Each waits for an element if its `awaited` is negative."""

    rows: Rows
    elements: Ints
    awaited: Ints

    def __getitem__(self, which: Ints) -> "Part":
        return Part(self.rows[which], self.elements[which], self.awaited[which])


@dataclass(eq=False)
class Definition:
    """A relation is resolved in steps, each of which may have to wait for other relations."""

    number: int
    relation: tree.Relation
    evaluator: Evaluator
    rows: Rows | None = None
    parts: list[Part] | None = None
    obstacle: NotYet | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.graph, self.arrays = self.evaluator.graph, self.evaluator.arrays
        self.distribution = distribution_of(self.relation) if self.relation.is_stochastic else None

    def expand_loops(self) -> None:
        rows = Rows()
        for loop in self.relation.loops:
            if not rows.count:
                break
            owners, values = self._iterations(loop.over, rows)
            rows = Rows(len(owners), rows[owners].counters | {loop.counter: self.graph.constant(values)})
        self.rows = rows

    def _iterations(self, over: tree.Expression, rows: Rows) -> tuple[Ints, Floats]:
        """For each iteration of an inner loop, its row in the outer ones and its counter's value."""
        if isinstance(over, tree.Chain) and over.operators[0] == ":":
            first, lengths = (np.broadcast_to(each, rows.count) for each in self.evaluator.ends(over, rows))
            if lengths.sum() > MOST_NODES:
                raise too_many_nodes(over.place.error)
            counts = lengths.astype(np.int64)
            return np.arange(rows.count).repeat(counts), first.repeat(counts) + ranges(0, counts)
        owners, values = [], []
        for numbers, found in in_parts(
            rows, lambda own: self.evaluator.known(over, own, "the values of a loop")
        ):
            owners.append(numbers.repeat(found[0].size))
            values.append(np.broadcast_to(found, (len(numbers), *found.shape[1:])).ravel())
        return np.concatenate(owners), np.concatenate(values)

    def _right_shape(self, rows: Rows) -> Shape:
        if self.distribution is None:
            return self.evaluator.value(self.relation.right, rows).shape[1:]
        if isinstance(self.distribution, Scalar):
            return ()
        arguments = [self.evaluator.value(each, rows) for each in self.relation.right.parts]
        return self.distribution.shape(*(each.shape[1:] for each in arguments))

    def _extents_in(self, rows: Rows) -> Shape:
        """An empty index takes its extent from the right side."""
        left, extents, ranged = self.relation.left, list[int](), list[int]()
        if not left.indices:
            return without_ones(self._right_shape(rows))
        for number, index in enumerate(left.indices):
            values = self.evaluator.known(index, rows, "an index on the left") if index else np.ones((1, 2))
            if values.min() < 1:
                row = int(values.reshape(len(values), -1).min(1).argmin())
                raise self.evaluator.out_of_range(left, number, values.min(), self.evaluator.where(rows, row))
            extents.append(int(min(values.max(), MOST_NODES + 1)))
            if math.prod(extents) > MOST_NODES:
                raise too_many_nodes(left.place.error)
            ranged += [number] if values.ndim > 1 else []
        if None in left.indices:
            for number, extent in zip(ranged, without_ones(self._right_shape(rows)), strict=False):
                extents[number] = extents[number] if left.indices[number] else extent
        return tuple(extents)

    def extents(self) -> list[Shape]:
        assert self.rows is not None
        return [each for _, each in in_parts(self.rows, self._extents_in)]

    def _elements_in(self, rows: Rows) -> Ints:
        left = self.relation.left
        for index in left.parts:
            self.evaluator.known(index, rows, "an index on the left")
        elements = squeezed(self.evaluator.elements(left, self.evaluator.indices(left, rows)))
        return np.broadcast_to(elements, (rows.count, *elements.shape[1:]))

    def claim(self, relations: tuple[tree.Relation, ...]) -> None:
        """Take its elements. Those of a stochastic relation that are not data become leaves."""
        assert self.rows is not None
        arrays, found = self.arrays, list(in_parts(self.rows, self._elements_in))
        self.parts = [
            Part(self.rows[rows], elements, np.zeros(len(rows), np.int64)) for rows, elements in found
        ]
        if not found:
            return
        elements = np.concatenate([each.ravel() for _, each in found])
        self._require_new(elements, relations)
        arrays.defined_by[elements] = self.number
        if self.distribution:
            unknown = elements[arrays.nodes[elements] < 0]
            is_whole = self.distribution.is_discrete or isinstance(self.distribution, Sum)
            arrays.nodes[unknown] = self.graph.leaves(len(unknown), is_whole=is_whole)
            if self.distribution.is_discrete:
                narrow(self.graph, arrays.nodes[unknown], float(self.distribution is CATEGORICAL), np.inf)

    def _require_new(self, elements: Ints, relations: tuple[tree.Relation, ...]) -> None:
        place, earlier, name_of = self.relation.place, self.arrays.defined_by[elements], self.arrays.name_of
        ordered = np.sort(elements)
        for element in ordered[1:][np.diff(ordered) == 0][:1]:
            remedy = "Move it out of the loop, or give it the loop's counter as an index."
            raise place.error(f"{name_of(element)} is defined more than once by this statement.", remedy)
        for element, other in zip(elements[earlier >= 0][:1], earlier[earlier >= 0], strict=False):
            cause = f"{name_of(element)} is defined twice: here, and on line {relations[other].place.line}."
            raise place.error(cause, "Keep one. In BUGS a node has one definition, and is never changed.")
        if not self.distribution:
            for element in elements[earlier == FROM_DATA][:1]:
                remedy = "Leave it out of the data, or make it NA; or define it in a data block."
                raise place.error(f"{name_of(element)} is in the data, but is also defined by <-.", remedy)
        assert (earlier[earlier != FROM_DATA] == UNDEFINED).all()

    def _require_shape(self, elements: Ints, shape: Shape) -> None:
        if elements.shape[1:] != without_ones(shape):
            left = self.relation.left.text
            ours, theirs = shown(elements.shape[1:]), shown(without_ones(shape))
            cause = f"{left} has {ours}, but the right side has {theirs}."
            raise self.relation.place.error(cause, "Check the indices, or write a loop.")

    def compute_ready_rows(self) -> bool:
        """Compute the rows of a deterministic relation that no longer wait. Return whether there are any."""
        assert self.parts is not None
        nodes, has_moved = self.arrays.nodes, False
        for part in self.parts:
            ready = np.flatnonzero((part.awaited >= 0) | (nodes[~part.awaited.clip(max=-1)] >= 0))
            for rows, found in in_parts(
                part.rows[ready], lambda own: self.evaluator.value(self.relation.right, own)
            ):
                self._require_shape(part.elements, found.shape[1:])
                own, has_moved = ready[rows], True
                found = np.broadcast_to(squeezed(found), part.elements[own].shape)
                part.awaited[own] = awaited_in(found)
                nodes[part.elements[own[part.awaited[own] >= 0]]] = found[part.awaited[own] >= 0]
        if has_moved:
            self.parts = [
                part[np.flatnonzero(part.awaited < 0)] for part in self.parts if part.awaited.min() < 0
            ]
        return has_moved

    def compute_again(self) -> bool:
        """Try all rows that wait, as a pick may await an element that is never defined. Did any finish?"""
        if self.distribution or not self.parts:
            return False
        before = sum(len(each.awaited) for each in self.parts)
        for part in self.parts:
            part.awaited[:] = 0
        self.compute_ready_rows()
        return sum(len(each.awaited) for each in self.parts) < before

    def _defined(self, node: tree.Expression, rows: Rows) -> Ints:
        if (found := self.evaluator.value(node, rows)).min() < 0:
            raise NotYet(node, ~int(found[found < 0][0]))
        return found

    def _parents(self, rows: Rows) -> tuple[tuple[Ints, ...], tuple[Ints, ...]]:
        node, limits, ends = self.relation.right, self.relation.limits, []
        assert self.distribution
        try:
            arguments = arguments_for(
                self.distribution, self.graph, *(self._defined(each, rows) for each in node.parts)
            )
        except BadArguments as clause:
            raise node.place.error(f"{node.text} {clause}.", "Check the indices and the data.") from None
        for end, default in zip(
            (limits.lower, limits.upper) if limits else (), (-np.inf, np.inf), strict=False
        ):
            ends.append(self._defined(end, rows) if end else self.graph.constant([default]))
            if end and ends[-1].ndim > 1:
                raise end.place.error(f"The limit {end.text} must be one number.", "Check the indices.")
        return arguments, tuple(ends)

    def plates(self) -> list[Plate]:
        assert self.distribution and self.parts is not None
        relation, found = self.relation, []
        for part in self.parts:
            for rows, (arguments, ends) in in_parts(part.rows, self._parents):
                shape = self.distribution.shape(*(each.shape[1:] for each in arguments))
                self._require_shape(part.elements, shape)
                elements = part.elements[rows].reshape(len(rows), *shape)
                # With fixed parameters the two kinds of limit differ only by a constant.
                is_fixed = all(self.graph.is_constant(each).all() for each in (*arguments, *ends))
                has_tails = isinstance(self.distribution, Scalar) and self.distribution.has_tails
                truncates = relation.limits and (relation.limits.truncates or (is_fixed and has_tails))
                limits = (ends, ()) if truncates else ((), ends)
                values = self.arrays.nodes[elements]
                found.append(Plate(relation, self.distribution, elements, values, arguments, *limits))
        return found
