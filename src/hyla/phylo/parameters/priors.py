"""The priors of a tree model. Each reduces to a few coefficients, so the sampler needs no case for any."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TypeAlias


def _listed(values: tuple[float, ...]) -> str:
    if len(values) > 6 and len(set(values)) == 1:
        return f"{values[0]:.6g} for each of {len(values)}"
    return ", ".join(f"{value:.6g}" for value in values[:20]) + (", ..." if values[20:] else "")


@dataclass(frozen=True)
class Terms:
    """Within limits, the log density constant + power log y - rate y - tail log(1+y) + head log(1-y)
    - square (y - centre)² - log_square (log y - centre)², where y = x - offset."""

    constant: float = 0.0
    power: float = 0.0
    rate: float = 0.0
    tail: float = 0.0
    head: float = 0.0
    lower: float = 0.0
    upper: float = math.inf
    offset: float = 0.0
    centre: float = 0.0
    square: float = 0.0
    log_square: float = 0.0


@dataclass(frozen=True)
class Fixed:
    values: tuple[float, ...]

    def __str__(self) -> str:
        return f"fixed at {_listed(self.values)}"

    def quantile(self, share: float) -> float:
        return self.values[0]


@dataclass(frozen=True)
class Exponential:
    rate: float

    def terms(self) -> list[Terms]:
        return [Terms(math.log(self.rate), rate=self.rate)]

    def __str__(self) -> str:
        return f"Exponential(rate {self.rate:g})"

    def quantile(self, share: float) -> float:
        return -math.log1p(-share) / self.rate


@dataclass(frozen=True)
class Uniform:
    lower: float
    upper: float

    def terms(self) -> list[Terms]:
        return [Terms(-math.log(self.upper - self.lower), lower=self.lower, upper=self.upper)]

    def __str__(self) -> str:
        return f"Uniform({self.lower:g}, {self.upper:g})"

    def quantile(self, share: float) -> float:
        return self.lower + share * (self.upper - self.lower)


@dataclass(frozen=True)
class Gamma:
    shape: float
    rate: float
    offset: float = 0.0

    def terms(self) -> list[Terms]:
        constant = self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return [Terms(constant, self.shape - 1, self.rate, lower=self.offset, offset=self.offset)]

    def __str__(self) -> str:
        excess = f"Exponential(mean {1 / self.rate:g})"
        excess = excess if self.shape == 1 else f"Gamma(shape {self.shape:g}, rate {self.rate:g})"
        return f"{self.offset:g} + {excess}" if self.offset else excess

    def quantile(self, share: float) -> float:
        from scipy.special import gammaincinv

        return self.offset + float(gammaincinv(self.shape, share)) / self.rate


@dataclass(frozen=True)
class LogNormal:
    log_mean: float
    log_sd: float
    offset: float = 0.0

    def terms(self) -> list[Terms]:
        constant, weight = -math.log(self.log_sd * math.sqrt(math.tau)), 0.5 / self.log_sd**2
        shift = {"lower": self.offset, "offset": self.offset}
        return [Terms(constant, power=-1, centre=self.log_mean, log_square=weight, **shift)]

    def __str__(self) -> str:
        excess = f"LogNormal(median {math.exp(self.log_mean):.4g}, SD of the log {self.log_sd:.4g})"
        return f"{self.offset:g} + {excess}" if self.offset else excess

    def quantile(self, share: float) -> float:
        return self.offset + math.exp(NormalDist(self.log_mean, self.log_sd).inv_cdf(share))


@dataclass(frozen=True)
class TruncatedNormal:
    """The mean, which is not below `lower`, and the SD are those before the cut."""

    mean: float
    sd: float
    lower: float = 0.0

    def terms(self) -> list[Terms]:
        kept = 1 - NormalDist(self.mean, self.sd).cdf(self.lower)
        constant = -math.log(kept * self.sd * math.sqrt(math.tau))
        return [Terms(constant, lower=self.lower, centre=self.mean, square=0.5 / self.sd**2)]

    def __str__(self) -> str:
        return f"Normal(mean {self.mean:g}, SD {self.sd:g}) above {self.lower:g}"

    def quantile(self, share: float) -> float:
        whole = NormalDist(self.mean, self.sd)
        return whole.inv_cdf(share + (1 - share) * whole.cdf(self.lower))


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    def terms(self) -> list[Terms]:
        constant = math.lgamma(self.a + self.b) - math.lgamma(self.a) - math.lgamma(self.b)
        return [Terms(constant, power=self.a - 1, head=self.b - 1, upper=1)]

    def __str__(self) -> str:
        return f"Beta({self.a:g}, {self.b:g})"


@dataclass(frozen=True)
class BetaOdds(Beta):
    """The distribution of x when x / (1 + x) is Beta(a, b)."""

    def terms(self) -> list[Terms]:
        return [replace(super().terms()[0], head=0.0, upper=math.inf, tail=self.a + self.b)]

    def __str__(self) -> str:
        return f"{super().__str__()} on x / (1 + x)"


@dataclass(frozen=True)
class Dirichlet:
    weights: tuple[float, ...]

    def terms(self) -> list[Terms]:
        shared = math.lgamma(sum(self.weights)) / len(self.weights)
        return [Terms(shared - math.lgamma(weight), power=weight - 1) for weight in self.weights]

    def __str__(self) -> str:
        return f"Dirichlet({_listed(self.weights)})"


@dataclass(frozen=True)
class Groupings:
    """nst=mixed: the 203 ways to tie six rates are equally likely (Huelsenbeck, Larget and Alfaro 2004).

    The sums of the groups are Dirichlet, each with `weight` times its size.
    """

    weight: float = 1.0

    def __str__(self) -> str:
        return f"any of the 203 groupings, each rate with the Dirichlet weight {self.weight:g}"


@dataclass(frozen=True)
class OrderedRatios:
    """M3's omegas: three exponential rates in order, each over a fourth."""

    def __str__(self) -> str:
        return "three ordered ratios of exponential rates"


