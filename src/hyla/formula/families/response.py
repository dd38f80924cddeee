"""What is known of each row: before its response is seen, and after."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.columns import as_factor
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Call, Node

LEFT, EXACT, RIGHT, INTERVAL = -1, 0, 1, 2  # These are brms's codes of censoring.
_CENSORING = {"left": LEFT, "none": EXACT, "right": RIGHT, "interval": INTERVAL}
MOST_CATEGORIES = 100  # A response with more is probably a measurement or a label, given by mistake.
_LARGEST_COUNT = 2**31 - 1  # This is Stan's largest integer.


@dataclass(frozen=True)
class _ByRow:
    def column(self, rows: slice) -> Self:
        """Some rows, shaped to broadcast over draws."""
        arrays = {name: array[rows, None] for name, array in vars(self).items() if array is not None}
        return replace(self, **arrays)


@dataclass(frozen=True)
class Conditions(_ByRow):
    """What is known of a row before its response is."""

    trials: Floats | None = None
    se: Floats | None = None
    # The response was recorded only if above < y <= up_to. A limit that cuts nothing off is infinite.
    above: Floats | None = None
    up_to: Floats | None = None


@dataclass(frozen=True)
class Observations(_ByRow):
    y: Floats  # A category is its number, counted from the family's `first_code`.
    censoring: Floats | None = None
    y2: Floats | None = None  # This is the end of a censoring interval.
    weights: Floats | None = None


def counts(scope: Scope, node: Node, remedy: str) -> Floats:
    values = scope.numbers(node)
    is_count = (values >= 0) & (values % 1 == 0) & (values <= _LARGEST_COUNT)
    scope.require(is_count, lambda row: f"{node} is {values[row]:g}, which is not a count.", remedy)
    return values


def read_censoring(scope: Scope, call: Call, y: Floats) -> tuple[Floats, Floats]:
    """Each row's code, and the end of its interval."""
    bound = call.bind("x", "y2")
    given = as_factor(scope.column(bound["x"]))
    meanings = _CENSORING | {"false": EXACT, "true": RIGHT} | {str(k): k for k in _CENSORING.values()}
    codes = np.array([meanings.get(level.lower(), np.nan) for level in given.levels])[given.codes]
    scope.require(
        ~np.isnan(codes),
        lambda row: f"'{given.levels[given.codes[row]]}' does not say how a row is censored.",
        "Use 0 or none, 1 or right, -1 or left, and 2 or interval.",
    )
    ends = scope.unchecked(bound["y2"]) if "y2" in bound else np.full(len(y), np.nan)
    scope.require(
        (codes != INTERVAL) | (ends > y),
        lambda row: f"The interval that starts at {y[row]:g} needs a greater end.",
        "Give it as the second argument: cens(kind, end).",
    )
    return np.where((codes == INTERVAL) & np.isinf(ends), RIGHT, codes), np.where(codes == INTERVAL, ends, y)
