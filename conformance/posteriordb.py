"""Every model of posteriordb that has data against stanli, and default runs against its reference draws."""

import json
import time
from pathlib import Path
from statistics import median

import numpy as np
import stanli

import hyla
from conformance.database import root_of, unzipped
from hyla.posterior.diagnostics.convergence import mcse_mean, mcse_sd

POINTS = 3
# Relative to the largest element. Two solvers of an ODE agree only to the tolerance that the program sets.
TOLERANCE, ODE_TOLERANCE = 1e-8, 1e-3
DIFFERENCES_TOLERANCE = 1e-6
# Of some 3,000 means and SDs, one in a thousand runs of this check would have one further out by chance.
MOST_ERRORS = 5.1


def posteriors(database: Path, only: list[str]):
    root = root_of(database)
    for path in sorted((root / "posteriors").glob("*.json")):
        entry = json.loads(path.read_text(encoding="utf-8"))
        data = root / "data" / "data" / f"{entry['data_name']}.json.zip"
        draws = (
            root
            / "reference_posteriors"
            / "draws"
            / "draws"
            / f"{entry['reference_posterior_name']}.json.zip"
        )
        if data.is_file() and (not only or entry["model_name"] in only):
            yield entry, root / "models" / "stan" / f"{entry['model_name']}.stan", data, draws


def finite_points(theirs):
    """Up to three points at which stanli is finite, drawn from ever smaller boxes."""
    random, found = np.random.default_rng(1), []
    for radius in [1.0] * 20 + [0.1] * 5 + [3.0] * 200:
        position = random.uniform(-radius, radius, theirs.n_unconstrained)
        try:
            value, gradient = theirs.log_prob_grad(position)
        except RuntimeError:
            continue
        if np.isfinite([value, *gradient]).all():
            found.append((position, value, gradient))
        if len(found) == POINTS:
            break
    return found


def relative_error(found, expected) -> float:
    return float(np.nan_to_num(np.max(np.abs(found - expected)), nan=np.inf) / (1 + np.max(np.abs(expected))))


def errors_against_differences(ours, position, gradients) -> list[float]:
    """Of each gradient, along random directions: for where the two programs differ."""
    directions, steps = np.random.default_rng(2).normal(size=(20, len(position))), (2e-3, 1e-3, -1e-3, -2e-3)
    values = np.array(
        [[ours.log_density_gradient(position + step * each)[0] for step in steps] for each in directions]
    )
    return [relative_error(directions @ gradient, values @ [-1, 8, -8, 1] / 12e-3) for gradient in gradients]


def gradients(database: Path, only: list[str]) -> bool:
    programs = {program: data for _, program, data, _ in reversed(list(posteriors(database, only)))}
    failures, stanlis_errors, seconds = 0, 0, []
    print(f"{'model':50} {'seconds':>7} {'points':>6} {'density':>8} {'gradient':>8}")
    for program, data_file in sorted(programs.items()):
        data, started = unzipped(data_file), time.process_time()
        ours = hyla.StanModel(program, data)
        ours.log_density_gradient(np.zeros(ours.dimension))
        seconds.append(time.process_time() - started)
        points = finite_points(stanli.Model(stan_file=str(program), data=data))
        pairs = [(ours.log_density_gradient(position), theirs) for position, *theirs in points]
        errors = [
            max((relative_error(found[k], theirs[k]) for found, theirs in pairs), default=0) for k in (0, 1)
        ]
        is_off = max(errors) > (ODE_TOLERANCE if "integrate_ode" in ours.code else TOLERANCE)
        remark = ""
        if is_off:
            checks = [
                errors_against_differences(ours, q, [ours.log_density_gradient(q)[1], g])
                for q, _, g in points
            ]
            own, other = np.max(checks, axis=0)
            is_stanlis_error = errors[0] <= TOLERANCE and own <= DIFFERENCES_TOLERANCE < other
            remark = f"  DIFFERS; from finite differences Hyla {own:.0e}, stanli {other:.0e}"
            stanlis_errors += is_stanlis_error
            failures += not is_stanlis_error
        print(
            f"{program.stem:50} {seconds[-1]:7.2f} {len(points):6} {errors[0]:8.0e} {errors[1]:8.0e}{remark}",
            flush=True,
        )
    print(f"{len(programs) - failures - stanlis_errors} of {len(programs)} models agree with stanli.")
    print(f"In {stanlis_errors} more the densities agree, and only Hyla's gradient is that density's slope.")
    print(
        f"From source to the first gradient: median {median(seconds):.2f} s, longest {max(seconds):.2f} s.\n"
    )
    return not failures


def errors_from(found, expected) -> float:
    """How many joint Monte Carlo errors apart the means, or the SDs, are."""
    mean = abs(found.mean() - expected.mean()) / np.hypot(mcse_mean(found), mcse_mean(expected))
    return float(
        np.fmax(mean, abs(found.std() - expected.std()) / np.hypot(mcse_sd(found), mcse_sd(expected)))
    )


def reference_draws(database: Path, only: list[str], seed: int) -> bool:
    results = []
    print(f"{'posterior':58} {'CPU s':>6} {'errors':>6}  worst; verdict")
    for entry, program, data, draws in posteriors(database, only):
        if draws.is_file():
            chains, started = unzipped(draws), time.process_time()
            fit = hyla.sample(hyla.StanModel(program, unzipped(data)), seed=seed, quiet=True)
            seconds = time.process_time() - started
            errors = {
                name: errors_from(fit[name], np.array([chain[name] for chain in chains], float))
                for name in chains[0]
            }
            worst = max(errors, key=lambda name: np.nan_to_num(errors[name]))
            results.append(errors[worst] < MOST_ERRORS)
            verdict = "trusted" if fit.verdict.converged else fit.verdict.problems[0][:60]
            print(f"{entry['name']:58} {seconds:6.1f} {errors[worst]:6.1f}  {worst}; {verdict}", flush=True)
    print(f"{sum(results)} of {len(results)} posteriors agree with their reference draws.")
    return all(results)
