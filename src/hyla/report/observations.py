"""What the checks of a model know of its data: the response, and how well each row of it was predicted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Floats, Ints
from hyla.posterior.diagnostics.psis import greatest_reliable_k

# A column of the data is given by its name, or as a value for each row.
ColumnChoice: TypeAlias = str | ArrayLike


class ResponseChoice(NamedTuple):
    """Which response is meant, where a model has several."""

    resp: str | None = None  # This names one of a formula's.
    observed: str | None = None  # For a program, these name the data and their generated copy.
    replicated: str | None = None


@dataclass(frozen=True, eq=False)
class Response:
    """The observed values, one for each row.

    Attributes:
        name: Its name in the formula or the program.
        y: The values. A category is its number.
        levels: The name of each category, under its number.
        limits: If some values are censored, the least and the greatest that each may be, as two columns.
    """

    name: str
    y: Floats
    levels: Mapping[float, str] = field(default_factory=dict)
    limits: Floats | None = None

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, y=self.y[rows], limits=None if self.limits is None else self.limits[rows])

    @property
    def ends(self) -> Floats:
        """The least and the greatest that each value may be, whether or not any is censored."""
        return np.column_stack([self.y, self.y]) if self.limits is None else self.limits

    @property
    def is_right_censored(self) -> bool:
        """Whether some values are censored, and all of those on the right."""
        low, high = self.ends.T
        return self.limits is not None and bool(((low == high) | (high == np.inf)).all())


class PsisLoo(NamedTuple):
    """For each row: its log predictive density when it is left out and when it is not, and its Pareto k."""

    left_out: Floats
    left_in: Floats
    pareto_k: Floats
    draws: int

    @property
    def unreliable(self) -> Ints:
        """The positions of the rows whose k is too high for this many draws."""
        return np.flatnonzero(~(self.pareto_k <= greatest_reliable_k(self.draws)))


def standard_error_of_sum(values: Floats) -> float:
    with np.errstate(invalid="ignore"):
        return math.sqrt(len(values) * np.var(values, ddof=1)) if len(values) > 1 else math.nan


def score_rows(name: str, left_out: Floats, left_in: Floats) -> list[Sequence[str]]:
    """The table of a cross-validation, as R's loo lays it out. `name` is loo or kfold."""
    terms = {f"elpd_{name}": left_out, f"p_{name}": left_in - left_out, f"{name}ic": -2 * left_out}
    rows = ([label, f"{own.sum():.1f}", f"{standard_error_of_sum(own):.1f}"] for label, own in terms.items())
    return [["", "Estimate", "SE"], *rows]
