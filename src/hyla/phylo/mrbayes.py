"""What a MrBayes block asks for. Each setting is obeyed, or named as having no effect, or refused."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from hyla.core.errors import InputError, suggest
from hyla.formats.nexus import Block, Command, unquoted
from hyla.phylo import mrbayes_words as words
from hyla.phylo import substitution
from hyla.phylo.mrbayes_priors import SUBSTITUTION_PRIORS, branch_prior
from hyla.phylo.mrbayes_words import Setting
from hyla.phylo.patterns import Patterns
from hyla.phylo.planning import DEFAULT_BURNIN, RunOptions
from hyla.phylo.priors import BranchPrior, GammaDirichlet, Prior
from hyla.phylo.substitution import SubstitutionModel

_SIMPLER = "Remove it, or give a model of your own (such as --model GTR+I+G) to replace the block's."
_COUNTS = {"ngen": "generations", "nruns": "runs", "nchains": "chains", "samplefreq": "samplefreq"}
_MRBAYES_SAMPLEFREQ = 500


@dataclass(frozen=True)
class Analysis:
    model: SubstitutionModel | None = None  # None without a block
    branch_prior: BranchPrior = field(default_factory=GammaDirichlet)
    outgroup: int = 0
    options: RunOptions = field(default_factory=RunOptions)
    notes: tuple[tuple[int | None, str], ...] = ()  # each with its line, if it has just one


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace(" ", "_").casefold())


def find_taxon(name: str, taxa: Sequence[str], file: str | None = None, line: int | None = None) -> int:
    """By name, whatever its case, Unicode form and blanks or underscores; or else by number, from 1."""
    folded = [_folded(taxon) for taxon in taxa]
    if name in taxa:
        return taxa.index(name)
    if (key := _folded(name)) in folded:
        return folded.index(key)
    if name.isdecimal() and 1 <= int(name) <= len(taxa):
        return int(name) - 1
    remedy = suggest(name, taxa, f"Give the name of one taxon, or its number from 1 to {len(taxa)}.")
    raise InputError(f"The outgroup '{name}' is not in the alignment.", remedy, file, line)


@dataclass
class _ModelSettings:
    """What `lset` and `prset` have said, starting from MrBayes's defaults."""

    nst: str = "1"
    rates: str = "equal"
    categories: int = 4
    priors: dict[str, tuple[Prior, Setting]] = field(default_factory=dict)
    branch_prior: BranchPrior = field(default_factory=GammaDirichlet)

    def model(self) -> SubstitutionModel:
        has_gamma = self.rates in ("gamma", "invgamma") and self.categories > 1
        model = SubstitutionModel(
            kappa=substitution.KAPPA_PRIOR if self.nst == "2" else None,
            rates=substitution.RATES_PRIOR if self.nst == "6" else None,
            shape=substitution.SHAPE_PRIOR if has_gamma else None,
            pinvar=substitution.PINVAR_PRIOR if self.rates in ("propinv", "invgamma") else None,
            categories=self.categories if has_gamma else 1,
        )
        given = {name: prior for name, (prior, _) in self.priors.items() if getattr(model, name)}
        return replace(model, **given)  # type: ignore[arg-type]


