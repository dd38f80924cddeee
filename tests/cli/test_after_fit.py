"""The commands that read a finished run give what Python gives."""

import json
from pathlib import Path

import pandas as pd
import pytest
import xarray
from click.testing import CliRunner
from results.conjugate import G, X, Y, sample

import hyla
from hyla.cli.commands import hyla as command


def invoke(line, status=0):
    result = CliRunner().invoke(command, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(line):
    return json.loads(invoke(f"{line} --json").stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("after")
    table = pd.DataFrame({"y": Y.clip(max=3), "x": X.clip(max=2), "f": ["=a", "b", "c"] * 8, "site": G})
    table.to_csv(folder / "data.csv", index=False)
    for name, formula in (("full", "y ~ f + x"), ("plain", "y ~ x")):
        sample(hyla.FormulaModel(formula, folder / "data.csv", priors="b ~ normal(0, 1)"), out=folder / name)
    return folder


@pytest.fixture(autouse=True)
def fit(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return hyla.load("full")


def test_scores(fit):
    assert as_json("loo full --no-refit")["elpd"] == fit.loo(refit=False).elpd
    assert as_json("evidence full")["log_evidence"] == fit.evidence().log_evidence
    assert "Each of the 6 groups" in invoke("kfold plain --k 2 --group site --table data.csv").stdout
    assert "Bayes factor" in invoke("compare full plain --by evidence").stdout
    assert as_json("hypothesis full x>0")["hypotheses"][0]["probability"] == (fit["b_x"] > 0).mean()
    assert "evidence_ratio" in invoke("hypothesis full x=0").stdout


def test_averages(fit):
    expected = fit.contrasts("f", method={"rest": [-1, 0.5, 0.5]}, conditions={"x": 1})["mean"].item()
    [row] = as_json("contrasts full f --method rest=-1,0.5,0.5 --conditions x=1")["contrasts"]
    assert (row["contrast"], row["mean"]) == ("rest", expected)
    assert "=a - b" in invoke("contrasts full f").stdout
    assert as_json("slopes full")["slopes"][0]["mean"] == pytest.approx(fit["b_x"].mean())
    invoke("marginal-means full f --out means.csv")
    assert pd.read_csv("means.csv")["f"].tolist() == ["'=a", "b", "c"]


def test_names_figures_and_arviz():
    assert list(as_json("summary full --only b_f* --only sigma")["parameters"]) == ["b_fb", "b_fc", "sigma"]
    assert invoke("plot full predictive --stat sd --group f").stdout == "data-predictive-1.png\n"
    invoke("plot full conditional-effects x:f --no-points --out effect.svg")
    assert Path("effect.svg").read_text(encoding="utf-8").startswith("<?xml")
    invoke("export full --arviz full.nc")
    with xarray.open_datatree("full.nc", engine="h5netcdf") as tree:
        assert tree["log_likelihood"]["y"].shape[2] == 24
    assert "b_x" in invoke("summary full.nc").stdout
    assert "cannot be written" in invoke("export full --arviz full.nc", status=2).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compare full plain --k 3", "--k does not apply to loo"),
        ("kfold full --group site", "--table FILE"),
        ("plot full intervall", "Did you mean 'intervals'"),
        ("plot full trace --type bars", "--type does not apply"),
        ("plot full predictive bars", "such as --type"),
        ("plot full trace --out trace.doc", "PNG, PDF or SVG"),
        ("predict full --groups site --no-groups", "Keep one"),
        ("summary full --only b_z*", "has no 'b_z*'"),
    ],
)
def test_bad_options(line, words):
    assert words in invoke(line, status=2).stderr
