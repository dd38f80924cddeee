"""The model that an analysis comes to, subset by subset, in plain words."""

from collections.abc import Iterator, Sequence

from hyla.phylo.analysis import Subset
from hyla.phylo.assembly import Assembly
from hyla.phylo.characters import Characters
from hyla.phylo.dating.describe import dating_lines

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
    which = f" ({ordered} ordered)" * bool(ordered)
    return f"{count} {_UNITS[subset.model.kind]}{which}, {patterns} site patterns"


def _topology(assembly: Assembly) -> str:
    target, enforced = assembly.target, assembly.analysis.trees.constraints
    text = (
        "fixed"
        if target.role != "start"
        else "rooted trees"
        if target.layout
        else "uniform on unrooted trees"
    )
    if enforced:
        text += " that satisfy " + ", ".join(f"{each.name} ({each.kind})" for each in enforced)
    text += ", starting at the given tree" if target.start and target.role == "start" else ""
    return text if target.layout else f"{text}, drawn from {target.taxa[assembly.outgroup]}"


def _lines(assembly: Assembly) -> Iterator[tuple[str, str]]:
    analysis, subsets = assembly.analysis, assembly.analysis.subsets
    taxa = f"{len(assembly.target.taxa)} taxa"
    taxa += f" ({len(analysis.deleted)} more deleted)" * bool(analysis.deleted)
    origin = f", {analysis.origin}" * bool(analysis.origin)
    if len(subsets) == 1:
        yield "Data", f"{taxa}, {_data(subsets[0], assembly.characters[0])}"
        yield "Model", subsets[0].model.name + origin
    else:
        yield "Data", f"{taxa}, {len(subsets)} subsets{origin}"
        for number, (subset, own) in enumerate(zip(subsets, assembly.characters, strict=True), 1):
            text = f"{subset.model.name}; {_data(subset, own)}" if own else "no sites"
            yield f"Subset {number}", f"{subset.name}: " * bool(subset.name) + text
    # Subsets in one pair of braces share the parameter.
    owners: dict[tuple[str, str], list[str]] = {}
    for each in assembly.shared:
        numbers = ",".join(str(number + 1) for number in each.subsets)
        owners.setdefault((each.title, each.prior), []).append(f"{{{numbers}}}")
    for (title, prior), sharing in owners.items():
        whose = f"; one for {'each of ' * (len(sharing) > 1)}{' '.join(sharing)}"
        yield title, prior + whose * (len(subsets) > 1)
    if assembly.target.layout:
        yield from dating_lines(assembly.target.layout)
    yield "Topology", _topology(assembly)


def describe(assembly: Assembly) -> str:
    lines = list(_lines(assembly))
    width = max(len(name) for name, _ in lines) + 1
    return "\n".join(f"{name + ':':{width}} {text}" for name, text in lines)
