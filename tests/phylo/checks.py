"""What the tests of the tree sampler share: ways to run it, and to compare its draws with the truth."""

from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
from phylo import exact, time_trees

from hyla.core.chain import Rung
from hyla.core.seeding import new_stream
from hyla.core.tree import Tree
from hyla.phylo.checks.adequacy import simulate
from hyla.phylo.likelihood import pruning
from hyla.phylo.model import PhyloModel
from hyla.phylo.parameters.priors import Exponential, IndependentBranches
from hyla.runner.job import run

# No test compares more than a few hundred figures, so a right sampler passes 999 times in 1000.
Z_LIMIT = 5.0

# Five sites at odds with one another, so that many of the 105 topologies have some weight.
SIX_TAXA = {"a": "AAGCT", "b": "AAGTA", "c": "ACCTT", "d": "GCCTA", "e": "GCGCA", "f": "GACCT"}
BRANCH_RATE = 4.0
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def z_scores(draws, expected, batches=100):
    """How many standard errors the mean of each column is from its expectation, by batch means."""
    draws = np.asarray(draws, float)
    means = draws[: len(draws) // batches * batches].reshape(batches, -1, *draws.shape[1:]).mean(axis=1)
    return (means.mean(axis=0) - expected) / (means.std(axis=0, ddof=1) / np.sqrt(batches))


def assert_follows(draws, distribution):
    assert np.abs(z_scores(draws[:, None] < distribution.ppf(LEVELS), LEVELS)).max() < Z_LIMIT


def six_taxon_file(tmp_path, block, before=""):
    rows = "\n".join(f"{name} {sequence}" for name, sequence in SIX_TAXA.items())
    matrix = f"begin data; dimensions ntax=6 nchar=5; format datatype=dna; matrix\n{rows}\n; end;"
    (tmp_path / "six.nex").write_text(f"{matrix}\n{before}\nbegin mrbayes; {block} end;")
    return tmp_path / "six.nex"


def topology_z_scores(parents, probabilities):
    """Against the probability of each of `all_topologies`. Those too rare for a z score are pooled."""
    keys = exact.topology_keys(exact.all_topologies(parents.shape[1] // 2 + 1))
    is_each = exact.topology_keys(parents)[:, None] == keys
    assert is_each.any(axis=1).all()
    is_common = probabilities * len(parents) >= 300
    scores = z_scores(is_each[:, is_common], probabilities[is_common])
    if probabilities[~is_common].any():
        scores = np.append(
            scores, z_scores(is_each[:, ~is_common].any(axis=1), probabilities[~is_common].sum())
        )
    return scores


def exponential_jc_sampler(sequences, rate, rates="", **options):
    sampler = PhyloModel(sequences, "JC" + rates).sampler(**options)
    prior = IndependentBranches(Exponential(rate), Exponential(rate))
    return replace(sampler, target=replace(sampler.target, branch_priors=(prior,)))


def new_rung(sampler, heat=1.0):
    return Rung(heat, sampler.new_tuning(), np.zeros(len(sampler.moves)), np.zeros(len(sampler.moves)))


def pooled(result, array):
    kept = result.kept(array)
    return kept.reshape(-1, kept.shape[-1])


def draws_at_heat_zero(sampler, learned=(), **mix):
    """Draws after tuning, with the likelihood switched off but the data still there to guide the moves."""
    sampler = replace(sampler, mix=replace(sampler.mix, **mix))
    chain, rung = sampler.new_chain(new_stream(1)), new_rung(sampler, heat=0.0)
    chain.advance(sampler.plan.tuning, rung, False)
    rung.tuning.update(learned)
    draws = chain.advance(sampler.plan.steps - sampler.plan.tuning, rung, True)
    return draws, dict(zip(sampler.moves, rung.accepted, strict=True))


def exact_errors(evidence, parents, tree_lengths):
    """The z scores of the topologies and the tree length. `evidence` gives each topology's, at a prior rate."""
    marginal = evidence(BRANCH_RATE)
    # The derivative of the log evidence by the prior's rate is branches / rate minus the mean tree length.
    above, below = (evidence(BRANCH_RATE + h).sum() for h in (1e-5, -1e-5))
    tree_length = (parents.shape[1] - 1) / BRANCH_RATE - np.log(above / below) / 2e-5
    return np.append(
        topology_z_scores(parents, marginal / marginal.sum()), z_scores(tree_lengths, tree_length)
    )


@cache
def six_taxon_evidence(rate):
    return exact.marginal_likelihoods(list(SIX_TAXA.values()), rate)


def six_taxon_errors(generations=1_000_000, **options):
    """`exact_errors` of the whole sampler under the real runner."""
    sampler = exponential_jc_sampler(
        SIX_TAXA, BRANCH_RATE, generations=generations, samplefreq=7, burnin=0, **options
    )
    result = run(sampler, seed=1, threads=1)
    return exact_errors(six_taxon_evidence, pooled(result, "parents"), result.column("TL").ravel())


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def simulated(taxa, sites, model="JC+G{0.5}", letters="ACGT", height=0.3):
    """Sequences that evolved on a coalescent tree, whose short branches leave some splits in doubt."""
    parents, ages = map(np.array, time_trees.coalescent([0] * taxa, 1.0, Random(1)))
    lengths = np.where(parents < 0, 0, ages[parents] - ages) * height / ages.max()
    names = tuple(f"t{number}" for number in range(taxa))
    target = PhyloModel(dict.fromkeys(names, letters), model).target
    process = pruning.Process(target.divisions[0].links, target.table.values)
    states = simulate(Tree(names, parents, lengths), process, sites, np.random.default_rng(1))
    return {name: "".join(np.array(list(letters))[own]) for name, own in zip(names, states, strict=True)}
