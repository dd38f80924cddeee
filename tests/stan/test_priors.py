"""The split into prior and likelihood, and what rests on it: evidence and runs of the prior alone."""

import numpy as np
import pytest
from helpers import assert_within_error, heights_model
from scipy.special import betaln, comb

import hyla

HEAD = "data { int n; vector[2] y; } parameters { real a; real<lower=0> s; } "
DATA = {"n": 3, "y": [0.5, -1.0]}
PRIORS = "a ~ normal(0, 1); s ~ exponential(1);"


FUNCTIONS = """functions {
  real joint_lpdf(vector y, real a) { return normal_lpdf(y | a, 1) + normal_lpdf(a | 0, 1); }
  real scaled_lpdf(vector y, real a, real s) { return std_normal_lpdf((y - a) / s) - rows(y) * log(s); }
  real above_lpdf(real x, real limit, real s) { return normal_lpdf(x | 0, s) - normal_lccdf(limit | 0, s); }
  real standard_lp(real x) { x ~ normal(0, 1); return x; }
  real positive(real x) { if (x < 0) reject("negative"); return x; }
}"""


def model_with(statements):
    return hyla.StanModel(code=f"{FUNCTIONS} {HEAD} model {{ {statements} }}", data=DATA)


def model_of(parameters, statements, transformed=""):
    blocks = f"parameters {{ {parameters} }} transformed parameters {{ {transformed} }}"
    return hyla.StanModel(code=f"{FUNCTIONS} {blocks} model {{ {statements} }}")


def prior_gradient(model):
    density, gradient = model.prior_target.density("sampling", gradient=True), np.empty(2)
    density(np.array([0.3, 0.2]), gradient, density.new_workspace())
    return gradient


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(a, s);",
        "for (i in 1:2) { real v = y[i]; v ~ normal(a, s); }",
        "real lp = 0; for (i in 1:2) lp += normal_lpdf(y[i] | a, s); target += lp;",
        "target += log_mix(inv_logit(a), normal_lpdf(y | 0, s), normal_lpdf(y | 1, s));",
        "1 ~ bernoulli_logit(a);",
        "vector[2] lp = log_softmax([a, s]'); for (k in 1:2) lp[k] += normal_lpdf(y | k, s); target += log_sum_exp(lp);",
        "target += y[1] * s * (a > 0 ? normal_lpdf(y | a, s) : cauchy_lpdf(y | a, s));",
        "real lp = normal_lpdf(y | a, s) - 2 * normal_lccdf(-3 | a, s); target += lp;",
        "target += normal_lccdf(y | a, s);",
        "y ~ scaled(a, s);",
        "target += -normal_lccdf(y[2] | a, s) + normal_lpdf(y[1] | a, s);",
        "target += log(1 - normal_cdf(y[1] | a, s));",
    ],
)
def test_leaving_the_likelihood_out_leaves_the_prior(likelihood):
    assert prior_gradient(model_with(PRIORS + likelihood)) == pytest.approx([-0.3, 1 - np.exp(0.2)])


@pytest.mark.parametrize(
    "prior",
    [
        "y ~ normal(standard_lp(a), s);",
        "a ~ above(y[2], 1);",
        "target += normal_lpdf(a | 0, 1) - normal_lccdf(y[2] | 0, 1);",
        "real lp = normal_lpdf(a | 0, 2) - 3 * a ^ 2 / 8; target += lp;",
        "[s, s, a][n] ~ normal(0, 1);",
    ],
)
def test_a_prior_is_kept_however_it_is_written(prior):
    model = model_with(f"s ~ exponential(1); y ~ normal(a, s); {prior}")
    assert prior_gradient(model) == pytest.approx([-0.3, 1 - np.exp(0.2)])


