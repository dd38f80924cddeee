"""Summaries of a sample of trees, by way of their splits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, check_probability, suggest
from hyla.core.terminal import escaped
from hyla.core.tree import Tree
from hyla.formats.newick import write_newick
from hyla.posterior.diagnostics.convergence import by_chain, ess_mean, mcse_mean
from hyla.posterior.trees.splits import Keys, Reals, Splits

if TYPE_CHECKING:
    import pandas as pd

# As in MrBayes, ASDSF averages over the splits that reach this frequency in some run.
ASDSF_FREQUENCY = 0.1
# The other limits are judgements, which weigh the time of a summary against the risk of missing a slow split.
# Splits nearer than this to 0 or 1 change too seldom for their autocorrelation to be estimated.
_UNCERTAIN = 0.05
# A rarer split is judged too if it parts two islands: a chain with so many draws nearly always has it, and
# another nearly never. Its true probability may then be far from the share of the draws.
_RARE, _FEWEST_OF_A_CHAIN, _NEARLY_NEVER = 0.002, 20, 0.1
# Past this many trees times uncertain splits, batch means pick the splits whose ESS is worked out.
_MOST_INDICATORS, _FEWEST_SPLITS, _BATCHES = 5_000_000, 20, 250
_INDICATORS_AT_ONCE = 1 << 17  # So many stay in the cache while their autocorrelations are summed.


@dataclass(frozen=True)
class Split:
    """One split of the taxa into two sides, which is a branch of an unrooted tree.

    Attributes:
        taxa: The side without the alignment's first taxon. On rooted trees it is the clade.
        probability: The share of the trees that have the split.
        sd_between_runs: The standard deviation of that share between independent runs; NaN with one run.
        mcse: The Monte Carlo error of the probability.
    """

    taxa: tuple[str, ...]
    probability: float
    sd_between_runs: float
    mcse: float


class SlowestSplit(NamedTuple):
    """The split in doubt that has mixed worst.

    Attributes:
        name: A few of its taxa, for use in a sentence.
        ess: The effective sample size of its presence.
        changes: The times that any one chain gained or lost it.
    """

    name: str
    ess: float
    changes: int


@dataclass(frozen=True, eq=False)
class SummaryTree:
    """A tree that summarises a sample. It prints as Newick, labelled with the probability of each clade.

    Attributes:
        tree: The tree itself. Its branch lengths, or if it is rooted its node heights, are posterior medians.
        support: For each inner node but the root, by its number, the probability of the branch above it.
        probability: The share of the sample that has exactly this topology.
        is_rooted: Whether the place of the root has a meaning.

    Examples:
        >>> best = hyla.load("trees").trees.most_probable()
        >>> len(best.tree.taxa), len(best.support)
        (10, 7)
    """

    tree: Tree
    support: dict[int, float]
    probability: float
    is_rooted: bool = False

    @property
    def newick(self) -> str:
        """The tree as Newick text, with the probability of each clade as the label of its node."""
        return write_newick(self.tree, {node: f"{value:.3f}" for node, value in self.support.items()})

    def __repr__(self) -> str:
        return escaped(self.newick)


def _topology_keys(splits: Ints) -> Keys:
    """A key for each set of splits on the last axis: a sum of SplitMix64 hashes. Split 0 adds none."""
    mixed = splits.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed.sum(-1)


def _of_each(diagnostic: Callable[[Floats], Floats], series: Reals) -> list[float]:
    """A diagnostic for each of many series, which are shaped (split, run, draw)."""
    groups = np.array_split(series, series.size // _INDICATORS_AT_ONCE + 1)
    return [figure for group in groups for figure in diagnostic(group.astype(float)).tolist()]


class TreeSample(Splits):
    """The trees that were kept after the burn-in, and their summaries. `fit.trees` gives them.

    It counts, indexes and slices like a list, in which one run follows another.

    Attributes:
        taxa: The names of the tips, in the order of the alignment.
        is_rooted: Whether the trees are rooted, so that their splits are clades.

    Examples:
        >>> trees = hyla.load("trees").trees
        >>> len(trees.taxa), trees.is_rooted
        (10, False)
        >>> print(trees.consensus())
        (Phyllomedusa_burmeisteri:...);
    """

    def __init__(
        self,
        taxa: tuple[str, ...],
        parents: Ints,
        lengths: Reals,
        outgroup: int = 0,
        is_rooted: bool = False,
        chains: Ints | None = None,
    ) -> None:
        """`chains` says which of a run's coupled chains made each tree."""
        super().__init__(taxa, parents, lengths, is_rooted)
        self._outgroup = outgroup
        self._chains = np.zeros(parents.shape[:2], np.int32) if chains is None else chains
        self._totals = self.counts.sum(0, dtype=np.int32)

    def _probabilities(self, splits: Ints) -> Floats:
        return self._totals[splits] / len(self)

    def _frequencies(self, splits: Ints | slice = slice(None)) -> Floats:
        """The share of each run's trees that have each split, shaped (run, split)."""
        return self.counts[:, splits] / self.split_at.shape[1]

    def _inner_splits(self, min_probability: float) -> Ints:
        """The splits with at least this probability, the most probable first."""
        splits = np.flatnonzero(self.is_inner & (self._totals >= min_probability * len(self) - 1))
        splits = splits[self._probabilities(splits) >= min_probability]
        return splits[np.argsort(-self._totals[splits], kind="stable")]

    def split_list(self, min_probability: float = 0.001) -> list[Split]:
        """The rows of `splits()` as objects, without pandas.

        Args:
            min_probability: Rarer splits are left out.

        Returns:
            The splits, the most probable first.

        Examples:
            >>> round(hyla.load("trees").trees.split_list()[0].probability, 2)
            1.0
        """
        numbers = self._inner_splits(min_probability)
        sides = chain.from_iterable(self._sides(numbers, without=0))
        taxa = (tuple(compress(self.taxa, side.tobytes())) for side in sides)
        spread = self._frequencies(numbers).std(0, ddof=1) if len(self.counts) > 1 else numbers * np.nan
        shares = self._probabilities(numbers)
        errors = np.sqrt(shares * (1 - shares) / self._sizes_for_errors(numbers))
        splits = map(Split, taxa, shares.tolist(), spread.tolist(), errors.tolist())
        return sorted(splits, key=lambda split: (-split.probability, len(split.taxa), split.taxa))

    def splits(self, min_probability: float = 0.001) -> "pd.DataFrame":
        """The posterior probability of each split. A tip's branch is in every tree, and is left out.

        Args:
            min_probability: Rarer splits are left out.

        Returns:
            A row for each split, the most probable first. `taxa` is the side without the alignment's first
            taxon, or on rooted trees the clade. `mcse` is the Monte Carlo error of the probability.

        Examples:
            >>> list(hyla.load("trees").trees.splits().columns)
            ['taxa', 'probability', 'sd_between_runs', 'mcse']
        """
        import pandas as pd

        rows = map(vars, self.split_list(min_probability))
        return pd.DataFrame(rows, columns=[column.name for column in fields(Split)])

    def _members(self, taxa: str | Iterable[str]) -> list[bool]:
        names = {taxa} if isinstance(taxa, str) else set(taxa)
        for name in sorted(names - set(self.taxa)):
            remedy = suggest(name, self.taxa, "Use the names of the alignment.")
            raise InputError(f"There is no taxon '{name}'.", remedy)
        return [taxon in names for taxon in self.taxa]

    def _split_named(self, taxa: str | Iterable[str]) -> int:
        """The number of the split that parts these taxa from the rest; -1 if no tree has it."""
        key = self._split_keys(self._tip_keys[self._members(taxa)].sum(keepdims=True))
        found = np.flatnonzero(self._keys == key)
        return int(found[0]) if found.size else -1

    def contains(self, taxa: Iterable[str]) -> NDArray[np.bool_]:
        """Which trees have a clade. An unrooted tree has it if one branch parts these taxa from the rest.

        Args:
            taxa: The names of the clade's taxa.

        Returns:
            A truth value for each tree, shaped (run, draw). Their mean is the clade's posterior probability.

        Examples:
            >>> has_clade = hyla.load("trees").trees.contains(["Hyla_arborea", "Hyla_meridionalis"])
            >>> round(has_clade.mean())
            1
        """
        return (self.split_at == self._split_named(taxa)).any(-1)

    def branch_lengths(self, taxa: str | Iterable[str]) -> Floats:
        """The draws of the length of one branch.

        Args:
            taxa: The taxa that the branch parts from the rest. One name means the branch of that tip.

        Returns:
            Its length in each tree that has it. This is empty if none has.

        Examples:
            >>> trees = hyla.load("trees").trees
            >>> len(trees.branch_lengths("Hyla_arborea")) == len(trees)
            True
        """
        split = self._split_named(taxa)
        return self._lengths_of([split], most=None)[0] if split >= 0 else np.empty(0)

    @property
    def asdsf(self) -> float | None:
        """The average standard deviation of split frequencies between runs; None with one run."""
        if len(self.counts) < 2:
            return None
        common = self.is_inner & (self.counts.max(0) / self.split_at.shape[1] >= ASDSF_FREQUENCY)
        return float(self._frequencies(np.flatnonzero(common)).std(0, ddof=1).mean()) if common.any() else 0.0

    @property
    def largest_difference(self) -> float | None:
        """The most by which two runs differ on the frequency of a split; None with one run."""
        if len(self.counts) < 2:
            return None
        return int(np.ptp(self.counts, axis=0)[self.is_inner].max(initial=0)) / self.split_at.shape[1]

    def _splits_within(self, margin: float) -> Ints:
        """The splits whose probability is further than `margin` from 0 and from 1."""
        splits = self._inner_splits(margin)
        return splits[np.abs(self._probabilities(splits) - 0.5) < 0.5 - margin]

    def _between_islands(self) -> Ints:
        splits = self._splits_within(_RARE)
        draws = np.array([np.bincount(own, minlength=self._chains.max() + 1) for own in self._chains])
        if not (is_ample := draws >= _FEWEST_OF_A_CHAIN).any():
            return splits[:0]
        shares = self._counts_in(splits, self._chains)[:, is_ample] / draws[is_ample]
        return splits[(shares.min(1) < _NEARLY_NEVER) & (shares.max(1) > 1 - _NEARLY_NEVER)]

    def _screened(self, splits: Ints, places: Ints) -> Ints:
        """The splits that mix worst when each draw has this place in its run; as many as there is time for.

        The means of batches of draws have the same error as the draws, and show it best where mixing is slow.
        """
        count, draws = max(_MOST_INDICATORS // len(self), _FEWEST_SPLITS), places.shape[1]
        if len(splits) <= count:
            return splits
        size = max(draws // _BATCHES, 1)
        means = self._counts_in(splits, places // size)[..., : draws // size] / size
        errors = np.array(_of_each(mcse_mean, means))
        shares = self._probabilities(splits)
        return splits[np.argsort(-(errors**2) / (shares * (1 - shares)))[:count]]

    @cached_property
    def _orders(self) -> list[Ints]:
        """The place of each draw in its run: by time, and if the chains are coupled also chain by chain."""
        by_time = np.broadcast_to(np.arange(self._chains.shape[1]), self._chains.shape)
        return [by_time, np.argsort(by_chain(by_time, self._chains))] if self._chains.any() else [by_time]

    def _sizes(self, splits: Ints) -> dict[int, float]:
        """The lesser ESS of the two orders, for as many of these splits as there is time for."""
        found: dict[int, float] = {}
        for places in self._orders:
            own = self._screened(splits, places)
            for split, size in zip(
                own.tolist(), _of_each(ess_mean, self._counts_in(own, places)), strict=True
            ):
                if size > 0:
                    found[split] = min(size, found.get(split, size))
        return found

    @cached_property
    def _sizes_in_doubt(self) -> dict[int, float]:
        return self._sizes(np.union1d(self._splits_within(_UNCERTAIN), self._between_islands()))

    def _sizes_for_errors(self, splits: Ints) -> Floats:
        """Splits that change too seldom for an ESS of their own take the least of those that do not."""
        sizes = self._sizes_in_doubt
        if not sizes:
            others = self._splits_within(0)
            sizes = self._sizes(others[np.abs(self._probabilities(others) - 0.5).argsort()[:_FEWEST_SPLITS]])
        least = min(sizes.values(), default=len(self))
        return np.array([sizes.get(split, least) for split in splits.tolist()], float)

    @cached_property
    def slowest_split(self) -> SlowestSplit | None:
        """The split in doubt with the least ESS. A figure for the whole tree would average it away."""
        if not (sizes := self._sizes_in_doubt):
            return None
        split = min(sizes, key=sizes.__getitem__)
        changes = np.diff(self._counts_in(np.array([split]), self._orders[-1])[0]) != 0
        changes &= np.diff(np.sort(self._chains)) == 0
        return SlowestSplit(self._short_name_of(split), sizes[split], int(changes.sum()))

    @property
    def ess(self) -> float | None:
        """The topological effective sample size: the least of any split in doubt, or None if none is."""
        return self.slowest_split.ess if self.slowest_split else None

    @cached_property
    def _topologies(self) -> tuple[Keys, Ints, Ints]:
        """The key of each topology, the first tree that has it, and how many do: the commonest first."""
        pieces = (self.split_at[run, piece, len(self.taxa) :] for run, piece in self._pieces())
        keys = np.concatenate([_topology_keys(splits * self.is_inner[splits]) for splits in pieces])
        keys, examples, counts = np.unique(keys, return_index=True, return_counts=True)
        order = np.lexsort((examples, -counts))
        return keys[order], examples[order], counts[order]

    def _topology_counts(self) -> list[tuple[int, int]]:
        """For each topology, the commonest first: the index of a tree that has it, and how many do."""
        _, examples, counts = self._topologies
        return list(zip(examples.tolist(), counts.tolist(), strict=True))

    def _masks(self, splits: Ints, without: int) -> NDArray[np.uint8]:
        """The sides as bits, shaped (split, byte), in whole words of eight bytes."""
        masks, start = np.zeros((len(splits), (len(self.taxa) + 63) // 64 * 8), np.uint8), 0
        for sides in self._sides(splits, without):
            bits = np.packbits(sides, axis=1)
            masks[start : start + len(bits), : bits.shape[1]] = bits
            start += len(bits)
        return masks

    def _trees_of(self, sets: list[Ints], counts: Iterable[int]) -> list[SummaryTree]:
        """A tree for each set of compatible splits. If unrooted, it hangs from the node by the outgroup."""
        tips, trees = len(self.taxa), []
        outer = np.append(self.split_at[0, 0, :tips], 0)  # These are the tips' branches and the root.
        needed = np.unique(np.concatenate([outer, *sets]))
        masks = self._masks(needed, self._outgroup)
        self._find_medians(needed)
        medians = np.array([self._medians[split] for split in needed.tolist()])
        for splits, count in zip(sets, counts, strict=True):
            sides = np.unpackbits(masks[np.searchsorted(needed, splits)], axis=1, count=tips)
            order = np.lexsort((splits, -sides.sum(1, dtype=np.int32)))
            parents = _nested(sides[order].view(bool))
            lengths = medians[np.searchsorted(needed, np.append(outer, splits[order]))]
            if self.is_rooted:
                # Medians over different trees can put a node above its parent, which then rises to it.
                for node in (*range(tips), *range(len(parents) - 1, tips, -1)):
                    lengths[parents[node]] = max(lengths[parents[node]], lengths[node])
                lengths = lengths[parents] - lengths
            lengths[tips] = 0
            support = dict(enumerate(self._probabilities(splits[order]).tolist(), tips + 1))
            tree = Tree(self.taxa, parents, lengths, self.is_trusted)
            trees.append(SummaryTree(tree, support, count / len(self), self.is_rooted))
        return trees

    def _tree_of(self, splits: Ints) -> SummaryTree:
        keys, _, counts = self._topologies
        return self._trees_of([splits], [int(counts[keys == _topology_keys(splits)].sum())])[0]

    def _greedy_consensus(self, min_probability: float = 0.0) -> SummaryTree:
        """The splits with at least this probability, from the most probable, less those that conflict."""
        splits, chosen = self._inner_splits(min_probability), []
        masks = np.ascontiguousarray(self._masks(splits, without=0).view(np.uint64).T)
        while splits.size:
            chosen.append(splits[0])
            # Only the words in which the chosen side has taxa can show an overlap.
            words = np.flatnonzero(masks[:, 0])
            side = masks[words, :1]
            shared = masks[words] & side
            suspects = np.flatnonzero(shared.any(0) & (shared != side).any(0))
            fits = np.ones(len(splits), bool)
            fits[suspects] = ~(masks[:, suspects] & ~masks[:, :1]).any(0)
            fits[0] = False
            splits, masks = splits[fits], masks[:, fits]
        return self._tree_of(np.array(chosen, np.intp))

    def consensus(self, all_compatible: bool = False) -> SummaryTree:
        """The majority-rule consensus, which has every split that is in more than half of the trees.

        Args:
            all_compatible: Whether to add rarer splits wherever they fit, the most probable first.

        Returns:
            The consensus, with median branch lengths.

        Examples:
            >>> min(hyla.load("trees").trees.consensus().support.values()) > 0.5
            True
        """
        if all_compatible:
            return self._greedy_consensus()
        return self._tree_of(np.flatnonzero(self.is_inner & (self._totals > len(self) // 2)))

    def commonest(self, count: int) -> list[SummaryTree]:
        """The topologies that were sampled most often.

        Args:
            count: The most that are wanted.

        Returns:
            The topologies, the most probable first.

        Examples:
            >>> first, second = hyla.load("trees").trees.commonest(2)
            >>> first.probability >= second.probability
            True
        """
        _, examples, counts = self._topologies
        rows = self.split_at.reshape(len(self), -1)
        sets = [rows[index][self.is_inner[rows[index]]] for index in examples[:count]]
        return self._trees_of(sets, counts[:count].tolist())

    def most_probable(self) -> SummaryTree:
        """The topology that was sampled most often. With many taxa none may recur, and a consensus says more.

        Returns:
            That topology, with its `probability` and with median branch lengths.

        Examples:
            >>> 0 < hyla.load("trees").trees.most_probable().probability <= 1
            True
        """
        return self.commonest(1)[0]

    def max_clade_credibility(self) -> SummaryTree:
        """The sampled topology with the greatest product of its clades' probabilities (the MCC tree).

        Returns:
            That topology, with median branch lengths or, if it is rooted, median node heights.

        Examples:
            >>> len(hyla.load("trees").trees.max_clade_credibility().support)
            7
        """
        logs = np.log(np.maximum(self._totals, 1) / len(self)) * self.is_inner
        scores = [logs[self.split_at[run, piece]].sum(axis=1) for run, piece in self._pieces()]
        splits = self.split_at.reshape(len(self), -1)[np.concatenate(scores).argmax()]
        return self._tree_of(splits[self.is_inner[splits]])

    def credible_set_size(self, prob: float = 0.95) -> int:
        """How many topologies the credible set holds. This is quicker than building them.

        Args:
            prob: The probability that the set must reach.

        Returns:
            The length of `credible_set(prob)`.

        Examples:
            >>> trees = hyla.load("trees").trees
            >>> trees.credible_set_size(0.5) <= trees.credible_set_size(0.95)
            True
        """
        check_probability(prob)
        return int(np.searchsorted(self._topologies[2].cumsum() / len(self), prob)) + 1

    def credible_set(self, prob: float = 0.95) -> list[SummaryTree]:
        """The fewest topologies that together have a given probability.

        Args:
            prob: The probability that the set must reach.

        Returns:
            The topologies, the most probable first.

        Examples:
            >>> sum(tree.probability for tree in hyla.load("trees").trees.credible_set(0.9)) > 0.899
            True
        """
        return self.commonest(self.credible_set_size(prob))


def _nested(clades: NDArray[np.bool_]) -> Ints:
    """The parents of the tips, the root and compatible clades, which come from the largest: (clade, tip)."""
    count, tips = clades.shape
    # By tip, and within it from the root downwards: each clade's parent is the entry before it.
    tip, node = np.nonzero(np.column_stack([np.ones(tips, bool), clades.T]))
    parents = np.empty(tips + 1 + count, np.int32)
    parents[tips + node[1:]] = tips + node[:-1]
    parents[:tips] = tips + node[np.diff(tip, append=tips) > 0]
    parents[tips] = -1
    return parents
