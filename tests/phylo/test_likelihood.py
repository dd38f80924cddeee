"""The NumPy pruning against MrBayes and a hand calculation; the kernels against both."""

import json
from dataclasses import replace

import numpy as np
import pytest
from phylo.checks import new_rung
from scipy.linalg import expm

from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.core.seeding import new_stream
from hyla.core.tree import Tree
from hyla.formats.alignment import parse_alignment
from hyla.formats.newick import parse_newick
from hyla.formats.sequences import Alignment
from hyla.formats.text import read_text
from hyla.phylo import pruning
from hyla.phylo.chain import TreeChain, random_tree
from hyla.phylo.kernels.partition import fill_gamma_rates
from hyla.phylo.model import PhyloModel
from hyla.phylo.parameters import Links, ParameterTable
from hyla.phylo.patterns import Patterns
from hyla.phylo.priors import Fixed, GammaDirichlet
from hyla.phylo.sampler import sufficient_precision
from hyla.phylo.substitution import parse_model
from hyla.phylo.target import MoveMix, TreeTarget

FIXED_GTR = "GTR{1,8,1,1,9}+F{0.3,0.3,0.1,0.3}+I{0.1}+G4{0.6}"


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "phylo/reference/loglik.json").read_text())["cases"]


@pytest.fixture(scope="module")
def dna_cases(cases):
    chosen = [case for case in cases if [part["datatype"] for part in case["partitions"]] == ["dna"]]
    assert len(chosen) == 19
    return chosen


def notation(part):
    def braces(*values):
        return "{" + ",".join(map(repr, values)) + "}"

    name = part["model"]
    if name in ("K80", "HKY", "GTR"):
        name += braces(*part["exchangeabilities"]) if name == "GTR" else braces(part["kappa"])
    if part["model"] not in ("JC", "K80"):
        name += "+F" + braces(*part["frequencies"])
    name += "+I" + braces(part["pinvar"]) if "pinvar" in part else ""
    return name + ("+G4" + braces(part["gamma_shape"]) if "gamma_shape" in part else "")


def kernel_likelihood(target, tree, precision):
    start = (tree, target.table.values)
    return TreeChain(target, Plan(1, 0, 0, 0), MoveMix(1, 1), precision, new_stream(1), start).tempered


def oracle_likelihood(target, tree, values):
    return sum(
        pruning.log_likelihood(tree, patterns, pruning.Process(links, values))
        for patterns, links in target.partitions
    )


def random_sequences(taxa, sites, seed=1):
    """Columns that range from constant to wholly random."""
    random = np.random.default_rng(seed)
    changed = random.random((taxa, sites)) < random.random(sites) ** 3
    symbols = np.where(
        changed, random.choice(list("ACGTACGTRN-"), (taxa, sites)), random.choice(list("ACGT"), sites)
    )
    return {f"t{taxon}": "".join(row) for taxon, row in enumerate(symbols)}


def test_mrbayes_likelihoods_in_double_precision(shared, dna_cases):
    for case in dna_cases:
        model = PhyloModel(shared / "phylo/data" / case["alignment"], notation(*case["partitions"]))
        assert model.log_likelihood(case["newick"]) == pytest.approx(case["lnL"], abs=case["tolerance"])


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_mrbayes_likelihoods_from_the_kernels(shared, dna_cases, precision):
    for case in dna_cases:
        model = PhyloModel(shared / "phylo/data" / case["alignment"], notation(*case["partitions"]))
        value = kernel_likelihood(model.sampler().target, parse_newick(case["newick"], model.taxa), precision)
        assert value == pytest.approx(case["lnL"], abs=0.01 if precision is np.float32 else case["tolerance"])


def test_the_kernels_sum_over_partitions(shared, cases):
    (case,) = [case for case in cases if case["name"] == "primates-partitioned"]
    alignment, _ = parse_alignment(read_text(shared / "phylo/data" / case["alignment"]))
    table, partitions = ParameterTable(), []
    for part in case["partitions"]:
        columns = []
        for span in part["columns"].split():
            ends, _, stride = span.partition("\\")
            columns += range(int(ends.split("-")[0]) - 1, int(ends.split("-")[-1]), int(stride or 1))
        links = table.add_model(parse_model(notation(part)))
        (rate,) = table.add(["m"], Fixed((part["rate_multiplier"],)))
        patterns = Patterns.of(Alignment(alignment.taxa, alignment.cells[:, columns]))
        partitions.append((patterns, replace(links, rate=rate)))
    target = TreeTarget(alignment.taxa, table, tuple(partitions), GammaDirichlet())
    value = kernel_likelihood(target, parse_newick(case["newick"], alignment.taxa), np.float64)
    assert value == pytest.approx(case["lnL"], abs=case["tolerance"])


