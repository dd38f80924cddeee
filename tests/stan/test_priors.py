"""The split into prior and likelihood, and what rests on it: evidence and runs of the prior alone."""

import numpy as np
import pytest
from helpers import assert_within_error, heights_model
from scipy.special import betaln, comb

import hyla

HEAD = "data { int n; vector[2] y; } parameters { real a; real<lower=0> s; } "
DATA = {"n": 3, "y": [0.5, -1.0]}
PRIORS = "a ~ normal(0, 1); s ~ exponential(1);"


def model_with(statements):
    return hyla.StanModel(code=f"{HEAD} model {{ {statements} }}", data=DATA)


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(a, s);",
        "for (i in 1:2) { real v = y[i]; v ~ normal(a, s); }",
        "real lp = 0; for (i in 1:2) lp += normal_lpdf(y[i] | a, s); target += lp;",
        "target += log_mix(inv_logit(a), normal_lpdf(y | 0, s), normal_lpdf(y | 1, s));",
        "1 ~ bernoulli_logit(a);",
    ],
)
def test_leaving_the_likelihood_out_leaves_the_prior(likelihood):
    density = model_with(PRIORS + likelihood).prior_target.density("sampling", gradient=True)
    gradient = np.empty(2)
    density(np.array([0.3, 0.2]), gradient, density.new_workspace())
    assert gradient == pytest.approx([-0.3, 1 - np.exp(0.2)])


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


def test_one_flat_element_of_a_vector_is_found():
    model = hyla.StanModel(code="parameters { vector[2] b; } model { b[1] ~ normal(0, 1); }")
    with pytest.raises(hyla.InputError, match="prior of b is flat"):
        hyla.sample(model, prior_only=True)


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
