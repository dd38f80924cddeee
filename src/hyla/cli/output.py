"""Where a command's results go, and the status with which it ends."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from hyla import Fit

REPORT = "report.html"
FAILED, BAD_INPUT, STOPPED = 1, 2, 3


def free_folder(name: str) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{name}-{number}")).exists())


def folder_for(model: Any) -> Path:
    """A free one; or under MrBayes's `append=yes`, the latest that holds a run of the same model."""
    if getattr(model, "appends", False):
        from hyla.api.tree_runs import continues

        numbered = {path: path.name.removeprefix(f"{model.name}-") for path in Path().iterdir()}
        earlier = sorted(
            (int(number), path)
            for path, number in numbered.items()
            if number.isdecimal() and number != path.name
        )
        for _, path in reversed(earlier):
            if continues(model, path):
                return path
    return free_folder(model.name)


def report_path(given: Path, name: str) -> Path:
    """In a run's own folder, or else under a free name in the current one."""
    folder = given.parent if given.name == "run.json" else given
    if (folder / "run.json").is_file():
        return folder / REPORT
    return next(path for number in count(1) if not (path := Path(f"{name}-report-{number}.html")).exists())


def show(fit: "Fit", prob: float, as_json: bool) -> None:
    click.echo(json.dumps(fit.to_json(prob), indent=1) if as_json else fit.to_text(prob))


def finish(run: Callable[[], "Fit"], folder: Path, prob: float, as_json: bool, quiet: bool) -> None:
    try:
        fit = run()
        show(fit, prob, as_json)
        fit.report(folder / REPORT, prob)
        is_finished = fit.finished
    except KeyboardInterrupt:
        if not any(folder.glob("**/run.json")):
            raise
        is_finished = False
    if not is_finished:
        click.echo(f"\nStopped early. Go on with: hyla resume {folder}", err=True)
        raise SystemExit(STOPPED)
    if not quiet:
        click.echo(f"\nThe run is in {folder}. Open its report: {folder / REPORT}", err=True)