@pytest.mark.parametrize("states", [2, 5, pytest.param(20, marks=pytest.mark.slow)])
def test_the_kernels_take_any_number_of_states(states):
    random, taxa, table = np.random.default_rng(states), tuple("abcdefg"), ParameterTable()
    cells = np.uint64(1) << random.integers(states, size=(len(taxa), 50), dtype=np.uint64)
    patterns = Patterns.of(Alignment(taxa, cells, "x" * states))
    values = [random.gamma(2, size=states * (states - 1) // 2), random.dirichlet([3] * states), [0.7], [0.2]]
    rates, frequencies, (shape,), (pinvar,) = (
        table.add(["x"] * len(each), Fixed(tuple(each))) for each in values
    )
    links = Links(tuple(rates), tuple(frequencies), shape, pinvar, categories=3)
    target = TreeTarget(taxa, table, ((patterns, links),), GammaDirichlet())
    tree = random_tree(target, random)
    expected = oracle_likelihood(target, tree, table.values)
    assert kernel_likelihood(target, tree, np.float32) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("stretch", [1e-4, 1, 1000])
@pytest.mark.parametrize("model", ["JC", FIXED_GTR, "HKY{30}+F{0.45,0.04,0.01,0.5}+G8{0.08}"])
def test_rescaling_holds_on_a_tree_too_large_for_doubles(model, stretch):
    target = PhyloModel(random_sequences(700, 40), model).sampler().target
    tree = random_tree(target, np.random.default_rng(1))
    tree = replace(tree, lengths=tree.lengths * stretch)
    expected = oracle_likelihood(target, tree, target.table.values)
    assert kernel_likelihood(target, tree, np.float64) == pytest.approx(expected, rel=1e-10)
    assert kernel_likelihood(target, tree, np.float32) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("taxa", "sites"), [(10, 23_000), (10, 300_000), (200, 5000)])
def test_the_chosen_precision_is_good_to_a_hundredth(taxa, sites):
    target = PhyloModel(random_sequences(taxa, sites), FIXED_GTR).sampler().target
    tree = random_tree(target, np.random.default_rng(1))
    expected = oracle_likelihood(target, tree, target.table.values)
    assert kernel_likelihood(target, tree, sufficient_precision(target)) == pytest.approx(expected, abs=0.01)


def test_every_draw_carries_the_likelihood_of_its_tree_and_parameters():
    """A stale message after any move would show here. The heat is low, so that all are often accepted."""
    sampler = PhyloModel(random_sequences(14, 60), "GTR+I+G").sampler(generations=40_000, samplefreq=37)
    chain, rung, target = sampler.new_chain(new_stream(1)), new_rung(sampler, heat=0.3), sampler.target
    draws = chain.advance(sampler.plan.steps, rung, True)
    assert rung.accepted.min() > 20
    values = target.table.values
    for row, parents, lengths in zip(draws["values"], draws["parents"], draws["lengths"], strict=True):
        values[target.table.free] = row[2:]
        assert row[0] == pytest.approx(
            oracle_likelihood(target, Tree(target.taxa, parents, lengths), values), abs=1e-3
        )
        assert row[2] == pytest.approx(lengths.sum(), rel=1e-10)


@pytest.mark.parametrize("shape", [1e-5, 0.01, 0.2, 0.6, 1.0, 7.5, 100.0, 1e6])
@pytest.mark.parametrize("categories", [1, 4, 64])
def test_compiled_gamma_rates_equal_scipys(shape, categories):
    rates = np.zeros(categories)
    fill_gamma_rates(rates, categories, shape)
    assert rates == pytest.approx(pruning.gamma_rates(shape, categories), rel=1e-7, abs=1e-100)


def test_transition_matrices_are_the_exponential_of_the_generator():
    table = ParameterTable()
    process = pruning.Process(table.add_model(parse_model("HKY{4}+F{0.1,0.2,0.3,0.4}")), table.values)
    generator = np.array([[0, 1, 4, 1], [1, 0, 1, 4], [4, 1, 0, 1], [1, 4, 1, 0]]) * process.frequencies
    mean_rate = process.frequencies @ generator.sum(axis=1)
    generator -= np.diag(generator.sum(axis=1))
    assert process.transitions(0.3)[0] == pytest.approx(expm(0.3 * generator / mean_rate), rel=1e-12)


def test_pruning_one_site_by_hand():
    model, newick = (
        PhyloModel({"a": "C", "b": "G", "c": "C", "d": "C"}, "JC69"),
        "((a:0.1,b:0.1):0.1,c:0.1,d:0.1);",
    )
    partials = model.partials(newick)
    assert partials["b",].tolist() == [[0, 0, 1, 0]]
    stays, changes = 0.25 + 0.75 * np.exp(-0.4 / 3), 0.25 - 0.25 * np.exp(-0.4 / 3)
    inner, root = partials["a", "b"][0], partials["a", "b", "c", "d"][0]
    assert inner == pytest.approx([changes**2, stays * changes, stays * changes, changes**2], rel=1e-12)
    # The lecture works from rounded probabilities, so its figures hold to one unit in their last place.
    assert inner == pytest.approx([0.00097, 0.02828, 0.02828, 0.00097], abs=1e-5)
    assert root[1] == pytest.approx(0.02184, abs=1e-5)
    assert root[[0, 2, 3]] == pytest.approx([0.0000026, 0.0000259, 0.0000026], abs=1e-7)
    assert model.log_likelihood(newick) == pytest.approx(np.log(root.mean()))


def test_the_root_may_stand_anywhere():
    model = PhyloModel(random_sequences(4, 30), FIXED_GTR)
    unrooted = model.log_likelihood("((t0:0.1,t1:0.2):0.3,t2:0.4,t3:0.5);")
    assert model.log_likelihood("((t0:0.1,t1:0.2):0.1,(t2:0.4,t3:0.5):0.2);") == pytest.approx(unrooted)
    assert model.partials("(t0:1,t1:1,t2:1,t3:1);")["t0", "t1", "t2", "t3"].shape == (30, 4, 4)


def test_a_likelihood_needs_values_and_lengths():
    with pytest.raises(InputError, match="free: kappa, alpha"):
        PhyloModel(random_sequences(3, 5), "K80+G").log_likelihood("(t0:1,t1:1,t2:1);")
    with pytest.raises(InputError, match="no length"):
        PhyloModel(random_sequences(3, 5), "JC").log_likelihood("(t0:1,t1,t2:1);")
