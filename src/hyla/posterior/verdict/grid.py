"""Whether a grid is wide enough, and fine enough."""

from hyla.core.grid import Grid
from hyla.posterior.verdict.findings import Findings, listed

# This is a judgement: it is a twenty-fifth of the mass beyond one end of a 95% interval.
MAX_MASS_OUTSIDE = 0.001
# One point may hold these shares of a marginal, whose quantiles are points, and of each line of cells.
# A normal density reaches them when its points are 0.45 and 1.1 standard deviations apart.
MAX_MARGINAL_SHARE, MAX_LINE_SHARE = 0.18, 0.45


def _judge_limits(findings: Findings, grid: Grid) -> None:
    bounds = "If a limit is a true bound, declare it; a Python function should return -inf beyond a bound"
    if grid.mass_outside is None:
        edges = listed([f"{tail.axis} {tail.side} {tail.limit:g}" for tail in grid.tails])
        findings.add(
            f"Mass lies beyond the edge of the grid and does not die away ({edges}), so the posterior is "
            "improper or has very long tails",
            f"use proper priors, or --method nuts. {bounds}",
        )
        return
    wanted, is_met = f"under {MAX_MASS_OUTSIDE:.1%}", grid.mass_outside <= MAX_MASS_OUTSIDE
    if not findings.meets("Mass cut off", f"{grid.mass_outside:.2%}", wanted, is_met):
        noticeable = MAX_MASS_OUTSIDE / len(grid.tails)
        edges = ", ".join(
            f"{tail.mass:.2%} with {tail.axis} {tail.side} {tail.limit:g}"
            for tail in grid.tails
            if tail.mass and tail.mass > noticeable
        )
        findings.add(
            f"Mass lies beyond the edge of the grid, which cuts off {grid.mass_outside:.2%} of the posterior "
            f"({edges})",
            f"widen those limits, or give none and they will be found. {bounds}",
        )


def _is_coarse(grid: Grid, number: int) -> bool:
    """A thin ridge can cross many points of each marginal, yet few of any one line."""
    return bool(
        grid.axes[number].name in grid.unresolved
        or grid.marginal(number).max() > MAX_MARGINAL_SHARE
        or grid.mass.max(number).sum() > MAX_LINE_SHARE
    )


def judge_grid(findings: Findings, grid: Grid) -> None:
    _judge_limits(findings, grid)
    continuous = [number for number, axis in enumerate(grid.axes) if not axis.discrete]
    if coarse := [grid.axes[number].name for number in continuous if _is_coarse(grid, number)]:
        findings.add(
            f"The grid is too coarse for {listed(coarse)}, where a peak falls on too few points",
            "use more points, narrower limits, or --method nuts",
        )
    grounds = []
    if continuous:
        grounds.append(
            f"the grid is fine enough, and a search beyond its limits found under {MAX_MASS_OUTSIDE:.1%} "
            "of the mass"
        )
    if discrete := [axis.name for axis in grid.axes if axis.discrete]:
        grounds.append(f"the sum takes in only the listed values of {listed(discrete)}")
    findings.grounds = "; ".join(grounds)
