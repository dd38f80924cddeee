"""Models side by side, by how well each predicts rows that it has not seen, or by their evidence."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np
import pandas as pd

from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import label
from hyla.posterior.presentation import counted
from hyla.report.observations import Response, ResponseChoice, standard_error_of_sum
from hyla.results.evidence.estimate import Evidence
from hyla.results.fit import Fit
from hyla.results.kfold import KFold
from hyla.results.loo import CrossValidation, Loo
from hyla.results.observed.base import Identity

Criterion: TypeAlias = Literal["loo", "kfold", "evidence"]
Score: TypeAlias = Loo | KFold | Evidence
Compared: TypeAlias = Fit | Score

_SCORES: dict[Criterion, type[Score]] = {"loo": Loo, "kfold": KFold, "evidence": Evidence}
_NEGLIGIBLE = 4  # A smaller difference in elpd is small whatever its standard error (Sivula et al. 2025).
# These are Kass and Raftery's (1995) grades, each with the least Bayes factor that earns it.
_GRADES = {"very strong": 150, "strong": 20, "positive": 3}


def _values(response: Response, other: Response, in_order: bool) -> list[str]:
    """Categories go by their names, unless the other model knows only their numbers."""
    names = response.levels if other.levels else {}
    values = [names.get(value) or label(value) for value in response.y.tolist()]
    return values if in_order else sorted(values)


def _require_same_data(pair: str, one: Identity, two: Identity, in_order: bool) -> None:
    counts = len(one.response.y), len(two.response.y)
    is_one_table = (
        one.is_used is not None and two.is_used is not None and len(one.is_used) == len(two.is_used)
    )
    if counts[0] != counts[1] or (is_one_table and np.any(one.is_used != two.is_used)):
        cause = f"{pair} were fitted to different rows ({counts[0]:,} and {counts[1]:,})."
        raise InputError(cause, "Drop the rows that lack a value for either model, and fit both again.")
    if _values(one.response, two.response, in_order) != _values(two.response, one.response, in_order):
        responses = f"{one.response.name} and {two.response.name}"
        cause = f"{pair} have different responses ({responses}), or their rows are in another order."
        remedy = "Fit both to one column of one table; in place of log(y), use the family lognormal."
        raise InputError(cause, remedy)
    for part in (each for each in one.parts if each in two.parts):
        mine, theirs = (
            each.parts[part] if in_order else np.sort(each.parts[part], axis=0) for each in (one, two)
        )
        if not np.array_equal(mine, theirs):
            raise InputError(f"{pair} differ in their {part}.", "Give both the same.")


def _by_prediction(scores: Mapping[str, CrossValidation]) -> pd.DataFrame:
    ranked = dict(sorted(scores.items(), key=lambda item: -item[1].elpd))
    (first, best), rows = next(iter(ranked.items())), []
    for name, score in ranked.items():
        if len(score.scores) != len(best.scores):
            cause = (
                f"{first} and {name} score different rows ({len(best.scores):,} and {len(score.scores):,})."
            )
            raise InputError(cause, "Give log_lik one element for each observation, in both.")
        if isinstance(score, KFold) and isinstance(best, KFold) and (score.folds != best.folds).any():
            raise InputError(
                f"{first} and {name} have different folds.", "Give both the same k, group and seed."
            )
        gaps = score.scores - best.scores
        row = {"elpd_diff": gaps.sum(), "se_diff": standard_error_of_sum(gaps)}
        row |= {f"elpd_{score.method}": score.elpd, "se": score.se, f"p_{score.method}": score.parameters}
        rows.append(row | ({"high_k": len(score.unreliable)} if isinstance(score, Loo) else {}))
    table = pd.DataFrame(rows, list(ranked))
    is_close = -table["elpd_diff"] < np.fmax(2 * table["se_diff"], _NEGLIGIBLE)
    close = ", ".join(name for name in table.index[1:] if is_close[name])
    table.attrs["conclusion"] = f"{first} predicts best" + (
        f", but the data cannot tell it from {close}." if close else "."
    )
    return table


def _by_evidence(scores: Mapping[str, Evidence]) -> pd.DataFrame:
    rows = {name: {"log_evidence": each.log_evidence, "error": each.error} for name, each in scores.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").sort_values("log_evidence", ascending=False)
    table["log_bayes_factor"] = gaps = table["log_evidence"] - table["log_evidence"].iloc[0]
    table["bayes_factor"] = factors = np.exp(gaps)
    table["probability"] = factors / factors.sum()
    (best, second), gap, error = table.index[:2], -gaps.iloc[1], np.hypot(*table["error"].iloc[:2])
    grade = next((grade for grade, least in _GRADES.items() if gap >= np.log(least)), "weak")
    factor = f"{np.exp(gap):.3g}" if gap < 20 else f"about 10^{gap / np.log(10):.0f}"
    conclusion = f"The data favour {best} over {second} by a Bayes factor of {factor}: {grade} evidence."
    if gap < 2 * error:
        conclusion = f"The evidence for {best} and for {second} is the same, within its Monte Carlo error."
    table.attrs["conclusion"] = f"{conclusion} This depends on the widths of the priors."
    return table


def _named(fits: Sequence[object], named: Mapping[str, object]) -> dict[str, Compared]:
    for name, value in named.items():
        if not isinstance(value, Compared):
            remedy = "Its other keywords only name fits, as in compare(simple=fit1, full=fit2)."
            raise InputError(
                f"compare has no option '{name}', and a {type(value).__name__} is not a fit.", remedy
            )
    unnamed = fits[0] if len(fits) == 1 and isinstance(fits[0], list | tuple | Mapping) else fits
    if not isinstance(unnamed, Mapping):
        unnamed = {f"model {k}": fit for k, fit in enumerate(unnamed, 1)}
    given = {**unnamed, **named}
    for name, fit in given.items():
        if not isinstance(fit, Compared):
            raise InputError(
                f"{name} is a {type(fit).__name__}, and not a fit.", "Give what hyla.sample returns."
            )
    if len(given) < 2:
        raise InputError("A comparison needs two fits or more.", "Give another.")
    return cast(dict[str, Compared], given)


def _criterion(by: Criterion | None, given: Mapping[str, Compared]) -> Criterion:
    if by is not None and by not in (names := get_args(Criterion)):
        remedy = suggest(str(by), names, f"Choose from {', '.join(names)}.")
        raise InputError(f"Models cannot be compared by '{by}'.", remedy)
    kinds = [kind for kind, score in _SCORES.items() if kind == by or score in map(type, given.values())]
    if len(kinds) > 1:
        raise InputError(f"Scores by {' and by '.join(kinds)} cannot be compared.", "Use one kind for all.")
    return kinds[0] if kinds else "loo"


def require_comparable(given: Mapping[str, Compared], by: Criterion, resp: str | None = None) -> None:
    """Refuse models of different data, before any time is spent on their scores."""
    identities = {
        name: each._checks.observed(ResponseChoice(resp)).identities
        if isinstance(each, Fit)
        else each.identities
        for name, each in given.items()
    }
    for (first, one), (second, two) in combinations(identities.items(), 2):
        if one and two and len(one) != len(two):
            cause = f"{first} has {counted(len(one), 'response')}, and {second} has {len(two)}."
            raise InputError(cause, "Fit both to the same responses, or compare fit.loo(resp=...) of each.")
        for mine, theirs in zip(one, two, strict=False):
            _require_same_data(f"{first} and {second}", mine, theirs, in_order=by != "evidence")


def score_of(name: str, fit: Compared, by: Criterion, **options: Any) -> Any:
    try:
        return getattr(fit, by)(**options) if isinstance(fit, Fit) else fit
    except InputError as error:
        raise InputError(f"{name}: {error.cause}", error.remedy) from None


def compare(
    *fits: Compared | Sequence[Compared] | Mapping[str, Compared],
    by: Criterion | None = None,
    **named: Compared,
) -> pd.DataFrame:
    """Compare models of the same data, by cross-validation or by their evidence.

    Args:
        *fits: Fits, which are named "model 1" and so on; or one list or mapping of them. To choose the
            options of the scores, give the results of `loo`, `kfold` or `evidence` in place of the fits.
        by: "loo", which is the default, "kfold" or "evidence".
        **named: Fits or their scores, under names of your choice.

    Returns:
        A row for each model, the best first. Cross-validation gives the difference from the best in expected
        log predictive density (elpd), with its standard error, and for LOO the number of rows still in doubt.
        The evidence gives the Bayes factor against the best, and each model's probability if all were equally
        probable before. The table's `attrs["conclusion"]` says what it means, and whether to trust it.

    Examples:
        >>> plain = hyla.sample(hyla.FormulaModel("log(mass) ~ altitude", "traits.csv"), seed=1)
        >>> list(hyla.compare(plain=plain, with_trees=hyla.load("species")).index)
        ['with_trees', 'plain']
        >>> hyla.compare(hyla.load("nuts"), hyla.load("grid"), by="evidence")["probability"].round(1).tolist()
        [0.5, 0.5]
    """
    given = _named(fits, named)
    criterion = _criterion(by, given)
    require_comparable(given, criterion)
    scores = {name: score_of(name, each, criterion) for name, each in given.items()}
    table = _by_evidence(scores) if criterion == "evidence" else _by_prediction(scores)
    doubts = [f"- {name}: {problem}" for name in table.index for problem in scores[name].problems]
    if doubts:
        table.attrs["conclusion"] += "\n".join(["\nDo not trust this comparison yet.", *doubts])
    return table
