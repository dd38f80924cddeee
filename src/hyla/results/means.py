"""Averages of a regression's predictions: marginal means and slopes."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.formula.prediction import conditional
from hyla.posterior.estimates import from_draws
from hyla.results.averaging import AveragingOptions, Predictors, check_options
from hyla.results.prediction import Prediction
from hyla.results.reference_grid import CELL, WEIGHT, ReferenceGrid, names_in
from hyla.results.regression_draws import RegressionDraws
from hyla.results.tables import row_of

# A slope's step is a share of the predictor's SD. An exact Gaussian process is drawn at each new point, with
# a little noise that a fine step would magnify. A few rows tell whether a prediction is random in that way.
_FINE_STEP, _COARSE_STEP, _ROWS_TRIED = 1e-5, 0.02, 3


class Averages(NamedTuple):
    cells: pd.DataFrame  # It has a row for each average, and a column for each part of its label.
    draws: Floats  # They are shaped (cell, chain, draw).

    def table(self, fitted: RegressionDraws, options: AveragingOptions) -> pd.DataFrame:
        cells = self.cells if len(self.cells.columns) else pd.DataFrame({"": ["overall"]})
        index = pd.MultiIndex.from_frame(cells) if len(cells.columns) > 1 else pd.Index(cells.iloc[:, 0])
        _, chains, length = self.draws.shape
        if not options.get("summary", True):
            rows = pd.MultiIndex.from_product(
                [range(1, chains + 1), range(1, length + 1)], names=["chain", "draw"]
            )
            return pd.DataFrame(self.draws.reshape(len(index), -1).T, rows, index)
        estimates = from_draws(np.moveaxis(self.draws, 0, 2), options.get("prob", 0.95))
        table = pd.DataFrame(list(map(row_of, estimates)), index)
        # The chains of several trees have no one target to agree on, and a grid has no chains.
        if fitted.run.pooled_trees > 1 or not fitted.run.is_mcmc:
            table[["rhat", "ess_bulk", "ess_tail"]] = np.nan
        return table


@contextmanager
def _without_row_numbers(grid: ReferenceGrid) -> Iterator[None]:
    """The rows of a grid are not the user's, so their numbers would mislead."""
    try:
        yield
    except InputError as error:
        if not (in_a_row := re.fullmatch(r"Row \d+: (.*)", error.cause, re.DOTALL)):
            raise
        remedy = "Change the conditions" + (", or leave the group effects out." if grid.groups else ".")
        raise InputError(f"The rows to average over cannot be predicted. {in_a_row[1]}", remedy) from None


def _sums(prediction: Prediction, numbers: Ints, weights: Floats) -> Floats:
    """The weighted sum of each cell's rows, shaped (cell, draw, ...). The rows come cell by cell."""
    chains, length, _, *categories = prediction.shape
    sums, done = np.zeros((numbers[-1] + 1, chains * length, *categories)), 0
    for block in prediction.blocks():
        own = slice(done, done := done + len(block))
        for cell in np.unique(numbers[own]):
            first, last = numbers[own].searchsorted([cell, cell + 1])
            sums[cell] += np.tensordot(weights[own][first:last], block[first:last], 1)
    if np.isnan(sums).any():
        logging.getLogger("hyla").warning("Some averages are NaN: a parameter is out of its range there.")
    return sums


def averages(
    fitted: RegressionDraws, grid: ReferenceGrid, options: AveragingOptions, slope: str | None
) -> Averages:
    """The mean prediction in each cell of a grid, or its mean slope. Categories add a part to the labels."""
    cells, rows = grid.rows()
    kind, parameter = options.get("kind", "mean"), options.get("parameter")
    predict = partial(fitted.predict, kind=kind, groups=grid.groups, parameter=parameter, one_trial=True)
    with _without_row_numbers(grid):
        if slope is not None:
            conditional.require_predictors([slope], grid.columns)
            if not grid.has_slope(slope):
                raise InputError(f"{slope} has levels, and so no slope.", "Compare its levels by contrasts.")
            some = grid.differences(rows.head(_ROWS_TRIED), slope, _FINE_STEP)
            first, second = (predict(some, seed=seed).draws for seed in (1, 2))
            is_fixed = np.array_equal(first, second, equal_nan=True)
            rows = grid.differences(rows, slope, _FINE_STEP if is_fixed else _COARSE_STEP)
        rows = rows.sort_values(CELL, kind="stable", ignore_index=True)
        prediction = predict(rows)
        sums = _sums(prediction, rows[CELL].to_numpy(), rows[WEIGHT].to_numpy())
    if prediction.categories:
        categories = pd.DataFrame({"category": prediction.categories})
        cells, sums = cells.merge(categories, how="cross", suffixes=(" (given)", "")), np.moveaxis(sums, 2, 1)
    return Averages(cells, sums.reshape(len(cells), *prediction.shape[:2]))


def marginal_means(
    fitted: RegressionDraws, factor: Predictors, by: Predictors, options: AveragingOptions
) -> pd.DataFrame:
    check_options(options)
    fitted = fitted.of_response(options.get("resp"))
    grid = ReferenceGrid(fitted.regression, factor, by, options, over="grid")
    return averages(fitted, grid, options, slope=None).table(fitted, options)


def slopes(
    fitted: RegressionDraws, predictor: Predictors, by: Predictors, options: AveragingOptions
) -> pd.DataFrame:
    check_options(options)
    fitted = fitted.of_response(options.get("resp"))
    grid = ReferenceGrid(fitted.regression, None, by, options, over="data")
    known = conditional.predictors(fitted.regression)
    names = names_in(predictor, grid.columns) or [name for name in known if grid.has_slope(name)]
    if not names:
        raise InputError(
            "The model has no numeric predictor.", "Compare the levels of a factor by contrasts."
        )
    found = [averages(fitted, grid, options, name) for name in names]
    cells = pd.concat([each.cells for each in found], ignore_index=True)
    cells.insert(0, "slope", np.repeat(names, len(found[0].cells)), allow_duplicates=True)
    return Averages(cells, np.concatenate([each.draws for each in found])).table(fitted, options)
