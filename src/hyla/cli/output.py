"""Where a command's results go, and the status with which it ends."""

import json
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from hyla import Fit

REPORT = "report.html"
FAILED, BAD_INPUT, STOPPED = 1, 2, 3


def free_folder(name: str) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{name}-{number}")).exists())


def report_path(given: Path, name: str) -> Path:
    """In a run's own folder, or else under a free name in the current one."""
    folder = given.parent if given.name == "run.json" else given
    if (folder / "run.json").is_file():
        return folder / REPORT
    return next(path for number in count(1) if not (path := Path(f"{name}-report-{number}.html")).exists())


def show(fit: "Fit", prob: float, as_json: bool) -> None:
    click.echo(json.dumps(fit.to_json(prob), indent=1) if as_json else fit.to_text(prob))


def finish(fit: "Fit", folder: Path, prob: float, as_json: bool, quiet: bool) -> None:
    show(fit, prob, as_json)
    fit.report(folder / REPORT, prob)
    if not fit.finished:
        click.echo(f"\nStopped early. The draws so far are in {folder}", err=True)
        raise SystemExit(STOPPED)
    if not quiet:
        click.echo(f"\nThe run is in {folder}. Open its report: {folder / REPORT}", err=True)
