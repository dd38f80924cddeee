"""A generated program as the methods see it: under brms's names, and started near the data."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Floats, Stream
from hyla.core.errors import InputError, suggest
from hyla.core.seeding import new_stream
from hyla.core.target import Containers, Density, Scale, StoredDraw
from hyla.core.variable import Variable
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import Output, OutputKind, Program
from hyla.stan.target import StanTarget


def _parameters_first(outputs: list[Output], inner: StanTarget) -> list[Output]:
    """A grid's axes are the elements of the program's own parameters, in their order."""
    named = {each.elements[0]: each.variable.name for each in outputs if not each.variable.shape}
    free = [
        Output(Variable(named.get((variable.name, place), name)), OutputKind(0), [(variable.name, place)])
        for variable in inner.variables
        if variable.role == "parameter"
        for place, name in enumerate(variable.column_names())
    ]
    names = {each.variable.name for each in free}
    rest = [each for each in outputs if each.variable.column_names()[0] not in names]
    return free + [replace(each, variable=replace(each.variable, role="derived")) for each in rest]


class FormulaTarget:
    has_gradient = True
    holds_gil = False

    def __init__(
        self, inner: StanTarget, program: Program, obstacle: str | None, for_grid: bool = False
    ) -> None:
        self._inner, self._program, self.evidence_obstacle = inner, program, obstacle
        self.dimension = inner.dimension
        sizes = np.cumsum([0, *(variable.size for variable in inner.variables)]).tolist()
        self._first = {variable.name: first for variable, first in zip(inner.variables, sizes, strict=False)}
        outputs = sorted(program.outputs, key=lambda output: output.kind.place)
        self._outputs = _parameters_first(outputs, inner) if for_grid else outputs
        self.variables = tuple(output.variable for output in self._outputs)
        elements = [element for output in self._outputs for element in output.elements]
        self._columns = np.array([self._first[name] + place for name, place in elements])
        self._is_drawn = np.array([name in program.drawn for name, _ in elements])
        self._views: list[StanTarget] = []

    @property
    def shares_coordinates(self) -> bool:
        """Whether the unconstrained coordinates mean the same on every tree."""
        return not self._program.has_tree_coordinates

    @cached_property
    def by_tree(self) -> list["FormulaTarget"]:
        """A target for each tree, all with the same machine code; empty without trees."""
        found = []
        for values in zip(*self._program.by_tree.values(), strict=True):
            found.append(own := copy.copy(self))
            own._inner = self._inner.with_data(dict(zip(self._program.by_tree, values, strict=True)))
            self._views.append(own._inner)
        return found

    @property
    def is_split(self) -> bool:
        return self._inner.is_split

    @property
    def containers(self) -> Containers:
        return self._inner.containers

    @cached_property
    def start_region(self) -> tuple[Floats, Floats]:
        middle, width = self._inner.start_region
        for leaf in self._inner.programs.parameters:
            own = slice(leaf.first_coordinate, leaf.first_coordinate + leaf.coordinates)
            middle[own], width[own] = self._program.starts.get(leaf.name, (0, 2))
        return middle, width

    def standardised(self) -> None:
        """A formula's group effects are written in non-centred form already."""

    def density(self, scale: Scale, *, gradient: bool) -> Density:
        return self._inner.density(scale, gradient=gradient)

    def draws(self, points: Floats, stream: Stream | None, *, declared: bool = False) -> Floats:
        # Most generated quantities draw no random numbers, and are wanted even without a stream.
        own = new_stream(0) if stream is None else stream
        values = self._inner.draws(points, own, declared=declared)[:, self._columns]
        if stream is None:
            values[:, self._is_drawn] = np.nan
        return values

    def unconstrain(self, values: Mapping[str, ArrayLike], fallback: Floats | None = None) -> Floats:
        """The names are brms's, or those of the program's parameters."""
        fallback = self.start_region[0] if fallback is None else fallback
        own = {variable.name: variable for variable in self._inner.variables if variable.role == "parameter"}
        named = {each.variable.name: each.elements for each in self._outputs if each.elements[0][0] in own}
        row, given = self._inner.draws(fallback[None], None)[0], {}
        for name, value in values.items():
            if name not in named and name not in own:
                remedy = f"{suggest(name, named, '')} These can: {listed(list(named))}.".strip()
                raise InputError(f"{name} cannot be given a start.", remedy)
            if name not in named:
                given[name] = value
                continue
            if np.size(value) != len(named[name]):
                cause = f"The start of {name} has {np.size(value)} values."
                raise InputError(cause, f"Give {len(named[name])}.")
            for (stan, place), element in zip(named[name], np.ravel(value), strict=True):
                row[self._first[stan] + place] = element
                given[stan] = own[stan].shaped(row[self._first[stan] :][: own[stan].size])
        try:
            return self._inner.unconstrain(given, fallback)
        except InputError:
            cause = f"A start of {listed(list(values))} is outside its bounds, or has the wrong size."
            raise InputError(cause, "See the bounds of each prior with --check.") from None

    def position_of(self, draw: StoredDraw, fallback: Floats) -> Floats:
        row = self._inner.draws(fallback[None], None)[0]
        row[self._columns] = draw.values[: len(self._columns)]
        return self._inner.position_of(StoredDraw(row), fallback)

    def blame(self, position: Floats) -> Exception:
        error = self._inner.blame(position)
        if not isinstance(error, InputError):
            return error
        remedy = (
            "Use a link that keeps the parameter in its range, bound its prior, or give a start with --init."
        )
        return InputError(error.cause, remedy)

    def cancel(self, cancelled: bool = True) -> None:
        for each in (self._inner, *self._views):
            each.cancel(cancelled)
