"""The splits of a sample of trees: a number for each, its taxa and its branch lengths.

The trees are read a piece at a time, so that they may be far larger than any temporary, or lie on disk.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.problem import shortened
from hyla.core.tree import Tree

Keys: TypeAlias = NDArray[np.uint64]
Reals: TypeAlias = NDArray[np.floating[Any]]
# A figure for each node of some draws of one run.
Measure: TypeAlias = Callable[[int, slice], Reals]

# A piece is large enough for NumPy to be quick, and its temporary arrays take only megabytes.
_NODES_IN_A_PIECE = 1 << 17
_LONGEST_TAXON = 24  # Two such names still leave room for the rest of a sentence.
# Medians need all the values of a split at once. A pass holds this many, or an eighth of the sample.
_VALUES_IN_A_PASS = 8_000_000


def clade_sums(parents: Ints, tip_keys: Keys) -> Keys:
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


def _doubling_jumps(parents: Ints) -> Iterator[Ints]:
    """The flat index of each node's ancestor 1, 2, 4, ... branches up, until all have reached a root."""
    trees, nodes = parents.shape
    above = (np.where(parents < 0, np.arange(nodes), parents) + nodes * np.arange(trees)[:, None]).ravel()
    for _ in range(nodes.bit_length() + 1):
        yield above
        last, above = above, above[above]
        if np.array_equal(last, above):
            return


