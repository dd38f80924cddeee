"""Input past each limit is refused by name, and odd input inside them is read. Were the work on these to grow
with the square of their size, or faster, the tests would not end."""

import contextlib
import os
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from mangling.cases import zipped
from mangling.samples import xlsx_parts

import hyla
from hyla.formats import lines, spreadsheet
from hyla.formats.headings import as_wanted
from hyla.formats.logs import tree_file
from hyla.phylo.input.reading import read_input

LONG, DIGITS = 500_000, "9" * 5000
DNA = {"a": "ACGTAC", "b": "ACGTAA", "c": "ACCTAC", "d": "AGGTAC"}
ROWS = "".join(f"{name} {sites}\n" for name, sites in DNA.items())
NEXUS = f"#NEXUS\nbegin data; dimensions ntax=4 nchar=6; format datatype=dna; matrix\n{ROWS};end;\n"
needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def pipe(name, pieces):
    def feed():
        with contextlib.suppress(BrokenPipeError), Path(name).open("wb", buffering=0) as file:
            file.writelines(pieces)

    os.mkfifo(name)
    threading.Thread(target=feed, daemon=True).start()
    return name


def refused(words):
    return pytest.raises(hyla.InputError, match=words)


def by_message(value):
    return value[:40]


def block(commands):
    return f"{NEXUS}begin mrbayes; {commands} end;"


@pytest.mark.skipif(os.name == "nt", reason="the file would not be sparse")
@pytest.mark.parametrize(
    "read",
    [
        hyla.PhyloModel,
        lambda name: hyla.StanModel(code="", data=name),
        lambda name: hyla.FormulaModel("y ~ 1", name),
    ],
)
def test_a_huge_file_is_refused(read):
    os.truncate(write("huge", ""), 3 * 10**9)
    with refused("larger than 2,000 MB"):
        read("huge")
    Path("huge").unlink()


@needs_pipes
def test_an_endless_pipe_is_refused():
    with refused("larger than 5 MB"):
        hyla.StanModel(pipe("model.stan", iter(lambda: b"// more\n" * 1000, None)))


@needs_pipes
@pytest.mark.parametrize("text", [b'{"y": [1, 2]}', b"y <- 1:2", b"y\n1\n2\n"])
def test_data_may_come_through_a_pipe(text):
    assert hyla.StanModel(code="data { vector[2] y; }", data=pipe("data", [text])).data["y"].tolist() == [
        1,
        2,
    ]


def calls(depth, each="f{0}(x)", first="real f0(real x) { return x; }"):
    functions = "".join(f"real f{n + 1}(real x) {{ return {each.format(n)}; }}" for n in range(depth))
    return f"functions {{ {first} {functions} }} parameters {{ real a; }} model {{ target += f{depth}(a); }}"


ONES, BILLIONS = ",".join("1" * 70), ", 2000000000" * 3


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("nested more than 100", "model " + "{" * 20_000 + "}" * 20_000),
        ("nested too deeply", calls(300)),
        ("called over 10,000 times", calls(40, "f{0}(x) + f{0}(x)")),
        ("the most is 536,870,912", "parameters { matrix[2000000000, 2000000000] m; }"),
        ("more than 30 dimensions", f"transformed data {{ array[{ONES}] real b; }}"),
        ("more than 30 dimensions", "model { target += size(" + "{" * 80 + "1" + "}" * 80 + "); }"),
        ("sizes of b are too large", f"data {{ array[0{BILLIONS}] real b; }}"),
        ("more than 4 GB", f"transformed data {{ array[0{BILLIONS}] real b; }}"),
        ("no file", "#include " + "a" * 5000),
        ("more than 200 files", "#include model.stan"),
        ("larger than 5 MB", f"/*{' ' * LONG}*/\n#include model.stan"),
    ],
    ids=by_message,
)
def test_stan_programs(words, code):
    with refused(words):
        hyla.StanModel(write("model.stan", code)).log_density_gradient([0])


