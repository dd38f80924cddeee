import numpy as np
import pytest
from helpers import assert_within_error, heights_model
from scipy import stats

import hyla
from hyla.core.chain import Plan
from hyla.inference.adaptation import metric
from hyla.inference.hmc.nuts import Nuts
from hyla.inference.metropolis import Metropolis
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import RunState

SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}
SCHOOLS_HEAD = "data { vector[8] y; vector[8] s; } parameters { real mu; real<lower=0> tau; vector[8] z; }"
SCHOOLS_PRIORS = "mu ~ normal(0, 5); tau ~ cauchy(0, 5);"


def exact_schools():
    """Quadrature, with the schools' own effects integrated out."""
    mu, tau = np.meshgrid(np.linspace(-25, 30, 551), (np.arange(4000) + 0.5) / 20)
    logs = sum(stats.norm.logpdf(y, mu, np.hypot(s, tau)) for y, s in zip(*SCHOOLS.values(), strict=True))
    mass = np.exp(logs) * stats.norm.pdf(mu, 0, 5) * stats.cauchy.pdf(tau, 0, 5)
    means = {name: np.average(x, weights=mass) for name, x in (("mu", mu), ("tau", tau))}
    sds = {
        name: np.sqrt(np.average((x - means[name]) ** 2, weights=mass))
        for name, x in (("mu", mu), ("tau", tau))
    }
    return {name: {"mean": means[name], "sd": sds[name]} for name in means}


@pytest.mark.parametrize("method", ["nuts", "metropolis"])
def test_eight_schools_equal_quadrature(method):
    code = f"{SCHOOLS_HEAD} model {{ {SCHOOLS_PRIORS} z ~ std_normal(); y ~ normal(mu + tau * z, s); }}"
    fit = hyla.sample(hyla.StanModel(code=code, data=SCHOOLS), method=method, draws=10_000, seed=1)
    for name, exact in exact_schools().items():
        assert_within_error(fit[name], exact)


def test_centred_schools_converge():
    code = f"{SCHOOLS_HEAD} model {{ {SCHOOLS_PRIORS} z ~ normal(mu, tau); y ~ normal(z, s); }}"
    fit = hyla.sample(hyla.StanModel(code=code, data=SCHOOLS), draws=10_000, seed=1)
    for name, exact in exact_schools().items():
        assert_within_error(fit[name], exact)
    assert fit.verdict.converged


def test_the_neck_of_a_funnel_is_reached():
    """The prior is written so that plain NUTS does not see it as a hierarchy."""
    prior = "target += std_normal_lpdf((z - mu) / tau) - 8 * log(tau);"
    code = f"{SCHOOLS_HEAD} model {{ {SCHOOLS_PRIORS} {prior} y ~ normal(z, s); }}"
    model = hyla.StanModel(code=code, data=SCHOOLS)
    fit = hyla.sample(model, method="nuts", draws=20_000, seed=1)
    for name, exact in exact_schools().items():
        assert_within_error(fit[name], exact)
    assert not hyla.sample(model, method="nuts", draws=500, seed=1).verdict.converged
    assert not hyla.optimize(model, seed=1).verdict.converged


def test_cut_steps_keep_a_target_whose_curvature_varies():
    model = hyla.StanModel(
        code="parameters { real v; real x; } model { v ~ normal(0, 2); target += -(v + x^2 / exp(v)) / 2; }"
    )
    fit = hyla.sample(model, adapt_delta=0.3, draws=100_000, seed=1)
    assert (fit["n_leapfrog__"] >= 2 ** (fit["treedepth__"] + 1)).mean() > 0.2
    assert_within_error(fit["v"], {"mean": 0, "sd": 2})
    assert_within_error(fit["x"] * np.exp(-fit["v"] / 2), {"mean": 0, "sd": 1})


def test_an_undeclared_bound_is_not_trusted():
    fit = hyla.sample(
        hyla.StanModel(code="parameters { real x; } model { x ~ exponential(1); }"), seed=1, draws=500
    )
    assert any("diverged" in problem for problem in fit.verdict.problems)


def test_an_improper_posterior_is_not_trusted():
    model = hyla.StanModel(code="parameters { real a; real b; } model { a ~ std_normal(); }")
    assert not hyla.sample(model, seed=1, draws=300).verdict.converged
    assert not hyla.grid(model, {"a": (-5, 5), "b": (-5, 5)}).verdict.converged
    with pytest.raises(hyla.InputError, match=r"does not die away .* in 'b'"):
        hyla.grid(model)


