"""Models of protein. The text files hold the fixed matrices by MrBayes's names, and credit each."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.description import Reference
from hyla.phylo.parameters.priors import Dirichlet, Fixed, Matrices
from hyla.phylo.substitution.model import SubstitutionModel

_PAIRS = 190


class Matrix(NamedTuple):
    """Amino acids are in the order ARNDCQEGHILKMFPSTWYV."""

    exchangeabilities: Floats  # Their scale is free, and some are 0. In the pairs i < j, j changes fastest.
    frequencies: Floats


def _matrix(numbers: Floats) -> Matrix:
    numbers[_PAIRS:] /= numbers[_PAIRS:].sum()  # The published frequencies are rounded.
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
# Under these few names IQ-TREE has other numbers.
IQTREE_MATRICES: Mapping[str, Matrix] = {
    name: _of_iqtree(name, numbers) for name, numbers in _published("amino_acids_iqtree.txt")
}

# `aamodelpr=mixed` averages over these, numbered as in the `aamodel` column. MrBayes 3.2.7a leaves LG out.
MIXED = ("poisson", "jones", "dayhoff", "mtrev", "mtmam", "wag", "rtrev", "cprev", "vt", "blosum")

RATES_PRIOR = Dirichlet((1.0,) * _PAIRS)  # This is MrBayes's default.
POISSON = SubstitutionModel(Fixed((1 / 20,) * 20), kind="protein")

_LE = Reference(
    "Le and Gascuel 2008",
    "Le SQ, Gascuel O (2008). An improved general amino acid replacement matrix. Molecular Biology and "
    "Evolution 25:1307-1320.",
)
_REFERENCES = {"lg": _LE}


def with_matrices(matrices: Matrices) -> SubstitutionModel:
    return SubstitutionModel(None, kind="protein", matrices=matrices)


# These are the matrices' names in IQ-TREE's notation.
NAMES = {name.upper(): name for name in MATRICES if name != "poisson"}
NAMES |= {"JTT": "jones", "BLOSUM62": "blosum", "MTREV24": "mtrev"}
_GENERAL = SubstitutionModel(Dirichlet((1.0,) * 20), rates=RATES_PRIOR, kind="protein")
MODELS = {
    **{
        name: with_matrices(Matrices((own,), of_iqtree=own in IQTREE_MATRICES)) for name, own in NAMES.items()
    },
    **{f"{name.upper()}_MRBAYES": with_matrices(Matrices((name,))) for name in IQTREE_MATRICES},
    "POISSON": POISSON,
    **dict.fromkeys(["GTR20", "PROTGTR"], _GENERAL),
}


def name_of(model: SubstitutionModel) -> str:
    if not model.matrices:
        return "GTR20" if model.rates else "Poisson" if model.has_equal_frequencies else "Poisson+F"
    first, *others = model.matrices.names
    return ("mixed" if others else first.upper()) + ("+F" if model.frequencies else "")


def references(models: Sequence[SubstitutionModel]) -> list[Reference]:
    used = [each.matrices.names for each in models if each.matrices]
    return [reference for name, reference in _REFERENCES.items() if (name,) in used]
