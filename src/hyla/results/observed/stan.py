"""The rows of a Stan program."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.report.quantities import some_draws
from hyla.results.observed.stored import LOG_LIKELIHOOD, StoredRows, numeric
from hyla.stan.held_out import without_terms
from hyla.stan.model import StanModel
from hyla.stan.priors import variate_of

_DRAWS_COMPARED = 40
_ROUNDING = 1e-6  # Two sums of the same terms differ by far less than this share of their size.


class StanRows(StoredRows):
    @property
    def _model(self) -> StanModel:
        return cast(StanModel, self.outcome.model)

    @cached_property
    def data(self) -> Mapping[str, Floats]:
        return numeric(self._model.data)

    @cached_property
    def outcomes(self) -> list[str]:
        variates = map(variate_of, self._model.target.programs.split.likelihood)
        names = {each.name for each in variates if each and each.block == "data"}
        return [name for name in self.data if name in names]

    @cached_property
    def _is_in_the_likelihood(self) -> bool:
        """Whether log_lik adds up to the likelihood, or to that of one datum, as far as Hyla can tell."""
        target = self._model.target
        if not target.is_split:
            return True
        parameters, own = (
            some_draws(self.run, names, _DRAWS_COMPARED).reshape(-1, len(names))
            for names in (self.run.parameter_names, self.log_likelihood.column_names())
        )
        terms, total = target.programs.split.likelihood, own.sum(1)
        others = (frozenset(t for t in terms if variate_of(t) is not variate_of(term)) for term in terms)
        for left_out in dict.fromkeys([frozenset(), *others]):
            gaps = target.split_densities(parameters, left_out)[1] - total
            if np.nanmax(gaps) - np.nanmin(gaps) <= _ROUNDING * (1 + np.abs(total).max()):
                return True
        return False

    def without(self, rows: Ints) -> StanModel:
        if not self._is_in_the_likelihood:
            cause = f"{LOG_LIKELIHOOD} does not add up to the likelihood of the model block."
            raise InputError(cause, "Give both the same distribution and the same arguments.")
        return without_terms(self._model, LOG_LIKELIHOOD, self.log_likelihood.shape, rows)
