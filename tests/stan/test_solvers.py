"""ODEs, roots and integrals against closed forms, values and gradients alike."""

import numpy as np
import pytest
from helpers import assert_matches_stanli, finite_differences
from scipy import integrate, linalg, special

import hyla
from hyla.compiler import llvm_module
from hyla.compiler.layout import MOST_ELEMENTS

FUNCTIONS = """
vector rates(real t, vector y, real fast, real slow) { return [-fast * y[1], fast * y[1] - slow * y[2] + cos(t)]'; }
array[] real old_rates(real t, array[] real y, array[] real k, array[] real x_r, array[] int x_i) {
  return to_array_1d(rates(t, to_vector(y), k[1] * x_r[1], k[2]));
}
vector robertson(real t, vector y, real k) {
  return [-k * y[1] + 1e4 * y[2] * y[3], k * y[1] - 1e4 * y[2] * y[3] - 3e7 * y[2] ^ 2, 3e7 * y[2] ^ 2]';
}
vector infusion(real t, vector y, real start, real end, real rate, real k) { return (t >= start && t < end ? rate : 0) - k * y; }
vector spring(real t, vector y, real force, real k) { return [y[2], force - k * y[1] - y[2]]'; }
vector explosion(real t, vector y) { return square(y); }
vector equations(vector y, vector k) { return [y[1] * exp(y[1]) - k[1], y[2] ^ 3 - y[1] * k[2]]'; }
vector old_equations(vector y, vector k, array[] real x_r, array[] int x_i) { return equations(y, k); }
real gamma_kernel(real x, real xc, array[] real k, array[] real x_r, array[] int x_i) { return x ^ (k[1] - 1) * exp(-k[2] * x); }
real beta_kernel(real x, real xc, real a, real b) { return x ^ (a - 1) * (x > 0.5 ? xc : 1 - x) ^ (b - 1); }
real bell(real x, real xc, real mu) { return exp(normal_lpdf(x | mu, 1)); }
"""


def assert_equals(expression, exact, tolerance):
    code = f"functions {{ {FUNCTIONS} }} parameters {{ vector[3] k; }} model {{ target += {expression}; }}"
    position = np.array([0.7, 0.4, 1.3])
    value, gradient = hyla.StanModel(code=code).log_density_gradient(position)
    assert value == pytest.approx(exact(*position), rel=tolerance)
    assert gradient == pytest.approx(
        finite_differences(lambda k: exact(*k), position), rel=max(tolerance, 1e-6), abs=tolerance
    )


def second_compartment(fast, slow, start, time):
    system = np.array([[-fast, 0, 0, 0], [fast, -slow, 1, 0], [0, 0, 0, -1], [0, 0, 1, 0]])
    return (linalg.expm(system * time) @ [start, 0, 1, 0])[1]


@pytest.mark.parametrize(
    ("solver", "speed", "tolerance"),
    [
        ("ode_rk45", 1, 1e-6),
        ("ode_ckrk", 1, 1e-6),
        ("ode_adams", 1, 1e-9),
        ("ode_bdf", 1, 1e-9),
        ("ode_bdf", 10**6, 1e-8),
    ],
)
def test_a_linear_system_with_a_free_start_and_time(solver, speed, tolerance):
    expression = f"{solver}(rates, [k[3], 0]', 0, {{1, 1, 4 * k[3]}}, {speed} * k[1], k[2])[3, 2]"
    assert_equals(expression, lambda a, b, c: second_compartment(speed * a, b, c, 4 * c), tolerance)


@pytest.mark.parametrize("solver", ["integrate_ode_rk45", "integrate_ode_bdf"])
def test_the_older_interface(solver):
    expression = (
        f"{solver}(old_rates, {{k[3], 0}}, 0, {{2.0}}, {{k[1], k[2]}}, {{3.0}}, {{0}}, 1e-9, 1e-9, 1e4)[1, 2]"
    )
    assert_equals(expression, lambda a, b, c: second_compartment(3 * a, b, c, 2), 1e-8)


def test_robertsons_stiff_kinetics():
    def exact(k, *_):
        def rates(t, y):
            return [
                -k * y[0] + 1e4 * y[1] * y[2],
                k * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2,
                3e7 * y[1] ** 2,
            ]

        return integrate.solve_ivp(rates, (0, 400), [1, 0, 0], "LSODA", rtol=1e-12, atol=1e-15).y[0, -1]

    assert_equals("ode_bdf_tol(robertson, [1, 0, 0]', 0, {400}, 1e-9, 1e-12, 2000, k[1])[1, 1]", exact, 1e-6)


@pytest.mark.parametrize("solver", ["ode_adams", "ode_bdf"])
@pytest.mark.parametrize(
    ("start", "end", "last", "dose"), [(0, 2, 5, 1), (0, 1.3, 2, 1), (10000, 10003, 10002, 10000)]
)
def test_rates_that_jump_in_time(solver, start, end, last, dose):
    def exact(rate, k, _):
        return dose * rate / k * (np.exp(-k * max(last - end, 0)) - np.exp(-k * (last - start)))

    assert_equals(
        f"{solver}(infusion, [0]', 0, {{{last}}}, {start}, {end}, {dose} * k[1], k[2])[1, 1]", exact, 1e-8
    )


