"""Where the trees stand in a NEXUS file or a list of Newick trees, and what is said about them."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from hyla.core.errors import InputError
from hyla.formats.lines import LONGEST_LINE, numbered_lines
from hyla.formats.logs.chains import chains_in
from hyla.formats.logs.log import MEND, SOME_NEWICK, SOME_NEXUS, TreeLog
from hyla.formats.logs.tree_batch import without_comments
from hyla.formats.nexus import QUOTED, unquoted

_MARK = re.compile(rf"{QUOTED}|[\[\];]")
_MARK_IN_COMMENT = re.compile(r"[\[\]]")
_WORD = re.compile(rf"{QUOTED}|[^\s,;]+|,")
_COMMENT = r"\[(?:[^\[\]]++|\[[^\]]*+\])*+\]"
_TREE_COMMAND = re.compile(rf"(?:\s|{_COMMENT})*+(?:u?tree\s|\()", re.IGNORECASE)
_BEFORE_TREE = re.compile(rf"""(?:{QUOTED}|{_COMMENT}|[^(\['"]++|['"])*+""")
_NAME_WITH_STEP = re.compile(r"\s*tree\s+(gen|rep|state)[._](\d{1,18})\b", re.IGNORECASE)
_ROOTING = re.compile(r"\[&([RU])\]", re.IGNORECASE)
_WEIGHT = re.compile(r"\[&W\s+([^\]]*)\]", re.IGNORECASE)


def _cut_at_semicolons(text: str, depth: int) -> tuple[list[str], int]:
    """A line's pieces, all but the last ending a statement, and how many comments are open after it."""
    end = text.find(";") + 1
    if not depth and text.count("[") == text.count("]") and not (end and text[end:].strip()):
        return ([text[:end], ""] if end else [text]), 0
    pieces, start, position = [], 0, 0
    while mark := (_MARK_IN_COMMENT if depth else _MARK).search(text, position):
        position = mark.end()
        depth = max(depth + {"[": 1, "]": -1}.get(mark[0], 0), 0)
        if mark[0] == ";":
            pieces.append(text[start:position])
            start = position
    return [*pieces, text[start:]], depth


def _statements(path: Path) -> Iterator[tuple[int, str]]:
    """Each one's first line and its text, which lacks the semicolon if the writer was stopped in it."""
    pending: list[str] = []
    start = depth = size = 0
    may_be_comment = False
    for line, text in numbered_lines(path):
        is_signature = text.lstrip()[:6].lower() == "#nexus"
        if pending and (is_signature or (_NAME_WITH_STEP.match(text) and _TREE_COMMAND.match(pending[0]))):
            yield start, "".join(pending)
            pending, depth = [], 0
        if is_signature:
            text = text.lstrip()[6:]
        elif text.startswith("#") and not pending:
            continue
        pieces, depth = _cut_at_semicolons(text, depth)
        for piece in pieces[:-1]:
            yield start if pending else line, "".join([*pending, piece])
            pending = []
        if pending or pieces[-1].strip(" \t\n\0\x1a"):
            if not pending:
                start, size, may_be_comment = line, 0, pieces[-1].lstrip().startswith("[")
            pending.append(pieces[-1])
            if (size := size + len(pieces[-1])) > LONGEST_LINE:
                cause = f"The tree or command has more than {LONGEST_LINE:,} characters."
                raise InputError(cause, "End each with ';', and each comment with ']'.", path, start)
            if may_be_comment and not depth and text.rstrip().endswith("]"):
                pending = pending if without_comments("".join(pending)).strip() else []
                may_be_comment = False
    if depth and ";" in "".join(pending):
        raise InputError("A comment is never closed.", "Add the missing ']'.", path, start)
    if pending:
        yield start, "".join(pending)


def _start_of_tree(statement: str) -> int | None:
    found = _TREE_COMMAND.match(statement) and _BEFORE_TREE.match(statement)
    return found.end() if found else None


def _texts(path: Path) -> Iterator[tuple[int, str]]:
    for line, statement in _statements(path):
        if (start := _start_of_tree(statement)) is not None:
            yield line, statement[start:]


class _Contents:
    def __init__(self, path: Path, is_nexus: bool) -> None:
        self.path = path
        self.is_nexus = is_nexus
        self.program = SOME_NEXUS if is_nexus else SOME_NEWICK
        self.lines: list[int] = []
        self.steps: list[int] = []  # A tree whose name has no step gets -1.
        self.wholes: list[bool] = []
        self.translation: dict[str, str] = {}
        self.taxa: list[str] = []
        self.block = ""
        self.rooting = ""
        self.weight: str | None = None

    def add_tree(self, line: int, head: str, is_whole: bool) -> None:
        name = _NAME_WITH_STEP.match(head)
        self.lines.append(line)
        self.steps.append(int(name[2]) if name else -1)
        self.wholes.append(is_whole)
        if name:
            self.program = "BEAST" if name[1].lower() == "state" else "MrBayes"
        if rooting := _ROOTING.search(head):
            if self.rooting not in ("", rooting[1].upper()):
                cause = "Some trees are marked as rooted, and some as unrooted."
                raise InputError(cause, "Keep each analysis in a file of its own.", self.path, line)
            self.rooting = rooting[1].upper()
        if weight := _WEIGHT.search(head):
            if self.weight not in (None, weight[1]):
                cause = "The trees have weights, so they are a summary and not a chain's draws."
                remedy = "Name the sampled trees, such as MrBayes's .t files."
                raise InputError(cause, remedy, self.path, line)
            self.weight = weight[1]

    def add_command(self, line: int, statement: str) -> None:
        # Files that were joined have this word more than once.
        found = [word for word in _WORD.findall(without_comments(statement)) if word.lower() != "#nexus"]
        name, *words = found or [""]
        name = name.lower()
        if name == "begin":
            self.block = "".join(words).lower()
        elif name in ("end", "endblock"):
            self.block = ""
        elif name == "taxlabels":
            self.taxa = self.taxa or [unquoted(word) for word in words if word != ","]
        elif name == "translate" and statement.endswith(";"):
            self.add_translation(line, words)
        elif self.lines and not statement.endswith(";") and (self.block == "trees" or not self.is_nexus):
            self.add_tree(line, "", is_whole=False)
        elif name and (not self.is_nexus or (self.block == "trees" and "(" in statement and name != "title")):
            raise InputError(f"A tree was expected here, not '{name[:30]}'.", MEND, self.path, line)

    def add_translation(self, line: int, words: list[str]) -> None:
        translation = dict(zip(map(unquoted, words[::3]), map(unquoted, words[1::3]), strict=False))
        if len(words) % 3 == 1 or set(words[2::3]) - {","}:
            cause = "The translate table is not a list of labels and names."
            raise InputError(cause, "Write it as in: translate 1 Pan, 2 'Homo sapiens';", self.path, line)
        if len(set(translation.values())) < len(words[::3]):
            cause = "The translate table has a label or a name twice."
            raise InputError(cause, "Give each taxon its own label and name.", self.path, line)
        if self.lines and translation != self.translation:
            cause = "This translate table differs from that of the trees above it."
            raise InputError(cause, "Keep each run in a file of its own.", self.path, line)
        self.translation = translation


def read_tree_file(path: Path, is_nexus: bool) -> list[TreeLog]:
    contents = _Contents(path, is_nexus)
    for line, statement in _statements(path):
        if (start := _start_of_tree(statement)) is None:
            contents.add_command(line, statement)
        else:
            contents.add_tree(line, statement[:start], statement.endswith(";"))
    if not contents.lines and contents.block != "trees":
        remedy = "Name the files that the sampler wrote, such as MrBayes's .p and .t files."
        raise InputError("This NEXUS file has no trees.", remedy, path)

    steps, is_whole = np.array(contents.steps, np.int64), np.array(contents.wholes, bool)
    named = steps[is_whole]
    if (named < 0).any() or (len(named) > 1 and not np.ptp(named)):
        steps = np.arange(1, len(steps) + 1)
    chains = chains_in(path, contents.lines, steps, is_whole, "The tree does not end in ';'.")
    is_open = contents.block == "trees"
    open_notes = [f"{path.name} has no 'end;' yet; it was read up to its last complete tree."]
    return [
        TreeLog(
            path=path,
            program=contents.program,
            steps=steps[places],
            notes=notes + open_notes if is_open and is_whole[-1] else notes,
            is_finished=bool(is_whole[-1]) and not is_open,
            places=places,
            texts=partial(_texts, path),
            translation=contents.translation,
            listed_taxa=contents.taxa or list(contents.translation.values()),
            is_rooted=contents.rooting == "R" if contents.rooting else None,
        )
        for places, notes in chains
    ]
