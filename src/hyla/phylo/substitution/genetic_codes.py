"""The genetic codes, by MrBayes's names.

Each has the amino acid, or '*' for a stop, of every codon in `CODONS`. They are NCBI's translation tables,
whose numbers follow them. NCBI has no table for all metazoan mitochondria: `metmt` is MrBayes's second name
for the invertebrate code, so unlike `vertmt` it reads AGA and AGG as serine.
"""

from collections.abc import Mapping
from itertools import product

CODONS = tuple(map("".join, product("ACGT", repeat=3)))

_UNIVERSAL = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"


def _code(**changes: str) -> str:
    return "".join(changes.get(codon, usual) for codon, usual in zip(CODONS, _UNIVERSAL, strict=True))


CODES: Mapping[str, str] = {
    "universal": _code(),  # 1
    "vertmt": _code(AGA="*", AGG="*", ATA="M", TGA="W"),  # 2
    "invermt": _code(AGA="S", AGG="S", ATA="M", TGA="W"),  # 5
    "mycoplasma": _code(TGA="W"),  # 4
    "yeast": _code(ATA="M", CTA="T", CTC="T", CTG="T", CTT="T", TGA="W"),  # 3
    "ciliate": _code(TAA="Q", TAG="Q"),  # 6
    "echinoderm": _code(AAA="N", AGA="S", AGG="S", TGA="W"),  # 9
    "euplotid": _code(TGA="C"),  # 10
    "metmt": _code(AGA="S", AGG="S", ATA="M", TGA="W"),  # 5
}
