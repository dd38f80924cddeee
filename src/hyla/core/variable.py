"""The named quantities of a draw."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, TypeAlias

from hyla.core.arrays import Floats

# parameter: moved by the sampler, so it must vary.
# derived:   a function of the draw, which may be constant (transformed parameters, `LnL`, `lp__`).
# sampler:   a statistic of the method, stored but not summarised (`divergent__`).
Role: TypeAlias = Literal["parameter", "derived", "sampler"]
# A regression predicts a new response, the mean of the response, or the linear predictor.
PredictionKind: TypeAlias = Literal["response", "mean", "linear"]


@dataclass(frozen=True)
class Variable:
    """A named quantity of a draw. Its elements are consecutive columns, the last index fastest.

    Group effects have `labels` in place of numbers for each index, and as in brms the first is fastest.
    """

    name: str
    shape: tuple[int, ...] = ()
    role: Role = "parameter"
    labels: tuple[tuple[str, ...], ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def column_names(self) -> list[str]:
        return list(self._column_names)

    @cached_property
    def _column_names(self) -> list[str]:
        if not self.shape:
            return [self.name]
        if self.labels:
            return [f"{self.name}[{','.join(index[::-1])}]" for index in product(*self.labels[::-1])]
        indices = product(*(range(1, extent + 1) for extent in self.shape))
        return [f"{self.name}[{','.join(map(str, index))}]" for index in indices]

    def shaped(self, values: Floats) -> Floats:
        """The values with their last axis, which holds this variable's columns, in the variable's shape."""
        if len(self.labels) < 2:
            return values.reshape((*values.shape[:-1], *self.shape))
        return values.reshape(*values.shape[:-1], *self.shape[::-1]).swapaxes(-1, -2)
