"""What a report says about a sample of trees."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from hyla.posterior import presentation
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.verdict.trees import MAX_ASDSF, MAX_SPLIT_DIFFERENCE
from hyla.report import dating, marginals, tree_mixing
from hyla.report.chart import Chart
from hyla.report.packing import packed, packed_chart
from hyla.report.panels import Panel, gallery, table_panel
from hyla.report.phylogram import STRONG_SUPPORT, Phylogram, phylogram

_MOST_TOPOLOGIES, _MOST_TIPS_IN_ALL, _MOST_SPLITS = 10, 1200, 200  # These keep the page small.
_BINS, _LENGTHS = 48, 2000  # Each branch has a chart, so these are coarser than for a parameter.
_Json: TypeAlias = dict[str, Any]


def agreement(trees: TreeSample) -> Iterator[Panel]:
    if not trees.is_inner.any():
        return
    caption, between = "", []
    if len(trees.counts) > 1:
        between = [tree_mixing.asdsf(trees), tree_mixing.run_against_run(trees)]
        caption = (
            f"The runs' disagreement about the splits (ASDSF) should fall below {MAX_ASDSF}, and each split "
            "should lie near the diagonal. "
        )
    caption += (
        "On the map, similar topologies lie close together. Separate islands are fine if every run visits "
        "each of them; an island of one colour is a run that is stuck."
    )
    yield from gallery("Do the runs agree on the tree?", caption, [*between, tree_mixing.tree_space(trees)])
    caption = (
        "For the splits most in doubt, each run's probability so far. The lines should level off and meet."
    )
    yield from gallery("Split probabilities along the run", caption, tree_mixing.cumulative(trees))


def drawing(trees: TreeSample, title: str, summary: SummaryTree, drawn: Phylogram) -> _Json:
    return {
        "title": title,
        "parents": drawn.parents.tolist(),
        "across": packed(drawn.across),
        "down": drawn.down.round(3).tolist(),
        "support": {node: round(value, 4) for node, value in drawn.support.items()},
        "splits": trees.splits_of(summary.tree).tolist(),
        "bar": drawn.bar,
        "unit": drawn.unit,
        "ticks": list(drawn.ticks.items()),
        "intervals": {node: [float(f"{end:.5g}") for end in ends] for node, ends in drawn.intervals.items()},
        "colours": drawn.colours,
        "legend": list(drawn.legend.items()),
        "newick": summary.newick,
    }


def tree_panel(
    title: str, caption: str, taxa: Sequence[str], drawings: list[_Json], charts: dict[int, _Json], hint: str
) -> Panel:
    """A click on a branch shows the chart of its split, and `hint` says what that will be."""
    data = {"taxa": taxa, "trees": drawings, "lengths": charts, "strong": STRONG_SUPPORT, "hint": hint}
    return Panel("tree", title, caption, data)


def _distributions(trees: TreeSample, splits: list[int]) -> Iterator[Chart | None]:
    """A chart of each branch's length; on a dated tree, of the age at its younger end."""
    if not isinstance(trees, DatedTrees):
        for own in trees._lengths_of(np.array(splits), _LENGTHS):
            yield marginals.lengths("", own, _BINS) if np.isfinite(own).any() else None
        return
    for ages in trees._gather(np.array(splits), trees._heights_in, _LENGTHS):
        times, label = (ages, "age") if trees.present is None else (trees.present - ages, "year")
        yield marginals.lengths("", times[: None if np.ptp(times) else 1].astype(float), _BINS, label)


def _viewer(trees: TreeSample, prob: float) -> Panel:
    count = min(_MOST_TOPOLOGIES, _MOST_TIPS_IN_ALL // len(trees.taxa))
    # A topology that was seen once is no more probable than the others.
    commonest = [each for each in trees.commonest(count) if each.probability * len(trees) > 1.5]
    summaries = {"Majority-rule consensus": trees.consensus()}
    summaries |= {"Maximum clade credibility": trees.max_clade_credibility()} if trees.is_rooted else {}
    summaries |= {
        f"Topology {rank}, with probability {each.probability:.3g}": each
        for rank, each in enumerate(commonest, 1)
    }
    drawings = [drawing(trees, name, each, phylogram(each, trees, prob)) for name, each in summaries.items()]
    splits = sorted({split for each in drawings for split in each["splits"]})
    charts = zip(splits, _distributions(trees, splits), strict=True)
    lengths = {split: packed_chart(chart) for split, chart in charts if chart}
    measure = "Branch lengths are medians"
    if isinstance(trees, DatedTrees):
        measure = f"Nodes are at their median ages, with {presentation.percent(prob)} HPD intervals as bars"
    caption = (
        f"Numbers are the probabilities of clades, orange if under {STRONG_SUPPORT}. {measure}; click a "
        "branch or a name for the whole distribution."
    )
    if not trees.is_rooted:
        caption += " The tree is unrooted: the place of its root means nothing."
    hint = "how old its lower end may be" if isinstance(trees, DatedTrees) else "how long it may be"
    return tree_panel("The tree", caption, trees.taxa, drawings, lengths, hint)


def _topologies(trees: TreeSample, prob: float) -> Panel:
    size = trees.credible_set_size(prob)
    shares = np.array([count for _, count in trees._topology_counts()[:_MOST_TOPOLOGIES]]) / len(trees)
    caption = (
        f"The {presentation.percent(prob)} credible set holds {size:,} of the topologies in "
        f"{len(trees):,} trees."
    )
    shares = shares[: max(size, np.count_nonzero(shares >= 0.001))]
    if shares[0] * len(trees) < 1.5:
        return Panel("text", "The most probable trees", f"{caption} No two are alike, so go by the clades.")
    rows = [["topology", "probability", "cumulative", "in the credible set"]]
    rows += [
        [str(rank), f"{share:.3f}", f"{total:.3f}", "yes" if rank <= size else "no"]
        for rank, (share, total) in enumerate(zip(shares, shares.cumsum(), strict=True), 1)
    ]
    return table_panel("The most probable trees", caption, rows)


def _splits(trees: TreeSample) -> Iterator[Panel]:
    splits = tree_mixing.doubtful_splits(trees, _MOST_SPLITS)
    frequencies, rows, flagged = zip(splits.tolist(), trees._frequencies(splits).T, strict=True), [], set()
    for split, own in sorted(frequencies, key=lambda pair: -pair[1].mean()):
        rows.append([trees.name_of(split, 6), f"{own.mean():.3f}", f"{own.min():.3f}", f"{own.max():.3f}"])
        flagged |= {rows[-1][0]} if np.ptp(own) >= MAX_SPLIT_DIFFERENCE else set()
    if rows:
        side, width = "clade" if trees.is_rooted else "the smaller side", 4 if len(trees.counts) > 1 else 2
        header = [side, "probability", "lowest run", "highest run"]
        caption = "Those that are neither nearly certain nor nearly absent."
        if len(rows) == _MOST_SPLITS:
            caption += f" These are the {_MOST_SPLITS} most in doubt."
        yield table_panel("Splits in doubt", caption, [row[:width] for row in (header, *rows)], flagged)


def findings(trees: TreeSample, prob: float, calibrations: Iterable[Panel] = ()) -> Iterator[Panel]:
    yield _viewer(trees, prob)
    yield from calibrations
    if isinstance(trees, DatedTrees):
        yield from dating.ages(trees, prob)
    yield _topologies(trees, prob)
    yield from _splits(trees)
