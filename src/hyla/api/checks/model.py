"""What the checks of all models share."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.posterior.diagnostics import ess_bulk, rhat
from hyla.posterior.run import Run
from hyla.report.checks import Checks
from hyla.report.quantities import quantities

# The prior is sampled only for pictures, so it gets a bounded share of the time that the posterior took.
_SECONDS, _SHARE_OF_RUN = (10.0, 60.0), 0.25
_LOOSE_RHAT, _LOOSE_ESS = 1.05, 100
_MOST_LAWS = 20  # each is compiled


@cache
def _log_density_of(law: str) -> Callable[[Floats], Floats]:
    from hyla.api.priors import Prior

    return np.zeros_like if law == "flat" else Prior(law).log_density


def priors_of_laws(laws: dict[str, tuple[str, float, float]]) -> dict[str, MarginalPrior]:
    """From distributions in Stan's notation, with their bounds."""
    known = list(dict.fromkeys(text for text, *_ in laws.values()))[:_MOST_LAWS]
    return {
        name: MarginalPrior(text, _log_density_of(text), *bounds)
        for name, (text, *bounds) in laws.items()
        if text in known
    }


class ModelChecks(Checks):
    has_model = True

    def __init__(self, run: Run, model: Callable[[], Any]) -> None:
        super().__init__(run)
        self._model = model

    @property
    def model(self) -> Any:
        return self._model()

    @property
    def prior_options(self) -> dict[str, Any]:
        """A short run, whose trajectories cannot grow long in a funnel."""
        return {"chains": 2, "warmup": 300, "draws": 1500, "max_treedepth": 7}

    @property
    def prior_model(self) -> Any:
        return self.model

    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        """Those that need no sampling."""
        raise NotImplementedError

    @cached_property
    def _prior_run(self) -> Run | InputError:
        from hyla.api.methods import sample

        if not self.run.finished:
            return InputError("The prior is sampled once the run has finished.", "Resume it.")
        seconds = np.clip(_SHARE_OF_RUN * self.run.seconds.get("sample", 0), *_SECONDS)
        options = {"seed": self.run.origin.seed, "max_time": seconds, "threads": 1, **self.prior_options}
        # Its notes, and what its program prints, would seem to be about the user's run.
        log = logging.getLogger("hyla")
        was_disabled, log.disabled = log.disabled, True
        try:
            with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stderr(nowhere):
                run = sample(self.prior_model, prior_only=True, quiet=True, **options)._run
        except InputError as error:
            return error
        finally:
            log.disabled = was_disabled
        return run if run.finished else InputError("The prior is slow to sample.", "Use --prior-only.")

    @property
    def prior_run(self) -> Run:
        found = self.run if self.run.origin.prior_only else self._prior_run
        if isinstance(found, InputError):
            raise found
        return found

    def priors(self, names: Sequence[str]) -> dict[str, MarginalPrior | Floats]:
        found: dict[str, MarginalPrior | Floats] = dict(self.marginal_priors(names))
        lacking = [name for name in names if name not in found]
        if lacking and isinstance(run := self._prior_run, Run):
            for each in quantities(run, [name for name in lacking if name in run.columns]):
                if rhat(each.draws) < _LOOSE_RHAT and ess_bulk(each.draws) > _LOOSE_ESS:
                    found[each.name] = each.finite
        return found
