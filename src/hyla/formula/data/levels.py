"""The factors that a user declares, with their reference levels or their order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Factor, levels_meant
from hyla.formula.data.frame import Frame
from hyla.formula.data.sources import text_of
from hyla.formula.parsing.syntax import listed


def with_levels(frame: Frame, name: str, levels: Sequence[Any], ordered: bool = False) -> Frame:
    """The column as a factor. Levels that are not named come after those that are, unless it is ordered."""
    column = frame.columns[name]
    factor = column if isinstance(column, Factor) else Factor.of_numbers(column)
    named = levels_meant((" ".join((text_of(level) or "").split()) for level in levels), factor.levels)
    others = [level for level in factor.used if level not in named]
    if len(set(named)) < len(named):
        raise InputError(f"A level of '{name}' is named twice.", "Name each once.")
    if others and ordered:
        row = int(np.argmax(factor.codes == factor.levels.index(others[0])))
        cause = f"In the column '{name}', '{others[0]}' is not in the order given."
        raise frame.error(row, cause, suggest(others[0], named, "Add it to the order."))
    for level in named if others else ():
        if level not in factor.used:
            remedy = suggest(level, others, f"Its levels are: {listed(factor.used)}.")
            raise InputError(f"The column '{name}' has no level '{level}'.", remedy, frame.file)
    relevelled = replace(
        factor.with_levels(named + others), ordered=ordered or (factor.ordered and not levels)
    )
    return replace(frame, columns=frame.columns | {name: relevelled})


def declared_factors(factors: Any, what: str) -> Mapping[str, Sequence[Any]]:
    """A list of columns, or a mapping from each to its levels, first the reference."""
    if factors is None or isinstance(factors, str):
        return {} if factors is None else {factors: ()}
    if not isinstance(factors, Mapping):
        return dict.fromkeys(factors, ())
    if any(isinstance(levels, set | frozenset) for levels in factors.values()):
        raise InputError(f"In {what}, a set has no order.", "Give the levels as a list.")
    return {
        name: () if levels is None else [levels] if np.ndim(levels) == 0 else list(levels)
        for name, levels in factors.items()
    }
