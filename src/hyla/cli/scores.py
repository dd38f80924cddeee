"""What the commands that weigh models and claims print."""

import inspect
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import hyla
from hyla.cli.columns import given_options
from hyla.cli.output import echo, warn_if_untrusted
from hyla.core.errors import InputError
from hyla.posterior.foreign.files import expanded
from hyla.posterior.presentation import aligned, figure, finite
from hyla.results.comparison import Criterion, require_comparable, score_of

_FORMATS = {"high_k": ".0f", "error": ".2g", "bayes_factor": ".3g", "probability": ".3f"}


def show_scores(by: str, paths: Sequence[Path], is_one_run: bool, as_json: bool, **options: Any) -> None:
    """The score of one run, which may lie in several files; or a comparison of several runs."""
    criterion, given = cast(Criterion, by), given_options(options)
    for name in given.keys() - inspect.signature(getattr(hyla.Fit, by)).parameters.keys():
        raise InputError(f"The option --{name} does not apply to {by}.", "Leave it out, or change --by.")
    runs = [run for pattern in paths for run in expanded(pattern)]
    if is_one_run or len(runs) == 1:
        score = getattr(hyla.load(*runs), by)(**given)
        echo(json.dumps(score.to_json(), indent=1, default=str) if as_json else score)
        return
    fits = {str(run): hyla.load(run) for run in runs}
    require_comparable(fits, criterion, given.get("resp"))
    table = hyla.compare({name: score_of(name, fit, criterion, **given) for name, fit in fits.items()})
    if as_json:
        echo(json.dumps(finite({"models": table.to_dict("index"), **table.attrs}), indent=1))
        return
    forms = [_FORMATS.get(column, "z.2f" if by == "evidence" else "z.1f") for column in table]
    rows = [[name, *map(format, row, forms)] for name, *row in table.itertuples()]
    echo("\n".join([*aligned([["", *table], *rows]), "", table.attrs["conclusion"]]))


def show_hypotheses(run: Path, claims: Sequence[str], alpha: float, as_json: bool) -> None:
    fit = hyla.load(run)
    table = fit.hypothesis(*claims, alpha=alpha)
    warn_if_untrusted(fit)
    if as_json:
        records = table.rename_axis("claim").reset_index().to_dict("records")
        echo(json.dumps(finite({"hypotheses": records, **table.attrs}), indent=1))
        return
    estimates, odds = (
        ["mean", "sd", "eti_lower", "eti_upper"],
        ["evidence_ratio", "ratio_error", "probability"],
    )
    rows = [["", *estimates, *odds]]
    for claim, row in table.iterrows():
        ratios = (
            format(row[name], form).replace("nan", "")
            for name, form in zip(odds, (".3g", ".2g", ".3f"), strict=True)
        )
        rows.append([claim, *(figure(row[name], row["sd"]) for name in estimates), *ratios])
    echo("\n".join(aligned(rows)))
