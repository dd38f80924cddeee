"""With no likelihood, the dated sampler gives back each tree prior and each clock."""

from functools import cache
from random import Random

import numpy as np
import pytest
from phylo import time_trees
from phylo.checks import LEVELS, Z_LIMIT, assert_follows, draws_at_heat_zero, six_taxon_file, z_scores
from scipy import stats

from hyla.phylo.model import PhyloModel

CLOCKS = {
    "strict": "",
    "igr": "prset clockvarpr=igr igrvarpr=uniform(0.02,0.3);",
    "iln": "prset clockvarpr=iln ilnvarpr=uniform(0.1,1);",
    "tk02": "prset clockvarpr=tk02 tk02varpr=uniform(0.02,0.2);",
}
TIPS = [0, 0, 0.2, 0.5, 0.5, 0.9]
DATED_TIPS = "calibrate c=fixed(0.2) d=fixed(0.5) e=fixed(0.5) f=fixed(0.9);"
FOSSILS = "delete f; calibrate d=uniform(0,1.5) e=uniform(0,1.5); prset treeagepr=fixed(1.5);"
FIXED_RATES = "speciationpr=fixed(0.6) extinctionpr=fixed(0.5)"  # births at 1.2 and deaths at 0.6


def _with_dated_clade(random):
    while (clade_age := random.uniform(0.3, 1.6)) > (root := random.uniform(1, 2)):
        pass
    return time_trees.uniform([0, 0, 0.2, 0, 0, random.uniform(0.1, 0.9)], root, random, (0, 1, 2), clade_age)


def _constrained(random):
    """a and b are no pair; and c, d and e are a clade, but for a and b."""
    while True:
        tree = time_trees.uniform([0] * 6, random.expovariate(1), random)
        clades = [1 << tip for tip in range(6)] + [0] * 6
        for node, parent in enumerate(tree[0]):
            clades[parent] |= clades[node]
        if 0b11 not in clades and any(clade >> 2 == 0b0111 for clade in clades):
            return tree


# Each has its MrBayes commands, and a direct simulation.
PRIORS = {
    "uniform": (
        "prset brlenspr=clock:uniform treeagepr=uniform(1,3);",
        lambda random: time_trees.uniform([0] * 6, random.uniform(1, 3), random),
    ),
    "uniform with dated tips": (
        f"{DATED_TIPS} prset brlenspr=clock:uniform treeagepr=offsetexp(0.9,1.6);",
        lambda random: time_trees.uniform(TIPS, 0.9 + random.expovariate(1 / 0.7), random),
    ),
    "uniform with a dated clade": (
        """constraint x = a b c; calibrate x=uniform(0.3,1.6) c=fixed(0.2) f=uniform(0.1,0.9) root=uniform(1,2);
        prset brlenspr=clock:uniform topologypr=constraints(x);""",
        _with_dated_clade,
    ),
    "uniform with negative and partial constraints": (
        """constraint x negative = a b; constraint y partial = c d e : f;
        prset brlenspr=clock:uniform topologypr=constraints(x,y);""",
        _constrained,
    ),
    "coalescent": (
        f"{DATED_TIPS} prset brlenspr=clock:coalescence popsizepr=gamma(6,20);",
        lambda random: time_trees.coalescent(TIPS, 2 * random.gammavariate(6, 1 / 20), random),
    ),
    "birth-death": (
        f"delete f; prset brlenspr=clock:birthdeath {FIXED_RATES} sampleprob=0.6 treeagepr=fixed(2);",
        lambda random: time_trees.birth_death(2, lambda age: (1.2, 0.6, 0), 5, 0, random, sampled=0.6),
    ),
    "diversified birth-death": (
        f"""delete f; prset brlenspr=clock:birthdeath {FIXED_RATES} treeagepr=fixed(2)
        samplestrat=diversity sampleprob=0.625;""",
        lambda random: time_trees.birth_death(2, lambda age: (1.2, 0.6, 0), 8, 0, random, most_diverse=5),
    ),
    "fossilized": (
        f"{FOSSILS} prset brlenspr=clock:fossilization {FIXED_RATES} fossilizationpr=fixed(0.4) sampleprob=0.7;",
        lambda random: time_trees.birth_death(1.5, lambda age: (1.2, 0.6, 0.4), 3, 2, random, sampled=0.7),
    ),
    "fossils at tips": (
        f"{FOSSILS} prset brlenspr=clock:fossilization {FIXED_RATES} fossilizationpr=fixed(0.6) samplestrat=fossiltip;",
        lambda random: time_trees.birth_death(1.5, lambda age: (1.2, 0.24, 0.36), 3, 2, random, removes=True),
    ),
}


