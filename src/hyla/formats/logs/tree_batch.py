"""Many Newick trees at once, as rows of parents and lengths. `parse_newick` is its plain twin.

Every node's text ends at a ',', ')' or ';', so those marks list the nodes in postorder, and the brackets
before a mark give the node's depth. That turns parsing into a few passes over arrays.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, suggest
from hyla.formats.logs.log import MEND
from hyla.formats.newick import numbers_by_name, refuse_decimal_commas
from hyla.formats.nexus import QUOTED, comment_spans, unquoted

_OPEN, _CLOSE, _COMMA, _END, _COLON, _STRAY, _LABEL, _LENGTH, _BLANK = range(9)
_NAMES = ("'('", "')'", "','", "';'", "':'", "square bracket", "name", "number")
_MARKS = dict(zip(b"(),;:[]", [*range(_STRAY), _STRAY, _STRAY], strict=True))
_KIND_OF_BYTE = bytes(_MARKS.get(byte, _BLANK if bytes([byte]).isspace() else _LABEL) for byte in range(256))
_MARKS_AS_BLANKS = bytes.maketrans(b"(),;:", b"     ")
_SUCCESSORS = {
    _END: [_OPEN],
    _OPEN: [_OPEN, _LABEL],
    _COMMA: [_OPEN, _LABEL],
    _CLOSE: [_LABEL, _COLON, _CLOSE, _COMMA, _END],
    _LABEL: [_COLON, _CLOSE, _COMMA, _END],
    _COLON: [_LENGTH],
    _LENGTH: [_CLOSE, _COMMA, _END],
}
# A zero for each pair of tokens, as 8 * first + second, that cannot be neighbours.
_MAY_FOLLOW = bytes(pair % 8 in _SUCCESSORS.get(pair // 8, ()) for pair in range(256))
_DEPTH_CHANGE = np.array([1, -1, 0, 0], np.int8)

_COMMENT = re.compile(r"\[[^\[\]]*\]")
_QUOTED = re.compile(rf"(?:{QUOTED}|(?<=\))'(?:[^'\n]|'')*')")
_OPENING_OR_QUOTED = re.compile(rf"\[|{_QUOTED.pattern}")


def without_comments(text: str) -> str:
    """The text without its comments. One that is never closed stays."""
    # Most trees have no comment, or else no quoted name and no comment within another.
    if "[" not in text:
        return text
    if "'" not in text and "[" not in (plain := _COMMENT.sub("", text)):
        return plain
    pieces, copied = [], 0
    for start, end in comment_spans(text, _OPENING_OR_QUOTED):
        if end is not None:
            pieces.append(text[copied:start])
            copied = end
    return "".join(pieces) + text[copied:]


def _plain_bytes(texts: Iterable[str]) -> bytes:
    """A quoted name becomes a quote and hexadecimal digits, so that nothing in it is taken for a mark."""
    text = "".join(without_comments(each).strip().removesuffix(";") + ";" for each in texts)
    if "'" in text or '"' in text:
        text = _QUOTED.sub(lambda found: "'" + unquoted(found[0]).encode().hex(), text)
    return text.encode()


def _name(word: bytes) -> str:
    is_quoted = re.fullmatch(rb"'(?:[0-9a-f]{2})*", word)
    return (bytes.fromhex(word[1:].decode()) if is_quoted else word).decode(errors="replace")


def _tokens(data: bytes) -> NDArray[np.uint8]:
    """The kind of each mark and word."""
    kinds = np.frombuffer(data.translate(_KIND_OF_BYTE), np.uint8)
    is_start = kinds != _BLANK
    is_start[1:] &= (kinds[1:] != _LABEL) | (kinds[:-1] != _LABEL)
    tokens = kinds[np.flatnonzero(is_start)]
    tokens[1:] += (tokens[1:] == _LABEL) & (tokens[:-1] == _COLON)
    before = np.append(np.uint8(_END), tokens[:-1])
    if (wrong := (8 * before + tokens).tobytes().translate(_MAY_FOLLOW).find(0)) >= 0:
        place = f"after a {_NAMES[before[wrong]]}" if wrong else "at its start"
        remedy = "Put names that hold blanks in quotes." if tokens[wrong] == before[wrong] == _LABEL else MEND
        raise InputError(f"The tree has an unexpected {_NAMES[tokens[wrong]]} {place}.", remedy)
    return tokens


def _lengths(words: list[bytes]) -> Floats:
    try:
        lengths = np.fromiter(map(float, words), float, len(words))
    except ValueError as error:
        shown = str(error).partition(": b")[2][:40]
        raise InputError(f"The branch length {shown} is not a number.", MEND) from None
    if np.isinf(lengths).any():
        raise InputError("A branch of the tree is infinitely long.", MEND)
    return lengths


@dataclass(frozen=True)
class _Nodes:
    """The nodes of all the trees, in postorder."""

    tree: Ints
    parents: Ints
    lengths: Floats
    children: Ints  # This counts them.
    has_label: NDArray[np.bool_]
    labels: list[bytes]

    def labels_of(self, chosen: NDArray[np.bool_]) -> Iterable[bytes]:
        return compress(self.labels, chosen[self.has_label].tobytes())


def _nodes(texts: Sequence[str]) -> _Nodes:
    data = _plain_bytes(texts)
    tokens = _tokens(data)
    places = np.flatnonzero(tokens <= _END)
    marks = tokens[places]
    ends = np.flatnonzero(marks != _OPEN)
    depths = _DEPTH_CHANGE[marks].cumsum(dtype=np.int32)[ends - 1]
    places, marks = places[ends], marks[ends]
    is_root = marks == _END
    if not np.array_equal(is_root, depths == 0) or depths.min() < 0 or is_root.sum() != len(texts):
        refuse_decimal_commas(data.decode())
        raise InputError("The brackets of the tree do not match.", MEND)

    # Among the nodes of one depth, siblings are neighbours, and the last of them comes before their parent.
    order = np.argsort(depths.astype(np.min_scalar_type(depths.max())), kind="stable")[len(texts) :]
    last_siblings = np.flatnonzero(marks[order] == _CLOSE)
    families, above = np.diff(last_siblings, prepend=-1), order[last_siblings] + 1
    parents, children = np.full(len(marks), -1), np.zeros(len(marks), np.intp)
    parents[order] = np.repeat(above, families)
    children[above] = families

    words = data.translate(_MARKS_AS_BLANKS).split()
    is_length = tokens[np.flatnonzero(tokens >= _LABEL)] == _LENGTH
    has_length = tokens[places - 1] == _LENGTH
    if not has_length[~is_root].all():
        refuse_decimal_commas(data.decode())
    lengths = np.full(len(marks), math.nan)
    lengths[has_length] = _lengths(list(compress(words, is_length.tobytes())))
    has_label = tokens[places - 1 - 2 * has_length] == _LABEL
    labels = list(compress(words, (~is_length).tobytes()))
    return _Nodes(is_root.cumsum() - is_root, parents, lengths, children, has_label, labels)


def labels_in(text: str) -> tuple[list[str], list[str]]:
    """The labels of one tree's tips, and of its nodes with one child, which may be sampled ancestors."""
    nodes = _nodes([text])
    tips, others = (list(map(_name, nodes.labels_of(nodes.children == count))) for count in (0, 1))
    return tips, others


