"""Regression across species: the time of a whole fit over 100 trees, and how a gradient grows with the tree.

The fit is timed by the clock too, so nothing else should be running.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import hyla
from benchmarks.gradients import microseconds
from hyla.core.tree import Tree
from hyla.formats.newick import write_newick
from hyla.formula.phylogeny.brownian import bridged

TERM = "(1 | gr(species, cov = tree))"
MODELS = {
    "Gaussian": (f"y ~ x + {TERM}", "gaussian"),
    "Gaussian, with a slope": ("y ~ x + (1 + x | gr(species, cov = tree))", "gaussian"),
    "Poisson": (f"count ~ x + {TERM}", "poisson"),
    "Bernoulli": (f"present ~ x + {TERM}", "bernoulli"),
}
SLOPE = 0.5


def yule_tree(random: np.random.Generator, species: int) -> Tree:
    """Of depth 1."""
    waiting, parents, ages = list(range(species)), [-1] * species, [0.0] * species
    while len(waiting) > 1:
        ages.append(ages[-1] + random.exponential(1 / len(waiting)))
        for _ in range(2):
            parents[waiting.pop(random.integers(len(waiting)))] = len(parents)
        waiting.append(len(parents))
        parents.append(-1)
    heights = np.array(ages) / ages[-1]
    return Tree(tuple(f"sp{tip}" for tip in range(species)), np.array(parents), heights[parents] - heights)


def traits(random: np.random.Generator, tree: Tree) -> pd.DataFrame:
    """One row for each species. The predictor and the species' effect both evolve along the tree."""
    species = len(tree.taxa)
    x, effect = np.array(bridged(tree, {}, lambda: random.standard_normal(2)))[:species].T
    level = SLOPE * x + effect
    responses = {
        "y": random.normal(level, 0.3),
        "count": random.poisson(np.exp(1 + level)),
        "present": (random.logistic(level - level.mean()) > 0) * 1,
    }
    return pd.DataFrame({"species": tree.taxa, "x": x} | responses)


def _shaken(random: np.random.Generator, tree: Tree) -> Tree:
    """A stand-in for a draw of a posterior: other lengths, and some tips swapped with their aunts."""
    parents, tips = tree.parents.copy(), len(tree.taxa)
    for tip in random.choice(tips, tips // 10, replace=False):
        aunts = np.flatnonzero(parents == parents[parents[tip]])
        if (aunt := aunts[aunts != parents[tip]]).size:
            parents[[tip, aunt[0]]] = parents[[aunt[0], tip]]
    return Tree(tree.taxa, parents, tree.lengths * random.lognormal(0, 0.3, len(parents)))


def whole_fits() -> None:
    random = np.random.default_rng(1)
    tree = yule_tree(random, 200)
    print("hyla fit on 200 species and 100 trees, on two threads, from its start to the written report")
    print(f"{'model':24} {'clock s':>8} {'CPU s':>6}  trusted")
    with TemporaryDirectory() as folder:
        traits(random, tree).to_csv(Path(folder, "traits.csv"), index=False)
        lines = (write_newick(_shaken(random, tree)) for _ in range(100))
        Path(folder, "trees.nwk").write_text("\n".join(lines))
        for name, (formula, family) in MODELS.items():
            command = [sys.executable, "-m", "hyla", "fit", formula, "traits.csv", "--family", family]
            command += ["--trees", "trees.nwk", "--burnin", "0", "--threads", "2", "--seed", "1"]
            started, before = time.monotonic(), sum(os.times()[2:4])
            said = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
            clock, cpu = time.monotonic() - started, sum(os.times()[2:4]) - before
            print(f"{name:24} {clock:8.1f} {cpu:6.1f}  {b'You can trust' in said}", flush=True)


def gradients() -> None:
    random, sizes = np.random.default_rng(1), (50, 200, 1000, 5000)
    print("One gradient, in nanoseconds of CPU time for each species")
    print(f"{'model':24}", *(f"{size:7,}" for size in sizes))
    cases = [(tree, traits(random, tree)) for tree in (yule_tree(random, size) for size in sizes)]
    for name, (formula, family) in MODELS.items():
        models = [hyla.FormulaModel(formula, table, family, trees=tree) for tree, table in cases]
        targets, calls = [model.target_for(False, False) for model in models], []
        for target in targets:
            density, position = (
                target.density("sampling", gradient=True),
                random.uniform(-0.5, 0.5, target.dimension),
            )
            calls.append((density.address, density.context, position, 0 * position, density.new_workspace()))
        times = zip(microseconds(*calls), sizes, strict=True)
        print(f"{name:24}", *(f"{1000 * each / size:7.0f}" for each, size in times), flush=True)


def main() -> None:
    gradients()
    whole_fits()
    print()
