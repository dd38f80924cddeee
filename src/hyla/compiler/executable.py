"""A program as machine code for this computer."""

import copy
import ctypes
import os
import weakref
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any, Self

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from hyla.compiler.expression import Buffer, value_of
from hyla.compiler.layout import CANCEL_FLAG, DETAILS, MOST_DETAILS, MOST_ELEMENTS
from hyla.compiler.llvm_module import emit
from hyla.compiler.llvm_values import SYMBOL_PREFIX
from hyla.compiler.operations import C_LIBRARY, LIBM
from hyla.compiler.program import Program
from hyla.compiler.statements import Failure
from hyla.compiler.work import typical_operations
from hyla.core.arrays import Floats, aligned_zeros
from hyla.core.target import DENSITY_FUNCTION

# Emitted code may call only these.
C_FUNCTIONS = [*LIBM, "realloc", "memmove"]

_RUN_ROWS = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4, ctypes.c_int64, ctypes.c_void_p)
_LISTENER = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_double)
_free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", C_LIBRARY))

# The loop language has done the work of LLVM's loop passes, which would only add to the wait.
_PASSES = ["sroa", "simplify_cfg", "instruction_combine", "aggressive_dce"]


@cache
def _host() -> tuple[str, str]:
    """This processor's name and features. The first call also sets LLVM up."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name in C_FUNCTIONS:
        llvm.add_symbol(SYMBOL_PREFIX + name, ctypes.cast(getattr(C_LIBRARY, name), ctypes.c_void_p).value)
    # This is Numba's setting, so that one setting limits all of Hyla's code to a processor.
    if name := os.environ.get("NUMBA_CPU_NAME", ""):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features on every system. The name then implies them.
        return llvm.get_host_cpu_name(), ""


def native_width() -> int:
    return 8 if "+avx512f" in _host()[1] else 4


def optimised_module(text: str, machine: Any, context: Any) -> Any:
    module = llvm.parse_assembly(text, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
    return module


def _release_code(engine: Any, context: Any) -> None:
    """Free the engine before its context. The garbage collector might not, and LLVM would then crash."""
    engine.close()
    context.close()


def _release_heap(words: NDArray[np.uint64], pairs: Iterable[int]) -> None:
    for pair in pairs:
        _free(int(words[pair]))


class Executable:
    """A compiled program, which threads may share if each has its own workspace.

    `width` is the number of vector lanes.
    """

    def __init__(self, program: Program, width: int | None = None) -> None:
        self.program = program
        text, layout = emit(program, width or native_width())
        if layout.size > MOST_ELEMENTS:
            raise MemoryError
        self._layout = layout
        self._listener = _LISTENER(lambda number, value: layout.listeners[number](value))
        self._point_at({})

        cpu, features = _host()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(cpu, features, opt=2, jit=True)
        context = llvm.create_context()
        engine = llvm.create_mcjit_compiler(optimised_module(text, machine, context), machine)
        weakref.finalize(self, _release_code, engine, context).atexit = False
        engine.finalize_object()
        self.address: int = engine.get_function_address("run")
        self._run = DENSITY_FUNCTION(self.address)
        self._run_rows = _RUN_ROWS(engine.get_function_address("run_rows"))

    def _point_at(self, swapped: Mapping[str, NDArray[Any]]) -> None:
        self._data: list[Any] = []
        for buffer in self._layout.data:
            default = buffer.default_values
            values = buffer.values if default is None else default
            if default is not None and buffer.name in swapped:
                values = Buffer.holding(swapped[buffer.name]).values
                assert values is not None and (values.shape, values.dtype) == (default.shape, default.dtype)
            self._data.append(values)
        data = (each.ctypes.data for each in self._data)
        self._context = np.array([0, ctypes.cast(self._listener, ctypes.c_void_p).value, *data], np.uint64)
        self.context: int = self._context.ctypes.data

    def with_data(self, swapped: Mapping[str, NDArray[Any]]) -> Self:
        """A copy with other values in the swappable buffers. It must not outlive the original."""
        other = copy.copy(self)
        other._point_at(swapped)
        return other

    @cached_property
    def operations(self) -> float:
        return typical_operations(self.program.body)

    def new_workspace(self) -> Floats:
        workspace = aligned_zeros(self._layout.size)
        if self._layout.heap_pairs:
            words = workspace.view(np.uint64)
            weakref.finalize(workspace, _release_heap, words, self._layout.heap_pairs.values()).atexit = False
        return workspace

    def cancel(self, cancelled: bool) -> None:
        self._context[CANCEL_FLAG] = cancelled

    def __call__(self, inputs: Floats, outputs: Floats, workspace: Floats) -> int:
        """Run the program and return its status. The arrays must be contiguous doubles of its sizes."""
        return self._run(self.context, inputs.ctypes.data, outputs.ctypes.data, workspace.ctypes.data)

    def run_rows(self, inputs: Floats, outputs: Floats, first: int, workspace: Floats) -> tuple[int, int]:
        """Run on each row from `first`, up to one that fails. Gives the last status and the next row."""
        assert inputs.shape == (len(outputs), value_of(self.program.inputs.size))
        inputs, row = np.ascontiguousarray(inputs, float), ctypes.c_int64(first)
        arrays = (array.ctypes.data for array in (inputs, outputs, workspace))
        return self._run_rows(self.context, *arrays, len(inputs), ctypes.addressof(row)), row.value

    def read(self, buffer: Buffer, size: int, workspace: Floats) -> NDArray[Any]:
        """A view of the start of the registers, the words or a result. It must not outlive the workspace."""
        if buffer in self._layout.offsets or not size:
            return workspace[self._layout.offsets.get(buffer, 0) :][:size].view(buffer.kind.value)
        address = int(workspace.view(np.uint64)[self._layout.heap_pairs[buffer]])
        return np.ctypeslib.as_array((ctypes.c_int64 * size).from_address(address)).view(buffer.kind.value)

    def failure(self, status: int, workspace: Floats) -> tuple[Failure, list[float]]:
        """The check behind a status, and its details."""
        return self._layout.failures[abs(status) - 1], workspace[DETAILS : DETAILS + MOST_DETAILS].tolist()
