"""Which columns date the tips, and each date against the rest of its column."""

import datetime
import json
import pickle
import random
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import hyla
from hyla.cli.commands import hyla as command_line
from hyla.formats.dates import tip_times

CASES = Path(__file__).parent / "cases" / "dates"
DAYS = [datetime.date(2003 + 2 * number, 1 + number, 3 + 3 * number) for number in range(8)]
NAMES = [f"s{number}" for number in range(1, 9)]


def noon(day):
    start = datetime.datetime(day.year, 1, 1)
    passed = datetime.datetime(day.year, day.month, day.day, 12) - start
    return day.year + passed / (start.replace(year=day.year + 1) - start)


def model_of(file, alignment="named.fasta", **options):
    return hyla.PhyloModel(CASES / alignment, "JC", dates=CASES / file, **options)


def stored_dates(model):
    return json.loads(model.sources()["options.json"])["dating"]["dates"]


@pytest.fixture
def read(tmp_path):
    def read(text, taxa="abcd", **columns):
        (tmp_path / "dates.csv").write_text(text, encoding="utf-8")
        return tip_times(
            tmp_path / "dates.csv", lambda name: name if name in list(taxa) else None, **columns
        )[0]

    return read


@pytest.mark.parametrize(
    ("file", "alignment", "used"),
    [
        ("host_age.csv", "named.fasta", "'CollectionDate'; names from 'strain'"),
        ("ymd.csv", "named.fasta", "'year', 'month', 'day'"),
        ("row_numbers.csv", "numbered.fasta", "'date'; names from 'name'"),
    ],
)
def test_other_layouts_give_the_same_dates_and_name_their_columns(file, alignment, used):
    model, right = model_of(file, alignment), stored_dates(model_of("right.csv"))
    found = stored_dates(model)
    assert not found["are_ages"]
    assert {f"s{name.lstrip('s')}": span for name, span in found["spans"].items()} == right["spans"]
    assert used in model.describe()


def test_dates_before_the_present_are_ages(read):
    for heading in ("Data (AP)", "years B.P.", "calBP", "years ago"):
        assert read(f"name,{heading}\na,1780\nb,1538\n").are_ages
    with pytest.raises(hyla.InputError, match="dates or ages"):
        read("name,time\na,1780\nb,1538\n")
    found = stored_dates(model_of("before_present.csv"))
    assert found["are_ages"] and found["spans"]["s1"] == [1780, 1780]


@pytest.mark.parametrize("heading", ["radiocarbon date", "14C date", "years", "edad (años)"])
def test_a_heading_that_leaves_the_direction_of_time_open_is_refused(read, heading):
    with pytest.raises(hyla.InputError, match="dates or ages"):
        read(f"name,{heading}\na,1780\nb,1538\n")


def test_ages_are_those_of_fossils_only_where_the_table_or_a_note_says_so(read, caplog):
    assert read("taxon,age (Ma),formation\na,66,Lance\n").are_ages
    assert read("taxon,age,status\na,66,extinct\nb,0,extant\n").are_ages
    assert "patients" not in caplog.text
    assert read("taxon,age\na,66\n").are_ages
    assert "'age' is read as the ages of fossils" in caplog.text and "patients" in caplog.text
    with pytest.raises(hyla.InputError, match="dates or ages"):
        read("name,age\na,2014\nb,2009.5\n")


def test_a_slip_that_is_made_several_times_is_refused(read):
    days = ["2014-03-25", "2015-06-01", "1905-07-06", "2016-01-13", "1905-07-07"]
    rows = (f"{name},{day}\n" for name, day in zip("abcde", days, strict=True))
    with pytest.raises(hyla.InputError, match="line 4: For 'c'"):
        read("name,date\n" + "".join(rows), "abcde")
    with pytest.raises(hyla.InputError, match="or a year and a month"):
        read("name,date\na,2014.03\nb,2015.11\nc,2012.06\n")


@pytest.mark.parametrize("file", ["two_digits.csv", "zero.csv", "future.csv"])
def test_the_odd_cell_is_refused(file):
    with pytest.raises(hyla.InputError, match="line 5: For 's4'"):
        model_of(file)


