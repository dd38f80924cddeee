"""The splines that a smooth asks for along some variables, with its settings checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.data.scope import Scope, constant
from hyla.formula.parsing.syntax import Call, Node, listed, operands, word
from hyla.formula.terms.bases.base import Choices, Penalised, Splines, Stored
from hyla.formula.terms.bases.cubic import Cubic, Cyclic
from hyla.formula.terms.bases.p_splines import PSplines
from hyla.formula.terms.bases.thin_plate import ThinPlate

SPLINES: dict[str, Splines] = {"tp": ThinPlate(), "cr": Cubic(), "cc": Cyclic(), "ps": PSplines()}
_OTHERS_IN_MGCV = "ts cs ds cp bs ad gp mrf so sos sz re fs"
_MOST_SIZE = 300  # A larger basis would allow more detail, but be slow to build and to sample.


def declared_knots(knots: Mapping[str, Sequence[float]] | None) -> dict[str, list[float]]:
    try:
        found = {name: np.array(own, float, ndmin=1) for name, own in (knots or {}).items()}
    except (AttributeError, TypeError, ValueError):
        found = {"": np.zeros(0)}
    if not all(
        own.ndim == 1 and len(own) > 1 and np.isfinite(own).all() and (np.diff(own) > 0).all()
        for own in found.values()
    ):
        remedy = 'Write, for one, knots={"month": [0.5, 12.5]}, or --knots month=0.5,12.5.'
        raise InputError("The knots of a variable must be two or more numbers that rise.", remedy)
    return {name: own.tolist() for name, own in found.items()}


@dataclass(frozen=True)
class Margin:
    """`size` is the user's k, or -1 for the default. `knots` has those given for any variable."""

    call: Call
    variables: Sequence[Node]
    basis: str
    size: float
    knots: Mapping[str, Sequence[float]]

    @property
    def splines(self) -> Splines:
        if self.basis not in SPLINES:
            choices = f"Its bases are {listed(list(SPLINES))}, and in s() also re and fs."
            if self.basis in _OTHERS_IN_MGCV.split():
                raise InputError(f"Hyla lacks the basis of {self.call}.", choices)
            raise InputError(f"There is no basis '{self.basis}'.", suggest(self.basis, SPLINES, choices))
        return SPLINES[self.basis]

    def points(self, scope: Scope) -> Floats:
        if len(self.variables) not in self.splines.sizes:
            wanted = "one or two variables" if 2 in self.splines.sizes else "one variable"
            raise InputError(f"{self.call} must have {wanted}.", "Write s(x), s(x, z) or t2(x, z).")
        return np.column_stack([scope.numbers(each) for each in self.variables])

    def checked_size(self, points: Floats) -> int:
        size = self.splines.sizes[points.shape[1]] if self.size == -1 else self.size
        least, most = self.splines.fewest(points.shape[1]), min(len(np.unique(points, axis=0)), _MOST_SIZE)
        if most < least or np.linalg.matrix_rank(points - points.mean(0)) < points.shape[1]:
            raise InputError(f"{self.call} has too few distinct values.", "Use a linear term or a factor.")
        if size not in range(least, most + 1):
            cause = (
                f"{self.call} cannot have k = {size:g} basis functions; it needs a distinct value for each."
            )
            raise InputError(cause, f"Give k from {least} to {most}.")
        return int(size)

    def make(self, scope: Scope) -> Penalised:
        points, written = self.points(scope), dict(self.call.named).get("m")
        orders = [constant(each) for each in operands(written, "c")] if written else []
        knots = [knot for each in self.variables for knot in self.knots.get(word(each), ())]
        for name, given in (("knots", knots), ("m", orders)):
            if given and name not in self.splines.takes:
                raise InputError(
                    f"In Hyla, the basis {self.basis} of {self.call} takes no {name}.",
                    "Leave that out, or choose another basis.",
                )
        if any(order % 1 for order in orders):
            raise InputError(f"In {self.call}, m is not whole.", "Give one whole number, or two.")
        return self.splines.make(points, Choices(self.checked_size(points), knots, list(map(int, orders))))

    def columns(self, scope: Scope, stored: Stored) -> Floats:
        return self.splines.columns(self.points(scope), stored)
