"""The dated sampler with data: what it says of each draw is true, and its draws are the posterior's."""

from random import Random

import numpy as np
import pytest
from phylo import time_trees
from phylo.checks import LEVELS, SIX_TAXA, Z_LIMIT, new_rung, pooled, simulated, six_taxon_file
from phylo.test_dated_priors import FOSSILS, PRIORS
from scipy import integrate, stats

import hyla
from hyla.core.seeding import new_stream
from hyla.core.tree import Tree
from hyla.phylo.checks.adequacy import simulate
from hyla.phylo.likelihood import pruning
from hyla.phylo.model import PhyloModel
from hyla.runner.job import run

THREE_CLOCKS = """partition own = 3: 1-2, 3-4, 5; set partition=own; lset applyto=(all) nst=2 rates=gamma;
    unlink shape=(all); prset applyto=(all) ratepr=variable; prset applyto=(1) clockvarpr=tk02;
    prset applyto=(2) clockvarpr=iln;"""
UNLINKED = "partition own = 2: 1-2, 3-5; set partition=own; prset clockvarpr=igr; unlink igrvar=(all);"
EPOCHS = "prset brlenspr=clock:fossilization sampleprob=0.3 samplestrat={} 2: 1.1 0.4, 1: 0.8, 1: 0.4;"
FREE_RATE = "prset nodeagepr=calibrated clockratepr=lognormal(-1,0.5);"


def model_of(tmp_path, block):
    return PhyloModel(six_taxon_file(tmp_path, block))


@pytest.mark.parametrize("clocks", ["", UNLINKED, THREE_CLOCKS], ids=["strict", "unlinked", "three"])
@pytest.mark.parametrize("prior", ["uniform with a dated clade", "birth-death", "fossilized"])
def test_each_draw_has_the_likelihood_of_its_own_tree(tmp_path, clocks, prior):
    model = model_of(tmp_path, f"{clocks} {PRIORS[prior][0]} {FREE_RATE}")
    _check_likelihoods(model, generations=3000, samplefreq=97, chains=2)


def test_a_stretch_that_a_calibration_forbids_leaves_the_messages_of_a_large_tree_right():
    dating = {"clock": "strict", "clock_rate": 1, "calibrations": {"root": "uniform(0.599,0.601)"}}
    model = PhyloModel(simulated(40, 50, height=0.6), "JC", **dating)
    _check_likelihoods(model, generations=3000, samplefreq=41, chains=1)


@pytest.mark.parametrize("clock", ["", "prset brlenspr=clock:uniform;"], ids=["unrooted", "dated"])
@pytest.mark.parametrize("letters", ["ACGT", "ARNDCQEGHILKMFPSTWYV"], ids=["DNA", "protein"])
def test_taxa_that_lack_a_gene_leave_each_draw_its_likelihood(tmp_path, letters, clock):
    sequences = simulated(12, 40, "JC" if letters == "ACGT" else "WAG", letters)
    rows = [
        f"{name} {'-' * 20 if number < 7 else own[:20]}{'?' * 20 if number > 9 else own[20:]}"
        for number, (name, own) in enumerate(sequences.items())
    ]
    kind, path = "dna" if letters == "ACGT" else "protein", tmp_path / "genes.nex"
    path.write_text(
        f"""begin data; dimensions ntax=12 nchar=40; format datatype={kind} gap=- missing=?;
        matrix {chr(10).join(rows)}; end; begin mrbayes; partition genes = 2: 1-20, 21-40; set partition=genes;
        lset applyto=(all) rates=gamma; unlink shape=(all); {clock} end;"""
    )
    _check_likelihoods(PhyloModel(path), generations=6000, samplefreq=97, chains=2)


def _check_likelihoods(model, **options):
    result = hyla.sample(model, seed=1, runs=1, quiet=True, **options)._run
    lengths, target = result.substitutions(0, slice(None)), model.target
    for values, parents, own in zip(
        result.draws["values"][0], result.draws["parents"][0], lengths, strict=True
    ):
        trees = [Tree(model.taxa, parents, each) for each in own.reshape(-1, len(parents))]
        known = target.table.values_in(values)
        expected = sum(
            pruning.log_likelihood(trees[each.links.lengths], each, known) for each in target.divisions
        )
        assert values[0] == pytest.approx(expected, abs=1e-4)


