"""The checks of `conformance/platforms.py`, which starts this module with the Python of each platform.

    python -m conformance.platform_checks CHECK [KIND]

They run in a folder in which `hyla demo --out demo` has run. A check that fails exits with the reason.
"""

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import hyla
from hyla.runner import job, workers

# Each run is long enough to write many checkpoints on a fast computer, and short enough for an emulator.
KINDS = {
    "stan": (lambda: hyla.StanModel("demo/heights.stan", "demo/heights.json"), {"draws": 10_000}),
    "trees": (lambda: hyla.PhyloModel("demo/frogs.nex"), {"generations": 8000, "chains": 2}),
}


def _manifest(folder: Path) -> dict:
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def _require_same_draws(first: Path, second: Path) -> None:
    draws = [{path.name: path.read_bytes() for path in each.glob("draws/*")} for each in (first, second)]
    if not draws[0] or draws[0] != draws[1]:
        sys.exit(f"The draws in {first} and {second} differ.")


def check_demo() -> None:
    if not Path("demo/report.html").is_file():
        sys.exit("The demo wrote no report.")
    for name in ("grid", "nuts", "trees", "species"):
        if not hyla.load(Path("demo", name)).verdict.converged:
            sys.exit(f"The demo's run '{name}' did not converge.")
    # The exact mean is 153.32, and the Monte Carlo error is about 0.03.
    if abs((mean := hyla.load("demo/nuts")["mu"].mean()) - 153.32) > 0.15:
        sys.exit(f"The demo's mean height is {mean}.")


def be_killed(kind: str) -> None:
    """Start a run, and kill this process with no warning once a checkpoint holds some draws."""
    folder, (model, options) = Path(f"killed-{kind}"), KINDS[kind]

    def watch() -> None:
        while True:
            time.sleep(0.02)
            with suppress(OSError):
                if min(_manifest(folder)["lengths"]) > 1:
                    psutil.Process().kill()

    job._MOST_CHECKPOINT_SECONDS, workers.SEGMENT_SECONDS = 0.01, 0.01
    threading.Thread(target=watch, daemon=True).start()
    hyla.sample(model(), seed=1, threads=1, quiet=True, out=folder, **options)


def check_resume() -> None:
    for kind, (model, options) in KINDS.items():
        killed, unbroken = Path(f"killed-{kind}"), Path(f"unbroken-{kind}")
        if _manifest(killed)["finished"] or min(_manifest(killed)["lengths"]) <= 1:
            sys.exit(f"The run in {killed} was not killed in the middle.")
        hyla.resume(killed, threads=1, quiet=True)
        hyla.sample(model(), seed=1, threads=1, quiet=True, out=unbroken, **options)
        _require_same_draws(killed, unbroken)


def check_threads() -> None:
    # Random sequences have so many site patterns that the likelihood is worth two threads.
    rows = np.random.default_rng(1).choice(list("ACGT"), (8, 2500))
    model = hyla.PhyloModel({f"taxon{number}": "".join(row) for number, row in enumerate(rows)}, "HKY+G")
    names: set[str] = set()

    def note_thread(*_: object) -> None:
        names.add(threading.current_thread().name)
        sys.setprofile(None)

    threading.setprofile(note_thread)
    options, started = {"runs": 1, "chains": 1, "generations": 1000, "seed": 1, "quiet": True}, []
    for threads in (1, 2):
        hyla.sample(model, threads=threads, out=f"threads-{threads}", **options)
        started.append(sum(name.startswith("hyla") for name in names))
    if started[1] <= started[0]:
        sys.exit("The chain was not given a second thread.")
    _require_same_draws(Path("threads-1"), Path("threads-2"))


if __name__ == "__main__":
    checks = {"demo": check_demo, "killed": be_killed, "resume": check_resume, "threads": check_threads}
    checks[sys.argv[1]](*sys.argv[2:])
