"""The NumPy pruning against MrBayes and a hand calculation; the kernels against both."""

import json
from dataclasses import replace

import numpy as np
import pytest
from phylo.checks import new_rung
from scipy import stats
from scipy.linalg import expm

from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.core.seeding import new_stream
from hyla.core.tree import Tree
from hyla.formats.newick import parse_newick, write_newick
from hyla.phylo.likelihood import pruning
from hyla.phylo.likelihood.quantiles import fill_gamma_rates, symmetric_beta_quantile
from hyla.phylo.model import PhyloModel
from hyla.phylo.sampler import starts
from hyla.phylo.sampler.chain import TreeChain
from hyla.phylo.sampler.new_state import ChainSettings
from hyla.phylo.target import MoveMix

FIXED_GTR = "GTR{1,8,1,1,9}+F{0.3,0.3,0.1,0.3}+I{0.1}+G4{0.6}"


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "phylo/reference/loglik.json").read_text())["cases"]


def notation(part):
    def braces(*values):
        return "{" + ",".join(map(repr, values)) + "}"

    name = part["model"]
    if name in ("K80", "HKY", "GTR"):
        name += braces(*part["exchangeabilities"]) if name == "GTR" else braces(part["kappa"])
    if part["model"] in ("F81", "HKY", "GTR"):
        name += "+F" + braces(*part["frequencies"])
    name += "+I" + braces(part["pinvar"]) if "pinvar" in part else ""
    return name + ("+G4" + braces(part["gamma_shape"]) if "gamma_shape" in part else "")


def block_for(parts):
    """The same in MrBayes's words. Sites in no subset are excluded."""
    names = {"JC": 1, "F81": 1, "K80": 2, "HKY": 2, "GTR": 6}
    subsets = ", ".join(part.get("columns", "all") for part in parts)
    lines = [f"exclude all; include {subsets.replace(',', '')};"]
    lines += [f"partition own = {len(parts)}: {subsets}; set partition=own; prset ratepr=variable;"] * (
        len(parts) > 1
    )
    for number, part in enumerate(parts, 1):
        rates = ["equal", "gamma", "propinv", "invgamma"][("gamma_shape" in part) + 2 * ("pinvar" in part)]
        lset, prset = [f"rates={rates}"], []
        keys = {
            "gamma_shape": "shapepr",
            "pinvar": "pinvarpr",
            "kappa": "tratiopr",
            "frequencies": "statefreqpr",
        }
        keys |= {"exchangeabilities": "revmatpr"} if part["model"] == "GTR" else {}
        prset += [
            f"{keys[key]}=fixed({','.join(map(str, np.ravel(part[key])))})" for key in keys if key in part
        ]
        if part["datatype"] == "dna":
            lset.append(f"nst={names[part['model']]}")
        elif part["datatype"] == "protein":
            prset.append(f"aamodelpr=fixed({part['model'].replace('JTT', 'jones')})")
        else:
            lset.append(f"coding={part['coding']}")
            lines += [f"ctype ordered: {part['columns']};"] * part.get("ordered", False)
        lines += [
            f"{command} applyto=({number}) {' '.join(own)};"
            for command, own in (("lset", lset), ("prset", prset))
        ]
    return "\n".join(lines)


def kernel_likelihood(target, tree, precision, values=None):
    table = target.table
    row = [
        (table.values if values is None else values)[each] / table.rows[each].unit for each in table.recorded
    ]
    start = {"parents": tree.parents, "lengths": tree.lengths, "values": np.array([0, 0, *row])}
    settings = ChainSettings(target, Plan(1, 0, 0, 0), MoveMix(1), start=start, precision=precision)
    return TreeChain(settings, new_stream(1)).tempered


def oracle_likelihood(target, tree, values):
    return sum(pruning.log_likelihood(tree, division, values) for division in target.divisions)


def random_tree(target, random):
    parents = starts.random_topology(target, random)
    return Tree(target.taxa, parents, starts.random_lengths(target, parents, random)[0])


def random_sequences(taxa, sites, seed=1):
    """Columns that range from constant to wholly random."""
    random = np.random.default_rng(seed)
    changed = random.random((taxa, sites)) < random.random(sites) ** 3
    symbols = np.where(
        changed, random.choice(list("ACGTACGTRN-"), (taxa, sites)), random.choice(list("ACGT"), sites)
    )
    return {f"t{taxon}": "".join(row) for taxon, row in enumerate(symbols)}


