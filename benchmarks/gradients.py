"""The time of one gradient in Hyla and in stanli's fast mode, given the same program and data.

Both are called from one compiled loop, so Python's overhead counts for neither. They take turns, and each
figure is the median of its turns.
"""

import ctypes
import time
from pathlib import Path
from statistics import median

import numba
import numpy as np
import stanli

import hyla
from conformance.database import data_named
from hyla.inference.native import call_density

MODELS = Path(__file__).parent / "models"
TURNS, SECONDS_A_TURN = 9, 0.05


@numba.njit
def repeat(address, first, position, third, fourth, times):
    for _ in range(times):
        call_density(address, first, position, third, fourth)


def simulated(name: str) -> dict:
    """Data of the size and kind of posteriordb's."""
    random = np.random.default_rng(1)
    if name == "wells_data":
        dist, arsenic = random.gamma(1.6, 30, 3020), 0.5 + random.exponential(1.2, 3020)
        switched = random.logistic(0.46 * arsenic - 0.009 * dist) > 0
        return {"N": 3020, "switched": switched.astype(int), "dist": dist, "arsenic": arsenic}
    county = np.sort(np.concatenate([np.arange(85), random.choice(85, 834, p=random.dirichlet([0.5] * 85))]))
    floor = (random.random(919) < 0.17).astype(float)
    radon = random.normal(random.normal(1.5, 0.3, 85)[county] - 0.7 * floor, 0.75)
    return {"N": 919, "J": 85, "county_idx": county + 1, "floor_measure": floor, "log_radon": radon}


def microseconds(*calls: tuple) -> list[float]:
    def timed(arguments: tuple, times: int) -> float:
        started = time.process_time()
        repeat(*arguments, times)
        return (time.process_time() - started) / times

    counts = []
    for arguments in calls:
        repeat(*arguments, 1)
        counts.append(1)
        while timed(arguments, counts[-1]) * counts[-1] < SECONDS_A_TURN:
            counts[-1] *= 2
    turns = [[timed(*pair) for pair in zip(calls, counts, strict=True)] for _ in range(TURNS)]
    return [1e6 * median(each) for each in zip(*turns, strict=True)]


def compare(program: Path, data: dict) -> tuple[float, float, float]:
    """The microseconds of each, and the largest difference between their gradients, relative to its size."""
    ours, theirs = (
        hyla.StanModel(program, data),
        stanli.Model(stan_file=str(program), data=data, fast_math=True),
    )
    position, gradient = np.random.default_rng(1).uniform(-0.5, 0.5, ours.dimension), np.empty(ours.dimension)
    expected = theirs.log_prob_grad(position)[1]
    difference = np.abs(ours.log_density_gradient(position)[1] - expected).max() / np.abs(expected).max()
    density = ours.target.density("sampling", gradient=True)
    their_address = ctypes.cast(stanli._lib.stanli_grad, ctypes.c_void_p).value
    our_time, their_time = microseconds(
        (density.address, density.context, position, gradient, density.new_workspace()),
        (their_address, ctypes.cast(theirs._m, ctypes.c_void_p).value, position, np.empty(1), gradient),
    )
    return our_time, their_time, difference


def main(posteriordb: Path | None = None) -> None:
    origin = (
        "posteriordb's data" if posteriordb else "simulated data (--posteriordb PATH gives the real ones)"
    )
    print(f"One gradient, in microseconds of CPU time, on {origin}")
    print(f"{'model':8} {'Hyla':>8} {'stanli':>8} {'ratio':>6}  difference")
    for model, name in (("wells", "wells_data"), ("radon", "radon_mn")):
        data = data_named(posteriordb, name) if posteriordb else simulated(name)
        ours, theirs, difference = compare(MODELS / f"{model}.stan", data)
        print(f"{model:8} {ours:8.2f} {theirs:8.2f} {theirs / ours:6.1f}  {difference:.0e}", flush=True)
    print()
