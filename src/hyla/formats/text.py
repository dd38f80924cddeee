"""A user's file as text."""

from os import PathLike
from pathlib import Path

from charset_normalizer import from_bytes

from hyla.core.errors import InputError


def read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        cause = f"The file cannot be read ({error.strerror})."
        raise InputError(cause, "Check its name, its folder and its permissions.", path) from None


def read_text(path: str | PathLike[str]) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with every line ending in a line feed."""
    decoded = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None:
        raise InputError("The file is not text.", "Save it as plain text in UTF-8.", path)
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")
