"""What a user can say of a dated tree. The defaults are MrBayes 3.2.7's."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hyla.phylo.parameters.priors import Beta, Exponential, Fixed, Gamma, PositivePrior

Process: TypeAlias = Literal["uniform", "birthdeath", "coalescent", "fossilization"]
Sampling: TypeAlias = Literal["random", "diversity", "fossiltip"]

ROOT = "root"
UNIT_RATE = Fixed((1.0,))  # ages are then in substitutions per site
TREE_AGE_PRIOR = Gamma(1.0, 1.0)
_SPECIATION_PRIOR, _POPULATION_PRIOR, _FLAT = Exponential(10.0), Gamma(1.0, 10.0), Beta(1.0, 1.0)
# The relaxed clocks, with the priors of their variances. Those of iln and wn are MrBayes 3.2.8's.
VARIANCE_PRIORS = {
    "igr": Exponential(10.0),
    "wn": Exponential(10.0),
    "iln": Exponential(1.0),
    "tk02": Exponential(1.0),
}
INDEPENDENT = ("igr", "wn", "iln")
_DEFINITIONS = {
    "strict": "one rate on all branches",
    "igr": "as in MrBayes 3.2.7 (3.2.8 calls it wn), a branch's length is gamma, with mean l (the clock rate "
    "times its duration) and variance l igrvar",
    "wn": "a branch's length is gamma, with mean l (the clock rate times its duration) and variance l wnvar",
    "iln": "each branch's relative rate is lognormal, with mean 1 and variance ilnvar",
    "tk02": "as in MrBayes 3.2.7, a node's relative rate is lognormal, with its parent's as mean and "
    "variance l tk02var, where l is the clock rate times the time between them",
}


@dataclass(frozen=True)
class Calibration:
    """The prior of the age of one taxon, or of a clade's last common ancestor."""

    name: str
    taxa: frozenset[int]
    prior: PositivePrior
    text: str  # as the user gave it
    file: str | None = None
    line: int | None = None

    @property
    def limits(self) -> tuple[float, float]:
        if isinstance(self.prior, Fixed):
            return self.prior.values[0], self.prior.values[0]
        (terms,) = self.prior.terms()
        return terms.lower, terms.upper

    def __str__(self) -> str:
        return f"{self.name}={self.text}"


@dataclass(frozen=True)
class Clock:
    """Subsets share a variance if they agree in all but `rates_link`, and their rates if in that too."""

    kind: str = "strict"
    variance: PositivePrior | None = None
    variance_link: int = 0
    rates_link: int = 0

    def __str__(self) -> str:
        return f"{self.kind}: {_DEFINITIONS[self.kind]}" + f"; {self.kind}var {self.variance}" * bool(
            self.variance
        )


@dataclass(frozen=True)
class Dating:
    process: Process = "uniform"
    rate: PositivePrior = UNIT_RATE
    calibrations: tuple[Calibration, ...] = ()  # one has all the taxa, unless the process is the coalescent

    sampling: Sampling = "random"
    sampled_share: float = 1.0  # of the living species
    speciation: PositivePrior = _SPECIATION_PRIOR
    extinction: Beta | Fixed = _FLAT
    fossilization: Beta | Fixed = _FLAT
    # For each of those three, the ages at which it changes, the oldest first.
    shifts: tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]] = ((), (), ())

    population: PositivePrior = _POPULATION_PRIOR
    copies: float = 2.0  # of a gene, in each member of the population

    present: float | None = None  # the calendar year of age 0, if the tips have dates

    @property
    def birth_death_priors(self) -> tuple[PositivePrior | Beta, ...]:
        """Of speciation, extinction and fossilization, as far as the process has them."""
        count = {"birthdeath": 2, "fossilization": 3}.get(self.process, 0)
        return (self.speciation, self.extinction, self.fossilization)[:count]
