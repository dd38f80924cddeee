"""The library against stanli: the value and gradient of a weighted sum of each function's result."""

import re

import numpy as np
import pytest
from helpers import assert_matches_stanli, finite_differences, generated
from scipy import integrate, special, stats

import hyla

HEAD = """
parameters { real a; real<lower=0> s; real<lower=0, upper=1> p; vector[3] v; row_vector[3] r; matrix[3, 3] A; matrix[5, 3] B; }
"""
DERIVED = {
    "S|L": "matrix[3, 3] S = A * A' + diag_matrix([1, 2, 3]');",
    "L": "matrix[3, 3] L = cholesky_decompose(S);",
    "vs": "array[3] vector[3] vs = {v, r', A[:, 1]};",
    "theta": "vector[3] theta = softmax(v);",
}
SCALARS = """
cbrt(a) + expm1(a) + erf(a) + erfc(a) + lgamma(s) + tgamma(s) + digamma(s) + log2(s) + log10(s) + exp2(a)
sin(a) + cos(a) + tan(a) + asin(p) + acos(p) + atan(a) + sinh(a) + cosh(a) + tanh(a) + asinh(a) + acosh(1 + s) + atanh(p)
inv(s) + inv_sqrt(s) + inv_square(s) + log1m(p) + log1m_exp(-s) + logit(p) + log_inv_logit(a) + log1m_inv_logit(a) + inv_cloglog(a)
Phi(a) + Phi_approx(a) + inv_Phi(p) + inv_erfc(p) + std_normal_log_qf(-s) + s ^ a + pow(a, 3) + atan2(a, s) + hypot(a, s)
fmin(a, p) + fmax(a, p) + fdim(s, p) + fmod(7 * s, p) + lmultiply(a, s) + lbeta(s, p) + beta(s, p) + lchoose(5 + s, p) + fma(a, s, p)
log_sum_exp(a, s) + log_diff_exp(a + s, a) + log_inv_logit_diff(a + s, a) + log_mix(p, a, s)
log_rising_factorial(s, p) + log_falling_factorial(4 + s, p) + rising_factorial(a, 3) + falling_factorial(5 + a, 2) + lmgamma(3, 1 + s)
binary_log_loss(1, p) + ldexp(a, 3) + floor(5 * a) + round(5 * a) + step(a) + choose(30, 12) + 7 %/% -2 + -7 % 3
owens_t(a, s) + owens_t(3 * s, 4 * a) + lambert_w0(s) + lambert_wm1(-p / 3)
bessel_first_kind(2, 9 * a) + bessel_second_kind(3, 5 * s) + modified_bessel_first_kind(1, a) + modified_bessel_second_kind(2, s)
log_modified_bessel_first_kind(2, 10 * s)
sum(B) + prod(v) + min(B) + max(v) + mean(B) + variance(r) + sd(B) + log_sum_exp(B)
dot_self(v) + dot_product(v, r) + squared_distance(v, r) + r * v + rank(v, 2)
log_determinant(A) + quad_form(A, v) + quad_form_sym(S, v)
multi_normal_lpdf(vs | v * a, S) + multi_normal_cholesky_lpdf(v | r, L) + multi_normal_prec_lpdf(r | vs, S)
multi_student_t_lpdf(vs | 1 + s, v * a, S) + multi_student_t_cholesky_lpdf(r | 1 + s, v, L)
dirichlet_lpdf(theta | exp(r)) + categorical_lpmf({1, 3, 3} | theta) + categorical_logit_lpmf(2 | v)
multinomial_logit_lpmf({1, 0, 4} | v) + dirichlet_multinomial_lpmf({1, 0, 4} | exp(v))
ordered_logistic_lpmf({1, 2, 4} | r', sort_asc(v)) + ordered_logistic_lpmf(3 | a, sort_asc(v))
normal_id_glm_lpdf(B[:, 1] | B, a, v, s) + bernoulli_logit_glm_lpmf({0, 1, 1} | A, r', v) + poisson_log_glm_lpmf({0, 3, 1} | A, a, v)
neg_binomial_2_log_glm_lpmf({0, 3, 1} | A, a, v, s) + binomial_logit_glm_lpmf({0, 3, 1} | {4, 4, 2}, A, a, v)
categorical_logit_glm_lpmf({1, 3, 2, 2, 1} | B, v, A) + ordered_logistic_glm_lpmf({1, 3, 4} | A, r', sort_asc(v))
wiener_lpdf(1 + p | 1 + s, p / 2, 0.2 + p / 2, a)
""".strip().splitlines()
CONTAINERS = """
B * A; B' * B; v * r; r * A; A * v; A \\ v; A \\ B'; r / A; B / A; A ./ S; a ./ v; s .^ v; exp(v) .^ v
inverse(A); inverse_spd(S); mdivide_left_spd(S, B'); mdivide_right_spd(B, S)
mdivide_left_tri_low(L, B'); mdivide_left_tri_low(L, v); mdivide_right_tri_low(r, L); mdivide_right_tri_low(B, L)
crossprod(B); tcrossprod(B); multiply_lower_tri_self_transpose(B); quad_form(A, B'); quad_form_diag(A, v)
diag_pre_multiply(v, A); diag_post_multiply(B, r); add_diag(B, a); diagonal(B); columns_dot_self(B); rows_dot_product(A, S)
matrix_exp(3 * A)
eigenvalues_sym(S - 3); square(eigenvectors_sym(S))
log_softmax(v); cumulative_sum(r); sort_desc(v); reverse(r); v[sort_indices_asc(r)]; head(v, 2); tail(r, 2); segment(v, 2, 2)
block(B, 2, 2, 3, 2); sub_col(B, 2, 3, 3); col(B, 2); row(B, 4); B[{5, 1}, 2:]; B[2:4, {3, 3}]
append_row(B, r); append_col(A, v); append_row(a, v); append_col(r, s); rep_matrix(v, 2); rep_matrix(r, 2); to_matrix(B, 3, 5); to_matrix(B, 3, 5, 0)
to_vector(to_array_1d(B)); a * linspaced_vector(4, -1, 2); a * one_hot_vector(3, 2); append_array(vs, {v})[4]
gp_exp_quad_cov(vs, s, 1 + p)
gp_matern32_cov(to_array_1d(v), s, p); gp_matern52_cov(vs, s, p); gp_exponential_cov(to_array_1d(v), s, p)
csr_matrix_times_vector(2, 3, r', {1, 3, 2}, {1, 3, 4}, v)
""".strip().splitlines()


