"""CPU time spent on making machine code, which a run reports apart from its sampling."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Adds up over threads. Spans may nest, and only the outermost counts."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._thread = threading.local()

    def start(self) -> None:
        vars(self._thread).setdefault("starts", []).append(time.thread_time())

    def stop(self) -> None:
        started = self._thread.starts.pop()
        if not self._thread.starts:
            self.seconds += time.thread_time() - started

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()


compiling = Stopwatch()
