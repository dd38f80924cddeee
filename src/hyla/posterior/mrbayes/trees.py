"""The `.t` files, and what `sumt` makes of them."""

import re
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.mrbayes.branches import Branches
from hyla.posterior.mrbayes.consensus import consensus_lines
from hyla.posterior.mrbayes.numerals import BATCH
from hyla.posterior.mrbayes.output import Output
from hyla.posterior.mrbayes.tree_text import tree_texts
from hyla.posterior.run import Run
from hyla.posterior.trees import TreeSample

_TREE_LENGTH = re.compile(r"TL(\{(?:all|[0-9,]+)\})?")
# As many lines as MrBayes's note.
_NOTE = """\
[Every topology among the kept draws, the most probable first.
Its posterior probability is p, and with more digits the weight W.
P adds up p over this topology and all those above it, so the 95%
credible set ends where P first reaches 0.95.]
"""


def write_trees(run: Run, output: Output) -> None:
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

    trees = run.trees
    assert trees
    # Unlike `TreeSample.consensus`, `sumt` keeps a split that is in exactly half of the trees.
    consensus = trees.greedy_consensus(0 if output.has_all_compatible else 0.5).tree
    for ending, label, lengths in zip(endings, labels, sets, strict=True):
        branches = Branches(trees, lengths[:, run.skipped :], output)
        lines = consensus_lines(consensus, run.outgroup, branches, output)
        output.write(ending + ".con.tre", lines, is_nexus=True)
        output.write(ending + ".trprobs", _topology_lines(run, trees, output), is_nexus=True)
        output.write(ending + ".parts", branches.partition_table(run.outgroup))
        output.write(ending + ".tstat", branches.probability_table())
        output.write(ending + ".vstat", branches.length_table(label))


def _sample_lines(run: Run, number: int, lengths: Floats, label: str, output: Output) -> Iterator[str]:
    yield from (f"[Param: tree{label}]", "begin trees;", output.translation(indent=6))
    texts = tree_texts(run.draws["parents"][number], lengths, len(run.taxa), run.outgroup)
    yield from (f"   tree gen.{draw * run.thin} = [&U] {text};" for draw, text in enumerate(texts, 1))
    yield "end;"


def _topology_lines(run: Run, trees: TreeSample, output: Output) -> Iterator[str]:
    yield from (_NOTE, "begin trees;", output.translation(indent=3))
    examples, counts = zip(*trees.topology_counts(), strict=True)
    step = max(BATCH // len(run.taxa), 1)
    batches = (
        np.array([trees[each].parents for each in examples[k : k + step]])
        for k in range(0, len(examples), step)
    )
    texts = (text for batch in batches for text in tree_texts(batch, None, len(run.taxa), run.outgroup))
    for rank, (text, count, so_far) in enumerate(zip(texts, counts, accumulate(counts), strict=True), 1):
        share, total = count / len(trees), so_far / len(trees)
        yield f"   tree tree_{rank} [p = {share:.3f}, P = {total:.3f}] = [&W {share:.6f}] {text};"
    yield "end;"
