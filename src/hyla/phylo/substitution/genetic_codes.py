"""The genetic codes, by MrBayes's names.

Each has the amino acid, or '*' for a stop, of every codon in `CODONS`. They are NCBI's translation tables,
as the comments say. NCBI has no table for all metazoan mitochondria: `metmt` is MrBayes's second name
for the invertebrate code, so unlike `vertmt` it reads AGA and AGG as serine.
"""

from collections.abc import Mapping
from itertools import product

CODONS = tuple(map("".join, product("ACGT", repeat=3)))

_UNIVERSAL = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"


def _code(**changes: str) -> str:
    return "".join(changes.get(codon, usual) for codon, usual in zip(CODONS, _UNIVERSAL, strict=True))


CODES: Mapping[str, str] = {
    "universal": _code(),  # This is table 1.
    "vertmt": _code(AGA="*", AGG="*", ATA="M", TGA="W"),  # This is table 2.
    "invermt": _code(AGA="S", AGG="S", ATA="M", TGA="W"),  # This is table 5.
    "mycoplasma": _code(TGA="W"),  # This is table 4.
    "yeast": _code(ATA="M", CTA="T", CTC="T", CTG="T", CTT="T", TGA="W"),  # This is table 3.
    "ciliate": _code(TAA="Q", TAG="Q"),  # This is table 6.
    "echinoderm": _code(AAA="N", AGA="S", AGG="S", TGA="W"),  # This is table 9.
    "euplotid": _code(TGA="C"),  # This is table 10.
    "metmt": _code(AGA="S", AGG="S", ATA="M", TGA="W"),  # This is table 5.
}
