"""Each optional part of a report is bounded by the size of the model, and says so when it is left out."""

import numpy as np
import pytest

import hyla
from hyla.compiler.work import WorkLimit
from hyla.results.checks import formula, predictive, stan, trees
from hyla.stan.lowering.terms import PriorTerms
from hyla.stan.top_level import stated_priors

SHORT = {"chains": 2, "warmup": 10, "draws": 60, "max_treedepth": 2, "seed": 1, "quiet": True}
LATENT_FIELD = """
transformed data { int n = 100; array[n] real place = linspaced_array(n, 0, 5); array[n] int count; for (i in 1:n) count[i] = i %/% 25; }
parameters { real<lower=0> reach; vector[n] z; }
model {
  matrix[n, n] root = cholesky_decompose(add_diag(gp_matern32_cov(place, 1.0, reach), 1e-8));
  vector[n] field = root * z;
  reach ~ lognormal(0, 0.3);
  z ~ std_normal();
  count ~ poisson_log(field);
}"""
HIERARCHY = (
    "parameters { real m; vector[N] a; } model { m ~ normal(0, 100); a ~ normal(m, 1); 0 ~ normal(m, 0.1); }"
)


def page_of(fit, tmp_path):
    fit.report(tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_finding_the_priors_passes_over_the_work_of_the_likelihood():
    programs = hyla.StanModel(code=LATENT_FIELD).target.programs
    terms = PriorTerms(programs)
    assert len(list(terms)) == 101
    assert terms._nodes_seen < 20 * 101
    assert [prior.text for prior in stated_priors(programs).values()] == [
        "lognormal(0, 0.3)",
        *["std_normal()"] * 100,
    ]


def test_the_report_of_a_latent_field_has_every_prior(tmp_path):
    page = page_of(hyla.sample(hyla.StanModel(code=LATENT_FIELD), **SHORT), tmp_path)
    assert (page.count('"lognormal(0, 0.3)"'), page.count('"std_normal()"')) == (1, 100)
    assert "Prior and likelihood were each made a little stronger" in page


def test_a_prior_of_endless_terms_spoils_only_its_own_parameter(monkeypatch):
    monkeypatch.setattr("hyla.stan.lowering.terms._MOST_NODES", 5000)
    code = (
        "parameters { real a; real b; } model { for (i in 1:100000000) a ~ normal(0, i); b ~ normal(1, 2); }"
    )
    assert stated_priors(hyla.StanModel(code=code).target.programs) == {1: ("normal(1, 2)", -np.inf, np.inf)}


def test_the_prior_of_too_many_parameters_is_not_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr("hyla.results.checks.model._MOST_COORDINATES", 3)
    page = page_of(hyla.sample(hyla.StanModel(code=HIERARCHY.replace("N", "3")), **SHORT), tmp_path)
    assert "For 3 more, no prior is drawn. The prior is not sampled, since the model has 4 parameters" in page


def test_a_loop_that_never_ends_under_the_prior_does_not_hold_up_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(stan, "_WORK_FOR_PRIOR", WorkLimit(1e8))
    code = HIERARCHY.replace("N", "1") + "generated quantities { real w = 0; while (m > 50) w = sin(w) + 1; }"
    page = page_of(hyla.sample(hyla.StanModel(code=code), **SHORT), tmp_path)
    assert "the program needs too much arithmetic" in page


def test_a_work_limit_changes_no_draw_and_counts_loops_of_any_length():
    code = "parameters { real x; } model { real t = x; for (i in 1:to_int(1000 + abs(x))) t = sin(t); target += t - x^2; }"
    model = hyla.StanModel(code=code)
    roomy, tight = (model.with_work_limit(WorkLimit(most), "Too much.", "") for most in (1e9, 1e6))
    assert (hyla.sample(roomy, **SHORT)["x"] == hyla.sample(model, **SHORT)["x"]).all()
    with pytest.raises(hyla.InputError, match="Too much"):
        hyla.sample(tight, **SHORT)


def test_sensitivity_is_limited_in_the_report_but_not_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(stan, "_WORK_FOR_SENSITIVITY", WorkLimit(200))
    fit = hyla.sample(
        hyla.StanModel(code="parameters { real m; } model { m ~ normal(0, 1); 0 ~ normal(m, 1); }"), **SHORT
    )
    assert "Sensitivity is left out" in page_of(fit, tmp_path)
    assert list(fit.sensitivity().index) == ["m"]


def test_a_formula_says_which_of_its_checks_are_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(predictive, "MOST_VALUES", 1000)
    monkeypatch.setattr(formula, "_MOST_POINTS_IN_EFFECT", 2)
    table = {"y": np.random.default_rng(1).normal(size=30), "g": list("abc") * 10}
    page = page_of(hyla.sample(hyla.FormulaModel("y ~ g", table), **SHORT), tmp_path)
    for words in (
        "g is left out, since it has 3 levels",
        "The predictive check is left out",
        "Sensitivity is left out",
    ):
        assert words in page


def test_a_large_tree_says_which_of_its_checks_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "_MOST_SEQUENCES_IN_REPORT", 3)
    (tmp_path / "four.fasta").write_text(">a\nACGTAC\n>b\nACGTAA\n>c\nACCTAA\n>d\nTCCTAA\n")
    fit = hyla.sample(
        hyla.PhyloModel(tmp_path / "four.fasta", model="JC"), generations=2000, seed=1, quiet=True
    )
    assert "each round would simulate 4 sequences" in page_of(fit, tmp_path)
