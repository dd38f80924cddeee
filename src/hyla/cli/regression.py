"""What `hyla predict` and `hyla compare` print."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import hyla
from hyla.cli.output import echo
from hyla.core.errors import InputError
from hyla.core.variable import PredictionKind
from hyla.posterior.foreign.files import expanded
from hyla.posterior.presentation import finite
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


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    try:
        # Excel needs the byte-order mark to read accents.
        table.map(_as_text).rename(columns=_as_text).to_csv(path, index=False, mode="x", encoding="utf-8-sig")
    except OSError as error:
        cause = f"The table cannot be written ({error.strerror or error})."
        raise InputError(cause, "Choose a new name.", path) from None


def show_predictions(
    run: Path,
    table: Path | None,
    out: Path | None,
    prob: float,
    as_json: bool,
    kind: PredictionKind,
    groups: bool,
    seed: int | None,
) -> None:
    if out and out.suffix.lower() != ".csv":
        raise InputError("Predictions are written as CSV.", "Give a name that ends in .csv.", out)
    fit = _regression(run)
    prediction = fit.predict(table, kind, groups, seed=seed)
    whole = beside(_with_whole_numbers(prediction.rows), prediction.summary(prob))
    whole = whole.rename(columns={"row": "row (given)"}).rename_axis("row").reset_index()
    if not fit.verdict.converged:
        echo("The run cannot be trusted yet: see hyla summary.", err=True)
    if out:
        _write_csv(whole, out)
    if as_json:
        echo(json.dumps({"predictions": finite(whole.to_dict("records"))}, indent=1, default=str))
    else:
        echo(out or whole.to_string(index=False, na_rep="NA", float_format="{:.5g}".format))


def show_comparison(runs: Sequence[Path], as_json: bool) -> None:
    runs = [run for pattern in runs for run in expanded(pattern)]
    if len(runs) == 1:
        loo = _regression(runs[0]).loo()
        figures = {"elpd_loo": loo.elpd_loo, "se": loo.se, "p_loo": loo.p_loo, "problems": loo.problems}
        echo(json.dumps(finite(figures | {"pareto_k": loo.pareto_k.tolist()}), indent=1) if as_json else loo)
        return
    table = hyla.compare({str(run): _regression(run) for run in runs})
    if as_json:
        echo(json.dumps(finite({"models": table.to_dict("index"), **table.attrs}), indent=1))
    else:
        echo(f"{table.to_string(float_format='{:.1f}'.format)}\n\n{table.attrs['conclusion']}")
