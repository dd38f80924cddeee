"""Models in IQ-TREE's notation, such as `HKY{8}+F{0.3,0.3,0.1,0.3}+I+G4`. Braces fix a value.

A name means what it does to IQ-TREE or RAxML-NG. Where MrBayes's model of that name differs, it is written
with the ending `_MrBayes`.
"""

import re
from dataclasses import replace

from hyla.core.errors import InputError, suggest
from hyla.phylo.parameters.priors import Dirichlet, Empirical, Fixed, Matrices
from hyla.phylo.substitution import protein
from hyla.phylo.substitution.catalogue import MODELS
from hyla.phylo.substitution.codon import OMEGA_PRIOR, sense_codons
from hyla.phylo.substitution.genetic_codes import CODES
from hyla.phylo.substitution.model import LARGEST_FIXED_VALUE, SubstitutionModel, fixed_shares
from hyla.phylo.substitution.morphology import MK, VARIABLE
from hyla.phylo.substitution.protein import MIXED
from hyla.phylo.substitution.site_rates import MOST_CATEGORIES, PINVAR_PRIOR, SHAPE_PRIOR

# A run stores this number. In version 1, names had MrBayes's meanings: see `in_version`.
VERSION = 2

CHOICES = {
    "dna": "Choose JC, F81, K80, HKY, SYM, GTR or MIXED, as in GTR+I+G; or GY, NY98 or M3 for codons.",
    "protein": "Choose a matrix such as LG, WAG or JTT, or GTR20 or mixed, as in LG+G.",
    "standard": "Choose MKv, MK, ORDERED, MK_MrBayes or ORDERED_MrBayes, as in MKv+G.",
    "restriction": "Choose JC2 or GTR2, as in GTR2+G.",
}
_ANY = (
    "Choose JC, F81, K80, HKY, SYM, GTR or MIXED for DNA, as in GTR+I+G; GY, NY98 or M3 for codons; a matrix "
    "such as LG, WAG or JTT for protein; or MK or MKv for morphology."
)

_MIXED_MATRICES = Matrices(tuple(MIXED), (1 / len(MIXED),) * len(MIXED))

# Each pattern matches models of other programs, and leads to the nearest of Hyla's.
_NEAREST = {
    r"(TN|TN93|TRN|TIM\d?|TVM)EF?|K81|K3P|TPM\d?": "SYM",
    r"TN|TN93|TRN|TIM\d?|TVM|(K81|K3P|TPM\d?)UF?|UNREST": "GTR",
    r"F84|T92": "HKY",
    r"JTT-?DCMUT|FLU|FLAVI|HIV[BW]|DEN": "JTT",
    r"DCMUT": "Dayhoff",
    r"MT(ART|ZOA|MET|VER|INV)|STMTREV": "mtREV",
    r"PMB": "Blosum62",
    r"LG4[MX]|N?Q\.\w+|C[1-6]0": "LG",
    r"MG\w*|GY\w+|KOSI07|SCHN05|ECM\w+": "GY",
    r"M1A?|M2A?": "NY98",
    r"M7|M8|M10": "M3",
    r"MULTI\d+_GTR": "MK",
}
# The keys are RAxML-NG's spellings.
_SYNONYMS = {"FU": "F", "FE": "FQ", "IO": "I", "IU": "I", "ASC_LEWIS": "ASC"}
_BETWEEN_PLUSES = re.compile(r"(?:^|\+)((?:\{[^{}]*\}|[^+])*+)")
_MULTISTATE = re.compile(r"MULTI(\d{1,9})_MK")
_TERM = re.compile(r"([\w.-]+)(?:\{([^{}]*)\})?")


def data_types(text: str) -> tuple[str, ...]:
    """The types of data that a model is for: one or, as MIXED suits DNA and protein alike, two."""
    kind = parse_model(text).kind
    if _terms(text)[0][1] == "MIXED":
        return "dna", "protein"
    return ("dna" if kind == "codon" else kind,)


def is_ordered(text: str) -> bool:
    return _terms(text)[0][1] in ("ORDERED", "ORDERED_MRBAYES")


def is_meant_as_model(word: str, version: int) -> bool:
    """Whether a word that may be a mere label is a model, be it one that Hyla lacks."""
    if _MULTISTATE.fullmatch(word.upper()):
        return version > 1
    return "+" in word or "{" in word or word.upper() in MODELS or _nearest(word.upper()) is not None


def parse_model(text: str, kind: str | None = None, code: str = "universal") -> SubstitutionModel:
    """`kind` is the type of the data, which tells what MIXED means. `code` is for codons that name none."""
    (term, name, values), *additions = _terms(text)
    if not (model := _named(name)):
        if nearest := _nearest(name):
            raise InputError(f"Hyla does not support the model '{name}'.", f"The nearest is {nearest}.")
        remedy = f"{suggest(name, MODELS, '')} {CHOICES[kind] if kind else _ANY}".strip()
        raise InputError(f"Hyla does not support the model '{name}'.", remedy)
    if name == "MIXED" and kind == "protein":
        model = protein.with_matrices(_MIXED_MATRICES)
    if model.kind == "codon":
        code = next((name.lower() for _, name, _ in additions if name.lower() in CODES), code)
        additions = [addition for addition in additions if addition[1].lower() != code]
        model = replace(model, code=code, frequencies=Dirichlet((1.0,) * sense_codons(code)))
    if values:
        model = _with_values(model, term, values)

    seen = set()
    for term, name, values in additions:
        if name[0] in seen:
            raise InputError(f"The model '{text}' has +{name[0]} twice.", "Give it once.")
        seen.add(name[0])
        model = _with_addition(model, term, _SYNONYMS.get(name, name), values)
    return model


