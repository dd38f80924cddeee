"""The words and signs of a Stan program, each with its place."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hyla.core.errors import InputError

_DIGITS = "[0-9]+(?:_[0-9]+)*"
_PATTERNS = {
    "space": r"\s+|//[^\n]*|/\*.*?\*/",
    "include": r"\#include\b[^\n]*",
    "old_comment": r"\#[^\n]*",
    "number": rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?[0-9]+)?\w*",
    "name": r"\w+",
    "string": r'"[^"\n]*"',
    "sign": r"%/%|\.[*/]=|\.[*/^]|[-+*/<>=!]=|&&|\|\||(?!/\*)[-+*/\\%^'!<>=?:;,|~(){}\[\]]",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()), re.DOTALL)
_WIDEST_EXCERPT = 100


@dataclass(frozen=True)
class Place:
    text: str = field(repr=False)
    file: str | None
    offset: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.offset) + 1

    def error(self, cause: str, remedy: str) -> InputError:
        start = max(self.text.rfind("\n", 0, self.offset) + 1, self.offset - _WIDEST_EXCERPT // 2 - 20)
        line = self.text[start : start + _WIDEST_EXCERPT].split("\n")[0].replace("\t", " ")
        return InputError(cause, remedy, self.file, self.line, f"  {line}\n  {' ' * (self.offset - start)}^")

    def unsupported(self, what: str, remedy: str = "Write the model without it.") -> InputError:
        return self.error(f"Hyla does not support {what}.", remedy)

    def stray(self, language: str, remedies: Mapping[str, str], signs: str) -> InputError:
        """No token starts here. `signs` are those of the language that word processors replace."""
        character = self.text[self.offset]
        if self.text.startswith("/*", self.offset):
            return self.error("This comment is never closed.", "End it with */.")
        if character.isascii():
            remedy = remedies.get(character, "Remove it.")
            return self.error(f"{language} has no use for {character!r} here.", remedy)
        name = unicodedata.name(character, "unnamed").lower()
        remedy = f"Word processors put such signs in place of {signs}: type the plain one."
        return self.error(f"The character {character!r} ({name}) is not part of {language}.", remedy)


@dataclass(frozen=True)
class Token:
    kind: str  # This is a key of _PATTERNS, or "end".
    text: str
    place: Place

    @property
    def end(self) -> Place:
        return Place(self.place.text, self.place.file, self.place.offset + len(self.text))

    def __str__(self) -> str:
        return "the end of the program" if self.kind == "end" else f"'{self.text}'"


def _stray(place: Place) -> InputError:
    if place.text[place.offset] == '"':
        return place.error("This string is never closed.", 'End it with " on the same line.')
    return place.stray(
        "Stan", {".": "Names have no dots; use _.", "&": "'And' is written &&."}, "- ' \" and ~"
    )


def tokenise(text: str, file: str | None) -> Iterator[Token]:
    offset = 0
    while offset < len(text):
        place, found = Place(text, file, offset), _TOKEN.match(text, offset)
        if not found:
            raise _stray(place)
        if found.lastgroup == "name" and not (found[0].isascii() and found[0][0] != "_"):
            remedy = "Start with a letter, and use only a-z, A-Z, digits and _, with no accents."
            raise place.error(f"'{found[0]}' cannot be a name in Stan.", remedy)
        if found.lastgroup != "space":
            yield Token(found.lastgroup or "", found[0], place)
        offset = found.end()
