"""Each move alone returns its prior, and all together return an exactly known posterior."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import slow
from phylo import exact
from phylo.checks import (
    BRANCH_RATE,
    SIX_TAXA,
    Z_LIMIT,
    assert_follows,
    draws_at_heat_zero,
    exponential_jc_sampler,
    pooled,
    six_taxon_errors,
    topology_z_scores,
    z_scores,
)
from scipy import stats

from hyla.phylo.model import PhyloModel
from hyla.phylo.sampler.tuning import BINS
from hyla.runner.job import run

NO_MOVES = {"branch": 0, "nni": 0, "spr": 0, "region_jump": 0, "proposals": 0}


def sampler_for(tmp_path, block, taxa=6, **options):
    # Repeated sites make the parsimony guide far from uniform.
    rows = "\n".join(f"{name} {sequence * 3}" for name, sequence in list(SIX_TAXA.items())[:taxa])
    path = tmp_path / "small.nex"
    path.write_text(
        f"begin data; dimensions ntax={taxa} nchar=15; matrix\n{rows}\n;end; begin mrbayes; {block} end;"
    )
    return PhyloModel(path).sampler(burnin=0, **options)


def assert_shares_are_dirichlet(lengths, external, internal):
    """For 6 taxa: one tip's share, another's, and that of the three internal branches together."""
    shares, total = lengths / lengths.sum(axis=1, keepdims=True), 6 * external + 3 * internal
    assert_follows(shares[:, 0], stats.beta(external, total - external))
    assert_follows(shares[:, 5], stats.beta(external, total - external))
    assert_follows(1 - shares[:, :6].sum(axis=1), stats.beta(3 * internal, 6 * external))


@pytest.mark.parametrize(("taxa", "trees"), [(4, 3), slow(5, 15), (6, 105)])
@pytest.mark.parametrize("move", ["nni", "spr"])
def test_a_topology_move_visits_all_trees_equally(tmp_path, move, taxa, trees):
    sampler = sampler_for(tmp_path, "", taxa, generations=1_000_000, samplefreq=5)
    draws, _ = draws_at_heat_zero(sampler, **NO_MOVES | {move: 0.9})
    assert np.abs(topology_z_scores(draws["parents"], np.full(trees, 1 / trees))).max() < Z_LIMIT


@pytest.mark.parametrize("move", ["nni", "spr"])
def test_trees_are_visited_equally_whatever_tuning_has_learned(tmp_path, move):
    sampler = sampler_for(tmp_path, "", generations=1_000_000, samplefreq=10)
    learned = {"attempts": np.resize([0.0, 200.0, 40.0], 2 * BINS), "successes": np.zeros(2 * BINS)}
    draws, _ = draws_at_heat_zero(sampler, learned, **NO_MOVES | {move: 1, "branch": 0.5})
    assert np.abs(topology_z_scores(draws["parents"], np.full(105, 1 / 105))).max() < Z_LIMIT


def test_spr_returns_the_prior_shares_of_the_tree_length(tmp_path):
    block = "prset brlenspr=unconstrained:gammadir(3,2,2,0.4);"
    sampler = sampler_for(tmp_path, block, generations=1_000_000, samplefreq=10)
    draws, _ = draws_at_heat_zero(sampler, **NO_MOVES | {"spr": 1})
    assert_shares_are_dirichlet(draws["lengths"], external=2, internal=0.8)


def test_the_branch_move_returns_the_compound_dirichlet(tmp_path):
    block = "prset brlenspr=unconstrained:gammadir(3,2,2,0.4);"
    sampler = sampler_for(tmp_path, block, generations=2_000_000, samplefreq=10)
    draws, _ = draws_at_heat_zero(sampler, **NO_MOVES | {"branch": 1})
    assert_follows(draws["lengths"].sum(axis=1), stats.gamma(3, scale=1 / 2))
    assert_shares_are_dirichlet(draws["lengths"], external=2, internal=0.8)


@pytest.mark.parametrize(
    ("prior", "external", "internal_mean"),
    [("twoexp(20,4)", stats.expon(scale=1 / 4), 1 / 20), ("uniform(0.1,0.7)", stats.uniform(0.1, 0.6), 0.4)],
)
def test_the_sweep_returns_independent_branch_priors(tmp_path, prior, external, internal_mean):
    sampler = sampler_for(
        tmp_path, f"prset brlenspr=unconstrained:{prior};", generations=600_000, samplefreq=5
    )
    draws, _ = draws_at_heat_zero(sampler)
    assert_follows(draws["lengths"][:, 2], external)
    internal = draws["lengths"].sum(axis=1) - draws["lengths"][:, :6].sum(axis=1)
    assert abs(z_scores(internal / 3, internal_mean)) < Z_LIMIT


@pytest.mark.parametrize(
    ("move", "mix"),
    [
        ("one parameter", {"single": 1, "walk": 0}),
        ("joint walk", {"single": 0, "walk": 1}),
        ("joint leap", {"single": 0, "walk": 0}),
    ],
)
@pytest.mark.parametrize("nst", [2, 6])
def test_a_parameter_move_returns_its_priors(tmp_path, move, mix, nst):
    block = f"""lset nst={nst} rates=invgamma;
        prset tratiopr=beta(5,3) revmatpr=dirichlet(2,6,3,2,5,2) statefreqpr=dirichlet(2,3,4,5)
        shapepr=exponential(2) pinvarpr=uniform(0.1,0.6) brlenspr=unconstrained:gammadir(4,2,1,1);"""
    sampler = sampler_for(tmp_path, block, generations=120_000, samplefreq=1, prior_only=True)
    draws, accepted = draws_at_heat_zero(sampler, **NO_MOVES | mix | {"period": 1, "proposals": 6})
    assert [name for name, count in accepted.items() if count] == [move]

    columns = dict(zip((variable.name for variable in sampler.variables), draws["values"].T, strict=True))
    priors = {
        "TL": stats.gamma(4, scale=1 / 2),
        "pi(A)": stats.beta(2, 12),
        "pi(T)": stats.beta(5, 9),
        "alpha": stats.expon(scale=1 / 2),
        "pinvar": stats.uniform(0.1, 0.5),
    }
    if nst == 2:
        priors["kappa"] = stats.betaprime(5, 3)
    else:
        priors |= {"r(A<->G)": stats.beta(6, 14), "r(G<->T)": stats.beta(2, 18)}
    for name, prior in priors.items():
        assert_follows(columns[name], prior)


def test_the_six_taxon_target_is_far_from_uniform():
    marginal = exact.marginal_likelihoods(list(SIX_TAXA.values()), BRANCH_RATE)
    assert len(set(exact.topology_keys(exact.all_topologies(6)))) == 105
    assert marginal.max() > 50 * marginal.min()


@pytest.mark.parametrize("chains", [1, slow(3)])
def test_the_sweep_returns_the_exact_posterior_on_six_taxa(chains):
    assert np.abs(six_taxon_errors(chains=chains)).max() < Z_LIMIT


@pytest.mark.slow
def test_the_exact_posterior_to_a_finer_tolerance():
    assert np.abs(six_taxon_errors(generations=10_000_000, chains=2)).max() < Z_LIMIT


@pytest.mark.slow
def test_a_broken_hastings_ratio_is_noticed(tmp_path):
    # In a process and a cache of its own, since the sampler must be compiled with the fault in it.
    program = """
