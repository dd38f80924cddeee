"""From whatever the user gives as `trees` to an even sample of rooted ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.errors import InputError
from hyla.core.tree import Tree
from hyla.formats.newick import parse_newick
from hyla.formula.parsing.syntax import listed
from hyla.formula.phylogeny import geometry
from hyla.formula.phylogeny.doubts import are_files_trusted, is_trusted
from hyla.formula.phylogeny.tree_set import TreeSet, names_in, spelling, tip_numbers
from hyla.posterior.foreign.files import expanded
from hyla.posterior.foreign.reading import read_foreign
from hyla.posterior.run import HasRun, Run
from hyla.posterior.storage.manifest import MANIFEST, analyses_in, read_run
from hyla.posterior.trees.sample import SummaryTree, TreeSample

MOST_TREES = 100
_NEWICK = re.compile(r"\s*(\[[^]]*\]\s*)*\(")
_KINDS = "Give a run of hyla phylo, a NEXUS or Newick file, a fit, or Newick text."


@dataclass(frozen=True)
class _Offer:
    samples: Sequence[Any]  # each counts and indexes its trees
    source: str
    is_rooted: bool | None = None  # None: each tree shows it, by forking in two at its base
    dropped: int = 0
    outgroup: Sequence[str] = ()  # one that the user named for the run
    file: str | None = None
    doubts: Sequence[str] = ()
    is_trusted: bool = True

    def __len__(self) -> int:
        return sum(map(len, self.samples))

    def __getitem__(self, number: int) -> Tree:
        """With the tips in the order of the first."""
        ends = np.cumsum(list(map(len, self.samples)))
        which = int(np.searchsorted(ends, number, "right"))
        tree: Tree = self.samples[which][number - int(ends[which]) + len(self.samples[which])]
        return _with_taxa(tree, self.samples[0][0].taxa) if which else tree


def _with_taxa(tree: Tree, taxa: tuple[str, ...]) -> Tree:
    if tree.taxa == taxa:
        return tree
    if odd := sorted(set(map(spelling, taxa)) ^ set(map(spelling, tree.taxa))):
        raise InputError(f"Only some of the trees have {listed(odd, 5)}.", "Give trees of the same taxa.")
    return tree.with_tips(taxa, tip_numbers(taxa, tree.taxa, "taxon"))


def _common_rooting(stated: Iterable[bool | None]) -> bool | None:
    if len(kinds := set(stated) - {None}) > 1:
        raise InputError("Some of the trees are rooted, and some are not.", "Give trees of one kind.")
    return next(iter(kinds), None)


def _doubts(run: Run) -> list[str]:
    if run.origin.prior_only:
        return ["The trees are from the prior, and owe nothing to an alignment."]
    # The runs of a folder may have been cut to one length.
    return list(run.notes) if run.origin.is_foreign and run.runs > 1 else []


def _after(run: Run, burnin: float | None) -> Run:
    return run if burnin is None else replace(run, burnin=burnin)


def _of_run(run: Run, source: str, file: str | None = None) -> _Offer:
    if run.origin.method == "stones" or (run.origin.is_foreign and run.problems):
        cause = "These trees are from stepping stones, which move from the posterior to the prior."
        raise InputError(cause, "Give those of an ordinary run.", file)
    if not (run.taxa and run.trees):
        raise InputError("There are no trees in it, past any burn-in.", _KINDS, file)
    is_rooted, dropped = run.trees.is_rooted, run.runs * run.skipped_in("parents")
    outgroup = [run.taxa[run.outgroup]] if run.origin.settings.get("has_outgroup") and not is_rooted else []
    return _Offer([run.trees], source, is_rooted, dropped, outgroup, file, _doubts(run))


def _of_files(paths: Sequence[Path], burnin: float | None) -> _Offer:
    """One by one, since each has its own length and burn-in."""
    offers, runs = [], []
    for path in paths:
        is_own = path.name == MANIFEST or (path / MANIFEST).is_file() or analyses_in(path)
        if is_own and paths[1:]:
            raise InputError("A run folder cannot be joined with other trees.", "Name it alone.", path)
        runs.append(
            _after(read_run(path)[0] if is_own else read_foreign([path], lambda *progress: None), burnin)
        )
        offers.append(_of_run(runs[-1], path.name, str(path)))
    return replace(
        offers[0],
        samples=[each.samples[0] for each in offers],
        source=listed([each.source for each in offers], 5),
        is_rooted=_common_rooting(each.is_rooted for each in offers),
        dropped=sum(each.dropped for each in offers),
        file=None if paths[1:] else offers[0].file,
        doubts=[doubt for each in offers for doubt in each.doubts],
        is_trusted=are_files_trusted(paths, runs),
    )


def _one(given: Any) -> tuple[Tree, bool | None]:
    """A tree, and whether it says that it is rooted."""
    if isinstance(given, SummaryTree):
        return given.tree, given.is_rooted
    if isinstance(given, str):
        mark = re.search(r"\[&([RU])\]", given.partition("(")[0].upper())
        return parse_newick(given), mark[1] == "R" if mark else None
    if not isinstance(given, Tree):
        raise InputError(f"A {type(given).__name__} cannot be one of the trees.", _KINDS)
    return given, None


def _is_path(given: Any) -> bool:
    return isinstance(given, PathLike) or (isinstance(given, str) and not _NEWICK.match(given))


def _offer(given: Any, burnin: float | None) -> _Offer:
    if isinstance(given, HasRun):
        run = _after(given._run, burnin)
        return replace(_of_run(run, run.origin.name), is_trusted=is_trusted(run))
    if isinstance(given, TreeSample):
        if burnin:
            raise InputError(
                "These trees have lost their burn-in already.", "To change it, give the fit itself."
            )
        return _Offer([given], "the sample", given.is_rooted, is_trusted=given.is_trusted)
    items = list(given) if isinstance(given, list | tuple) and given else [given]
    if all(map(_is_path, items)):
        return _of_files([path for each in items for path in expanded(Path(each))], burnin)
    if isinstance(given, str):
        items = [f"{text};" for text in given.split(";") if text.strip()]
    dropped = int((burnin or 0) * len(items))
    trees, stated = zip(*map(_one, items[dropped:]), strict=True)
    sample = [_with_taxa(tree, trees[0].taxa) for tree in trees]
    are_trusted = all(each.is_trusted for each in trees)
    return _Offer([sample], "those given", _common_rooting(stated), dropped, is_trusted=are_trusted)


def _checked(tree: Tree, offer: _Offer) -> Tree:
    if not (tree.lengths[tree.parents >= 0] >= 0).all() or np.isinf(tree.lengths).any():
        cause = "A branch of a tree has no length, or a negative one."
        raise InputError(cause, "Give trees with branch lengths, such as MrBayes's .t files.", offer.file)
    if len(set(map(spelling, tree.taxa))) < len(tree.taxa):
        raise InputError("Two tips differ only in blanks and underscores.", "Rename one.", offer.file)
    return Tree(tree.taxa, tree.parents, np.where(tree.parents < 0, 0.0, tree.lengths))


def _rooted(trees: Sequence[Tree], offer: _Offer, outgroup: Sequence[str]) -> tuple[list[Tree], str]:
    forks = (len(tree.children()[tree.root]) == 2 for tree in trees)
    is_rooted = all(forks) if offer.is_rooted is None else offer.is_rooted
    if not (names := list(outgroup or offer.outgroup)):
        if is_rooted:
            return list(trees), "as they came"
        how = "at the midpoint, since they are unrooted and no outgroup was named"
        return list(map(geometry.rooted_at_midpoint, trees)), how
    tips = list(dict.fromkeys(tip_numbers(names, trees[0].taxa, "outgroup")))
    if len(tips) == len(trees[0].taxa):
        raise InputError("The outgroup holds every tip.", "Name just those outside the group you study.")
    rooted = [
        tree if is_rooted and geometry.parts_at_root(tree, tips) else geometry.rooted_on(tree, tips)
        for tree in trees
    ]
    broken = sum(not geometry.parts_at_root(tree, tips) for tree in rooted)
    but = f", but on the side of {names[0]} in the {broken:,} where it is not a clade" * bool(broken)
    return rooted, f"on the outgroup {', '.join(names)}{but}"


def read_trees(
    given: Any, burnin: float | None, most: int | None, outgroup: str | Sequence[str] | None
) -> TreeSet:
    if burnin is not None and not (isinstance(burnin, Real) and 0 <= float(burnin) < 1):
        raise InputError(f"burnin={burnin!r} is out of range.", "Give a share under 1, such as 0.25.")
    if most is not None and not (isinstance(most, Integral) and 1 <= int(most) <= 10_000):
        raise InputError(f"max_trees={most!r} is out of range.", "Give a whole number from 1 to 10,000.")
    offer = _offer(given, burnin)
    offered = len(offer)
    count = min(offered, most or MOST_TREES)
    chosen = [_checked(offer[(2 * place + 1) * offered // (2 * count)], offer) for place in range(count)]
    trees, rooting = _rooted(chosen, offer, names_in(outgroup))
    origin = f"{count:,} of {offered:,}, evenly spaced," if count < offered else f"{count:,}"
    origin += f" from {offer.source}" + f", after a burn-in of {offer.dropped:,}" * bool(offer.dropped)
    return TreeSet(trees, offered, origin, rooting, offer.doubts, offer.is_trusted)