@pytest.mark.parametrize("solver", ["ode_rk45", "ode_adams", "ode_bdf"])
def test_gradients_at_a_steady_state(solver):
    level = f"{solver}(infusion, [k[1] / k[2]]', 0, {{2000}}, 0, 3000, k[1], k[2])[1, 1]"
    rest = f"{solver}(spring, [k[1] / (100 * k[3]), 0]', 0, {{200}}, k[1], 100 * k[3])[1, 1]"
    assert_equals(f"{level} + 100 * {rest}", lambda a, b, c: a / b + a / c, 1e-6)


@pytest.mark.parametrize("solver", ["ode_rk45", "ode_adams", "ode_bdf"])
def test_a_solution_that_explodes_rejects_the_point(solver):
    code = f"functions {{ {FUNCTIONS} }} parameters {{ real a; }} model {{ target += {solver}(explosion, [a]', 0, {{2}})[1]; }}"
    assert hyla.StanModel(code=code).log_density_gradient([1])[0] == -np.inf


def test_too_many_steps_reject_the_point():
    code = f"functions {{ {FUNCTIONS} }} parameters {{ real k; }}\nmodel {{ target += ode_rk45(rates, [1, 0]', 0, {{9}}, 1e9, k)[1]; }}"
    assert hyla.StanModel(code=code).log_density_gradient([1])[0] == -np.inf


def test_too_many_steps_in_all_reject_the_point():
    code = """functions { vector decay(real t, vector y, real k) { return k * (1 - y); } } parameters { real k; }
        model { target += ode_rk45(decay, [0]', 0, linspaced_array(100, 1, 100), k)[100, 1]; }"""
    model = hyla.StanModel(code=code)
    assert model.log_density_gradient([100])[0] == pytest.approx(1, abs=1e-5)
    assert model.log_density_gradient([1e5])[0] == -np.inf  # 100,000 steps between each two times


def test_a_step_that_runs_out_of_memory_is_a_divergence(monkeypatch):
    monkeypatch.setattr(llvm_module, "_SUPPORT", llvm_module._SUPPORT.replace(str(MOST_ELEMENTS), "10000"))
    code = """parameters { real a; }
        model { int n = a > 2.5 ? 20000 : 1; vector[n] v = cumulative_sum(rep_vector(a, n)); a ~ normal(v[1] / 2, 1); }"""
    fit = hyla.sample(hyla.StanModel(code=code), seed=1, draws=500, quiet=True)
    assert 2 < fit["a"].max() <= 2.5
    assert "diverge" in str(fit)


@pytest.mark.parametrize(
    "root",
    [
        "solve_newton(equations, [5, 5]', k)",
        "solve_powell_tol(equations, [0, 0.001]', 1e-10, 1e-8, 100, k)",
        "algebra_solver(old_equations, [1, 1]', k, {0.0}, {0})",
    ],
)
def test_roots(root):
    assert_equals(f"{root}[2]", lambda a, b, c: np.cbrt(special.lambertw(a).real * b), 1e-9)


@pytest.mark.parametrize(
    ("integral", "exact"),
    [
        (
            "integrate_1d(gamma_kernel, 0, positive_infinity(), {k[1], k[2]}, {0.0}, {0})",
            lambda a, b, c: special.gamma(a) / b**a,
        ),
        (
            "integrate_1d(gamma_kernel, k[2], k[3], {k[1], 1}, {0.0}, {0}, 1e-9)",
            lambda a, b, c: special.gamma(a) * np.ptp(special.gammainc(a, [b, c])),
        ),
        (
            "integrate_1d_double_exponential(beta_kernel, 0, 1, k[1], k[2])",
            lambda a, b, c: special.beta(a, b),
        ),
        (
            "integrate_1d_gauss_kronrod(bell, negative_infinity(), k[3], k[1])",
            lambda a, b, c: special.ndtr(c - a),
        ),
    ],
)
def test_integrals(integral, exact):
    assert_equals(integral, exact, 1e-9)


def test_reduce_sum_and_map_rect_are_their_plain_forms():
    head = """functions {
      real part_lpmf(array[] int y, int start, int end, vector mu) { return poisson_log_lupmf(y | mu[start:end]); }
      vector job(vector shared, vector own, data array[] real x, data array[] int n) { return rep_vector(shared[1] * own[1] * x[1], n[1]); }
    } parameters { vector[3] mu; }"""
    sums = "target += reduce_sum(part_lupmf, {1, 4, 2}, 1, mu); target += square(map_rect(job, mu, {mu[2:], mu[{3, 3}]}, {{2.0}, {3.0}}, {{1}, {2}}));"
    plain = assert_matches_stanli(
        head
        + "model { {1, 4, 2} ~ poisson_log(mu); target += square(2 * mu[1] * mu[2]) + 2 * square(3 * mu[1] * mu[3]); }"
    )
    (value, gradient), expected = (
        each.log_density_gradient([0.3, -1, 2])
        for each in (hyla.StanModel(code=f"{head} model {{ {sums} }}"), plain)
    )
    assert [value, *gradient] == pytest.approx([expected[0], *expected[1]])
