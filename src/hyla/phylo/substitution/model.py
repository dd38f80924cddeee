"""Models of substitution: which parameters they have, and the prior or value of each."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias, get_args

from hyla.formats.sequences import NUCLEOTIDES
from hyla.phylo.parameters.priors import (
    BetaOdds,
    Dirichlet,
    Empirical,
    Exponential,
    Fixed,
    Groupings,
    Matrices,
    OrderedRatios,
    Prior,
    Uniform,
)

Kind: TypeAlias = Literal["dna", "doublet", "codon", "protein", "standard", "restriction"]
# Every taxon has state 0, or state 1; or just one taxon has state 0, or state 1.
Unseen: TypeAlias = Literal["absence", "presence", "single absence", "single presence"]

PAIRS = tuple(combinations(NUCLEOTIDES, 2))
TRANSITIONS = (("A", "G"), ("C", "T"))
MOST_CATEGORIES = 64
LARGEST_FIXED_VALUE = 1e7

_CODINGS = {frozenset({"absence", "presence"}): "variable", frozenset(get_args(Unseen)): "informative"}

# MrBayes's defaults.
KAPPA_PRIOR = BetaOdds(1.0, 1.0)
RATES_PRIOR = Dirichlet((1.0,) * 6)
FREQUENCIES_PRIOR = Dirichlet((1.0,) * 4)
SHAPE_PRIOR = Exponential(1.0)
PINVAR_PRIOR = Uniform(0.0, 1.0)
EQUAL_FREQUENCIES = Fixed((0.25,) * 4)


@dataclass(frozen=True)
class SubstitutionModel:
    """A parameter that the model lacks is None. It has `kappa` or `rates`, never both.

    Nucleotides are in the order ACGT, doublets and sense codons in the alphabetical order that follows, and
    amino acids in the order ARNDCQEGHILKMFPSTWYV.
    """

    frequencies: Prior | Empirical | None = FREQUENCIES_PRIOR  # None: those of `matrices`, or Mk's
    kappa: Prior | None = None
    rates: Prior | Groupings | None = None  # of the 6 pairs of nucleotides, or the 190 of amino acids
    shape: Prior | None = None
    pinvar: Prior | None = None
    categories: int = 1
    kind: Kind = "dna"
    is_lognormal: bool = False  # the rates across sites are, and `shape` is MrBayes's sigma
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

    @property
    def _has_equal_frequencies(self) -> bool:
        return isinstance(self.frequencies, Fixed) and len(set(self.frequencies.values)) == 1

    @property
    def _nucleotide_name(self) -> str:
        if isinstance(self.rates, Groupings):
            return "nst=mixed"
        names = ("SYM", "GTR") if self.rates else ("K80", "HKY") if self.kappa else ("JC", "F81")
        return names[not self._has_equal_frequencies]

    @property
    def _matrix_name(self) -> str:
        if self.kind == "protein":
            if not self.matrices:
                return "GTR20" if self.rates else "Poisson" + "+F" * (not self._has_equal_frequencies)
            first, *others = self.matrices.names
            return ("mixed" if others else first.upper()) + "+F" * bool(self.frequencies)
        if self.kind == "codon":
            omegas = "3 omegas" if self.omega_shares else "1 omega"
            return f"{self._nucleotide_name} on codons of the {self.code} code, with {omegas}"
        names = {
            "standard": "Mk",
            "restriction": "F81 on two states",
            "doublet": f"doublet {self._nucleotide_name}",
        }
        return names.get(self.kind, self._nucleotide_name)

    @property
    def name(self) -> str:
        spread = f"+{'LN' if self.is_lognormal else 'G'}{self.categories}" * bool(self.shape)
        coding = _CODINGS.get(self.unseen, ", ".join(f"no {each}" for each in sorted(self.unseen)))
        parts = [self._matrix_name + ("+I" if self.pinvar else "") + spread]
        if self.states:
            parts.append(f"{self.states} states for every character")
        if self.unseen:
            parts.append(f"coding {coding}")
        return ", ".join(parts)


def fixed_shares(values: tuple[float, ...]) -> Fixed:
    return Fixed(tuple(value / sum(values) for value in values))
