"""The chain keeps the runner's protocol."""

from dataclasses import replace

import numpy as np
import pytest
from phylo import exact
from phylo.checks import SIX_TAXA, Z_LIMIT, assert_same, new_rung, topology_z_scores
from scipy import stats

from hyla.core.seeding import new_stream
from hyla.phylo.model import PhyloModel
from hyla.phylo.regions.planning import REGIONS
from hyla.phylo.trees.constraints import random_topology
from hyla.runner.job import run
from hyla.runner.ladder import joined

STEPS = 12_000


@pytest.fixture(scope="module")
def sampler():
    return PhyloModel(SIX_TAXA, "GTR+I+G").sampler(generations=STEPS, samplefreq=7)


def test_the_path_does_not_depend_on_how_steps_are_cut(sampler):
    whole, whole_rung = sampler.new_chain(new_stream(3)), new_rung(sampler)
    expected = whole.advance(STEPS, whole_rung, True)
    assert len(expected["values"]) == STEPS // 7
    assert whole_rung.tuning["dimensions"] == 11

    cut, rung = sampler.new_chain(new_stream(3)), new_rung(sampler)
    ends = np.sort(np.random.default_rng(1).integers(STEPS, size=2000))
    assert_same(
        joined([cut.advance(int(steps), rung, True) for steps in np.diff([0, *ends, STEPS])]), expected
    )
    assert_same(rung.tuning, whole_rung.tuning)


def test_recording_does_not_change_the_path(sampler):
    watched, unwatched = sampler.new_chain(new_stream(3)), sampler.new_chain(new_stream(3))
    watched.advance(STEPS, new_rung(sampler), True)
    assert len(unwatched.advance(STEPS, new_rung(sampler), False)["values"]) == 0
    assert_same(watched.save(), unwatched.save())


@pytest.mark.parametrize("pause", [0, 1, 1234, 5001])
def test_a_restored_chain_goes_on_exactly(sampler, pause):
    chain, rung, other_rung = sampler.new_chain(new_stream(3)), new_rung(sampler), new_rung(sampler)
    chain.advance(pause, rung, False)
    state, other_rung.tuning = chain.save(), {name: array.copy() for name, array in rung.tuning.items()}
    expected = chain.advance(4000, rung, True)

    other = sampler.new_chain(new_stream(99))
    other.restore(state)
    assert_same(other.advance(4000, other_rung, True), expected)
    assert other.tempered == chain.tempered


def test_nothing_is_tuned_after_tuning_or_counted_before():
    """This is so where all chains work. See `test_regions` for the plans that are otherwise made later."""
    sampler = PhyloModel(SIX_TAXA, "GTR+I+G").sampler(generations=STEPS, samplefreq=7, chains=4)
    sampler = replace(sampler, mix=replace(sampler.mix, branch=1))
    chain, rung = sampler.new_chain(new_stream(3)), new_rung(sampler)
    chain.advance(sampler.plan.tuning, rung, False)
    assert not rung.proposed.any()
    rung.tuning[REGIONS + "steps"][:] = 0
    tuned = {name: array.copy() for name, array in rung.tuning.items()}
    chain.advance(STEPS, rung, False)
    counters = {name: rung.tuning[name] for name in ("block_travel", REGIONS + "rogue_counts")}
    assert_same(rung.tuning, tuned | counters)
    assert rung.proposed[sampler.moves.index("branch length")] == STEPS


def test_threads_do_not_change_the_draws(sampler):
    assert_same(run(sampler, seed=5, threads=1).draws, run(sampler, seed=5, threads=2).draws)


def test_starting_topologies_are_uniform():
    random = np.random.default_rng(1)
    parents = np.array([random_topology(5, [], random) for _ in range(6000)])
    assert np.abs(topology_z_scores(parents, np.full(15, 1 / 15))).max() < Z_LIMIT


def test_lnpr_is_mrbayess(tmp_path):
    """With every constant, and kappa's density taken on kappa / (1 + kappa), as MrBayes 3.2.7a prints it."""
    rows = "\n".join(f"{name} {sequence}" for name, sequence in SIX_TAXA.items())
    path = tmp_path / "six.nex"
    path.write_text(f"""begin data; dimensions ntax=6 nchar=5; matrix\n{rows}\n; end;
        begin mrbayes; lset nst=2 rates=invgamma; prset brlenspr=unconstrained:gammadir(2,0.5,1.5,0.4)
        tratiopr=beta(3,2) statefreqpr=dirichlet(6) shapepr=uniform(0.1,5) pinvarpr=uniform(0.1,0.6); end;""")
    sampler = PhyloModel(path).sampler(generations=500, samplefreq=100)
    draws = sampler.new_chain(new_stream(1)).advance(500, new_rung(sampler), True)
    for (_, log_prior, total, kappa, *frequencies, _, _), lengths in zip(
        draws["values"], draws["lengths"], strict=True
    ):
        expected = (
            stats.gamma(2, scale=2).logpdf(total)
            + stats.dirichlet([1.5] * 6 + [0.6] * 3).logpdf(lengths[lengths > 0] / total)
            - 8 * np.log(total)
            - np.log(len(exact.all_topologies(6)))
            + stats.beta(3, 2).logpdf(kappa / (1 + kappa))
            + stats.dirichlet([1.5] * 4).logpdf(frequencies)
            - np.log(4.9 * 0.5)
        )
        assert log_prior == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "sequences",
    [
        {"a": "ACGT", "b": "ACGA", "c": "ACTT"},
        dict.fromkeys("abcde", "AAAAAAAA"),
        {"a": "AC-T", "b": "????", "c": "ACTT", "d": "GC-T"},
    ],
    ids=["three taxa", "no variation", "a taxon with no data"],
)
def test_degenerate_alignments_are_sampled(sequences):
    result = run(PhyloModel(sequences, "GTR+I+G").sampler(generations=8000), seed=1, threads=1)
    assert np.isfinite(result.kept()).all()
    assert (result.kept().std(axis=1) > 0).all()


def test_prior_only_leaves_the_data_out():
    result = run(PhyloModel(SIX_TAXA, "JC").sampler(generations=2000, prior_only=True), seed=1, threads=1)
    assert not result.column("LnL").any()