class _Interpreter:
    def __init__(self, taxa: Sequence[str], patterns: Patterns, model_is_replaced: bool) -> None:
        self.taxa, self.patterns, self.model_is_replaced = taxa, patterns, model_is_replaced
        self.settings = _ModelSettings()
        self.options = RunOptions()
        self.outgroup = 0
        self.subsets = {"default": 1}  # of each partition scheme
        self.has_run = False
        self.burn_in: dict[str, Setting] = {}
        self.summary_burn_ins: set[float | None] = set()
        self.notes: dict[tuple[int | None, str], None] = {}
        self.housekeeping: dict[str, None] = {}
        self.idle: dict[str, None] = {}

    def obey(self, command: Command) -> None:
        name = command.name
        if name in words.UNSUPPORTED_COMMANDS:
            raise command.error(
                f"Hyla does not support the command '{name}' yet.", "Remove it from the block."
            )
        if name in words.HOUSEKEEPING_COMMANDS:
            self.housekeeping[name] = None
        elif name in (*words.DEFINITIONS, "link", "unlink"):
            self.define(command)
        elif name == "partition":
            self.define_partition(command)
        elif name == "outgroup":
            self.outgroup = find_taxon(unquoted(command.text.strip()), self.taxa, command.file, command.line)
        elif self.has_run and name == "mcmc":
            raise command.error("Hyla does not support a second 'mcmc' yet.", "Give each its own file.")
        elif self.has_run and name in ("lset", "prset", "mcmcp", "set"):
            self.note(command.line, f"'{name}' comes after 'mcmc', so it has no effect.")
        else:
            for option in command.options():
                self.apply(Setting.of(option, command))
            self.has_run |= name == "mcmc"
            if name in ("sump", "sumt"):
                self.summary_burn_ins.add(self.burn_in_share())

    def note(self, line: int | None, text: str) -> None:
        self.notes[line, text] = None

    def define(self, command: Command) -> None:
        if command.name == "constraint":
            self.note(command.line, "The constraint has no effect, since no 'prset topologypr' enforces it.")
        elif command.name not in ("charset", "taxset"):
            self.idle[command.name] = None

    def define_partition(self, command: Command) -> None:
        parts = re.match(r"\s*([^=]+?)\s*=\s*(\d+)\s*:", command.text)
        if not parts:
            raise command.error(
                "The partition cannot be read.", "Write it as in 'partition genes = 2: a, b;'."
            )
        self.subsets[unquoted(parts[1]).lower()] = int(parts[2])
        self.idle["partition"] = None

    def apply(self, setting: Setting) -> None:
        command = setting.command.name
        if command == "prset" and setting.name in ("brlenspr", "topologypr"):
            self.set_tree_prior(setting)
        elif command in ("lset", "prset"):
            if not self.model_is_replaced:
                self.set_substitution(setting)
        elif setting.name == "partition":
            self.set_partition(setting)
        elif setting.name in ("relburnin", "burnin", "burninfrac"):
            self.burn_in[setting.name] = setting
        elif setting.name == "seed":
            self.note(setting.line, f"'{setting}' has no effect: give the seed as an option (--seed).")
        elif setting.name == "contype" and setting.choice("halfcompat allcompat") == "allcompat":
            self.note(setting.line, f"'{setting}' has no effect: the consensus is by majority rule.")
        elif command in ("mcmc", "mcmcp"):
            self.set_run(setting)
        else:
            self.housekeeping[setting.name] = None

    def set_tree_prior(self, setting: Setting) -> None:
        if setting.name == "brlenspr":
            self.settings.branch_prior = branch_prior(setting)
        elif (kind := setting.form("uniform constraints fixed speciestree")[0]) != "uniform":
            subject = {"constraints": "constraints", "fixed": "a fixed topology"}.get(kind, "species trees")
            raise setting.unsupported(subject, "Remove it, to give every topology the same prior.")

    def set_substitution(self, setting: Setting) -> None:
        name, settings = setting.name, self.settings
        if name == "applyto":
            if setting.value.strip("()").lower() not in ("all", "1"):
                raise setting.error("names a subset, but no partition is set", "Write applyto=(all).")
        elif name == "nst":
            settings.nst = setting.choice("1 2 6 mixed")
            if settings.nst == "mixed":
                raise setting.unsupported("averaging over models", "Write nst=6 for GTR.")
        elif name == "rates":
            settings.rates = setting.choice("equal gamma propinv invgamma lnorm adgamma kmixture")
            if settings.rates in ("lnorm", "adgamma", "kmixture"):
                raise setting.unsupported("such rates", "Choose equal, gamma, propinv or invgamma.")
        elif name == "ngammacat":
            settings.categories = setting.whole_number()
            if settings.categories > substitution.MOST_CATEGORIES:
                raise setting.error("is too many", f"Use up to {substitution.MOST_CATEGORIES}.")
        elif name == "nucmodel":
            if (kind := setting.choice("4by4 doublet codon protein")) != "4by4":
                raise setting.unsupported(f"{kind} models", _SIMPLER)
        elif name in ("covarion", "parsmodel"):
            if setting.flag():
                raise setting.unsupported("this model", _SIMPLER)
        elif name in SUBSTITUTION_PRIORS:
            parameter, read = SUBSTITUTION_PRIORS[name]
            settings.priors[parameter] = read(setting, self.patterns), setting
        else:
            self.idle[name] = None

    def set_partition(self, setting: Setting) -> None:
        name = setting.value.lower()
        numbered = {str(number): count for number, count in enumerate(self.subsets.values(), start=1)}
        subsets = (numbered | self.subsets).get(name)
        if subsets is None:
            remedy = suggest(name, self.subsets, "Define it first, with the command 'partition'.")
            raise setting.error("names no partition", remedy)
        if subsets > 1 and not self.model_is_replaced:
            raise setting.unsupported("partitions", _SIMPLER)
        if subsets > 1:
            self.note(setting.line, f"The model that was given replaces the {subsets} subsets with one.")
        if self.settings != _ModelSettings():
            self.note(
                setting.line, "As in MrBayes, 'set partition' undoes each 'lset' and 'prset' before it."
            )
        self.settings = _ModelSettings()

    def set_run(self, setting: Setting) -> None:
        if setting.name in _COUNTS:
            self.options = replace(self.options, **{_COUNTS[setting.name]: setting.whole_number()})  # type: ignore[arg-type]
        elif setting.name == "temp":
            self.options = replace(self.options, temp=setting.numbers([setting.value], 1)[0])
        elif setting.name == "data":
            self.options = replace(self.options, prior_only=not setting.flag())
        elif setting.name == "stoprule":
            self.options = replace(self.options, stop_early=setting.flag())
        elif setting.name == "stopval":
            self.note(
                setting.line, f"'{setting}' has no effect: Hyla's own verdict says when a run may stop."
            )
        else:
            self.housekeeping[setting.name] = None

    def burn_in_share(self) -> float | None:
        """`mcmc`, `sump` and `sumt` share these settings, each of which holds until it is set again."""
        relative, count, fraction = map(self.burn_in.get, ("relburnin", "burnin", "burninfrac"))
        if relative is None or relative.flag():
            if count:
                self.note(count.line, f"As in MrBayes, '{count}' has no effect without 'relburnin=no'.")
            if fraction and fraction.number() >= 1:
                raise fraction.error("would discard every sample", "Give a share under 1, such as 0.25.")
            return fraction.number() if fraction else None
        if count is None:
            return 0.0
        if self.options.generations is None:
            raise count.error("counts samples, but the run has no length", "Give ngen, or use burninfrac.")
        samples = self.options.generations // (self.options.samplefreq or _MRBAYES_SAMPLEFREQ) + 1
        if count.whole_number(0) >= samples:
            raise count.error(f"would discard all {samples} samples", "Count samples, not generations.")
        return count.whole_number(0) / samples

    def analysis(self) -> Analysis:
        model = self.settings.model()
        for parameter, (_, setting) in self.settings.priors.items():
            if not getattr(model, parameter):
                self.note(setting.line, f"'{setting}' has no effect: {model.name} has no such parameter.")
        burn_in, *others = self.summary_burn_ins or [self.burn_in_share()]
        if others:
            burn_in = max(DEFAULT_BURNIN if share is None else share for share in self.summary_burn_ins)
            self.note(None, f"'sump' and 'sumt' differ in their burn-in; both get the larger, {burn_in:.0%}.")
        if self.idle:
            self.note(None, f"No effect on one partition of DNA with no clock: {', '.join(self.idle)}.")
        if self.housekeeping:
            self.note(None, f"No effect, as they only steer MrBayes itself: {', '.join(self.housekeeping)}.")
        options = replace(self.options, burnin=burn_in)
        return Analysis(model, self.settings.branch_prior, self.outgroup, options, tuple(self.notes))


def read_analysis(
    blocks: Sequence[Block], taxa: Sequence[str], patterns: Patterns, model_is_replaced: bool = False
) -> Analysis:
    """What the file's MrBayes blocks ask for. If the user gave a model, theirs is not looked at."""
    interpreter = _Interpreter(taxa, patterns, model_is_replaced)
    for block in blocks:
        if block.name != "mrbayes" and get_close_matches(block.name, ["mrbayes"], cutoff=0.75):
            interpreter.note(block.line, f"The block '{block.name}' is skipped. Did you mean 'mrbayes'?")
        for command in block.commands:
            if command.name == "exset" and re.match(r"\s*\*[^=]*=\s*\S", command.text):
                interpreter.note(
                    command.line, "As in MrBayes, 'exset' has no effect: every site is analysed."
                )

    commands = [command for block in blocks if block.name == "mrbayes" for command in block.commands]
    if not commands:
        return Analysis(notes=tuple(interpreter.notes))
    for command in commands:
        name = words.expand(command.name, words.COMMANDS, "command", command, command.line)
        if name == "quit":
            break
        interpreter.obey(replace(command, name=name))
    return interpreter.analysis()