def in_version(model: SubstitutionModel, version: int) -> SubstitutionModel:
    """The model that the same text gave in this version of the notation, which a stored run keeps."""
    if version >= VERSION:
        return model
    return replace(
        model,
        states=None,
        matrices=model.matrices and replace(model.matrices, of_iqtree=False),
        frequencies=Empirical(divides_evenly=True) if model.frequencies == Empirical() else model.frequencies,
    )


def _named(name: str) -> SubstitutionModel | None:
    if multistate := _MULTISTATE.fullmatch(name):
        return replace(MK, states=int(multistate[1]))
    return MODELS.get(name)


def _nearest(name: str) -> str | None:
    return next((model for pattern, model in _NEAREST.items() if re.fullmatch(pattern, name)), None)


def _with_values(model: SubstitutionModel, term: str, values: tuple[float, ...]) -> SubstitutionModel:
    if model.omegas == (OMEGA_PRIOR,):
        _expect(term, values, (2,), "omega and then kappa")
        return replace(model, omegas=(Fixed(values[:1]),), kappa=Fixed(values[1:]))
    if isinstance(model.rates, Dirichlet):
        size = len(model.rates.weights)
        meaning = "the rates AC, AG, AT, CG and CT, relative to GT" if size == 6 else f"{size} rates"
        _expect(term, values, (size - 1, size), meaning)
        return replace(model, rates=fixed_shares((*values, 1.0)[:size]))
    if model.kappa and model.kind == "dna":
        count = model.ratio_count
        _expect(term, values, (count,), "kappa" if count == 1 else f"kappa1 to kappa{count}")
        return replace(model, kappa=Fixed(values))
    remedy = "Fix frequencies with +F{...}, and other values with 'prset' in a MrBayes block."
    raise InputError(f"{term.partition('{')[0]} has no rates to fix in braces.", remedy)


def _with_addition(
    model: SubstitutionModel, term: str, name: str, values: tuple[float, ...]
) -> SubstitutionModel:
    is_discrete = model.kind in ("standard", "restriction")
    if name in ("F", "FO", "FQ", "FC"):
        return _with_frequencies(model, term, name, values)
    if name == "ASC" and is_discrete and not values:
        return replace(model, unseen=VARIABLE)
    if name == "I" and model.kind in ("dna", "protein"):
        if len(values) > 1 or not all(0 <= value < 1 for value in values):
            raise InputError(f"'{term}' is not a share of the sites.", "Give one number from 0 to under 1.")
        return replace(model, pinvar=Fixed(values) if values else PINVAR_PRIOR)
    if (gamma := re.fullmatch(r"G(\d{0,9})M?", name)) and model.kind != "codon":
        categories = int(gamma[1] or 4)
        if not 2 <= categories <= MOST_CATEGORIES:
            raise InputError(f"'{term}' has too few or too many rates.", f"Use 2 to {MOST_CATEGORIES}.")
        _expect(term, values, (0, 1), "the gamma shape")
        return replace(model, shape=Fixed(values) if values else SHAPE_PRIOR, categories=categories)

    if model.kind == "codon":
        remedy = "Codon models take +F, +FQ and a genetic code, as in GY+vertmt. NY98 and M3 vary the sites."
    elif re.fullmatch(r"R\d*", name):
        remedy = "The nearest is +G."
    elif is_discrete:
        remedy = "Models of morphology and restriction data take +G and +ASC."
    else:
        remedy = "Models of DNA and protein take +F, +I and +G."
    raise InputError(f"Hyla does not support '+{term}' in this model.", remedy)


def _with_frequencies(
    model: SubstitutionModel, term: str, name: str, values: tuple[float, ...]
) -> SubstitutionModel:
    if model.kind == "standard" or model.matrices == _MIXED_MATRICES:
        if model.kind == "standard" and name == "FQ":
            return model
        raise InputError(f"'+{term}' does not fit a model that brings its own frequencies.", "Remove it.")
    size = {"dna": 4, "protein": 20, "restriction": 2}.get(model.kind) or sense_codons(model.code)
    if values:
        meaning = "the frequencies of A, C, G and T" if size == 4 else f"{size} frequencies"
        _expect(term, values, (size,), meaning)
        if abs(sum(values) - 1) > 0.02:
            raise InputError(f"The frequencies in '{term}' sum to {sum(values):g}.", "Make them sum to 1.")
        return replace(model, frequencies=fixed_shares(values))
    if name == "FQ":
        return replace(model, frequencies=Fixed((1 / size,) * size))
    is_counted = name == "FC" or (name == "F" and model.kind == "protein" and not model.rates)
    return replace(model, frequencies=Empirical() if is_counted else Dirichlet((1.0,) * size))


def _terms(text: str) -> list[tuple[str, str, tuple[float, ...]]]:
    """Each term as it was written, its name in capitals, and its values."""
    terms = []
    for term in _BETWEEN_PLUSES.findall("".join(text.split())):
        parts = _TERM.fullmatch(term)
        try:
            if parts:
                values = () if parts[2] is None else tuple(map(float, re.split("[,/]", parts[2])))
                terms.append((term, parts[1].upper(), values))
                continue
        except ValueError:
            pass
        remedy = "Write it as in GTR+I+G, or with fixed values, HKY{8}+F{0.3,0.3,0.1,0.3}+G4{0.6}."
        raise InputError(f"The model '{text}' cannot be read.", remedy)
    return terms


def _expect(term: str, values: tuple[float, ...], counts: tuple[int, ...], meaning: str) -> None:
    if len(values) not in counts or not all(0 < value < LARGEST_FIXED_VALUE for value in values):
        remedy = f"Give {meaning}, above zero and with a point for decimals."
        raise InputError(f"The values in '{term}' do not fit the model.", remedy)
