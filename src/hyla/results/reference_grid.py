"""The rows over which a regression's predictions are averaged, and the cell that each row counts in."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor, label
from hyla.formula.data.sources import text_of
from hyla.formula.prediction import conditional
from hyla.formula.prediction.group_choice import Groups, columns_for, columns_of_group, included_effects
from hyla.formula.regression import Regression
from hyla.posterior.presentation import figure
from hyla.posterior.selection import one_or_several
from hyla.results.averaging import AveragingOptions, Predictors

# No heading of a table holds a tab, so these cannot be the names of predictors.
CELL, WEIGHT = "\tcell", "\tweight"
_MOST_ROWS = 2_000_000


def names_in(predictors: Predictors, known: Sequence[str]) -> list[str]:
    """The predictors as a list. Several may be joined as in a formula: "f:g"."""
    texts = [] if predictors is None else one_or_several(predictors)
    parts = ([text] if text in known else str(text).replace("*", ":").split(":") for text in texts)
    names = [name.strip() for part in parts for name in part]
    conditional.require_predictors(names, known)
    return names


def _require_size(rows: int) -> None:
    if rows > _MOST_ROWS:
        cause = f"The average would be over {rows:,} combinations of the predictors."
        raise InputError(cause, "Fix some of them by conditions, or change the option over.")


class ReferenceGrid:
    """A cell is one combination of the `focal` predictors and those in `by`. The first changes fastest."""

    def __init__(
        self, regression: Regression, focal: Predictors, by: Predictors, options: AveragingOptions, over: str
    ) -> None:
        self._regression, self._over = regression, options.get("over") or over
        self._predictors = known = regression.outline.columns(response=False, conditions=False)
        self.focal, self.by = names_in(focal, known), names_in(by, known)
        named = [*self.focal, *self.by]
        if len(set(named)) < len(named):
            raise InputError("A predictor is named twice.", "Name each once, as the factor or in by.")
        groups = options.get("groups")
        whole = [
            group for group in regression.blocks.by_group if columns_of_group(regression, group) <= {*named}
        ]
        self.groups: Groups = whole if groups is None else groups
        self.columns = columns_for(regression, included_effects(regression, self.groups), response=False)
        conditions = options.get("conditions") or {}
        for name in (*named, *conditions):
            if name in known and name not in self.columns:
                cause = f"{name} matters only through group effects that are left out."
                raise InputError(cause, "Include them, by the option groups.")
        conditional.require_predictors(conditions, self.columns)
        self._conditions = {
            name: conditional.given_values(regression, name, values) for name, values in conditions.items()
        }

    def _column(self, name: str) -> Any:
        scope = self._regression.scope
        return scope.frame.columns[name][scope.rows]

    def has_slope(self, name: str) -> bool:
        outline = self._regression.outline
        return not (
            isinstance(self._column(name), Factor) or name in outline.stepped or name in outline.labels
        )

    def _levels(self, name: str) -> list[Any] | None:
        """The values of a predictor that counts as a factor. As in emmeans, so does one with two values."""
        if isinstance(column := self._column(name), Factor):
            return column.used
        if self.has_slope(name) and not conditional.is_stepped(self._regression, name):
            return None
        return np.unique(np.asarray(conditional.column_of(self._regression, name))).tolist()

    def _values(self, name: str) -> list[Any]:
        if name in self._conditions:
            return self._conditions[name]
        if name not in self._predictors:  # It is a number of trials, a standard error or a limit.
            return [conditional.held(self._regression)[name]]
        _, apart, typical = conditional.values_of(self._regression, name)
        if (levels := self._levels(name)) or name not in (*self.focal, *self.by):
            return levels or [typical]
        if len(np.unique(self._column(name))) == len(apart):
            return apart
        # These label the rows of a table, so they keep only the digits that their spread gives a meaning.
        return [float(figure(value, apart[1] - apart[0])) + 0.0 for value in apart]

    def _population(self, names: Sequence[str]) -> pd.DataFrame:
        """The combinations of these predictors, each with its weight."""
        crossed = [name for name in names if self._over == "grid" or name in self._conditions]
        table = pd.DataFrame({WEIGHT: [1.0]})
        if observed := {name: self._column(name) for name in names if name not in crossed}:
            data = pd.DataFrame(
                {n: own.labels() if isinstance(own, Factor) else own for n, own in observed.items()}
            )
            table = data.value_counts(sort=False).rename(WEIGHT).reset_index()
        values = {name: self._values(name) for name in crossed}
        _require_size(len(table) * math.prod(map(len, values.values())))
        for name, own in values.items():
            table = table.merge(pd.DataFrame({name: own}), how="cross")
        return table

    def rows(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The cells, and the rows to predict. Those have a CELL, and a WEIGHT that adds up to 1 in each.

        Over the data, a level of `by` has only its own rows, but every row is given each focal value.
        """
        named = [*self.focal, *self.by]
        values = [self._values(name) for name in reversed(named)]
        _require_size(math.prod(map(len, values)))
        cells = pd.DataFrame([cell[::-1] for cell in product(*values)], columns=named)
        subsets = [
            n for n in self.by if self._over == "data" and n not in self._conditions and self._levels(n)
        ]
        population = self._population([name for name in self.columns if name in subsets or name not in named])
        if subsets:
            cells = cells.merge(population[subsets].drop_duplicates())
        _require_size(
            len(population) * len(cells.drop(columns=subsets).drop_duplicates() if subsets else cells)
        )
        numbered = cells.assign(**{CELL: range(len(cells))})
        rows = numbered.merge(population, on=subsets) if subsets else numbered.merge(population, how="cross")
        rows[WEIGHT] = rows[WEIGHT] / rows.groupby(CELL)[WEIGHT].transform("sum")
        labels = self._regression.outline.labels
        return cells.assign(**{n: cells[n].map(text_of if n in labels else _shown) for n in named}), rows

    def differences(self, rows: pd.DataFrame, name: str, share: float) -> pd.DataFrame:
        """Rows whose weighted sum is the average slope in a predictor, by steps of this share of its SD."""
        column, values = np.asarray(conditional.column_of(self._regression, name)), rows[name].to_numpy(float)
        step = share * (column.std() or 1)
        # A step must not leave the range of the data, where a root or a logarithm may have no value.
        lower = np.maximum(values - step, np.where(values >= column.min(), column.min(), -np.inf))
        upper = np.minimum(values + step, np.where(values <= column.max(), column.max(), np.inf))
        weights = rows[WEIGHT] / (upper - lower)
        return pd.concat(
            [rows.assign(**{name: lower, WEIGHT: -weights}), rows.assign(**{name: upper, WEIGHT: weights})]
        )


def _shown(value: object) -> object:
    """A whole number is shown as one."""
    return round(value) if isinstance(value, float) and label(value).lstrip("-").isdecimal() else value
