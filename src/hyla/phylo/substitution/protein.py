"""The fixed matrices of amino-acid replacement, by MrBayes's names. The text files credit each."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats

_PAIRS = 190


class Matrix(NamedTuple):
    """Amino acids are in the order ARNDCQEGHILKMFPSTWYV."""

    exchangeabilities: Floats  # on any scale, of the pairs i < j with j fastest; some are 0
    frequencies: Floats


def _matrix(numbers: Floats) -> Matrix:
    numbers[_PAIRS:] /= numbers[_PAIRS:].sum()  # the published frequencies are rounded
    numbers.flags.writeable = False
    return Matrix(numbers[:_PAIRS], numbers[_PAIRS:])


def _published(file: str) -> Iterator[tuple[str, Floats]]:
    text = (files("hyla.phylo.substitution") / file).read_text(encoding="utf-8")
    for paragraph in text.split("\n\n")[1:]:
        _credit, name, numbers = paragraph.split("\n", 2)
        yield name, np.array(numbers.split(), np.float64)


def _of_iqtree(name: str, numbers: Floats) -> Matrix:
    has_exchangeabilities = len(numbers) > _PAIRS
    return _matrix(numbers if has_exchangeabilities else np.append(MATRICES[name].exchangeabilities, numbers))


MATRICES: Mapping[str, Matrix] = {
    "poisson": _matrix(np.ones(_PAIRS + 20)),
    **{name: _matrix(numbers) for name, numbers in _published("amino_acids.txt")},
}
# The few of those names under which IQ-TREE has other numbers.
IQTREE_MATRICES: Mapping[str, Matrix] = {
    name: _of_iqtree(name, numbers) for name, numbers in _published("amino_acids_iqtree.txt")
}

# What `aamodelpr=mixed` averages over, as numbered in the `aamodel` column. MrBayes 3.2.7a leaves LG out.
MIXED = ("poisson", "jones", "dayhoff", "mtrev", "mtmam", "wag", "rtrev", "cprev", "vt", "blosum")