def test_mrbayes_likelihoods_in_iq_trees_notation(shared, cases):
    chosen = [
        case for case in cases if [part["datatype"] for part in case["partitions"]] in (["dna"], ["protein"])
    ]
    assert len(chosen) == 22
    for case in chosen:
        model = PhyloModel(shared / "phylo/data" / case["alignment"], notation(*case["partitions"]))
        assert model.log_likelihood(case["newick"]) == pytest.approx(case["lnL"], abs=case["tolerance"])


@pytest.mark.parametrize("number", range(34))
def test_mrbayes_likelihoods_plainly_and_from_the_kernels(shared, cases, tmp_path, number):
    case, path = cases[number], tmp_path / "case.nex"
    text = (shared / "phylo/data" / case["alignment"]).read_text()
    path.write_text(f"{text}\nbegin mrbayes;\n{block_for(case['partitions'])}\nend;")
    model = PhyloModel(path)
    given = {
        f"m{{{k}}}": part["rate_multiplier"]
        for k, part in enumerate(case["partitions"], 1)
        if "rate_multiplier" in part
    }
    assert model.log_likelihood(case["newick"], given) == pytest.approx(case["lnL"], abs=case["tolerance"])

    target, tree = model.sampler().target, parse_newick(case["newick"], model.taxa)
    for precision, tolerance in ((np.float64, case["tolerance"]), (np.float32, 0.01)):
        found = kernel_likelihood(target, tree, precision, model._values(given))
        assert found == pytest.approx(case["lnL"], abs=tolerance)


@pytest.mark.parametrize("stretch", [0.1, 100])
@pytest.mark.parametrize("model", ["mtMAM+G4{0.3}", "GY{0.05,4}+FQ"])
def test_many_states_hold_on_large_trees_and_on_short_branches(model, stretch):
    random = np.random.default_rng(1)
    words = (
        list("ARNDCQEGHILKMFPSTWYV-") if "MAM" in model else ["AAA", "AAG", "CCT", "CAT", "GGC", "TTA", "---"]
    )
    model = PhyloModel({f"t{k}": "".join(random.choice(words, 20)) for k in range(150)}, model)
    target = model.sampler().target
    tree = random_tree(target, random)
    tree = replace(tree, lengths=tree.lengths * stretch)
    expected = model.log_likelihood(write_newick(tree))
    assert kernel_likelihood(target, tree, np.float32) == pytest.approx(expected, abs=0.01)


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
    assert kernel_likelihood(target, tree, None) == pytest.approx(expected, abs=0.01)


def test_every_draw_carries_the_likelihood_of_its_tree_and_parameters():
    """A stale message after any move would show here. The heat is low, so that all are often accepted."""
    sampler = PhyloModel(random_sequences(14, 60), "GTR+I+G").sampler(generations=40_000, samplefreq=37)
    chain, rung, target = sampler.new_chain(new_stream(1)), new_rung(sampler, heat=0.3), sampler.target
    draws = chain.advance(sampler.plan.steps, rung, True)
    assert all(
        count > 20 for move, count in zip(sampler.moves, rung.accepted, strict=True) if "jump" not in move
    )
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


@pytest.mark.parametrize("weight", [0.2, 1, 3.5, 100])
def test_compiled_beta_quantiles_equal_scipys(weight):
    for share in (0.1, 0.3, 0.5):
        assert symmetric_beta_quantile(weight, share) == pytest.approx(stats.beta.ppf(share, weight, weight))


def test_transition_matrices_are_the_exponential_of_the_generator():
    target = PhyloModel(random_sequences(3, 5), "HKY{4}+F{0.1,0.2,0.3,0.4}").sampler().target
    process, frequencies = (
        pruning.Process(target.divisions[0].links, target.table.values),
        [0.1, 0.2, 0.3, 0.4],
    )
    generator = np.array([[0, 1, 4, 1], [1, 0, 1, 4], [4, 1, 0, 1], [1, 4, 1, 0]]) * frequencies
    mean_rate = frequencies @ generator.sum(axis=1)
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
