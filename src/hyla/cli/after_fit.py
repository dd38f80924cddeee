"""The commands that read a finished run. Nothing heavy is imported until one runs."""

from pathlib import Path
from typing import Any

import click

import hyla as api
from hyla.cli.options import json_option, options_for, prob_option, together
from hyla.cli.output import WRITING_REPORT, echo, export_path, report_path, show, write_arviz

_burnin, _quiet, _threads = (options_for("trees", only=name) for name in ("burnin", "quiet", "threads"))
_run = click.argument("run", type=Path)
_run_or_files = click.argument("paths", type=Path, nargs=-1, required=True, metavar="RUN_OR_FILES...")
_summarising = together(prob_option, json_option, _quiet)
_csv = click.option("--out", type=Path, metavar="FILE.csv", help="Write the table there.")
_resp = click.option("--resp", metavar="NAME", help="One of a formula's several responses.")
_parameter = click.option("--parameter", metavar="NAME", help="Another than the mean, such as sigma.")
_conditions = click.option("--conditions", multiple=True, metavar="age=20,40", help="Values for a predictor.")
_table = click.option("--table", type=Path, metavar="FILE", help="The data, if a column is not in the model.")
_predicting = together(
    click.option(
        "--groups", multiple=True, metavar="GROUP", help='Include only these: site, or "(1 | site)".'
    ),
    click.option("--no-groups", is_flag=True, help="Leave the group effects out."),
    _parameter,
    _resp,
    _csv,
)
_averaging = together(
    click.option("--by", multiple=True, metavar="COLUMN", help="Give the results for each of its levels."),
    click.option(
        "--kind",
        type=click.Choice(["mean", "linear"]),
        default="mean",
        help="The scale: the response's, which is the default, or the link's.",
    ),
    click.option(
        "--over",
        type=click.Choice(["grid", "data"]),
        help="What to average over. Default: grid; for slopes, data.",
    ),
    _conditions,
    _predicting,
    prob_option,
    json_option,
)
_refit = click.option(
    "--refit/--no-refit",
    default=None,
    help="Refit without each row whose Pareto k is high. Default: if cheap.",
)
_folds = together(
    click.option("--k", type=int, help="The number of folds. Default 10."),
    click.option("--group", metavar="COLUMN", help="Leave each of its groups out whole."),
    click.option("--folds", metavar="COLUMN", help="A column that names each row's fold."),
    _table,
)
_draws = click.option("--draws", type=int, help="For the evidence, sample again with so many in each chain.")
_seed = click.option("--seed", type=int, help="Default: that of the run; for folds, 1.")


@click.command()
@_run_or_files
@click.option("--only", multiple=True, metavar="NAME", help='Show only these rows, such as b_x or "sd_*".')
@_burnin
@_summarising
def summary(
    paths: tuple[Path, ...],
    only: tuple[str, ...],
    burnin: float | None,
    prob: float,
    as_json: bool,
    quiet: bool,
) -> None:
    """Print the estimates and the verdict of a run, or of another program's output files."""
    show(api.load(*paths, burnin=burnin, progress=not quiet), prob, as_json, only or None)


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
@_run
@click.argument("figure")
@click.argument("names", nargs=-1)
@click.option("--out", type=Path, metavar="FILE", help="A PNG, PDF or SVG file. Default: a new PNG, here.")
@click.option("--type", help="The predictive check, such as rootogram. The default suits the response.")
@click.option("--stat", multiple=True, help="A statistic to check, such as sd or prop_zero.")
@click.option("--group", metavar="COLUMN", help="Give each of its groups a panel.")
@click.option("--x", metavar="COLUMN", help="The horizontal axis of a check of single rows.")
@_table
@click.option("--ndraws", type=int, help="The number of simulated data sets.")
@click.option("--prior", is_flag=True, default=None, help="Simulate from the prior.")
@click.option("--observed", metavar="NAME", help="A program's data to check.")
@click.option("--replicated", metavar="NAME", help="The generated quantity that simulates those data.")
@_conditions
@click.option("--kind", type=click.Choice(["response", "mean", "linear"]), help="Of an effect. Default mean.")
@click.option("--points/--no-points", default=None, help="Draw the data behind an effect. Default: yes.")
@_parameter
@_resp
@click.option("--prob", type=float, help="Mass of the intervals. Default 0.95; in most checks, 0.9.")
@click.option("--inner", type=float, help="Mass of the thick intervals. Default 0.5.")
def plot(run: Path, figure: str, names: tuple[str, ...], out: Path | None, **options: Any) -> None:
    """Draw a figure of a run: predictive, intervals, conditional-effects, trace, or any other of fit.plot.

    NAMES are the parameters to draw, or the predictor of an effect.
    """
    from hyla.cli.figures import save_figure

    save_figure(run, figure, names, out, options)


