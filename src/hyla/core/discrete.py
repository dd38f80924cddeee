"""A posterior with discrete unknowns, which are updated between the steps of NUTS."""

from abc import ABCMeta, abstractmethod
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hyla.core.arrays import Floats, Stream
from hyla.core.target import Density, Init

if TYPE_CHECKING:
    from hyla.core.target import Target as _Target
else:  # A class that inherited the protocol's properties could not set them as plain attributes.
    _Target = object


class DiscreteUpdates(Protocol):
    """Updates that leave the posterior of the discrete unknowns, given a position, as it is.

    Their state is in a workspace, of which each thread needs its own.
    """

    @property
    def operations(self) -> float:
        """Roughly the arithmetic of one sweep over all the unknowns."""

    def new_workspace(self) -> Floats: ...

    def values_in(self, workspace: Floats) -> Floats:
        """A view of the unknowns."""

    def steps_in(self, workspace: Floats) -> Floats:
        """A view of the typical size of each one's proposals."""

    def __call__(
        self, position: Floats, stream: Stream, sweeps: int, learning_rate: float, workspace: Floats
    ) -> float:
        """Sweep so many times, and tune the steps at this rate. Return the log of the unknowns' factors."""

    def start(self, position: Floats, given: Floats, random: np.random.Generator, workspace: Floats) -> bool:
        """Seek possible values, from those that are given and are not NaN. Return whether any were found."""


class MixedTarget(_Target, metaclass=ABCMeta):
    """Its densities are those of the coordinates, given discrete values that each workspace holds.

    A point for `draws` has the discrete values after its coordinates.
    """

    @property
    @abstractmethod
    def discrete_updates(self) -> DiscreteUpdates: ...

    @abstractmethod
    def discrete_in(self, density: Density, workspace: Floats) -> Floats:
        """A view of the discrete values in a workspace of one of its densities."""

    @abstractmethod
    def discrete_from_prior(self, position: Floats, stream: Stream) -> Floats:
        """A draw of the discrete values given a position, with no regard to the data; or NaN."""

    @abstractmethod
    def discrete_start(self, init: Init) -> Floats:
        """The discrete values that a start gives, and NaN for the others."""

    @abstractmethod
    def blame_discrete(self, position: Floats, values: Floats) -> Exception:
        """Why the whole density is not finite here."""
