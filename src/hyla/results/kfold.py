"""How well a model predicts each of several sets of rows, when it is fitted to the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.formula.parsing.syntax import listed
from hyla.methods.declaration import whole_number
from hyla.methods.options import check_seed
from hyla.posterior.presentation import counted
from hyla.report.observations import ColumnChoice
from hyla.results.evidence.bridge import log_means
from hyla.results.loo import MOST_ERROR_OF_A_ROW, CrossValidation, named_rows
from hyla.results.observed.base import Observed
from hyla.results.refits import refits
from hyla.results.trust import UNTRUSTED_RUN, verdict_on

_USUAL_FOLDS = 10
# Only p_kfold needs the densities of the whole fit, so a long table gets them from fewer draws.
_VALUES_LEFT_IN, _FEWEST_LEFT_IN = 2 * 10**7, 400


@dataclass(frozen=True, repr=False, eq=False)
class KFold(CrossValidation):
    """The result of K-fold cross-validation, as `fit.kfold()` returns it.

    Attributes:
        pointwise: The elpd_kfold and p_kfold of each row, and its fold, counted from 1.
        problems: The reasons to distrust this result, as sentences.
        groups: The number of groups that were each kept within one fold, or 0 if the rows were not grouped.

    Examples:
        >>> fit = hyla.sample(hyla.FormulaModel("log(mass) ~ altitude", "traits.csv"), seed=1)
        >>> fit.kfold(2).pointwise["fold"].value_counts().tolist()
        [20, 20]
    """

    groups: int
    method = "kfold"

    @property
    def folds(self) -> Ints:
        return self.pointwise["fold"].to_numpy()

    @property
    def _heading(self) -> str:
        whole = f" Each of the {self.groups:,} groups was left out whole." if self.groups else ""
        return f"{self.folds.max()}-fold cross-validation of {counted(len(self.folds), 'row')}.{whole}"

    @property
    def _grounds(self) -> str:
        return "every refit passed its checks"

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"folds": self.folds.tolist()}


def _dealt(units: list[Ints], k: int | None, things: str, seed: int) -> list[Ints]:
    """The rows of each fold. The units, which are rows or whole groups, are shuffled and dealt out."""
    count = min(_USUAL_FOLDS, max(len(units), 2)) if k is None else whole_number("k", k, 2)
    if count > len(units):
        cause = f"The data have only {counted(len(units), things)} for {count:,} folds."
        raise InputError(cause, f"Use at least two folds, and no more than there are {things}s.")
    order = np.random.default_rng(check_seed(seed)).permutation(len(units))
    return [np.sort(np.concatenate([units[each] for each in order[fold::count]])) for fold in range(count)]


def k_fold(
    observed: Observed,
    k: int | None,
    group: ColumnChoice | None,
    folds: ColumnChoice | None,
    seed: int,
    threads: int | None,
) -> KFold:
    size = observed.size
    left_in = observed.thinned(max(_VALUES_LEFT_IN // size, _FEWEST_LEFT_IN)).psis_loo.left_in
    if folds is not None and (k is not None or group is not None):
        raise InputError("The folds are given, so k and group have nothing to decide.", "Leave them out.")
    given = group if folds is None else folds
    units = list(np.arange(size)[:, None] if given is None else observed.groups(given, size).values())
    if folds is None or len(units) < 2:
        parts = _dealt(units, k, "row" if given is None else "group", seed)
    else:
        parts = units
    (left_out, errors), numbers, unsound = np.empty((2, size)), np.empty(size, int), {}
    for number, (rows, refit) in enumerate(zip(parts, refits(observed, parts, threads), strict=True), 1):
        left_out[rows], errors[rows] = np.hstack(list(map(log_means, refit.log_likelihoods)))
        numbers[rows] = number
        if not refit.verdict.converged:
            unsound[str(number)] = refit.verdict.problems[0]
    problems = [] if verdict_on(observed.run).converged else [UNTRUSTED_RUN]
    if unsound:
        which = f"{'fold' if len(unsound) == 1 else 'folds'} {listed(list(unsound))}"
        problems.append(
            f"Without {which}, the model could not be fitted well. {next(iter(unsound.values()))}"
        )
    if len(rough := observed.index[~(errors <= MOST_ERROR_OF_A_ROW)]):
        problems.append(
            f"Only a few draws come near {named_rows(rough)}, so elpd_kfold is probably too low. "
            "Check the data there, or use a family with heavier tails."
        )
    table = pd.DataFrame(
        {"elpd_kfold": left_out, "p_kfold": left_in - left_out, "fold": numbers}, observed.index
    )
    return KFold(table, problems, observed.identities, 0 if group is None else len(units))
