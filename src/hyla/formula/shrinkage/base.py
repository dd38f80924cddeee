"""What every shrinkage prior tells the rest of Hyla."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from hyla.core.errors import InputError
from hyla.formula.data.scope import constant
from hyla.formula.parsing.syntax import Call, Node, flag, stated
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.terms.owner import Owner

HYPERPARAMETERS = OutputKind(75, (12, "Shrinkage Hyperparameters"), label=str)


class Shrinkage(ABC):
    """Each coefficient is normal, with a standard deviation that is estimated together with the others'.

    Attributes:
        defaults: Its numeric arguments in brms's order, each with its default.
    """

    defaults: ClassVar[Mapping[str, float]]

    def __init__(self, call: Call, owner: Owner, sigma: str | None) -> None:
        """`sigma` is the residual standard deviation in Stan, if the model has just one."""
        self.call, self.owner = call, owner
        self.given = stated(call.bind(*self.defaults, "autoscale", "main", required=0))
        self.unit = sigma if sigma and flag(self.given.get("autoscale"), True) else "1"

    def checked(self, name: str, node: Node, most: float = math.inf) -> float:
        if not 0 < (value := constant(node)) < most:
            remedy = f"Keep it between 0 and {most:g}." if most < math.inf else "Give a number above 0."
            raise InputError(f"In {self.call}, {name} is out of range.", remedy)
        return value

    def setting(self, name: str, most: float = math.inf) -> float:
        return self.checked(name, self.given[name], most) if name in self.given else self.defaults[name]

    def scalar(self, program: Program, name: str, bounds: str) -> str:
        stan = program.name(shown := self.owner.named(name))
        program.add("parameters", f"real{bounds} {stan};")
        program.output(shown, HYPERPARAMETERS, stan)
        return stan

    @abstractmethod
    def write_scales(self, program: Program, count: int, rows: int) -> str:
        """Declare its parameters, and return the Stan vector of the `count` standard deviations."""
