"""The constraints and calibrations of a rooted tree, among the taxa that are kept.

A set of taxa is the bits of an integer. The bit after the last taxon's is the origin's (see
`trees.rooted`), which is outside every clade. So a clade is a split like any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from hyla.core.errors import InputError
from hyla.core.tree import Tree
from hyla.phylo.analysis import Constraint
from hyla.phylo.dating.settings import Calibration, Dating
from hyla.phylo.tree_priors import registry
from hyla.phylo.tree_priors.prior import TreePrior
from hyla.phylo.trees.constraints import bits

ORIGIN = -1  # This stands for its number as a taxon of the alignment.


def with_origin(constraints: Sequence[Constraint]) -> list[Constraint]:
    return [replace(each, outside=each.outside | {ORIGIN}) for each in constraints]


def with_origin_above(tree: Tree) -> Tree:
    taxa = len(tree.taxa)
    parents = np.insert(np.where(tree.parents < 0, -1, tree.parents + 1), taxa, tree.root + 1)
    return Tree((*tree.taxa, ""), parents, np.insert(tree.lengths, taxa, 0.0))


def _refusal(cause: str, remedy: str, *named: Calibration) -> InputError:
    placed = max(named, key=lambda each: each.line or 0)
    return InputError(cause, remedy, placed.file, placed.line)


def _check_order(found: Mapping[int, Calibration]) -> None:
    """Ages can be found for all if they can for each pair, as only their order ties them."""
    inner = {clade: each for clade, each in found.items() if clade.bit_count() > 1}
    for outer, older in inner.items():
        within = [each for clade, each in found.items() if clade != outer and clade & outer == clade]
        if conflicts := [each for each in within if each.limits[0] >= older.limits[1]]:
            younger = max(conflicts, key=lambda each: each.limits[0])
            more = f" So do {len(conflicts) - 1} more within it." if len(conflicts) > 1 else ""
            raise _refusal(
                f"The calibrations '{older}' and '{younger}' conflict: {older.name} has to be older than "
                f"{younger.name}, which descends from it.{more}",
                "Change one of the two, and check that they are in the same unit of time.",
                older,
                younger,
            )
        if not older.limits[1]:
            raise _refusal(f"'{older}' leaves no time for its branches.", "Give an age above 0.", older)
    for (first, one), (second, other) in permutations(inner.items(), 2):
        if first & second not in (0, first, second):
            cause = f"No tree has both the clades of the calibrations '{one}' and '{other}'."
            raise _refusal(cause, "Make one a part of the other, or let them share no taxon.", one, other)


def _check_fossil(prior: TreePrior, fossil: Calibration) -> None:
    if not prior.allows_fossils:
        cause = f"The {prior.name} prior has only living tips, all of one age, but '{fossil}' dates one."
        remedy = f"Choose {registry.choices(lambda each: each.allows_fossils)} as the tree's prior."
        raise _refusal(cause, remedy, fossil)
    if obstacle := prior.obstacle_to(str(fossil)):
        raise _refusal(obstacle.cause, obstacle.remedy, fossil)


def calibrated_clades(dating: Dating, kept: Sequence[int]) -> dict[int, Calibration]:
    """The calibrations by clade, without those of deleted taxa and of tips that are simply at age 0."""
    found: dict[int, Calibration] = {}
    places = {taxon: place for place, taxon in enumerate(kept)}
    for each in dating.calibrations:
        clade = bits(places[taxon] for taxon in each.taxa if taxon in places)
        if len(each.taxa) > 1 and clade.bit_count() < 2 <= len(kept):
            cause = f"'{each}' dates a clade of which fewer than two taxa are kept."
            raise _refusal(cause, "Remove the calibration, or restore its taxa.", each)
        if clade in found and found[clade].prior != each.prior:
            cause = f"The calibrations '{found[clade]}' and '{each}' date the same node."
            raise _refusal(cause, "Keep one of them.", found[clade], each)
        if clade and (clade.bit_count() > 1 or each.limits[1]):
            found[clade] = each
    _check_order(found)
    if fossils := [each for clade, each in found.items() if clade.bit_count() == 1]:
        _check_fossil(dating.tree_prior, fossils[0])
    return found
