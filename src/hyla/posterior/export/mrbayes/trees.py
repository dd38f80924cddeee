"""The `.t` files, and what `sumt` makes of them."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate, chain, islice

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.export.mrbayes import dated
from hyla.posterior.export.mrbayes.branches import Branches
from hyla.posterior.export.mrbayes.consensus import consensus_lines
from hyla.posterior.export.mrbayes.numerals import BATCH
from hyla.posterior.export.mrbayes.output import Output
from hyla.posterior.export.mrbayes.tree_text import rooted_texts, tree_texts
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import SummaryTree, TreeSample

_TREE_LENGTH = re.compile(r"TL(\{(?:all|[0-9,]+)\})?")
# The note has as many lines as MrBayes's, since scripts pick the trees out by line number.
_NOTE = """\
[Every topology among the kept draws, the most probable first.
Its posterior probability is p, and with more digits the weight W.
P adds up p over this topology and all those above it, so the 95%
credible set ends where P first reaches 0.95.]
"""


def _consensus(trees: TreeSample, output: Output) -> SummaryTree:
    # Unlike `TreeSample.consensus`, `sumt` keeps a split that is in exactly half of the trees.
    return trees._greedy_consensus(0 if output.has_all_compatible else 0.5)


def _write_tables(run: Run, ending: str, figures: Mapping[str, Branches], output: Output) -> None:
    first, tables = next(iter(figures.values())), [each.table(name) for name, each in figures.items()]
    output.write(ending + ".trprobs", _topology_lines(run, first.trees, output), is_nexus=True)
    output.write(ending + ".parts", first.partition_table(run.outgroup))
    output.write(ending + ".tstat", first.probability_table())
    output.write(ending + ".vstat", chain(tables[0], *(islice(each, 1, None) for each in tables[1:])))


def write_dated_trees(run: Run, output: Output) -> None:
    for number in range(run.runs):
        output.write(f"{output.of_run(number)}.t", dated.sample_lines(run, number, output), is_nexus=True)
    if output.has_summaries and isinstance(trees := run.trees, DatedTrees):
        figures = dated.figures_of_nodes(run, trees, output)
        for ending, name, summary in (
            (".con.tre", output.consensus_name, _consensus(trees, output)),
            (".mcc.tre", "max_clade_credibility", trees.max_clade_credibility()),
        ):
            output.write(ending, dated.summary_lines(name, summary, trees, figures, output), is_nexus=True)
        _write_tables(run, "", figures.times | figures.rates, output)


def _piece_of(lengths: Floats, run: int, piece: slice) -> Floats:
    return np.asarray(lengths[run, piece])


def write_unrooted_trees(run: Run, output: Output) -> None:
    """With unlinked branch lengths, each set of lengths has files of its own: `.tree1`, `.tree2`, ..."""
    held, nodes = run.draws["lengths"], run.draws["parents"].shape[2]
    sets = [held[..., start : start + nodes] for start in range(0, held.shape[2], nodes)]
    endings = [f".tree{number + 1}" for number in range(len(sets))] if len(sets) > 1 else [""]
    labels = [found[1] or "" for name in run.columns if (found := _TREE_LENGTH.fullmatch(name))]
    labels = labels if len(labels) == len(sets) else [""] * len(sets)
    for ending, label, lengths in zip(endings, labels, sets, strict=True):
        for number in range(run.runs):
            lines = _sample_lines(run, number, lengths[number], label, output)
            output.write(f"{ending}{output.of_run(number)}.t", lines, is_nexus=True)
    if not output.has_summaries:
        return

    trees = run.require_trees()
    consensus = _consensus(trees, output).tree
    for ending, label, lengths in zip(endings, labels, sets, strict=True):
        branches = Branches(trees, partial(_piece_of, lengths[:, run.skipped :]), output)
        lines = consensus_lines(consensus, run.outgroup, branches, output)
        output.write(ending + ".con.tre", lines, is_nexus=True)
        _write_tables(run, ending, {f"length{label}": branches}, output)


def _sample_lines(run: Run, number: int, lengths: Floats, label: str, output: Output) -> Iterator[str]:
    yield from (f"[Param: tree{label}]", "begin trees;", output.translation(indent=6))
    texts = tree_texts(run.draws["parents"][number], lengths, len(run.taxa), run.outgroup)
    yield from (f"   tree gen.{draw * run.thin} = [&U] {text};" for draw, text in enumerate(texts, 1))
    yield "end;"


def _topology_lines(run: Run, trees: TreeSample, output: Output) -> Iterator[str]:
    yield from (_NOTE, "begin trees;", output.translation(indent=3))
    examples, counts = zip(*trees._topology_counts(), strict=True)
    step = max(BATCH // len(run.taxa), 1)
    groups = (examples[start : start + step] for start in range(0, len(examples), step))
    batches = (np.array([trees[each].parents for each in group]) for group in groups)
    write = rooted_texts if trees.is_rooted else partial(tree_texts, outgroup=run.outgroup)
    texts = (text for batch in batches for text in write(batch, None, len(run.taxa)))
    for rank, (text, count, so_far) in enumerate(zip(texts, counts, accumulate(counts), strict=True), 1):
        share, total = count / len(trees), so_far / len(trees)
        marks = f"[&R] [&W {share:.6f}]" if trees.is_rooted else f"[&W {share:.6f}]"
        yield f"   tree tree_{rank} [p = {share:.3f}, P = {total:.3f}] = {marks} {text};"
    yield "end;"
