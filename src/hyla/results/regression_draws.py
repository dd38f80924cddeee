"""The draws of a regression, and what they predict. The fit and its checks both build on them."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import get_args

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.variable import PredictionKind
from hyla.formula.data.reading import read_frame
from hyla.formula.data.scope import Scope
from hyla.formula.data.sources import Table, source_of
from hyla.formula.model import FORMULA_FILE, regression_in
from hyla.formula.parsing.syntax import listed
from hyla.formula.prediction.group_choice import Groups, columns_for, included_effects
from hyla.formula.prediction.simulation import Simulation
from hyla.formula.regression import Regression, complete_rows
from hyla.methods.options import check_seed
from hyla.methods.outcome import Outcome
from hyla.posterior.run import Run
from hyla.results.prediction import Prediction

# Where draws times rows would be more than this, the draws are thinned: to the most, or if the draws are
# themselves wide, towards the fewest.
_MANY_VALUES, _MOST_DRAWS, _FEWEST_DRAWS = 3 * 10**7, 4000, 1000


class RegressionDraws:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.run = outcome, outcome.run
        self.may_thin = True

    @cached_property
    def sources(self) -> Mapping[str, str]:
        sources = self.outcome.sources()
        if FORMULA_FILE not in sources:
            raise InputError(f"The run lacks model/{FORMULA_FILE}.", "Copy the whole run folder again.")
        return sources

    @cached_property
    def regression(self) -> Regression:
        try:
            return regression_in(self.sources)
        except InputError:
            raise
        except (KeyError, ValueError):
            raise InputError("The run's model is damaged.", "Copy the whole run folder again.") from None

    def of_response(self, resp: str | None) -> "RegressionDraws":
        """The same draws, as they predict one of several responses. With None, they are these."""
        other = copy.copy(self)
        other.regression = self.regression.of_response(resp)
        return other

    def require_draws(self) -> None:
        if not self.run.has_estimates:
            raise InputError("The run stopped before its warm-up ended.", "Run it again, for longer.")

    def reader(self, rows: int) -> Callable[[str], Floats]:
        """A function that gives a variable's draws, thinned to suit a prediction of this many rows."""
        self.require_draws()
        run = self.run
        count = run.runs * (run.length - run.skipped)
        enough = min(max(_MANY_VALUES // 2 // len(run.columns), _FEWEST_DRAWS), _MOST_DRAWS)
        is_thinned = self.may_thin and count * (rows + len(run.columns)) > _MANY_VALUES
        step = -(-count // enough) if is_thinned else 1
        kept, spans = run.kept()[:, ::step], {variable.name: span for variable, span in run.spans}
        lone = {name: span.start for name, span in spans.items() if span.stop == span.start + 1}

        def by_column(columns: slice | list[int]) -> Floats:
            own = np.moveaxis(np.asarray(kept[..., columns]), 2, 0)
            return np.ascontiguousarray(own).reshape(len(own), -1)

        # Draws on the disk cost a pass over their files for each reading, so single columns share one.
        together = dict(zip(lone, by_column(list(lone.values()))[:, None], strict=True))

        @cache
        def read(name: str) -> Floats:
            return together[name] if name in together else by_column(spans[name])

        return read

    def simulation(
        self, newdata: Table | None, seed: int | None = None, *, groups: Groups = True, **needs: bool
    ) -> Simulation:
        regression, scope = self.regression, self.regression.scope
        included = included_effects(regression, groups)
        if newdata is not None:
            outline = regression.outline
            names = columns_for(regression, included, **needs)
            source = source_of(newdata, names)
            for name in set(names) - {*source.names, *outline.columns(groups=False, **needs)}:
                remedy = "Add it, or leave the group effects out with groups=False or --no-groups."
                cause = f"The table has no column '{name}'."
                raise InputError(cause, remedy, source.file, source.header_line)
            frame = read_frame(source, names, outline.labels, outline.groups, like=scope.frame)
            scope = Scope(frame, complete_rows(frame, names, outline.may_be_missing)[0], dict(scope.learned))
        seed = self.run.origin.seed if seed is None else check_seed(seed)
        return Simulation(regression, scope, self.reader(len(scope)), included, seed)

    def predict(
        self,
        newdata: Table | None = None,
        kind: PredictionKind = "response",
        groups: Groups = True,
        parameter: str | None = None,
        seed: int | None = None,
        one_trial: bool = False,
    ) -> Prediction:
        regression, kinds = self.regression, get_args(PredictionKind)
        if kind not in kinds:
            remedy = suggest(str(kind), kinds, f"Choose from {listed(kinds)}.")
            raise InputError(f"There is no kind '{kind}'.", remedy)
        known = list(dict.fromkeys([*regression.predictors, *regression.dpars]))
        if parameter is not None and parameter not in known:
            raise InputError(f"The model has no parameter {parameter}.", f"It has: {listed(known)}.")
        is_of_response, levels = kind != "linear" and parameter is None, regression.family.levels
        simulation = self.simulation(newdata, seed, groups=groups, response=False, conditions=is_of_response)
        if not is_of_response:
            blocks = partial(simulation.parameter, parameter or "mu", kind == "linear")
            means = [levels[k] for k in regression.family.category_predictors] or regression.means
            return Prediction(
                simulation, blocks, self.run.runs, () if parameter or means == ["mu"] else means
            )
        if one_trial and simulation.conditions.trials is not None:
            simulation.conditions = replace(simulation.conditions, trials=np.ones(len(simulation.scope)))
        categories = () if regression.has_numbers else levels
        if kind == "mean":
            return Prediction(simulation, simulation.means, self.run.runs, categories)
        are_drawn = not regression.family.has_columns
        return Prediction(simulation, simulation.responses, self.run.runs, categories, are_drawn)

    def log_likelihood(self, newdata: Table | None = None, groups: Groups = True) -> Prediction:
        simulation = self.simulation(newdata, groups=groups)
        return Prediction(simulation, simulation.log_likelihoods, self.run.runs)

    def r_squared(self, groups: Groups = True) -> Floats:
        """For each draw, the variance of the fitted means as a share of that plus the residuals'."""
        regression = self.regression
        if not regression.has_numbers or regression.observations.censoring is not None:
            cause = "Categories and censored values have no residuals, so there is no R2."
            raise InputError(cause, "Use loo().")
        y, done, sums = regression.observations.y, 0, np.zeros((4, 1))
        for means in self.simulation(None, groups=groups).means():
            fitted, residuals = means - y.mean(), y[done : done + len(means), None] - means
            sums = sums + np.array([each.sum(0) for each in (fitted, residuals, fitted**2, residuals**2)])
            done += len(means)
        explained, left = np.maximum(sums[2:] - sums[:2] ** 2 / done, 0)
        return explained / (explained + left)

    def with_run(self, run: Run) -> "RegressionDraws":
        """Other draws of the same model."""
        other = RegressionDraws(replace(self.outcome, run=run))
        other.regression = self.regression
        return other
