"""The checks of a Stan program."""

from collections.abc import Iterable, Sequence

import numpy as np

from hyla.compiler.work import WorkLimit
from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.report.checks import (
    FEWEST_WEIGHED_DRAWS,
    WEIGHED_DRAWS,
    LogFactors,
    too_large_to_weigh,
)
from hyla.report.observations import ResponseChoice
from hyla.report.quantities import some_draws
from hyla.results.checks.model import PRIOR_REMEDY, ModelChecks, marginal_priors_of
from hyla.results.observed.stan import StanRows
from hyla.stan.model import StanModel
from hyla.stan.priors import why_unclear
from hyla.stan.syntax import tree
from hyla.stan.top_level import hierarchical_terms, stated_priors

_NUMBERS_WEIGHED = 10**7
# Each limit is a few seconds' work. The first is for one chain, which makes at least this many calls.
_WORK_FOR_PRIOR, _WORK_FOR_SENSITIVITY = WorkLimit(3e10, calls=4000), WorkLimit(2e10)
_NAN_ROWS_AT_THE_LIMIT = 10  # Rounding may reject one stored draw, but not this many in a row.


def _listed(terms: Iterable[tree.Expression]) -> str:
    return "; ".join(term.text for term in sorted(terms, key=lambda term: term.place.offset))


class StanChecks(ModelChecks[StanModel]):
    @property
    def _parameters(self) -> list[str]:
        free = (each for each in self.model.target.variables if each.role == "parameter")
        return [name for each in free for name in each.column_names()]

    def prior_model(self) -> StanModel:
        super().prior_model()
        cause = "The prior is not sampled, since the program needs too much arithmetic for each draw."
        return self.model.with_work_limit(_WORK_FOR_PRIOR, cause, PRIOR_REMEDY)

    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        priors, columns = stated_priors(self.model.target.programs), self._parameters
        return marginal_priors_of(
            {columns[number]: prior for number, prior in priors.items() if columns[number] in names}
        )

    def _limited_densities(
        self, values: Floats, left_out: frozenset[tree.Expression]
    ) -> tuple[Floats, Floats]:
        """The log prior and log likelihood of each row, or NaN where the work limit was reached.

        The rows are taken in a shuffled order, so that those computed come from all chains.
        """
        refusal, order = too_large_to_weigh(), np.random.default_rng(0).permutation(len(values))
        target = self.model.with_work_limit(_WORK_FOR_SENSITIVITY, refusal.cause, refusal.remedy).target
        found = np.empty((2, len(values)))
        found[:, order] = target.split_densities(values[order], left_out)
        if np.isnan(found[0, order[:FEWEST_WEIGHED_DRAWS]][-_NAN_ROWS_AT_THE_LIMIT:]).all():
            raise refusal
        return found[0], found[1]

    def log_factors(self, is_limited: bool = False) -> LogFactors:
        target, names = self.model.target, self._parameters
        split = target.programs.split
        if not names:
            raise InputError("The program has no parameters.", "A simulation has no prior to weigh.")
        if not target.is_split:
            if "lprior" in self.run.columns and "log_lik" in {each.name for each in self.run.variables}:
                return super().log_factors()
            cause = why_unclear(split.unclear) if split.unclear else "The program has no likelihood"
            raise InputError(f"{cause}.", "Add up the priors in lprior, and the likelihood in log_lik.")
        count = min(max(_NUMBERS_WEIGHED // len(names), FEWEST_WEIGHED_DRAWS), WEIGHED_DRAWS)
        left_out = hierarchical_terms(target.programs)
        densities = self._limited_densities if is_limited else target.split_densities
        prior, likelihood = densities(some_draws(self.run, names, count).reshape(-1, len(names)), left_out)
        if "lprior" in self.run.columns:
            own = some_draws(self.run, ["lprior"], count).ravel()
            return LogFactors(own, likelihood, "those that lprior adds up", count)
        scaled = _listed(split.prior - left_out) or "none"
        if left_out:
            scaled += f"; but not {_listed(left_out)}, as part of a hierarchy"
        return LogFactors(prior, likelihood, scaled, count)

    def _stored_rows(self, choice: ResponseChoice) -> StanRows:
        return StanRows(self.outcome, choice)
