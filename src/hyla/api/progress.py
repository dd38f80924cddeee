"""The progress display, on standard error: a bar on a terminal, and an occasional line elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hyla.runner.job import Progress

# A run that ends sooner than this shows nothing, and does not pay for importing Rich.
_FIRST_BAR_SECONDS = 0.7
_LINE_SECONDS = 15.0


def _stage(progress: Progress) -> str:
    return (
        "Tuning"
        if progress.is_tuning
        else "Not converged yet; extending"
        if progress.extensions
        else "Sampling"
    )


@contextmanager
def progress_display(quiet: bool) -> Iterator[Callable[[Progress], None]]:
    is_live = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    due = time.monotonic() + (_FIRST_BAR_SECONDS if is_live else _LINE_SECONDS)
    bar: Any = None

    def report(progress: Progress) -> None:
        nonlocal bar, due
        if quiet or time.monotonic() < due:
            return
        if not is_live:
            print(
                f"{_stage(progress)}: step {progress.steps:,.0f} of {progress.goal:,}",
                file=sys.stderr,
                flush=True,
            )
            due = time.monotonic() + _LINE_SECONDS
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = shown.enter_context(
                Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task("")
        bar.update(
            bar.task_ids[0], description=_stage(progress), completed=progress.steps, total=progress.goal
        )

    with ExitStack() as shown:
        yield report
