"""What commands say of the data: named sets, partitions and constraints, and what is left out or paired."""

import re
from collections.abc import Sequence

from hyla.core.errors import suggest
from hyla.formats.nexus import QUOTED, Block, Command, unquoted
from hyla.formats.sequences import Alignment
from hyla.phylo.analysis import Constraint
from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.mrbayes.vocabulary import expand
from hyla.phylo.input.notes import Choices, Notes
from hyla.phylo.input.sets import NumberedItems, definition, find_taxon, folded, split
from hyla.phylo.input.site_sets import SiteSet, default_partition, read_partition

_NAME = re.compile(rf"\s*(?:\*\s*)?({QUOTED}|[^\s=(]+)")
# Before version 3.2 a constraint had a weight, which was never used.
_WEIGHT = re.compile(r"\bexp\w*\s*\([^()]*\)|[-\d.]+(e[-+]?\d+)?", re.IGNORECASE)


def foreign(blocks: Sequence[Block], name: str) -> dict[str, Command]:
    """The definitions of one kind in other programs' blocks, by their folded names."""
    commands = (command for block in blocks if block.name != "mrbayes" for command in block.commands)
    found = ((_NAME.match(command.text), command) for command in commands if command.name == name)
    return {folded(unquoted(head[1])): command for head, command in found if head}


