"""Trees in Newick notation. Nothing here recurses, so a ladder of any height is fine."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.core.tree import Tree
from hyla.formats.nexus import end_of_comment

_BARE_NAME = r"[^\s()\[\]',:;]+"
_TOKEN = re.compile(rf"'(?:[^']|'')*'|{_BARE_NAME}|\S")
_DECIMAL_COMMA = re.compile(r":\s*(-?\d+,\d+(?:[eE][-+]?\d+)?)\s*[,);]")
_EXAMPLE = "A tree looks like ((a:0.1,b:0.2):0.05,c:0.3,d:0.1);"


def refuse_decimal_commas(text: str, file: str | PathLike[str] | None = None) -> None:
    """Read as it stands, a:0,25 is a branch of length 0 and then a tip called 25."""
    if found := _DECIMAL_COMMA.search(text):
        cause = f"The branch length {found[1]} has a decimal comma, which in a tree parts two branches."
        raise InputError(cause, "Save the tree again with decimal points.", file)


def numbers_by_name(taxa: Sequence[str]) -> dict[str, int]:
    """An underscore stands for a blank in Newick, but programs disagree on it, so either matches."""
    numbers = {name.replace("_", " "): number for number, name in enumerate(taxa)}
    return numbers | {name: number for number, name in enumerate(taxa)}


@dataclass
class _Node:
    parent: int
    name: str | None = None
    length: float = math.nan
    is_tip: bool = True
    offset: int = 0  # Its name, or else the node itself, starts here in the text.


class _Reader:
    def __init__(self, text: str, file: str | PathLike[str] | None) -> None:
        self.text = text
        self.file = file

    def error(self, cause: str, remedy: str, offset: int) -> InputError:
        return InputError(cause, remedy, self.file, self.text.count("\n", 0, offset) + 1)

    def tokens(self) -> Iterator[tuple[str, int]]:
        position = 0
        while token := _TOKEN.search(self.text, position):
            if token[0] != "[":
                position = token.end()
                yield token[0], token.start()
            elif end := end_of_comment(self.text, token.start()):
                position = end
            else:
                cause = "A comment in the tree is never closed."
                raise self.error(cause, "Add the missing ']'.", token.start())

    def nodes(self) -> list[_Node]:
        """The nodes in the order of the text, so the root is first."""
        nodes, current = [_Node(parent=-1)], 0
        tokens = self.tokens()
        for token, offset in tokens:
            node = nodes[current]
            has_length = not math.isnan(node.length)
            if token == "(" and node.is_tip and node.name is None and not has_length:
                node.is_tip = False
                nodes.append(_Node(current, offset=offset))
                current = len(nodes) - 1
            elif token == "," and current:
                nodes.append(_Node(node.parent, offset=offset))
                current = len(nodes) - 1
            elif token == ")" and current:
                current = node.parent
            elif token == ":" and not has_length:
                node.length = self.length(*next(tokens, ("", offset)))
            elif token == ";":
                break
            elif token not in set("(),:]'") and node.name is None and not has_length:
                node.name = token[1:-1].replace("''", "'") if token[0] == "'" else token
                node.offset = offset
            else:
                raise self.error(f"The tree has an unexpected {token!r}.", _EXAMPLE, offset)
        if current:
            raise self.error("A '(' in the tree is never closed.", _EXAMPLE, len(self.text.rstrip()))
        for node in (each for each in nodes if each.is_tip and math.isnan(each.length)):
            refuse_decimal_commas(self.text[max(node.offset - 40, 0) : node.offset + 40], self.file)
        if len(nodes) == 1:
            raise self.error("There is no tree in brackets.", _EXAMPLE, 0)
        if extra := next(tokens, None):
            raise self.error("There is more after the tree's ';'.", "Give one tree only.", extra[1])
        return nodes

    def length(self, token: str, offset: int) -> float:
        try:
            length = float(token)
        except ValueError:
            length = math.nan
        if not math.isfinite(length):
            raise self.error(f"The branch length {token!r} is not a number.", _EXAMPLE, offset)
        return length

    def number_tips(self, tips: list[_Node], taxa: Sequence[str]) -> list[int]:
        index = numbers_by_name(taxa)
        numbers: dict[int, None] = {}
        for tip in tips:
            if not tip.name:
                raise self.error("A tip of the tree has no name.", _EXAMPLE, tip.offset)
            number = index.get(tip.name, index.get(tip.name.replace("_", " ")))
            if number is None:
                remedy = suggest(tip.name, taxa, "Use the names of the alignment.")
                raise self.error(f"The tree has the unknown taxon '{tip.name}'.", remedy, tip.offset)
            if number in numbers:
                raise self.error(f"The tree has '{tip.name}' twice.", "Name each taxon once.", tip.offset)
            numbers[number] = None
        for number, name in enumerate(taxa):
            if number not in numbers:
                raise self.error(f"The tree lacks the taxon '{name}'.", "Name each taxon once.", 0)
        return list(numbers)


def parse_newick(
    text: str, taxa: Sequence[str] | None = None, file: str | PathLike[str] | None = None
) -> Tree:
    """One tree, with its tips in the order of `taxa`, or else of the text.

    Comments and the labels of inner nodes are dropped. `file` is for messages.
    """
    reader = _Reader(text, file)
    nodes = reader.nodes()
    tips = [node for node in nodes if node.is_tip]
    taxa = tuple(tip.name or "" for tip in tips) if taxa is None else tuple(taxa)
    tip_numbers = iter(reader.number_tips(tips, taxa))
    inner_numbers = iter(range(len(tips), len(nodes)))
    numbers = [next(tip_numbers if node.is_tip else inner_numbers) for node in nodes]

    parents, lengths = np.full(len(nodes), -1, np.int32), np.zeros(len(nodes))
    parents[numbers[1:]] = [numbers[node.parent] for node in nodes[1:]]
    lengths[numbers[1:]] = [node.length for node in nodes[1:]]
    return Tree(taxa, parents, lengths)


def quoted(name: str) -> str:
    # The extra characters are punctuation in NEXUS, where Newick strings often end up.
    is_plain = re.fullmatch(_BARE_NAME, name) and not set(name) & set('{}="\\')
    return name if is_plain else "'" + name.replace("'", "''") + "'"


@lru_cache(maxsize=1)
def _quoted_taxa(taxa: tuple[str, ...]) -> list[str]:
    """All the trees of a sample have the same."""
    return [name and quoted(name) for name in taxa]


def write_newick(tree: Tree, labels: Mapping[int, str] | None = None) -> str:
    """The tree as text, with `labels` on inner nodes. Unknown lengths are left out."""
    children, root = tree.children(), tree.root
    texts = [*_quoted_taxa(tuple(tree.taxa)), *[""] * (len(children) - len(tree.taxa))]
    for node, label in (labels or {}).items():
        if label and node >= len(tree.taxa):
            texts[node] = quoted(label)
    for node, length in enumerate(tree.lengths.tolist()):
        if node != root and not math.isnan(length):
            texts[node] += f":{length:.10g}"
    # The stack holds nodes that are still to be opened, and the text that follows them.
    pieces: list[str] = []
    pending: list[int | str] = [";", root]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif below := children[item]:
            pieces.append("(")
            pending.append(")" + texts[item])
            for child in below[:0:-1]:
                pending += child, ","
            pending.append(below[0])
        else:
            pieces.append(texts[item])
    return "".join(pieces)