from hyla.core.jit import helper
from hyla.phylo.moves import spr
from phylo.checks import six_taxon_errors

spr.log_choice_ratio = helper(lambda staying, leaving, arriving, leaving_again: 0.0)
print(abs(six_taxon_errors(chains=1)).max())
"""
    environment = os.environ | {"HYLA_CACHE": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}
    worst = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert float(worst) > Z_LIMIT


def test_three_ingroup_taxa_and_an_outgroup():
    """The lecture's example: MCMC agrees with integration over the branch lengths."""
    sequences = {
        "human": "AACCGGTTACGTAAGCTA",
        "chimp": "AACCGGTTACGTAGCCTG",
        "gorilla": "AACCGGTTACGACGGTTA",
        "orangutan": "AACCGGTTACTACACCCG",
    }
    human, chimp, gorilla, orangutan = sequences.values()
    integrals = {
        "chimp": exact.quartet_marginal_likelihood(human, chimp, gorilla, orangutan, rate=10),
        "gorilla": exact.quartet_marginal_likelihood(human, gorilla, chimp, orangutan, rate=10),
        "orangutan": exact.quartet_marginal_likelihood(human, orangutan, chimp, gorilla, rate=10),
    }
    result = run(exponential_jc_sampler(sequences, 10, generations=200_000, samplefreq=10), seed=1, threads=1)
    assert len(pooled(result, "parents")) == 30_000
    for sister, integral in integrals.items():
        probability = integral / sum(integrals.values())
        assert probability > 0.02
        assert abs(z_scores(result.trees.contains(["human", sister]).ravel(), probability)) < Z_LIMIT


def test_the_two_exact_integrals_agree():
    sequences = ["AAGC", "AAGT", "ACCT", "GCCT"]
    # The last tree that `all_topologies` grows has the fourth taxon beside the third.
    by_pruning = exact.marginal_likelihoods(sequences, 3.0)[-1]
    assert exact.quartet_marginal_likelihood(*sequences, 3.0) == pytest.approx(by_pruning, rel=1e-10)
