"""The checks of a regression formula."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.formula.families.base import EXACT, RIGHT
from hyla.formula.model import FormulaModel
from hyla.formula.parsing.syntax import word
from hyla.formula.prediction import conditional
from hyla.formula.program.priors import JOINT_DISTRIBUTIONS
from hyla.methods.outcome import Outcome
from hyla.posterior.run import Run
from hyla.report import predictive
from hyla.report.chart import Chart
from hyla.report.checks import (
    FEWEST_WEIGHED_DRAWS,
    WEIGHED_DRAWS,
    EffectRequest,
    LogFactors,
    PredictiveRequest,
    too_large_to_weigh,
)
from hyla.report.quantities import MOST_SHOWN, stride
from hyla.results.checks.model import ModelChecks, marginal_priors_of
from hyla.results.prediction import FIGURES, figures
from hyla.results.regression_draws import RegressionDraws

# More values would give a smoother histogram and steadier weights, but a slower report.
_VALUES_DRAWN, _VALUES_WEIGHED = 400_000, 10**7
# A report computes at most so many values for one check, which takes some seconds.
_MOST_VALUES = 10**8
_MOST_POINTS_IN_EFFECT = 300  # A chart of more levels cannot be read.
_BAND = ("median", "eti_lower", "eti_upper")


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


class FormulaChecks(ModelChecks[FormulaModel]):
    def __init__(self, outcome: Outcome, fitted: RegressionDraws) -> None:
        super().__init__(outcome)
        self.fitted = fitted

    @property
    def _rows(self) -> int:
        return len(self.fitted.regression.scope)

    def _values_for(self, fitted: RegressionDraws) -> int:
        """The number of values that go into a prediction of every row at each of its draws."""
        return self._rows * max(len(fitted.regression.family.levels), 1) * fitted.run.column("lprior").size

    def _thinned(self, run: Run, draws: int) -> RegressionDraws:
        values = run.kept()[:, :: stride(run, draws)]
        return self.fitted.with_run(replace(run, draws={"values": values}, tuning=0, burnin=0.0))

    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        in_force = self.model.priors_in_force
        # Thresholds are ordered, so none follows the distribution that each is given.
        known = {name: in_force[name] for name in names if name in in_force and "Intercept[" not in name}
        left_out = (*JOINT_DISTRIBUTIONS, "constant")
        known = {name: each for name, each in known.items() if each.distribution.name not in left_out}
        return marginal_priors_of(
            {name: (str(each.distribution), each.lower, each.upper) for name, each in known.items()}
        )

    def log_factors(self, is_limited: bool = False) -> LogFactors:
        affordable = _VALUES_WEIGHED // (self._rows + len(self.run.columns))
        count = min(max(affordable, FEWEST_WEIGHED_DRAWS), WEIGHED_DRAWS)
        fitted = self._thinned(self.run, count)
        if is_limited and self._values_for(fitted) > _MOST_VALUES:
            raise too_large_to_weigh()
        likelihood = np.sum([block.sum(axis=0) for block in fitted.log_likelihood().blocks()], axis=0)
        prior = fitted.run.column("lprior").ravel()
        return LogFactors(prior, likelihood, "all but those of the group effects", count)

    def _responses(self, run: Run) -> Floats:
        fitted = self._thinned(run, math.ceil(_VALUES_DRAWN / self._rows))
        if (count := self._values_for(fitted)) > _MOST_VALUES:
            cause = f"The predictive check is left out, since it would compute {count:,} values."
            raise InputError(cause, "Use fit.predict on a sample of the rows.")
        # A histogram needs no more than this of them, however many rows there are.
        share = 2 * _VALUES_DRAWN / (self._rows * fitted.run.column("lprior").size)
        random = np.random.default_rng(0)
        blocks = (block.ravel() for block in fitted.predict().blocks())
        return np.concatenate([each[random.random(each.size) < share] for each in blocks])

    def predictive(self, request: PredictiveRequest) -> list[Chart]:
        regression, is_prior = self.fitted.regression, self.run.origin.prior_only
        values = {"Prior predictive": self._responses(self.prior_run)} if request.prior or is_prior else {}
        values[predictive.DATA] = regression.observations.y
        values |= {} if is_prior else {"Posterior predictive": self._responses(self.run)}
        ticks = dict(enumerate(regression.family.levels, regression.family.first_code))
        name = word(regression.specification.response)
        if (censoring := regression.observations.censoring) is not None and (censoring != EXACT).any():
            if not np.isin(censoring, (EXACT, RIGHT)).all():
                cause = "Data that are censored on the left or to intervals cannot be drawn"
                raise InputError(f"{cause} beside predictions.", "Judge the model by fit.loo().")
            return [predictive.survival(name, values, censoring == EXACT)]
        return predictive.panels(name, values, {float(k): text for k, text in ticks.items()} or None)

    def _effect(self, name: str, request: EffectRequest) -> Chart:
        regression, (conditions, kind, parameter, prob) = self.fitted.regression, request
        (x, *others), rows = conditional.varying(regression, name, conditions or {})
        prediction = self._thinned(self.run, WEIGHED_DRAWS).predict(rows, kind, False, parameter, None, True)
        if prediction.categories and len(prediction.shape) == 3:
            raise InputError("Drawn categories have no curve.", 'Use kind="mean".')
        draws = prediction.draws.reshape(math.prod(prediction.shape[:2]), -1).T
        bands = figures(draws, prob)[:, [FIGURES.index(each) for each in _BAND]]
        lines: dict[str, list[Floats]] = {}
        for row, own in enumerate(bands.reshape(len(rows[x]), -1, len(_BAND))):
            held = [f"{column} {_text(rows[column][row])}" for column in others]
            for category, band in zip(prediction.categories or [""], own, strict=True):
                lines.setdefault(", ".join(filter(None, [*held, category])), []).append(band)
        along = rows[x][: len(next(iter(lines.values())))]
        is_curve = not isinstance(along[0], str) and x not in regression.outline.stepped
        shown = parameter or word(regression.specification.response)
        return predictive.effect(
            name,
            f"P({shown})" if prediction.categories and kind == "mean" else shown,
            np.array(along, float) if is_curve else list(map(_text, along)),
            {label: np.transpose(own) for label, own in lines.items()},
        )

    def effects(self, effect: str | None, request: EffectRequest) -> list[Chart]:
        names = [effect] if effect else conditional.predictors(self.fitted.regression)[:MOST_SHOWN]
        if not names:
            raise InputError("The model has no predictors.", "Use plot.predictive().")
        return [self._effect(name, request) for name in names]

    def effects_in_report(self) -> tuple[list[Chart], str]:
        regression, charts, sentences = self.fitted.regression, [], []
        names = conditional.predictors(regression)
        if not names:
            return super().effects_in_report()
        for name in names[:MOST_SHOWN]:
            if (points := len(conditional.varying(regression, name, {})[1][name])) > _MOST_POINTS_IN_EFFECT:
                sentences.append(f"{name} is left out, since it has {points:,} levels.")
            else:
                charts.append(self._effect(name, EffectRequest()))
        if len(names) > MOST_SHOWN:
            sentences.append(f"Only the first {MOST_SHOWN} of {len(names):,} predictors are drawn.")
        if sentences:
            sentences.append("In Python, fit.plot.conditional_effects(name) draws any.")
        return charts, " ".join(sentences)
