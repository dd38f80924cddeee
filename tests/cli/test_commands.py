import json
import os
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from helpers import DEMO

from hyla import load
from hyla.cli.commands import hyla
from hyla.cli.output import free_folder
from hyla.formats.newick import parse_newick

HEIGHTS = ["stan", str(DEMO / "heights.stan"), "--data", str(DEMO / "heights.json")]
FROGS = ["phylo", str(DEMO / "frogs.nex"), "--model", "JC"]
FIGURES = {"mean", "sd", "median", "eti", "hpd", "rhat", "ess_bulk", "ess_tail", "mcse_mean"}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments, status=0):
    result = CliRunner().invoke(hyla, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_runs_are_numbered_and_summarised_again(tmp_path):
    first, second = (invoke(*HEIGHTS, "--seed", "1", "--prob", "0.89") for _ in range(2))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["heights-1", "heights-2"]
    assert first.stdout == second.stdout == invoke("summary", "heights-1", "--prob", "0.89").stdout
    assert "5.5%" in first.stdout
    assert "You can trust this run" in first.stdout


def test_a_seed_gives_the_same_draws_in_another_process():
    outputs = [python("-m", "hyla", *HEIGHTS, "--seed", "7", "--json").stdout for _ in range(2)]
    assert json.loads(outputs[0])["parameters"] == json.loads(outputs[1])["parameters"]


def test_json_of_a_grid():
    limits = ["--limits", "mu=149,5:157", "--limits", "sigma=5.5:11.6", "--points", "200"]
    result = json.loads(invoke(*HEIGHTS, "--method", "grid", *limits, "--json").stdout)
    assert set(result["parameters"]["mu"]) == {*FIGURES, "map"}
    assert result["parameters"]["mu"]["rhat"] is None
    assert result["log_evidence"] == pytest.approx(-110.50148096)
    assert (result["finished"], result["verdict"]["converged"]) == (True, False)


def test_json_of_trees():
    result = json.loads(invoke("phylo", str(DEMO / "frogs.nex"), "--generations", "20000", "--json").stdout)
    assert set(result["parameters"]["TL"]) == FIGURES
    assert {
        "taxa": ["Scinax_fuscovarius", "Scinax_ruber"],
        "probability": pytest.approx(1, abs=0.01),
    } in result["splits"]
    assert result["asdsf"] > 0
    assert set(result["seconds"]) == {"compile", "sample"}


def test_check_prints_the_model_and_writes_nothing(tmp_path):
    assert "Prior: mu ~ normal(160, 20); sigma ~ exponential(0.1)" in invoke(*HEIGHTS, "--check").stdout
    assert "GTR+I+G" in invoke("phylo", str(DEMO / "frogs.nex"), "--model", "GTR+I+G", "--check").stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stan", "absent.stan"], "absent.stan: The file cannot be read"),
        (HEIGHTS[:2], "no value for 'int<lower=0> N'"),
        ([*HEIGHTS, "--prob", "95"], "such as 0.95"),
        ([*HEIGHTS, "--method", "grid", "--limits", "mu"], "cannot be read"),
        (["phylo", str(DEMO / "heights.json")], "heights.json"),
        (["summary", "."], "not a Hyla run folder"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(tmp_path, arguments, cause):
    result = invoke(*arguments, status=2)
    assert cause in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_a_stopped_run_has_status_3():
    result = invoke(*HEIGHTS, "--draws", "1000000", "--thin", "100", "--max-time", "0.2", "--json", status=3)
    assert json.loads(result.stdout)["finished"] is False


def test_heavy_libraries_stay_off_the_short_paths():
    probe = "import atexit, sys, hyla.cli; atexit.register(lambda: print(*sys.modules)); hyla.cli.main()"
    slow = {"pandas", "scipy.stats", "scipy.optimize", "scipy.special", "matplotlib"}
    assert not {*slow, "numba", "numpy"} & set(python("-c", probe, "--help").stdout.split())
    assert not slow & set(python("-c", probe, *HEIGHTS).stdout.split())


def test_every_run_ends_in_a_report_and_other_programs_files_get_one_beside_them():
    invoke(*FROGS, "--generations", "2000", "--out", "run")
    assert "Can I trust it?" in Path("run/report.html").read_text(encoding="utf-8")
    files = sorted(map(str, Path("run").glob("*.run?.[pt]")))
    assert [invoke("report", *files).stdout.strip() for _ in range(2)] == [
        "frogs-report-1.html",
        "frogs-report-2.html",
    ]
    assert (
        json.loads(invoke("summary", *files, "--json").stdout)["splits"]
        == json.loads(invoke("summary", "run", "--json").stdout)["splits"]
    )


@pytest.mark.parametrize("source", ["stan", "phylo", "block"])
def test_a_run_without_the_likelihood_says_so_everywhere(tmp_path, source):
    matrix = (
        "begin data; dimensions ntax=4 nchar=2; format datatype=dna; matrix\na AC\nb AG\nc CC\nd CT\n; end;"
    )
    (tmp_path / "a.nex").write_text(f"#NEXUS\n{matrix} begin mrbayes; mcmc data=no ngen=2000; end;")
    arguments = {
        "stan": [*HEIGHTS, "--prior-only", "--draws", "50"],
        "phylo": [*FROGS, "--prior-only", "--generations", "2000"],
        "block": ["phylo", "a.nex"],
    }[source]
    assert "The likelihood is left out." in invoke(*arguments, "--check").stdout
    result = invoke(*arguments, "--out", "run")
    assert "The likelihood is left out." in result.stderr
    for text in (result.stdout, invoke("summary", "run").stdout):
        assert "prior only" in text.splitlines()[0]
        assert "Note: The likelihood was left out" in text
    assert json.loads(invoke("summary", "run", "--json").stdout)["prior_only"] is True


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8(tmp_path, caplog):
    caplog.set_level("ERROR", "hyla")  # pytest's workers could not pass such a name on
    name = os.fsdecode(b"r\xe3")
    (tmp_path / f"{name}.nex").write_bytes((DEMO / "frogs.nex").read_bytes())
    invoke("phylo", f"{name}.nex", "--model", "JC", "--generations", "1000", "--out", "run")
    invoke("report", "run")
    assert json.loads((tmp_path / "run/run.json").read_text(encoding="utf-8"))["origin"]["name"] == name
    assert "<h1>r?</h1>" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


def test_export_of_trees(tmp_path):
    invoke(*FROGS, "--generations", "1000", "--samplefreq", "10", "--out", "run")
    consensus, *runs = (Path(line) for line in invoke("export", "run").stdout.splitlines())
    trees = load("run").trees
    assert consensus.read_text(encoding="utf-8") == trees.consensus().newick + "\n"
    written = [path.read_text(encoding="utf-8").splitlines() for path in runs]
    assert list(map(len, written)) == [75, 75]
    assert parse_newick(written[1][-1]).lengths.sum() == pytest.approx(load("run")["TL"][1, -1])
    assert "already there" in invoke("export", "run", status=2).stderr


def test_export_of_a_run_with_no_estimates():
    invoke(
        *HEIGHTS, "--warmup", "100000000", "--thin", "1000", "--max-time", "0.05", "--out", "run", status=3
    )
    assert "before its tuning ended" in invoke("export", "run", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*HEIGHTS, "--iter", "100", "--warmup", "100"], "leaves no draw"),
        ([*HEIGHTS, "--draws", "1000000000000"], "GB"),
        ([*HEIGHTS, "--init", "start.json", "--init", "start.json"], "2 starts for 4 chains"),
        (
            [*HEIGHTS, "--method", "optimize", "--init", "start.json", "--init", "start.json"],
            "several starts",
        ),
        ([*HEIGHTS, "--method", "grid", "--limits", "nu=1:2"], "not a parameter"),
        ([*HEIGHTS, "--method", "grid", "--limits", "mu=2:1"], "not a range"),
        ([*HEIGHTS, "--method", "grid", "--limits", "sigma=-2:-1"], "zero everywhere"),
        ([*HEIGHTS, "--method", "grid", "--limits", "sigma=-2:-1", "--limits", "mu=1:2"], "zero everywhere"),
        ([*HEIGHTS, "--method", "grid", "--points", "100000"], "cells"),
        ([*HEIGHTS, "--out", "."], "already there"),
        ([*HEIGHTS, "--out", "start.json/run"], "cannot be written"),
        ([*FROGS, "--out", "."], "already there"),
        ([*FROGS, "--generations", "1000000000000", "--samplefreq", "1"], "GB"),
    ],
)
def test_check_refuses_what_the_run_refuses(tmp_path, arguments, cause):
    (tmp_path / "start.json").write_text('{"mu": 150}')
    for check in ([], ["--check"]):
        assert cause in invoke(*arguments, *check, status=2).stderr


def test_a_report_that_cannot_be_written_leaves_the_status_alone(tmp_path):
    invoke(*HEIGHTS, "--out", "run", "--draws", "1000000", "--max-time", "0.01", status=3)
    (tmp_path / "run/report.html").unlink()
    (tmp_path / "run/report.html").mkdir()
    assert "There is no report" in invoke("resume", "run", "--max-time", "0.01", status=3).stderr


def test_a_default_folder_is_reserved_and_given_back_if_unused(tmp_path):
    with click.Context(hyla):
        assert [free_folder("run").name for _ in range(2)] == ["run-1", "run-2"]
    assert not list(tmp_path.iterdir())
