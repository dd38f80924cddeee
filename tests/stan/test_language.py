"""User functions, tuples, indexing, messages and older syntax."""

import numpy as np
import pytest
from helpers import assert_matches_stanli, finite_differences, generated

import hyla

FUNCTIONS = """functions {
  real twice(real x) { return 2 * x; }
  real twice(int x) { return 20 * x; }
  vector twice(vector x) { return 200 * x; }
  vector positive_part(vector x) {
    if (x[1] > 0) return x[:2];
    for (i in 1:rows(x)) { if (x[i] < 0) continue; return rep_vector(x[i], i); }
    return x;
  }
  real laplace_lpdf(real y, real mu) { return double_exponential_lupdf(y | mu, 2); }
  real laplace_lcdf(real y, real mu) { return double_exponential_lcdf(y | mu, 2); }
  real laplace_lccdf(real y, real mu) { return double_exponential_lccdf(y | mu, 2); }
  real shifted_lp(real z) { z ~ normal(0, 3); return z + 1; }
  tuple(real, vector) pair(vector x) { return (sum(x), x .* x); }
}
parameters { vector[4] v; matrix[3, 4] m; }
"""
BODIES = [
    "target += twice(v[1]) + twice(1) * v[2] + sum(twice(v));",
    "v[1] ~ laplace(v[2]); target += laplace_lpdf(v[3] | 1);",
    "v[1] ~ laplace(v[2]) T[-3, 4]; v[3] ~ laplace(v[4]) T[-2, ];",
    "target += square(shifted_lp(v[1]));",
    "matrix[3, 4] w = m; w[{3, 1}, 2:3] = w[1:2, {4, 1}]; w[2] = v'; w[:, 1] += v[2:]; w[3, 4] *= v[1]; target += sum(w .* m);",
    "array[2, 3] vector[4] a = rep_array(v, 2, 3); a[2, :, 3] = to_array_1d(m[:, 1]); a[1, 2][2:3] = v[3:]; for (row in a) for (x in row) target += dot_self(x);",
    "for (x in m) target += x * v[1] ^ 2; target += -2 ^ 2 * v[2] + (v[1] > 0 || v[2] < 0 && !(v[3] > 0));",
    "vector[4] x = v[1] > 0 ? v : m[1]'; target += dot_self(x) + sum(v[3:2]);",
    "v ~ normal(0, 1); target += -0.1 * square(target());",
    'profile("p") { target += sum(v); }',
]


@pytest.mark.parametrize("body", BODIES)
def test_the_language_means_what_it_does_in_stan(body):
    assert_matches_stanli(f"{FUNCTIONS} model {{ {body} }}", points=4)


@pytest.mark.parametrize(
    ("body", "exact"),
    [
        (
            "target += dot_self(positive_part(v)) + sum(positive_part(-v));",
            lambda v: 3 * v[2] ** 2 - v[0] - v[1],
        ),
        (
            "real a; vector[4] b; (a, b) = pair(v); tuple(real, vector[4]) t = pair(b); t.2[3] = a; target += t.1 * sum(t.2);",
            lambda v: v @ v * ((v**4).sum() - v[2] ** 4 + v.sum()),
        ),
    ],
)
def test_results_of_changing_size_and_tuples(body, exact):
    position = np.array([-1, -2, 0.5, 3, *[0] * 12])
    value, gradient = hyla.StanModel(code=f"{FUNCTIONS} model {{ {body} }}").log_density_gradient(position)
    assert [value, *gradient[:4]] == pytest.approx(
        [exact(position[:4]), *finite_differences(exact, position[:4])]
    )


RECURSIVE = """functions {
  real fibonacci(int n, real x) { return n < 2 ? x : fibonacci(n - 1, x) * 0.9 + sin(fibonacci(n - 2, x)); }
  real cofactors(matrix A) {
    int n = rows(A);
    if (n == 1) return A[1, 1];
    real total = 0;
    for (j in 1:n) total += (j % 2 ? 1 : -1) * A[1, j] * cofactors(append_col(A[2:, :(j - 1)], A[2:, (j + 1):]));
    return total;
  }
  vector odd_step(vector x);
  vector even_step(vector x) { return rows(x) > 5 ? x : odd_step(append_row(x, prod(x))); }
  vector odd_step(vector x) { return tanh(even_step(append_row(sum(x), x))); }
  void shrink_lp(real x) { while (abs(x) > 0.1) { x ~ normal(0, 1); shrink_lp(x / 2); return; } }
}
parameters { matrix[4, 4] A; }
"""


