"""The groups that ArviZ needs beside the draws: the data, their log likelihoods, and their predictions."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.methods.resources import require_space
from hyla.posterior.export.arviz import Groups
from hyla.results.observed.base import Observed

_MANY_VALUES = 5 * 10**7  # So many take 400 MB.
_ROW = "row"


def _rows(observed: Observed, name: str, count: int) -> dict[str, Any]:
    """The dimension of so many values. Those of the fit's rows share one, with the table's labels."""
    with suppress(InputError):
        if count == observed.size:
            index = observed.index
            is_plain = index.is_unique and index.nlevels == 1 and index.dtype.kind in "iuO"
            return {_ROW: index.tolist() if is_plain else np.arange(count)}
    return {f"{name}_dim_0": np.arange(count)}


def _by_draw(
    observed: Observed, name: str, blocks: Callable[[], Iterator[Floats]]
) -> tuple[dict[str, Any], Floats]:
    values = np.vstack(list(blocks()))
    values = values.T.reshape(observed.run.runs, -1, len(values))
    chains, draws, rows = values.shape
    return {"chain": np.arange(chains), "draw": np.arange(draws)} | _rows(observed, name, rows), values


def _has_room(observed: Observed, rows: int, pointwise: bool | None) -> bool:
    count = rows * observed.draws
    if pointwise is None and count > _MANY_VALUES:
        message = "The log likelihood and the predictions are left out, since each has %s values. %s"
        logging.getLogger("hyla").warning(message, f"{count:,}", "To add them, give pointwise=True.")
        return False
    if pointwise:
        require_space(4 * count)
    return pointwise is not False


def _whole_if_possible(values: Floats) -> Any:
    """ArviZ draws integers as counts, and all else as densities."""
    is_whole = np.abs(values).max(initial=0) < 2**53 and not (values % 1).any()
    return values.astype(np.int64) if is_whole else values


def _groups_of(observed: Observed, pointwise: bool | None) -> Groups:
    """Each part is left out if the model does not have it."""
    groups: Groups = {"observed_data": {}, "posterior_predictive": {}, "log_likelihood": {}}
    response, is_prior = observed.identity.response, observed.run.origin.prior_only
    with suppress(InputError):
        response = observed.response
    rows, name = (len(response.y), response.name) if response else (0, "log_lik")
    with suppress(InputError):
        rows = observed.size
    y = response.y if response else None
    if _has_room(observed, rows, pointwise):
        with suppress(InputError):
            axes, copies = _by_draw(observed, name, observed.replicates)
            if y is not None and copies.shape[2] == len(y):
                copies = _whole_if_possible(copies)
                groups["posterior_predictive"][name] = axes, copies
                y = _whole_if_possible(y) if copies.dtype.kind == "i" else y
        with suppress(InputError):
            if not is_prior:
                groups["log_likelihood"][name] = _by_draw(observed, name, observed.log_likelihoods)
    if y is not None:
        groups["observed_data"][name] = _rows(observed, name, len(y)), y
    groups["constant_data"] = {
        other: (_rows(observed, other, rows), np.array(own.labels(), str) if isinstance(own, Factor) else own)
        for other, own in observed.columns.items()
        if len(own) == rows and other not in (name, _ROW)
    }
    if is_prior:
        groups["prior_predictive"] = groups.pop("posterior_predictive")
    return groups


def data_groups(responses: Sequence[Observed], pointwise: bool | None) -> Groups:
    groups: Groups = {}
    for observed in responses:
        for group, variables in _groups_of(observed.whole(), pointwise).items():
            groups.setdefault(group, {}).update(variables)
    for name in groups.get("observed_data", ()):
        groups["constant_data"].pop(name, None)
    return groups
