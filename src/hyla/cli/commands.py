"""The commands and their options. Nothing heavy is imported until one runs."""

import csv
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import hyla as api
from hyla.cli.output import (
    BAD_INPUT,
    FAILED,
    STOPPED,
    WRITING_REPORT,
    echo,
    export_path,
    finish,
    folder_for,
    free_folder,
    report_path,
    show,
)
from hyla.core.errors import InputError, RunStopped, check_probability
from hyla.core.interface import on_command_line
from hyla.core.terminal import escaped

Command = Callable[..., None]


class _Hyla(click.Group):
    def invoke(self, context: click.Context) -> Any:
        context.call_on_close(partial(on_command_line.reset, on_command_line.set(True)))
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except click.UsageError as error:  # It may quote an argument, such as a file's name.
            raise click.UsageError(escaped(error.format_message()), error.ctx) from None
        except RunStopped as stop:
            echo(f"Error: {stop}", err=True)
            raise SystemExit(STOPPED if stop.folder else FAILED) from None
        except (InputError, OSError, MemoryError) as error:
            echo(f"Error: {str(error) or 'The computer ran out of memory.'}", err=True)
            raise SystemExit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _probability(context: click.Context, option: click.Parameter, prob: float) -> float:
    check_probability(prob)
    return prob


def _join_ranks(context: click.Context, option: click.Parameter, wanted: bool) -> bool:
    """At once, so that only rank 0 reads the input or complains of it."""
    if wanted:
        from hyla.runner.mpi import join

        join()
    return wanted


_prob = click.option(
    "--prob", default=0.95, callback=_probability, help="Mass of the intervals. Default 0.95."
)
_burnin = click.option("--burnin", type=float, help="Share of each chain to drop, if more than its tuning.")
_quiet = click.option("--quiet", is_flag=True, help="Show no progress.")
_run_or_files = click.argument("paths", type=Path, nargs=-1, required=True, metavar="RUN_OR_FILES...")
_summarising = _together(
    _prob,
    click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output."),
    _quiet,
)
_spreading = _together(
    click.option("--max-time", type=float, metavar="SECONDS", help="Stop chains then, and summarise them."),
    click.option("--threads", type=int, help="Default: the cores that this process may use."),
    click.option(
        "--mpi",
        is_flag=True,
        is_eager=True,
        callback=_join_ranks,
        help="Spread the chains over the ranks of mpirun.",
    ),
)
_running = _together(
    click.option(
        "--out", type=Path, metavar="DIR", help="The run folder. Default: the input's name and a number."
    ),
    click.option("--seed", type=int, help="The same seed gives the same draws on the same computer."),
    click.option("--check", is_flag=True, help="Check everything and print the model; sample nothing."),
    click.option("--prior-only", is_flag=True, help="Leave the likelihood out."),
    _spreading,
    _summarising,
)
_sampling = _together(
    click.option(
        "--method", type=click.Choice(["nuts", "grid", "metropolis", "mc3", "optimize"]), help="Default nuts."
    ),
    click.option(
        "--chains", type=int, help="Default 4, or 2 on each of several trees. For mc3, the heats in each run."
    ),
    click.option("--warmup", type=int, help="Steps of tuning in each chain."),
    click.option("--draws", type=int, help="Draws to keep from each chain. Default: until converged."),
    click.option("--iter", type=int, help="Steps in each chain, warm-up included, as in RStan."),
    click.option("--thin", type=int, help="Keep one draw in this many steps."),
    click.option(
        "--init",
        multiple=True,
        metavar="FILE|RADIUS",
        help="Initial values, once or for each chain; or a radius.",
    ),
    click.option(
        "--adapt-delta",
        type=float,
        help="nuts: the acceptance rate to aim for. Default 0.8; on several trees, 0.9.",
    ),
    click.option("--max-treedepth", type=int, help="nuts: default 10."),
    click.option(
        "--limits", multiple=True, metavar="mu=149.5:157", help="grid: one parameter's range. Default: found."
    ),
    click.option("--points", type=int, help="grid: points along each range."),
    click.option(
        "--window", type=float, help="metropolis, mc3: the width of the sliding window. Default: tuned."
    ),
    click.option("--runs", type=int, help="mc3: independent runs. Default 4."),
    click.option("--temp", type=float, help="mc3: heats are 1 / (1 + temp * i). Default: tuned."),
)


