"""From an analysis and its alignment to the target of the sampler."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hyla.core.errors import InputError
from hyla.formats.sequences import STATES, UNKNOWN, Alignment
from hyla.phylo.analysis import Analysis, Constraint, TreeSettings
from hyla.phylo.data.characters import Characters, characters_of
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.dating.clades import ORIGIN, calibrated_clades, with_origin, with_origin_above
from hyla.phylo.dating.model import Timescale
from hyla.phylo.parameters.linking import Linking, SharedParameter
from hyla.phylo.target import TreeTarget
from hyla.phylo.trees import constraints
from hyla.phylo.trees.constraints import SplitRule

_GUIDING_SITES = 8192  # More would hardly sharpen the guidance, which every thread of a chain repeats.
_GUIDING_STATES = 4  # Few morphological sites have more, and each number of states costs a compilation.


@dataclass(frozen=True)
class Assembly:
    """The sampler's target, with what is needed to describe it and to report on it.

    Attributes:
        characters: The characters of each subset.
        ancestors: The taxa of each hard constraint, as bits. On an unrooted tree they are on the side away
            from the outgroup.
    """

    analysis: Analysis
    target: TreeTarget
    characters: Sequence[Sequence[Characters]]
    shared: Sequence[SharedParameter]
    outgroup: int
    ancestors: dict[str, int]
    notes: Sequence[str]


def _guides(alignment: Alignment, kept: list[int], sites: NDArray[np.intp]) -> Iterator[NDArray[np.bool_]]:
    kinds = alignment.kinds[sites]
    for is_protein in (False, True):
        cells = alignment.cells.take(sites[(kinds == "protein") == is_protein], axis=1)[kept]
        states = len(STATES["protein"]) if is_protein else _GUIDING_STATES
        cells[(cells & ((1 << states) - 1)) == 0] = UNKNOWN
        patterns = Patterns.of(cells, states)
        if patterns.informative.any():
            informative = patterns.of_site[patterns.informative[patterns.of_site]]
            yield patterns.tips[:, np.sort(informative[:: math.ceil(len(informative) / _GUIDING_SITES)])]


def _trees(
    trees: TreeSettings, taxa: tuple[str, ...], enforced: dict[Constraint, SplitRule], file: str | None
) -> TreeSettings:
    """The settings with any given tree cut down to the taxa that are kept, and checked."""
    given, role = trees.given, trees.role
    if given is None:
        return trees
    tree = given.with_tips(taxa, [given.taxa.index(taxon) for taxon in taxa])
    tree = with_origin_above(tree) if trees.dating else tree
    splits = constraints.splits_of(tree)
    if role == "fixed lengths" and not (given.lengths >= 0).all():
        remedy = "Give each a length of 0 or more."
        raise InputError("A branch of the fixed tree has no length.", remedy, file)
    for constraint, rule in enforced.items():
        if any(split.implies(rule) if rule.is_negative else split.crosses(rule) for split in splits):
            cause = f"The starting tree breaks the constraint '{constraint.name}'."
            remedy = "Change the tree, or start from a random one."
            raise InputError(cause, remedy, constraint.file, constraint.line)
    return replace(trees, given=tree)


def _notes(
    analysis: Analysis, characters: Sequence[Sequence[Characters]], taxa: Sequence[str]
) -> Iterator[str]:
    for subset, own in zip(analysis.subsets, characters, strict=True):
        left_out = sorted(set(subset.sites).difference(*(each.sites.ravel().tolist() for each in own)))
        if left_out:
            sites = ", ".join(str(site + 1) for site in left_out[:12]) + (", ..." if left_out[12:] else "")
            yield (
                f"As in MrBayes, {len(left_out)} of the sites are left out, since the coding says that none "
                f"like them was recorded: {sites}."
            )
    is_blank = np.all([each.patterns.blank for own in characters for each in own], axis=0)
    for taxon in np.flatnonzero(is_blank).tolist():
        yield f"'{taxa[taxon]}' has only gaps and missing data, so it can go anywhere."


def assemble(alignment: Alignment, analysis: Analysis, file: str | None) -> Assembly:
    kept = [taxon for taxon in range(len(alignment.taxa)) if taxon not in analysis.deleted]
    taxa = tuple(alignment.taxa[taxon] for taxon in kept)
    # A matrix of question marks is how palaeontologists date a tree by the ages of its tips alone.
    is_blank = bool(analysis.trees.dating) and all((alignment.cells[each] == UNKNOWN).all() for each in kept)
    if is_blank:
        subsets = (replace(each, model=replace(each.model, unseen=frozenset())) for each in analysis.subsets)
        analysis = replace(analysis, subsets=tuple(subsets))
    characters = [characters_of(subset, alignment, kept, file) if kept else [] for subset in analysis.subsets]
    if not any(characters):
        raise InputError("No site is left to analyse.", "Check 'exclude', 'delete' and 'lset coding'.", file)
    blank = "The matrix holds no data, so the ages and constraints alone give the tree."
    notes = [blank] if is_blank else list(_notes(analysis, characters, taxa))
    dating, given = analysis.trees.dating, analysis.trees.constraints
    calibrated = calibrated_clades(dating, kept) if dating else {}
    tips = [*kept, ORIGIN] if dating else kept
    enforced = constraints.enforced(with_origin(given) if dating else given, tips)
    outgroup = kept.index(analysis.outgroup) if analysis.outgroup in kept else 0
    ancestors: dict[str, int] = {}
    for each in given:
        side = each.outside if kept[outgroup] in each.inside and not dating else each.inside
        clade = constraints.bits(number for number, taxon in enumerate(kept) if taxon in side)
        if each.kind == "hard" and clade.bit_count() > 1:
            ancestors[each.name] = clade
    timescale = Timescale(dating, len(taxa), calibrated, list(ancestors.values())) if dating else None
    linking = Linking(analysis.subsets, characters, analysis.trees.role == "fixed lengths", timescale)
    sites = np.concatenate([each.sites.ravel() for own in characters for each in own])
    target = TreeTarget(
        taxa,
        linking.table,
        linking.divisions,
        tuple(linking.branch_priors),
        tuple(enforced.values()),
        _trees(analysis.trees, taxa, enforced, file),
        linking.dated,
        guides=tuple(_guides(alignment, kept, sites)),
    )
    return Assembly(analysis, target, characters, linking.shared, outgroup, ancestors, notes)
