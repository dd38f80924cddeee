"""A user's file as text."""

import io
import logging
import os
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from hyla.core.errors import InputError

# This limits a file that is held whole. Logs are read a line at a time, and have no such limit.
MOST_BYTES = 2 * 10**9
_PIECE_BYTES = 1 << 20

# The library logs that it replaced characters. Hyla refuses such a file, with a message of its own.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class Decoded(NamedTuple):
    text: str
    encoding: str


def unreadable(path: str | PathLike[str], error: OSError) -> InputError:
    cause = f"The file cannot be read ({error.strerror})."
    return InputError(cause, "Check its name, its folder and its permissions.", path)


def not_text(path: str | PathLike[str]) -> InputError:
    cause = "The file is not text in UTF-8, UTF-16 or Windows-1252."
    return InputError(cause, "Save it as plain text in UTF-8.", path)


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


def decoded(data: bytes, path: str | PathLike[str]) -> Decoded:
    """The text, by its byte-order mark; or else as UTF-8 if that is valid; or else as Windows-1252."""
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = found.unicode_markup or "", found.original_encoding or ""
    # Any other encoding is the guess of a detector that happens to be installed.
    if text and (found.contains_replacement_characters or not encoding.startswith(("utf-", "windows-1252"))):
        raise not_text(path)
    return Decoded(text, encoding)


def read_text(path: str | PathLike[str], most: int = MOST_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with every line ending in a line feed."""
    return decoded(read_bytes(path, most), path).text.replace("\r\n", "\n").replace("\r", "\n")
