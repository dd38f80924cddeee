"""The report of a very short run of every program in a checkout of posteriordb or of example-models."""

import os
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import hyla
from conformance.database import root_of, unzipped
from conformance.posteriordb import posteriors

# Just enough draws for every part of the report to be tried.
SHORT_RUN = {
    "chains": 2,
    "warmup": 10,
    "draws": 50,
    "max_treedepth": 2,
    "seed": 1,
    "threads": 1,
    "quiet": True,
}
MOST_SAMPLING_SECONDS, MOST_REPORT_SECONDS = 20, 60
# Words that the report uses where a limit has left something out.
_OMISSIONS = {"prior": "The prior is not sampled", "sensitivity": "Sensitivity is left out"}


def _programs(checkout: Path) -> Iterator[tuple[str, Path, list[Path | None]]]:
    """Each with its name and the data to try: in example-models its namesakes, none, then its neighbours."""
    if (root_of(checkout) / "posteriors").is_dir():
        found = {program: data for _, program, data, _ in reversed(list(posteriors(checkout, [])))}
        yield from ((program.stem, program, [data]) for program, data in sorted(found.items()))
        return
    for program in sorted(checkout.rglob("*.stan")):
        beside = [*sorted(program.parent.glob("*.json")), *sorted(program.parent.glob("*.data.R"))]
        own = [each for each in beside if each.name.startswith(f"{program.stem}.data.")]
        others = [each for each in beside if each not in own]
        yield program.relative_to(checkout).with_suffix("").as_posix(), program, [*own, None, *others]


def _model(program: Path, files: list[Path | None]) -> hyla.StanModel:
    """With the first data that fit. If none do, the error is that of the first."""
    errors = []
    for data in files:
        try:
            return hyla.StanModel(program, unzipped(data) if data and data.suffix == ".zip" else data)
        except hyla.InputError as error:
            errors.append(error)
    raise errors[0]


def _report(program: Path, data: list[Path | None], page: Path) -> tuple[float | None, str]:
    """The CPU time of the report, if there was a run to report on, and a remark."""
    try:
        fit = hyla.sample(_model(program, data), max_time=MOST_SAMPLING_SECONDS, **SHORT_RUN)
    except hyla.InputError as error:
        return None, f"no run: {error.cause[:70]}"
    if not fit.finished:
        return None, "no run: too slow to sample"
    started = time.process_time()
    fit.report(page)
    seconds, text = time.process_time() - started, page.read_text(encoding="utf-8")
    left_out = [part for part, words in _OMISSIONS.items() if words in text]
    return seconds, f"left out: {', '.join(left_out)}" if left_out else ""


def main(checkout: Path, only: list[str]) -> bool:
    times, without_run = [], 0
    print(f"{'program':70} {'CPU s':>6}")
    with TemporaryDirectory() as folder, Path(os.devnull).open("w", encoding="utf-8") as nowhere:
        for name, program, data in _programs(checkout):
            if only and name not in only:
                continue
            with redirect_stderr(nowhere):
                seconds, remark = _report(program, data, Path(folder) / "report.html")
            if seconds is None:
                without_run += 1
            else:
                times.append(seconds)
            print(f"{name:70} {seconds or 0:6.1f}  {remark}", flush=True)
    print(f"{len(times)} reports ended: median {median(times):.1f} s, longest {max(times):.1f} s.")
    print(f"{without_run} programs gave no run.")
    return max(times) <= MOST_REPORT_SECONDS
