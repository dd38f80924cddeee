"""The alignment in a NEXUS file's DATA block, or in its TAXA and CHARACTERS blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formats.newick import quoted
from hyla.formats.nexus import Block, Command, unquoted
from hyla.formats.nexus_layout import MatrixLayout, full_name
from hyla.formats.nexus_rows import name_key, read_rows
from hyla.formats.rows import Row, encode, kind_of
from hyla.formats.sequences import STATES, UNKNOWN, Alignment

_ESSENTIAL = ("dimensions", "format", "matrix")
_COMMANDS = (*_ESSENTIAL, "taxlabels", "title", "link", "eliminate")


@dataclass(frozen=True)
class _Taxa:
    count: int | None = None
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class _Matrix:
    block: Block
    command: Command
    alignment: Alignment


def read_matrix(blocks: Sequence[Block], file: str | None = None, kind: str | None = None) -> Alignment:
    """The alignment in these blocks. `kind` is the type of a matrix that declares none."""
    matrices = list(_matrices(blocks, kind))
    if not matrices:
        raise InputError("The file has no matrix of sequences.", "Add a DATA or CHARACTERS block.", file)
    return _joined(matrices, blocks) if len(matrices) > 1 else matrices[0].alignment


def _matrices(blocks: Sequence[Block], kind: str | None) -> Iterator[_Matrix]:
    latest, by_title = _Taxa(), dict[str, _Taxa]()
    for block in blocks:
        if block.name not in ("taxa", "data", "characters"):
            continue
        layout, title = MatrixLayout(), ""
        taxa = latest if block.name == "characters" else _Taxa(latest.count if block.name == "data" else None)
        for command in block.commands:
            name = _command_name(command)
            if name == "dimensions":
                layout.read_dimensions(command)
            elif name == "format":
                layout.read_format(command)
            elif name == "taxlabels":
                taxa = _read_labels(command, layout.taxa)
            elif name == "title":
                title = name_key(unquoted(command.text.strip()))
            elif name == "link":
                links = {option.name: name_key(option.value or "") for option in command.options()}
                taxa = by_title.get(links["taxa"], taxa) if "taxa" in links else taxa
            elif name == "eliminate":
                remedy = "Leave the sites out with 'exclude' in a MrBayes block."
                raise command.error("Hyla does not support 'eliminate'.", remedy)
            elif name == "matrix":
                layout.taxa = taxa.count if layout.taxa is None else layout.taxa
                yield _Matrix(block, command, _read(command, layout, taxa.labels, kind))
        if block.name == "taxa":
            latest = by_title[title] = taxa if taxa.labels else _Taxa(layout.taxa)


def _command_name(command: Command) -> str | None:
    """The name in full, or None for a command that says nothing about the cells, such as `charlabels`."""
    if len(command.name) > 1 and (name := full_name(command.name, _COMMANDS)):
        return name
    if remedy := suggest(command.name, _ESSENTIAL, ""):
        raise command.error(f"The command '{command.name}' is unknown.", remedy)
    return None


def _read_labels(command: Command, count: int | None) -> _Taxa:
    labels = command.words()
    if count not in (None, len(labels)):
        cause = f"The file declares ntax={count}, but 'taxlabels' has {len(labels)} names."
        raise command.error(cause, "Correct ntax, and put any name that has a blank in single quotes.")
    return _Taxa(len(labels), labels)


def _read(matrix: Command, layout: MatrixLayout, labels: Sequence[str], kind: str | None) -> Alignment:
    rows = read_rows(matrix, layout)
    for division in layout.divisions:
        if kind not in (None, division.kind):
            cause = f"The file declares {division.kind} data, but {kind} was asked for."
            raise division.error(cause, "Leave the type to the file, or correct its datatype.")
    if layout.divisions:
        divisions = layout.division_of_sites(rows[0].length)
        kinds = np.array([division.kind for division in layout.divisions])[divisions]
    else:
        has_own_symbols = not set(layout.notation.symbols.upper()) <= set("ACGTUN?-")
        divisions = np.zeros(rows[0].length, np.intp)
        kinds = np.full(rows[0].length, kind or ("standard" if has_own_symbols else kind_of(rows)))
    cells = encode(rows, matrix.file, kinds, layout.notation)
    order = _in_order_of(labels, rows, matrix) if labels else list(range(len(rows)))
    return Alignment(tuple(rows[number].name for number in order), cells[order], kinds, divisions)


def _in_order_of(labels: Sequence[str], rows: list[Row], matrix: Command) -> list[int]:
    """The rows' numbers in the order of the TAXA block, which is how commands number the taxa."""
    places = {name_key(label): place for place, label in enumerate(labels)}
    exact = {label: place for place, label in enumerate(labels)}
    numbers: dict[int, int] = {}
    for number, row in enumerate(rows):
        place = exact.get(row.name, places.get(name_key(row.name)))
        if place is None:
            remedy = suggest(row.name, labels, "Add it to 'taxlabels'.")
            raise matrix.error(f"The taxon '{row.name}' is not in the TAXA block.", remedy, row.line)
        if numbers.setdefault(place, number) != number:
            cause = f"'{rows[numbers[place]].name}' and '{row.name}' are one taxon in the TAXA block."
            raise matrix.error(cause, "Rename one of the two sequences, or remove it.", row.line)
    return [numbers[place] for place in sorted(numbers)]


