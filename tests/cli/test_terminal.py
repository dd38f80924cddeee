"""What reaches a terminal or a pipe, and what a shell passes in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click.core
import pytest
from click.testing import CliRunner

import hyla
from hyla import cli
from hyla.cli.commands import hyla as command
from hyla.core.terminal import escaped

TITLE = "\x1b]0;TITLE\x07"
SHOWN = r"\x1b]0;TITLE\x07"
TABLE = f"y,g\n1,a\n2,a\n3,{TITLE}b\n4.5,{TITLE}b\n"
STORED = Path(__file__).parents[1] / "runner" / "formats" / "1"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_is_escaped(text):
    assert "TITLE" in text
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)


def output_of(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False, color=True).output


def test_only_what_a_terminal_would_obey_is_escaped():
    assert escaped("a\x1b[2J\r\x08\x7f\x9b\u202eb") == r"a\x1b[2J\r\x08\x7f\x9b\u202eb"
    ordinary = "Hyla\u00d7Boana\tAÇÃO 蛙 می\u200cرود\nC:\\data"
    assert escaped(ordinary) == ordinary


def test_the_labels_of_a_table_are_shown_escaped_and_kept_as_they_are():
    Path("escape.csv").write_text(TABLE)
    assert_is_escaped(output_of("fit", "y ~ g", "escape.csv", "--check"))
    assert_is_escaped(output_of("fit", "y ~ g", "escape.csv", "--draws", "20", "--seed", "1", "--out", "run"))
    assert_is_escaped(output_of("predict", "run"))
    fit = hyla.load("run")
    assert_is_escaped(str(fit))
    assert_is_escaped(str(fit.model))
    assert TITLE in Path("run/model/table.json").read_text().encode().decode("unicode_escape")


def test_errors_and_notes_are_escaped(caplog):
    Path("escape.csv").write_text(TABLE)
    assert_is_escaped(output_of("fit", "y ~ g", "escape.csv", "--reference", f"g={TITLE}"))
    assert_is_escaped(output_of("export", "run", TITLE))
    with pytest.raises(hyla.InputError) as refusal:
        hyla.PhyloModel({"a": "AC", "b": "AC", "c": "AG"}, outgroup=TITLE)
    assert SHOWN in str(refusal.value)
    hyla.PhyloModel({"a": "AC", "b": "AC", TITLE: "--"})
    assert SHOWN in caplog.messages[0]


def test_what_a_stan_program_prints_is_escaped(capsys):
    hyla.StanModel(code=f'transformed data {{ print("{TITLE}"); }}')
    assert capsys.readouterr().err == f"{SHOWN}\n"


def test_a_closed_pipe_loses_neither_the_run_nor_its_report():
    Path("a.stan").write_text(
        "parameters { real x; } model { x ~ normal(0, 1); } generated quantities { print(x); }"
    )
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-m", "hyla", "stan", "a.stan", "--draws", "20", "--out", "run"]
    with os.fdopen(writing, "wb") as closed:
        status = subprocess.run(arguments, stdout=closed, stderr=closed).returncode
    assert (status, hyla.load("run").finished, Path("run/report.html").is_file()) == (0, True, True)


def test_windows_leaves_the_arguments_alone(monkeypatch):
    received = []
    monkeypatch.setattr(click.core, "os", SimpleNamespace(name="nt", environ={}))
    monkeypatch.setattr(command.commands["fit"], "callback", lambda formula, **rest: received.append(formula))
    for module, name in ((cli.gc, "freeze"), (cli.gc, "set_threshold"), (cli.signal, "signal")):
        monkeypatch.setattr(module, name, lambda *arguments: None)
    monkeypatch.setattr(cli, "os", SimpleNamespace(environ={}))
    monkeypatch.setenv("z", "1")
    monkeypatch.setattr(sys, "argv", ["hyla", "fit", "y ~ I(x %% 2) + $z", "table.csv"])
    with pytest.raises(SystemExit):
        cli.main()
    assert received == ["y ~ I(x %% 2) + $z"]


def test_compare_expands_a_pattern_itself(monkeypatch):
    for name in ("run-1", "run-2"):
        shutil.copytree(STORED / "formula", name)
    compared = []

    def compare(fits, *options):
        compared.extend(fits)
        raise hyla.InputError("That is all.", "")

    monkeypatch.setattr("hyla.cli.scores.require_comparable", compare)
    output_of("compare", "run-*")
    assert compared == ["run-1", "run-2"]
