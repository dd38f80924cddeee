"""Where MrBayes 3.2.7 silently does something other than the block says. Hyla obeys the block, and warns."""

from collections.abc import Sequence

from hyla.formats.nexus import Command
from hyla.phylo.analysis import Subset
from hyla.phylo.input.mrbayes.scheme import Scheme
from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.mrbayes.vocabulary import PREPARING_COMMANDS
from hyla.phylo.input.notes import Notes, subsets_numbered
from hyla.phylo.parameters.priors import Dirichlet, Fixed
from hyla.phylo.substitution.protein import POISSON

# After these commands MrBayes builds its model again.
_REBUILDING = set(PREPARING_COMMANDS) - {"constraint", "ctype", "outgroup", "pairs", "startvals", "usertree"}


def ctype_after(command: Command, unseen: Setting | None) -> Setting | None:
    """The `ctype` that MrBayes has yet to take up, which it does only when a command rebuilds its model."""
    if command.name == "ctype":
        return Setting.whole(command, command.text.partition(":")[0].strip())
    sets_partition = command.name == "set" and "part" in command.text.lower()
    return None if command.name in _REBUILDING or sets_partition else unseen


def tell_of_ctype(notes: Notes, unseen: Setting | None, subsets: Sequence[Subset]) -> None:
    if unseen and any(subset.model.kind == "standard" for subset in subsets):
        text = "is obeyed, where MrBayes 3.2.7 silently ignores a 'ctype' with no 'lset' or 'prset' after it"
        notes.say_of(unseen, text)


def tell_of_coding(scheme: Scheme, subsets: Sequence[Subset]) -> None:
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


def tell_of_frequencies(scheme: Scheme, subsets: Sequence[Subset]) -> None:
    """MrBayes overlooks that fixed frequencies differ, from each other or from free ones."""
    firsts: dict[object, int] = {}
    differing = []
    for number, subset in enumerate(subsets):
        model = subset.model
        if model.frequencies and model != POISSON:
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
