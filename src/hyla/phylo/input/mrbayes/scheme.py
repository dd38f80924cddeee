"""The partition in force, with what `lset`, `prset`, `report`, `link` and `unlink` say of each subset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from hyla.formats.nexus import Command
from hyla.phylo.input.mrbayes import dating
from hyla.phylo.input.mrbayes.model_values import NO_SINGLETONS, READERS, rate_weights
from hyla.phylo.input.mrbayes.settings import Setting, settings_of
from hyla.phylo.input.mrbayes.trees import NamedTree, Trees
from hyla.phylo.input.mrbayes.vocabulary import LINKED
from hyla.phylo.input.notes import REPLACED, Choices, Notes, subsets_numbered
from hyla.phylo.input.sets import NumberedItems
from hyla.phylo.input.site_sets import SiteSet
from hyla.phylo.input.values import matches
from hyla.phylo.substitution.morphology import VARIABLE

REPORTS = ("ancstates", "siterates", "possel", "siteomega")
_DISCRETE = ("standard", "restriction")
_HOUSEKEEPING = ("usegibbs", "gibbsfreq", "augment")
OLD_LINKS = {
    "bmvar": "tk02var",
    "bmbranchrates": "tk02branchrates",
    "ibrvar": "igrvar",
    "ibrbranchlens": "igrbranchrates",
}
_DEFAULT_MODELS = {"dna": "GTR+G", "protein": "LG+G", "standard": "MKv+G"}


@dataclass
class SubsetChoices:
    """A subset before it has a model."""

    division: SiteSet
    chosen: Choices  # These settings are those of its model and its rate.
    tree_priors: Choices
    reports: Choices
    links: dict[str, int] = field(default_factory=dict)
    notation: str | None = None  # This names a model that does not come from the block.
    rate_weight: float | None = None  # It counts unless `ratepr` gives one.


class Scheme:
    def __init__(self, divisions: Sequence[SiteSet], notes: Notes) -> None:
        self.notes = notes
        new = partial(Choices, notes)
        self.parts = [SubsetChoices(each, new(), new(), new()) for each in divisions]
        self.linkings: list[tuple[Setting, list[int]]] = []
        self.last_coding: Setting | None = None
        # As in MrBayes, `link` gives its subsets one new number, and `unlink` gives each its own.
        self._link_numbers = count(1)

    def separate(self, models: Sequence[str | None] | None = None) -> "Scheme":
        """Give each subset its own parameters and rate, under these models or else the defaults."""
        for number, part in enumerate(self.parts):
            part.notation = (models[number] if models else None) or _DEFAULT_MODELS.get(part.division.kind)
            part.rate_weight = 1.0
            if len(self.parts) > 1:
                part.links = {name: number + 1 for name in LINKED if name not in ("ratemultiplier", "brlens")}
        return self

    def ignore_models(self, reason: str) -> None:
        for part in self.parts:
            part.chosen.ignore_all(reason)
        for setting, _ in self.linkings:
            self.notes.ignore(setting, reason)

    def ignore_all(self, reason: str) -> None:
        self.ignore_models(reason)
        for part in self.parts:
            part.tree_priors.ignore_all(reason)
            part.reports.ignore_all(reason)

    def link(self, command: Command) -> None:
        for setting in settings_of(command):
            numbers, shared = self._numbers(setting), next(self._link_numbers)
            for number in numbers:
                link = shared if command.name == "link" else next(self._link_numbers)
                self.parts[number].links[OLD_LINKS.get(setting.name, setting.name)] = link
            self.linkings.append((setting, numbers))

    def set(self, command: Command, trees: Trees) -> None:
        numbers, scope = list(range(len(self.parts))), None
        for setting in settings_of(command):
            if setting.name == "applyto":
                numbers, scope = self._numbers(setting), setting
                self.notes.ignore(setting, "'applyto' holds only for the options after it in its own command")
                continue
            if scope:
                self.notes.use(scope)
            parts = [self.parts[number] for number in numbers]
            if command.name == "report":
                self._report(setting, parts)
            elif setting.name in ("topologypr", "brlenspr"):
                self._set_tree_prior(setting, trees.prior(setting), parts)
            elif setting.name in dating.SETTINGS:
                value = dating.READERS.get(setting.name, str)(setting)
                for part in parts:
                    part.tree_priors.set(setting, value, dating.RENAMED.get(setting.name))
            elif setting.name == "ratepr":
                for part, weight in zip(parts, rate_weights(setting, len(parts)), strict=True):
                    part.chosen.set(setting, weight)
            elif setting.name in _HOUSEKEEPING:
                self.notes.housekeeping(setting.name)
            else:
                self._set_model(setting, numbers)

    def _numbers(self, setting: Setting) -> list[int]:
        text = setting.value.removeprefix("(").removesuffix(")")
        if matches(text, ["all"]):
            return list(range(len(self.parts)))
        if len(self.parts) == 1 and text.strip("1,-") and not text.strip("0123456789,-"):
            remedy = "Define a partition and choose it with 'set partition' first, or write (all)."
            raise setting.error("names a subset, but no partition is set", remedy)
        if not text or text.strip("0123456789,-."):
            raise setting.error("cannot be read", "Give the numbers of subsets, as in (1,3-5), or (all).")
        subsets = NumberedItems("subset", len(self.parts), "subset")
        return sorted(subsets.read(text, setting.command, setting.line))

    def _report(self, setting: Setting, parts: list[SubsetChoices]) -> None:
        if setting.name in REPORTS:
            for part in parts:
                part.reports.set(setting, setting.flag())
        else:
            self.notes.ignore(setting, "Hyla reports parameters and trees in MrBayes's default formats")

    def _set_tree_prior(self, setting: Setting, prior: object, parts: list[SubsetChoices]) -> None:
        frees_topology = setting.name == "topologypr" and not isinstance(prior, NamedTree)
        for part in parts:
            part.tree_priors.set(setting, prior)
            if frees_topology and isinstance(part.tree_priors.peek("brlenspr"), NamedTree):
                part.tree_priors.drop("brlenspr", REPLACED)

    def _set_model(self, setting: Setting, numbers: list[int]) -> None:
        value = READERS[setting.name](setting) if setting.name in READERS else setting.value.lower()
        if setting.name == "rates" and value in ("propinv", "invgamma", "adgamma"):
            numbers = self._without_discrete(setting, numbers)
        if setting.name == "coding":
            self._set_coding(setting, value, numbers)
        for part in (self.parts[number] for number in numbers):
            part.chosen.set(setting, value)
            if setting.name == "nucmodel" and part.division.kind == "dna":
                part.chosen.drop("statefreqpr", "as in MrBayes, a later 'nucmodel' resets the frequencies")

    def _without_discrete(self, setting: Setting, numbers: list[int]) -> list[int]:
        """MrBayes passes over the whole setting there, so `invgamma` does not even give gamma rates."""
        others = [number for number in numbers if self.parts[number].division.kind not in _DISCRETE]
        reason = "as in MrBayes, morphology and restriction data take only equal, gamma or lnorm rates"
        if not others:
            self.notes.ignore(setting, reason)
        elif skipped := sorted(set(numbers) - set(others)):
            self.notes.say_of(setting, f"has no effect on {subsets_numbered(skipped)}: {reason}")
        return others

    def _set_coding(self, setting: Setting, unseen: object, numbers: list[int]) -> None:
        is_symmetric = unseen in (frozenset(), VARIABLE, NO_SINGLETONS, VARIABLE | NO_SINGLETONS)
        if not is_symmetric and any(self.parts[number].division.kind == "standard" for number in numbers):
            remedy = "Choose all, variable, informative or nosingletons."
            raise setting.error("is for restriction data, not for morphology", remedy)
        self.last_coding = setting
