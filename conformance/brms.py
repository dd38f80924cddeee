"""Formulas against brms itself: the design, the table of priors, and the density of the program.

The two programs order their parameters differently, so they are compared where every coordinate is equal,
by what no order changes: the log density, the sorted gradient and the eigenvalues of the Hessian.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import stanli

import hyla
from conformance.brms_cases import ORDER, cases, covariance, table

Density = Callable[[Any], Any]

_STEP = 3e-4


def _by_values(density: Density, position: Any) -> tuple[Any, Any]:
    def at(move: Any) -> float:
        return float(density(position + move)[0])

    steps = _STEP * np.eye(len(position))
    hessian = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps]
    return np.array([at(a) - at(-a) for a in steps]) / (2 * _STEP), np.array(hessian) / (2 * _STEP) ** 2


def _by_gradients(density: Density, position: Any) -> tuple[Any, Any]:
    steps = _STEP * np.eye(len(position))
    hessian = np.array([density(position + a)[1] - density(position - a)[1] for a in steps]) / (2 * _STEP)
    return density(position)[1], (hessian + hessian.T) / 2


def _agree(densities: tuple[Density, Density], position: Any, is_rotated: bool) -> bool:
    """Stan approximates the slopes of some CDFs, and loses digits in the values of others. So try both."""
    for derivatives in (_by_gradients, _by_values):
        figures = []
        for density in densities:
            gradient, hessian = derivatives(density, position)
            slopes = [np.linalg.norm(gradient)] if is_rotated else np.sort(gradient)
            figures.append(np.array([density(position)[0], *slopes, *np.linalg.eigvalsh(hessian)]))
        if np.allclose(*figures, rtol=1e-5, atol=1e-7 * abs(figures[1]).max()):
            return True
    return False


def _difference(case: tuple[str, str, str], answer: dict[str, Any], rows: Path, matrix: pd.DataFrame) -> str:
    formula, family, prior = case
    data2 = {"A": matrix} if "cov = A" in formula else None
    settings = {"ordered": {"o": ORDER}, "data2": data2}
    model = hyla.FormulaModel(formula, rows, family, prior, **settings)
    ours = [name.removeprefix("b_") for name in model.sections.get("Regression Coefficients", ())]
    theirs = list(answer["columns"] or ())
    if [name for name in ours if name in theirs] != theirs:
        return f"columns {ours} against {theirs}"
    found_rows = {(*row.slot, row.default) for row in model._priors.rows.values()}
    wanted = {
        (*(row[key] for key in ("class", "coef", "group", "dpar", "nlpar")), row["prior"])
        for row in answer["priors"]
    }
    if odd := {row for row in found_rows ^ wanted if row[0] != "simo"}:
        return f"priors {sorted(odd)}"
    data = {}
    for name, values in answer["values"].items():
        array = np.array(values, float).reshape(answer["shapes"][name], order="F")
        data[name] = array.astype(int) if np.isfinite(array).all() and (array % 1 == 0).all() else array
    peer, own = (
        stanli.Model(stan_code=answer["code"], data=data),
        hyla.StanModel(code=model.stan_code, data=model.stan_data),
    )
    if peer.n_unconstrained != own.dimension:
        return f"{own.dimension} coordinates against {peer.n_unconstrained}"
    # The basis of a smooth is the same only up to a rotation, which leaves the origin in place.
    is_rotated = " s(" in formula
    position = np.full(own.dimension, 0 if is_rotated else 0.2)
    densities = own.log_density_gradient, peer.log_prob_grad
    if _agree(densities, position, is_rotated):
        return ""
    return "the densities differ in value or shape: " + " and ".join(
        f"{f(position)[0]:.6f}" for f in densities
    )


def main(rscript: Path) -> bool:
    models, matrix, failures = cases(), covariance(), 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table().to_csv(folder / "table.csv", index=False)
        matrix.to_csv(folder / "A.csv")
        (folder / "cases.json").write_text(json.dumps(models))
        subprocess.run([rscript, Path(__file__).with_suffix(".R"), folder], check=True)
        for case, answer in zip(models, json.loads((folder / "answers.json").read_text()), strict=True):
            try:
                difference = answer.get("error") or _difference(case, answer, folder / "table.csv", matrix)
            except (hyla.InputError, RuntimeError) as error:
                difference = f"{type(error).__name__}: {error}"
            failures += bool(difference)
            print(
                f"{'; '.join(filter(None, case))}\n    {difference}\n" if difference else "",
                end="",
                flush=True,
            )
    print(f"{len(models) - failures} of {len(models)} models agree with brms.")
    return not failures
