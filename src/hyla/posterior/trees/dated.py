"""Summaries of a sample of dated trees: the ages of clades, the rates of branches, and sampled ancestors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.errors import check_probability
from hyla.posterior.intervals import shortest_intervals
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.trees.splits import Measure, Reals, clade_sums

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_FOR_A_SERIES = 10  # The verdict judges no chain that has fewer draws.


@dataclass(frozen=True)
class NodeEstimate:
    mean: float
    median: float
    hpd: tuple[float, float]


class DatedTrees(TreeSample):
    """A sample of dated trees, which `fit.trees` gives for a clock model. It adds ages to a `TreeSample`.

    Branch lengths are in the unit of time. The figures of a clade are over the trees that have it.

    Attributes:
        present: The calendar year at which ages are 0, or None if the tips have no dates.

    Examples:
        >>> model = hyla.PhyloModel("outbreak.fasta", "HKY", dates="outbreak_dates.csv")
        >>> trees = hyla.sample(model, generations=1000, chains=1, seed=1).trees
        >>> trees.is_rooted, trees.present > 2000
        (True, True)
    """

    def __init__(
        self, taxa: tuple[str, ...], draws: Arrays, settings: Mapping[str, Any], chains: Ints | None = None
    ) -> None:
        super().__init__(taxa, draws["parents"], draws["lengths"], is_rooted=True, chains=chains)
        self._draws = draws
        self.present: float | None = settings["present"]
        # The number of each relaxed clock, with the subsets that it is for, as in {1,2}.
        self._relaxed = {
            number: subsets for number, (kind, subsets) in enumerate(settings["clocks"]) if kind != "strict"
        }

    def _heights_in(self, run: int, piece: slice) -> Reals:
        return np.asarray(self._draws["ages"][run, piece])

    def _rates_in(self, clock: int, run: int, piece: slice) -> Reals:
        nodes = self.split_at.shape[2]
        return np.asarray(self._draws["rates"][run, piece])[:, clock * nodes : (clock + 1) * nodes]

    def ages(self, taxa: str | Iterable[str] | None = None) -> Floats:
        """The draws of the age of one node.

        Args:
            taxa: The taxa whose last common ancestor is meant. They need not form a clade. One name means
                that tip, and the default is the root.

        Returns:
            The age in every tree, shaped (run, draw).

        Examples:
            >>> model = hyla.PhyloModel("frogs.nex", "HKY", calibrations={"root": "uniform(20,30)"})
            >>> trees = hyla.sample(model, generations=1000, chains=1, seed=1).trees
            >>> print((trees.ages(["Hyla_arborea", "Boana_faber"]) <= trees.ages()).all())
            True
        """
        members = np.array(self._members(self.taxa if taxa is None else taxa), np.uint64)
        found = np.empty(self.split_at.shape[:2])
        for run, piece in self._pieces():
            has_all = clade_sums(np.asarray(self._parents[run, piece]), members) == members.sum()
            found[run, piece] = np.where(has_all, self._heights_in(run, piece), np.inf).min(axis=1)
        return found

    def _estimates(self, splits: Iterable[int], measure: Measure, prob: float) -> dict[int, NodeEstimate]:
        check_probability(prob)
        found = {}
        for split, values in self._values_of(np.unique(np.fromiter(splits, np.intp)), measure):
            values.sort()
            lower, upper = shortest_intervals(values[None].astype(float), prob)[0].tolist()
            mean = values[0] if values[0] == values[-1] else values.mean()
            found[split] = NodeEstimate(float(mean), float(np.median(values)), (lower, upper))
        return found

    def _ages_of(self, splits: Iterable[int], prob: float = 0.95) -> dict[int, NodeEstimate]:
        return self._estimates(splits, self._heights_in, prob)

    def _clade_ages(self, prob: float, tree: SummaryTree | None = None) -> dict[int, NodeEstimate]:
        """The age of each inner node of the consensus, or of another summary tree, by its split."""
        return self._ages_of(self.splits_of((tree or self.consensus()).tree)[len(self.taxa) :].tolist(), prob)

    def node_ages(self, tree: SummaryTree | None = None, prob: float = 0.95) -> "pd.DataFrame":
        """The age of each clade of a summary tree.

        Args:
            tree: A summary of these trees. The default is the majority-rule consensus.
            prob: The probability in each highest-density interval (HPD).

        Returns:
            A row for each clade, the oldest first. If the tips have dates, `date` is the year of the median.

        Examples:
            >>> model = hyla.PhyloModel("frogs.nex", "HKY", calibrations={"root": "uniform(20,30)"})
            >>> trees = hyla.sample(model, generations=1000, chains=1, seed=1).trees
            >>> list(trees.node_ages().columns)
            ['taxa', 'probability', 'mean', 'median', 'hpd_lower', 'hpd_upper']
        """
        import pandas as pd

        rows = [
            {"taxa": self.taxa_of(split), "probability": float(self._probabilities(np.array(split)))}
            | {"mean": age.mean, "median": age.median, "hpd_lower": age.hpd[0], "hpd_upper": age.hpd[1]}
            | ({} if self.present is None else {"date": self.present - age.median})
            for split, age in sorted(self._clade_ages(prob, tree).items(), key=lambda item: -item[1].median)
        ]
        return pd.DataFrame(rows)

    @cached_property
    def ancestors(self) -> dict[str, float]:
        """The probability that a fossil is a sampled ancestor, for each that ever was."""
        counts = np.zeros(len(self.taxa), int)
        for run, piece in self._pieces():
            counts += (self._lengths_in(run, piece)[:, : len(self.taxa)] == 0).sum(axis=0)
        return {self.taxa[tip]: int(counts[tip]) / len(self) for tip in np.flatnonzero(counts)}

    def _age_series(self) -> Iterable[tuple[int, Floats]]:
        """The consensus's ages that vary, each shaped (run, draw) and cut to the shortest run.

        The shorter series come first, so that those of one length are together.
        """
        lengths = self.counts.min(axis=0)
        common = np.flatnonzero((2 * self._totals > len(self)) & (lengths >= _FEWEST_FOR_A_SERIES))
        for split, ages in self._values_of(common[lengths[common].argsort()], self._heights_in):
            if np.ptp(ages):
                runs = np.split(ages, self.counts[:-1, split].cumsum())
                yield split, np.array([own[: lengths[split]] for own in runs])
