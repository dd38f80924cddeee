"""The trees behind a regression: reading, rooting, pruning, and Brownian motion on them."""

import dendropy
import numpy as np
import pytest
from formula.species import covariance, distances, random_tree, shared_paths
from helpers import DEMO

import hyla
from hyla.formats.newick import parse_newick, write_newick
from hyla.formula.phylogeny import geometry
from hyla.formula.phylogeny.brownian import bridged, contrast_weights
from hyla.formula.phylogeny.reading import read_trees
from hyla.formula.phylogeny.tree_set import SpeciesTrees
from hyla.posterior.trees.sample import SummaryTree

ROOTED = "((a_1:1,'b 2':1):1,(c:1.5,d:1.5):0.5);"
UNROOTED = "(a_1:1,b_2:1,(c:1,d:5):1);"
TABLE = {"species": ["a 1", "b_2", "c", "d"], "y": [1.0, 2.0, 4.0, 3.0]}
FORMULA = "y ~ (1 | gr(species, cov = tree))"


def odd_trees():
    random = np.random.default_rng(1)
    return [(random_tree(random, tips, odd=True), random) for tips in [3, 4, 5, 8, 13] * 8]


def read(given, burnin=None, most=None, outgroup=None):
    return read_trees(given, burnin, most, outgroup)


def test_pruning_and_resolving_keep_the_covariance():
    for tree, random in odd_trees():
        tips = random.permutation(len(tree.taxa))[: random.integers(2, len(tree.taxa) + 1)].tolist()
        binary = geometry.resolved(geometry.pruned(tree, tips))
        assert binary.taxa == tuple(tree.taxa[tip] for tip in tips)
        assert np.bincount(binary.parents[:-1])[len(tips) :].tolist() == [2] * (len(tips) - 1)
        assert (binary.parents[:-1] > np.arange(2 * len(tips) - 2)).all()
        assert covariance(binary) == pytest.approx(covariance(tree, tips))


def test_contrasts_turn_independent_normals_into_brownian_motion():
    for tree, _ in odd_trees():
        tips = len(tree.taxa)
        binary = geometry.resolved(geometry.pruned(tree, range(tips)))
        weights, values = contrast_weights(binary), np.zeros((2 * tips - 1, tips))
        values[-1, -1] = weights[-1]
        for node in range(2 * tips - 3, -1, -1):
            parent = binary.parents[node]
            values[node] = values[parent] + weights[node] * np.eye(tips)[parent - tips]
        assert values[:tips] @ values[:tips].T == pytest.approx(shared_paths(binary)[:tips, :tips])


def test_a_bridge_is_the_normal_given_the_known_tips():
    for tree, random in odd_trees():
        nodes, known = len(tree.parents), list(range(len(tree.taxa) - 1))
        values, shared = random.normal(size=len(known)), shared_paths(tree)
        # The first element has no noise, and each other has that of just one step.
        steps = iter(np.eye(nodes + 1)[1:])
        at_tips = {tip: np.full(nodes + 1, values[tip]) for tip in known}
        found = np.array(bridged(tree, at_tips, steps.__next__))
        slopes = np.linalg.solve(shared[np.ix_(known, known)], shared[known]).T
        assert found[:, 0] == pytest.approx(slopes @ values)
        noise = found[:, 1:] - found[:, :1]
        assert noise @ noise.T == pytest.approx(shared - slopes @ shared[known], abs=1e-9)


def test_the_midpoint_is_dendropys():
    random = np.random.default_rng(2)
    for tips in [3, 4, 7, 20] * 5:
        tree = random_tree(random, tips)
        peer = dendropy.Tree.get(data=write_newick(tree), schema="newick", preserve_underscores=True)
        peer.reroot_at_midpoint()
        depths = {leaf.taxon.label: leaf.distance_from_root() for leaf in peer.leaf_node_iter()}
        rooted = geometry.rooted_at_midpoint(tree)
        assert geometry.depths(rooted)[:tips] == pytest.approx([depths[name] for name in tree.taxa], rel=1e-5)
        assert distances(rooted) == pytest.approx(distances(tree))


