"""`load`."""

from dataclasses import replace
from os import PathLike

from hyla.api.fit import Fit, fit_of
from hyla.api.options import check_burnin
from hyla.posterior.folder import read_run


def load(path: str | PathLike[str], *, burnin: float | None = None) -> Fit:
    """A run folder. `burnin` is the share of each chain to drop, if that is more than its tuning."""
    run, sources = read_run(path)
    if burnin is not None and run.is_mcmc:
        run = replace(run, burnin=check_burnin(burnin))
    return fit_of(run, lambda: sources)
