"""MrBayes beside Hyla on the same files: the likelihood of its samples, and whole posteriors."""

import json
import os
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import hyla
from conformance.mrbayes_cases import BLOCKS, UNLINKED, nexus
from hyla.formats.newick import parse_newick
from hyla.posterior.diagnostics.convergence import ess_mean, mcse_mean
from hyla.posterior.trees.sample import TreeSample

SAMPLES = Path(__file__).resolve().parents[1] / "tests" / "phylo" / "mrbayes_samples.json"
_DRAWS = 2000
_UNLINKED = f"{UNLINKED} prset applyto=(all) ratepr=variable;"
_POSITIONS = "partition codons = 3: 1-.\\3, 2-.\\3, 3-.\\3; set partition=codons;"


class Case(NamedTuple):
    alignment: str
    block: str
    generations: int  # of MrBayes


ANALYSES = {
    "partitioned": Case(
        "primates",
        f"{_POSITIONS} lset applyto=(1,2) nst=2 rates=gamma; lset applyto=(3) nst=6; {_UNLINKED}",
        600_000,
    ),
    "mixed data": Case(
        "cynmix",
        f"delete 13-32; exclude 700-.; lset applyto=(all) rates=gamma; lset applyto=(2) nst=2; {_UNLINKED}",
        400_000,
    ),
    "protein": Case("avian_ovomucoids", "delete 13-89; lset rates=gamma; prset aamodelpr=mixed;", 400_000),
    "codon": Case(
        "replicase",
        "delete 7-9; exclude 241-.; lset nucmodel=codon nst=2; prset statefreqpr=fixed(equal);",
        60_000,
    ),
    "doublet": Case(
        "kim",
        """delete 9-27; partition own = 5: stems, loops, 517-1398, 1399-1692, 1693-.; set partition=own;
        exclude 547-1398 1409-1692; lset applyto=(5) coding=all; lset applyto=(1) nucmodel=doublet nst=2;""",
        400_000,
    ),
    "nst=mixed": Case("primates", "exclude 451-.; lset nst=mixed rates=gamma;", 800_000),
    "constrained": Case(
        "primates",
        """exclude 151-.; lset nst=2; constraint a = Homo_sapiens Gorilla;
        constraint b negative = Macaca_fuscata M_mulatta;
        constraint c partial = Pongo Lemur_catta : Hylobates Pan; prset topologypr=constraints(a,b,c);""",
        800_000,
    ),
    "unlinked lengths": Case(
        "primates", f"delete 9-12; exclude 301-.; {_POSITIONS} lset nst=2; unlink brlens=(all);", 800_000
    ),
}


