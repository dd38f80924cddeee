"""What the checks of all models share."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import compress
from typing import Any, Generic, TypeVar, cast

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.model import DensityModel, Model
from hyla.core.prior import MarginalPrior
from hyla.methods.outcome import Outcome
from hyla.posterior.diagnostics.convergence import of_a_summary
from hyla.posterior.run import Run
from hyla.report.chart import Chart
from hyla.report.checks import Checks, PredictiveRequest
from hyla.report.observations import PsisLoo, ResponseChoice
from hyla.report.quantities import quantities
from hyla.results.checks.predictive import check_charts, side_by_side
from hyla.results.citation import methods_paragraph
from hyla.results.observed.base import Observed
from hyla.results.observed.stored import LOG_LIKELIHOOD, StoredRows
from hyla.results.refits import sample_quietly

# The prior is sampled only for pictures, so only where that takes seconds. The limits are on sizes, and not
# on the clock, so that a run has the same report on every computer.
_MOST_COORDINATES, _MOST_COLUMNS = 5000, 60_000
# A chain is shorter if it has many quantities, down to a length that can still reach the loose ESS below.
_STEPS, _FEWEST_STEPS, _LEAST_WARMUP, _NUMBERS_IN_A_CHAIN = 1500, 250, 100, 500_000
PRIOR_REMEDY = "To sample it all the same, use --prior-only."
_LOOSE_RHAT, _LOOSE_ESS = 1.05, 100  # A picture of a prior needs less precision than the verdict asks for.
_MOST_DISTRIBUTIONS = 20  # Each is compiled, which takes time.
# A report's LOO takes at most the first number of log likelihoods, but no fewer draws than the second.
_MOST_LOG_LIKELIHOODS, _FEWEST_LOO_DRAWS = 10**7, 400

_Model = TypeVar("_Model", bound=Model)


@cache
def _log_density_of(distribution: str) -> Callable[[Floats], Floats]:
    from hyla.results.prior import Prior

    return np.zeros_like if distribution == "flat" else Prior(distribution).log_density


def marginal_priors_of(priors: dict[str, tuple[str, float, float]]) -> dict[str, MarginalPrior]:
    """The priors that distributions in Stan's notation describe, each with its bounds."""
    known = list(dict.fromkeys(text for text, *_ in priors.values()))[:_MOST_DISTRIBUTIONS]
    return {
        name: MarginalPrior(text, _log_density_of(text), *bounds)
        for name, (text, *bounds) in priors.items()
        if text in known
    }


def require_at_most(size: int, most: int, things: str) -> None:
    if size > most:
        cause = f"The prior is not sampled, since the model has {size:,} {things}; the most is {most:,}."
        raise InputError(cause, PRIOR_REMEDY)


class RunChecks(Checks):
    """All that can be said of a run that holds no model."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.run)
        self.outcome = outcome

    def methods_paragraph(self) -> tuple[str, list[str]]:
        return methods_paragraph(self.outcome)

    def observed(self, choice: ResponseChoice) -> Observed:
        """The rows of the data. With no choice among several responses, a row has them all."""
        if choice.resp is not None:
            raise InputError(
                "resp is for formulas.", "For a program, name the data by observed and replicated."
            )
        return self._stored_rows(choice)

    def _stored_rows(self, choice: ResponseChoice) -> StoredRows:
        return StoredRows(self.outcome, choice)

    def responses(self) -> Sequence[Observed]:
        """The rows of each response in turn."""
        return [self.observed(ResponseChoice())]

    def loo_in_report(self) -> PsisLoo | None:
        is_stored = any(each.name == LOG_LIKELIHOOD for each in self.run.variables)
        if not (is_stored or self.run.origin.model in ("formula", "jags")):
            return None
        observed = self.observed(ResponseChoice())
        if (draws := _MOST_LOG_LIKELIHOODS // observed.size) < _FEWEST_LOO_DRAWS:
            cause = f"LOO is left out, since the model has {observed.size:,} rows."
            raise InputError(cause, "The command hyla loo, or fit.loo(), has no such limit.")
        return observed.thinned(draws).psis_loo


class ModelChecks(RunChecks, Generic[_Model]):
    has_model = True

    @property
    def model(self) -> _Model:
        return cast(_Model, self.outcome.model)

    @property
    def prior_options(self) -> dict[str, Any]:
        """A short run, whose trajectories cannot grow long in a funnel."""
        columns = len(self.run.columns)
        steps = min(max(_NUMBERS_IN_A_CHAIN // columns, _FEWEST_STEPS), _STEPS)
        warmup = max(steps // 5, _LEAST_WARMUP)
        return {"chains": 2, "warmup": warmup, "draws": steps, "max_treedepth": 7}

    def prior_model(self) -> Model:
        """The model whose prior is sampled. It is refused if that would take more than some seconds."""
        require_at_most(len(self.run.columns), _MOST_COLUMNS, "quantities")
        target = cast(DensityModel, self.model).target_for(prior_only=True, grid=False)
        require_at_most(target.dimension, _MOST_COORDINATES, "parameters")
        return self.model

    @cached_property
    def _prior_run(self) -> Run | InputError:
        if not self.run.finished:
            return InputError("The prior is sampled once the run has finished.", "Resume it.")
        options = {"seed": self.run.origin.seed, "threads": 1, **self.prior_options}
        try:
            run = sample_quietly(self.prior_model(), prior_only=True, **options)
        except InputError as error:
            return error
        return run if run.finished else InputError("Sampling the prior was interrupted.", PRIOR_REMEDY)

    @property
    def prior_run(self) -> Run:
        found = self.run if self.run.origin.prior_only else self._prior_run
        if isinstance(found, InputError):
            raise found
        return found

    def predictive(self, request: PredictiveRequest) -> list[Chart]:
        observed = self.observed(request.choice)
        if not request.prior:
            return check_charts(observed, request)
        of_prior = observed.with_run(self.prior_run)
        return side_by_side(observed, of_prior) if request.is_plain else check_charts(of_prior, request)

    def predictive_in_report(self) -> tuple[list[Chart], list[Chart], str]:
        panels, usual, lacking = [], [], ""
        for observed in self.responses():
            if observed.replicated_rows == len(observed.response.y) > 1:
                usual += check_charts(observed, PredictiveRequest(is_limited=True))
            if observed.response.limits is None or observed.response.is_right_censored:
                try:
                    panels += side_by_side(observed, observed.with_run(self.prior_run))
                except InputError as error:
                    panels, lacking = panels + side_by_side(observed, None), error.cause
        return panels, usual, lacking

    def why_priors_lack(self) -> str:
        if isinstance(error := self._prior_run, InputError):
            return f"{error.cause} {error.remedy}"
        return f"A short run of the prior did not mix well enough. {PRIOR_REMEDY}"

    def priors(self, names: Sequence[str]) -> dict[str, MarginalPrior | Floats]:
        found: dict[str, MarginalPrior | Floats] = dict(self.marginal_priors(names))
        lacking = [name for name in names if name not in found]
        if not lacking or isinstance(run := self._prior_run, InputError):
            return found
        if shown := quantities(run, [name for name in lacking if name in run.columns]):
            rhats, sizes, *_ = of_a_summary(np.array([each.draws for each in shown]))
            mixed = compress(shown, (rhats < _LOOSE_RHAT) & (sizes > _LOOSE_ESS))
            found |= {each.name: each.finite for each in mixed}
        return found
