"""One analysis by MrBayes or by Hyla, each in a process of its own and with its default sampler.

Times are the CPU seconds of the whole process, start-up and burn-in included.
"""

import logging
import multiprocessing
import os
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import hyla
from hyla.posterior.diagnostics.convergence import ess_bulk
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees

DATA = Path(__file__).resolve().parents[2] / "shared" / "phylo"

FASTEST_BACK_END = "usebeagle=yes beagledevice=cpu beagleprecision=double beaglescaling=dynamic beaglesse=yes"
_DRAWS = 5000


class Analysis(NamedTuple):
    alignment: str
    model: str
    generations: int  # of MrBayes

    @property
    def mcmc(self) -> str:
        return (
            f"mcmc ngen={self.generations} samplefreq={self.generations // _DRAWS} "
            f"printfreq={self.generations}"
        )

    def write(self, folder: str, commands: str) -> Path:
        path, data = Path(folder) / "analysis.nex", (DATA / "data" / f"{self.alignment}.nex").read_text()
        path.write_text(f"{data}\nbegin mrbayes;\n{self.model}\n{commands}\nend;\n")
        return path


def with_ages(run: Run, rate: float = 1.0, youngest: float = 0.0) -> DatedTrees:
    """MrBayes's trees, whose lengths are in substitutions. `rate` is the clock's if it is fixed."""
    trees = run.trees
    assert trees
    rates = run.column("clockrate")[..., None] if "clockrate" in run.columns else rate
    ages = np.array([trees._heights_in(number, slice(None)) for number in range(run.runs)]) / rates + youngest
    draws = {"parents": run.kept("parents"), "lengths": run.kept("lengths") / rates, "ages": ages}
    return DatedTrees(run.taxa, draws, {"present": None, "clocks": []})


class Result(NamedTuple):
    seconds: float
    # The least bulk ESS: over the tree length and the substitution parameters; on a dated tree, over the
    # clock's parameters and the ages of the root and of the clades of the consensus.
    ess: float
    splits: dict[frozenset[str], float]

    @classmethod
    def of(cls, fit: hyla.Fit, seconds: float) -> "Result":
        columns = [fit[name] for name in fit if name not in ("LnL", "LnPr", "Gen")]
        if fit.trees.is_rooted:
            trees = fit.trees if isinstance(fit.trees, DatedTrees) else with_ages(fit._run)
            columns = [fit[name] for name in fit if name in ("TH", "TL", "clockrate") or name.endswith("var")]
            columns += [trees.ages(), *(trees.ages(split.taxa) for split in trees.split_list(0.5))]
        splits = {frozenset(split.taxa): split.probability for split in fit.trees.split_list()}
        return cls(seconds, float(np.nanmin(ess_bulk(np.array(columns)))), splits)


def _sample(path: Path, seed: int, generations: int | None) -> Result:
    logging.getLogger("hyla").setLevel(logging.ERROR)
    fit = hyla.sample(hyla.PhyloModel(path), seed=seed, generations=generations, threads=1, quiet=True)
    return Result.of(fit, time.process_time())


def run_hyla(
    analysis: Analysis, seed: int, generations: int | None = None, same_file: bool = False
) -> Result:
    """With no length, and not on MrBayes's own file, it goes on until its verdict is good."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        path = analysis.write(folder, f"{analysis.mcmc};" * same_file)
        return pool.submit(_sample, path, seed, generations).result()


def cpu_seconds_of(command: Sequence[str], folder: str | Path) -> float:
    before, quiet = sum(os.times()[2:4]), subprocess.DEVNULL
    subprocess.run(command, cwd=folder, check=True, timeout=3600, stdin=quiet, stdout=quiet, stderr=quiet)
    return sum(os.times()[2:4]) - before


def run_mrbayes(analysis: Analysis, seed: int) -> Result:
    settings = f"set autoclose=yes nowarnings=yes seed={seed} swapseed={seed} {FASTEST_BACK_END};"
    with TemporaryDirectory() as folder:
        path = analysis.write(folder, f"{settings} {analysis.mcmc}; quit;")
        seconds = cpu_seconds_of(["mb", path.name], folder)
        return Result.of(hyla.load(path, burnin=0.25), seconds)
