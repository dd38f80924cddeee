"""How tree runs scale: with cores, with the size of the alignment, and with the length of the run.

    python -m benchmarks.scaling [cores] [size] [taxa] [length]

Each figure is from a fresh process. Cores are timed by the clock, so nothing else should be running.
Memory is measured on Linux.
"""

import json
import logging
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import hyla
from benchmarks.tree_runs import DATA
from hyla.core.tree import Tree
from hyla.formats.newick import write_newick
from hyla.phylo.checks import adequacy
from hyla.phylo.likelihood import pruning
from hyla.phylo.trees import constraints
from hyla.runner import job

MODEL = "GTR+G"
REPEATS = 3


def simulated(folder: Path, taxa: int, sites: int) -> Path:
    random, names = np.random.default_rng(1), tuple(f"t{number}" for number in range(taxa))
    parents = constraints.random_topology(taxa, [], random)
    target = hyla.PhyloModel({"a": "A"}, "HKY{4}+F{0.3,0.2,0.2,0.3}+G4{0.8}").target
    tree = Tree(names, parents, random.exponential(0.05, len(parents)))
    states = adequacy.simulate(
        tree, pruning.Process(target.divisions[0].links, target.table.values), sites, random
    )
    rows = np.frombuffer(b"ACGT", "S1")[states]
    path = folder / f"{taxa}x{sites}.fasta"
    path.write_text(
        "".join(f">{name}\n{row.tobytes().decode()}\n" for name, row in zip(names, rows, strict=True))
    )
    return path


def _peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _measure(path: str, options: dict[str, Any]) -> dict[str, float]:
    """The time and the peak memory up to the end of the sampling, before any summary."""
    logging.getLogger("hyla").setLevel(logging.ERROR)
    model, found, complete = hyla.PhyloModel(path, MODEL, **options.pop("dating", {})), {}, job._Job.reach
    checks, workers = options.pop("checks", False), options.pop("workers", 0)
    options |= {"executor": ProcessPoolExecutor(workers)} if workers else {}

    def reach(self: Any, goal: int) -> bool:
        is_reached = complete(self, goal)
        found.setdefault("tuned", time.perf_counter())
        found.update(ended=time.perf_counter(), megabytes=_peak_megabytes())
        return is_reached

    job._Job.reach, started = reach, time.perf_counter()
    fit = hyla.sample(model, seed=1, quiet=True, **options)
    tours = (fit._run.length * fit._run.thin - fit._run.tuning) / model.target.tour
    found |= {"seconds": time.perf_counter() - started, "tour": (found["ended"] - found["tuned"]) / tours}
    if checks:
        last = fit.to_pandas().iloc[-1].to_dict()
        found |= {
            "LnL": last["LnL"],
            "error": last["LnL"] - model.log_likelihood(write_newick(fit.trees[-1]), last),
        }
        found["patterns"] = len(model.target.divisions[0].patterns.weights)
    return found


def measured(path: Path, ranks: int = 0, **options: Any) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.scaling", "--one", str(path), json.dumps(options)]
    command = ["mpirun", "-n", str(ranks), *command] if ranks else command
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def cores(folder: Path) -> None:
    long = simulated(folder, 30, 30_000)
    single = {"runs": 1, "chains": 1, "generations": 5000}
    ways = {"2 threads": {"threads": 2}, "2 processes of an executor": {"workers": 2}}
    ways |= {"2 ranks": {"ranks": 2, "mpi": True}} if shutil.which("mpirun") else {}
    cases = [
        ("The primates, by default", DATA / "data/primates.nex", {}, ways),
        (
            "The primates, one run of 4 chains",
            DATA / "data/primates.nex",
            {"runs": 1},
            {name: way for name, way in ways.items() if "workers" not in way},
        ),
        ("30 taxa by 30,000 sites, one chain", long, single, {"2 threads": {"threads": 2}}),
    ]
    for title, path, options, tried in cases:
        times: dict[str, list[float]] = {}
        for _ in range(REPEATS):
            for name, way in {"1 thread": {"threads": 1}, **tried}.items():
                times.setdefault(name, []).append(measured(path, **options, **way)["seconds"])
        alone = median(times.pop("1 thread"))
        gains = "; ".join(f"{name} {alone / median(own):.2f} times as fast" for name, own in times.items())
        print(f"{title}: {alone:.1f} s on 1 thread; {gains}", flush=True)


def size(folder: Path) -> None:
    idle = measured(simulated(folder, 5, 10), runs=1, chains=1, generations=100)["megabytes"]
    print(f"One chain on one thread; memory beyond the {idle:.0f} MB of a run on five taxa")
    for taxa, sites in ((100, 2000), (1000, 2000), (50, 50_000), (50, 500_000)):
        tour = 4 * taxa - 6
        options = {"runs": 1, "chains": 1, "threads": 1, "generations": 2 * tour, "samplefreq": tour // 2}
        found = measured(simulated(folder, taxa, sites), checks=True, **options)
        print(
            f"{taxa:5,} taxa, {sites:7,} sites, {found['patterns']:7,} patterns: {found['tour']:6.2f} s "
            "a tour, "
            f"{found['megabytes'] - idle:5,.0f} MB; LnL {found['LnL']:.0f}, off by {found['error']:.1g}",
            flush=True,
        )


def taxa(folder: Path) -> None:
    counts = 100, 250, 500, 1000, 2000
    paths = [simulated(folder, count, 500) for count in counts]
    print(f"Microseconds of a tour for each taxon, on 500 sites\n{'':24}", *(f"{each:6,}" for each in counts))
    for title, prior, has_dates in (
        ("Unrooted", None, False),
        ("Birth-death", "birth-death", False),
        ("Coalescent, dated tips", "coalescent", True),
        ("Uniform, dated tips", "uniform", True),
    ):
        print(f"{title:24}", end="")
        for count, path in zip(counts, paths, strict=True):
            dating: dict[str, Any] = {"clock": "strict", "tree_prior": prior} if prior else {}
            if has_dates:
                dating["dates"] = {f"t{number}": 2000 + number * 20 / count for number in range(count)}
            options = {"runs": 1, "chains": 1, "threads": 1, "generations": 160 * count}
            found = measured(path, dating=dating, samplefreq=8 * count, **options)
            print(f" {1e6 * found['tour'] / count:6.0f}", end="", flush=True)
        print()


def length(folder: Path) -> None:
    for generations in (100_000, 1_000_000):
        out = folder / str(generations)
        found = measured(
            Path(str(files("hyla") / "demo/frogs.nex")),
            chains=1,
            generations=generations,
            samplefreq=2,
            out=str(out),
        )
        stored = sum(path.stat().st_size for path in out.glob("draws/*")) / 1e6
        print(
            f"{generations:9,} generations, {stored:.0f} MB of draws: {found['megabytes']:.0f} MB of "
            f"memory to sample, {found['whole']:.0f} MB in all"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(_measure(sys.argv[2], json.loads(sys.argv[3])) | {"whole": _peak_megabytes()}))
    else:
        with TemporaryDirectory() as scratch:
            for name in sys.argv[1:] or ["cores", "size", "taxa", "length"]:
                {"cores": cores, "size": size, "taxa": taxa, "length": length}[name](Path(scratch))
