"""Comparisons among the marginal means of a regression."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import get_args

import numpy as np
import pandas as pd

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.parsing.syntax import listed
from hyla.results.averaging import AveragingOptions, ComparisonName, Comparisons, Predictors, check_options
from hyla.results.means import Averages, averages
from hyla.results.reference_grid import ReferenceGrid
from hyla.results.regression_draws import RegressionDraws

_MOST_LEVELS = 200  # So many levels already have 19,900 pairs.


def _written_out(name: str, weights: Sequence[float] | Mapping[str, float], levels: Sequence[str]) -> Floats:
    if isinstance(weights, Mapping):
        named = {str(level): weight for level, weight in weights.items()}
        for level in named.keys() - levels:
            remedy = suggest(level, levels, f"The levels are: {listed(levels)}.")
            raise InputError(f"The contrast '{name}' names '{level}', which is not a level.", remedy)
        weights = [named.get(level, 0) for level in levels]
    try:
        if (numbers := np.array(weights, float)).shape == (len(levels),) and np.isfinite(numbers).all():
            return numbers
    except (TypeError, ValueError):
        pass
    remedy = f"Give {len(levels)} numbers, for {listed(levels)}."
    raise InputError(f"The contrast '{name}' does not have a weight for each level.", remedy)


def _weights(method: Comparisons, levels: Sequence[str], sign: str) -> dict[str, Floats]:
    """For each contrast, the weight of each level. The methods have emmeans's names and order."""
    if isinstance(method, Mapping) and method:
        return {str(name): _written_out(name, weights, levels) for name, weights in method.items()}
    if method not in (names := get_args(ComparisonName)):
        remedy = suggest(str(method), names, f'Choose from {listed(names)}; or give {{"name": weights}}.')
        raise InputError(f"There is no method of contrasts {method!r}.", remedy)
    if not 2 <= len(levels) <= _MOST_LEVELS:
        cause = f"Contrasts need from 2 to {_MOST_LEVELS} levels, and there are {len(levels):,}."
        raise InputError(cause, "Choose the levels by conditions.")
    places, single = range(len(levels)), np.eye(len(levels))
    if method == "eff":
        return {f"{levels[k]} {sign} average": single[k] - 1 / len(levels) for k in places}
    pairs = {
        "pairwise": list(combinations(places, 2)),
        "revpairwise": [(later, earlier) for later in places for earlier in range(later)],
        "trt.vs.ctrl": [(k, 0) for k in places[1:]],
        "consec": [(later, earlier) for earlier, later in pairwise(places)],
    }
    return {f"{levels[a]} {sign} {levels[b]}": single[a] - single[b] for a, b in pairs[str(method)]}


def _texts(cells: pd.DataFrame) -> list[str]:
    """The label of each cell. Numbers get as few digits as tell them apart."""
    for digits in (4, 17):
        parts = cells.map(
            lambda value, digits=digits: f"{value:.{digits}g}" if isinstance(value, float) else str(value)
        )
        if not parts.duplicated().any():
            break
    return [" ".join(row) for row in parts.to_numpy().tolist()]


def contrasts(
    fitted: RegressionDraws,
    factor: Predictors,
    by: Predictors,
    method: Comparisons,
    ratio: bool,
    slope: str | None,
    options: AveragingOptions,
) -> pd.DataFrame:
    check_options(options)
    fitted = fitted.of_response(options.get("resp"))
    grid = ReferenceGrid(fitted.regression, factor, by, options, over="grid" if slope is None else "data")
    if not grid.focal:
        raise InputError("No factor is named.", "Name the predictor whose levels are to be compared.")
    cells, draws = averages(fitted, grid, options, slope)
    if ratio and (draws <= 0).any():
        cause = "Some draws of the means are not positive, so their ratios would mislead."
        raise InputError(cause, "Take differences, or use the scale of the response.")
    focal, others = cells.iloc[:, : len(grid.focal)], cells.iloc[:, len(grid.focal) :]
    weights = _weights(method, _texts(focal.drop_duplicates()), "/" if ratio else "-")
    blocks = (
        others.groupby(list(others), sort=False).ngroup() if len(others.columns) else np.zeros(len(cells))
    )
    # Each row of `places` has the cells that are compared with one another.
    places = np.argsort(np.asarray(blocks), kind="stable").reshape(-1, len(focal.drop_duplicates()))
    found = np.tensordot(
        np.array(list(weights.values())), (np.log(draws) if ratio else draws)[places], (1, 1)
    )
    found = found.swapaxes(0, 1).reshape(-1, *draws.shape[1:])
    labels = others.iloc[places[:, 0].repeat(len(weights))].reset_index(drop=True)
    labels.insert(0, "contrast", list(weights) * len(places), allow_duplicates=True)
    return Averages(labels, np.exp(found) if ratio else found).table(fitted, options)
