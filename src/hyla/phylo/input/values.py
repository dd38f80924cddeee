"""The value of an option, with ways to read it. As in MrBayes, a word may be abbreviated."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from hyla.core.errors import InputError, suggest


def shortened(text: str, most: int = 50) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


def matches(word: str, choices: Iterable[str]) -> list[str]:
    """The choice that `word` is, or else all that it starts."""
    found = [choice for choice in choices if word and choice.startswith(word.lower())]
    return [word.lower()] if word.lower() in found else found


# This makes an error from a cause and a remedy, at the place that is to blame.
Blame: TypeAlias = Callable[[str, str], InputError]


def completed(word: str, choices: Sequence[str], kind: str, error: Blame, program: str = "Hyla") -> str:
    """The one choice that `word` stands for."""
    if len(found := matches(word, choices)) == 1:
        return found[0]
    if found:
        raise error(f"The {kind} '{word}' is ambiguous.", f"Write {' or '.join(found)}.")
    otherwise = f"Choose from {', '.join(choices)}." if len(choices) < 15 else "Correct it, or remove it."
    raise error(f"{program} has no {kind} '{word[:40]}'.", suggest(word, choices, otherwise))


@dataclass(frozen=True, eq=False)
class Value:
    """An option's name and text. `mrbayes.settings.Setting` adds the place of one that is in a file."""

    name: str
    value: str

    def __str__(self) -> str:
        return shortened(f"{self.name}={self.value}" if self.value else self.name)

    def _refusal(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy)

    def error(self, problem: str, remedy: str) -> InputError:
        return self._refusal(f"'{self}' {problem}.", remedy)

    def unsupported(self, subject: str, remedy: str) -> InputError:
        return self._refusal(f"Hyla does not support {subject} yet ({self}).", remedy)

    def choice(self, choices: str, word: str | None = None) -> str:
        word = self.value if word is None else word
        return completed(word, choices.split(), f"{self.name} value", self._refusal)

    def flag(self) -> bool:
        return self.choice("yes no") == "yes"

    def number(self, text: str | None = None) -> float:
        try:
            number = float(self.value if text is None else text)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            remedy = "Write numbers from 0 up, with a point for decimals."
            raise self.error("does not hold a valid number", remedy)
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
