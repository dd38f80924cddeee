"""Multilevel models of published size: beside lme4, JAGS, stanli and another checkout, and as they grow.

Run as a file, with a model's name and a seed, it makes one default run in whichever Hyla is on the path.
"""

import json
import logging
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import hyla

LARGE = Path(__file__).resolve().parents[2] / "shared" / "stan" / "large"
_CELLS = ("stt", "eth", "inc", "age", "stt.eth", "stt.inc", "stt.age", "eth.inc", "eth.age", "inc.age")
_CROSSED = "(1 | s) + (1 | d)"
FORMULAS = {
    "insteval": (f"y ~ 1 + {_CROSSED}", "insteval.csv", "gaussian"),
    "insteval-larger": (
        f"y ~ service + factor(studage) + factor(lectage) + {_CROSSED} + (1 | dept)",
        "insteval.csv",
        "gaussian",
    ),
    "insteval-bernoulli": (f"good ~ 1 + {_CROSSED}", "insteval.csv", "bernoulli"),
    "turnout": (
        "success | trials(asked) ~ 1" + "".join(f" + (1 | {each})" for each in _CELLS),
        "turnout.csv",
        "binomial",
    ),
    "verbagg": ("r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)", "verbagg.csv", "bernoulli"),
    "isit": (
        "Sources ~ factor(Season) + s(SampleDepth, by = factor(Season)) + (1 | Station)",
        "isit.txt",
        "gaussian",
    ),
}

_LME4 = """suppressMessages(library(lme4)); d <- read.csv("{file}"); d$good <- d$y > 3
    cat(sum(system.time(capture.output(print(summary({call}))))[1:2]))"""
_LME4_CALLS = {"insteval": "lmer({}, d)", "insteval-bernoulli": "glmer({}, d, binomial)"}
_RATS = """model {
    for (i in 1:N) {
        alpha[i] ~ dnorm(mu[1], tau[1]); beta[i] ~ dnorm(mu[2], tau[2])
        for (t in 1:T) { y[i, t] ~ dnorm(alpha[i] + beta[i] * (x[t] - xbar), tau[3]) }
    }
    for (k in 1:2) { mu[k] ~ dnorm(0, 1.0E-4) }
    for (k in 1:3) { tau[k] ~ dgamma(0.001, 0.001) }
}"""
_JAGS = """suppressMessages(library(rjags)); load.module("glm", quiet = TRUE); {without}
    data <- new.env(); source("{data}", data)
    inits <- lapply(1:4, function(k) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 4 * {seed} + k))
    model <- jags.model(textConnection('{model}'), as.list(data), inits, 4, n.adapt = 0, quiet = TRUE)
    seconds <- system.time({{
        update(model, 500, progress.bar = "none")
        draws <- coda.samples(model, c("alpha", "beta", "mu", "tau"), 5000, progress.bar = "none")
    }})
    cat(sum(seconds[1:2]), as.matrix(draws))"""


class Result(NamedTuple):
    ess: float  # This is the least bulk ESS of a parameter or a group effect.
    sampling: float
    whole: float  # This runs from the data frame to the printed summary.
    finishing: float  # This is the summary and the report.
    is_trusted: bool

    @property
    def rate(self) -> float:
        return self.ess / self.sampling


def _rats(examples: Path) -> Path:
    return examples / "bugs_examples" / "vol1" / "rats"


def _one_run(name: str, seed: int, examples: Path) -> Result:
    logging.getLogger("hyla").setLevel(logging.ERROR)
    small = {"y": [1.0, 2.0, 4.0, 3.0, 7.0, 9.0], "g": [1, 1, 2, 2, 3, 3]}
    _finished(hyla.FormulaModel("y ~ 1 + (1 | g)", small), 1, 0.0)  # This loads the kernels.
    if name in FORMULAS:
        formula, file, family = FORMULAS[name]
        table = pd.read_csv(LARGE / file, sep="\t" if file.endswith("txt") else ",")
        table = table.assign(good=1 * (table.y > 3)) if "y" in table else table
        table = table.assign(asked=table.success + table.failure) if "success" in table else table
    started = time.process_time()
    if name in FORMULAS:
        model = hyla.FormulaModel(formula, table, family)
    else:
        model = hyla.StanModel(_rats(examples) / "rats.stan", _rats(examples) / "rats.data.json")
    return _finished(model, seed, started)


def _finished(model: hyla.StanModel | hyla.FormulaModel, seed: int, started: float) -> Result:
    fit = hyla.sample(model, seed=seed, threads=1, quiet=True)
    fit.to_text()
    whole = time.process_time() - started
    with TemporaryDirectory() as folder:
        fit.report(Path(folder) / "report.html")
    reported, found = time.process_time() - started, fit.to_json()
    least = min(
        each["ess_bulk"]
        for key, each in found["parameters"].items()
        if each["ess_bulk"] and key not in ("lp__", "lprior")
    )
    # The last test for stopping makes the summary, and counts as neither compiling nor sampling.
    finishing = reported - sum(found["seconds"].values())
    return Result(least, found["seconds"]["sample"], whole, finishing, fit.verdict.converged)


