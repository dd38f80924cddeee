"""Metropolis updates of the discrete unknowns that are not summed out.

Unknowns that share no factor have one colour. All of a colour are proposed at once, one pass computes every
factor, and each is then accepted or put back on the evidence of its own factors.
"""

import numpy as np

from hyla.compiler.builder import Builder
from hyla.compiler.columns import column_of
from hyla.compiler.expression import REAL, Buffer, Expr, apply, equal, larger, real, select, smaller
from hyla.compiler.program import REGISTERS
from hyla.core.arrays import Bools, Floats, Ints, Stream
from hyla.jags.discrete.scopes import Scopes
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.loops import LoopWriter
from hyla.jags.graph.programs import CompiledGraph, copy_elements, memory_for, shared_nodes
from hyla.jags.graph.reductions import sums
from hyla.jags.graph.schedule import Schedule
from hyla.jags.graph.tracing import new_context, pointwise
from hyla.stan.evaluate import STREAM_WORDS, new_program
from hyla.stan.library.scalars import exp, floor, log
from hyla.stan.library.variates import Variates

# An impossible factor counts as this, times one more than its distance from being possible. No possible state
# is ever left for such a one, and from an impossible start the same updates lead to a possible one.
PENALTY = -1e13
# A node of two states stays put in this share of proposals. Otherwise one with no data would alternate.
_STAYING = 0.1
# The step of a count is tuned to this acceptance, which suits one dimension (Roberts and Rosenthal 2001).
_WANTED_ACCEPTANCE = 0.44
_LEAST_STEP_OF_A_COUNT, _LONGEST_STEP = 0.3, 1e12
# A start is given up when so many sets of sweeps have made nothing more possible.
_SWEEPS_AT_ONCE, _PATIENCE, _RATE_AT_THE_START = 5, 10, 0.5
_SWEEPS, _LEARNING_RATE = STREAM_WORDS, 3  # These are a word and a register.


def _colours(factors_of: list[list[int]], count: int) -> Ints:
    """Each variable takes the first colour that none of its factors has yet."""
    taken, colours = [0] * count, []
    for factors in factors_of:
        used = 0
        for factor in factors:
            used |= taken[factor]
        colours.append((~used & (used + 1)).bit_length() - 1)
        for factor in factors:
            taken[factor] |= 1 << colours[-1]
    return np.array(colours, np.int64)


def _offsets(counts: Ints | list[int]) -> Buffer:
    return Buffer.holding(np.cumsum([0, *counts]))


