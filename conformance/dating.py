"""MrBayes beside Hyla on dated trees: parameters, clades and their ages.

MrBayes keeps a branch's rate from 1e-6 to 100 and its length above 1e-8, and does not renormalise its prior.
Hyla has no such limits, so it is compared on those of its draws that keep to them: an exact sample of the
same truncated posterior.
"""

import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import hyla
from benchmarks.tree_runs import DATA, with_ages
from benchmarks.trees import CALIBRATED
from hyla.posterior.diagnostics.convergence import mcse_mean
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees

_DRAWS = 4000
_SETTINGS = "set autoclose=yes nowarnings=yes seed=1 swapseed=1 usebeagle=no;"
_QUIET_RUNS = "nruns=2 nchains=1 printfreq=100000000 diagnfreq=1000000"
_RENAMED = {"lnLike": "LnL", "lnPrior": "LnPr", "pr_fossil_ancestor": "prop_ancfossil"}  # by MrBayes 3.2.8

_SHORT = f"{CALIBRATED} exclude 301-.;"
_FOSSILS = """exclude 61-.; calibrate Pongo=uniform(8,14) Saimiri_sciureus=uniform(20,35) M_mulatta=fixed(2)
    M_sylvanus=uniform(3,9); prset nodeagepr=calibrated clockratepr=lognormal(-5,0.5)
    treeagepr=uniform(60,90);"""


class Case(NamedTuple):
    file: str
    block: str
    generations: int  # of MrBayes
    own_generations: int
    # What is only shown, since MrBayes is known not to sample it as its own prior says: see docs/dating.md.
    unjudged: tuple[str, ...] = ()


_PRIMATES, _TRILOBITES = "data/primates.nex", "wild/nexus/balnibarbinae_tipdating.nex"
ANALYSES = {
    "igr": Case(_PRIMATES, f"{_SHORT} prset clockvarpr=igr;", 1_500_000, 1_000_000),
    "tk02": Case(_PRIMATES, f"{_SHORT} prset clockvarpr=tk02;", 1_500_000, 1_000_000),
    "coalescent": Case(_PRIMATES, "exclude 101-.; prset brlenspr=clock:coalescence;", 800_000, 500_000),
    "dated tips": Case(_PRIMATES, f"{CALIBRATED} {_FOSSILS}", 1_500_000, 1_000_000),
    "skyline": Case(
        _PRIMATES,
        f"{_FOSSILS} prset brlenspr=clock:fossilization sampleprob=0.2 samplestrat=diversity 1: 12, 1: 25;",
        1_500_000,
        1_000_000,
    ),
    "trilobites, strict": Case(_TRILOBITES, "prset clockvarpr=strict;", 2_000_000, 3_000_000, ("clade",)),
    "trilobites, no ancestors": Case(
        _TRILOBITES, "prset samplestrat=fossiltip igrvarpr=uniform(0.0001,0.02);", 2_000_000, 3_000_000
    ),
    "trilobites": Case(_TRILOBITES, "", 2_000_000, 3_000_000, ("",)),
}
# Only if they are asked for, with the path of MrBayes 3.2.8.
NEWER = {
    kind: Case(_PRIMATES, f"{_SHORT} prset clockvarpr={kind};", 1_500_000, 1_000_000)
    for kind in ("iln", "wn")
}


def _within_limits(run: Run) -> Any:
    if "rates" not in run.draws:
        return np.ones(run.kept().shape[:2])
    rates, has_branch = np.asarray(run.kept("rates")), np.asarray(run.kept("lengths")) > 0
    lengths = np.array([run.substitutions(number, slice(run.skipped, None)) for number in range(run.runs)])
    return (~has_branch | ((rates >= 1e-6) & (rates <= 100) & (lengths >= 1e-8))).all(axis=2) * 1.0


