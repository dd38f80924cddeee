"""Coupled chains of trees, which must really change a split for its probability to count."""

import numpy as np
import pytest

import hyla
from conformance.known import trees
from conformance.stopping import errors_off
from hyla.formats.newick import parse_newick
from hyla.phylo.sampler import chain
from hyla.posterior.trees.sample import TreeSample

TAXA = tuple("abcd")
TOPOLOGIES = np.array([parse_newick(text, TAXA).parents for text in ("((a,b),c,d);", "((a,c),b,d);")])


def sample_of(topologies, chains):
    parents = TOPOLOGIES[topologies.astype(int)]
    return TreeSample(TAXA, parents, np.ones(parents.shape), chains=chains)


def test_swaps_alone_give_no_effective_draws():
    chains = np.random.default_rng(1).integers(4, size=(2, 2000))
    assert sample_of(chains == 0, None).ess > 3000
    assert sample_of(chains == 0, chains).slowest_split[1:] == (pytest.approx(5, abs=5), 0)


def test_chains_that_change_the_split_keep_their_effective_draws():
    random = np.random.default_rng(1)
    found = sample_of(random.random((2, 2000)) < 0.3, random.integers(4, size=(2, 2000)))
    assert found.ess > 3000
    assert found.split_list()[0].mcse == pytest.approx(np.sqrt(0.3 * 0.7 / 4000), rel=0.15)


def test_an_island_that_is_seldom_unheated_is_judged_too():
    chains = np.random.default_rng(1).choice(4, size=(2, 2000), p=[0.02, 0.33, 0.33, 0.32])
    assert sample_of(chains == 0, None).ess is None
    assert sample_of(chains == 0, chains).ess < 100


def test_chains_that_never_cross_are_not_trusted_and_are_given_up_early(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(chain, "plan_effort", lambda *arguments: None)  # With no plan there are no jumps.
    fit = hyla.sample(hyla.PhyloModel(shared / "cases/trust/mosaic.fasta", "JC"), seed=3, out=tmp_path)
    [problem] = fit.verdict.problems
    assert "separate islands" in problem
    assert fit.verdict.advice == "Run again with more heated chains (try chains=12)."
    assert fit["TL"].shape[1] < 10_000
    assert hyla.load(tmp_path).verdict.problems == [problem]


@pytest.mark.parametrize("chains", [None, pytest.param(12, marks=pytest.mark.slow)])
def test_a_mosaic_gives_its_symmetry(shared, chains):
    fit = hyla.sample(hyla.PhyloModel(shared / "cases/trust/mosaic.fasta", "JC"), seed=3, chains=chains)
    [split] = (each for each in fit.trees.split_list() if set(each.taxa) == set("cdefgh"))
    assert fit.verdict.converged
    assert split.probability == pytest.approx(0.5, abs=4 * split.mcse)


def test_chains_that_cross_are_trusted_and_right():
    known = trees.mirrored(taxa=8, sites=15, seed=1)
    fit = hyla.sample(known.model, seed=1)
    assert fit.verdict.converged
    assert errors_off(fit, known) < 4
