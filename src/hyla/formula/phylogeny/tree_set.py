"""The rooted trees of a regression, and the same for just its species."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.core.tree import Tree
from hyla.formats.cells import tidy
from hyla.formula.data.columns import levels_meant
from hyla.formula.parsing.syntax import listed
from hyla.formula.phylogeny import geometry

# Tips count as level if their distances from the root differ by less than this share, as after rounding.
_LEVEL = 0.001


def spelling(name: str) -> str:
    return str(tidy(name.replace("_", " ")))


def names_in(given: str | Iterable[str] | None) -> list[str]:
    """A list from one name or several. A table's labels may be numbers."""
    if given is None:
        return []
    return [str(given)] if isinstance(given, str) or not np.iterable(given) else list(map(str, given))


def tip_numbers(names: Sequence[str], taxa: Sequence[str], noun: str) -> list[int]:
    """Blanks and underscores are alike. So are 07 and 7, since a spreadsheet drops the zero."""
    tips = {spelling(taxon): tip for tip, taxon in enumerate(taxa)}
    spelled = list(map(spelling, names))
    meant = zip(spelled, levels_meant(spelled, tips), strict=True)
    tips |= {name: tips[tip] for name, tip in meant if tip in tips}
    if lacking := [name for name in names if spelling(name) not in tips]:
        free = sorted(tips.keys() - set(map(spelling, names)))
        more = f" Nor for {listed(lacking[1:], 5)}." if lacking[1:] else ""
        remedy = suggest(spelling(lacking[0]), free, "Spell it as the trees do, or leave it out.")
        raise InputError(f"The trees have no tip for the {noun} '{lacking[0]}'.{more}", remedy)
    return [tips[spelling(name)] for name in names]


@dataclass(frozen=True, eq=False)
class TreeSet:
    """Every tree has all the taxa, so that those with no data can still be predicted."""

    trees: Sequence[Tree]
    offered: int  # This many trees were there to choose from.
    origin: str  # This says how they were chosen.
    rooting: str
    doubts: Sequence[str]  # These are notes on the run that they came from.
    is_trusted: bool = True  # It is False if that run is known to be untrustworthy.

    def to_json(self) -> str:
        arrays = [{"parents": each.parents.tolist(), "lengths": each.lengths.tolist()} for each in self.trees]
        said = {name: value for name, value in vars(self).items() if name != "trees"}
        return json.dumps(said | {"taxa": self.trees[0].taxa, "trees": arrays})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        taxa, arrays = tuple(stored.pop("taxa")), stored.pop("trees")
        trees = [Tree(taxa, np.array(each["parents"]), np.array(each["lengths"], float)) for each in arrays]
        return cls(trees, **stored)


class SpeciesTrees:
    """The trees with just these species as tips, in this order, and scaled to a mean depth of 1."""

    def __init__(self, whole: TreeSet, species: Sequence[str]) -> None:
        self.whole, self.species = whole, tuple(species)
        self.tips = tip_numbers(species, whole.trees[0].taxa, "species")
        if len(set(self.tips)) < len(species):
            twins = [name for name, tip in zip(species, self.tips, strict=True) if self.tips.count(tip) > 1]
            cause = f"'{twins[0]}' is spelt in two ways in the table."
            raise InputError(cause, "Use blanks or underscores throughout.")
        if len(species) < 2:
            cause = "A tree needs two species or more."
            raise InputError(cause, "Add rows of others, or leave the term out.")
        unscaled = [geometry.pruned(tree, self.tips) for tree in whole.trees]
        depths = np.array([geometry.depths(tree)[: len(species)] for tree in unscaled])
        self._scales = depths.mean(axis=1)
        if not self._scales.all():
            raise InputError("In a tree, all the species are at the root.", "Give trees with branch lengths.")
        self._depths = depths / self._scales[:, None]
        self.trees = [
            Tree(self.species, tree.parents, tree.lengths / scale)
            for tree, scale in zip(unscaled, self._scales, strict=True)
        ]

    @cached_property
    def binary(self) -> list[Tree]:
        return list(map(geometry.resolved, self.trees))

    def with_others(self, number: int, others: Sequence[int]) -> Tree:
        """One tree with more tips after its own. It keeps its scale, and its root where it was."""
        tree = geometry.pruned(self.whole.trees[number], [*self.tips, *others])
        root = geometry.last_ancestor(tree, range(len(self.tips)))
        return Tree(tree.taxa, tree.parents, tree.lengths / self._scales[number]).hung_from(root)

    def __str__(self) -> str:
        text, least, most = f"{len(self.tips):,} with data", self._depths.min(), self._depths.max()
        if dropped := len(self.whole.trees[0].taxa) - len(self.tips):
            text += f", and {dropped:,} pruned"
        if most - least < _LEVEL:
            return f"{text}; they are level"
        span = f"{least:.3g} to {most:.3g}"
        return f"{text}; they are not level, but {span} times the mean distance from the root"
