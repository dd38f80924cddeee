"""How the residuals of a series are correlated. Each kind of structure is one subclass of `Structure`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from hyla.core.arrays import Floats
from hyla.formula.program.builder import Program
from hyla.formula.terms.owner import Owner
from hyla.formula.terms.series.timeline import Timeline

Read: TypeAlias = Callable[[str], Floats]
# For each row in turn, it yields the mean and the variance of the residual given those before it. It is then
# sent that residual.
Filter: TypeAlias = Generator[tuple[Floats, Floats], Floats, None]


class Series(NamedTuple):
    """The rows of one series in order: their times, and their sigma and standard error in each draw."""

    times: Floats
    sigma: Floats
    se: Floats


@dataclass(frozen=True)
class Structure(ABC):
    owner: Owner
    timeline: Timeline

    @abstractmethod
    def filter(self, read: Read, series: Series) -> Filter: ...


class Covariance(Structure):
    """The residuals of a series have a joint distribution, whose covariance this gives."""

    @abstractmethod
    def write_whitened(self, program: Program, residuals: str, sigma: str, se: str | None) -> tuple[str, str]:
        """Declare its parameters, and return two Stan vectors.

        They are each row's standard score given the rows before it, and the log of its standard deviation.
        """

    @abstractmethod
    def write_coloured(self, program: Program, normals: str) -> str:
        """Declare its parameters, and return the Stan vector of residuals that standard scores make."""

    @abstractmethod
    def precision(self, read: Read, series: Series, residuals: Floats) -> tuple[Floats, Floats]:
        """The product of the inverse covariance with the residuals, and the diagonal of that inverse."""
