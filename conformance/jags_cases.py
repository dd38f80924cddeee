"""The programs that are run beside JAGS: the classic examples, and those of `bugs/` with simulated data."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

PROGRAMS = Path(__file__).parent / "bugs"


class Case(NamedTuple):
    """`data` and `init` are mappings or files. Only JAGS gets `latent`, without which it cannot start."""

    name: str
    program: Path
    data: Any
    monitors: list[str]
    init: Path | None = None
    latent: dict | None = None
    burnin: int = 1000


def classic(folder: Path) -> Iterator[Case]:
    """Each script of JAGS's own tests names a program, its files and what to monitor."""
    for script in sorted(folder.rglob("*test*.cmd")):
        text = re.sub(r"/\*.*?\*/|#[^\n]*", "", script.read_text(encoding="latin-1"), flags=re.DOTALL)
        files = {
            word: [script.parent / name for name in re.findall(rf'(?:{word})\s+in\s+"?([\w.-]+)', text)]
            for word in ("model", "data", "inits|parameters")
        }
        monitors = [each.replace(" ", "") for each in re.findall(r"monitor\s+([\w.]+(?:\[[^\]]*\])?)", text)]
        monitors = [each for each in monitors if each != "deviance"]  # It needs the module dic.
        starts = [each for each in files["inits|parameters"] if each.exists()]
        name = f"{script.parent.name}{script.stem[-1]}"
        yield Case(name, files["model"][0], files["data"], monitors, starts[0] if starts else None)


def programs_in(script: str) -> list[str]:
    """The programs that an R script has as strings."""
    return re.findall(r'"(\s*(?:#[^\n"]*\n\s*)*(?:model|data)\s*\{.*?)(?<!\\)"', script, flags=re.DOTALL)


def _surveys(random, sites, visits):
    forest, wind = random.normal(size=sites), random.normal(size=(sites, visits))
    return {"sites": sites, "visits": visits, "forest": forest, "wind": wind}, expit(0.2 - 0.8 * wind)


def _with_gaps(random, y):
    return np.where(random.random(y.shape) < 0.05, np.nan, y)


def occupancy(random, sites=250, visits=3):
    data, p = _surveys(random, sites, visits)
    z = random.random(sites) < expit(0.3 + data["forest"])
    y = _with_gaps(random, random.binomial(1, z[:, None] * p))
    return data | {"y": y}, ["a", "b", "occupied"], {"z": np.ones(sites)}


def dynamic_occupancy(random, sites=250, visits=3, years=10):
    z = np.empty((sites, years))
    z[:, 0] = random.random(sites) < 0.5
    for t in range(1, years):
        z[:, t] = random.random(sites) < np.where(z[:, t - 1], 0.8, 0.2)
    y = random.binomial(1, z[:, None] * random.uniform(0.2, 0.6, years), (sites, visits, years))
    data = {"sites": sites, "visits": visits, "years": years, "y": _with_gaps(random, y)}
    return data, ["psi", "phi", "gamma", "p", "occupied"], {"z": np.ones_like(z)}


def community(random, sites=60, species=60, visits=4):
    u, v = random.normal(-0.5, 1.2, species), random.normal(-0.7, 0.8, species)
    z = (random.random(species) < 0.6) & (random.random((sites, species)) < expit(u))
    data = {"sites": sites, "species": species, "visits": visits, "y": random.binomial(visits, z * expit(v))}
    return data, ["omega", "mu", "sigma", "richness"], {"z": np.ones(z.shape), "w": np.ones(species)}


def n_mixture(random, sites=200, visits=3):
    data, p = _surveys(random, sites, visits)
    y = random.binomial(random.poisson(np.exp(1.5 + 0.5 * data["forest"]))[:, None], p)
    return data | {"y": _with_gaps(random, y)}, ["a", "b", "total"], {"N": y.max(1) + 1}


def open_population(random, sites=50, visits=3, years=5):
    counts = [random.poisson(4, sites)]
    for _ in range(years - 1):
        counts.append(random.binomial(counts[-1], 0.7) + random.poisson(1.3, sites))
    y = random.binomial(np.transpose(counts)[:, None], 0.7, (sites, visits, years))
    latent = {"first": y[:, :, 0].max(1) + 1, "S": np.zeros((sites, years - 1)), "R": y[:, :, 1:].max(1) + 1}
    data = {"sites": sites, "visits": visits, "years": years, "y": y}
    return data, ["lambda", "phi", "gamma", "p", "last"], latent


def survival(random, animals=300, years=8):
    first, times = random.integers(1, years, animals), np.arange(1, years + 1)
    is_alive = (times >= first[:, None]) & (times < (first + random.geometric(0.3, animals))[:, None])
    y = is_alive & ((random.random(is_alive.shape) < 0.45) | (times == first[:, None]))
    data = {"animals": animals, "years": years, "first": first, "y": y.astype(float)}
    return data, ["phi", "p", "alive"], {"z": np.where(times > first[:, None], 1, np.nan)}


def multistate(random, animals=300, years=6):
    first, times = random.integers(1, years, animals), np.arange(1, years + 1)
    chances = np.cumsum([[0.56, 0.24, 0.2], [0.35, 0.35, 0.3], [0, 0, 1]], 1)
    z = np.tile(random.integers(2, size=(animals, 1)), years)
    for t in range(1, years):
        moved = (random.random((animals, 1)) > chances[z[:, t - 1], :2]).sum(1)
        z[:, t] = np.where(t >= first, moved, z[:, t])
    is_seen = (random.random(z.shape) < np.array([0.7, 0.4, 0])[z]) | (times == first[:, None])
    y = np.where(is_seen & (times >= first[:, None]), z + 1, 3)
    latent = np.where(times > first[:, None], np.where(y < 3, y, 1), np.nan)
    return (
        {"animals": animals, "years": years, "first": first, "y": y},
        ["phi", "move", "p", "dead"],
        {"z": latent},
    )


def augmentation(random, rows=400, nights=5):
    y = random.binomial(1, (np.arange(rows) < 0.4 * rows)[:, None] * random.uniform(0.1, 0.3, nights))
    return {"rows": rows, "nights": nights, "y": y}, ["omega", "p", "N"], {"z": np.ones(rows)}


def mixture(random, rows=300):
    y = random.normal(3.0 * (random.random(rows) < 0.35), 1)
    return {"y": y}, ["mu", "sigma", "share", "large"], {"unsorted": np.array([-1.0, 4])}


def change_point(random, years=100):
    y = random.poisson(np.where(np.arange(years) < 0.4 * years, 3, 1.3))
    return {"years": years, "y": y}, ["k", "rate"], {}


SIMULATIONS = (
    *(occupancy, dynamic_occupancy, community, n_mixture, open_population),
    *(survival, multistate, augmentation, mixture, change_point),
)


def own() -> Iterator[Case]:
    for simulate in SIMULATIONS:
        data, monitors, latent = simulate(np.random.default_rng(1))
        yield Case(simulate.__name__, PROGRAMS / f"{simulate.__name__}.bug", data, monitors, latent=latent)
