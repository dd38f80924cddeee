"""The rows of a regression, whose log likelihoods and replicates are computed from the draws."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.formula.data.columns import Column
from hyla.formula.families.base import EXACT, LEFT, RIGHT
from hyla.formula.model import FormulaModel
from hyla.formula.parsing.syntax import listed, word
from hyla.formula.regression import Regression
from hyla.posterior.run import Run
from hyla.report.observations import Response
from hyla.results.observed.base import Identity, Observed, read_column
from hyla.results.prediction import row_index
from hyla.results.regression_draws import RegressionDraws

if TYPE_CHECKING:
    import pandas as pd


def _is_used(regression: Regression) -> NDArray[np.bool_]:
    return np.isin(np.arange(len(regression.scope.frame)), regression.scope.rows)


def _response(regression: Regression) -> Response:
    """A response of several columns comes row by row."""
    seen, family, limits = regression.observations, regression.family, None
    if seen.censoring is not None and seen.y2 is not None and (seen.censoring != EXACT).any():
        # A count that is censored on the right, or to an interval, lies above the recorded one.
        low = seen.y + np.where(family.is_discrete & (seen.censoring > EXACT), 1, 0)
        low, high = np.where(seen.censoring == LEFT, -np.inf, low), seen.y2
        limits = np.column_stack([low, np.where(seen.censoring == RIGHT, np.inf, high)])
    levels = {float(code): level for code, level in enumerate(family.levels, family.first_code)}
    name = word(regression.specification.response)
    return Response(name, seen.y.ravel(), {} if family.has_columns else levels, limits)


def _identity(regression: Regression) -> Identity:
    response, seen, ones = _response(regression), regression.observations, np.ones(len(regression.scope))
    given = {"weights": seen.weights, "trials": regression.conditions.trials, "decisions": seen.decision}
    parts = {name: ones if values is None else values for name, values in given.items()}
    parts["censoring"] = np.where(response.ends == response.y[:, None], 0, response.ends)
    return Identity(response, _is_used(regression), parts)


class FormulaRows(Observed):
    """The rows of one response, or with no `resp`, of all together.

    If the response has several columns, as shares do, `part` is the position of the one to simulate.
    """

    def __init__(self, fitted: RegressionDraws, resp: str | None = None, part: int | None = None) -> None:
        super().__init__(fitted.outcome)
        self._all, self._resp, self.part = fitted, resp, part
        self._regression = fitted.regression.of_response(resp)

    @property
    def fitted(self) -> RegressionDraws:
        return self._all.of_response(self._resp)

    def with_run(self, run: Run) -> Self:
        other = super().with_run(run)
        other._all = self._all.with_run(run)
        return other

    def whole(self) -> Self:
        other = self.with_run(self.run)
        other._all.may_thin = False
        return other

    def parts(self) -> list["FormulaRows"]:
        """The rows of each column of the response. Most responses have one."""
        if not (family := self._regression.family).has_columns:
            return [self]
        return [FormulaRows(self._all, self._resp, part) for part in range(len(family.levels))]

    @property
    def left_out_together(self) -> Observed:
        if self._resp is not None and self._regression.rescor:
            return FormulaRows(self._all)
        return self if self.part is None else FormulaRows(self._all, self._resp)

    @property
    def size(self) -> int:
        return len(self._regression.scope)

    @property
    def index(self) -> "pd.Index":
        scope = self._regression.scope
        return row_index(scope.frame.index)[scope.rows]

    @property
    def is_used(self) -> NDArray[np.bool_]:
        return _is_used(self._regression)

    def log_likelihoods(self) -> Iterator[Floats]:
        return self.fitted.log_likelihood().blocks()

    @property
    def name(self) -> str:
        if self.part is not None:
            return self._regression.family.levels[self.part]
        return ", ".join(word(each.specification.response) for each in self._regression.responses.values())

    @cached_property
    def response(self) -> Response:
        if self.part is not None:
            return Response(self.name, self._regression.observations.y[:, self.part])
        if (family := self._regression.family).has_columns:
            cause = f"The response has several columns: {listed(family.levels)}."
            raise InputError(
                cause, f'Choose one, with resp="{family.levels[0]}" or --resp {family.levels[0]}.'
            )
        return _response(self._regression)

    @property
    def replicated_rows(self) -> int:
        return self.size

    @property
    def values_simulated(self) -> int:
        widths = (max(len(each.family.levels), 1) for each in self._regression.responses.values())
        return super().values_simulated * sum(widths)

    def replicates(self) -> Iterator[Floats]:
        blocks = self.fitted.predict().blocks()
        return blocks if self.part is None else (block[..., self.part] for block in blocks)

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        scope = self._regression.scope
        return {name: column[scope.rows] for name, column in scope.frame.columns.items()}

    def _named(self, name: str, rows: int, is_label: bool) -> Column:
        """A model that was made in this process still has its whole table, unless that has been reordered."""
        model, stored = self.outcome.built, self._regression.scope.frame
        if name not in self.columns and isinstance(model, FormulaModel) and model.table is not None:
            frame = read_column(model.table, name, is_label)
            if row_index(frame.index).equals(row_index(stored.index)):
                return frame.columns[name]
        return super()._named(name, rows, is_label)

    @property
    def identities(self) -> list[Identity]:
        return [_identity(self._regression.of_response(name)) for name in sorted(self._regression.responses)]

    def without(self, rows: Ints) -> FormulaModel:
        return cast(FormulaModel, self.outcome.model).without_rows(rows, self._resp)
