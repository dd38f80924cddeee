"""Hyla's tree sampler beside MrBayes, each with its default sampler settings, per second of CPU time.

    python -m benchmarks.trees [--seeds 3] [--golden]

Times are those of the whole process, start-up and burn-in included. Hyla's kernels are compiled beforehand.
"""

import argparse
import csv
import multiprocessing
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

from hyla.formats.newick import parse_newick
from hyla.phylo.model import PhyloModel
from hyla.posterior.diagnostics import ess_bulk
from hyla.posterior.trees import TreeSample
from hyla.runner.job import run

DATA = Path(__file__).resolve().parents[2] / "shared" / "phylo"

GTR_I_G = "lset nst=6 rates=invgamma;"
GOLDEN_JC = "lset nst=1 rates=equal; prset statefreqpr=fixed(equal) brlenspr=unconstrained:exp(10);"
FASTEST_BACK_END = "usebeagle=yes beagledevice=cpu beagleprecision=double beaglescaling=dynamic beaglesse=yes"
MRBAYES_SAMPLES = 5000


@dataclass
class Result:
    seconds: float
    parameters: dict[str, np.ndarray]  # each (run, draw), after burn-in
    trees: TreeSample

    def least_ess(self) -> tuple[float, str]:
        return min((float(ess_bulk(draws)), name) for name, draws in self.parameters.items())


def split_rmsd(trees: TreeSample, golden: dict[frozenset[str], float]) -> float:
    """Over the splits with a probability of 0.01 or more in either."""
    found = {frozenset(split.taxa): split.probability for split in trees.split_list()}
    pairs = np.array([(found.get(split, 0), golden.get(split, 0)) for split in found | golden])
    return float(np.sqrt(np.mean(np.diff(pairs[pairs.max(axis=1) >= 0.01]) ** 2)))


def golden_splits_of(name: str) -> dict[frozenset[str], float]:
    rows = csv.DictReader((DATA / "golden" / f"{name}.splits.tsv").read_text().splitlines(), delimiter="\t")
    return {frozenset(row["split"].split(",")): float(row["probability"]) for row in rows}


def write_analysis(folder: str, alignment: str, commands: str) -> Path:
    path = Path(folder) / "analysis.nex"
    path.write_text(
        (DATA / "data" / f"{alignment}.nex").read_text() + f"\nbegin mrbayes;\n{commands}\nend;\n"
    )
    return path


def _sample(path: Path, seed: int, generations: int | None) -> Result:
    result = run(PhyloModel(path).sampler(generations=generations), seed, threads=1)
    names = [variable.name for variable in result.variables if variable.role == "parameter"]
    parameters, trees = {name: result.column(name) for name in names}, result.trees
    return Result(time.process_time(), parameters, trees)


def run_hyla(alignment: str, model: str, seed: int, generations: int | None = None) -> Result:
    """In a new process. With no length, it goes on until its own verdict is good."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_sample, write_analysis(folder, alignment, model), seed, generations).result()


def run_mrbayes(alignment: str, model: str, seed: int, generations: int) -> Result:
    commands = f"""set autoclose=yes nowarnings=yes seed={seed} swapseed={seed} {FASTEST_BACK_END};
        {model}
        mcmc ngen={generations} samplefreq={generations // MRBAYES_SAMPLES} printfreq={generations} file=out;
        quit;"""
    with TemporaryDirectory() as folder:
        path, before = write_analysis(folder, alignment, commands), os.times()
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        subprocess.run(["mb", path.name], cwd=folder, check=True, timeout=3600, **quiet)
        after = os.times()
        logs, tree_files = (
            [Path(folder, f"out.run{run}.{kind}").read_text() for run in (1, 2)] for kind in "pt"
        )

    kept = slice((MRBAYES_SAMPLES + 1) // 4, None)
    names = logs[0].splitlines()[1].split("\t")
    values = np.array([np.loadtxt(log.splitlines()[2:])[kept] for log in logs])
    taxa = PhyloModel(DATA / "data" / f"{alignment}.nex").taxa
    numbers = [str(number + 1) for number in range(len(taxa))]
    trees = [
        [parse_newick(tree, numbers) for tree in re.findall(r"\[&U\](.*)", text)[kept]] for text in tree_files
    ]
    parents, lengths = (
        np.array([[getattr(tree, part) for tree in run] for run in trees]) for part in ("parents", "lengths")
    )
    return Result(
        after.children_user + after.children_system - before.children_user - before.children_system,
        {
            name: values[..., column]
            for column, name in enumerate(names)
            if name not in ("Gen", "LnL", "LnPr")
        },
        TreeSample(taxa, parents, lengths),
    )


def primates(seeds: int, generations: int = 500_000) -> None:
    print("Primates, GTR+I+G: least bulk ESS over the tree length and the substitution parameters")
    print(f"{'program':8} {'seed':>4} {'CPU s':>7} {'ESS':>6} {'ESS/s':>7}  slowest")
    rates: dict[str, list[float]] = {"MrBayes": [], "Hyla": []}
    for seed in range(1, seeds + 1):
        results = run_mrbayes("primates", GTR_I_G, seed, generations), run_hyla("primates", GTR_I_G, seed)
        for program, result in zip(rates, results, strict=True):
            ess, name = result.least_ess()
            rates[program].append(ess / result.seconds)
            print(
                f"{program:8} {seed:4} {result.seconds:7.1f} {ess:6.0f} {rates[program][-1]:7.1f}  {name}",
                flush=True,
            )
    ratio = geometric_mean(rates["Hyla"]) / geometric_mean(rates["MrBayes"])
    print(f"Hyla gives {ratio:.0f} times MrBayes's least ESS per CPU second (geometric means).\n")


def golden_splits(seeds: int, generations: int = 150_000) -> None:
    print("DS1 to DS4, JC: RMSD of split probabilities from very long runs; geometric means, then each seed")
    print(f"{'data':5} {'program':8} {'CPU s':>7} {'RMSD':>7}")
    for name in ("DS1", "DS2", "DS3", "DS4"):
        golden = golden_splits_of(name)
        for program, sample, length in (("MrBayes", run_mrbayes, generations), ("Hyla", run_hyla, None)):
            results = [sample(name, GOLDEN_JC, seed, length) for seed in range(1, seeds + 1)]
            seconds = geometric_mean(result.seconds for result in results)
            errors = [split_rmsd(result.trees, golden) for result in results]
            each = " ".join(f"{error:.3f}" for error in errors)
            print(f"{name:5} {program:8} {seconds:7.1f} {geometric_mean(errors):7.4f}  {each}", flush=True)
    print()


def main(seeds: int = 3, golden: bool = False) -> None:
    if not shutil.which("mb") or not DATA.is_dir():
        raise SystemExit(f"The tree benchmark needs MrBayes on the PATH as 'mb', and the data in {DATA}.")
    run_hyla("primates", GTR_I_G, seed=1, generations=100)  # fills the cache of compiled kernels
    primates(seeds)
    if golden:
        golden_splits(seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--golden", action="store_true", help="also compare split probabilities on DS1 to DS4"
    )
    main(**vars(parser.parse_args()))