@pytest.mark.parametrize("first", ["return x;", "return x > 9 ? f0(x - 1) : x;"])
def test_functions_may_call_one_another_deeply(first):
    model = hyla.StanModel(code=calls(40, first=f"real f0(real x) {{ {first} }}"))
    assert model.log_density_gradient([2])[0] == 2


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("ranges can have at most", "y <- c(1:9, 1:99999999)"),
        ("too many or too large", f"y <- structure(1, .Dim = c({ONES}))"),
        ("too many or too large", "y <- structure(c(), .Dim = c(0, 1e300))"),
        ("nested too deeply", "y <- " + "c(" * 1000),
        ("nested too deeply", '{"y": ' + "[" * LONG),
        ("A cell has more than 131,072", "y\n" + "1" * LONG),
    ],
    ids=by_message,
)
def test_data_files(words, text):
    with refused(words):
        hyla.StanModel(code="data { real y; }", data=write("data", text))


@pytest.mark.parametrize(
    ("words", "formula"),
    [
        ("too large here", "y ~ round(y, 1e308)"),
        ("too large here", "y ~ factor(g, levels = 1:1e999)"),
        ("5,400 columns", "y ~ s(y, by = factor(id))"),
        ("600 correlated effects", "y ~ (factor(id) | g)"),
    ],
)
def test_formulas(words, formula):
    with refused(words):
        hyla.FormulaModel(formula, {"y": np.sin(range(600)), "id": range(600), "g": [1, 2] * 300})


def test_many_headings_are_matched_to_many_names():
    names = [f"taxon_{number}" for number in range(20_000)]
    headings = [f"Taxon {number} (cm)" for number in range(20_000)]
    assert as_wanted([*headings, "(" * LONG], names)[:-1] == names


@pytest.mark.parametrize("rows", [[], [["y"], ["1"]]])
def test_a_sheet_with_a_far_cell_is_refused(rows):
    parts = xlsx_parts(rows, '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    with refused("stray cell"):
        hyla.FormulaModel("y ~ 1", write("table.xlsx", zipped(parts)))


def test_a_workbook_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(spreadsheet, "MOST_BYTES", 10**6)
    with refused("unpacks to more than 1 MB"):
        hyla.FormulaModel("y ~ 1", write("table.xlsx", zipped(xlsx_parts(more=" " * 10**6))))


def sets_through(depth, each):
    sets = "".join(f"charset s{n + 1} = {each.format(n)};" for n in range(depth))
    return f"{NEXUS}begin sets; charset s0 = 1; {sets} end; begin mrbayes; exclude s{depth}; end;"


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("declares 9000000000 taxa", f"9000000000 6\n{ROWS}"),
        ("declares 9000000000", f"4 9000000000\n{ROWS}"),
        ("declares 9000000000", NEXUS.replace("nchar=6", "nchar=9000000000")),
        ("declares ntax=9000000000", NEXUS.replace("ntax=4", "ntax=9000000000")),
        ("not an alignment", f"4 {DIGITS}\n{ROWS}"),
        ("cannot be read", NEXUS.replace("=dna", f"=mixed(dna:1-{DIGITS})")),
        ("cannot be read", NEXUS.replace("=dna", f"=mixed(dna:1-6{' ' * LONG}!)")),
        ("cannot be read", NEXUS.replace("=dna", f'=dna equate="{" " * LONG}!"')),
        ("not in the alignment", block(f"outgroup {DIGITS};")),
        ("out of range", block("prset statefreqpr=dirichlet(1,1,1e308,1);")),
        ("no valid step", block(f"exclude 1-6\\{DIGITS};")),
        ("unknown taxon", block(f"usertree = (a,b,(c,{DIGITS})); mcmc starttree=user;")),
        ("cannot be read", block(f"startvals {'a' * LONG};")),
        ("cannot be read", block(f"charset {'a' * LONG};")),
        ("more than 100 deep", sets_through(500, "s{0}")),
    ],
    ids=by_message,
)
def test_alignments(words, text):
    with refused(words):
        read_input(write("data", text))


def test_a_set_may_name_another_many_times():
    [analysis] = read_input(write("data", sets_through(90, "s{0} s{0}"))).analyses
    assert analysis.subsets[0].sites == (1, 2, 3, 4, 5)


