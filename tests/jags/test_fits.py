"""Whole runs: against closed forms, stored and resumed, and all that follows a fit."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import assert_within_error
from scipy import special, stats

import hyla
from conformance import jags_cases
from hyla.cli.commands import hyla as command
from hyla.jags.discrete import summation

OCCUPANCY = """model {
  psi ~ dbeta(1, 1)
  p ~ dbeta(2, 2)
  for (i in 1:length(y)) {
    z[i] ~ dbern(psi)
    y[i] ~ dbin(z[i] * p, 3)
  }
  occupied <- sum(z)
}"""
SEEN = np.array([0, 2, 0, 1, 0, 0, 3, 1, 0, 0, 2, 0])
GRID = np.meshgrid(*[np.linspace(0.001, 0.999, 500)] * 2, indexing="ij")


def site_likelihoods(psi, p):
    return psi * stats.binom.pmf(SEEN[:, None, None], 3, p) + (1 - psi) * (SEEN == 0)[:, None, None]


def moments(values, weights):
    mean = np.average(values, weights=weights)
    return {"mean": mean, "sd": np.sqrt(np.average((values - mean) ** 2, weights=weights))}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("occupancy")
    (folder / "frogs.bug").write_text(OCCUPANCY)
    (folder / "frogs.R").write_text(f"y <- c({', '.join(map(str, SEEN))})")
    (folder / "init.R").write_text(f"psi <- 0.5\nz <- c({'NA, ' * 11}1)")
    arguments = ["jags", folder / "frogs.bug", "--data", folder / "frogs.R", "--init", folder / "init.R"]
    arguments += ["--monitor", "psi", "--monitor", "occupied", "--monitor", "deviance"]
    done = CliRunner().invoke(
        command, list(map(str, [*arguments, "--out", folder / "run", "--seed", 1, "--json"]))
    )
    assert done.exit_code == 0, done.output
    assert list(json.loads(done.stdout)["parameters"]) == ["psi", "occupied", "deviance"]
    return folder


@pytest.fixture(scope="module")
def fit(folder):
    return hyla.load(folder / "run")


def test_occupancy_matches_quadrature(fit):
    psi, p = GRID
    weights = site_likelihoods(psi, p).prod(0) * stats.beta.pdf(p, 2, 2)
    assert fit.verdict.converged
    assert_within_error(fit["psi"], moments(psi, weights))
    assert_within_error(fit["p"], moments(p, weights))
    missed = psi * (1 - p) ** 3 / (psi * (1 - p) ** 3 + 1 - psi)
    counts = stats.binom.pmf(np.arange(8)[:, None, None], 7, missed)
    assert_within_error(fit["occupied"], moments(5 + np.arange(8), (counts * weights).sum((1, 2))))
    seen = stats.binom.logpmf(SEEN[SEEN > 0][:, None, None], 3, fit["p"]).sum(0)
    assert fit["deviance"] == pytest.approx(-2 * (seen + 3 * (fit["occupied"] - 5) * np.log1p(-fit["p"])))
    evidence = fit.evidence()
    assert evidence.log_evidence == pytest.approx(np.log(weights.mean()), abs=0.01 + 4 * evidence.error)


def test_loo_and_its_refits_leave_out_whole_sites_with_their_states_summed_out(fit):
    each = site_likelihoods(*GRID)
    weights = each.prod(0) * stats.beta.pdf(GRID[1], 2, 2)
    exact = np.log(weights.sum() / (weights / each).sum((1, 2))).sum()
    assert fit.loo().elpd == pytest.approx(exact, abs=0.15)
    folds = np.arange(len(SEEN)) % 2
    rests = [weights / each[folds == fold].prod(0) for fold in folds]
    exact = sum(np.log((rest * own).sum() / rest.sum()) for rest, own in zip(rests, each, strict=True))
    assert fit.kfold(folds=folds).elpd == pytest.approx(exact, abs=0.2)


def test_the_report_has_checks_that_the_program_did_not_write(fit, tmp_path):
    simulated = fit.to_arviz()["posterior_predictive"]["y"].to_numpy()
    assert simulated[..., 1].mean() == pytest.approx(3 * fit["p"].mean(), abs=0.06)
    assert fit.sensitivity().loc["p"].iloc[0] > 0
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "were summed out exactly" in page


def test_the_prior_is_drawn_exactly():
    model = hyla.JagsModel(code=OCCUPANCY, data={"y": SEEN}, monitor="occupied")
    draws = hyla.sample(model, prior_only=True, draws=4000, seed=1, quiet=True)["occupied"]
    assert_within_error(draws, moments(np.arange(13), None))


def test_coda_is_read_back(fit, tmp_path):
    paths = fit.export(tmp_path)
    assert paths[0].read_text().split("\n")[0] == f"psi 1 {fit['psi'].shape[1]}"
    np.testing.assert_array_equal(hyla.load(*paths, burnin=0)["occupied"], fit["occupied"])


def test_the_other_methods_serve_too(fit):
    weights = site_likelihoods(*GRID).prod(0) * stats.beta.pdf(GRID[1], 2, 2)
    assert hyla.optimize(fit.model, seed=1)["psi"] == pytest.approx(GRID[0].flat[weights.argmax()], abs=0.003)
    assert hyla.grid(fit.model, quiet=True).log_evidence == pytest.approx(np.log(weights.mean()), abs=0.01)


ROYLE_NICHOLS = """model {
  lambda ~ dgamma(2, 1)
  tau ~ dgamma(3, 3)
  for (i in 1:3) {
    e[i] ~ dnorm(0, tau)
    w[i] ~ dnorm(e[i], 1)
  }
  for (i in 1:length(y)) {
    N[i] ~ dpois(lambda)
    y[i] ~ dbin(1 - pow(0.6, N[i]), 3)
  }
}"""


@pytest.mark.parametrize("has_effects", [False, True])
def test_counts_that_are_sampled_find_their_start_and_resume_exactly(has_effects, tmp_path):
    data = {"y": SEEN} | ({"w": [0.5, -1, 2]} if has_effects else {})
    model = hyla.JagsModel(code=ROYLE_NICHOLS, data=data, monitor=["lambda", "tau"])
    assert "updated element by element: N[12]" in model.describe()
    options = {"seed": 1, "quiet": True, "warmup": 300, "chains": 2}
    whole = hyla.sample(model, draws=2000, **options)
    hyla.sample(model, draws=301, out=tmp_path / "run", threads=1, **options)
    np.testing.assert_array_equal(
        hyla.resume(tmp_path / "run", draws=2000, quiet=True).to_pandas(), whole.to_pandas()
    )

    rates, counts = np.linspace(0.001, 6, 600), np.arange(40)
    sites = stats.poisson.pmf(counts, rates[:, None]) @ stats.binom.pmf(SEEN, 3, 1 - 0.6 ** counts[:, None])
    assert_within_error(whole["lambda"], moments(rates, sites.prod(1) * stats.gamma.pdf(rates, 2)))
    taus = np.linspace(0.001, 9, 900)
    likelihood = stats.norm.pdf(np.array(data.get("w", []))[:, None], 0, np.sqrt(1 + 1 / taus)).prod(0)
    assert_within_error(whole["tau"], moments(taus, likelihood * stats.gamma.pdf(taus, 3, 0, 1 / 3)))
    with pytest.raises(hyla.InputError, match="monitor N"):
        whole.loo()
    with pytest.raises(hyla.InputError, match="cannot be summed out"):
        hyla.optimize(model)


def test_a_model_with_only_counts_and_one_whose_limits_depend_on_a_discrete_unknown():
    code = "model { n ~ dpois(300); y ~ dnorm(n, 0.01) }"
    fit, counts = hyla.sample(hyla.JagsModel(code=code, data={"y": 340}), seed=1, quiet=True), np.arange(600)
    assert_within_error(
        fit["n"], moments(counts, stats.poisson.pmf(counts, 300) * stats.norm.pdf(340, counts, 10))
    )

    code = "model { z ~ dbern(0.5); x ~ dunif(0, 1 + z); y ~ dnorm(x, 1) }"
    fit = hyla.sample(hyla.JagsModel(code=code, data={"y": 1.5}, monitor="z"), seed=1, draws=2000, quiet=True)
    masses = np.diff(special.ndtr(np.array([[0, 1], [0, 2]]) - 1.5))[:, 0] / [1, 2]
    assert_within_error(fit["z"], moments(np.arange(2), masses))


@pytest.mark.slow
@pytest.mark.parametrize("case", list(jags_cases.own()), ids=lambda each: each.name)
def test_each_ecological_program_reaches_a_good_verdict_with_no_starts(case):
    model = hyla.JagsModel(case.program, case.data, case.monitors)
    assert hyla.sample(model, seed=1, quiet=True).verdict.converged


def test_the_manuals_example_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/jags.md").read_text(encoding="utf-8")
    program, data, _, code, shown = re.findall(r"(?ms)^```\w+\n(.*?)^```", page)
    monkeypatch.chdir(tmp_path)
    Path("occupancy.bug").write_text(program)
    Path("frogs.R").write_text(data)
    exec(code, names := {"hyla": hyla})
    assert capsys.readouterr().out == shown
    assert f"heard at {np.sum(names['model'].data['heard'] > 0)} ponds" in page
    stated = int(re.search(r"`occupied` is (\d+)", page)[1])
    assert np.median(names["fit"]["occupied"]) == pytest.approx(stated, abs=1)


def test_a_seed_gives_the_same_draws_whatever_was_compiled_before(fit):
    fresh, options = hyla.JagsModel.from_sources(fit.model.sources()), {"seed": 2, "draws": 20, "quiet": True}
    hyla.optimize(fit.model, seed=1)
    fit.loo()
    np.testing.assert_array_equal(*(hyla.sample(each, **options).to_pandas() for each in (fresh, fit.model)))


def test_chains_that_cannot_leave_their_discrete_starts_are_not_trusted(monkeypatch):
    """The species can be absent only if all 30 sites are empty at once, which single updates never reach."""
    monkeypatch.setattr(summation, "_LARGEST_TABLE", 0)
    code = "model { w ~ dbern(0.5); for (i in 1:30) { z[i] ~ dbern(0.6 * w); y[i] ~ dbern(0.01 * z[i]) } }"
    model = hyla.JagsModel(code=code, data={"y": np.zeros(30)}, monitor="w")
    assert not hyla.sample(model, seed=1, chains=8, warmup=50, draws=200, quiet=True).verdict.converged


def test_unknowns_in_which_the_density_jumps_are_updated_one_by_one():
    code = (
        "model { a ~ dnorm(0, 1); b ~ dunif(0, 1); s ~ dexp(1); one ~ dbern(step(a - b)); y ~ dnorm(a, s) }"
    )
    model = hyla.JagsModel(code=code, data={"one": 1, "y": -0.5})
    assert "updated element by element: a, b\n" in model.describe() + "\n"
    fit, (a, b) = (
        hyla.sample(model, seed=1, quiet=True),
        np.meshgrid(np.linspace(0, 5, 1001), np.linspace(0, 1, 201)),
    )
    weights = stats.norm.pdf(a) * np.heaviside((a - b).round(9), 0.5) * stats.t.pdf(a + 0.5, 2)
    assert fit.verdict.converged
    assert_within_error(fit["a"], moments(a, weights))
    assert_within_error(fit["b"], moments(b, weights))
