"""A small invented matrix of every data type, and a MrBayes block for each kind of model."""

MATRIX = """#NEXUS
begin data;
dimensions ntax=6 nchar=66;
format datatype=mixed(dna:1-30,protein:31-42,standard:43-56,restriction:57-66) gap=- missing=?;
matrix
a ATGGCTTTACCGAAAGATTGCCATGGAACC MKVLAWHEDGPS 00001120130{01}20 1101001110
b ATGGCCTTACCAAAAGACTGCCATGGTACC MKILAWHEDGPT 000111201?0110 1101011010
c ATGGCCCTACCAAAGGACTGTCAYGGTTCC MRILSWQEEGPT 01011221140011 1001111000
d ATAGCGCTGCCA---GAGTGTCACGGTTCA LRILSFQD-GAT 01102211240001 1010110?01
e ATAGTGCTGTCAAAGGAGTTTCACGCTNCA LRVMSFQDEXAS 0110201(01)210000 1010100101
f ATTGTGCTTTCAAACGAGTTTCAAGCGTCA LRVMTFNDEGAS 01102001220000 1110000101
;
end;
begin mrbayes;
charset dna = 1-30; charset protein = 31-42; charset traits = 43-56; charset bands = 57-66;
partition fine = 5: 1-18, 19-30, protein, traits, bands;
pairs 19:30, 20:29, 21:28, 22:27, 23:26, 24:25;
set partition=fine;
end;
"""

UNLINKED = "unlink statefreq=(all) revmat=(all) shape=(all) pinvar=(all) tratio=(all);"
# In MrBayes 3.2.7a, setting one subset's coding clears that of the others; and after codons or doublets, any
# coding but `all` gives morphological sites the wrong numbers of states.
_ALL = "lset applyto=(4,5) coding=all;"
_RATES = "prset applyto=(all) ratepr=variable;"
_CODON = f"{_ALL} lset applyto=(1) nucmodel=codon"

BLOCKS = {
    "defaults": "",
    "linked": f"lset applyto=(1,2) nst=2 rates=invgamma; lset applyto=(3,4,5) rates=gamma; {_RATES}",
    "unlinked": f"lset applyto=(1,2) nst=6 rates=invgamma; {UNLINKED} prset applyto=(1,2,3) ratepr=var;",
    "mixed rates": "lset applyto=(1,2) nst=mixed rates=lnorm;",
    "empirical": "prset applyto=(1,2) statefreqpr=fixed(empirical);",
    "doublet": f"{_ALL} lset applyto=(2) nucmodel=doublet nst=6 rates=gamma; {_RATES}",
    "codon": f"{_CODON} nst=2; {_RATES}",
    "empirical codons": f"{_CODON}; prset applyto=(1) statefreqpr=fixed(empirical);",
    "mitochondrial codon": f"{_CODON} nst=6 code=vertmt;",
    "ny98": f"{_CODON} nst=2 omegavar=ny98;",
    "m3": f"{_CODON} omegavar=m3;",
    "translated": f"{_ALL} lset applyto=(1) nucmodel=protein; prset applyto=(1) aamodelpr=fixed(wag);",
    "mixed matrices": "lset applyto=(3) rates=invgamma; prset applyto=(3) aamodelpr=mixed;",
    "protein gtr": "prset applyto=(3) aamodelpr=fixed(gtr);",
    "equalin": "prset applyto=(3) aamodelpr=fixed(equalin);",
    "ordered": f"{_ALL} ctype ordered: 47-52; lset applyto=(4) rates=gamma;",
    "deleted": "delete d e; lset applyto=(4,5) coding=all;",
    "informative": "ctype ordered: 49; lset applyto=(4,5) coding=informative;",
    "asymmetric": "lset applyto=(4) nbetacat=4; prset applyto=(4) symdirihyperpr=exp(0.2);",
    **{
        f"restriction {coding}": f"{_ALL} lset applyto=(5) coding={coding} rates=gamma;"
        for coding in ("all", "variable", "nopresencesites", "nosingletonabsence", "informative")
    },
    "reports": f"""{_CODON} omegavar=ny98; lset applyto=(2,3,4) rates=gamma;
        constraint bc = b c; prset applyto=(all) topologypr=constraints(bc);
        report applyto=(1) possel=yes siteomega=yes; report applyto=(2,3) siterates=yes;
        report applyto=(2,4) ancstates=yes;""",
}


def nexus(block: str, matrix: str = MATRIX) -> str:
    return f"{matrix}\nbegin mrbayes;\n{block}\nend;\n"
