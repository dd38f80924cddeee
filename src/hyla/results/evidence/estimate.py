"""The evidence of a fit: the probability of the data under the model as a whole."""

import math
from dataclasses import dataclass
from typing import Any

from hyla.core.errors import InputError
from hyla.core.interface import spelt
from hyla.core.model import DensityModel
from hyla.core.terminal import escaped
from hyla.methods.declaration import whole_number
from hyla.methods.options import check_seed
from hyla.posterior import stones
from hyla.posterior.presentation import finite
from hyla.posterior.run import Run
from hyla.results.evidence.bridge import LogEstimate
from hyla.results.evidence.integral import log_integral
from hyla.results.evidence.positions import MOST_COORDINATES, fresh_positions, stored_positions
from hyla.results.evidence.prior_mass import log_prior_mass
from hyla.results.observed.base import Identity, Observed
from hyla.results.trust import UNTRUSTED_RUN, judged, verdict_on

# With this error a Bayes factor is known to a factor of about 1.5. A greater one is itself underestimated.
_MOST_ERROR = 0.15
_FEWEST_DRAWS = 100


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """The evidence of a model, or its marginal likelihood, as `fit.evidence()` returns it.

    Attributes:
        log_evidence: Its natural logarithm. The difference between two models is the log Bayes factor.
        error: The standard error of `log_evidence`: how much it would change with another seed.
        method: How it was estimated.
        problems: The reasons to distrust it, as sentences.
        notes: What is worth knowing, but is no reason for distrust.

    Examples:
        >>> print(hyla.load("nuts").evidence())
        Log evidence: -110.4...
        You can trust this: ...
    """

    log_evidence: float
    error: float
    method: str
    problems: list[str]
    notes: list[str]
    identities: list[Identity]

    def to_json(self) -> dict[str, Any]:
        return finite({name: value for name, value in vars(self).items() if name != "identities"})

    def __repr__(self) -> str:
        error = f", with a standard error of {self.error:.2g}" if self.error else ""
        verdict = judged(self.problems, "the run passed its checks, and the error is small")
        lines = [f"Log evidence: {self.log_evidence:.3f}{error}, by {self.method}.", verdict]
        return escaped("\n".join([*lines, *(f"Note: {each}" for each in self.notes)]))


def _model_to_bridge(observed: Observed) -> DensityModel:
    run = observed.run
    if run.origin.is_foreign:
        raise InputError("The evidence needs the model, which these files lack.", "Run the model in Hyla.")
    if run.origin.prior_only:
        raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")
    if run.pooled_trees > 1:
        cause = "There is no evidence, since the trees are pooled with equal weights, and not by their fit."
        raise InputError(cause, "Fit the model on one tree, or use LOO.")
    if not isinstance(model := observed.outcome.model, DensityModel):
        remedy = spelt("Run the model again with --stones 50, to its end.")
        raise InputError("The evidence of trees comes from stepping stones.", remedy)
    if not run.has_estimates or run.origin.is_optimum:
        raise InputError("This result has no draws.", "Use hyla.sample or hyla.grid, to the end.")
    return model


def _sampled_prior_mass(model: DensityModel, run: Run, problems: list[str], **options: Any) -> LogEstimate:
    prior = fresh_positions(model, run, prior_only=True, **options)
    verdict = verdict_on(prior.run)
    if prior.run.survey.get("unbounded"):
        cause = f"There is no evidence, since the prior is not proper. {verdict.problems[0]}"
        raise InputError(cause, "Give every parameter a proper distribution.")
    if not verdict.converged:
        problems.append(
            f"The prior had to be sampled to find its mass, and that failed. {verdict.problems[0]}"
        )
    return log_integral(prior, options["seed"])


def _bridged(observed: Observed, draws: int | None, seed: int, threads: int | None) -> Evidence:
    run, model = observed.run, _model_to_bridge(observed)
    known_mass, target = log_prior_mass(model), model.target_for(prior_only=False, grid=False)
    if not 0 < target.dimension <= MOST_COORDINATES:
        cause = f"Bridge sampling needs from 1 to {MOST_COORDINATES:,} parameters, not {target.dimension:,}."
        raise InputError(cause, "Compare the models by LOO.")
    options: dict[str, Any] = {"draws": draws, "seed": seed, "threads": threads}
    problems, notes = list[str](), list[str]()
    mass = (
        _sampled_prior_mass(model, run, problems, **options)
        if known_mass is None
        else LogEstimate(known_mass, 0)
    )
    positions = (None if draws else stored_positions(model, run)) or fresh_positions(model, run, **options)
    if not (verdict := verdict_on(positions.run)).converged:
        again = f"The model was sampled again for this, and that run cannot be trusted. {verdict.problems[0]}"
        problems.append(UNTRUSTED_RUN if positions.run is run else again)
    whole = log_integral(positions, seed)
    if not (error := math.hypot(whole.error, mass.error)) <= _MOST_ERROR:
        longer = spelt(f"--draws {5 * positions.points.shape[1]}")
        problems.append(
            "The posterior is too far from normal for so few draws, and the error may be greater than it "
            f"seems. Ask for the evidence with {longer}, or compare the models by LOO."
        )
    if abs(mass.value) > 4 * mass.error:
        notes.append(
            f"The prior, as written, has the log mass {mass.value:.3f}. It was rescaled to a mass of 1."
        )
    if model.kind == "function":
        notes.append("This is the evidence only if the function has all its constants, and a proper prior.")
    method = f"bridge sampling from {math.prod(positions.points.shape[:2]):,} draws"
    return Evidence(whole.value - mass.value, error, method, problems, notes, observed.identities)


def evidence_of(observed: Observed, draws: int | None, seed: int | None, threads: int | None) -> Evidence:
    run = observed.run
    if run.log_evidence is None:
        draws = None if draws is None else whole_number("draws", draws, _FEWEST_DRAWS)
        return _bridged(observed, draws, run.origin.seed if seed is None else check_seed(seed), threads)
    stepped, problems = stones.evidence(run), [] if verdict_on(run).converged else [UNTRUSTED_RUN]
    error, method = (stepped.error, "stepping stones") if stepped else (0.0, "a sum over the grid")
    return Evidence(run.log_evidence, error, method, problems, [], observed.identities)
