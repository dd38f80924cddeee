"""The Bayes factor for an equality: the posterior density at its value, over the prior density there."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.model import DensityModel
from hyla.core.prior import MarginalPrior
from hyla.core.seeding import new_stream
from hyla.methods.outcome import Outcome
from hyla.posterior.run import Run
from hyla.report.checks import Checks
from hyla.results.evidence import point_density
from hyla.results.evidence.bridge import LogEstimate
from hyla.results.evidence.positions import MOST_COORDINATES, Positions, fresh_positions, stored_positions
from hyla.results.evidence.prior_mass import FLAT_REMEDY, log_mass_between
from hyla.results.prior import Prior
from hyla.results.refits import is_cheap, sample_like
from hyla.results.trust import UNTRUSTED_RUN, verdict_on

# A density from the draws alone is kept if its error is under the first figure. A ratio is called rough if
# its error is over the second, or if fewer draws than this lie beyond the value.
_SMALL_ERROR, _LARGE_ERROR, _FEWEST_BEYOND = 0.01, 0.2, 10
# A prior gets so many draws; fewer, if it must be sampled by chains and has very many quantities.
_INDEPENDENT_DRAWS, _PRIOR_DRAWS_IN_A_CHAIN, _PRIOR_VALUES_IN_A_CHAIN = 400_000, 5000, 2_000_000


class Equality(NamedTuple):
    """A claim that a function of some columns is zero.

    Attributes:
        columns: Their names.
        difference: It gives the left side minus the right, from the draws of each.
        value: If the claim only sets one column to a number, that number.
    """

    columns: Sequence[str]
    difference: Callable[[Mapping[str, Floats]], Floats]
    value: float | None

    def in_run(self, run: Run) -> Floats:
        return self.difference({name: run.column(name).ravel() for name in self.columns})


class Ratio(NamedTuple):
    log_ratio: LogEstimate
    doubt: str  # It says why the ratio is rough, if it is.


def _beyond_zero(draws: Floats) -> int:
    return int(min(np.count_nonzero(draws < 0), np.count_nonzero(draws > 0)))


def _drawn_from(prior: MarginalPrior, seed: int) -> Floats:
    if prior.text == "flat":
        return np.random.default_rng(seed).uniform(prior.lower, prior.upper, _INDEPENDENT_DRAWS)
    draws = np.asarray(Prior(prior.text).draw(_INDEPENDENT_DRAWS, seed), float)
    return draws[(prior.lower <= draws) & (draws <= prior.upper)]


class SavageDickey:
    def __init__(self, outcome: Outcome, checks: Checks) -> None:
        self._outcome, self._run, self._checks = outcome, outcome.run, checks

    @cached_property
    def _prior_run(self) -> Run:
        draws = min(max(_PRIOR_VALUES_IN_A_CHAIN // len(self._run.columns), 500), _PRIOR_DRAWS_IN_A_CHAIN)
        draws = max(draws // self._run.pooled_trees, 50)
        return sample_like(self._run, self._outcome.model, prior_only=True, draws=draws)

    def _prior_density(self, claim: Equality) -> tuple[LogEstimate, bool, str]:
        """The density, whether zero is a bound of the difference, and any doubt."""
        known, doubt = self._checks.marginal_priors(claim.columns), ""
        for name, prior in known.items():
            if prior.text == "flat" and math.isinf(prior.upper - prior.lower):
                remedy = f'{FLAT_REMEDY}, such as "{name} ~ normal(0, 1)".'
                raise InputError(f"The prior of {name} is flat.", remedy)
        if known and claim.value is not None:
            [prior] = known.values()
            level = float(prior.log_density(np.array([claim.value]))[0])
            level = level if prior.lower <= claim.value <= prior.upper else -math.inf
            mass = log_mass_between(prior.text, prior.lower, prior.upper)
            return LogEstimate(level - mass, 0), claim.value in (prior.lower, prior.upper), ""
        if len(known) == len(claim.columns):
            each = [_drawn_from(prior, seed) for seed, prior in enumerate(known.values())]
            count = min(map(len, each))
            draws = claim.difference({name: own[:count] for name, own in zip(known, each, strict=True)})
        else:
            draws, verdict = claim.in_run(self._prior_run), verdict_on(self._prior_run)
            doubt = "" if verdict.converged else f"The prior was sampled, and badly. {verdict.problems[0]}"
        if not (beyond := _beyond_zero(draws)):
            # The draws of a bounded quantity come as near to its bound as they do to one another.
            nearest = np.sort(np.abs(draws))[:_FEWEST_BEYOND]
            if not nearest[0] < np.ptp(nearest):
                return LogEstimate(-math.inf, 0), False, ""
        elif beyond < _FEWEST_BEYOND:
            doubt = "Hardly any draw of the prior reaches the value."
        return point_density.from_draws(draws, is_bound=not beyond), not beyond, doubt

    @cached_property
    def _positions(self) -> Positions | None:
        run, model = self._run, self._outcome.model
        if not isinstance(model, DensityModel) or run.pooled_trees > 1:
            return None
        if model.target_for(prior_only=False, grid=False).dimension > MOST_COORDINATES:
            return None
        stored = stored_positions(model, run)
        return stored or (fresh_positions(model, run) if is_cheap(run, model, 1) else None)

    def _from_the_model(self, claim: Equality) -> LogEstimate | None:
        if not (positions := self._positions):
            return None
        target = positions.target
        names = [name for variable in target.variables for name in variable.column_names()]
        if not set(claim.columns) <= set(names):
            return None

        def difference(points: Floats, seed: int = 0) -> Floats:
            rows = target.draws(points, new_stream(seed))
            return claim.difference({name: rows[:, names.index(name)] for name in claim.columns})

        some = positions.points[0, :_FEWEST_BEYOND]
        if (difference(some) != difference(some, seed=1)).any():  # It is a random quantity.
            return None
        return point_density.from_the_model(positions, difference)

    def ratio(self, claim: Equality) -> Ratio:
        """An `InputError` says why a claim has none."""
        if self._run.origin.prior_only:
            raise InputError("These are draws of the prior.", "Fit the model with its likelihood.")
        if self._run.is_phylogeny:
            raise InputError("Runs of trees give none.", "Compare two models by their stepping stones.")
        draws = claim.in_run(self._run)
        if len(draws) < 10 * _FEWEST_BEYOND:
            raise InputError(f"A density cannot be found from {len(draws)} draws.", "Run for longer.")
        if len(np.unique(draws)) < len(draws) / 50 or not (draws % 1).any():
            raise InputError("It takes only a few values, and has no density.", "Use an inequality.")
        prior, is_bound, doubt = self._prior_density(claim)
        if not math.isfinite(prior.value):
            size = "infinite" if prior.value > 0 else "zero, or nearly so,"
            cause = f"The prior's density is {size} at that value."
            raise InputError(cause, "Compare two models by their evidence instead.")
        if is_bound:
            is_beyond = np.sort(np.abs(draws))[_FEWEST_BEYOND] > draws.std() / 4
            posterior = point_density.from_draws(draws, is_bound=not is_beyond)
        else:
            is_beyond, posterior = _beyond_zero(draws) < _FEWEST_BEYOND, point_density.from_draws(draws)
            exact = None if posterior.error < _SMALL_ERROR else self._from_the_model(claim)
            if exact and exact.error < (_LARGE_ERROR if is_beyond else posterior.error):
                posterior, is_beyond = exact, False
        error = math.hypot(prior.error, posterior.error)
        if not verdict_on(self._run).converged:
            doubt = UNTRUSTED_RUN
        elif is_beyond:
            doubt = (
                "Hardly any draw reaches the value, so its density there is a guess. "
                "For a better figure, fit the model with that value, and compare the two by their evidence."
            )
        elif not error < _LARGE_ERROR:
            doubt = doubt or "The draws are too few: run for longer."
        return Ratio(LogEstimate(posterior.value - prior.value, error), doubt)
