"""The tree files of a dated run.

As in MrBayes, the `.t` files have lengths in substitutions under a strict clock, with the clock's rate and
any relaxed lengths in comments. The summary trees are in the unit of time.
"""

from collections.abc import Iterator, Mapping
from functools import partial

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
from hyla.posterior.trees.splits import Measure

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
        notes = {
            f"&B {label}": relaxed[:, clock * nodes : (clock + 1) * nodes] for clock, label in labels.items()
        }
        lengths = np.asarray(run.draws["lengths"][number, draws]) * rates
        texts = rooted_texts(np.asarray(run.draws["parents"][number, draws]), lengths, len(run.taxa), notes)
        for draw, (rate, text) in enumerate(zip(rates.ravel().tolist(), texts, strict=True), draws.start + 1):
            yield f"   tree gen.{draw * run.thin} {declared}= [&R] [&clockrate={rate:.6e}] {text};"
    yield "end;"


def figures_of_nodes(run: Run, trees: DatedTrees, output: Output) -> dict[str, Branches]:
    """By their names in `.vstat`, where lengths and heights are in substitutions."""

    def kept(array: str, is_scaled: bool, number: int, piece: slice) -> Floats:
        draws = slice(piece.start + run.skipped, piece.stop + run.skipped)
        found = np.asarray(run.draws[array][number, draws])
        return found * run.clock_rates(number, draws) if is_scaled else found

    measures: dict[str, Measure] = {
        "length": partial(kept, "lengths", True),
        "height": partial(kept, "ages", True),
        "age": partial(kept, "ages", False),
    }
    measures |= {f"{label}_rate": partial(trees.rates_in, clock) for clock, label in _relaxed(run).items()}
    return {name: Branches(trees, measure, output) for name, measure in measures.items()}


def summary_lines(
    name: str, summary: SummaryTree, trees: DatedTrees, figures: Mapping[str, Branches], output: Output
) -> Iterator[str]:
    """FigTree measures its bars from the youngest tip, so those figures are there too, as heights."""
    tree, ages, kind = summary.tree, figures["age"], "HPD" if output.has_hpd else "CredInt"
    splits, rates = (
        trees.splits_of(tree).tolist(),
        [each for name, each in figures.items() if name.endswith("_rate")],
    )
    youngest, present = min(float(ages.summary(split).median) for split in splits), trees.present

    def described(label: str, branches: Branches, node: int, shift: float = 0.0, sign: int = 1) -> str:
        found = branches.summary(splits[node])
        mean, median, *ends = (
            shift + sign * each for each in (found.mean, found.median, found.lower, found.upper)
        )
        interval = f"{{{min(ends):.8e},{max(ends):.8e}}}"
        return f",{label}_mean={mean:.8e},{label}_median={median:.8e},{label}_95%{kind}={interval}"

    def annotated(node: int) -> str:
        text = (
            support_comment(ages, splits[node])[:-1]
            + described("height", ages, node, -youngest)
            + described("age", ages, node)
        )
        text += "" if present is None else described("date", ages, node, present, -1)
        if node < len(tree.taxa) and trees.ancestors:
            text += f",prob_ancestor={trees.ancestors.get(tree.taxa[node], 0):.8e}"
        for number, branches in enumerate(rates * (node != tree.root), 1):
            text += described("rate" + str(number) * (len(rates) > 1), branches, node)
        return f"{text}]" + f":{tree.lengths[node]:.8e}" * (node != tree.root)

    def labelled(node: int) -> str:
        return (
            f"{summary.support[node]:.3f}" if node in summary.support else ""
        ) + f":{tree.lengths[node]:.8e}"

    text = newick_of(tree, tree.children()[tree.root], labelled if output.is_simple else annotated)
    yield from preamble(output)
    yield f"   tree {name} = [&R] {text[:-1]}{'' if output.is_simple else annotated(tree.root)};"
    yield "end;"
