"""Where a command's results go, and the status with which it ends."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from hyla.core.errors import InputError
from hyla.core.terminal import escaped, ignoring_closed_pipe

if TYPE_CHECKING:
    from hyla import Fit, PhyloModel
    from hyla.core.model import Model

REPORT = "report.html"
WRITING_REPORT = "Writing the report..."
FAILED, BAD_INPUT, STOPPED = 1, 2, 3


def echo(message: object, *, err: bool = False, nl: bool = True, bold: bool = False) -> None:
    """Commands print only through this, which escapes control characters and outlives a closed pipe."""
    text = escaped(str(message))
    with ignoring_closed_pipe(sys.stderr if err else sys.stdout):
        click.echo(click.style(text, bold=True) if bold else text, err=err, nl=nl)


def free_folder(name: str) -> Path:
    """A new folder. It is made at once, since a job array starts many runs, and removed if it stays empty."""
    for number in count(1):
        path = Path(f"{name}-{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        except OSError:  # The run will explain why the folder cannot be written.
            pass
        break

    @click.get_current_context().call_on_close
    def give_back() -> None:
        with suppress(OSError):
            path.rmdir()

    return path


def folder_for(model: "Model") -> Path:
    """A free folder; or under MrBayes's `append=yes`, the latest that holds a run of the same model."""
    if model.kind == "trees" and (trees := cast("PhyloModel", model)).appends:
        from hyla.methods.trees import continues

        numbered = {path: path.name.removeprefix(f"{model.name}-") for path in Path().iterdir()}
        earlier = sorted(
            (int(number), path)
            for path, number in numbered.items()
            if number.isdecimal() and number != path.name
        )
        for _, path in reversed(earlier):
            if continues(trees, path):
                return path
    return free_folder(model.name)


def report_path(given: Path, name: str) -> Path:
    """Where a report goes: in a run's own folder, or else under a free name in the current one."""
    from hyla.posterior.export.mrbayes.names import file_stem

    folder = given.parent if given.name == "run.json" else given
    if (folder / "run.json").is_file():
        return folder / REPORT
    paths = (Path(f"{file_stem(name)}-report-{number}.html") for number in count(1))
    return next(path for path in paths if not path.exists())


def export_path(run: Path) -> Path:
    from hyla.posterior.storage.paths import inside

    return inside(run if run.is_dir() else run.parent, "export")


def show(fit: "Fit", prob: float, as_json: bool, names: Sequence[str] | None = None) -> None:
    echo(json.dumps(fit.to_json(prob, names=names), indent=1) if as_json else fit.to_text(prob, names=names))


def warn_if_untrusted(fit: "Fit") -> None:
    if not fit.verdict.converged:
        echo("The run cannot be trusted yet: see hyla summary.", err=True)


@contextmanager
def writing(thing: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"The {thing} cannot be written ({error.strerror or error})."
        raise InputError(cause, "Choose a new name.", path) from None


def write_arviz(fit: "Fit", path: Path) -> Path:
    """No file is overwritten."""
    from hyla.formats.logs.arviz import needing_extra

    tree = fit.to_arviz()
    with needing_extra("Writing a file for ArviZ"), writing("file", path):
        import h5netcdf  # noqa: F401

        path.touch(exist_ok=False)
        tree.to_netcdf(path, engine="h5netcdf")
    return path


def _try_to_report(fit: "Fit", folder: Path, prob: float) -> bool:
    """The run is safe in its folder, so nothing that goes wrong here changes the status."""
    try:
        fit.report(folder / REPORT, prob)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        echo(f"\nThere is no report. {cause}\nTry again with: hyla report {folder}", err=True)
        return False
    return True


def finish(run: Callable[[], "Fit"], folder: Path, prob: float, as_json: bool, quiet: bool) -> None:
    is_finished = has_report = False
    try:
        fit = run()
        is_finished = fit.finished
        try:
            show(fit, prob, as_json)
        except OSError:  # Standard output may be a file on a full disk.
            _try_to_report(fit, folder, prob)
            raise
        if not quiet:
            echo(f"\nThe run is in {folder}.\n{WRITING_REPORT}", err=True)
        has_report = _try_to_report(fit, folder, prob)
    except KeyboardInterrupt:
        if not any(folder.glob("**/run.json")):
            raise
    if not is_finished:
        echo(f"Stopped early. Go on with: hyla resume {folder}", err=True)
        raise SystemExit(STOPPED)
    if has_report and not quiet:
        echo(f"Open its report: {folder / REPORT}", err=True)