class TipNumbers(dict[bytes, int]):
    """The tip that each label stands for, or -1. `name_of` gives a label's taxon."""

    def __init__(self, taxa: Sequence[str], name_of: Callable[[str], str]) -> None:
        self.taxa = taxa
        self.name_of = name_of
        self._numbers = numbers_by_name(taxa)

    def __missing__(self, label: bytes) -> int:
        name = self.name_of(_name(label))
        self[label] = self._numbers.get(name, self._numbers.get(name.replace("_", " "), -1))
        return self[label]

    def of(self, labels: Iterable[bytes]) -> Ints:
        return np.fromiter(map(self.__getitem__, labels), np.intp)


_SAME_TAXA = "Every tree of every run must have the same taxa."


def _check_taxa(uses: Ints, taxa: Sequence[str]) -> None:
    for place in np.flatnonzero(uses != 1)[:1]:
        name = taxa[place % len(taxa)]
        cause = f"The tree has '{name}' twice." if uses[place] else f"The tree lacks '{name}'."
        raise InputError(cause, _SAME_TAXA)


def parse_trees(texts: Sequence[str], numbers: TipNumbers) -> tuple[Ints, Floats]:
    """Rows of 2n - 1 nodes: the tips, the inner nodes in postorder, and spare nodes with no parent.

    A sampled ancestor, written as a node with a name and one child, becomes a tip on a branch of no length.
    Other nodes with one child are dropped. An error has no place: parse the trees one by one to find it.
    """
    nodes, count = _nodes(texts), len(numbers.taxa)
    is_tip, is_single = nodes.children == 0, nodes.children == 1
    tips = numbers.of(nodes.labels_of(is_tip))
    if tips.min() < 0:
        name = numbers.name_of(_name(next(compress(nodes.labels_of(is_tip), tips < 0))))
        raise InputError(f"The tree has the unknown taxon '{name}'.", suggest(name, numbers.taxa, _SAME_TAXA))
    uses = np.bincount(nodes.tree[is_tip] * count + tips, minlength=len(texts) * count)

    ancestors = np.flatnonzero(is_single & nodes.has_label)
    fossils = numbers.of(nodes.labels_of(is_single) if ancestors.size else ())
    is_taxon = (fossils >= 0) & (uses[nodes.tree[ancestors] * count + fossils] == 0)
    ancestors, fossils = ancestors[is_taxon], fossils[is_taxon]
    np.add.at(uses, nodes.tree[ancestors] * count + fossils, 1)
    _check_taxa(uses, numbers.taxa)
    is_single[ancestors] = False

    parents, lengths = nodes.parents, nodes.lengths
    while is_single.any() and (passing := np.flatnonzero(is_single[parents] & (parents >= 0))).size:
        lengths[passing] += lengths[parents[passing]]
        parents[passing] = parents[parents[passing]]
    inner = np.flatnonzero(~is_tip & ~is_single)
    columns = np.empty(len(parents), np.intp)
    columns[is_tip] = tips
    firsts = np.searchsorted(nodes.tree[inner], np.arange(len(texts)))
    columns[inner] = count + np.arange(len(inner)) - firsts[nodes.tree[inner]]

    shape = len(texts), 2 * count - 1
    parent_rows, length_rows = np.full(shape, -1, np.int32), np.zeros(shape)
    branches = np.flatnonzero(~is_single & (parents >= 0))
    cells = (nodes.tree * shape[1] + columns)[branches]
    parent_rows.reshape(-1)[cells] = columns[parents[branches]]
    length_rows.reshape(-1)[cells] = lengths[branches]
    parent_rows[nodes.tree[ancestors], fossils] = columns[ancestors]
    return parent_rows, length_rows


def forks_at_root(parents: Ints) -> NDArray[np.bool_]:
    """Whether the root of each row from `parse_trees` has just two children."""
    return (parents == parents.max(1, keepdims=True)).sum(1) == 2


def unroot(parents: Ints, lengths: NDArray[np.floating[Any]]) -> None:
    """Join the two branches at each such root, in place. The last column is then spare in every row."""
    rows = np.flatnonzero(forks_at_root(parents))
    roots = parents[rows].max(1, initial=0)
    # In postorder the last inner node before the root is its child, and takes its place.
    siblings, heirs = (parents[rows] == roots[:, None]).argmax(1), roots - 1
    parents[rows, siblings], parents[rows, heirs] = heirs, -1
    lengths[rows, siblings] += lengths[rows, heirs]
    lengths[rows, heirs] = 0
