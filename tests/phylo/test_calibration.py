"""Simulation-based calibration (Talts et al. 2018): the truth ranks uniformly among the draws."""

from dataclasses import replace

import numpy as np
import pytest
from phylo import exact
from scipy import stats

from hyla.core.tree import Tree
from hyla.phylo.likelihood.pruning import Process
from hyla.phylo.model import PhyloModel
from hyla.phylo.parameters.priors import GammaDirichlet
from hyla.runner.job import run

TAXA = tuple("abcdef")
SITES = 120
REPLICATES = 600


def simulate(tree, process, random):
    categories, states = random.integers(len(process.rates), size=SITES), {}
    is_invariable = random.random(SITES) < process.pinvar
    for node in reversed(tree.postorder()):
        if node == tree.root:
            states[node] = random.choice(4, SITES, p=process.frequencies[0])
            continue
        above = states[tree.parents[node]]
        chances = process.transitions(tree.lengths[node])[categories, above]
        evolved = (chances.cumsum(axis=1)[:, :3] < random.random((SITES, 1))).sum(axis=1)
        states[node] = np.where(is_invariable, above, evolved)
    return {taxon: "".join("ACGT"[state] for state in states[tip]) for tip, taxon in enumerate(TAXA)}


def ranks_of_the_truth(seed, topologies):
    random, target = (
        np.random.default_rng(seed),
        PhyloModel(dict.fromkeys(TAXA, "ACGT"), "GTR+I+G").sampler().target,
    )
    table, links, values = target.table, target.divisions[0].links, target.table.values
    tree_length, rates, frequencies = (
        random.gamma(4, 1 / 4),
        random.dirichlet([1] * 6),
        random.dirichlet([1] * 4),
    )
    values[table.free] = [tree_length, *rates, *frequencies, random.exponential(), random.random()]
    parents, lengths = random.choice(topologies), np.zeros(10)
    lengths[parents >= 0] = tree_length * random.dirichlet([1] * 9)

    model = PhyloModel(simulate(Tree(TAXA, parents, lengths), Process(links, values), random), "GTR+I+G")
    sampler = model.sampler(runs=1, chains=2, generations=24_000, samplefreq=600)
    result = run(
        replace(sampler, target=replace(sampler.target, branch_priors=(GammaDirichlet(4, 4),))), seed, 1
    )

    def ranked(draws, truth):  # ties are broken at random
        return np.sum(draws < truth) + random.random() * (np.sum(draws == truth) + 1)

    def has_cherry(trees):
        return trees[..., 0] == trees[..., 1]

    pairs = [
        *zip(result.kept()[0, :, 2:].T, values[table.free], strict=True),
        (result.kept("lengths")[0, :, 0], lengths[0]),
        (has_cherry(result.kept("parents")[0]), has_cherry(parents)),
    ]
    return [ranked(draws, truth) / (len(draws) + 1) for draws, truth in pairs]


@pytest.mark.slow
def test_gtr_i_g_is_calibrated():
    topologies = exact.all_topologies(len(TAXA))
    ranks = np.array([ranks_of_the_truth(seed, topologies) for seed in range(REPLICATES)])
    for quantity in ranks.T:
        assert stats.chisquare(np.histogram(quantity, 10, (0, 1))[0]).pvalue > 1e-4
