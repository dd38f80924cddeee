"""The predictions of a regression and their averages, as the commands print them."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hyla
from hyla.cli.columns import given_options
from hyla.cli.options import numbers_in
from hyla.cli.output import echo, warn_if_untrusted, writing
from hyla.core.errors import InputError
from hyla.formula.prediction.group_choice import Groups
from hyla.posterior.presentation import aligned, figure, finite, percent
from hyla.results.effects import beside
from hyla.results.regression import RegressionFit


def _regression(run: Path) -> RegressionFit:
    fit = hyla.load(run)
    if not isinstance(fit, RegressionFit):
        cause = "This run has no draws of a formula."
        raise InputError(cause, "Name one that hyla fit sampled, not optimised.", run)
    return fit


def _as_text(cell: object) -> object:
    """A spreadsheet would compute a cell that starts with one of these signs."""
    if isinstance(cell, int):  # Beside a missing value, pandas would make it a float again.
        return str(cell)
    is_formula = isinstance(cell, str) and re.match(r"[=+@-]", cell) and not re.fullmatch(r"-[\d.]+", cell)
    return f"'{cell}" if is_formula else cell


def _with_whole_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """The year 2020 is not written as 2020.0. A missing value stays NaN."""
    whole = {
        name: pd.Series([cell if np.isnan(cell) else int(cell) for cell in column], rows.index, object)
        for name, column in rows.select_dtypes(float).items()
        if (column.dropna() % 1 == 0).all() and not (column.abs() > 1e15).any()
    }
    return pd.DataFrame({name: whole.get(name, column) for name, column in rows.items()}, rows.index)


def _require_csv(out: Path | None) -> None:
    if out and out.suffix.lower() != ".csv":
        raise InputError("The table is written as CSV.", "Give a name that ends in .csv.", out)


def _groups(groups: Sequence[str], no_groups: bool) -> Groups | None:
    if groups and no_groups:
        raise InputError("Both --groups and --no-groups are given.", "Keep one.")
    return False if no_groups else groups or None


def _show(
    fit: RegressionFit,
    title: str,
    table: pd.DataFrame,
    text: Callable[[], str],
    out: Path | None,
    as_json: bool,
) -> None:
    warn_if_untrusted(fit)
    if out:
        with writing("table", out):
            # Excel needs the byte-order mark to read accents.
            table.map(_as_text).rename(columns=_as_text).to_csv(
                out, index=False, mode="x", encoding="utf-8-sig"
            )
    if as_json:
        echo(json.dumps({title: finite(table.to_dict("records"))}, indent=1, default=str))
    else:
        echo(out or text())


def show_predictions(
    run: Path,
    table: Path | None,
    out: Path | None,
    prob: float,
    as_json: bool,
    groups: Sequence[str],
    no_groups: bool,
    **options: Any,
) -> None:
    _require_csv(out)
    fit, included = _regression(run), _groups(groups, no_groups)
    prediction = fit.predict(table, groups=True if included is None else included, **options)
    whole = beside(_with_whole_numbers(prediction.rows), prediction.summary(prob))
    whole = whole.rename(columns={"row": "row (given)"}).rename_axis("row").reset_index()
    text = partial(whole.to_string, index=False, na_rep="NA", float_format="{:.5g}".format)
    _show(fit, "predictions", whole, text, out, as_json)


def comparisons_in(texts: Sequence[str]) -> Any:
    """The name of a method of contrasts, or the weights of each contrast."""
    if len(texts) < 2 and not any("=" in text for text in texts):
        return texts[0] if texts else "pairwise"
    return numbers_in(tuple(texts), "--method treated=-1,0.5,0.5")


def _averages_as_text(table: pd.DataFrame, prob: float) -> str:
    labels, ends = table.index.to_frame(index=False), (percent((1 - prob) / 2), percent((1 + prob) / 2))
    rows = [[*labels, "mean", "sd", *ends, "R-hat", "bulk ESS"]]
    for label, row in zip(labels.itertuples(index=False), table.to_dict("records"), strict=True):
        parts = (f"{each:.5g}" if isinstance(each, float) else str(each) for each in label)
        estimates = (figure(row[name], row["sd"]) for name in ("mean", "sd", "eti_lower", "eti_upper"))
        checks = f"{row['rhat']:.3f} {row['ess_bulk']:.0f}".replace("nan", "").split(" ")
        rows.append([*parts, *estimates, *checks])
    return "\n".join(aligned(rows))


def show_averages(
    average: str,
    run: Path,
    names: Sequence[str],
    out: Path | None,
    as_json: bool,
    no_groups: bool,
    **options: Any,
) -> None:
    """Print marginal means, contrasts or slopes, of which `average` names the fit's own."""
    _require_csv(out)
    options["groups"] = _groups(options["groups"], no_groups)
    fit = _regression(run)
    table = getattr(fit, average)(names, **given_options(options))
    labels = table.index.to_frame(index=False)
    whole = beside(labels.rename(columns={"": "label"}), table.reset_index(drop=True))
    _show(fit, average, whole, partial(_averages_as_text, table, options["prob"]), out, as_json)
