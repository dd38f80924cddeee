"""From the `lset` and `prset` in force for a subset to just the parameters that MrBayes would give it."""

from dataclasses import replace

from hyla.phylo.input.mrbayes.model_values import sized_frequencies
from hyla.phylo.input.notes import NOT_IN_MODEL, Choices
from hyla.phylo.parameters.priors import Dirichlet, Empirical, Groupings, Matrices, OrderedRatios, Prior
from hyla.phylo.substitution import codon, nucleotide, protein, site_rates
from hyla.phylo.substitution.model import SubstitutionModel
from hyla.phylo.substitution.morphology import MK, VARIABLE

_SIMPLER = "Remove it, or give a model of your own (such as --model GTR+I+G) to replace the block's."


def model_of(chosen: Choices, kind: str) -> SubstitutionModel:
    """`kind` is the type of the data. The settings that the model passes over are told why."""
    if chosen.take("parsmodel"):
        raise chosen.settings["parsmodel"].unsupported("the parsimony model", _SIMPLER)
    if kind == "dna":
        model = _of_nucleotides(chosen)
    elif kind == "protein":
        model = _of_amino_acids(chosen)
    elif kind == "restriction":
        unseen = chosen.take("coding", frozenset({"absence"}))
        model = SubstitutionModel(_frequencies(chosen, 2), kind="restriction", unseen=unseen)
    else:
        model = replace(MK, unseen=chosen.take("coding", VARIABLE))
        if symmetry := chosen.take("symdirihyperpr"):
            model = replace(model, symmetry=symmetry, beta_categories=chosen.take("nbetacat", 5))

    if (model.kind in ("dna", "protein") or not chosen.peek("covarion")) and chosen.take("covarion"):
        raise chosen.settings["covarion"].unsupported("covarion models", _SIMPLER)
    if model.kind != "codon" or chosen.peek("rates") == "equal":
        model = _with_rates(model, chosen)
    for name in chosen.settings:
        chosen.ignore(name, _why_idle(name, model))
    return model


def _frequencies(chosen: Choices, size: int) -> Prior | Empirical:
    if chosen.take("statefreqpr"):
        return sized_frequencies(chosen.settings["statefreqpr"], size)
    return Dirichlet((1.0,) * size)


def _of_nucleotides(chosen: Choices) -> SubstitutionModel:
    kind = chosen.take("nucmodel", "4by4")
    code = chosen.take("code", "universal") if kind in ("codon", "protein") else "universal"
    if kind == "protein":
        return replace(_of_amino_acids(chosen), code=code)
    size = {"4by4": 4, "doublet": 16}.get(kind) or codon.sense_codons(code)
    model = SubstitutionModel(_frequencies(chosen, size), kind="dna" if kind == "4by4" else kind, code=code)
    match chosen.take("nst"):
        case "2":
            model = replace(model, kappa=chosen.take("tratiopr", nucleotide.KAPPA_PRIOR))
        case "6":
            model = replace(model, rates=chosen.take("revmatpr", nucleotide.RATES_PRIOR))
        case "mixed":
            model = replace(model, rates=chosen.take("revratepr", Groupings()))
    return _with_omegas(model, chosen) if kind == "codon" else model


def _with_omegas(model: SubstitutionModel, chosen: Choices) -> SubstitutionModel:
    variation = chosen.take("omegavar", "equal")
    if variation == "m10":
        raise chosen.settings["omegavar"].unsupported("M10", "Choose equal, ny98 or m3.")
    if variation == "equal":
        return replace(model, omegas=(chosen.take("omegapr", codon.OMEGA_PRIOR),))
    model = replace(model, omega_shares=chosen.take("codoncatfreqs", codon.OMEGA_SHARES_PRIOR))
    if variation == "m3":
        return replace(model, omegas=chosen.take("m3omegapr", OrderedRatios()))
    first, neutral, third = codon.NY98_PRIORS
    omegas = chosen.take("ny98omega1pr", first), neutral, chosen.take("ny98omega3pr", third)
    return replace(model, omegas=omegas)


def _of_amino_acids(chosen: Choices) -> SubstitutionModel:
    matrices = chosen.take("aamodelpr", "poisson")
    if isinstance(matrices, Matrices):
        return protein.with_matrices(matrices)
    if matrices == "poisson":
        return protein.POISSON
    rates = chosen.take("aarevmatpr", protein.RATES_PRIOR) if matrices == "gtr" else None
    return SubstitutionModel(_frequencies(chosen, 20), kind="protein", rates=rates)


def _with_rates(model: SubstitutionModel, chosen: Choices) -> SubstitutionModel:
    rates = chosen.take("rates", "equal")
    if rates in ("adgamma", "kmixture"):
        remedy = "Choose equal, gamma, propinv, invgamma or lnorm."
        raise chosen.settings["rates"].unsupported("such rates", remedy)
    if rates in ("propinv", "invgamma"):
        model = replace(model, pinvar=chosen.take("pinvarpr", site_rates.PINVAR_PRIOR))
    if rates in ("gamma", "invgamma", "lnorm"):
        # MrBayes 3.2.7 gives lognormal rates `ngammacat` categories, whatever `nlnormcat` says.
        categories = (rates == "lnorm" and chosen.take("nlnormcat")) or chosen.take("ngammacat", 4)
        if categories != chosen.peek("ngammacat", 4):
            departure = "is obeyed, where MrBayes 3.2.7 silently uses 'ngammacat'"
            chosen.notes.say_of(chosen.settings["nlnormcat"], departure)
        if categories > 1:
            shape = chosen.take("shapepr", site_rates.SHAPE_PRIOR)
            model = replace(model, shape=shape, categories=categories, is_lognormal=rates == "lnorm")
    return model


def _why_idle(name: str, model: SubstitutionModel) -> str:
    match name, model.kind:
        case "nst" | "nucmodel", "protein" | "standard" | "restriction":
            return "the model is not one of nucleotides"
        case "statefreqpr", "protein":
            return "as in MrBayes, a protein matrix other than gtr and equalin brings its own frequencies"
        case "statefreqpr", "standard":
            return "the frequencies of morphological states are set by 'symdirihyperpr'"
        case "rates", "codon":
            return "as in MrBayes, codons differ in rate only through 'omegavar'"
        case "revmatpr", _ if isinstance(model.rates, Groupings):
            return "nst=mixed takes its prior from 'revratepr'"
    return NOT_IN_MODEL
