"""The settings of `mcmc` and `ss`, and of the summaries after them. Each holds until it is set again."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from hyla.phylo.analysis import Analysis, Summaries
from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.notes import REPLACED, TOO_LATE, Choices, Notes
from hyla.phylo.run_options import RunOptions
from hyla.phylo.sampler.planning import DEFAULT_BURNIN, DEFAULT_STONE_SHAPE, DEFAULT_STONES

# These are MrBayes's defaults.
_GENERATIONS, _SAMPLEFREQ, _STOPVAL = 1_000_000, 500, 0.05


def bare_name(path: str) -> str | None:
    """The last part of a path, made safe as the stem of files on any system."""
    return re.sub(r"[^\w.+-]", "_", re.split(r"[/\\:]", path)[-1]).lstrip(".-")[:100].rstrip(".") or None


def _burn_in_fraction(setting: Setting) -> float:
    if setting.number() >= 1:
        raise setting.error("would discard every sample", "Give a share under 1, such as 0.25.")
    return setting.number()


_Readers = dict[str, Callable[[Setting], object]]
_RUN: _Readers = {
    **dict.fromkeys(["ngen", "nruns", "nchains", "samplefreq", "nsteps"], Setting.whole_number),
    **dict.fromkeys(["data", "stoprule", "fromprior", "append"], Setting.flag),
    "temp": Setting.number,
    "alpha": Setting.positive,
    "stopval": Setting.number,
    "seed": lambda setting: setting.whole_number(0),
    "filename": lambda setting: bare_name(setting.value),
}
_BURN_IN: _Readers = {
    "relburnin": Setting.flag,
    "burnin": Setting.number,  # A fraction here is a common slip, and harmless while it has no effect.
    "burninfrac": _burn_in_fraction,
}
_SUMMARY: _Readers = {
    "contype": lambda setting: setting.choice("halfcompat allcompat"),
    "conformat": lambda setting: setting.choice("figtree simple"),
    "minpartfreq": Setting.share,
    "hpd": Setting.flag,
}


@dataclass
class _Started:
    """A run, with the settings as they stood at its start and then at each of its summaries."""

    stem: str | None
    is_stepping: bool
    burn_ins: list[Choices]
    summary: Choices


class Runs:
    def __init__(self, notes: Notes, input_name: str | None, data_name: str | None) -> None:
        self.notes = notes
        self.chosen, self.burn_in, self.summary = Choices(notes), Choices(notes), Choices(notes)
        # MrBayes names its files after the one that holds the matrix.
        self._input_name = input_name
        self._default_name = bare_name(data_name) if data_name and data_name != input_name else None
        self._runs_of_seed = 0
        self._started: list[_Started] = []
        self._summarised: _Started | None = None  # It is the last run, unless a summary names another.

    def set(self, setting: Setting) -> None:
        name, command = setting.name, setting.command.name
        if name in _BURN_IN:
            self.burn_in.set(setting, _BURN_IN[name](setting))
        elif command.startswith("sum"):
            self._set_summary(setting)
        elif name == "temp" and (setting.value.startswith("(") or not setting.number()):
            self.chosen.drop(name, REPLACED)
            self.notes.ignore(setting, "Hyla tunes the heats, unless it is given one number above zero")
        elif name in _RUN:
            self.chosen.set(setting, _RUN[name](setting))
            if name == "seed":
                self._runs_of_seed = 0
            elif name == "filename":
                self._check_name(setting)
        else:
            self.notes.housekeeping(name)

    def _set_summary(self, setting: Setting) -> None:
        name = "minpartfreq" if setting.name == "displaygeq" else setting.name
        if name in _SUMMARY:
            self.summary.set(setting, _SUMMARY[name](setting), name)
        elif name == "outputname":
            self._check_name(setting)
            self.summary.set(setting, bare_name(setting.value), setting.command.name)
        elif name != "filename":
            self.notes.housekeeping(name)
        elif named := [each for each in self._started if each.stem == bare_name(setting.value)]:
            self._summarised = named[-1]
        elif bare_name(setting.value) != self._stem:
            self.notes.ignore(setting, "the summaries are those of the run itself")

    @property
    def _stem(self) -> str | None:
        return self.chosen.peek("filename") or self._default_name or self._input_name

    def _check_name(self, setting: Setting) -> None:
        if (name := bare_name(setting.value)) != setting.value:
            fate = f"gives the name '{name}'" if name else "gives no name"
            self.notes.say_of(setting, f"{fate}: every file is written in the run's folder")

    def start(self, analysis: Analysis, is_stepping: bool) -> Analysis:
        """The analysis under the settings now in force, but for its burn-in and summaries."""
        chosen = self.chosen
        options = RunOptions(
            runs=chosen.take("nruns"),
            chains=chosen.take("nchains"),
            generations=chosen.take("ngen"),
            samplefreq=chosen.take("samplefreq"),
            temp=chosen.peek("temp") if chosen.peek("nchains") == 1 else chosen.take("temp"),
            prior_only=None if chosen.take("data", True) else True,
        )
        chosen.ignore("temp", "a run of one chain has none to heat")
        if is_stepping:
            options = replace(
                options,
                stones=chosen.take("nsteps", DEFAULT_STONES),
                stone_shape=chosen.take("alpha", DEFAULT_STONE_SHAPE),
                from_prior=chosen.take("fromprior", False),
            )
        for name in ("nsteps", "alpha", "fromprior"):
            chosen.ignore(name, "no 'ss' comes after {it}")

        # MrBayes goes on with one stream of random numbers, so two runs under one seed differ.
        seed = chosen.take("seed")
        seed = None if seed is None else seed + self._runs_of_seed
        self._runs_of_seed += 1
        self._summarised = _Started(self._stem, is_stepping, [self.burn_in.copy()], self.summary.copy())
        self._started.append(self._summarised)
        summaries = Summaries(chosen.take("filename") or self._default_name)
        options, appends = self._with_stop_rule(options), chosen.take("append", False)
        return replace(analysis, options=options, summaries=summaries, seed=seed, appends=appends)

    def _with_stop_rule(self, options: RunOptions) -> RunOptions:
        chosen = self.chosen
        if not chosen.peek("stoprule"):
            chosen.take("stoprule")
            reason = "the stop rule is off without 'stoprule=yes'"
        elif options.stones:
            reason = "stepping stones run to their end"
        elif options.runs == 1:
            reason = "the stop rule compares runs, and there is just one"
        else:
            stopval = chosen.take("stopval", _STOPVAL)
            return replace(options, stop_early=chosen.take("stoprule"), stopval=stopval)
        chosen.ignore("stoprule", reason)
        chosen.ignore("stopval", reason)
        return options

    def summarise(self, command: str) -> None:
        if not (run := self._summarised):
            return
        run.summary = self.summary.copy()
        if (command == "sumss") == run.is_stepping:
            run.burn_ins.append(self.burn_in.copy())
        elif run.is_stepping:
            for name, setting in self.burn_in.settings.items():
                if setting.command.name == command:
                    self.burn_in.ignore(name, "stepping stones take their burn-in from 'ss' and 'sumss'")

    def finish(self, number: int, analysis: Analysis) -> Analysis:
        """Complete an analysis that was started, with what its summaries have said."""
        run = self._started[number]
        is_summarised = len(run.burn_ins) > 1
        settings = run.burn_ins[1:] or run.burn_ins
        shares = [self._burn_in_share(each, analysis.options, is_summarised) for each in settings]
        burn_in = shares[0]
        if len(numbers := {DEFAULT_BURNIN if share is None else share for share in shares}) > 1:
            burn_in = max(numbers)
            self.notes.say(f"'sump' and 'sumt' differ in their burn-in; both get the larger, {burn_in:.0%}.")
        summary = run.summary
        summaries = replace(
            analysis.summaries,
            sump_name=summary.take("sump"),
            sumt_name=summary.take("sumt"),
            has_all_compatible=summary.take("contype") == "allcompat",
            is_simple=summary.take("conformat") == "simple",
            least_frequency=summary.take("minpartfreq", analysis.summaries.least_frequency),
            has_hpd=summary.take("hpd", True),
        )
        return replace(analysis, options=replace(analysis.options, burnin=burn_in), summaries=summaries)

    def close(self) -> None:
        self.chosen.ignore_all(TOO_LATE)
        self.burn_in.ignore_all("no run or summary comes after {it}")

    def _burn_in_share(self, chosen: Choices, options: RunOptions, is_summarised: bool) -> float | None:
        if chosen.take("relburnin", True):
            chosen.ignore("burnin", "as in MrBayes, a count of samples needs 'relburnin=no'")
            return chosen.take("burninfrac")
        chosen.ignore("burninfrac", "under 'relburnin=no', 'burnin' counts the samples to drop")
        samples = (options.generations or _GENERATIONS) // (options.samplefreq or _SAMPLEFREQ) + 1
        if options.stones:
            samples = max(samples // (options.stones + 1), 1)  # The count is for each stone.
        if not chosen.take("burnin"):
            return 0.0
        count = chosen.settings["burnin"]
        if count.whole_number() >= samples and not is_summarised:
            outcome = f"would discard all {samples} samples, so the usual share is dropped instead"
            self.notes.say_of(count, outcome)
            return None
        if count.whole_number() >= samples:
            raise count.error(f"would discard all {samples} samples", "Count samples, not generations.")
        return count.whole_number() / samples
