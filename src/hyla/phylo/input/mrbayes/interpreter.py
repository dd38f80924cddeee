"""Runs through the commands in order, and makes an analysis at each `mcmc` or `ss`."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from hyla.core.errors import InputError
from hyla.formats.nexus import Command
from hyla.formats.sequences import Alignment
from hyla.phylo.analysis import Analysis, Constraint, Subset, TreeSettings
from hyla.phylo.clocks.kinds import Clock
from hyla.phylo.input.dating_options import DatingOptions, with_dating
from hyla.phylo.input.mrbayes import dating, vocabulary
from hyla.phylo.input.mrbayes.definitions import Definitions
from hyla.phylo.input.mrbayes.departures import ctype_after, tell_of_ctype
from hyla.phylo.input.mrbayes.runs import Runs
from hyla.phylo.input.mrbayes.scheme import Scheme, SubsetChoices
from hyla.phylo.input.mrbayes.script import Script
from hyla.phylo.input.mrbayes.settings import Setting, check_is_closed, settings_of
from hyla.phylo.input.mrbayes.subsets import is_replaced, subsets_of
from hyla.phylo.input.mrbayes.trees import Trees
from hyla.phylo.input.notes import NO_CLOCK, NOT_IN_MODEL, TOO_LATE, SharedChoices, subsets_numbered
from hyla.phylo.input.partition_file import PartitionFile
from hyla.phylo.tree_priors.prior import TreePrior

_IDLE_COMMANDS = {
    "databreaks": NOT_IN_MODEL,
    "speciespartition": "there is no species tree",
}
# In other programs' blocks, a star puts these in force: the pattern of one that matters, and the remedy.
_ASSUMPTIONS = {
    "exset": (r"=\s*\S", "sites are left out only by 'exclude' in a MrBayes block"),
    "typeset": (r"[=,]\s*ord\w*\s*:", "characters are ordered only by 'ctype' in a MrBayes block"),
    "wtset": (r"[=,]\s*(?!1(\.0*)?\s*:)[\d.]+\s*:", "all sites have the same weight"),
}


@dataclass(frozen=True)
class Overrides:
    """The user's options, which override the block."""

    model: str | None
    outgroup: int | None
    partitions: PartitionFile | None
    dating: DatingOptions
    notation_version: int


