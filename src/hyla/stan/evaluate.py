"""Running code once, while a model is being built: for sizes, checks of data and transformed data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hyla.compiler.builder import Builder
from hyla.compiler.executable import Executable
from hyla.compiler.expression import FALSE, INT, REAL, Buffer, Const, Load, clamped, value_of
from hyla.compiler.layout import CANCELLED
from hyla.compiler.program import Program, finish
from hyla.compiler.statements import Body, Check, rewritten
from hyla.core.arrays import Floats, Stream
from hyla.core.errors import InputError
from hyla.core.interrupt import interruptibly
from hyla.core.target import OUT_OF_MEMORY
from hyla.stan.context import CheckSite
from hyla.stan.values import Value, copy, kind_of, known, storage_order, stored_in

STREAM_WORDS = 4


def too_large() -> InputError:
    cause = "The program needs more than 4 GB for one evaluation."
    return InputError(cause, "Check its sizes and its loops.")


def new_program(inputs: int = 0, outputs: int = 0) -> Program:
    return Program(Buffer(REAL, inputs, "input"), Buffer(REAL, outputs, "output"))


def build(program: Program) -> Executable:
    try:
        return Executable(program)
    except MemoryError:
        raise too_large() from None


def stream_in(executable: Executable, workspace: Floats) -> Stream:
    return executable.read(executable.program.words, STREAM_WORDS, workspace).view(np.uint64)


def explain(executable: Executable, status: int, workspace: Floats) -> Exception:
    if status == CANCELLED:
        return InterruptedError("The run was stopped.")
    if status == OUT_OF_MEMORY:
        return too_large()
    site, details = executable.failure(status, workspace)
    assert isinstance(site, CheckSite)
    return site.error(details)


def rejected_rows(
    executable: Executable, inputs: Floats, outputs: Floats, workspace: Floats
) -> Iterator[tuple[int, int]]:
    """Fill a row of `outputs` from each row of `inputs`. Yield the number and status of each rejected row."""
    done = 0
    while done < len(inputs):
        status, done = executable.run_rows(inputs, outputs, done, workspace)
        if status < 0:
            raise explain(executable, status, workspace)
        if status > 0:
            yield done - 1, status


def is_plain_data(value: Value) -> bool:
    return value.is_known() and all(isinstance(leaf.typical(), Const | Load) for leaf in value.leaves())


def _exported(code: Builder, leaf: Value) -> tuple[Buffer, Buffer]:
    """The shape and the elements, in buffers that can be read after the run."""
    extents = code.buffer(INT, len(leaf.shape))
    for number, extent in enumerate(leaf.shape):
        code.set(extents[number], extent)
    elements = code.buffer(kind_of(leaf.type), leaf.size)
    copy(code, stored_in(elements, leaf.type, leaf.shape), leaf)
    return extents, elements


def _imported(
    executable: Executable, workspace: Floats, leaf: Value, extents: Buffer, elements: Buffer
) -> Value:
    shape = storage_order(leaf.type, executable.read(extents, len(leaf.shape), workspace).tolist())
    if math.prod(filter(None, shape)) > 2**53:
        raise too_large()
    array = executable.read(elements, math.prod(shape), workspace).reshape(shape)
    return known(array.transpose(storage_order(leaf.type, range(len(shape)))), leaf.type, leaf.label.name)


def evaluate(
    body: Body, values: Sequence[Value] = (), program: Program | None = None, stream: Stream | None = None
) -> list[Value]:
    """The values after the statements have run, as data. A failed check raises its error.

    Without `program`, the statements are a fragment whose indices may be checked elsewhere, so its loads are
    kept in range.
    """
    if body and isinstance(body[0], Check) and body[0].condition is FALSE and not body[0].reads:
        assert isinstance(body[0].failure, CheckSite)
        raise body[0].failure.error([value_of(detail) for detail in body[0].details])
    code = Builder()
    code.emit(*body)
    leaves = [leaf for value in values for leaf in value.leaves()]
    exports = [None if is_plain_data(leaf) else _exported(code, leaf) for leaf in leaves]
    results = tuple(buffer for pair in filter(None, exports) for buffer in pair)
    whole = code.body if program else rewritten(code.body, clamped)
    finished = finish(replace(program or new_program(), body=whole, results=results), {})
    if not finished.body:
        return list(values)

    executable, nothing = build(finished), np.empty(0)
    workspace = executable.new_workspace()
    if stream is not None:
        stream_in(executable, workspace)[:] = stream
    if status := interruptibly(lambda: executable(nothing, nothing, workspace), executable.cancel):
        raise explain(executable, status, workspace)
    found = iter(
        _imported(executable, workspace, leaf, *pair) if pair else leaf
        for leaf, pair in zip(leaves, exports, strict=True)
    )
    return [value.with_leaves(lambda _: next(found)) for value in values]
