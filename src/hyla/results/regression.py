"""The fit of a formula, and what can be asked of it."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from hyla.core.errors import InputError
from hyla.core.variable import PredictionKind
from hyla.formula.data.sources import Table
from hyla.formula.model import FORMULA_FILE, FormulaModel
from hyla.formula.prediction import conditional
from hyla.formula.regression import Regression
from hyla.methods.registry import prepare
from hyla.posterior.diagnostics import psis
from hyla.results.fit import Fit
from hyla.results.prediction import FIGURES, Prediction, figures, row_index
from hyla.results.regression_draws import RegressionDraws
from hyla.stan.model import PROGRAM_FILE

if TYPE_CHECKING:
    import pandas as pd

    from hyla.report.checks import Checks
    from hyla.results.loo import Loo

PredictorValues: TypeAlias = Mapping[str, str | float | Sequence[str | float]]


class RegressionFit(Fit):
    """The fit of a `FormulaModel`, which can also predict. `hyla.sample` and `hyla.load` return it.

    Examples:
        >>> fit = hyla.load("species")
        >>> fit["b_altitude"].ndim
        2
    """

    @cached_property
    def _draws(self) -> RegressionDraws:
        return RegressionDraws(self._outcome)

    @property
    def model(self) -> FormulaModel:
        """The model that was fitted."""
        return cast(FormulaModel, super().model)

    @property
    def regression(self) -> Regression:
        """The formula on the rows of its table, from which predictions are computed."""
        return self._draws.regression

    @property
    def stan_code(self) -> str:
        """The Stan program that was sampled."""
        return self._draws.sources[PROGRAM_FILE]

    def to_json(self, prob: float = 0.95) -> dict[str, Any]:
        """Give the summary as plain values, with the rows that were used and the priors.

        Args:
            prob: The probability that the intervals hold.

        Returns:
            What `hyla summary --json` prints.

        Examples:
            >>> hyla.load("species").to_json()["priors"]["b_altitude"]
            'flat'
        """
        return super().to_json(prob) | dict(json.loads(self._draws.sources[FORMULA_FILE])["summary"])

    @cached_property
    def prior(self) -> "RegressionFit":
        """The same model, sampled without its likelihood."""
        if self._run.origin.prior_only:
            return self
        draws = max(1000 // self._run.pooled_trees, 20)
        return type(self)(prepare(self.model, prior_only=True, seed=self.seed, draws=draws, quiet=True).run())

    def predict(
        self,
        newdata: Table | None = None,
        kind: PredictionKind = "response",
        groups: bool = True,
        *,
        parameter: str | None = None,
        seed: int | None = None,
    ) -> Prediction:
        """Predict the rows of a table.

        Args:
            newdata: A file, a frame or a mapping of columns. By default the rows are those of the fit.
            kind: "response" draws a new response, "mean" gives its mean, and "linear" the linear predictor.
            groups: Whether to include the group effects. A new level gets an effect that is drawn from the
                population of groups.
            parameter: A parameter to predict instead of the response, such as "sigma". The result is its
                value, or with the kind "linear" its linear predictor.
            seed: The seed of the random draws. The default is that of the run.

        Returns:
            The draws, shaped (chain, draw, row). Their `summary()` is a table.

        Examples:
            >>> fit = hyla.load("species")
            >>> fit.predict({"altitude": [0.5, 1.0, 1.5]}, "mean", groups=False).summary().shape
            (3, 7)
        """
        return self._draws.predict(newdata, kind, groups, parameter, seed)

    def log_likelihood(self, newdata: Table | None = None, groups: bool = True) -> Prediction:
        """Compute the log density of each row's response, in each draw.

        Args:
            newdata: A table that has the response too. By default the rows are those of the fit.
            groups: Whether to include the group effects.

        Returns:
            The log densities, times any weights, shaped (chain, draw, row).

        Examples:
            >>> fit = hyla.load("species")
            >>> fit.log_likelihood({"mass": [2.3], "altitude": [0.8]}, groups=False).shape[2]
            1
        """
        return self._draws.log_likelihood(newdata, groups)

    @cached_property
    def _loo(self) -> "Loo":
        import pandas as pd

        from hyla.results.loo import Loo

        if self._run.origin.prior_only:
            raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")
        simulation = self._draws.simulation(None)
        if simulation.draws < psis.FEWEST_DRAWS:
            raise InputError(f"LOO cannot work from {simulation.draws} draws.", "Run for longer.")
        left_out, left_in, k = np.vstack(list(map(psis.leave_one_out, simulation.log_likelihoods()))).T
        index = row_index(simulation.scope.frame.index)[simulation.scope.rows]
        table = pd.DataFrame({"elpd_loo": left_out, "p_loo": left_in - left_out, "pareto_k": k}, index)
        return Loo(table, simulation.draws, self.verdict.converged)

    def loo(self) -> "Loo":
        """Cross-validate, leaving one row out at a time, by Pareto-smoothed importance sampling.

        Returns:
            The expected log predictive density, and each row's Pareto k. It prints whether to trust them.

        Examples:
            >>> list(hyla.load("species").loo().pointwise)
            ['elpd_loo', 'p_loo', 'pareto_k']
        """
        return self._loo

    def bayes_r2(self, prob: float = 0.95, groups: bool = True) -> "pd.Series":
        """Compute the Bayesian R² (Gelman et al. 2019).

        It is the variance of the fitted means, divided by the sum of that and the variance of the residuals.

        Args:
            prob: The probability that the intervals hold.
            groups: Whether to include the group effects.

        Returns:
            Its mean, standard deviation, median and intervals.

        Examples:
            >>> fit = hyla.load("species")
            >>> bool(fit.bayes_r2()["mean"] > fit.bayes_r2(groups=False)["mean"])
            True
        """
        import pandas as pd

        regression = self.regression
        if not regression.has_numbers or regression.observations.censoring is not None:
            cause = "Categories and censored values have no residuals, so there is no R2."
            raise InputError(cause, "Use loo().")
        y, done, sums = regression.observations.y, 0, np.zeros((4, 1))
        for means in self._draws.simulation(None, groups=groups).means():
            fitted, residuals = means - y.mean(), y[done : done + len(means), None] - means
            sums = sums + np.array([each.sum(0) for each in (fitted, residuals, fitted**2, residuals**2)])
            done += len(means)
        explained, left = np.maximum(sums[2:] - sums[:2] ** 2 / done, 0)
        return pd.Series(figures((explained / (explained + left))[None], prob)[0], FIGURES, name="R2")

    def group_effects(self, prob: float = 0.95, total: bool = False) -> "pd.DataFrame":
        """Summarise the effects of each level of each group.

        Args:
            prob: The probability that the intervals hold.
            total: Whether to add the population's coefficient to each level's deviation, as brms's `coef`
                does. By default the deviations are given, as by brms's `ranef`.

        Returns:
            A row for each group, level and coefficient.

        Examples:
            >>> list(hyla.load("species").group_effects().index.names)
            ['group', 'level', 'coef']
        """
        from hyla.results.effects import group_effects

        return group_effects(self.regression, self._draws.reader(0), prob, total)

    def conditional_effects(
        self,
        effect: str | None = None,
        conditions: PredictorValues | None = None,
        *,
        kind: PredictionKind = "mean",
        parameter: str | None = None,
        prob: float = 0.95,
    ) -> "pd.DataFrame | dict[str, pd.DataFrame]":
        """Predict along one or two predictors, with the others held fixed and no group effects.

        Other numbers are at their means, a number in `mo()` at its rounded median, and factors at their
        reference levels.

        Args:
            effect: A predictor such as "x", or two as "x:z". By default each predictor is taken in turn.
            conditions: Other values at which to hold some predictors. Each may be a list.
            kind: "mean", "response" or "linear", as in `predict`.
            parameter: A parameter to predict instead of the response, such as "sigma".
            prob: The probability that the intervals hold.

        Returns:
            A table of the predictors' values and the predictions. With no `effect`, a mapping of such tables.

        Examples:
            >>> table = hyla.load("species").conditional_effects("altitude")
            >>> len(table), list(table)[:2]
            (100, ['altitude', 'mean'])
        """
        from hyla.results.effects import beside

        def table(name: str) -> "pd.DataFrame":
            along, rows = conditional.varying(self.regression, name, conditions or {})
            summary = self._draws.predict(rows, kind, False, parameter, None, one_trial=True).summary(prob)
            return beside({column: rows[column] for column in along}, summary).reset_index(drop=True)

        if effect is None:
            return {name: table(name) for name in conditional.predictors(self.regression)}
        return table(effect)

    @cached_property
    def _checks(self) -> "Checks":
        from hyla.results.checks.formula import FormulaChecks

        return FormulaChecks(self._outcome, self._draws)