def _fossilized_density(parents, ages, rates_at, sampled):
    """The slow twin: by solving the process's differential equations (Stadler 2010)."""

    def slopes(age, state):
        (birth, death, fossil), unseen = rates_at(age), state[0]
        return [
            death - (birth + death + fossil) * unseen + birth * unseen**2,
            2 * birth * unseen - birth - death - fossil,
        ]

    solution = integrate.solve_ivp(
        slopes, (0, ages.max()), [1 - sampled, 0], dense_output=True, rtol=1e-10, atol=1e-12
    ).sol
    unseen, log_flows = solution(ages)
    tips, root = len(ages) // 2 + 1, parents.argmin()
    total = np.delete(log_flows[parents] - log_flows, root).sum() - 2 * np.log1p(-unseen[root]) + np.log(2)
    is_ancestor = ages[parents[:tips]] == ages[:tips]
    for tip, age in enumerate(ages[:tips]):
        total += np.log(rates_at(age)[2] * (1 if is_ancestor[tip] else unseen[tip]) if age else sampled)
    forks = set(range(tips, len(ages))) - {root, *parents[:tips][is_ancestor]}
    return total + sum(np.log(2 * rates_at(ages[node])[0]) for node in forks)


@pytest.mark.parametrize("sampling", ["random", "diversity"])
def test_the_prior_with_epochs_solves_its_differential_equations(tmp_path, sampling):
    block = f"{FOSSILS} {EPOCHS.format(sampling)} prset nodeagepr=calibrated statefreqpr=fixed(equal) speciationpr=exp(1);"
    fit = hyla.sample(
        model_of(tmp_path, block),
        seed=1,
        generations=4000,
        samplefreq=400,
        chains=1,
        runs=1,
        burnin=0,
        quiet=True,
    )
    for row, parents, ages in zip(
        fit.to_pandas().itertuples(), pooled(fit._run, "parents"), pooled(fit._run, "ages"), strict=True
    ):
        cut = 0.95 * min(ages[ages > 0].min(), 0.4) if sampling == "diversity" else 0

        def rates_at(age, row=row, cut=cut):
            net = row.net_speciation_1 if age > 0.8 else row.net_speciation_2
            turnover = row.relative_extinction_1 if age > 0.4 else row.relative_extinction_2
            share = getattr(row, f"relative_fossilization_{1 + (age <= 1.1) + (age <= 0.4)}")
            birth = net / (1 - turnover)
            return birth, birth * turnover, birth * turnover * share / (1 - share) * (age > cut)

        expected = _fossilized_density(parents, ages, rates_at, 1 if cut else 0.3)
        if cut:  # 3 of 10 living species are sampled, and the others split off after the cut
            birth, death, _ = rates_at(0)
            decay = np.exp((death - birth) * cut)
            expected += 7 * np.log(birth * (1 - decay) / (birth - death * decay))
        others = -row.net_speciation_1 - row.net_speciation_2 - 2 * np.log(1.5)
        assert row.LnPr == pytest.approx(expected + others, abs=1e-5)


def random_lengths(parents, strict, clock, variance, random):
    """For many trees at once, whose nodes come after their children."""
    if clock == "igr":
        return random.gamma(strict / variance, variance)
    if clock == "iln":
        return strict * random.lognormal(-np.log1p(variance) / 2, np.sqrt(np.log1p(variance)), strict.shape)
    rates, rows = np.ones_like(strict), np.arange(len(strict))
    for node in range(strict.shape[1] - 2, -1, -1) if clock == "tk02" else ():
        above = rates[rows, parents[:, node]]
        spread = np.log1p(np.ravel(variance) * strict[:, node] / above**2)
        rates[:, node] = above * random.lognormal(-spread / 2, np.sqrt(spread)) + 1e-100
    return strict * (rates + np.take_along_axis(rates, parents, 1)) / 2