@pytest.mark.parametrize(
    "body",
    [
        "target += fibonacci(9, A[1, 1]);",
        "for (i in 1:4) target += sum(even_step(A[:i, i]));",
        "shrink_lp(30 * A[2, 2]);",
        "target += cofactors(A) * cofactors(A[2:, 2:]);",
    ],
)
def test_gradients_flow_through_recursion(body):
    model, position = (
        hyla.StanModel(code=f"{RECURSIVE} model {{ {body} }}"),
        np.random.default_rng(1).normal(size=16),
    )
    value, gradient = model.log_density_gradient(position)
    assert gradient.any()
    assert gradient == pytest.approx(
        finite_differences(lambda q: model.log_density_gradient(q)[0], position), rel=1e-6, abs=1e-7
    )
    if "cofactors" in body:
        matrix = position.reshape(4, 4)
        assert value == pytest.approx(np.linalg.det(matrix) * np.linalg.det(matrix[1:, 1:]))


def test_recursion_gives_known_values_and_may_be_deep():
    functions = "int fib(int n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); } int depth(int n) { return n ? 1 + depth(n - 1) : 0; }"
    assert generated("int a = fib(20); int b = depth(2000);", functions=functions) == {"a": 6765, "b": 2000}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "functions { real f(real x) { return 1 + f(x); } } parameters { real a; } model { target += f(a); }",
            "calls itself too deeply",
        ),
        ("transformed data { int n = 0; int m = 1 %/% n; }", "divided by zero"),
        ("transformed data { int n = -2; n += 1; vector[n] v; }", "size of v is -1"),
        ("transformed data { int n = 100000; n += 1; matrix[n, n] v; }", "would have"),
        ("transformed data { vector[2] v; int i; v[i] = 1; }", "out of range"),
        ("transformed data { real x = mean(rep_vector(0, 0)); }", "at least one element"),
        (
            "transformed data { matrix[2, 2] m = [[1, 2], [2, 1]]; matrix[2, 2] L = cholesky_decompose(m); }",
            "In cholesky_decompose, m is not positive definite",
        ),
        (
            'transformed data { vector[2] v = [1, 2]\'; reject("v is ", v, " {0} %s"); }',
            r"v is \[1,2\] \{0\} %s",
        ),
        (
            'parameters { real a; } model { if (a > 2.5) fatal_error("a is large"); a ~ normal(0, 9); }',
            "fatal error: a is large",
        ),
        ("functions { real f(real x); } model { }", r"C\+\+"),
        (
            "functions { vector f(real t, real y) { return [y]'; } } transformed data { array[1] vector[1] y = ode_rk45(f, [1]', 0, {1}); }",
            "does not have the form",
        ),
        ("model { target += dae(1); }", "differential-algebraic"),
        ("parameters { simplex[0] s; }", "cannot have the size 0"),
    ],
)
def test_a_wrong_program_ends_in_a_message(code, cause):
    with pytest.raises(hyla.InputError, match=cause):
        hyla.sample(hyla.StanModel(code=code), seed=1)


def test_print_writes_whole_lines_to_standard_error(capsys):
    hyla.StanModel(code='transformed data { print("m=", [[1, 2.5], [3, 4]], " t=", (1, {2, 3})); }')
    assert capsys.readouterr() == ("", "m=[[1,2.5],[3,4]] t=(1,[2,3])\n")


def test_reject_is_a_bound():
    fit = hyla.sample(
        hyla.StanModel(code='parameters { real a; } model { if (a < 0) reject("no"); a ~ normal(0, 1); }'),
        method="metropolis",
        seed=1,
    )
    assert fit["a"].min() >= 0


def test_a_loop_reads_its_upper_limit_again():
    assert (
        generated("int n = 2; int rounds = 0; for (i in 1:n) { rounds += 1; if (i == 2) n = 4; }")["rounds"]
        == 4
    )


