"""Every kind of model: against MrBayes's own samples, against the plain pruning, and against its prior."""

import json
import re
from itertools import product

import numpy as np
import pytest
from phylo.checks import Z_LIMIT, assert_follows, draws_at_heat_zero, new_rung, z_scores
from scipy import stats

from conformance.mrbayes import SAMPLES
from conformance.mrbayes_cases import BLOCKS, nexus
from hyla.core.seeding import new_stream
from hyla.core.tree import Tree
from hyla.formats.newick import parse_newick
from hyla.phylo.likelihood import pruning
from hyla.phylo.model import PhyloModel

MRBAYES = json.loads(SAMPLES.read_text())
UNLINKED_LENGTHS = (
    "lset applyto=(1) nst=2 rates=gamma; unlink brlens=(3,4); prset applyto=(all) ratepr=variable;"
)


def model_of(tmp_path, block):
    (tmp_path / "mixed.nex").write_text(nexus(block))
    return PhyloModel(tmp_path / "mixed.nex")


def with_names(newick, taxa):
    return re.sub(r"(?<=[(,])(\d)(?=:)", lambda number: taxa[int(number[1]) - 1], newick)


@pytest.mark.parametrize("name", BLOCKS)
def test_a_sample_of_mrbayes_has_the_same_columns_and_likelihood(tmp_path, name):
    model, sample = model_of(tmp_path, BLOCKS[name]), MRBAYES[name]
    columns = [variable.name for variable in model.sampler().variables]
    reported = model.reports().names
    # MrBayes also prints NY98's omega that is always 1.
    theirs = {each: x for each, x in sample["values"].items() if "omega(N)" not in each}
    assert list(theirs) == columns + reported
    values, table = {column: theirs[column] for column in columns}, model.sampler().target.table
    for simplex in table.simplexes:  # which checks the weights of the rate multipliers
        assert model._values(values)[simplex].sum() == pytest.approx(1)
    assert model.log_likelihood(with_names(sample["tree"], model.taxa), values) == pytest.approx(
        values["LnL"], abs=2e-4
    )
    if reported:
        tree = parse_newick(with_names(sample["tree"], model.taxa), model.taxa)
        row = model.reports().row(np.array(list(values.values())), tree.parents, tree.lengths)
        # MrBayes's vectorised builds misread their site rates, so that equal columns get different ones.
        ours = {column: x for column, x in zip(reported, row, strict=True) if not column.startswith("r(")}
        assert ours == pytest.approx({column: theirs[column] for column in ours}, abs=1e-5, rel=1e-5)


def test_a_site_rate_is_the_mean_of_the_categories_weighted_by_their_likelihoods(tmp_path):
    model = model_of(
        tmp_path,
        "exclude 7-.; lset applyto=(1) rates=gamma; prset applyto=(1) statefreqpr=fixed(equal); report applyto=(1) siterates=yes;",
    )
    newick = "((a:0.1,b:0.2):0.1,c:0.3,(d:0.1,(e:0.2,f:0.1):0.1):0.2);"
    tree, shape = parse_newick(newick, model.taxa), 0.7
    found = model.reports().row(np.array([0, 0, 1.4, shape]), tree.parents, tree.lengths)
    edges = stats.gamma.ppf(np.linspace(0, 1, 5), shape, scale=1 / shape)
    rates = 4 * np.diff(stats.gamma.cdf(edges, shape + 1, scale=1 / shape))
    rows = dict(zip("abcdef", ["ATGGCT", "ATGGCC", "ATGGCC", "ATAGCG", "ATAGTG", "ATTGTG"], strict=True))
    scaled = [
        re.sub(r"0\.\d", lambda length, rate=rate: str(float(length[0]) * rate), newick) for rate in rates
    ]
    likelihoods = np.array(
        [PhyloModel(rows, "JC").partials(each)[tuple(rows)].mean(axis=1) for each in scaled]
    )
    assert found == pytest.approx(rates @ likelihoods / likelihoods.sum(axis=0))


@pytest.mark.parametrize("block", [*BLOCKS.values(), UNLINKED_LENGTHS], ids=[*BLOCKS, "unlinked lengths"])
def test_every_draw_carries_the_likelihood_of_its_tree_and_parameters(tmp_path, block):
    """A stale message after any move would show here. The heat is low, so that all are often accepted."""
    sampler = model_of(tmp_path, block).sampler(generations=3000, samplefreq=301)
    target, table = sampler.target, sampler.target.table
    draws, values = (
        sampler.new_chain(new_stream(1)).advance(3000, new_rung(sampler, heat=0.3), True),
        table.values,
    )
    for row, parents, lengths in zip(*draws.values(), strict=True):
        values[table.free], sets = (
            row[2:] * [table.rows[each].unit for each in table.free],
            lengths.reshape(-1, len(parents)),
        )
        plain = [
            pruning.log_likelihood(Tree(target.taxa, parents, sets[each.links.lengths]), each, values)
            for each in target.divisions
        ]
        assert row[0] == pytest.approx(sum(plain), abs=1e-3)
        assert row[2 : 2 + len(sets)] == pytest.approx(sets.sum(axis=1), rel=1e-10)


