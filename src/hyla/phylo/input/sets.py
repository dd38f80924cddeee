"""Sets of sites, taxa or subsets, written as in `1-300\\3 412 500-. stems`."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from hyla.core.errors import InputError, suggest
from hyla.formats.nexus import QUOTED, Command, unquoted
from hyla.phylo.input.notes import listed

_WORD = re.compile(rf"{QUOTED}|[^\s,]+")
_NUMERIC = re.compile(r"[-\\/.0-9]+")
_PIECE = re.compile(r"[0-9]+|.")
_DEFINITION = re.compile(rf"\s*(?:\*\s*)?({QUOTED}|[^\s=(]++)((?:\([^()]*\)|[^=()])*+)=(.*)", re.DOTALL)
_MOST_DIGITS, _MOST_NESTING = 18, 100  # A number then fits in 64 bits, and the recursion in Python's stack.


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace(" ", "_").casefold())


def _whole(word: str) -> int:
    """The whole number that a word spells, or else 0."""
    return int(word) if word.isdecimal() and len(word) <= _MOST_DIGITS else 0


def numbered(word: str, count: int) -> int | None:
    """The place, from 0, that a number from 1 to `count` stands for."""
    return _whole(word) - 1 if 1 <= _whole(word) <= count else None


def find_taxon(name: str, taxa: Sequence[str], file: str | None = None, line: int | None = None) -> int:
    """Find a taxon by name, whatever its case, Unicode form and blanks, or else by its number from 1."""
    keys = [folded(taxon) for taxon in taxa]
    if name in taxa:
        return taxa.index(name)
    if (key := folded(name)) in keys:
        return keys.index(key)
    if (number := numbered(name, len(taxa))) is not None:
        return number
    remedy = suggest(name, taxa, f"Give the name of one taxon, or its number from 1 to {len(taxa)}.")
    raise InputError(f"The outgroup '{name}' is not in the alignment.", remedy, file, line)


def definition(command: Command, example: str) -> tuple[str, str, str]:
    """The three parts of `name qualifiers = body`."""
    parts = _DEFINITION.fullmatch(command.text)
    if not parts:
        raise command.error(f"The {command.name} cannot be read.", f"Write it as in '{example};'.")
    return unquoted(parts[1]), parts[2].strip(), parts[3]


def split(text: str, separator: str) -> list[str]:
    """Split the text at each separator that is outside quotes and braces."""
    found = re.finditer(rf"{QUOTED}|\{{[^{{}}]*\}}|{separator}", text)
    cuts = [-1, *(cut.start() for cut in found if cut[0] == separator), len(text)]
    return [text[start + 1 : end] for start, end in pairwise(cuts)]


def ranges(numbers: Iterable[int]) -> str:
    """The numbers as ranges that a user would write, counting from 1."""
    runs = [[n + 1 for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda x: x[1] - x[0])]
    return listed([f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs], 5)


@dataclass
class NumberedItems:
    """Things that are numbered from 1 in a file and from 0 here, and the names of sets of them."""

    noun: str
    size: int
    kind_of_name: str
    members: Sequence[str] = ()  # These are their own names, if they have any.
    sets: dict[str, frozenset[int]] = field(default_factory=dict)
    # Other programs' blocks may hold anything, so a set of theirs is read only if something names it.
    foreign: Mapping[str, Command] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._numbers = {folded(name): number for number, name in enumerate(self.members)}
        self._numbers |= {name: number for number, name in enumerate(self.members)}
        self._reading: set[str] = set()
        self._nested: dict[str, frozenset[int]] = {}  # These were read on the way to one foreign set.

    def member(self, name: str) -> int | None:
        return self._numbers.get(name, self._numbers.get(folded(name)))

    def define(self, command: Command) -> None:
        name, members = self._defined_by(command)
        if self.sets.setdefault(folded(name), members) != members:
            raise command.error(f"The {command.name} '{name}' is defined twice.", "Rename one of the two.")

    def named(self, name: str) -> frozenset[int] | None:
        key = folded(name)
        if (number := self.member(name)) is not None:
            return frozenset([number])
        if key in self.sets:
            return self.sets[key]
        if key in self.foreign and key not in self._reading:
            return self._nested[key] if key in self._nested else self._read_foreign(key)
        return frozenset(range(self.size)) if key == "all" else None

    def read(self, text: str, command: Command, line: int | None = None) -> frozenset[int]:
        def error(cause: str, remedy: str, word: str) -> InputError:
            return command.error(cause, remedy, line or command.line_of(word))

        pending = list(self._tokens(text))[::-1]
        found: set[int] = set()
        while pending:
            word = pending.pop()
            if pending and pending[-1] == "-":
                found.update(self._range(word, pending, error))
            elif not self._is_number(word) and (members := self.named(unquoted(word))) is not None:
                found |= members
            else:
                found.add(self._number(word, error))
        return frozenset(found)

    def _read_foreign(self, key: str) -> frozenset[int]:
        command = self.foreign[key]
        if len(self._reading) == _MOST_NESTING:
            cause = f"The sets are defined through one another more than {_MOST_NESTING} deep."
            raise command.error(cause, "List the members of this one.")
        self._reading.add(key)
        members = self._nested[key] = self._defined_by(command)[1]
        self._reading.remove(key)
        if not self._reading:
            self._nested.clear()
        return members

    def _defined_by(self, command: Command) -> tuple[str, frozenset[int]]:
        example = f"{command.name} first = 1-3 8"
        name, qualifiers, body = definition(command, example)
        if qualifiers and (qualifiers[0] != "(" or "vector" in qualifiers.lower()):
            remedy = f"Write it as in '{example};', with no blank in its name."
            raise command.error(f"The {command.name} '{name}' cannot be read.", remedy)
        return name, self.read(body, command)

    def _tokens(self, text: str) -> Iterator[str]:
        for word in _WORD.findall(text):
            is_range = _NUMERIC.fullmatch(word) and (word.isdecimal() or self.named(word) is None)
            yield from _PIECE.findall(word) if is_range else [word]

    def _is_number(self, word: str) -> bool:
        return numbered(word, self.size) is not None

    def _range(self, first: str, pending: list[str], error: Callable[[str, str, str], InputError]) -> range:
        remedy = "Write a range as in 1-300, or 1-300\\3 for every third."
        pending.pop()
        if not pending:
            raise error(f"The range from {first} has no end.", remedy, first)
        last, step = pending.pop(), "1"
        if pending and pending[-1] in ("\\", "/"):
            pending.pop()
            step = pending.pop() if pending else ""
        if not _whole(step):
            raise error(f"The range {first}-{last} has no valid step.", remedy, first)
        start, end = self._number(first, error), self._number(last, error)
        if end < start:
            raise error(f"The range {first}-{last} runs backwards.", remedy, first)
        return range(start, end + 1, int(step))

    def _number(self, word: str, error: Callable[[str, str, str], InputError]) -> int:
        if word == ".":
            return self.size - 1
        if self._is_number(word):
            return int(word) - 1
        name = unquoted(word)
        if (number := self.member(name)) is not None:
            return number
        if word.isdecimal():
            remedy = f"Give numbers from 1 to {self.size}."
            raise error(f"There is no {self.noun} {word}: the last is {self.size}.", remedy, word)
        if word in ("-", "\\", "/") or self.named(name) is not None:
            raise error(f"'{word}' is out of place.", "Write a range as in 1-300 or 1-300\\3.", word)
        otherwise = "Check its spelling, that it is defined above, and that no ';' is missing before it."
        remedy = suggest(name, {*self.members, *self.sets, *self.foreign} - {folded(name)}, otherwise)
        raise error(f"There is no {self.kind_of_name} '{name[:60]}'.", remedy, word)
