"""The verdict leads with one thing to do, is short, and speaks the language of the interface in use."""

import re

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DEMO, heights_model

import hyla
from hyla.cli.commands import hyla as command
from hyla.core.interface import in_python
from hyla.methods.chains import Lengths


@pytest.mark.parametrize(
    ("typed", "called"),
    [
        ("try --adapt-delta 0.99.", "try adapt_delta=0.99."),
        ("use --method nuts, or --method mc3", 'use method="nuts", or method="mc3"'),
        ('--prior "b ~ normal(0, 1)"', 'priors="b ~ normal(0, 1)"'),
        ("--clock-rate or --calibrate, then hyla resume", "clock_rate= or calibrations=, then hyla.resume"),
    ],
)
def test_options_in_python(typed, called):
    assert in_python(typed) == called


def test_advice_suits_the_interface(tmp_path):
    arguments = ["stan", str(DEMO / "heights.stan"), "--data", str(DEMO / "heights.json"), "--draws", "30"]
    printed = CliRunner().invoke(command, [*arguments, "--seed", "1", "--out", str(tmp_path)]).stdout
    assert re.search(r"Do not trust this run yet\. Run longer \(try --draws \d+\)\.\n", printed)
    assert re.fullmatch(r"Run longer \(try draws=\d+\)\.", hyla.load(tmp_path).verdict.advice)


def test_at_most_three_quantities_are_named():
    model = hyla.StanModel(code="parameters { vector[40] x; } model { x ~ std_normal(); }")
    text = str(hyla.sample(model, draws=20, seed=1).verdict)
    assert len(set(re.findall(r"x\[\d+\]|lp__", text))) == 3
    assert text.count("draws=") == 1


def test_long_names_of_taxa_do_not_swamp_it():
    random = np.random.default_rng(1)
    names = [f"A/Some_very_long_place/{number}/2009|{'accession_' * 12}{number}" for number in range(12)]
    alignment = {name: "".join(random.choice(list("AC"), 8)) for name in names}
    model = hyla.PhyloModel(alignment, "JC", clock="strict")
    verdict = hyla.sample(model, generations=300, chains=1, seed=1).verdict
    assert "fewest of the split (A/Some" in str(verdict)
    assert max(map(len, str(verdict).splitlines())) < 400


@pytest.mark.parametrize(
    ("limit", "value", "advice"),
    [
        ("nuts._LENGTHS", Lengths(200, 20, 40), r"draws=1000\), as this run stopped at its cap of 40 draws"),
        ("chains._MOST_NUMBERS", 4 * 3 * 1000, r"thin=\d+\), as this run stopped at its cap on storage"),
    ],
)
def test_a_cap_is_named(monkeypatch, limit, value, advice):
    monkeypatch.setattr(f"hyla.methods.{limit}", value)
    options = (
        {"method": "metropolis", "window": 1, "init": {"mu": 153}} if limit == "chains._MOST_NUMBERS" else {}
    )
    assert re.search(advice, hyla.sample(heights_model(), seed=1, **options).verdict.advice)


def test_the_fixed_elements_of_a_matrix_are_no_failure_to_move():
    model = hyla.StanModel(
        code="""parameters { cholesky_factor_corr[3] L; cholesky_factor_corr[1] one; array[2] simplex[1] p; }
            model { L ~ lkj_corr_cholesky(2); }"""
    )
    assert hyla.sample(model, seed=1).verdict.converged
