"""What every model tells the methods, the run folder and the report."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import inf
from numbers import Real
from os import PathLike
from typing import Any, ClassVar, Literal, Self, TypeAlias

from hyla.core.description import Description
from hyla.core.errors import InputError
from hyla.core.problem import Problem
from hyla.core.target import Init, Target
from hyla.core.terminal import escaped

ModelKind: TypeAlias = Literal["stan", "jags", "formula", "trees", "function"]


class Model(ABC):
    """A probability model with its data."""

    kind: ClassVar[ModelKind]
    name: str  # This is the stem of the input file, and the default name of the run folder.
    build_seconds = 0.0

    @property
    @abstractmethod
    def description(self) -> Description:
        """The effective model and its priors, as data."""

    @abstractmethod
    def sources(self) -> dict[str, str]:
        """The text of each file that is needed to build the model again. A run folder keeps them."""

    @classmethod
    @abstractmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        """Build the model again. `seed` is that of its random data, if it has any."""

    def settings(self) -> dict[str, Any]:
        """Plain values that a run keeps, because its summaries need them."""
        return {}

    def known_problems(self, prior_only: bool) -> tuple[list[Problem], list[str]]:
        """The reasons to distrust any run of this model, and notes that are no such reason."""
        return [], []

    def describe(self) -> str:
        """Describe the effective model and its priors, as `--check` does.

        Returns:
            Plain text, with a line for each fact.

        Examples:
            >>> print(hyla.StanModel("heights.stan", "heights.json").describe())
            Data: N = 30, ...
        """
        return str(self.description)

    def __repr__(self) -> str:
        return escaped(self.describe())

    def __reduce__(self) -> tuple[Any, ...]:
        # Machine code cannot be pickled.
        return type(self).from_sources, (self.sources(), self.name)


class DensityModel(Model):
    """A model whose unknowns are real numbers, which suits NUTS, Metropolis, the grid and the optimiser."""

    # For each title in a regression's table, this gives the label of each column under it.
    sections: Mapping[str, dict[str, str]] = {}

    @abstractmethod
    def target_for(self, prior_only: bool, grid: bool) -> Target:
        """The log density. With `grid`, its first variables are the axes of a grid."""

    def for_seed(self, seed: int) -> Self:
        """The model that a run with this seed fits. It is another only if the model makes random data."""
        return self

    @property
    def peak_problem(self) -> str | None:
        """Why the most probable values of this model would mislead, if they would."""
        return None

    def read_values(self, path: str | PathLike[str]) -> dict[str, Any]:
        """Values of parameters, from a file."""
        raise InputError("This model cannot read its starts from a file.", "Give values by name.", path)

    def starts(self, init: object) -> tuple[Init, ...]:
        """The option `init` as one start for all chains, or as one for each if it is a list of starts."""
        if isinstance(init, list | tuple) and init and all(map(_is_named_start, init)):
            return tuple(map(self._start, init))
        return (self._start(init),)

    def _start(self, init: object) -> Init:
        if isinstance(init, Real):
            if not 0 <= float(init) < inf:
                remedy = "Give a radius of 0 or more, or values by name."
                raise InputError(f"init={init} is out of range.", remedy)
            return float(init)
        if isinstance(init, str | PathLike):
            return self.read_values(init)
        if not (init is None or isinstance(init, Mapping)):
            remedy = "Give values by name, a file of them, or a radius."
            raise InputError(f"init is a {type(init).__name__}.", remedy)
        return init


def _is_named_start(init: object) -> bool:
    return isinstance(init, Mapping | str | PathLike)