def weighted_sums(head, expressions):
    """stanli needs each size as a number, so Hyla is first asked for them, as slopes along extra parameters."""
    head = head.replace("parameters {", f"parameters {{ vector[{len(expressions)}] extra;", 1)
    terms = (f"target += extra[{k}] * size({each});" for k, each in enumerate(expressions, 1))
    probe = hyla.StanModel(code=f"{head} model {{ {''.join(terms)} }}")
    sizes = probe.log_density_gradient(np.full(probe.dimension, 0.1), jacobian=False)[1]
    return "".join(
        f"target += dot_product(to_vector({each}), {np.linspace(1, 2, round(size)).tolist()}');"
        for each, size in zip(expressions, sizes, strict=False)
    )


def head_for(text):
    """Only the derived quantities that the text uses, since each takes time to compile."""
    used = (line for names, line in DERIVED.items() if re.search(rf"\b({names})\b", text))
    return f"{HEAD} transformed parameters {{ {' '.join(used)} }}"


@pytest.mark.parametrize("expression", SCALARS)
def test_scalar_functions(expression):
    assert_matches_stanli(f"{head_for(expression)} model {{ target += {expression}; }}", points=2)


@pytest.mark.parametrize("expressions", CONTAINERS)
def test_functions_of_containers(expressions):
    head = head_for(expressions)
    assert_matches_stanli(f"{head} model {{ {weighted_sums(head, expressions.split('; '))} }}", points=2)


def positive_qr(matrix):
    Q, R = np.linalg.qr(matrix)
    return Q * np.sign(np.diag(R)), R * np.sign(np.diag(R))[:, None]


