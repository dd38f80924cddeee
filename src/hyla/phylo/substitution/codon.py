"""Models of codons, in which omega multiplies the rate of the changes that replace an amino acid."""

from collections.abc import Sequence
from dataclasses import replace

from hyla.core.description import Reference
from hyla.phylo.parameters.priors import Beta, BetaOdds, Dirichlet, Exponential, Fixed, OrderedRatios
from hyla.phylo.substitution import nucleotide
from hyla.phylo.substitution.model import SubstitutionModel
from hyla.phylo.substitution.state_spaces import states_of

# These are MrBayes's defaults.
OMEGA_PRIOR, OMEGA_SHARES_PRIOR = BetaOdds(1.0, 1.0), Dirichlet((1.0,) * 3)
NY98_PRIORS = (Beta(1.0, 1.0), Fixed((1.0,)), Exponential(1.0))

_GOLDMAN = Reference(
    "Goldman and Yang 1994",
    "Goldman N, Yang Z (1994). A codon-based model of nucleotide substitution for protein-coding DNA "
    "sequences. Molecular Biology and Evolution 11:725-736.",
)
_PLAIN = SubstitutionModel(kappa=nucleotide.KAPPA_PRIOR, kind="codon")
MODELS = {
    **dict.fromkeys(["GY", "GY94", "M0"], replace(_PLAIN, omegas=(OMEGA_PRIOR,))),
    "NY98": replace(_PLAIN, omegas=NY98_PRIORS, omega_shares=OMEGA_SHARES_PRIOR),
    "M3": replace(_PLAIN, omegas=OrderedRatios(), omega_shares=OMEGA_SHARES_PRIOR),
}


def sense_codons(code: str) -> int:
    return len(states_of("codon", code))


def name_of(model: SubstitutionModel) -> str:
    omegas = "3 omegas" if model.omega_shares else "1 omega"
    return f"{nucleotide.name_of(model)} on codons of the {model.code} code, with {omegas}"


def references(models: Sequence[SubstitutionModel]) -> list[Reference]:
    return [_GOLDMAN for each in models if each.kind == "codon"]
