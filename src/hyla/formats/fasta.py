"""Alignments in FASTA."""

from hyla.core.errors import InputError
from hyla.formats.rows import Row, plain_alignment
from hyla.formats.sequences import Alignment


def parse_fasta(text: str, file: str | None = None, kind: str | None = None) -> Alignment:
    """A taxon is named by its header's first word or, if those are not all different, by the whole header."""
    rows: list[Row] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line.startswith(">"):
            rows.append(Row(" ".join(line[1:].split()), number))
        elif not line or line.startswith((";", "#")):
            continue
        elif rows:
            rows[-1].extend(line, number)
        else:
            remedy = "Start each sequence with a line such as '>Hyla_arborea', and remove anything else."
            raise InputError("There is text before the first '>'.", remedy, file, number)

    first_words = [row.name.partition(" ")[0] for row in rows]
    if len(set(first_words)) == len({row.name for row in rows}):
        for row, word in zip(rows, first_words, strict=True):
            row.name = word
    return plain_alignment(rows, file, kind)
