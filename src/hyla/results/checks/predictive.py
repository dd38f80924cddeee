"""Simulations of a model's data, gathered as each predictive check needs them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, check_probability
from hyla.formula.data.columns import Factor
from hyla.methods.declaration import whole_number
from hyla.posterior.diagnostics import psis
from hyla.posterior.selection import one_or_several
from hyla.report import predictive
from hyla.report.chart import Chart, Scale
from hyla.report.checks import PredictiveRequest
from hyla.report.observations import Response
from hyla.report.predictive_checks.registry import MOST_GROUPS, TYPES, charts_of, type_named, usual_type
from hyla.report.predictive_checks.sample import Sample, summarised
from hyla.results.observed.base import Observed

# More values would give a smoother histogram, but a slower report.
_VALUES_POOLED = 400_000
# A report computes at most so many values for one check, which takes some seconds.
MOST_VALUES = 10**8
# By default a check takes fewer draws than its type asks for, down to the last figure, to stay within these.
_VALUES_IN_A_REPORT, _VALUES_IN_A_CHECK, _FEWEST_DRAWS = 500_000, 2 * 10**7, 40


def _thinned(observed: Observed, draws: int) -> Observed:
    fewer = observed.thinned(draws)
    if (count := fewer.values_simulated) > MOST_VALUES:
        cause = f"The predictive check is left out, since it would compute {count:,} values."
        raise InputError(cause, "Use fit.predict on a sample of the rows.")
    return fewer


def _pooled(observed: Observed) -> Floats:
    """Simulated values of all rows together. A histogram needs only so many, however many rows there are."""
    fewer = _thinned(observed, math.ceil(_VALUES_POOLED / observed.replicated_rows))
    share, random = 2 * _VALUES_POOLED / (observed.replicated_rows * fewer.draws), np.random.default_rng(0)
    return np.concatenate([block[random.random(block.shape) < share] for block in fewer.replicates()])


def side_by_side(observed: Observed, of_prior: Observed | None) -> list[Chart]:
    """The prior predictive, the data and the posterior predictive, on one axis."""
    response, is_prior = observed.response, observed.run.origin.prior_only
    if response.limits is not None and not response.is_right_censored:
        cause = "Data that are censored on the left or to intervals cannot be drawn beside predictions."
        raise InputError(cause, "Use the type pit_ecdf.")
    of_prior = observed if is_prior else of_prior
    values = {"Prior predictive": _pooled(of_prior)} if of_prior else {}
    values[predictive.DATA] = response.y
    values |= {} if is_prior else {"Posterior predictive": _pooled(observed)}
    if response.is_right_censored:
        return [predictive.survival(response.name, values, np.isfinite(response.ends[:, 1]))]
    return predictive.panels(response.name, values, dict(response.levels) or None)


def _copies(observed: Observed, draws: int) -> Floats:
    """They are shaped (row, draw)."""
    fewer = _thinned(observed, draws)
    chosen = np.linspace(0, fewer.draws - 1, min(draws, fewer.draws)).astype(int)
    return np.vstack([block[:, chosen] for block in fewer.replicates()])


def _summaries(observed: Observed, draws: int, prob: float, leaves_out: bool) -> tuple[Floats, int]:
    """The summaries of the rows, and the number of rows for which leaving out is unreliable."""
    fewer, random = observed.thinned(draws), np.random.default_rng(0)
    if leaves_out:
        fewer.require_posterior()
        if (size := fewer.left_out_together.size) != fewer.replicated_rows:
            cause = f"There are {size:,} log likelihoods for {fewer.replicated_rows:,} observations."
            raise InputError(cause, "Use a type without loo_, or give log_lik one element for each.")
    logs: Iterator[Floats] = fewer.left_out_together.log_likelihoods() if leaves_out else iter(())
    found, done, unreliable = [], 0, 0
    for block in fewer.replicates():
        weights = np.full(block.shape, 1 / block.shape[1])
        if leaves_out:
            weights, k = psis.weights_without_each(next(logs))
            unreliable += int(np.sum(~(k <= psis.greatest_reliable_k(block.shape[1]))))
        rows = np.arange(done, done := done + len(block))
        found.append(summarised(observed.response[rows], block, weights, prob, random))
    return np.vstack(found), unreliable


def _axis(observed: Observed, request: PredictiveRequest, rows: int) -> tuple[Floats, Scale]:
    if request.x is None:
        return np.arange(1.0, rows + 1), Scale("rows, in order")
    column, name = observed.column(request.x, rows), request.x if isinstance(request.x, str) else "x"
    if not isinstance(column, Factor):
        return column, Scale(name)
    return column.codes.astype(float), Scale(name, ticks=dict(enumerate(column.levels)))


def _groups(observed: Observed, request: PredictiveRequest, rows: int) -> Mapping[str, Ints] | None:
    if request.group is None:
        return None
    groups = observed.groups(request.group, rows)
    if len(groups) > MOST_GROUPS:
        cause = f"A figure of {len(groups):,} groups could not be read."
        raise InputError(cause, f"Give a column that has at most {MOST_GROUPS} values.")
    prefix = f"{request.group} " if isinstance(request.group, str) else ""
    return {prefix + level: own for level, own in groups.items()}


def _require_suitable(name: str, request: PredictiveRequest, response: Response) -> None:
    check = TYPES[name]
    for option in ("stat", "x", "prob"):
        if getattr(request, option) is not None and option not in check.options.split():
            users = [other for other, each in TYPES.items() if option in each.options.split()]
            raise InputError(f"The type {name} takes no {option}.", f"These do: {', '.join(users)}.")
    if response.limits is not None and not check.takes_censored:
        users = [other for other, each in TYPES.items() if each.takes_censored]
        cause = f"The type {name} would take censored values for exact ones."
        raise InputError(cause, f"These allow for censoring: {', '.join(users)}.")
    if check.draw is TYPES["error_scatter_avg_vs_x"].draw and request.x is None:
        raise InputError(f"The type {name} needs x.", "Name a column.")


def check_charts(observed: Observed, request: PredictiveRequest) -> list[Chart]:
    response, rows = observed.response, observed.replicated_rows
    if rows != len(response.y):
        if request.is_plain:
            return side_by_side(observed, None)
        cause = f"The program simulates {rows:,} values for the {len(response.y):,} of {response.name}."
        raise InputError(cause, "Simulate one for each observation, as y_rep; or leave the options out.")
    if request.type is not None:
        name = type_named(request.type, request.group is not None)
    else:
        name = usual_type(response, _copies(observed, 10)) if request.stat is None else "stat"
    _require_suitable(name, request, response)
    check, groups, (x, across) = TYPES[name], _groups(observed, request, rows), _axis(observed, request, rows)
    check_probability(prob := check.prob if request.prob is None else request.prob)
    affordable = (_VALUES_IN_A_REPORT if request.is_limited else _VALUES_IN_A_CHECK) // rows
    draws = min(
        check.draws, max(affordable, _FEWEST_DRAWS if check.needs == "copies" else 10 * _FEWEST_DRAWS)
    )
    draws = draws if request.ndraws is None else whole_number("ndraws", request.ndraws, 1)
    if check.needs == "copies":
        values, unreliable = _copies(observed, draws), 0
    else:
        values, unreliable = _summaries(observed, draws, prob, leaves_out=check.needs == "loo")
    if np.isnan(values).all():
        raise InputError("No simulated value is a number.", "Look for a parameter that is out of its range.")
    stat = [] if request.stat is None else one_or_several(request.stat)
    first, *others = charts_of(name, Sample(response, values, x, across, stat, prob), groups)
    doubt = f"Pareto k is too high in {unreliable:,} of {rows:,} rows" if unreliable else ""
    title = f"{first.title}, from the prior" if observed.run.origin.prior_only else first.title
    return [replace(first, title=title, note="; ".join(filter(None, [first.note, doubt]))), *others]
