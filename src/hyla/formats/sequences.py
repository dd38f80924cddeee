"""An alignment: the set of states that each cell allows, and the type of data at each site."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints

NUCLEOTIDES = "ACGT"

# The symbol of each state, in the order of a cell's bits. RNA counts as "dna".
STATES = {
    "dna": NUCLEOTIDES,
    "protein": "ARNDCQEGHILKMFPSTWYV",
    "restriction": "01",
    "standard": "0123456789ABCDEFGHIJKLMN",
}

# A standard column has no fixed number of states, so an unknown cell must differ from any list of them.
UNKNOWN = 0xFFFFFFFF

IUPAC = {"R": "AG", "Y": "CT", "M": "AC", "K": "GT", "S": "CG", "W": "AT"}
IUPAC |= {"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"}


def unknown_cell(kind: str) -> int:
    """The cell of a gap or of missing data."""
    return UNKNOWN if kind == "standard" else (1 << len(STATES[kind])) - 1


@dataclass(frozen=True, eq=False)
class Alignment:
    """`cells[taxon, site]` has a bit set for each of `STATES[kinds[site]]` that the cell allows.

    `divisions` numbers, from 0, the part of the matrix that each site was declared in. These parts are
    MrBayes's default partition: `mixed(rna:1-9,dna:10-20)` has two, though both are of one kind.
    """

    taxa: tuple[str, ...]
    cells: NDArray[np.uint32]
    kinds: NDArray[np.str_]
    divisions: Ints

    @property
    def sites(self) -> int:
        return self.cells.shape[1]

    def sequence(self, taxon: int) -> str:
        """A taxon's cells as NEXUS text. An unknown cell is N in DNA, and '?' in other data."""
        return "".join(map(_written, self.kinds.tolist(), self.cells[taxon].tolist()))


@cache
def _written(kind: str, cell: int) -> str:
    states = "".join(symbol for bit, symbol in enumerate(STATES[kind]) if cell >> bit & 1)
    if len(states) == 1:
        return states
    if kind == "dna":
        return next(code for code, bases in IUPAC.items() if bases == states)
    return "?" if cell == unknown_cell(kind) else f"{{{states}}}"
