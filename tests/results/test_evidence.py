"""Bridge sampling and Savage-Dickey ratios, against closed forms and quadrature."""

import math

import numpy as np
import pytest
from results import conjugate
from results.conjugate import POSTERIOR_COVARIANCE, POSTERIOR_MEAN, WITH_GROUPS, log_evidence, sample
from scipy import integrate, special, stats

import hyla
from hyla.results.evidence import point_density
from hyla.results.evidence.bridge import bridge
from hyla.results.evidence.integral import log_integral
from hyla.results.evidence.positions import fresh_positions


def assert_right(evidence, exact, most_error=0.02):
    assert evidence.error < most_error and not evidence.problems
    assert evidence.log_evidence == pytest.approx(exact, abs=4 * evidence.error + 1e-9)


def fitted(code, **data):
    return sample(hyla.StanModel(code=code, data=data))


def test_a_regression_keeps_the_constants_that_a_tilde_drops(either_fit):
    assert_right(either_fit.evidence(), log_evidence())


def test_group_effects_are_integrated_too(multilevel_fit):
    assert_right(multilevel_fit.evidence(), log_evidence(WITH_GROUPS))


def test_a_python_function_has_the_evidence_of_its_grid():
    def density(m):
        return -math.log(2 * math.pi) - (m**2 + (1 - m) ** 2) / 2

    exact = stats.norm.logpdf(1, 0, 2**0.5)
    assert_right(sample(density).evidence(), exact)
    assert hyla.grid(density, seed=1).evidence().log_evidence == pytest.approx(exact, abs=1e-3)


@pytest.mark.slow
def test_effects_along_a_tree_are_integrated_with_their_constants():
    table, tree = {"y": [0.3, 1.1, -0.8], "species": list("abc")}, "((a:0.4,b:0.4):0.6,c:1);"
    priors = {"Intercept": "normal(0, 2)", "sigma": "constant(0.5)", "sd": "constant(1)"}
    fit = sample(hyla.FormulaModel("y ~ (1 | gr(species, cov = tree))", table, priors=priors, trees=tree))
    covariance = 4 + np.eye(3) / 4 + [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]]
    assert_right(fit.evidence(), stats.multivariate_normal(cov=covariance).logpdf(table["y"]))


def cut_normal(lower, upper, mean=0.5):
    """The evidence of 3 successes in 10 trials, with a normal prior between bounds."""
    prior = stats.truncnorm(lower - mean, upper - mean, mean)
    return math.log(integrate.quad(lambda p: prior.pdf(p) * stats.binom.pmf(3, 10, p), lower, upper)[0])


def half_normal():
    return math.log(integrate.quad(lambda s: stats.halfnorm.pdf(s) * stats.poisson.pmf(3, s), 0, 20)[0])


@pytest.mark.parametrize(
    ("parameters", "model", "exact"),
    [
        ("real<lower=0, upper=1> p;", "3 ~ binomial(10, p);", -math.log(11)),
        ("real<lower=0, upper=4> p;", "3 ~ binomial(10, p / 4);", -math.log(11)),
        ("real<lower=0> s;", "s ~ normal(0, 1); 3 ~ poisson(s);", half_normal()),
        ("real<lower=0.1, upper=0.9> p;", "p ~ normal(0.5, 1); 3 ~ binomial(10, p);", cut_normal(0.1, 0.9)),
        ("real<lower=0.1, upper=0.9> p;", "p ~ normal(0.5, 1) T[0.1, 0.9]; 3 ~ binomial(10, p);", cut_normal(0.1, 0.9)),
        ("simplex[3] p;", "{2, 0, 3} ~ multinomial(p);", -math.log(21)),
        ("ordered[2] m;", "m ~ normal(0, 1); 1 ~ normal(m[1] + m[2], 1);", stats.norm.logpdf(1, 0, 3**0.5)),
    ],
)  # fmt: skip
def test_a_prior_is_normalised_over_its_constraints(parameters, model, exact):
    assert_right(fitted(f"parameters {{ {parameters} }} model {{ {model} }}").evidence(), exact)


@pytest.mark.slow
def test_ordered_thresholds_are_normalised():
    y = [1, 1, 2, 2, 2, 3]
    fit = sample(hyla.FormulaModel("y ~ 1", {"y": y}, "cumulative", {"Intercept": "logistic(0, 1)"}))
    # The thresholds are ordered uniforms on the scale of probabilities, so the shares are Dirichlet(1, 1, 1).
    assert_right(fit.evidence(), math.log(2) + special.gammaln([3, 4, 2]).sum() - special.gammaln(9))


