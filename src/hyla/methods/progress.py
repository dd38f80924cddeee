"""The progress display, on standard error: a bar on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from hyla.core.terminal import ignoring_closed_pipe

if TYPE_CHECKING:
    from hyla.runner.job import Progress

# A job that ends sooner than this shows nothing, and does not pay for importing Rich.
_FIRST_BAR_SECONDS = 0.7
_WIDTH = 70
_SAMPLING_LINE_SECONDS, _LOADING_LINE_SECONDS = 15.0, 2.0


def _write(text: str) -> None:
    with ignoring_closed_pipe(sys.stderr):
        print(text, end="", file=sys.stderr, flush=True)


@contextmanager
def _display(
    quiet: bool, line_seconds: float, unit: str = ""
) -> Iterator[Callable[[str, float, float], None]]:
    is_live, is_notebook = sys.stderr is not None and sys.stderr.isatty(), "ipykernel" in sys.modules
    line_seconds = _FIRST_BAR_SECONDS if is_live or is_notebook else line_seconds
    due, has_line = time.monotonic() + line_seconds, False
    bar: Any = None

    def report(stage: str, done: float, total: float) -> None:
        nonlocal bar, due, has_line
        if quiet or time.monotonic() < due:
            return
        if not is_live:
            line = f"{stage}: {unit}{done:,.0f} of {total:,.0f}"
            # A notebook writes the next line over this one.
            _write(f"\r{line:{_WIDTH}}" if is_notebook else f"{line}\n")
            due, has_line = time.monotonic() + line_seconds, is_notebook
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = shown.enter_context(
                Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task("")
        bar.update(bar.task_ids[0], description=stage, completed=done, total=total)

    with ExitStack() as shown:
        yield report
    if has_line:
        _write(f"\r{'':{_WIDTH}}\r")


def _stage(progress: "Progress") -> str:
    if progress.is_tuning:
        return "Tuning"
    return "Not converged yet; extending" if progress.extensions else "Sampling"


@contextmanager
def progress_display(quiet: bool) -> Iterator[Callable[["Progress"], None]]:
    with _display(quiet, _SAMPLING_LINE_SECONDS, "step ") as report:
        yield lambda progress: report(_stage(progress), progress.steps, progress.goal)


def loading_display(quiet: bool) -> AbstractContextManager[Callable[[str, float, float], None]]:
    return _display(quiet, _LOADING_LINE_SECONDS)
