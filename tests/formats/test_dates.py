import datetime

import pytest

from hyla.core.errors import InputError
from hyla.formats.dates import tip_times

NOON = 0.5 / 365
MARCH_25 = 2014 + 83 / 365 + NOON


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "dates.csv").write_bytes(text.encode(encoding))
    return tip_times(tmp_path / "dates.csv", lambda name: name if name in ("a", "b", "São") else None)[0]


@pytest.mark.parametrize(
    "text",
    [
        "name,date\na,2014-03-25\nb,2015-01-01\n",
        "a\t2014/03/25\nb\t2015/1/1",
        "a 2014-03-25T10:00:00Z\nb 2015-01-01\n",
        "amostra;idade;Data de coleta\r\na;34;25/03/2014\r\nb;51;01/01/2015\r\nc;9;\r\n",
        "collection_date,strain\n03/25/2014,a\n01/01/2015,b\n",
        "id,date,date_submitted\na,25-Mar-2014,2020-01-01\nb,1-jan-2015,2020-01-01\n",
        "Samples of 2015\n\nname,when\na,25.03.2014\nb,01.01.2015\na,25.03.2014\n",
    ],
)
def test_a_day_is_the_same_however_it_is_saved(tmp_path, text):
    found = read(tmp_path, text)
    assert not found.are_ages
    assert [*found.spans["a"], *found.spans["b"]] == pytest.approx([MARCH_25] * 2 + [2015 + NOON] * 2)


@pytest.mark.parametrize(
    ("cell", "span"),
    [
        ("2014", (2014, 2015)),
        ("2014-XX-XX", (2014, 2015)),
        ("2014-12", (2015 - 31 / 365, 2015)),
        ("dez/2014", (2015 - 31 / 365, 2015)),
        ("12/2014", (2015 - 31 / 365, 2015)),
        ("2014.5", (2014.5, 2014.5)),
        ("2010.5:2012.25", (2010.5, 2012.25)),
        ("2010-2012", (2010, 2013)),
    ],
)
def test_among_days_a_coarser_date_is_all_of_its_span(tmp_path, cell, span):
    assert read(tmp_path, f"name,date\na,{cell}\nb,2015-01-01\n").spans["a"] == pytest.approx(span)


def test_numbers_are_years_or_ages_as_their_heading_says(tmp_path):
    assert read(tmp_path, "nome;ano\nSão;2014,5\nb;2010\n", "cp1252").spans == {
        "São": (2014.5,) * 2,
        "b": (2010,) * 2,
    }
    ages = read(tmp_path, "taxon,Age (Ma)\na,66\nb,72.1-66\n")
    assert ages.are_ages and ages.spans == {"a": (66, 66), "b": (66, 72.1)}


def test_a_mapping_may_hold_dates_of_any_kind():
    found = tip_times({"a": datetime.date(2014, 3, 25), "b": 2015.5, "c": "2014-03-25"}, str)[0].spans
    assert [found[name][1] for name in "abc"] == pytest.approx([MARCH_25, 2015.5, MARCH_25])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("name,date\na,03/04/2014\nb,05/06/2014\n", 2, "ambiguous"),
        ("name,date\na,13/04/2014\nb,05/16/2014\n", 2, "ambiguous"),
        ("name,date\na,2014-02-30\n", 2, "no such date"),
        ("name,date\na,2014\nb,\n", 3, "missing"),
        ("name,date\na,2014\nb,spring\n", 3, "'spring' cannot be read"),
        ("name,date\na,2014\nb,nan\n", 3, "missing"),
        ("name,date\na,2014\na,2015\n", 3, "two different"),
        ("name,date\na,41311\n", 2, "not a year"),
        ("name,age\na,-3\n", 2, "out of range"),
        ("a,66\nb,72\n", 1, "dates or ages"),
        ("name,height,weight\na,1,2\n", 1, "No column"),
        ("name,date of birth,date of death\na,1,2\n", 1, "could all be meant"),
        ("name,date\nx,2014\n", None, "names no taxon"),
    ],
)
def test_what_is_unclear_is_refused_at_its_line(tmp_path, text, line, words):
    with pytest.raises(InputError, match=words) as caught:
        read(tmp_path, text)
    assert caught.value.line == line
