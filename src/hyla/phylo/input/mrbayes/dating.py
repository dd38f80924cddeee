"""What a MrBayes block says of a dated tree: its prior, its calibrations and each subset's clock."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from hyla.core.errors import suggest
from hyla.formats.nexus import Command, unquoted
from hyla.phylo.analysis import Constraint, TreeSettings
from hyla.phylo.clocks.kinds import CLOCKS, Clock
from hyla.phylo.dating.settings import ROOT, TREE_AGE_PRIOR, Calibration, Dating
from hyla.phylo.input.dating_values import age_prior, clock_kind, positive_prior, sampled_share
from hyla.phylo.input.mrbayes.definitions import Definitions
from hyla.phylo.input.mrbayes.settings import Setting, check_is_closed
from hyla.phylo.input.mrbayes.vocabulary import CLOCK_PRIORS, OTHER_CLOCK_PRIORS
from hyla.phylo.input.notes import Choices, SharedChoices
from hyla.phylo.input.sets import folded
from hyla.phylo.parameters.priors import Beta, Fixed
from hyla.phylo.tree_priors import registry
from hyla.phylo.tree_priors.prior import TreePrior

SETTINGS = (*CLOCK_PRIORS, *OTHER_CLOCK_PRIORS, "ploidy")
_COPIES = {"diploid": 2.0, "haploid": 1.0, "zlinked": 1.5}


def _share(setting: Setting) -> Beta | Fixed:
    kind, arguments = setting.form("beta fixed")
    if kind == "beta":
        return Beta(*setting.numbers(arguments, 2))
    if (numbers := setting.numbers(arguments, 1, zero=True))[0] >= 1:
        raise setting.error("is out of range", "Give a share from 0 to under 1.")
    return Fixed(numbers)


def tree_prior(setting: Setting) -> TreePrior:
    """The prior that `brlenspr=clock:...` names."""
    if ":" not in setting.value:
        raise setting.error("names no prior", "Write it as in clock:uniform.")
    known = {each.mrbayes_name: each for each in map(registry.named, registry.CLASSES) if each.mrbayes_name}
    kind = setting.form(f"{' '.join(known)} speciestreecoalescence fixed")[0]
    if kind == "speciestreecoalescence":
        raise setting.unsupported("species trees", "Choose clock:birthdeath, for one tree of all the genes.")
    if kind == "fixed":
        raise setting.unsupported("fixed ages throughout", "Fix the topology, and calibrate its nodes.")
    return known[kind]


def _shifts(setting: Setting, text: str) -> tuple[float, ...]:
    count, _, rest = text.partition(":")
    ages = tuple(map(setting.number, rest.split()))
    if setting.number(count) != len(ages) or not all(ages) or list(ages) != sorted(set(ages), reverse=True):
        remedy = "Give how many ages there are, and then the ages from the oldest, as in 'random 2: 252 66'."
        raise setting.error("has shifts that cannot be read", remedy)
    return ages


def _sampling(setting: Setting) -> tuple[str, dict[str, tuple[float, ...]]]:
    """The way of sampling, and the ages at which each rate shifts, by the setting of that rate's prior."""
    word, *lists = re.split(r"\s+", setting.value, maxsplit=1)
    kind = setting.choice("random diversity fossiltip cluster", word)
    if kind == "cluster":
        raise setting.unsupported("cluster sampling", "Choose random or diversity.")
    shifts = [_shifts(setting, each) for text in lists for each in text.split(",")]
    if len(shifts) > 3:
        remedy = "Give the shifts of fossilization, speciation and extinction."
        raise setting.error("has too many lists", remedy)
    rates = "fossilizationpr", "speciationpr", "extinctionpr"
    return kind, {rate: ages for rate, ages in zip(rates, shifts, strict=False) if ages}


def _grows(setting: Setting) -> bool:
    return not re.fullmatch(r"f\w*\(0*\.?0*\)", setting.value.lower())


# Each old name stands for a current setting.
RENAMED = {"bmvarpr": "tk02varpr", "ibrvarpr": "igrvarpr"}
READERS: dict[str, Callable[[Setting], object]] = {
    "clockvarpr": clock_kind,
    **dict.fromkeys([*(f"{name}varpr" for name in CLOCKS), *RENAMED], positive_prior),
    **dict.fromkeys(["clockratepr", "speciationpr", "popsizepr"], positive_prior),
    **dict.fromkeys(["extinctionpr", "fossilizationpr"], _share),
    "treeagepr": age_prior,
    "nodeagepr": lambda setting: setting.choice("unconstrained calibrated"),
    "samplestrat": _sampling,
    "sampleprob": sampled_share,
    "growthpr": _grows,
    "ploidy": lambda setting: _COPIES[setting.choice(" ".join(_COPIES))],
}