def _jukes_cantor(parents, lengths):
    """The likelihood of SIX_TAXA's first taxa on each tree."""
    trees, nodes = parents.shape
    partials, rows = np.ones((trees, nodes, 5, 4)), np.arange(trees)
    for tip, sequence in zip(range(nodes // 2 + 1), SIX_TAXA.values(), strict=False):
        partials[:, tip] = np.eye(4)[["ACGT".index(base) for base in sequence]]
    for node in range(nodes - 1):
        kept, own = np.exp(-4 / 3 * lengths[:, node, None, None]), partials[:, node]
        partials[rows, parents[:, node]] *= kept * own + (1 - kept) * own.mean(axis=2, keepdims=True)
    return partials[:, -1].mean(axis=2).prod(axis=1)


def posterior_errors(tmp_path, prior, clock, count, generations):
    """Against draws of the prior, made directly and weighed by their likelihood."""
    python, random = Random(2), np.random.default_rng(2)
    parents, ages = (
        np.repeat(each, 5, axis=0)
        for each in zip(*(PRIORS[prior][1](python) for _ in range(count)), strict=True)
    )
    rate, variance = random.lognormal(-1, 0.5, (len(ages), 1)), random.uniform(0.05, 0.5, (len(ages), 1))
    strict = rate * np.where(parents < 0, 0, np.take_along_axis(ages, parents, 1) - ages)
    weights = _jukes_cantor(parents, random_lengths(parents, strict, clock, variance, random))

    relaxed = f"prset clockvarpr={clock} {clock}varpr=uniform(0.05,0.5);" * (clock != "strict")
    model = model_of(tmp_path, f"{PRIORS[prior][0]} {FREE_RATE} {relaxed} prset statefreqpr=fixed(equal);")
    result = run(model.sampler(generations=generations, samplefreq=23, runs=1, chains=2, burnin=0.02), 1, 1)
    levels = np.quantile(time_trees.ranked(ages), LEVELS, axis=0) - 1e-9
    direct = np.column_stack([time_trees.features(parents, ages, levels), rate, variance])
    sampled = time_trees.features(pooled(result, "parents"), pooled(result, "ages"), levels)
    sampled = np.column_stack(
        [sampled, *(result.column(name).ravel() for name in result.columns if name == "clockrate")]
    )
    sampled = np.column_stack([sampled, result.column(f"{clock}var").ravel()]) if relaxed else sampled
    direct = direct[:, : sampled.shape[1]]

    mean = weights @ direct / weights.sum()
    influence = (weights[:, None] * (direct - mean)).reshape(count, 5, -1).sum(axis=1) / weights.sum()
    batches = sampled[: len(sampled) // 100 * 100].reshape(100, -1, sampled.shape[1]).mean(axis=1)
    is_used = (mean > 0.03) & (mean < 0.97)
    errors = np.sqrt((influence**2).sum(axis=0) + batches.var(axis=0, ddof=1) / 100)
    return (batches.mean(axis=0) - mean)[is_used] / errors[is_used]


def test_the_posterior_is_the_weighted_prior(tmp_path):
    assert np.abs(posterior_errors(tmp_path, "coalescent", "igr", 20_000, 400_000)).max() < Z_LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["strict", "igr", "iln", "tk02"])
@pytest.mark.parametrize("prior", ["uniform", "uniform with a dated clade", "fossilized"])
def test_the_posterior_is_the_weighted_prior_for_each_clock(tmp_path, prior, clock):
    count = 30_000 if prior == "fossilized" else 80_000
    assert np.abs(posterior_errors(tmp_path, prior, clock, count, 2_000_000)).max() < Z_LIMIT


@pytest.mark.parametrize("clocks", ["", UNLINKED, THREE_CLOCKS], ids=["strict", "unlinked", "three"])
@pytest.mark.parametrize(
    "prior",
    [PRIORS["uniform"][0], PRIORS["coalescent"][0], f"{FOSSILS} {EPOCHS.format('diversity')}"],
    ids=["uniform", "coalescent", "epochs"],
)
def test_a_restored_chain_goes_on_bit_for_bit(tmp_path, clocks, prior):
    sampler = model_of(tmp_path, f"{clocks} {prior} {FREE_RATE}").sampler(generations=4000, samplefreq=1)
    whole = sampler.new_chain(new_stream(1)).advance(4000, new_rung(sampler), True)
    chain, rung, pieces = sampler.new_chain(new_stream(1)), new_rung(sampler), []
    for number in range(2, 10):
        pieces.append(chain.advance(500, rung, True))
        saved, chain = chain.save(), sampler.new_chain(new_stream(number))
        chain.restore(saved)
    for name, draws in whole.items():
        assert np.array_equal(np.concatenate([piece[name] for piece in pieces]), draws)


def test_stepping_stones_find_the_mean_likelihood_under_the_prior(tmp_path):
    python = Random(3)
    parents, ages = map(
        np.array, zip(*(time_trees.uniform([0] * 6, 0.5, python) for _ in range(20_000)), strict=True)
    )
    likelihoods = _jukes_cantor(parents, np.take_along_axis(ages, parents, 1) - ages)
    model = model_of(tmp_path, "prset brlenspr=clock:uniform treeagepr=fixed(0.5) statefreqpr=fixed(equal);")
    fit = hyla.sample(model, stones=10, generations=220_000, seed=1, quiet=True)
    error = np.hypot(fit.log_evidence_error, stats.sem(likelihoods) / likelihoods.mean())
    assert fit.log_evidence == pytest.approx(np.log(likelihoods.mean()), abs=4 * error)
    assert error < 0.05


def _ranks_of_the_truth(tmp_path, seed, clock):
    """Dated tips and an uncertain one, a dated clade, a free rate, and 200 sites under HKY."""
    python, random = Random(seed), np.random.default_rng(seed)
    parents, ages = map(np.array, PRIORS["uniform with a dated clade"][1](python))
    rate, variance, odds = (
        random.lognormal(-2, 0.5),
        random.exponential(1 if clock == "iln" else 0.1),
        random.beta(6, 2),
    )
    strict = rate * np.where(parents < 0, 0, ages[parents] - ages)
    tree = Tree(
        tuple(SIX_TAXA), parents, random_lengths(parents[None], strict[None], clock, variance, random)[0]
    )
    target = PhyloModel(SIX_TAXA, f"K80{{{odds / (1 - odds)}}}").target
    states = simulate(tree, pruning.Process(target.divisions[0].links, target.table.values), 200, random)

    rows = "\n".join(
        f"{name} {''.join(np.array(list('ACGT'))[own])}" for name, own in zip(SIX_TAXA, states, strict=True)
    )
    (tmp_path / "truth.nex").write_text(
        f"""begin data; dimensions ntax=6 nchar=200; format datatype=dna; matrix\n{rows}\n; end; begin mrbayes;
        lset nst=2; prset statefreqpr=fixed(equal) tratiopr=beta(6,2) nodeagepr=calibrated clockratepr=lognormal(-2,0.5)
        clockvarpr={clock} tk02varpr=exp(10); {PRIORS["uniform with a dated clade"][0]} end;"""
    )
    options = {"runs": 1, "chains": 1, "generations": 32_000, "samplefreq": 800, "threads": 1, "quiet": True}
    result = hyla.sample(PhyloModel(tmp_path / "truth.nex"), seed=seed, **options)._run
    sampled_parents, sampled_ages = result.kept("parents")[0], result.kept("ages")[0]
    pairs = [
        (result.column("clockrate")[0], rate),
        (result.column("kappa")[0], odds / (1 - odds)),
        (result.column("age(x)")[0], ages[time_trees.clades_of(parents[None])[0] == 0b111][0]),
        (result.substitutions(0, slice(result.skipped, None))[:, 3], tree.lengths[3]),
        (sampled_parents[:, 3] == sampled_parents[:, 4], parents[3] == parents[4]),
        *zip(time_trees.ranked(sampled_ages)[:, 5:].T, time_trees.ranked(ages[None])[0, 5:], strict=True),
        *([(result.column(f"{clock}var")[0], variance)] if clock != "strict" else []),
    ]
    return [
        (np.sum(own < truth) + random.random() * (np.sum(own == truth) + 1)) / (len(own) + 1)
        for own, truth in pairs
    ]


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["strict", "igr", "iln", "tk02"])
def test_each_clock_is_calibrated(tmp_path, clock):
    """Simulation-based calibration (Talts et al. 2018): the truth ranks uniformly among the draws."""
    ranks = np.array([_ranks_of_the_truth(tmp_path, seed, clock) for seed in range(500)])
    chances = [stats.chisquare(np.histogram(each, 10, (0, 1))[0]).pvalue for each in ranks.T]
    assert min(chances) > 1e-4


@pytest.mark.parametrize("dates", [lambda number: 2000 + number % 5, lambda number: 2000 + 0.37 * number])
def test_the_coalescent_that_each_move_updates_is_that_of_the_whole_tree(dates):
    sequences = simulated(40, 50)
    model = PhyloModel(sequences, "JC", dates={name: dates(k) for k, name in enumerate(sequences)})
    sampler = model.sampler(generations=20_000, samplefreq=1000, chains=1)
    chain, rung = sampler.new_chain(new_stream(1)), new_rung(sampler)
    column = [each.name for each in sampler.variables].index("popsize")
    for _ in range(20):
        draw = chain.advance(1000, rung, True)
        ages, size = draw["ages"][0], draw["values"][0, column]
        order = np.argsort(ages, kind="stable")
        lineages = np.where(order < 40, 1, -1).cumsum()[:-1]
        pair_time = (lineages * (lineages - 1) / 2) @ np.diff(ages[order])
        assert chain.save()["shared_term"] == pytest.approx(-pair_time / size - 39 * np.log(size), abs=1e-8)
