"""A density on a grid of points."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Axis:
    """The equally spaced points of a continuous parameter, or the values of a discrete one.

    Attributes:
        name: The name of the parameter.
        points: Its values along the grid.
    """

    name: str
    points: Floats
    discrete: bool = False
    labels: tuple[str, ...] = ()  # If the values are words, these are the words, and the points are 0, 1, ...
    bounds: tuple[bool, bool] = (False, False)  # An end point is True if it is on the edge of the support.

    @property
    def width(self) -> float:
        return 1.0 if self.discrete else float(self.points[-1] - self.points[0]) / (len(self.points) - 1)

    @property
    def shares(self) -> Floats:
        """The part of each point's cell that lies within the support."""
        shares = np.ones(len(self.points))
        shares[[0, -1]] = np.where(self.bounds, 0.5, 1.0)
        return shares


@dataclass(frozen=True)
class Tail:
    """Posterior mass beyond one limit of an axis. The mass is None where it could not be measured."""

    axis: str
    side: str  # This is "below" or "above".
    limit: float
    mass: float | None


@dataclass(frozen=True, eq=False)
class Grid:
    """A posterior computed at every combination of the axes' points. `fit.grid` gives it.

    Attributes:
        axes: An `Axis` for each parameter, with its `name` and its `points`.
        mass_outside: The share of the posterior beyond the limits; None if the density does not die away.

    Examples:
        >>> grid = hyla.load("narrow-grid").grid
        >>> [axis.name for axis in grid.axes], grid.mass.shape
        (['mu', 'sigma'], (200, 200))
        >>> print(grid.mass_outside > 0.001)
        True
    """

    axes: tuple[Axis, ...]
    log_density: Floats  # It has one dimension for each axis, and is not normalised.
    tails: list[Tail] = field(default_factory=list)
    mass_outside: float | None = 0.0
    unresolved: tuple[str, ...] = ()  # Along these axes, a peak is narrower than the cells.

    def _weights(self) -> Floats:
        weights = np.exp(self.log_density - self.log_density.max())
        for shares in np.ix_(*(axis.shares for axis in self.axes)):
            weights *= shares
        return weights

    @cached_property
    def log_sum(self) -> float:
        return float(self.log_density.max()) + math.log(self._weights().sum())

    @cached_property
    def mass(self) -> Floats:
        """The posterior probability of each point, with one dimension for each axis. It adds up to 1."""
        weights = self._weights()
        return weights / weights.sum()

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

    def density(self, *kept: int) -> Floats:
        """The marginal density at each point. Unlike the probability, it is not halved at a bound."""
        widths = np.ix_(*(self.axes[number].width * self.axes[number].shares for number in kept))
        return self.marginal(*kept) / math.prod(widths)

    def points_at(self, cells: np.ndarray) -> Floats:
        """The coordinates of cells, which are numbered with the last axis fastest."""
        indices = np.unravel_index(cells, self.log_density.shape)
        return np.stack([axis.points[index] for axis, index in zip(self.axes, indices, strict=True)], -1)
