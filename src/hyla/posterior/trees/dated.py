"""Summaries of a sample of dated trees: the ages of clades, the rates of branches, and sampled ancestors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.errors import check_probability
from hyla.posterior.intervals import shortest_intervals
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.trees.splits import Measure, Reals, clade_sums

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_FOR_A_SERIES = 10


@dataclass(frozen=True)
class Spread:
    mean: float
    median: float
    hpd: tuple[float, float]


class DatedTrees(TreeSample):
    """Branch lengths are in the unit of time. A clade's figures are over the trees that have it.

    `settings` are those of `phylo.dating.describe.for_summaries`.
    """

    def __init__(
        self, taxa: tuple[str, ...], draws: Arrays, settings: Mapping[str, Any], chains: Ints | None = None
    ) -> None:
        super().__init__(taxa, draws["parents"], draws["lengths"], is_rooted=True, chains=chains)
        self._draws = draws
        self.present: float | None = settings["present"]  # the calendar year of age 0, if there is one
        # The number of each relaxed clock, with the subsets that it is for, as in {1,2}.
        self.relaxed = {
            number: subsets for number, (kind, subsets) in enumerate(settings["clocks"]) if kind != "strict"
        }

    def _heights_in(self, run: int, piece: slice) -> Reals:
        return np.asarray(self._draws["ages"][run, piece])

    def rates_in(self, clock: int, run: int, piece: slice) -> Reals:
        nodes = self.split_at.shape[2]
        return np.asarray(self._draws["rates"][run, piece])[:, clock * nodes : (clock + 1) * nodes]

    def ages(self, taxa: str | Iterable[str] | None = None) -> Floats:
        """Of the last common ancestor of these taxa, or of one tip, or else of the root: (run, draw)."""
        members = np.array(self._members(self.taxa if taxa is None else taxa), np.uint64)
        found = np.empty(self.split_at.shape[:2])
        for run, piece in self._pieces():
            has_all = clade_sums(np.asarray(self._parents[run, piece]), members) == members.sum()
            found[run, piece] = np.where(has_all, self._heights_in(run, piece), np.inf).min(axis=1)
        return found

    def _spreads(self, splits: Iterable[int], measure: Measure, prob: float) -> dict[int, Spread]:
        check_probability(prob)
        found = {}
        for split, values in self.values_of(np.unique(np.fromiter(splits, np.intp)), measure):
            values.sort()
            lower, upper = shortest_intervals(values[None].astype(float), prob)[0].tolist()
            mean = values[0] if values[0] == values[-1] else values.mean()
            found[split] = Spread(float(mean), float(np.median(values)), (lower, upper))
        return found

    def ages_of(self, splits: Iterable[int], prob: float = 0.95) -> dict[int, Spread]:
        return self._spreads(splits, self._heights_in, prob)

    def rates_of(self, splits: Iterable[int], clock: int, prob: float = 0.95) -> dict[int, Spread]:
        return self._spreads(splits, partial(self.rates_in, clock), prob)

    def sampled_ages(self, splits: Ints, most: int) -> list[Reals]:
        """Of these distinct clades: for each, from up to `most` evenly spaced trees."""
        return self._gather(splits, self._heights_in, most)

    def node_ages(self, tree: SummaryTree | None = None, prob: float = 0.95) -> "pd.DataFrame":
        """A row for each clade of the consensus, or of another summary tree, from the oldest."""
        import pandas as pd

        splits = self.splits_of((tree or self.consensus()).tree)[len(self.taxa) :]
        rows = [
            {"taxa": self.taxa_of(split), "probability": float(self._probabilities(np.array(split)))}
            | {"mean": age.mean, "median": age.median, "hpd_lower": age.hpd[0], "hpd_upper": age.hpd[1]}
            | ({} if self.present is None else {"date": self.present - age.median})
            for split, age in self.ages_of(splits.tolist(), prob).items()
        ]
        return pd.DataFrame(sorted(rows, key=lambda row: -row["median"]))  # type: ignore[operator]

    @cached_property
    def ancestors(self) -> dict[str, float]:
        """The probability that a fossil is a sampled ancestor, for each that ever was."""
        tips = len(self.taxa)
        counts = sum(
            (self._lengths_in(run, piece)[:, :tips] == 0).sum(axis=0) for run, piece in self._pieces()
        )
        return {
            taxon: count / len(self)
            for taxon, count in zip(self.taxa, np.ravel(counts).tolist(), strict=True)
            if count
        }

    def age_series(self) -> Iterable[tuple[int, Floats]]:
        """For tips and clades of the consensus whose ages vary: (run, draw), cut to the shortest run."""
        splits = np.flatnonzero(
            (2 * self._totals > len(self)) & (self.counts.min(axis=0) >= _FEWEST_FOR_A_SERIES)
        )
        for split, ages in self.values_of(splits, self._heights_in):
            counts = self.counts[:, split]
            if np.ptp(ages):
                yield split, np.array([own[: counts.min()] for own in np.split(ages, counts[:-1].cumsum())])
