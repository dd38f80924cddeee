"""A run that fits each of several trees, and pools them with equal weights.

The trees rightly differ, so chains are compared only within a tree.
"""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.diagnostics import convergence


@dataclass(frozen=True, eq=False)
class ByTree:
    """One quantity's figures for each tree."""

    mean: Floats
    variance: Floats
    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    mcse_mean: Floats

    @property
    def tree_share(self) -> float:
        """The share of the variance that lies between the trees' means, less what Monte Carlo error gives."""
        noise = np.mean(np.nan_to_num(self.mcse_mean) ** 2) * (1 - 1 / len(self.mean))
        between = max(float(self.mean.var() - noise), 0.0)
        return between / (between + float(self.variance.mean())) if self.variance.any() else np.nan

    @property
    def judged(self) -> tuple[float, float, float]:
        """The largest R-hat, and the bulk and tail ESS of a tree.

        Those are harmonic means, since the trees' errors add as squares. One stuck tree can sink them.
        """
        with np.errstate(all="ignore"):
            bulk, tail = ((each > 0).sum() / np.nansum(1 / each) for each in (self.ess_bulk, self.ess_tail))
        return float(np.fmax.reduce(self.rhat)), float(bulk), float(tail)

    @property
    def pooled(self) -> tuple[float, float, float, float]:
        """R-hat and both ESSs of all the trees together, and the pooled mean's error given these trees."""
        (rhat, bulk, tail), trees = self.judged, len(self.mean)
        return rhat, trees * bulk, trees * tail, float(np.linalg.norm(self.mcse_mean)) / trees


def by_tree(batch: Floats, trees: int) -> list[ByTree]:
    """Each quantity's figures, from draws shaped (quantity, chain, draw)."""
    draws = batch.reshape(len(batch), trees, -1, batch.shape[2])
    with np.errstate(all="ignore"):
        return list(map(ByTree, draws.mean((2, 3)), draws.var((2, 3)), *convergence.of_a_summary(draws)))
