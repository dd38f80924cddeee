"""Charts of whether runs agree on the tree, after AWTY (Nylander et al. 2008) and Hillis et al. (2005)."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.posterior.trees.sample import ASDSF_FREQUENCY, TreeSample
from hyla.posterior.verdict.trees import MAX_ASDSF, MAX_SPLIT_DIFFERENCE
from hyla.report.chart import BLUE, GREY, RED, Chart, Mark, Scale, padded

_STAGES, _FOLLOWED, _MOST_POINTS, _MOST_RUNS = 50, 6, 1500, 8  # More would crowd a chart.
_MAPPED_TREES, _MAPPED_SPLITS = 600, 4000  # The time for the map grows as the cube of its trees.
_SHARES = (-0.03, 1.03)
_ALONG = "trees of each run, after the burn-in"


def doubtful_splits(trees: TreeSample, most: int) -> Ints:
    """The splits on which the runs differ most, and then those nearest to even odds."""
    frequencies = trees._frequencies()
    pooled = frequencies.mean(0)
    doubt = (np.ptp(frequencies, axis=0) + pooled * (1 - pooled)) * trees.is_inner
    splits = np.flatnonzero(doubt > 0.005)
    return splits[np.argsort(-doubt[splits], kind="stable")[:most]]


def _stages(trees: TreeSample) -> Iterator[tuple[int, Floats]]:
    """The frequencies (run, split) among the first so many trees of each run."""
    ends = np.unique(np.linspace(0, len(trees.split_at[0]), _STAGES + 1).astype(int)).tolist()
    counts = np.zeros(trees.counts.shape, np.int32)
    for start, end in pairwise(ends):
        for own, splits in zip(counts, trees.split_at, strict=True):
            own += np.bincount(splits[start:end].ravel(), minlength=len(own)).astype(np.int32)
        yield end, counts / end


def asdsf(trees: TreeSample) -> Chart:
    points = []
    for end, frequencies in _stages(trees):
        common = frequencies[:, trees.is_inner & (frequencies.max(0) >= ASDSF_FREQUENCY)]
        points.append((end, common.std(0, ddof=1).mean() if common.size else 0.0))
    x, y = np.array(points).T
    marks = [Mark("rule", (0, x[-1]), [MAX_ASDSF] * 2, colour=GREY), Mark("line", x, y)]
    up = Scale(limits=(0, 1.1 * max(y[len(y) // 10 :].max(), 1.5 * MAX_ASDSF)))
    return Chart("ASDSF along the run", marks, Scale(_ALONG, (0, x[-1])), up, f"ends at {y[-1]:.4f}", 0.8)


def run_against_run(trees: TreeSample) -> Chart:
    """Each split's probability in two runs. Of more than two, those that differ most are shown."""
    frequencies = trees._frequencies()[:, trees.is_inner]
    worst = frequencies[:, np.ptp(frequencies, axis=0).argmax()] if frequencies.size else np.zeros(2)
    first, second = sorted(np.argsort(worst, kind="stable")[[0, -1]].tolist())
    x, y = trees._frequencies()[[first, second]]
    splits = np.flatnonzero(trees.is_inner & (np.maximum(x, y) >= 0.01))
    splits = splits[np.argsort(-np.abs(x - y)[splits], kind="stable")[:_MOST_POINTS]]
    is_far, marks = np.abs(x - y)[splits] >= MAX_SPLIT_DIFFERENCE, [Mark("rule", (0, 1), (0, 1), colour=GREY)]
    for own, colour in ((splits[~is_far], BLUE), (splits[is_far], RED)):
        names = [trees.name_of(split) for split in own[:200].tolist()]
        marks.append(Mark("points", x[own], y[own], colour=colour, names=names))
    across, up = (Scale(f"probability in run {number + 1}", _SHARES) for number in (first, second))
    return Chart("One run against another", marks, across, up, "", 0.8)


def cumulative(trees: TreeSample) -> list[Chart]:
    """A chart for each of the splits most in doubt, with a line for each run."""
    splits = doubtful_splits(trees, _FOLLOWED)
    stages = {end: frequencies[:_MOST_RUNS, splits] for end, frequencies in _stages(trees)}
    x, charts = np.array(list(stages)), []
    for split, runs in zip(splits.tolist(), np.array(list(stages.values())).T, strict=True):
        marks = [Mark("line", x, own, colour=number) for number, own in enumerate(runs)]
        scales = Scale(_ALONG, (0, x[-1])), Scale("", _SHARES)
        note = f"probability {runs[:, -1].mean():.2f}"
        charts.append(Chart(trees.name_of(split, 2), marks, *scales, note))
    return charts


def tree_space(trees: TreeSample) -> Chart:
    """Classical scaling of Robinson-Foulds distances: the principal components of the splits present."""
    runs, draws, _ = trees.split_at[:_MOST_RUNS].shape
    chosen = np.unique(np.linspace(0, draws - 1, _MAPPED_TREES // runs).astype(int))
    splits = trees.split_at[:runs, chosen].reshape(runs * len(chosen), -1)
    distinct, numbers, counts = np.unique(splits, return_inverse=True, return_counts=True)
    spread = counts * (len(splits) - counts) * trees.is_inner[distinct]
    kept = np.argsort(-spread, kind="stable")[: min(np.count_nonzero(spread > 0), _MAPPED_SPLITS)]
    columns = np.full(len(distinct), len(kept))
    columns[kept] = np.arange(len(kept))
    present = np.zeros((len(splits), len(kept) + 2), np.float32)
    present[np.arange(len(splits))[:, None], columns[numbers.reshape(splits.shape)]] = 1
    present[:, len(kept)] = 0
    present -= present.mean(0)
    variances, vectors = np.linalg.eigh((present @ present.T).astype(float))
    variances = variances.clip(0)
    places = np.zeros((2, len(splits)))
    places[: len(splits)] = (vectors * np.sqrt(variances))[:, :-3:-1].T
    # Equal topologies would hide one another.
    places += np.random.default_rng(0).normal(0, 0.015 * (np.ptp(places) or 1), places.shape)
    marks = [
        Mark("points", own[0], own[1], colour=number, label=f"run {number + 1}")
        for number, own in enumerate(np.split(places, runs, axis=1))
    ]
    shares = np.append(variances[::-1], 0)[:2] / (variances.sum() or 1)
    across, up = (
        Scale(f"{share:.0%} of the variation", padded([*own, -0.3, 0.3]), {})
        for share, own in zip(shares, places, strict=True)
    )
    return Chart("A map of tree space", marks, across, up, "" if len(kept) else "one topology", 0.8)
