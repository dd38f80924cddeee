"""Smooths as mixed models: blocks of columns that each have one standard deviation, and free columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.data.design import require_size
from hyla.formula.data.scope import Scope, constant
from hyla.formula.parsing.syntax import Call, Node, Number, Text, operands, word
from hyla.formula.terms.bases.base import Stored, mixed, null_space
from hyla.formula.terms.bases.margin import Margin


class Blocks(NamedTuple):
    penalised: list[Floats]
    linear: Floats


def _products(first: Floats, second: Floats) -> Floats:
    """Each column of the first times each of the second, which change faster."""
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


def _widest_row(*blocks: Floats) -> float:
    """mgcv scales a penalty by the square of this."""
    return float(np.sum([abs(each).sum(1) for each in blocks], axis=0).max())


def _rising(columns: Floats, x: Floats) -> Floats:
    """The sign that makes each column rise with x, or else be positive."""
    return np.where((x - x.mean() + x.std() / 1e6) @ columns > 0, 1.0, -1.0)


def _separated(margin: Margin, scope: Scope, is_orthogonal: bool) -> Stored:
    """The basis with its penalised columns first, and then a constant and any others that have no penalty.

    Each set has a mean square of 1. With `is_orthogonal`, all the columns are orthogonal over the rows.
    """
    stored, penalty, rank = margin.make(scope)
    columns, (roughness, directions) = margin.columns(scope, stored), np.linalg.eigh(penalty)
    free, rough = directions[:, :-rank], directions[:, -rank:][:, ::-1] / np.sqrt(roughness[-rank:][::-1])
    if is_orthogonal:
        free = free @ np.linalg.inv(np.linalg.qr(columns @ free, mode="r"))
        rough = rough - free @ (columns @ free).T @ columns @ rough
        rough = rough @ np.linalg.svd(columns @ rough, full_matrices=False)[2].T
    else:
        # Any rotation of these is an eigenbasis. In LAPACK's, only one has a part of the first coefficient.
        free = free @ np.linalg.qr(free[:1].T, mode="complete")[0]
        free /= np.linalg.norm(columns @ free, axis=0)
    free = free @ np.linalg.eigh(np.atleast_2d(np.cov(columns @ free, rowvar=False)))[1]
    free *= _rising(columns @ free, margin.points(scope)[:, 0])
    return mixed(
        stored,
        np.hstack([each / np.sqrt(np.mean((columns @ each) ** 2)) for each in (rough, free)]),
        rank=rank,
    )


@dataclass(frozen=True)
class Form(ABC):
    """`is_centred` says whether the smooth must sum to 0, which keeps it apart from an intercept."""

    call: Call
    knots: Mapping[str, Sequence[float]]
    is_centred: bool
    settings: ClassVar[tuple[str, ...]] = ("k", "m")  # It takes these arguments, beside bs and by.

    def _margin(self, variables: Sequence[Node], basis: str) -> Margin:
        return Margin(
            self.call, variables, basis, constant(dict(self.call.named).get("k", Number(-1))), self.knots
        )

    @abstractmethod
    def make(self, scope: Scope, weight: Floats) -> Stored:
        """What it learns from the rows of the fit. `weight` is what `by` multiplies them by."""

    @abstractmethod
    def blocks(self, scope: Scope, stored: Stored) -> Blocks: ...


class Plain(Form):
    """One basis. Its first `rank` columns have the identity as their penalty, and the rest have none."""

    @property
    def _own(self) -> Margin:
        return self._margin(self.call.arguments, word(dict(self.call.named).get("bs", Text("tp"))))

    def make(self, scope: Scope, weight: Floats) -> Stored:
        stored, penalty, rank = self._own.make(scope)
        columns = self._own.columns(scope, stored)
        penalty = penalty * _widest_row(columns) ** 2 / np.linalg.norm(penalty, 1)
        centring = null_space(columns.mean(0)[None]) if self.is_centred else np.eye(len(penalty))
        roughness, directions = np.linalg.eigh(centring.T @ penalty @ centring)
        mixing = centring @ directions[:, ::-1]
        mixing[:, :rank] /= np.sqrt(roughness[::-1][:rank])
        free = columns @ mixing[:, rank:]  # Any constant among these must come last.
        mixing[:, rank:] = mixing[:, rank + np.argsort(abs(free.mean(0)) > free.std(0), kind="stable")]
        squares = weight**2 @ (columns @ mixing) ** 2
        mixing[:, rank:] *= np.sqrt(squares[:rank].mean() / squares[rank:])
        mixing[:, rank:] *= _rising(columns @ mixing[:, rank:], self._own.points(scope)[:, 0])
        return mixed(stored, mixing, rank=rank)

    def blocks(self, scope: Scope, stored: Stored) -> Blocks:
        penalised, linear = np.hsplit(self._own.columns(scope, stored), [stored["rank"]])
        return Blocks([penalised], linear)


def _indicators(scope: Scope, variable: Node) -> Floats:
    """A column for each level of a factor, or else the numbers."""
    if not isinstance(column := scope.column(variable), Factor):
        return column[:, None]
    factor = scope.levelled(str(variable), column)
    require_size(scope, str(variable), len(factor.levels), f"Write (1 | {variable}).")
    return np.eye(len(factor.levels))[factor.codes]


class RandomEffects(Form):
    """`bs = "re"`: an effect for each combination of the levels, times any numbers."""

    settings = ()

    def _columns(self, scope: Scope) -> Floats:
        found = np.ones((len(scope), 1))
        for own in (_indicators(scope, each) for each in self.call.arguments):
            require_size(scope, str(self.call), found.shape[1] * own.shape[1], "Write it as a group term.")
            found = _products(own, found)
        return found

    def make(self, scope: Scope, weight: Floats) -> Stored:
        if not self.call.arguments or not (scale := _widest_row(self._columns(scope))):
            raise InputError(f"{self.call} has no variable that varies.", 'Write s(group, bs = "re").')
        return {"scale": scale}

    def blocks(self, scope: Scope, stored: Stored) -> Blocks:
        return Blocks([self._columns(scope) / stored["scale"]], np.empty((len(scope), 0)))


class FactorSmooths(Form):
    """`bs = "fs"`: a curve for each level of a factor. Bends, heights and slopes are each shrunk to 0."""

    def _parts(self, scope: Scope) -> tuple[Node, Margin]:
        factors = [each for each in self.call.arguments if isinstance(scope.column(each), Factor)]
        if len(factors) != 1:
            remedy = 'Write s(x, f, bs = "fs"). If the levels of f are numbers, write factor(f).'
            raise InputError(f"{self.call} needs one factor.", remedy)
        return factors[0], self._margin([each for each in self.call.arguments if each != factors[0]], "tp")

    def make(self, scope: Scope, weight: Floats) -> Stored:
        margin = self._parts(scope)[1]
        stored = _separated(margin, scope, is_orthogonal=True)
        return stored | {"scale": _widest_row(margin.columns(scope, stored))}

    def blocks(self, scope: Scope, stored: Stored) -> Blocks:
        factor, margin = self._parts(scope)
        levels, columns = _indicators(scope, factor), margin.columns(scope, stored) / stored["scale"]
        require_size(scope, str(self.call), levels.shape[1] * columns.shape[1], "Give a smaller k.")
        parts = np.hsplit(columns, range(stored["rank"], columns.shape[1]))
        return Blocks([_products(levels, each) for each in parts], np.empty((len(scope), 0)))


class Tensor(Form):
    """`t2(x, z)`: the products of each variable's basis (Wood, Scheipl and Faraway 2013)."""

    def _margins(self) -> list[Margin]:
        given, count = dict(self.call.named), len(self.call.arguments)
        bases, sizes = operands(given.get("bs", Text("cr")), "c"), operands(given.get("k", Number(5)), "c")
        if not count or {len(bases), len(sizes)} - {1, count}:
            raise InputError(
                f"{self.call} needs variables, and one bs and k for all or for each.",
                "Write t2(x, z, k = c(5, 8)).",
            )
        return [
            Margin(
                self.call, [each], word(bases[k % len(bases)]), constant(sizes[k % len(sizes)]), self.knots
            )
            for k, each in enumerate(self.call.arguments)
        ]

    def _all_blocks(self, scope: Scope, margins: Sequence[Stored]) -> list[Floats]:
        """The last has no penalty, and its first column is a constant."""
        found = [np.ones((len(scope), 1))]
        for margin, stored in zip(self._margins(), margins, strict=True):
            columns = margin.columns(scope, stored)
            require_size(
                scope,
                str(self.call),
                sum(each.shape[1] for each in found) * columns.shape[1],
                "Give a smaller k.",
            )
            found = [_products(each, own) for own in np.hsplit(columns, [stored["rank"]]) for each in found]
        return found

    def make(self, scope: Scope, weight: Floats) -> Stored:
        margins = [_separated(each, scope, is_orthogonal=False) for each in self._margins()]
        blocks = self._all_blocks(scope, margins)
        return {"margins": margins, "scale": _widest_row(*blocks), "means": blocks[-1].mean(0).tolist()}

    def blocks(self, scope: Scope, stored: Stored) -> Blocks:
        *penalised, linear = self._all_blocks(scope, stored["margins"])
        linear = (linear - stored["means"])[:, 1:] if self.is_centred else linear
        return Blocks([each / stored["scale"] for each in penalised], linear)
