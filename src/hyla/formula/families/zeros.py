"""Families in which a parameter of its own gives the probability of 0, and perhaps of 1.

A zero-inflated count can be 0 for either reason. Behind a hurdle, every 0 is from that parameter.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.families.base import Conditions, Observations, StanRow, probability
from hyla.formula.families.counts import NEGBINOMIAL, POISSON
from hyla.formula.families.numeric import NumericDistribution, NumericFamily
from hyla.formula.families.positive import GAMMA, LOGNORMAL
from hyla.formula.families.proportions import BETA, BETA_BINOMIAL, BINOMIAL
from hyla.formula.program.builder import real


@dataclass(frozen=True, kw_only=True)
class WithAtoms(NumericFamily):
    """A base family, and a probability of its `atoms`.

    Attributes:
        base: The family of the other values.
        share: The name of the parameter that gives that probability.
        has_hurdle: Whether the base's own zeros are left out.
    """

    base: NumericFamily
    share: str
    has_hurdle: bool = False

    @property
    def is_mixture(self) -> bool:
        """Whether a 0 can also come from the base."""
        return self.is_discrete and not self.has_hurdle

    def _outside_atoms(self, term: str, row: StanRow) -> str:
        """A log probability of the base, for values above zero, as one of the family."""
        term = f"log1m({row.values[self.share]}) + {term}"
        if self.has_hurdle and self.is_discrete:
            return f"{term} - log1m_exp({self.stan_call('lpdf', '0', row)})"
        return term

    def stan_mass(self, above: str, up_to: str, row: StanRow) -> str:
        first, last = (self._outside_atoms(self.stan_call("lccdf", y, row), row) for y in (above, up_to))
        if not up_to:
            return first
        return f"log_diff_exp({first}, {last})" if above else f"log1m_exp({last})"

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        share = row.values[self.share]
        if event not in ("zeros", "ones"):
            term = super().stan_likelihood(event, row)
            return self._outside_atoms(term, row) if event == "observed" else term
        if 1 in self.atoms:
            return f"log({share}) + {'log' if event == 'ones' else 'log1m'}({row.values['coi']})"
        if self.is_mixture:
            return f"log_mix({share}, 0, {self.stan_call('lpdf', '0', row)})"
        return f"log({share})"

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> NumericDistribution:
        return _DistributionWithAtoms(self, values, given)

    def residual_variance(self, y: Floats, typical: Mapping[str, str]) -> str | None:
        """The mean is that of the base, so it leaves out the values that the atoms explain."""
        if not self.is_mixture:
            y = y[~np.isin(y, self.atoms)]
        elif y.any() and self.share in typical:
            typical = {**typical, "mean": f"({real(y.mean())} / (1 - {typical[self.share]}))"}
        else:
            y = y[:0]
        return super().residual_variance(y, typical)

    def free_directions(self, parameter: str, given: Conditions, seen: Observations) -> Floats | None:
        if parameter == self.share and self.link(parameter) == "logit":
            return np.where(np.isin(seen.y, self.atoms), 1.0, -1.0)
        # Past a hurdle, the least count is 1, and a 0 says nothing of the mean.
        shifted = replace(seen, y=seen.y - 1) if self.has_hurdle else seen
        directions = super().free_directions(parameter, given, shifted)
        if self.has_hurdle and directions is not None:
            directions[seen.y == 0] = np.nan
        return directions


class _DistributionWithAtoms(NumericDistribution):
    def __init__(self, family: WithAtoms, values: Mapping[str, Floats], given: Conditions) -> None:
        is_cut = family.has_hurdle and family.is_discrete
        draw = family.draw_above_zero if is_cut and family.draw_above_zero else family.draw
        super().__init__(replace(family.base, atoms=family.atoms, draw=draw), values, given)
        self.is_mixture, self.share = family.is_mixture, values[family.share]
        self.share_of_ones = values["coi"] if 1 in family.atoms else np.zeros(1)
        # Above zero, the family's probabilities are those of the base times this weight.
        self.log_weight = np.log1p(-self.share) - (self.base.logsf(0) if is_cut else 0)

    def log_density(self, y: Floats) -> Floats:
        at_zero = np.log(self.share) + np.log1p(-self.share_of_ones)
        elsewhere = self.log_weight + super().log_density(y)
        if self.is_mixture:
            at_zero = np.logaddexp(at_zero, elsewhere)
        if 1 in self.family.atoms:
            elsewhere = np.where(y == 1, np.log(self.share * self.share_of_ones), elsewhere)
        return np.where(y == 0, at_zero, elsewhere)

    def log_tail(self, y: Floats) -> Floats:
        return np.where(y < 0, 0, self.log_weight + super().log_tail(y))

    def mean_above(self, y: Floats) -> Floats:
        return np.exp(self.log_weight) * super().mean_above(y)

    def untruncated_mean(self) -> Floats:
        return np.exp(self.log_weight) * super().untruncated_mean() + self.share * self.share_of_ones

    def with_tail(self, tail: Floats) -> Floats:
        tail = tail / np.exp(self.log_weight)
        return np.where(tail >= self.base.sf(0), 0, super().with_tail(tail))

    def untruncated_draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        y = super().untruncated_draw(shape, random)
        return np.where(random.random(shape) < self.share, random.random(shape) < self.share_of_ones, y)


def _with_atoms(prefix: str, base: NumericFamily, *shares: str, **changes: Any) -> WithAtoms:
    added = (probability(name, typical=0.3) for name in shares)
    own: dict[str, Any] = vars(base).copy()
    own |= {"name": f"{prefix}_{base.name}", "parameters": (*base.parameters, *added)}
    own |= {"aliases": (f"{shares[0]}_{base.name}",), "atoms": (0,), "family_with_atoms": ""}
    own["additions"] = " ".join(each for each in base.additions.split() if each not in ("mi", "rate"))
    return WithAtoms(**(own | changes), base=base, share=shares[0])


FAMILIES = (
    *(_with_atoms("zero_inflated", base, "zi") for base in (POISSON, NEGBINOMIAL, BINOMIAL, BETA_BINOMIAL)),
    _with_atoms("zero_inflated", BETA, "zi", family_with_atoms=BETA.family_with_atoms),
    *(
        _with_atoms("hurdle", base, "hu", has_hurdle=True)
        for base in (POISSON, NEGBINOMIAL, GAMMA, LOGNORMAL)
    ),
    _with_atoms("zero_one_inflated", BETA, "zoi", "coi", atoms=(0, 1), aliases=(), additions="weights"),
)
