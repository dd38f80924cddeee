"""The commands and their options. Nothing heavy is imported until one runs."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

import hyla as api
from hyla.cli import after_fit
from hyla.cli.options import (
    items_in,
    json_option,
    numbers_in,
    options_for,
    prob_option,
    settings_in,
    together,
)
from hyla.cli.output import (
    BAD_INPUT,
    FAILED,
    STOPPED,
    echo,
    finish,
    folder_for,
    free_folder,
)
from hyla.core.errors import InputError, RunStopped
from hyla.core.interface import on_command_line
from hyla.core.terminal import escaped
from hyla.methods.options import MethodName, check_seed
from hyla.phylo.tree_priors import registry as tree_priors

if TYPE_CHECKING:
    from hyla.core.model import Model

_METHODS = get_args(MethodName)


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


_check = click.option("--check", is_flag=True, help="Check everything and print the model; sample nothing.")
_method = click.option(
    "--method",
    type=click.Choice(_METHODS),
    help="Default: NUTS, with the effects of a multilevel model standardised.",
)
_running = together(_check, prob_option, json_option)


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


def _run(model: "Model", check: bool, prob: float, as_json: bool, **options: Any) -> None:
    from hyla.methods.registry import prepare
    from hyla.results.kinds import fit_of

    options["out"] = options["out"] or folder_for(model)
    prepared = prepare(model, **options)
    if check:
        prepared.try_start()
        echo(json.dumps({"model": prepared.description}) if as_json else prepared.description)
        return
    if not (options["quiet"] or model.kind == "formula"):  # A regression's summary starts with it.
        echo(prepared.description + "\n", err=True)
    finish(lambda: fit_of(prepared.run()), options["out"], prob, as_json, options["quiet"])


@hyla.command()
@click.argument("program", type=Path)
@click.option(
    "--data",
    type=Path,
    metavar="FILE",
    help="Stan's JSON, R's dump, or a table whose columns are the variables.",
)
@_method
@options_for(*_METHODS)
@_running
def stan(program: Path, data: Path | None, **options: Any) -> None:
    """Run a Stan program."""
    options["seed"] = check_seed(options["seed"])
    model = api.StanModel(program, data, seed=options["seed"])
    _run(model, **options)


@hyla.command()
@click.argument("program", type=Path)
@click.option(
    "--data",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="R's dump, a list or a table from BUGS, JSON, or a table whose columns are the variables.",
)
@click.option(
    "--monitor", multiple=True, metavar="NAME", help="A node to summarise. Default: the continuous unknowns."
)
@_method
@options_for(*_METHODS)
@_running
def jags(program: Path, data: tuple[Path, ...], monitor: tuple[str, ...], **options: Any) -> None:
    """Run a JAGS or BUGS program."""
    options["seed"] = check_seed(options["seed"])
    _run(api.JagsModel(program, data, monitor, seed=options["seed"]), **options)


@hyla.command()
@click.argument("formula")
@click.argument("table", type=Path)
@click.option("--family", help='As in brms: poisson, or "Gamma(link = log)". Default gaussian.')
@click.option("--prior", multiple=True, help='"sigma ~ exponential(0.1)", or as in brms: "prior(...)".')
@click.option("--factor", multiple=True, metavar="COLUMN", help="A column whose values are categories.")
@click.option("--reference", multiple=True, metavar="site=A", help="A factor's reference level.")
@click.option("--ordered", multiple=True, metavar="dose=low,mid,high", help="An ordered factor.")
@click.option("--contrasts", multiple=True, metavar="site=sum", help="A factor's coding.")
@click.option("--knots", multiple=True, metavar="month=0.5,12.5", help="The knots of a smooth's variable.")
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
@_method
@options_for(*_METHODS, but="burnin")
@_running
def fit(formula: str, table: Path, family: str | None, stan_code: bool, **options: Any) -> None:
    """Fit a regression, such as "y ~ x + (1 | g)", to a table."""
    references = settings_in(options.pop("reference"), "--reference site=A")
    orders = settings_in(options.pop("ordered"), "--ordered dose=low,mid,high")
    model = api.FormulaModel(
        formula,
        table,
        family,
        options.pop("prior"),
        factors=dict.fromkeys(options.pop("factor")) | references,
        ordered={name: items_in(order) for name, order in orders.items()},
        contrasts=settings_in(options.pop("contrasts"), "--contrasts site=sum"),
        knots=numbers_in(options.pop("knots"), "--knots month=0.5,12.5"),
        data2=settings_in(options.pop("data2"), "--data2 A=kinship.csv"),
        trees=options.pop("trees") or None,
        burnin=options.pop("burnin"),
        max_trees=options.pop("max_trees"),
        outgroup=items_in(options.pop("outgroup") or ""),
    )
    if stan_code:
        echo(model.stan_code, nl=False)
    else:
        _run(model, **options)


@hyla.command()
@click.argument("alignment", type=Path)
@click.option(
    "--model", help="Such as GTR+I+G. Default: the file's MrBayes block, or else by the data's type."
)
@click.option("--partitions", type=Path, metavar="FILE", help="Subsets, in RAxML's or in NEXUS notation.")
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
@click.option("--tree-prior", help=f"{tree_priors.choices()}. Default: by the dates.")
@click.option("--sampleprob", type=float, help="The share of the living species in the tree. Default 1.")
@options_for("trees")
@_running
def phylo(
    alignment: Path, model: str | None, outgroup: str | None, partitions: Path | None, **options: Any
) -> None:
    """Infer a tree from a NEXUS, FASTA or PHYLIP alignment."""
    clades = settings_in(options.pop("clade"), "--clade apes=Homo,Pan,Gorilla")
    dating = {
        name: options.pop(name)
        for name in ("dates", "clock", "clock_rate", "tree_prior", "sampleprob", "date_column", "name_column")
    }
    dating["calibrations"] = settings_in(options.pop("calibrate"), '--calibrate "apes=uniform(7,10)"')
    members = {name: items_in(text) for name, text in clades.items()}
    _run(api.PhyloModel(alignment, model, outgroup, partitions, clades=members, **dating), **options)


@hyla.command()
@click.argument("run", type=Path)
@options_for("resume")
@prob_option
@json_option
def resume(run: Path, prob: float, as_json: bool, **options: Any) -> None:
    """Go on with a run that was stopped or killed, or extend one."""
    finish(
        lambda: api.resume(run, **options),
        run.parent if run.is_file() else run,
        prob,
        as_json,
        options["quiet"],
    )


for command in after_fit.COMMANDS:
    hyla.add_command(command)
