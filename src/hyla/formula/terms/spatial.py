"""`car(M, gr = site)`: effects of locations, each near the mean of its neighbours' (Besag 1974)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.matrices import read_symmetric
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Call, Node, Text, listed, stated, word
from hyla.formula.program.builder import OutputKind, Program, real
from hyla.formula.terms.base import Component, Context, Shared
from hyla.formula.terms.owner import CORRELATION_STRUCTURES, ByRows, Owner, Request

_TYPES = ("escar", "esicar", "icar", "bym2")
_SUM_SD = 0.001  # As in brms, the sum of intrinsic effects has a normal prior, this wide for each location.


def _arguments(call: Call) -> dict[str, Node]:
    given = stated(call.bind("M", "gr", "type"))
    if "gr" not in given:
        raise InputError(
            f"{call} does not say where each row is.", "Name the column, as in car(M, gr = site)."
        )
    return given


@dataclass(frozen=True)
class Spatial(Component):
    owner: Owner
    call: Call
    scope: Scope
    shared: Shared
    functions = ("car",)

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return ()

    @classmethod
    def group_expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return [(_arguments(call)["gr"], True)]

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Self]:
        if len(calls := cls.calls_in(terms)) > 1:
            raise InputError("A formula can have one car() term.", "Keep one.")
        return [cls(context.owner, call, context.scope, context.shared) for call in calls]

    def _locations(self, scope: Scope) -> Factor:
        group = _arguments(self.call)["gr"]
        return scope.levelled(f"the group {group} of car()", scope.categories(group))

    def _read_neighbours(self, name: str, locations: Factor) -> dict[str, Any]:
        levels = list(locations.levels)
        met = [levels[code] for code in dict.fromkeys(locations.codes.tolist())]
        names, matrix = read_symmetric(name, self.shared.blocks.matrices, levels, met)
        if not np.isin(matrix, (0, 1)).all() or matrix.diagonal().any():
            remedy = "Give 1 for two neighbours, and 0 elsewhere and on the diagonal."
            raise InputError(f"{name} is not a matrix of neighbours.", remedy)
        return {"levels": names, "pairs": np.argwhere(np.tril(matrix)).tolist()}

    @cached_property
    def _pairs(self) -> Rows:
        """Each pair of neighbours among the locations that the rows have."""
        name, locations = word(_arguments(self.call)["M"]), self._locations(self.scope)
        stored = self.shared.scope.learn(f"matrix {name}", lambda: self._read_neighbours(name, locations))
        if "pairs" not in stored or not set(locations.levels) <= set(stored["levels"]):
            raise InputError(
                f"The matrix {name} does not suit {self.call}.", "Give each term its own matrix."
            )
        places = (
            Factor(np.arange(len(stored["levels"])), stored["levels"]).with_levels(locations.levels).codes
        )
        pairs = places[np.array(stored["pairs"], np.intp).reshape(-1, 2)]
        return np.asarray(pairs[(pairs >= 0).all(1)])

    def _laplacian(self, count: int) -> Floats:
        matrix = np.zeros((count, count))
        matrix[*self._pairs.T] = -1
        return matrix + matrix.T - np.diag((matrix + matrix.T).sum(1))

    def _require_neighbours(self, kind: str, levels: Sequence[str]) -> None:
        """Only the sum of all intrinsic effects is held, so the level of an island would have no prior."""
        laplacian = self._laplacian(len(levels))
        is_reached = laplacian.diagonal() > 0
        if kind != "escar":
            is_reached, before = np.arange(len(levels)) == laplacian.diagonal().argmax(), 0
            while before < (before := int(is_reached.sum())):
                is_reached |= laplacian[is_reached].any(0)
        if not is_reached.all() or len(levels) < 2:
            apart = listed(
                [level for level, own in zip(levels, is_reached, strict=True) if not own] or levels, 6
            )
            cause = f"Among the locations of the table, no neighbours join {apart} to the rest."
            raise InputError(cause, "Make each island a neighbour of the nearest location.")

    def _write_pairs(self, program: Program) -> tuple[str, str]:
        declaration = f"array[{len(self._pairs)}] int"
        first, second = (
            program.datum(declaration, ["neighbour", self.owner.prefix], each + 1) for each in self._pairs.T
        )
        return first, second

    def _write_proper(self, program: Program, r: str, sd: str, count: int) -> None:
        """The determinant comes from the eigenvalues of the neighbours' weights (Jin et al. 2005)."""
        car = program.shown_scalar(CORRELATION_STRUCTURES, (0.2, 0.8), self.owner.class_row("car", "", 0, 1))
        laplacian, (first, second) = self._laplacian(count), self._write_pairs(program)
        degrees = laplacian.diagonal()
        values = 1 - np.linalg.eigvalsh(laplacian / np.sqrt(np.outer(degrees, degrees)))
        eigenvalues = program.datum(
            f"vector[{count}]", ["eigenvalues", self.owner.prefix], np.minimum(values, 1)
        )
        neighbours = program.datum(f"vector[{count}]", ["N_neighbours", self.owner.prefix], degrees)
        program.add("parameters", f"vector[{count}] {r};")
        program.starts[r] = 0, self.owner.spread / 3
        squares = (
            f"dot_product({neighbours}, square({r})) - 2 * {car} * dot_product({r}[{first}], {r}[{second}])"
        )
        program.log_latent.append(
            f"sum(log1m({car} * {eigenvalues})) / 2 - {count} * log({sd}) - ({squares}) / (2 * square({sd}))"
        )

    def _write_exact_intrinsic(self, program: Program, r: str, sd: str, count: int) -> None:
        z, (first, second) = program.name("zcar", self.owner.prefix), self._write_pairs(program)
        program.add("parameters", f"vector[{count - 1}] {z};")
        program.starts[z] = 0, self.owner.spread / 3 / np.sqrt(count)
        program.add("transformed parameters", f"vector[{count}] {r} = append_row({z}, -sum({z}));")
        program.log_latent.append(
            f"-dot_self({r}[{first}] - {r}[{second}]) / (2 * square({sd})) - {count - 1} * log({sd})"
        )

    def _write_intrinsic(self, program: Program, r: str, sd: str, count: int, is_mixed: bool) -> None:
        """BYM2 scales them to a typical variance of 1, and adds independent ones (Riebler et al. 2016)."""
        z, (first, second) = program.name("zcar", self.owner.prefix), self._write_pairs(program)
        program.add("parameters", f"vector[{count}] {z};")
        program.starts[z], values = (0, 0.3), z
        program.log_latent += [
            f"-dot_self({z}[{first}] - {z}[{second}]) / 2",
            f"normal_lpdf(sum({z}) | 0, {real(_SUM_SD * count)})",
        ]
        if is_mixed:
            row, plain = (
                self.owner.class_row("rhocar", "beta(1, 1)", 0, 1),
                program.standard_normal(["nszcar", self.owner.prefix], count),
            )
            share = program.shown_scalar(CORRELATION_STRUCTURES, (0.2, 0.8), row)
            variances = np.linalg.inv(self._laplacian(count) + 1 / count).diagonal() - 1 / count
            typical = real(np.exp(np.log(variances).mean()))
            values = f"(sqrt(1 - {share}) * {plain} + sqrt({share} / {typical}) * {z})"
        program.add("transformed parameters", f"vector[{count}] {r} = {sd} * {values};")

    def write(self, program: Program, scope: Scope) -> list[str]:
        if (kind := word(_arguments(self.call).get("type", Text(_TYPES[0])))) not in _TYPES:
            raise InputError(
                f"car() has no type '{kind}'.", suggest(kind, _TYPES, f"Choose from {listed(_TYPES)}.")
            )
        owner, locations = self.owner, self._locations(scope)
        self._require_neighbours(kind, locations.levels)
        start, row = (owner.spread / 5, owner.spread), owner.class_row("sdcar", owner.sd_prior, lower=0)
        sd, r, count = (
            program.shown_scalar(CORRELATION_STRUCTURES, start, row),
            program.name(owner.named("rcar")),
            len(locations.levels),
        )
        if kind == "escar":
            self._write_proper(program, r, sd, count)
        elif kind == "esicar":
            self._write_exact_intrinsic(program, r, sd, count)
        else:
            self._write_intrinsic(program, r, sd, count, is_mixed=kind == "bym2")
        program.evidence_obstacle = "the prior of a car() term is not normalised."
        program.output(owner.named("rcar"), OutputKind(137), r, range(count), "derived")
        return [f"{r}[{program.index(['Jloc', owner.prefix], locations.codes, count)}]"]

    def predict(self, request: Request) -> ByRows:
        if request.groups is False:
            return lambda rows: np.zeros((1, 1))
        effects, codes = request.read(self.owner.named("rcar")), self._locations(request.scope).codes
        return lambda rows: effects[codes[rows]]