def test_an_outgroup_finds_the_root_of_a_clock_tree():
    clock = read(ROOTED).trees[0]
    for outgroup in (["c", "d"], ["b_2", "a 1"]):
        found = read("(a_1:1,b_2:1,(c:1.5,d:1.5):1.5);", outgroup=outgroup)
        assert covariance(found.trees[0]) == pytest.approx(covariance(clock))
        assert found.rooting == f"on the outgroup {', '.join(outgroup)}"
    misplaced = read("((a_1:1,b_2:1):0.2,(c:1.5,d:1.5):1.3);").trees[0]
    for outgroup in ([0, 1], [2, 3]):
        assert covariance(geometry.rooted_on(misplaced, outgroup)) == pytest.approx(covariance(clock))
    assert covariance(read(misplaced, outgroup=["c", "d"]).trees[0]) == pytest.approx(covariance(misplaced))
    for tree, _ in odd_trees():
        rooted = geometry.rooted_on(tree, [1])
        assert geometry.parts_at_root(rooted, [1])
        assert distances(rooted) == pytest.approx(distances(tree))


def test_the_summary_says_how_the_trees_were_rooted_and_whether_they_are_level():
    def said(trees, table=TABLE, **options):
        return hyla.FormulaModel(FORMULA, table, trees=trees, **options).describe()

    assert "Rooted: as they came\nTips: 4 with data; they are level" in said(ROOTED)
    assert "3 with data, and 1 pruned" in said(ROOTED, {name: own[:3] for name, own in TABLE.items()})
    assert "at the midpoint" in said(UNROOTED)
    assert "not level, but 0.75 to 1.08 times" in said("(a_1:1,b_2:1,(c:1,d:4.5):1);")
    assert "on the side of a 1 in the 1 where it is not a clade" in said(UNROOTED, outgroup=["a 1", "c"])


def test_files_lose_their_burn_in_and_are_sampled_evenly(tmp_path):
    lines = [f"((a:{number},b:1):1,c:1);" for number in range(400)]
    (tmp_path / "many.nwk").write_text("\n".join(lines))
    numbered = (f"tree t{number} = [&R] {line}" for number, line in enumerate(lines))
    (tmp_path / "many.nex").write_text("#NEXUS\nbegin trees;\n" + "\n".join(numbered) + "\nend;")
    for name in ("many.nwk", "many.nex"):
        found = read(tmp_path / name)
        assert [tree.lengths[0] for tree in found.trees] == list(range(101, 400, 3))
        assert found.origin == f"100 of 300, evenly spaced, from {name}, after a burn-in of 100"
        assert [tree.lengths[0] for tree in read(str(tmp_path / name), 0.5, 2).trees] == [250, 350]
    assert len(read(lines[:7]).trees) == 7


def test_each_file_has_its_own_length_and_order_of_taxa(tmp_path):
    (tmp_path / "long.nwk").write_text("((a:1,b:2):1,c:3);\n" * 40)
    (tmp_path / "short.nwk").write_text("(c:3,(b:2,a:1):1);\n" * 8)
    found = read([tmp_path / "long.nwk", tmp_path / "short.nwk"])
    assert len(found.trees) == 30 + 6
    assert shared_paths(found.trees[-1])[:3, :3].tolist() == [[2, 1, 0], [1, 3, 0], [0, 0, 3]]


def test_text_and_summaries_keep_their_stated_rooting():
    assert "midpoint" in read(f"[from a paper] [&U] {ROOTED}").rooting
    assert read(f"[&R] {UNROOTED}").rooting == "as they came"
    assert read(SummaryTree(parse_newick(UNROOTED), {}, 1.0, is_rooted=True)).rooting == "as they came"


def test_labels_that_are_numbers_find_their_tips():
    table = TABLE | {"species": ["01", "2.10", "10", "3"]}
    model = hyla.FormulaModel(
        FORMULA, table, trees="((01:1,2.10:2):1,(3:3,10:4):1);", outgroup=np.array([3, 10])
    )
    assert model.stan_data["branch_species"][:4] == pytest.approx(np.array([1, 2, 3, 4]) / 3.5)


