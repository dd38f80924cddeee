"""Summaries of a sample of unrooted trees, by way of their splits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, check_probability, suggest
from hyla.core.tree import Tree
from hyla.formats.newick import write_newick
from hyla.posterior.diagnostics import ess_mean

if TYPE_CHECKING:
    import pandas as pd

# As in MrBayes, ASDSF averages over the splits that reach this frequency in some run.
_ASDSF_FREQUENCY = 0.1
# Splits nearer than this to 0 or 1 change too seldom for their autocorrelation to be estimated.
_UNCERTAIN = 0.05


@dataclass(frozen=True)
class Split:
    taxa: tuple[str, ...]  # the side without the alignment's first taxon
    probability: float
    sd_between_runs: float


@dataclass(frozen=True, eq=False)
class SummaryTree:
    """A tree whose branch lengths are posterior medians. As text it is Newick, labelled with support."""

    tree: Tree
    support: dict[int, float]  # for each inner node but the root, the probability of the branch above it
    probability: float  # the share of the sample with exactly this topology

    @property
    def newick(self) -> str:
        return write_newick(self.tree, {node: f"{value:.3f}" for node, value in self.support.items()})

    def __repr__(self) -> str:
        return self.newick


def _clade_keys(parents: Ints, tip_keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The sum of the tips' keys below each node. All trees are peeled together, a level at a time."""
    trees, nodes = parents.shape
    keys = np.zeros((trees, nodes), np.uint64)
    keys[:, : len(tip_keys)] = tip_keys
    flat_keys = keys.reshape(-1)
    above = np.where(parents < 0, -1, parents + nodes * np.arange(trees)[:, None]).ravel()
    waiting = np.bincount(above[above >= 0], minlength=above.size)
    ready = np.flatnonzero(waiting == 0)
    last_child = np.empty(above.size, np.intp)
    while (ready := ready[above[ready] >= 0]).size:
        reached = above[ready]
        np.add.at(flat_keys, reached, flat_keys[ready])
        np.subtract.at(waiting, reached, 1)
        last_child[reached] = ready
        ready = reached[(waiting[reached] == 0) & (last_child[reached] == ready)]
    return keys


