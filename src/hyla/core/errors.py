"""Hyla's two errors: one for bad input, and one for a valid run that cannot go on."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from os import PathLike

from hyla.core.terminal import escaped

_LONGEST_TEXT = 3000


def _clipped(text: str) -> str:
    """Shorten a very long message. It may quote a user's word, which can be of any length."""
    return text if len(text) <= _LONGEST_TEXT else f"{text[:300]} [...] {text[-300:]}"


class InputError(ValueError):
    """A mistake in a user's file, data or options: where it is, its cause and its remedy.

    `cause` and `remedy` are whole sentences. `excerpt` shows the offending line.
    """

    def __init__(
        self,
        cause: str,
        remedy: str,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        excerpt: str | None = None,
    ) -> None:
        cause, remedy = _clipped(cause), _clipped(remedy)
        super().__init__(cause, remedy, file, line, excerpt)
        self.cause = cause
        self.remedy = remedy
        self.file = None if file is None else str(file)
        self.line = line
        self.excerpt = excerpt

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else None]))
        headline = f"{place}: {self.cause}" if place else self.cause
        return escaped("\n".join(filter(None, [headline, self.excerpt, self.remedy])))


class RunStopped(RuntimeError):
    """A full disk or a lost worker ended the run. It can be resumed from `folder`, if it has one."""

    def __init__(self, cause: str, folder: str | PathLike[str] | None = None) -> None:
        super().__init__(cause, folder)
        self.cause, self.folder = cause, folder

    def __str__(self) -> str:
        remedy = f"\nThe run is safe up to its last checkpoint. Go on with: hyla resume {self.folder}"
        return escaped(self.cause + remedy if self.folder else self.cause)


def suggest(name: str, choices: Iterable[str], otherwise: str) -> str:
    """A remedy for an unknown name: the nearest choice if one is near, else `otherwise`."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7)
    return f"Did you mean '{by_folded[near[0]]}'?" if near else otherwise


def check_probability(prob: object) -> None:
    if isinstance(prob, bool) or not (isinstance(prob, Real) and 0 < float(prob) <= 1):
        shown = prob if isinstance(prob, Real) else repr(prob)
        raise InputError(f"An interval cannot hold a probability of {shown}.", "Give a share, such as 0.95.")
