"""What a report needs of the model behind a run. Without a model, each method says why it has nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.core.variable import PredictionKind
from hyla.posterior.diagnostics.sensitivity import THRESHOLD, Sensitivity, sensitivity
from hyla.posterior.run import Run
from hyla.report.chart import GREY, Chart, Mark, Scale, flagged_points
from hyla.report.comparative import Trait
from hyla.report.dating import Calibrated
from hyla.report.observations import ColumnChoice, PsisLoo, ResponseChoice
from hyla.report.predictive_checks.sample import Statistic
from hyla.report.quantities import some_draws

# Sensitivity reweights some of the draws. These judgements weigh its noise against the time for the report.
_FEWEST_DRAWS = 100
WEIGHED_DRAWS, FEWEST_WEIGHED_DRAWS = 4000, 400


def too_large_to_weigh() -> InputError:
    return InputError(
        "Sensitivity is left out, since the model is too large to evaluate again at enough draws.",
        "In Python, fit.sensitivity() has no such limit.",
    )


@dataclass(frozen=True)
class LogFactors:
    """The two factors of the posterior, at each of `some_draws(run, names, draws)`."""

    prior: Floats
    likelihood: Floats
    scaled: str  # This says which priors they are.
    draws: int = WEIGHED_DRAWS
    more: Mapping[str, Floats] = field(default_factory=dict)  # These quantities are not columns.


class PredictiveRequest(NamedTuple):
    """The options of `fit.plot.predictive`."""

    prior: bool = False
    choice: ResponseChoice = ResponseChoice()
    type: str | None = None
    stat: Statistic | Sequence[Statistic] | None = None
    group: ColumnChoice | None = None
    x: ColumnChoice | None = None
    ndraws: int | None = None
    prob: float | None = None
    is_limited: bool = False  # A check that would take more than some seconds is cut down or refused.

    @property
    def is_plain(self) -> bool:
        """Whether it leaves the kind of check to Hyla."""
        return all(
            each is None for each in (self.type, self.stat, self.group, self.x, self.ndraws, self.prob)
        )


class EffectRequest(NamedTuple):
    """The options of `fit.conditional_effects`."""

    conditions: Mapping[str, Any] | None = None
    kind: PredictionKind = "mean"
    parameter: str | None = None
    prob: float = 0.95
    points: bool = True
    resp: str | None = None


class Checks:
    has_model = False

    def __init__(self, run: Run) -> None:
        self.run = run

    def methods_paragraph(self) -> tuple[str, list[str]]:
        """A paragraph for a paper, and its references."""
        self._refuse("paragraph of methods")

    def _refuse(self, subject: str) -> NoReturn:
        source = "the run holds no model" if self.run.origin.is_foreign else "this model has none"
        remedy = "Run it in Hyla as a Stan program, a formula or a tree model."
        raise InputError(f"There is no {subject}: {source}.", remedy)

    def priors(self, names: Sequence[str]) -> dict[str, MarginalPrior | Floats]:
        """The priors that are known for these quantities, each as a formula or as draws."""
        self._refuse("separate prior")

    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        """The priors that need no sampling."""
        self._refuse("separate prior")

    def why_priors_lack(self) -> str:
        """The reason why `priors` left some quantities out."""
        self._refuse("separate prior")

    def log_factors(self, is_limited: bool = False) -> LogFactors:
        """The log prior and the log likelihood of the draws.

        With `is_limited`, a model for which they would take more than some seconds is refused. By the
        convention of brms and priorsense, the columns `lprior` and `log_lik` hold them.
        """
        columns = [name for name in self.run.columns if name.partition("[")[0] == "log_lik"]
        if not (columns and "lprior" in self.run.columns):
            self._refuse("separate prior")
        draws = some_draws(self.run, ["lprior", *columns], WEIGHED_DRAWS).reshape(-1, 1 + len(columns))
        return LogFactors(draws[:, 0], draws[:, 1:].sum(axis=1), "those that lprior adds up")

    def predictive(self, request: PredictiveRequest) -> list[Chart]:
        self._refuse("way to simulate data")

    def predictive_in_report(self) -> tuple[list[Chart], list[Chart], str]:
        """The data beside the prior's and the posterior's predictions, the usual checks, and any lack."""
        self._refuse("way to simulate data")

    def loo_in_report(self) -> PsisLoo | None:
        """It is None for a kind of run that has no rows to leave out."""
        return None

    def r_squared_in_report(self) -> dict[str, Floats]:
        """The draws of R², for each response that has one."""
        return {}

    def calibrations(self) -> list[Calibrated]:
        raise InputError("This result has no calibrations.", "Sample a dated tree, past its burn-in.")

    def trait(self, effect: str | None = None) -> Trait:
        raise InputError("This result has no trait on a tree.", "Fit a formula with trees.")

    def effects(self, effect: str | None, request: EffectRequest) -> list[Chart]:
        raise InputError("Conditional effects are for formulas.", "Use hyla.FormulaModel.")

    def effects_in_report(self) -> tuple[list[Chart], str]:
        """The charts of as many effects as take some seconds, and a sentence on any that were left out."""
        return self.effects(None, EffectRequest()), ""

    def sensitivities(
        self, names: Sequence[str], is_limited: bool = False
    ) -> tuple[dict[str, Sensitivity], str]:
        """The sensitivity of each quantity that varies, the highest first; and which priors were scaled."""
        if self.run.origin.prior_only:
            raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")
        factors = self.log_factors(is_limited)
        is_known = np.isfinite(factors.prior + factors.likelihood)
        if is_known.sum() < _FEWEST_DRAWS:
            raise InputError(f"Sensitivity cannot be judged from {is_known.sum()} draws.", "Run for longer.")
        draws = some_draws(self.run, names, factors.draws).reshape(len(is_known), len(names)).T
        logs = factors.prior[is_known], factors.likelihood[is_known]
        if not np.ptp(logs[0]):
            cause = "The priors are flat, so they have no power to scale; their bounds may still matter."
            raise InputError(cause, "Look for a posterior that presses against one.")
        quantities = dict(zip(names, draws, strict=True)) | dict(factors.more)
        every = ((name, sensitivity(own[is_known], *logs)) for name, own in quantities.items())
        found = [(name, each) for name, each in every if each]
        return dict(sorted(found, key=lambda item: -item[1].prior)), factors.scaled


def sensitivity_chart(found: Mapping[str, Sensitivity]) -> Chart:
    x, y = np.array([(each.prior, each.likelihood) for each in found.values()]).reshape(-1, 2).T
    right, top = (1.15 * max([2 * THRESHOLD, *own]) for own in (x, y))
    rules = [THRESHOLD, THRESHOLD, np.nan, THRESHOLD, right], [0, top, np.nan, THRESHOLD, THRESHOLD]
    is_moved = np.array([each.is_moved for each in found.values()], bool)
    marks = [Mark("rule", *rules, colour=GREY), *flagged_points(x, y, list(found), is_moved)]
    scales = Scale("to the prior", (-right / 50, right)), Scale("to the likelihood", (0, top))
    return Chart("Sensitivity", marks, *scales, aspect=0.75)
