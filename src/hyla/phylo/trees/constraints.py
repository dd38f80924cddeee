"""Which topologies are allowed, and a random one of them. A set of taxa is the bits of an integer."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.core.tree import Tree
from hyla.phylo.analysis import Constraint

_ATTEMPTS = 200  # This is a judgement: more attempts only delay the refusal of impossible constraints.


@dataclass(frozen=True)
class SplitRule:
    """Some branch has all of `inside` on one side and all of `outside` on the other; or if negative, none."""

    inside: int
    outside: int
    is_negative: bool = False

    def is_whole(self, taxa: int) -> bool:
        """Whether it asks for one split of all the taxa."""
        return not self.is_negative and (self.inside | self.outside).bit_count() == taxa

    def crosses(self, other: "SplitRule") -> bool:
        return all(a & b for a in (self.inside, self.outside) for b in (other.inside, other.outside))

    def implies(self, other: "SplitRule") -> bool:
        sides = (self.inside, self.outside), (self.outside, self.inside)
        return any(not (other.inside & ~a or other.outside & ~b) for a, b in sides)


def bits(taxa: Iterable[int]) -> int:
    return sum(1 << taxon for taxon in taxa)


def clades(parents: Ints, taxa: int) -> list[int]:
    """The taxa below each node."""
    below = [1 << node if node < taxa else 0 for node in range(len(parents))]
    above = parents.tolist()
    for node in Tree((), parents, np.empty(0)).postorder()[:-1]:
        below[above[node]] |= below[node]
    return below


def side_of(clade: int, taxa: int) -> int:
    """Of the two sides of a split, the one without the first taxon."""
    return clade ^ ((1 << taxa) - 1) if clade & 1 else clade


def splits_of(tree: Tree) -> list[SplitRule]:
    """The splits of a tree that are not trivial, once each."""
    everyone = (1 << len(tree.taxa)) - 1
    sides = dict.fromkeys(side_of(clade, len(tree.taxa)) for clade in clades(tree.parents, len(tree.taxa)))
    return [SplitRule(side, side ^ everyone) for side in sides if 1 < side.bit_count() < len(tree.taxa) - 1]


def is_allowed(parents: Ints, split_rules: Sequence[SplitRule]) -> bool:
    taxa = len(parents) // 2 + 1
    below, everyone = clades(parents, taxa), (1 << taxa) - 1
    return all(
        any(SplitRule(side, everyone ^ side).implies(each) for side in below) != each.is_negative
        for each in split_rules
    )


def _branches_for(
    taxon: int, parents: Ints, order: list[int], marks: list[tuple[int, int]], present: list[int]
) -> list[int]:
    """The branches on which a new taxon breaks no rule. `marks` has each taxon's insides and outsides.

    Here the bits are the rules. The taxon may join on its own side of any branch that parts the rest.
    """
    inside, outside = marks[taxon]
    same, other, above = dict.fromkeys(order, 0), dict.fromkeys(order, 0), parents.tolist()
    for tip in present:
        same[tip] = marks[tip][0] & inside | marks[tip][1] & outside
        other[tip] = marks[tip][1] & inside | marks[tip][0] & outside
    children: dict[int, list[int]] = {node: [] for node in order}
    for node in order[:-1]:
        same[above[node]] |= same[node]
        other[above[node]] |= other[node]
        children[above[node]].append(node)
    root = order[-1]
    needed = same[root] & other[root]
    same_up, other_up, good_below = {root: 0}, {root: 0}, {root: 0}
    for node in order[-2::-1]:
        same_up[node], other_up[node] = same_up[above[node]], other_up[above[node]]
        for sister in children[above[node]]:
            if sister != node:
                same_up[node] |= same[sister]
                other_up[node] |= other[sister]
    good_above = {node: ~same[node] & ~other_up[node] for node in order[:-1]} | {root: 0}
    for node in order[:-1]:
        good_above[above[node]] |= good_above[node]
    for node in order[-2::-1]:
        good_below[node] = good_below[above[node]] | ~other[node] & ~same_up[node]
        for sister in children[above[node]]:
            good_below[node] |= good_above[sister] if sister != node else 0
    return [node for node in order[:-1] if not needed & ~(good_below[node] | good_above[node])]


def _grown(taxa: int, marks: list[tuple[int, int]], random: np.random.Generator) -> Ints | None:
    order = random.permutation(taxa).tolist()
    parents = np.full(2 * taxa - 2, -1, np.int32)
    parents[order[:3]] = taxa
    nodes = [*order[:3], taxa]  # Children come before their parents.
    for count, tip in enumerate(order[3:], 3):
        branches = _branches_for(tip, parents, nodes, marks, order[:count]) if any(marks[tip]) else nodes[:-1]
        if not branches:
            return None
        sister, joint = branches[random.integers(len(branches))], taxa + count - 2
        parents[joint] = parents[sister]
        parents[[tip, sister]] = joint
        place = nodes.index(sister) + 1
        nodes[place:place] = tip, joint
    return parents


def random_topology(taxa: int, split_rules: Sequence[SplitRule], random: np.random.Generator) -> Ints | None:
    """The parents of a binary tree, made by adding taxa to random branches; None if none is found.

    With no rules, every topology is equally likely.
    """
    wanted = [each for each in split_rules if not each.is_negative]
    insides = [bits(k for k, each in enumerate(wanted) if each.inside >> tip & 1) for tip in range(taxa)]
    outsides = [bits(k for k, each in enumerate(wanted) if each.outside >> tip & 1) for tip in range(taxa)]
    marks = list(zip(insides, outsides, strict=True))
    for _ in range(_ATTEMPTS):
        parents = _grown(taxa, marks, random)
        if parents is not None and is_allowed(parents, [each for each in split_rules if each.is_negative]):
            return parents
    return None


def log_topologies(taxa: int, split_rules: Sequence[SplitRule] = ()) -> float:
    """The log number of topologies with all the whole splits among these. MrBayes too ignores the others."""
    everyone = (1 << taxa) - 1
    whole = {side_of(each.inside, taxa) for each in split_rules if each.is_whole(taxa)}
    sides = sorted(whole | {everyone ^ 1}, key=int.bit_count)
    tops, total = [1 << tip for tip in range(1, taxa)], 0.0
    for side in sides:
        outside = [top for top in tops if not top & side]
        total += sum(map(math.log, range(3, 2 * (len(tops) - len(outside)) - 2, 2)))
        tops = [*outside, side]
    return total


def _conflict(named: Sequence[Constraint], cause: str) -> InputError:
    remedy = "Change one of them, or leave it out of 'prset topologypr'."
    return InputError(cause, remedy, named[-1].file, named[-1].line)


def enforced(constraints: Sequence[Constraint], kept: Sequence[int]) -> dict[Constraint, SplitRule]:
    """The constraints as rules on the taxa that are kept. Those that every tree satisfies are left out."""
    found = {}
    for each in constraints:
        inside = bits(k for k, taxon in enumerate(kept) if taxon in each.inside)
        outside = bits(k for k, taxon in enumerate(kept) if taxon in each.outside)
        if min(inside.bit_count(), outside.bit_count()) > 1:
            found[each] = SplitRule(inside, outside, each.kind == "negative")
        elif each.kind == "negative" and inside and outside:
            raise _conflict([each], f"Every tree has the group that the constraint '{each.name}' forbids.")
    for (first, one), (second, other) in combinations(found.items(), 2):
        positive, negative = (other, one) if one.is_negative else (one, other)
        is_conflict = positive.implies(negative) if negative.is_negative else one.crosses(other)
        if is_conflict and not positive.is_negative:
            cause = f"No tree satisfies both the constraints '{first.name}' and '{second.name}'."
            raise _conflict([first, second], cause)
    if found and random_topology(len(kept), list(found.values()), np.random.default_rng(0)) is None:
        names = ", ".join(each.name for each in found)
        raise _conflict(list(found), f"No tree was found that satisfies all the constraints ({names}).")
    return found
