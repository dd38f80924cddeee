"""Where a chain starts: at a random tree or the user's, and at random parameters."""

from dataclasses import astuple

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.errors import InputError
from hyla.phylo.parameters.priors import Terms
from hyla.phylo.parameters.table import BRANCH_LIMITS, GROUPED, ORDERED_RATIOS, TREE_LENGTH, limited
from hyla.phylo.target import TreeTarget
from hyla.phylo.trees import constraints

_USUAL_LENGTH = 0.02  # A first tree's branches are this long, or shorter if the sequences are more alike.


def near(centre: float, terms: Terms, random: np.random.Generator, factor: float = 3) -> float:
    """A random value within a factor of `centre`, or as near as the prior's limits allow."""
    centre = min(max(centre, terms.lower), terms.upper)
    return random.uniform(max(centre / factor, terms.lower), min(centre * factor, terms.upper))


def random_topology(target: TreeTarget, random: np.random.Generator) -> Ints:
    """A starting tree is perturbed by resolving some of its branches anew, as are its polytomies."""
    splits = constraints.splits_of(target.trees.given) if target.trees.given else []
    perturbations = target.trees.perturbations if target.trees.role == "start" else 0
    dropped = random.permutation(len(splits))[:perturbations]
    wanted = [*target.split_rules, *(split for number, split in enumerate(splits) if number not in dropped)]
    parents = constraints.random_topology(target.tips, wanted, random)
    if parents is None:
        remedy = "Leave one out, or the starting tree."
        raise InputError("No tree to start from satisfies all the constraints.", remedy)
    return parents


def _given_lengths(target: TreeTarget) -> dict[int, float]:
    """The user's length of each branch, by its side without the first taxon. Branches in a row add up."""
    found: dict[int, float] = {}
    if tree := target.trees.given:
        taxa = len(target.taxa)
        for clade, length in zip(constraints.clades(tree.parents, taxa), tree.lengths.tolist(), strict=True):
            side = constraints.side_of(clade, taxa)
            found[side] = found.get(side, 0.0) + length
    return {side: length for side, length in found.items() if not np.isnan(length)}


def random_lengths(target: TreeTarget, parents: Ints, random: np.random.Generator) -> Floats:
    """Lengths shaped (set, node). They are those of the user's tree, and otherwise short ones."""
    taxa, given = len(target.taxa), _given_lengths(target)
    sides = [constraints.side_of(clade, taxa) for clade in constraints.clades(parents, taxa)]
    usual = min(_USUAL_LENGTH, target.divergence)
    lengths = np.zeros((len(target.branch_priors), len(parents)))
    for own, prior in zip(lengths, target.branch_priors, strict=True):
        branches = prior.terms(taxa)
        for node in np.flatnonzero(parents >= 0).tolist():
            terms = limited(branches.external if node < taxa else branches.internal, BRANCH_LIMITS)
            centre, factor = (given[sides[node]], 1) if sides[node] in given else (usual, 3)
            own[node] = near(centre, terms, random, factor)
    return lengths


def random_values(target: TreeTarget, lengths: Floats, random: np.random.Generator) -> Floats:
    table = target.table
    values = table.values
    for number in table.free:
        row = table.rows[number]
        if row.terms and not row.is_discrete:
            # A long simplex is slow to find its way, so it starts nearer.
            values[number] = near(row.value, row.terms, random, 1 + min(2, 16 / (len(row.simplex) or 1)))
    for simplex in table.simplexes:
        values[simplex] /= values[simplex].sum()
    for kind, start, stop, other in map(astuple, table.couplings):
        if kind == ORDERED_RATIOS:
            values[start:stop].sort()
        elif kind != GROUPED and table.rows[other].is_discrete:
            values[other] = random.choice(stop - start, p=values[start:stop])
    values[TREE_LENGTH : TREE_LENGTH + len(lengths)] = lengths.sum(axis=1)
    return values


def random_start(target: TreeTarget, random: np.random.Generator) -> tuple[Ints, Floats, Floats]:
    parents = random_topology(target, random)
    lengths = random_lengths(target, parents, random)
    return parents, lengths, random_values(target, lengths, random)


def start_at(target: TreeTarget, draw: Arrays) -> tuple[Ints, Floats, Floats]:
    parents = draw["parents"]
    return parents, draw["lengths"].reshape(-1, len(parents)), target.table.values_in(draw["values"])
