"""The quantities that a user asks for by name."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from hyla.core.errors import InputError, suggest
from hyla.posterior.run import Run

Names: TypeAlias = str | Sequence[str] | None
_Value = TypeVar("_Value")


def one_or_several(given: object) -> list[Any]:
    """A list of what was given. Text counts as one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _fits(pattern: str, name: str) -> bool:
    """Only * is special, since brackets belong to names. Taking each part at its first place cannot fail."""
    first, *parts, last = pattern.split("*")
    end = len(first)
    for part in parts:
        if (start := name.find(part, end)) < 0:
            return False
        end = start + len(part)
    return name.startswith(first) and name.endswith(last) and end <= len(name) - len(last)


def matching(run: Run, known: Collection[str], wanted: str | Sequence[str]) -> list[str]:
    """The known columns that these variables, elements or patterns name, each once and in the order asked."""
    elements = {each.name: [c for c in each.column_names() if c in known] for each in run.variables}
    elements = {name: own for name, own in elements.items() if own} | {name: [name] for name in known}
    found: list[str] = []
    for name in map(str, one_or_several(wanted)):
        own = elements.get(name) or elements.get(re.sub(r"\s", "", name))
        if not own and "*" in name:
            own = [column for each, columns in elements.items() if _fits(name, each) for column in columns]
        if not own:
            near = f"b_{name}" if f"b_{name}" in elements else name
            remedy = suggest(near, elements, "See the summary for the names.")
            raise InputError(f"The run has no '{name}'.", remedy)
        found += sorted(set(own), key=lambda column: run.columns.get(column, 0))
    if not found:
        raise InputError("No name is given.", "Name a variable, or leave the names out.")
    return list(dict.fromkeys(found))


def selected(run: Run, by_column: Mapping[str, _Value], wanted: Names) -> Mapping[str, _Value]:
    """The entries that are wanted; by default, those that were monitored, or else all."""
    wanted = (run.origin.monitored or None) if wanted is None else wanted
    if wanted is None:
        return by_column
    return {name: by_column[name] for name in matching(run, by_column, wanted)}
