"""The marginal likelihood from a run of stepping stones, and its Monte Carlo error."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.diagnostics.convergence import ess_mean
from hyla.posterior.run import Run


@dataclass(frozen=True)
class Evidence:
    powers: Floats  # The stones are in the order in which they were crossed.
    by_run: Floats  # The log of each ratio of marginal likelihoods is shaped (run, stone).
    log_evidence: float
    error_within: float  # This comes from the scatter and the autocorrelation of the weights.
    fewest_effective: float  # The weights on the worst stone amount to this many draws.

    @property
    def error_between(self) -> float:
        totals = self.by_run.sum(axis=1)
        return float(totals.std(ddof=1) / math.sqrt(len(totals))) if len(totals) > 1 else 0.0

    @property
    def error(self) -> float:
        return max(self.error_within, self.error_between)


def evidence(run: Run) -> Evidence | None:
    """The estimate, or None unless every stone was crossed.

    A draw's weight is the mean over all the steps that led to it.
    """
    if not (run.origin.is_stepping_stones and run.finished):
        return None
    powers, logs = run.column("power__")[0], run.column("log_weight__")
    is_kept = ~np.isnan(logs[0])
    crossed = np.array(list(dict.fromkeys(powers[is_kept].tolist())))
    by_run, total, variance, fewest = [], 0.0, 0.0, math.inf
    for power in crossed:
        own = logs[:, is_kept & (powers == power)]
        by_run.append(np.logaddexp.reduce(own, axis=1) - math.log(own.shape[1]))
        mean = np.logaddexp.reduce(by_run[-1]) - math.log(len(own))
        weights = np.exp(own - mean)
        size = float(ess_mean(weights)) if own.shape[1] >= 8 else math.nan
        total += mean
        effective = size if size < weights.size else weights.size
        variance += weights.var(ddof=min(1, weights.size - 1)) / effective
        fewest = min(fewest, weights.size / (weights**2).mean())
    return Evidence(crossed, np.array(by_run).T, float(total), math.sqrt(variance), float(fewest))


def write_stones(run: Run, path: Path) -> None:
    """Write the ratios in the layout of MrBayes's .ss file."""
    if found := evidence(run):
        runs = [f"run{number + 1}" for number in range(run.runs)]
        lines = ["[The log of the ratio of marginal likelihoods that each run found at each step]"]
        lines.append("\t".join(["Step", "Power", *runs]))
        for number, (power, ratios) in enumerate(zip(found.powers, found.by_run.T, strict=True), 1):
            lines.append("\t".join([str(number), f"{power:.4f}", *(f"{ratio:.6f}" for ratio in ratios)]))
        path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
