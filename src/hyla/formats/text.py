"""A user's file as text."""

import io
import os
from os import PathLike
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from hyla.core.errors import InputError

# Of a file that is held whole. Logs are read a line at a time, and have no such limit.
MOST_BYTES = 2 * 10**9
_PIECE_BYTES = 1 << 20


def unreadable(path: str | PathLike[str], error: OSError) -> InputError:
    cause = f"The file cannot be read ({error.strerror})."
    return InputError(cause, "Check its name, its folder and its permissions.", path)


def not_text(path: str | PathLike[str]) -> InputError:
    return InputError("The file is not text.", "Save it as plain text in UTF-8.", path)


def read_bytes(path: str | PathLike[str], most: int = MOST_BYTES) -> bytes:
    data = io.BytesIO()
    try:
        with Path(path).open("rb") as file:
            # A pipe or a device does not tell its size, and may never end.
            size = os.fstat(file.fileno()).st_size
            while size <= most and data.write(file.read(_PIECE_BYTES)):
                size = data.tell()
    except OSError as error:
        raise unreadable(path, error) from None
    if size > most:
        cause = f"The file is larger than {most // 10**6:,} MB, the most that Hyla reads of its kind."
        raise InputError(cause, "Check that it is the right file, and leave out what is not needed.", path)
    return data.getvalue()


def decoded(data: bytes, path: str | PathLike[str]) -> CharsetMatch:
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if found is None:
        raise not_text(path)
    return found


def read_text(path: str | PathLike[str], most: int = MOST_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with every line ending in a line feed."""
    return str(decoded(read_bytes(path, most), path)).replace("\r\n", "\n").replace("\r", "\n")
