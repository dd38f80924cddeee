"""The report's panels on how well a model predicts."""

from collections.abc import Mapping

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.diagnostics.psis import greatest_reliable_k
from hyla.posterior.presentation import percent
from hyla.report.chart import GREY, RED, Chart, Mark, Scale, padded
from hyla.report.observations import PsisLoo, score_rows
from hyla.report.panels import Panel, gallery, table_panel

LOO_TITLE, R_SQUARED_TITLE = "How well does it predict?", "How much does it explain?"
_MOST_POINTS, _HIGHEST_K = 1000, 3


def _pareto_chart(loo: PsisLoo) -> Chart:
    count, limit = len(loo.pareto_k), greatest_reliable_k(loo.draws)
    k = np.nan_to_num(loo.pareto_k, nan=_HIGHEST_K).clip(-_HIGHEST_K, _HIGHEST_K)
    high, step = loo.unreliable[:_MOST_POINTS], -(-count // _MOST_POINTS)
    low = np.setdiff1d(np.arange(0, count, step), loo.unreliable)
    marks = [
        Mark("rule", [0, count + 1], [limit, limit], colour=GREY),
        Mark("points", low + 1, k[low]),
        Mark("points", high + 1, k[high], colour=RED),
    ]
    note = f"under the limit, one row in {step:,} is drawn" if step > 1 else ""
    return Chart(
        "Pareto k", marks, Scale("rows, in order"), Scale("", padded([*k[low], *k[high], limit, 0])), note
    )


def cross_validation(loo: PsisLoo, is_converged: bool) -> list[Panel]:
    caption = (
        f"Leave-one-out cross-validation (LOO), from {loo.draws:,} draws. A higher elpd_loo is better, "
        "beside other models of the same rows. p_loo is the effective number of parameters. "
    )
    if count := len(loo.unreliable):
        caption += (
            f"Do not trust this yet: Pareto k is too high in {count:,} of {len(loo.pareto_k):,} rows. "
            "The command hyla loo, or fit.loo(), can fit the model again without each."
        )
    else:
        caption += (
            "Every Pareto k is low enough." if is_converged else "Do not trust this before the run itself."
        )
    table = table_panel(LOO_TITLE, caption, score_rows("loo", loo.left_out, loo.left_in))
    caption = "A row above the dashed line sways the fit too much for LOO to predict it without a refit."
    return [table, *(gallery("", caption, [_pareto_chart(loo)]) if count else [])]


def explained(r_squared: Mapping[str, Floats], prob: float) -> list[Panel]:
    ends = (1 - prob) / 2, (1 + prob) / 2
    rows = [["", "Estimate", "Est.Error", *map(percent, ends)]]
    for name, draws in r_squared.items():
        figures = draws.mean(), draws.std(), *np.quantile(draws, ends)
        rows.append([f"R² of {name}", *(f"{each:.3f}" for each in figures)])
    caption = (
        "The Bayesian R² is the share of the variance that the fitted means have, with any group effects."
    )
    return [table_panel(R_SQUARED_TITLE, caption, rows)] if r_squared else []
