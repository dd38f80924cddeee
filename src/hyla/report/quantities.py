"""Which of a run's columns are drawn, and from which of its draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.posterior.run import Run
from hyla.posterior.selection import matching

# Both are judgements: four rows of three charts fill a page, and more draws would not change a curve.
MOST_SHOWN, _MOST_DRAWS = 12, 12_000
_LOG_DENSITIES = {"lp__", "lprior", "log_lik", "LnL", "LnPr"}


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    draws: Floats  # They are shaped (run, draw), and evenly spaced among those kept.

    @cached_property
    def finite(self) -> Floats:
        """The draws that are small enough for their squares and densities to fit in a float, in order."""
        draws = np.sort(self.draws[np.abs(self.draws) < 1e150])
        return np.where(np.abs(draws) < 1e-280, 0.0, draws)


def stride(run: Run, most: int = _MOST_DRAWS) -> int:
    """The step between draws that leaves about `most` of the kept ones, over all runs."""
    return max(math.ceil((run.length - run.skipped) / max(most // run.runs, 10)), 1)


def some_draws(run: Run, names: Sequence[str], most: int = _MOST_DRAWS) -> Floats:
    """Evenly spaced kept draws of these columns, shaped (run, draw, name)."""
    return np.asarray(run.kept()[:, :: stride(run, most), [run.columns[name] for name in names]])


def quantities(run: Run, names: Sequence[str]) -> list[Quantity]:
    return list(map(Quantity, names, np.moveaxis(some_draws(run, names), 2, 0).copy()))


def leading_names(run: Run) -> list[str]:
    """All that is summarised, with a regression's table or else the parameters first."""
    return list(dict.fromkeys([*run.origin.labels, *run.parameter_names, *run.summarised_names]))


def require_draws(run: Run) -> None:
    if not run.has_estimates or run.origin.is_optimum:
        raise InputError("This result has no draws to plot.", "Use hyla.sample or hyla.grid, to the end.")


def names_of(run: Run, wanted: str | Sequence[str] | None = None) -> list[str]:
    """The columns of these variables or elements; by default, the first parameters."""
    require_draws(run)
    if wanted is None:
        free = set(run.parameter_names)
        return [name for name in leading_names(run) if name in free or not free][:MOST_SHOWN]
    return matching(run, run.columns, wanted)


def result_names(run: Run, wanted: str | Sequence[str] | None = None) -> list[str]:
    """The wanted columns. The default leaves out the log densities, which always follow the prior."""
    if wanted is not None:
        return names_of(run, wanted)

    return [name for name in leading_names(run) if name.partition("[")[0] not in _LOG_DENSITIES]