@pytest.mark.parametrize("depth", [1, 2, 10])
def test_nuts_keeps_a_skewed_target_at_any_depth(depth):
    model = hyla.StanModel(code="parameters { vector<lower=0>[2] x; } model { x ~ gamma([0.7, 5], 1); }")
    fit = hyla.sample(model, max_treedepth=depth, adapt_delta=0.6, draws=3000, thin=20, seed=1)
    for draws, shape in zip(fit["x"].reshape(-1, 2).T, (0.7, 5), strict=True):
        assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > 0.001


@pytest.mark.parametrize("least_depth", [2, 4])
def test_trajectories_that_outlast_their_turn_keep_a_skewed_target(least_depth):
    model = hyla.StanModel(code="parameters { vector<lower=0>[2] x; } model { x ~ gamma([0.7, 5], 1); }")
    ladder = Ladder(Nuts(model.target, Plan(1, 200, 10**6, 10**6, thin=10)), 1, RunState(0))
    ladder.advance(200)
    ladder.rungs[0].tuning["least_depth"] = np.array(least_depth)
    first, second, _, _, _, depths, *_ = ladder.advance(200_000)["values"].T
    assert np.median(depths) >= least_depth
    for draws, shape in ((first, 0.7), (second, 5)):
        assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > 0.001


def test_correlated_coefficients_cost_few_steps():
    random = np.random.default_rng(1)
    year = np.arange(1950.0, 2020)
    data = {
        "X": np.stack([year**0, year, (year + random.normal(size=70)) * 1e3], 1),
        "y": random.normal(size=70),
    }
    code = (
        "data { matrix[70, 3] X; vector[70] y; } parameters { vector[3] b; } model { y ~ normal(X * b, 1); }"
    )
    fit = hyla.sample(hyla.StanModel(code=code, data=data), seed=1)
    means, sds = np.linalg.lstsq(data["X"], data["y"])[0], np.linalg.norm(np.linalg.pinv(data["X"]), axis=1)
    for draws, mean, sd in zip(fit["b"].transpose(2, 0, 1), means, sds, strict=True):
        assert_within_error(draws, {"mean": mean, "sd": sd})
    assert fit["n_leapfrog__"].mean() < 8


def test_the_metric_whitens_a_normal_and_is_diagonal_without_correlation():
    random = np.random.default_rng(1)
    for root, is_correlated in ((random.normal(size=(6, 6)), True), (np.diag(10.0 ** np.arange(6)), False)):
        draws = random.normal(size=(200, 6)) @ root
        learned = metric.learn(
            draws, -draws @ np.linalg.inv(root.T @ root), metric.diagonal(np.ones(6)), 10_000
        )
        factor = learned.scale[:, None] * (np.eye(6) + learned.basis.T * learned.stretch @ learned.basis)
        assert bool(len(learned.basis)) == is_correlated
        # A direction whose variance is within a factor of two may be left as it is.
        variances = np.linalg.svd(np.linalg.solve(factor, root.T))[1] ** 2
        assert np.log2(variances) == pytest.approx(np.zeros(6), abs=1 if is_correlated else 1e-9)


def test_a_start_where_the_density_is_astronomically_small():
    random = np.random.default_rng(1)
    x = random.uniform(50, 330, 100)
    code = """data { vector[100] x; vector[100] y; } parameters { real a; real b; real<lower=0> shape; }
              model { shape ~ gamma(0.01, 0.01); y ~ gamma(shape, shape ./ exp(a + b * x)); }"""
    model = hyla.StanModel(code=code, data={"x": x, "y": random.gamma(4, np.exp(2 + x / 200) / 4)})
    for seed in range(5):
        fit = hyla.sample(model, seed=seed, draws=1000)
        assert fit.verdict.converged
        assert fit["b"].mean() == pytest.approx(1 / 200, abs=3 * fit["b"].std())


def ladder_of(method, heats):
    return Ladder(
        method(heights_model().target, Plan(1, 200, 400, 400, thin=3, heats=heats, swap_every=4)),
        1,
        RunState(0),
    )