@pytest.mark.parametrize("name", ["beast1_pythonidae.trees", "beast2_fbd.trees", "revbayes_run_1.trees"])
def test_other_programs_trees_have_dendropys_distances(shared, name):
    path = shared / "phylo/wild/logs" / name
    whole = read(path, 0, 10_000)
    trees = SpeciesTrees(whole, whole.trees[0].taxa)
    text = path.read_text()
    if name.startswith("revbayes"):
        peer = dendropy.Tree.get(data=text.splitlines()[-1].split("\t")[-1], schema="newick")
    else:
        peer = dendropy.TreeList.get(data=text, schema="nexus")[-1]
    apart, taxon = peer.phylogenetic_distance_matrix(), peer.taxon_namespace.get_taxon
    taxa = [taxon(name) or taxon(name.replace("_", " ")) for name in trees.species]
    expected = np.array([[apart(one, other) for one in taxa] for other in taxa])
    found = distances(trees.binary[-1])
    assert found / found.max() == pytest.approx(expected / expected.max(), abs=1e-6)
    assert geometry.depths(trees.trees[-1])[: len(taxa)].mean() == pytest.approx(1)


def test_a_run_brings_its_outgroup_and_its_verdict(tmp_path):
    fit = hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex"), generations=400, seed=1, out=tmp_path / "frogs")
    for given in (fit, tmp_path / "frogs"):
        found = read(given, most=3)
        assert found.rooting == "on the outgroup Phyllomedusa_burmeisteri"
        assert distances(found.trees[0]) == pytest.approx(distances(fit.trees[len(fit.trees) // 6]))
    assert "midpoint" in read(fit.trees.consensus()).rooting
    model = hyla.FormulaModel(FORMULA.replace("y", "mass"), DEMO / "traits.csv", trees=fit, max_trees=1)
    assert "from a run that could not be trusted yet" in str(hyla.sample(model, seed=1, draws=50).verdict)
    unnamed = hyla.PhyloModel(dict.fromkeys("abcd", "ACGT"), "JC69")
    assert "midpoint" in read(hyla.sample(unnamed, generations=200, seed=1)).rooting
    with pytest.raises(hyla.InputError, match="stepping stones"):
        read(hyla.sample(unnamed, stones=2, generations=600, seed=1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trees": ROOTED.replace("a_1", "a_11")}, "(?s)no tip for the species 'a 1'.*Did you mean 'a 11'"),
        ({"trees": "((a_1,b_2),(c,d));"}, "has no length"),
        ({"trees": ROOTED.replace("0.5", "-0.5")}, "negative"),
        ({"trees": "((a_1:0,b_2:0):0,(c:0,d:0):0);"}, "all the species are at the root"),
        ({"trees": [ROOTED, ROOTED.replace("d:", "e:")]}, "Only some of the trees have d.* e"),
        ({"trees": [f"[&R]{ROOTED}", f"[&U]{ROOTED}"]}, "trees of one kind"),
        ({"formula": f"{FORMULA} + (0 + y | gr(species, cov = B))"}, "Neither tree nor B is given"),
        ({"trees": 3}, "cannot be one of the trees"),
        ({"trees": None}, "For a phylogeny, give --trees"),
        ({"trees": None, "burnin": 0.1}, "are for trees"),
        ({"burnin": 25}, "a share under 1"),
        ({"max_trees": 0}, "from 1 to 10,000"),
        ({"outgroup": "e"}, "no tip for the outgroup 'e'"),
        ({"outgroup": TABLE["species"]}, "holds every tip"),
        ({"formula": "y ~ (1 | species)"}, "does not use the trees"),
        ({"data": TABLE | {"species": ["a 1", "a_1", "c", "d"]}}, "spelt in two ways"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(hyla.InputError, match=message):
        hyla.FormulaModel(**{"formula": FORMULA, "data": TABLE, "trees": ROOTED} | changes)
