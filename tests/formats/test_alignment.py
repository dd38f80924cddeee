from collections import Counter

import dendropy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyla.core.errors import InputError
from hyla.formats.alignment import alignment_of, is_nexus, parse_alignment
from hyla.formats.nexus import parse_blocks
from hyla.formats.nexus_matrix import read_matrix, write_matrix
from hyla.formats.sequences import STATES, UNKNOWN, Alignment, unknown_cell
from hyla.formats.text import read_text

CLEAN = {"Hyla": "ACGTACGTACRN", "Rana": "ACGTTCGTACGT", "Bufo": "ACGTACGAACGN"}


def sequences(text):
    alignment = parse_alignment(text, "frogs")
    return {taxon: alignment.sequence(number) for number, taxon in enumerate(alignment.taxa)}


def nexus(matrix, format="datatype=dna", dimensions="ntax=3 nchar=12"):
    """The matrix starts on line 6."""
    return f"#NEXUS\nbegin data;\ndimensions {dimensions};\nformat {format};\nmatrix\n{matrix}\n;\nend;\n"


MATRIX = "Hyla ACGTACGTACR-\nRana ACGTTCGTACGT\nBufo ACGTACGAACG?"
SPELLINGS = {
    "fasta": ">Hyla\nACGTACGTACR-\n>Rana\nACGTTCGTACGT\n>Bufo\nACGTACGAACG?",
    "fasta, untidy": "\n; note\n> Hyla arborea COI\nacguac guacr~\n\n"
    ">Rana sp.\nACGTTC\nGTACGT  \n>Bufo\tx\nACGTACGAACGX\n",
    "phylip, relaxed": f"3 12\n{MATRIX}\n",
    "phylip, wrapped": " 3 12 S\nHyla\nACGTAC\nGTACR-\nRana ACGTTC\nGTACGT\nBufo\nACGTACGAACG?\n\n",
    "phylip, interleaved": "\n3\t12\nHyla ACG TAC\nRana ACG TTC\nBufo ACG TAC\n\n GTACR-\n GTACGT\n GAACG?\n",
    "phylip, names repeated": "3 12\nHyla ACGTAC\nRana ACGTTC\nBufo ACGTAC\n"
    "Hyla GTACR-\nRana GTACGT\nBufo GAACG?",
    "nexus": nexus(MATRIX),
    "nexus, one line": nexus(MATRIX).replace("\n", " "),
    "nexus, no header or last semicolon": nexus(MATRIX).removeprefix("#NEXUS").removesuffix(";\n"),
    "nexus, wrapped": nexus("Hyla\nACGTAC\nGTACR-\nRana ACG TTC\nGTACGT\n'Bufo' ACGTACGAACG?"),
    "nexus, comments": nexus(
        "[a [nested; it's] one]\nHyla ACGT[4]ACGTACR- [12]\nRana ACGTTCGTACGT\nBufo ACGTACGAACG?"
    ),
    "nexus, lists of states": nexus(
        "Hyla ACGTACGTAC{A G}(ACGT)\nRana ACGTTCGTACG{T}\nBufo ACGTACGAACG(A,C,G,T)"
    ),
    "nexus, interleaved with its own symbols": nexus(
        "Hyla ACGTAC\nRana ....T.\nBufo ......\n\nHyla GTACR*\nBufo .A..Gz\nRana ....GT",
        'DataType = RNA Interleave MISSING=Z gap= * matchchar=. symbols="A C G U"',
    ),
    "nexus, bare CR": nexus(MATRIX).replace("\n", "\r"),
    "nexus, no datatype": nexus(MATRIX, "gap=-missing=?, labels=left"),
    "nexus, abbreviated": f"#NEXUS\nbegin data; dim nt=3 nchars = 12; form data=nuc inter=n; mat\n{MATRIX};end;",
    "nexus, equate": nexus(
        MATRIX.replace("R-", "j-").replace("TTC", "TEC"), 'datatype=dna equate="J = {A G}\nE=T"'
    ),
    "nexus, names in another case": nexus(
        "Hyla ACGTAC\nRana ACGTTC\nBufo ACGTAC\nHYLA GTACR-\nrana GTACGT\nBufo GAACG?", "interleave"
    ),
    "nexus, taxa block": "#nexus\nbegin taxa; title t; dimensions ntax=3; taxlabels Hyla Rana bufo; end;\n"
    "begin characters; dimensions nchar=12; format datatype=dna; matrix\n"
    "Bufo ACGTACGAACG?\nHyla ACGTACGTACR-\nRana ACGTTCGTACGT; endblock;\nbegin paup; hsearch; end;",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_alignment(text):
    assert list(sequences(text).items()) == list(CLEAN.items())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_portuguese_names_from_any_editor(tmp_path, encoding, newline):
    path = tmp_path / "rãs.fasta"
    path.write_bytes(
        ">São_João\nACGT\n>Maranhão\nACGA\n>Paraná\nACTT\n".replace("\n", newline).encode(encoding)
    )
    assert list(sequences(read_text(path))) == ["São_João", "Maranhão", "Paraná"]


def test_names_with_blanks():
    assert list(sequences(">Hyla arborea\nAC\n>Hyla  molleri\nAC\n")) == ["Hyla arborea", "Hyla molleri"]
    assert sequences("2 4\nH. arboreaACGT\nH. molleriAC GA\n") == {"H. arborea": "ACGT", "H. molleri": "ACGA"}
    text = nexus("'d''Orbigny; [1]' AC\n5'UTR AG\n\"a b\" AT", dimensions="ntax=3 nchar=2")
    assert list(sequences(text)) == ["d'Orbigny; [1]", "5'UTR", "a b"]


def test_ambiguity_codes():
    assert alignment_of({"a": "ACGTRYMKSWBDHVN"}).cells.tolist() == [
        [1, 2, 4, 8, 5, 10, 3, 12, 6, 9, 14, 13, 11, 7, 15]
    ]


def one_row(row, format):
    return parse_alignment(nexus(f"a {row}", format, f"ntax=1 nchar={len(row.split())}"))


@pytest.mark.parametrize(
    ("format", "row", "cells"),
    [
        ("datatype=protein", "A r V B Z J {AR}", [1, 2, 1 << 19, 12, 96, 1536, 3]),
        ("datatype=protein missing=N", "X * U O - ? N", [2**20 - 1] * 6 + [4]),
        ("datatype=restriction", "0 1 a B ? -", [1, 2, 1, 2, 3, 3]),
        (
            "datatype=standard",
            "0 9 a {01} (0,2) (1&2) {0~2} ? -",
            [1, 512, 1024, 3, 5, 6, 7, UNKNOWN, UNKNOWN],
        ),
        ("gap=*", "0 1 *", [1, 2, UNKNOWN]),
        ('symbols="2 1"', "1 2 5", [2, 4, 32]),
        ('symbols="xyz"', "x Z {xy}", [1, 4, 3]),
        ('symbols="0 1 a A" respectcase', "1 a A", [2, 4, 8]),
        ('symbols="01ACGT"', "0 2", [1, 4]),
        ('symbols="0~9 A~H\nJ~Z"', "H J", [1 << 17, 1 << 18]),
        ('datatype=standard missing=N equate="A=(01) B={12}"', "n a B", [UNKNOWN, 3, 6]),
    ],
)
def test_what_symbols_stand_for(format, row, cells):
    assert one_row(row, format).cells.tolist() == [cells]


@pytest.mark.parametrize(
    "datatype",
    [
        "mixed(standard:1-2,rna:3-4,dna:5,protein:6,restriction:7)",
        "Mix ( Stand : 1 - 2 , RNA: 3 4,\nDNA:5-6\\2, prot:6, res:7-. )",
    ],
)
def test_mixed_data_keep_the_divisions_that_were_declared(datatype):
    alignment = one_row("{01} ? U R A A 1", f"datatype = {datatype} gap=-")
    assert alignment.cells.tolist() == [[3, UNKNOWN, 8, 5, 1, 1, 2]]
    assert alignment.kinds.tolist() == ["standard"] * 2 + ["dna"] * 3 + ["protein", "restriction"]
    assert alignment.divisions.tolist() == [0, 0, 1, 1, 2, 3, 4]


def test_names_that_could_be_sequences():
    text = nexus("CAT\nMKV\nLE\nRAT MKV LD APE\nMK{VI,\nL}LE", "datatype=protein", "ntax=3 nchar=5")
    assert sequences(text) == {"CAT": "MKVLE", "RAT": "MKVLD", "APE": "MK{ILV}LE"}
    assert sequences(nexus("1 01 2 10 3 11", "", "ntax=3 nchar=2")) == {"1": "01", "2": "10", "3": "11"}


@pytest.mark.parametrize(
    ("sequence", "given", "kind"),
    [
        ("ACGUNNNNNNNN", None, "dna"),
        ("RYRYRRY", None, "dna"),
        ("-" * 5000 + "MKVLEEFPQI", None, "protein"),
        ("MKVRDHSW", None, "protein"),
        ("01?{12}", None, "standard"),
        ("GATTACA", "protein", "protein"),
        ("0110", "restriction", "restriction"),
        ("0N", "standard", "standard"),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_the_type_is_told_from_the_content_unless_it_is_given(sequence, given, kind):
    alignment = alignment_of({"a": sequence}, given)
    assert set(alignment.kinds) == {kind}
    for text in (f">a\n{sequence}", f"1 {alignment.sites}\na {sequence}"):
        assert not is_nexus(text)
        assert set(parse_alignment(text, None, given).kinds) == {kind}


def test_mistakes_in_python():
    with pytest.raises(InputError, match="Did you mean 'protein'"):
        alignment_of({"a": "A"}, "proteins")
    with pytest.raises(InputError, match="'10' at site 2"):
        alignment_of({"a": [0, 10], "b": [10, 1]})
    with pytest.raises(InputError, match="declares dna data, but protein"):
        parse_alignment(nexus(MATRIX), kind="protein")


AMBIGUOUS_PHYLIP = "2 4{}\nA C\nC GT\nG AA\nTC\n"


def test_a_phylip_header_can_say_how_the_rows_are_laid_out():
    assert sequences(AMBIGUOUS_PHYLIP.format(" S")) == {"A": "CCGT", "G": "AATC"}
    assert sequences(AMBIGUOUS_PHYLIP.format(" I")) == {"A": "CGAA", "C": "GTTC"}


MESQUITE = """#NEXUS
BEGIN TAXA; TITLE 'Some frogs'; DIMENSIONS NTAX=2; TAXLABELS 'Hyla arborea' Rana; BLOCKID WM1; END;
BEGIN TAXA; TITLE Toads; DIMENSIONS NTAX=1; TAXLABELS Bufo; END;
BEGIN CHARACTERS; TITLE Bones; LINK TAXA = Some_frogs; DIMENSIONS NCHAR=2;
FORMAT DATATYPE = STANDARD RESPECTCASE GAP = - MISSING = ? SYMBOLS = "  0 1 2";
CHARSTATELABELS 1 'skull; roof' / flat 'domed (high)', 2 toes / four five;
MATRIX
Rana 0(0 2)
Hyla_arborea 1-
; IDS a b; END;
BEGIN CHARACTERS; TITLE Gene; LINK TAXA = 'Some frogs'; DIMENSIONS NCHAR=3; FORMAT DATATYPE = DNA;
MATRIX 'Hyla arborea' ACG Rana ACT; END;
"""


def test_characters_blocks_over_the_same_taxa_are_joined():
    assert list(sequences(MESQUITE).items()) == [("Hyla_arborea", "1?ACG"), ("Rana", "0{02}ACT")]
    assert parse_alignment(MESQUITE).divisions.tolist() == [0, 0, 1, 1, 1]


def test_an_error_names_the_file_of_its_command():
    blocks = parse_blocks("begin mrbayes; end;", "run") + parse_blocks(nexus(MATRIX[:-1]), "data")
    with pytest.raises(InputError, match="data, line 8"):
        read_matrix(blocks, "run")


@given(st.lists(st.sampled_from(list(STATES)), min_size=1, max_size=8), st.data())
def test_every_type_is_read_back_as_it_was_written(kinds, data):
    cells = [st.integers(1, 2 ** len(STATES[kind]) - 1) | st.just(unknown_cell(kind)) for kind in kinds]
    rows = [list(map(data.draw, cells)) for _ in "ab"]
    divisions = [list(dict.fromkeys(kinds)).index(kind) for kind in kinds]
    written = Alignment(("a", "b"), np.array(rows, np.uint32), np.array(kinds), np.array(divisions))
    read = parse_alignment(write_matrix(written))
    assert (read.cells.tolist(), read.kinds.tolist()) == (rows, kinds)
    assert read.divisions.tolist() == written.divisions.tolist()


names = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1, max_size=8)


@given(st.dictionaries(names, st.text("ACGTRN", min_size=5, max_size=5), min_size=1))
def test_what_is_written_is_read_back(rows):
    assert sequences(write_matrix(alignment_of(rows))) == rows


MISTAKES = [
    (">a\nACGT\n>b\nACG\n>c\nACGT\n", 3, "'b' has 3 sites, but that of 'a' has 4.*\n.*align them"),
    (">a\nACGT\n>b\nACGT\n>a\nACGT\n", 5, "'a' appears twice; it is first on line 1"),
    (">a\nACGTAC\n>b\nACG\nTJC\n", 5, "'b' has the unknown character 'J' at site 5"),
    (">a\nACGT\n>b\nAC.T\n", 4, "matchchar"),
    (">a\nACGT\n>\nACGT\n", 3, "no name"),
    (">a\n>b\n", 1, "empty"),
    ("My frogs\n>a\nACGT\n", 1, "text before the first '>'"),
    (">a\nMKVLEEFPQI\n>b\nMKVLE4FPQI\n", 4, "unknown character '4' at site 6.\nProtein"),
    ("2 4\na 0101\nb 01N2\n", 3, "'N' at site 3. That would be state 23"),
    (AMBIGUOUS_PHYLIP.format(""), 1, "both as sequential and as interleaved"),
    (nexus("Hyla MKVL\nRana MKV\nBufo MKVI", "datatype=protein", "ntax=3 nchar=4"), 7, "'Rana' has 3 sites"),
    (nexus("Hyla alba MKVL\nRana MKVL", "datatype=protein", "ntax=2 nchar=4"), 6, "'Hyla alba' has a blank"),
    (nexus("a 01{}\nb 011", "", "ntax=2 nchar=3"), 6, "list of states that is empty"),
    (nexus("a 012\nb 011", "datatype=restriction", "ntax=2 nchar=3"), 6, "with 0 and 1"),
    (nexus("a 0.\nb 01", "matchchar=.", "ntax=2 nchar=2"), 6, "copies the first sequence"),
    (nexus("a 0Z\nb 01", 'symbols="0~9A~Z"', "ntax=2 nchar=2"), 6, "first 24 symbols"),
    (nexus(MATRIX, "gap=. matchchar=."), 4, "both the matchchar"),
    (nexus(MATRIX, 'datatype=dna equate="E={01}"'), 4, "cannot have"),
    (nexus(MATRIX, 'equate="E=AG"'), 4, "'equate' cannot be read"),
    (nexus(MATRIX, 'datatype=mixed(dna:1-6,protein:7-12) equate="R={AG}"'), 4, "redefines 'R'"),
    (nexus(MATRIX, "datatype=mixed(dna:1-6,\ndna:7-13)"), 4, "7-13 .* passes the end .* nchar=12"),
    (nexus(MATRIX, "datatype=mixed(dna:1-6,dna:6-12)"), 4, "Site 6 is in two parts"),
    (nexus(MATRIX, "datatype=mixed(dna:1-6,dna:8-12)"), 4, "Site 7 is in no part"),
    (nexus(MATRIX, "datatype=mixed(dna:12-1)"), 4, "lower number first"),
    (nexus(MATRIX, "datatype=mixed(dna:1..x)"), 4, "cannot be read"),
    (nexus(MATRIX, "datatype=mixed"), 4, "which sites"),
    (nexus(MATRIX, "datatype=mixed(dna:1-6,continuous:7-12)"), 4, "continuous data"),
    (nexus(MATRIX, "datatype=protien"), 4, "Did you mean 'protein'"),
    (nexus(MATRIX, "interleave=maybe"), 4, "interleave=yes or"),
    (nexus(MATRIX).replace("format", "fromat"), 4, "Did you mean 'format'"),
    (MESQUITE + "begin mrbayes; end;", 12, "which one the MrBayes block is for"),
    (MESQUITE.replace("'Hyla arborea' Rana", "Hyla arborea Rana"), 2, "'taxlabels' has 3 names"),
    (
        MESQUITE.replace("'Some frogs'; DIMENSIONS NCHAR=3", "Toads; DIMENSIONS NCHAR=3").replace(
            "'Hyla arborea' ACG Rana", "Bufo"
        ),
        12,
        "same taxa",
    ),
    (f"3 12\n{MATRIX.replace('TTC', 'TC')}", 3, "'Rana' has 11 sites"),
    (f"3 12\n{MATRIX.replace('TTC', 'T5C')}", 3, "unknown character '5' at site 5"),
    (f"3 13\n{MATRIX}", 2, "have 12 sites, but the file declares 13"),
    (f"4 12\n{MATRIX}", 1, "declares 4 taxa, but has 3"),
    (f"2 12\n{MATRIX}", 1, "declares 2 taxa, but has 3"),
    ("3 12\nHyla ACGTAC\nRana ACGTTC\nBufo ACGTAC\n\nGTACR-\nGTACG\nGAACG?\n", 3, "'Rana' has 11 sites"),
    (nexus(MATRIX.replace("ACR", "AR")), 6, "'Hyla' has 11 sites, but that of 'Rana' has 12"),
    (nexus(MATRIX.replace("TTC", "TTTC")), 7, "'Rana' has 13 sites"),
    (nexus(MATRIX.replace("TTC", "TéC")), 7, "unknown character 'é' at site 5"),
    (nexus(MATRIX.replace("TTC", "T{AJ}C")), 7, "unknown character 'J' at site 5"),
    (nexus(MATRIX.replace("Bufo", "Rana")), 8, "'Rana' appears twice"),
    (nexus(MATRIX.replace("Bufo", "Rana"), "interleave"), 8, "'Rana' appears twice"),
    (nexus(MATRIX.replace("Bufo", "Hyla"), "interleave"), 8, "'Hyla' appears twice"),
    (nexus(MATRIX.replace("Hyla", "Hyla arborea")), 6, "'Hyla arborea' has a blank"),
    (nexus(MATRIX, dimensions="ntax=4 nchar=12"), 5, "ntax=4, but the matrix has 3"),
    (nexus(MATRIX, dimensions="ntax=3 nchar=20"), 6, "have 12 sites, but the file declares 20"),
    (nexus(MATRIX, dimensions="ntax=3 nchar=doze"), 3, "'nchar' cannot be read"),
    (nexus(MATRIX, dimensions="ntax=3"), 5, "no size"),
    (nexus(MATRIX, "datatype=continuous"), 4, "not support continuous"),
    (nexus(MATRIX, "transpose"), 4, "'transpose'"),
    (nexus(MATRIX, "mising=?"), 4, "Did you mean 'missing'"),
    (nexus("a AC\nb AC\nc AC\na GT\nb GT\nc GT", dimensions="ntax=3 nchar=4"), 5, "interleave=yes"),
    (nexus("Hyla AC\nRana AC\nHyla GT\nRanna GT", "interleave", "ntax=2 nchar=4"), 9, "Did you mean 'Rana'"),
    (nexus(MATRIX).replace("\n;\n", "\n"), 9, "not closed"),
    (nexus(MATRIX)[:-12], 5, "ends in the middle of 'matrix'"),
    (nexus("[" + MATRIX), 6, "comment is never closed"),
    (nexus(MATRIX) + nexus(MATRIX).removeprefix("#NEXUS"), 15, "second matrix"),
    ("My frogs\n" + nexus(MATRIX), 1, "outside any block"),
    ("#NEXUS\nbegin trees; end;", None, "no matrix"),
    ("taxon,sequence\na,ACGT\n", 1, "not an alignment"),
    (" \n", 1, "empty"),
]


@pytest.mark.parametrize(("text", "line", "message"), MISTAKES, ids=[message for *_, message in MISTAKES])
def test_a_mistake_is_named_with_its_line(text, line, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_alignment(text, "frogs")
    assert (caught.value.file, caught.value.line) == ("frogs", line)


@given(
    st.sampled_from([*SPELLINGS.values(), MESQUITE, nexus(MATRIX, "datatype=mixed(dna:1-6,protein:7-.)")]),
    st.data(),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(text, data):
    start = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:start]
        + data.draw(st.text(";=[]'(){}>\n 0", max_size=2))
        + text[start + data.draw(st.integers(0, 9)) :]
    )
    try:
        assert parse_alignment(damaged).cells.all()
    except InputError as error:
        assert error.remedy


@pytest.mark.parametrize(
    ("name", "schema", "options"),
    [
        ("data/primates_ambig.nex", "nexus", {"preserve_underscores": True}),
        ("data/finch.nex", "nexus", {"preserve_underscores": True}),
        ("wild/nexus/hibbett_fungi.nex", "nexus", {"preserve_underscores": True}),
        ("wild/nexus/mesquite_merged.nex", "nexus", {"preserve_underscores": True}),
        ("wild/nexus/vibrio_rscs.nex", "nexus", {"preserve_underscores": True}),
        ("wild/alignments/dna_crlf.fas", "fasta", {}),
        ("wild/alignments/relaxed_crlf.phy", "phylip", {}),
        ("wild/alignments/strict_interleaved.phy", "phylip", {"strict": True, "interleaved": True}),
        ("wild/alignments/strict_names_touching.phy", "phylip", {"strict": True}),
    ],
)
def test_real_files_read_as_dendropy_reads_them(shared, name, schema, options):
    text = read_text(shared / "phylo" / name)
    alignment = parse_alignment(text)
    theirs = dendropy.DnaCharacterMatrix.get(data=text, schema=schema, **options)
    assert list(alignment.taxa) == [taxon.label for taxon in theirs]
    masks = {
        state: sum(1 << index for index in state.fundamental_indexes_with_gaps_as_missing)
        for taxon in theirs
        for state in set(theirs[taxon])
    }
    np.testing.assert_array_equal(
        alignment.cells, [[masks[state] for state in theirs[taxon]] for taxon in theirs]
    )


@pytest.mark.parametrize(
    ("name", "kind", "schema"),
    [
        ("data/avian_ovomucoids.nex", "protein", "nexus"),
        ("data/cynmix_morph.nex", "standard", "nexus"),
        ("wild/nexus/araneidae_morph.nex", "standard", "nexus"),
        ("wild/nexus/cinctans_morph.nex", "standard", "nexus"),
        ("wild/alignments/protein_wrapped.fasta", "protein", "fasta"),
    ],
)
def test_other_types_read_as_dendropy_reads_them(shared, name, kind, schema):
    text = read_text(shared / "phylo" / name)
    matrix = dendropy.ProteinCharacterMatrix if kind == "protein" else dendropy.StandardCharacterMatrix
    theirs = matrix.get(data=text, schema=schema)

    def cell(state):
        if state.symbol in ("?", "-", "X"):
            return unknown_cell(kind)
        return sum(1 << STATES[kind].index(symbol) for symbol in state.fundamental_symbols)

    assert parse_alignment(text).cells.tolist() == [list(map(cell, theirs[taxon])) for taxon in theirs]


def test_every_wild_nexus_matrix_has_the_type_and_size_that_mrbayes_printed(shared):
    folder, seen = shared / "phylo/wild", 0
    for row in (folder / "README.md").read_text(encoding="utf-8").splitlines():
        name, *cells = [cell.strip("| ") for cell in row.split(" | ")]
        if len(cells) != 8 or not name.endswith(".nex") or "/" in name or name == "issr_plus_12s.nex":
            continue
        alignment, seen = parse_alignment(read_text(folder / "nexus" / name)), seen + 1
        assert alignment.cells.shape == tuple(int(cell.split()[0]) for cell in cells[5:7]), name
        kind = "mixed" if alignment.divisions.any() else alignment.kinds[0]
        assert kind == cells[3].replace("rna", "dna"), name
    assert seen == 31


@pytest.mark.parametrize(
    ("name", "taxa", "kinds"),
    [
        ("data/cynmix.nex", 32, {"standard": 166, "dna": 3080}),
        ("data/hymfossil.nex", 114, {"standard": 353, "dna": 5096}),
        ("data/kim.nex", 27, {"dna": 1398, "protein": 294, "standard": 50}),
        ("wild/alignments/strict_sequential_protein.phy", 4, {"protein": 949}),
        ("wild/alignments/relaxed_morphology.phy", 89, {"standard": 374}),
    ],
)
def test_the_types_in_real_files(shared, name, taxa, kinds):
    alignment = parse_alignment(read_text(shared / "phylo" / name))
    assert (len(alignment.taxa), Counter(alignment.kinds.tolist())) == (taxa, kinds)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nexus/issr_plus_12s.nex", "line 7: The range 360-758 .* nchar=757"),
        ("alignments/genbank_headers_coi.fas", "align them"),
    ],
)
def test_the_mistakes_in_real_files(shared, name, message):
    with pytest.raises(InputError, match=message):
        parse_alignment(read_text(shared / "phylo/wild" / name))
