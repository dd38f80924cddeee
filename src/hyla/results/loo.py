"""How well a model predicts each row from all the others."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.interface import on_command_line
from hyla.core.terminal import escaped
from hyla.formula.parsing.syntax import listed
from hyla.posterior.diagnostics.psis import greatest_reliable_k
from hyla.posterior.presentation import aligned, counted, finite
from hyla.report.observations import score_rows, standard_error_of_sum
from hyla.results.evidence.bridge import bridge
from hyla.results.observed.base import Identity, Observed
from hyla.results.refits import is_cheap, refits
from hyla.results.trust import UNTRUSTED_RUN, judged, verdict_on

# Beyond this error in the log density of one row, the error itself is no longer well estimated.
MOST_ERROR_OF_A_ROW = 0.5


def named_rows(rows: pd.Index) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {listed(list(map(str, rows)), 8)}"


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(ABC):
    """What leave-one-out and K-fold cross-validation have in common."""

    pointwise: pd.DataFrame
    problems: list[str]
    identities: list[Identity]
    method: ClassVar[str]

    @property
    def scores(self) -> Floats:
        return self.pointwise[f"elpd_{self.method}"].to_numpy()

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over the rows. Higher is better."""
        return float(self.scores.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`, which comes from having only these rows."""
        return standard_error_of_sum(self.scores)

    @property
    def _penalties(self) -> Floats:
        return self.pointwise[f"p_{self.method}"].to_numpy()

    @property
    def parameters(self) -> float:
        """The effective number of parameters."""
        return float(self._penalties.sum())

    @property
    @abstractmethod
    def _heading(self) -> str: ...

    @property
    @abstractmethod
    def _grounds(self) -> str:
        """Why it can be trusted, if it has no problems."""

    def to_json(self) -> dict[str, Any]:
        figures = {"elpd": self.elpd, f"elpd_{self.method}": self.elpd, "se": self.se}
        return finite(figures | {f"p_{self.method}": self.parameters, "problems": self.problems})

    def __repr__(self) -> str:
        table = score_rows(self.method, self.scores, self.scores + self._penalties)
        verdict = judged(self.problems, self._grounds)
        return escaped("\n".join([self._heading, "", *aligned(table), "", verdict]))


@dataclass(frozen=True, repr=False, eq=False)
class Loo(CrossValidation):
    """The result of leave-one-out cross-validation, as `fit.loo()` returns it.

    Attributes:
        pointwise: The elpd_loo, p_loo and pareto_k of each row, under the table's own labels.
        problems: The reasons to distrust this result, as sentences.
        draws: The number of draws that it was computed from.
        refitted: The rows for which the model was fitted again, since their Pareto k is too high.
        unreliable: The rows whose k is too high, and which no sound refit has replaced.

    Examples:
        >>> loo = hyla.load("species").loo(refit=False)
        >>> len(loo.pareto_k) == len(loo.pointwise)
        True
    """

    draws: int
    refitted: pd.Index
    unreliable: pd.Index
    method = "loo"

    @property
    def elpd_loo(self) -> float:
        """The same as `elpd`."""
        return self.elpd

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return self.parameters

    @property
    def pareto_k(self) -> pd.Series:
        """Each row's Pareto k, which is high where the row sways the fit too much to be estimated."""
        return self.pointwise["pareto_k"]

    @property
    def _heading(self) -> str:
        heading = f"PSIS-LOO from {self.draws:,} draws and {counted(len(self.pointwise), 'row')}."
        if len(self.refitted):
            each = "each of " if len(self.refitted) > 1 else ""
            heading += f" The model was fitted again without {each}{named_rows(self.refitted)}."
        return heading

    @property
    def _grounds(self) -> str:
        limit = f"{greatest_reliable_k(self.draws):.2g}"
        if len(self.refitted):
            return f"each row with a Pareto k above {limit} was refitted exactly"
        return f"every Pareto k is under {limit}"

    def to_json(self) -> dict[str, Any]:
        rows = {"refitted": self.refitted.tolist(), "unreliable": self.unreliable.tolist()}
        return super().to_json() | finite({"pareto_k": self.pareto_k.tolist()}) | rows


def _refitted(observed: Observed, left_out: Floats, threads: int | None) -> tuple[list[int], list[str]]:
    """Put exact values in `left_out`. It gives the rows that are still in doubt, and the reasons."""
    rows, index, unsound, imprecise = observed.psis_loo.unreliable, observed.index, {}, []
    with_rows = chain.from_iterable(observed.log_likelihoods_of(rows))
    without = refits(observed, list(rows[:, None]), threads)
    for row, own, refit in zip(rows.tolist(), with_rows, without, strict=True):
        # A row's predictive density is the ratio of the evidence with it to that without it. A bridge
        # between the two runs finds that much further out in a tail than the refit's mean density would.
        left_out[row], error = bridge(own, next(refit.log_likelihoods)[0])
        if not refit.verdict.converged:
            unsound[row] = refit.verdict.problems[0]
        elif error > MOST_ERROR_OF_A_ROW:
            imprecise.append(row)
    problems = []
    if unsound:
        first = next(iter(unsound.values()))
        problems.append(
            f"Without {named_rows(index[list(unsound)])}, the model could not be fitted well. {first}"
        )
    if imprecise:
        problems.append(
            f"Even a refit gives only a rough density for {named_rows(index[imprecise])}, so far from what "
            "the other rows predict. Check the data there, or use a family with heavier tails."
        )
    return sorted([*unsound, *imprecise]), problems


def leave_one_out(observed: Observed, refit: bool | None, threads: int | None) -> Loo:
    if not isinstance(refit, bool | None):
        raise InputError(
            f"refit={refit!r} is neither True nor False.", "Leave it out to refit if that is cheap."
        )
    found, index = observed.psis_loo, observed.index
    left_out, high = found.left_out.copy(), found.unreliable
    doubtful, is_refitted = high.tolist(), False
    problems = [] if verdict_on(observed.run).converged else [UNTRUSTED_RUN]
    forced, folds = ("--refit", "hyla kfold") if on_command_line.get() else ("refit=True", "kfold()")
    remedy = f"Fit the model again without each by {forced}, or use {folds}."
    try:
        if doubtful and refit is not False:
            # The work is counted on a refit's own model, which may lose a shortcut that the fit had.
            model = observed.without(high[:1])
            # Refits of a run that is itself unsound would be no better.
            if refit or (not problems and is_cheap(observed.run, model, len(high))):
                (doubtful, more), is_refitted = _refitted(observed, left_out, threads), True
                problems += more
    except InputError as error:
        if refit:
            raise
        left_out, remedy = found.left_out, f"They cannot be refitted. {error.cause} {error.remedy}"
    if doubtful and not is_refitted:
        problems.append(
            f"Pareto k is above {greatest_reliable_k(found.draws):.2g} in {len(high):,} of {len(index):,} "
            f"rows ({listed(list(map(str, index[high])), 8)}), so elpd_loo is probably too high. "
            f"Each sways the fit too much. {remedy}"
        )
    columns = {"elpd_loo": left_out, "p_loo": found.left_in - left_out, "pareto_k": found.pareto_k}
    refitted = index[high if is_refitted else high[:0]]
    table = pd.DataFrame(columns, index)
    return Loo(table, problems, observed.identities, found.draws, refitted, index[np.array(doubtful, int)])
