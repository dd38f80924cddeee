"""An alignment in any format, told apart by content: file names say little."""

import re
from collections.abc import Mapping

from hyla.core.errors import InputError
from hyla.formats.fasta import parse_fasta
from hyla.formats.nexus import Block, parse_blocks
from hyla.formats.nexus_matrix import read_matrix
from hyla.formats.phylip import HEADER, parse_phylip
from hyla.formats.sequences import Alignment, Row, encode

_NEXUS = re.compile(r"^\s*(#nexus|begin\s+\w+\s*;)", re.IGNORECASE | re.MULTILINE)
_FASTA = re.compile(r"^\s*>", re.MULTILINE)


def parse_alignment(text: str, file: str | None = None) -> tuple[Alignment, list[Block]]:
    """The alignment in NEXUS, FASTA or PHYLIP text, and all the blocks if it is NEXUS."""
    if _NEXUS.search(text):
        blocks = parse_blocks(text, file)
        return read_matrix(blocks, file), blocks
    if HEADER.match(text):
        return parse_phylip(text, file), []
    if _FASTA.search(text):
        return parse_fasta(text, file), []
    raise InputError(
        "The file is not an alignment in NEXUS, FASTA or PHYLIP." if text.strip() else "The file is empty.",
        "NEXUS starts with '#NEXUS', FASTA with '>' and a name, PHYLIP with the numbers of taxa and sites.",
        file,
        1,
    )


def alignment_of(sequences: Mapping[str, str]) -> Alignment:
    rows = [Row(str(name)) for name in sequences]
    for row, sequence in zip(rows, sequences.values(), strict=True):
        row.extend(sequence if isinstance(sequence, str) else "".join(map(str, sequence)), None)
    return encode(rows, None)
