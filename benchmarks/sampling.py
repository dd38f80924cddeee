"""Effective draws per CPU second of Hyla and of stanli's fast mode, on posteriordb.

Each runs with its defaults, on one thread. Warm-up counts, and so do any tests that make Hyla run longer;
compiling and the final summary do not. The figure is the least bulk ESS of any parameter, and ratios are
of geometric means over seeds.
"""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import stanli

import hyla
from conformance.database import unzipped
from conformance.posteriordb import posteriors
from hyla.posterior.diagnostics.convergence import ess_bulk

BASELINE = [
    "heights",
    "eight_schools_noncentered",
    "kidscore_interaction",
    "radon_variable_intercept_slope_noncentered",
    "wells_dist100ars_model",
    "arK",
    "garch11",
    "hmm_example",
    "low_dim_gauss_mix",
    "diamonds",
]
MINUTE = 60.0
_SLOW_CHAIN = 0.5  # These are CPU seconds.


class Case(NamedTuple):
    program: Path
    data: dict


class Result(NamedTuple):
    ess: float
    seconds: float

    @property
    def rate(self) -> float:
        return self.ess / self.seconds


def cases(database: Path) -> dict[str, Callable[[], Case]]:
    """Each program once. Where it has several sets of data, the one whose name comes last."""
    heights = Path(str(files("hyla") / "demo" / "heights.stan"))
    found = {
        "heights": lambda: Case(heights, dict(hyla.StanModel(heights, heights.with_suffix(".json")).data))
    }
    for _, program, data, _ in posteriors(database, []):
        found[program.stem] = lambda program=program, data=data: Case(program, unzipped(data))
    return found


def parameters_of(model: hyla.StanModel) -> list[str]:
    free = (each for each in model.target.variables if each.role == "parameter")
    return [name for each in free for name in each.column_names()]


def least_ess(names: list[str], draws_of: Callable[[str], Any]) -> float:
    return float(np.nanmin(ess_bulk(np.array([draws_of(name) for name in names]))))


def run_hyla(model: hyla.StanModel, seed: int) -> Result:
    fit = hyla.sample(model, seed=seed, threads=1, quiet=True, max_time=MINUTE)
    return Result(least_ess(parameters_of(model), fit.__getitem__), fit.to_json()["seconds"]["sample"])


def _end_after(seconds: float) -> None:
    """End this process once it has had so much CPU time, which other work on the computer does not change."""
    end = time.process_time() + seconds
    while time.process_time() < end:
        time.sleep(0.1)
    os._exit(1)


def _run_stanli(case: Case, names: list[str], limit: float, options: dict[str, Any]) -> Result:
    model = stanli.Model(stan_file=str(case.program), data=case.data, fast_math=True)
    threading.Thread(target=_end_after, args=(limit,), daemon=True).start()
    started = time.process_time()
    fit = model.sample(parallel_chains=1, refresh=0, **options)
    seconds = time.process_time() - started
    return Result(least_ess(names, fit.draws), seconds)


def run_stanli(case: Case, names: list[str], limit: float, **options: Any) -> Result | None:
    """In a process of its own. None if it fails, or passes the limit of CPU seconds."""
    with ProcessPoolExecutor(1) as pool:
        try:
            return pool.submit(_run_stanli, case, names, limit, options).result()
        except RuntimeError:
            return None


def _rate(results: Iterable[Result | None]) -> float:
    """A seed with which stanli fails, or passes its limit, is left out."""
    return geometric_mean([each.rate for each in results if each] or [np.nan])


def _rates_of_stanli(name: str, case: Case, seeds: range) -> list[float]:
    """Its rate with its default metric, and in the baseline with a dense one. Both are NaN if it is too slow.

    One chain has about the rate of four, so a slow model gets only one.
    """
    names = parameters_of(hyla.StanModel(*case))
    if not (first := run_stanli(case, names, MINUTE / 4, seed=seeds[0], chains=1)):
        return [np.nan, np.nan]
    chains = 1 if first.seconds > _SLOW_CHAIN else 4

    def runs(seeds: range, **options: Any) -> list[Result | None]:
        return [run_stanli(case, names, MINUTE, seed=seed, chains=chains, **options) for seed in seeds]

    diagonal = [first, *runs(seeds[1:])] if chains == 1 else runs(seeds)
    return [_rate(diagonal), _rate(runs(seeds, metric="dense_e") if name in BASELINE else [])]


def kept_rates_of_stanli(name: str, case: Case, seeds: range, keep: Path) -> list[float]:
    if not (file := keep / f"{name}-{len(seeds)}.json").exists():
        keep.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(_rates_of_stanli(name, case, seeds)), encoding="utf-8")
    return json.loads(file.read_text(encoding="utf-8"))


def _ratios(name: str, case: Case, seeds: range, keep: Path) -> tuple[float, float] | None:
    """Over stanli's default metric and, for the models of the baseline, over the better of its two."""
    diagonal, dense = kept_rates_of_stanli(name, case, seeds, keep)
    if np.isnan(diagonal):
        return None
    model = hyla.StanModel(*case)
    own = _rate(run_hyla(model, seed) for seed in seeds)
    best = np.fmax(diagonal, dense) if name in BASELINE else np.nan
    line = f"{name:46} {own:9,.0f} {diagonal:9,.0f} {own / diagonal:7.1f}"
    print(line + f" {own / best:16.1f}" * (name in BASELINE), flush=True)
    return own / diagonal, own / best


def main(database: Path, seeds: int, chosen: list[str], everything: bool, keep: Path | None) -> None:
    logging.getLogger("hyla").setLevel(logging.ERROR)
    known = cases(database)
    hyla.sample(hyla.StanModel(*known["heights"]()), quiet=True)  # This loads the kernels.
    names = chosen or [*BASELINE, *(name for name in known if everything and name not in BASELINE)]
    print(f"Least bulk ESS per CPU second, over {seeds} seeds")
    print(f"{'model':46} {'Hyla':>9} {'stanli':>9} {'ratio':>7} {'its best metric':>16}")
    with TemporaryDirectory() as spare:
        found = [_ratios(name, known[name](), range(1, seeds + 1), keep or Path(spare)) for name in names]
    ratios = np.array([each for each in found if each])
    if len(baseline := ratios[np.isfinite(ratios[:, 1])]):
        default, best = np.exp(np.log(baseline).mean(axis=0))
        print(f"{f'Geometric mean of {len(baseline)} models of the baseline':66} {default:7.1f} {best:16.1f}")
    print(
        f"{f'Geometric mean of {len(ratios)} of {len(names)} models':66} {geometric_mean(ratios[:, 0]):7.1f}"
    )
    print(
        "Quartiles:", ", ".join(f"{each:.1f}" for each in np.quantile(ratios[:, 0], [0.25, 0.5, 0.75])), "\n"
    )
