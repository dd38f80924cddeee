"""Kill runs of each kind at random moments, resume them, and compare them with unbroken runs.

Each victim is a fork, so that its life goes on sampling and not on imports. This needs Linux or macOS.
"""

import json
import multiprocessing
import random
import shutil
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import hyla
from conformance import jags_cases
from hyla.runner import job, workers

DEMO = files("hyla") / "demo"

# Chains that start near the lesser peak leave it in warm-up.
_PEAKS = """parameters { real x; vector[30] z; real<lower=0> tau; }
    model { target += log_sum_exp(normal_lpdf(x | 1, 0.1), normal_lpdf(x | -1, 0.1) - 40);
            tau ~ lognormal(0, 0.5); z ~ normal(0, tau); 0 ~ student_t(5, z, 1); }
    generated quantities { real noise = normal_rng(x, 1); }"""
# The second peak is hard to find, so chains are often restarted, which drops their draws. Then they jump.
_HIDDEN_PEAK = """parameters { vector[12] x; real mu; real<lower=0> tau; vector[3] z; }
    model { vector[12] far = 2.5 * cos(linspaced_vector(12, 1, 34));
            target += log_mix(0.5, normal_lpdf(x | 0, 0.3), normal_lpdf(x | far, 0.3));
            mu ~ normal(0, 5); tau ~ exponential(1); z ~ normal(mu, tau); [1, 2, 3] ~ normal(z, 1); }"""
_TWO_ANALYSES = "begin mrbayes; mcmc ngen=6000 nchains=2; lset nst=2; mcmc ngen=6000; end;"


def kinds(folder: Path) -> dict[str, tuple[Any, dict[str, Any]]]:
    heights = hyla.StanModel(str(DEMO / "heights.stan"), str(DEMO / "heights.json"))
    generator, groups = np.random.default_rng(1), np.arange(300) % 5
    table = {"g": groups, "y": generator.poisson(np.exp(generator.normal(size=5)[groups]))}
    frogs = (DEMO / "frogs.nex").read_text(encoding="utf-8")
    (folder / "two.nex").write_text(
        frogs[: frogs.lower().index("end;") + 4] + _TWO_ANALYSES, encoding="utf-8"
    )
    trees = hyla.PhyloModel(str(DEMO / "frogs.nex"), "HKY+G")
    dates = {"dates": str(DEMO / "outbreak_dates.csv"), "clock": "iln", "tree_prior": "fossilization"}
    outbreak = str(DEMO / "outbreak.fasta")
    dated = hyla.PhyloModel(outbreak, "HKY", **dates)
    sample = hyla.sample(trees, generations=500, chains=1, seed=1, quiet=True)
    across = "log(mass) ~ altitude + (1 | gr(species, cov = tree))"
    species = hyla.FormulaModel(across, str(DEMO / "traits.csv"), trees=sample, max_trees=5)
    cases = {each.name: each for each in jags_cases.own()}
    return {
        "Stan": (hyla.StanModel(code=_PEAKS), {"warmup": 1000, "draws": 3000}),
        "several peaks": (hyla.StanModel(code=_HIDDEN_PEAK), {"draws": 1500}),
        "formula": (hyla.FormulaModel("y ~ (1 | g)", table, "poisson"), {}),
        "summed states": (hyla.JagsModel(*cases["community"][1:4]), {}),
        "sampled counts": (hyla.JagsModel(*cases["open_population"][1:4]), {"draws": 1500}),
        "across species": (species, {}),
        "extending itself": (heights, {"method": "metropolis", "window": 0.7, "init": {"mu": 150}}),
        "coupled chains": (heights, {"method": "mc3", "runs": 2, "draws": 3000}),
        "trees": (trees, {"generations": 8000}),
        "dated trees": (dated, {"generations": 8000, "chains": 2}),
        # Left to themselves, these search, rest their heated chains, assign categories and plan again.
        "default trees": (hyla.PhyloModel(outbreak, "HKY+G"), {}),
        "default dated": (hyla.PhyloModel(outbreak, "HKY+G", dates=dates["dates"]), {}),
        "stepping stones": (trees, {"stones": 8, "generations": 13_500, "chains": 2}),
        "two analyses": (hyla.PhyloModel(folder / "two.nex"), {}),
    }


def _contents(folder: Path) -> dict[str, Any]:
    """Every byte of the draws and of MrBayes's files, and all that `run.json` says but the CPU time."""
    found: dict[str, Any] = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        if path.name == "run.json":
            found[str(path.relative_to(folder))] = json.loads(path.read_text(encoding="utf-8")) | {
                "seconds": 0
            }
        elif not path.name.startswith(("checkpoint", "run.")):
            found[str(path.relative_to(folder))] = path.read_bytes()
    return found


def _work(model: Any, options: dict[str, Any], folder: Path) -> None:
    """As a job script would."""
    if any(folder.rglob("run.json")):
        hyla.resume(folder, quiet=True, threads=options["threads"])
    else:
        hyla.sample(model, out=folder, quiet=True, **options)


def _moment(folder: Path) -> str:
    if any(folder.rglob("*.new")):
        return "while writing"
    runs = [json.loads(path.read_text(encoding="utf-8")) for path in sorted(folder.rglob("run.json"))]
    if not (run := next((each for each in runs if not each["finished"]), None)):
        return "before or after sampling"
    return "in warm-up" if min(run["lengths"]) * run["thin"] < run["tuning"] else "sampling"


def _survives(model: Any, options: dict[str, Any], folder: Path, kills: int, chance: random.Random) -> bool:
    moments, runs, wrong = Counter[str](), 0, 0
    hyla.sample(model, quiet=True, seed=0, max_time=0.01, **options)  # compiles, for the forks to inherit
    while moments.total() < kills:
        runs += 1
        own, started = options | {"seed": runs, "threads": 1}, time.monotonic()
        _work(model, own, folder / "unbroken")
        patience = 0.05 + (time.monotonic() - started) / 3
        while True:
            arguments = model, own | {"threads": chance.choice([1, 2, 3])}, folder / "broken"
            victim = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
            victim.start()
            victim.join(chance.uniform(0, patience) if moments.total() < kills else None)
            if victim.exitcode is not None:
                break
            victim.kill()
            victim.join()
            moments[_moment(folder / "broken")] += 1
            patience *= 1.05  # so that a victim that is slow to start gets somewhere
        wrong += victim.exitcode != 0 or _contents(folder / "broken") != _contents(folder / "unbroken")
        for each in ("broken", "unbroken"):
            shutil.rmtree(folder / each)
    when = ", ".join(f"{count} {moment}" for moment, count in sorted(moments.items()))
    print(f"{wrong} of {runs} runs differ, after {moments.total()} kills: {when}", flush=True)
    return not wrong


def main(kills: int, seed: int, chosen: list[str]) -> bool:
    # Checkpoints follow one another closely, so that many kills fall on one.
    job._MOST_CHECKPOINT_SECONDS, workers.SEGMENT_SECONDS = 0.01, 0.01
    passed, chance = True, random.Random(seed)
    with TemporaryDirectory() as folder:
        for name, (model, options) in kinds(Path(folder)).items():
            if name in chosen or not chosen:
                print(f"{name:17}", end="", flush=True)
                passed &= _survives(model, options, Path(folder), kills, chance)
    return passed
