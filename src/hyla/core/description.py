"""What a model says of itself: the lines that are printed, and the sentences of a paper's methods."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self


class Reference(NamedTuple):
    """A published source. In a sentence it stands as its `key`, such as "Yang 1994"."""

    key: str
    text: str

    def __str__(self) -> str:
        return self.key


class Entry(NamedTuple):
    """One fact about a model. Several `items` are printed under the title, on a line each."""

    title: str
    text: str = ""
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Description:
    """A paragraph of methods has the `action`, "with Hyla" and any `manner`, and then the `sentences`."""

    entries: Sequence[Entry]
    action: str
    sentences: Sequence[str] = ()
    references: Sequence[Reference] = ()
    manner: str = ""
    is_aligned: bool = False

    def followed_by(self, entries: Iterable[Entry]) -> Self:
        return replace(self, entries=[*self.entries, *entries])

    def __str__(self) -> str:
        width = max(len(each.title) for each in self.entries) + 1 if self.is_aligned else 0
        lines = []
        for title, text, items in self.entries:
            if items:
                lines += ["", f"{title}:", *(f"  {item}" for item in items)]
            else:
                lines.append(f"{title + ':':{width}} {text}" if title else text)
        return "\n".join(lines)