class TreeSample:
    """Trees shaped (run, draw, node), each laid out as in `Tree`.

    A split is known by the sum of random keys of the taxa on one side, so its size does not grow with
    the taxa. With 63 random bits, a million distinct splits collide once in ten million samples.
    The distinct splits are numbered: `split_at` has the number of the branch above each node, `counts`
    how many trees of each run have each split, and `is_inner` whether it has two taxa on both sides.
    """

    def __init__(self, taxa: tuple[str, ...], parents: Ints, lengths: Floats, outgroup: int = 0) -> None:
        self.taxa = taxa
        self._parents = parents
        self._lengths = lengths[..., : parents.shape[2]]  # the first set, if there are several
        self._outgroup = outgroup
        runs, draws, nodes = parents.shape

        # Only the first taxon's key is odd, so the low bit of a sum tells which side it names.
        self._tip_keys = np.random.PCG64(0).random_raw(len(taxa)) << np.uint64(1)
        self._tip_keys[0] |= np.uint64(1)
        clades = _clade_keys(parents.reshape(-1, nodes), self._tip_keys)
        self._keys, self._first_seen, numbers = np.unique(
            self._without_first_taxon(clades), return_index=True, return_inverse=True
        )
        self.split_at = numbers.reshape(runs, draws, nodes)
        self.counts = np.array([np.bincount(run.ravel(), minlength=len(self._keys)) for run in self.split_at])
        self._frequencies = self.counts / draws
        self._probabilities = self.counts.sum(0) / (runs * draws)
        trivial = [np.uint64(0), *self._without_first_taxon(self._tip_keys)]
        self.is_inner = ~np.isin(self._keys, trivial)

    def __len__(self) -> int:
        return self._parents.shape[0] * self._parents.shape[1]

    def __getitem__(self, index: int) -> Tree:
        run, draw = divmod(range(len(self))[index], self._parents.shape[1])
        return Tree(self.taxa, self._parents[run, draw], self._lengths[run, draw])

    def _without_first_taxon(self, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
        return np.where(keys & np.uint64(1), self._tip_keys.sum() - keys, keys)

    def side(self, split: int, without: int) -> frozenset[int]:
        """The tips on the side of a numbered split that lacks the tip `without`."""
        index, top = divmod(int(self._first_seen[split]), self._parents.shape[2])
        children, pending, tips = self[index].children(), [top], set()
        while pending:
            node = pending.pop()
            pending.extend(children[node])
            if node < len(self.taxa):
                tips.add(node)
        return frozenset(set(range(len(self.taxa))) - tips if without in tips else tips)

    def splits_of(self, tree: Tree) -> Ints:
        """The number of the branch above each node of a tree whose splits are all in the sample."""
        clades = _clade_keys(tree.parents[None], self._tip_keys)[0]
        return np.searchsorted(self._keys, self._without_first_taxon(clades))

    def split_list(self, min_probability: float = 0.001) -> list[Split]:
        """The non-trivial splits, the most probable first."""
        splits = [
            Split(
                tuple(self.taxa[tip] for tip in sorted(self.side(split, without=0))),
                float(self._probabilities[split]),
                float(self._spread[split]),
            )
            for split in np.flatnonzero(self.is_inner & (self._probabilities >= min_probability)).tolist()
        ]
        return sorted(splits, key=lambda split: (-split.probability, len(split.taxa), split.taxa))

    def splits(self, min_probability: float = 0.001) -> "pd.DataFrame":
        """A table of the non-trivial splits: `taxa`, `probability` and `sd_between_runs`."""
        import pandas as pd

        rows = map(asdict, self.split_list(min_probability))
        return pd.DataFrame(rows, columns=[column.name for column in fields(Split)])

    def _split_named(self, taxa: str | Iterable[str]) -> int:
        """The number of the split that parts these taxa from the rest; -1 if no tree has it."""
        names = {taxa} if isinstance(taxa, str) else set(taxa)
        for name in sorted(names - set(self.taxa)):
            remedy = suggest(name, self.taxa, "Use the names of the alignment.")
            raise InputError(f"There is no taxon '{name}'.", remedy)
        key = self._tip_keys[[taxon in names for taxon in self.taxa]].sum(keepdims=True)
        found = np.flatnonzero(self._keys == self._without_first_taxon(key))
        return int(found[0]) if found.size else -1

    def contains(self, taxa: Iterable[str]) -> NDArray[np.bool_]:
        """Whether each tree, by run and draw, has a branch that parts these taxa from the rest."""
        return (self.split_at == self._split_named(taxa)).any(-1)

    def branch_lengths(self, taxa: str | Iterable[str]) -> Floats:
        """The length of the branch that parts these taxa from the rest, in the trees that have it."""
        return self._lengths[self.split_at == self._split_named(taxa)]

    @cached_property
    def _spread(self) -> Floats:
        if len(self._frequencies) < 2:
            return np.full(len(self._keys), np.nan)
        return self._frequencies.std(0, ddof=1)

    @property
    def asdsf(self) -> float | None:
        """The average standard deviation of split frequencies between runs; None with one run."""
        if len(self._frequencies) < 2:
            return None
        common = self.is_inner & (self._frequencies.max(0) >= _ASDSF_FREQUENCY)
        return float(self._spread[common].mean()) if common.any() else 0.0

    @property
    def largest_difference(self) -> float | None:
        """The most by which two runs differ on the frequency of a split; None with one run."""
        return float(np.ptp(self._frequencies, axis=0).max()) if len(self._frequencies) > 1 else None

    @cached_property
    def ess(self) -> float | None:
        """The least effective sample size of any split that is in doubt; None where none is.

        One figure for the whole tree would average away the slow split that parts two islands.
        """
        uncertain = np.abs(self._probabilities - 0.5) < 0.5 - _UNCERTAIN
        row = np.where(uncertain, uncertain.cumsum() - 1, -1)[self.split_at]
        indicators = np.zeros((uncertain.sum(), *row.shape[:2]), bool)
        run, draw, node = np.nonzero(row >= 0)
        indicators[row[run, draw, node], run, draw] = True
        sizes = np.array([ess_mean(indicator.astype(float)) for indicator in indicators])
        return None if np.isnan(sizes).all() else float(np.nanmin(sizes))

    @cached_property
    def _topology_of(self) -> list[bytes]:
        inner = np.where(self.is_inner[self.split_at], self.split_at, -1).reshape(len(self), -1)
        return [row[row >= 0].tobytes() for row in np.sort(inner)]

    @cached_property
    def _topologies(self) -> Counter[bytes]:
        return Counter(self._topology_of)

    def topology_counts(self) -> list[tuple[int, int]]:
        """For each topology, the commonest first: the index of a tree that has it, and how many do."""
        example = {topology: index for index, topology in enumerate(self._topology_of)}
        return [(example[topology], count) for topology, count in self._topologies.most_common()]

    @cached_property
    def _median_lengths(self) -> Floats:
        splits, lengths = self.split_at.ravel(), self._lengths.ravel()
        ordered = lengths[np.lexsort((lengths, splits))]
        counts = np.bincount(splits)
        starts = counts.cumsum() - counts
        return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2

    def _tree_of(self, splits: Ints) -> SummaryTree:
        """The tree with these compatible splits, hung from the node next to the outgroup."""
        tips = len(self.taxa)
        sides = {int(split): self.side(split, without=self._outgroup) for split in splits}
        parents = np.full(tips + 1 + len(sides), tips, np.int32)
        parents[tips] = -1
        lengths = np.zeros(len(parents))
        lengths[:tips] = self._median_lengths[self.split_at[0, 0, :tips]]
        support = {}
        for node, split in enumerate(sorted(sides, key=lambda split: -len(sides[split])), tips + 1):
            members = list(sides[split])
            parents[node] = parents[members[0]]
            parents[members] = node
            lengths[node] = self._median_lengths[split]
            support[node] = float(self._probabilities[split])
        probability = self._topologies[splits.tobytes()] / len(self)
        return SummaryTree(Tree(self.taxa, parents, lengths), support, probability)

    def _masks(self, splits: Ints) -> NDArray[np.uint64]:
        """The sides without the first taxon as bits, shaped (word, split)."""
        tips, nodes = np.arange(len(self.taxa)), self._parents.shape[2]
        trees, tops = np.divmod(self._first_seen[splits], nodes)
        needed, trees = np.unique(trees, return_inverse=True)
        parents = self._parents.reshape(-1, nodes)[needed]
        bits = np.zeros((tips[-1] // 64 + 1, len(tips)), np.uint64)
        bits[tips // 64, tips] = np.uint64(1) << (tips % 64).astype(np.uint64)
        masks = np.array([_clade_keys(parents, word)[trees, tops] for word in bits])
        return np.where(masks[0] & np.uint64(1), masks ^ bits.sum(1, keepdims=True), masks)

    def greedy_consensus(self, min_probability: float = 0.0) -> SummaryTree:
        """The splits with at least this probability, from the most probable, less those that conflict."""
        splits = np.flatnonzero(self.is_inner & (self._probabilities >= min_probability))
        splits = splits[np.argsort(-self._probabilities[splits], kind="stable")]
        masks, chosen = self._masks(splits), []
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
        return self._tree_of(np.sort(np.array(chosen, np.intp)))

    def consensus(self, all_compatible: bool = False) -> SummaryTree:
        """The majority-rule consensus: every split that more than half of the trees have.

        With `all_compatible`, rarer splits are added wherever they fit, the most probable first.
        """
        if all_compatible:
            return self.greedy_consensus()
        return self._tree_of(np.flatnonzero(self.is_inner & (self._probabilities > 0.5)))

    def most_probable(self) -> SummaryTree:
        return self._tree_of(np.frombuffer(self._topologies.most_common(1)[0][0], np.intp))

    def credible_set_size(self, prob: float = 0.95) -> int:
        check_probability(prob)
        counts = np.sort(list(self._topologies.values()))[::-1]
        return int(np.searchsorted(counts.cumsum() / len(self), prob)) + 1

    def credible_set(self, prob: float = 0.95) -> list[SummaryTree]:
        """The fewest topologies that together have this probability, the most probable first."""
        commonest = self._topologies.most_common(self.credible_set_size(prob))
        return [self._tree_of(np.frombuffer(splits, np.intp)) for splits, _ in commonest]
