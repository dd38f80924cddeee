"""The account of what had no effect. A setting is watched from when it is read until something uses it."""

import math
from collections.abc import Sequence
from typing import Any

from hyla.core.problem import joined
from hyla.phylo.input.mrbayes.settings import Setting

# In a reason, {it} stands for "it" or "them".
NOT_IN_MODEL = "the model has no use for {it}"
NO_CLOCK = "the tree has no clock"
REPLACED = "later settings replace {it}"
TOO_LATE = "no 'mcmc' or 'ss' comes after {it}"

_MOST_NAMED = 8


def listed(words: list[str], most: int = _MOST_NAMED) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return joined(words)


def subsets_numbered(numbers: list[int]) -> str:
    return f"subset{'s' if len(numbers) > 1 else ''} {listed([str(number + 1) for number in numbers])}"


class Notes:
    def __init__(self) -> None:
        self._said: dict[tuple[str | None, int | None, str], None] = {}
        self._reasons: dict[Setting, str] = {}
        self._used: set[Setting] = set()
        self._housekeeping: dict[str, None] = {}

    def say(self, sentence: str, file: str | None = None, line: int | None = None) -> None:
        self._said[file, line, sentence] = None

    def say_of(self, setting: Setting, predicate: str) -> None:
        self.say(f"'{setting}' {predicate}.", setting.command.file, setting.line)

    def housekeeping(self, name: str) -> None:
        self._housekeeping[name] = None

    def ignore(self, setting: Setting, reason: str) -> None:
        """Record why the setting has no effect, unless something uses it. The first reason stands."""
        self._reasons.setdefault(setting, reason)

    def use(self, setting: Setting) -> None:
        self._used.add(setting)

    def sentences(self) -> tuple[str, ...]:
        """The notes in the order of the files' lines. Settings ignored for one reason share a sentence."""
        idle: dict[tuple[str | None, str], list[Setting]] = {}
        for setting, reason in sorted(self._reasons.items(), key=lambda item: item[0].line):
            if setting not in self._used:
                idle.setdefault((setting.command.file, reason), []).append(setting)
        notes = [(file, group[0].line, _no_effect(group, why)) for (file, why), group in idle.items()]
        placed = sorted([*notes, *self._said], key=lambda note: (note[0] or "", note[1] or math.inf))
        sentences = [f"{file}, line {line}: {text}" if line else text for file, line, text in placed]
        if self._housekeeping:
            names = ", ".join(self._housekeeping)
            sentences.append(f"These only steer MrBayes itself, so they have no effect: {names}.")
        return tuple(sentences)


def _no_effect(settings: list[Setting], reason: str) -> str:
    lines: dict[str, dict[int, None]] = {}
    for setting in settings:
        lines.setdefault(str(setting), {})[setting.line] = None
    names = []
    for text, numbers in lines.items():
        place = f" (line{'s' if len(numbers) > 1 else ''} {listed(list(map(str, numbers)), 4)})"
        names.append(f"'{text}'" + (place if list(numbers) != [settings[0].line] else ""))
    verb, pronoun = ("have", "them") if len(names) > 1 else ("has", "it")
    return f"{listed(names)} {verb} no effect: {reason.replace('{it}', pronoun)}."


class Choices:
    """The settings in force, by name, each with its value as it was read."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.settings: dict[str, Setting] = {}
        self._values: dict[str, Any] = {}

    def copy(self) -> "Choices":
        copy = Choices(self.notes)
        copy.settings, copy._values = dict(self.settings), dict(self._values)
        return copy

    def set(self, setting: Setting, value: object, name: str | None = None) -> None:
        name = name or setting.name
        if name in self.settings and self._values[name] == value:
            self.notes.use(self.settings[name])  # Saying a thing twice misleads nobody.
        self.drop(name, REPLACED)
        self.settings[name], self._values[name] = setting, value

    def peek(self, name: str, default: object = None) -> Any:
        return self._values.get(name, default)

    def take(self, name: str, default: object = None) -> Any:
        """The value, which thereby has an effect."""
        if name in self.settings:
            self.notes.use(self.settings[name])
        return self.peek(name, default)

    def ignore(self, name: str, reason: str) -> None:
        if name in self.settings:
            self.notes.ignore(self.settings[name], reason)

    def ignore_all(self, reason: str) -> None:
        for setting in self.settings.values():
            self.notes.ignore(setting, reason)

    def drop(self, name: str, reason: str) -> None:
        self.ignore(name, reason)
        self.settings.pop(name, None)
        self._values.pop(name, None)


class SharedChoices:
    """The settings of the one tree that all subsets share, on which they must therefore agree."""

    def __init__(self, subsets: Sequence[Choices]) -> None:
        self.subsets, self.notes, self.settings = subsets, subsets[0].notes, subsets[0].settings

    def take(self, name: str, default: object = None) -> Any:
        return self.agreed(name, [chosen.take(name, default) for chosen in self.subsets])

    def agreed(self, name: str, values: Sequence[Any]) -> Any:
        """The one value among `values`, which has what each subset's setting means."""
        if any(value != values[0] for value in values):
            setting = next(chosen.settings[name] for chosen in self.subsets if name in chosen.settings)
            raise setting.unsupported("a different tree for each subset", "Apply it to all the subsets.")
        return values[0]

    def ignore(self, name: str, reason: str) -> None:
        for chosen in self.subsets:
            chosen.ignore(name, reason)
