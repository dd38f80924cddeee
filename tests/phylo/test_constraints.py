"""Constraints, and trees that are fixed or started from."""

import numpy as np
import pytest
from phylo import exact
from phylo.checks import BRANCH_RATE, SIX_TAXA, Z_LIMIT, pooled, six_taxon_file, topology_z_scores

import hyla
from hyla.phylo.trees import constraints
from hyla.phylo.trees.constraints import SplitRule
from hyla.runner.job import run

JC = f"prset statefreqpr=fixed(equal) brlenspr=unconstrained:exp({BRANCH_RATE});"


def is_parted(parents, inside, outside):
    """By the four-point rule, on every quartet."""

    def path(a, b):
        up = [[tip] for tip in (a, b)]
        for nodes in up:
            while parents[nodes[-1]] >= 0:
                nodes.append(parents[nodes[-1]])
        return set(up[0]) ^ set(up[1]) | {next(node for node in up[0] if node in up[1])}

    return not any(path(a, b) & path(c, d) for a in inside for b in inside for c in outside for d in outside)


@pytest.mark.parametrize(
    ("written", "holds"),
    [
        ("constraint x = a d;", lambda tree: is_parted(tree, [0, 3], [1, 2, 4, 5])),
        ("constraint x negative = a b;", lambda tree: not is_parted(tree, [0, 1], [2, 3, 4, 5])),
        ("constraint x partial = b f : c e;", lambda tree: is_parted(tree, [1, 5], [2, 4])),
    ],
)
def test_the_sweep_returns_the_exact_constrained_posterior(tmp_path, written, holds):
    path = six_taxon_file(tmp_path, f"{JC} {written} prset topologypr=constraints(x);")
    result = run(hyla.PhyloModel(path).sampler(generations=400_000, samplefreq=7, chains=1), seed=1)
    is_allowed = np.array([holds(tree) for tree in exact.all_topologies(6)])
    weights = exact.marginal_likelihoods(list(SIX_TAXA.values()), BRANCH_RATE) * is_allowed
    keys = exact.topology_keys(pooled(result, "parents"))
    assert set(keys) == set(exact.topology_keys(exact.all_topologies(6))[is_allowed])
    assert np.nanmax(np.abs(topology_z_scores(pooled(result, "parents"), weights / weights.sum()))) < Z_LIMIT


@pytest.mark.parametrize("seed", range(5))
def test_a_start_is_found_under_many_constraints(seed):
    """They are read off one tree, so they can all hold. There are more than a word's bits."""
    random, everyone = np.random.default_rng(seed), (1 << 90) - 1
    sides = [
        side
        for side in constraints.clades(constraints.random_topology(90, [], random), 90)
        if 1 < side.bit_count() < 89
    ]
    backbone = constraints.bits(np.flatnonzero(random.random(90) < 0.5).tolist())
    for taxa in (everyone, backbone):
        split_rules = [SplitRule(side & taxa, ~side & taxa) for side in sides if side & taxa and ~side & taxa]
        assert constraints.is_allowed(constraints.random_topology(90, split_rules, random), split_rules)


def test_topologies_are_counted_under_hard_constraints():
    split_rules = [SplitRule(0b000110, 0b111001), SplitRule(0b110001, 0b001110)]
    for chosen in ([], split_rules[:1], split_rules):
        count = sum(constraints.is_allowed(tree, chosen) for tree in exact.all_topologies(6))
        assert constraints.log_topologies(6, chosen) == pytest.approx(np.log(count))


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("constraint x = a b; constraint y = b c; constraint z = e f;", "both the constraints 'x' and 'y'"),
        ("constraint x = a b; constraint y = e f; constraint z negative = c d e f;", "'x' and 'z'"),
        (
            "constraint x partial = a b : c d; constraint y partial = a c : d e; constraint z partial = a d : b e;",
            "all the constraints",
        ),
    ],
)
def test_constraints_that_conflict_are_refused(tmp_path, written, words):
    with pytest.raises(hyla.InputError, match=rf"line \d+: .*{words}"):
        hyla.PhyloModel(six_taxon_file(tmp_path, f"{written} prset topologypr=constraints(x,y,z);"))


TREE = "begin trees; tree mine = ((a:0.1,f:0.2):0.05,((b:0.3,e:0.1):0.2,(c:0.1,d:0.4):0.3):0.05); end;"


def test_a_fixed_topology_keeps_its_splits_when_taxa_are_deleted(tmp_path):
    path = six_taxon_file(tmp_path, "delete e; prset topologypr=fixed(mine);", TREE)
    fit = hyla.sample(hyla.PhyloModel(path), generations=2000, seed=1)
    assert [(split.taxa, split.probability) for split in fit.trees.split_list()] == [
        (("c", "d"), 1),
        (("b", "c", "d"), 1),
    ]
    assert fit["TL"].std() > 0


def test_fixed_lengths_stay(tmp_path):
    path = six_taxon_file(tmp_path, "prset topologypr=fixed(mine) brlenspr=fixed(mine);", TREE)
    fit = hyla.sample(hyla.PhyloModel(path), generations=2000, seed=1)
    assert "TL" not in fit
    assert fit.trees.branch_lengths(["a", "f"]) == pytest.approx(0.1)


def test_a_chain_starts_at_the_given_tree(tmp_path):
    sampler = hyla.PhyloModel(six_taxon_file(tmp_path, "startvals tau=mine V=mine;", TREE)).sampler()
    model = hyla.PhyloModel(SIX_TAXA, "JC")
    state = sampler.new_chain(np.array([1, 2, 3, 4], np.uint64)).save()
    assert state["lengths"].sum() / 2 == pytest.approx(1.8)
    assert [state["lengths"][4 * tip] for tip in range(len(model.taxa))] == pytest.approx(
        [0.1, 0.3, 0.1, 0.4, 0.1, 0.2]
    )
