"""How well a model predicts each row from all the others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyla.core.arrays import Floats
from hyla.formula.parsing.syntax import listed
from hyla.posterior.diagnostics.psis import greatest_reliable_k
from hyla.posterior.presentation import aligned


def standard_error_of_sum(values: Floats) -> float:
    return float(np.sqrt(len(values) * np.var(values, ddof=1))) if len(values) > 1 else np.nan


@dataclass(frozen=True, repr=False, eq=False)
class Loo:
    """The result of leave-one-out cross-validation, as `fit.loo()` returns it.

    Attributes:
        pointwise: The elpd_loo, p_loo and pareto_k of each row, under the table's own labels.
        draws: The number of draws that it was computed from.
        is_converged: Whether the verdict on the run itself is good.

    Examples:
        >>> loo = hyla.load("species").loo()
        >>> len(loo.pareto_k) == len(loo.pointwise)
        True
    """

    pointwise: pd.DataFrame
    draws: int
    is_converged: bool

    @property
    def elpd_loo(self) -> float:
        """The expected log predictive density, summed over the rows. Higher is better."""
        return float(self.pointwise["elpd_loo"].to_numpy().sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd_loo`."""
        return standard_error_of_sum(self.pointwise["elpd_loo"].to_numpy())

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(self.pointwise["p_loo"].to_numpy().sum())

    @property
    def pareto_k(self) -> pd.Series:
        """Each row's Pareto k, which is high where the row sways the fit too much to be estimated."""
        return self.pointwise["pareto_k"]

    @property
    def unreliable(self) -> pd.Index:
        """The rows whose k is too high for this many draws."""
        return self.pointwise.index[~(self.pareto_k <= greatest_reliable_k(self.draws))]

    @property
    def problems(self) -> list[str]:
        """The reasons to distrust this result, as sentences."""
        found = [] if self.is_converged else ["The run itself cannot be trusted yet: see its verdict."]
        if rows := list(map(str, self.unreliable)):
            found.append(
                f"Pareto k is above {greatest_reliable_k(self.draws):.2g} in {len(rows):,} of "
                f"{len(self.pointwise):,} rows ({listed(rows, 8)}), so elpd_loo is probably too high. "
                "Each sways the fit too much: check them, or use a family with heavier tails."
            )
        return found

    def __repr__(self) -> str:
        rows = {
            "elpd_loo": (self.elpd_loo, self.se),
            "p_loo": (self.p_loo, standard_error_of_sum(self.pointwise["p_loo"].to_numpy())),
            "looic": (-2 * self.elpd_loo, 2 * self.se),
        }
        table = [["", "Estimate", "SE"], *([name, f"{x:.1f}", f"{se:.1f}"] for name, (x, se) in rows.items())]
        good = f"You can trust this: every Pareto k is under {greatest_reliable_k(self.draws):.2g}."
        head = f"PSIS-LOO from {self.draws:,} draws and {len(self.pointwise):,} rows."
        return "\n".join([head, "", *aligned(table), "", *(self.problems or [good])])
