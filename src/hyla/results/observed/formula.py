"""The rows of a regression, whose log likelihoods and replicates are computed from the draws."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.formula.data.columns import Column
from hyla.formula.families.base import EXACT, LEFT, RIGHT
from hyla.formula.model import FormulaModel
from hyla.formula.parsing.syntax import word
from hyla.posterior.run import Run
from hyla.report.observations import Response
from hyla.results.observed.base import Identity, Observed
from hyla.results.prediction import row_index
from hyla.results.regression_draws import RegressionDraws

if TYPE_CHECKING:
    import pandas as pd


class FormulaRows(Observed):
    def __init__(self, fitted: RegressionDraws) -> None:
        super().__init__(fitted.outcome)
        self.fitted, self._regression = fitted, fitted.regression

    def with_run(self, run: Run) -> Self:
        other = super().with_run(run)
        other.fitted = self.fitted.with_run(run)
        return other

    def whole(self) -> Self:
        other = self.with_run(self.run)
        other.fitted.may_thin = False
        return other

    @property
    def size(self) -> int:
        return len(self._regression.scope)

    @property
    def index(self) -> "pd.Index":
        scope = self._regression.scope
        return row_index(scope.frame.index)[scope.rows]

    def log_likelihoods(self) -> Iterator[Floats]:
        return self.fitted.log_likelihood().blocks()

    @property
    def name(self) -> str:
        return word(self._regression.specification.response)

    @cached_property
    def response(self) -> Response:
        seen, family, limits = self._regression.observations, self._regression.family, None
        if seen.censoring is not None and seen.y2 is not None and (seen.censoring != EXACT).any():
            # A count that is censored on the right, or to an interval, lies above the recorded one.
            low = seen.y + np.where(family.is_discrete & (seen.censoring > EXACT), 1, 0)
            low, high = np.where(seen.censoring == LEFT, -np.inf, low), seen.y2
            limits = np.column_stack([low, np.where(seen.censoring == RIGHT, np.inf, high)])
        levels = {float(code): level for code, level in enumerate(family.levels, family.first_code)}
        return Response(self.name, seen.y, levels, limits)

    @property
    def replicated_rows(self) -> int:
        return self.size

    @property
    def values_simulated(self) -> int:
        return super().values_simulated * max(len(self._regression.family.levels), 1)

    def replicates(self) -> Iterator[Floats]:
        return self.fitted.predict().blocks()

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        scope = self._regression.scope
        return {name: column[scope.rows] for name, column in scope.frame.columns.items()}

    @property
    def identity(self) -> Identity:
        scope, ones = self._regression.scope, np.ones(self.size)
        weights, trials = self._regression.observations.weights, self._regression.conditions.trials
        parts = {
            "censoring": np.where(self.response.ends == self.response.y[:, None], 0, self.response.ends),
            "weights": ones if weights is None else weights,
            "trials": ones if trials is None else trials,
        }
        return Identity(self.response, np.isin(np.arange(len(scope.frame)), scope.rows), parts)

    def without(self, rows: Ints) -> FormulaModel:
        return cast(FormulaModel, self.outcome.model).without_rows(rows)