@pytest.mark.parametrize(
    ("file", "span"), [("brackets.csv", (2009.2, 2009.4)), ("days.csv", (2009 + 95 / 365, 2009 + 102 / 365))]
)
def test_ranges(file, span):
    assert stored_dates(model_of(file))["spans"]["s4"] == pytest.approx(span)


def test_two_columns_give_ranges_of_ages():
    sequences = {"s0": "ACGT", "s1": "ACGA", "s2": "ACTT"}
    found = stored_dates(hyla.PhyloModel(sequences, "JC", dates=CASES / "minmax.tsv"))
    assert found["are_ages"] and found["spans"] == {"s0": [0, 0], "s1": [5, 8]}


def test_as_in_revbayes_a_least_age_of_zero_means_alive(read, caplog):
    found = read("taxon\tmin\tmax\tstatus\na\t0.0\t1.2\textant\nb\t4.9\t7.5\textinct\nc\t0\t2\textinct\n")
    assert found.are_ages and found.spans == {"a": (0, 0), "b": (4.9, 7.5), "c": (0, 2)}
    assert "line 2: as in RevBayes" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "#Bounds of the 90% region\n#node\tdate\tnumeric date\tlower bound\tupper bound\nNODE_0\t2001-01-01\t2001.0\t2000.1\t2002.0\na\t2014-03-25\t2014.229\t2014.2\t2014.3\n",
        "#name, date, country\na, 2014-03-25, peru\n",
        "strain\tdate\tlength\tage\tsex\tdate_submitted\na\t2014-03-25\t1701\t34\tF\t2015-01-01\n",
        "Virus name\tSubmission date\tCollection date\tPatient age\na\t2015-01-01\t2014-03-25\t34\n",
        '"date" "country"\n"a" 2014-03-25 "Costa Rica"\n',
        "amostra;dia;mês;ano;idade\na;25;março;2014;34\n",
        "id,yyyy,mm,dd\na,2014,03,25\n",
        "id,date\na,25 de março de 2014\n",
        'id,date\na,"Mar 25, 2014"\n',
        "id,date\na,20140325\n",
        "id,date\nx,2001-01-01\nid,date\na,2014-03-25T08:00:00-03:00\n",
        "2\nsample_x 2001.5\na 2014-03-25\n",
    ],
)
def test_what_other_programs_and_people_write(read, text):
    found = read(text)
    assert not found.are_ages
    assert found.spans["a"] == pytest.approx([noon(datetime.date(2014, 3, 25))] * 2)


@pytest.mark.parametrize(
    ("text", "named", "choice", "start"),
    [
        ("taxon,age,year\na,66,1905\n", "'age' and 'year'", "age", 66),
        ("taxon,Age (Ma),date\na,66,1998-07-01\n", "'Age \\(Ma\\)' and 'date'", "age", 66),
        ("id,when,age\na,2014.5,34\n", "'when' and 'age'", "when", 2014.5),
        ("id,date,collection date\na,2015.5,2014.5\n", "'date' and 'collection date'", "3", 2014.5),
        ("id,date,age\na,?,34\n", "Beside 'date', .* 'age'", "age", 34),
        ("id,coleta,idade\na,25/03/14,34\n", "Beside 'coleta'", "idade", 34),
        ("id,country,age\na,Peru,34\n", "Beside 'country', .* ages of patients", "age", 34),
        ("id,age_min,age_max,ward\na,30,39,B\n", "Beside 'ward'", "age_min:age_max", 30),
        ("id,age group\na,30-39\n", "'age group' may not", "age group", 30),
        ("id,vaccination date,city\na,2014.5,Lima\n", "'vaccination date' may not", "2", 2014.5),
        ("id,year,quarter\na,2014,2\n", "Beside 'quarter'", "year", 2014),
        ("id,date,year\na,2024-01-15,2014\n", "'date' and 'year'", "year", 2014),
        ("id,host_age\na,34\n", "'host_age' may not", "host_age", 34),
        ("id,date_submitted\na,2014.5\n", "'date_submitted' may not", "date_submitted", 2014.5),
        ("id,year,week\na,2014,13\n", "Beside 'week'", "year", 2014),
        ("id,Y,M,D\na,2014,3,25\n", "only part of the date", "Y", 2014),
        ("id,age,min_age,max_age\na,6,5,8\n", "'age' and 'min_age' with 'max_age'", "min_age:max_age", 5),
    ],
)
def test_two_readings_are_named_and_an_option_settles_them(read, text, named, choice, start):
    with pytest.raises(hyla.InputError, match=named) as caught:
        read(text)
    assert "--date-column" in caught.value.remedy and caught.value.line == 1
    assert read(text, date_column=choice).spans["a"][0] == start


