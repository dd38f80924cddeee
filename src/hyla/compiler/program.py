"""A whole program of the loop language, and the passes that prepare it for emission."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hyla.compiler.builder import Builder
from hyla.compiler.dead_code import remove_dead_code
from hyla.compiler.expression import INT, REAL, Buffer, Expr, Storage, Var
from hyla.compiler.hoist import hoist
from hyla.compiler.propagate import propagate
from hyla.compiler.reverse import differentiate
from hyla.compiler.statements import Body, For, walk
from hyla.compiler.straighten import straighten
from hyla.compiler.subtotals import merge_subtotals

REGISTERS = 8


@dataclass(frozen=True)
class Program:
    """A program and its storage.

    `inputs` and `outputs` are copied from and to the caller's arrays. `registers` and `words` begin the
    workspace, where the caller can set and read them between calls. `results` stay in the workspace, for
    `Executable.read`.
    """

    inputs: Buffer
    outputs: Buffer
    body: Body = ()
    results: tuple[Buffer, ...] = ()
    registers: Buffer = field(default_factory=lambda: Buffer(REAL, REGISTERS, "register"))
    words: Buffer = field(default_factory=lambda: Buffer(INT, REGISTERS, "word"))


def _outline(body: Body) -> list[Var | type]:
    return [each.counter if isinstance(each, For) else type(each) for each in walk(body)]


def finish(
    program: Program,
    totals: Mapping[Var, Expr],
    *,
    seeds: Mapping[Var, Expr] | None = None,
    optimised: bool = True,
) -> Program:
    """The program, ending with each total stored in its place.

    With `seeds`, its outputs are the gradient of the sum of each total times its seed.
    """
    kept = frozenset[Storage]([program.outputs, program.registers, program.words, *program.results, *totals])
    body = program.body
    if optimised:
        body = remove_dead_code(propagate(merge_subtotals(body, totals)), kept)
        body = merge_subtotals(body, totals)
        # Only a density is straightened, since elsewhere a message should name the first row that is wrong.
        if totals and _outline(straight := tuple(straighten(body))) != _outline(body):
            body = merge_subtotals(remove_dead_code(propagate(straight), kept), totals)
        body = remove_dead_code(tuple(hoist(body)), kept)
    code = Builder()
    if seeds is not None:
        frozen = {total: code.freeze(seed) for total, seed in seeds.items()}
        body = differentiate(body, program.inputs, program.outputs, frozen)
        body = remove_dead_code(body, kept) if optimised else body
    code.emit(*body)
    for total, place in totals.items():
        code.set(place, total)
    return replace(program, body=code.body)
