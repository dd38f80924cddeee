"""Summaries of a sample of trees, by way of their splits."""

from collections.abc import Iterable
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
_ASDSF_FREQUENCY = 0.1
# Splits nearer than this to 0 or 1 change too seldom for their autocorrelation to be estimated.
_UNCERTAIN = 0.05
# A rarer split is judged too if it parts two islands: a chain with so many draws nearly always has it, and
# another nearly never. Its true probability may then be far from the share of the draws.
_RARE, _FEWEST_OF_A_CHAIN, _NEARLY_NEVER = 0.002, 20, 0.1
# Past this many trees times uncertain splits, means of blocks pick the splits whose ESS is worked out.
_MOST_INDICATORS, _FEWEST_SPLITS, _BLOCKS = 5_000_000, 20, 250


@dataclass(frozen=True)
class Split:
    taxa: tuple[str, ...]  # the side without the alignment's first taxon; on rooted trees, the clade
    probability: float
    sd_between_runs: float
    mcse: float  # the Monte Carlo error of the probability


class SlowestSplit(NamedTuple):
    number: int
    ess: float
    changes: int  # how often any one chain gained or lost it


@dataclass(frozen=True, eq=False)
class SummaryTree:
    """A tree whose branch lengths, or if it is rooted whose node heights, are posterior medians.

    As text it is Newick, labelled with support.
    """

    tree: Tree
    support: dict[int, float]  # for each inner node but the root, the probability of the branch above it
    probability: float  # the share of the sample with exactly this topology
    is_rooted: bool = False

    @property
    def newick(self) -> str:
        return write_newick(self.tree, {node: f"{value:.3f}" for node, value in self.support.items()})

    def __repr__(self) -> str:
        return escaped(self.newick)


def _topology_keys(splits: Ints) -> Keys:
    """A sum of hashes over the last axis, to which split 0 adds nothing. The hash is SplitMix64's."""
    mixed = splits.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed.sum(-1)


