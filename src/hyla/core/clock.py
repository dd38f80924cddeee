"""The time spent on compiling, which a run reports apart from its sampling time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Adds up CPU time over threads, in `seconds`. Timed spans may nest, and only the outermost counts."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._thread = threading.local()
        self._lock = threading.Lock()
        self._open_spans = 0
        # These are wall-clock times: when the open spans began, and how long all earlier ones lasted.
        self._opened = self._elapsed = 0.0

    def start(self) -> None:
        vars(self._thread).setdefault("starts", []).append(time.thread_time())
        with self._lock:
            if not self._open_spans:
                self._opened = time.monotonic()
            self._open_spans += 1

    def stop(self) -> None:
        started = self._thread.starts.pop()
        with self._lock:
            if not self._thread.starts:
                self.seconds += time.thread_time() - started
            self._open_spans -= 1
            if not self._open_spans:
                self._elapsed += time.monotonic() - self._opened

    def time_outside(self) -> float:
        """A wall clock that stands still while any thread is in a span."""
        with self._lock:
            return (self._opened if self._open_spans else time.monotonic()) - self._elapsed

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()


compiling = Stopwatch()
