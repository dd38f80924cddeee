"""The syntax of NEXUS: blocks of commands, their options and comments. What they mean is read elsewhere."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hyla.core.errors import InputError

# A quote opens only at the start of a word, so that a bare name such as 5'UTR stays one word.
QUOTED = r"""(?<![^\s=(,;])(?:'(?:[^'\n]|'')*'|"[^"\n]*")"""
_COMMENT_OR_QUOTED = re.compile(rf"{QUOTED}|\[")
_END_OR_QUOTED = re.compile(rf"{QUOTED}|;")
_BRACKET = re.compile(r"[\[\]]")
_TOKEN = re.compile(rf"{QUOTED}|[=(),:]|\d+(?:,\d+)+(?![^\s(),])|[^\s=(),:]+")  # 0,5 stays whole.
_WORD = re.compile(rf"{QUOTED}|\S+")
_SIGNATURE = re.compile(r"#nexus", re.IGNORECASE)
_PADDING = "\x00\x1a"  # Old systems leave these at the end of a file.
# Where files were pasted together, the signature of each stands before its first command.
_SEAM = re.compile(rf"(?:[\s\ufeff{_PADDING}]|#nexus)++", re.IGNORECASE)


def unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[1:-1].replace("''", "'")
    return word


@dataclass(frozen=True)
class Option:
    """`name=value`, with the value's blanks taken out, as in `unconstrained:exp(10)`; or a bare `name`."""

    name: str
    value: str | None
    line: int


@dataclass(frozen=True)
class Command:
    """`name text;` with the name in lower case. Comments are blanked out, so lines keep their numbers."""

    name: str
    text: str
    file: str | None
    line: int

    def error(self, cause: str, remedy: str, line: int | None = None) -> InputError:
        return InputError(cause, remedy, self.file, line or self.line)

    def words(self) -> list[str]:
        return [unquoted(word) for word in _WORD.findall(self.text)]

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n"), start=self.line)

    def line_of(self, word: str) -> int:
        """The line on which `word` first appears, or else the command's own."""
        return self.line + self.text.count("\n", 0, max(self.text.find(word), 0))

    def options(self) -> list[Option]:
        pending = [(token, number) for number, line in self.lines() for token in _TOKEN.findall(line)][::-1]
        options = []
        while pending:
            name, line = pending.pop()
            if name == ",":
                continue
            if not pending or pending[-1][0] != "=":
                options.append(Option(name.lower(), None, line))
                continue
            pending.pop()
            value, depth = "", 0
            while pending:
                token = pending[-1][0]
                if value and not depth and token[0] not in "(:|" and value[-1] not in ":|":
                    break
                if depth and token not in ("(", ")", ",") and value[-1] not in "(,":
                    value += ","
                depth += {"(": 1, ")": -1}.get(token, 0)
                value += unquoted(pending.pop()[0])
            if depth:
                cause = f"The brackets of '{name}' do not match."
                raise self.error(cause, "Close each '(' with a ')'.", line)
            options.append(Option(name.lower(), value, line))
        return options


@dataclass(frozen=True)
class Block:
    """A block of a NEXUS file, from `begin name;` to `end;`."""

    name: str
    line: int
    commands: list[Command] = field(default_factory=list)
    file: str | None = None


def end_of_comment(text: str, start: int) -> int | None:
    """The place after the comment that opens at `start`, if it is closed. Comments nest."""
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    return None


def comment_spans(text: str, opening_or_quoted: re.Pattern[str]) -> Iterator[tuple[int, int | None]]:
    """The start and end of each comment outside quotes. If the last is never closed, its end is None."""
    position: int | None = 0
    while position is not None and (found := opening_or_quoted.search(text, position)):
        position = found.end()
        if found[0] == "[":
            position = end_of_comment(text, found.start())
            yield found.start(), position


def _without_comments(text: str, file: str | None) -> str:
    pieces, copied = [], 0
    for start, end in comment_spans(text, _COMMENT_OR_QUOTED):
        if end is None:
            line = text.count("\n", 0, start) + 1
            raise InputError("This comment is never closed.", "Add the missing ']'.", file, line)
        pieces += [text[copied:start], " ", "\n" * text.count("\n", start, end)]
        copied = end
    return "".join(pieces) + text[copied:]


def _commands(text: str, file: str | None) -> Iterator[Command]:
    start, line = 0, 1
    ends = [found.start() for found in _END_OR_QUOTED.finditer(text) if found[0] == ";"]
    for end in [*ends, len(text)]:
        seam = _SEAM.match(text, start, end)
        if name := _TOKEN.search(text, seam.end() if seam else start, end):
            first_line = line + text.count("\n", start, name.start())
            command = Command(name[0].lower(), text[name.end() : end], file, first_line)
            if end == len(text) and command.name not in ("end", "endblock", "quit"):
                cause = f"The file ends in the middle of '{name[0][:30]}'."
                raise command.error(cause, "End each command with ';', and check that the file is complete.")
            yield command
        line += text.count("\n", start, end)
        start = end + 1


def parse_blocks(
    text: str, file: str | None = None, is_command: Callable[[str], bool] = lambda name: False
) -> list[Block]:
    """The blocks in order.

    MrBayes runs its commands wherever they stand. So those after the end of its block belong to it, and
    elsewhere one whose name passes `is_command` starts a block of its own.
    """
    blocks: list[Block] = []
    is_open = False
    text = _SIGNATURE.sub("", _without_comments(text.rstrip().rstrip(_PADDING), file), count=1)
    for command in _commands(text, file):
        if command.name == "begin":
            words = command.words()
            if len(words) != 1:
                raise command.error("'begin' takes one name.", "Write it as in 'begin data;', with the ';'.")
            blocks.append(Block(words[0].lower(), command.line, file=file))
            is_open = True
        elif command.name in ("end", "endblock"):
            if command.text.strip():
                raise command.error(f"'{command.name}' lacks its ';'.", f"Write '{command.name};'.")
            is_open = False
        elif is_open or (blocks and blocks[-1].name == "mrbayes"):
            blocks[-1].commands.append(command)
        elif is_command(command.name):
            blocks.append(Block("mrbayes", command.line, [command], file))
        else:
            remedy = "Put it between 'begin ...;' and 'end;', or make it a comment with [ and ]."
            raise command.error(f"'{command.name[:30]}' stands outside any block.", remedy)
    return blocks