def test_a_number_may_have_many_zeros_before_it():
    assert hyla.PhyloModel(write("data", block(f"set seed={'0' * 5000}7;"))).seed == 7


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("no subsets", "\n" * LONG),
        ("cannot be read", f"GTR{'+' * LONG}, all = 1-6"),
        ("does not support", f"GTR+G{DIGITS}, all = 1-6"),
    ],
    ids=by_message,
)
def test_partition_files(words, text):
    with refused(words):
        read_input(DNA, partitions=write("parts", text))


@pytest.mark.parametrize(("depth", "times", "words"), [(60, 1, "more than 50 deep"), (30, 2, "1,000 times")])
def test_files_that_execute_files(depth, times, words):
    write("0.nex", "#NEXUS")
    for number in range(depth):
        write(f"{number + 1}.nex", f"#NEXUS\nbegin mrbayes; {f'execute {number}.nex;' * times} end;")
    with refused(words):
        read_input(f"{depth}.nex")


def test_a_partitioned_alignment_takes_little_memory_for_each_cell():
    taxa, genes = 50, 20
    letters = np.random.default_rng(1).choice(np.frombuffer(b"ACGT", np.uint8), (taxa, 1000 * genes))
    rows = "".join(f"t{number} {row.tobytes().decode()}\n" for number, row in enumerate(letters))
    subsets = ",".join(f"{1000 * gene + 1}-{1000 * gene + 1000}" for gene in range(genes))
    text = f"#NEXUS\nbegin data; dimensions ntax={taxa} nchar={1000 * genes}; format datatype=dna; matrix\n{rows};end;"
    write("data", f"{text} begin mrbayes; partition p = {genes}: {subsets}; set partition=p; end;")
    tracemalloc.start()
    try:
        described, peak = hyla.PhyloModel("data").describe(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert described.count("1000 site patterns") == genes
    assert peak < 35 * letters.size


def test_a_ladder_with_deeply_nested_comments_is_read():
    ladder = (
        "(" * 2999 + "t0" + "[" * LONG + "]" * LONG + "".join(f":1,t{n}:1)" for n in range(1, 3000)) + ";"
    )
    assert len(hyla.load(write("x.trees", ladder)).trees.taxa) == 3000


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("line 2: The line has more than 100", "state\ta\n" + "1" * 200),
        ("line 1: The tree or", "(a,b)\n" * 50),
    ],
    ids=by_message,
)
def test_a_log_whose_lines_or_trees_do_not_end(monkeypatch, words, text):
    for module in (lines, tree_file):
        monkeypatch.setattr(module, "LONGEST_LINE", 100)
    with refused(words):
        hyla.load(write("x.log", text))


def test_a_column_with_very_many_indices_stands_alone():
    assert list(hyla.load(write("x.log", f"state\tx[{ONES}]\n1\t2\n2\t3\n"))) == [f"x[{ONES}]"]


@pytest.mark.parametrize(
    ("words", "index", "chain"),
    [
        ("several quantities", "a 1 2\nb 1 2\n", "1 1\n2 2\n"),
        ("should be a name", f"a 1 2\nb{' ' * LONG}!\n", "1 1\n2 2\n"),
        ("should be a step", "a 1 2\n", f"1 1\n2 {'2' * LONG}!\n"),
    ],
    ids=by_message,
)
def test_coda(words, index, chain):
    with refused(words):
        hyla.load(write("CODAindex.txt", index), write("CODAchain1.txt", chain))


def test_a_number_too_large_for_a_double_is_refused():
    with refused("damaged"):
        hyla.load(write("x.json", f'{{"posterior": {{"a": [[1, {"9" * 400}]]}}}}'))


def test_netcdf_that_declares_too_many_numbers_is_refused():
    import h5netcdf

    with h5netcdf.File("x.nc", "w") as file:
        group = file.create_group("posterior")
        group.dimensions = {"chain": 4, "draw": 10**10}
        group.create_variable("a", ("chain", "draw"), float, chunks=(1, 100))
    with refused("more than 1,000,000,000 numbers"):
        hyla.load("x.nc")
