"""A density on a grid of points."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Axis:
    """Equally spaced points of a continuous parameter, or the values of a discrete one."""

    name: str
    points: Floats
    discrete: bool = False
    labels: tuple[str, ...] = ()  # of a discrete axis of words, whose points are then 0, 1, ...

    @property
    def width(self) -> float:
        return 1.0 if self.discrete else float(self.points[-1] - self.points[0]) / (len(self.points) - 1)


@dataclass(frozen=True)
class Tail:
    """Posterior mass beyond one limit of an axis. The mass is None where it could not be measured."""

    axis: str
    side: str  # "below" or "above"
    limit: float
    mass: float | None


@dataclass(frozen=True, eq=False)
class Grid:
    axes: tuple[Axis, ...]
    log_density: Floats  # one dimension for each axis; not normalised
    tails: list[Tail] = field(default_factory=list)
    mass_outside: float | None = 0.0

    @cached_property
    def log_sum(self) -> float:
        peak = float(self.log_density.max())
        return peak + math.log(np.exp(self.log_density - peak).sum())

    @cached_property
    def mass(self) -> Floats:
        """The posterior probability of each point."""
        return np.exp(self.log_density - self.log_sum)

    @property
    def log_integral(self) -> float:
        return self.log_sum + sum(math.log(axis.width) for axis in self.axes)

    @property
    def highest_point(self) -> Floats:
        return self.points_at(np.array(self.log_density.argmax()))

    def marginal(self, *kept: int) -> Floats:
        """The probabilities along these axes, in the order asked for."""
        leading = np.moveaxis(self.mass, kept, range(len(kept)))
        return leading.sum(tuple(range(len(kept), len(self.axes))))

    def points_at(self, cells: np.ndarray) -> Floats:
        """The coordinates of cells, which are numbered with the last axis fastest."""
        indices = np.unravel_index(cells, self.log_density.shape)
        return np.stack([axis.points[index] for axis, index in zip(self.axes, indices, strict=True)], -1)
