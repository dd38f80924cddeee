"""The iterations of the loops around a relation, as a table with a column for each counter."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np

from hyla.compiler.columns import groups_of
from hyla.core.arrays import Bools, Ints
from hyla.jags.syntax.tree import Expression

_Result = TypeVar("_Result")


class Ragged(Exception):
    """The rows cannot be evaluated together, as when their vectors differ in length. Equal keys can."""

    def __init__(self, keys: Ints) -> None:
        self.keys = keys


class NotYet(Exception):
    """An expression waits for the size of an array, or for an element that must be a constant."""

    def __init__(self, expression: Expression, awaited: str | int) -> None:
        self.expression, self.awaited = expression, awaited


@dataclass(frozen=True)
class Rows:
    """The counters are nodes, which are constants."""

    count: int = 1
    counters: dict[str, Ints] = field(default_factory=dict)

    def __getitem__(self, which: Ints | Bools) -> Self:
        counters = {name: values[which] for name, values in self.counters.items()}
        return type(self)(int(which.sum()) if which.dtype == bool else len(which), counters)

    def distinct(self, names: Collection[str]) -> tuple[Self, Ints]:
        """A row for each combination of the counters that are named, and which one stands for each row."""
        groups = groups_of((values for name, values in self.counters.items() if name in names), self.count)
        return self[np.unique(groups, return_index=True)[1]], groups


def in_parts(rows: Rows, function: Callable[[Rows], _Result]) -> Iterator[tuple[Ints, _Result]]:
    """The function of parts of the rows that are not ragged, each after the numbers of its rows."""
    pending = [np.arange(rows.count)] if rows.count else []
    while pending:
        numbers = pending.pop()
        try:
            result = function(rows[numbers])
        except Ragged as ragged:
            order = ragged.keys.argsort(kind="stable")
            pending += np.split(numbers[order], np.flatnonzero(np.diff(ragged.keys[order])) + 1)[::-1]
        else:
            yield numbers, result


def require_alike(keys: Ints | None) -> None:
    if keys is not None and (keys != keys[0]).any():
        raise Ragged(keys)
