"""A compiled Stan program as the methods see it."""

import copy
import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyla.compiler.executable import Executable
from hyla.compiler.program import Program
from hyla.core import clock
from hyla.core.arrays import Floats, Stream
from hyla.core.errors import InputError, suggest
from hyla.core.target import BASE, HEAT, TEMPERED, Containers, Scale, StoredDraw, stans_start_region
from hyla.core.variable import Variable
from hyla.stan.data import Source, leaf_arrays
from hyla.stan.evaluate import build, explain, rejected_rows, stream_in
from hyla.stan.evidence import evidence_obstacle
from hyla.stan.lowering.constraints import TIED
from hyla.stan.lowering.programs import GENERATES, DensityOptions, Programs
from hyla.stan.syntax import tree
from hyla.stan.values import storage_order

_SCALES = {
    "sampling": DensityOptions(),
    "parted": DensityOptions(guesses_split=True),
    "whole": DensityOptions(drops_constants=False),
    "optimising": DensityOptions(drops_constants=False, jacobian=False),
    "declared": DensityOptions(drops_constants=False, jacobian=False, own_jacobian=True, is_declared=True),
}
# Expressions are shared through one table, so one model is compiled at a time.
_COMPILING = threading.RLock()


@contextmanager
def compiling(file: str | None) -> Iterator[None]:
    try:
        with _COMPILING, clock.compiling.running():
            yield
    except RecursionError:
        remedy = "Break its longest expression or chain of calls into named parts."
        raise InputError("The program is nested too deeply to compile.", remedy, file) from None


class CompiledDensity:
    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self.address, self.context = executable.address, executable.context

    @property
    def operations(self) -> float:
        return self._executable.operations

    def new_workspace(self) -> Floats:
        workspace = self._executable.new_workspace()
        workspace[HEAT] = 1
        return workspace

    def __call__(self, position: Floats, gradient: Floats, workspace: Floats) -> int:
        return self._executable(position, gradient, workspace)

    def explain(self, status: int, workspace: Floats) -> Exception:
        return explain(self._executable, status, workspace)


class StandardisedDensity(CompiledDensity):
    """The compiled form of `hyla.core.target.Standardised`."""

    def __init__(self, density: Executable, priors: Executable, coordinates: list[int]) -> None:
        super().__init__(density)
        self._priors, self._workspace, self.effects = priors, priors.new_workspace(), np.array(coordinates)
        self.effect_priors_function = CompiledDensity(priors)

    def evidence_in(self, workspace: Floats) -> Floats:
        [evidence] = self._executable.program.results
        return self._executable.read(evidence, 3 * len(self.effects), workspace).reshape(3, -1)

    def effect_priors(self, points: Floats) -> tuple[Floats, Floats]:
        count = len(self.effects)
        rows = np.empty((len(points), 2 * count))
        for row, _ in rejected_rows(self._priors, points, rows, self._workspace):
            rows[row] = np.nan
        return rows[:, :count], rows[:, count:]


