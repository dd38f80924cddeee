"""What kind of log a file is, from its first lines."""

import re
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from hyla.core.errors import InputError
from hyla.formats.lines import numbered_lines, read_head
from hyla.formats.logs.coda import CHAIN_LINE, INDEX_LINE
from hyla.formats.logs.table import cells_of, is_comment, is_heading_of_draws, separator_of

_NEXUS = re.compile(r"#nexus|begin\s+\w+\s*;", re.IGNORECASE)
_NEWICK = re.compile(r"(\[[^\]]*\]\s*)*\(")
# BEAST 2 starts a log with its whole model, in comments.
_MOST_LINES = 1_000_000


class Kind(Enum):
    TABLE = auto()
    NEXUS = auto()
    NEWICK = auto()
    CMDSTAN = auto()
    CODA_INDEX = auto()
    CODA_CHAIN = auto()
    NETCDF = auto()
    JSON = auto()


def _kind_of_text(path: Path) -> Kind | None:
    for _, text in islice(numbered_lines(path), _MOST_LINES):
        line = text.strip()
        if _NEXUS.match(line):
            return Kind.NEXUS
        if _NEWICK.match(line):
            return Kind.NEWICK
        if re.match(r'"?#\s*stan_version_major', line):
            return Kind.CMDSTAN
        if not line or is_comment(line):
            continue
        if line.startswith("{"):
            return Kind.JSON if any('"posterior"' in text for _, text in numbered_lines(path)) else None
        if INDEX_LINE.fullmatch(line):
            return Kind.CODA_INDEX
        if CHAIN_LINE.fullmatch(line):
            return Kind.CODA_CHAIN
        names = cells_of(line, separator_of(line))
        if len(names) < 2:
            return None
        return Kind.CMDSTAN if names[0] == "lp__" else Kind.TABLE if is_heading_of_draws(names) else None
    return None


def kind_of(path: Path) -> Kind | InputError:
    """The kind of a log. For any other file, it gives the error to raise if the user named that file."""
    head = read_head(path)
    if head.startswith(b"\x89HDF"):
        return Kind.NETCDF
    if head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"BZh", b"\xfd7zXZ")):
        return InputError("The file is compressed.", "Unpack it first.", path)
    if not head.strip():
        return InputError("The file is empty.", "Wait until the program has written to it.", path)
    try:
        kind = _kind_of_text(path)
    except InputError as error:
        return error
    return kind or InputError(
        "This is not a log of draws that Hyla knows.",
        "Name a Hyla run folder, or the output of MrBayes, BEAST, RevBayes, CmdStan, JAGS or ArviZ.",
        path,
    )
