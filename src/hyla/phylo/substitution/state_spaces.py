"""The states of doublets, codons and amino acids, and which changes among them take one substitution."""

from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from hyla.formats.sequences import STATES
from hyla.phylo.substitution.genetic_codes import CODES, CODONS
from hyla.phylo.substitution.model import PAIRS, Kind

THREE_LETTERS = "Ala Arg Asn Asp Cys Gln Glu Gly His Ile Leu Lys Met Phe Pro Ser Thr Trp Tyr Val"

# Branch lengths count substitutions for each nucleotide, so a state of several changes that much faster.
NUCLEOTIDES_IN = {"doublet": 2, "codon": 3}


class Change(NamedTuple):
    pair: int | None  # This is the nucleotides' place in PAIRS, or None if more than one position differs.
    is_nonsynonymous: bool


@cache
def states_of(kind: Kind, code: str) -> tuple[str, ...]:
    if kind == "codon":
        return tuple(codon for codon, meaning in zip(CODONS, CODES[code], strict=True) if meaning != "*")
    return tuple(map("".join, product(STATES["dna"], repeat=2)) if kind == "doublet" else STATES[kind])


@cache
def changes_of(kind: Kind, code: str) -> tuple[Change, ...]:
    """The change between each pair of states i < j that are made of nucleotides, with j fastest."""
    meanings = dict(zip(CODONS, CODES[code], strict=True))
    found = []
    for first, second in combinations(states_of(kind, code), 2):
        differences = [(min(a, b), max(a, b)) for a, b in zip(first, second, strict=True) if a != b]
        pair = PAIRS.index(differences[0]) if len(differences) == 1 else None
        found.append(Change(pair, meanings.get(first) != meanings.get(second)))
    return tuple(found)
