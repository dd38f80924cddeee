from itertools import product

from hyla.phylo.substitution.genetic_codes import CODES, CODONS

# NCBI's translation tables 1 to 6, 9 and 10, whose codons run TTT, TTC, TTA, TTG, TCT, ...
NCBI = {
    "universal": "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
    "vertmt": "FFLLSSSSYY**CCWWLLLLPPPPHHQQRRRRIIMMTTTTNNKKSS**VVVVAAAADDEEGGGG",
    "yeast": "FFLLSSSSYY**CCWWTTTTPPPPHHQQRRRRIIMMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
    "mycoplasma": "FFLLSSSSYY**CCWWLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
    "invermt": "FFLLSSSSYY**CCWWLLLLPPPPHHQQRRRRIIMMTTTTNNKKSSSSVVVVAAAADDEEGGGG",
    "ciliate": "FFLLSSSSYYQQCC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
    "echinoderm": "FFLLSSSSYY**CCWWLLLLPPPPHHQQRRRRIIIMTTTTNNNKSSSSVVVVAAAADDEEGGGG",
    "euplotid": "FFLLSSSSYY**CCCWLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
}


def test_the_codes_are_ncbis_with_codons_in_alphabetical_order():
    theirs = list(map("".join, product("TCAG", repeat=3)))
    tables = NCBI | {"metmt": NCBI["invermt"]}
    assert list(CODONS) == sorted(theirs)
    for name in {*CODES, *tables}:
        assert CODES[name] == "".join(tables[name][theirs.index(codon)] for codon in CODONS), name
