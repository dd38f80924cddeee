import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from hyla.cli.commands import hyla


def invoke(*arguments, status=0):
    result = CliRunner().invoke(hyla, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    rows = pd.DataFrame(
        {
            "local": ["=A1", "sul", "norte"] * 20,
            "dose": np.repeat(["baixa", "média", "alta"], 20),
            "ano": [2020, 2021] * 30,
        }
    )
    rows["ovos"] = random.poisson(np.exp(1 + 0.5 * (rows["local"] == "sul")))
    rows.to_csv("ninhos.csv", sep=";", index=False, encoding="cp1252")
    pd.DataFrame(np.eye(3) + 0.3, *[["sul", "norte", "=A1"]] * 2).to_csv("A.csv")


def test_fit_predict_compare_and_report():
    options = ["--family", "poisson", "--prior", "b ~ normal(0, 1)", "--seed", "1"]
    levels = ["--reference", "local=norte", "--factor", "ano", "--ordered", "dose=baixa,média,alta"]
    result = json.loads(
        invoke("fit", "ovos ~ local + ano + mo(dose)", "ninhos.csv", *options, *levels, "--json").stdout
    )
    assert list(result["parameters"])[:5] == [
        "b_Intercept",
        "b_localEQA1",
        "b_localsul",
        "b_ano2021",
        "bsp_modose",
    ]
    assert (result["rows"]["used"], result["priors"]["b_localsul"]) == (60, "normal(0, 1)")
    shown = invoke("fit", "ovos ~ 1", "ninhos.csv", *options[:2]).stdout
    assert invoke("summary", "ninhos-2").stdout == shown

    invoke("predict", "ninhos-1", "ninhos.csv", "--kind", "mean", "--out", "new.csv")
    predicted = pd.read_csv("new.csv")
    assert predicted.loc[0, ["row", "local", "dose"]].tolist() == [1, "'=A1", "baixa"]
    assert json.loads(invoke("predict", "ninhos-1", "--kind", "mean", "--json").stdout)["predictions"][1][
        "mean"
    ] == pytest.approx(predicted["mean"][1])
    assert "cannot be written" in invoke("predict", "ninhos-1", "--out", "new.csv", status=2).stderr

    assert list(json.loads(invoke("compare", "ninhos-2", "ninhos-1", "--json").stdout)["models"]) == [
        "ninhos-1",
        "ninhos-2",
    ]
    assert "elpd_loo" in invoke("compare", "ninhos-1").stdout
    assert "Regression Coefficients" in Path(invoke("report", "ninhos-1").stdout.strip()).read_text(
        encoding="utf-8"
    )


def test_the_stored_program_runs_by_itself():
    arguments = ["fit", "ovos ~ (1 | gr(local, cov = A))", "ninhos.csv", "--data2", "A=A.csv"]
    assert "Priors:" in invoke(*arguments, "--check").stdout
    invoke(*arguments, "--draws", "10", "--out", "run")
    assert invoke(*arguments, "--stan-code").stdout == Path("run/model/model.stan").read_text()
    assert (
        "sd_local"
        in invoke("stan", "run/model/model.stan", "--data", "run/model/data.json", "--draws", "10").stdout
    )


def test_a_fit_loads_neither_pandas_nor_scipys_distributions():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "hyla",
        "fit",
        "ovos ~ (1 | local)",
        "ninhos.csv",
        "--draws",
        "10",
    ]
    loaded = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "hyla.formula.regression" in loaded
    assert not loaded & {"pandas", "scipy.stats", "matplotlib"}
