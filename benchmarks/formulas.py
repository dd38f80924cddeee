"""Regressions: the wait beside Bambi, and the memory of a large one."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "stan" / "data"
MODELS = {"heights30": "height ~ 1", "sleepstudy": "Reaction ~ Days + (Days | Subject)"}

_BAMBI = """
import sys, arviz, bambi, pandas
model = bambi.Model(sys.argv[1], pandas.read_csv(sys.argv[2]))
print(arviz.summary(model.fit(chains=4, random_seed=1, progressbar=False)))
"""
_LARGE = """
import sys, hyla, resource
fit = hyla.sample(hyla.FormulaModel(sys.argv[1], sys.argv[2]), seed=1, out="run", quiet=True)
fit.loo()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(f"{peak:.0f} MB; converged: {fit.verdict.converged}")
"""


def _timed(command: list[str], folder: str) -> tuple[float, float, str]:
    """Seconds on the clock and of CPU, and what it printed."""
    before, started = sum(os.times()[2:4]), time.perf_counter()
    printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - started, sum(os.times()[2:4]) - before, printed


def waits(bambi_python: Path) -> None:
    print("Seconds from a fresh process to the summary, with warm caches: clock (CPU)")
    for name, formula in MODELS.items():
        table = str(DATA / f"{name}.csv")
        with TemporaryDirectory() as folder:
            turns = [
                (
                    _timed([str(bambi_python), "-c", _BAMBI, formula, table], folder),
                    _timed(
                        [sys.executable, "-m", "hyla", "fit", formula, table, "--seed", str(seed)], folder
                    ),
                )
                for seed in range(6)
            ][1:]
        (peer, peer_cpu), (own, own_cpu) = (
            [median(turn[side][kind] for turn in turns) for kind in (0, 1)] for side in (0, 1)
        )
        print(f"{name:11} Bambi {peer:.1f} ({peer_cpu:.1f})  Hyla {own:.2f} ({own_cpu:.2f})", end="  ")
        print(f"ratio {peer / own:.1f} ({peer_cpu / own_cpu:.1f})", flush=True)


def memory(rows: int = 100_000, groups: int = 2000) -> None:
    random = np.random.default_rng(1)
    g, x = random.integers(groups, size=rows), random.normal(size=rows)
    y = 1 + x / 2 + random.normal(size=groups)[g] + random.normal(size=rows)
    with TemporaryDirectory() as folder:
        pd.DataFrame({"y": y.round(4), "x": x.round(4), "g": g}).to_csv(
            Path(folder) / "large.csv", index=False
        )
        _, cpu, printed = _timed([sys.executable, "-c", _LARGE, "y ~ x + (1 | g)", "large.csv"], folder)
    print(f"{rows:,} rows in {groups:,} groups, with LOO: {cpu:.0f} CPU seconds, {printed}")


def main(bambi_python: Path | None) -> None:
    if bambi_python:
        waits(bambi_python)
    memory()
