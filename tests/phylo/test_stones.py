"""Stepping stones against exact and published marginal likelihoods."""

import csv
import json

import numpy as np
import pytest
from phylo import exact
from phylo.checks import BRANCH_RATE, SIX_TAXA, six_taxon_file

import hyla

JC = "prset statefreqpr=fixed(equal) brlenspr=unconstrained:exp({});"
EXACT = np.log(exact.marginal_likelihoods(list(SIX_TAXA.values()), BRANCH_RATE).mean())


@pytest.mark.parametrize("options", ["nchains=1", "nchains=2", "nchains=1 fromprior=yes alpha=1"])
def test_the_estimate_is_within_its_error_of_the_exact_value(tmp_path, options):
    path = six_taxon_file(
        tmp_path, f"{JC.format(BRANCH_RATE)} ss ngen=220000 nsteps=10 samplefreq=100 {options};"
    )
    fit = hyla.sample(hyla.PhyloModel(path), seed=1, out=tmp_path / "run")
    assert abs(fit.log_evidence - EXACT) < 4 * fit.log_evidence_error
    assert fit.verdict.converged
    assert hyla.load(tmp_path / "run").to_json()["log_evidence"] == fit.log_evidence
    assert len((tmp_path / "run/six.ss").read_text().splitlines()) == 12


def test_the_reported_error_is_the_scatter_over_seeds(tmp_path):
    model = hyla.PhyloModel(six_taxon_file(tmp_path, JC.format(BRANCH_RATE)))
    fits = [hyla.sample(model, stones=8, generations=18_000, runs=1, seed=seed) for seed in range(40)]
    scores = [(fit.log_evidence - EXACT) / fit.log_evidence_error for fit in fits]
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_too_few_stones_are_not_trusted(shared):
    fit = hyla.sample(
        hyla.PhyloModel(shared / "phylo/data/primates.nex", "JC"), stones=2, generations=3000, seed=1
    )
    assert "more stones" in str(fit.verdict)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DS1", "DS2", "DS3", "DS4", "primates"])
def test_published_marginal_likelihoods(shared, tmp_path, name):
    if name == "primates":
        (known,) = json.loads((shared / "phylo/reference/primates-stepping-stone.json").read_text()).values()
        block, expected, error = (
            "lset nst=6 rates=invgamma;",
            known["mrbayes_mean"],
            known["sd_between_runs"] / 2,
        )
    else:
        rows = csv.DictReader(
            (shared / "phylo/golden/marginal-likelihoods.tsv").read_text().splitlines(), delimiter="\t"
        )
        known = next(row for row in rows if row["dataset"] == name)
        block, expected, error = (
            JC.format(10),
            float(known["vbpi_gnn_importance_sampling"]),
            float(known["vbpi_gnn_sd"]),
        )
    path = tmp_path / "data.nex"
    path.write_text((shared / f"phylo/data/{name}.nex").read_text() + f"\nbegin mrbayes; {block} end;")
    # On DS3 the default of two runs leaves an error above the verdict's limit.
    fit = hyla.sample(hyla.PhyloModel(path), stones=50, runs=4 if name == "DS3" else 2, seed=1)
    print(name, fit.log_evidence, fit.log_evidence_error, expected)
    assert fit.verdict.converged
    assert abs(fit.log_evidence - expected) < 3 * np.hypot(fit.log_evidence_error, error)
