"""Every step that a user waits for except sampling, from a table to the files for other programs.

python -m benchmarks.steps            crossed group effects with made-up draws, at each size; some minutes
python -m benchmarks.steps RUN ...    only the steps after sampling, for these run folders
"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd

import hyla

FORMULA = "y ~ x + kind + (1 | reader) + (1 | book)"
SIZES = (1000, 20), (100_000, 2000), (1_000_000, 2000), (100_000, 20_000)  # These are rows and levels.
CHAINS, DRAWS = 4, 500

_Result = TypeVar("_Result")


def _timed(name: str, step: Callable[[], _Result]) -> _Result:
    started = time.process_time()
    result = step()
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )
    print(f"  {name:24}{seconds:8.2f} s{peak:8,.0f} MB so far", flush=True)
    return result


def table(rows: int, levels: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    reader, book = random.integers(levels // 2, size=(2, rows))
    x, (of_readers, of_books) = random.normal(size=rows), random.normal(size=(2, levels // 2))
    y = x / 2 + of_readers[reader] / 2 + of_books[book] / 2 + random.normal(size=rows)
    columns = {"y": y.round(4), "x": x.round(4), "kind": random.choice(list("abcd"), rows)}
    return pd.DataFrame(columns | {"reader": reader, "book": np.char.add("b", book.astype(str))})


def after_sampling(run: Path, scratch: Path) -> None:
    """The run is loaded, so nothing is left from its last test for stopping."""
    fit = _timed("load", lambda: hyla.load(run))
    _timed("build the model again", lambda: fit.model)
    _timed("summary and verdict", fit.to_text)
    _timed("report", lambda: fit.report(scratch / "report.html"))
    if hasattr(fit, "loo"):
        _timed("LOO", fit.loo)
        _timed("predictions", lambda: fit.predict().summary())
    _timed("export", lambda: fit.export(scratch / "export"))
    _timed("to pandas", fit.to_pandas)


def with_made_up_draws(model: hyla.FormulaModel) -> hyla.Fit:
    """The draws are independent, and near values that every parameter can take."""
    outcome = hyla.sample(model, seed=1, chains=1, warmup=0, draws=1, max_treedepth=1, quiet=True)._outcome
    values = np.random.default_rng(1).normal(0.5, 0.05, (CHAINS, DRAWS, len(outcome.run.columns)))
    values[..., outcome.run.columns.get("divergent__", [])] = 0
    return hyla.Fit(replace(outcome, run=replace(outcome.run, draws={"values": values}, state={})))


def from_a_table(rows: int, levels: int, scratch: Path) -> None:
    frame = table(rows, levels)
    frame.to_csv(scratch / "table.csv", index=False)
    with_made_up_draws(hyla.FormulaModel(FORMULA, table(200, 20)))  # This does the imports.
    _timed("model, from a CSV file", lambda: hyla.FormulaModel(FORMULA, scratch / "table.csv"))
    fit = with_made_up_draws(_timed("model, from a frame", lambda: hyla.FormulaModel(FORMULA, frame)))
    _timed("save", partial(fit.save, scratch / "run"))
    del fit
    after_sampling(scratch / "run", scratch)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--size"]:
        with TemporaryDirectory() as scratch:
            from_a_table(int(arguments[1]), int(arguments[2]), Path(scratch))
        return
    for run in arguments:
        print(run)
        with TemporaryDirectory() as scratch:
            after_sampling(Path(run), Path(scratch))
    for rows, levels in () if arguments else SIZES:
        print(
            f"{rows:,} rows, {levels:,} levels: CPU time, and the peak memory of a fresh process", flush=True
        )
        subprocess.run([sys.executable, "-m", __spec__.name, "--size", str(rows), str(levels)], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
