"""The branches of a tree sample, as `sumt` lists them in `.parts`, `.tstat` and `.vstat`."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from hyla.posterior.export.mrbayes.numerals import rounded, table_row
from hyla.posterior.export.mrbayes.output import Output
from hyla.posterior.export.mrbayes.statistics import Summary, summarise
from hyla.posterior.trees.sample import TreeSample
from hyla.posterior.trees.splits import Measure


class Branches:
    """A sample's splits, with one figure for each node: its branch's length, or on dated trees its age."""

    def __init__(
        self, trees: TreeSample, measure: Measure, output: Output, root_has_value: bool = False
    ) -> None:
        self.trees, self._root_has_value = trees, root_has_value
        self._has_hpd = output.has_hpd
        self._runs, self.frequencies = len(trees.counts), trees._frequencies()
        self._measure = measure
        self._summaries: dict[int, Summary] = {}

        inner = np.flatnonzero(trees.is_inner & (self.frequencies.max(0) >= output.least_frequency))
        inner = inner[np.argsort(-trees.counts.sum(0)[inner], kind="stable")]
        # A split's ID is its place here, from 1: the tips, and then the others by falling probability.
        # Before them a rooted tree has its root, as 0.
        self._listed: dict[int, int] = {0: 0} if trees.is_rooted else {}
        tips = trees.split_at[0, 0, : len(trees.taxa)]
        self._listed |= dict(enumerate(tips.tolist() + inner.tolist(), 1))
        self.summarise(self._listed.values())

    def summarise(self, splits: Iterable[int]) -> None:
        """Work out the summaries that are still lacking. One pass through the trees serves them all."""
        lacking = np.array(sorted(set(splits) - self._summaries.keys()), np.intp)
        for split, lengths in self.trees._values_of(lacking, self._measure):
            samples = np.split(rounded(np.asarray(lengths, float)), self.trees.counts[:-1, split].cumsum())
            self._summaries[split] = summarise(samples, self._has_hpd)

    def summary(self, split: int) -> Summary:
        """The summary over the trees that have the branch."""
        if split not in self._summaries:
            self.summarise([split])
        return self._summaries[split]

    def partition_table(self, outgroup: int) -> Iterator[str]:
        yield "ID\tPartition"
        splits = np.array(list(self._listed.values()))
        sides = chain.from_iterable(self.trees._sides(splits, without=outgroup))
        for number, side in zip(self._listed, sides, strict=True):
            yield f"{number}\t" + np.where(side | (number == 0), b"*", b".").tobytes().decode()

    def probability_table(self) -> Iterator[str]:
        more = ["Stddev(s)", "Min(s)", "Max(s)", "Nruns"] if self._runs > 1 else []
        yield table_row(["ID", "#obs", "Probability(=s)", *more])
        for number in range(len(self.trees.taxa) + 1, max(self._listed) + 1):
            split = self._listed[number]
            shares, counts = self.frequencies[:, split], self.trees.counts[:, split]
            # MrBayes has an empty cell after the ID, and scripts that count tabs expect it.
            row: list[str | int | float] = [number, "", counts.sum(), shares.mean()]
            if more:
                row += [shares.std(ddof=1), shares.min(), shares.max(), int(np.count_nonzero(counts))]
            yield table_row(row)

    def table(self, name: str) -> Iterator[str]:
        # MrBayes gives each kind of interval the other's heading.
        kind = "CredInt" if self._has_hpd else "HPD"
        more = ["PSRF", "Nruns"] if self._runs > 1 else []
        yield table_row(["Parameter", "Mean", "Variance", f"{kind}_Lower", f"{kind}_Upper", "Median", *more])
        for number, split in self._listed.items():
            if number == 0 and not self._root_has_value:
                continue
            found = self.summary(split)
            row = map(float, [found.mean, found.variance, found.lower, found.upper, found.median])
            last = [float(found.psrf), int(np.count_nonzero(self.trees.counts[:, split]))] if more else []
            yield table_row([f"{name}[{number}]", *row, *last])
