"""A table as people save it gives the clean table's model, or a message that names the cause."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import stanli

import hyla
from hyla.formats.stan_json import write_stan_json
from hyla.formula.data.reading import read_frame
from hyla.formula.data.sources import source_of

FORMULA = "`peso (g)` ~ altitude + região + fêmea + (1 | ninho)"
CLEAN = pd.DataFrame(
    {
        "peso (g)": [12.5, 9.25, 14.0, np.nan, 11.75, 8.5, 13.5, 10.0],
        "altitude": [1200.5, 80, 950, 400, 2100, 15, 730, 60],
        "região": ["Açores", "Évora", "São Tomé", "Évora", "Açores", "São Tomé", "Évora", "Açores"],
        "fêmea": [True, False, False, True, True, True, False, False],
        "ninho": [1, 2, 10, 1, 2, 10, 1, 2],
        "notas": ["", "ferido; solto", "", "", "", "", "", ""],
    }
)
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",")
TEXTS = {
    "commas": CLEAN.to_csv(index=False).encode(),
    "row names": CLEAN.to_csv(na_rep="NA").encode(),
    "tabs in UTF-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "semicolons in Windows-1252": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "a title and empty rows": ("Campanha de 2024;;\n\n" + SEMICOLONS.replace("\n", "\n;;;;;\n")).encode(
        "utf-8-sig"
    ),
    "thousands": SEMICOLONS.replace("1200,5", "1.200,5").replace("2100,0", "2.100,0").encode(),
    "Portuguese truths": SEMICOLONS.replace("True", "VERDADEIRO").replace("False", "FALSO").encode(),
    "stray blanks": SEMICOLONS.replace("Évora;False", " Évora ;False").replace("região", "região ").encode(),
}


def essence(data, formula=FORMULA, **options):
    model = hyla.FormulaModel(formula, data, **options)
    return model.stan_code, model.stan_data, model.describe()


def saved(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / "table.csv"


@pytest.mark.parametrize("variant", TEXTS)
def test_text_files(tmp_path, variant):
    assert essence(saved(tmp_path, TEXTS[variant])) == essence(CLEAN)


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_spreadsheets(tmp_path, suffix):
    with pd.ExcelWriter(tmp_path / f"table{suffix}") as book:
        pd.DataFrame({"Leia-me": ["Dados de 2024"]}).to_excel(book, sheet_name="Notas")
        CLEAN.to_excel(book, sheet_name="Dados", index=False, startrow=2, startcol=1)
    assert essence(tmp_path / f"table{suffix}") == essence(CLEAN)


def test_merged_cells_belong_to_each_of_their_rows(tmp_path):
    by_region = CLEAN.sort_values("região")
    by_region.set_index(["região", "ninho"]).to_excel(tmp_path / "table.xlsx", merge_cells=True)
    assert essence(tmp_path / "table.xlsx") == essence(by_region)


def test_frames_and_mappings():
    columns = CLEAN.to_dict("list")
    for data in (
        columns,
        pl.DataFrame(columns),
        pl.DataFrame(columns).fill_nan(None),
        CLEAN.convert_dtypes(),
    ):
        assert essence(data) == essence(CLEAN)
    assert "7 rows; 1 more dropped for missing values (1 in peso (g))" in essence(CLEAN)[2]


def test_declared_levels_keep_their_order():
    levels = ["São Tomé", "Açores", "Évora"]
    wanted = essence(CLEAN, factors={"região": levels[:1]})
    assert "região: São Tomé, Açores, Évora" in wanted[2]
    assert essence(CLEAN.assign(região=pd.Categorical(CLEAN["região"], [*levels, "unused"]))) == wanted
    assert essence(pl.DataFrame(CLEAN.to_dict("list")).cast({"região": pl.Enum(levels)})) == wanted


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("950,0", "alto", "line 4: In the column 'altitude', 'alto' is not a number"),
        ("950,0", "950 m", "line 4: In the column 'altitude', '950 m' is not a number"),
        ("950,0", "#DIV/0!", "line 4: .* a spreadsheet's error"),
        ("São Tomé;False", "01/02/2024;False", "line 4: .* a date"),
    ],
)
def test_a_stray_cell_is_named(tmp_path, old, new, words):
    with pytest.raises(hyla.InputError, match=words):
        essence(saved(tmp_path, SEMICOLONS.replace(old, new)))


def test_dots_that_could_mark_thousands_are_ambiguous(tmp_path):
    with pytest.raises(hyla.InputError, match=r"line 2: .*'1\.234' is ambiguous"):
        essence(saved(tmp_path, "y;x\n1,5;1.234\n2,5;980\n3;2.500\n"), "y ~ x")


def test_labels_that_are_equal_as_numbers_stay_apart(tmp_path):
    table = saved(tmp_path, "y,plot\n1,1.1\n2,1.10\n3,1.2\n4,1.1\n")
    assert essence(table, "y ~ (1 | plot)")[1]["J_plot"] == [1, 2, 3, 1]


def test_odd_levels_and_names_stay_distinct_and_stay_text(tmp_path):
    levels = ["a b", "a_b", "ab", "a.b", "+", "P", "?", '"', "x,y", "*/ }\nmodel {", "=1+1", "日本"]
    y = np.repeat(np.arange(len(levels)), 3) * 10.0
    table = {"target": y + np.tile([-0.1, 0, 0.1], len(levels)), "for": np.repeat(levels, 3)}
    for formula in ("target ~ `for`", "target ~ (1 | `for`)"):
        model = hyla.FormulaModel(formula, table)
        assert model.stan_code.isascii()
        assert stanli.Model(stan_code=model.stan_code, data=model.stan_data).n_unconstrained > len(levels)
        fit = hyla.sample(model, seed=1, chains=1, draws=100)
        assert fit.predict({"for": levels}, "mean").summary()["mean"].tolist() == pytest.approx(
            y[::3], abs=0.5
        )
        (exported,) = fit.export(tmp_path / str(len(formula)))
        assert pd.read_csv(exported, comment="#").shape == fit.to_pandas().shape


@pytest.mark.parametrize(
    "form", ["{} anos", "{},5 °C", "{} mg/L", "{} m2", "R$ {},00", "{}/mar/2020", "2020/03/{}", "08:{}"]
)
def test_measurements_and_dates_are_never_a_factor(form):
    with pytest.raises(hyla.InputError, match=r"with a unit|a date"):
        essence({"y": range(12), "x": [form.format(number) for number in range(10, 22)]}, "y ~ x")


def test_decimals_are_numbers():
    assert essence(CLEAN.assign(altitude=[Decimal(each) for each in CLEAN["altitude"]])) == essence(CLEAN)


def test_two_sheets_that_would_both_do_are_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        CLEAN[:5].to_excel(book, sheet_name="piloto")
        CLEAN.to_excel(book, sheet_name="final")
    with pytest.raises(hyla.InputError, match="'piloto', 'final'"):
        essence(tmp_path / "table.xlsx")


def test_a_near_heading_is_named_and_keeps_its_unit():
    table = {"y": [1, 2, 4, 3], "Peso (g)": [1, 2, 3, 5], "CD4-": [1, 2, 2, 1]}
    fit = hyla.sample(hyla.FormulaModel("y ~ peso", table), draws=10)
    assert "peso is 'Peso (g)'" in str(fit)
    with pytest.raises(hyla.InputError, match="unit of the fit"):
        fit.predict({"Peso (kg)": [1]})
    with pytest.raises(hyla.InputError, match="no column"):
        essence(table, "y ~ `CD4+`")


@pytest.mark.parametrize(
    "group",
    [
        np.array([2**60, 2**60 + 1, 7, 7] * 2),
        np.array([0.5, np.nan, 2, 10] * 2, np.float32),
        np.array([True, False] * 4),
        pd.array([2**60, 2**60 + 1, None, 7] * 2, "Int64"),
        pl.Series([2**60, 2**60 + 1, None, 7] * 2),
        pl.Series([1, 2] * 4, dtype=pl.Int128),
    ],
    ids=lambda group: str(group.dtype),
)
def test_an_array_is_read_as_the_list_of_its_values(group):
    def stored(column):
        source = source_of({"g": column, "x": column}, ["g", "x"])
        return read_frame(source, ["g", "x"], ["g"], ["g"]).to_json()

    assert stored(group) == stored(list(group))


def test_repeated_numbers_are_written_as_json_writes_them():
    design = np.tile([0.0, -0.0, 0.1, np.inf, np.nan, 1.0], (2, 3, 1))
    assert write_stan_json({"X": design}) == f'{{\n "X": {json.dumps(design.tolist())}\n}}\n'
