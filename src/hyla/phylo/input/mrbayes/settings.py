"""One setting of a command, with ways to read its value that all fail at its line."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from hyla.core.errors import InputError
from hyla.formats.nexus import Command, Option
from hyla.phylo.input.mrbayes.vocabulary import COMMANDS, OPTIONS, expand, matches

# The one value that has blanks in it: `samplestrat=random 2: 252 66`.
_SHIFTS = re.compile(r"(\bsamples\w*\s*=\s*)([a-z]+\s+\d(?:[\d\s.,:]|(?<=\d)e[-+]?\d)*)", re.IGNORECASE)


def shortened(text: str, most: int = 50) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


@dataclass(frozen=True, eq=False)
class Setting:
    """An option under its full name or, with no value, a whole command."""

    name: str
    value: str
    command: Command
    line: int

    @classmethod
    def whole(cls, command: Command, subject: str = "") -> "Setting":
        return cls(f"{command.name} {subject}".strip(), "", command, command.line)

    def __str__(self) -> str:
        unlink = f"{self.command.name} " if self.command.name in ("link", "unlink") and self.value else ""
        return shortened(f"{unlink}{self.name}={self.value}" if self.value else self.name)

    def error(self, problem: str, remedy: str) -> InputError:
        return self.command.error(f"'{self}' {problem}.", remedy, self.line)

    def unsupported(self, subject: str, remedy: str) -> InputError:
        return self.command.error(f"Hyla does not support {subject} yet ({self}).", remedy, self.line)

    def choice(self, choices: str, word: str | None = None) -> str:
        word = self.value if word is None else word
        return expand(word, choices.split(), f"{self.name} value", self.command, self.line)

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

    def positive(self) -> float:
        return self.numbers([self.value], 1)[0]

    def share(self) -> float:
        if self.number() > 1:
            raise self.error("is not a share", "Give a number from 0 to 1.")
        return self.number()

    def whole_number(self, least: int = 1) -> int:
        if re.fullmatch(r"\d+([.,]\d{3})+", self.value):
            raise self.error("is ambiguous", "Write whole numbers without separators, as in 1000000.")
        number = self.number()
        if number < least or not number.is_integer():
            raise self.error("is out of range", f"Give a whole number, {least} or more.")
        return int(Decimal(self.value) if self.value.isdecimal() else number)

    def form(self, choices: str) -> tuple[str, list[str]]:
        """The name and the arguments of a value such as `exp(10)`, after any prefix up to a colon."""
        parts = re.fullmatch(r"(?:\w+:)?(\w+)(?:\((.*)\))?", self.value)
        if not parts:
            raise self.error("cannot be read", "Write a prior as in exponential(10).")
        return self.choice(choices, parts[1]), parts[2].split(",") if parts[2] else []

    def numbers(self, arguments: Sequence[str], *counts: int, zero: bool = False) -> tuple[float, ...]:
        if len(arguments) not in counts:
            raise self.error("has too few or too many numbers", f"Give {' or '.join(map(str, counts))}.")
        numbers = tuple(map(self.number, arguments))
        if not zero and not all(numbers):
            raise self.error("holds a zero", "Give numbers above zero.")
        # Beyond these, a prior's constant overflows.
        if not zero and not all(1e-100 <= number <= 1e100 for number in numbers):
            raise self.error("is out of range", "Give numbers from 1e-100 to 1e100.")
        return numbers


def settings_of(command: Command) -> Iterator[Setting]:
    known = OPTIONS[command.name]
    text = _SHIFTS.sub(
        lambda found: f"{found[1]}'{' '.join(found[2].split())}' " + "\n" * found[2].count("\n"), command.text
    )
    for option in replace(command, text=text).options():
        if not matches(option.name, known):
            _check_is_not_a_command(option, command)
            _check_is_not_misplaced(option, command)
        name = expand(option.name, known, f"{command.name} option", command, option.line)
        if not option.value:
            raise command.error(f"'{name}' has no value.", f"Write it as {name}=VALUE.", option.line)
        yield Setting(name, option.value, command, option.line)


def check_is_closed(command: Command) -> None:
    """For a command that is otherwise unread, and so could swallow the next one unseen."""
    if command.name not in ("help", "propset"):
        for option in command.options():
            _check_is_not_a_command(option, command)


def _check_is_not_a_command(option: Option, command: Command) -> None:
    if option.value is None and option.name in (*COMMANDS, "end", "endblock"):
        raise command.error(f"There is a missing ';' before '{option.name}'.", "Add it.", option.line)


def _check_is_not_misplaced(option: Option, command: Command) -> None:
    for owner in () if command.name.endswith("link") else ("lset", "prset"):
        if found := [name for name in OPTIONS[owner] if name in (option.name, f"{option.name}pr")]:
            cause = f"MrBayes has no {command.name} option '{option.name}'."
            raise command.error(cause, f"Write it as '{owner} {found[0]}=...;'.", option.line)
