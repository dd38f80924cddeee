"""What the checks of all models share."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.model import DensityModel, Model
from hyla.core.prior import MarginalPrior
from hyla.methods.outcome import Outcome
from hyla.methods.registry import prepare
from hyla.posterior.diagnostics.convergence import of_a_summary
from hyla.posterior.run import Run
from hyla.report.checks import Checks
from hyla.report.quantities import quantities
from hyla.results.citation import methods_paragraph

# The prior is sampled only for pictures, so only where that takes seconds. The limits are on sizes, and not
# on the clock, so that a run has the same report on every computer.
_MOST_COORDINATES, _MOST_COLUMNS = 5000, 60_000
# A chain is shorter if it has many quantities, down to a length that can still reach the loose ESS below.
_STEPS, _FEWEST_STEPS, _LEAST_WARMUP, _NUMBERS_IN_A_CHAIN = 1500, 250, 100, 500_000
PRIOR_REMEDY = "To sample it all the same, use --prior-only."
_LOOSE_RHAT, _LOOSE_ESS = 1.05, 100  # A picture of a prior needs less precision than the verdict asks for.
_MOST_DISTRIBUTIONS = 20  # Each is compiled, which takes time.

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


class ModelChecks(RunChecks, ABC, Generic[_Model]):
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

    @abstractmethod
    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        """The priors that need no sampling."""

    @cached_property
    def _prior_run(self) -> Run | InputError:
        if not self.run.finished:
            return InputError("The prior is sampled once the run has finished.", "Resume it.")
        options = {"seed": self.run.origin.seed, "threads": 1, **self.prior_options}
        # Its notes, and what its program prints, would seem to be about the user's run.
        log = logging.getLogger("hyla")
        was_disabled, log.disabled = log.disabled, True
        try:
            with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stderr(nowhere):
                run = prepare(self.prior_model(), prior_only=True, quiet=True, **options).run().run
        except InputError as error:
            return error
        finally:
            log.disabled = was_disabled
        return run if run.finished else InputError("Sampling the prior was interrupted.", PRIOR_REMEDY)

    @property
    def prior_run(self) -> Run:
        found = self.run if self.run.origin.prior_only else self._prior_run
        if isinstance(found, InputError):
            raise found
        return found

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