@pytest.mark.parametrize(
    "cell", ["209", "1009", "-999", "9.4", "1905-07-01", "1899-12-30", "2010:14", "11/14", "2999-01-01"]
)
def test_a_slip_is_refused_at_its_line(read, cell):
    with pytest.raises(hyla.InputError, match="For 'c'") as caught:
        read(f"name,date\na,2003-01-03\nb,2011-09-11\nc,{cell}\nd,2020-10-21\n")
    assert caught.value.line == 4


@pytest.mark.parametrize(
    "cells",
    [
        [1918, 2009.3, 2009.5, 2010.1],
        [1348, 2003, 2011, 2020],
        [-2800, -1700, 541, 2011],
        [0, 2.5, 7, 11],
        [2101, 2105, 2110, 2120],
    ],
)
def test_old_samples_and_simulated_times_are_no_slips(cells):
    found = tip_times(dict(zip("abcd", np.array(cells), strict=True)), str)[0]
    assert [start for start, _ in found.spans.values()] == cells


def test_years_that_lack_their_century_or_count_backwards_are_refused(read):
    with pytest.raises(hyla.InputError, match="no century"):
        read("name,year\na,98\nb,99\nc,1\nd,4\n")
    with pytest.raises(hyla.InputError, match="count backwards"):
        read("nome,ano a.C.\na,1800\nb,1650\n")
    with pytest.raises(hyla.InputError, match="count backwards"):
        read("name,year (BC)\na,1800\nb,1650\n")


def test_days_that_a_spreadsheet_may_have_swapped_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in [["name", "date"], ["a", "25/03/2014"], ["b", datetime.date(2014, 6, 4)]]:
        book.active.append(row)
    book.save(tmp_path / "dates.xlsx")
    with pytest.raises(hyla.InputError, match=r"line 3: .* swapped"):
        tip_times(tmp_path / "dates.xlsx", lambda name: name if name in ("a", "b") else None)


def test_the_options_choose_the_columns_and_the_run_keeps_them(tmp_path):
    rows = [f"{11 - number},{number},{2000 + number}.5,{2010 + number}.5" for number in range(1, 11)]
    (path := tmp_path / "d.csv").write_text("\n".join(["id,name,date1,date2", *rows, "98,99,2001,2002"]))
    arguments = ["phylo", str(CASES / "numbered.fasta"), "--dates", str(path), "--model", "JC", "--check"]
    refused = CliRunner().invoke(command_line, arguments)
    assert (
        refused.exit_code == 2 and "'id' and 'name'" in refused.output and "--name-column" in refused.output
    )
    done = CliRunner().invoke(command_line, [*arguments, "--name-column", "name", "--date-column", "date2"])
    assert "d.csv: dates from the column 'date2'; names from 'name'" in done.stdout

    model = model_of(path, "numbered.fasta", date_column="date2", name_column="name")
    path.unlink()
    again = pickle.loads(pickle.dumps(model))
    assert stored_dates(again)["spans"]["1"] == [2011.5, 2011.5]
    assert (again.describe(), again.fingerprint) == (model.describe(), model.fingerprint)
    with pytest.raises(hyla.InputError, match="no file"):
        hyla.PhyloModel(CASES / "named.fasta", date_column="date")


def test_every_line_that_is_passed_over_is_named(read, caplog):
    read("Amostras\nname,date\nx,2001\na,2014\ny,2002\nz,2003\n\nFonte: IBGE\n")
    for words in ("line 1, above the header", "lines 3 and 5-6, with no taxon", "line 8, below the table"):
        assert words in caplog.text


