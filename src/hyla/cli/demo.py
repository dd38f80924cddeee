"""`hyla demo`: two lectures and the analysis that joins them, on the data that come with Hyla."""

from importlib.resources import files
from pathlib import Path

import click

import hyla
from hyla.cli.output import REPORT, WRITING_REPORT, echo
from hyla.core.errors import InputError
from hyla.report.playground import write_playground
from hyla.results.fit import report

_INPUTS = (
    "heights.stan",
    "heights.json",
    "frogs.nex",
    "traits.csv",
    "tadpoles.csv",
    "outbreak.fasta",
    "outbreak_dates.csv",
)
_ACROSS_SPECIES = "log(mass) ~ altitude + (1 | gr(species, cov = tree))"
_SEED = 1


def run_demo(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("Something is already there.", "Name a new or empty folder.", folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in _INPUTS:
        (folder / name).write_bytes(files("hyla").joinpath("demo", name).read_bytes())
    heights = hyla.StanModel(folder / "heights.stan", folder / "heights.json")
    stan, narrow = "hyla stan heights.stan --data heights.json", {"mu": (149.5, 157), "sigma": (5.5, 11.6)}
    steps = {
        "Heights on too narrow a grid": (
            f"{stan} --method grid --limits mu=149.5:157 --limits sigma=5.5:11.6 --points 200",
            lambda: hyla.grid(heights, narrow, 200, seed=_SEED, out=folder / "narrow-grid"),
        ),
        "Heights on a grid that Hyla finds": (
            f"{stan} --method grid",
            lambda: hyla.grid(heights, seed=_SEED, out=folder / "grid"),
        ),
        "Heights by NUTS": (stan, lambda: hyla.sample(heights, seed=_SEED, out=folder / "nuts")),
        "A tree of simulated frogs": (
            "hyla phylo frogs.nex",
            lambda: hyla.sample(hyla.PhyloModel(folder / "frogs.nex"), seed=_SEED, out=folder / "trees"),
        ),
        "Their mass by altitude, over those trees": (
            f'hyla fit "{_ACROSS_SPECIES}" traits.csv --trees trees',
            lambda: hyla.sample(
                hyla.FormulaModel(_ACROSS_SPECIES, folder / "traits.csv", trees=folder / "trees"),
                seed=_SEED,
                out=folder / "species",
            ),
        ),
    }
    fits = {}
    for number, (title, (command, compute)) in enumerate(steps.items(), 1):
        echo(f"{number}. {title}", bold=True)
        echo(f"   {command}\n")
        fits[title] = fit = compute()
        echo(f"{fit}\n")
        if not fit.finished:
            raise click.Abort
    echo(WRITING_REPORT, err=True)
    report(folder / REPORT, "Hyla's demo", fits, links={"Watch the samplers move": "playground.html"})
    write_playground(folder / "playground.html")
    echo(f"The commands above work in {folder}. Open these in a browser:")
    echo(f"  The report:          {(folder / REPORT).resolve()}")
    echo(f"  Samplers in motion:  {(folder / 'playground.html').resolve()}")
