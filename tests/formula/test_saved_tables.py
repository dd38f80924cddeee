"""A table is read as it was meant, or refused at its line; and what is passed over is said."""

import random
from pathlib import Path

import numpy as np
import pytest

import hyla
from hyla.formats.text import read_text
from hyla.formula.data.columns import Factor
from hyla.formula.data.reading import read_frame
from hyla.formula.data.sources import source_of

CASES = Path(__file__).parents[1] / "formats" / "cases" / "tables"


def columns_in(data, names=("y", "x"), groups=()):
    frame = read_frame(source_of(data, names), names, groups, groups=groups)
    return {
        name: each.labels() if isinstance(each, Factor) else each.tolist()
        for name, each in frame.columns.items()
    }


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return saved


@pytest.mark.parametrize(
    ("file", "line", "cause"),
    [
        ("stack.csv", 8, "second header"),
        ("comma2.csv", 2, "4 cells, but the header has 3"),
        ("gap.txt", 4, "which value is missing"),
        ("sub.csv", 4, "summary"),
        ("limit.csv", 2, "'<0.1' is not a number"),
        ("errors.xlsx", 4, "'#DIV/0!' is a spreadsheet's error"),
    ],
)
def test_files_that_are_refused(file, line, cause):
    with pytest.raises(hyla.InputError, match=cause) as caught:
        hyla.FormulaModel("y ~ x", CASES / file)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("y,x\n1,2\n3,5\nx,y\n4,9\n", 4, "second header"),
        ("y,z\n1,2\n3,5\n\ny,x\n4,9\n", 2, "looks like data"),
        ("y,x,age\n1.1,10,31\n2.9,52\n4.2,40,28\n", 3, "which value is missing"),
        ("y,x,notes\n1.1,10,\n2,3,20,\n", 3, "'2,3' could be one number or two"),
        ("y\tx\n1.5\t10\ta\n2.5\t20\tb\n", 2, "3 cells"),
        ("s,y,x\nA,1,10\nA,2,25\nA Total,3,35\nB,3,30\nB,5,45\nB Total,8,75\nC,1,1\n", 4, "summary"),
        ("s,y,x\nTotal,7,45\nA,1,10\nA,2,25\nB,4,10\n", 2, "summary"),
        ("s,y,x\nA,1,10\nA,2,20\nMédia,1.5,15\nB,3,30\nB,5,40\nMédia,4,35\n", 4, "summary"),
        ("s,y,x\nA,1,10\nB,2,25\nC,4,10\n,7,45\n", 5, "summary"),
        *(
            (f"s,y,x\nA,1,10\nB,2,20\nC,6,60\nD,3,10\n{row}\n", 6, "summary")
            for row in ("DP,2.16,23.8", "Median,2.5,15", "Máx.,6,60", "n,4,4", "Geral,12,25", ",3,25")
        ),
        ("s,y,x\nA,1,10\nA,2,25\n,3,35\nB,3,30\nB,5,45\n,8,75\n", 4, "summary"),
        ("s,y,x\nA,1,10\n#B,2,25\nC,4,10\n", 3, "comment or an observation"),
        ("s,y,x\nA,1,10\nB;2;25\nC,4,10\n", 3, "another separator"),
        ("s,y,x\nA,1,10\nB,2,25\n\nC\t4\t10\n", 5, "another separator"),
        ("y;x\n7;10;1\n2;20;5\n9;30;4\n", 2, "3 cells"),
        ("y,x\n1,0.5\n2,TRUE\n", 3, "'TRUE' is not a number"),
        ("y,x\n1,5.2 ± 0.1\n2,7.4 ± 0.3\n", 2, "is not a number"),
        ("y,x\n1,'5.2\n2,'7.4\n", 2, "is not a number"),
        ("y,x\n1,ND\n2,ND\n3,0.4\n4,ND\n5,traço\n", 2, "'ND' is not a number"),
        ("y,x\n1,-\n2,-\n3,-\n4,7\n", 2, "'-' is not a number"),
        ("y,x\n1,a\n2,#NÚM!\n3,b\n", 3, "spreadsheet's error"),
    ],
)
def test_their_relatives_are_refused(saved, text, line, cause):
    with pytest.raises(hyla.InputError, match=cause) as caught:
        columns_in(saved(text))
    assert caught.value.line == line


