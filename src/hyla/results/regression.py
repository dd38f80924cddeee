"""The fit of a formula, and what can be asked of it."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, cast

from hyla.core.variable import PredictionKind
from hyla.formula.data.sources import Table
from hyla.formula.model import FORMULA_FILE, FormulaModel
from hyla.formula.prediction import conditional
from hyla.formula.prediction.group_choice import Groups
from hyla.formula.regression import Regression
from hyla.methods.registry import prepare
from hyla.posterior.selection import Names
from hyla.results.averaging import AveragingOptions, Comparisons, Predictors, PredictorValues
from hyla.results.fit import Fit
from hyla.results.prediction import FIGURES, Prediction, figures
from hyla.results.regression_draws import RegressionDraws
from hyla.stan.model import PROGRAM_FILE

if TYPE_CHECKING:
    import pandas as pd

    from hyla.results.checks.model import RunChecks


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

    def to_json(self, prob: float = 0.95, *, names: Names = None) -> dict[str, Any]:
        """Give the summary as plain values, with the rows that were used and the priors.

        Args:
            prob: The probability that the intervals hold.
            names: Only these of the `parameters`, as in `summary`.

        Returns:
            What `hyla summary --json` prints.

        Examples:
            >>> hyla.load("species").to_json()["priors"]["b_altitude"]
            'flat'
        """
        return super().to_json(prob, names=names) | dict(
            json.loads(self._draws.sources[FORMULA_FILE])["summary"]
        )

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
        groups: Groups = True,
        *,
        parameter: str | None = None,
        resp: str | None = None,
        seed: int | None = None,
    ) -> Prediction:
        """Predict the rows of a table.

        Args:
            newdata: A file, a frame or a mapping of columns. By default the rows are those of the fit.
            kind: "response" draws a new response, "mean" gives its mean, and "linear" the linear predictor.
            groups: Whether to include the group effects; or those to include, as groups or as terms, such
                as ["site", "(1 | year)"]. A new level gets an effect that is drawn from the population.
            parameter: A parameter to predict instead of the response, such as "sigma". The result is its
                value, or with the kind "linear" its linear predictor.
            resp: For a formula with several responses, the one to predict.
            seed: The seed of the random draws. The default is that of the run.

        Returns:
            The draws, shaped (chain, draw, row). Their `summary()` is a table.

        Examples:
            >>> fit = hyla.load("species")
            >>> fit.predict({"altitude": [0.5, 1.0, 1.5]}, "mean", groups=False).summary().shape
            (3, 7)
        """
        return self._draws.of_response(resp).predict(newdata, kind, groups, parameter, seed)

    def log_likelihood(
        self, newdata: Table | None = None, groups: Groups = True, *, resp: str | None = None
    ) -> Prediction:
        """Compute the log density of each row's response, in each draw.

        Args:
            newdata: A table that has the response too. By default the rows are those of the fit.
            groups: Whether to include the group effects, or which, as in `predict`.
            resp: One of several responses. The default is their joint density.

        Returns:
            The log densities, times any weights, shaped (chain, draw, row).

        Examples:
            >>> fit = hyla.load("species")
            >>> fit.log_likelihood({"mass": [2.3], "altitude": [0.8]}, groups=False).shape[2]
            1
        """
        return self._draws.of_response(resp).log_likelihood(newdata, groups)

    def bayes_r2(self, prob: float = 0.95, groups: Groups = True, *, resp: str | None = None) -> "pd.Series":
        """Compute the Bayesian R² (Gelman et al. 2019).

        It is the variance of the fitted means, divided by the sum of that and the variance of the residuals.

        Args:
            prob: The probability that the intervals hold.
            groups: Whether to include the group effects, or which, as in `predict`.
            resp: For a formula with several responses, the one to explain.

        Returns:
            Its mean, standard deviation, median and intervals.

        Examples:
            >>> fit = hyla.load("species")
            >>> bool(fit.bayes_r2()["mean"] > fit.bayes_r2(groups=False)["mean"])
            True
        """
        import pandas as pd

        return pd.Series(
            figures(self._draws.of_response(resp).r_squared(groups)[None], prob)[0], FIGURES, name="R2"
        )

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
        resp: str | None = None,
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
            resp: For a formula with several responses, the one to predict.
            prob: The probability that the intervals hold.

        Returns:
            A table of the predictors' values and the predictions. With no `effect`, a mapping of such tables.

        Examples:
            >>> table = hyla.load("species").conditional_effects("altitude")
            >>> len(table), list(table)[:2]
            (100, ['altitude', 'mean'])
        """
        from hyla.results.effects import beside

        fitted = self._draws.of_response(resp)

        def table(name: str) -> "pd.DataFrame":
            along, rows = conditional.varying(fitted.regression, name, conditions or {})
            summary = fitted.predict(rows, kind, False, parameter, None, one_trial=True).summary(prob)
            return beside({column: rows[column] for column in along}, summary).reset_index(drop=True)

        if effect is None:
            return {name: table(name) for name in conditional.predictors(fitted.regression)}
        return table(effect)

    def marginal_means(
        self, factor: Predictors = None, by: Predictors = None, **options: Unpack[AveragingOptions]
    ) -> "pd.DataFrame":
        """Estimate the mean response at each level of a factor, averaged over the other predictors.

        As in R's emmeans, the levels of other factors count equally, and other numbers are at their means.

        Args:
            factor: One predictor or several. With none, the result is the overall mean.
            by: Predictors for each of whose levels the means are given separately.
            **options: Any of the following.

                - `kind`: "mean" for the scale of the response, as by default, or "linear" for the link's.
                - `conditions`: A mapping from predictors to the values that they take, in place of the usual.
                - `over`: "grid", or "data" to average over the rows of the fit instead.
                - `groups`: The group effects to include, as in `predict`. By default, those of a group that
                  is named in `factor` or `by`.
                - `parameter`, `resp`: Another parameter or response, as in `predict`.
                - `prob`: The probability that the intervals hold. The default is 0.95.
                - `summary`: If it is False, the result has the draws, with a column for each row.

        Returns:
            A row for each level, with the columns of `summary()`.

        Examples:
            >>> means = hyla.load("species").marginal_means("altitude", conditions={"altitude": [1, 2]})
            >>> list(means.index), list(means)[:2]
            ([1, 2], ['mean', 'sd'])
        """
        from hyla.results.means import marginal_means

        return marginal_means(self._draws, factor, by, options)

    def contrasts(
        self,
        factor: Predictors,
        by: Predictors = None,
        *,
        method: Comparisons = "pairwise",
        ratio: bool = False,
        slope: str | None = None,
        **options: Unpack[AveragingOptions],
    ) -> "pd.DataFrame":
        """Compare the marginal means of the levels of a factor.

        Args:
            factor: One predictor, or several whose combinations are compared.
            by: Predictors within each of whose levels the comparisons are made.
            method: "pairwise" gives a - b, a - c and b - c, and "revpairwise" their opposites. "trt.vs.ctrl"
                sets each level against the first, "consec" against the one before, and "eff" against the
                average. Or give weights, as `{"treated": [-1, 0.5, 0.5]}` or `{"ends": {"a": -1, "c": 1}}`.
            ratio: Whether to divide the means, and not subtract them.
            slope: A predictor whose average slopes are compared, in place of the means.
            **options: Those of `marginal_means`.

        Returns:
            A row for each contrast, with the columns of `summary()`.

        Examples:
            >>> list(hyla.load("species").contrasts("altitude", conditions={"altitude": [2, 1]}).index)
            ['2 - 1']
        """
        from hyla.results.contrasts import contrasts

        return contrasts(self._draws, factor, by, method, ratio, slope, options)

    def slopes(
        self, predictor: Predictors = None, by: Predictors = None, **options: Unpack[AveragingOptions]
    ) -> "pd.DataFrame":
        """Estimate how fast the mean response changes with a predictor, on average over the rows of the fit.

        Args:
            predictor: One numeric predictor or several. The default is all.
            by: Predictors for each of whose levels the slopes are given separately.
            **options: Those of `marginal_means`, but the default of `over` is "data".

        Returns:
            A row for each slope, with the columns of `summary()`.

        Examples:
            >>> fit = hyla.load("species")
            >>> print(abs(fit.slopes("altitude").loc["altitude", "mean"] - fit["b_altitude"].mean()) < 1e-6)
            True
        """
        from hyla.results.means import slopes

        return slopes(self._draws, predictor, by, options)

    @cached_property
    def _checks(self) -> "RunChecks":
        from hyla.results.checks.formula import FormulaChecks

        return FormulaChecks(self._outcome, self._draws)
