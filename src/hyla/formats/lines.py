"""A user's file as text, a line at a time, for files that are too large to hold."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hyla.core.errors import InputError
from hyla.formats.text import decoded, not_text, unreadable

LONGEST_LINE = 200_000_000
_HEAD_BYTES = 1 << 20
_BEYOND_ASCII = bytes(range(128, 256))


def read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise unreadable(path, error) from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines as `read_text` would give them, counted from 1. Only the last can lack its line feed."""
    head = read_head(path).rstrip(_BEYOND_ASCII)  # It may end inside a character.
    try:
        with path.open(encoding=decoded(head, path).encoding, errors="replace") as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    cause = f"The line has more than {LONGEST_LINE:,} characters."
                    remedy = "Check that this is a log, with a line for each draw."
                    raise InputError(cause, remedy, path, number)
                yield number, line if number > 1 else line.removeprefix("\ufeff")
    except OSError as error:
        raise unreadable(path, error) from None
    except UnicodeError:
        raise not_text(path) from None