def prior_draws(tmp_path, block, generations=600_000, **options):
    file = six_taxon_file(tmp_path, f"prset nodeagepr=calibrated statefreqpr=fixed(equal); {block}")
    model = PhyloModel(file, **options)
    sampler = model.sampler(generations=generations, samplefreq=50, chains=1, burnin=0.02)
    draws = draws_at_heat_zero(sampler)[0]
    return draws | {each.name: own for each, own in zip(sampler.variables, draws["values"].T, strict=True)}


@cache
def simulated(simulate, count):
    random = Random(1)
    parents, ages = map(np.array, zip(*(simulate(random) for _ in range(count)), strict=True))
    levels = np.quantile(time_trees.ranked(ages), LEVELS, axis=0) - 1e-9
    return levels, time_trees.features(parents, ages, levels)


def errors_of_trees(draws, simulate, simulations=4000):
    """Two-sample z scores. What no simulation shows, no draw may show often."""
    levels, direct = simulated(simulate, simulations)
    sampled = time_trees.features(draws["parents"], draws["ages"], levels)
    assert sampled[:, ~direct.any(axis=0)].mean(axis=0).max() < 0.002
    is_used = (direct.sum(axis=0) >= 30) & ((~direct).sum(axis=0) >= 30)
    batches = sampled[: len(sampled) // 100 * 100, is_used].reshape(100, -1, is_used.sum()).mean(axis=1)
    variance = batches.var(axis=0, ddof=1) / 100 + direct[:, is_used].var(axis=0) / len(direct)
    return (batches.mean(axis=0) - direct[:, is_used].mean(axis=0)) / np.sqrt(variance)


def _lognormal_rank(value, mean, variance):
    spread = np.log1p(variance / mean**2)
    return stats.norm.cdf(np.log(value / mean), -spread / 2, np.sqrt(spread))


def ranks_of_rates(draws, clock):
    """Under the clock's own definition: uniform at each node, and NaN where there is no branch."""
    rates, variance, parents = draws["rates"], draws[f"{clock}var"][:, None], draws["parents"]
    lengths = np.where(draws["lengths"] > 0, draws["lengths"], np.nan) * draws["clockrate"][:, None]
    if clock == "iln":
        return _lognormal_rank(rates, 1, variance) + 0 * lengths
    if clock == "igr":  # on a very short branch a rate underflows
        shapes = np.where(lengths > 0.02 * variance, lengths / variance, np.nan)
        return stats.gamma.cdf(rates * shapes, shapes)
    at_nodes = np.ones_like(rates)
    for _ in range(parents.shape[1]):
        at_nodes = np.where(parents < 0, 1, 2 * rates - np.take_along_axis(at_nodes, parents, 1))
    return _lognormal_rank(
        at_nodes.clip(1e-12), np.take_along_axis(at_nodes, parents, 1).clip(1e-12), variance * lengths
    )


def check_prior(tmp_path, name, clock, generations=600_000, simulations=4000):
    block = f"{PRIORS[name][0]} {CLOCKS[clock]} prset clockratepr=lognormal(-1,0.3);"
    draws = prior_draws(tmp_path, block, generations)
    assert np.abs(errors_of_trees(draws, PRIORS[name][1], simulations)).max() < Z_LIMIT
    assert_follows(draws["clockrate"], stats.lognorm(0.3, scale=np.exp(-1)))
    if clock != "strict":
        lower, upper = map(float, CLOCKS[clock].partition("(")[2].rstrip(");").split(","))
        assert_follows(draws[f"{clock}var"], stats.uniform(lower, upper - lower))
        for ranks in ranks_of_rates(draws, clock).T:
            if not np.isnan(ranks).all():
                assert_follows(ranks[~np.isnan(ranks)], stats.uniform())


# The uniform prior is tested under the relaxed clocks below, and with constraints among the moves in regions.
@pytest.mark.parametrize("name", [each for each in PRIORS if each != "uniform" and "partial" not in each])
def test_each_tree_prior_matches_a_direct_simulation(tmp_path, name):
    check_prior(tmp_path, name, "strict")


@pytest.mark.parametrize("clock", ["igr", "iln", "tk02"])
@pytest.mark.parametrize("name", ["uniform", pytest.param("fossilized", marks=pytest.mark.slow)])
def test_a_relaxed_clock_has_its_rates_and_leaves_the_tree_alone(tmp_path, name, clock):
    check_prior(tmp_path, name, clock)


@pytest.mark.parametrize(("name", "clock", "sites"), [("coalescent", "iln", 5), ("uniform", "strict", 30)])
def test_the_prior_holds_when_clusters_and_sprs_make_most_changes(tmp_path, name, clock, sites):
    block = f"prset nodeagepr=calibrated statefreqpr=fixed(equal); {PRIORS[name][0]} {CLOCKS[clock]}"
    sampler = PhyloModel(six_taxon_file(tmp_path, block)).sampler(
        generations=220_000, samplefreq=22, chains=1
    )
    draws, accepted = draws_at_heat_zero(sampler, sites=sites, clusters=80, nni=0, spr=1)
    assert accepted["cluster of ages"] > accepted["age"] / 2
    assert np.abs(errors_of_trees(draws, PRIORS[name][1])).max() < Z_LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("name", PRIORS)
def test_every_prior_under_every_clock(tmp_path, name, clock):
    check_prior(tmp_path, name, clock, 3_000_000, 8000)


@pytest.mark.parametrize("sampling", ["random", "diversity"])
def test_birth_death_gives_back_the_priors_of_the_root_and_of_its_rates(tmp_path, sampling):
    draws = prior_draws(
        tmp_path,
        f"""prset brlenspr=clock:birthdeath samplestrat={sampling} sampleprob=0.3 treeagepr=uniform(10,50)
        speciationpr=exp(10) extinctionpr=beta(2,3) clockratepr=normal(0.01,0.02);""",
    )
    assert_follows(draws["age(root)"], stats.uniform(10, 40))
    assert_follows(draws["net_speciation"], stats.expon(scale=0.1))
    assert_follows(draws["relative_extinction"], stats.beta(2, 3))
    assert_follows(draws["clockrate"], stats.truncnorm(-0.5, np.inf, 0.01, 0.02))


def _by_moments(family, mean, sd, offset=0):
    excess = mean - offset
    spread = np.log1p((sd / excess) ** 2)
    if family == "gamma":
        found = stats.gamma((excess / sd) ** 2, offset, sd**2 / excess)
    else:
        found = stats.lognorm(np.sqrt(spread), offset, excess * np.exp(-spread / 2))
    assert (found.mean(), found.std()) == pytest.approx((mean, sd))
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("offsetexp(30,45)", stats.expon(30, 15)),
        ("truncatednormal(30,35,10)", stats.truncnorm(-0.5, np.inf, 35, 10)),
        ("lognormal(40,12)", _by_moments("lognormal", 40, 12)),
        ("offsetlognormal(30,40,12)", _by_moments("lognormal", 40, 12, 30)),
        ("gamma(40,12)", _by_moments("gamma", 40, 12)),
        ("offsetgamma(30,40,6)", _by_moments("gamma", 40, 6, 30)),
    ],
)
def test_each_kind_of_calibration_is_the_distribution_that_it_names(tmp_path, text, expected):
    block = f"""constraint x = a b c; calibrate x={text} root=fixed(2000);
    prset brlenspr=clock:uniform topologypr=constraints(x) clockratepr=fixed(0.001);"""
    assert_follows(prior_draws(tmp_path, block, 600_000)["age(x)"], expected)


def test_a_fixed_topology_keeps_its_ranked_histories_equally_likely(tmp_path):
    """Of the clades (a,b) and (c,(d,(e,f))), the first is the older in one of their four interleavings."""
    trees = "begin trees; tree given = ((a,b),(c,(d,(e,f)))); end;"
    model = PhyloModel(
        six_taxon_file(tmp_path, "prset brlenspr=clock:uniform topologypr=fixed(given);", trees)
    )
    draws = draws_at_heat_zero(model.sampler(generations=400_000, samplefreq=20, chains=1))[0]
    clades = time_trees.clades_of(draws["parents"])
    pair, four = (draws["ages"][clades == clade] for clade in (0b11, 0b111100))
    assert len(pair) == len(four) == len(clades)
    assert abs(z_scores(pair > four, 1 / 4)) < Z_LIMIT