class Splits:
    """Trees shaped (run, draw, node), each laid out as in `Tree`, with their distinct splits numbered.

    `split_at` has the number of the branch above each node, `counts` how many trees of each run have each
    split, and `is_inner` whether it is more than a tip's branch. Number 0 stands for no branch: it is at
    the root, and at the spare nodes, with no parent, that fill the row of a tree with polytomies.
    On rooted trees a split is a clade.

    A split is known by the sum of random keys of the taxa on one side, so its size does not grow with
    the taxa. With 63 random bits, a million distinct splits collide once in ten million samples.
    """

    # A fit sets this from its verdict, so that a regression on the trees inherits any doubt.
    is_trusted = True

    def __init__(self, taxa: tuple[str, ...], parents: Ints, lengths: Reals, is_rooted: bool = False) -> None:
        self.taxa = taxa
        self.is_rooted = is_rooted
        self._parents = parents
        self._lengths = lengths
        self.split_at: NDArray[np.int32] = np.empty(parents.shape, np.int32)

        # Only the first taxon's key is odd, so the low bit of a sum tells which side it names.
        self._tip_keys = np.random.PCG64(0).random_raw(len(taxa)) << np.uint64(1)
        self._tip_keys[0] |= np.uint64(1)
        trivial = np.append(self._split_keys(self._tip_keys), np.uint64(0))
        self._keys = self._number(trivial)
        self.is_inner = np.ones(len(self._keys), bool)
        self.is_inner[np.searchsorted(self._keys, trivial)] = False

        runs, draws, _ = parents.shape
        self.counts = np.zeros((runs, len(self._keys)), np.int32)
        self._example = np.zeros(len(self._keys), np.int32)  # Each split has one tree that shows it.
        for run, piece in self._pieces():
            splits = self.split_at[run, piece]
            np.add.at(self.counts[run], splits.ravel(), np.int32(1))
            self._example[splits] = run * draws + np.arange(piece.start, piece.stop)[:, None]
        self._medians: dict[int, float] = {}

    def _pieces(self) -> Iterator[tuple[int, slice]]:
        runs, draws, nodes = self.split_at.shape
        step = max(_NODES_IN_A_PIECE // nodes, 1)
        for run in range(runs):
            yield from ((run, slice(start, min(start + step, draws))) for start in range(0, draws, step))

    def _split_keys(self, clades: Keys) -> Keys:
        everything = self._tip_keys.sum()
        is_turned = clades == everything if self.is_rooted else clades & np.uint64(1)
        return np.where(is_turned, everything - clades, clades)

    def _number(self, trivial: Keys) -> Keys:
        """Fill `split_at`, first with numbers local to each piece, and return the keys in order."""
        tips, found = len(self.taxa), []
        for run, piece in self._pieces():
            clades = clade_sums(np.asarray(self._parents[run, piece]), self._tip_keys)[:, tips:]
            distinct, numbers = np.unique(self._split_keys(clades), return_inverse=True)
            self.split_at[run, piece, tips:] = numbers.reshape(clades.shape)
            found.append(distinct)
        keys = np.concatenate([trivial, *found])
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        self.split_at[..., :tips] = np.searchsorted(keys, trivial[:tips])
        for (run, piece), distinct in zip(self._pieces(), found, strict=True):
            inner = self.split_at[run, piece, tips:]
            inner[:] = np.searchsorted(keys, distinct)[inner]
        return keys

    def __len__(self) -> int:
        return self.split_at.shape[0] * self.split_at.shape[1]

    def _place(self, index: int) -> tuple[int, slice]:
        run, draw = divmod(range(len(self))[index], self.split_at.shape[1])
        return run, slice(draw, draw + 1)

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        """One sampled tree, or several.

        Args:
            index: A number or a slice. The trees are counted from 0, through one run after another.

        Returns:
            The tree with that number, or for a slice a list of trees.

        Examples:
            >>> trees = hyla.load("trees").trees
            >>> trees[-1].taxa[0]
            'Phyllomedusa_burmeisteri'
            >>> len(trees[:3])
            3
        """
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return next(self._trees_in(*self._place(index)))

    def __iter__(self) -> Iterator[Tree]:
        for run, piece in self._pieces():
            yield from self._trees_in(run, piece)

    def _trees_in(self, run: int, draws: slice) -> Iterator[Tree]:
        parents = np.asarray(self._parents[run, draws], np.int32)
        lengths, sizes = self._lengths_in(run, draws).astype(float), (parents >= 0).sum(1) + 1
        for own, own_lengths, used in zip(parents, lengths, sizes.tolist(), strict=True):
            yield Tree(self.taxa, own[:used], own_lengths[:used], self.is_trusted)

    def splits_of(self, tree: Tree) -> Ints:
        """The number of the branch above each node of a tree whose splits are all in the sample."""
        clades = clade_sums(tree.parents[None], self._tip_keys)[0]
        return np.searchsorted(self._keys, self._split_keys(clades))

    def _sides(self, splits: Ints, without: int) -> Iterator[NDArray[np.bool_]]:
        """Whether each tip is on the side that lacks `without`, or in the clade: (split, tip), in batches."""
        nodes = self.split_at.shape[2]
        step = max(_NODES_IN_A_PIECE // nodes, 1)
        for start in range(0, len(splits), step):
            batch = splits[start : start + step]
            examples, rows = self._example[batch], np.arange(len(batch))
            needed, copies = np.unique(examples, return_inverse=True)
            distinct = np.concatenate([np.asarray(self._parents[self._place(each)]) for each in needed])
            parents = distinct[copies]
            tops = (self.split_at.reshape(-1, nodes)[examples] == batch[:, None]).argmax(1)
            parents[rows, tops] = -1
            *_, roots = _doubling_jumps(parents)
            below = roots.reshape(-1, nodes)[:, : len(self.taxa)] == (tops + nodes * rows)[:, None]
            yield below if self.is_rooted else below ^ below[:, [without]]

    def _side(self, split: int, without: int) -> frozenset[int]:
        """The tips on the side of a numbered split that lacks the tip `without`; if rooted, the clade."""
        return frozenset(np.flatnonzero(next(self._sides(np.array([split]), without))).tolist())

    def taxa_of(self, split: int) -> tuple[str, ...]:
        """The taxa of a numbered split: the clade or, if the trees are unrooted, the smaller side."""
        if self.is_rooted and not split:
            return self.taxa
        side = self._side(split, without=0)
        is_small = self.is_rooted or 2 * len(side) <= len(self.taxa)
        return tuple(name for tip, name in enumerate(self.taxa) if (tip in side) == is_small)

    def name_of(self, split: int, most: int = 4) -> str:
        """A label for a numbered split, which lists at most so many of its taxa."""
        taxa = self.taxa_of(split)
        if len(taxa) <= most:
            return ", ".join(taxa)
        return f"{', '.join(taxa[: most - 1])} and {len(taxa) - most + 1} more"

    def _short_name_of(self, split: int) -> str:
        """A split's name for a sentence: two of its taxa in brackets, with long names shortened."""
        taxa = [shortened(taxon, _LONGEST_TAXON) for taxon in self.taxa_of(split)]
        if len(taxa) == 1:
            return taxa[0]
        return f"({', '.join(taxa[:2])} and {len(taxa) - 2:,} more)" if taxa[3:] else f"({', '.join(taxa)})"

    def _lengths_in(self, run: int, piece: slice) -> Reals:
        """The first set of lengths, if there are several."""
        return np.asarray(self._lengths[run, piece])[:, : self.split_at.shape[2]]

    def _heights_in(self, run: int, piece: slice) -> Reals:
        """The height of each node above its tree's youngest tip."""
        parents, lengths = np.asarray(self._parents[run, piece]), self._lengths_in(run, piece)
        depths = lengths.astype(float).ravel()
        for above in _doubling_jumps(parents):
            depths += depths[above]
        table = depths.reshape(parents.shape)
        is_spare = np.arange(parents.shape[1]) > (parents >= 0).sum(1, keepdims=True)
        return np.where(is_spare, np.nan, table.max(1, keepdims=True) - table).astype(lengths.dtype)

    def _occurrences(self, splits: Ints) -> Iterator[tuple[int, slice, Ints, Ints]]:
        """For each piece, the flat places that hold one of these distinct splits, and which of them."""
        position = np.full(len(self._keys), -1, np.min_scalar_type(-len(splits) - 1))
        position[splits] = np.arange(len(splits))
        for run, piece in self._pieces():
            which = position[self.split_at[run, piece].ravel()]
            if (places := np.flatnonzero(which >= 0)).size:
                yield run, piece, places, which[places]

    def _gather(self, splits: Ints, measure: Measure, most: int | None = None) -> list[Reals]:
        """The values of each of these distinct splits, in the order of the trees."""
        counts = self.counts[:, splits].sum(0, dtype=np.int64)
        taken = counts if most is None else np.minimum(counts, most)
        starts, seen = taken.cumsum() - taken, np.zeros_like(counts)
        values = np.empty(taken.sum(), measure(0, slice(0, 1)).dtype)
        for run, piece, places, which in self._occurrences(splits):
            order = np.argsort(which, kind="stable")
            places, which = places[order], which[order].astype(np.intp)
            here = np.bincount(which, minlength=len(splits))
            rank = np.arange(len(which)) + (seen - here.cumsum() + here)[which]
            seen += here
            if most is not None:
                rank, remainder = np.divmod(rank * taken[which], counts[which])
                is_first = remainder < taken[which]
                places, which, rank = places[is_first], which[is_first], rank[is_first]
            values[starts[which] + rank] = measure(run, piece).ravel()[places]
        return np.split(values, starts[1:])[: len(splits)]

    def _lengths_of(self, splits: Iterable[int], most: int | None = 2000) -> list[Floats]:
        """The lengths of numbered splits: for each, from up to `most` evenly spaced trees that have it."""
        distinct, copies = np.unique(np.fromiter(splits, np.intp), return_inverse=True)
        found = self._gather(distinct, self._lengths_in, most)
        return [found[each].astype(float) for each in copies]

    def _find_medians(self, splits: Ints) -> None:
        """Add to `_medians` these distinct splits' lengths; if rooted, the heights of their nodes."""
        splits = np.array([split for split in splits.tolist() if split not in self._medians], np.intp)
        found = self._values_of(splits, self._heights_in if self.is_rooted else self._lengths_in)
        self._medians |= {split: _median_of_known(values) for split, values in found}

    def _values_of(self, splits: Ints, measure: Measure) -> Iterator[tuple[int, Reals]]:
        """Each of these distinct splits, with its values in the order of the trees, over a few passes."""
        passes = self.counts[:, splits].sum(0).cumsum() // max(_VALUES_IN_A_PASS, self.split_at.size // 8)
        for number in np.unique(passes):
            batch = splits[passes == number]
            # Views would keep all the values of this pass in memory through the next, so they are copied.

            yield from zip(batch.tolist(), map(np.copy, self._gather(batch, measure)), strict=True)

    def _counts_in(self, splits: Ints, groups: Ints) -> NDArray[np.float32]:
        """How often these distinct splits occur in each group of a run's draws: (split, run, group).

        `groups` has the number of each draw's group, shaped (run, draw).
        """
        runs, _, nodes = self.split_at.shape
        sums = np.zeros((len(splits), runs, groups.max() + 1), np.float32)
        for run, piece, places, which in self._occurrences(splits):
            cells = (which.astype(np.intp) * runs + run) * sums.shape[2] + groups[run, piece][places // nodes]
            np.add.at(sums.reshape(-1), cells, np.float32(1))
        return sums


def _median_of_known(values: Reals) -> float:
    values.sort()
    count = len(values) if values[-1] == values[-1] else np.count_nonzero(values == values)
    return (float(values[(count - 1) // 2]) + float(values[count // 2])) / 2
