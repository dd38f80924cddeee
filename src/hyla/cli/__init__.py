"""The `hyla` command: options, and printing."""

import os
import sys


def main() -> None:
    # Hyla's threads run chains. A pool of BLAS threads in each would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")

    from hyla.cli.commands import hyla

    hyla(prog_name="hyla")
