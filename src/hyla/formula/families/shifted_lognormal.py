"""The shifted lognormal family of reaction times: ndt plus a lognormal, which mu and sigma describe."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import stats
from hyla.formula.families.base import SIGMA, StanRow
from hyla.formula.families.delays import NDT, Delayed
from hyla.formula.families.numeric import TINY
from hyla.formula.families.positive import lognormal_mean_above


class ShiftedLognormal(Delayed):
    def stan_call(self, suffix: str, y: str, row: StanRow) -> str:
        shifted = f"{y} - {row.values['ndt']}"
        # A limit of truncation may lie under ndt.
        return super().stan_call(suffix, shifted if suffix == "lpdf" else f"fmax({shifted}, {TINY})", row)


def _mean_above(y: Floats, mu: Floats, sigma: Floats, ndt: Floats) -> Floats:
    return lognormal_mean_above(y - ndt, mu, sigma) + ndt * stats.lognorm.sf(y, sigma, ndt, np.exp(mu))


FAMILIES = (
    ShiftedLognormal(
        name="shifted_lognormal",
        mu_links="identity inverse",
        parameters=(SIGMA, NDT),
        additions="weights cens trunc",
        lower=0,
        is_logged=True,
        stan="lognormal",
        stan_arguments="{mu}, {sigma}",
        scipy=lambda mu, sigma, ndt: stats.lognorm(sigma, ndt, np.exp(mu)),
        mean=lambda mu, sigma, ndt: ndt + np.exp(mu + sigma**2 / 2),
        mean_above=_mean_above,
        draw=lambda random, mu, sigma, ndt: ndt + random.lognormal(mu, sigma),
    ),
)
