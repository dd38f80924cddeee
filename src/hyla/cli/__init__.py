"""The `hyla` command: options, and printing."""

import gc
import os
import signal
import sys


def main() -> None:
    # Hyla's threads run chains. A pool of BLAS threads in each would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as clean as Ctrl-C

    from hyla.cli.commands import hyla

    # Importing Numba makes many objects that live to the end. Scanning them for cycles, as they are made
    # and again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        hyla(prog_name="hyla")
    finally:
        gc.freeze()
