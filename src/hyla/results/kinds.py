"""Which kind of fit a run makes."""

from hyla.methods.outcome import Outcome
from hyla.results.fit import Fit, Optimum


def fit_of(outcome: Outcome) -> Fit:
    origin = outcome.run.origin
    if origin.is_optimum:
        return Optimum(outcome)
    if origin.model != "formula":
        return Fit(outcome)
    if origin.has_species_trees:
        from hyla.results.comparative import ComparativeFit

        return ComparativeFit(outcome)
    from hyla.results.regression import RegressionFit

    return RegressionFit(outcome)