@pytest.mark.parametrize(
    "text",
    [
        '"y" "x"\n"Aus bus" 1.5 10\n"Cus" 2 20\n"Dus" 3.5 30\n',
        '"y","x"\n"7",1.5,10\n"2",2,20\n"9",3.5,30\n',
        "y,x\nAus,1.5,10\nBus,2,20\nCus,3.5,30\n",
        "y\tx\n2\t1,5\t10\n7\t2\t20\n9\t3,5\t30\n",
        '"y" "x" "note"\n"1" 1.5 10 "the \\"old\\" pond"\n"2" 2 20 ""\n"3" 3.5 30 ""\n',
        "\ufeffy,x\n1.5,10\n\ufeff2,20\u200b\n3.5,30\n",
        "resection,y,x\nsubtotal,1.5,10\nsubtotal,2,20\npartial,3.5,30\n",
        "y,x,note\n1.5,10,\n2,20,subtotal gastrectomy\n3.5,30,\n",
        "id,y,x\n#1,1.5,10\n#2,2,20\n#3,3.5,30\n",
        "y,x\n1.5,10,\n2,20,\n3.5,30,\n",
        "y;x\n1,5;10;\n2;20;\n3,5;30;\n",
        "y,x,notes\n1.5,10,wet\n2,20\n3.5,30,dry\n",
        "Values of y and x\ny x\n1.5 10 \n2 20\n3.5 30\n",
        "Ano;2024\ny;x\n1,5;10\n2;20\n3,5;30\n",
        "fraction,y,x\ntotal,1.5,10\ndissolved,2,20\ntotal,3.5,30\n",
    ],
)
def test_ordinary_files_are_read(saved, text):
    assert columns_in(saved(text)) == {"y": [1.5, 2, 3.5], "x": [10, 20, 30]}


def test_one_column_with_row_names_is_no_number_with_a_blank_in_it(saved):
    assert columns_in(saved('"y"\n"1" 250\n"2" 300\n'), ["y"]) == {"y": [250, 300]}
    assert columns_in(saved("y\nHyla arborea\nBoana faber\n"), ["y"]) == {
        "y": ["Hyla arborea", "Boana faber"]
    }


def test_a_state_is_no_standard_error(saved):
    values = [1, 9, 5, 5, 1.03, 5, 5]  # The fifth is close to the standard error of the others.
    rows = zip(["PR", "RJ", "RS", "SC", "SE", "SP", "TO"], values, strict=True)
    text = "uf,y\n" + "".join(f"{state},{value}\n" for state, value in rows)
    assert columns_in(saved(text), ["y"]) == {"y": values}


def test_a_level_may_be_a_number(saved):
    assert columns_in(saved("y,x\n1,0\n2,low\n3,high\n"))["x"] == ["0", "low", "high"]


def test_what_r_writes_serves_as_a_table_and_as_a_matrix(saved):
    assert columns_in(CASES / "named.txt") == {"y": [2.1, 3.3, 5.2, 4.1], "x": [1.5, 2.5, 3.5, 4.5]}
    matrix = saved('"Aus" "Bus"\n"Bus" 0.6 1\n"Aus" 4 0.6\n')
    model = hyla.FormulaModel(
        "y ~ (1 | gr(g, cov = A))", {"y": [1, 2], "g": ["Aus", "Bus"]}, data2={"A": matrix}
    )
    assert np.allclose(model.stan_data["Lcov_g"], np.linalg.cholesky([[4, 0.6], [0.6, 1]]))


@pytest.mark.parametrize(
    ("file", "name", "levels"),
    [
        ("hybrid_utf8.csv", "taxon", {"Hyla", "Hyla\N{MULTIPLICATION SIGN}Boana"}),
        ("accents_utf8_bom.csv", "g", {"AÇÃO", "NÃO"}),
        ("accents_cp1252.csv", "g", {"AÇÃO", "NÃO"}),
    ],
)
def test_accents_survive(file, name, levels):
    assert set(columns_in(CASES / file, ["y", name])[name]) == levels


def test_bytes_of_no_known_encoding_are_refused(tmp_path):
    (tmp_path / "mac.csv").write_bytes("y,g\n1,ação\n2,você\n".encode("mac_roman"))
    with pytest.raises(hyla.InputError, match="not text"):
        read_text(tmp_path / "mac.csv")


