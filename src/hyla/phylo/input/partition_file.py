"""Files of partitions: RAxML's lines, or NEXUS sets with IQ-TREE's models."""

import re
from dataclasses import dataclass, replace

from hyla.core.errors import InputError
from hyla.formats.alignment import is_nexus
from hyla.formats.nexus import Command, parse_blocks, unquoted
from hyla.formats.sequences import Alignment
from hyla.phylo.input import notation
from hyla.phylo.input.notes import Notes
from hyla.phylo.input.sets import NumberedItems, definition, folded, ranges, split
from hyla.phylo.input.site_sets import TYPE_NAMES, SiteSet, divide
from hyla.phylo.input.values import shortened
from hyla.phylo.substitution import protein

# Words that give a type of data in place of a model: the type, and its model if that is not the default.
_TYPES = {
    **dict.fromkeys(["DNA", "DNAX", "DNAF", "NT"], ("dna", None)),
    **dict.fromkeys(["AA", "PROT", "PROTEIN"], ("protein", None)),
    **dict.fromkeys(["AUTO", "AUTOF"], ("protein", "mixed+G")),
    **dict.fromkeys(["MULTI", "MULTIX"], ("standard", "MK+G")),
    "ASC_MULTI": ("standard", "MK+ASC+G"),
    "MORPH": ("standard", None),
    **dict.fromkeys(["BIN", "BINX"], ("restriction", "GTR2+G")),
    "ASC_BIN": ("restriction", "GTR2+ASC+G"),
    "CODON": ("dna", "GY"),
}
_LINE = "DNA, gene1 = 1-500\\3"


@dataclass(frozen=True)
class _Entry:
    name: str
    sites: str
    command: Command
    model: str | None = None
    kinds: tuple[str, ...] = ()  # These are the types of data that it may be, if the file says.
    refusal: InputError | None = None  # An error in its model is held back, as the user may give another.


