"""A log density over real coordinates, as the methods see it."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Floats, Ints, Stream
from hyla.core.variable import Variable

# These are the first slots of a workspace. The caller sets HEAT; the density fills BASE and TEMPERED.
# The log density, to which the gradient belongs, is BASE + HEAT * TEMPERED.
HEAT, BASE, TEMPERED = range(3)

# At a point that is only proposed, NUTS treats this status as a divergence, because one wild step must not
# end a run.
OUT_OF_MEMORY = -(2**40) - 1

# sampling:      unconstrained coordinates, with the Jacobian; constants of `~` dropped (Stan's `lp__`).
# parted:        the same, but TEMPERED is the best guess at the likelihood, where that is not clear.
# whole:         unconstrained coordinates, with the Jacobian and all constants.
# optimising:    unconstrained coordinates, no Jacobian, all constants.
# declared:      the parameters' own values, all constants; a point outside the bounds is rejected.
Scale: TypeAlias = Literal["sampling", "parted", "whole", "optimising", "declared"]

# A start gives values for some or all parameters, or, as in Stan, a radius for random coordinates.


class StoredDraw(NamedTuple):
    values: Floats  # They are a row of a target's `variables`, which other columns may follow.


# A chain starts at values for some or all parameters, within a radius as in Stan, or where another stopped.
Init: TypeAlias = Mapping[str, ArrayLike] | float | StoredDraw | None


DENSITY_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4)


class Density(Protocol):
    """A C function `int64 f(void *context, double *position, double *gradient, double *workspace)`.

    It returns 0 if all is well, a positive status for a rejected point (density zero), and a negative
    one for a broken or cancelled program, which ends the run (but see OUT_OF_MEMORY). With status 0 the
    value may still be infinite or NaN. Threads share the context; each needs its own workspace.
    """

    @property
    def address(self) -> int: ...

    @property
    def context(self) -> int: ...

    @property
    def operations(self) -> float:
        """Roughly the arithmetic of one call. It is counted and not timed, so it may decide how to sample."""

    def new_workspace(self) -> Floats:
        """A workspace with HEAT set to 1."""

    def __call__(self, position: Floats, gradient: Floats, workspace: Floats) -> int: ...

    def explain(self, status: int, workspace: Floats) -> BaseException:
        """The error behind a non-zero status, from the workspace as that call left it."""


class Standardised(Density, Protocol):
    """The density for sampling, with its group effects standardised. Only one thread may use it.

    `hyla.inference.hmc.standardise` explains the coordinates.
    """

    @property
    def effects(self) -> Ints:
        """The coordinates of the group effects."""

    def evidence_in(self, workspace: Floats) -> Floats:
        """A view of what the data say of each effect, which the caller must set."""

    def effect_priors(self, points: Floats) -> tuple[Floats, Floats]:
        """The effects' prior means and precisions at each point. They depend only on other coordinates."""

    @property
    def effect_priors_function(self) -> Density:
        """The same for kernels. In place of a gradient, it writes the means and then the precisions."""


class Containers(NamedTuple):
    """Where each kind of parameter lies among the coordinates."""

    unbounded: tuple[Ints, ...] = ()  # Each vector or matrix has its coordinates in its own shape.
    correlation_factors: tuple[tuple[int, int], ...] = ()  # Each has its first coordinate and its row count.
    constrained: Ints = np.empty(0, np.int64)  # These coordinates are logs, logits and the like.


def stans_start_region(dimension: int) -> tuple[Floats, Floats]:
    """Stan draws each unconstrained coordinate of a start from -2 to 2."""
    return np.zeros(dimension), np.full(dimension, 2.0)


class Target(Protocol):
    """A model's posterior: its density, and the map between coordinates and named values."""

    @property
    def dimension(self) -> int: ...

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The columns of a draw: the parameters first, then what is derived from them."""

    @property
    def has_gradient(self) -> bool: ...

    @property
    def holds_gil(self) -> bool: ...

    @property
    def is_split(self) -> bool:
        """Whether TEMPERED is the likelihood alone. If not, it is the whole density."""

    @property
    def containers(self) -> Containers: ...

    @property
    def evidence_obstacle(self) -> str | None:
        """Why the integral of the density is not the evidence, as a sentence; None if it is."""

    @property
    def start_region(self) -> tuple[Floats, Floats]:
        """The middle and the half-width of random starts in each coordinate."""

    def standardised(self) -> Standardised | None:
        """The density for NUTS, if the model has centred group effects that Hyla can standardise."""

    def density(self, scale: Scale, *, gradient: bool) -> Density:
        """The density on this scale. Without `gradient`, the function ignores its gradient argument."""

    def unconstrain(self, values: Mapping[str, ArrayLike], fallback: Floats | None = None) -> Floats:
        """The position of these parameter values. Parameters left out take `fallback`'s coordinates."""

    def position_of(self, draw: StoredDraw, fallback: Floats) -> Floats:
        """The position of a draw. Parameters that it holds only in another form take `fallback`'s."""

    def draws(self, points: Floats, stream: Stream | None, *, declared: bool = False) -> Floats:
        """A row of `variables` for each row of `points`: positions, or with `declared`, parameter values.

        Without a stream, generated quantities are left NaN.
        """

    def blame(self, position: Floats) -> Exception:
        """Why the density or its gradient is not finite here: the error for a model that cannot start."""

    def cancel(self, cancelled: bool = True) -> None:
        """Make every call, even one caught in a long loop, return a negative status; `False` undoes it."""


class PooledTarget(Target, Protocol):
    """A regression that is fitted to each of several trees."""

    @property
    def by_tree(self) -> Sequence[Target]: ...

    @property
    def shares_coordinates(self) -> bool:
        """Whether the coordinates mean the same on every tree."""
