"""Effective draws per CPU second of Hyla and of stanli's fast mode, on posteriordb.

Each runs with its defaults, on one thread. Warm-up counts, and so do any tests that make Hyla run longer;
compiling and the final summary do not.
 The figure is the least bulk ESS of any parameter, and ratios are of geometric means over seeds.
"""

import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import stanli

import hyla
from conformance.database import unzipped
from conformance.posteriordb import posteriors
from hyla.posterior.diagnostics import ess_bulk

BASELINE = [
    "eight_schools-eight_schools_noncentered",
    "kidiq-kidscore_interaction",
    "radon_mn-radon_variable_intercept_slope_noncentered",
    "wells_data-wells_dist100ars_model",
    "arK-arK",
    "garch-garch11",
    "hmm_example-hmm_example",
    "low_dim_gauss_mix-low_dim_gauss_mix",
    "diamonds-diamonds",
]


def _least_ess(names: list[str], draws_of: Callable[[str], Any]) -> float:
    return float(np.nanmin([ess_bulk(np.asarray(draws_of(name))) for name in names]))


def _parameters(model: hyla.StanModel) -> list[str]:
    return [
        name for each in model.target.variables if each.role == "parameter" for name in each.column_names()
    ]


def hyla_rate(model: hyla.StanModel, seed: int) -> float:
    fit = hyla.sample(model, seed=seed, threads=1, quiet=True)
    return _least_ess(_parameters(model), fit.__getitem__) / fit.to_json()["seconds"]["sample"]


def stanli_rate(model: stanli.Model, names: list[str], seed: int, metric: str) -> float:
    started = time.process_time()
    fit = model.sample(seed=seed, parallel_chains=1, refresh=0, metric=metric)
    seconds = time.process_time() - started
    return _least_ess(names, fit.draws) / seconds


def models(database: Path, chosen: list[str]) -> dict[str, tuple[Path, dict]]:
    demo = Path(str(files("hyla") / "demo"))
    found = {
        "heights": (
            demo / "heights.stan",
            dict(hyla.StanModel(demo / "heights.stan", demo / "heights.json").data),
        )
    }
    wanted = chosen or ["heights", *BASELINE]
    found |= {
        entry["name"]: (program, unzipped(data))
        for entry, program, data, _ in posteriors(database, [])
        if entry["name"] in wanted
    }
    return {name: found[name] for name in wanted}


def main(database: Path, seeds: int, chosen: list[str]) -> None:
    print(f"Least bulk ESS per CPU second, over {seeds} seeds")
    print(f"{'model':52} {'Hyla':>9} {'stanli':>9} {'ratio':>6} {'with its best metric':>21}")
    ratios = []
    for name, (program, data) in models(database, chosen).items():
        ours, theirs = (
            hyla.StanModel(program, data),
            stanli.Model(stan_file=str(program), data=data, fast_math=True),
        )
        hyla.sample(ours, warmup=20, draws=10, quiet=True)  # loads the kernels
        rates = [
            [
                hyla_rate(ours, seed),
                *(stanli_rate(theirs, _parameters(ours), seed, metric) for metric in ("diag_e", "dense_e")),
            ]
            for seed in range(1, seeds + 1)
        ]
        own, diagonal, dense = map(geometric_mean, zip(*rates, strict=True))
        ratios.append((own / diagonal, own / max(diagonal, dense)))
        print(
            f"{name:52} {own:9,.0f} {diagonal:9,.0f} {ratios[-1][0]:6.1f} {ratios[-1][1]:21.1f}", flush=True
        )
    default, best = map(geometric_mean, zip(*ratios, strict=True))
    print(f"{'Geometric mean':72} {default:6.1f} {best:21.1f}\n")
