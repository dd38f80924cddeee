"""The vocabulary of MrBayes's command language, which abbreviates freely, and the spelling of its priors."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from hyla.core.errors import InputError, suggest
from hyla.formats.nexus import Command, Option


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# What changes only MrBayes's own screen, files or proposals, and so no posterior.
HOUSEKEEPING_COMMANDS = _words(
    "about acknowledgments charstat citations comparetree disclaimer help log manual plot propset "
    "showbeagle showmatrix showmcmctrees showmodel showmoves showparams showusertrees startvals taxastat "
    "usertree version"
)
# What takes effect only through another command, which is judged when it comes.
DEFINITIONS = _words(
    "calibrate charset constraint ctype databreaks include pairs restore speciespartition taxset"
)
UNSUPPORTED_COMMANDS = _words("delete exclude execute report ss ssp sumss")
COMMANDS = (
    *_words("link lset mcmc mcmcp outgroup partition prset quit set sump sumt unlink"),
    *HOUSEKEEPING_COMMANDS,
    *DEFINITIONS,
    *UNSUPPORTED_COMMANDS,
)

_BURN_IN = "relburnin burnin burninfrac"
_MCMC = _words(
    f"{_BURN_IN} ngen nruns nchains temp samplefreq stoprule data allchains allcomps append autotune "
    "checkfreq checkpoint diagnfreq diagnstat filename mcmcdiagn minpartfreq nperts nswaps ordertaxa "
    "printall printfreq printmax reweight savebrlens savetrees seed startingtree startparams starttree "
    "stopval swapadjacent swapfreq swapseed tunefreq"
)
OPTIONS = {
    "lset": _words(
        "applyto nst rates ngammacat nucmodel covarion parsmodel code coding nbetacat nlnormcat nmixtcat "
        "omegavar ploidy usegibbs gibbsfreq"
    ),
    "prset": _words(
        "applyto tratiopr revmatpr statefreqpr shapepr pinvarpr brlenspr topologypr aamodelpr aarevmatpr "
        "clockratepr clockvarpr codoncatfreqs covswitchpr cppmultdevpr cppratepr extinctionpr "
        "fossilizationpr generatepr growthpr igrvarpr m3omegapr mixedvarpr nodeagepr ny98omega1pr "
        "ny98omega3pr omegapr popsizepr popvarpr ratecorrpr ratepr revratepr sampleprob samplestrat "
        "speciationpr symdirihyperpr tk02varpr treeagepr"
    ),
    "set": _words(
        "partition autoclose autoreplace beagledevice beaglefloattips beaglefreq beagleopenmp "
        "beagleprecision beagleresource beaglescaling beaglesse beaglethreadcount beaglethreads dir "
        "nowarnings precision quitonerror scientific seed speciespartition swapseed usebeagle"
    ),
    "mcmc": _MCMC,
    "mcmcp": _MCMC,
    "sump": _words(f"{_BURN_IN} filename hpd minprob nruns outputname plot printtofile table marglike"),
    "sumt": _words(
        f"{_BURN_IN} calctreeprobs conformat contype filename hpd minbrparamfreq minpartfreq nruns ntrees "
        "ordertaxa outputname printbrlens savebrparams showtreeprobs"
    ),
}


def expand(word: str, choices: Iterable[str], kind: str, command: Command, line: int) -> str:
    """The choice that `word` is, or else the only one that it starts."""
    choices, word = tuple(choices), word.lower()
    matches = (
        [word] if word in choices else [choice for choice in choices if word and choice.startswith(word)]
    )
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise command.error(f"The {kind} '{word}' is ambiguous.", f"Write {' or '.join(matches)}.", line)
    otherwise = f"Choose from {', '.join(choices)}." if len(choices) < 10 else "Correct it, or remove it."
    raise command.error(f"MrBayes has no {kind} '{word}'.", suggest(word, choices, otherwise), line)


@dataclass(frozen=True)
class Setting:
    """An option under its full name, with ways to read its value that all fail at its line."""

    name: str
    value: str
    command: Command
    line: int

    @classmethod
    def of(cls, option: Option, command: Command) -> "Setting":
        if option.value is None and option.name in COMMANDS:
            raise command.error(f"There is a missing ';' before '{option.name}'.", "Add it.", option.line)
        name = expand(option.name, OPTIONS[command.name], f"{command.name} option", command, option.line)
        if not option.value:
            raise command.error(f"'{name}' has no value.", f"Write it as {name}=VALUE.", option.line)
        return cls(name, option.value, command, option.line)

    def __str__(self) -> str:
        return f"{self.name}={self.value}"

    def error(self, problem: str, remedy: str) -> InputError:
        return self.command.error(f"'{self}' {problem}.", remedy, self.line)

    def unsupported(self, subject: str, remedy: str) -> InputError:
        return self.command.error(f"Hyla does not support {subject} yet ({self}).", remedy, self.line)

    def choice(self, choices: str, word: str | None = None) -> str:
        return expand(word or self.value, choices.split(), f"{self.name} value", self.command, self.line)

    def flag(self) -> bool:
        return self.choice("yes no") == "yes"

    def number(self, text: str | None = None) -> float:
        try:
            number = float(self.value if text is None else text)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise self.error(
                "does not hold a valid number", "Write numbers from 0 up, with a point for decimals."
            )
        return number

    def whole_number(self, least: int = 1) -> int:
        if re.fullmatch(r"\d+([.,]\d{3})+", self.value):
            raise self.error("is ambiguous", "Write whole numbers without separators, as in 1000000.")
        number = self.number()
        if number < least or not number.is_integer():
            raise self.error("is out of range", f"Give a whole number, {least} or more.")
        return int(number)

    def form(self, choices: str) -> tuple[str, list[str]]:
        """The name and the arguments of a value such as `exp(10)`, after any prefix up to a colon."""
        parts = re.fullmatch(r"(?:\w+:)?(\w+)(?:\((.*)\))?", self.value)
        if not parts:
            raise self.error("cannot be read", "Write a prior as in exponential(10).")
        return self.choice(choices, parts[1]), parts[2].split(",") if parts[2] else []

    def numbers(self, arguments: list[str], *counts: int, zero: bool = False) -> tuple[float, ...]:
        if len(arguments) not in counts:
            raise self.error("has too few or too many numbers", f"Give {' or '.join(map(str, counts))}.")
        numbers = tuple(map(self.number, arguments))
        if not zero and not all(numbers):
            raise self.error("holds a zero", "Give numbers above zero.")
        return numbers
