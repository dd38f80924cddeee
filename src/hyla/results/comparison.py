"""Regressions side by side, by how well each predicts rows that it has not seen."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hyla.core.errors import InputError
from hyla.formula.data.columns import label
from hyla.formula.families.base import EXACT
from hyla.formula.regression import Regression
from hyla.posterior.run import HasRun
from hyla.results.fit import Fit
from hyla.results.loo import Loo, standard_error_of_sum
from hyla.results.regression import RegressionFit

_NEGLIGIBLE = 4  # A smaller difference in elpd is small whatever its standard error (Sivula et al. 2025).


def _response(regression: Regression) -> list[str]:
    y, levels = regression.observations.y, regression.family.levels
    if not levels:
        return list(map(label, y.tolist()))
    return [levels[int(code) - regression.family.first_code] for code in y]


def _require_same_data(names: list[str], first: Regression, other: Regression) -> None:
    pair, rows = " and ".join(names), (first.scope.rows, other.scope.rows)
    is_one_table = len(first.scope.frame) == len(other.scope.frame)
    if len(rows[0]) != len(rows[1]) or (is_one_table and (rows[0] != rows[1]).any()):
        cause = f"{pair} were fitted to different rows ({len(rows[0]):,} and {len(rows[1]):,})."
        raise InputError(cause, "Drop the rows that lack a value for either model, and fit both again.")
    if _response(first) != _response(other):
        responses = f"{first.specification.response} and {other.specification.response}"
        cause = f"{pair} have different responses ({responses}), or their rows are in another order."
        remedy = "Fit both to one column of one table; in place of log(y), use the family lognormal."
        raise InputError(cause, remedy)
    one, two = first.observations, other.observations
    for part, usual, own, others in (
        ("censoring", EXACT, one.censoring, two.censoring),
        ("censoring", one.y, one.y2, two.y2),
        ("weights", 1, one.weights, two.weights),
        ("trials", 1, first.conditions.trials, other.conditions.trials),
    ):
        if np.any((usual if own is None else own) != (usual if others is None else others)):
            raise InputError(f"{pair} differ in their {part}.", "Give both the same.")


def _conclusion(table: pd.DataFrame, loos: Mapping[str, Loo]) -> str:
    best, *others = table.index
    is_close = -table["elpd_diff"] < np.fmax(2 * table["se_diff"], _NEGLIGIBLE)
    close = ", ".join(name for name in others if is_close[name])
    lead = f"{best} predicts best" + (f", but the data cannot tell it from {close}." if close else ".")
    return "\n".join([lead, *(f"{name}: {each}" for name, loo in loos.items() for each in loo.problems)])


def compare(*fits: Fit | Sequence[Fit] | Mapping[str, Fit], **named: Fit) -> pd.DataFrame:
    """Compare regressions of the same rows by leave-one-out cross-validation.

    Args:
        *fits: Fits of formulas, which are named "model 1" and so on; or one list or mapping of them.
        **named: Fits under names of your choice. This function has no options.

    Returns:
        A row for each fit, the best first. It has the difference from the best in expected log predictive
        density (elpd), with its standard error, and the number of rows whose Pareto k is too high.
        The table's `attrs["conclusion"]` says what it means.

    Examples:
        >>> plain = hyla.sample(hyla.FormulaModel("log(mass) ~ altitude", "traits.csv"), seed=1)
        >>> list(hyla.compare(plain=plain, with_trees=hyla.load("species")).index)
        ['with_trees', 'plain']
    """
    for name, value in named.items():
        if not isinstance(value, HasRun):
            remedy = "Its keywords only name fits, as in compare(simple=fit1, full=fit2)."
            cause = f"compare has no option '{name}', and a {type(value).__name__} is not a fit."
            raise InputError(cause, remedy)
    unnamed: Sequence[object] | Mapping[str, object] = fits
    if len(fits) == 1 and isinstance(fits[0], list | tuple | Mapping):
        unnamed = fits[0]
    if not isinstance(unnamed, Mapping):
        unnamed = {f"model {k}": fit for k, fit in enumerate(unnamed, 1)}
    given = {}
    for name, fit in {**unnamed, **named}.items():
        if not isinstance(fit, RegressionFit):
            remedy = "Compare fits of hyla.FormulaModel, or runs of hyla fit."
            raise InputError(f"{name} is not a sampled formula.", remedy)
        given[name] = fit
    if len(given) < 2:
        raise InputError("A comparison needs two fits or more.", "Give another.")
    first, *others = given
    for name in others:
        _require_same_data([first, name], given[first].regression, given[name].regression)
    loos = {name: given[name].loo() for name in sorted(given, key=lambda name: -given[name].loo().elpd_loo)}
    best, rows = next(iter(loos.values())).pointwise["elpd_loo"].to_numpy(), []
    for loo in loos.values():
        gaps = loo.pointwise["elpd_loo"].to_numpy() - best
        own = loo.elpd_loo, loo.se, loo.p_loo, len(loo.unreliable)
        rows.append((gaps.sum(), standard_error_of_sum(gaps), *own))
    table = pd.DataFrame(rows, list(loos), ["elpd_diff", "se_diff", "elpd_loo", "se", "p_loo", "high_k"])
    table.attrs["conclusion"] = _conclusion(table, loos)
    return table
