import numpy as np
import pytest
from scipy import stats

from hyla.formula.families import variates
from hyla.formula.families.registry import FAMILIES

VALUES = {"mu": 0.4, "sigma": 0.7, "nu": 3.0, "alpha": -4.0, "shape": 0.6, "phi": 5.0, "trials": 7}
NAMES = [name for name, each in FAMILIES.items() if each.distribution and each.zeros in (None, "hu")]


@pytest.mark.parametrize("name", NAMES)
def test_draws_follow_their_distribution(name):
    family, random = FAMILIES[name], np.random.default_rng(1)
    distribution = family.distribution
    given = {key: np.array(value) for key, value in VALUES.items() if f"{{{key}}}" in distribution.arguments}
    above_zero = bool(family.zeros) and distribution.is_discrete
    y, law = (
        variates.draw(distribution, random, (20_000,), given, above_zero),
        distribution.frozen(stats, **given),
    )
    ranks = law.cdf(y) - (law.pmf(y) * random.random(len(y)) if distribution.is_discrete else 0)
    skipped = law.cdf(0) * above_zero
    assert stats.kstest(ranks, stats.uniform(skipped, 1 - skipped).cdf).pvalue > 1e-4


def test_only_a_parameter_out_of_range_gives_nan():
    y = variates.draw(
        FAMILIES["poisson"].distribution,
        np.random.default_rng(1),
        (4,),
        {"mu": np.array([-1, 0, 1e30, np.inf])},
        False,
    )
    assert np.isnan(y).tolist() == [True, False, False, False]