def test_tuples_in_data_parameters_and_draws():
    code = """data { array[2] tuple(int, vector[2]) d; } parameters { tuple(real<lower=0>, simplex[2]) t; }
              model { t.1 ~ exponential(d[2].1); t.2 ~ dirichlet(d[1].2); }"""
    model = hyla.StanModel(code=code, data={"d": [(1, [3, 1]), {"1": 4, "2": [0, 0]}]})
    fit = hyla.sample(model, seed=1, init={"t": (1, [0.5, 0.5])})
    assert [fit["t.1"].mean(), fit["t.2"][..., 0].mean()] == pytest.approx([0.25, 0.75], abs=0.02)


def test_older_syntax_runs_with_one_note(caplog):
    older = """# from a book
      functions { real half_log(real y, real[] s) { return normal_log(y, 0, s[1]); } }
      data { int N; real y[N]; } parameters { real<lower=0> offset; }
      model { real m[1]; m[1] <- fabs(offset); y[1] ~ half(m); increment_log_prob(normal_ccdf_log(y[2], 0, offset)); }"""
    newer = (
        "parameters { real<lower=0> s; } model { target += normal_lpdf(1 | 0, s) + normal_lccdf(2 | 0, s); }"
    )
    found = hyla.StanModel(code=older, data={"N": 2, "y": [1, 2]}).log_density_gradient([0.3])
    assert np.hstack(found) == pytest.approx(
        np.hstack(hyla.StanModel(code=newer).log_density_gradient([0.3]))
    )
    [note] = caplog.records
    assert "older Stan" in note.message


def test_included_files_keep_their_own_lines(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/f.stan").write_text("real f(real x) {\n return x * z; }")
    (tmp_path / "main.stan").write_text("functions {\n#include parts/f.stan\n}")
    with pytest.raises(hyla.InputError, match=r"f\.stan, line 2"):
        hyla.StanModel(tmp_path / "main.stan")
    (tmp_path / "parts/f.stan").write_text("#include main.stan")
    with pytest.raises(hyla.InputError, match="includes itself"):
        hyla.StanModel(tmp_path / "main.stan")


@pytest.mark.parametrize("limits", ["T[0, ]", "T[, 2]", "T[0, 2]"])
def test_older_names_of_a_users_tails_serve_truncation(limits):
    functions = "real own_log(real y, real m);" + "".join(
        f"real own_{old}(real y, real m) {{ return normal_{new}(y | m, 1); }}"
        for old, new in [("log", "lpdf"), ("cdf_log", "lcdf"), ("ccdf_log", "lccdf")]
    )
    model = "parameters {{ real m; }} model {{ 1 ~ {} " + limits + "; target += {}; }}"
    older = f"functions {{ {functions} }}" + model.format("own(m)", "own_cdf_log(0, m) + own_lccdf(3 | m)")
    newer = model.format("normal(m, 1)", "normal_lcdf(0 | m, 1) + normal_lccdf(3 | m, 1)")
    found, expected = (
        np.hstack(hyla.StanModel(code=code).log_density_gradient([0.3], propto=False))
        for code in (older, newer)
    )
    assert found == pytest.approx(expected)


def test_jacobian_is_a_name_where_it_is_declared(caplog):
    code = """functions {
        real twice(real jacobian) { return 2 * jacobian; }
        real shift_jacobian(real x) { jacobian += x; return x; }
      }
      parameters { real a; }
      transformed parameters {
        { real jacobian = 1; jacobian += 1000 * a; }
        jacobian += 10 * shift_jacobian(a);
        vector[1] jacobian;
        jacobian[1] = a;
        jacobian += 49 * a;
      }
      model { target += twice(jacobian[1]); }"""
    assert np.hstack(hyla.StanModel(code=code).log_density_gradient([1])) == pytest.approx([111, 111])
    assert "'jacobian' as a name" in caplog.text


def test_an_older_name_may_wrap_the_librarys_density():
    code = """functions { real normal_log(real y, real m, real s) { return normal_lpdf(y | m, s); } }
      parameters { real a; } model { a ~ normal(0, 1); target += normal_log(a, 0, 1); }"""
    assert hyla.StanModel(code=code).log_density_gradient([1])[1] == pytest.approx([-2])