def _z(ours: Any, weights: Any, theirs: Any) -> float:
    """Neither error is taken to be under that of independent draws, which keeps rare clades fair."""
    mean = np.average(ours, weights=weights)
    spread = max(theirs.std(), np.sqrt(np.average((ours - mean) ** 2, weights=weights)))
    own, other = (
        np.nan_to_num(mcse_mean(each)) for each in (weights * (ours - mean) / weights.mean(), theirs)
    )
    error = np.hypot(max(own, spread / weights.sum() ** 0.5), max(other, spread / theirs.size**0.5))
    return float((mean - theirs.mean()) / error) if spread > 1e-5 * abs(mean) else 0.0


def _commands(case: Case) -> str:
    """A file's own run is cut off, and its model kept."""
    text = (DATA / case.file).read_text()
    head, has_block, _ = text.partition("[RUN SETTINGS]")
    return f"{head}\n{'' if has_block else 'begin mrbayes;'} {case.block}\n"


def compare(mb: Path, case: Case) -> bool:
    mcmc = f"mcmc ngen={case.generations} samplefreq={case.generations // _DRAWS} {_QUIET_RUNS}"
    with TemporaryDirectory() as folder:
        path, before = Path(folder) / "in.nex", sum(os.times()[2:4])
        path.write_text(f"{_commands(case)} {_SETTINGS} {mcmc}; quit; end;")
        subprocess.run(
            [mb, path.name], cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True
        )
        their_seconds, theirs = sum(os.times()[2:4]) - before, hyla.load(path, burnin=0.25)._run
        path.write_text(f"{_commands(case)} end;")
        started, model = time.process_time(), hyla.PhyloModel(path)
    options = {"generations": case.own_generations, "samplefreq": model.target.tour, "burnin": 0.1}
    fit = hyla.sample(model, seed=1, chains=1, quiet=True, **options)
    seconds, ours, weights = time.process_time() - started, fit.trees, _within_limits(fit._run)
    assert isinstance(ours, DatedTrees)
    within, weights = weights.mean(), np.ones_like(weights) if "" in case.unjudged else weights
    their_trees = with_ages(theirs, youngest=float(np.min(fit._run.kept("ages")[0, 0])))

    names = {_RENAMED.get(name, name): name for name in theirs.columns}
    pairs = {
        name: (fit[name], theirs.column(own)) for name, own in names.items() if name in fit and name != "LnPr"
    }
    for taxa in {split.taxa for sample in (ours, their_trees) for split in sample.split_list(0.05)}:
        pairs[f"clade {','.join(taxa)}"] = ours.contains(taxa) * 1.0, their_trees.contains(taxa) * 1.0
    for taxa in [
        model.taxa,
        *(split.taxa for split in ours.split_list(0.5)),
        *([each] for each in model.taxa),
    ]:
        pairs[f"age {','.join(taxa)}"] = ours.ages(taxa), their_trees.ages(taxa)
    scores = {name: _z(own, weights, other) for name, (own, other) in pairs.items() if own.std() > 1e-9}
    limit = stats.norm.isf(0.001 / len(scores))
    beyond = [name for name in scores if abs(scores[name]) >= limit]
    worst = max(scores, key=lambda name: abs(scores[name]))
    print(
        f"{len(scores):3} figures, {len(beyond)} beyond z = {limit:.1f}, worst {scores[worst]:.1f}; "
        f"{within:.1%} of Hyla's draws are within MrBayes's limits; "
        f"MrBayes {their_seconds:.0f} s, Hyla {seconds:.0f} s",
        flush=True,
    )
    for name in beyond:
        own, other = pairs[name]
        print(f"    {name[:60]:60} Hyla {np.average(own, weights=weights):9.4g}, MrBayes {other.mean():9.4g}")
    return all(name.startswith(case.unjudged) for name in beyond)


def main(mb: Path, chosen: list[str]) -> bool:
    passed = True
    for name in chosen or ANALYSES:
        print(f"{name:25}", end="", flush=True)
        passed &= compare(mb, (ANALYSES | NEWER)[name])
    return passed
