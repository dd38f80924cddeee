"""The models of all kinds of data together: those that have a name, and the name and sources of any."""

from collections.abc import Sequence

from hyla.core.description import Reference
from hyla.phylo.substitution import codon, morphology, nucleotide, protein, site_rates
from hyla.phylo.substitution.model import SubstitutionModel

MODELS = nucleotide.MODELS | codon.MODELS | protein.MODELS | morphology.MODELS


def name_of(model: SubstitutionModel) -> str:
    if model.kind in ("standard", "restriction"):
        return morphology.name_of(model)
    of_kind = {"codon": codon.name_of, "protein": protein.name_of}.get(model.kind, nucleotide.name_of)
    return ("doublet " if model.kind == "doublet" else "") + of_kind(model) + site_rates.name_of(model)


def references(models: Sequence[SubstitutionModel]) -> list[Reference]:
    """A source comes once for each model that has it."""
    kinds = nucleotide, protein, morphology, codon, site_rates
    return [each for kind in kinds for each in kind.references(models)]
