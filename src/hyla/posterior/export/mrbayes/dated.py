"""The tree files of a dated run.

As in MrBayes, the `.t` files have lengths in substitutions under a strict clock, with the clock's rate and
any relaxed lengths in comments. The summary trees are in the unit of time.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.export.mrbayes.branches import Branches
from hyla.posterior.export.mrbayes.consensus import newick_of, preamble, support_comment
from hyla.posterior.export.mrbayes.numerals import BATCH
from hyla.posterior.export.mrbayes.output import Output
from hyla.posterior.export.mrbayes.tree_text import rooted_texts
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import SummaryTree

_LABELS = {"igr": "IgrBrlens", "wn": "WNBrlens", "iln": "IlnBrlens", "tk02": "TK02Brlens"}


def _relaxed(run: Run) -> dict[int, str]:
    clocks = enumerate(run.origin.settings["dating"]["clocks"])
    return {number: _LABELS[kind] + subsets for number, (kind, subsets) in clocks if kind != "strict"}


def sample_lines(run: Run, number: int, output: Output) -> Iterator[str]:
    yield from ("[Param: tree]", "begin trees;", output.translation(indent=6))
    labels, nodes = _relaxed(run), run.draws["parents"].shape[2]
    declared, step = "".join(f"[&B {label}] " for label in labels.values()), max(BATCH // nodes, 1)
    for draws in (slice(start, start + step) for start in range(0, run.length, step)):
        rates, relaxed = run.clock_rates(number, draws), run.substitutions(number, draws)
        by_clock = relaxed.reshape(len(relaxed), -1, nodes)
        notes = {f"&B {label}": by_clock[:, clock] for clock, label in labels.items()}
        lengths = np.asarray(run.draws["lengths"][number, draws]) * rates
        texts = rooted_texts(np.asarray(run.draws["parents"][number, draws]), lengths, len(run.taxa), notes)
        for draw, (rate, text) in enumerate(zip(rates.ravel().tolist(), texts, strict=True), draws.start + 1):
            yield f"   tree gen.{draw * run.thin} {declared}= [&R] [&clockrate={rate:.6e}] {text};"
    yield "end;"


class NodeFigures(NamedTuple):
    """Each is under its name in `.vstat`, where lengths and heights are in substitutions."""

    times: dict[str, Branches]
    rates: dict[str, Branches]


def figures_of_nodes(run: Run, trees: DatedTrees, output: Output) -> NodeFigures:

    def kept(array: str, is_scaled: bool, number: int, piece: slice) -> Floats:
        draws = slice(piece.start + run.skipped, piece.stop + run.skipped)
        found = np.asarray(run.draws[array][number, draws])
        return found * run.clock_rates(number, draws) if is_scaled else found

    times = {
        "length": Branches(trees, partial(kept, "lengths", True), output),
        "height": Branches(trees, partial(kept, "ages", True), output, root_has_value=True),
        "age": Branches(trees, partial(kept, "ages", False), output, root_has_value=True),
    }
    rates = {f"{label}_rate": partial(trees._rates_in, clock) for clock, label in _relaxed(run).items()}
    return NodeFigures(times, {name: Branches(trees, measure, output) for name, measure in rates.items()})


def summary_lines(
    name: str, summary: SummaryTree, trees: DatedTrees, figures: NodeFigures, output: Output
) -> Iterator[str]:
    """FigTree measures its bars from the youngest tip, so those figures are there too, as heights."""
    tree, ages, kind = summary.tree, figures.times["age"], "HPD" if output.has_hpd else "CredInt"
    splits, rates = trees.splits_of(tree).tolist(), figures.rates.values()
    for branches in (ages, *rates):
        branches.summarise(splits)
    youngest, present = min(float(ages.summary(split).median) for split in splits), trees.present

    def described(label: str, branches: Branches, node: int, shift: float = 0.0, sign: int = 1) -> str:
        found = branches.summary(splits[node])
        mean, median, *ends = shift + sign * np.array([found.mean, found.median, found.lower, found.upper])
        interval = f"{{{min(ends):.8e},{max(ends):.8e}}}"
        return f",{label}_mean={mean:.8e},{label}_median={median:.8e},{label}_95%{kind}={interval}"

    def annotated(node: int) -> str:
        text = support_comment(ages, splits[node])[:-1]
        text += described("height", ages, node, -youngest) + described("age", ages, node)
        text += "" if present is None else described("date", ages, node, present, -1)
        if node < len(tree.taxa) and trees.ancestors:
            text += f",prob_ancestor={trees.ancestors.get(tree.taxa[node], 0):.8e}"
        if node == tree.root:
            return f"{text}]"
        for number, branches in enumerate(rates, 1):
            text += described(f"rate{number}" if len(rates) > 1 else "rate", branches, node)
        return f"{text}]:{tree.lengths[node]:.8e}"

    def labelled(node: int) -> str:
        support = f"{summary.support[node]:.3f}" if node in summary.support else ""
        return f"{support}:{tree.lengths[node]:.8e}"

    text = newick_of(tree, tree.children()[tree.root], labelled if output.is_simple else annotated)
    yield from preamble(output)
    yield f"   tree {name} = [&R] {text[:-1]}{'' if output.is_simple else annotated(tree.root)};"
    yield "end;"
