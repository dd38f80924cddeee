"""Time and memory to load and report very large tree logs, each in a fresh process.

    python -m benchmarks.large_logs [CASE ...] [--folder KEPT]

The files are simulated, in MrBayes's format, and take up to 500 MB. Memory is measured on Linux and macOS.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hyla.posterior.export.mrbayes.tree_text import tree_texts

# Runs, trees in each, taxa, and whether each tree is drawn afresh from all topologies.
CASES = {
    "long": (1, 100_000, 100, False),
    "wide": (2, 7_000, 1_000, False),
    "prior": (1, 100_000, 100, True),
}
BATCH = 1000

REPORT = """
import os, sys, hyla
fit, page = hyla.load(sys.argv[1], progress=True), os.environ["HYLA_CACHE"] + "/report.html"
fit.report(page)
print(f"{fit.trees.is_inner.sum():,} splits, a page of {os.path.getsize(page) / 1e6:.1f} MB")
"""


def random_joins(rng: np.random.Generator, count: int, tips: int) -> np.ndarray:
    """Children shaped (tree, node, 2). The last node is the root, and also holds tip 0."""
    rows, loose = np.arange(count), np.tile(np.arange(1, tips), (count, 1))
    children = np.zeros((count, 2 * tips - 2, 2), int)
    for node in range(tips, 2 * tips - 2):
        left = 2 * tips - 1 - node
        first, second = rng.integers(left, size=count), rng.integers(left - 1, size=count)
        children[:, node, 0], loose[rows, first] = loose[rows, first], loose[:, left - 1].copy()
        children[:, node, 1], loose[rows, second] = loose[rows, second], node
    return children


def parents_of(children: np.ndarray, tips: int) -> np.ndarray:
    count, nodes, _ = children.shape
    parents = np.full((count, nodes), nodes - 1)
    parents[np.arange(count)[:, None, None], children[:, tips:]] = np.arange(tips, nodes)[:, None]
    parents[:, -1] = -1
    return parents


def chain(seed: int, trees: int, tips: int, is_prior: bool) -> Iterator[np.ndarray]:
    """Batches of parents. Half of one tree's branches are in doubt, and flip by NNI with some memory."""
    common, rng, rows = np.random.default_rng(0), np.random.default_rng(seed), np.arange(BATCH)
    centre = random_joins(common, 1, tips)
    doubts = common.uniform(-0.6, 0.6, 2 * tips - 3)
    for _ in range(trees // BATCH):
        children = random_joins(rng, BATCH, tips) if is_prior else centre.repeat(BATCH, 0)
        parents = parents_of(children, tips)
        for node in () if is_prior else range(tips, 2 * tips - 3):
            spells = (rng.random(BATCH) < 0.3).cumsum()
            flipped = rows[(rng.random(BATCH + 1) < doubts[node])[spells]]
            own, above = rng.integers(2, size=BATCH + 1)[spells][flipped], parents[flipped, node]
            other = (children[flipped, above, 0] == node).astype(int)
            child, sibling = children[flipped, node, own], children[flipped, above, other]
            children[flipped, node, own], children[flipped, above, other] = sibling, child
            parents[flipped, child], parents[flipped, sibling] = above, node
        yield parents


def write_case(folder: Path, runs: int, trees: int, tips: int, is_prior: bool) -> None:
    folder.mkdir(parents=True)
    table = ",\n".join(f"      {tip + 1} taxon_{tip + 1}" for tip in range(tips))
    for run in range(1, runs + 1):
        rng = np.random.default_rng(run)
        with (folder / f"large.run{run}.t").open("w") as file:
            file.write(f"#NEXUS\n[ID: 1]\n[Param: tree]\nbegin trees;\n   translate\n{table};\n")
            for batch, parents in enumerate(chain(run, trees, tips, is_prior)):
                texts = enumerate(tree_texts(parents, rng.exponential(0.05, parents.shape), tips, 0))
                file.writelines(f"   tree gen.{(batch * BATCH + i) * 500} = [&U] {t};\n" for i, t in texts)
            file.write("end;\n")


def measure(folder: Path) -> str:
    with TemporaryDirectory() as empty_cache:
        start, environment = time.monotonic(), os.environ | {"HYLA_CACHE": empty_cache}
        child = subprocess.Popen([sys.executable, "-c", REPORT, folder], env=environment)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("The summary failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return (
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {time.monotonic() - start:.1f} s, {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.large_logs", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default, all")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    options = parser.parse_args()
    for name in options.cases or CASES:
        with TemporaryDirectory() as scratch:
            folder = (options.folder or Path(scratch)) / name
            if not folder.exists():
                write_case(folder, *CASES[name])
            size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            print(
                "{}: {} x {:,} trees on {:,} taxa,".format(name, *CASES[name]), f"{size:.0f} MB", flush=True
            )
            print(measure(folder))