def prior_draws(tmp_path, block, generations=300_000):
    sampler = model_of(tmp_path, block).sampler(generations=generations, samplefreq=9, prior_only=True)
    draws, _ = draws_at_heat_zero(sampler, period=3)
    return dict(zip((variable.name for variable in sampler.variables), draws["values"].T, strict=True))


@pytest.mark.parametrize("subsets", ["all", "1,2,3"], ids=["as tree lengths of their own", "as a simplex"])
def test_rate_multipliers_return_their_prior(tmp_path, subsets):
    block = "exclude bands; lset applyto=(4) coding=all; prset applyto=(all) brlenspr=unconstrained:gammadir(3,2,1,1);"
    draws = prior_draws(tmp_path, f"{block} prset applyto=({subsets}) ratepr=variable;")
    sites, count = (56, 4) if subsets == "all" else (42, 3)
    assert_follows(draws["m{1}"] * 18 / sites, stats.beta(1, count - 1))
    assert_follows(draws["m{3}"] * 12 / sites, stats.beta(1, count - 1))
    assert_follows(draws["TL{1,2,3,4}"], stats.gamma(3, scale=1 / 2))


def test_unlinked_branch_lengths_return_their_priors(tmp_path):
    draws = prior_draws(tmp_path, "prset applyto=(2) brlenspr=unconstrained:exp(4);")
    assert_follows(draws["TL{2}"], stats.gamma(9, scale=1 / 4))
    assert_follows(draws["TL{1,3,4,5}"], stats.expon(scale=10))


def test_jumps_among_groupings_return_their_prior(tmp_path):
    draws = prior_draws(
        tmp_path, "exclude 19-.; lset applyto=(1) nst=mixed; prset applyto=(1) revratepr=symdir(2);", 900_000
    )
    spellings = [
        int("".join(map(str, digits)))
        for digits in product(range(1, 7), repeat=6)
        if all(digit <= max(digits[:k], default=0) + 1 for k, digit in enumerate(digits))
    ]
    assert len(spellings) == 203
    assert np.abs(z_scores(draws["gtrsubmodel{1}"][:, None] == spellings, 1 / 203)).max() < Z_LIMIT
    for size in (1, 2, 4):
        has_size = np.char.count(draws["gtrsubmodel{1}"].astype(int).astype(str), "1") == size
        assert_follows(size * draws["r(A<->C){1}"][has_size], stats.beta(2 * size, 12 - 2 * size))


def test_jumps_among_matrices_return_their_prior(tmp_path):
    draws = prior_draws(tmp_path, "prset applyto=(3) aamodelpr=mixed(4,3,1,1,1,2,2,2,2,2);", 100_000)
    expected = np.array([4, 3, 1, 1, 1, 2, 2, 2, 2, 2]) / 20
    assert np.abs(z_scores(draws["aamodel{3}"][:, None] == np.arange(10), expected)).max() < Z_LIMIT


def test_omegas_and_long_simplexes_return_their_priors(tmp_path):
    codons = "exclude 19-.; lset applyto=(1) nucmodel=codon omegavar"
    draws = prior_draws(
        tmp_path,
        f"{codons}=ny98; prset applyto=(1) ny98omega1pr=beta(2,3) ny98omega3pr=exp(0.5) statefreqpr=dirichlet(183);",
        100_000,
    )
    assert_follows(draws["omega(-){1}"], stats.beta(2, 3))
    assert_follows(draws["omega(+){1}"], stats.expon(1, 2))
    assert_follows(draws["pi(+){1}"], stats.beta(1, 2))
    assert_follows(draws["pi(TTT){1}"], stats.beta(3, 180))
    # The least of three exponentials has three times their rate.
    draws = prior_draws(tmp_path, f"{codons}=m3; prset applyto=(1) statefreqpr=fixed(equal);")
    assert_follows(3 * draws["omega(1){1}"], stats.betaprime(1, 1))


def test_the_frequencies_of_morphology_return_their_prior(tmp_path):
    draws = prior_draws(
        tmp_path, "exclude all; include 47 48; prset applyto=(4) symdirihyperpr=uniform(1,4);"
    )
    assert_follows(draws["alpha_symdir{4}"], stats.uniform(1, 3))
    ranks = stats.beta.cdf(draws["pi_47(0)"], draws["alpha_symdir{4}"], 2 * draws["alpha_symdir{4}"])
    assert_follows(ranks, stats.uniform())
