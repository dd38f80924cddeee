"""The checks of a regression formula."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.formula.model import FormulaModel
from hyla.formula.prediction import conditional
from hyla.methods.outcome import Outcome
from hyla.report.chart import Chart
from hyla.report.checks import (
    FEWEST_WEIGHED_DRAWS,
    WEIGHED_DRAWS,
    EffectRequest,
    LogFactors,
    too_large_to_weigh,
)
from hyla.report.observations import ResponseChoice
from hyla.report.quantities import MOST_SHOWN
from hyla.results.checks import predictive
from hyla.results.checks.effects import Effect
from hyla.results.checks.model import ModelChecks, marginal_priors_of
from hyla.results.observed.formula import FormulaRows
from hyla.results.regression_draws import RegressionDraws

# More values would give steadier weights and a steadier R², but a slower report.
_VALUES_WEIGHED, _VALUES_EXPLAINED = 10**7, 10**6
_MOST_POINTS_IN_EFFECT = 300  # A chart of more levels cannot be read.


class FormulaChecks(ModelChecks[FormulaModel]):
    def __init__(self, outcome: Outcome, fitted: RegressionDraws) -> None:
        super().__init__(outcome)
        self.fitted = fitted

    def observed(self, choice: ResponseChoice) -> FormulaRows:
        for rows in self.responses():
            if rows.part is not None and choice.resp == rows.name:
                return rows
        return FormulaRows(self.fitted, choice.resp)

    def _whole_responses(self) -> list[FormulaRows]:
        names = self.fitted.regression.responses
        return [FormulaRows(self.fitted, name if len(names) > 1 else None) for name in names]

    def responses(self) -> Sequence[FormulaRows]:
        return [part for rows in self._whole_responses() for part in rows.parts()]

    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        in_force = self.model.priors_in_force
        known = {name: in_force[name] for name in names if name in in_force and in_force[name].is_marginal}
        return marginal_priors_of(
            {name: (str(each.distribution), each.lower, each.upper) for name, each in known.items()}
        )

    def log_factors(self, is_limited: bool = False) -> LogFactors:
        observed = self.observed(ResponseChoice())
        affordable = _VALUES_WEIGHED // (observed.size + len(self.run.columns))
        count = min(max(affordable, FEWEST_WEIGHED_DRAWS), WEIGHED_DRAWS)
        fewer = observed.thinned(count)
        if is_limited and fewer.values_simulated > predictive.MOST_VALUES:
            raise too_large_to_weigh()
        likelihood = np.sum([block.sum(axis=0) for block in fewer.log_likelihoods()], axis=0)
        return LogFactors(
            fewer.run.column("lprior").ravel(), likelihood, "all but those of the group effects", count
        )

    def r_squared_in_report(self) -> dict[str, Floats]:
        found = {}
        for rows in self._whole_responses():
            fewer = rows.thinned(_VALUES_EXPLAINED // rows.size)
            if fewer.values_simulated <= predictive.MOST_VALUES:
                with suppress(InputError):  # Categories and censored values have none.
                    found[rows.name] = fewer.fitted.r_squared()
        return found

    def effects(self, effect: str | None, request: EffectRequest) -> list[Chart]:
        rows = FormulaRows(self.fitted, request.resp).thinned(WEIGHED_DRAWS)
        names = [effect] if effect else conditional.predictors(rows.fitted.regression)[:MOST_SHOWN]
        if not names:
            raise InputError("The model has no predictors.", "Use plot.predictive().")
        return [chart for name in names for chart in Effect(rows, name, request).charts()]

    def effects_in_report(self) -> tuple[list[Chart], str]:
        every = [
            (rows.thinned(WEIGHED_DRAWS), conditional.predictors(rows.fitted.regression))
            for rows in self._whole_responses()
        ]
        pairs, charts, sentences = [(rows, name) for rows, names in every for name in names], [], []
        if not pairs:
            raise InputError("The model has no predictors.", "Use plot.predictive().")
        for rows, name in pairs[:MOST_SHOWN]:
            if (
                points := len(conditional.values_of(rows.fitted.regression, name)[0])
            ) > _MOST_POINTS_IN_EFFECT:
                sentences.append(f"{name} is left out, since it has {points:,} levels.")
            else:
                charts += Effect(rows, name, EffectRequest()).charts()
        if len(pairs) > MOST_SHOWN:
            sentences.append(f"Only the first {MOST_SHOWN} of {len(pairs):,} predictors are drawn.")
        if sentences:
            sentences.append("In Python, fit.plot.conditional_effects(name) draws any.")
        return charts, " ".join(sentences)