@pytest.mark.slow
@pytest.mark.parametrize("terms", ["mo(k)", "x + (x | g)", "x + (x + k | g)", "s(x, k = 4)"])
def test_the_priors_of_a_formula_integrate_to_one(terms):
    table = {"y": conjugate.Y, "x": conjugate.X, "g": conjugate.G, "k": np.arange(24) % 4}
    model = hyla.FormulaModel(f"y ~ {terms}", table, priors="b ~ normal(0, 1)")
    mass = log_integral(fresh_positions(model, sample(model, draws=10)._run, prior_only=True), seed=1)
    assert mass.error < 0.03
    assert mass.value == pytest.approx(0, abs=4 * mass.error)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("parameters { real m; } model { 1 ~ normal(m, 1); }", "m has a flat prior"),
        ("parameters { real m; simplex[2] p; } model { 1 ~ normal(m, 1); }", "prior of m is flat"),
        ("parameters { real m; real<lower=1> z; } model { m ~ normal(0, 1); z ~ normal(m, 1); 1 ~ normal(m, 1); }", "bounds of z cut"),
        ("data { real y; } parameters { real<lower=y> t; } model { t ~ pareto(1, 2); y ~ uniform(0, t); }", "depend on the observations"),
        ("data { real y; } parameters { real m; } model { target += -square(y - m); }", "prior or likelihood"),
    ],
)  # fmt: skip
def test_programs_that_have_no_evidence(code, words):
    with pytest.raises(hyla.InputError, match=words):
        sample(hyla.StanModel(code=code, data={"y": 2} if "data" in code else {}), draws=10).evidence()


def test_a_flat_prior_is_refused_with_the_reason(caplog):
    fit = conjugate.formula(b="flat")
    with pytest.raises(hyla.InputError, match="the prior of b_Intercept, b_x is flat"):
        fit.evidence()
    table = fit.hypothesis("x = 0")
    assert table["mean"].notna().all() and table["evidence_ratio"].isna().all()
    assert "The prior of b_x is flat" in table.attrs["notes"][0] in caplog.text


def test_models_are_compared_by_their_bayes_factor(formula_fit, multilevel_fit):
    table = hyla.compare(plain=formula_fit, groups=multilevel_fit, by="evidence")
    exact = special.softmax([log_evidence(), log_evidence(WITH_GROUPS)])
    assert table["probability"][["plain", "groups"]].to_numpy() == pytest.approx(exact, abs=0.005)
    assert "Bayes factor" in table.attrs["conclusion"]


@pytest.mark.slow
def test_a_bridge_knows_its_error():
    """Two normals lie so many SDs apart. Both have the integral 1."""
    random = np.random.default_rng(1)
    for gap in (1, 5):
        found = [
            bridge(gap * z + gap**2 / 2, gap * w - gap**2 / 2) for z, w in random.normal(size=(60, 2, 2, 500))
        ]
        values, errors = np.transpose(found)
        assert np.sqrt(np.mean(values**2)) == pytest.approx(errors.mean(), rel=0.3)
    assert bridge(*(12 * random.normal(size=(2, 2, 500)) + [[[72]], [[-72]]])).error > 10


def normal_ratio(weights, value):
    weights = np.array(weights)
    posterior = stats.norm(weights @ POSTERIOR_MEAN, np.sqrt(weights @ POSTERIOR_COVARIANCE @ weights))
    return posterior.pdf(value) / stats.norm.pdf(value, 0, 2 * np.linalg.norm(weights))


@pytest.mark.parametrize(
    ("claim", "weights", "value"),
    [("x = 1", [0, 1], 1), ("0 = x", [0, 1], 0), ("exp(x) = 2", [0, 1], math.log(2)), ("x - Intercept = 0.5", [-1, 1], 0.5)],
)  # fmt: skip
def test_savage_dickey_ratios_far_into_a_tail(formula_fit, claim, weights, value):
    row = formula_fit.hypothesis(claim).iloc[0]
    assert row["ratio_error"] < 0.02 * row["evidence_ratio"]
    assert row["evidence_ratio"] == pytest.approx(
        normal_ratio(weights, value), abs=4 * row["ratio_error"], rel=0
    )
    assert row["probability"] == pytest.approx(row["evidence_ratio"] / (1 + row["evidence_ratio"]))


def test_a_ratio_at_a_bound_and_beyond_it():
    fit = fitted("parameters { real<lower=0> m; } model { m ~ normal(0, 1); 1 ~ normal(m, 1); }")
    table = fit.hypothesis("m = 0", "m = -1")
    exact = stats.norm.pdf(0, 0.5, 0.5**0.5) / stats.norm.sf(0, 0.5, 0.5**0.5) / stats.halfnorm.pdf(0)
    assert table["evidence_ratio"].iloc[0] == pytest.approx(exact, rel=0.25)
    assert "density is zero" in table.attrs["notes"][0]


def test_a_ratio_whose_prior_must_be_sampled():
    fit = fitted(
        "parameters { real m; real t; } model { m ~ normal(0, 1); t ~ normal(m, 1); 1 ~ normal(t, 1); }"
    )
    row = fit.hypothesis("t = 0").iloc[0]
    exact = stats.norm.pdf(1) / stats.norm.pdf(1, 0, 3**0.5)
    assert row["evidence_ratio"] == pytest.approx(exact, abs=4 * row["ratio_error"])


@pytest.mark.parametrize(
    "distribution", [stats.norm(2), stats.gamma(3, -1), stats.t(3, 1), stats.laplace(0.5)]
)
def test_the_density_of_draws_at_zero(distribution):
    found = point_density.from_draws(distribution.rvs(20_000, random_state=1))
    assert found.error < 0.05
    assert found.value == pytest.approx(distribution.logpdf(0), abs=4 * found.error)
