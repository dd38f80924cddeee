import numpy as np
import pytest
from scipy import stats

from hyla.posterior.diagnostics.psis import leave_one_out


def test_it_equals_r_loo():
    """The figures are from loo 2.9 with r_eff = 1."""
    mu = 0.5 * stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    left_out, left_in, k = leave_one_out(stats.norm.logpdf(np.array([[0.1], [1.5], [4], [9]]), mu)).T
    assert left_out == pytest.approx([-1.0689643434, -2.5546953865, -11.4782798553, -50.9892484995])
    assert left_in - left_out == pytest.approx(
        [0.034487851729, 0.62422499679, 4.041498268128, 16.897481579801]
    )
    assert k == pytest.approx([0.28539031585, 0.45586426774, 0.88903484296, 1.84469137107])


def test_a_constant_likelihood_is_reliable():
    assert leave_one_out(np.full((1, 500), -2.0))[0] == pytest.approx([-2, -2, 0])
