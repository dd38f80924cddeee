"""The rows of the lecture on trees that need no alignment. Those that do are in tests/phylo."""

import numpy as np
import pytest
from helpers import DEMO
from scipy import stats

import hyla
from hyla.posterior.diagnostics.convergence import rhat

PEAKS = """parameters { real x; }
model { target += log_mix(0.3, normal_lpdf(x | -15, 1), normal_lpdf(x | 15, 1)); }"""


@pytest.mark.parametrize(("jumps", "expected"), [([1], 0.75), ([1, 1], 0.9), ([1, 1, 0], 9 / 11)])
def test_two_origami_frogs(jumps, expected):
    def log_density(frog):
        upright = {"Joe": 0.6, "Herman": 0.2}[frog]
        return np.log(0.5) + sum(np.log(upright if jump else 1 - upright) for jump in jumps)

    fit = hyla.grid(log_density, {"frog": ["Joe", "Herman"]}, seed=1)
    assert fit.marginal("frog")["Joe"] == pytest.approx(expected)
    assert fit.summary().loc["frog=Joe", "mean"] == pytest.approx(expected)
    assert (fit["frog"] == "Joe").mean() == pytest.approx(expected, abs=0.02)
    assert fit.map == {"frog": "Joe"}


def test_joint_to_marginal():
    joint = np.array([[0.10, 0.07, 0.12], [0.05, 0.22, 0.06], [0.05, 0.19, 0.14]])
    fit = hyla.grid(
        lambda length, tree: np.log(joint[length, tree]), {"length": [0, 1, 2], "tree": [0, 1, 2]}
    )
    assert fit.marginal("tree").tolist() == pytest.approx([0.20, 0.48, 0.32])
    assert fit.marginal("length").tolist() == pytest.approx([0.29, 0.33, 0.38])
    assert fit.log_evidence == pytest.approx(0, abs=1e-12)


def test_a_window_too_narrow_too_wide_and_right():
    model, sizes = hyla.StanModel(code="parameters { real x; } model { x ~ std_normal(); }"), []
    for window in (0.2, 200, 7):
        fit = hyla.sample(model, method="metropolis", window=window, draws=20_000, seed=1)
        exact = 2 * stats.norm.cdf(-np.linspace(0, window / 2, 100_001) / 2).mean()
        assert fit.acceptance["sliding window"] == pytest.approx(exact, abs=0.01)
        sizes.append(fit.summary().loc["x", "ess_bulk"])
    assert sizes[2] > 5 * max(sizes[:2])


def test_burn_in_and_thinning():
    model = hyla.StanModel(code="parameters { real x; } model { x ~ std_normal(); }")
    options = {"method": "metropolis", "window": 0.5, "init": {"x": 100}, "warmup": 0, "seed": 1}
    whole = hyla.sample(model, draws=20_000, **options)
    trimmed = hyla.sample(model, draws=2000, thin=10, burnin=0.25, **options)
    assert np.array_equal(trimmed["x"], whole["x"][:, 9::10][:, 500:])
    assert not whole.verdict.converged
    assert abs(trimmed["x"].mean()) < 0.2 < whole["x"].mean()


def test_one_chain_stays_on_its_peak_and_the_verdict_says_so():
    fit = hyla.sample(hyla.StanModel(code=PEAKS), method="metropolis", window=5, chains=8, draws=4000, seed=1)
    assert set((fit["x"] < 0).mean(axis=1)) == {0, 1}
    assert "separate peaks" in fit.verdict.problems[0]


def test_coupled_chains_get_both_weights_right():
    fit = hyla.sample(hyla.StanModel(code=PEAKS), method="mc3", draws=20_000, seed=1)
    assert fit.verdict.converged
    assert (fit["x"] < 0).mean() == pytest.approx(0.3, abs=4 * fit.summary().loc["x", "mcse_mean"] / 30)
    assert fit.swap_rates == pytest.approx(np.full((4, 3), 0.5), abs=0.2)
    assert "swap rates" in str(fit)


def test_heats_follow_the_lectures_formula():
    fit = hyla.sample(hyla.StanModel(code=PEAKS), method="mc3", temp=0.2, runs=1, draws=10, seed=1)
    assert fit.heats[0] == pytest.approx([1, 0.83, 0.71, 0.62], abs=0.0051)


def test_convergence_between_runs_and_summaries_of_trees(tmp_path):
    fit = hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex"), seed=1, out=tmp_path / "run")
    trees, credible = fit.trees, fit.trees.credible_set(0.95)
    assert fit.verdict.converged
    assert 0 < trees.asdsf < 0.01
    assert rhat(fit["TL"]) == pytest.approx(1, abs=0.01)
    assert credible[0].newick == trees.most_probable().newick
    assert (
        sum(tree.probability for tree in credible[:-1])
        < 0.95
        <= sum(tree.probability for tree in credible) + 1e-9
    )
    majority = trees.splits().query("probability > 0.5").probability
    assert sorted(trees.consensus().support.values()) == sorted(majority)
    assert hyla.load(tmp_path / "run").to_json() == fit.to_json()


PRIORS = {
    "normal(160, 20)": stats.norm(160, 20),
    "beta(2, 5)": stats.beta(2, 5),
    "gamma(2, 4)": stats.gamma(2, scale=1 / 4),
    "exponential(0.1)": stats.expon(scale=10),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "lognormal(0, 0.5)": stats.lognorm(0.5),
    "dirichlet(1, 2, 3)": stats.dirichlet([1, 2, 3]),
    "discrete_uniform(1, 6)": stats.randint(1, 7),
    "binomial(10, 0.3)": stats.binom(10, 0.3),
    "multinomial([0.2, 0.3, 0.5], 10)": stats.multinomial(10, [0.2, 0.3, 0.5]),
    "poisson(4)": stats.poisson(4),
}


@pytest.mark.parametrize("text", PRIORS)
def test_each_prior_can_be_drawn_from_and_plotted(text):
    prior, exact = hyla.prior(text), PRIORS[text]
    draws = prior.draw(20_000, seed=1)
    assert (abs(draws.mean(0) - exact.mean()) < 4 * draws.std(0) / np.sqrt(len(draws))).all()
    log_density = exact.logpmf if draws.dtype.kind == "i" else exact.logpdf
    assert prior.log_density(draws[:5]) == pytest.approx([float(log_density(each)) for each in draws[:5]])
    assert prior.plot().axes[0].lines


def test_a_prior_is_zero_outside_its_support_and_refuses_nonsense():
    assert hyla.prior("poisson(4)").log_density([-1, 0.5]).tolist() == [-np.inf, -np.inf]
    for text, cause in (
        ("beta(2)", "cannot take"),
        ("normal(0, -1)", "positive"),
        ("betta(1, 1)", "'beta'"),
        ("}", "not a"),
    ):
        with pytest.raises(hyla.InputError, match=cause):
            hyla.prior(text)
