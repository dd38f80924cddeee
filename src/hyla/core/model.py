"""What any model tells the rest of Hyla about itself."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal, Protocol, TypeAlias

# parameter: moved by the sampler, so it must vary.
# derived:   a function of the draw, which may be constant (transformed parameters, `LnL`, `lp__`).
# sampler:   a statistic of the method, stored but not summarised (`divergent__`).
Role: TypeAlias = Literal["parameter", "derived", "sampler"]


@dataclass(frozen=True)
class Variable:
    """A named quantity of a draw. Its elements are consecutive columns, the last index fastest."""

    name: str
    shape: tuple[int, ...] = ()
    role: Role = "parameter"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def column_names(self) -> list[str]:
        if not self.shape:
            return [self.name]
        indices = product(*(range(1, extent + 1) for extent in self.shape))
        return [f"{self.name}[{','.join(map(str, index))}]" for index in indices]


class Model(Protocol):
    @property
    def name(self) -> str:
        """The stem of the input file: the default name of the run folder."""

    def describe(self) -> str:
        """The effective model and priors, in plain words."""

    def sources(self) -> dict[str, str]:
        """File name to text: all that is needed to build the model again. Kept in the run folder."""
