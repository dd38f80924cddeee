"""Models of DNA substitution: which parameters they have, and the prior or value of each."""

import re
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, TypeAlias, get_args

from hyla.core.errors import InputError, suggest
from hyla.formats.sequences import NUCLEOTIDES
from hyla.phylo.priors import (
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

    @property
    def _nucleotide_name(self) -> str:
        if isinstance(self.rates, Groupings):
            return "nst=mixed"
        names = ("SYM", "GTR") if self.rates else ("K80", "HKY") if self.kappa else ("JC", "F81")
        return names[not (isinstance(self.frequencies, Fixed) and len(set(self.frequencies.values)) == 1)]

    @property
    def _matrix_name(self) -> str:
        if self.kind == "protein":
            names = self.matrices.names if self.matrices else ["GTR20" if self.rates else "poisson"]
            return (names[0].upper() if len(names) == 1 else "mixed") + "+F" * bool(
                self.frequencies and not self.rates
            )
        if self.kind == "codon":
            omegas = f"{len(self.omegas) if isinstance(self.omegas, tuple) else 3} omega"
            return f"{self._nucleotide_name} on codons of the {self.code} code, with {omegas}{'s' * bool(self.omega_shares)}"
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
        return (
            self._matrix_name + "+I" * bool(self.pinvar) + spread + f", coding {coding}" * bool(self.unseen)
        )


def fixed_shares(values: tuple[float, ...]) -> Fixed:
    return Fixed(tuple(value / sum(values) for value in values))


_MATRICES = {
    **dict.fromkeys(["JC", "JC69"], SubstitutionModel(EQUAL_FREQUENCIES)),
    "F81": SubstitutionModel(),
    **dict.fromkeys(["K80", "K2P"], SubstitutionModel(EQUAL_FREQUENCIES, kappa=KAPPA_PRIOR)),
    **dict.fromkeys(["HKY", "HKY85"], SubstitutionModel(kappa=KAPPA_PRIOR)),
    "SYM": SubstitutionModel(EQUAL_FREQUENCIES, rates=RATES_PRIOR),
    "GTR": SubstitutionModel(rates=RATES_PRIOR),
}
_TERM = re.compile(r"(\w+)(?:\{([^{}]*)\})?")
_CHOICES = "Choose JC, F81, K80, HKY, SYM or GTR, with +I, +G or both, as in GTR+I+G."


def parse_model(text: str) -> SubstitutionModel:
    """A model in IQ-TREE's notation, such as `HKY{8}+F{0.3,0.3,0.1,0.3}+I+G4`. Braces fix a value."""
    matrix, *additions = re.split(r"\+(?![^{]*\})", "".join(text.split()))
    name, values = _read_term(matrix, text)
    if name not in _MATRICES:
        remedy = f"{suggest(name, _MATRICES, '')} {_CHOICES}".strip()
        raise InputError(f"Hyla does not support the model '{name}'.", remedy)
    model = _MATRICES[name]
    if values and model.rates:
        _expect(matrix, values, (5, 6), "the rates AC, AG, AT, CG and CT, relative to GT")
        model = replace(model, rates=fixed_shares((*values, 1.0)[:6]))
    elif values and model.kappa:
        _expect(matrix, values, (1,), "kappa")
        model = replace(model, kappa=Fixed(values))
    elif values:
        raise InputError(f"{name} has no rates to fix.", "Fix frequencies with +F{...} instead.")

    seen = set()
    for addition in additions:
        name, values = _read_term(addition, text)
        if name[0] in seen:
            raise InputError(f"The model '{text}' has +{name[0]} twice.", "Give it once.")
        seen.add(name[0])
        model = _with_addition(model, addition, name, values)
    return model


def _with_addition(
    model: SubstitutionModel, term: str, name: str, values: tuple[float, ...]
) -> SubstitutionModel:
    if name in ("F", "FO", "FU") and values:
        _expect(term, values, (4,), "the frequencies of A, C, G and T")
        if abs(sum(values) - 1) > 0.02:
            raise InputError(f"The frequencies in '{term}' sum to {sum(values):g}.", "Make them sum to 1.")
        return replace(model, frequencies=fixed_shares(values))
    if name in ("F", "FO", "FQ") and not values:
        return replace(model, frequencies=EQUAL_FREQUENCIES if name == "FQ" else FREQUENCIES_PRIOR)
    if name == "I":
        if len(values) > 1 or not all(0 <= value < 1 for value in values):
            raise InputError(f"'{term}' is not a share of the sites.", "Give one number from 0 to under 1.")
        return replace(model, pinvar=Fixed(values) if values else PINVAR_PRIOR)
    if gamma := re.fullmatch(r"G(\d*)", name):
        categories = int(gamma[1] or 4)
        if not 2 <= categories <= MOST_CATEGORIES:
            raise InputError(f"'{term}' has too few or too many rates.", f"Use 2 to {MOST_CATEGORIES}.")
        _expect(term, values, (0, 1), "the gamma shape")
        return replace(model, shape=Fixed(values) if values else SHAPE_PRIOR, categories=categories)
    raise InputError(f"Hyla does not support '+{term}' in a model.", _CHOICES)


def _read_term(term: str, text: str) -> tuple[str, tuple[float, ...]]:
    parts = _TERM.fullmatch(term)
    try:
        if parts:
            return parts[1].upper(), () if parts[2] is None else tuple(map(float, re.split("[,/]", parts[2])))
    except ValueError:
        pass
    remedy = "Write it as in GTR+I+G, or with fixed values, HKY{8}+F{0.3,0.3,0.1,0.3}+G4{0.6}."
    raise InputError(f"The model '{text}' cannot be read.", remedy)


def _expect(term: str, values: tuple[float, ...], counts: tuple[int, ...], meaning: str) -> None:
    if len(values) not in counts or not all(0 < value < LARGEST_FIXED_VALUE for value in values):
        remedy = f"Give {meaning}, above zero and with a point for decimals."
        raise InputError(f"The values in '{term}' do not fit the model.", remedy)
