"""A regression's conditional effects, with the data that lie behind each curve."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.formula.families.base import EXACT
from hyla.formula.prediction import conditional
from hyla.report import effects
from hyla.report.chart import Chart
from hyla.report.checks import EffectRequest
from hyla.report.effects import Line, Seen
from hyla.results.observed.formula import FormulaRows
from hyla.results.prediction import FIGURES, figures

_BAND = [FIGURES.index(each) for each in ("median", "eti_lower", "eti_upper")]


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.4g}" if value % 1 else f"{value:.0f}"


class Effect:
    """The predictions along one predictor. Each combination of the others that vary is a condition."""

    def __init__(self, rows: FormulaRows, name: str, request: EffectRequest) -> None:
        self._rows, self._name, self._request = rows, name, request
        self._regression = rows.fitted.regression
        (self._x, *others), table = conditional.varying(self._regression, name, request.conditions or {})
        prediction = rows.fitted.predict(table, request.kind, False, request.parameter, None, one_trial=True)
        if prediction.categories and len(prediction.shape) == 3:
            raise InputError("Drawn categories have no curve.", 'Use kind="mean".')
        self._categories = prediction.categories
        keys = [tuple((other, table[other][row]) for other in others) for row in range(len(table[self._x]))]
        self._conditions = [dict(key) for key in dict.fromkeys(keys)]
        self._fixed = {
            name: table[name][0] for name in request.conditions or () if name not in (self._x, *others)
        }
        self._along = table[self._x][: len(keys) // len(self._conditions)]
        self._is_curve = not conditional.is_stepped(self._regression, self._x)
        draws = prediction.draws.reshape(math.prod(prediction.shape[:2]), -1).T
        bands = figures(draws, request.prob)[:, _BAND]
        # They are shaped (condition, category, figure, point).
        self._bands = np.moveaxis(
            bands.reshape(len(self._conditions), len(self._along), -1, len(_BAND)), 1, 3
        )

    def _places(self, name: str, values: Sequence[Any]) -> Floats:
        """For each row of the data, the position of its value among these; NaN if it is none of them."""
        column, place = self._rows.columns[name], {value: number for number, value in enumerate(values)}
        own = column.labels() if isinstance(column, Factor) else column.tolist()
        return np.array([place.get(value, np.nan) for value in own])

    def _has(self, condition: Mapping[str, Any]) -> NDArray[np.bool_]:
        """Which rows of the data have these levels. A number that is held has no rows of its own."""
        held = {**self._fixed, **condition}
        levels = (name for name in held if conditional.is_stepped(self._regression, name))
        return np.all(
            [np.ones(self._rows.size, bool), *(self._places(n, [held[n]]) == 0 for n in levels)], axis=0
        )

    @property
    def _has_points(self) -> bool:
        """The data are not drawn if they are censored, or on another scale than the curve."""
        request, censoring = self._request, self._regression.observations.censoring
        is_exact = censoring is None or bool((censoring == EXACT).all())
        return request.points and request.kind != "linear" and not request.parameter and is_exact

    def _seen(self, condition: Mapping[str, Any], category: int | None) -> Seen | None:
        """The rows of the data that have a condition. Categories, and a response of 0 or 1, give shares."""
        if not self._has_points:
            return None
        family, y = self._regression.family, self._regression.observations.y
        x = np.asarray(self._rows.columns[self._x]) if self._is_curve else self._places(self._x, self._along)
        if category is not None:
            y = y[:, category] if family.has_columns else 1.0 * (y == category + family.first_code)
        if (trials := self._regression.conditions.trials) is not None:
            y = y / np.where(trials > 0, trials, np.nan)
        if not (own := self._has(condition) & ~np.isnan(x + y)).any():
            return None
        return effects.shares(Seen(x[own], y[own])) if family.levels else Seen(x[own], y[own])

    def _chart(self, title: str, lines: Sequence[Line], others: Seen | None, colours: Sequence[int]) -> Chart:
        shown = self._request.parameter or self._rows.name
        if self._request.kind == "linear":
            shown = f"{shown}, on the link's scale"
        elif self._categories:
            shown = f"P({shown})"
        elif (levels := self._regression.family.levels) and not self._request.parameter:
            shown = f"P({shown} = {levels[1]})"
        along = np.array(self._along, float) if self._is_curve else list(map(_text, self._along))
        return effects.effect(title, self._x, shown, along, lines, others, colours)

    def charts(self) -> list[Chart]:
        """Conditions are lines of one chart. But categories are lines too, so then each has a chart."""
        labels = [
            ", ".join(f"{name} {_text(value)}" for name, value in each.items()) for each in self._conditions
        ]
        parts = list(zip(labels, self._conditions, self._bands, strict=True))
        if self._categories:
            return [
                self._chart(
                    ", ".join(filter(None, [self._x if label else self._name, label])),
                    [
                        Line(name, bands[k], self._seen(condition, k))
                        for k, name in enumerate(self._categories)
                    ],
                    None,
                    effects.ramp(len(self._categories)),
                )
                for label, condition, bands in parts
            ]
        has_own_rows = all(conditional.is_stepped(self._regression, name) for name in self._conditions[0])
        has_own_rows &= len(parts) > 1
        lines = [
            Line(label, bands[0], self._seen(own, None) if has_own_rows else None)
            for label, own, bands in parts
        ]
        return [
            self._chart(self._name, lines, None if has_own_rows else self._seen({}, None), range(len(lines)))
        ]
