"""Models of substitution: which parameters they have, and the prior or value of each."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias

from hyla.formats.sequences import NUCLEOTIDES
from hyla.phylo.parameters.priors import (
    Dirichlet,
    Empirical,
    Fixed,
    Groupings,
    Matrices,
    OrderedRatios,
    Prior,
)

Kind: TypeAlias = Literal["dna", "doublet", "codon", "protein", "standard", "restriction"]
# Every taxon has state 0, or state 1; or just one taxon has state 0, or state 1.
Unseen: TypeAlias = Literal["absence", "presence", "single absence", "single presence"]

PAIRS = tuple(combinations(NUCLEOTIDES, 2))
LARGEST_FIXED_VALUE = 1e7  # A larger value is taken to be a mistake.
_FREQUENCIES_PRIOR = Dirichlet((1.0,) * 4)  # This is MrBayes's default.


@dataclass(frozen=True)
class SubstitutionModel:
    """A parameter that the model lacks is None. It has `kappa` or `rates`, never both.

    Nucleotides are in the order ACGT, doublets and sense codons in the alphabetical order that follows, and
    amino acids in the order ARNDCQEGHILKMFPSTWYV.
    """

    frequencies: Prior | Empirical | None = _FREQUENCIES_PRIOR  # None: those of `matrices`, or Mk's
    kappa: Prior | None = None
    rates: Prior | Groupings | None = None  # of the 6 pairs of nucleotides, or the 190 of amino acids
    shape: Prior | None = None
    pinvar: Prior | None = None
    categories: int = 1
    kind: Kind = "dna"
    is_lognormal: bool = False  # If the rates across sites are, `shape` is MrBayes's sigma.
    matrices: Matrices | None = None  # for protein with no `rates`; None is Poisson's equal rates
    code: str = "universal"  # for codons, and DNA read as protein: a key of `genetic_codes.CODES`
    # For codons: one, or the three of NY98 or M3 with the shares of their classes.
    omegas: tuple[Prior, ...] | OrderedRatios = ()
    omega_shares: Prior | None = None
    # For morphology and restriction sites: the patterns that could not have been recorded.
    unseen: frozenset[Unseen] = frozenset()
    # For morphology: the parameter of a symmetric Dirichlet on each character's frequencies, if they vary.
    symmetry: Prior | None = None
    beta_categories: int = 5
    # For morphology: the number of states that all characters share, as in IQ-TREE and RAxML-NG, which may
    # be left to the alignment. With None each has its own number, as in MrBayes.
    states: int | Literal["of the alignment"] | None = None
    # With `kappa`: a digit for each of AC, AG, AT, CG, CT and GT. Class 0 has the rate 1, and each other
    # class has its own ratio to that. Each ratio has the prior `kappa`, or is fixed at one of its values.
    rate_classes: str = "010010"

    @property
    def ratio_count(self) -> int:
        return int(max(self.rate_classes))

    @property
    def has_equal_frequencies(self) -> bool:
        return isinstance(self.frequencies, Fixed) and len(set(self.frequencies.values)) == 1


def fixed_shares(values: tuple[float, ...]) -> Fixed:
    return Fixed(tuple(value / sum(values) for value in values))
