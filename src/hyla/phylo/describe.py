"""The model that an analysis comes to, subset by subset, in plain words."""

from collections.abc import Iterable, Iterator, Sequence

from hyla.core.description import Description, Entry, Reference
from hyla.phylo.analysis import Subset
from hyla.phylo.assembly import Assembly
from hyla.phylo.data.characters import Characters
from hyla.phylo.dating.describe import dating_entries
from hyla.phylo.substitution import catalogue

_MRBAYES = Reference(
    "Ronquist et al. 2012",
    "Ronquist F et al. (2012). MrBayes 3.2: efficient Bayesian phylogenetic inference and model choice "
    "across a large model space. Systematic Biology 61:539-542.",
)
_IQTREE = Reference(
    "Minh et al. 2020",
    "Minh BQ et al. (2020). IQ-TREE 2: new models and efficient methods for phylogenetic inference in the "
    "genomic era. Molecular Biology and Evolution 37:1530-1534.",
)
_UNITS = {
    "dna": "sites of DNA",
    "doublet": "pairs of sites",
    "codon": "codons",
    "protein": "amino acids",
    "standard": "morphological characters",
    "restriction": "restriction sites",
}


def _data(subset: Subset, characters: Sequence[Characters]) -> str:
    count = sum(len(each.sites) for each in characters)
    patterns = sum(len(each.patterns.weights) for each in characters)
    ordered = sum(len(each.sites) for each in characters if each.is_ordered)
    which = f" ({ordered} ordered)" if ordered else ""
    return f"{count} {_UNITS[subset.model.kind]}{which}, {patterns} site patterns"


def _topology(assembly: Assembly) -> str:
    target, enforced = assembly.target, assembly.analysis.trees.constraints
    free = "rooted trees" if target.dated else "uniform on unrooted trees"
    text = free if target.trees.role == "start" else "fixed"
    if enforced:
        text += " that satisfy " + ", ".join(f"{each.name} ({each.kind})" for each in enforced)
    text += ", starting at the given tree" if target.trees.given and target.trees.role == "start" else ""
    return text if target.dated else f"{text}, drawn from {target.taxa[assembly.outgroup]}"


def _data_and_models(assembly: Assembly, origin: str) -> Iterator[Entry]:
    analysis, subsets = assembly.analysis, assembly.analysis.subsets
    taxa = f"{len(assembly.target.taxa)} taxa"
    taxa += f" ({len(analysis.deleted)} more deleted)" if analysis.deleted else ""
    if len(subsets) == 1:
        yield Entry("Data", f"{taxa}, {_data(subsets[0], assembly.characters[0])}")
        yield Entry("Model", catalogue.name_of(subsets[0].model) + origin)
        return
    yield Entry("Data", f"{taxa}, {len(subsets)} subsets{origin}")
    for number, (subset, own) in enumerate(zip(subsets, assembly.characters, strict=True), 1):
        text = f"{catalogue.name_of(subset.model)}; {_data(subset, own)}" if own else "no sites"
        yield Entry(f"Subset {number}", f"{subset.name}: {text}" if subset.name else text)


def _priors(assembly: Assembly) -> Iterator[Entry]:
    # Subsets in one pair of braces share the parameter.
    owners: dict[tuple[str, str], list[str]] = {}
    for each in assembly.shared:
        numbers = ",".join(str(number + 1) for number in each.subsets)
        owners.setdefault((each.title, each.prior), []).append(f"{{{numbers}}}")
    for (title, prior), sharing in owners.items():
        whose = f"each of {' '.join(sharing)}" if len(sharing) > 1 else sharing[0]
        yield Entry(title, f"{prior}; one for {whose}" if len(assembly.analysis.subsets) > 1 else prior)
    if assembly.target.dated:
        yield from dating_entries(assembly.target.dated)
    yield Entry("Topology", _topology(assembly))


def _clauses(entries: Iterable[Entry]) -> str:
    texts: dict[str, list[str]] = {}
    for title, text, _ in entries:
        texts.setdefault(title[0].lower() + title[1:], []).append(text)
    return "; ".join(f"{title}, {', and '.join(own)}" for title, own in texts.items())


def describe(assembly: Assembly, dated_by: str = "") -> Description:
    """`dated_by` names the file and the columns that dated the tips."""
    analysis, dated = assembly.analysis, assembly.target.dated
    priors = [*_priors(assembly), *([Entry("Dated by", dated_by)] if dated_by else [])]
    entries = [*_data_and_models(assembly, f", {analysis.origin}" if analysis.origin else ""), *priors]
    data, *models = _data_and_models(assembly, "")
    used = [each.model for each in analysis.subsets]
    cited = catalogue.references(used)
    if dated:
        cited += [each.kind.reference for each in dated.clocks if each.kind.reference]
        cited += dated.dating.tree_prior.references
    cited = list(dict.fromkeys(cited))
    named = models[0].text if len(models) == 1 else _clauses(models)
    named += f" ({'; '.join(map(str, cited))})" if cited else ""
    sentences = [
        f"The data were {data.text}.",
        f"The model was {named}.",
        f"The priors were: {_clauses(priors)}.",
    ]
    manner, cited = f", under models as MrBayes defines them ({_MRBAYES})", [*cited, _MRBAYES]
    of_iqtree = {
        "the number of character states": any(each.states for each in used),
        "the amino-acid matrix": any(each.matrices and each.matrices.of_iqtree for each in used),
    }
    if exceptions := " and ".join(part for part, applies in of_iqtree.items() if applies):
        manner += f", but with {exceptions} as in IQ-TREE ({_IQTREE})"
        cited.append(_IQTREE)
    return Description(entries, "Trees were inferred", sentences, cited, manner, is_aligned=True)
