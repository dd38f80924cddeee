"""The groups that ArviZ needs beside the draws: the data, their log likelihoods, and their predictions."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.methods.resources import require_space
from hyla.posterior.export.arviz import Groups
from hyla.report.observations import Response
from hyla.results.observed.base import Observed

_MANY_VALUES = 5 * 10**7  # So many take 400 MB.
_ROW = "row"


def _whole_if_possible(values: Floats) -> NDArray[Any]:
    """ArviZ draws integers as counts, and all else as densities."""
    is_whole = np.abs(values).max(initial=0) < 2**53 and not (values % 1).any()
    return values.astype(np.int64) if is_whole else values


class _Groups:
    """It gathers the parts that a model has. An InputError from one means that the model lacks it."""

    def __init__(self, pointwise: bool | None) -> None:
        self.found: Groups = defaultdict(dict)
        self._pointwise, self._dimensions = pointwise, dict[str, list[Any]]()

    def _rows(self, observed: Observed, count: int) -> dict[str, list[Any]]:
        """The dimension of so many values, with the table's labels. Those with the same labels share one."""
        labels = list(range(count))
        with suppress(InputError):
            index = observed.index
            if len(index) == count and index.is_unique and index.inferred_type in ("integer", "string"):
                labels = index.tolist()
        names = (name for name, known in self._dimensions.items() if known == labels)
        name = next(names, f"{_ROW}_{len(self._dimensions) + 1}" if self._dimensions else _ROW)
        return {name: self._dimensions.setdefault(name, labels)}

    def _has_room(self, count: int) -> bool:
        if self._pointwise is None and count > _MANY_VALUES:
            message = "The log likelihood and the predictions are left out, since each has %s values. %s"
            logging.getLogger("hyla").warning(message, f"{count:,}", "To add them, give pointwise=True.")
            self._pointwise = False
        if self._pointwise:
            require_space(4 * count)
        return self._pointwise is not False

    def _by_draw(self, observed: Observed, blocks: Iterator[Floats]) -> tuple[dict[str, Any], Floats]:
        values = np.vstack(list(blocks))
        values = values.T.reshape(observed.run.runs, -1, len(values))
        chains, draws, rows = values.shape
        return {"chain": np.arange(chains), "draw": np.arange(draws)} | self._rows(observed, rows), values

    def add_log_likelihood(self, observed: Observed) -> None:
        if observed.run.origin.prior_only or observed.name in self.found["log_likelihood"]:
            return
        if self._has_room(observed.size * observed.draws):
            self.found["log_likelihood"][observed.name] = self._by_draw(observed, observed.log_likelihoods())

    def add_data(self, observed: Observed, response: Response) -> None:
        rows = self._rows(observed, len(response.y))
        self.found["observed_data"][response.name] = rows, response.y
        for name, column in observed.columns.items():
            if len(column) == len(response.y) and name not in rows:
                values = np.array(column.labels(), str) if isinstance(column, Factor) else column
                self.found["constant_data"].setdefault(name, (rows, values))

    def add_predictions(self, observed: Observed) -> None:
        response = observed.response
        self.add_data(observed, response)
        if observed.replicated_rows == len(response.y) and self._has_room(len(response.y) * observed.draws):
            axes, copies = self._by_draw(observed, observed.replicates())
            group = "prior_predictive" if observed.run.origin.prior_only else "posterior_predictive"
            self.found[group][response.name] = axes, (copies := _whole_if_possible(copies))
            if copies.dtype.kind == "i":
                self.found["observed_data"][response.name] = (
                    self._rows(observed, len(response.y)),
                    _whole_if_possible(response.y),
                )


def data_groups(responses: Sequence[Observed], pointwise: bool | None) -> Groups:
    groups = _Groups(pointwise)
    for observed in (each.whole() for each in responses):
        with suppress(InputError):
            groups.add_log_likelihood(observed.left_out_together)
        try:
            groups.add_predictions(observed)
        except InputError:
            for identity in observed.identities:
                groups.add_data(observed, identity.response)
    for name in groups.found["observed_data"]:
        groups.found["constant_data"].pop(name, None)
    return groups.found
