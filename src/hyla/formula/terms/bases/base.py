"""What every basis of splines tells the rest of Hyla."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from hyla.core.arrays import Floats

# A run stores this. Under "mixing" it has the matrix that turns the basis's own columns into those in use.
Stored: TypeAlias = dict[str, Any]


class Choices(NamedTuple):
    """What the user chose: the number of basis functions, any knots, and any orders `m`."""

    size: int
    knots: Sequence[float] = ()
    orders: Sequence[int] = ()


class Penalised(NamedTuple):
    """A basis with its penalty on roughness. `rank` is that of the penalty."""

    stored: Stored
    penalty: Floats
    rank: int


class Splines(ABC):
    """A basis whose coefficients have one penalty.

    Attributes:
        sizes: For each number of variables that it takes, mgcv's default number of basis functions.
        takes: Which of "knots" and "m" the user may give.
    """

    sizes: ClassVar[Mapping[int, int]] = {1: 10}
    takes: ClassVar[tuple[str, ...]] = ("knots",)

    def fewest(self, dimensions: int) -> int:
        """The least number of basis functions."""
        return dimensions + 2

    @abstractmethod
    def make(self, points: Floats, choices: Choices) -> Penalised: ...

    @abstractmethod
    def own_columns(self, points: Floats, stored: Stored) -> Floats: ...

    def columns(self, points: Floats, stored: Stored) -> Floats:
        own = self.own_columns(points, stored)
        return own @ np.array(stored["mixing"]) if "mixing" in stored else own


def null_space(constraints: Floats) -> Floats:
    """It is found by Householder reflections that gather each constraint in the last free column."""
    flipped = np.linalg.qr(constraints.T[::-1], mode="complete")[0]
    return flipped[::-1, ::-1][:, : -len(constraints)]


def mixed(stored: Stored, mixing: Floats, **others: Any) -> Stored:
    """The basis with its columns mixed further, as plain values."""
    whole = np.array(stored["mixing"]) @ mixing if "mixing" in stored else mixing
    return {name: np.asarray(value).tolist() for name, value in (stored | others | {"mixing": whole}).items()}
