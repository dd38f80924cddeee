"""Many trees at once as Newick, with numbers for tips and the outgroup last, as MrBayes has them."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.posterior.export.mrbayes.numerals import joined, scientific

# The walks around trees with so many nodes in all stay in the cache.
_NODES_AT_ONCE = 60_000


def _walks(parents: Ints, outgroup: int) -> tuple[Ints, Ints, NDArray[np.bool_]]:
    """A walk around each tree, from the outgroup and back, which passes every branch twice.

    For each tree and step: the node that owns the branch, the node reached, and whether it is the way back.
    All trees are walked together, and it does not matter from which node each hangs.
    """
    trees, nodes = parents.shape
    rows = np.arange(trees)[:, None]
    owners = np.arange(nodes - 1) + (np.arange(nodes - 1) >= parents.argmin(axis=1)[:, None])
    # Arcs 2b and 2b + 1 run along branch b in its two directions. They are numbered across all trees.
    tails = np.stack([owners, parents.take(owners + nodes * rows)], axis=-1).reshape(trees, -1)
    arcs = tails.shape[1]
    order = (np.argsort(tails.astype(np.min_scalar_type(nodes)), kind="stable") + arcs * rows).ravel()
    starts = np.flatnonzero(np.diff((tails + nodes * rows).ravel()[order], prepend=-1))
    around = np.roll(order, -1)  # This is the next arc out of the same node, in a circle.
    around[np.roll(starts - 1, -1)] = order[starts]
    following = np.empty_like(order)
    following[order ^ 1] = around

    walk = np.empty((arcs, trees), np.intp)
    walk[0] = np.flatnonzero(tails == outgroup)
    for step in range(1, arcs):
        walk[step] = following[walk[step - 1]]
    walk = np.ascontiguousarray(walk.T)
    when, reverse = np.empty_like(order), walk ^ 1
    when[walk] = np.arange(arcs)
    return owners.take(walk >> 1), tails.take(reverse), when[reverse] < np.arange(arcs)


def tree_texts(
    parents: Ints, lengths: Floats | None, tips: int, outgroup: int, notes: Mapping[str, Floats] | None = None
) -> Iterator[str]:
    """The text of each row of `parents`, without the semicolon. `notes` become comments after the lengths."""
    nodes, colon = parents.shape[1], "" if lengths is None else ":"
    openings = [str(node + 1) if node < tips else "(" for node in range(nodes)]
    # What a step writes depends on whether it, and the step before it, lead back towards the outgroup.
    words = np.array([*openings, *("," + text for text in openings), colon, ")" + colon], "S")
    words = np.append(words, f",{outgroup + 1}{colon}".encode())
    step = max(_NODES_AT_ONCE // nodes, 1)
    for start in range(0, len(parents), step):
        owners, reached, is_back = _walks(np.asarray(parents[start : start + step]), outgroup)
        was_back = np.roll(is_back, 1, axis=1).astype(np.intp)
        choices = np.where(is_back, 2 * nodes + was_back, reached + nodes * was_back)
        choices[:, 0], choices[:, -1] = reached[:, 0], -1
        fields = np.zeros(choices.shape, "S1")
        if lengths is not None:
            back = np.flatnonzero(is_back)
            places = owners.take(back) + nodes * np.arange(len(owners)).repeat(nodes - 1)
            texts = scientific(np.asarray(lengths[start : start + step]).take(places))
            for label, figures in (notes or {}).items():
                figure = scientific(figures[start : start + step].take(places))
                texts = np.char.add(np.char.add(texts, f"[{label} ".encode()), np.char.add(figure, b"]"))
            fields = np.zeros(choices.shape, texts.dtype)
            fields.reshape(-1)[back] = texts
        yield from (text + ")" for text in joined(words.take(choices), fields))


def rooted_texts(
    parents: Ints, lengths: Floats | None, tips: int, notes: Mapping[str, Floats] | None = None
) -> Iterator[str]:
    """Each is written as if an outgroup hung from its root, which comes last and is cut off."""

    def widened(figures: Floats) -> Floats:
        return np.insert(figures, tips, 0.0, axis=1)

    above = np.insert(np.where(parents < 0, -1, parents + 1), tips, parents.argmin(axis=1) + 1, axis=1)
    own = {label: widened(figures) for label, figures in (notes or {}).items()}
    texts = tree_texts(above, None if lengths is None else widened(lengths), tips + 1, tips, own)
    ending = f",{tips + 1}" + ("" if lengths is None else ":")
    return (text.rpartition(ending)[0] + ")" for text in texts)