class PartitionFile:
    """The file is read before the alignment, whose type it may tell."""

    def __init__(self, text: str, file: str, notes: Notes, notation_version: int) -> None:
        self.file, self.notes, self._version = file, notes, notation_version
        self._charsets: dict[str, _Entry] = {}
        self._is_nexus = is_nexus(text) or bool(re.search(r"^[^\S\n]*charset\s", text, re.I | re.M))
        self._entries = self._read_nexus(text) if self._is_nexus else self._read_lines(text)
        if not self._entries:
            remedy = f"Give lines such as '{_LINE}', or a NEXUS file with 'charset' commands."
            raise InputError("The file defines no subsets.", remedy, file)

    @property
    def kinds(self) -> list[str]:
        """The types of data that the file tells of."""
        return list(dict.fromkeys(entry.kinds[0] for entry in self._entries if len(entry.kinds) == 1))

    def divisions(
        self, alignment: Alignment, override: str | None
    ) -> tuple[tuple[SiteSet, ...], list[str | None]]:
        """The subsets, and the model of each if the file names one. `override` is the user's own model."""
        overridden = () if override is None else notation.data_types(override)
        sites = NumberedItems("site", alignment.sites, "charset")
        for name, charset in self._charsets.items():
            sites.sets[name] = sites.read(charset.sites, charset.command)
        named = []
        for entry in self._entries:
            members = sites.sets.get(folded(unquoted(entry.sites.strip())))  # A name may be a number.
            named.append((entry.name, members or sites.read(entry.sites, entry.command), entry.command))
        # RAxML insists on every site, while IQ-TREE leaves out the rest.
        divisions = divide(named, alignment, is_complete=not self._is_nexus)
        if rest := set(range(alignment.sites)).difference(*(division.sites for division in divisions)):
            self.notes.say(f"These sites are in no subset of {self.file}, and are left out: {ranges(rest)}.")
        for entry, division in zip(self._entries, divisions, strict=True):
            if entry.refusal and division.kind not in overridden:
                raise entry.refusal
            if entry.kinds and division.kind not in entry.kinds:
                kind = TYPE_NAMES[division.kind]
                cause = f"The subset '{entry.name}' is {kind}, which its model is not for."
                remedy = "Change the model or, in a NEXUS alignment, the types in 'datatype=mixed(...)'."
                raise entry.command.error(cause, remedy)
        return divisions, [entry.model for entry in self._entries]

    def _read_lines(self, text: str) -> list[_Entry]:
        entries = []
        # In RAxML's own files the rates across sites come from the command line, and are gamma as a rule.
        is_classic = "+" not in text
        for number, line in enumerate(text.split("\n"), start=1):
            command = Command("subset", line.partition("#")[0].strip().rstrip(";"), self.file, number)
            if not command.text:
                continue
            head, equals, sites = command.text.partition("=")
            *models, name = (word.strip() for word in split(head, ","))
            if not equals or not name or len(models) > 1:
                raise command.error("The line cannot be read as a subset.", f"Write it as in '{_LINE}'.")
            first, *rest = name.replace(";", " ").split() or [""]
            # A stored run of the first notation keeps the default model that such a line gave it.
            if rest and not models and self._version > 1 and notation.is_meant_as_model(first, self._version):
                raise command.error(f"No comma follows the model '{first}'.", f"Write it as in '{_LINE}'.")
            word = models[0] if models else ""
            if is_classic and (matrix := _classic_matrix(word)):
                word = matrix
                note = f"As is usual with RAxML, the protein matrices of {self.file} get gamma rates."
                self.notes.say(note)
            entries.append(_with_model(_Entry(name, sites, command), word))
        return entries

    def _read_nexus(self, text: str) -> list[_Entry]:
        blocks = parse_blocks(text if is_nexus(text) else f"begin sets;{text}", self.file)
        commands = [command for block in blocks for command in block.commands]
        alignments: set[str] = set()
        for command in (command for command in commands if command.name == "charset"):
            name, _, body = definition(command, "charset gene1 = 1-500")
            *source, body = split(body, ":")
            alignments.update(each.strip() for each in source)
            if len(alignments) > 1:
                remedy = "Join the alignments, and give each subset's sites in the whole."
                raise command.error("The subsets come from several alignments.", remedy)
            word, _, rest = body.partition(",")
            word, body = (word.strip(), rest) if word.strip().upper() in _TYPES else ("", body)
            entry = _with_model(_Entry(name, body.replace("*", " all "), command), word)
            first = self._charsets.setdefault(folded(name), entry)
            if re.findall(r"\w+|\S", first.sites) != re.findall(r"\w+|\S", entry.sites):
                raise command.error(f"The charset '{name}' is defined twice.", "Rename one of the two.")

        partitions = [command for command in commands if command.name in ("charpartition", "partition")]
        if not partitions:
            return list(self._charsets.values())
        command = next((each for each in partitions if each.text.lstrip().startswith("*")), partitions[0])
        name, _, body = definition(command, "charpartition mine = HKY+G: gene1, GTR+G: gene2")
        if len(partitions) > 1:
            self.notes.say(f"Of the file's partitions, '{name}' is used.", self.file, command.line)
        if command.name == "partition":
            body = body.partition(":")[2]
        return [self._member(text, command) for text in split(body, ",") if text.strip()]

    def _member(self, text: str, command: Command) -> _Entry:
        """`label: sites`, where the label is a model to IQ-TREE and a name to other programs."""
        *labels, sites = split(text, ":")
        label = unquoted("".join(labels).strip())
        sites = re.sub(r"\{[^{}]*\}", "", sites)  # IQ-TREE writes the rate that it estimated in braces.
        place = replace(command, text=text, line=command.line_of(text.strip()))
        charset = self._charsets.get(folded(unquoted(sites.strip())))
        entry = _Entry(shortened(sites, 40), sites, place)
        if charset:
            entry = replace(charset, sites=sites, command=place)
        is_model = notation.is_meant_as_model(label, self._version) and folded(label) not in self._charsets
        if is_model or label.upper() in _TYPES:
            return _with_model(entry, label)
        return entry if charset or not label else replace(entry, name=label)


def _classic_matrix(word: str) -> str | None:
    """RAxML's LG, LGF and LGX in IQ-TREE's notation."""
    for suffix, frequencies in (("", ""), ("F", "+F"), ("X", "+FO")):
        if word.upper().endswith(suffix) and (name := word.upper().removesuffix(suffix)) in protein.NAMES:
            return f"{name}{frequencies}+G"
    return None


def _with_model(entry: _Entry, word: str) -> _Entry:
    if not word:
        return entry
    if word.upper() in _TYPES:
        kind, model = _TYPES[word.upper()]
        return replace(entry, kinds=(kind,), model=model)
    try:
        kinds = notation.data_types(word)
    except InputError as error:
        return replace(entry, model=word, refusal=entry.command.error(error.cause, error.remedy))
    return replace(entry, model=word, kinds=kinds)