def _described(runs: list[Result]) -> str:
    whole, sampling, finishing = (
        geometric_mean(getattr(each, name) for each in runs) for name in ("whole", "sampling", "finishing")
    )
    trusted = f"{sum(each.is_trusted for each in runs)} of {len(runs)} trusted"
    return f"{whole:5.1f} s in all, {sampling:4.1f} sampling, {finishing:3.1f} summary and report, {trusted}"


def _printed(command: list[str], **environment: str) -> str:
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def _hyla(name: str, seed: int, examples: Path | None, source: Path | None = None) -> Result:
    path = {"PYTHONPATH": str(source.resolve() / "src")} if source else {}
    return Result(
        *json.loads(_printed([sys.executable, "-P", __file__, name, str(seed), str(examples)], **path))
    )


def _lme4(name: str) -> float:
    formula, file, _ = FORMULAS[name]
    script = _LME4.format(file=(LARGE / file).as_posix(), call=_LME4_CALLS[name].format(formula))
    return float(_printed(["Rscript", "-e", script]))


def _jags(examples: Path, seed: int) -> float:
    """The better of its rates with and without its module for linear models."""
    from hyla.posterior.diagnostics.convergence import ess_bulk

    rates, data = [], (_rats(examples) / "rats.data.R").as_posix()
    for without in ("", 'unload.module("glm", quiet = TRUE)'):
        with TemporaryDirectory() as folder:
            script = Path(folder) / "rats.R"
            script.write_text(
                _JAGS.format(without=without, data=data, seed=seed, model=_RATS), encoding="utf-8"
            )
            seconds, *draws = map(float, _printed(["Rscript", str(script)]).split())
        rates.append(ess_bulk(np.reshape(draws, (-1, 4, 5000))).min() / seconds)
    return max(rates)


def _stanli(name: str, seed: int) -> float:
    from benchmarks import sampling

    formula, file, family = FORMULAS[name]
    written = hyla.FormulaModel(formula, LARGE / file, family)
    model = hyla.StanModel(code=written.stan_code, data=written.stan_data)
    with TemporaryDirectory() as folder:
        (program := Path(folder) / "model.stan").write_text(model.code, encoding="utf-8")
        case = sampling.Case(program, dict(model.data))
        return sampling.run_stanli(case, sampling.parameters_of(model), 600, seed=seed).rate


def _compare(name: str, seeds: range, examples: Path | None, before: Path | None) -> float | None:
    own = [_hyla(name, seed, examples) for seed in seeds]
    rate, whole = geometric_mean(each.rate for each in own), geometric_mean(each.whole for each in own)
    print(f"{name:19} {rate:8,.0f} ESS/s, {_described(own)}", flush=True)
    if name in _LME4_CALLS:
        seconds = geometric_mean(_lme4(name) for _ in seeds)
        print(f"{'  lme4':35} {seconds:5.1f} s; Hyla takes {whole / seconds:.2f} times that", flush=True)
    peers = {
        "rats": ("JAGS", lambda seed: _jags(examples, seed)),
        "isit": ("stanli", lambda seed: _stanli(name, seed)),
    }
    others = [peers[name]] if name in peers else []
    others += [("before", lambda seed: _hyla(name, seed, examples, before).rate)] if before else []
    for title, rate_for in others:
        theirs = geometric_mean(map(rate_for, seeds))
        print(f"  {title:17} {theirs:8,.0f} ESS/s; Hyla has {rate / theirs:.1f} times that", flush=True)
    return rate / theirs if before else None


def growth(seeds: range) -> None:
    """Two crossed factors, the second with a third of the first's levels."""
    for rows, levels in ((100_000, 2000), (1_000_000, 2000), (100_000, 20_000), (1_000_000, 20_000)):
        random = np.random.default_rng(1)
        a, b = (random.integers(count, size=rows) for count in (levels * 3 // 4, levels // 4))
        y = random.normal(size=levels)[a] + random.normal(size=levels)[b] / 2 + random.normal(size=rows)
        runs = []
        for seed in seeds:
            started = time.process_time()
            model = hyla.FormulaModel("y ~ 1 + (1 | a) + (1 | b)", {"y": y, "a": a, "b": b})
            runs.append(_finished(model, seed, started))
        print(f"{rows:9,} rows, {levels:6,} levels: {_described(runs)}", flush=True)


def main(seeds: int, chosen: list[str], examples: Path | None, before: Path | None) -> None:
    names = chosen or [*FORMULAS, *(["rats"] if examples else []), "growth"]
    ratios = [_compare(name, range(1, seeds + 1), examples, before) for name in names if name != "growth"]
    if before and ratios:
        print(f"Geometric mean over the other checkout: {geometric_mean(ratios):.1f}")
    if "growth" in names:
        growth(range(1, seeds + 1))


if __name__ == "__main__":
    print(json.dumps(_one_run(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))))
