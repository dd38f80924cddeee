"""Whole models against stanli, and what the optimiser makes of them."""

from pathlib import Path

import numpy as np
import pytest
from helpers import DEMO, HEIGHTS, assert_matches_stanli, heights_model

import hyla
from hyla.compiler.expression import value_of
from hyla.compiler.statements import For, Push, walk
from hyla.compiler.vectorise import is_parallel
from hyla.stan.lowering.programs import DensityOptions

RANDOM = np.random.default_rng(1)
N, J = 61, 7
DATA = {
    "N": N,
    "J": J,
    "x": RANDOM.normal(size=N),
    "X": RANDOM.normal(size=(N, 3)),
    "W": RANDOM.normal(size=(N, 45)),
    "y": RANDOM.normal(size=N),
    "flag": RANDOM.integers(0, 2, N),
    "count": RANDOM.poisson(3, N),
    "group": RANDOM.integers(1, J + 1, N),
    "table": RANDOM.integers(0, 2, (J, 9)),
}
HEAD = """data {
  int N; int J; vector[N] x; matrix[N, 3] X; matrix[N, 45] W; vector[N] y;
  array[N] int flag; array[N] int count; array[N] int group; array[J, 9] int table;
}"""
SCALARS = "parameters { real a; real b; real<lower=0> s; vector[J] u; }"
MODELS = {
    "linear": "parameters { real a; vector[3] b; real<lower=0> s; } model { y ~ normal(a + X * b, s); }",
    "wide": "parameters { vector[45] b; } model { b ~ std_normal(); flag ~ bernoulli_logit(W * b); }",
    "varying intercepts": SCALARS + "model { u ~ normal(a, s); y ~ normal(u[group] + b * x, s); }",
    "in steps, as brms writes it": SCALARS
    + """transformed parameters { real lprior = 0; lprior += normal_lpdf(a | 0, 2); }
      model { vector[N] mu = rep_vector(0.0, N); mu += a + b * x;
              for (n in 1:N) mu[n] += u[group[n]] * x[n];
              mu = exp(mu); target += poisson_lpmf(count | mu); target += lprior; }""",
    "recurrence": SCALARS
    + """model { vector[N] h; h[1] = s;
                 for (t in 2:N) h[t] = sqrt(s + square(b * y[t - 1]) + inv_logit(a) * square(h[t - 1]));
                 y ~ normal(0, h); }""",
    "nested loops": SCALARS
    + """model { for (t in 6:N) { real m = a; for (k in 1:5) m = m + u[k] * y[t - k]; y[t] ~ normal(m, s); }
                 for (j in 1:J) table[j] ~ bernoulli_logit(u[j] * (x[1:9] - b)); }""",
    "mixture": SCALARS
    + "model { for (n in 1:N) target += log_mix(inv_logit(a), normal_lpdf(y[n] | b, s), cauchy_lpdf(y[n] | u[1], 2)); }",
    "branches on parameters": SCALARS
    + """model { real m = a;
                 for (j in 1:J) { if (u[j] > m) m = m * u[j] + 1; else if (j == 3) m -= b; else target += u[j] * m; }
                 target += m > 0 ? sqrt(m) : log(-m); }""",
    "overwritten after use": SCALARS
    + """model { vector[J] v = u * a; y ~ normal(v[group], s); v = v .* v + b; y ~ normal(v[group], 1);
                 v[2:J] = v[1:(J - 1)]; v = v[{7, 6, 5, 4, 3, 2, 1}]; target += -dot_self(v); }""",
    "ragged groups": SCALARS
    + """model { int start = 1;
                 for (j in 1:J) { vector[j] part = segment(y, start, j) * a; part ~ normal(u[j], s); start += j; } }""",
    "bounds": """parameters { real<lower=-1, upper=3> a; real<upper=a> b; vector<lower=x[1:3], upper=a + 9>[3] c;
                              array[2] matrix<offset=a, multiplier=2>[2, 3] m; }
                 model { target += a * b - dot_self(c) + m[1, 2, 1] * sum(m[2] * c) - sum(m[1] .* m[1]); }""",
    "while and jumps": SCALARS
    + """model { real z = s; int k = 0;
                 while (z < 40) { k += 1; if (k == 2) continue; z *= 1.5 + square(a); if (k > 6) break; }
                 for (j in 1:J) { if (u[j] > 0.6) break; target += u[j] * z / 40; } }""",
}