class StanTarget:
    """The `Target` of a Stan program. Each form of its density is compiled on first use."""

    has_gradient = True
    holds_gil = False

    def __init__(self, programs: Programs, file: str | None, prior_only: bool = False) -> None:
        self.programs, self.file, self.prior_only = programs, file, prior_only
        self.dimension = programs.dimension
        self.variables = tuple(
            Variable(leaf.name, leaf.extents, "parameter" if leaf in programs.parameters else "derived")
            for leaf in programs.leaves
        )
        self._columns = sum(variable.size for variable in self.variables)
        self._first_generated = programs.columns_in("parameters", "transformed parameters")
        self._executables: dict[Hashable, Executable] = {}
        self._per_thread = threading.local()
        self._is_cancelled = False
        self._reported: set[int] = set()
        self._original, self._swapped = self, dict[str, Any]()

    def with_data(self, swapped: Mapping[str, Any]) -> "StanTarget":
        """A copy with other values for the swappable data. It shares the machine code."""
        other = copy.copy(self)
        other._executables, other._swapped = {}, dict(swapped)
        return other

    @property
    def is_split(self) -> bool:
        return self.programs.is_split and not self.prior_only

    @cached_property
    def containers(self) -> Containers:
        unbounded, factors, is_constrained = [], [], np.ones(self.dimension, bool)
        for leaf in (each for each in self.programs.parameters if each.coordinates):
            coordinates = leaf.first_coordinate + np.arange(leaf.coordinates)
            if leaf.sized.name == "cholesky_factor_corr" and not leaf.type.dims:
                factors.append((leaf.first_coordinate, leaf.extents[0]))
            elif leaf.sized.name == "ordered":  # Its first element is free, and the rest are logs of gaps.
                is_constrained[coordinates[:: leaf.extents[-1]]] = False
            elif not leaf.sized.is_structured and {"lower", "upper"}.isdisjoint(leaf.sized.bounds):
                is_constrained[coordinates] = False
                if leaf.extents:
                    unbounded.append(coordinates.reshape(storage_order(leaf.type, leaf.extents)))
        return Containers(tuple(unbounded), tuple(factors), np.flatnonzero(is_constrained))

    @cached_property
    def evidence_obstacle(self) -> str | None:
        with compiling(self.file):
            return "the likelihood was left out." if self.prior_only else evidence_obstacle(self.programs)

    @property
    def start_region(self) -> tuple[Floats, Floats]:
        return stans_start_region(self.dimension)

    def _executable(self, key: Hashable, make: Callable[[], Program]) -> Executable:
        if key not in self._executables:
            with compiling(self.file):
                if key not in self._executables:
                    is_original = self._original is self
                    self._executables[key] = (
                        build(make())
                        if is_original
                        else self._original._executable(key, make).with_data(self._swapped)
                    )
                    self._executables[key].cancel(self._is_cancelled)
        return self._executables[key]

    def _workspace(self, executable: Executable) -> Floats:
        workspaces = vars(self._per_thread)
        if str(executable.address) not in workspaces:
            workspaces[str(executable.address)] = CompiledDensity(executable).new_workspace()
        return workspaces[str(executable.address)]

    def _density(self, options: DensityOptions) -> Executable:
        guesses = options.guesses_split and not (self.prior_only or self.programs.is_split)
        options = replace(options, prior_only=self.prior_only, guesses_split=guesses)
        return self._executable(options, lambda: self.programs.density(options))

    def density(self, scale: Scale, *, gradient: bool) -> CompiledDensity:
        for leaf in self.programs.parameters if scale == "declared" else ():
            if leaf.sized.name in TIED and leaf.columns:
                raise leaf.declaration.place.error(
                    f"{leaf.name} is a {leaf.sized.name}, so a grid cannot vary its elements one by one.",
                    "Use NUTS, or declare its free elements as parameters and build it from them.",
                )
        return CompiledDensity(self._density(replace(_SCALES[scale], gradient=gradient)))

    def standardised(self) -> StandardisedDensity | None:
        with compiling(self.file):
            if not self.programs.effect_coordinates:
                return None
        density = self._density(DensityOptions(is_standardised=True))
        priors = self._executable("priors", self.programs.effect_priors)
        return StandardisedDensity(density, priors, self.programs.effect_coordinates)

    def evaluate(self, position: Floats, options: DensityOptions) -> tuple[float, Floats, Exception | None]:
        """The log density, its gradient, and the reason if the point is rejected."""
        executable = self._density(options)
        workspace, gradient = self._workspace(executable), np.empty(self.dimension)
        status = executable(position, gradient, workspace)
        if status < 0:
            raise explain(executable, status, workspace)
        if status > 0:
            return -math.inf, np.full(self.dimension, math.nan), explain(executable, status, workspace)
        return float(workspace[BASE]) + float(workspace[TEMPERED]), gradient, None

    def split_densities(self, values: Floats, left_out: frozenset[tree.Expression]) -> tuple[Floats, Floats]:
        """The log prior without these terms, and the log likelihood, at each row of parameter values."""
        options = replace(_SCALES["declared"], gradient=False, own_jacobian=False, left_out=left_out)
        executable, found = self._density(options), np.full((len(values), 2), np.nan)
        workspace = self._workspace(executable)
        for row, place in zip(np.ascontiguousarray(values), found, strict=True):
            if not executable(row, place, workspace):
                place[:] = workspace[BASE], workspace[TEMPERED]
        return found[:, 0], found[:, 1]

    def blame(self, position: Floats) -> Exception:
        value, gradient, error = self.evaluate(position, DensityOptions(explains=True))
        if isinstance(error, InputError):
            cause = f"No starting point has a finite density. {error.cause}"
            return InputError(cause, error.remedy, error.file, error.line, error.excerpt)
        for leaf in self.programs.parameters:
            if not np.isfinite([value, *gradient[leaf.first_coordinate :][: leaf.coordinates]]).all():
                return leaf.declaration.place.error(
                    f"No starting point has a finite density and gradient; the first to fail is {leaf.name}.",
                    "Look for a root, a log or a division that meets zero, or give a start with --init.",
                )
        return InputError("No starting point has a finite density.", "Give a start with --init.", self.file)

    def unconstrain(self, values: Mapping[str, ArrayLike] | Source, fallback: Floats | None = None) -> Floats:
        source = values if isinstance(values, Source) else Source(values)
        parameters = self.programs.parameters
        declarations = {leaf.declaration.name: leaf.declaration for leaf in parameters}
        known = {*(leaf.declaration.name for leaf in self.programs.leaves), "lp__"}
        for name in source.values:
            if name not in known:
                remedy = suggest(name, declarations, f"The parameters are {', '.join(declarations)}.")
                raise source.error(name, f"There is a value for '{name}', which is not a parameter.", remedy)
        columns, given = np.zeros(self.programs.columns_in("parameters")), []
        for name, declaration in declarations.items():
            own = [leaf for leaf in parameters if leaf.declaration is declaration]
            if name in source.values or (fallback is None and any(leaf.coordinates for leaf in own)):
                arrays = leaf_arrays(source, declaration, [leaf.extents for leaf in own])
                for leaf, array in zip(own, arrays, strict=True):
                    columns[leaf.first_column :][: array.size] = array.ravel()
                    given.append(leaf.name)
        return self._position(columns, given, fallback)

    def position_of(self, draw: StoredDraw, fallback: Floats) -> Floats:
        columns = draw.values[: self.programs.columns_in("parameters")]
        return self._position(columns, [leaf.name for leaf in self.programs.parameters], fallback)

    def _position(self, columns: Floats, given: list[str], fallback: Floats | None) -> Floats:
        executable = self._executable(tuple(given), lambda: self.programs.coordinates(given))
        inputs = np.concatenate([columns, np.zeros(self.dimension) if fallback is None else fallback])
        position, workspace = np.empty(self.dimension), self._workspace(executable)
        if status := executable(inputs, position, workspace):
            raise explain(executable, status, workspace)
        return position

    def draws(self, points: Floats, stream: Stream | None, *, declared: bool = False) -> Floats:
        executable = self._executable(("draws", declared), lambda: self.programs.draws(declared))
        workspace = self._workspace(executable)
        executable.read(executable.program.words, GENERATES + 1, workspace)[GENERATES] = stream is not None
        generated, rows = self._first_generated, np.empty((len(points), self._columns))
        if stream is not None:
            stream_in(executable, workspace)[:] = stream
        for row, status in rejected_rows(executable, points, rows, workspace):
            self._report_once(status, explain(executable, status, workspace))
            rows[row, generated:] = np.nan
        if stream is None:
            rows[:, generated:] = np.nan
        else:
            stream[:] = stream_in(executable, workspace)
        return rows

    def _report_once(self, status: int, error: Exception) -> None:
        """As in Stan, a draw whose generated quantities fail is kept, without them."""
        if status not in self._reported:
            self._reported.add(status)
            message = "In some draws the generated quantities are missing (NaN). %s"
            logging.getLogger("hyla").warning(message, error)

    def cancel(self, cancelled: bool = True) -> None:
        self._is_cancelled = cancelled
        for executable in list(self._executables.values()):
            executable.cancel(cancelled)
