"""An alignment in any format, told apart by content: file names say little."""

import re
from collections.abc import Iterable, Mapping

from hyla.core.errors import InputError, suggest
from hyla.formats.fasta import parse_fasta
from hyla.formats.nexus import parse_blocks
from hyla.formats.nexus_matrix import read_matrix
from hyla.formats.phylip import HEADER, parse_phylip
from hyla.formats.rows import Row, count_sites, plain_alignment
from hyla.formats.sequences import STATES, Alignment

_NEXUS = re.compile(r"(?:^|[\r\]])[\ufeff \t]*(#nexus|begin\s+\w+\s*;)", re.IGNORECASE | re.MULTILINE)
_FASTA = re.compile(r"^[^\S\n]*>", re.MULTILINE)


def is_nexus(text: str) -> bool:
    """The plain tests spare most large FASTA and PHYLIP files the search."""
    return ("#" in text or ";" in text) and _NEXUS.search(text) is not None


def parse_alignment(text: str, file: str | None = None, kind: str | None = None) -> Alignment:
    """The alignment in NEXUS, FASTA or PHYLIP text.

    `kind` is the type of data. Without it, a type that the text does not declare is told from the content.
    """
    _check_kind(kind)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if is_nexus(text):
        return read_matrix(parse_blocks(text, file), file, kind)
    if HEADER.match(text):
        return parse_phylip(text, file, kind)
    if _FASTA.search(text):
        return parse_fasta(text, file, kind)
    raise InputError(
        "The file is not an alignment in NEXUS, FASTA or PHYLIP." if text.strip() else "The file is empty.",
        "NEXUS starts with '#NEXUS', FASTA with '>' and a name, PHYLIP with the numbers of taxa and sites.",
        file,
        1,
    )


def alignment_of(sequences: Mapping[str, Iterable[object]], kind: str | None = None) -> Alignment:
    """The alignment of sequences that are each a string, or a list with an item for each site."""
    _check_kind(kind)
    rows = [Row(str(name)) for name in sequences]
    for row, sequence in zip(rows, sequences.values(), strict=True):
        row.extend(sequence if isinstance(sequence, str) else _as_text(row.name, sequence), None)
    return plain_alignment(rows, None, kind)


def _as_text(name: str, sequence: Iterable[object]) -> str:
    if not isinstance(sequence, Iterable):
        raise InputError(f"The sequence of '{name}' is {sequence!r}.", "Give it as a string, such as 'ACGT'.")
    symbols = list(map(str, sequence))
    if wrong := [symbol for symbol in dict.fromkeys(symbols) if count_sites(symbol) != 1]:
        cause = f"The sequence of '{name}' has {wrong[0]!r} at site {symbols.index(wrong[0]) + 1}."
        raise InputError(cause, "Give one symbol for each site: '?' if it is missing, and 'A' for state 10.")
    return "".join(symbols)


def _check_kind(kind: str | None) -> None:
    if kind is not None and kind not in STATES:
        remedy = suggest(str(kind), STATES, f"Choose from {', '.join(STATES)}. RNA counts as dna.")
        raise InputError(f"The type of data '{kind}' is unknown.", remedy)
