"""The fit of a formula, and what can be asked of it."""

import json
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from hyla.core.errors import InputError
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


class RegressionFit(Fit):
    @cached_property
    def _draws(self) -> RegressionDraws:
        return RegressionDraws(self._outcome)

    @property
    def model(self) -> FormulaModel:
        return cast(FormulaModel, super().model)

    @property
    def regression(self) -> Regression:
        return self._draws.regression

    @property
    def stan_code(self) -> str:
        return self._draws.sources[PROGRAM_FILE]

    def to_json(self, prob: float = 0.95) -> dict[str, Any]:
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
        newdata: Any = None,
        kind: str = "response",
        groups: bool = True,
        *,
        parameter: str | None = None,
        seed: int | None = None,
    ) -> Prediction:
        """Draws of a new response, of its mean, or of the linear predictor, for each row.

        With no `newdata` the rows are those of the fit. A new level of a group gets an effect drawn from the
        population of groups; `groups=False` leaves all such effects out. `parameter` names another than mu,
        such as sigma: its linear predictor, or otherwise its value.
        """
        return self._draws.predict(newdata, kind, groups, parameter, seed)

    def log_likelihood(self, newdata: Any = None, groups: bool = True) -> Prediction:
        """The log density of each row's response, in each draw."""
        return self._draws.log_likelihood(newdata, groups)

    def _require_posterior(self) -> None:
        if self._run.origin.prior_only:
            raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")

    @cached_property
    def _loo(self) -> "Loo":
        import pandas as pd

        from hyla.results.loo import Loo

        self._require_posterior()
        simulation = self._draws.simulation(None)
        if simulation.draws < psis.FEWEST_DRAWS:
            raise InputError(f"LOO cannot work from {simulation.draws} draws.", "Run for longer.")
        left_out, left_in, k = np.vstack(list(map(psis.leave_one_out, simulation.log_likelihoods()))).T
        index = row_index(simulation.scope.frame.index)[simulation.scope.rows]
        table = pd.DataFrame({"elpd_loo": left_out, "p_loo": left_in - left_out, "pareto_k": k}, index)
        return Loo(table, simulation.draws, self.verdict.converged)

    def loo(self) -> "Loo":
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling, with each row's k."""
        return self._loo

    def bayes_r2(self, prob: float = 0.95, groups: bool = True) -> "pd.Series":
        """The variance of the fitted means, as a share of that and the residuals' (Gelman et al. 2019)."""
        import pandas as pd

        regression = self.regression
        if not regression.family.distribution or regression.observations.censoring is not None:
            raise InputError(
                "Categories and censored values have no residuals, so there is no R2.", "Use loo()."
            )
        y, done, sums = regression.observations.y, 0, np.zeros((4, 1))
        for means in self._draws.simulation(None, groups=groups).means():
            fitted, residuals = means - y.mean(), y[done : done + len(means), None] - means
            sums = sums + np.array([each.sum(0) for each in (fitted, residuals, fitted**2, residuals**2)])
            done += len(means)
        explained, left = np.maximum(sums[2:] - sums[:2] ** 2 / done, 0)
        return pd.Series(figures((explained / (explained + left))[None], prob)[0], FIGURES, name="R2")

    def group_effects(self, prob: float = 0.95, total: bool = False) -> "pd.DataFrame":
        """Each level's deviation (brms's ranef), or with `total` its whole coefficient (coef).

        A whole coefficient includes the population's, however the two parts of the formula spell the term.
        """
        from hyla.results.effects import group_effects

        return group_effects(self.regression, self._draws.reader(0), prob, total)

    def conditional_effects(
        self,
        effect: str | None = None,
        conditions: Mapping[str, Any] | None = None,
        *,
        kind: str = "mean",
        parameter: str | None = None,
        prob: float = 0.95,
    ) -> Any:
        """A table of predictions along "x", or "x:z". With no effect named, a mapping with one for each.

        Other numbers are at their means and other factors at their references, unless `conditions` sets them.
        A number in `mo()` is at its rounded median.
        """
        if effect is None:
            each = partial(
                self.conditional_effects, conditions=conditions, kind=kind, parameter=parameter, prob=prob
            )
            return {name: each(name) for name in conditional.predictors(self.regression)}
        from hyla.results.effects import beside

        along, rows = conditional.varying(self.regression, effect, conditions or {})
        summary = self._draws.predict(rows, kind, False, parameter, None, one_trial=True).summary(prob)
        return beside({name: rows[name] for name in along}, summary).reset_index(drop=True)

    @cached_property
    def _checks(self) -> "Checks":
        from hyla.results.checks.formula import FormulaChecks

        return FormulaChecks(self._outcome, self._draws)
