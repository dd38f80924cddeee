"""Hyla's tree sampler beside MrBayes: effective draws, and the error in split probabilities, for CPU time."""

import csv
import shutil
from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from benchmarks.tree_runs import DATA, Analysis, Result, run_hyla, run_mrbayes

_BY_POSITION = r"""partition codons = 3: 1-.\3, 2-.\3, 3-.\3; set partition=codons;
    lset applyto=(all) nst=6 rates=gamma; prset applyto=(all) ratepr=variable;
    unlink statefreq=(all) revmat=(all) shape=(all);"""
_GOLDEN_JC = "lset nst=1 rates=equal; prset statefreqpr=fixed(equal) brlenspr=unconstrained:exp(10);"
CALIBRATED = """lset nst=2 rates=gamma; constraint apes = Homo_sapiens Pan Gorilla;
    prset brlenspr=clock:uniform topologypr=constraints(apes) nodeagepr=calibrated treeagepr=offsetexp(60,80);
    prset clockratepr=lognormal(-5,1); calibrate apes=uniform(7,11);"""

ANALYSES = {
    "primates": Analysis("primates", "lset nst=6 rates=invgamma;", 200_000),
    "partitioned": Analysis("primates", _BY_POSITION, 200_000),
    "protein": Analysis(
        "avian_ovomucoids", "delete 21-89; lset rates=gamma; prset aamodelpr=fixed(wag);", 30_000
    ),
    "morphology": Analysis("cynmix_morph", "lset coding=variable rates=gamma;", 50_000),
    "strict clock": Analysis("primates", "lset nst=2 rates=gamma; prset brlenspr=clock:uniform;", 200_000),
    "igr clock": Analysis("primates", f"{CALIBRATED} prset clockvarpr=igr;", 200_000),
    "tk02 clock": Analysis("primates", f"{CALIBRATED} prset clockvarpr=tk02;", 200_000),
}
GOLDEN = {name: Analysis(name, _GOLDEN_JC, 120_000) for name in ("DS1", "DS2", "DS3", "DS4")}
_SHORTEST = 5000


def golden_splits_of(name: str) -> dict[frozenset[str], float]:
    rows = csv.DictReader((DATA / "golden" / f"{name}.splits.tsv").read_text().splitlines(), delimiter="\t")
    return {frozenset(row["split"].split(",")): float(row["probability"]) for row in rows}


def split_rmsd(found: dict[frozenset[str], float], golden: dict[frozenset[str], float]) -> float:
    """Over the splits with a probability of 0.01 or more in either."""
    pairs = np.array([(found.get(split, 0), golden.get(split, 0)) for split in found | golden])
    return float(np.sqrt(np.mean(np.diff(pairs[pairs.max(axis=1) >= 0.01]) ** 2)))


def _seconds(results: Sequence[Result]) -> float:
    return geometric_mean(result.seconds for result in results)


def effective_draws(names: Sequence[str], seeds: range) -> None:
    print(f"Least bulk ESS; geometric means of {len(seeds)} seeds")
    print(f"{'analysis':12} {'program':24} {'CPU s':>7} {'ESS':>7} {'ESS/s':>8} {'ratio':>7}")
    for name in names:
        analysis = ANALYSES[name]
        turns = [
            (run_mrbayes(analysis, seed), run_hyla(analysis, seed), run_hyla(analysis, seed, same_file=True))
            for seed in seeds
        ]
        rates = []
        for program, results in zip(
            ("MrBayes", "Hyla, until converged", "Hyla, on the same file"),
            zip(*turns, strict=True),
            strict=True,
        ):
            seconds, ess = _seconds(results), geometric_mean(result.ess for result in results)
            rates.append(ess / seconds)
            print(
                f"{name:12} {program:24} {seconds:7.1f} {ess:7.0f} {rates[-1]:8.2f} "
                f"{rates[-1] / rates[0]:7.1f}",
                flush=True,
            )
    print()


def _ratio_of_times(name: str, seeds: range) -> float:
    """Hyla's runs double in length until they are as accurate as MrBayes's. Nothing is interpolated."""
    analysis, golden = GOLDEN[name], golden_splits_of(name)

    def measured(program: str, results: list[Result]) -> tuple[float, float]:
        errors = [split_rmsd(result.splits, golden) for result in results]
        seconds, error = _seconds(results), geometric_mean(errors)
        print(
            f"{name:5} {program:17} {seconds:7.1f} {error:7.4f} ",
            *(f"{each:.3f}" for each in errors),
            flush=True,
        )
        return seconds, error

    their_seconds, goal = measured("MrBayes", [run_mrbayes(analysis, seed) for seed in seeds])
    generations, seconds, error = _SHORTEST, 0.0, np.inf
    while error > goal and seconds < their_seconds:
        seconds, error = measured(
            f"Hyla, {generations:,}", [run_hyla(analysis, seed, generations) for seed in seeds]
        )
        generations *= 2
    return their_seconds / seconds


def split_errors(names: Sequence[str], seeds: range) -> None:
    print("RMSD of split probabilities from very long runs; geometric means, then each seed")
    print(f"{'data':5} {'generations':17} {'CPU s':>7} {'RMSD':>7}")
    ratios = {name: _ratio_of_times(name, seeds) for name in names}
    ratios["Geometric mean"] = geometric_mean(ratios.values())
    print(
        "MrBayes's time over Hyla's:",
        "; ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items()),
        "\n",
    )


def main(seeds: int, chosen: list[str]) -> None:
    if not shutil.which("mb") or not DATA.is_dir():
        raise SystemExit(f"The tree benchmark needs MrBayes on the PATH as 'mb', and the data in {DATA}.")
    for analysis in ANALYSES.values():
        run_hyla(analysis, seed=1, generations=20_000)  # This fills the cache of compiled kernels.
    for known, compare in ((ANALYSES, effective_draws), (GOLDEN, split_errors)):
        if names := [name for name in known if name in chosen or not chosen]:
            compare(names, range(1, seeds + 1))
