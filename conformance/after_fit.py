"""The evidence, contrasts and cross-validation, beside R's bridgesampling, emmeans and loo."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import hyla
from hyla.formula.data.contrasts import CODINGS
from hyla.posterior.diagnostics import psis

SCRIPT = Path(__file__).with_suffix(".R")
# Results from the same draws differ only by rounding. Those from separate runs may differ by so many errors.
ROUNDING, ERRORS = 1e-7, 4
# R gives no error for a refit. This gap in a row is about five of the Monte Carlo errors of an outlying one.
ROW = 0.25


def answers(rscript, folder, step, seed):
    done = subprocess.run([rscript, SCRIPT, folder, step, str(seed)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr[-2000:])
    return json.loads((folder / "answers.json").read_text(encoding="utf-8"))


def on_the_same_draws(rscript, folder, seed) -> Iterator[tuple]:
    """An unbalanced design with a covariate, a column of 0 and 1, and two codings."""
    formula, codings = "carb ~ cyl * wt + gear + am", {"cyl": "sum", "gear": "helmert"}
    model = hyla.FormulaModel(formula, folder / "cars.csv", "poisson", "b ~ normal(0, 1)", contrasts=codings)
    fit = hyla.sample(model, seed=seed, quiet=True)
    fit.to_pandas().filter(regex="^b_").to_csv(folder / "coefficients.csv", index=False)
    log_lik = fit.log_likelihood().draws.reshape(-1, 32)
    pd.DataFrame(log_lik).to_csv(folder / "log_lik.csv", index=False)
    theirs, loo = answers(rscript, folder, "draws", seed), fit.loo(refit=False)
    tables = {
        "link": fit.marginal_means("cyl", by="gear", kind="linear"),
        "response": fit.marginal_means("cyl", by="gear"),
        "custom": fit.contrasts("cyl", by="gear", method={"ends": [-1, 0, 1]}, kind="linear"),
        "ratios": fit.contrasts("cyl", by="gear", ratio=True),
        "slopes": fit.slopes("wt", by="cyl", kind="linear"),
    }
    for method in ("pairwise", "revpairwise", "trt.vs.ctrl", "consec", "eff"):
        tables[method] = fit.contrasts("cyl", by="gear", method=method)
    for name, table in tables.items():
        yield f"emmeans: {name}", table["mean"], theirs[name], ROUNDING
    for name in ("sum", "helmert", "poly", "SAS", "sdif"):
        yield f"contr.{name}", CODINGS[name](tuple("abcd")).values.ravel(), theirs[name], ROUNDING
    yield "loo: elpd", loo.pointwise["elpd_loo"], theirs["elpd"], ROUNDING
    yield "loo: Pareto k", loo.pareto_k, theirs["k"], ROUNDING
    weighted = psis.weights_without_each(log_lik.T)[0] @ fit["b_Intercept"].ravel()
    yield "loo: the intercept without each row", weighted, theirs["weighted"], ROUNDING


def beside_brms(rscript, folder, seed) -> Iterator[tuple]:
    """A multilevel model that each program samples for itself."""
    priors = {"b": "normal(0, 1)", "Intercept": "normal(0, 2)", "sd": "normal(0, 1)"}
    formula = "incidence | trials(size) ~ period + (1 | herd)"
    model = hyla.FormulaModel(formula, folder / "cbpp.csv", "binomial", priors, factors="period")
    fit = hyla.sample(model, seed=seed, quiet=True)
    evidence, loo, kfold = fit.evidence(), fit.loo(), fit.kfold(5, group="herd")
    is_refitted = loo.pointwise.index.isin(loo.refitted)
    kfold.pointwise.assign(is_refitted=is_refitted.astype(int)).to_csv(folder / "rows.csv")
    theirs, pairs = answers(rscript, folder, "brms", seed), fit.contrasts("period", kind="linear")
    error = np.hypot(evidence.error, theirs["error"])
    yield "bridgesampling: log evidence", evidence.log_evidence, theirs["log_evidence"], ERRORS * error
    errors = np.hypot(pairs["mcse_mean"], theirs["pairs_error"])
    yield "emmeans on brms: pairs", pairs["mean"], theirs["pairs"], ERRORS * errors
    refitted, ours = np.array(theirs["refitted"]), loo.pointwise["elpd_loo"][is_refitted]
    yield f"reloo: the {len(ours)} rows that Hyla refits", ours, refitted[is_refitted], ROW
    yield "reloo: elpd", loo.elpd, refitted.sum(), ROW * np.sqrt(len(refitted)) / 2
    yield "kfold by herd: each row", kfold.pointwise["elpd_kfold"], theirs["kfold"], ROW
    yield "kfold by herd: elpd", kfold.elpd, np.sum(theirs["kfold"]), ROW * np.sqrt(len(refitted)) / 2


def main(rscript: Path, seed: int) -> bool:
    verdicts = []
    with TemporaryDirectory() as name:
        answers(rscript, folder := Path(name), "tables", seed)
        for checks in (on_the_same_draws, beside_brms):
            for title, ours, theirs, allowed in checks(rscript, folder, seed):
                gaps = np.abs(np.asarray(ours) - theirs)
                verdicts.append(bool(np.all(gaps <= allowed)))
                figures = f"{ours:.3f} and {theirs:.3f}; " if not gaps.ndim else ""
                word = "agrees " if verdicts[-1] else "DIFFERS"
                print(f"{word} {title}: {figures}largest gap {gaps.max():.2g}", flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} agree.")
    return all(verdicts)
