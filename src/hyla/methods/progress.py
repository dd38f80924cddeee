"""The progress display, on standard error: a bar on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from hyla.core.terminal import escaped, ignoring_closed_pipe
from hyla.posterior.presentation import counted

if TYPE_CHECKING:
    from hyla.runner.job import Progress

# A job that ends sooner than this shows nothing, and does not pay for importing Rich.
_FIRST_BAR_SECONDS = 0.7
_WIDTH = 160
_SAMPLING_LINE_SECONDS, _LOADING_LINE_SECONDS = 15.0, 2.0
# A forecast is first made after this long, and then no more often, nor in more than this share of the time.
_FIRST_OUTLOOK_SECONDS, _OUTLOOK_SHARE = 5.0, 0.02
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def _write(text: str) -> None:
    with ignoring_closed_pipe(sys.stderr):
        print(text, end="", file=sys.stderr, flush=True)


@contextmanager
def _display(quiet: bool, line_seconds: float, unit: str = "") -> Iterator[Callable[..., None]]:
    is_live, is_notebook = sys.stderr is not None and sys.stderr.isatty(), "ipykernel" in sys.modules
    line_seconds = _FIRST_BAR_SECONDS if is_live or is_notebook else line_seconds
    due, has_line = time.monotonic() + line_seconds, False
    bar: Any = None

    def report(stage: str, done: float, total: float, remark: Callable[[], str] = str) -> None:
        nonlocal bar, due, has_line
        if quiet or time.monotonic() < due:
            return
        if not is_live:
            line = f"{stage}: {unit}{done:,.0f} of {total:,.0f}"
            line += f". {text}" if (text := remark()) else ""
            # A notebook writes the next line over this one.
            _write(f"\r{line:{_WIDTH}}" if is_notebook else f"{line}\n")
            due, has_line = time.monotonic() + line_seconds, is_notebook
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar
            from rich.text import Text

            # A remark is too long to share the bar's line, and it may hold a user's names.
            class RemarkedBar(Bar):
                def get_renderables(self) -> Iterator[Any]:
                    yield from super().get_renderables()
                    yield from (Text(task.fields["remark"]) for task in self.tasks if task.fields["remark"])

            columns = Bar.get_default_columns()[:-1]  # Its own time left would be that to the next test.
            bar = shown.enter_context(
                RemarkedBar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task("", remark="")
        bar.update(bar.task_ids[0], description=stage, completed=done, total=total, remark=remark())

    with ExitStack() as shown:
        yield report
    if has_line:
        _write(f"\r{'':{_WIDTH}}\r")


def _stage(progress: "Progress") -> str:
    if progress.is_tuning:
        return "Tuning"
    return "Not converged yet; extending" if progress.extensions else "Sampling"


def _roughly(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return counted(max(int(float(f"{seconds / length:.2g}")), 1), unit)


class _Outlook:
    """The slowest quantity and the time left, as a sentence. It is worked out again only now and then."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None  # The pace is measured from this time and step.
        self._due, self._slowest = time.monotonic() + _FIRST_OUTLOOK_SECONDS, ""
        self._end: int | None = None

    def start(self, progress: "Progress") -> None:
        if self._first is None or progress.steps <= self._first[1]:
            self._first = time.monotonic(), progress.steps

    def sentence(self, progress: "Progress") -> str:
        if (started := time.monotonic()) >= self._due:
            self._slowest, self._end = progress.outlook()
            self._due = started + max(_FIRST_OUTLOOK_SECONDS, (time.monotonic() - started) / _OUTLOOK_SHARE)
        parts = [f"Slowest: {self._slowest}."] if self._slowest else []
        if self._first and self._end and progress.steps > self._first[1]:
            pace = (time.monotonic() - self._first[0]) / (progress.steps - self._first[1])
            parts.append(f"About {_roughly(pace * (max(self._end, progress.goal) - progress.steps))} left.")
        return escaped(" ".join(parts))


@contextmanager
def progress_display(quiet: bool) -> Iterator[Callable[["Progress"], None]]:
    outlook = _Outlook()

    def show(progress: "Progress") -> None:
        outlook.start(progress)
        report(_stage(progress), progress.steps, progress.goal, lambda: outlook.sentence(progress))

    with _display(quiet, _SAMPLING_LINE_SECONDS, "step ") as report:
        yield show


def loading_display(quiet: bool) -> AbstractContextManager[Callable[[str, float, float], None]]:
    return _display(quiet, _LOADING_LINE_SECONDS)
