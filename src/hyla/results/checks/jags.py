"""The checks of a BUGS program."""

from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.core.prior import MarginalPrior
from hyla.jags.building.plates import joined
from hyla.jags.graph.reductions import sums
from hyla.jags.model import JagsModel
from hyla.report.checks import FEWEST_WEIGHED_DRAWS, WEIGHED_DRAWS, LogFactors
from hyla.report.observations import ResponseChoice
from hyla.report.quantities import some_draws
from hyla.results.checks.model import ModelChecks
from hyla.results.observed.jags import JagsRows, points_of

_OPERATIONS_WEIGHED = 10**10  # This is a few seconds' work.


class JagsChecks(ModelChecks[JagsModel]):
    def marginal_priors(self, names: Sequence[str]) -> dict[str, MarginalPrior]:
        """There is no need for any, since exact draws of the whole prior cost almost nothing."""
        return {}

    def log_factors(self, is_limited: bool = False) -> LogFactors:
        """Only the priors with fixed parameters are scaled, since the others are part of a hierarchy."""
        target, posterior, graph = self.model.target, self.model.posterior, self.model.posterior.graph
        if not (posterior.parameters and target.is_split):
            cause = "The priors of the continuous unknowns cannot be set apart from a likelihood."
            raise InputError(cause, "Fit the model again with other priors, and compare.")
        plates = [each.plate for each in posterior.parameters]
        plates = [each for each in plates if graph.is_constant(joined(each.parents)).all()]

        def totals() -> Ints:
            prior = posterior.prior.nodes[
                np.isin(posterior.prior.owners, joined(each.owners for each in plates))
            ]
            parts = prior, posterior.likelihood.nodes
            return sums(graph, joined(parts), np.arange(2).repeat(list(map(len, parts))), 2)

        program = target.values_of("factors", totals)
        count = int(np.clip(_OPERATIONS_WEIGHED / program.operations, FEWEST_WEIGHED_DRAWS, WEIGHED_DRAWS))
        names = list(self.run.columns)[: target.columns.count]
        prior, likelihood = program.on_rows(
            points_of(target, some_draws(self.run, names, count).reshape(-1, len(names)))
        ).T
        return LogFactors(
            prior,
            likelihood,
            "; ".join(dict.fromkeys(each.relation.text for each in plates)) or "none",
            count,
        )

    def _stored_rows(self, choice: ResponseChoice) -> JagsRows:
        return JagsRows(self.outcome, choice)
