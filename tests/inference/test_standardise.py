"""Centred hierarchies are sampled in other coordinates, and keep their posterior."""

import numpy as np
import pytest
from helpers import assert_within_error, finite_differences
from scipy import stats

import hyla
from hyla.core.chain import Plan
from hyla.inference.hmc.nuts import Nuts
from hyla.inference.hmc.standardise import Frame
from hyla.inference.start import Evaluator
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import RunState

DATA = {"y": [0.3, -1.2, 2.5, 0.8, 1.1, -0.4], "g": [1, 2, 3, 3, 2, 1]}
HEAD = """functions { real twice(real x) { return 2 * x; } }
    data { vector[6] y; array[6] int g; }
    parameters { real mu; real<lower=0> tau; vector[3] a; array[2] vector[2] b; real<lower=0> c; }"""


def model_of(body, transformed=""):
    rest = "mu ~ normal(0, 2); tau ~ exponential(1); y ~ normal(a[g] + b[1, 2], c); c ~ lognormal(0, 1);"
    code = f"{HEAD} transformed parameters {{ {transformed} }} model {{ {body} {rest} }}"
    return hyla.StanModel(code=code, data=DATA)


@pytest.mark.parametrize(
    ("body", "transformed", "effects"),
    [
        ("a ~ normal(mu, tau);", "", [2, 3, 4]),
        ("for (j in 1:3) target += normal_lpdf(a[j] | mu * y[j], twice(tau));", "", [2, 3, 4]),
        ("a[2:] ~ normal(m[2:], s);", "real s = sqrt(tau); vector[3] m = mu + y[:3];", [2, 3, 4]),
        ("a ~ normal(0, tau); a ~ normal(mu, c);", "", [2, 3, 4]),
        ("if (mu > 0) a ~ normal(mu, tau); else a ~ normal(0, c);", "", [2, 3, 4]),
        ("a ~ normal(0, tau); for (k in 1:2) b[k] ~ normal(mu, c);", "", [2, 3, 4, 5, 6, 7, 8]),
        ("a ~ normal(0, tau); for (k in 1:2) b[k] ~ normal(a[k], c);", "", [5, 6, 7, 8]),
    ],
)
def test_the_density_is_the_plain_one_times_the_jacobian(body, transformed, effects):
    target, random = model_of(body, transformed).target, np.random.default_rng(1)
    density = target.standardised()
    assert list(density.effects) == effects
    standardised, plain = Evaluator(density), Evaluator(target.density("sampling", gradient=True))
    evidence = density.evidence_in(standardised.workspace)
    evidence[:] = random.uniform(0.1, 3, evidence.shape)
    points = random.uniform(-1, 1, (4, target.dimension))
    frame = Frame(density, points)
    positions, log_jacobians = frame.positions(evidence)
    assert frame.standardised(positions, evidence) == pytest.approx(points)
    for point, position, log_jacobian in zip(points, positions, log_jacobians, strict=True):
        change = finite_differences(lambda q: Frame(density, q[None]).positions(evidence)[0][0], point)
        assert log_jacobian == pytest.approx(np.linalg.slogdet(change)[1], abs=1e-7)
        value, gradient = standardised(point)
        assert value == pytest.approx(plain(position)[0] + log_jacobian)
        assert gradient == pytest.approx(finite_differences(lambda q: standardised(q)[0], point), abs=1e-6)


@pytest.mark.parametrize(
    ("body", "transformed"),
    [
        ("a ~ normal(mu, 2);", ""),
        ("a ~ student_t(4, mu, tau);", ""),
        ("c ~ normal(mu, tau);", ""),
        ("a[2:] ~ normal(a[:2], tau);", ""),
        ("a ~ normal(m, tau);", "real m = mu; m += a[1];"),
        ("if (a[1] > 0) a ~ normal(mu, tau);", ""),
        ("a[1] ~ normal(mu, tau) T[-5, ];", ""),
        ("for (j in 1:3) { if (a[j] > 0) break; a[j] ~ normal(mu, tau); }", ""),
    ],
)
def test_other_priors_are_left_as_they_are(body, transformed):
    assert model_of(body, transformed).target.standardised() is None


def test_groups_with_little_and_much_data_together():
    """Neither the centred form nor the non-centred suits both halves."""
    errors = np.repeat([10, 0.01], 10)
    y = np.random.default_rng(1).normal(0, np.hypot(errors, 0.5))
    code = """data { vector[20] y; vector[20] s; } parameters { real<lower=0> tau; vector[20] a; }
              model { tau ~ exponential(1); a ~ normal(0, tau); y ~ normal(a, s); }"""
    model = hyla.StanModel(code=code, data={"y": y, "s": errors})
    fit = hyla.sample(model, draws=2000, seed=1)
    tau = np.linspace(0.01, 5, 5000)
    mass = np.exp(stats.norm.logpdf(y, 0, np.hypot(errors, tau[:, None])).sum(1) - tau)
    mean = np.average(tau, weights=mass)
    assert_within_error(fit["tau"], {"mean": mean, "sd": np.average((tau - mean) ** 2, weights=mass) ** 0.5})
    assert fit.verdict.converged
    assert fit["n_leapfrog__"].mean() < 10

    position = np.array([np.log(fit["tau"][0, -1]), *fit["a"][0, -1]])
    plain = Evaluator(model.target.density("sampling", gradient=True))
    assert fit["lp__"][0, -1] == pytest.approx(plain(position)[0])


def test_a_given_start_is_in_the_users_terms():
    model = model_of("a ~ normal(mu, tau); for (k in 1:2) b[k] ~ std_normal();")
    sampler = Nuts(model.target, Plan(1, 0, 1, 1), inits=({"a": [3, 4, 5], "tau": 0.1},))
    chain = sampler.new_chain(np.random.default_rng(1).bit_generator.random_raw(4))
    position = Frame(chain.density, chain.position[None]).positions(chain.save()["evidence"])[0][0]
    assert position[1:5] == pytest.approx([np.log(0.1), 3, 4, 5])


def test_the_path_does_not_depend_on_how_steps_are_cut():
    target = model_of("a ~ normal(mu, tau); for (k in 1:2) b[k] ~ std_normal();").target
    whole, cut = (Ladder(Nuts(target, Plan(1, 200, 400, 400)), 1, RunState(0)) for _ in range(2))
    pieces = joined([cut.advance(steps) for steps in (1, 9, 37, 153, 1, 199)])
    np.testing.assert_array_equal(whole.advance(400)["values"], pieces["values"])