@click.group(cls=_Hyla, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(api.__version__, message="%(prog)s %(version)s")
def hyla() -> None:
    """Bayesian inference, from a first posterior to a phylogeny. Start with: hyla demo"""


@hyla.command()
@click.option("--out", type=Path, metavar="DIR", help="Default: hyla-demo and a number.")
def demo(out: Path | None) -> None:
    """Estimate a mean height and a tree of frogs, and write a report."""
    from hyla.cli.demo import run_demo

    run_demo(out or free_folder("hyla-demo"))


def _limits(texts: tuple[str, ...]) -> dict[str, Any] | None:
    limits: dict[str, Any] = {}
    for text in texts:
        name, _, values = text.replace(" ", "").partition("=")
        try:
            if ":" in values:
                limits[name] = tuple(float(end.replace(",", ".")) for end in values.split(":"))
            else:
                limits[name] = [float(value) for value in values.split(",")]
        except ValueError:
            remedy = "Give each parameter its own option: --limits mu=149.5:157 --limits k=1,2,3"
            raise InputError(f"The limits '{text}' cannot be read.", remedy) from None
    return limits or None


def _init(texts: tuple[str, ...]) -> float | tuple[str, ...] | None:
    try:
        return float(texts[0]) if len(texts) == 1 else texts or None
    except ValueError:
        return texts


def _run(model: Any, check: bool, prob: float, as_json: bool, **options: Any) -> None:
    from hyla.api.methods import prepare

    options["out"] = options["out"] or folder_for(model)
    prepared = prepare(model, **options)
    if check:
        prepared.try_start()
        echo(json.dumps({"model": prepared.description}) if as_json else prepared.description)
        return
    if not (options["quiet"] or hasattr(model, "sections")):  # a regression's summary starts with it
        echo(prepared.description + "\n", err=True)
    finish(prepared.run, options["out"], prob, as_json, options["quiet"])


@hyla.command()
@click.argument("program", type=Path)
@click.option(
    "--data",
    type=Path,
    metavar="FILE",
    help="Stan's JSON, R's dump, or a table whose columns are the variables.",
)
@_sampling
@_running
def stan(
    program: Path, data: Path | None, limits: tuple[str, ...], init: tuple[str, ...], **options: Any
) -> None:
    """Run a Stan program."""
    from hyla.api.options import check_seed

    options["seed"] = check_seed(options["seed"])
    model = api.StanModel(program, data, seed=options["seed"])
    _run(model, limits=_limits(limits), init=_init(init), **options)


def _settings(texts: tuple[str, ...], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, _, value in (text.partition("=") for text in texts):
        if not (name.strip() and value.strip()) or name.strip() in found:
            raise InputError(f"'{name}' needs one value.", f"Write, for one, {example}.")
        found[name.strip()] = value.strip()
    return found


def _items(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


@hyla.command()
@click.argument("formula")
@click.argument("table", type=Path)
@click.option("--family", help='As in brms: poisson, or "Gamma(link = log)". Default gaussian.')
@click.option("--prior", multiple=True, help='"sigma ~ exponential(0.1)", or as in brms: "prior(...)".')
@click.option("--factor", multiple=True, metavar="COLUMN", help="A column whose values are categories.")
@click.option("--reference", multiple=True, metavar="site=A", help="A factor's reference level.")
@click.option("--ordered", multiple=True, metavar="dose=low,mid,high", help="An ordered factor.")
@click.option("--data2", multiple=True, metavar="A=FILE", help="A matrix that the formula names.")
@click.option(
    "--trees",
    type=Path,
    multiple=True,
    metavar="RUN_OR_FILE",
    help="Those behind (1 | gr(species, cov = tree)).",
)
@click.option("--burnin", type=float, help="Share of the trees to drop. Default: the run's own, or 0.25.")
@click.option("--max-trees", type=int, help="Fit an even sample of at most this many. Default 100.")
@click.option(
    "--outgroup", help="Root the trees on this taxon, or these. Default: the run's, or the midpoint."
)
@click.option("--stan-code", is_flag=True, help="Print the model as a Stan program; sample nothing.")
@_sampling
@_running
def fit(formula: str, table: Path, family: str | None, stan_code: bool, **options: Any) -> None:
    """Fit a regression, such as "y ~ x + (1 | g)", to a table."""
    references = _settings(options.pop("reference"), "--reference site=A")
    orders = _settings(options.pop("ordered"), "--ordered dose=low,mid,high")
    model = api.FormulaModel(
        formula,
        table,
        family,
        options.pop("prior"),
        factors=dict.fromkeys(options.pop("factor")) | references,
        ordered={name: _items(order) for name, order in orders.items()},
        data2=_settings(options.pop("data2"), "--data2 A=kinship.csv"),
        trees=options.pop("trees") or None,
        burnin=options.pop("burnin"),
        max_trees=options.pop("max_trees"),
        outgroup=_items(options.pop("outgroup") or ""),
    )
    if stan_code:
        echo(model.stan_code, nl=False)
    else:
        _run(model, limits=_limits(options.pop("limits")), init=_init(options.pop("init")), **options)


@hyla.command()
@click.argument("alignment", type=Path)
@click.option(
    "--model", help="Such as GTR+I+G. Default: the file's MrBayes block, or else by the data's type."
)
@click.option("--partitions", type=Path, metavar="FILE", help="Subsets, in RAxML's or in NEXUS notation.")
@click.option("--stones", type=int, help="Estimate the marginal likelihood on this many stepping stones.")
@click.option(
    "--outgroup", help="The taxon from which trees are drawn; on a dated tree, the first to branch off."
)
@click.option(
    "--clade", multiple=True, metavar="apes=Homo,Pan", help="All the members of a group that every tree has."
)
@click.option("--dates", type=Path, metavar="FILE", help="A table of sampling dates, or of fossils' ages.")
@click.option("--date-column", metavar="HEADING", help="Its column of dates or ages; for a range, min:max.")
@click.option("--name-column", metavar="HEADING", help="Its column of the sequences' names.")
@click.option(
    "--calibrate",
    multiple=True,
    metavar="apes=uniform(7,10)",
    help="The age of a clade, a taxon or the root.",
)
@click.option(
    "--clock", help="strict, iln, igr, wn or tk02. Default: strict with sampling dates, or else iln."
)
@click.option("--clock-rate", help='Substitutions per site and unit of time: a number, or "lognormal(-7,1)".')
@click.option("--tree-prior", help="coalescent, birthdeath, fossilization or uniform. Default: by the dates.")
@click.option("--sampleprob", type=float, help="The share of the living species in the tree. Default 1.")
@click.option("--runs", type=int, help="Independent runs. Default 2.")
@click.option("--chains", type=int, help="Coupled chains in each run.")
@click.option("--generations", type=int, help="Default: until converged.")
@click.option("--samplefreq", type=int, help="Generations between samples.")
@click.option("--temp", type=float, help="Heats are 1 / (1 + temp * i). Default: tuned.")
@_burnin
@_running
def phylo(
    alignment: Path, model: str | None, outgroup: str | None, partitions: Path | None, **options: Any
) -> None:
    """Infer a tree from a NEXUS, FASTA or PHYLIP alignment."""
    clades = _settings(options.pop("clade"), "--clade apes=Homo,Pan,Gorilla")
    dating = {
        name: options.pop(name)
        for name in ("dates", "clock", "clock_rate", "tree_prior", "sampleprob", "date_column", "name_column")
    }
    dating["calibrations"] = _settings(options.pop("calibrate"), '--calibrate "apes=uniform(7,10)"')
    members = {name: _items(text) for name, text in clades.items()}
    _run(api.PhyloModel(alignment, model, outgroup, partitions, clades=members, **dating), **options)


@hyla.command()
@click.argument("run", type=Path)
@click.option("--draws", type=int, help="Extend each chain to this many draws in all.")
@click.option("--generations", type=int, help="Extend a tree run to this many generations in all.")
@_spreading
@_summarising
def resume(run: Path, prob: float, as_json: bool, **options: Any) -> None:
    """Go on with a run that was stopped or killed, or extend one."""
    finish(
        lambda: api.resume(run, **options),
        run.parent if run.is_file() else run,
        prob,
        as_json,
        options["quiet"],
    )


@hyla.command()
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


@hyla.command()
@click.argument("runs", type=Path, nargs=-1, required=True)
@_summarising
def compare(runs: tuple[Path, ...], as_json: bool, prob: float, quiet: bool) -> None:
    """Rank runs of hyla fit by leave-one-out cross-validation; for one run, give its own."""
    from hyla.cli.regression import show_comparison

    show_comparison(runs, as_json)


@hyla.command()
@_run_or_files
@_burnin
@_summarising
def summary(paths: tuple[Path, ...], burnin: float | None, prob: float, as_json: bool, quiet: bool) -> None:
    """Print the estimates and the verdict of a run, or of another program's output files."""
    show(api.load(*paths, burnin=burnin, progress=not quiet), prob, as_json)


@hyla.command()
@_run_or_files
@click.option(
    "--out",
    type=Path,
    metavar="FILE.html",
    help="Default: report.html in a run's folder; for other files, their name and a number, here.",
)
@_burnin
@_prob
@_quiet
def report(paths: tuple[Path, ...], out: Path | None, burnin: float | None, prob: float, quiet: bool) -> None:
    """Write the report of a run, or of another program's output files, as one HTML file."""
    fit = api.load(*paths, burnin=burnin, progress=not quiet)
    out = out or report_path(paths[0], fit.name)
    if not quiet:
        echo(WRITING_REPORT, err=True)
    fit.report(out, prob)
    echo(out)


@hyla.command()
@click.argument("run", type=Path)
@click.option("--out", type=Path, metavar="DIR", help="Default: export in the run folder.")
def export(run: Path, out: Path | None) -> None:
    """Write a run's draws as CmdStan's CSV files, or its trees as Newick."""
    for path in api.load(run).export(out or export_path(run)):
        echo(path)
