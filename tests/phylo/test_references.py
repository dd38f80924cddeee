"""Posteriors against long runs of MrBayes."""

import csv
from pathlib import Path

import numpy as np
import pytest
from phylo.checks import Z_LIMIT, exponential_jc_sampler

import hyla
from benchmarks.tree_runs import Result
from benchmarks.trees import GOLDEN, golden_splits_of, split_rmsd
from hyla.phylo.model import PhyloModel
from hyla.posterior.diagnostics.convergence import ess_mean, mcse_mean, mcse_sd
from hyla.posterior.estimates import summarise
from hyla.posterior.verdict import judge
from hyla.runner.job import run


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def primates(shared):
    return run(PhyloModel(shared / "phylo/data/primates.nex", "GTR+I+G").sampler(), seed=1, threads=1)


def test_the_primates_converge_with_default_settings(primates):
    assert judge(primates, summarise(primates)).converged


def test_the_primates_parameters_match_mrbayes(shared, primates):
    reference = table(shared / "phylo/reference/primates-gtrig.params.tsv")
    assert [row["parameter"] for row in reference] == [name for name in primates.columns if name != "LnPr"]
    for row in reference:
        draws, their_error = primates.column(row["parameter"]), float(row["mcse"])
        assert abs(draws.mean() - float(row["mean"])) < 4 * np.hypot(mcse_mean(draws), their_error), row
        # The error of their SD is taken to stand to that of their mean as ours does.
        sd_error = mcse_sd(draws) * np.hypot(1, their_error / mcse_mean(draws))
        assert abs(draws.std() - float(row["sd"])) < 4 * sd_error, row


def test_the_primates_splits_and_branches_match_mrbayes(shared, primates):
    parameters = table(shared / "phylo/reference/primates-gtrig.params.tsv")
    their_ess = next(float(row["ess_multichain"]) for row in parameters if row["parameter"] == "TL")
    reference = table(shared / "phylo/reference/primates-gtrig.splits.tsv")
    for row in reference:
        taxa, probability = row["split"].split(","), float(row["probability"])
        has_split = primates.trees.contains(taxa).astype(float)
        ess = ess_mean(has_split) if has_split.std() else has_split.size
        error = np.sqrt(probability * (1 - probability) / ess + float(row["sd_between_runs"]) ** 2 / 2)
        assert abs(has_split.mean() - probability) <= Z_LIMIT * error + 1 / has_split.size, row
        if probability > 0.9:
            lengths = primates.trees.branch_lengths(taxa)
            error = float(row["length_sd"]) * np.sqrt(1 / their_ess + 1 / ess_mean(primates.column("TL")))
            assert abs(lengths.mean() - float(row["length_mean"])) < 4 * error, row
    listed = {frozenset(row["split"].split(",")) for row in reference}
    assert all(frozenset(split.taxa) in listed for split in primates.trees.split_list(0.005))


def test_the_demo_converges_and_has_uncertain_splits():
    result = run(PhyloModel(Path(hyla.__file__).parent / "demo/frogs.nex").sampler(), seed=1, threads=1)
    assert judge(result, summarise(result)).converged
    assert sum(0.1 < split.probability < 0.9 for split in result.trees.split_list()) >= 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DS1", "DS2", "DS3", "DS4"])
def test_splits_match_the_golden_runs(shared, name):
    result = run(exponential_jc_sampler(shared / f"phylo/data/{name}.nex", 10), seed=1)
    assert judge(result, summarise(result)).converged
    ours = {frozenset(split.taxa): split.probability for split in result.trees.split_list()}
    rows = table(shared / f"phylo/golden/{name}.splits.tsv")
    golden = {frozenset(row["split"].split(",")): float(row["probability"]) for row in rows}
    pairs = np.array([(ours.get(split, 0), golden.get(split, 0)) for split in ours | golden])
    assert np.sqrt(np.mean(np.diff(pairs[pairs.max(axis=1) >= 0.01]) ** 2)) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DS1", "DS2", "DS3", "DS4"])
def test_left_to_stop_by_themselves_nine_seeds_in_ten_find_the_golden_splits(shared, tmp_path, name):
    model, golden = PhyloModel(GOLDEN[name].write(tmp_path, "")), golden_splits_of(name)
    good = 0
    for seed in range(1, 11):
        fit = hyla.sample(model, seed=seed, quiet=True)
        error, seconds = split_rmsd(Result.of(fit, 0).splits, golden), fit.to_json()["seconds"]["sample"]
        print(f"{name} seed {seed}: converged {fit.verdict.converged}, RMSD {error:.4f}, {seconds:.0f} CPU s")
        good += fit.verdict.converged and error <= 0.02
    assert good >= 9


def test_the_primates_strict_clock_matches_mrbayes(shared):
    model = PhyloModel(
        shared / "phylo/data/primates.nex",
        "HKY+G",
        clock="strict",
        tree_prior="uniform",
        calibrations={"root": "gamma(1,1)"},
        clock_rate=1,
    )
    fit = hyla.sample(model, seed=1, chains=1, generations=300_000, quiet=True)
    parameters = table(shared / "phylo/reference/primates-clock.params.tsv")
    assert [row["parameter"] for row in parameters] == [name for name in fit if name != "LnPr"]
    for row in parameters:
        draws = fit[row["parameter"]]
        assert abs(draws.mean() - float(row["mean"])) < 4 * np.hypot(mcse_mean(draws), float(row["mcse"])), (
            row
        )
    their_ess = next(float(row["ess_multichain"]) for row in parameters if row["parameter"] == "TH")
    for row in table(shared / "phylo/reference/primates-clock.splits.tsv"):
        taxa, probability = row["clade"].split(","), float(row["probability"])
        has_clade, ages = fit.trees.contains(taxa), fit.trees.ages(taxa)
        assert has_clade.mean() == pytest.approx(probability, abs=0.005), row
        if probability > 0.9 and len(taxa) > 1:
            error = np.hypot(mcse_mean(ages), float(row["height_sd"]) / their_ess**0.5)
            assert abs(ages[has_clade].mean() - float(row["height_mean"])) < 4 * error, row
            assert ages[has_clade].std() == pytest.approx(float(row["height_sd"]), rel=4 / their_ess**0.5), (
                row
            )
