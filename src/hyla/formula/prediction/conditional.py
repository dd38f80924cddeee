"""Rows on which one or two predictors vary and the rest are typical: for conditional effects."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Factor
from hyla.formula.parsing.syntax import Name, listed, walk
from hyla.formula.regression import Regression

_POINTS = 100  # This is brms's resolution of a curve.


def predictors(regression: Regression) -> list[str]:
    return regression.outline.columns(response=False, conditions=False, groups=False)


def _values(regression: Regression, name: str) -> tuple[list[Any], list[Any], Any]:
    """A predictor's values as in brms: along an axis, on separate lines, and held while others vary."""
    column = regression.scope.frame.columns[name][regression.scope.rows]
    if isinstance(column, Factor):
        return column.used, column.used, column.used[0]
    if name in regression.outline.stepped:
        steps = np.unique(column).tolist()
        if name not in regression.outline.ranked:
            return steps, steps, steps[0]
        # Fractions are steps only through an expression, such as mo(2 * x), which a rounded one may not suit.
        if (column % 1).any():
            return steps, steps, float(np.quantile(column, 0.5, method="lower"))
        return steps, steps, float(np.rint(np.median(column)))
    middle, spread = float(column.mean()), float(column.std(ddof=1))
    axis = np.linspace(column.min(), column.max(), _POINTS).tolist()
    return axis, [middle - spread, middle, middle + spread], middle


def varying(
    regression: Regression, effect: str, conditions: Mapping[str, Any]
) -> tuple[list[str], dict[str, list[Any]]]:
    """The columns that vary, and the table. `effect` is "x" or "x:z"; a condition may list several values."""
    known, needed = predictors(regression), regression.outline.columns(response=False, groups=False)
    names = [effect] if effect in known else [part.strip() for part in effect.split(":", 1)]
    for name in (set(names) - set(known)) | (conditions.keys() - needed):
        remedy = suggest(name, known, f"They are: {listed(known) or 'none'}.")
        raise InputError(f"'{name}' is not a predictor.", remedy)
    axes = {name: _values(regression, name)[place] for place, name in enumerate(names)}
    axes |= {name: np.atleast_1d(values).tolist() for name, values in conditions.items()}
    held = {name: _values(regression, name)[2] for name in needed}
    if trials := regression.specification.additions.get("trials"):  # Any whole number will do.
        held |= {each.text: 1 for each in walk(trials) if isinstance(each, Name) and each.text not in known}
    combinations = product(*reversed(axes.values()))  # The first axis changes fastest.
    rows = [held | dict(zip(reversed(axes), values, strict=True)) for values in combinations]
    along = [name for name, values in axes.items() if name in names or len(values) > 1]
    return along, {name: [row[name] for row in rows] for name in needed}
