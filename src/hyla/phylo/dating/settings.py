"""What a user can say of a dated tree. The defaults are MrBayes 3.2.7's."""

from dataclasses import dataclass

from hyla.phylo.parameters.priors import Fixed, Gamma, PositivePrior
from hyla.phylo.tree_priors.prior import TreePrior

ROOT = "root"
UNIT_RATE = Fixed((1.0,))  # Ages are then in substitutions per site.
TREE_AGE_PRIOR = Gamma(1.0, 1.0)


@dataclass(frozen=True)
class Calibration:
    """The prior of the age of one taxon, or of a clade's last common ancestor."""

    name: str
    taxa: frozenset[int]
    prior: PositivePrior
    text: str  # This is the prior as the user wrote it.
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
class Dating:
    """The priors of a dated tree, and its calendar.

    Attributes:
        calibrations: The priors of ages. One has all the taxa, if the tree prior needs the root's age.
        present: The calendar year of age 0, if the tips have dates.
    """

    tree_prior: TreePrior
    rate: PositivePrior = UNIT_RATE
    calibrations: tuple[Calibration, ...] = ()
    present: float | None = None
