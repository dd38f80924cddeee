"""Whatever is planned for the regions, and however uneven, the draws are those of the posterior."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import slow
from phylo.checks import (
    BRANCH_RATE,
    SIX_TAXA,
    Z_LIMIT,
    assert_follows,
    exact_errors,
    exponential_jc_sampler,
    new_rung,
    simulated,
    six_taxon_evidence,
    six_taxon_file,
    topology_z_scores,
)
from phylo.test_dated_priors import CLOCKS, PRIORS, errors_of_trees
from phylo.test_moves import NO_MOVES, assert_shares_are_dirichlet, sampler_for
from scipy import stats

from hyla.core.seeding import new_stream
from hyla.phylo.model import PhyloModel
from hyla.phylo.regions.notes import Notes, Timetable, take_note
from hyla.phylo.regions.planning import REGIONS, plan_effort
from hyla.phylo.regions.rogues import Survey


def uneven_plan(sampler, certain, walks, rogues):
    """A plan from trees of the prior in which the first `certain` taxa are a clade, made uneven at random.

    The target often lacks that clade, so the regions are there at some times and not at others.
    """
    chain, rung, noted = sampler.new_chain(new_stream(5)), new_rung(sampler, heat=0.0), sampler.new_tuning()
    rung.is_hot, state = True, chain._state
    notes = None
    while not (notes and notes.steps.all()):
        chain.advance(sampler.target.tour, rung, False)
        take_note(noted, state, 0, 0.0, has_lengths=not sampler.target.dated)
        notes = Notes.held_in(noted)
        if notes.keys[0, :certain].sum() not in notes.keys[notes.count - 1]:
            notes.steps[notes.count - 1] = 0
    # In the order of their keys the trees seem to mix slowly, so that every region is planned for.
    order = np.argsort(np.sort(notes.keys)[:, -3], kind="stable")
    clades = np.unique([*notes.keys[0, :5], notes.keys[0, :certain].sum()])
    all_rogues = Survey(clades, np.ones(len(clades)))
    plan_effort(noted, sampler.target, replace(notes.rows(order), steps=notes.steps), 0, all_rogues)
    plan = {name.removeprefix(REGIONS): array for name, array in noted.items() if name.startswith(REGIONS)}
    random = np.random.default_rng(1)
    plan["steps"][:], plan["jumps"][:] = np.resize(walks, len(plan["steps"])), 5
    plan["rogue_tries"][:] = np.resize(rogues, len(plan["rogues"]))
    plan["centres"] += random.uniform(-0.1, 0.1, len(plan["centres"]))
    for weights in filter(len, np.split(plan["weights"], plan["resolution_starts"][1:])):
        weights[:] = random.dirichlet(np.ones(len(weights)))
    assert plan["sizes"][0]
    return {REGIONS + name: array for name, array in plan.items()}


def draws_with_regions(sampler, certain, heat, walks, rogues=(0,), **mix):
    plan = uneven_plan(sampler, certain, walks, rogues)
    sampler = replace(sampler, mix=replace(sampler.mix, **mix))
    chain, rung = sampler.new_chain(new_stream(1)), new_rung(sampler, heat)
    rung.is_hot = True  # It then makes no plans of its own.
    rung.tuning |= plan
    chain.advance(sampler.plan.tuning, rung, False)
    draws = chain.advance(sampler.plan.steps - sampler.plan.tuning, rung, True)
    return draws, dict(zip(sampler.moves, rung.accepted, strict=True))


@pytest.mark.parametrize(
    ("certain", "walks"),
    [(1, [0]), (2, [41, 7]), (3, [41, 7]), slow(1, [41, 7]), slow(2, [0]), slow(3, [0])],
    ids=str,
)
def test_the_posterior_on_six_taxa_is_exact(certain, walks):
    sampler = exponential_jc_sampler(SIX_TAXA, BRANCH_RATE, generations=1_200_000, samplefreq=18, chains=1)
    draws, accepted = draws_with_regions(sampler, certain, 1.0, walks, nni=0.2, spr=0.1)
    assert accepted["region jump"] > 3000
    assert np.abs(exact_errors(six_taxon_evidence, draws["parents"], draws["values"][:, 2])).max() < Z_LIMIT


ONLY_ROGUES = {"nni": 0.02, "spr": 0.001, "region_jump": 0}


@pytest.mark.parametrize("certain", [2, slow(3)])
def test_rogues_leave_the_posterior_on_six_taxa_exact(certain):
    sampler = exponential_jc_sampler(SIX_TAXA, BRANCH_RATE, generations=1_200_000, samplefreq=18, chains=1)
    draws, accepted = draws_with_regions(sampler, certain, 1.0, [0], [0.5, 7, 2], **ONLY_ROGUES)
    assert accepted["rogue SPR"] > 5 * (accepted["NNI"] + accepted["SPR"])
    assert np.abs(exact_errors(six_taxon_evidence, draws["parents"], draws["values"][:, 2])).max() < Z_LIMIT


def test_walks_in_windows_leave_the_posterior_on_six_taxa_exact():
    sampler = exponential_jc_sampler(SIX_TAXA, BRANCH_RATE, generations=400_000, samplefreq=18, chains=1)
    draws, _ = draws_with_regions(sampler, 1, 1.0, [230], spr_taxa=3, region_jump=0)
    assert np.abs(exact_errors(six_taxon_evidence, draws["parents"], draws["values"][:, 2])).max() < Z_LIMIT


def test_jumps_return_the_prior_of_trees_and_lengths(tmp_path):
    block = "prset brlenspr=unconstrained:gammadir(3,2,2,0.4);"
    sampler = sampler_for(tmp_path, block, generations=3_000_000, samplefreq=18, chains=1)
    mix = NO_MOVES | {"branch": 0.3, "nni": 0.02, "region_jump": 1}
    draws, accepted = draws_with_regions(sampler, 1, 0.0, [0], **mix)
    assert accepted["region jump"] > 5 * accepted["NNI"]
    assert np.abs(topology_z_scores(draws["parents"], np.full(105, 1 / 105))).max() < Z_LIMIT
    assert_follows(draws["lengths"].sum(axis=1), stats.gamma(3, scale=1 / 2))
    assert_shares_are_dirichlet(draws["lengths"], external=2, internal=0.8)


@pytest.mark.parametrize(
    ("prior", "clock", "certain"),
    [
        slow("coalescent", "strict", 2),
        ("coalescent", "tk02", 3),
        ("uniform with a dated clade", "igr", 2),
        ("uniform with negative and partial constraints", "strict", 1),
        slow("fossilized", "iln", 2),
    ],
)
def test_walks_and_rogues_return_the_prior_of_a_dated_tree(tmp_path, prior, clock, certain):
    block = f"prset nodeagepr=calibrated statefreqpr=fixed(equal); {PRIORS[prior][0]} {CLOCKS[clock]}"
    model = PhyloModel(six_taxon_file(tmp_path, block))
    sampler = model.sampler(generations=600_000, samplefreq=model.target.tour, chains=1, burnin=0.02)
    draws, accepted = draws_with_regions(sampler, certain, 0.0, [61, 23], [0.5, 9, 4], spr_taxa=4)
    assert accepted["rogue SPR"] > 2000
    assert np.abs(errors_of_trees(draws, PRIORS[prior][1])).max() < Z_LIMIT


def test_plans_are_made_ever_more_rarely():
    sampler = PhyloModel(simulated(24, 300)).sampler()
    plan, target = sampler.plan, sampler.target
    later = np.array([step for step in Timetable(plan, target.tour).plans if step > plan.tuning])
    assert len(later) > 10
    assert later[1:] / later[:-1] == pytest.approx(2, rel=0.01)
