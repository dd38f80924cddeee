"""Machine code for a graph: a log density with its gradient, or the values of some nodes."""

import threading
from dataclasses import replace

import numpy as np

from hyla.compiler.builder import Builder
from hyla.compiler.expression import REAL, Buffer, Var, equal, expr, select
from hyla.compiler.program import Program
from hyla.compiler.statements import Body
from hyla.core.arrays import Bools, Floats, Ints, Stream
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.loops import LoopWriter
from hyla.jags.graph.operations import LIKELIHOOD_TERM, PRIOR_TERM, Call, Operation
from hyla.jags.graph.schedule import Memory, Schedule
from hyla.jags.graph.sufficient import collected, given_held_values
from hyla.jags.graph.traversal import batches_under, depends_on, reached
from hyla.stan.evaluate import build, new_program, rejected_rows, stream_in
from hyla.stan.target import CompiledDensity

_NO_NODES = np.empty(0, np.int64)


class CompiledGraph(CompiledDensity):
    """Its values start with its inputs, and then `held` ones, which stay in a workspace between calls."""

    def __init__(
        self, program: Program, body: Body, writer: LoopWriter, held: int, operations: float, *results: Buffer
    ) -> None:
        self.executable = build(replace(program, body=body, results=(writer.values, *results)))
        super().__init__(self.executable)
        self._values, self._initial = writer.values, writer.initial_values()
        self.inputs, self.outputs = (each.size.bounds[0] for each in (program.inputs, program.outputs))
        self._held = slice(self.inputs, self.inputs + held)
        self._operations, self._per_thread = operations, threading.local()
        self.is_random: Bools = np.zeros(self.outputs, bool)  # Which outputs depend on a random draw.

    @property
    def operations(self) -> float:
        return self._operations

    def _values_in(self, workspace: Floats) -> Floats:
        return self.executable.read(self._values, len(self._initial), workspace)

    def new_workspace(self) -> Floats:
        workspace = super().new_workspace()
        self._values_in(workspace)[:] = self._initial
        return workspace

    def held_in(self, workspace: Floats) -> Floats:
        return self._values_in(workspace)[self._held]

    def stream_in(self, workspace: Floats) -> Stream:
        return stream_in(self.executable, workspace)

    def on_rows(self, inputs: Floats, stream: Stream | None = None) -> Floats:
        """The outputs for each row of inputs. The stream is advanced."""
        if not hasattr(self._per_thread, "workspace"):
            self._per_thread.workspace = self.new_workspace()
        outputs, workspace = np.empty((len(inputs), self.outputs)), self._per_thread.workspace
        self.stream_in(workspace)[:] = 1 if stream is None else stream
        for row, _ in rejected_rows(self.executable, inputs, outputs, workspace):
            outputs[row] = np.nan
        if stream is not None:
            stream[:] = self.stream_in(workspace)
        return outputs


def memory_for(graph: Graph, inputs: Ints, held: Ints = _NO_NODES) -> Memory:
    memory = Memory(graph)
    memory.place(np.concatenate([inputs, held]))
    return memory


def copy_elements(code: Builder, target: Buffer, source: Buffer, count: int) -> None:
    with code.loop(count) as i:
        code.set(target[i], source[i])


def _active(graph: Graph, roots: Ints, inputs: Ints) -> Bools:
    """Which nodes have a derivative in the inputs."""
    is_active = np.zeros(graph.size, bool)
    is_active[inputs] = True
    for batch in batches_under(graph, roots):
        if graph.operation_of(batch[0]) != "detach":
            is_active[batch] = is_active[graph.operands(batch)].any(1) & ~graph.is_whole[batch]
    return is_active