def test_every_line_that_is_passed_over_is_named(saved, caplog):
    hyla.FormulaModel("y ~ x", saved("Campanha\n\ny,x\n1,2\n2,NA\n3,\n4,1\n,7\n5,6\n\nFonte: IBGE\n"))
    for words in ("line 1, above the header ('Campanha')", "lines 5-6 and 8, for missing", "line 11, below"):
        assert words in caplog.text


@pytest.mark.parametrize("kind", ["timedelta64[ns]", "datetime64[ns]", "timedelta64[Y]", "datetime64[D]"])
def test_times_are_refused_in_every_unit(kind):
    with pytest.raises(hyla.InputError, match="a date or a time"):
        columns_in({"y": [1, 2], "x": np.array([1, 2], kind)})


def test_a_masked_value_is_missing():
    table = {
        "y": np.ma.array([1.0, 2.0], mask=[False, True]),
        "x": np.ma.array(["a", "b"], mask=[True, False]),
    }
    found = columns_in(table)
    assert np.isnan(found["y"]).tolist() == [False, True] and found["x"] == [None, "b"]


CLEAN = {
    "y": [1.5, 2.25, 13.0, 4.75, 5.5, 0.25, 7.0, 8.5],
    "x": [10, 25, 30, 42, 5, 8, 61, 17],
    "região": ["São Tomé", "Évora", "Évora", "Açores", "São Tomé", "Açores", "Évora", "Açores"],
    "zip": ["01234", "01234", "00501", "12E3", "00501", "12E3", "01234", "00501"],
}
DECOYS = {
    "age": [31, 45, 52, 28, 39, 60, 22, 47],
    "notes": ["", "wet", "", "", "y", "", "", ""],
    "X": [*range(8)],
}
ODD_CELLS = ["<0.1", "#DIV/0!", "12 cm", "ND", "1/2/2020", "1.2.3", "O.5", "5?"]


def damage(chance, rows, decimal):
    """One fault, after which the table either still means the clean one or means nothing."""
    header, row = rows[0], chance.randrange(1, len(rows))
    place = header.index(chance.choice(["y", "x"]))
    fault = chance.choice(["cell", "split", "header", "total", "lost"])
    if fault == "cell":
        rows[row][place] = chance.choice(ODD_CELLS)
    elif fault == "split":
        rows[row][place : place + 1] = ["3", "5"]
    elif fault == "header":
        rows.insert(row, chance.sample(header, len(header)))
    elif fault == "total":
        totals = {name: str(sum(CLEAN[name])).replace(".", decimal) for name in ("y", "x")}
        rows.append(
            [(totals | {"região": chance.choice(["Total", "Soma", ""])}).get(name, "") for name in header]
        )
    elif place < len(header) - 1:  # A row that only ends early has a missing value.
        del rows[row][place]


def saved_table(chance):
    separator, quote = chance.choice([(",", ""), (";", ""), ("\t", ""), ("|", ""), (",", '"'), (" ", '"')])
    decimal = "." if separator == "," else chance.choice(".,")
    columns = CLEAN | {name: DECOYS[name] for name in chance.sample(list(DECOYS), chance.randint(0, 2))}
    header = chance.sample(list(columns), len(columns))
    rows = [header, *([str(columns[name][row]).replace(".", decimal) for name in header] for row in range(8))]
    if is_damaged := chance.random() < 0.5:
        damage(chance, rows, decimal)
    if (
        quote and chance.random() < 0.5
    ):  # R's write.table gives the row names no heading, and write.csv an empty one.
        rows = [chance.choice([header, ["", *header]]), *([f"r{n}", *row] for n, row in enumerate(rows[1:]))]
    lines = [separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows]
    title = chance.choice([[], [], ["Campanha de 2024", ""], ["y by x"]])
    notes = chance.choice([[], [], ["", "Fonte:IBGE"]])
    return chance.choice(["\n", "\r\n", "\n\n"]).join([*title, *lines, *notes]), is_damaged


def test_however_a_table_is_saved_it_is_read_as_meant_or_refused(tmp_path):
    path = tmp_path / "table.txt"
    for seed in range(400):
        chance = random.Random(seed)
        text, is_damaged = saved_table(chance)
        path.write_bytes(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        try:
            found = columns_in(path, list(CLEAN), ["zip"])
        except hyla.InputError as error:
            assert is_damaged and error.line, text
        else:
            assert found == CLEAN, text
