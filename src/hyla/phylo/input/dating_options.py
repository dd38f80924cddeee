"""Dating without NEXUS: a table of dates, and options for clades, calibrations, the clock and the prior.

They override a MrBayes block. Where there is none, the priors are wide, and centred by the scale of the ages.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

from hyla.core.errors import InputError, suggest
from hyla.formats.dates import TipTimes, tip_times
from hyla.phylo.analysis import Constraint, TreeSettings
from hyla.phylo.dating.settings import ROOT, UNIT_RATE, Calibration, Dating
from hyla.phylo.input.dating_values import age_prior, clock_kind, positive_prior, sampled_share
from hyla.phylo.input.mrbayes.dating import Calibrations, with_root
from hyla.phylo.input.notes import SharedChoices, listed
from hyla.phylo.input.sets import NumberedItems, folded
from hyla.phylo.input.values import Value
from hyla.phylo.parameters.priors import Fixed, LogNormal, PositivePrior, Uniform
from hyla.phylo.tree_priors import registry
from hyla.phylo.tree_priors.prior import TreePrior

# The prior of the rate is centred where the ages span this many substitutions, within a factor of 400.
# That of the root's age is within a factor of 50. These are judgements, which leave the answer to the data.
_USUAL_DEPTH, _RATE_LOG_SD, _ROOT_LOG_SD = 0.03, 3.0, 2.0

Dates: TypeAlias = str | PathLike[str] | Mapping[str, Any]


def _value(name: str, given: object) -> Value:
    return Value(name, "".join(str(given).split()))


@runtime_checkable
class _HasItems(Protocol):
    def items(self) -> object: ...


def _taxa_of(taxa: Sequence[str]) -> NumberedItems:
    return NumberedItems("taxon", len(taxa), "taxon", taxa)


@dataclass(frozen=True)
class DatingOptions:
    """A stored run keeps these by the names of the fields."""

    dates: TipTimes | None = None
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

    def with_dates(self, dates: Dates | None, taxa: Sequence[str]) -> Self:
        """Read the dates of these taxa, from a file or from anything that has `items()`, such as a Series."""
        items, file = _taxa_of(taxa), dates if isinstance(dates, str | PathLike) else None
        if file is None and (self.date_column is not None or self.name_column is not None):
            raise InputError(
                "A column of dates or names is given, but no file that has it.",
                "Give the file with --dates, or in Python with dates=.",
            )
        if dates is None:
            return self
        if file is None and not isinstance(dates, _HasItems):
            cause = f"The dates are a {type(dates).__name__}."
            raise InputError(cause, "Give a file, or a mapping from name to date.")

        def taxon_named(name: str) -> str | None:
            return None if (tip := items.member(name)) is None else taxa[tip]

        times, strangers = tip_times(dates, taxon_named, self.date_column, self.name_column)
        lacking = [taxon for taxon in taxa if taxon not in times.spans]
        if times.are_ages and strangers and lacking:  # Those without a row are alive, unless misspelt.
            remedy = suggest(strangers[0], lacking, "Remove its row, or give every taxon one.")
            raise InputError(f"The table has '{strangers[0]}', which the alignment lacks.", remedy, file)
        if lacking and not times.are_ages:
            cause = f"There is no date for {listed([repr(each) for each in lacking], 4)}."
            remedy = "Add a row for each; an uncertain date may be a range, such as 2010:2014."
            raise InputError(cause, suggest(lacking[0], strangers, remedy), file)
        return replace(self, dates=times)

    def constraints(self, taxa: Sequence[str]) -> list[Constraint]:
        items, found = _taxa_of(taxa), []
        for name, members in self.clades.items():
            if isinstance(members, str) or len(set(members)) < 2:
                raise InputError(f"The clade '{name}' needs two taxa or more.", "List all of its members.")
            if name == ROOT or items.member(name) is not None:
                remedy = "Give it a name that the root and no taxon has."
                raise InputError(f"A clade cannot be called '{name}'.", remedy)
            for member in (each for each in members if items.member(each) is None):
                remedy = suggest(member, taxa, "Use the names of the alignment.")
                raise InputError(f"The clade '{name}' has the unknown taxon '{member}'.", remedy)
            inside = frozenset(items.member(each) or 0 for each in members)
            found.append(Constraint(name, "hard", inside, frozenset(range(len(taxa))) - inside))
        return found

    @property
    def present(self) -> float | None:
        """The latest sampling date, if the tips have such dates."""
        if not self.dates or self.dates.are_ages:
            return None
        return max(latest for _, latest in self.dates.spans.values())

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
        nodes = {taxon: frozenset([tip]) for tip, taxon in enumerate(taxa)}
        nodes[ROOT] = frozenset(range(len(taxa)))
        nodes |= {each.name: each.inside for each in constraints if each.kind == "hard"}
        names, found = {folded(name): name for name in nodes}, self._of_tips(taxa)
        for given, value in self.calibrations.items():
            if folded(given) not in names:
                cause = f"There is no clade or taxon '{given}' to calibrate."
                remedy = f"Name root, a taxon, or a clade defined as in --clade {given}=a,b,c."
                raise InputError(cause, suggest(given, nodes, remedy))
            name = names[folded(given)]
            setting = _value(name, f"fixed({value})" if isinstance(value, int | float) else value)
            prior = age_prior(setting)
            assert prior
            found.append(Calibration(name, nodes[name], prior, setting.value))
        return found

    def clock_kind(self, has_block_clock: bool) -> str | None:
        """Samples of one population mostly share a rate; species far apart seldom do."""
        if self.clock is not None:
            return clock_kind(_value("clock", self.clock))
        return None if has_block_clock else "strict" if self.present is not None else "iln"

    def named_prior(self) -> TreePrior | None:
        if not self.tree_prior:
            return None
        value = _value("tree_prior", self.tree_prior.replace("-", ""))
        return registry.named(value.choice(" ".join(registry.CLASSES)))

    def rate(self) -> PositivePrior | None:
        if self.clock_rate is None:
            return None
        text = str(self.clock_rate)
        return positive_prior(_value("clock_rate", text if "(" in text else f"fixed({text})"))


def _defaults(
    options: DatingOptions, calibrations: Sequence[Calibration], kept: frozenset[int]
) -> tuple[Dating, Calibration]:
    """The model where no block sets a clock, and the prior of the root's age in case it needs one."""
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
        rate = rate or UNIT_RATE  # Ages are then in substitutions.
        span = 3 * _USUAL_DEPTH / rate.quantile(0.5)
    has_fossils = any(each.limits[1] for each in calibrations if len(each.taxa) == 1)
    prior = options.named_prior() or registry.default(options.present is not None, has_fossils)
    rate = rate or LogNormal(math.log(_USUAL_DEPTH / span), _RATE_LOG_SD)
    least_age = max((each.limits[0] for each in calibrations), default=0.0)
    root = LogNormal(math.log(span), _ROOT_LOG_SD, least_age)
    return Dating(prior.on_scale(span), rate), Calibration(ROOT, kept, root, str(root))


