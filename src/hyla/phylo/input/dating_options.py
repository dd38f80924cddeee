"""Dating without NEXUS: a table of dates, and options for clades, calibrations, the clock and the prior.

They beat a MrBayes block. Where there is none, the priors are wide, and centred by the scale of the ages.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Self, cast

from hyla.core.errors import InputError, suggest
from hyla.formats.dates import TipTimes, tip_times
from hyla.formats.nexus import Command
from hyla.phylo.analysis import Constraint, TreeSettings
from hyla.phylo.dating.settings import ROOT, UNIT_RATE, Calibration, Dating, Process
from hyla.phylo.input.mrbayes import dating as block
from hyla.phylo.input.mrbayes.dating_values import age_prior, clock_kind, positive_prior, sampled_share
from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.notes import Choices, listed
from hyla.phylo.input.sets import Universe, folded
from hyla.phylo.parameters.priors import Fixed, LogNormal, PositivePrior, Uniform

# The prior of the rate is centred where the ages span this many substitutions, within a factor of 400.
_USUAL_DEPTH, _WIDE, _FAIRLY_WIDE = 0.03, 3.0, 2.0


def _setting(name: str, value: object) -> Setting:
    return Setting(name, "".join(str(value).split()), Command("option", "", None, 0), 0)


def _taxa_of(taxa: Sequence[str]) -> Universe:
    return Universe("taxon", len(taxa), "taxon", taxa)


@dataclass(frozen=True)
class DatingOptions:
    dates: Any = None  # a file or a mapping, until it is `read`; then `TipTimes`
    clades: Mapping[str, Sequence[str]] = field(default_factory=dict)
    calibrations: Mapping[str, str] = field(default_factory=dict)
    clock: str | None = None
    clock_rate: str | float | None = None
    tree_prior: str | None = None
    sampleprob: float | None = None
    date_column: str | None = None
    name_column: str | None = None

    @classmethod
    def stored(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{**given, "dates": given.get("dates") and TipTimes(**given["dates"])})

    @property
    def wants_clock(self) -> bool:
        return self != DatingOptions(clades=self.clades)

    def read(self, taxa: Sequence[str]) -> Self:
        if isinstance(self.dates, TipTimes):
            return self
        universe, file = _taxa_of(taxa), self.dates if isinstance(self.dates, str | PathLike) else None
        if file is None and (self.date_column is not None or self.name_column is not None):
            raise InputError(
                "A column of dates or names is given, but no file that has it.",
                "Give the file with --dates, or in Python with dates=.",
            )
        if self.dates is None:
            return self
        if file is None and not hasattr(self.dates, "items"):
            cause = f"The dates are a {type(self.dates).__name__}."
            raise InputError(cause, "Give a file, or a mapping from name to date.")
        times, strangers = tip_times(
            self.dates,
            lambda name: None if (tip := universe.member(name)) is None else taxa[tip],
            self.date_column,
            self.name_column,
        )
        lacking = [taxon for taxon in taxa if taxon not in times.spans]
        if times.are_ages and strangers and lacking:  # which are alive, unless they are misspelt
            remedy = suggest(strangers[0], lacking, "Remove its row, or give every taxon one.")
            raise InputError(f"The table has '{strangers[0]}', which the alignment lacks.", remedy, file)
        if lacking and not times.are_ages:
            remedy = suggest(
                lacking[0],
                strangers,
                "Add a row for each; an uncertain date may be a range, such as 2010:2014.",
            )
            raise InputError(
                f"There is no date for {listed([repr(each) for each in lacking], 4)}.", remedy, file
            )
        return replace(self, dates=times)

    def constraints(self, taxa: Sequence[str]) -> list[Constraint]:
        universe, found = _taxa_of(taxa), []
        for name, members in self.clades.items():
            if isinstance(members, str) or len(set(members)) < 2:
                raise InputError(f"The clade '{name}' needs two taxa or more.", "List all of its members.")
            if name == ROOT or universe.member(name) is not None:
                raise InputError(
                    f"A clade cannot be called '{name}'.", "Give it a name that the root and no taxon has."
                )
            for member in (each for each in members if universe.member(each) is None):
                remedy = suggest(member, taxa, "Use the names of the alignment.")
                raise InputError(f"The clade '{name}' has the unknown taxon '{member}'.", remedy)
            inside = frozenset(universe.member(each) or 0 for each in members)
            found.append(Constraint(name, "hard", inside, frozenset(range(len(taxa))) - inside))
        return found

    @property
    def present(self) -> float | None:
        has_dates = self.dates and not self.dates.are_ages
        return max(latest for _, latest in self.dates.spans.values()) if has_dates else None

    def _of_tips(self, taxa: Sequence[str]) -> list[Calibration]:
        found, present = [], self.present
        for tip, taxon in enumerate(taxa):
            if span := self.dates and self.dates.spans.get(taxon):
                least, most = span if present is None else (present - span[1], present - span[0])
                prior = Fixed((least,)) if least == most else Uniform(least, most)
                text = f"fixed({least:g})" if least == most else f"uniform({least:g},{most:g})"
                found.append(Calibration(taxon, frozenset([tip]), prior, text))
        return found

    def calibrated(self, taxa: Sequence[str], constraints: Sequence[Constraint]) -> list[Calibration]:
        nodes = {taxon: frozenset([tip]) for tip, taxon in enumerate(taxa)} | {
            ROOT: frozenset(range(len(taxa)))
        }
        nodes |= {each.name: each.inside for each in constraints if each.kind == "hard"}
        names, found = {folded(name): name for name in nodes}, self._of_tips(taxa)
        for given, value in self.calibrations.items():
            if folded(given) not in names:
                remedy = suggest(
                    given, nodes, f"Name root, a taxon, or a clade defined as in --clade {given}=a,b,c."
                )
                raise InputError(f"There is no clade or taxon '{given}' to calibrate.", remedy)
            name = names[folded(given)]
            setting = _setting(name, f"fixed({value})" if isinstance(value, int | float) else value)
            prior = age_prior(setting)
            assert prior
            found.append(Calibration(name, nodes[name], prior, setting.value))
        return found

    def clock_kind(self, has_block_clock: bool) -> str | None:
        """Samples of one population mostly share a rate; species far apart seldom do."""
        if self.clock is not None:
            return clock_kind(_setting("clock", self.clock))
        return None if has_block_clock else "strict" if self.present is not None else "iln"

    def process(self) -> Any:
        choices = "coalescent birthdeath fossilization uniform"
        return self.tree_prior and _setting("tree_prior", self.tree_prior.replace("-", "")).choice(choices)

    def rate(self) -> PositivePrior | None:
        text = str(self.clock_rate)
        return (
            None
            if self.clock_rate is None
            else positive_prior(_setting("clock_rate", text if "(" in text else f"fixed({text})"))
        )


def _defaults(
    options: DatingOptions, calibrations: Sequence[Calibration], kept: frozenset[int]
) -> tuple[Dating, Calibration]:
    """And the prior of the root's age, should it need one."""
    tips = [each.limits[0] for each in calibrations if len(each.taxa) == 1]
    youngest, rate = min(tips) if len(tips) >= len(kept) else 0.0, options.rate()
    span = max((each.prior.quantile(0.5) for each in calibrations), default=0.0) - youngest
    are_level = all(
        len(each.taxa) == 1 and each.limits[0] <= min(own.limits[1] for own in calibrations)
        for each in calibrations
    )
    if calibrations and len(tips) >= len(kept) and are_level and not rate:
        cause = "All the tips could be of one age, so they tell nothing of the rate of the clock."
        raise InputError(cause, "Give --clock-rate, or calibrate the root or a clade.")
    if not span > 0:
        rate = rate or UNIT_RATE  # so that ages are in substitutions
        span = 3 * _USUAL_DEPTH / rate.quantile(0.5)
    has_fossils = any(each.limits[1] for each in calibrations if len(each.taxa) == 1)
    process: Any = (
        "coalescent" if options.present is not None else "fossilization" if has_fossils else "birthdeath"
    )
    dating = Dating(
        options.process() or process,
        rate or LogNormal(math.log(_USUAL_DEPTH / span), _WIDE),
        speciation=LogNormal(-math.log(span), _FAIRLY_WIDE),
        population=LogNormal(math.log(span), _WIDE),
        copies=1.0,
    )
    root = LogNormal(
        math.log(span), _FAIRLY_WIDE, max((each.limits[0] for each in calibrations), default=0.0)
    )
    return dating, Calibration(ROOT, kept, root, str(root))


