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
    """`pointwise` has elpd_loo, p_loo and pareto_k for each row, under the table's own labels."""

    pointwise: pd.DataFrame
    draws: int
    is_converged: bool

    @property
    def elpd_loo(self) -> float:
        return float(self.pointwise["elpd_loo"].to_numpy().sum())

    @property
    def se(self) -> float:
        return standard_error_of_sum(self.pointwise["elpd_loo"].to_numpy())

    @property
    def p_loo(self) -> float:
        return float(self.pointwise["p_loo"].to_numpy().sum())

    @property
    def pareto_k(self) -> pd.Series:
        return self.pointwise["pareto_k"]

    @property
    def unreliable(self) -> pd.Index:
        """The rows whose k is too high for this many draws."""
        return self.pointwise.index[~(self.pareto_k <= greatest_reliable_k(self.draws))]

    @property
    def problems(self) -> list[str]:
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
        table = [
            ["", "Estimate", "SE"],
            *([name, *(f"{each:.1f}" for each in pair)] for name, pair in rows.items()),
        ]
        good = f"You can trust this: every Pareto k is under {greatest_reliable_k(self.draws):.2g}."
        head = f"PSIS-LOO from {self.draws:,} draws and {len(self.pointwise):,} rows."
        return "\n".join([head, "", *aligned(table), "", *(self.problems or [good])])