# stanli lacks these, or has rough derivatives or constants for them, so NumPy and SciPy are the judges.
AGAINST_SCIPY = {
    "log_mix(theta, vs) + norm1(v) + norm2(r) + distance(v, r)": lambda theta, vs, v, r, **_: (
        np.log(np.exp(vs) @ theta).sum() + abs(v).sum() + np.linalg.norm([r, v - r], axis=1).sum()
    ),
    "trace(A) + determinant(A) + log_determinant_spd(S)": lambda A, S, **_: (
        A.trace() + np.linalg.det(A) + np.linalg.slogdet(S)[1]
    ),
    "trace_quad_form(A, B') + trace_gen_quad_form(S, A, L)": lambda A, B, S, L, **_: (
        (B @ A @ B.T).trace() + (S @ L.T @ A @ L).trace()
    ),
    "hmm_marginal(A[:, :2], rep_matrix(theta', 3), softmax(r'))": lambda A, theta, r, **_: np.log(
        special.softmax(r) @ np.exp(A[:, 0]) * (theta @ np.exp(A[:, 1]))
    ),
    "multi_gp_lpdf(A | S, theta)": lambda A, S, theta, **_: sum(
        stats.multivariate_normal.logpdf(A[k], cov=S / theta[k]) for k in range(3)
    ),
    "r * (chol2inv(L) + matrix_power(A, 5) + symmetrize_from_lower_tri(A)) * v": lambda r, S, A, v, **_: (
        r @ (np.linalg.inv(S) + np.linalg.matrix_power(A, 5) + np.tril(A) + np.tril(A, -1).T) @ v
    ),
    "sum(r * generalized_inverse(B)) + r * singular_values(B)": lambda r, B, **_: (
        (r @ np.linalg.pinv(B)).sum() + r @ np.linalg.svd(B)[1]
    ),
    "sum(square(svd_U(B)[:2]) * v) + square(svd_V(B)[1]) * v": lambda B, v, **_: (
        (np.linalg.svd(B)[0][:2, :3] ** 2 @ v).sum() + np.linalg.svd(B)[2][:, 0] ** 2 @ v
    ),
    "sum(qr_thin_Q(B) * v) + r * qr_R(B)[:3] * v": lambda B, r, v, **_: (
        (positive_qr(B)[0] @ v).sum() + r @ positive_qr(B)[1] @ v
    ),
    "r * (gp_dot_prod_cov(vs, s) + gp_periodic_cov(to_array_1d(v), s, p, 2)) * v": lambda r, vs, s, p, v, **_: (
        r @ (vs @ vs.T + s**2 * (1 + np.exp(-2 * (np.sin(np.pi * (v[:, None] - v) / 2) / p) ** 2))) @ v
    ),
    "von_mises_cdf(3 * p | 3 * a - 2, s)": lambda p, a, s, **_: np.ptp(
        stats.vonmises.cdf([-np.pi, 3 * p], s, 3 * a - 2)
    ),
    "gamma_p(s, 3 * p) + 2 * gamma_q(s, 9 + a)": lambda s, p, a, **_: (
        special.gammainc(s, 3 * p) + 2 * special.gammaincc(s, 9 + a)
    ),
    "inc_beta(s, 2 + a, p) + inv_inc_beta(s, 2 + a, p)": lambda s, p, a, **_: (
        special.betainc(s, 2 + a, p) + special.betaincinv(s, 2 + a, p)
    ),
    "student_t_qf(p, 1 + s, a, 2)": lambda s, p, a, **_: stats.t.ppf(p, 1 + s, a, 2),
    "hypergeometric_2F1(a, s, 2.5, -3 * p)": lambda s, p, a, **_: special.hyp2f1(a, s, 2.5, -3 * p),
    "log_modified_bessel_first_kind(s, 900 + a)": lambda s, a, **_: np.log(special.ive(s, 900 + a)) + 900 + a,
    "quantile(to_vector(B), 0.3)": lambda B, **_: np.quantile(B, 0.3),
    "wishart_lpdf(S | 3 + s, crossprod(B))": lambda S, s, B, **_: stats.wishart.logpdf(S, 3 + s, B.T @ B),
    "inv_wishart_lpdf(S | 3 + s, crossprod(B))": lambda S, s, B, **_: stats.invwishart.logpdf(
        S, 3 + s, B.T @ B
    ),
    "wishart_cholesky_lpdf(L | 3 + s, 2 * L)": lambda S, s, L, **_: (
        stats.wishart.logpdf(S, 3 + s, 4 * S) + np.log(8 * np.prod(np.diag(L) ** [3, 2, 1]))
    ),
    "inv_wishart_cholesky_lpdf(L | 3 + s, 2 * L)": lambda S, s, L, **_: (
        stats.invwishart.logpdf(S, 3 + s, 4 * S) + np.log(8 * np.prod(np.diag(L) ** [3, 2, 1]))
    ),
    "multinomial_lpmf({1, 0, 4} | theta)": lambda theta, **_: stats.multinomial.logpmf([1, 0, 4], 5, theta),
    "ordered_probit_lpmf({1, 2, 4} | a, sort_asc(v))": lambda a, v, **_: np.log(
        np.diff(stats.norm.cdf([-np.inf, *np.sort(v), np.inf], a))[[0, 1, 3]]
    ).sum(),
    "gaussian_dlm_obs_lpdf(to_matrix(v) | A, L, S, S, r', S)": lambda v, A, L, S, r, **_: (
        stats.multivariate_normal.logpdf(v, A.T @ L @ r, A.T @ (L @ S @ L.T + S) @ A + S)
    ),
}


