"""A scheme's subsets, with their models, as they stand when an analysis starts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from hyla.core.errors import InputError
from hyla.phylo.analysis import Subset
from hyla.phylo.clocks.kinds import Clock
from hyla.phylo.data.characters import states_in
from hyla.phylo.input import notation
from hyla.phylo.input.mrbayes.definitions import Definitions
from hyla.phylo.input.mrbayes.departures import tell_of_coding, tell_of_frequencies
from hyla.phylo.input.mrbayes.models import model_of
from hyla.phylo.input.mrbayes.scheme import OLD_LINKS, Scheme, SubsetChoices
from hyla.phylo.input.mrbayes.trees import NamedTree
from hyla.phylo.input.mrbayes.vocabulary import LINKED
from hyla.phylo.input.site_order import in_codons, in_doublets
from hyla.phylo.parameters.priors import Fixed, GammaDirichlet
from hyla.phylo.substitution.model import SubstitutionModel
from hyla.phylo.tree_priors.prior import TreePrior


def subsets_of(
    scheme: Scheme,
    definitions: Definitions,
    model: str | None,
    version: int,
    clock_of: Callable[[SubsetChoices], Clock] | None,
) -> tuple[Subset, ...]:
    """`model` is the user's, for every subset of its type, in this `version` of the notation.

    `clock_of` is given for a dated tree.
    """
    subsets = [_subset(part, definitions, model, version) for part in scheme.parts]
    if clock_of:
        clocks = map(clock_of, scheme.parts)
        subsets = [replace(each, clock=clock) for each, clock in zip(subsets, clocks, strict=True)]
    definitions.chosen.ignore("pairs", "no subset has 'nucmodel=doublet'")
    _judge_links(scheme, subsets, bool(clock_of))
    if model is None:
        tell_of_coding(scheme, subsets)
        tell_of_frequencies(scheme, subsets)
    _tell_of_codon_rates(scheme, subsets)
    return _with_rates(scheme, subsets)


def is_replaced(part: SubsetChoices, model: str | None) -> bool:
    return model is not None and part.division.kind in notation.data_types(model)


def _subset(part: SubsetChoices, definitions: Definitions, given: str | None, version: int) -> Subset:
    division, chosen = part.division, part.chosen
    text = given if is_replaced(part, given) else part.notation
    chosen.ignore(
        "ratepr",
        "it takes two subsets with variable rates and the same branch lengths. MrBayes 3.2.7 lets a "
        "lone multiplier drift, so its branch lengths come out otherwise",
    )
    blame = partial(InputError)
    if text:
        model = notation.parse_model(text, division.kind, chosen.peek("code", "universal"))
        model = notation.in_version(model, version)
        if model.states == "of the alignment":
            model = replace(model, states=states_in(definitions.alignment))
        if model.kind == "codon" and model.code == chosen.peek("code"):
            chosen.take("code")
        chosen.ignore_all(f"the model {text} overrides {{it}}")
    else:
        model = model_of(chosen, division.kind)
        if setting := chosen.settings.get("nucmodel"):
            blame = partial(InputError, file=setting.command.file, line=setting.line)

    sites = tuple(site for site in division.sites if site not in definitions.excluded)
    if model.kind == "doublet":
        sites = in_doublets(division, sites, definitions.chosen.take("pairs", {}), blame)
    elif division.kind == "dna" and model.kind != "dna":
        sites = in_codons(division, sites, blame)
    is_all_ordered, lengths = text and notation.is_ordered(text), part.tree_priors.take("brlenspr")
    return Subset(
        division.name,
        sites,
        model,
        {name: number for name, number in part.links.items() if name in LINKED},
        frozenset(sites) if is_all_ordered else definitions.ordered.intersection(sites),
        GammaDirichlet() if lengths is None or isinstance(lengths, NamedTree | TreePrior) else lengths,
        reports=_reports(part, model),
    )


def _reports(part: SubsetChoices, model: SubstitutionModel) -> frozenset[str]:
    has_classes = model.omega_shares is not None
    obstacles = {
        "ancstates": has_classes and "as in MrBayes, NY98 and M3 give no ancestral states",
        "siterates": not model.shape and "the model has no gamma or lognormal rates",
        **dict.fromkeys(["possel", "siteomega"], not has_classes and "the model is not NY98 or M3"),
    }
    wanted = set()
    for name, obstacle in obstacles.items():
        if not part.reports.peek(name):
            part.reports.take(name)
        elif obstacle:
            part.reports.ignore(name, obstacle)
        else:
            wanted.add(name)
    return frozenset(wanted)


def _with_rates(scheme: Scheme, subsets: Sequence[Subset]) -> tuple[Subset, ...]:
    """Multipliers average 1 among the variable subsets that share branch lengths, so a lone one is fixed."""
    groups = []
    for part, subset in zip(scheme.parts, subsets, strict=True):
        shared = subset.links.get("ratemultiplier"), subset.links.get("brlens"), subset.branch_prior
        groups.append(shared if subset.sites and part.chosen.peek("ratepr", part.rate_weight) else None)
    sizes, found = Counter(groups), []
    for part, subset, group in zip(scheme.parts, subsets, groups, strict=True):
        if (group and sizes[group] > 1) or not part.chosen.peek("ratepr"):
            weight = part.chosen.take("ratepr", part.rate_weight)
            subset = replace(subset, rate_weight=weight if group and sizes[group] > 1 else None)
        found.append(subset)
    return tuple(found)


def _parameter(subset: Subset, name: str) -> object:
    """What subsets must agree in to share a parameter; None if this one has no such thing to estimate."""
    model = subset.model
    family = "dna" if model.kind in ("doublet", "codon") else model.kind
    prior, meaning = {
        "tratio": (model.kappa, None),
        "revmat": (model.rates, family),
        "omega": (model.omegas, model.omega_shares),
        "statefreq": (model.frequencies or model.symmetry, (model.kind, model.code)),
        "shape": (model.shape, (family, model.categories, model.is_lognormal)),
        "pinvar": (model.pinvar, model.kind),
        "aamodel": (model.matrices if model.matrices and len(model.matrices.names) > 1 else None, None),
        "brlens": (subset.branch_prior, None),
        "ratemultiplier": (True, None),
        "topology": (True, None),
        f"{subset.clock.kind.name}var": (subset.clock.variance, None),
        f"{subset.clock.kind.name}branchrates": (subset.clock.variance and True, subset.clock.variance),
    }.get(OLD_LINKS.get(name, name), (None, None))
    return (prior, meaning) if subset.sites and prior and not isinstance(prior, Fixed) else None


def _judge_links(scheme: Scheme, subsets: Sequence[Subset], is_dated: bool) -> None:
    notes = scheme.notes
    parts = [part for part, each in zip(scheme.parts, subsets, strict=True) if each.sites]
    for setting, numbers in scheme.linkings:
        is_unlinked = len({part.links.get(setting.name) for part in parts}) > 1
        if setting.name == "topology" and is_unlinked:
            remedy = "Remove it to sample one tree, or analyse each gene on its own."
            raise setting.unsupported("a different topology for each subset", remedy)
        if setting.name == "brlens" and is_unlinked and is_dated:
            remedy = "Unlink the clocks instead, as in 'unlink igrvar=(all)', or set 'ratepr=variable'."
            raise setting.error("would give one dated tree several sets of ages", remedy)
        parameters = [_parameter(subset, setting.name) for subset in subsets]
        named = [number for number in numbers if parameters[number]]
        if len(subsets) == 1:
            notes.ignore(setting, "there is only one subset")
        elif not named or sum(map(bool, parameters)) < 2:
            notes.ignore(setting, "no two subsets have such a parameter to estimate")
        else:
            notes.use(setting)
            if setting.command.name == "link" and len({parameters[number] for number in named}) > 1:
                notes.say_of(setting, "links only subsets that agree in their type and in that prior")


def _tell_of_codon_rates(scheme: Scheme, subsets: Sequence[Subset]) -> None:
    """A `rates` that other subsets obey is not idle, so it would otherwise go unremarked."""
    pairs = list(zip((part.chosen.settings.get("rates") for part in scheme.parts), subsets, strict=True))
    obeyed = {setting for setting, subset in pairs if subset.model.shape or subset.model.pinvar}
    for setting, subset in pairs:
        if setting and setting in obeyed and subset.model.kind == "codon":
            scheme.notes.say_of(setting, "has no effect on codons, which differ only through 'omegavar'")
