import numpy as np
import pytest
from scipy import special, stats

from hyla.posterior.diagnostics.psis import _mean_logs, leave_one_out


def test_it_equals_r_loo():
    """The figures are from loo 2.9 with r_eff = 1."""
    mu = 0.5 * stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    left_out, left_in, k = leave_one_out(stats.norm.logpdf(np.array([[0.1], [1.5], [4], [9]]), mu)).T
    assert left_out == pytest.approx([-1.0689643434, -2.5546953865, -11.4782798553, -50.9892484995])
    assert left_in - left_out == pytest.approx(
        [0.034487851729, 0.62422499679, 4.041498268128, 16.897481579801]
    )
    assert k == pytest.approx([0.28539031585, 0.45586426774, 0.88903484296, 1.84469137107])


def test_products_give_the_mean_logarithm_even_where_they_overflow_or_are_near_one():
    excess = np.sort(np.random.default_rng(1).exponential(size=(2, 100)))
    thetas = np.array([[-1e200, -3, -1e-12, 1e-5, 0.1]] * 2)
    plain = np.log1p(-thetas[..., None] * excess[:, None]).mean(-1)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(_mean_logs(thetas, excess), plain, rtol=1e-12)


def test_likelihoods_of_any_range_have_their_mean():
    logs = np.random.default_rng(1).normal(size=(3, 400)) * [[1], [120], [1e4]]
    np.testing.assert_allclose(leave_one_out(logs)[:, 1], special.logsumexp(logs, 1, 1 / 400), rtol=1e-12)


def test_a_constant_likelihood_is_reliable():
    assert leave_one_out(np.full((1, 500), -2.0))[0] == pytest.approx([-2, -2, 0])