class Definitions:
    def __init__(self, alignment: Alignment, blocks: Sequence[Block], notes: Notes) -> None:
        self.alignment, self.notes = alignment, notes
        self.sites = NumberedItems("site", alignment.sites, "charset", foreign=foreign(blocks, "charset"))
        self.taxa = NumberedItems(
            "taxon", len(alignment.taxa), "taxon or taxset", alignment.taxa, foreign=foreign(blocks, "taxset")
        )
        self.partitions = {"default": default_partition(alignment)}
        self.constraints: dict[Constraint, Setting] = {}
        self.excluded: frozenset[int] = frozenset()
        self.deleted: frozenset[int] = frozenset()
        self.ordered: frozenset[int] = frozenset()
        self.chosen = Choices(notes)  # It holds the outgroup and the pairs.
        self._charpartitions = foreign(blocks, "charpartition")
        self._partition_commands: dict[str, Setting] = {}

    def obey(self, command: Command) -> None:
        match command.name:
            case "charset":
                self.sites.define(command)
            case "taxset":
                self.taxa.define(command)
            case "exclude":
                self.excluded |= self.sites.read(command.text, command)
            case "include":
                self.excluded -= self.sites.read(command.text, command)
            case "delete":
                self.deleted |= self.taxa.read(command.text, command)
            case "restore":
                self.deleted -= self.taxa.read(command.text, command)
            case "outgroup":
                name = unquoted(" ".join(command.text.split()))
                taxon = find_taxon(name, self.alignment.taxa, command.file, command.line)
                self.chosen.set(Setting.whole(command, name), taxon, "outgroup")
            case "partition":
                self._define_partition(command)
            case "constraint":
                self._define_constraint(command)
            case "pairs":
                self._pair(command)
            case "ctype":
                self._order(command)

    def partition(self, setting: Setting) -> tuple[SiteSet, ...]:
        """The one that `set partition` names or numbers."""
        key = folded(setting.value)
        if key not in self.partitions:
            key = {str(number): name for number, name in enumerate(self.partitions, start=1)}.get(key, key)
        if key in self._partition_commands:
            self.notes.use(self._partition_commands[key])
        if key in self.partitions:
            return self.partitions[key]
        if key in self._charpartitions:
            return read_partition(self._charpartitions[key], self.sites, self.alignment)
        remedy = suggest(key, self.partitions, "Define it first, with the command 'partition'.")
        raise setting.error("names no partition", remedy)

    def enforced(self, setting: Setting, arguments: list[str]) -> tuple[Constraint, ...]:
        """The constraints that `topologypr` names or numbers."""
        defined = list(self.constraints)
        if not defined or not arguments:
            raise setting.error("names no constraint", "Define one first, as in 'constraint frogs = a b;'.")
        items = NumberedItems("constraint", len(defined), "constraint", [each.name for each in defined])
        numbers = items.read(" ".join(arguments), setting.command, setting.line)
        return tuple(defined[number] for number in sorted(numbers))

    def _define_partition(self, command: Command) -> None:
        divisions = read_partition(command, self.sites, self.alignment, self.notes)
        name = definition(command, "")[0]
        if self.partitions.setdefault(folded(name), divisions) != divisions:
            raise command.error(f"The partition '{name}' is already defined.", "Give this one another name.")
        setting = self._partition_commands.setdefault(folded(name), Setting.whole(command, name))
        self.notes.ignore(setting, "no 'set partition' chooses {it}")

    def _define_constraint(self, command: Command) -> None:
        name, qualifiers, body = definition(command, "constraint frogs = Hyla Rana Bufo")
        word = _WEIGHT.sub("", qualifiers).strip() or "hard"
        kind = expand(word, ("hard", "negative", "partial"), "kind of constraint", command, command.line)
        sides = [self.taxa.read(side, command) for side in split(body, ":")]
        if len(sides) != (2 if kind == "partial" else 1) or not all(sides):
            remedy = "Write it as in 'constraint frogs = a b;' or 'constraint frogs partial = a b : c d;'."
            raise command.error(f"The constraint '{name}' has too few or too many groups of taxa.", remedy)
        inside = sides[0]
        outside = sides[1] if kind == "partial" else frozenset(range(self.taxa.size)) - inside
        if inside & outside:
            cause = f"'{self.alignment.taxa[min(inside & outside)]}' is on both sides of '{name}'."
            raise command.error(cause, "Put it on one side, or on neither.")
        if any(folded(other.name) == folded(name) for other in self.constraints):
            raise command.error(f"The constraint '{name}' is defined twice.", "Rename one of the two.")
        constraint = Constraint(name, kind, inside, outside, command.file, command.line)  # type: ignore[arg-type]
        self.constraints[constraint] = setting = Setting.whole(command, name)
        self.notes.ignore(setting, "no 'prset topologypr=constraints(...)' enforces {it}")

    def _pair(self, command: Command) -> None:
        partners: dict[int, int] = {}
        for text in filter(str.strip, command.text.split(",")):
            line = command.line_of(text.strip())
            if not re.fullmatch(r"\s*\d+\s*:\s*\d+\s*", text):
                remedy = "Write them as in 'pairs 1:20, 2:19;'."
                raise command.error(f"'{text.strip()[:40]}' is not a pair of sites.", remedy, line)
            first, second = (min(self.sites.read(side, command, line)) for side in text.split(":"))
            for site, partner in ((first, second), (second, first)):
                if site in partners:
                    raise command.error(f"Site {site + 1} is paired twice.", "Give it one partner.", line)
                if self.alignment.kinds[site] != "dna":
                    raise command.error(f"Site {site + 1} is not a nucleotide.", "Pair only those.", line)
                partners[site] = partner
        self.chosen.set(Setting.whole(command), partners)

    def _order(self, command: Command) -> None:
        word, colon, body = command.text.partition(":")
        if not colon:
            raise command.error("'ctype' cannot be read.", "Write it as in 'ctype ordered: 1 5-8;'.")
        setting = Setting.whole(command, word.strip())
        kind = expand(word.strip(), ("ordered", "unordered", "irreversible"), "ctype", command, command.line)
        if kind == "irreversible":
            raise setting.unsupported("irreversible characters", "Make them ordered or unordered.")
        sites = {site for site in self.sites.read(body, command) if self.alignment.kinds[site] == "standard"}
        if not sites:
            self.notes.ignore(setting, "only morphological characters can be ordered")
        self.ordered = self.ordered | sites if kind == "ordered" else self.ordered - sites