class Sweep:
    """The compiled updates. Their state is in a workspace: the unknowns, and the typical step of each.

    Attributes:
        operations: Roughly the arithmetic of one sweep over all the unknowns.
    """

    def __init__(
        self,
        graph: Graph,
        coordinates: Ints,
        variables: Ints,
        is_unordered: Bools,
        terms: Ints,
        distances: Ints,
    ) -> None:
        """`distances` say how far values are outside their supports, and are zero in any possible state."""
        self.lowest, self.highest = graph.low[variables], graph.high[variables]
        self._is_whole, self._is_unordered = graph.is_whole[variables], is_unordered
        scores = pointwise(graph, lambda term: select(term > PENALTY, term, PENALTY), terms)
        roots = np.append(scores, graph.apply("multiply", distances, graph.constant(PENALTY)))
        scopes = Scopes(graph, roots, variables)
        roots = roots[scopes.of[roots] > 0]
        distinct, which = np.unique(scopes.of[roots], return_inverse=True)
        self._factors_of: list[list[int]] = [[] for _ in variables]
        for factor, scope in enumerate(distinct.tolist()):
            for variable in scopes.members[scope]:
                self._factors_of[variable].append(factor)
        self._colours = _colours(self._factors_of, len(distinct))
        is_changing = scopes.of > 0
        factors = sums(graph, roots, which, len(distinct))
        is_changing = np.append(is_changing, ~graph.is_constant(np.arange(len(is_changing), graph.size)))
        self.compiled = self._compiled(graph, coordinates, variables, factors, is_changing)

    def _compiled(
        self, graph: Graph, coordinates: Ints, variables: Ints, factors: Ints, is_changing: Bools
    ) -> CompiledGraph:
        memory, program = memory_for(graph, coordinates, variables), new_program(len(coordinates), 1)
        once = Schedule(memory, shared_nodes(graph, factors, is_changing))
        repeated = Schedule(memory, factors)
        writer, call = LoopWriter(memory, program.words), new_context(program.words)
        self._writer, self._random, self._first, self._factors = (
            writer,
            Variates(call),
            len(coordinates),
            factors,
        )
        self._steps, self._scores = Buffer(REAL, len(variables), "step"), Buffer(REAL, len(factors), "score")
        self._before = Buffer(REAL, len(variables), "before")
        code, count = call.code, int(self._colours.max()) + 1
        self.operations = count * (repeated.operations + len(factors)) + 60 * len(variables)
        copy_elements(code, writer.values, program.inputs, len(coordinates))
        code.emit(*writer.forwards(once))
        # The first pass has a colour with no members, and only scores the factors.
        order, starts = (
            Buffer.holding(self._colours.argsort(kind="stable")),
            _offsets([0, *np.bincount(self._colours)]),
        )
        colour = code.variable(0)
        with code.loop(code.freeze(1 + program.words[_SWEEPS] * count)):
            first = code.freeze(starts[colour])
            members = code.freeze(starts[colour + 1] - first)
            with code.loop(members) as i:
                self._propose(code, code.freeze(order[first + i]))
            code.emit(*writer.forwards(repeated))
            with code.when(equal(colour, 0)), code.loop(len(factors)) as factor:
                code.set(self._scores[factor], self._new_score(factor))
            with code.loop(members) as i:
                self._decide(code, code.freeze(order[first + i]), program.registers[_LEARNING_RATE])
            code.set(colour, select(colour < count, colour + 1, 1))
        code.set(program.outputs[0], code.looped_total([self._scores.size], self._scores.__getitem__))
        return CompiledGraph(program, code.body, writer, len(variables), self.operations, self._steps)

    def _new_score(self, factor: Expr) -> Expr:
        return self._writer.values[self._writer.slots_of(self._factors, factor)]

    def _propose(self, code: Builder, variable: Expr) -> None:
        """Every proposal is symmetric. One that falls outside the range leaves the value as it is."""
        place, lowest = self._writer.values[variable + self._first], Buffer.holding(self.lowest)[variable]
        highest, choice = Buffer.holding(self.highest)[variable], self._random.uniform()
        code.set(self._before[variable], place)
        proposed = code.variable(place)
        is_whole = column_of(self._is_whole, variable)
        with code.when(is_whole & equal(highest - lowest, 1)):
            code.set(proposed, select(choice < _STAYING, place, lowest + highest - place))
        with code.otherwise():
            share = self._random.uniform()
            length = -log(abs(2 * share - 1)) * self._steps[variable]
            step = select(share < 0.5, -1.0, 1.0) * select(is_whole, 1 + floor(length), length)
            is_anywhere = column_of(self._is_unordered, variable) & (choice < 0.5)
            code.set(
                proposed, select(is_anywhere, lowest + floor(share * (highest - lowest + 1)), place + step)
            )
        code.set(place, select((proposed >= lowest) & (proposed <= highest), proposed, place))

    def _decide(self, code: Builder, variable: Expr, learning_rate: Expr) -> None:
        place, step = self._writer.values[variable + self._first], self._steps[variable]
        starts = _offsets(list(map(len, self._factors_of)))
        own = Buffer.holding(np.array([0, *(each for factors in self._factors_of for each in factors)]))
        first = code.freeze(starts[variable] + 1)
        count = code.freeze(starts[variable + 1] + 1 - first)
        gain = code.variable(0.0)
        with code.loop(count) as k:
            factor = code.freeze(own[first + k])
            code.set(gain, gain + (self._new_score(factor) - self._scores[factor]))
        is_accepted = code.freeze(
            (log(self._random.uniform()) < gain) & ~equal(place, self._before[variable])
        )
        with code.when(is_accepted), code.loop(count) as k:
            factor = code.freeze(own[first + k])
            code.set(self._scores[factor], self._new_score(factor))
        code.set(place, select(is_accepted, place, self._before[variable]))
        with code.when(learning_rate > 0):
            change = exp(learning_rate * (real(apply("count", is_accepted)) - _WANTED_ACCEPTANCE))
            least = select(column_of(self._is_whole, variable), _LEAST_STEP_OF_A_COUNT, 1 / _LONGEST_STEP)
            code.set(step, smaller(larger(step * change, least), _LONGEST_STEP))

    def new_workspace(self) -> Floats:
        return self.compiled.new_workspace()

    def values_in(self, workspace: Floats) -> Floats:
        return self.compiled.held_in(workspace)

    def steps_in(self, workspace: Floats) -> Floats:
        return self.compiled.executable.read(self._steps, len(self.lowest), workspace)

    def __call__(
        self, position: Floats, stream: Stream, sweeps: int, learning_rate: float, workspace: Floats
    ) -> float:
        """Update all the unknowns so many times. Return the sum of their factors, which has any penalties."""
        words, total = workspace.view(np.uint64)[REGISTERS:], np.empty(1)
        words[:STREAM_WORDS], words[_SWEEPS], workspace[_LEARNING_RATE] = stream, sweeps, learning_rate
        if status := self.compiled(position, total, workspace):
            raise self.compiled.explain(status, workspace)
        stream[:] = words[:STREAM_WORDS]
        return float(total[0])

    def _usual_start(self, random: np.random.Generator) -> Floats:
        """Most binary nodes start at 1, since an animal that is present can explain any observation."""
        spans, shares = self.highest - self.lowest, random.random(len(self.lowest))
        lowest = np.where(np.isfinite(self.lowest), self.lowest, np.minimum(self.highest - 1, 0))
        anywhere, is_present = (
            np.floor(shares * np.minimum(spans + 1, _LONGEST_STEP)),
            shares < random.uniform(0.5, 1),
        )
        counts = np.where(spans == 1, is_present, random.geometric(0.3, len(spans)))
        reals = shares * np.where(np.isfinite(spans), spans, 1)
        return lowest + np.select([~self._is_whole, self._is_unordered], [reals, anywhere], counts)

    def start(self, position: Floats, given: Floats, random: np.random.Generator, workspace: Floats) -> bool:
        values = np.where(
            np.isnan(given), self._usual_start(random), np.where(self._is_whole, given.round(), given)
        )
        self.values_in(workspace)[:], self.steps_in(workspace)[:] = values.clip(self.lowest, self.highest), 1
        stream, best, stalled = random.bit_generator.random_raw(STREAM_WORDS), -np.inf, 0
        total = self(position, stream, 0, 0.0, workspace)
        while total < PENALTY / 2 and stalled < _PATIENCE:
            total = self(position, stream, _SWEEPS_AT_ONCE, _RATE_AT_THE_START, workspace)
            best, stalled = (total, 0) if total > best - PENALTY / 2 else (best, stalled + 1)
        return total > PENALTY / 2