@pytest.mark.parametrize("expression", AGAINST_SCIPY)
def test_functions_against_scipy(expression):
    model = hyla.StanModel(code=f"{head_for(expression)} model {{ target += {expression}; }}")
    position = np.random.default_rng(1).uniform(-1, 1, model.dimension)

    def expected(q):
        return AGAINST_SCIPY[expression](**model.constrain(q))

    value, gradient = model.log_density_gradient(position, jacobian=False)
    assert value == pytest.approx(expected(position), rel=1e-11)
    assert gradient == pytest.approx(finite_differences(expected, position), rel=1e-6, abs=1e-7)


BEYOND_STANLI = ["sum_to_zero_matrix[3, 4]", "row_stochastic_matrix[3, 4]", "column_stochastic_matrix[3, 4]"]
TYPES = [
    "ordered[4]",
    "positive_ordered[4]",
    "simplex[4]",
    "simplex[1]",
    "unit_vector[3]",
    "sum_to_zero_vector[4]",
    *BEYOND_STANLI,
    "cholesky_factor_corr[4]",
    "cholesky_factor_cov[3]",
    "cholesky_factor_cov[4, 2]",
    "corr_matrix[4]",
    "cov_matrix[3]",
]


@pytest.mark.parametrize("declared", TYPES)
def test_constrained_types_have_stans_coordinates(declared):
    head = f"parameters {{ real a; array[2] {declared} x; }}"
    code = f"{head} model {{ {weighted_sums(head, ['a * x[1] + square(x[2])'])} }}"
    model = hyla.StanModel(code=code) if declared in BEYOND_STANLI else assert_matches_stanli(code)
    values = model.constrain(np.random.default_rng(2).normal(size=model.dimension))
    assert model.constrain(model.unconstrain(values))["x"] == pytest.approx(values["x"], abs=1e-12)
    hyla.StanModel(code=f"data {{ array[2] {declared} x; }}", data=values)
    with pytest.raises(hyla.InputError, match=r"x\[2\]"):
        hyla.StanModel(
            code=f"data {{ array[2] {declared} x; }}", data={"x": [values["x"][0], -values["x"][1] - 1]}
        )


@pytest.mark.parametrize(
    "statement",
    ["L ~ lkj_corr_cholesky(eta);", "R ~ lkj_corr(eta);", "L ~ lkj_corr_cholesky(2); R ~ lkj_corr(2);"],
)
def test_lkj_densities(statement):
    assert_matches_stanli(
        f"parameters {{ real<lower=0> eta; cholesky_factor_corr[4] L; corr_matrix[3] R; }} model {{ {statement} }}"
    )


