"""CPU time from `hyla phylo` to a good verdict on analyses of published size, beside another checkout."""

import argparse
import json
import lzma
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import hyla
from benchmarks.tree_runs import DATA
from hyla.posterior.verdict.mixing import MIN_ESS

LARGE = DATA / "large"


class Analysis(NamedTuple):
    arguments: str
    # The other checkout would take over half an hour, so its time is projected from this many generations.
    trial: int = 0


ANALYSES = {
    "rsv": Analysis("rsv.fasta --dates rsv_dates.csv --model HKY+G"),
    "zika": Analysis("zika.fasta --dates zika.metadata.csv"),
    "lizards": Analysis("../data/sceloporus.nex --model HKY+G"),
    "mammals": Analysis("mammals.fasta --partitions mammals.partitions"),
    "influenza": Analysis("h3n2_na_200.fasta --dates h3n2_na_200.metadata.csv"),
    "protein": Analysis("protein140.phy", trial=220_000),
}
LARGER = {
    "influenza500": Analysis("h3n2_na_500.fasta --dates h3n2_na_500.metadata.csv"),
    "sars": Analysis("sars756.fasta.xz --dates sars756_dates.csv --model HKY"),
}


class Timing(NamedTuple):
    seconds: float
    fit: hyla.Fit


def plain_copy(path: Path, folder: Path) -> Path:
    """The alignment, unpacked and without any MrBayes block, which would set the length of the run."""
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    copy = folder / path.name.removesuffix(".xz")
    copy.write_bytes(re.split(rb"(?i)begin mrbayes", content)[0])
    return copy


def timed(analysis: Analysis, seed: int, out: Path, source: Path | None, *more: str) -> Timing:
    """A run that is already in `out` is not made again."""
    record = out.with_suffix(".json")
    if not record.exists():
        alignment, *options = analysis.arguments.split()
        alignment = str(plain_copy(LARGE / alignment, out.parent))
        options += ["--seed", str(seed), "--threads", "1", "--quiet", "--out", str(out), *more]
        environment = os.environ | ({"PYTHONPATH": str(source.resolve() / "src")} if source else {})
        command, before = [sys.executable, "-m", "hyla", "phylo", alignment, *options], sum(os.times()[2:4])
        subprocess.run(command, cwd=LARGE, env=environment, stdout=subprocess.DEVNULL, check=False)
        record.write_text(json.dumps(sum(os.times()[2:4]) - before))
    return Timing(json.loads(record.read_text()), hyla.load(out))


def fill_cache(names: list[str], source: Path | None) -> None:
    """Compile every kernel. Some are first needed for a plan, which a run must last long enough to make."""
    for name, generations in {**dict.fromkeys(names, 20), "rsv": 60_000, "lizards": 60_000}.items():
        with TemporaryDirectory() as scratch:
            timed(
                (ANALYSES | LARGER)[name], 1, Path(scratch) / "run", source, "--generations", str(generations)
            )


def _seconds_before(name: str, seed: int, folder: Path, source: Path) -> Timing:
    analysis, out = ANALYSES[name], folder / f"{name}-before-{seed}"
    if not analysis.trial:
        return timed(analysis, seed, out, source)
    seconds, fit = timed(analysis, seed, out, source, "--generations", str(analysis.trial))
    return Timing(seconds * MIN_ESS / (fit.trees.ess or MIN_ESS), fit)


def largest_gap(first: hyla.Fit, second: hyla.Fit) -> tuple[float, float]:
    """The largest difference in the probability of a split, as it is and in Monte Carlo errors."""
    one, other = ({each.taxa: each for each in fit.trees.split_list(0.001)} for fit in (first, second))
    gaps = [(0.0, 1.0)]
    for taxa in one | other:
        found = [own[taxa] for own in (one, other) if taxa in own]
        shares = [own[taxa].probability if taxa in own else 0.0 for own in (one, other)]
        if max(shares) > 0.05 and min(shares) < 0.95:
            gaps.append((abs(shares[0] - shares[1]), np.hypot(found[0].mcse, found[-1].mcse)))
    return max(gap for gap, _ in gaps), max(gap / error for gap, error in gaps)


def main(names: list[str], seeds: list[int], folder: Path, source: Path | None, only_before: bool) -> None:
    if not only_before:
        fill_cache(names, None)
    if source:
        fill_cache(names, source)
    ratios = []
    for name in names:
        befores = [
            _seconds_before(name, seed, folder, source) for seed in seeds if source and name in ANALYSES
        ]
        if only_before:
            continue
        afters = [timed((ANALYSES | LARGER)[name], seed, folder / f"{name}-{seed}", None) for seed in seeds]
        texts = [
            f"{seconds:.1f} s{'' if fit.verdict.converged else ' (not trusted)'}" for seconds, fit in afters
        ]
        print(f"{name:13} now    ", ", ".join(texts), flush=True)
        if befores:
            how = " (projected from its ESS)" if ANALYSES[name].trial else ""
            print(f"{'':13} before ", ", ".join(f"{each.seconds:.0f} s" for each in befores) + how)
            ratios.append(geometric_mean(a.seconds / b.seconds for a, b in zip(befores, afters, strict=True)))
            gaps = np.max([largest_gap(a.fit, b.fit) for a, b in zip(befores, afters, strict=True)], axis=0)
            print(f"{'':13} ratio   {ratios[-1]:.1f}; largest split gap {gaps[0]:.3f}, or {gaps[1]:.1f} MCSE")
    if ratios:
        print(f"Geometric mean: {geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.large_trees", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(ANALYSES | LARGER)}")
    parser.add_argument("--before", type=Path, help="another checkout of Hyla, to time beside this one")
    parser.add_argument("--only-before", action="store_true", help="make only that checkout's runs")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--keep", type=Path, help="a folder for the runs, where a later call finds them")
    given = parser.parse_args()
    with TemporaryDirectory() as spare:
        place = (given.keep or Path(spare)).resolve()
        place.mkdir(exist_ok=True)
        main(given.names or list(ANALYSES), given.seeds, place, given.before, given.only_before)