@pytest.mark.parametrize(("method", "heats"), [(Nuts, 1), (Metropolis, 1), (Metropolis, 3), (Nuts, 2)])
def test_the_path_does_not_depend_on_how_steps_are_cut(method, heats):
    whole, cut = ladder_of(method, heats), ladder_of(method, heats)
    pieces = joined([cut.advance(steps) for steps in (1, 9, 37, 153, 1, 199)])
    np.testing.assert_array_equal(whole.advance(400)["values"], pieces["values"])


@pytest.mark.parametrize("method", [Nuts, Metropolis])
def test_a_restored_chain_repeats_itself(method):
    ladder = ladder_of(method, 1)
    ladder.advance(210)
    [chain], [rung] = ladder.chains.values(), ladder.rungs
    state, first = chain.save(), chain.advance(30, rung, True)
    chain.restore(state)
    np.testing.assert_array_equal(first["values"], chain.advance(30, rung, True)["values"])


def test_a_python_function_with_a_gradient_gets_nuts():
    fit = hyla.sample(lambda x: -x @ x / 2, gradient=lambda x: -x, init=np.ones(3), seed=1)
    assert fit["x"].shape == (4, 1000, 3)
    assert "divergent__" in fit
    assert_within_error(fit["x[2]"], {"mean": 0, "sd": 1})


@pytest.mark.parametrize("method", ["metropolis", "grid", "optimize"])
def test_an_exception_in_a_python_function_reaches_the_caller(method):
    calls = iter(range(10))

    def log_density(x):
        if next(calls, None) is None:
            raise LookupError("mine")
        return -x * x

    with pytest.raises(LookupError, match="mine"):
        hyla.sample(log_density, method=method)


def test_a_grid_holds_two_peaks_and_knows_when_it_is_too_coarse():
    model = hyla.StanModel(
        code="parameters { real x; } model { target += log_mix(0.3, normal_lpdf(x | -9, 1), normal_lpdf(x | 9, 1)); }"
    )
    assert hyla.grid(model, seed=1).summary().loc["x", "mean"] == pytest.approx(0.4 * 9)
    assert "too coarse" in hyla.grid(model, {"x": (-500, 500)}, points=100).verdict.problems[0]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["nuts", "metropolis", "mc3"])
def test_simulation_based_calibration(method):
    """Where the truth is drawn from the prior, its rank among the draws is uniform (Talts et al. 2018)."""
    code = """data { vector[4] y; } parameters { real mu; real<lower=0> tau; vector[4] z; }
              model { mu ~ normal(0, 2); tau ~ lognormal(0, 0.5); z ~ normal(mu, tau); y ~ student_t(5, z, 1); }"""
    random, ranks = np.random.default_rng(1), []
    for seed in range(300):
        mu, tau = random.normal(0, 2), random.lognormal(0, 0.5)
        z = random.normal(mu, tau, 4)
        layout = {"runs": 1} if method == "mc3" else {"chains": 1}
        model = hyla.StanModel(code=code, data={"y": z + random.standard_t(5, 4)})
        fit = hyla.sample(model, method=method, draws=49, thin=40, seed=seed, **layout)
        ranks.append([(fit["mu"] < mu).sum(), (fit["tau"] < tau).sum(), (fit["z[1]"] < z[0]).sum()])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 5, minlength=10)).pvalue > 0.001


def test_chains_follow_a_bent_ridge_to_its_mirror_image():
    """Two overlapping components can trade places, unless a metric fitted to one order holds a chain there."""
    code = """data { vector[1000] y; }
        parameters { vector[2] mu; vector<lower=0>[2] sigma; real<lower=0, upper=1> share; }
        model { mu ~ normal(0, 2); sigma ~ normal(0, 2); share ~ beta(5, 5);
          for (n in 1:1000) target += log_mix(share, normal_lpdf(y[n] | mu[1], sigma[1]), normal_lpdf(y[n] | mu[2], sigma[2])); }"""
    y = np.concatenate([stats.norm(centre).ppf((np.arange(500) + 0.5) / 500) for centre in (-0.85, 0.85)])
    fit = hyla.sample(hyla.StanModel(code=code, data={"y": y}), seed=1, draws=1500, quiet=True)
    gaps = fit["mu[1]"] - fit["mu[2]"]
    assert sum(np.count_nonzero(np.diff(np.sign(gap[np.abs(gap) > 1]))) for gap in gaps) > 20
