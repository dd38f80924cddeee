"""Where MrBayes 3.2.7 silently does something other than the block says. Hyla obeys the block, and warns."""

from collections.abc import Sequence

from hyla.phylo.analysis import Subset
from hyla.phylo.commands.notes import subsets_numbered
from hyla.phylo.commands.scheme import Scheme
from hyla.phylo.priors import Dirichlet, Fixed


def tell_of_departures(scheme: Scheme, subsets: Sequence[Subset]) -> None:
    _tell_of_coding(scheme, subsets)
    _tell_of_frequencies(scheme, subsets)


def _tell_of_coding(scheme: Scheme, subsets: Sequence[Subset]) -> None:
    """In MrBayes each `coding` first clears that of every subset, whatever `applyto` says."""
    last = scheme.last_coding
    cleared = [
        number
        for number, (part, subset) in enumerate(zip(scheme.parts, subsets, strict=True))
        if subset.model.unseen and part.chosen.settings.get("coding") is not last
    ]
    if last and cleared:
        others = subsets_numbered(cleared)
        scheme.notes.say_of(last, f"leaves {others} alone, where MrBayes 3.2.7 silently sets coding=all")


def _tell_of_frequencies(scheme: Scheme, subsets: Sequence[Subset]) -> None:
    """MrBayes overlooks that fixed frequencies differ, from each other or from free ones."""
    firsts: dict[object, int] = {}
    differing = []
    for number, subset in enumerate(subsets):
        model = subset.model
        if model.kind in ("dna", "doublet", "codon", "restriction"):
            first = firsts.setdefault((subset.links.get("statefreq"), model.kind, model.code), number)
            pair = model.frequencies, subsets[first].model.frequencies
            free = [isinstance(prior, Dirichlet) for prior in pair]
            are_numbers = all(isinstance(prior, Fixed) and len(set(prior.values)) > 1 for prior in pair)
            if free[0] != free[1] or (are_numbers and pair[0] != pair[1]):
                differing += [first, number]
    settings = [scheme.parts[number].chosen.settings.get("statefreqpr") for number in differing]
    if setting := next(filter(None, settings), None):
        scheme.notes.say_of(
            setting,
            f"is obeyed, so {subsets_numbered(sorted(set(differing)))} differ in their frequencies. Without "
            "'unlink statefreq', MrBayes 3.2.7 silently gives them all the first one's",
        )
