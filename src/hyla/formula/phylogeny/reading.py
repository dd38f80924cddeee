"""From whatever the user gives as `trees` to an even sample of rooted ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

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

_Tree: TypeAlias = str | PathLike[str] | Tree | SummaryTree
Trees: TypeAlias = HasRun | TreeSample | _Tree | Sequence[_Tree]

MOST_TREES = 100  # Each tree costs a fit, and more would add little to a mean over the trees.
_NEWICK = re.compile(r"\s*(\[[^]]*\]\s*)*\(")
_KINDS = "Give a run of hyla phylo, a NEXUS or Newick file, a fit, or Newick text."


@dataclass(frozen=True)
class _Candidates:
    """All the trees that the user gave, past any burn-in."""

    samples: Sequence[TreeSample | Sequence[Tree]]
    source: str
    is_rooted: bool | None = None  # If it is None, a tree is rooted if it forks in two at its base.
    dropped: int = 0
    outgroup: Sequence[str] = ()  # The user named this one for the run of the trees.
    file: str | None = None
    doubts: Sequence[str] = ()
    is_trusted: bool = True

    def __len__(self) -> int:
        return sum(map(len, self.samples))

    def __getitem__(self, number: int) -> Tree:
        """A tree, with its tips in the order of the first tree's."""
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


def _of_run(run: Run, source: str, file: str | None = None) -> _Candidates:
    if run.origin.method == "stones" or (run.origin.is_foreign and run.problems):
        cause = "These trees are from stepping stones, which move from the posterior to the prior."
        raise InputError(cause, "Give those of an ordinary run.", file)
    if not (run.taxa and run.trees):
        raise InputError("There are no trees in it, past any burn-in.", _KINDS, file)
    is_rooted, dropped = run.trees.is_rooted, run.runs * run.skipped_in("parents")
    outgroup = [run.taxa[run.outgroup]] if run.origin.settings.get("has_outgroup") and not is_rooted else []
    return _Candidates([run.trees], source, is_rooted, dropped, outgroup, file, _doubts(run))


def _of_files(paths: Sequence[Path], burnin: float | None) -> _Candidates:
    """The files are read one by one, since each has its own length and burn-in."""
    found, runs = [], []
    for path in paths:
        is_own = path.name == MANIFEST or (path / MANIFEST).is_file() or analyses_in(path)
        if is_own and paths[1:]:
            raise InputError("A run folder cannot be joined with other trees.", "Name it alone.", path)
        run = read_run(path)[0] if is_own else read_foreign([path], lambda *progress: None)
        runs.append(_after(run, burnin))
        found.append(_of_run(runs[-1], path.name, str(path)))
    return replace(
        found[0],
        samples=[each.samples[0] for each in found],
        source=listed([each.source for each in found], 5),
        is_rooted=_common_rooting(each.is_rooted for each in found),
        dropped=sum(each.dropped for each in found),
        file=None if paths[1:] else found[0].file,
        doubts=[doubt for each in found for doubt in each.doubts],
        is_trusted=are_files_trusted(paths, runs),
    )


def _one(given: object) -> tuple[Tree, bool | None]:
    """A tree, and whether it says that it is rooted."""
    if isinstance(given, SummaryTree):
        return given.tree, given.is_rooted
    if isinstance(given, str):
        mark = re.search(r"\[&([RU])\]", given.partition("(")[0].upper())
        return parse_newick(given), mark[1] == "R" if mark else None
    if not isinstance(given, Tree):
        raise InputError(f"A {type(given).__name__} cannot be one of the trees.", _KINDS)
    return given, None


def _is_path(given: object) -> bool:
    return isinstance(given, PathLike) or (isinstance(given, str) and not _NEWICK.match(given))


def _candidates(given: Trees, burnin: float | None) -> _Candidates:
    if isinstance(given, HasRun):
        run = _after(given._run, burnin)
        return replace(_of_run(run, run.origin.name), is_trusted=is_trusted(run))
    if isinstance(given, TreeSample):
        if burnin:
            cause = "These trees have lost their burn-in already."
            raise InputError(cause, "To change it, give the fit itself.")
        return _Candidates([given], "the sample", given.is_rooted, is_trusted=given.is_trusted)
    items: list[Any] = list(given) if isinstance(given, list | tuple) and given else [given]
    if all(map(_is_path, items)):
        return _of_files([path for each in items for path in expanded(Path(each))], burnin)
    if isinstance(given, str):
        items = [f"{text};" for text in given.split(";") if text.strip()]
    dropped = int((burnin or 0) * len(items))
    trees, stated = zip(*map(_one, items[dropped:]), strict=True)
    sample = [_with_taxa(tree, trees[0].taxa) for tree in trees]
    are_trusted = all(each.is_trusted for each in trees)
    return _Candidates([sample], "those given", _common_rooting(stated), dropped, is_trusted=are_trusted)


def _checked(tree: Tree, candidates: _Candidates) -> Tree:
    if not (tree.lengths[tree.parents >= 0] >= 0).all() or np.isinf(tree.lengths).any():
        cause = "A branch of a tree has no length, or a negative one."
        remedy = "Give trees with branch lengths, such as MrBayes's .t files."
        raise InputError(cause, remedy, candidates.file)
    if len(set(map(spelling, tree.taxa))) < len(tree.taxa):
        raise InputError("Two tips differ only in blanks and underscores.", "Rename one.", candidates.file)
    return Tree(tree.taxa, tree.parents, np.where(tree.parents < 0, 0.0, tree.lengths))


def _rooted(
    trees: Sequence[Tree], candidates: _Candidates, outgroup: Sequence[str]
) -> tuple[list[Tree], str]:
    forks = (len(tree.children()[tree.root]) == 2 for tree in trees)
    is_rooted = all(forks) if candidates.is_rooted is None else candidates.is_rooted
    if not (names := list(outgroup or candidates.outgroup)):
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
    but = f", but on the side of {names[0]} in the {broken:,} where it is not a clade" if broken else ""
    return rooted, f"on the outgroup {', '.join(names)}{but}"


def read_trees(
    given: Trees, burnin: float | None, most: int | None, outgroup: str | Sequence[str] | None
) -> TreeSet:
    if burnin is not None and not (isinstance(burnin, Real) and 0 <= float(burnin) < 1):
        raise InputError(f"burnin={burnin!r} is out of range.", "Give a share under 1, such as 0.25.")
    if most is not None and not (isinstance(most, Integral) and 1 <= int(most) <= 10_000):
        raise InputError(f"max_trees={most!r} is out of range.", "Give a whole number from 1 to 10,000.")
    candidates = _candidates(given, burnin)
    offered = len(candidates)
    count = min(offered, most or MOST_TREES)
    places = ((2 * k + 1) * offered // (2 * count) for k in range(count))
    chosen = [_checked(candidates[place], candidates) for place in places]
    trees, rooting = _rooted(chosen, candidates, names_in(outgroup))
    origin = f"{count:,} of {offered:,}, evenly spaced," if count < offered else f"{count:,}"
    origin += f" from {candidates.source}"
    origin += f", after a burn-in of {candidates.dropped:,}" if candidates.dropped else ""
    return TreeSet(trees, offered, origin, rooting, candidates.doubts, candidates.is_trusted)