@pytest.mark.parametrize(
    "term",
    [
        "vector[3] lp = log_softmax([a, s, 0]'); target += lp[n];",
        "target += sum(head([a, s, 0], n));",
        "vector[3] counts = rep_vector(0, 3); counts[n] += 1; target += counts[3] * a;",
        "for (i in 1:2) { if (y[i] > 0) continue; target += log(s); }",
        "real lp = normal_lpdf(y | a, s); lp -= a ^ 2; target += lp;",
        "real lp = normal_lpdf(a | 0, 1) - dot_self(y - a); target += lp;",
        "target += 0.5 * (normal_lpdf(y | a, s) - a ^ 2);",
        "target += sum({normal_lpdf(y | a, s), -a ^ 2});",
        "target += -normal_lccdf(y[2] | 0, s); a ~ normal(0, s);",
        "a ~ normal(0, s); real lp = normal_lpdf(y | a, 1) - normal_lccdf(0 | 0, s); target += lp;",
        "real lp = cauchy_lpdf(a | 0, 1) + normal_lccdf(3 | a, s); target += lp;",
        "y ~ joint(a);",
        "target += normal_lpdf(y | a, 1) - log(s);",
        "real cut = cauchy_lccdf(y[2] | 0, s); target += -2 * cut;",
    ],
)
def test_a_term_that_may_hold_both_is_unclear(term):
    with pytest.raises(hyla.InputError, match="cannot tell whether"):
        hyla.sample(model_with(PRIORS + term), prior_only=True)


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (PRIORS + "(y - a) ~ normal(0, s);", "cannot tell whether"),
        (PRIORS + "target += -dot_self(y - a);", "cannot tell whether"),
        (PRIORS + "if (y[1] > 0) target += log(s);", "cannot tell whether"),
        ("s ~ exponential(1); y ~ normal(a, s);", "prior of a is flat"),
        ("a ~ normal(0, s); y ~ normal(a, 1);", "prior of s is flat"),
    ],
)
def test_prior_only_is_refused_with_the_reason(statements, cause):
    with pytest.raises(hyla.InputError, match=cause):
        hyla.sample(model_with(statements), prior_only=True)


@pytest.mark.parametrize(
    ("declared", "prior"),
    [
        ("vector[2]", "b[1] ~ normal(0, 1);"),
        ("ordered[2]", "b[1] ~ normal(0, 1);"),
        ("ordered[2]", ""),
        ("positive_ordered[2]", ""),
        ("cov_matrix[2]", ""),
        ("cholesky_factor_cov[2]", "target += 1;"),
        ("sum_to_zero_vector[3]", ""),
        ("vector[2]", "b[1] ~ uniform(-9, 9);"),
    ],
)
def test_a_flat_part_of_a_container_is_found(declared, prior):
    with pytest.raises(hyla.InputError, match="prior of b is flat"):
        hyla.sample(model_of(f"{declared} b;", prior), prior_only=True)


@pytest.mark.parametrize(
    "blocks",
    [
        ("simplex[3] b; corr_matrix[2] R;", ""),
        ("ordered[2] b;", "b ~ uniform(-1000, 1000);"),
        ("real u;", "", "real p = lower_upper_bound_jacobian(u, 0, 1);"),
    ],
)
def test_a_level_prior_of_finite_mass_is_accepted(blocks):
    assert model_of(*blocks).prior_target.prior_only


def test_the_heights_prior_is_returned():
    fit = hyla.sample(heights_model(), prior_only=True, seed=1)
    assert_within_error(fit["mu"], {"mean": 160, "sd": 20})
    assert_within_error(fit["sigma"], {"mean": 10, "sd": 10})


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("s ~ exponential(1); y ~ normal(a, s);", "a has a flat prior"),
        ("a ~ normal(0, 1); s ~ normal(0, 1); y ~ normal(a, s);", "bounds of s cut its prior"),
        (PRIORS + "a ~ normal(1, 1); y ~ normal(a, s);", "more than one prior"),
        (PRIORS + "target += log(s); y ~ normal(a, s);", "cannot tell whether the prior is normalised"),
    ],
)
def test_evidence_is_withheld_with_the_reason(statements, reason):
    fit = hyla.grid(model_with(statements), {"a": (-3, 3), "s": (0.1, 5)}, points=30)
    assert fit.log_evidence is None
    assert reason in fit.verdict.notes[0]


