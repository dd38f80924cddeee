"""The report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment
from matplotlib import rc_context
from matplotlib.figure import Figure

from hyla.core.errors import InputError
from hyla.posterior import presentation
from hyla.posterior.estimates import summarise
from hyla.posterior.run import Run
from hyla.posterior.verdict import judge
from hyla.report.figures import MOST_SHOWN, Plots

_MOST_SPLITS = 40


def _embedded(figure: Figure) -> str:
    """As an image, in which a browser runs no script, whatever the names in it."""
    picture = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def _figures(run: Run, prob: float) -> list[tuple[str, str, Figure]]:
    """The title, caption and figure of each."""
    if not run.has_estimates or run.origin.method == "optimize":
        return []
    plots, figures = Plots(run), []
    limit = f" Only the first {MOST_SHOWN} are drawn." if len(plots.names()) == MOST_SHOWN else ""
    if run.trees:
        caption = (
            "Clades in more than half of the trees, with their probabilities. Branch lengths are medians."
        )
        figures.append(("Consensus tree", caption, plots.tree()))
    if run.grid and len(run.grid.axes) > 1 and min(len(axis.points) for axis in run.grid.axes[:2]) > 1:
        figures.append(("Joint posterior", "Darker is more probable.", plots.joint()))
    caption = f"The shaded part is the {presentation.percent(prob)} highest-density interval.{limit}"
    figures.append(("Marginal densities", caption, plots.density(prob=prob)))
    if run.is_mcmc:
        caption = (
            f"The colours should overlap in a level band. The grey part is left out of the summaries.{limit}"
        )
        figures.append(("Traces", caption, plots.trace()))
    return figures


def _section(title: str, run: Run, prob: float) -> dict[str, Any]:
    uncertain = (
        [split for split in run.trees.split_list(0.01) if split.probability < 0.99] if run.trees else []
    )
    lines = [presentation.method_line(run), *presentation.sampler_lines(run)]
    return {
        "title": title,
        "verdict": judge(run, summarise(run, prob)),
        "description": run.origin.description,
        "lines": lines + ([presentation.tree_line(run.trees, prob)] if run.trees else []),
        "table": presentation.table(run, prob) if run.has_estimates else [],
        "figures": [(name, caption, _embedded(figure)) for name, caption, figure in _figures(run, prob)],
        "splits": uncertain[:_MOST_SPLITS],
        "newick": run.trees.consensus().newick if run.trees else "",
        "version": run.origin.version,
    }


def write_report(path: str | PathLike[str], title: str, runs: Mapping[str, Run], prob: float = 0.95) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError("A report is an HTML file.", "Give a name that ends in .html.", path)
    template = files("hyla.report").joinpath("page.html").read_text(encoding="utf-8")
    sections = [_section(heading, run, prob) for heading, run in runs.items()]
    page = Environment(autoescape=True).from_string(template).render(title=title, sections=sections)
    try:
        # A title comes from a file name, whose bytes need not be UTF-8.
        Path(path).write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"The report cannot be written ({error.strerror}).", "Choose another place.", path
        ) from None
