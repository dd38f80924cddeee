"""What a run under way is waiting for, and how many more draws it is likely to need."""

from typing import NamedTuple

from hyla.core.problem import shortened
from hyla.posterior.estimates import summarise, summarise_ages
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.verdict.mixing import MIN_ESS
from hyla.posterior.verdict.trees import MAX_ASDSF

# An ESS from fewer draws of each run is too rough to show. More numbers would hold the chains up for seconds.
_FEWEST_DRAWS, _MOST_NUMBERS = 20, 2 * 10**7
_LONGEST_NAME = 40


class Forecast(NamedTuple):
    slowest: str  # It names the quantity, with its figure and the verdict's limit.
    kept_steps: float  # Each run is likely to need this many steps after those that the summary drops.


def forecast(run: Run) -> Forecast | None:
    """An ESS grows in proportion to the draws, and the ASDSF falls with their square root."""
    kept = run.length - run.skipped
    is_affordable = run.runs * kept * len(run.columns) <= _MOST_NUMBERS and run.pooled_trees == 1
    if not (run.has_estimates and kept >= _FEWEST_DRAWS and is_affordable):
        return None
    trees = run.trees
    estimates = summarise(run) | (summarise_ages(trees) if isinstance(trees, DatedTrees) else {})
    sizes = {name: each.least_ess for name, each in estimates.items()}
    if trees and (split := trees.slowest_split):
        sizes[f"the split {split.name}"] = split.ess
    factors = {
        f"{shortened(name, _LONGEST_NAME)}, with ESS {size:,.0f} ({MIN_ESS} needed)": MIN_ESS / size
        for name, size in sizes.items()
        if size > 0
    }
    if trees and (asdsf := trees.asdsf):
        text = f"the runs' agreement, with ASDSF {asdsf:.3f} ({MAX_ASDSF} needed)"
        factors[text] = (asdsf / MAX_ASDSF) ** 2
    slowest = max(factors, key=factors.__getitem__, default=None)
    return Forecast(slowest, kept * run.thin * factors[slowest]) if slowest else None
