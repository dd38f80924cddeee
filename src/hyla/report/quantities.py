"""Which of a run's columns are drawn, and from which of its draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.posterior.run import Run

MOST_SHOWN = 12
_MOST_DRAWS = 12_000
_LOG_DENSITIES = {"lp__", "lprior", "log_lik", "LnL", "LnPr"}


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    draws: Floats  # (run, draw): evenly spaced among those kept

    @property
    def finite(self) -> Floats:
        """Within the range where a square and a density still fit in a float."""
        draws = self.draws[np.abs(self.draws) < 1e150]
        return np.where(np.abs(draws) < 1e-280, 0.0, draws)


def stride(run: Run, most: int = _MOST_DRAWS) -> int:
    """Which leaves about so many of the kept draws, in all."""
    return max(math.ceil((run.length - run.skipped) / max(most // run.runs, 10)), 1)


def some_draws(run: Run, names: Sequence[str], most: int = _MOST_DRAWS) -> Floats:
    """Shaped (run, draw, name)."""
    return np.asarray(run.kept()[:, :: stride(run, most), [run.columns[name] for name in names]])


def quantities(run: Run, names: Sequence[str]) -> list[Quantity]:
    draws = some_draws(run, names)
    return [Quantity(name, draws[..., number]) for number, name in enumerate(names)]


def leading_names(run: Run) -> list[str]:
    """All that is summarised, with a regression's table or else the parameters first."""
    tabled = [name for labels in run.origin.sections.values() for name in labels]
    variables = sorted(run.variables, key=lambda each: each.role != "parameter")
    others = (name for each in variables if each.role != "sampler" for name in each.column_names())
    return list(dict.fromkeys([*tabled, *others]))


def names_of(run: Run, wanted: str | Sequence[str] | None = None) -> list[str]:
    """The columns of these variables or elements; by default, the first parameters."""
    if not run.has_estimates or run.origin.is_optimum:
        raise InputError("This result has no draws to plot.", "Use hyla.sample or hyla.grid, to the end.")
    if wanted is None:
        free = {name for each in run.variables if each.role == "parameter" for name in each.column_names()}
        return [name for name in leading_names(run) if name in free or not free][:MOST_SHOWN]
    elements = {each.name: each.column_names() for each in run.variables}
    elements |= {name: [name] for name in run.columns}
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted:
        if name not in elements:
            remedy = suggest(name, elements, "See fit.summary() for the names.")
            raise InputError(f"The run has no '{name}'.", remedy)
    return [element for name in wanted for element in elements[name]]


def result_names(run: Run) -> list[str]:
    """Without the log densities, which follow the prior and the likelihood by definition."""
    return [name for name in leading_names(run) if name.partition("[")[0] not in _LOG_DENSITIES]
