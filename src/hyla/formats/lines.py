"""A user's file as text, a line at a time, for files that are too large to hold."""

from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from hyla.core.errors import InputError

_HEAD_BYTES = 1 << 20
_BEYOND_ASCII = bytes(range(128, 256))


def _unreadable(path: Path, error: OSError) -> InputError:
    cause = f"The file cannot be read ({error.strerror})."
    return InputError(cause, "Check its name, its folder and its permissions.", path)


def read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise _unreadable(path, error) from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """As `read_text` gives them, counted from 1. Only the last can lack its line feed."""
    head = read_head(path).rstrip(_BEYOND_ASCII)  # it may end inside a character
    decoded = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None:
        raise InputError("The file is not text.", "Save it as plain text in UTF-8.", path)
    try:
        with path.open(encoding=decoded.encoding, errors="replace") as file:
            yield 1, file.readline().removeprefix("\ufeff")
            yield from enumerate(file, 2)
    except OSError as error:
        raise _unreadable(path, error) from None
    except UnicodeError:
        raise InputError("The file is not text.", "Save it as plain text in UTF-8.", path) from None
