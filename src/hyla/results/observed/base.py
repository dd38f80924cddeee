"""What a kind of model supplies so that its fits can be cross-validated and checked against their data."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.core.model import Model
from hyla.formula.data.columns import Column, as_factor, is_missing
from hyla.formula.data.frame import Frame
from hyla.formula.data.reading import read_frame
from hyla.formula.data.sources import Table, source_of
from hyla.methods.outcome import Outcome
from hyla.posterior.diagnostics import psis
from hyla.posterior.presentation import counted
from hyla.posterior.run import Run
from hyla.report.observations import ColumnChoice, PsisLoo, Response
from hyla.report.quantities import stride

if TYPE_CHECKING:
    import pandas as pd


def read_column(table: Table, name: str, is_label: bool) -> Frame:
    """One column of a table. A label may be any text."""
    return read_frame(source_of(table, [name]), [name], [name] if is_label else [])


class Identity(NamedTuple):
    """What must be the same of a response in two fits, for their scores to be compared.

    Attributes:
        response: The observed values.
        is_used: For each row of the table, whether the fit used it; None if there is no table.
        parts: Anything else that changes the meaning of a row's density, under its name in a message.
    """

    response: Response
    is_used: NDArray[np.bool_] | None = None
    parts: Mapping[str, Floats] = {}


class Observed(ABC):
    """The rows of a fit's data. A method that a model cannot serve raises an `InputError` that says why.

    Values for each draw come in blocks shaped (row, draw), so that they need never all fit in memory. The
    blocks of `log_likelihoods` and `replicates` have the same rows and the same draws.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.run = outcome, outcome.run

    def with_run(self, run: Run) -> Self:
        """The same data and model, with other draws."""
        other = copy.copy(self)
        vars(other).pop("psis_loo", None)
        other.run = run
        return other

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of what the log likelihoods are of."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of rows that have a log likelihood."""

    @property
    @abstractmethod
    def index(self) -> "pd.Index":
        """The label of each of those rows."""

    @abstractmethod
    def log_likelihoods(self) -> Iterator[Floats]:
        """The log density of each row, given each draw."""

    @property
    @abstractmethod
    def response(self) -> Response:
        """The observed values that `replicates` simulates."""

    @property
    @abstractmethod
    def replicated_rows(self) -> int:
        """The number of values that `replicates` gives in each draw."""

    @abstractmethod
    def replicates(self) -> Iterator[Floats]:
        """A simulated value of each row, given each draw."""

    @property
    @abstractmethod
    def columns(self) -> Mapping[str, Column]:
        """The other data that the run keeps, such as predictors and groups."""

    @property
    @abstractmethod
    def identities(self) -> list[Identity]:
        """One for each response that the log likelihoods cover, or none if those are not known."""

    @property
    def is_used(self) -> NDArray[np.bool_] | None:
        """For each row of the table, whether it is among these; None if there is no table."""
        return None

    @property
    def left_out_together(self) -> "Observed":
        """All that goes when one of these rows is left out. It is more if other responses depend on it."""
        return self

    @abstractmethod
    def without(self, rows: Ints) -> Model:
        """The same parameters and priors, with no likelihood from the rows at these positions."""

    @property
    def draws(self) -> int:
        return self.run.runs * (self.run.length - self.run.skipped)

    @property
    def values_simulated(self) -> int:
        """The number of values that go into `replicates`, by which a report limits its work."""
        return self.replicated_rows * self.draws

    def whole(self) -> Self:
        """The same, with a value for every kept draw, however many values that makes."""
        return self

    def thinned(self, draws: int) -> Self:
        """About this many draws, evenly spaced."""
        values = self.run.kept()[:, :: stride(self.run, draws)]
        return self.with_run(replace(self.run, draws={"values": values}, tuning=0, burnin=0.0)).whole()

    def _named(self, name: str, rows: int, is_label: bool) -> Column:
        fitting = {other: each for other, each in self.columns.items() if len(each) == rows}
        if name not in fitting:
            cause = f"The run keeps no column '{name}' of {rows:,} rows."
            others = f"Choose from {', '.join(fitting)}; or give" if fitting else "Give"
            raise InputError(cause, f"{others} its values, in Python as a list, or with --table FILE.")
        return fitting[name]

    def column(self, choice: ColumnChoice, rows: int, is_label: bool = False) -> Column:
        """A value for each of so many rows: the column of this name, or else the values that are given."""
        if isinstance(choice, str):
            column = self._named(choice, rows, is_label)
        elif not np.ndim(choice):
            raise InputError(f"{choice!r} is not a column.", "Give its name, or a value for each row.")
        else:
            column = read_column({"column": choice}, "column", is_label).columns["column"]
        if (is_used := self.is_used) is not None and len(column) == len(is_used):
            column = column[np.flatnonzero(is_used)]
        if len(column) != rows or is_missing(column).any():
            cause = f"There are {np.sum(~is_missing(column)):,} values for the {rows:,} rows of the fit."
            raise InputError(cause, "Give one for each row, in the order of the data.")
        return column

    def groups(self, choice: ColumnChoice, rows: int) -> dict[str, Ints]:
        """The positions of the rows of each group."""
        factor = as_factor(self.column(choice, rows, is_label=True))
        factor = factor.with_levels(factor.used)
        ends = np.bincount(factor.codes).cumsum()[:-1]
        return dict(zip(factor.levels, np.split(factor.codes.argsort(kind="stable"), ends), strict=True))

    def require_posterior(self) -> None:
        if self.run.origin.prior_only:
            raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")
        # A model that has no log likelihoods says so when it is asked for their number.
        if self.size and self.draws < psis.FEWEST_DRAWS:
            remedy = "Use hyla.sample." if self.run.origin.is_optimum else "Run for longer."
            raise InputError(f"Cross-validation cannot work from {counted(self.draws, 'draw')}.", remedy)

    @cached_property
    def psis_loo(self) -> PsisLoo:
        self.require_posterior()
        if self.left_out_together is not self:
            cause = "This response is tied to the others of its row, so it cannot be left out alone."
            raise InputError(cause, "Leave resp out, to score them together.")
        found = []
        for block in self.log_likelihoods():
            if not (block < np.inf).all():
                cause = "In some draws, the log likelihood of a row is not a number."
                raise InputError(cause, "Look for a row that is never set, or a parameter out of its range.")
            found.append(psis.leave_one_out(block))
        left_out, left_in, pareto_k = np.vstack(found).T
        return PsisLoo(left_out, left_in, pareto_k, block.shape[1])

    def log_likelihoods_of(self, rows: Ints) -> Iterator[Floats]:
        """Those of the rows at these increasing positions, in blocks shaped (row, chain, draw)."""
        done = 0
        for block in self.log_likelihoods():
            first, last = rows.searchsorted([done, done + len(block)])
            if last > first:
                yield block[rows[first:last] - done].reshape(last - first, self.run.runs, -1)
            if last == len(rows):
                return
            done += len(block)
