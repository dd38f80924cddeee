import zipfile

import pandas as pd
import pytest

import hyla
from hyla.formats.stan_json import read_stan_json
from hyla.formats.table import read_table

FORMS = {
    "commas": "g,y\n1,146.685\n2,1520.5\n",
    "semicolons and decimal commas": "g;y\r\n1;146,685\r\n2;1.520,5\r\n",
    "tabs": "g\ty\n1\t146.685\n2\t1520.5",
    "blanks": "g   y\n1   146.685\n2  1520.5\n",
    "quotes": '"","g","y"\n"1",1,"146.685"\n"2",2,"1,520.5"\n',
    "a title and empty rows": "Alturas, região sul;\n;\ng;y\n1;146,685\n;\n2;1520,5\n;\n",
    "a line that names the separator": "sep=;\ng;y\n1;146,685\n2;1520,5\n",
    "one column of decimal commas": "y\n146,685\n1520,5\n",
    "units in the headings": "g (code),y (cm)\n1,146.685\n2,1520.5\n",
    "footnotes": "g,y\n1,146.685\n2,1520.5\n\nFonte: IBGE\nnotas\n",
    "a line break in a cell": 'g,y,z\n1,146.685,"a\nb"\n2,1520.5,c\n',
    "row names with no heading": '"g" "y"\n"1" 1 146.685\n"2" 2 1520.5\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, encoding):
    (path := tmp_path / "t.csv").write_bytes(FORMS[form].encode(encoding))
    assert read_table(path, ["g", "y"]).numbers(["y"])["y"].tolist() == [146.685, 1520.5]
    assert "N = 2" in hyla.StanModel(code="data { int N; vector[N] y; }", data=path).describe()


def test_a_spreadsheet_is_read(tmp_path):
    cells = ['office:value-type="string"><text:p>y</text:p>', 'office:value-type="float" office:value="1.5">']
    rows = "".join(
        f"<table:table-row><table:table-cell {cell}</table:table-cell></table:table-row>" for cell in cells
    )
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml",
            f'<office:spreadsheet><table:table table:name="a">{rows}</table:table></office:spreadsheet>',
        )
    assert read_table(path, ["y"]).numbers(["y"])["y"].tolist() == [1.5]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("g;y\n1;1.234\n2;5.678\n", 2, "could be 1.234 or 1234"),
        ("g,y\n1,2\n2,alto\n", 3, "'alto' is not a number"),
        ("g,y\n1,NA\n2,3\n", 2, "a value is missing"),
        ("g,y\n1,\n2,3\n", 2, "a value is missing"),
        ("g;y\n1;1,5\n2;2,5\n3;2.5\n", 4, "another decimal mark"),
        ("g,y\n1,2\n2,3,5\n", 3, "3 cells"),
        ("n,g,y\na,1,2\nTotal,1,2\n", 3, "row is a summary"),
        ("n,y\na,1\nb,2\nc,6\nMedia,3\nDP,2.6\n", 5, "row is a summary"),
        ('y,g\n1,"a\n2,b\n3,c\n', 2, "quotation mark"),
        ("g,y\n1,2\n2,\n", 3, "a value is missing"),
        ("g\ty\n0,5\t1.234\n1,5\t5.678\n", 2, "could be 1.234 or 1234"),
        ("y,g,y\n1,2,3\n", 1, "Two columns"),
    ],
)
def test_an_unclear_table_is_refused_with_its_line(tmp_path, text, line, cause):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(hyla.InputError, match=cause) as caught:
        read_table(path, ["g", "y"]).numbers(["y"])
    assert caught.value.line == line


def test_a_table_implies_its_counts(tmp_path):
    code = "data { int N; int J; real s; array[N] int<lower=1, upper=J> g; vector[N] y; }"
    frame = pd.DataFrame({"g": [1, 3, 2, 3], "y": [0.5, 1, 2, 3], "s": 2.5, "note": "text"})
    frame.to_csv(tmp_path / "t.csv")
    for data in (frame, tmp_path / "t.csv"):
        assert "N = 4, J = 3, s = 2.5, g[4], y[4]" in hyla.StanModel(code=code, data=data).describe()


def test_json_takes_every_spelling_of_infinity():
    values = read_stan_json('{"x": [Inf, -Inf, Infinity, NaN], "Inf": 1}', "d.json")[0]
    assert str(values) == "{'x': [inf, -inf, inf, nan], 'Inf': 1}"


@pytest.mark.parametrize(
    ("text", "line"), [('{"a": 1,\n"b": [1 2]}', 2), ('{"a": 1,\n\n"a": 2}', 3), ("[1]", 1)]
)
def test_bad_json_is_refused_with_its_line(text, line):
    with pytest.raises(hyla.InputError) as caught:
        read_stan_json(text, "d.json")
    assert caught.value.line == line


def test_a_level_called_media_is_no_summary(tmp_path):
    (path := tmp_path / "t.csv").write_text("dose,y\nalta,9\nbaixa,1\nnula,0\nmédia,5\n", encoding="utf-8")
    assert read_table(path, ["y"]).numbers(["y"])["y"].tolist() == [9, 1, 0, 5]
