import re

import dendropy
import numpy as np
import pytest

from hyla import InputError
from hyla.formats.newick import parse_newick, write_newick
from hyla.posterior.trees.sample import TreeSample

AB = "((a:1,b:1):{},c:1,(d:1,e:1):1);"
AC = "(e:1,d:1,(b:1,(c:1,a:1):1):1);"


def sample_of(runs, taxa="abcde", outgroup=0, is_rooted=False):
    trees = [[parse_newick(text, tuple(taxa)) for text in run] for run in runs]
    parents = np.array([[tree.parents for tree in run] for run in trees])
    lengths = np.array([[tree.lengths for tree in run] for run in trees])
    return TreeSample(tuple(taxa), parents, lengths, outgroup, is_rooted)


@pytest.fixture
def small():
    return sample_of([[AB.format(1), AB.format(2), AB.format(9), AC], [AB.format(3), AB.format(4), AC, AC]])


def mrbayes_run(shared, name):
    runs = []
    for path in sorted((shared / f"phylo/reference/{name}-run").glob("*.t")):
        texts = re.findall(r"\[&U\] (.*;)", path.read_text())
        runs.append(texts[len(texts) // 4 :])
    return sample_of(runs, [str(number + 1) for number in range(runs[0][0].count(",") + 1)])


def test_splits_name_the_side_without_the_first_taxon(small):
    table = small.splits()
    assert dict(zip(table.taxa, table.probability, strict=True)) == {
        ("d", "e"): 1,
        ("c", "d", "e"): 5 / 8,
        ("b", "d", "e"): 3 / 8,
    }
    assert small.asdsf == pytest.approx(2 / 3 * 0.25 / np.sqrt(2))
    assert small.largest_difference == 0.25


@pytest.mark.parametrize("part", [np.s_[:3], np.s_[2:6], np.s_[-2:], np.s_[::-3], np.s_[5:99], np.s_[3:3]])
def test_a_slice_gives_the_trees_that_a_list_would(small, part):
    assert isinstance(small[part], list)
    assert list(map(write_newick, small[part])) == list(map(write_newick, small))[part]


def test_consensus_has_support_and_median_lengths(small):
    assert str(small.consensus()) == "(a:1,b:1,(c:1,(d:1,e:1)1.000:1)0.625:3);"


def test_consensus_hangs_beside_the_outgroup():
    assert str(sample_of([[AC]], outgroup=4).consensus()) == "(d:1,e:1,(b:1,(a:1,c:1)1.000:1)1.000:1);"


def test_splits_of_exactly_one_half_stay_out_of_the_consensus():
    assert len(sample_of([[AB.format(1), AC]]).consensus().support) == 1


def test_all_compatible_adds_the_rarer_splits_that_fit():
    sample = sample_of([[AB.format(1)] * 3 + [AC] * 2 + ["((b:1,c:1):1,a:1,(d:1,e:1):1);"] * 2])
    assert sorted(sample.consensus().support.values()) == [1]
    assert sorted(sample.consensus(all_compatible=True).support.values()) == [3 / 7, 1]
    assert sample.consensus(all_compatible=True).probability == 3 / 7


def test_greedy_consensus_of_many_taxa_equals_one_made_with_sets():
    rng, taxa = np.random.default_rng(4), [f"t{tip}" for tip in range(150)]
    texts = []
    for _ in range(12):
        loose = taxa[::-1]
        while len(loose) > 3:
            place = rng.integers(len(loose) - 1)
            loose[place : place + 2] = [f"({loose[place]},{loose[place + 1]})"]
        texts.append(f"({','.join(loose)});")
    sample = sample_of([texts], taxa, outgroup=70)
    chosen = {}
    for split in sorted(np.flatnonzero(sample.is_inner), key=lambda split: -sample.counts[0, split]):
        side = sample._side(split, without=0)
        if all(side <= other or side >= other or not side & other for other in chosen.values()):
            chosen[split] = side
    assert set(sample.splits_of(sample.consensus(all_compatible=True).tree)[151:]) == set(chosen)


def test_credible_set_is_the_fewest_topologies(small):
    assert small.most_probable().probability == 5 / 8
    assert [tree.probability for tree in small.credible_set(0.95)] == [5 / 8, 3 / 8]
    assert len(small.credible_set(5 / 8)) == 1


def test_a_branch_is_named_by_either_side(small):
    assert small.branch_lengths(["a", "b"]).tolist() == small.branch_lengths(["c", "d", "e"]).tolist()
    assert small.branch_lengths(["a", "b"]).tolist() == [1, 2, 9, 3, 4]
    assert not small.contains(["a", "d"]).any()
    with pytest.raises(InputError, match="no taxon 'x'"):
        small.contains(["x"])


def test_topological_ess_sees_a_sticky_chain():
    flips = np.random.default_rng(1).random((2, 2000)) < 0.05
    sticky = sample_of(np.where(flips.cumsum(1) % 2, AB.format(1), AC).tolist())
    assert sticky.ess == pytest.approx(4000 * 0.1 / 1.9, rel=0.3)
    assert sample_of([[AC] * 20] * 2).ess is None


@pytest.mark.parametrize("name", ["primates", "DS1"])
def test_split_probabilities_and_asdsf_equal_mrbayes(shared, name):
    sample = mrbayes_run(shared, name)
    folder = shared / f"phylo/reference/{name}-run"
    patterns = dict(re.findall(r"^(\d+)\s+([.*]+)$", (folder / f"{name}.parts").read_text(), re.MULTILINE))
    rows = [line.split() for line in (folder / f"{name}.tstat").read_text().splitlines()[2:] if line]
    for number, _, probability, *_ in rows:
        taxa = [str(place + 1) for place, mark in enumerate(patterns[number]) if mark == "*"]
        assert sample.contains(taxa).mean() == pytest.approx(float(probability), abs=1e-6)
    assert sample.asdsf == pytest.approx(np.mean([float(row[3]) for row in rows]), abs=1e-6)


def test_consensus_equals_dendropy(shared):
    sample = mrbayes_run(shared, "DS1")
    trees = dendropy.TreeList.get(data="".join(map(write_newick, sample)), schema="newick")
    theirs = trees.consensus(min_freq=0.5 + 1e-9)
    ours = dendropy.Tree.get(
        data=sample.consensus().newick, schema="newick", taxon_namespace=trees.taxon_namespace
    )
    assert dendropy.calculate.treecompare.symmetric_difference(ours, theirs) == 0


def random_trees(rng, taxa, count, at_root=3):
    """Only neighbours are joined, so that splits recur."""
    texts = []
    for _ in range(count):
        loose = [f"{name}:{rng.random():.4f}" for name in taxa]
        while len(loose) > at_root:
            place = rng.integers(len(loose) - 1)
            loose[place : place + 2] = [f"({loose[place]},{loose[place + 1]}):{rng.random():.4f}"]
        texts.append(f"({','.join(loose)});")
    return texts


def test_rooted_trees_are_summarised_by_clades_and_heights():
    texts = ["(((a:1,b:1):1,c:2):1,d:3);", "(((a:2,b:2):2,c:4):3,d:7);", "((a:4,b:4):1,(c:1,d:1):4);"]
    sample = sample_of([texts], "abcd", is_rooted=True)
    assert {split.taxa: split.probability for split in sample.split_list()} == {
        ("a", "b"): 1,
        ("a", "b", "c"): 2 / 3,
        ("c", "d"): 1 / 3,
    }
    assert sample.contains(["c", "d"]).tolist() == [[False, False, True]]
    assert sample.consensus().newick == "(d:5,(c:3,(a:2,b:2)1.000:1)0.667:2);"
    assert [tree.probability for tree in sample.commonest(5)] == [2 / 3, 1 / 3]
    assert sample.taxa_of(sample.splits_of(sample.consensus().tree)[5]) == ("a", "b", "c")


def test_a_split_is_called_by_its_smaller_side(small):
    assert {small.taxa_of(split) for split in np.flatnonzero(small.is_inner)} == {
        ("a", "b"),
        ("a", "c"),
        ("d", "e"),
    }


def test_lengths_come_from_evenly_spaced_trees():
    sample = sample_of([[text for length in range(100) for text in (AB.format(length), AC)]])
    split = sample.splits_of(sample[0])[6]
    few, tip, again = sample._lengths_of([split, sample.split_at[0, 0, 0], split], most=4)
    assert few.tolist() == again.tolist() == [0, 25, 50, 75]
    assert tip.tolist() == [1] * 4
    assert sample._lengths_of([split])[0].tolist() == list(range(100))
    assert sample._lengths_of([]) == []


class OnlyPieces:
    def __init__(self, array):
        self.shape, self._array = array.shape, array

    def __getitem__(self, place):
        run, draws = place
        assert draws.stop - draws.start <= 7
        return self._array[int(run), draws].tolist()


@pytest.mark.parametrize("is_rooted", [False, True])
def test_small_pieces_of_lazy_arrays_give_the_same_summaries(monkeypatch, is_rooted):
    def summaries(trees):
        lengths = [each.tolist() for each in trees._lengths_of(range(len(trees.is_inner)), most=9)]
        texts = map(str, [trees.consensus(), trees.consensus(True), *trees.credible_set()])
        return trees.split_list(), trees.ess, trees._topology_counts(), lengths, list(texts)

    rng = np.random.default_rng(2)
    runs = [random_trees(rng, "abcdefg", 40, 3 - is_rooted) for _ in range(2)]
    whole = sample_of(runs, "abcdefg", is_rooted=is_rooted)
    expected = summaries(whole)
    monkeypatch.setattr("hyla.posterior.trees.splits._NODES_IN_A_PIECE", 7 * 13)
    monkeypatch.setattr("hyla.posterior.trees.splits._VALUES_IN_A_PASS", 100)
    lazy = TreeSample(whole.taxa, OnlyPieces(whole._parents), OnlyPieces(whole._lengths), 0, is_rooted)
    assert summaries(lazy) == expected


def test_screening_by_blocks_finds_the_slowest_split(monkeypatch):
    rng = np.random.default_rng(3)
    fast = random_trees(rng, [f"t{tip}" for tip in range(25)], 1000, 2)
    slow = np.where((rng.random(1000) < 0.03).cumsum() % 2, "((a,b),c)", "((a,c),b)")
    texts = [f"({rest[:-1]},{three},d);" for rest, three in zip(fast, slow, strict=True)]
    taxa = [*"abcd", *(f"t{tip}" for tip in range(25))]
    exact = sample_of([texts], taxa)
    assert len(exact.split_list(0.06)) > 60 and exact.ess < 100
    monkeypatch.setattr("hyla.posterior.trees.sample._MOST_INDICATORS", 0)
    assert TreeSample(exact.taxa, exact._parents, exact._lengths).ess == exact.ess