def _joined(matrices: list[_Matrix], blocks: Sequence[Block]) -> Alignment:
    """CHARACTERS blocks side by side, each a division of its own."""
    parts = [matrix.alignment for matrix in matrices]
    taxa = list(map(name_key, parts[0].taxa))
    obstacle = None
    if any(matrix.block.name != "characters" for matrix in matrices):
        obstacle = "only CHARACTERS blocks can be joined"
    elif any(list(map(name_key, part.taxa)) != taxa for part in parts):
        obstacle = "the matrices do not have the same taxa"
    elif any(block.name == "mrbayes" for block in blocks):
        obstacle = "it is unclear which one the MrBayes block is for"
    if obstacle:
        remedy = "Keep only one, or join them into one matrix with 'datatype=mixed(...)'."
        raise matrices[1].command.error(f"The file has a second matrix, and {obstacle}.", remedy)

    starts = np.cumsum([0, *(part.divisions.max() + 1 for part in parts[:-1])])
    return Alignment(
        parts[0].taxa,
        np.hstack([part.cells for part in parts]),
        np.concatenate([part.kinds for part in parts]),
        np.concatenate([part.divisions + start for part, start in zip(parts, starts, strict=True)]),
    )


def write_matrix(alignment: Alignment) -> str:
    """A NEXUS file of the alignment, in which gaps are written as missing data."""
    rows = [f"{quoted(taxon)} {alignment.sequence(number)}" for number, taxon in enumerate(alignment.taxa)]
    standard = alignment.cells[:, alignment.kinds == "standard"]
    has_letters = (standard[standard != UNKNOWN] >> 10).any()
    symbols = f' symbols="{STATES["standard"]}"' if has_letters else ""
    header = [
        f"dimensions ntax={len(rows)} nchar={alignment.sites};",
        f"format datatype={_datatype(alignment)} missing=?{symbols};",
    ]
    return "\n".join(["#NEXUS", "begin data;", *header, "matrix", *rows, ";", "end;", ""])


def _datatype(alignment: Alignment) -> str:
    ranges: dict[tuple[int, str], list[str]] = {}
    end = 0
    for division, sites in groupby(zip(alignment.divisions.tolist(), alignment.kinds.tolist(), strict=True)):
        start, end = end + 1, end + len(list(sites))
        ranges.setdefault(division, []).append(f"{start}-{end}" if end > start else str(start))
    if len(ranges) == 1:
        return str(alignment.kinds[0])
    parts = [f"{kind}:{' '.join(ranges[number, kind])}" for number, kind in sorted(ranges)]
    return f"mixed({','.join(parts)})"