def statements_of(model):
    return list(walk(model.target.programs.density(DensityOptions()).body))


@pytest.mark.parametrize("name", MODELS)
def test_density_and_gradient_equal_stanli(name):
    assert_matches_stanli(HEAD + MODELS[name], DATA)


def test_heights_keeps_and_drops_constants_as_stan_does():
    model = assert_matches_stanli((DEMO / "heights.stan").read_text(), HEIGHTS)
    value, gradient = model.log_density_gradient([150, 2])
    assert value == pytest.approx(-80.30252110894264, rel=1e-13)
    assert gradient == pytest.approx([1.82734678, 13.13832539])
    assert model.log_density_gradient([150, 2], propto=False)[0] == pytest.approx(
        -114.08793300483552, rel=1e-13
    )
    assert model.log_density_gradient([150, 2], jacobian=False)[0] == pytest.approx(value - 2)


def test_a_real_local_counts_as_a_parameter_whatever_it_holds():
    assert_matches_stanli("parameters { real a; } model { real s = 3; a ~ normal(0, s); 2 ~ normal(0, 3); }")


def test_constrain_and_unconstrain_undo_each_other():
    model = hyla.StanModel(code=HEAD + MODELS["bounds"], data=DATA)
    position = RANDOM.normal(size=model.dimension)
    values = model.constrain(position)
    assert values["m"].shape == (2, 2, 3)
    assert values["m"][0, 1, 0] == pytest.approx(values["a"] + 2 * position[6])
    assert model.unconstrain(values) == pytest.approx(position)


@pytest.mark.parametrize("name", ["in steps, as brms writes it", "mixture"])
def test_a_likelihood_is_one_vector_loop_with_no_tape(name):
    statements = statements_of(hyla.StanModel(code=HEAD + MODELS[name], data=DATA))
    [loop] = [each for each in statements if isinstance(each, For) and value_of(each.count) == N]
    assert is_parallel(loop)
    assert not any(isinstance(each, Push) for each in statements)


def test_a_linear_normal_likelihood_costs_the_same_for_any_number_of_rows():
    loops = [
        each
        for each in statements_of(hyla.StanModel(code=HEAD + MODELS["linear"], data=DATA))
        if isinstance(each, For)
    ]
    assert max(value_of(loop.count) for loop in loops) == 5


def test_sufficient_statistics_keep_their_digits_far_from_zero():
    y = 1e9 + RANDOM.normal(size=1000)
    model = hyla.StanModel(DEMO / "heights.stan", {"N": 1000, "y": y})
    gradient = model.log_density_gradient([1e9, 0])[1]
    assert gradient[1] == pytest.approx(((y - 1e9) ** 2).sum() - 1000 + 0.9, abs=1e-3)


@pytest.mark.parametrize("name", ["wells", "radon"])
def test_benchmark_programs_equal_stanli(name):
    data = {"N": N, "J": J, "switched": DATA["flag"], "dist": DATA["y"], "arsenic": DATA["x"]}
    data |= {"county_idx": DATA["group"], "floor_measure": DATA["flag"] * 1.0, "log_radon": DATA["y"]}
    assert_matches_stanli((Path(__file__).parents[2] / f"benchmarks/models/{name}.stan").read_text(), data)


def test_heat_multiplies_the_likelihood_alone():
    density = heights_model().target.density("sampling", gradient=True)
    workspace, gradient = density.new_workspace(), np.empty(2)
    workspace[0] = 0
    density(np.array([150.0, 2.0]), gradient, workspace)
    assert gradient == pytest.approx([10 / 400, 1 - 0.1 * np.exp(2)])


def test_no_data_is_a_model_too():
    model = hyla.StanModel(DEMO / "heights.stan", {"N": 0})
    assert model.log_density_gradient([160, 0])[0] == pytest.approx(-0.1)
