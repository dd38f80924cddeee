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

    Attributes:
        frequencies: The frequencies of the states. With None they are those of `matrices`, or of the Mk
            model.
        rates: The exchangeabilities of the 6 pairs of nucleotides, or of the 190 pairs of amino acids.
        is_lognormal: Whether the rates across sites are lognormal. If so, `shape` is MrBayes's sigma.
        matrices: The matrices of a protein model with no `rates`. None means the Poisson model's equal rates.
        code: The genetic code of codons, or of DNA that is read as protein. It is a key of
            `genetic_codes.CODES`.
        omegas: The one omega of a codon model, or the three of NY98 or M3.
        omega_shares: The shares of the sites that have each of the three omegas.
        unseen: The patterns of morphology or restriction sites that could not have been recorded.
        symmetry: The parameter of a symmetric Dirichlet on each morphological character's frequencies, if
            they vary.
        states: The number of states that all morphological characters share, as in IQ-TREE and RAxML-NG. It
            may be left to the alignment. With None each has its own number, as in MrBayes.
        rate_classes: A digit for each of AC, AG, AT, CG, CT and GT, in a model with `kappa`. Class 0 has the
            rate 1, and each other class has its own ratio to that. Each ratio has the prior `kappa`, or is
            fixed at one of its values.
    """

    frequencies: Prior | Empirical | None = _FREQUENCIES_PRIOR
    kappa: Prior | None = None
    rates: Prior | Groupings | None = None
    shape: Prior | None = None
    pinvar: Prior | None = None
    categories: int = 1
    kind: Kind = "dna"
    is_lognormal: bool = False
    matrices: Matrices | None = None
    code: str = "universal"
    omegas: tuple[Prior, ...] | OrderedRatios = ()
    omega_shares: Prior | None = None
    unseen: frozenset[Unseen] = frozenset()
    symmetry: Prior | None = None
    beta_categories: int = 5
    states: int | Literal["of the alignment"] | None = None
    rate_classes: str = "010010"

    @property
    def ratio_count(self) -> int:
        return int(max(self.rate_classes))

    @property
    def has_equal_frequencies(self) -> bool:
        return isinstance(self.frequencies, Fixed) and len(set(self.frequencies.values)) == 1


def fixed_shares(values: tuple[float, ...]) -> Fixed:
    return Fixed(tuple(value / sum(values) for value in values))
