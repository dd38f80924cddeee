"""What a run does when it is left to itself: it searches, rests its hot chains, and says how it is going."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import slow
from phylo.checks import SIX_TAXA, Z_LIMIT, assert_same, new_rung, simulated, six_taxon_errors, six_taxon_file

import hyla
from hyla.core.seeding import new_stream
from hyla.methods import progress
from hyla.phylo.model import PhyloModel
from hyla.posterior.forecast import forecast
from hyla.posterior.presentation import as_json
from hyla.runner import job
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import RunState

SEQUENCES = simulated(24, 400, height=0.6)
DATES = {name: 2000 + number % 7 for number, name in enumerate(SEQUENCES)}


def test_the_posterior_is_exact_while_the_hot_chains_rest():
    assert PhyloModel(SIX_TAXA, "JC").sampler(generations=500_000, burnin=0).plan.search
    assert np.abs(six_taxon_errors(500_000)).max() < Z_LIMIT


@pytest.mark.parametrize(("taxa", "does_search"), [(99, False), (100, True)])
def test_only_a_large_tree_searches_with_fewer_turns_than_chains(taxa, does_search):
    model = PhyloModel(simulated(taxa, 20), "JC")
    assert bool(model.sampler(generations=400 * model.target.tour).plan.search) == does_search


@pytest.mark.parametrize("command", ["mcmcp nchains=4;", "mcmcp temp=0.2;"])
def test_chains_that_a_block_asks_for_do_not_rest(tmp_path, command):
    plan = PhyloModel(six_taxon_file(tmp_path, f"{command} mcmcp ngen=500000;")).sampler().plan
    assert (plan.search, plan.heats, plan.steps, plan.max_steps) == (0, 4, 500_000, 500_000)
    assert plan.temp == (0.2 if "temp" in command else None)


@pytest.mark.parametrize(
    ("dates", "is_partitioned"),
    [(None, False), (DATES, True), slow(None, True), slow(DATES, False)],
    ids=["unrooted", "dated and partitioned", "partitioned", "dated"],
)
def test_a_run_goes_on_bit_for_bit_from_any_step(tmp_path, dates, is_partitioned):
    (tmp_path / "parts").write_text("HKY+G, first = 1-200\nHKY+G, second = 201-400\n")
    model = {"partitions": tmp_path / "parts"} if is_partitioned else {"model": "HKY+G"}
    sampler = PhyloModel(SEQUENCES, dates=dates, **model).sampler()
    plan = sampler.plan
    assert plan.search
    assert sampler.mix.assigns_categories
    end = 2 * plan.tuning + 10_000
    whole = Ladder(sampler, 1, RunState(0))
    expected = whole.advance(end)

    ends = [
        plan.turn + 7,
        2 * plan.turn,
        plan.search - 5,
        plan.search,
        plan.tuning + 1,
        2 * plan.tuning + 99,
        end,
    ]
    state, pieces = RunState(0), []
    for step in ends:
        ladder = Ladder(sampler, 1, state)
        pieces.append(ladder.advance(step - state.step))
        state = ladder.state()
    assert_same(joined(pieces), expected)
    assert_same(state.arrays, whole.state().arrays)


def test_threads_that_share_a_chain_do_not_change_its_draws(tmp_path, monkeypatch):
    monkeypatch.setattr("hyla.phylo.likelihood.shards._WORTH_A_THREAD", 1)
    (tmp_path / "genes").write_text("DNA, one = 1-200\nDNA, two = 201-400\n")
    sampler = PhyloModel(SEQUENCES, "HKY+G", partitions=tmp_path / "genes").sampler()
    sampler = replace(sampler, mix=replace(sampler.mix, assigns_categories=True))
    chains = [sampler.sharing(threads).new_chain(new_stream(1)) for threads in (1, 2)]
    assert len(chains[1]._states) == 2
    assert_same(*(each.advance(4 * sampler.plan.turn, new_rung(sampler), True) for each in chains))


def mosaic():
    """Half of the sites evolved on one tree, and half on the same tree with two taxa exchanged."""
    half = simulated(8, 1500, "JC", height=0.4)
    sister = min(list(half)[1:], key=lambda name: sum(map(str.__ne__, half["t0"], half[name])))
    stranger = max(half, key=lambda name: sum(map(str.__ne__, half["t0"], half[name])))
    other = {sister: stranger, stranger: sister}
    return {name: own + half[other.get(name, name)] for name, own in half.items()}, other


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_two_islands_get_the_equal_weights_that_symmetry_gives_them(seed):
    sequences, exchanged = mosaic()
    fit = hyla.sample(PhyloModel(sequences, "JC"), seed=seed, quiet=True)
    assert fit.verdict.converged
    doubtful = [each for each in fit.trees.split_list(0.1) if each.probability < 0.9]
    assert doubtful
    for split in doubtful:
        mirror = fit.trees.contains([exchanged.get(name, name) for name in split.taxa]).mean()
        assert split.probability == pytest.approx(mirror, abs=0.06)


def test_identical_sequences_do_not_freeze_an_age():
    sequences = simulated(6, 3000, "JC")
    model = PhyloModel(
        sequences | {"twin": sequences["t0"]}, "JC", clock="strict", calibrations={"root": "uniform(90,110)"}
    )
    fit = hyla.sample(model, seed=1, quiet=True)
    assert fit.verdict.converged
    assert fit._run.steps[-1] < 2 * model.sampler().plan.steps


@pytest.fixture(scope="module")
def finished():
    return hyla.sample(PhyloModel(SEQUENCES, "HKY+G"), seed=1, quiet=True)._run


def stopped(whole, length):
    return replace(whole, finished=False, draws={name: own[:, :length] for name, own in whole.draws.items()})


def test_a_run_stopped_in_tuning_has_provisional_estimates(finished):
    early = stopped(finished, finished.tuning // finished.thin - 10)
    result = as_json(early)
    assert result["provisional"]
    assert not result["verdict"]["converged"]
    assert "provisional" in str(result["verdict"])
    assert early.column("TL").mean() == pytest.approx(
        finished.column("TL").mean(), abs=finished.column("TL").std()
    )
    assert not as_json(finished)["provisional"]


def test_the_climbs_of_the_search_stay_out_of_the_draws(finished):
    """Other programs read the draws too, and may drop only a tenth of them."""
    levelled = finished.draws["values"][:, finished.tuning // finished.thin // 4 :, 0]
    assert levelled.min() > finished.column("LnL").mean() - 6 * finished.column("LnL").std()


def test_a_run_that_is_still_climbing_has_none(finished):
    early = stopped(finished, 100)
    climbing = early.draws["values"].copy()
    climbing[0, :, 0] += np.arange(100)
    assert not replace(early, draws=early.draws | {"values": climbing}).has_estimates


def test_the_forecast_names_the_slowest_quantity_and_scales_its_ess(finished):
    values = finished.draws["values"].copy()
    values[..., finished.columns["kappa"]] = values[
        :, np.arange(finished.length) // 50, finished.columns["kappa"]
    ]
    found = forecast(replace(finished, draws=finished.draws | {"values": values}))
    ess = int(re.fullmatch(r"kappa, with ESS (\d+) \(400 needed\)", found.slowest)[1])
    kept = (finished.length - finished.skipped) * finished.thin
    assert found.kept_steps == pytest.approx(kept * 400 / ess, rel=0.2)


def test_a_log_shows_the_slowest_quantity_and_the_time_left(monkeypatch, capsys, tmp_path):
    for name in ("_FIRST_OUTLOOK_SECONDS", "_SAMPLING_LINE_SECONDS"):
        monkeypatch.setattr(progress, name, 0)
    monkeypatch.setattr(progress, "_OUTLOOK_SHARE", 0.5)
    monkeypatch.setattr(job, "POLL_SECONDS", 1e-4)  # The first report then comes before the first draws.
    hyla.sample(PhyloModel(SEQUENCES, "HKY"), seed=1, threads=1, out=tmp_path)
    last = capsys.readouterr().err.splitlines()[-1]
    assert re.search(r"step [\d,]+ of [\d,]+\. Slowest: .+ needed\)\. About \d+ \w+ left\.$", last)
