"""Ctrl-C while machine code runs, where Python cannot raise it."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")

# Waits have a timeout because an endless one cannot be interrupted on Windows.
POLL_SECONDS = 0.1


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether Ctrl-C was pressed. A second Ctrl-C raises as usual."""
    pressed = threading.Event()
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield pressed.is_set
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, previous)

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed.is_set
    finally:
        signal.signal(signal.SIGINT, previous)


def interruptibly(work: Callable[[], Result], cancel: Callable[[bool], None]) -> Result:
    """Do `work` on another thread. On Ctrl-C, `cancel(True)` must make it return; `cancel(False)` follows."""
    try:
        with ThreadPoolExecutor(1, "hyla-work") as pool:
            future = pool.submit(work)
            try:
                while not wait([future], POLL_SECONDS).done:
                    pass
            except KeyboardInterrupt:
                cancel(True)
                raise
            return future.result()
    finally:
        cancel(False)