def test_matrix_types_are_their_vector_types_by_row_and_column():
    def constrained(declared, position):
        model = hyla.StanModel(code=f"parameters {{ {declared} x; }}")
        return model.constrain(position.ravel())["x"], model.log_density_gradient(position.ravel())[0]

    free = np.random.default_rng(1).normal(size=(4, 2))
    simplexes, jacobian = constrained("array[4] simplex[3]", free)
    assert constrained("column_stochastic_matrix[3, 4]", free) == (
        pytest.approx(simplexes.T),
        pytest.approx(jacobian),
    )
    assert constrained("row_stochastic_matrix[4, 3]", free.T) == (
        pytest.approx(simplexes),
        pytest.approx(jacobian),
    )
    columns = constrained("array[4] sum_to_zero_vector[3]", free)[0]
    assert constrained("sum_to_zero_matrix[3, 5]", free)[0] == pytest.approx(
        constrained("array[3] sum_to_zero_vector[5]", columns.T)[0]
    )


def test_transforms_as_functions():
    code = """parameters { array[2] vector[3] y; real x; }
              transformed parameters { array[2] vector[4] t = simplex_jacobian(y); real b = lower_upper_bound_jacobian(x, 1, 3); }
              model { target += b * t[1, 2] + t[2, 4] + sum(simplex_constrain(y[1])) - 1; }"""
    declared = "parameters { array[2] simplex[4] t; real<lower=1, upper=3> b; } model { target += b * t[1, 2] + t[2, 4]; }"
    position = np.random.default_rng(1).normal(size=7)
    (value, gradient), expected = (
        hyla.StanModel(code=each).log_density_gradient(position) for each in (code, declared)
    )
    assert [value, *gradient] == pytest.approx([expected[0], *expected[1]])


def test_multivariate_generators_have_the_right_moments():
    code = """transformed data { matrix[3, 3] S = [[4, 1, -1], [1, 2, 0], [-1, 0, 1]]; vector[3] m = [1, 2, 3]'; }
    generated quantities {
      vector[3] normal = multi_normal_rng(m, S); vector[3] t = multi_student_t_rng(9, m, S);
      matrix[3, 3] wishart = wishart_rng(5, S); matrix[3, 3] inverted = inv_wishart_rng(12, S); matrix[3, 3] R = lkj_corr_rng(3, 2);
      int category = categorical_logit_rng(log(m)); int grade = ordered_logistic_rng(0.5, m);
      array[3] int counts = dirichlet_multinomial_rng(m, 12);
      array[2] int path = hmm_latent_rng(log([[0.9, 0.2], [0.1, 0.8]]), [[0.7, 0.3], [0.4, 0.6]], [0.5, 0.5]');
      matrix[2, 2] states = hmm_hidden_state_prob(log([[0.9, 0.2], [0.1, 0.8]]), [[0.7, 0.3], [0.4, 0.6]], [0.5, 0.5]');
    }"""
    fit = hyla.sample(hyla.StanModel(code=code), draws=40_000, seed=1)
    S, m = np.array([[4, 1, -1], [1, 2, 0], [-1, 0, 1]]), np.array([1, 2, 3])
    joint = np.outer([0.9, 0.1], [0.2, 0.8]) * [[0.7, 0.3], [0.4, 0.6]]
    second_state = np.array([joint[1].sum(), joint[:, 1].sum()]) / joint.sum()

    def outer(x):
        return (x - m)[..., None] * (x - m)[..., None, :]

    for draws, mean in (
        (outer(fit["normal"]), S),
        (outer(fit["t"]), S * 9 / 7),
        (fit["wishart"], 5 * S),
        (fit["inverted"], S / 8),
        (fit["R"] ** 2, np.where(np.eye(3), 1, 1 / 6)),
        (fit["category"], 14 / 6),
        (fit["grade"], 1 + special.expit(0.5 - m).sum()),
        (fit["counts"], 2 * m),
        (fit["path"] - 1, second_state),
        (fit["states"][:, :, 1], second_state),
    ):
        assert (abs(draws[0].mean(0) - mean) <= 4 * draws[0].std(0) / 200 + 1e-9).all()


