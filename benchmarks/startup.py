"""The wait from typing a command to reading its summary: on first use, and from then on."""

import os
import subprocess
import sys
import time
from importlib.resources import files
from statistics import median
from tempfile import TemporaryDirectory

DEMO = files("hyla") / "demo"
COMMANDS = {
    "heights": ["stan", str(DEMO / "heights.stan"), "--data", str(DEMO / "heights.json")],
    "demo": ["demo"],
}


def _waits(arguments: list[str], folder: str) -> tuple[float, float]:
    """Until the last line of the summary, and until the exit, which follows the report."""
    # An installed package has its bytecode.
    environment = os.environ | {"HYLA_CACHE": folder, "PYTHONDONTWRITEBYTECODE": ""}
    command, started = [sys.executable, "-m", "hyla", *arguments], time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        printed = [time.perf_counter() for _ in process.stdout]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return printed[-1] - started, time.perf_counter() - started


def main() -> None:
    print("Seconds on the clock, to the summary and to the exit")
    print(f"{'command':8} {'first use':>15} {'later':>15}")
    for name, arguments in COMMANDS.items():
        with TemporaryDirectory() as folder:
            first, *later = (_waits(arguments, folder) for _ in range(6))
        figures = *first, *map(median, zip(*later, strict=True))
        print(f"{name:8}", *(f"{each:7.2f}" for each in figures), flush=True)
    print()
