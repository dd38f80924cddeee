"""Parameters with long tails, which need more draws than their ESS suggests.

A chain visits such a tail in rare, long excursions. Until it has made one, its ESS is high and its errors are
small, so the runs that have not met the tail would be the first to stop. The length of the tail is therefore
read from quantiles, which such a run already shows well, and not from moments, which wait on the excursion.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.diagnostics.convergence import ess_far_tail
from hyla.posterior.estimates import Estimate
from hyla.posterior.run import Run
from hyla.posterior.verdict.findings import Findings, listed
from hyla.posterior.verdict.mixing import MIN_ESS

# A tail's length is the distance from the median to the 99% point, over that to the 75% point. It is 3.4 for
# a normal, 5.6 for an exponential, and about 17 for the SD of three groups.
_LONG = 7.0
_NO_MEAN = 28.0  # a Cauchy has 32
# The ESS that is needed rises with the square of the length, up to this.
_MOST_ESS = 2400
# The elements of longer vectors take their tails from a few scales, which are judged.
_MOST_ELEMENTS = 6
# Of NUTS alone on three groups, most runs that stopped with a wrong answer took under this many steps for
# each effective draw that they needed. None had so large a share of its draws effective in the far tail.
_STEPS_FOR_EACH, _NEARLY_INDEPENDENT = 15, 0.5
# A chain that takes this many steps for an effective draw hardly enters the tail, and goes on to a larger
# ESS.
_STICKY, _MORE_IF_STICKY = 12, 4
_FOR_A_RANDOM_WALK = 150, 48  # in place of those two numbers of steps


class _Tail(NamedTuple):
    name: str
    ess: float
    length: float

    @property
    def needed(self) -> int:
        return int(min(MIN_ESS * (self.length / _LONG) ** 2, _MOST_ESS) // 100 * 100)


def _lengths(draws: Floats) -> Floats:
    """For each row, that of the longer of its two tails."""
    low, lower, median, upper, high = np.quantile(np.sort(draws), [0.01, 0.25, 0.5, 0.75, 0.99], axis=1)
    with np.errstate(all="ignore"):
        return np.fmax((high - median) / (upper - median), (median - low) / (median - lower))


def _long_tails(run: Run, estimates: Mapping[str, Estimate]) -> list[_Tail]:
    """Of the parameters that pass the usual test, the one that falls furthest short first."""
    few = (each for each in run.variables if each.role == "parameter" and each.size <= _MOST_ELEMENTS)
    names = [name for each in few for name in each.column_names() if estimates[name].ess_tail >= MIN_ESS]
    if run.taxa or not names:
        return []
    tails, lengths = [], _lengths(np.array([run.column(name).ravel() for name in names]))
    for name, length in zip(names, lengths.tolist(), strict=True):
        if length > _LONG:
            # The chains of a regression on several trees rightly differ, so they give no joint figure.
            outermost = ess_far_tail(run.by_chain(run.column(name))) if run.pooled_trees == 1 else math.nan
            tails.append(_Tail(name, float(np.fmin(estimates[name].ess_tail, outermost)), length))
    return sorted(tails, key=lambda each: each.ess / each.needed)


def judge_tails(findings: Findings, estimates: Mapping[str, Estimate]) -> None:
    if findings.is_hopeless or not (tails := _long_tails(findings.run, estimates)):
        return
    if (wild := [each.name for each in tails if each.length > _NO_MEAN]) and not findings.run.survey.get(
        "peaks"
    ):
        findings.notes.append(
            f"The tail of {listed(wild)} is so long that the mean and the SD rest on a few draws, and may "
            "not exist: report the median and the interval."
        )
    size, needed = math.floor(tails[0].ess), tails[0].needed
    if not findings.meets("ESS of a long tail", f"{size:,}", f"{needed:,} or more", size >= needed):
        names = findings.named(each.name for each in tails if each.ess < each.needed)
        findings.too_short(
            f"There are too few effective draws for the long tail of {names} "
            f"(ESS {size}; with such a tail it should be {needed} or more)",
            1.5 * needed / size,
        )


def is_too_soon_to_stop(run: Run, estimates: Mapping[str, Estimate]) -> bool:
    """Even that ESS comes soonest to runs that have not met the tail, so a long tail also takes time."""
    if run.survey.get("interweaves"):  # those moves leave a tail as quickly as they enter it
        return False
    draws = run.runs * (run.length - run.skipped)
    steps = draws * run.thin
    for_each, sticky = (_STEPS_FOR_EACH, _STICKY) if run.origin.method == "nuts" else _FOR_A_RANDOM_WALK
    return any(
        (each.ess < _NEARLY_INDEPENDENT * draws and steps < for_each * each.needed)
        or each.ess < min(steps / sticky, _MORE_IF_STICKY * each.needed)
        for each in _long_tails(run, estimates)
    )
