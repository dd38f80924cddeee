"""Rows on which one or two predictors vary and the rest are typical: for conditional effects."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Column, Factor, is_missing, levels_meant
from hyla.formula.data.sources import text_of
from hyla.formula.parsing.syntax import Name, listed, walk
from hyla.formula.regression import Regression

_POINTS = 100  # This is brms's resolution of a curve.
_MOST_LINES = 4  # A number that has no more values than this gets a line for each.


def predictors(regression: Regression) -> list[str]:
    return regression.outline.columns(response=False, conditions=False, groups=False)


def require_predictors(names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            remedy = suggest(str(name), known, f"They are: {listed(known) or 'none'}.")
            raise InputError(f"'{name}' is not a predictor.", remedy)


def column_of(regression: Regression, name: str) -> Column:
    """The values that the rows of the fit have. Those that the model imputes are left out."""
    column = regression.scope.frame.columns[name][regression.scope.rows]
    return column[np.flatnonzero(~is_missing(column))]


def is_stepped(regression: Regression, name: str) -> bool:
    """Whether it has nothing between its values, as a factor has, or a column of 0 and 1."""
    column = column_of(regression, name)
    return isinstance(column, Factor) or name in regression.outline.stepped or len(np.unique(column)) <= 2


def values_of(regression: Regression, name: str) -> tuple[list[Any], list[Any], Any]:
    """A predictor's values as in brms: along an axis, on separate lines, and held while others vary."""
    column = column_of(regression, name)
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
    distinct = np.unique(column).tolist()
    axis = np.linspace(column.min(), column.max(), _POINTS).tolist()
    apart = distinct if len(distinct) <= _MOST_LINES else [middle - spread, middle, middle + spread]
    return distinct if is_stepped(regression, name) else axis, apart, middle


def given_values(regression: Regression, name: str, given: object) -> list[Any]:
    """One value or several for a predictor, as its own levels or as numbers."""
    if not (values := np.atleast_1d(np.array(given, object)).tolist()):
        raise InputError(f"The condition on {name} has no value.", "Give one, or several.")
    if isinstance(column := column_of(regression, name), Factor):
        texts = [text_of(each) or "" for each in values]
        levels = levels_meant(map(str.upper, texts) if column.is_truth else texts, column.used)
        for level in (
            each for each in levels if each not in column.used and name not in regression.outline.groups
        ):
            remedy = suggest(level, column.used, f"Its levels are: {listed(column.used)}.")
            raise InputError(f"The fit knows no level '{level}' of {name}.", remedy)
        return list(dict.fromkeys(levels))
    with suppress(TypeError, ValueError):
        if np.isfinite(numbers := np.array(values, float)).all():
            return list(dict.fromkeys(numbers.tolist()))
    raise InputError(
        f"{name} takes numbers, and cannot be {listed(list(map(str, values)))}.", "Correct the condition."
    )


def held(regression: Regression) -> dict[str, Any]:
    """The typical value of each column that a prediction without group effects needs."""
    needed, known = regression.outline.columns(response=False, groups=False), predictors(regression)
    found = {name: values_of(regression, name)[2] for name in needed}
    if trials := regression.specification.additions.get("trials"):  # Any whole number will do.
        found |= {
            each.text: 1
            for each in walk(trials)
            if isinstance(each, Name) and each.text in {*needed} - {*known}
        }
    return found


def varying(
    regression: Regression, effect: str, conditions: Mapping[str, Any]
) -> tuple[list[str], dict[str, list[Any]]]:
    """The columns that vary, and the table. `effect` is "x" or "x:z"; a condition may list several values."""
    known, typical = predictors(regression), held(regression)
    names = [effect] if effect in known else [part.strip() for part in effect.split(":", 1)]
    require_predictors(names, known)
    require_predictors(conditions, list(typical))
    axes = {name: values_of(regression, name)[place] for place, name in enumerate(names)}
    axes |= {name: given_values(regression, name, values) for name, values in conditions.items()}
    combinations = product(*reversed(axes.values()))  # The first axis changes fastest.
    rows = [typical | dict(zip(reversed(axes), values, strict=True)) for values in combinations]
    along = [name for name, values in axes.items() if name in names or len(values) > 1]
    return along, {name: [row[name] for row in rows] for name in typical}
