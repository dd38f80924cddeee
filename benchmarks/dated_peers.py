"""Dated trees beside BEAST 1 and BEAST 2 on RSV, and beside Delphy on SARS-CoV-2.

All use a strict clock and the coalescent of a constant population. Times are the CPU seconds of the whole
process, on one thread, and a quarter of each run is burn-in.
"""

import argparse
import csv
import datetime
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from string import Template
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.large_trees import ANALYSES, LARGE, LARGER, fill_cache, plain_copy, timed
from benchmarks.tree_runs import cpu_seconds_of
from hyla.core.arrays import Floats
from hyla.posterior.diagnostics.convergence import ess_bulk

_ANALYSES = ANALYSES | LARGER
_QUANTITIES = "LnL", "age(root)", "popsize", "clockrate"
_DRAWS = 2000
_DELPHY_COLUMNS = "likelihood_really_logG", "TreeHeight", "ePopSize", "clockRate"


class Trace(NamedTuple):
    seconds: float
    kept: Floats  # The draws after the burn-in are shaped (quantity, run, draw).

    @property
    def least_ess(self) -> float:
        return float(ess_bulk(self.kept).min())


def _dated_sequences(name: str, folder: Path) -> list[tuple[str, float, str]]:
    alignment, _, dates, *_ = _ANALYSES[name].arguments.split()
    years = {
        row["name"]: float(row["date"]) for row in csv.DictReader((LARGE / dates).read_text().splitlines())
    }
    entries = (each.split() for each in plain_copy(LARGE / alignment, folder).read_text().split(">")[1:])
    return [(taxon, years[taxon], "".join(lines)) for taxon, *lines in entries]


def _trace(seconds: float, log: Path, columns: Sequence[str] = ()) -> Trace:
    header, *rows = (line.split() for line in log.read_text().splitlines() if not line.startswith("#"))
    values = np.array(rows, float).T
    chosen = values[[header.index(name) for name in columns]] if columns else values[1:]
    return Trace(seconds, chosen[:, None, len(rows) // 4 :])


def run_beast(version: int, steps: int, seed: int, folder: Path) -> Trace:
    tips = _dated_sequences("rsv", folder)
    if version == 1:
        taxon, sequence = (
            '<taxon id="{0}"><date value="{1}"/></taxon>',
            '<sequence><taxon idref="{0}"/>{2}</sequence>',
        )
        taxa, program = "".join(taxon.format(*tip) for tip in tips), ["beast-mcmc", "-threads", "0"]
    else:
        sequence = '<sequence taxon="{0}" value="{2}"/>'
        taxa, program = ",".join(f"{name}={year}" for name, year, _ in tips), ["beast2-mcmc", "-threads", "1"]
    template = Template((Path(__file__).parent / "models" / f"rsv_beast{version}.xml").read_text())
    sequences = "".join(sequence.format(*tip) for tip in tips)
    text = template.substitute(taxa=taxa, sequences=sequences, steps=steps, thin=max(steps // _DRAWS, 1))
    (folder / "in.xml").write_text(text)
    seconds = cpu_seconds_of([*program, "-beagle_SSE", "-seed", str(seed), "in.xml"], folder)
    return _trace(seconds, folder / "out.log")


def _day(year: float) -> datetime.date:
    first, next_first = (datetime.date(int(year) + later, 1, 1) for later in (0, 1))
    return first + (next_first - first) * (year % 1)


def run_delphy(program: Path, steps: int, seed: int, folder: Path) -> Trace:
    """Its likelihood is that of a tree with its mutations, since it never sums those out."""
    tips = _dated_sequences("sars", folder)
    (folder / "in.fasta").write_text(
        "".join(f">{name}|{_day(year)}\n{cells}\n" for name, year, cells in tips)
    )
    options = f"""in-fasta=in.fasta threads=1 seed={seed} steps={steps} log-every={max(steps // _DRAWS, 1)}
        fix-pop-growth-rate out-beast-version=2.7.7 out-log-file=out.log"""
    seconds = cpu_seconds_of([str(program.resolve()), *(f"--v0-{each}" for each in options.split())], folder)
    return _trace(seconds, folder / "out.log", _DELPHY_COLUMNS)


def run_hyla(name: str, generations: int | None, seed: int, folder: Path) -> Trace:
    length = ("--generations", str(generations)) if generations else ()
    seconds, fit = timed(_ANALYSES[name], seed, folder / "run", None, *length)
    return Trace(seconds, np.array([fit[each] for each in _QUANTITIES]))


def compare(programs: dict[str, Callable[[int, Path], Trace]], seeds: Sequence[int]) -> None:
    print(f"{'program':8} seed {'CPU s':>6} {'ESS':>5} {'ESS/s':>6}  means of {', '.join(_QUANTITIES)}")
    rates: dict[str, list[float]] = {name: [] for name in programs}
    for seed in seeds:
        for name, run in programs.items():
            with TemporaryDirectory() as folder:
                trace = run(seed, Path(folder))
            rates[name].append(trace.least_ess / trace.seconds)
            means = (f"{mean:.5g}" for mean in trace.kept.mean(axis=(1, 2)))
            figures = f"{trace.seconds:6.1f} {trace.least_ess:5.0f} {rates[name][-1]:6.2f}"
            print(f"{name:8} {seed:4} {figures} ", *means, flush=True)
    print("Geometric means:", "; ".join(f"{name} {geometric_mean(own):.2f}" for name, own in rates.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.dated_peers", description=__doc__)
    parser.add_argument("name", choices=["rsv", "sars"])
    parser.add_argument("--delphy", type=Path, default=Path("delphy"), help="its program, for sars")
    parser.add_argument("--generations", type=int, help="Hyla's; by default it goes on to a good verdict")
    parser.add_argument("--steps", type=int, help="the other program's")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    given = parser.parse_args()
    fill_cache([given.name], None)
    peers: dict[str, Callable[[int, Path], Trace]]
    if given.name == "rsv":
        peers = {f"BEAST {each}": partial(run_beast, each, given.steps or 1_000_000) for each in (1, 2)}
    else:
        peers = {"Delphy": partial(run_delphy, given.delphy, given.steps or 60_000_000)}
    compare({"Hyla": partial(run_hyla, given.name, given.generations), **peers}, given.seeds)
