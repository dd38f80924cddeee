"""The commands that read a finished run. Nothing heavy is imported until one runs."""

from pathlib import Path
from typing import Any

import click

import hyla as api
from hyla.cli.options import json_option, options_for, prob_option, together
from hyla.cli.output import WRITING_REPORT, echo, export_path, report_path, show

_burnin, _quiet = (options_for("trees", only=name) for name in ("burnin", "quiet"))
_run_or_files = click.argument("paths", type=Path, nargs=-1, required=True, metavar="RUN_OR_FILES...")
_summarising = together(prob_option, json_option, _quiet)


@click.command()
@click.argument("run", type=Path)
@click.argument("table", type=Path, required=False)
@click.option(
    "--kind", type=click.Choice(["response", "mean", "linear"]), default="response", help="Default response."
)
@click.option("--no-groups", is_flag=True, help="Leave the group effects out.")
@click.option("--out", type=Path, metavar="FILE.csv", help="Write the table there.")
@click.option("--seed", type=int, help="Default: that of the run.")
@_summarising
def predict(run: Path, table: Path | None, no_groups: bool, quiet: bool, **options: Any) -> None:
    """Predict the rows of a table from a run of hyla fit; with no table, its own."""
    from hyla.cli.regression import show_predictions

    show_predictions(run, table, groups=not no_groups, **options)


@click.command()
@click.argument("runs", type=Path, nargs=-1, required=True)
@_summarising
def compare(runs: tuple[Path, ...], as_json: bool, prob: float, quiet: bool) -> None:
    """Rank runs of hyla fit by leave-one-out cross-validation; for one run, give its own."""
    from hyla.cli.regression import show_comparison

    show_comparison(runs, as_json)


@click.command()
@_run_or_files
@_burnin
@_summarising
def summary(paths: tuple[Path, ...], burnin: float | None, prob: float, as_json: bool, quiet: bool) -> None:
    """Print the estimates and the verdict of a run, or of another program's output files."""
    show(api.load(*paths, burnin=burnin, progress=not quiet), prob, as_json)


@click.command()
@_run_or_files
@click.option(
    "--out",
    type=Path,
    metavar="FILE.html",
    help="Default: report.html in a run's folder; for other files, their name and a number, here.",
)
@_burnin
@prob_option
@_quiet
def report(paths: tuple[Path, ...], out: Path | None, burnin: float | None, prob: float, quiet: bool) -> None:
    """Write the report of a run, or of another program's output files, as one HTML file."""
    fit = api.load(*paths, burnin=burnin, progress=not quiet)
    out = out or report_path(paths[0], fit.name)
    if not quiet:
        echo(WRITING_REPORT, err=True)
    fit.report(out, prob)
    echo(out)


@click.command()
@click.argument("run", type=Path)
@click.option("--out", type=Path, metavar="DIR", help="Default: export in the run folder.")
def export(run: Path, out: Path | None) -> None:
    """Write a run's draws as CmdStan's CSV files, or its trees as Newick."""
    for path in api.load(run).export(out or export_path(run)):
        echo(path)


COMMANDS = (predict, compare, summary, report, export)