def clock_of(chosen: Choices, links: Mapping[str, int], given: str | None = None) -> Clock:
    """`given` is the user's kind of clock, which overrides the block's."""
    kind = CLOCKS[given or chosen.take("clockvarpr", "strict")]
    if not kind.is_relaxed:
        return Clock()
    variance = chosen.take(f"{kind.name}varpr", kind.variance)
    return Clock(kind, variance, links.get(f"{kind.name}var", 0), links.get(f"{kind.name}branchrates", 0))


class Calibrations:
    """The calibrations that `calibrate` has given, by the name of a taxon or a hard constraint."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions, self.chosen = definitions, Choices(definitions.notes)

    def _node(self, name: str, command: Command, line: int) -> tuple[str, frozenset[int], Constraint | None]:
        taxa, constraints = self._definitions.taxa, self._definitions.constraints
        named = next((each for each in constraints if folded(each.name) == folded(name)), None)
        taxon = taxa.member(name)
        if named and taxon is not None:
            cause = f"'{named.name}' is both a taxon and a constraint."
            raise command.error(cause, "Rename the constraint.", line)
        if named and named.kind != "hard":
            cause = f"The constraint '{named.name}' is {named.kind}, so it has no node to date."
            raise command.error(cause, "Make it hard.", line)
        if named:
            return named.name, named.inside, named
        if taxon is not None:
            return taxa.members[taxon], frozenset([taxon]), None
        if name == ROOT:
            return ROOT, frozenset(range(taxa.size)), None
        names = [*taxa.members, *(each.name for each in constraints)]
        remedy = suggest(name, names, "Name a taxon, or a constraint that is defined above.")
        raise command.error(f"There is no taxon or constraint '{name}' to calibrate.", remedy, line)

    def obey(self, command: Command) -> None:
        check_is_closed(command)
        for option in command.options():
            if not option.value:
                remedy = "Write it as in 'calibrate frogs=uniform(60,70);'."
                raise command.error(f"The calibration of '{option.name}' has no value.", remedy, option.line)
            name, taxa, constraint = self._node(unquoted(option.name), command, option.line)
            setting = Setting(name, option.value, command, option.line)
            if prior := age_prior(setting, "unconstrained"):
                calibration = Calibration(name, taxa, prior, option.value, command.file, option.line)
                self.chosen.set(setting, (calibration, constraint))
            else:
                self.chosen.drop(name, "a later 'calibrate' lifts {it}")

    def in_force(self, trees: TreeSettings) -> tuple[list[Calibration], list[Constraint]]:
        """The calibrations that count, and the constraints that a fixed topology must meet for them."""
        found, needed, deleted = [], [], self._definitions.deleted
        for name in self.chosen.settings:
            calibration, constraint = self.chosen.peek(name)
            if calibration.taxa <= deleted:
                self.chosen.ignore(name, "the taxon is deleted")
            elif constraint and constraint not in trees.constraints and trees.role == "start":
                reason = "as in MrBayes, a node is dated only if 'prset topologypr' enforces its constraint"
                self.chosen.ignore(name, reason)
            else:
                found.append(self.chosen.take(name)[0])
                if constraint and constraint not in trees.constraints:
                    needed.append(constraint)
                    self.chosen.notes.use(self._definitions.constraints[constraint])
        return found, needed


def with_root(
    dating: Dating, block: SharedChoices, kept: frozenset[int], default: Calibration | None
) -> Dating:
    """Add the root's calibration, if one is needed: the block's, or else `default`, or else MrBayes's."""
    if any(kept <= each.taxa for each in dating.calibrations):
        block.ignore("treeagepr", "the root's calibration replaces {it}")
        return dating
    if not dating.tree_prior.needs_root_age:
        block.ignore("treeagepr", f"the {dating.tree_prior.name} gives the root its age")
        return dating
    root = default or Calibration(ROOT, kept, TREE_AGE_PRIOR, "gamma(1,1)")
    if prior := block.take("treeagepr"):
        setting = block.settings["treeagepr"]
        root = Calibration(ROOT, kept, prior, setting.value, setting.command.file, setting.line)
    elif dating.calibrations and not default:
        block.notes.say(
            "The root has MrBayes's default age, gamma(1,1), which pulls every age towards 0 unless ages are "
            "near 1. Give it one in the unit of the calibrations, with 'prset treeagepr'."
        )
    return replace(dating, calibrations=(*dating.calibrations, root))