def test_an_earlier_run_keeps_dates_that_would_now_be_refused():
    model = model_of("right.csv")
    options = json.loads(model.sources()["options.json"])
    del (
        options["dating"]["date_column"],
        options["dating"]["name_column"],
        options["dating"]["dates"]["origin"],
    )
    options["dating"]["dates"]["spans"] |= {"s4": [9.0, 10.0], "s5": [2090.0, 2090.0]}
    earlier = hyla.PhyloModel.from_sources(model.sources() | {"options.json": json.dumps(options)})
    assert "age 0 is 2090.00" in earlier.describe()


DECOYS = {
    "age": lambda chance, row: chance.randint(1, 90),
    "idade": lambda chance, row: chance.randint(1, 90),
    "": lambda chance, row: row + 1,
    "id": lambda chance, row: row + 1,
    "length": lambda chance, row: chance.randint(1690, 1710),
    "date_submitted": lambda chance, row: f"2021-05-{chance.randint(10, 28)}",
    "onset date": lambda chance, row: f"2001-05-{chance.randint(10, 28)}",
    "year": lambda chance, row: 2021,
    "country": lambda chance, row: chance.choice(["Brasil", "São Tomé", ""]),
}
ODD_DATES = [
    "09",
    "0",
    "209",
    "1009",
    "2190-04-09",
    "1900-01-01",
    "41311",
    "",
    "?",
    "#REF!",
    "9/4/09",
    "-999",
]


def saved_dates(chance):
    """The text, the name of each sample, whether a cell is odd, and whether it has two readings."""
    taxa = chance.choice([NAMES, [name[1:] for name in NAMES]])
    form = chance.choice(["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "parts"])
    if form == "parts":
        headings = chance.choice([("year", "month", "day"), ("Ano", "Mês", "Dia")])
        parts = zip(*(day.timetuple()[:3] for day in DAYS), strict=True)
        columns = dict(zip(headings, map(list, parts), strict=True))
    else:
        heading = chance.choice(
            ["date", "Date", "CollectionDate", "collection_date", "Data de coleta", "collected"]
        )
        columns = {heading: [day.strftime(form) for day in DAYS]}
    is_plain_date = columns.keys() & {"date", "Date"}
    if is_odd := chance.random() < 0.3:
        next(iter(columns.values()))[chance.randrange(8)] = chance.choice(ODD_DATES)
    columns[chance.choice(["name", "strain", "Amostra", "#name", "Sample ID"])] = taxa
    order = chance.sample(range(8), 8)
    columns = {heading: [cells[row] for row in order] for heading, cells in columns.items()}
    for heading in chance.sample(list(DECOYS), chance.randint(0, 3)):
        columns.setdefault(heading, [DECOYS[heading](chance, row) for row in range(8)])
    has_rival = (taxa != NAMES and (form == "parts" or columns.keys() & {"", "id"})) or (
        form == "parts" and (columns.keys() >= {"Ano", "year"} or "onset date" in columns)
    )
    has_rival = has_rival or (is_plain_date and "year" in columns)  # The decoy contradicts the dates.
    headings = sorted(chance.sample(list(columns), len(columns)), key=bool)  # R's row numbers come first.
    separator, quote = chance.choice([(",", ""), (";", ""), ("\t", ""), (",", '"'), (" ", '"')])
    rows = [headings, *zip(*(columns[heading] for heading in headings), strict=True)]
    lines = [separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows]
    title = chance.choice([[], [], ["Sample dates", ""], ["Amostras de 2021"]])
    if separator == " " and "Sample dates" in title:  # That title is also a header.
        has_rival = True
    return chance.choice(["\n", "\r\n"]).join([*title, *lines]), taxa, is_odd, has_rival


def test_however_dates_are_saved_they_are_read_as_meant_or_refused(tmp_path):
    path = tmp_path / "dates.txt"
    for seed in range(400):
        chance = random.Random(seed)
        text, taxa, is_odd, has_rival = saved_dates(chance)
        path.write_bytes(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        try:
            found = tip_times(path, dict(zip(taxa, taxa, strict=True)).get)[0]
        except hyla.InputError as error:
            assert (is_odd or has_rival) and error.file == str(path), text
            continue
        assert not is_odd and not found.are_ages, text
        assert np.allclose([found.spans[name] for name in taxa], [[noon(day)] for day in DAYS], 0, 1e-9), text
