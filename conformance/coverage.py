"""From sequences to traits: how often a slope's 90% interval holds the truth, by the trees that are used."""

import numpy as np

import hyla
from benchmarks.species import SLOPE, TERM, traits, yule_tree
from hyla.core.tree import Tree
from hyla.phylo.checks import adequacy
from hyla.phylo.likelihood import pruning

SPECIES, SITES, DEPTH = 30, 150, 0.1
_LEVEL = 0.9
_POOLED = "100 trees of the posterior"


def _alignment(random: np.random.Generator, ingroup: Tree) -> dict[str, str]:
    """With an outgroup that split off half as long again before."""
    tips, nodes = len(ingroup.taxa), len(ingroup.parents)
    above = np.where(ingroup.parents < 0, nodes, ingroup.parents) + 1
    parents = np.array([*above[:tips], nodes + 1, *above[tips:], -1])
    lengths = DEPTH * np.array([*ingroup.lengths[:tips], 1.5, *ingroup.lengths[tips:-1], 0.5, 0])
    tree, target = (
        Tree((*ingroup.taxa, "outgroup"), parents, lengths),
        hyla.PhyloModel({"a": "A"}, "JC69").target,
    )
    states = adequacy.simulate(
        tree, pruning.Process(target.divisions[0].links, target.table.values), SITES, random
    )
    return {
        name: "".join("ACGT"[state] for state in row) for name, row in zip(tree.taxa, states, strict=True)
    }


def replicate(seed: int, number: int) -> dict[str, tuple[float, ...]]:
    """For each way: whether it covers, its interval's width, its squared error and whether it converged."""
    random = np.random.default_rng([seed, number])
    truth, options = yule_tree(random, SPECIES), {"seed": int(random.integers(2**31)), "quiet": True}
    sample = hyla.sample(hyla.PhyloModel(_alignment(random, truth), "JC69"), chains=1, **options)
    table, found = traits(random, truth), {}
    ways = {
        "the true tree": (TERM, {"trees": truth}),
        _POOLED: (TERM, {"trees": sample, "outgroup": "outgroup"}),
        "the consensus alone": (TERM, {"trees": sample.trees.consensus(), "outgroup": "outgroup"}),
        "no tree": ("1", {}),
    }
    for way, (term, trees) in ways.items():
        fit = hyla.sample(hyla.FormulaModel(f"y ~ x + {term}", table, **trees), **options)
        lower, upper = np.quantile(fit["b_x"], [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
        error = fit["b_x"].mean() - SLOPE
        found[way] = lower < SLOPE < upper, upper - lower, error**2, fit.verdict.converged
    return found


def main(replicates: int, seed: int) -> bool:
    results = [replicate(seed, number) for number in range(replicates)]
    means = {way: np.mean([each[way] for each in results], axis=0) for way in results[0]}
    error = np.sqrt(_LEVEL * (1 - _LEVEL) / replicates)
    print(f"{replicates} simulations; the binomial standard error at {_LEVEL:.0%} is {error:.1%}")
    print(f"{'':28} {'coverage':>8} {'width':>6} {'RMSE':>6} {'trusted':>8}")
    for way, (covered, width, square, trusted) in means.items():
        print(f"{way:28} {covered:8.1%} {width:6.2f} {square**0.5:6.3f} {trusted:8.1%}")
    return bool(means[_POOLED][0] >= _LEVEL - 2 * error)
