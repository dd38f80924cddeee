"""The rows of a BUGS program. Its graph gives their log likelihoods, and simulates them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, suggest
from hyla.core.seeding import new_stream
from hyla.jags.building.plates import Plate, joined
from hyla.jags.distributions.observable import Observable
from hyla.jags.model import JagsModel
from hyla.jags.observations import Observations
from hyla.jags.reduction.factors import Treatment
from hyla.jags.target import JagsTarget
from hyla.report.observations import Response
from hyla.results.observed.base import Identity
from hyla.results.observed.stored import LOG_LIKELIHOOD, StoredRows

if TYPE_CHECKING:
    import pandas as pd

_SIMULATIONS = 2**31 + 1  # This is the key of their random stream, which no chain has.
_VALUES_AT_ONCE = 1 << 24  # Such a block takes 128 MB. Each costs a pass over all the draws.


def points_of(target: JagsTarget, draws: Floats) -> Floats:
    """For each stored draw, its coordinates, and then any discrete unknowns that were sampled."""
    posterior, places = target.posterior, target.columns.places(target.posterior.sampled_elements)
    if (places < 0).any():
        name = posterior.network.arrays.array_of(posterior.sampled_elements[places < 0][0])
        raise InputError(
            f"This needs the draws of {name}, which were not kept.", f"Fit again, and monitor {name}."
        )
    return np.hstack([target.positions_of(draws, np.zeros(target.dimension)), draws[:, places]])


class JagsRows(StoredRows):
    """A monitored `log_lik`, or a copy of the data that the user names, is used in place of Hyla's own."""

    @property
    def _model(self) -> JagsModel:
        return cast(JagsModel, self.outcome.model)

    @property
    def _target(self) -> JagsTarget:
        return self._model.target_for(self.run.origin.prior_only, grid=False)

    @property
    def data(self) -> Mapping[str, Floats]:
        return self._model.data

    @property
    def _plates(self) -> list[Plate]:
        return [
            each
            for each in self._target.posterior.network.observed
            if not isinstance(each.distribution, Observable)
        ]

    @cached_property
    def outcomes(self) -> list[str]:
        """The largest is first."""
        sizes = dict.fromkeys((each.name for each in self._plates), 0)
        for each in self._plates:
            sizes[each.name] += each.values.size
        return sorted(sizes, key=lambda name: -sizes[name])

    @property
    def _is_stored(self) -> bool:
        return any(each.name == LOG_LIKELIHOOD for each in self.run.variables)

    @cached_property
    def _observations(self) -> Observations:
        found = Observations(self._model.posterior)
        if not len(found.elements):
            raise InputError(
                "The program has no observed data.", "Give values for some of its stochastic nodes."
            )
        if found.is_marginal and not self._model.posterior.is_split:
            cause = (
                "The observations cannot be told from the priors, since both depend on a discrete unknown."
            )
            raise InputError(cause, f"Compute {LOG_LIKELIHOOD} in the program, and monitor it.")
        return found

    @property
    def size(self) -> int:
        return super().size if self._is_stored else len(self._observations.elements)

    @property
    def index(self) -> "pd.Index":
        import pandas as pd

        arrays = self._model.posterior.network.arrays
        return (
            super().index
            if self._is_stored
            else pd.Index(map(arrays.name_of, self._observations.elements), name="row")
        )

    def _computed(self, key: Hashable, nodes: Callable[[], Ints]) -> Iterator[Floats]:
        draws, program = np.asarray(self.run.kept()), self._target.values_of(key, nodes)
        points = points_of(self._target, draws.reshape(-1, draws.shape[2]))
        rows, at_once = max(_VALUES_AT_ONCE // len(points), 1), max(_VALUES_AT_ONCE // program.outputs, 1)
        for first in range(0, program.outputs, rows):
            stream, parts = (
                new_stream(self.run.origin.seed, _SIMULATIONS),
                np.split(points, range(at_once, len(points), at_once)),
            )
            yield np.hstack([program.on_rows(each, stream)[:, first : first + rows].T for each in parts])

    def log_likelihoods(self) -> Iterator[Floats]:
        if self._is_stored:
            return super().log_likelihoods()
        return self._computed(LOG_LIKELIHOOD, self._observations.log_likelihoods)

    @cached_property
    def _checked(self) -> tuple[str, list[Plate], Ints]:
        """The name of the data to simulate, their plates, and the order that puts these as in the data."""
        name = self.choice.observed or next(iter(self.outcomes), "")
        if name not in self.outcomes:
            remedy = suggest(
                name, self.outcomes, f"The observed nodes are: {', '.join(self.outcomes) or 'none'}."
            )
            raise InputError(f"The program has no observed node{f' {name!r}' if name else ''}.", remedy)
        plates = [each for each in self._plates if each.name == name]
        return name, plates, joined(each.elements for each in plates).argsort()

    @property
    def response(self) -> Response:
        if self.choice.replicated:
            return super().response
        name, plates, order = self._checked
        return Response(
            name, self._target.posterior.graph.value[joined(each.values for each in plates)[order]]
        )

    @property
    def replicated_rows(self) -> int:
        return super().replicated_rows if self.choice.replicated else len(self._checked[2])

    def replicates(self) -> Iterator[Floats]:
        if self.choice.replicated:
            return super().replicates()
        (name, plates, order), posterior = self._checked, self._target.posterior
        if np.isin(
            joined(posterior.factors.treatments[Treatment.CENSORED]), posterior.network.arrays.elements(name)
        ).any():
            cause = (
                f"Some values of {name} are censored, so the others alone are no fair sample of the model."
            )
            raise InputError(
                cause, "Simulate a copy with its censoring in the program, and name it as replicated."
            )

        def nodes() -> Ints:
            return posterior.drawn(
                joined(replace(each, censoring=()).draw(posterior.graph) for each in plates)[order]
            )

        return self._computed(("copy", name), nodes)

    @property
    def identities(self) -> list[Identity]:
        if self._is_stored or len(self.outcomes) != 1:
            return []
        name, start = self.outcomes[0], self._model.posterior.network.arrays.start_of(self.outcomes[0])
        values, sets = self.data[name].ravel(), (self._observations.elements - start).astype(float)
        return [Identity(Response(name, values[~np.isnan(values)]), None, {"sets of observations": sets})]

    def without(self, rows: Ints) -> JagsModel:
        if self._is_stored or not self._observations.is_marginal:
            raise InputError(
                "Hyla cannot fit this program again without some rows.", "Make them NA in the data."
            )
        return self._model.without_terms(
            np.isin(self._observations.sets_of(self._model.posterior.likelihood), rows)
        )