def _tree_prior(prior: TreePrior, options: DatingOptions, block: SharedChoices) -> TreePrior:
    """The prior with the block's settings, and then those of the options."""
    if (own := block.take("brlenspr")) and type(own) is not type(prior):
        fate = f"is overridden: the options ask for the {prior.name} prior"
        block.notes.say_of(block.settings["brlenspr"], fate)
    elif own and prior.departure:
        block.notes.say_of(block.settings["brlenspr"], prior.departure)
    prior = prior.as_in(block)
    if options.sampleprob is None:
        return prior
    if prior.sampled_share is None:
        others = registry.choices(lambda each: each.sampled_share is not None)
        remedy = f"Leave it out, or choose {others} as the tree prior."
        raise InputError(f"The {prior.name} prior has no use for sampleprob.", remedy)
    if "sampleprob" in block.settings:
        block.notes.say_of(block.settings["sampleprob"], "is overridden by the option")
    return replace(prior, sampled_share=sampled_share(_value("sampleprob", options.sampleprob)))


def with_dating(
    trees: TreeSettings,
    options: DatingOptions,
    block: SharedChoices,
    given: Calibrations,
    taxa: Sequence[str],
    kept: frozenset[int],
) -> TreeSettings:
    """Add the dating of the tree, from the options, then the block, then the defaults."""
    calibrations, needed = given.in_force(trees) if block.take("nodeagepr") == "calibrated" else ([], [])
    given.chosen.ignore_all("as in MrBayes, calibrations count only with 'prset nodeagepr=calibrated'")
    own = [each for each in options.calibrated(taxa, trees.constraints) if each.taxa & kept]
    if replaced := [each.name for each in calibrations if each.taxa in {other.taxa for other in own}]:
        block.notes.say(f"The options override the MrBayes block's calibration of {listed(replaced)}.")
    calibrations = [each for each in calibrations if each.name not in replaced] + own

    if isinstance(prior := block.take("brlenspr"), TreePrior):
        defaults, root = Dating(options.named_prior() or prior), None
    else:
        defaults, root = _defaults(options, calibrations, kept)
    rate = options.rate() or block.take("clockratepr", defaults.rate)
    for name, value in (("clockratepr", options.clock_rate), ("clockvarpr", options.clock)):
        if value is not None:
            block.ignore(name, "an option overrides {it}")
    if calibrations and rate == UNIT_RATE and not ("clockratepr" in block.settings or options.clock_rate):
        block.notes.say(
            "The clock rate is MrBayes's default, fixed at 1, so the calibrations are in substitutions per "
            "site. For another unit, give the rate a prior with 'prset clockratepr'."
        )
    prior = _tree_prior(defaults.tree_prior, options, block)
    dating = with_root(Dating(prior, rate, tuple(calibrations), options.present), block, kept, root)
    return replace(trees, constraints=(*trees.constraints, *needed), dating=dating)