@click.command()
@_run
@click.argument("table", type=Path, required=False)
@click.option(
    "--kind", type=click.Choice(["response", "mean", "linear"]), default="response", help="Default response."
)
@_predicting
@click.option("--seed", type=int, help="Default: that of the run.")
@_summarising
def predict(run: Path, table: Path | None, quiet: bool, **options: Any) -> None:
    """Predict the rows of a table from a run of hyla fit; with no table, its own."""
    from hyla.cli.regression import show_predictions

    show_predictions(run, table, **options)


@click.command("marginal-means")
@_run
@click.argument("factors", nargs=-1)
@_averaging
def marginal_means(run: Path, factors: tuple[str, ...], **options: Any) -> None:
    """Give the mean response at each level of some factors, averaged over the other predictors."""
    from hyla.cli.regression import show_averages

    show_averages("marginal_means", run, factors, **options)


@click.command()
@_run
@click.argument("factors", nargs=-1, required=True)
@click.option(
    "--method",
    multiple=True,
    help="pairwise, which is the default, revpairwise, trt.vs.ctrl, consec or eff; or name=-1,0.5,0.5.",
)
@click.option("--ratio", is_flag=True, help="Divide the means, in place of subtracting them.")
@click.option("--slope", metavar="COLUMN", help="Compare its slopes, in place of the means.")
@_averaging
def contrasts(run: Path, factors: tuple[str, ...], method: tuple[str, ...], **options: Any) -> None:
    """Compare the marginal means of the levels of a factor."""
    from hyla.cli.regression import comparisons_in, show_averages

    show_averages("contrasts", run, factors, method=comparisons_in(method), **options)


@click.command()
@_run
@click.argument("predictors", nargs=-1)
@_averaging
def slopes(run: Path, predictors: tuple[str, ...], **options: Any) -> None:
    """Give the average slope of the mean response in some predictors; by default, in all."""
    from hyla.cli.regression import show_averages

    show_averages("slopes", run, predictors, **options)


@click.command()
@_run
@click.argument("claims", nargs=-1, required=True)
@click.option("--alpha", default=0.05, help="The interval holds 1 - alpha, or 1 - 2 alpha for an inequality.")
@json_option
def hypothesis(run: Path, claims: tuple[str, ...], alpha: float, as_json: bool) -> None:
    """Weigh claims such as "x > 0". An equality gets its Savage-Dickey Bayes factor."""
    from hyla.cli.scores import show_hypotheses

    show_hypotheses(run, claims, alpha, as_json)


def _show_scores(by: str, paths: tuple[Path, ...], is_one_run: bool, **options: Any) -> None:
    from hyla.cli.scores import show_scores

    show_scores(by, paths, is_one_run, **options)


@click.command()
@_run_or_files
@together(_refit, _resp, _threads, json_option)
def loo(paths: tuple[Path, ...], **options: Any) -> None:
    """Cross-validate a formula, or a program that has log_lik, leaving out one row at a time."""
    _show_scores("loo", paths, is_one_run=True, **options)


@click.command()
@_run
@together(_folds, _resp, _seed, _threads, json_option)
def kfold(run: Path, **options: Any) -> None:
    """Cross-validate by fitting the model again without each of several folds of the rows."""
    _show_scores("kfold", (run,), is_one_run=True, **options)


@click.command()
@_run
@together(_draws, _seed, _threads, json_option)
def evidence(run: Path, **options: Any) -> None:
    """Estimate the marginal likelihood of a model, by bridge sampling."""
    _show_scores("evidence", (run,), is_one_run=True, **options)


@click.command()
@click.argument("runs", type=Path, nargs=-1, required=True)
@click.option("--by", type=click.Choice(["loo", "kfold", "evidence"]), default="loo", help="Default loo.")
@together(_refit, _folds, _draws, _resp, _seed, _threads, _summarising)
def compare(runs: tuple[Path, ...], by: str, prob: float, quiet: bool, **options: Any) -> None:
    """Rank runs by cross-validation or by their evidence; for one run, give its own."""
    _show_scores(by, runs, is_one_run=False, **options)


@click.command()
@_run
@click.option("--out", type=Path, metavar="DIR", help="Default: export in the run folder.")
@click.option(
    "--arviz", type=Path, metavar="FILE.nc", help="Write this file for ArviZ instead, with the data."
)
def export(run: Path, out: Path | None, arviz: Path | None) -> None:
    """Write a run's draws as CmdStan's CSV files; those of hyla jags as CODA, and trees as Newick."""
    if arviz and out:
        raise click.UsageError("Give --arviz or --out, and not both.")
    fit = api.load(run)
    for path in [write_arviz(fit, arviz)] if arviz else fit.export(out or export_path(run)):
        echo(path)


COMMANDS = (
    summary,
    report,
    plot,
    predict,
    marginal_means,
    contrasts,
    slopes,
    hypothesis,
    loo,
    kfold,
    evidence,
    compare,
    export,
)