@dataclass(frozen=True)
class Empirical:
    """Frequencies fixed at those in the data of all the subsets that share them."""

    of_bases: bool = False  # As in MrBayes, a doublet's or a codon's is the product of its nucleotides'.
    divides_evenly: bool = False  # An ambiguous cell is shared evenly among its states, as with `of_bases`.

    def __str__(self) -> str:
        return "fixed at those in the data"


@dataclass(frozen=True)
class Matrices:
    """One matrix of amino-acid replacement, or several to average over, with their prior probabilities."""

    names: tuple[str, ...]  # These are keys of `protein.MATRICES`.
    weights: tuple[float, ...] = (1.0,)
    of_iqtree: bool = False  # The name is a key of `protein.IQTREE_MATRICES`.

    def __str__(self) -> str:
        if self.of_iqtree:
            return f"{self.names[0]}, with IQ-TREE's numbers"
        if len(set(self.weights)) > 1:
            pairs = zip(self.names, self.weights, strict=True)
            return ", ".join(f"{name} ({weight:.3g})" for name, weight in pairs)
        return self.names[0] if len(self.names) == 1 else f"any of {', '.join(self.names)}"


PositivePrior: TypeAlias = Fixed | Exponential | Uniform | Gamma | LogNormal | TruncatedNormal
Prior: TypeAlias = PositivePrior | Beta | BetaOdds | Dirichlet


@dataclass(frozen=True)
class BranchTerms:
    """The log density of branch lengths: terms of their sum, and of each internal and external one."""

    total: Terms
    internal: Terms
    external: Terms


@dataclass(frozen=True)
class GammaDirichlet:
    """A gamma tree length, shared out by a Dirichlet (Rannala, Zhu and Yang 2012)."""

    shape: float = 1.0
    rate: float = 0.1
    concentration: float = 1.0
    internal_ratio: float = 1.0

    def terms(self, taxa: int) -> BranchTerms:
        external, internal = self.concentration, self.concentration * self.internal_ratio
        weight = taxa * external + (taxa - 3) * internal
        constant = self.shape * math.log(self.rate) - math.lgamma(self.shape) + math.lgamma(weight)
        return BranchTerms(
            Terms(constant, power=self.shape - weight, rate=self.rate),
            Terms(-math.lgamma(internal), power=internal - 1),
            Terms(-math.lgamma(external), power=external - 1),
        )

    def __str__(self) -> str:
        shares = f"{self.concentration:g}"
        if self.internal_ratio != 1:
            shares += f" external, {self.concentration * self.internal_ratio:g} internal"
        return f"tree length Gamma(shape {self.shape:g}, rate {self.rate:g}), shares Dirichlet({shares})"


@dataclass(frozen=True)
class IndependentBranches:
    internal: Exponential | Uniform
    external: Exponential | Uniform

    def terms(self, taxa: int) -> BranchTerms:
        return BranchTerms(Terms(), *self.internal.terms(), *self.external.terms())

    def __str__(self) -> str:
        if self.internal == self.external:
            return f"each {self.internal}"
        return f"internal {self.internal}, external {self.external}"


BranchPrior: TypeAlias = GammaDirichlet | IndependentBranches
