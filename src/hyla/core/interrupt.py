"""Stopping machine code, where Python cannot raise: on Ctrl-C, or when time is up."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from hyla.core import clock

Result = TypeVar("Result")

# Waits have a timeout because an endless one cannot be interrupted on Windows.
POLL_SECONDS = 0.1


# All threads share this flag, so Ctrl-C also stops the jobs that other threads run.
_pressed = threading.Event()
_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether Ctrl-C was pressed. A second Ctrl-C raises as usual.

    SIGTERM counts as Ctrl-C where the program has made it so, as the command line does.
    """
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        each
        for each in (signal.SIGINT, signal.SIGTERM)
        if is_main and signal.getsignal(each) is signal.default_int_handler
    ]

    def note(number: int, _: object) -> None:
        _pressed.set()
        # A second SIGTERM must not raise, because a scheduler and mpirun may each pass the same one on.
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else note)

    for number in numbers:
        signal.signal(number, note)
    try:
        yield _pressed.is_set
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
        if numbers:
            _pressed.clear()


@contextmanager
def time_limit(seconds: float | None) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether the time is up. Jobs that take turns within one limit share it.

    Compiling does not count, or a first run on a computer could use up its time before it took a step.
    """
    now = clock.compiling.time_outside
    deadline = min(_deadline.get(), math.inf if seconds is None else now() + seconds)
    token = _deadline.set(deadline)
    try:
        yield lambda: now() >= deadline
    finally:
        _deadline.reset(token)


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
