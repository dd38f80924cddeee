"""Models of DNA. Doublets and codons take their rates from these too."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hyla.core.description import Reference
from hyla.phylo.parameters.priors import BetaOdds, Dirichlet, Fixed, Groupings
from hyla.phylo.substitution.model import SubstitutionModel

# These are MrBayes's defaults.
KAPPA_PRIOR, RATES_PRIOR = BetaOdds(1.0, 1.0), Dirichlet((1.0,) * 6)
_EQUAL = Fixed((0.25,) * 4)

_TAVARE = Reference(
    "Tavaré 1986",
    "Tavaré S (1986). Some probabilistic and statistical problems in the analysis of DNA sequences. "
    "Lectures on Mathematics in the Life Sciences 17:57-86.",
)
_HASEGAWA = Reference(
    "Hasegawa et al. 1985",
    "Hasegawa M, Kishino H, Yano T (1985). Dating of the human-ape splitting by a molecular clock of "
    "mitochondrial DNA. Journal of Molecular Evolution 22:160-174.",
)


class TiedRates(NamedTuple):
    """The names of a model with equal frequencies and with free ones, and the source of the second."""

    equal: str
    free: str
    reference: Reference | None = None


# The models in which some of the six rates are equal, by `SubstitutionModel.rate_classes`.
_TIED = {
    "010010": TiedRates("K80", "HKY", _HASEGAWA),
}
_BY_RATES = {
    TiedRates("JC", "F81"): SubstitutionModel(),
    **{names: SubstitutionModel(kappa=KAPPA_PRIOR, rate_classes=classes) for classes, names in _TIED.items()},
    TiedRates("SYM", "GTR"): SubstitutionModel(rates=RATES_PRIOR),
}
MODELS = {
    **{names.equal.upper(): replace(model, frequencies=_EQUAL) for names, model in _BY_RATES.items()},
    **{names.free.upper(): model for names, model in _BY_RATES.items()},
    "MIXED": SubstitutionModel(rates=Groupings()),
}
MODELS |= {"JC69": MODELS["JC"], "K2P": MODELS["K80"], "HKY85": MODELS["HKY"]}


def name_of(model: SubstitutionModel) -> str:
    if isinstance(model.rates, Groupings):
        return "nst=mixed"
    names = ("SYM", "GTR") if model.rates else _TIED[model.rate_classes] if model.kappa else ("JC", "F81")
    return names[0] if model.has_equal_frequencies else names[1]


def references(models: Sequence[SubstitutionModel]) -> list[Reference]:
    rates = (each.rates for each in models if each.kind != "protein")
    general = [_TAVARE for each in rates if each and not isinstance(each, Groupings)]
    tied = (_TIED[each.rate_classes] for each in models if each.kappa and not each.has_equal_frequencies)
    return general + [each.reference for each in tied if each.reference]
