import numpy as np
import pytest
from scipy import stats

from hyla.formula.families.base import Conditions
from hyla.formula.families.counts import POISSON
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.families.registry import families

VALUES = {"mu": 0.4, "sigma": 0.7, "nu": 3.0, "alpha": -4.0, "shape": 0.6, "phi": 5.0, "beta": 1.3, "hu": 0.0}
VALUES |= {"ndt": 0.3, "quantile": 0.2}
FAMILIES = [
    each
    for each in families()
    if isinstance(each, NumericFamily) and each.scipy and set(each.parameter_names) <= VALUES.keys()
]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_draws_follow_their_distribution(family):
    random = np.random.default_rng(1)
    given = Conditions(trials=np.array(7) if "trials" in family.additions else None)
    distribution = family.distribution({name: np.array(value) for name, value in VALUES.items()}, given)
    y, law = distribution.draw((20_000,), random), distribution.base
    ranks = law.cdf(y) - (law.pmf(y) * random.random(len(y)) if family.is_discrete else 0)
    skipped = law.cdf(0) if family.atoms else 0
    assert stats.kstest(ranks, stats.uniform(skipped, 1 - skipped).cdf).pvalue > 1e-4


def test_only_a_parameter_out_of_range_gives_nan():
    distribution = POISSON.distribution({"mu": np.array([-1, 0, 1e30, np.inf])}, Conditions())
    assert np.isnan(distribution.draw((4,), np.random.default_rng(1))).tolist() == [True, False, False, False]
