"""A user's files and options, read in full."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

from hyla.core.errors import InputError
from hyla.formats.alignment import alignment_of, parse_alignment
from hyla.formats.nexus_matrix import read_matrix, write_matrix
from hyla.formats.sequences import Alignment
from hyla.phylo.analysis import Analysis
from hyla.phylo.input import notation
from hyla.phylo.input.dating_options import Dates, DatingOptions
from hyla.phylo.input.files import Files
from hyla.phylo.input.mrbayes.interpreter import Interpreter, Overrides
from hyla.phylo.input.mrbayes.script import Script, has_commands
from hyla.phylo.input.notes import Notes, listed
from hyla.phylo.input.partition_file import PartitionFile
from hyla.phylo.input.sets import find_taxon
from hyla.phylo.input.site_sets import TYPE_NAMES


@dataclass(frozen=True)
class Input:
    alignment: Alignment
    analyses: tuple[Analysis, ...]  # Each `mcmc` or `ss` gives one. With neither, the final settings do.
    notes: tuple[str, ...]  # These say what has no effect, and where it stands.
    sources: Mapping[str, str]  # The text of each file that was read is under a bare name.
    file: str | None
    # These two name sources: the given file and then each that was executed, and the file of partitions.
    order: tuple[str, ...]
    partitions: str | None
    dating: DatingOptions  # Its dates have been read.


def read_input(
    alignment: str | PathLike[str] | Mapping[str, str],
    model: str | None = None,
    outgroup: str | None = None,
    partitions: str | PathLike[str] | None = None,
    files: Files | None = None,
    dating: DatingOptions | None = None,
    dates: Dates | None = None,
    notation_version: int = notation.VERSION,
) -> Input:
    """Read the alignment and its commands. The options override the MrBayes block, and the notes say so."""
    files = files or Files()
    script = Script(Notes(), files)
    file = None if isinstance(alignment, Mapping) else str(alignment)
    text = "" if file is None else files.read(file)
    parts = None
    if partitions is not None:
        parts = PartitionFile(files.read(partitions), str(partitions), script.notes, notation_version)
    kinds = (parts and parts.kinds) or (() if model is None else notation.data_types(model))
    kind = kinds[0] if len(kinds) == 1 else None
    if parts and len(parts.kinds) > 1 and not has_commands(text):
        cause = "The subsets are of several types of data, which only a NEXUS alignment can hold."
        example = "datatype=mixed(dna:1-500,protein:501-700)"
        raise InputError(cause, f"Save the alignment as NEXUS, with a format such as {example}.", parts.file)

    if isinstance(alignment, Mapping):
        data = alignment_of(alignment, kind)
    elif has_commands(text):
        script.run(str(file))
        data = read_matrix(script.blocks, script.data_file or file, None if script.declares_type else kind)
        if parts and files.name_of(parts.file) == files.name_of(script.data_file or str(file)):
            _require_one_matrix(script)
    else:
        data = parse_alignment(text, file, kind)
    if model is not None:
        _check_model_fits(model, data, file)

    taxon = None if outgroup is None else find_taxon(str(outgroup), data.taxa)
    if not (dating and dating.dates):  # A stored run has its dates already.
        dating = (dating or DatingOptions()).with_dates(dates, data.taxa)
    overrides = Overrides(model, taxon, parts, dating, notation_version)
    analyses = Interpreter(script, data, file, overrides).run()
    first = files.add("alignment.nex", write_matrix(data)) if file is None else files.name_of(file)
    stored = (first, *files.executed), None if partitions is None else files.name_of(partitions)
    return Input(data, analyses, script.notes.sentences(), files.sources, file, *stored, dating)


def _require_one_matrix(script: Script) -> None:
    """Several matrices are joined, but a set in their own file numbers the sites of just one of them."""
    matrices = [each for block in script.blocks for each in block.commands if each.name == "matrix"]
    if len(matrices) > 1:
        cause = "The file has a second matrix, so it is unclear which sites its sets number."
        remedy = "Put the sets in a file of their own, with the sites numbered through all the matrices."
        raise matrices[1].error(cause, remedy)


def _check_model_fits(model: str, alignment: Alignment, file: str | None) -> None:
    wanted, present = notation.data_types(model), list(dict.fromkeys(alignment.kinds.tolist()))
    if not set(wanted) & set(present):
        cause = (
            f"The model {model} is for {' or '.join(TYPE_NAMES[kind] for kind in wanted)}, but the alignment "
            f"is {listed([TYPE_NAMES[kind] for kind in present])}."
        )
        raise InputError(cause, notation.CHOICES[present[0]], file)
