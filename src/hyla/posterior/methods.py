"""What the summary and the verdict know about each method."""

import math
from typing import NamedTuple

from hyla.posterior.run import Run

_RULE_OUT_PEAKS = "rule out all peaks but one with bounds, an order or tighter priors, or try --method mc3"
_ANOTHER_METHOD = "use --method mc3, or if the model has a gradient, --method nuts"
_COMPARE_TRACES = "compare the runs' traces, and run again with heated chains or with one peak ruled out"
_MORE_HEATED_CHAINS = "run again with more heated chains (try --chains {chains})"


class MethodFacts(NamedTuple):
    title: str
    # Chains that have hardly any effective draws after so many steps have not begun to mix. The steps are
    # about a ninth of the method's cap, at which the chains would still be short of the ESS that is needed.
    steps_to_mix: float = math.inf
    # These two are for long tails; `verdict.tails.is_too_soon_to_stop` explains them. Of NUTS on three
    # groups, most runs that stopped with a wrong answer took under 15 steps for each needed effective draw.
    steps_for_a_tail_draw: int = 150
    sticky_steps: int = 48
    is_nuts: bool = False
    remedy_for_peaks: str = _RULE_OUT_PEAKS  # It may ask for a number of `{chains}`.
    grounds: str = ""  # These are the reasons to trust a method that has no checks.


_FACTS = {
    "nuts": MethodFacts("NUTS", 2250, 15, 12, is_nuts=True),
    "metropolis": MethodFacts("Metropolis", 30_000, remedy_for_peaks=_ANOTHER_METHOD),
    "mc3": MethodFacts("Metropolis coupling", 30_000, remedy_for_peaks=_MORE_HEATED_CHAINS),
    "trees": MethodFacts("Tree MCMC", remedy_for_peaks=_MORE_HEATED_CHAINS),
    "stones": MethodFacts("Stepping stones", remedy_for_peaks=_MORE_HEATED_CHAINS),
    "grid": MethodFacts("Grid"),
    "optimize": MethodFacts(
        "Optimisation", grounds="the optimiser reached a peak, though a peak says nothing of uncertainty"
    ),
    "simulation": MethodFacts(
        "Simulation", grounds="the program has no parameters, so its draws are independent"
    ),
    "foreign": MethodFacts("MCMC", remedy_for_peaks=_COMPARE_TRACES),
}


def facts_of(run: Run) -> MethodFacts:
    return _FACTS.get(run.origin.method, MethodFacts("MCMC"))
