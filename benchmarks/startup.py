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


def main() -> None:
    print("Seconds on the clock from start to exit")
    print(f"{'command':8} {'first':>7} {'later':>7}")
    for name, arguments in COMMANDS.items():
        with TemporaryDirectory() as folder:
            seconds, environment = [], os.environ | {"HYLA_CACHE": folder}
            for _ in range(6):
                started = time.perf_counter()
                command = [sys.executable, "-m", "hyla", *arguments]
                subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
                seconds.append(time.perf_counter() - started)
        print(f"{name:8} {seconds[0]:7.2f} {median(seconds[1:]):7.2f}", flush=True)
    print()
