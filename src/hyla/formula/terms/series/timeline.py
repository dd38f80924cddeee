"""Which series each row belongs to, and its place in time there."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, Rows
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Node, operands
from hyla.formula.terms.groups.grouping import Grouping

_LOG = logging.getLogger("hyla")
_UNEVEN = 1.5  # Steps may differ by this factor without a warning, as the lengths of months do.


@dataclass(frozen=True)
class Timeline:
    """As in brms, a lag counts rows and not units of time.

    Attributes:
        time: The column of times. Without one, the rows are in the order of the table.
        group: The column that names the series, or several as a:b. Without one, there is one series.
        has_order: Whether the order of the times matters. If not, they may be any labels.
        scope: The rows of the fit.
    """

    time: Node | None
    group: Node | None
    has_order: bool
    scope: Scope

    def times(self, scope: Scope) -> Floats:
        """Without a column of times, new rows come after those of the fit."""
        if not self.time:
            return scope.rows.astype(float) + (
                0 if scope.frame is self.scope.frame else len(self.scope.frame)
            )
        if not isinstance(column := scope.column(self.time), Factor):
            return column
        if self.has_order and not (column.ordered or scope.frame is not self.scope.frame):
            remedy = f"Number the times, or give their order with --ordered {self.time}=..."
            raise InputError(f"The text of {self.time} does not say which time comes first.", remedy)
        return scope.levelled(
            f"the group {self.time} of times", column, is_open=not self.has_order
        ).codes.astype(float)

    def series_in(self, scope: Scope) -> dict[str, Rows]:
        """The rows of each series in the order of their times, under its name."""
        groups = Factor(np.zeros(len(scope), np.intp), ("",))
        if self.group:
            groups = Grouping(tuple(operands(self.group, ":"))).factor(scope)
        times = self.times(scope)
        order = np.lexsort([times, groups.codes])
        is_first, is_unique = np.diff(groups.codes[order], prepend=-1) != 0, np.ones(len(scope), bool)
        is_unique[order] = is_first | (np.diff(times[order], prepend=np.nan) != 0)
        remedy = "Give each row of a series its own time, and name the series, as in ar(time, gr = subject)."
        scope.require(
            is_unique, lambda row: f"An earlier row of this series has the same {self.time}.", remedy
        )
        return {
            groups.levels[groups.codes[rows[0]]]: rows
            for rows in np.split(order, np.flatnonzero(is_first)[1:])
            if len(rows)
        }

    @cached_property
    def series(self) -> dict[str, Rows]:
        return self.series_in(self.scope)

    @cached_property
    def order(self) -> Rows:
        """The rows of the fit, one series after another."""
        return np.concatenate(list(self.series.values()))

    def earlier(self, lag: int) -> Rows:
        """For each row of the fit, the one that is so many before it; or else one past the last row."""
        found = np.full(len(self.scope), len(self.scope))
        for rows in self.series.values():
            found[rows[lag:]] = rows[:-lag]
        return found

    def continued(self, scope: Scope) -> list[tuple[Rows, Rows]]:
        """For each series in some rows: the rows of the fit that come before its first, and its own."""
        fitted, times = self.times(self.scope), self.times(scope)
        found = []
        for name, rows in self.series_in(scope).items():
            known = self.series.get(name, np.arange(0))
            found.append((known[fitted[known] < times[rows[0]]], rows))
        if scope.frame is not self.scope.frame:
            self._warn_of_gaps(np.append(fitted[past[-2:]], times[rows]) for past, rows in found)
        return found

    def _warn_of_gaps(self, times: Iterable[Floats]) -> None:
        steps = np.concatenate([np.zeros(0), *map(np.diff, times)])
        if self.time and self.has_order and len(steps) and steps.max() > _UNEVEN * steps.min():
            _LOG.warning(
                "The steps of %s are uneven, but each row counts as one step after the last.", self.time
            )

    def warn_of_gaps(self) -> None:
        times = self.times(self.scope)
        self._warn_of_gaps(times[rows] for rows in self.series.values())
