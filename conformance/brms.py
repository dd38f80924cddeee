"""Formulas against brms itself: the design, the table of priors, and the density of the program.

The two programs order their parameters differently, so they are compared where every coordinate is equal,
by what no order changes: the log density, the sorted gradient and the eigenvalues of the Hessian.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import stanli

import hyla
from conformance.brms_cases import Case, cases, model_of, write_inputs

Density = Callable[[Any], Any]

_STEP = 3e-4
_FS_SCALES = 0.05  # Five orders of the rows gave scales within 0.025 of each other.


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


def peer_data(answer: dict[str, Any]) -> dict[str, Any]:
    data = {}
    for name, values in answer["values"].items():
        array = np.array(values, float).reshape(answer["shapes"][name], order="F")
        data[name] = array.astype(int) if np.isfinite(array).all() and (array % 1 == 0).all() else array
    return data


def _default(row: dict[str, str], data: dict[str, Any]) -> str:
    """brms leaves the shortest time to its program."""
    return (
        row["prior"].replace("min_Y", repr(float(data["Y"].min())))
        if "min_Y" in row["prior"]
        else row["prior"]
    )


def _peer(code: str, data: dict[str, Any]) -> tuple[int, Density]:
    """stanli runs brms's program. It lacks the QR decomposition, so Hyla's own Stan runs that one."""
    if "qr_thin_Q" in code:
        model = hyla.StanModel(code=code, data=data)
        return model.dimension, model.log_density_gradient
    peer = stanli.Model(stan_code=code, data=data)
    return peer.n_unconstrained, peer.log_prob_grad


def _rescale_factor_smooth(data: dict[str, Any], own: dict[str, Any]) -> None:
    """mgcv's scale of an fs smooth changes with the order of the rows, so brms is given Hyla's."""
    ours, theirs = ([name for name in each if name.startswith("Zs_")] for each in (own, data))
    ratio = np.linalg.norm(own[ours[0]]) / np.linalg.norm(data[theirs[0]])
    if abs(ratio - 1) < _FS_SCALES:
        data |= {name: data[name] * ratio for name in theirs}


def difference(case: Case, answer: dict[str, Any], folder: Path) -> str:
    model, data = model_of(case, folder), peer_data(answer)
    ours = [name.removeprefix("b_") for name in model.sections.get("Regression Coefficients", ())]
    theirs = list(answer["columns"] or ())
    if [name for name in ours if name in theirs] != theirs:
        return f"columns {ours} against {theirs}"
    found_rows = {(*row.slot, row.default) for row in model._priors.rows.values()}
    wanted = {
        (*(row[key] for key in ("class", "coef", "group", "dpar", "nlpar", "resp")), _default(row, data))
        for row in answer["priors"]
    }
    # brms lists a prior for the reference share of a mixture, which its program does not have.
    if odd := {row for row in found_rows ^ wanted if not re.fullmatch(r"simo|theta\d+", row[0])}:
        return f"priors {sorted(odd)}"
    own = hyla.StanModel(code=model.stan_code, data=model.stan_data)
    if '"fs"' in case[0]:
        _rescale_factor_smooth(data, model.stan_data)
    dimension, peer = _peer(answer["code"], data)
    if dimension != own.dimension:
        return f"{own.dimension} coordinates against {dimension}"
    # The basis of a smooth is the same only up to a rotation, which leaves the origin in place.
    is_rotated = bool(re.search(r"\b(s|t2)\(", case[0]))
    position = np.full(own.dimension, 0 if is_rotated else 0.2)
    densities = own.log_density_gradient, peer
    if _agree(densities, position, is_rotated):
        return ""
    return "the densities differ in value or shape: " + " and ".join(
        f"{f(position)[0]:.6f}" for f in densities
    )


def answers(rscript: Path, models: list[Case], folder: Path) -> list[dict[str, Any]]:
    """What brms makes of each model, on the table and the matrices in the folder."""
    (folder / "cases.json").write_text(json.dumps(models))
    subprocess.run([rscript, Path(__file__).with_suffix(".R"), folder], check=True)
    return list(json.loads((folder / "answers.json").read_text()))


def main(rscript: Path) -> bool:
    models, failures = cases(), 0
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        for case, answer in zip(models, answers(rscript, models, folder), strict=True):
            try:
                found = answer.get("error") or difference(case, answer, folder)
            except (hyla.InputError, RuntimeError) as error:
                found = f"{type(error).__name__}: {error}"
            failures += bool(found)
            print(f"{'; '.join(filter(None, case))}\n    {found}\n" if found else "", end="", flush=True)
    print(f"{len(models) - failures} of {len(models)} models agree with brms.")
    return not failures
