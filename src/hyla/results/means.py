"""Averages of a regression's predictions: marginal means and slopes."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.prediction import conditional
from hyla.posterior.estimates import from_draws
from hyla.results.averaging import AveragingOptions, Predictors, check_options
from hyla.results.reference_grid import CELL, WEIGHT, ReferenceGrid, names_in
from hyla.results.regression_draws import RegressionDraws
from hyla.results.tables import row_of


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


def averages(
    fitted: RegressionDraws, grid: ReferenceGrid, options: AveragingOptions, slope: str | None
) -> Averages:
    """The mean prediction in each cell of a grid, or its mean slope. Categories add a part to the labels."""
    cells, rows = grid.rows()
    if slope is not None:
        conditional.require_predictors([slope], grid.columns)
        if not grid.has_slope(slope):
            raise InputError(f"{slope} has levels, and so no slope.", "Compare its levels by contrasts.")
        rows = grid.differences(rows, slope)
    rows = rows.sort_values(CELL, kind="stable", ignore_index=True)
    kind, parameter = options.get("kind", "mean"), options.get("parameter")
    prediction = fitted.predict(rows, kind, grid.groups, parameter, one_trial=True)
    numbers, weights, done = rows[CELL].to_numpy(), rows[WEIGHT].to_numpy(), 0
    chains, length, _, *categories = prediction.shape
    sums = np.zeros((len(cells), chains * length, *categories))
    for block in prediction.blocks():
        own = slice(done, done := done + len(block))
        for cell in np.unique(numbers[own]):
            first, last = numbers[own].searchsorted([cell, cell + 1])
            sums[cell] += np.tensordot(weights[own][first:last], block[first:last], 1)
    if np.isnan(sums).any():
        logging.getLogger("hyla").warning("Some averages are NaN: a parameter is out of its range there.")
    if categories:
        cells = cells.merge(
            pd.DataFrame({"category": prediction.categories}), how="cross", suffixes=(" (given)", "")
        )
        sums = np.moveaxis(sums, 2, 1)
    return Averages(cells, sums.reshape(len(cells), chains, length))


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
