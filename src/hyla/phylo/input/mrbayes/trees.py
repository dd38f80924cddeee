"""Trees that a file names, and what it asks of the sampled tree: constraints, a fixed tree or a start."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hyla.core.errors import suggest
from hyla.core.tree import Tree
from hyla.formats.newick import parse_newick
from hyla.formats.nexus import Block, Command, unquoted
from hyla.phylo.analysis import Constraint, TreeSettings
from hyla.phylo.input.mrbayes.dating import tree_prior
from hyla.phylo.input.mrbayes.definitions import Definitions
from hyla.phylo.input.mrbayes.model_values import branch_prior
from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.notes import Choices, Notes, SharedChoices
from hyla.phylo.input.sets import NumberedItems, folded, numbered, split
from hyla.phylo.input.values import matches
from hyla.phylo.parameters.priors import BranchPrior
from hyla.phylo.tree_priors.prior import TreePrior
from hyla.phylo.trees.constraints import clades, side_of

# This matches a parameter, perhaps with its subsets and its run and chain, and then its value.
_START_VALUE = re.compile(
    r"(?<![^\s=(){}])([^\s=(){}]++)\s*(?:\{[^{}]*\}\s*)?(?:\([^()]*\)\s*)?=\s*(\([^()]*\)|'[^']*'|\S+)"
)


@dataclass(frozen=True)
class NamedTree:
    """It is read only if it is used: a TREES block may be long, or about other taxa."""

    name: str
    command: Command
    translation: Command | None = field(default=None, compare=False)

    def read(self, taxa: NumberedItems, deleted: frozenset[int], needs_lengths: bool) -> Tree:
        """The tree, which must have all the taxa or just those that are kept."""
        command, start = self.command, len(split(self.command.text, "=")[0]) + 1
        lines_before = command.line - 1 + command.text.count("\n", 0, start)
        tree = parse_newick("\n" * lines_before + command.text[start:], file=command.file)
        numbers = self._numbers(tree.taxa, taxa)
        lacking = set(range(taxa.size)) - set(numbers)
        if lacking and lacking != deleted:
            missing = taxa.members[min(lacking - deleted or lacking)]
            cause = f"The tree '{self.name}' lacks the taxon '{missing}'."
            raise command.error(cause, "Give it all the taxa, or just those that are not deleted.")
        if needs_lengths and not (tree.lengths >= 0).all():
            cause = f"A branch of the tree '{self.name}' has no length, or a negative one."
            raise command.error(cause, "Give every branch a length, or use only the tree's topology.")

        old = np.concatenate([np.argsort(numbers), np.arange(len(numbers), len(tree.parents))])
        parents = tree.parents[old]
        lengths = tree.lengths[old] if needs_lengths else np.where(parents < 0, 0.0, math.nan)
        return Tree(tuple(taxa.members[number] for number in sorted(numbers)), parents, lengths)

    def _numbers(self, labels: Sequence[str], taxa: NumberedItems) -> list[int]:
        names = {}
        for entry in split(self.translation.text, ",") if self.translation else []:
            if len(words := replace(self.command, text=entry).words()) == 2:
                names[words[0]] = words[1]
        numbers: dict[int, None] = {}
        for label in labels:
            name = names.get(label, label)
            number = taxa.member(name)
            if number is None:
                number = numbered(name, taxa.size)
            if number is None:
                remedy = suggest(name, taxa.members, "Use the names of the alignment.")
                raise self.command.error(f"The tree '{self.name}' has the unknown taxon '{name}'.", remedy)
            if number in numbers:
                raise self.command.error(f"The tree '{self.name}' has '{name}' twice.", "Name it once.")
            numbers[number] = None
        return list(numbers)


def _splits(tree: Tree, kept: Sequence[str], is_rooted: bool = False) -> set[int]:
    """The informative splits or clades among the taxa that are kept, as bits."""
    below = clades(tree.with_tips(tuple(kept), [tree.taxa.index(name) for name in kept]).parents, len(kept))
    sides = set(below) if is_rooted else {side_of(clade, len(kept)) for clade in below}
    return {side for side in sides if 1 < side.bit_count() < len(kept) - (0 if is_rooted else 1)}


class Trees:
    def __init__(self, blocks: Sequence[Block], definitions: Definitions, notes: Notes) -> None:
        self.definitions, self.notes = definitions, notes
        self.start = Choices(notes)
        self._named: list[NamedTree] = []
        for block in (block for block in blocks if block.name == "trees"):
            translation = None
            for command in block.commands:
                if command.name == "translate":
                    translation = command
                elif command.name in ("tree", "utree"):
                    name = unquoted(split(command.text, "=")[0].strip().removeprefix("*").strip())
                    self._named.append(NamedTree(name, command, translation))

    def obey(self, command: Command) -> None:
        if command.name == "usertree":
            self.start.set(Setting.whole(command), NamedTree("usertree", command))
            return
        if _START_VALUE.sub("", command.text).strip():
            raise command.error("'startvals' cannot be read.", "Write it as in 'startvals tau=best V=best;'.")
        for name, value in _START_VALUE.findall(command.text):
            setting = Setting(name, unquoted(value), command, command.line_of(name))
            if name.lower() == "v" or matches(name, ["tau"]):
                self.start.set(setting, self._find(setting, [setting.value]), "v" if name in "vV" else "tau")
            else:
                self.notes.ignore(setting, "Hyla chooses where all but the tree starts")

    def set_start(self, setting: Setting) -> None:
        if setting.name == "nperts":
            self.start.set(setting, setting.whole_number(0))
        else:
            self.start.set(setting, setting.choice("random current user parsimony nj"), "starttree")

    def prior(self, setting: Setting) -> tuple[Constraint, ...] | NamedTree | BranchPrior | TreePrior:
        """The value of `topologypr` or `brlenspr`."""
        if setting.name == "topologypr":
            kind, arguments = setting.form("uniform constraints fixed speciestree")
            if kind == "speciestree":
                raise setting.unsupported("species trees", "Remove it, to sample one tree for all the genes.")
            if kind == "constraints":
                return self.definitions.enforced(setting, arguments)
            return self._find(setting, arguments) if kind == "fixed" else ()
        kind = setting.choice("unconstrained clock relaxedclock fixed", re.split("[:(]", setting.value)[0])
        if kind.endswith("clock"):
            return tree_prior(setting)
        return self._find(setting, setting.form("fixed")[1]) if kind == "fixed" else branch_prior(setting)

    def settings(self, priors: SharedChoices, is_rooted: bool) -> TreeSettings:
        topology, values = priors.take("topologypr", ()), (each.take("brlenspr") for each in priors.subsets)
        lengths = priors.agreed("brlenspr", [v if isinstance(v, NamedTree) else None for v in values])
        if is_rooted and self.start.peek("v"):
            fate = "gives only its topology: Hyla chooses the first ages"
            self.notes.say_of(self.start.settings["v"], fate)
        if isinstance(topology, NamedTree):
            settings = self._fixed(topology, None if is_rooted else lengths, priors, is_rooted)
            self.start.ignore_all("the topology is fixed")
            return settings
        if lengths:
            remedy = f"Add 'prset topologypr=fixed({lengths.name});' before it."
            raise priors.settings["brlenspr"].error("needs a fixed topology", remedy)
        for constraint in topology:
            self._enforce(constraint, is_rooted)
        return replace(self._starting(), constraints=topology)

    def _enforce(self, constraint: Constraint, is_rooted: bool) -> None:
        setting = self.definitions.constraints[constraint]
        self.notes.use(setting)
        sides = (side - self.definitions.deleted for side in (constraint.inside, constraint.outside))
        if constraint.kind != "negative" and min(map(len, sides)) < 2 and not is_rooted:
            self.notes.say_of(setting, "rules out no unrooted tree: one side has fewer than two taxa")

    def _find(self, setting: Setting, arguments: list[str]) -> NamedTree:
        named = [*self._named, *filter(None, [self.start.peek("usertree")])]
        found = {str(number): tree for number, tree in enumerate(named, start=1)}
        found |= {folded(tree.name): tree for tree in named}
        name = " ".join(arguments)
        if folded(name) not in found:
            remedy = suggest(name, [tree.name for tree in named], "Define it in a TREES block.")
            raise setting.error("names no tree", remedy)
        if found[folded(name)] is self.start.peek("usertree"):
            self.start.take("usertree")
        return found[folded(name)]

    def _read(self, tree: NamedTree, needs_lengths: bool) -> Tree:
        return tree.read(self.definitions.taxa, self.definitions.deleted, needs_lengths)

    def _fixed(
        self, topology: NamedTree, lengths: NamedTree | None, chosen: SharedChoices, is_rooted: bool
    ) -> TreeSettings:
        taxa, deleted = self.definitions.alignment.taxa, self.definitions.deleted
        kept = [name for number, name in enumerate(taxa) if number not in deleted]
        tree = self._read(topology, needs_lengths=False)
        if is_rooted and len(_splits(tree, kept)) == len(_splits(tree, kept, True)) == len(kept) - 3:
            raise chosen.settings["topologypr"].error("names an unrooted tree", "Root it, as a clock needs.")
        if len(_splits(tree, kept)) < len(kept) - 3:
            remedy = "Resolve it, or enforce its groups with 'constraint' and leave the rest free."
            raise chosen.settings["topologypr"].error("names a tree with a polytomy", remedy)
        if (measured := lengths or self.start.take("v")) and not is_rooted:
            other = self._read(measured, needs_lengths=True)
            if _splits(other, kept) != _splits(tree, kept):
                setting = chosen.settings["brlenspr"] if lengths else self.start.settings["v"]
                raise setting.error(f"has another topology than '{topology.name}'", "Name one tree in both.")
            tree = other
        return TreeSettings(given=tree, role="fixed lengths" if lengths else "fixed topology")

    def _starting(self) -> TreeSettings:
        start, tree = self.start, None
        how = start.peek("starttree", "current")
        if how in ("parsimony", "nj"):
            start.ignore("starttree", "Hyla builds its own starting trees")
        else:
            start.take("starttree")
        if how in ("current", "user") and (start.peek("v") or start.peek("tau")):
            tree = self._read(start.take("v") or start.take("tau"), needs_lengths=bool(start.peek("v")))
            start.take("tau")
        elif how == "user":
            named = start.take("usertree") or next(iter(self._named), None)
            if named is None:
                remedy = "Give one in a TREES block, and name it as in 'startvals tau=best;'."
                raise start.settings["starttree"].error("asks for a tree, but none is given", remedy)
            tree = self._read(named, needs_lengths=False)
        perturbations = start.take("nperts", 0) if tree or not start.peek("nperts") else 0
        start.ignore("nperts", "there is no starting tree to perturb")
        start.ignore("usertree", "no 'mcmc starttree=user' asks for {it}")
        start.ignore_all(f"'starttree={how}' replaces the starting tree")
        return TreeSettings(given=tree, perturbations=perturbations)