class TreeSample(Splits):
    """The kept trees of all runs. `trees[i]` is one of them, counting through one run after another."""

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

    def _frequencies(self, splits: Ints) -> Floats:
        return self.counts[:, splits] / self.split_at.shape[1]

    def _inner_splits(self, min_probability: float) -> Ints:
        """From the most probable."""
        splits = np.flatnonzero(self.is_inner & (self._totals >= min_probability * len(self) - 1))
        splits = splits[self._probabilities(splits) >= min_probability]
        return splits[np.argsort(-self._totals[splits], kind="stable")]

    def split_list(self, min_probability: float = 0.001) -> list[Split]:
        """The non-trivial splits, the most probable first."""
        numbers = self._inner_splits(min_probability)
        sides = chain.from_iterable(self._sides(numbers, without=0))
        taxa = (tuple(compress(self.taxa, side.tobytes())) for side in sides)
        spread = self._frequencies(numbers).std(0, ddof=1) if len(self.counts) > 1 else numbers * np.nan
        shares = self._probabilities(numbers)
        errors = np.sqrt(shares * (1 - shares) / self._sizes_for_errors(numbers))
        splits = map(Split, taxa, shares.tolist(), spread.tolist(), errors.tolist())
        return sorted(splits, key=lambda split: (-split.probability, len(split.taxa), split.taxa))

    def splits(self, min_probability: float = 0.001) -> "pd.DataFrame":
        """A table of the non-trivial splits: `taxa`, `probability`, `sd_between_runs` and `mcse`."""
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
        return self._split_with(self._members(taxa))

    def contains(self, taxa: Iterable[str]) -> NDArray[np.bool_]:
        """Whether each tree, by run and draw, has this clade; if unrooted, these taxa on one side."""
        return (self.split_at == self._split_named(taxa)).any(-1)

    def branch_lengths(self, taxa: str | Iterable[str]) -> Floats:
        """The length of the branch that parts these taxa from the rest, in the trees that have it."""
        split = self._split_named(taxa)
        return self.lengths_of([split], most=None)[0] if split >= 0 else np.empty(0)

    @property
    def asdsf(self) -> float | None:
        """The average standard deviation of split frequencies between runs; None with one run."""
        if len(self.counts) < 2:
            return None
        common = self.is_inner & (self.counts.max(0) / self.split_at.shape[1] >= _ASDSF_FREQUENCY)
        return float(self._frequencies(np.flatnonzero(common)).std(0, ddof=1).mean()) if common.any() else 0.0

    @property
    def largest_difference(self) -> float | None:
        """The most by which two runs differ on the frequency of a split; None with one run."""
        if len(self.counts) < 2:
            return None
        return int(np.ptp(self.counts, axis=0)[self.is_inner].max(initial=0)) / self.split_at.shape[1]

    def _splits_within(self, margin: float) -> Ints:
        """Those whose probability is further than this from 0 and 1."""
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
        """As many as there is time for, of those that mix worst when each draw has this place in its run.

        Means of blocks have the error of the draws' mean, and show it best where mixing is slow.
        """
        count, draws = max(_MOST_INDICATORS // len(self), _FEWEST_SPLITS), places.shape[1]
        if len(splits) <= count:
            return splits
        size = max(draws // _BLOCKS, 1)
        blocks = self._counts_in(splits, places // size)[..., : draws // size] / size
        batches = np.array_split(blocks, len(splits) // _FEWEST_SPLITS)
        errors = np.concatenate([mcse_mean(batch.astype(float)) for batch in batches])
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
            for split, series in zip(own.tolist(), self._counts_in(own, places), strict=True):
                if (size := float(ess_mean(series.astype(float)))) > 0:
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
        """Of those in doubt. A figure for the whole tree would average away one that parts two islands."""
        if not (sizes := self._sizes_in_doubt):
            return None
        split = min(sizes, key=sizes.__getitem__)
        changes = np.diff(self._counts_in(np.array([split]), self._orders[-1])[0]) != 0
        return SlowestSplit(split, sizes[split], int((changes & (np.diff(np.sort(self._chains)) == 0)).sum()))

    @property
    def ess(self) -> float | None:
        """The least effective sample size of any split that is in doubt; None where none is."""
        return self.slowest_split.ess if self.slowest_split else None

    @cached_property
    def _topologies(self) -> tuple[Keys, Ints, Ints]:
        """The key of each, the first tree that has it, and how many do: the commonest first."""
        pieces = (self.split_at[run, piece, len(self.taxa) :] for run, piece in self._pieces())
        keys = np.concatenate([_topology_keys(splits * self.is_inner[splits]) for splits in pieces])
        keys, examples, counts = np.unique(keys, return_index=True, return_counts=True)
        order = np.lexsort((examples, -counts))
        return keys[order], examples[order], counts[order]

    def topology_counts(self) -> list[tuple[int, int]]:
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
        outer = np.append(self.split_at[0, 0, :tips], 0)  # the tips' branches, and the root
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

    def greedy_consensus(self, min_probability: float = 0.0) -> SummaryTree:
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
        """The majority-rule consensus: every split that more than half of the trees have.

        With `all_compatible`, rarer splits are added wherever they fit, the most probable first.
        """
        if all_compatible:
            return self.greedy_consensus()
        return self._tree_of(np.flatnonzero(self.is_inner & (self._totals > len(self) // 2)))

    def commonest(self, count: int) -> list[SummaryTree]:
        """Up to this many topologies, the most probable first."""
        _, examples, counts = self._topologies
        rows = self.split_at.reshape(len(self), -1)
        sets = [rows[index][self.is_inner[rows[index]]] for index in examples[:count]]
        return self._trees_of(sets, counts[:count].tolist())

    def most_probable(self) -> SummaryTree:
        return self.commonest(1)[0]

    def max_clade_credibility(self) -> SummaryTree:
        """The sampled topology with the greatest product of its clades' probabilities."""
        logs = np.log(np.maximum(self._totals, 1) / len(self)) * self.is_inner
        scores = np.concatenate(
            [logs[self.split_at[run, piece]].sum(axis=1) for run, piece in self._pieces()]
        )
        splits = self.split_at.reshape(len(self), -1)[scores.argmax()]
        return self._tree_of(splits[self.is_inner[splits]])

    def credible_set_size(self, prob: float = 0.95) -> int:
        check_probability(prob)
        return int(np.searchsorted(self._topologies[2].cumsum() / len(self), prob)) + 1

    def credible_set(self, prob: float = 0.95) -> list[SummaryTree]:
        """The fewest topologies that together have this probability, the most probable first."""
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
