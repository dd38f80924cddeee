import dendropy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyla.core.errors import InputError
from hyla.formats.alignment import alignment_of, parse_alignment
from hyla.formats.nexus_matrix import write_matrix
from hyla.formats.text import read_text

CLEAN = {"Hyla": "ACGTACGTACRN", "Rana": "ACGTTCGTACGT", "Bufo": "ACGTACGAACGN"}


def sequences(text):
    alignment, _ = parse_alignment(text, "frogs")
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
    (">a\nMKVLEEFPQI\n>b\nMKVLEDFPQI\n", 1, "protein"),
    ("2 4\na 0101\nb 01?2\n", 2, "morphological"),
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
    (nexus(MATRIX, "datatype=protein"), 4, "datatype=protein"),
    (nexus(MATRIX, "transpose"), 4, "'transpose'"),
    (nexus(MATRIX, "mising=?"), 4, "Did you mean 'missing'"),
    (nexus("a AC\nb AC\nc AC\na GT\nb GT\nc GT", dimensions="ntax=3 nchar=4"), 5, "interleave=yes"),
    (nexus("Hyla AC\nRana AC\nHyla GT\nRanna GT", "interleave", "ntax=2 nchar=4"), 9, "Did you mean 'Rana'"),
    (nexus(MATRIX).replace("\n;\n", "\n"), 9, "not closed"),
    (nexus(MATRIX)[:-12], 5, "ends in the middle of 'matrix'"),
    (nexus("[" + MATRIX), 6, "comment is never closed"),
    (nexus(MATRIX) + nexus(MATRIX).removeprefix("#NEXUS"), 15, "second matrix"),
    ("My frogs\n" + nexus(MATRIX), 1, "outside any block"),
    ("#NEXUS\nbegin mrbayes;\nexe frogs.nex;\nend;", 3, "'execute'"),
    ("#NEXUS\nbegin trees; end;", None, "no matrix"),
    ("taxon,sequence\na,ACGT\n", 1, "not an alignment"),
    (" \n", 1, "empty"),
]


@pytest.mark.parametrize(("text", "line", "message"), MISTAKES, ids=[message for *_, message in MISTAKES])
def test_a_mistake_is_named_with_its_line(text, line, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_alignment(text, "frogs")
    assert (caught.value.file, caught.value.line) == ("frogs", line)


@given(st.sampled_from(list(SPELLINGS.values())), st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(text, data):
    start = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:start]
        + data.draw(st.text(";=[]'(){}>\n 0", max_size=2))
        + text[start + data.draw(st.integers(0, 9)) :]
    )
    try:
        assert parse_alignment(damaged)[0].cells.all()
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
    alignment, _ = parse_alignment(text)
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


def test_every_wild_nexus_matrix_is_read_or_refused_for_its_data_type(shared):
    """The README beside the files has each one's type and size, as MrBayes printed them."""
    folder, seen = shared / "phylo/wild", 0
    for row in (folder / "README.md").read_text(encoding="utf-8").splitlines():
        cells = [cell.strip() for cell in row.split(" | ")]
        if len(cells) != 9 or not cells[0].endswith(".nex") or "/" in cells[0]:
            continue
        text, seen = read_text(folder / "nexus" / cells[0].removeprefix("| ")), seen + 1
        if cells[4] in ("dna", "rna"):
            assert parse_alignment(text)[0].cells.shape == tuple(int(cell.split()[0]) for cell in cells[6:8])
        else:
            with pytest.raises(InputError, match=f"(?i)datatype={cells[4]}"):
                parse_alignment(text)
    assert seen == 32
