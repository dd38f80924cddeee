"""Moving the tree with each site's category drawn, and not summed out, leaves the posterior as it is."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from helpers import slow
from phylo import exact
from phylo.checks import BRANCH_RATE, Z_LIMIT, exact_errors, exponential_jc_sampler, pooled, simulated
from scipy import stats

import hyla
from hyla.core.tree import Tree
from hyla.phylo import target
from hyla.phylo.likelihood import pruning, shards
from hyla.phylo.model import PhyloModel
from hyla.runner.job import run

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"


@pytest.fixture(autouse=True)
def _assigning_even_where_it_does_not_pay(monkeypatch):
    monkeypatch.setattr(shards, "_ASSIGNED_SHARE", 10)
    monkeypatch.setattr(target, "_FEWEST_TO_ASSIGN", 0)


@pytest.fixture
def _completing_even_where_it_does_not_pay(monkeypatch):
    monkeypatch.setattr(shards, "_SHARE_TO_COMPLETE", 0)
    monkeypatch.setattr(shards, "_FEWEST_TO_COMPLETE", 1)


@pytest.mark.parametrize("chains", [slow(1), 2])
def test_the_posterior_on_five_taxa_is_exact(chains):
    """One site is constant, and two are alike, so the sites of a pattern fall in several categories."""
    sequences = {"a": "AAAC", "b": "AAAT", "c": "ACCT", "d": "ACCC", "e": "AGGC"}
    shape, invariable = 0.4, 0.3
    slow = 2 * stats.gamma(shape + 1).cdf(stats.gamma(shape).median())
    kinds = [
        (0, invariable),
        *((speed / (1 - invariable), (1 - invariable) / 2) for speed in (slow, 2 - slow)),
    ]

    def evidence(rate):
        return sum(
            chances.prod() * exact.marginal_likelihoods(list(sequences.values()), rate, speeds)
            for speeds, chances in (np.transpose(each) for each in product(kinds, *[kinds[1:]] * 3))
        )

    rates = f"+I{{{invariable}}}+G2{{{shape}}}"
    options = {"generations": 600_000, "samplefreq": 14, "burnin": 0, "chains": chains}
    sampler = exponential_jc_sampler(sequences, BRANCH_RATE, rates, **options)
    assert sampler.mix.assigns_categories
    result = run(sampler, seed=1, threads=1)
    errors = exact_errors(evidence, pooled(result, "parents"), result.column("TL").ravel())
    assert np.abs(errors).max() < Z_LIMIT


@pytest.mark.usefixtures("_completing_even_where_it_does_not_pay")
def test_completions_leave_the_posterior_on_five_taxa_exact():
    """The branches are long, so a site that is constant but for unknown cells is often not its completion."""
    sequences = {"a": "A?CGA", "b": "AC?GA", "c": "??CRC", "d": "AC??C", "e": "?CCGT"}
    options = {"generations": 1_000_000, "samplefreq": 14, "burnin": 0, "chains": 1}
    sampler = exponential_jc_sampler(sequences, BRANCH_RATE, **options)
    assert sampler.mix.assigns_categories
    assert sampler.mix.only_completes
    assert any(each.completions for each in sampler.shards)
    result, evidence = (
        run(sampler, seed=1, threads=1),
        partial(exact.marginal_likelihoods, [*sequences.values()]),
    )
    errors = exact_errors(evidence, pooled(result, "parents"), result.column("TL").ravel())
    assert np.abs(errors).max() < Z_LIMIT


def with_gaps(sequences):
    return {name: own[: 3 * k] + "--" + own[3 * k + 2 :] for k, (name, own) in enumerate(sequences.items())}


MODELS = {
    "DNA": lambda: PhyloModel(with_gaps(simulated(8, 60)), "HKY+I+G"),
    "protein": lambda: PhyloModel(with_gaps(simulated(6, 40, "WAG+G{0.5}", AMINO_ACIDS)), "WAG+I+G"),
    "dated": lambda: PhyloModel(simulated(8, 60), "JC+G", clock="iln", calibrations={"root": "uniform(1,2)"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_both_forms_give_the_same_posterior(name):
    compare_forms(MODELS[name]())


@pytest.mark.usefixtures("_completing_even_where_it_does_not_pay")
@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("HKY+I+G", None),
        ("HKY", "strict"),
        slow("HKY+I+G", "strict"),
        slow("GTR", None),
        slow("HKY+I", None),
    ],
)
def test_both_forms_give_the_same_posterior_with_completions(name, clock):
    model = PhyloModel(with_gaps(simulated(8, 60, height=0.1)) | {"blank": "?" * 60}, name, clock=clock)
    assert any(each.completions for each in model.target.shards)
    compare_forms(model)


@pytest.mark.usefixtures("_completing_even_where_it_does_not_pay")
def test_a_run_too_short_to_assign_its_sites_stays_in_single_precision():
    model = PhyloModel(with_gaps(simulated(8, 60, height=0.1)), "HKY")
    short, long = (model.sampler(generations=tours * model.target.tour) for tours in (499, 500))
    assert [each.precision for each in short.shards] == [np.float32]
    assert long.shards[-1].completions


def compare_forms(model):
    tour = model.target.tour
    options = {"generations": 8000 * tour, "samplefreq": tour, "chains": 1, "runs": 1, "burnin": 0.1}
    sampler = model.sampler(**options)
    assert sampler.mix.assigns_categories
    summed = replace(sampler, mix=replace(sampler.mix, assigns_categories=False))
    assigned, other = hyla.sample(model, seed=1, quiet=True, **options)._run, run(summed, 2, 1)

    medians = np.median(other.kept()[0], axis=0)
    shares = [
        (each.kept()[0, -6000:] < medians).reshape(60, 100, -1).mean(axis=1) for each in (assigned, other)
    ]
    assert np.nanmax(np.abs(stats.ttest_ind(*shares).statistic)) < Z_LIMIT

    # The tree moves while the sites are assigned, yet each draw shows the whole likelihood.
    lengths, (division,) = assigned.substitutions(0, slice(-4, None)), model.target.divisions
    for values, parents, own in zip(
        *(assigned.draws[key][0, -4:] for key in ("values", "parents")), lengths, strict=True
    ):
        known = model.target.table.values_in(values)
        expected = pruning.log_likelihood(Tree(model.taxa, parents, own), division, known)
        assert values[0] == pytest.approx(expected, abs=1e-3)
