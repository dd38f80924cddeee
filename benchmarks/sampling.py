"""Effective draws per CPU second of Hyla and of stanli's fast mode, on posteriordb.

Each runs with its defaults, on one thread. Warm-up counts, and so do any tests that make Hyla run longer;
compiling and the final summary do not. The figure is the least bulk ESS of any parameter, and ratios are
of geometric means over seeds.
"""

import logging
import multiprocessing
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from statistics import geometric_mean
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


def _run_stanli(case: Case, names: list[str], options: dict[str, Any]) -> Result:
    model = stanli.Model(stan_file=str(case.program), data=case.data, fast_math=True)
    started = time.process_time()
    fit = model.sample(parallel_chains=1, refresh=0, **options)
    seconds = time.process_time() - started
    return Result(least_ess(names, fit.draws), seconds)


def run_stanli(case: Case, names: list[str], limit: float, **options: Any) -> Result | None:
    """In a process of its own. None if it fails, or passes the limit."""
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(_run_stanli, (case, names, options)).get(limit)
        except (multiprocessing.TimeoutError, RuntimeError):
            return None


def first_run_of_stanli(case: Case, names: list[str]) -> Result | None:
    """None unless it ends within a minute. One chain is tried first, which spares most of the wait."""
    found = run_stanli(case, names, MINUTE / 4 + 1, seed=1, chains=1) and run_stanli(
        case, names, MINUTE + 5, seed=1
    )
    return found if found and found.seconds <= MINUTE else None


def _rate(results: list[Result | None]) -> float:
    """A seed with which stanli fails, or takes ten minutes, is left out."""
    return geometric_mean([each.rate for each in results if each] or [np.nan])


def _ratios(name: str, case: Case, seeds: range) -> tuple[float, float] | None:
    """Over stanli's default metric and, for the models of the baseline, over the better of its two."""
    model = hyla.StanModel(*case)
    names = parameters_of(model)
    if not (first := first_run_of_stanli(case, names)):
        return None
    diagonal = _rate([first, *(run_stanli(case, names, 10 * MINUTE, seed=seed) for seed in seeds[1:])])
    own, best = _rate([run_hyla(model, seed) for seed in seeds]), np.nan
    if name in BASELINE:
        dense = _rate([run_stanli(case, names, 10 * MINUTE, seed=seed, metric="dense_e") for seed in seeds])
        best = np.fmax(diagonal, dense)
    line = f"{name:46} {own:9,.0f} {diagonal:9,.0f} {own / diagonal:7.1f}"
    print(line + f" {own / best:16.1f}" * (name in BASELINE), flush=True)
    return own / diagonal, own / best


def main(database: Path, seeds: int, chosen: list[str], everything: bool) -> None:
    logging.getLogger("hyla").setLevel(logging.ERROR)
    known = cases(database)
    hyla.sample(hyla.StanModel(*known["heights"]()), quiet=True)  # loads the kernels
    others = [name for name in known if name not in BASELINE]
    for names in filter(None, [chosen or BASELINE, others * everything]):
        print(f"Least bulk ESS per CPU second, over {seeds} seeds")
        print(f"{'model':46} {'Hyla':>9} {'stanli':>9} {'ratio':>7} {'its best metric':>16}")
        found = [_ratios(name, known[name](), range(1, seeds + 1)) for name in names]
        ratios = np.array([each for each in found if each])
        default, best = np.exp(np.log(ratios).mean(axis=0))
        title = f"Geometric mean of {len(ratios)} of {len(names)} models"
        print(f"{title:66} {default:7.1f}" + f" {best:16.1f}" * bool(best > 0) + "\n")