def run_mrbayes(mb: Path, text: str, options: str) -> tuple[list[str], Any, list[list[str]], float]:
    """The names of its columns, their values (run, draw, column), each run's trees, and its CPU seconds."""
    settings = "set autoclose=yes nowarnings=yes seed=1 swapseed=1 precision=12 usebeagle=no;"
    with TemporaryDirectory() as name:
        folder, before = Path(name), sum(os.times()[2:4])
        (folder / "in.nex").write_text(
            nexus(f"{settings} mcmc {options} printfreq=10000000 file=out; quit;", text)
        )
        done = subprocess.run(
            [mb, "in.nex"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        logs = [path.read_text().splitlines()[1:] for path in sorted(folder.glob("out*.p"))]
        if not logs or len(logs[0]) < 3:
            raise RuntimeError(done.stdout[-1500:])
        files = sorted(folder.glob("out*.t"))[: len(logs)]  # of several sets of lengths, the first
        trees = [re.findall(r"\[&U\] *(.*)", path.read_text()) for path in files]
    values = np.array([np.loadtxt(log[1:], ndmin=2) for log in logs])
    header = logs[0][0]
    if "pi(AB)" in header:  # it spells the doublets with A, B, C and D
        header = re.sub(
            r"(?<=pi\()[A-D]{2}(?=\))", lambda pair: pair[0].translate(str.maketrans("BCD", "CGT")), header
        )
    return header.split(), values, trees, sum(os.times()[2:4]) - before


def record_samples(mb: Path) -> None:
    """One late sample of each model, which the tests evaluate again."""
    found = {}
    for name, block in BLOCKS.items():
        names, values, trees, _ = run_mrbayes(mb, nexus(block), "ngen=3000 samplefreq=1500 nruns=1 nchains=1")
        rounded = [float(f"{value:.9g}") for value in values[0, -1, 1:]]
        found[name] = {"tree": trees[0][-1], "values": dict(zip(names[1:], rounded, strict=True))}
    SAMPLES.write_text(
        "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "\n}\n"
    )


def _z(ours: Any, theirs: Any) -> float:
    return float(
        (ours.mean() - theirs.mean()) / np.hypot(*(np.nan_to_num(mcse_mean(each)) for each in (ours, theirs)))
    )


def split_z(ours: Any, theirs: Any) -> float:
    """Fisher's exact test on the effective draws, as a normal score.

    A split that is nearly certain is absent from only a few draws, and there a normal approximation would
    raise many times the false alarms that its level allows.
    """
    sizes = [
        round(min(np.nan_to_num(ess_mean(each.astype(float)), nan=each.size), each.size))
        for each in (ours, theirs)
    ]
    counts = [round(each.mean() * size) for each, size in zip((ours, theirs), sizes, strict=True)]
    own_count = stats.hypergeom(sum(sizes), sum(counts), sizes[0])
    fewer, more = own_count.cdf(counts[0]), own_count.sf(counts[0] - 1)
    return float(np.sign(fewer - more) * stats.norm.isf(min(fewer, more, 0.5)))


def _shortened(name: str) -> str:
    first, *others = name.split(",")
    return f"{first}, {others[0]} and {len(others) - 1} more taxa" if len(name) > 30 and others else name


def compare(mb: Path, data: Path, case: Case) -> bool:
    text = nexus(case.block, (data / f"{case.alignment}.nex").read_text())
    options = (
        f"ngen={case.generations} samplefreq={case.generations // _DRAWS} nruns=2 nchains=1 diagnfreq=100000"
    )
    names, values, trees, their_seconds = run_mrbayes(mb, text, options)
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "in.nex").write_text(text)
        started, model = time.process_time(), hyla.PhyloModel(path)
        fit = hyla.sample(model, seed=1, chains=1, quiet=True)
    seconds, kept, numbers = (
        time.process_time() - started,
        slice(_DRAWS // 4, None),
        [str(k + 1) for k in range(len(model.taxa))],
    )
    parsed = [[parse_newick(tree, numbers) for tree in run[kept]] for run in trees]
    theirs = TreeSample(
        model.taxa,
        *(
            np.array([[getattr(tree, part) for tree in run] for run in parsed])
            for part in ("parents", "lengths")
        ),
    )
    # MrBayes numbers the groupings where Hyla spells them, and leaves constants out of some priors.
    columns = {
        name: values[:, kept, k]
        for k, name in enumerate(names)
        if k and not name.startswith(("gtrsub", "LnPr"))
    }
    scores = {name: _z(fit[name], draws) for name, draws in columns.items() if draws.std()}
    for taxa in {split.taxa for sample in (fit.trees, theirs) for split in sample.split_list(0.02)}:
        scores[",".join(taxa)] = split_z(fit.trees.contains(taxa), theirs.contains(taxa))
    worst, limit = max(scores, key=lambda name: abs(scores[name])), stats.norm.isf(0.001 / len(scores))
    print(f"{len(scores):3} parameters and splits, worst z {scores[worst]:5.1f} of {limit:.1f}", end=" ")
    print(f"({_shortened(worst)});", end=" ")
    print(
        f"MrBayes {their_seconds:.0f} s, Hyla {seconds:.0f} s, converged: {fit.verdict.converged}", flush=True
    )
    return abs(scores[worst]) < limit and fit.verdict.converged


def main(mb: Path, chosen: list[str]) -> bool:
    data, passed = Path(__file__).resolve().parents[2] / "shared" / "phylo" / "data", True
    for name in chosen or ANALYSES:
        print(f"{name:17}", end="", flush=True)
        passed &= compare(mb, data, ANALYSES[name])
    return passed