def dated(
    trees: TreeSettings,
    options: DatingOptions,
    priors: Sequence[Choices],
    given: block.Calibrations,
    taxa: Sequence[str],
    kept: frozenset[int],
) -> TreeSettings:
    """With its dating, from the options, then the block, then the defaults."""
    notes, process = given.chosen.notes, block.common(priors, "brlenspr")
    calibrations, needed = list[Calibration](), list[Constraint]()
    if block.common(priors, "nodeagepr") == "calibrated":
        calibrations, needed = given.in_force(trees)
    given.chosen.excuse_all("as in MrBayes, calibrations count only with 'prset nodeagepr=calibrated'")
    own = [each for each in options.calibrated(taxa, trees.constraints) if each.taxa & kept]
    if replaced := [each.name for each in calibrations if each.taxa in {other.taxa for other in own}]:
        notes.say(f"The options override the MrBayes block's calibration of {listed(replaced)}.")
    calibrations = [each for each in calibrations if each.name not in replaced] + own

    if isinstance(process, str):
        dating, root = Dating(options.process() or cast(Process, process)), None
    else:
        dating, root = _defaults(options, calibrations, kept)
    rate = options.rate() or block.common(priors, "clockratepr", dating.rate)
    overridden = {"clockratepr": options.clock_rate, "clockvarpr": options.clock}
    for name in (name for name, value in overridden.items() if value is not None):
        for chosen in priors:
            chosen.excuse(name, "an option overrides {it}")
    if process and process != dating.process:
        notes.say_of(
            priors[0].settings["brlenspr"], f"is overridden: the options ask for the {dating.process} prior"
        )
    if (
        calibrations
        and rate == UNIT_RATE
        and "clockratepr" not in priors[0].settings
        and not options.clock_rate
    ):
        notes.say(
            "The clock rate is MrBayes's default, fixed at 1, so the calibrations are in substitutions per "
            "site. For another unit, give the rate a prior with 'prset clockratepr'."
        )
    dating = replace(dating, rate=rate, calibrations=tuple(calibrations), present=options.present)
    if process == dating.process == "birthdeath":
        notes.say_of(
            priors[0].settings["brlenspr"],
            "is conditioned on the number of species, so the root keeps the prior that it is given. MrBayes "
            "3.2.7 also weighs the chance of that number, which moves the root",
        )
    dating = block.completed(dating, priors, kept, root)
    if options.sampleprob is not None:
        if dating.process not in ("birthdeath", "fossilization"):
            cause = f"The {dating.process} prior has no use for sampleprob."
            raise InputError(cause, "Leave it out, or choose birthdeath or fossilization as the tree prior.")
        dating = replace(dating, sampled_share=sampled_share(_setting("sampleprob", options.sampleprob)))
        if "sampleprob" in priors[0].settings:
            notes.say_of(priors[0].settings["sampleprob"], "is overridden by the option")
    return replace(trees, constraints=(*trees.constraints, *needed), dating=dating)