class Interpreter:
    def __init__(self, script: Script, alignment: Alignment, file: str | None, overrides: Overrides) -> None:
        self.script, self.alignment, self.file, self.overrides = script, alignment, file, overrides
        self.notes = script.notes
        names = (Path(name).name if name else None for name in (file, script.data_file))
        self.runs = Runs(self.notes, *names)
        self.analyses: list[Analysis] = []
        self.unseen_ctype: Setting | None = None
        self._start_afresh()

    def run(self) -> tuple[Analysis, ...]:
        self._skip_other_blocks()
        blocks = (block for block in self.script.blocks if block.name == "mrbayes")
        commands = [command for block in blocks for command in block.commands]
        starts = [place for place, command in enumerate(commands) if command.name in ("mcmc", "ss")]
        for place, command in enumerate(commands):
            self._obey(command, is_late=bool(starts) and place > starts[-1])
        if not starts:
            self._start_analysis(is_stepping=False)
        analyses = tuple(self.runs.finish(number, each) for number, each in enumerate(self.analyses))
        self.runs.close()
        self._excuse_all(TOO_LATE)
        return analyses

    def _start_afresh(self) -> None:
        self.definitions = Definitions(self.alignment, self.script.blocks, self.notes)
        self.trees = Trees(self.script.blocks, self.definitions, self.notes)
        self.calibrations = dating.Calibrations(self.definitions)
        self.scheme = Scheme(self.definitions.partitions["default"], self.notes)
        if not self.script.has_block:
            self.scheme.separate()

    def _excuse_all(self, reason: str) -> None:
        self.scheme.ignore_all(reason)
        self.trees.start.ignore_all(reason)
        self.definitions.chosen.ignore_all(reason)
        self.calibrations.chosen.ignore_all(reason)

    def _skip_other_blocks(self) -> None:
        for block in (block for block in self.script.blocks if block.name != "mrbayes"):
            if get_close_matches(block.name, ["mrbayes"], cutoff=0.75):
                sentence = f"The block '{block.name}' is skipped. Did you mean 'mrbayes'?"
                self.notes.say(sentence, block.file, block.line)
            for command in block.commands:
                pattern, remedy = _ASSUMPTIONS.get(command.name, ("", ""))
                if pattern and command.text.lstrip()[:1] == "*" and re.search(pattern, command.text, re.I):
                    self.notes.ignore(Setting.whole(command), f"as in MrBayes, {remedy}")
                has_partition = self.script.has_block or self.overrides.partitions
                if command.name == "charpartition" and not has_partition:
                    self.notes.ignore(Setting.whole(command), "give the file to --partitions to use {it}")

    def _obey(self, command: Command, is_late: bool) -> None:
        if not is_late:
            self.unseen_ctype = ctype_after(command, self.unseen_ctype)
        match name := command.name:
            case _ if is_late and name in vocabulary.PREPARING_COMMANDS:
                settings = settings_of(command) if name in vocabulary.OPTIONS else [Setting.whole(command)]
                for setting in settings:
                    self.notes.ignore(setting, TOO_LATE)
            case _ if name in _IDLE_COMMANDS:
                self.notes.ignore(Setting.whole(command), _IDLE_COMMANDS[name])
            case _ if name in vocabulary.HOUSEKEEPING_COMMANDS or name not in vocabulary.COMMANDS:
                check_is_closed(command)
                self.notes.housekeeping(name)
            case "execute":
                self._excuse_all("as in MrBayes, reading the data again undoes {it}")
                self._start_afresh()
            case "lset" | "prset" | "report":
                self.scheme.set(command, self.trees)
            case "link" | "unlink":
                self.scheme.link(command)
            case "calibrate":
                self.calibrations.obey(command)
            case "startvals" | "usertree":
                self.trees.obey(command)
            case "set" | "mcmc" | "mcmcp" | "ss" | "ssp" | "sump" | "sumt" | "sumss":
                for setting in settings_of(command):
                    self._set(setting, is_late)
                if name in ("mcmc", "ss"):
                    self._start_analysis(is_stepping=name == "ss")
                elif name.startswith("sum"):
                    self.runs.summarise(name)
            case _:
                self.definitions.obey(command)

    def _set(self, setting: Setting, is_late: bool) -> None:
        if setting.name in ("nperts", "starttree", "startingtrees"):
            self.trees.set_start(setting)
        elif setting.name == "speciespartition":
            self.notes.ignore(setting, _IDLE_COMMANDS[setting.name])
        elif setting.name != "partition":
            self.runs.set(setting)
        elif is_late:
            self.definitions.partition(setting)
            self.notes.ignore(setting, TOO_LATE)
        else:
            self.scheme.ignore_all(f"as in MrBayes, 'set partition' on line {setting.line} undoes {{it}}")
            self.scheme = Scheme(self.definitions.partition(setting), self.notes)

    def _start_analysis(self, is_stepping: bool) -> None:
        scheme, model = self._scheme_in_force(), self.overrides.model
        has_clock = any(isinstance(part.tree_priors.peek("brlenspr"), TreePrior) for part in scheme.parts)
        is_dated = has_clock or self.overrides.dating.wants_clock

        def clock_of(part: SubsetChoices) -> Clock:
            is_set = has_clock or "clockvarpr" in part.tree_priors.settings
            return dating.clock_of(part.tree_priors, part.links, self.overrides.dating.clock_kind(is_set))

        version = self.overrides.notation_version
        subsets = subsets_of(scheme, self.definitions, model, version, clock_of if is_dated else None)
        if not any(subset.sites for subset in subsets):
            raise InputError("Every site is excluded.", "Exclude fewer, or 'include' some again.", self.file)
        tell_of_ctype(self.notes, self.unseen_ctype, subsets)
        parts = [part for part, subset in zip(scheme.parts, subsets, strict=True) if subset.sites]
        trees = self._tree_settings(SharedChoices([part.tree_priors for part in parts]), is_dated)
        subsets = self._with_reports(scheme, subsets, trees)
        scheme.ignore_all("the subset has no sites")
        outgroup = 0 if is_dated else self._outgroup()
        is_named = outgroup in (self.overrides.outgroup, self.definitions.chosen.peek("outgroup"))
        origin = self._origin(scheme)
        analysis = Analysis(subsets, origin, self.definitions.deleted, outgroup, is_named, trees)
        self.analyses.append(self.runs.start(analysis, is_stepping))

    def _tree_settings(self, priors: SharedChoices, is_dated: bool) -> TreeSettings:
        taxa, options = self.alignment.taxa, self.overrides.dating
        trees = self.trees.settings(priors, is_dated)
        trees = replace(trees, constraints=(*trees.constraints, *options.constraints(taxa)))
        if is_dated:
            kept = frozenset(range(len(taxa))) - self.definitions.deleted
            trees = with_dating(trees, options, priors, self.calibrations, taxa, kept)
            reason = "as in MrBayes, a clock finds the root itself; to set it, constrain all the other taxa"
            self.definitions.chosen.ignore("outgroup", reason)
            if self.overrides.outgroup is not None:
                outgroup = self._outgroup()
                others = frozenset(range(len(taxa))) - {outgroup}
                ingroup = Constraint("ingroup", "hard", others, frozenset([outgroup]))
                trees = replace(trees, constraints=(*trees.constraints, ingroup))
        self.calibrations.chosen.ignore_all(NO_CLOCK)
        for name in dating.SETTINGS:
            priors.ignore(name, NOT_IN_MODEL if is_dated else NO_CLOCK)
        return trees

    def _scheme_in_force(self) -> Scheme:
        file = self.overrides.partitions
        if file is None:
            return self.scheme
        divisions, models = file.divisions(self.alignment, self.overrides.model)
        scheme, first = Scheme(divisions, self.notes).separate(models), self.scheme.parts[0]
        for part in scheme.parts:
            part.tree_priors, part.reports = first.tree_priors, first.reports
        if self.script.has_block:
            self.notes.say(f"{file.file} overrides the MrBayes block's partition, models and links.")
            self.scheme.ignore_models(f"{file.file} overrides {{it}}")
            for part in self.scheme.parts[1:]:
                part.tree_priors.ignore_all(f"{file.file} overrides {{it}}")
                part.reports.ignore_all(f"{file.file} overrides {{it}}")
        return scheme

    def _with_reports(
        self, scheme: Scheme, subsets: tuple[Subset, ...], trees: TreeSettings
    ) -> tuple[Subset, ...]:
        has_ancestor = any(constraint.kind == "hard" for constraint in trees.constraints)
        for part, subset in zip(scheme.parts, subsets, strict=True):
            for name in subset.reports:
                if name == "ancstates" and not has_ancestor:
                    part.reports.ignore(name, "ancestors are those of hard constraints, and none is enforced")
                else:
                    part.reports.take(name)
        if has_ancestor:
            return subsets
        return tuple(replace(subset, reports=subset.reports - {"ancstates"}) for subset in subsets)

    def _origin(self, scheme: Scheme) -> str:
        model, file = self.overrides.model, self.overrides.partitions
        replaced = [number for number, part in enumerate(scheme.parts) if is_replaced(part, model)]
        if file:
            models = file.divisions(self.alignment, model)[1]
            owner = f"that of {file.file}" if any(models[number] for number in replaced) else None
            origin = f"from {file.file}" + ("" if all(models) else ", with the default where it names none")
        elif self.script.has_block:
            owner, origin = "the MrBayes block's", "from the MrBayes block"
        else:
            owner, origin = None, "the default, since no model was given"
        if replaced and owner:
            where = f", for {subsets_numbered(replaced)}" if len(scheme.parts) > 1 else ""
            self.notes.say(f"The model {model} overrides {owner}{where}.")
        if len(replaced) == len(scheme.parts):
            return ""
        return f"as given for {subsets_numbered(replaced)}; otherwise {origin}" if replaced else origin

    def _outgroup(self) -> int:
        chosen, deleted, given = self.definitions.chosen, self.definitions.deleted, self.overrides.outgroup
        taxa = self.alignment.taxa
        if given is not None:
            if given in deleted:
                cause = f"The outgroup '{taxa[given]}' is deleted by the MrBayes block."
                raise InputError(cause, "Choose another taxon.", self.file)
            if (own := chosen.take("outgroup", given)) != given:
                self.notes.say(f"The outgroup overrides the MrBayes block's, {taxa[own]}.")
            return given
        if chosen.peek("outgroup", 0) not in deleted:
            return chosen.take("outgroup", 0)
        chosen.ignore("outgroup", "that taxon is deleted, so the first that is kept takes its place")
        if len(deleted) == len(taxa):
            raise InputError("Every taxon is deleted.", "Delete fewer, or 'restore' some again.", self.file)
        return min(set(range(len(taxa))) - deleted)