def compile_values(graph: Graph, inputs: Ints, outputs: Ints) -> CompiledGraph:
    memory, program, code = memory_for(graph, inputs), new_program(len(inputs), len(outputs)), Builder()
    schedule = Schedule(memory, outputs)
    writer = LoopWriter(memory, program.words)
    copy_elements(code, writer.values, program.inputs, len(inputs))
    code.emit(*writer.forwards(schedule))
    if len(outputs):
        with code.loop(len(outputs)) as i:
            code.set(program.outputs[i], writer.values[writer.slots_of(outputs, i)])
    compiled = CompiledGraph(program, code.body, writer, 0, schedule.operations)
    is_random = np.array([isinstance(each, Call) and each.is_random for each in graph.operations])
    compiled.is_random = depends_on(graph, outputs, np.flatnonzero(is_random[graph.code[: graph.size]]))[
        outputs
    ]
    return compiled


def shared_nodes(graph: Graph, roots: Ints, is_changing: Bools) -> Ints:
    """The computed nodes that do not change, but which those that do change read."""
    is_read = reached(graph, roots, stops=~is_changing)
    return np.flatnonzero(is_read & ~is_changing & (graph.arity[: graph.size] > 0))


def _when_held_values_change(code: Builder, writer: LoopWriter, schedule: Schedule, held: Ints) -> None:
    if not schedule.loops:
        return
    # The last element is zero only in a new workspace.
    last, changes = Buffer(REAL, len(held) + 1, "last"), code.variable(0.0)
    with code.loop(len(held)) as i:
        value = writer.values[writer.slots_of(held, i)]
        code.add(changes, select(equal(value, last[i]), 0.0, 1.0))
        code.set(last[i], value)
    with code.when((changes > 0) | equal(last[len(held)], 0)):
        code.emit(*writer.forwards(schedule))
    code.set(last[len(held)], 1.0)


def compile_density(
    graph: Graph, inputs: Ints, prior: Ints, likelihood: Ints, *, gradient: bool, held: Ints = _NO_NODES
) -> CompiledGraph:
    """The `Density` whose base and tempered parts are the sums of `prior` and of `likelihood`.

    The `held` leaves stay the same throughout a trajectory, so terms that depend on them alone are left out.
    """
    totals: dict[Operation, Var] = {PRIOR_TERM: Var(REAL), LIKELIHOOD_TERM: Var(REAL)}
    code, terms = Builder(), []
    for operation, own in ((PRIOR_TERM, prior), (LIKELIHOOD_TERM, likelihood)):
        found = (
            given_held_values(graph, own, ~depends_on(graph, own, inputs))
            if len(held)
            else collected(graph, own)
        )
        terms.append(graph.deferred(operation, graph.constant(found.weights), found.nodes))
        code.set(totals[operation], found.constant)
    roots, memory = np.concatenate(terms), memory_for(graph, inputs, held)
    program = new_program(len(inputs), len(inputs) if gradient else 0)
    shared = shared_nodes(graph, roots, depends_on(graph, roots, inputs)) if len(held) else _NO_NODES
    seldom, schedule = Schedule(memory, shared), Schedule(memory, roots)
    writer = LoopWriter(memory, program.words, _active(graph, roots, inputs) if gradient else None)
    copy_elements(code, writer.values, program.inputs, len(inputs))
    _when_held_values_change(code, writer, seldom, held)
    code.emit(*writer.forwards(schedule))
    if gradient:
        seeds = {totals[PRIOR_TERM]: expr(1.0), totals[LIKELIHOOD_TERM]: code.freeze(program.registers[HEAT])}
        code.fill(writer.adjoints, 0.0)
        code.emit(*writer.sums(schedule, totals, seeds), *writer.backwards(schedule))
        copy_elements(code, program.outputs, writer.adjoints, len(inputs))
    else:
        code.emit(*writer.sums(schedule, totals, None))
    code.set(program.registers[BASE], totals[PRIOR_TERM])
    code.set(program.registers[TEMPERED], totals[LIKELIHOOD_TERM])
    return CompiledGraph(program, code.body, writer, len(held), schedule.operations * (3 if gradient else 1))
