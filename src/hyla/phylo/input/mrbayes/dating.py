"""What a MrBayes block says of a dated tree: its prior, its calibrations and each subset's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hyla.core.errors import suggest
from hyla.formats.nexus import Command, unquoted
from hyla.phylo.analysis import Constraint, TreeSettings
from hyla.phylo.dating.settings import ROOT, TREE_AGE_PRIOR, VARIANCE_PRIORS, Calibration, Clock, Dating
from hyla.phylo.input.mrbayes.dating_values import age_prior
from hyla.phylo.input.mrbayes.definitions import Definitions
from hyla.phylo.input.mrbayes.settings import Setting, check_is_closed
from hyla.phylo.input.mrbayes.vocabulary import CLOCK_PRIORS, OTHER_CLOCK_PRIORS
from hyla.phylo.input.notes import NO_CLOCK, NOT_IN_MODEL, Choices
from hyla.phylo.input.sets import folded

SETTINGS = (*CLOCK_PRIORS, *OTHER_CLOCK_PRIORS, "ploidy")
_DEFAULT = Dating()


def clock_of(chosen: Choices, links: Mapping[str, int], kind: str | None = None) -> Clock:
    """`kind` is the user's, which beats the block's."""
    kind = kind or chosen.take("clockvarpr", "strict")
    if kind == "strict":
        return Clock()
    variance = chosen.take(f"{kind}varpr", VARIANCE_PRIORS[kind])
    return Clock(kind, variance, links.get(f"{kind}var", 0), links.get(f"{kind}branchrates", 0))


def excuse_the_rest(priors: Sequence[Choices], is_dated: bool) -> None:
    for chosen in priors:
        for name in SETTINGS:
            chosen.excuse(name, NOT_IN_MODEL if is_dated else NO_CLOCK)


def common(priors: Sequence[Choices], name: str, default: object = None) -> Any:
    """The setting of all the subsets, as they share one tree."""
    values = [chosen.take(name, default) for chosen in priors]
    if any(value != values[0] for value in values):
        setting = next(chosen.settings[name] for chosen in priors if name in chosen.settings)
        raise setting.unsupported("a different tree for each subset", "Apply it to all the subsets.")
    return values[0]


class Calibrations:
    """Those that `calibrate` has given, by the name of a taxon or a hard constraint."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions, self.chosen = definitions, Choices(definitions.notes)

    def _node(self, name: str, command: Command, line: int) -> tuple[str, frozenset[int], Constraint | None]:
        taxa, constraints = self._definitions.taxa, self._definitions.constraints
        named = next((each for each in constraints if folded(each.name) == folded(name)), None)
        taxon = taxa.member(name)
        if named and taxon is not None:
            raise command.error(
                f"'{named.name}' is both a taxon and a constraint.", "Rename the constraint.", line
            )
        if named and named.kind != "hard":
            raise command.error(
                f"The constraint '{named.name}' is {named.kind}, so it has no node to date.",
                "Make it hard.",
                line,
            )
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
                self.chosen.set(
                    setting,
                    (Calibration(name, taxa, prior, option.value, command.file, option.line), constraint),
                )
            else:
                self.chosen.drop(name, "a later 'calibrate' lifts {it}")

    def in_force(self, trees: TreeSettings) -> tuple[list[Calibration], list[Constraint]]:
        """With the constraints that they need, which a fixed topology has to meet."""
        found, needed, deleted = [], [], self._definitions.deleted
        for name in self.chosen.settings:
            calibration, constraint = self.chosen.peek(name)
            if calibration.taxa <= deleted:
                self.chosen.excuse(name, "the taxon is deleted")
            elif constraint and constraint not in trees.constraints and trees.role == "start":
                self.chosen.excuse(
                    name, "as in MrBayes, a node is dated only if 'prset topologypr' enforces its constraint"
                )
            else:
                found.append(self.chosen.take(name)[0])
                needed += [constraint] * bool(constraint and constraint not in trees.constraints)
        for constraint in needed:
            self.chosen.notes.use(self._definitions.constraints[constraint])
        return found, needed


def _with_birth_death(dating: Dating, priors: Sequence[Choices]) -> Dating:
    sampling, shifts = common(priors, "samplestrat", (_DEFAULT.sampling, _DEFAULT.shifts))
    has_fossils = dating.process == "fossilization"
    if not has_fossils and (sampling == "fossiltip" or any(shifts)):
        raise priors[0].settings["samplestrat"].error("needs fossils", "Set 'brlenspr=clock:fossilization'.")
    return replace(
        dating,
        sampling=sampling,
        shifts=shifts,
        sampled_share=common(priors, "sampleprob", _DEFAULT.sampled_share),
        speciation=common(priors, "speciationpr", dating.speciation),
        extinction=common(priors, "extinctionpr", _DEFAULT.extinction),
        fossilization=common(priors, "fossilizationpr", _DEFAULT.fossilization)
        if has_fossils
        else _DEFAULT.fossilization,
    )


def _with_root(
    dating: Dating, priors: Sequence[Choices], kept: frozenset[int], default: Calibration | None
) -> Dating:
    is_dated = any(kept <= each.taxa for each in dating.calibrations)
    if is_dated or dating.process == "coalescent":
        reason = (
            "the root's calibration replaces {it}" if is_dated else "the coalescent gives the root its age"
        )
        for chosen in priors:
            chosen.excuse("treeagepr", reason)
        return dating
    root = default or Calibration(ROOT, kept, TREE_AGE_PRIOR, "gamma(1,1)")
    if prior := common(priors, "treeagepr"):
        setting = priors[0].settings["treeagepr"]
        root = Calibration(ROOT, kept, prior, setting.value, setting.command.file, setting.line)
    elif dating.calibrations and not default:
        priors[0].notes.say(
            "The root has MrBayes's default age, gamma(1,1), which pulls every age towards 0 unless ages are "
            "near 1. Give it one in the unit of the calibrations, with 'prset treeagepr'."
        )
    return replace(dating, calibrations=(*dating.calibrations, root))


def completed(
    dating: Dating, priors: Sequence[Choices], kept: frozenset[int], root: Calibration | None = None
) -> Dating:
    """With what the block sets for its process. `dating` and `root` hold the defaults."""
    dating = _with_root(dating, priors, kept, root)
    if dating.process == "coalescent":
        if common(priors, "growthpr"):
            raise (
                priors[0]
                .settings["growthpr"]
                .unsupported("a growing population", "Remove it, for a constant size.")
            )
        population, copies = (
            common(priors, "popsizepr", dating.population),
            common(priors, "ploidy", dating.copies),
        )
        return replace(dating, population=population, copies=copies)
    return dating if dating.process == "uniform" else _with_birth_death(dating, priors)
