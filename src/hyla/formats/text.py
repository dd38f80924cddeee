"""A user's file as text."""

from os import PathLike
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from hyla.core.errors import InputError


def unreadable(path: str | PathLike[str], error: OSError) -> InputError:
    cause = f"The file cannot be read ({error.strerror})."
    return InputError(cause, "Check its name, its folder and its permissions.", path)


def not_text(path: str | PathLike[str]) -> InputError:
    return InputError("The file is not text.", "Save it as plain text in UTF-8.", path)


def read_bytes(path: str | PathLike[str], most: int = -1) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise unreadable(path, error) from None


def decoded(data: bytes, path: str | PathLike[str]) -> CharsetMatch:
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if found is None:
        raise not_text(path)
    return found


def read_text(path: str | PathLike[str]) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with every line ending in a line feed."""
    return str(decoded(read_bytes(path), path)).replace("\r\n", "\n").replace("\r", "\n")