def test_the_full_wiener_model_integrates_the_simple_one():
    def simple(y, t0, w):
        return np.exp(model.log_density_gradient([y, t0, w])[0])

    model = hyla.StanModel(
        code="parameters { vector[3] x; } model { target += wiener_lpdf(x[1] | 1.5, x[2], x[3], 0.7, 0.5); }"
    )
    found = generated(
        """real sv = wiener_lpdf(0.9 | 1.5, 0.2, 0.4, 0.7, 0.5); real full = wiener_lpdf(0.9 | 1.5, 0.2, 0.4, 0.7, 0.5, 0.2, 0.3);
           vector[201] by_drift; for (k in 1:201) by_drift[k] = wiener_lpdf(0.9 | 1.5, 0.2, 0.4, 0.7 + 0.04 * (k - 101));
           real before = wiener_lcdf_unnorm(0.9, 1.5, 0.2, 0.4, 0.7, 0, 0, 0.3); real after = wiener_lccdf_unnorm(0.9, 1.5, 0.2, 0.4, 0.7, 0, 0, 0.3);
           real early = wiener_lcdf_unnorm(0.9, 1.5, 0.2, 0.4, 0.7, 0.5, 0, 0);"""
    )
    assert np.exp(found["sv"]) == pytest.approx(
        0.04 * np.exp(found["by_drift"]) @ stats.norm.pdf(0.04 * np.arange(-100, 101), 0, 0.5)
    )
    assert np.exp(found["full"]) == pytest.approx(
        integrate.dblquad(lambda t0, w: simple(0.9, t0, w), 0.3, 0.5, 0.2, 0.5)[0] / 0.06
    )
    assert np.exp(found["early"]) == pytest.approx(integrate.quad(simple, 0.2, 0.9, (0.2, 0.4))[0])
    assert np.exp([found["before"], found["after"]]).sum() == pytest.approx(
        np.expm1(-2 * 0.7 * 0.6) / np.expm1(-2 * 0.7 * 1.5)
    )


@pytest.mark.parametrize(
    ("expression", "position", "exact"),
    [
        ("pow(0 * a, b) + a", [2, 0.3], [2, 1, 0]),
        ("sum(pow([0, 1] * a, b))", [1, 0.3], [1, 0.3, 0]),
        ("a ^ b", [0, 1], [0, 1, 0]),
        ("a ^ b", [0, 0], [1, 0, 0]),
        *(
            (mixture, position, exact)
            for mixture in ("log_mix(a, b, -1)", "log_mix([a, 1 - a], [b, -1])")
            for position, exact in [
                ([0, 1], [-1, np.exp(2) - 1, 0]),
                ([1, 1], [1, 1 - np.exp(-2), 1]),
                ([1, -3], [-3, 1 - np.exp(2), 1]),
            ]
        ),
        ("log_mix(0, 1000 * a, b) + log_mix([0, 1], [1000 * a, b])", [2, -1], [-2, 0, 2]),
        ("log_mix(a, negative_infinity(), b)", [0.5, 1], [1 - np.log(2), -2, 1]),
    ],
)
def test_slopes_at_the_edge_of_a_domain(expression, position, exact):
    model = hyla.StanModel(code=f"parameters {{ real a, b; }} model {{ target += {expression}; }}")
    assert np.hstack(model.log_density_gradient(position)) == pytest.approx(exact)


def test_eigenvalues_that_are_equal_to_rounding_leave_the_gradient_accurate():
    code = """parameters {{ real a; }} model {{
        matrix[30, 30] K = add_diag(gp_exp_quad_cov(linspaced_array(30, 0, 1), 1, exp(a)), 0.1);
        vector[30] y = sin(linspaced_vector(30, 1, 900));
        target += {}; }}"""
    by_eigenvectors = hyla.StanModel(
        code=code.format("sum(square(eigenvectors_sym(K)' * y) ./ eigenvalues_sym(K))")
    )
    by_solving = hyla.StanModel(code=code.format("dot_product(y, mdivide_left_spd(K, y))"))
    for a in np.linspace(-1, 1, 9):
        expected = by_solving.log_density_gradient([a])[1]
        assert by_eigenvectors.log_density_gradient([a])[1] == pytest.approx(expected, rel=1e-5)
