"""The fit of a formula, and what can be asked of it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hyla.api.fit import Fit
from hyla.api.options import check_seed
from hyla.api.prediction import FIGURES, Prediction, figures, row_index
from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula import conditional
from hyla.formula.columns import Factor, as_factor
from hyla.formula.model import FORMULA_FILE, regression_in
from hyla.formula.reading import read_frame
from hyla.formula.regression import Regression, complete_rows
from hyla.formula.scope import Scope
from hyla.formula.simulation import Simulation
from hyla.formula.sources import source_of
from hyla.formula.syntax import listed
from hyla.posterior import psis
from hyla.posterior.run import Run
from hyla.stan.model import PROGRAM_FILE

if TYPE_CHECKING:
    import pandas as pd

    from hyla.api.loo import Loo
    from hyla.report.checks import Checks

_KINDS = ("response", "mean", "linear")
# Where draws times rows would be more than this, the draws are thinned: to the most, or if the draws are
# themselves wide, towards the fewest.
_MANY_VALUES, _MOST_DRAWS, _FEWEST_DRAWS = 3 * 10**7, 4000, 1000


class RegressionFit(Fit):
    @cached_property
    def _stored(self) -> Mapping[str, str]:
        sources = self._sources()
        if FORMULA_FILE not in sources:
            raise InputError(f"The run lacks model/{FORMULA_FILE}.", "Copy the whole run folder again.")
        return sources

    @cached_property
    def regression(self) -> Regression:
        try:
            return regression_in(self._stored)
        except InputError:
            raise
        except (KeyError, ValueError):
            raise InputError("The run's model is damaged.", "Copy the whole run folder again.") from None

    @property
    def stan_code(self) -> str:
        return self._stored[PROGRAM_FILE]

    def to_json(self, prob: float = 0.95) -> dict[str, Any]:
        return super().to_json(prob) | dict(json.loads(self._stored[FORMULA_FILE])["summary"])

    def _require_draws(self) -> None:
        if not self._run.has_estimates:
            raise InputError("The run stopped before its warm-up ended.", "Run it again, for longer.")

    def _reader(self, rows: int) -> Callable[[str], Floats]:
        self._require_draws()
        run = self._run
        count = run.runs * (run.length - run.skipped)
        enough = min(max(_MANY_VALUES // 2 // len(run.columns), _FEWEST_DRAWS), _MOST_DRAWS)
        step = -(-count // enough) if count * (rows + len(run.columns)) > _MANY_VALUES else 1
        kept, variables = run.kept()[:, ::step], {variable.name: variable for variable in run.variables}

        @cache
        def read(name: str) -> Floats:
            first, size = run.columns[variables[name].column_names()[0]], variables[name].size
            return np.ascontiguousarray(
                np.moveaxis(np.asarray(kept[..., first : first + size]), 2, 0)
            ).reshape(size, -1)

        return read

    def _simulation(
        self, newdata: Any, seed: int | None = None, *, groups: bool = True, **needs: bool
    ) -> Simulation:
        regression, scope = self.regression, self.regression.scope
        if not isinstance(groups, bool | np.bool_):
            raise InputError(f"groups={groups!r} is neither True nor False.", "They are all in, or all out.")
        if newdata is not None:
            outline = regression.outline
            names = outline.columns(groups=groups, **needs)
            source = source_of(newdata, names)
            for name in set(names) - {*source.names, *outline.columns(groups=False, **needs)}:
                remedy = "Add it, or leave the group effects out with groups=False or --no-groups."
                raise InputError(
                    f"The table has no column '{name}'.", remedy, source.file, source.header_line
                )
            frame = read_frame(source, names, outline.labels, like=scope.frame, groups=outline.groups)
            rows = complete_rows(frame, [name for name in names if name not in outline.may_be_missing])[0]
            scope = Scope(frame, rows, dict(scope.learned))
        seed = self.seed if seed is None else check_seed(seed)
        return Simulation(regression, scope, self._reader(len(scope)), groups, seed)

    def _prediction(
        self,
        simulation: Simulation,
        blocks: Callable[[], Iterator[Floats]],
        categories: Any = (),
        has_axis: bool = False,
    ) -> Prediction:
        scope, chains = simulation.scope, self._run.runs
        is_own = scope is self.regression.scope
        shown = scope.rows if is_own else np.arange(len(scope.frame))
        filled = np.arange(len(shown)) if is_own else scope.rows
        shape = chains, simulation.draws // chains, len(shown), *[len(categories)] * has_axis

        def index() -> "pd.Index":
            return row_index(scope.frame.index)[shown if is_own else slice(None)]

        def frame() -> "pd.DataFrame":
            import pandas as pd

            labels = self.regression.outline.labels
            columns = {name: column[shown] for name, column in scope.frame.columns.items()}
            plain = {
                name: as_factor(each).labels() if isinstance(each, Factor) or name in labels else each
                for name, each in columns.items()
            }
            return pd.DataFrame(plain, index())

        return Prediction(blocks, shape, index, filled, categories, frame)

    @cached_property
    def prior(self) -> "RegressionFit":
        """The same model, sampled without its likelihood."""
        from hyla.api.methods import sample

        if self._run.origin.prior_only:
            return self
        draws = max(1000 // self._run.pooled_trees, 20)
        fit = sample(self.model, prior_only=True, seed=self.seed, draws=draws, quiet=True)
        assert isinstance(fit, RegressionFit)
        return fit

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
        return self._predict(newdata, kind, groups, parameter, seed)

    def _predict(
        self,
        newdata: Any,
        kind: str,
        groups: bool,
        parameter: str | None,
        seed: int | None,
        one_trial: bool = False,
    ) -> Prediction:
        regression = self.regression
        if kind not in _KINDS:
            raise InputError(
                f"There is no kind '{kind}'.", suggest(str(kind), _KINDS, f"Choose from {listed(_KINDS)}.")
            )
        known = list(dict.fromkeys([*regression.predictors, *(dpar.name for dpar in regression.dpars)]))
        if parameter is not None and parameter not in known:
            raise InputError(f"The model has no parameter {parameter}.", f"It has: {listed(known)}.")
        is_of_response = kind != "linear" and parameter is None
        simulation = self._simulation(newdata, seed, groups=groups, response=False, conditions=is_of_response)
        categories = () if regression.family.distribution else regression.categories
        if is_of_response:
            if one_trial and simulation.conditions.trials is not None:
                simulation.conditions = replace(simulation.conditions, trials=np.ones(len(simulation.scope)))
            blocks = simulation.means if kind == "mean" else simulation.responses
            return self._prediction(simulation, blocks, categories, bool(categories) and kind == "mean")
        logits = [
            level
            for level, name in zip(categories, regression.logits, strict=False)
            if name and not parameter
        ]
        return self._prediction(
            simulation,
            partial(simulation.parameter, parameter or "mu", kind == "linear"),
            logits,
            bool(logits),
        )

    def log_likelihood(self, newdata: Any = None, groups: bool = True) -> Prediction:
        """The log density of each row's response, in each draw."""
        simulation = self._simulation(newdata, groups=groups)
        return self._prediction(simulation, simulation.log_likelihoods)

    def _require_posterior(self) -> None:
        if self._run.origin.prior_only:
            raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")

    @cached_property
    def _loo(self) -> "Loo":
        import pandas as pd

        from hyla.api.loo import Loo

        self._require_posterior()
        simulation = self._simulation(None)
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
        for means in self._simulation(None, groups=groups).means():
            fitted, residuals = means - y.mean(), y[done : done + len(means), None] - means
            sums = sums + np.array([each.sum(0) for each in (fitted, residuals, fitted**2, residuals**2)])
            done += len(means)
        explained, left = np.maximum(sums[2:] - sums[:2] ** 2 / done, 0)
        return pd.Series(figures((explained / (explained + left))[None], prob)[0], FIGURES, name="R2")

    def group_effects(self, prob: float = 0.95, total: bool = False) -> "pd.DataFrame":
        """Each level's deviation (brms's ranef), or with `total` its whole coefficient (coef).

        A whole coefficient includes the population's, however the two parts of the formula spell the term.
        """
        from hyla.api.effects import group_effects

        return group_effects(self.regression, self._reader(0), prob, total)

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
        from hyla.api.effects import beside

        along, rows = conditional.varying(self.regression, effect, conditions or {})
        summary = self._predict(rows, kind, False, parameter, None, one_trial=True).summary(prob)
        return beside({name: rows[name] for name in along}, summary).reset_index(drop=True)

    def with_run(self, run: Run) -> "RegressionFit":
        """Other draws of the same model."""
        fit = RegressionFit(run, self._sources)
        fit.regression = self.regression
        return fit

    @cached_property
    def _checks(self) -> "Checks":
        from hyla.api.checks.formula import FormulaChecks

        return FormulaChecks(self, lambda: self.model)
