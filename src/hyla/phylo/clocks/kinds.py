"""The kinds of clock that a user can name. `rates` has the distributions of their rates."""

from dataclasses import dataclass
from typing import NamedTuple

from hyla.core.description import Reference
from hyla.phylo.parameters.priors import Exponential, PositivePrior

STRICT, WHITE_NOISE, LOGNORMAL, AUTOCORRELATED = range(4)


class ClockKind(NamedTuple):
    name: str
    distribution: int
    definition: str
    variance: PositivePrior | None = None  # This is the default prior of its variance.
    # The rates keep their prior if the variance grows with this power of any stretch of the tree.
    variance_power: float = 0.0
    reference: Reference | None = None

    @property
    def is_relaxed(self) -> bool:
        return self.distribution != STRICT

    @property
    def is_independent(self) -> bool:
        """Whether each branch draws its rate with no regard to the others."""
        return self.distribution in (WHITE_NOISE, LOGNORMAL)


_LEPAGE = Reference(
    "Lepage et al. 2007",
    "Lepage T, Bryant D, Philippe H, Lartillot N (2007). A general comparison of relaxed molecular clock "
    "models. Molecular Biology and Evolution 24:2669-2680.",
)
_DRUMMOND = Reference(
    "Drummond et al. 2006",
    "Drummond AJ, Ho SYW, Phillips MJ, Rambaut A (2006). Relaxed phylogenetics and dating with confidence. "
    "PLoS Biology 4:e88.",
)
_THORNE = Reference(
    "Thorne and Kishino 2002",
    "Thorne JL, Kishino H (2002). Divergence time and evolutionary rate estimation with multilocus data. "
    "Systematic Biology 51:689-702.",
)
_WN = "a branch's length is gamma, with mean l (the clock rate times its duration) and variance l"
_IGR = f"as in MrBayes 3.2.7 (3.2.8 calls it wn), {_WN} igrvar"
_ILN = "each branch's relative rate is lognormal, with mean 1 and variance ilnvar"
_TK02 = (
    "as in MrBayes 3.2.7, a node's relative rate is lognormal, with its parent's as mean and variance l "
    "tk02var, where l is the clock rate times the time between them"
)
# The priors of the variances are the defaults of MrBayes 3.2.7, and for iln and wn those of 3.2.8.
_KINDS = (
    ClockKind("strict", STRICT, "one rate on all branches"),
    ClockKind("igr", WHITE_NOISE, _IGR, Exponential(10.0), 1.0, _LEPAGE),
    ClockKind("iln", LOGNORMAL, _ILN, Exponential(1.0), 0.0, _DRUMMOND),
    ClockKind("wn", WHITE_NOISE, f"{_WN} wnvar", Exponential(10.0), 1.0, _LEPAGE),
    ClockKind("tk02", AUTOCORRELATED, _TK02, Exponential(1.0), -1.0, _THORNE),
)
CLOCKS = {each.name: each for each in _KINDS}


@dataclass(frozen=True)
class Clock:
    """Subsets share a variance if they agree in all but `rates_link`, and their rates if in that too."""

    kind: ClockKind = CLOCKS["strict"]
    variance: PositivePrior | None = None
    variance_link: int = 0
    rates_link: int = 0

    def __str__(self) -> str:
        text = f"{self.kind.name}: {self.kind.definition}"
        return f"{text}; {self.kind.name}var {self.variance}" if self.variance else text
