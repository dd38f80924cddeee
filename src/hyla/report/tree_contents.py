"""What a report says about a sample of trees."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hyla.posterior import presentation
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.verdict import MAX_ASDSF, MAX_SPLIT_DIFFERENCE
from hyla.report import dating, marginals, tree_mixing
from hyla.report.blocks import Block, gallery
from hyla.report.chart import Chart
from hyla.report.packing import packed, packed_chart
from hyla.report.phylogram import STRONG_SUPPORT, Phylogram, phylogram

_MOST_TOPOLOGIES, _MOST_TIPS_IN_ALL, _MOST_SPLITS = 10, 1200, 200
_BINS, _LENGTHS = 48, 2000


def agreement(trees: TreeSample) -> Iterator[Block]:
    if not trees.is_inner.any():
        return
    has_runs = len(trees.counts) > 1
    caption = (
        f"The runs' disagreement about the splits (ASDSF) should fall below {MAX_ASDSF}, and each "
        "split should "
        "lie near the diagonal. "
    ) * has_runs
    caption += (
        "On the map, similar topologies lie close together. Separate islands are fine if every run "
        "visits each "
        "of them; an island of one colour is a run that is stuck."
    )
    between = [tree_mixing.asdsf(trees), tree_mixing.run_against_run(trees)] if has_runs else []
    yield from gallery("Do the runs agree on the tree?", caption, [*between, tree_mixing.tree_space(trees)])
    caption = (
        "For the splits most in doubt, each run's probability so far. The lines should level off and meet."
    )
    yield from gallery("Split probabilities along the run", caption, tree_mixing.cumulative(trees))


def drawing(trees: TreeSample, title: str, summary: SummaryTree, drawn: Phylogram) -> dict[str, Any]:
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


def _distributions(trees: TreeSample, splits: list[int]) -> Iterator[Chart | None]:
    """For each branch, of its length; on a dated tree, of the age at its lower end."""
    if not isinstance(trees, DatedTrees):
        for own in trees.lengths_of(np.array(splits), _LENGTHS):
            yield marginals.lengths("", own, _BINS) if np.isfinite(own).any() else None
        return
    for ages in trees.sampled_ages(np.array(splits), _LENGTHS):
        times, label = (ages, "age") if trees.present is None else (trees.present - ages, "year")
        yield marginals.lengths("", times[: None if np.ptp(times) else 1].astype(float), _BINS, label)


def _viewer(trees: TreeSample, prob: float) -> Block:
    count = min(_MOST_TOPOLOGIES, _MOST_TIPS_IN_ALL // len(trees.taxa))
    # A topology that was seen once is no more probable than the others.
    commonest = [each for each in trees.commonest(count) if each.probability * len(trees) > 1.5]
    summaries = {"Majority-rule consensus": trees.consensus()}
    summaries |= {"Maximum clade credibility": trees.max_clade_credibility()} if trees.is_rooted else {}
    summaries |= {
        f"Topology {rank}, with probability {each.probability:.3g}": each
        for rank, each in enumerate(commonest, 1)
    }
    drawings = [
        drawing(trees, title, each, phylogram(each, trees, prob)) for title, each in summaries.items()
    ]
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
    caption += " The tree is unrooted: the place of its root means nothing." * (not trees.is_rooted)
    data = {"taxa": trees.taxa, "trees": drawings, "lengths": lengths, "strong": STRONG_SUPPORT}
    hint = "how old its lower end may be" if isinstance(trees, DatedTrees) else "how long it may be"
    return Block("tree", "The tree", caption, data | {"hint": hint})


def _topologies(trees: TreeSample, prob: float) -> Block:
    size = trees.credible_set_size(prob)
    shares = np.array([count for _, count in trees.topology_counts()[:_MOST_TOPOLOGIES]]) / len(trees)
    caption = (
        f"The {presentation.percent(prob)} credible set holds {size:,} of the topologies in "
        f"{len(trees):,} trees."
    )
    shares = shares[: max(size, np.count_nonzero(shares >= 0.001))]
    if shares[0] * len(trees) < 1.5:
        return Block("text", "The most probable trees", f"{caption} No two are alike, so go by the clades.")
    rows = [["topology", "probability", "cumulative", "in the credible set"]]
    rows += [
        [str(rank), f"{share:.3f}", f"{total:.3f}", "yes" if rank <= size else "no"]
        for rank, (share, total) in enumerate(zip(shares, shares.cumsum(), strict=True), 1)
    ]
    return Block("table", "The most probable trees", caption, None, rows)


def _splits(trees: TreeSample) -> Iterator[Block]:
    splits = tree_mixing.doubtful_splits(trees, _MOST_SPLITS)
    frequencies = trees.counts[:, splits].T / len(trees.split_at[0])
    has_runs, rows, flagged = len(trees.counts) > 1, [], set()
    for split, own in sorted(
        zip(splits.tolist(), frequencies, strict=True), key=lambda pair: -pair[1].mean()
    ):
        rows.append([trees.name_of(split, 6), f"{own.mean():.3f}"])
        rows[-1] += [f"{own.min():.3f}", f"{own.max():.3f}"] * has_runs
        flagged |= {rows[-1][0]} if np.ptp(own) >= MAX_SPLIT_DIFFERENCE else set()
    if rows:
        header = ["clade" if trees.is_rooted else "the smaller side", "probability"]
        header += ["lowest run", "highest run"] * has_runs
        caption = "Those that are neither nearly certain nor nearly absent."
        caption += f" These are the {_MOST_SPLITS} most in doubt." * (len(rows) == _MOST_SPLITS)
        yield Block("table", "Splits in doubt", caption, None, [header, *rows], frozenset(flagged))


def findings(trees: TreeSample, prob: float, calibrations: Iterable[Block] = ()) -> Iterator[Block]:
    yield _viewer(trees, prob)
    yield from calibrations
    if isinstance(trees, DatedTrees):
        yield from dating.ages(trees, prob)
    yield _topologies(trees, prob)
    yield from _splits(trees)
