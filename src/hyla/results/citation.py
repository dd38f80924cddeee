"""A paragraph of methods for a paper, with its references."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hyla.core.description import Description, Reference
from hyla.core.errors import InputError
from hyla.core.version import __version__
from hyla.methods.function_model import describe_function
from hyla.methods.mcmc import COUPLING
from hyla.methods.outcome import Outcome
from hyla.methods.registry import METHODS
from hyla.posterior.estimates import summarise
from hyla.posterior.presentation import counted
from hyla.posterior.run import Run
from hyla.posterior.verdict import judge

_VEHTARI = Reference(
    "Vehtari et al. 2021",
    "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC (2021). Rank-normalization, folding, and "
    "localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16:667-718.",
)


def _description(outcome: Outcome) -> Description:
    origin = outcome.run.origin
    if origin.is_foreign:
        return Description([], f"The output of {origin.settings['program']} was summarised")
    if origin.model == "function":
        return describe_function(origin.name)
    with suppress(InputError):  # A report is written even if its model cannot be built again.
        return outcome.model.description
    return Description([], "The model was fitted")


def _sampling(run: Run) -> Iterator[str]:
    if run.origin.prior_only:
        yield "The likelihood was left out."
    if method := METHODS.get(run.origin.method):
        yield method.account(run)
    else:
        yield f"There were {counted(run.runs, 'run')} of {counted(run.length, 'draw')}."
    if run.skipped and run.log_evidence is None:
        kept = (run.length - run.skipped) * run.runs
        yield f"The first {counted(run.skipped, 'draw')} of each were discarded, which left {kept:,} in all."


def _diagnostics(run: Run) -> Iterator[str]:
    estimates = summarise(run)
    judged = [each for each in estimates.values() if not math.isnan(each.rhat + each.ess_bulk)]
    if judged:
        rhat, size = max(each.rhat for each in judged), min(np.fmin(e.ess_bulk, e.ess_tail) for e in judged)
        yield (
            f"The largest R-hat was {rhat:.3f}, and the smallest bulk or tail effective sample size "
            f"{math.floor(size):,} ({_VEHTARI})."
        )
    if judged and "divergent__" in run.columns:
        yield f"Divergent transitions after warm-up: {int(run.column('divergent__').sum()) or 'none'}."
    if run.trees and run.trees.asdsf is not None:
        yield f"The average standard deviation of split frequencies was {run.trees.asdsf:.4f}."
    if not judge(run, estimates).converged:
        yield "The run did not pass Hyla's checks."


def methods_paragraph(outcome: Outcome) -> tuple[str, list[str]]:
    run, origin, model = outcome.run, outcome.run.origin, _description(outcome)
    program = f"Hyla {__version__ if origin.is_foreign else origin.version}"
    program += f" ({origin.settings['software']})" if "software" in origin.settings else ""
    paragraph = " ".join(
        [
            f"{model.action} with {program}{model.manner}.",
            *model.sentences,
            *_sampling(run),
            *_diagnostics(run),
        ]
    )
    of_methods = (each for method in METHODS.values() for each in method.references)
    cited = (each for each in (*of_methods, COUPLING, _VEHTARI) if each.key in paragraph)
    return paragraph, [each.text for each in sorted({*model.references, *cited})]
