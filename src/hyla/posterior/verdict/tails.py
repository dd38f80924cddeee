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
from hyla.posterior.methods import facts_of
from hyla.posterior.run import Run
from hyla.posterior.verdict.findings import Findings, listed
from hyla.posterior.verdict.mixing import MIN_ESS

# A tail's length is the distance from the median to the 99% point, over that to the 75% point. It is 3.4 for
# a normal, 5.6 for an exponential, and about 17 for the SD of three groups.
_LONG = 7.0
_NO_MEAN = 28.0  # A Cauchy, which has no mean, has a length of 32.
# The ESS that is needed rises with the square of the length, up to this.
_MOST_ESS = 2400
# The elements of longer vectors take their tails from a few scales, which are judged.
_MOST_ELEMENTS = 6
# Of the runs of NUTS on three groups that stopped with a wrong answer, none had so large a share of its draws
# effective in the far tail.
_NEARLY_INDEPENDENT = 0.5
_MORE_IF_STICKY = 4  # Four times the ESS halves the error.


class _Tail(NamedTuple):
    name: str
    ess: float
    length: float

    @property
    def needed(self) -> int:
        return int(min(MIN_ESS * (self.length / _LONG) ** 2, _MOST_ESS) // 100 * 100)


def _lengths(draws: Floats) -> Floats:
    """The length of the longer tail of each row."""
    low, lower, median, upper, high = np.quantile(np.sort(draws), [0.01, 0.25, 0.5, 0.75, 0.99], axis=1)
    with np.errstate(all="ignore"):
        return np.fmax((high - median) / (upper - median), (median - low) / (median - lower))


def _long_tails(run: Run, estimates: Mapping[str, Estimate]) -> list[_Tail]:
    """The long tails of the parameters that pass the usual test, first the one that is furthest short."""
    few = (each for each in run.variables if each.role == "parameter" and each.size <= _MOST_ELEMENTS)
    names = [name for each in few for name in each.column_names() if estimates[name].ess_tail >= MIN_ESS]
    if run.is_phylogeny or not names:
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
    wild = [each.name for each in tails if each.length > _NO_MEAN]
    if wild and not findings.run.survey.get("peaks"):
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
    """Even that ESS comes soonest to runs that have not met the tail, so a long tail also takes time.

    Unless its draws are nearly independent, a run needs its method's `steps_for_a_tail_draw` for each
    effective draw. A chain that takes over `sticky_steps` for each hardly enters the tail, so it goes on to
    a larger ESS.
    """
    if run.survey.get("interweaves"):  # Those moves leave a tail as quickly as they enter it.
        return False
    draws = run.runs * (run.length - run.skipped)
    steps, method = draws * run.thin, facts_of(run)
    return any(
        (each.ess < _NEARLY_INDEPENDENT * draws and steps < method.steps_for_a_tail_draw * each.needed)
        or each.ess < min(steps / method.sticky_steps, _MORE_IF_STICKY * each.needed)
        for each in _long_tails(run, estimates)
    )
