"""Text on its way to a terminal or a pipe."""

import errno
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

# A terminal obeys control characters, and the characters that reverse the direction of the text.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_IN_TEXT, _IN_A_CELL = re.compile(f"[{_CONTROLS}]"), re.compile(f"[{_CONTROLS}\t\n]")
# Windows reports a closed pipe as an invalid argument.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)


def _escape(control: re.Match[str]) -> str:
    return control[0].encode("unicode_escape").decode()


def escaped(text: str) -> str:
    """The text with each control character written as a Python escape. Tabs and line feeds stay."""
    return _IN_TEXT.sub(_escape, text)


def escaped_cell(text: str) -> str:
    """The escaped text of a table's cell, where a tab or a line feed would also break the layout."""
    return _IN_A_CELL.sub(_escape, text)


@contextmanager
def ignoring_closed_pipe(stream: TextIO) -> Iterator[None]:
    """If the reader has gone, as `head` does, the work goes on and the rest of the stream is dropped."""
    try:
        yield
    except OSError as error:
        if error.errno not in _CLOSED_PIPE:
            raise
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, stream.fileno())
        os.close(nowhere)


def _escape_note(record: logging.LogRecord) -> bool:
    record.msg, record.args = escaped(record.getMessage()), ()
    return True


# Notes quote users' text. `import hyla` loads this module, so the filter is in place before the first note.
logging.getLogger("hyla").addFilter(_escape_note)
