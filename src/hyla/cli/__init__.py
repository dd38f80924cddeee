"""The `hyla` command: options, and printing."""

import gc
import os
import signal
import sys

from hyla.core.terminal import ignoring_closed_pipe


def main() -> None:
    # Hyla's threads run chains. A pool of BLAS threads in each would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop acts like Ctrl-C.

    from hyla.cli.commands import hyla

    # Importing Numba makes many objects that live to the end. Scanning them for cycles, as they are made
    # and again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        # On Windows, Click would read the % and * of a formula as variables and patterns of files.
        hyla(prog_name="hyla", windows_expand_args=False)
    finally:
        gc.freeze()
        if sys.stderr:  # A note that is still buffered for a closed pipe would change the exit status.
            with ignoring_closed_pipe(sys.stderr):
                sys.stderr.flush()
