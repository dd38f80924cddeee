"""The factors that a user declares, with their reference levels or their order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formats.cells import tidy
from hyla.formula.data.columns import as_factor, levels_meant
from hyla.formula.data.frame import Frame
from hyla.formula.data.sources import text_of
from hyla.formula.parsing.syntax import listed

Factors: TypeAlias = str | Iterable[str] | Mapping[str, str | float | Iterable[str | float] | None]


def with_levels(frame: Frame, name: str, levels: Sequence[Any], ordered: bool = False) -> Frame:
    """The column as a factor. Levels that are not named come after those that are, unless it is ordered."""
    factor = as_factor(frame.columns[name])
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
    factor = replace(factor.with_levels(named + others), ordered=ordered or (factor.ordered and not levels))
    return replace(frame, columns=frame.columns | {name: factor})


def declared_factors(factors: Factors | None, what: str) -> Mapping[str, Sequence[Any]]:
    """The levels that are named for each column, of which the first is the reference."""
    if factors is None or isinstance(factors, str):
        return {} if factors is None else {tidy(factors): ()}
    if not isinstance(factors, Mapping):
        return dict.fromkeys(map(tidy, factors), ())
    if any(isinstance(levels, set | frozenset) for levels in factors.values()):
        raise InputError(f"In {what}, a set has no order.", "Give the levels as a list.")
    given: Mapping[str, Any] = {tidy(name): () if own is None else own for name, own in factors.items()}
    return {name: [own] if np.ndim(own) == 0 else list(own) for name, own in given.items()}