@pytest.mark.parametrize("successes", [0, 7])
def test_evidence_of_a_beta_binomial_is_exact(successes):
    code = f"parameters {{ real<lower=0, upper=1> p; }} model {{ p ~ beta(1, 3); {successes} ~ binomial(10, p); }}"
    exact = np.log(comb(10, successes)) + betaln(1 + successes, 13 - successes) - betaln(1, 3)
    fit = hyla.grid(hyla.StanModel(code=code), seed=1)
    assert fit.log_evidence == pytest.approx(exact, abs=1e-5)
    assert fit.verdict.converged


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        (("ordered[2] b;", "b ~ normal(0, 1);"), "b is declared ordered"),
        (("real a;", "a ~ normal(0, 1);", "real<lower=0> b = a;"), "constraint on b"),
        (("real a;", "a ~ normal(0, 1); 1 ~ normal(positive(a), 1);"), "reject"),
        (("real a;", "a ~ normal(0, 1);", "jacobian += a;"), "Jacobian"),
        (("real a;", "a ~ normal([0, 1], 1);"), "more than one prior"),
        (("vector[2] b;", "for (i in 1:2) b[1] ~ normal(0, 1);"), "more than one prior"),
        (("vector[2] b;", "b[{2, 2}] ~ normal(0, 1);"), "more than one prior"),
        (("real a, b;", "a ~ normal(b, 1); b ~ normal(a, 1);"), "depends on itself"),
        (("real a;", "a ~ normal(m, 1);", "real m; m = a / 2;"), "depends on itself"),
        (("vector[2] b;", "b ~ normal(reverse(b), 1);"), "depends on itself"),
        (("real a, b;", "a ~ normal(b, 1); b ~ normal(0, 1) T[a, ];"), "depends on itself"),
        (("real a;", "a ~ von_mises(0, 1);"), "one turn"),
        (("real<lower=-4, upper=4> a;", "a ~ von_mises(0, 1);"), "one turn"),
        (("real a;", "target += -normal_lpdf(a | 0, 1);"), "cannot tell"),
        (("real<lower=-1> a;", "a ~ von_mises(0, 1) T[-1, ];"), "one turn"),
        (("real a;", "1 ~ normal(a > 0 ? standard_lp(a) : 0, 1);"), "cannot tell"),
        (("vector<lower=[0, 1]'>[2] b;", "b ~ exponential(1);"), "bounds of b cut"),
        (("real a;", "real unused = normal_lpdf(a | 0, 1);"), "flat prior"),
    ],
)
def test_a_prior_that_may_not_integrate_to_one_gives_no_evidence(blocks, reason):
    assert reason in model_of(*blocks).target.evidence_obstacle


@pytest.mark.parametrize(
    "blocks",
    [
        ("vector[2] b;", "b[1] ~ normal(0, 1); for (i in 2:2) b[i] ~ normal(b[i - 1], 1);"),
        ("real a, b;", "b ~ normal(m, 1); a ~ normal(0, 1);", "real m; m = a / 2;"),
        ("real<lower=0> a; real<lower=0, upper=a> b;", "a ~ gamma(9, 3); b ~ uniform(0, a);"),
        ("vector[2] b;", "for (i in 1:2) if (i == 1) b[i] ~ normal(0, 1); else b[i] ~ normal(b[1], 1);"),
        ("vector[2] b;", "b ~ normal(m, 1);", "vector[2] m; m[1] = 0; m[2] = b[1] / 2;"),
        ("matrix[1, 2] b;", "to_vector(b) ~ normal([0, 1], 1);"),
        ("real<lower=0, upper=2 * pi()> a;", "a ~ von_mises(0, 1);"),
        ("real<lower=-1, upper=1> a;", "a ~ von_mises(0, 1) T[-1, 1];"),
    ],
)
def test_a_normalised_prior_alone_has_an_evidence_of_one(blocks):
    assert hyla.grid(model_of(*blocks), seed=1).log_evidence == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    "change", ["real s = exp(u); jacobian += u;", "real s = lower_bound_jacobian(u, 0);"]
)
def test_a_grid_keeps_the_programs_own_jacobian(change):
    fit = hyla.grid(model_of("real u;", "s ~ gamma(5, 1);", change), {"u": (-3, 4)}, seed=1)
    assert_within_error(fit["s"], {"mean": 5, "sd": np.sqrt(5)})


@pytest.mark.parametrize("name", ["simplex", "unit_vector", "cov_matrix", "sum_to_zero_vector"])
def test_a_grid_refuses_a_type_whose_elements_are_tied(name):
    with pytest.raises(hyla.InputError, match=f"b is a {name}"):
        hyla.grid(model_of(f"{name}[2] b;", ""))
