"""The settings of a command. Each is a value that fails at its own line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hyla.core.errors import InputError
from hyla.formats.nexus import Command, Option
from hyla.phylo.input.mrbayes.vocabulary import COMMANDS, OPTIONS, expand
from hyla.phylo.input.values import Value, matches, shortened

# The one value that has blanks in it: `samplestrat=random 2: 252 66`.
_SHIFTS = re.compile(r"(\bsamples\w*\s*=\s*)([a-z]+\s+\d(?:[\d\s.,:]|(?<=\d)e[-+]?\d)*)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Setting(Value):
    """An option under its full name or, with no value, a whole command."""

    command: Command
    line: int

    @classmethod
    def whole(cls, command: Command, subject: str = "") -> "Setting":
        return cls(f"{command.name} {subject}".strip(), "", command, command.line)

    def __str__(self) -> str:
        unlink = f"{self.command.name} " if self.command.name in ("link", "unlink") and self.value else ""
        return shortened(f"{unlink}{self.name}={self.value}" if self.value else self.name)

    def _refusal(self, cause: str, remedy: str) -> InputError:
        return self.command.error(cause, remedy, self.line)

    def choice(self, choices: str, word: str | None = None) -> str:
        word = self.value if word is None else word
        return expand(word, choices.split(), f"{self.name} value", self.command, self.line)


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
    """Check that a command that is otherwise unread has not swallowed the next, for lack of a ';'."""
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
