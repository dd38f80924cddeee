"""Regressions side by side, by how well each predicts rows that it has not seen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hyla.core.errors import InputError
from hyla.formula.data.columns import label
from hyla.formula.regression import Regression
from hyla.results.loo import Loo, standard_error_of_sum
from hyla.results.regression import RegressionFit

_NEGLIGIBLE = 4  # a difference in elpd under this is small, whatever its standard error (Sivula et al. 2025)


def _response(regression: Regression) -> list[str]:
    y, levels = regression.observations.y, regression.categories
    if not levels:
        return list(map(label, y.tolist()))
    return [levels[int(code) - (not regression.family.distribution)] for code in y]


def _require_same_data(names: list[str], first: Regression, other: Regression) -> None:
    pair, rows = " and ".join(names), (first.scope.rows, other.scope.rows)
    is_one_table = len(first.scope.frame) == len(other.scope.frame)
    if len(rows[0]) != len(rows[1]) or (is_one_table and (rows[0] != rows[1]).any()):
        cause = f"{pair} were fitted to different rows ({len(rows[0]):,} and {len(rows[1]):,})."
        raise InputError(cause, "Drop the rows that lack a value for either model, and fit both again.")
    if _response(first) != _response(other):
        responses = f"{first.specification.response} and {other.specification.response}"
        cause = f"{pair} have different responses ({responses}), or their rows are in another order."
        raise InputError(
            cause, "Fit both to one column of one table; in place of log(y), use the family lognormal."
        )
    for part in ("censoring", "y2", "weights", "trials"):
        one, two = (
            getattr(each.conditions if part == "trials" else each.observations, part)
            for each in (first, other)
        )
        usual = {"censoring": 0, "y2": first.observations.y}.get(part, 1)
        if np.any((usual if one is None else one) != (usual if two is None else two)):
            raise InputError(
                f"{pair} differ in their {part.replace('y2', 'censoring')}.", "Give both the same."
            )


def _conclusion(table: pd.DataFrame, loos: Mapping[str, Loo]) -> str:
    best, *others = table.index
    close = [
        name for name in others if -table["elpd_diff"][name] < max(2 * table["se_diff"][name], _NEGLIGIBLE)
    ]
    lead = f"{best} predicts best" + (
        f", but the data cannot tell it from {', '.join(close)}." if close else "."
    )
    return "\n".join(
        [lead, *(f"{name}: {problem}" for name, loo in loos.items() for problem in loo.problems)]
    )


def compare(*fits: Any, **named: RegressionFit) -> pd.DataFrame:
    """A row for each fit, the best first. Keywords or a mapping name the fits.

    The table's `attrs["conclusion"]` says what it means.
    """
    fits = tuple(fits[0]) if len(fits) == 1 and isinstance(fits[0], list | tuple) else fits
    given = (
        dict(fits[0])
        if len(fits) == 1 and isinstance(fits[0], Mapping)
        else {f"model {k}": fit for k, fit in enumerate(fits, 1)}
    )
    given |= named
    if len(given) < 2:
        raise InputError("A comparison needs two fits or more.", "Give another.")
    for name, fit in given.items():
        if not isinstance(fit, RegressionFit):
            raise InputError(
                f"{name} is not a sampled formula.", "Compare fits of hyla.FormulaModel, or runs of hyla fit."
            )
    first, *others = given
    for name in others:
        _require_same_data([first, name], given[first].regression, given[name].regression)
    loos = dict(
        sorted(((name, fit.loo()) for name, fit in given.items()), key=lambda pair: -pair[1].elpd_loo)
    )
    best, rows = next(iter(loos.values())).pointwise["elpd_loo"].to_numpy(), {}
    for name, loo in loos.items():
        differences = loo.pointwise["elpd_loo"].to_numpy() - best
        rows[name] = (
            differences.sum(),
            standard_error_of_sum(differences),
            loo.elpd_loo,
            loo.se,
            loo.p_loo,
            len(loo.unreliable),
        )
    table = pd.DataFrame(
        rows.values(), list(rows), ["elpd_diff", "se_diff", "elpd_loo", "se", "p_loo", "high_k"]
    )
    table.attrs["conclusion"] = _conclusion(table, loos)
    return table
