"""A user's file as text, a line at a time, for files that are too large to hold."""

from collections.abc import Iterator
from pathlib import Path

from hyla.formats.text import decoded, not_text, read_bytes, unreadable

_HEAD_BYTES = 1 << 20
_BEYOND_ASCII = bytes(range(128, 256))


def read_head(path: Path) -> bytes:
    return read_bytes(path, _HEAD_BYTES)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """As `read_text` gives them, counted from 1. Only the last can lack its line feed."""
    head = read_head(path).rstrip(_BEYOND_ASCII)  # it may end inside a character
    try:
        with path.open(encoding=decoded(head, path).encoding, errors="replace") as file:
            yield 1, file.readline().removeprefix("\ufeff")
            yield from enumerate(file, 2)
    except OSError as error:
        raise unreadable(path, error) from None
    except UnicodeError:
        raise not_text(path) from None
