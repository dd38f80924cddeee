"""The report, one HTML file that needs nothing else; and a fit's summary in a notebook."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from hyla.core.errors import InputError
from hyla.core.version import __version__
from hyla.posterior import presentation
from hyla.posterior.estimates import summarise
from hyla.posterior.run import Run
from hyla.posterior.storage.checkpoints import write_atomically
from hyla.posterior.verdict import judge
from hyla.report.chart import COLOURS
from hyla.report.checks import Checks
from hyla.report.contents import Contents

_SCRIPTS = ("elements.js", "chart.js", "tree.js", "page.js")

_templates = Environment(
    loader=PackageLoader("hyla.report", "assets"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def _asset(name: str) -> str:
    return files("hyla.report").joinpath("assets", name).read_text(encoding="utf-8")


@np.errstate(all="ignore")  # Generated quantities may be of any size.
def _part(title: str, checks: Checks, prob: float) -> dict[str, Any]:
    run, contents = checks.run, Contents(checks, prob)
    paragraph, references = checks.methods_paragraph()
    return {
        "title": title,
        "method": presentation.method_line(run),
        "verdict": judge(run, summarise(run, prob)),
        "trust": list(contents.trust()),
        "results": presentation.result_lines(run),
        "findings": list(contents.findings()),
        "priors": list(contents.priors()),
        "paragraph": paragraph,
        "references": references,
        "description": run.origin.description,
    }


def write_report(
    path: str | PathLike[str], title: str, parts: Mapping[str, Checks], prob: float, links: Mapping[str, str]
) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError("A report is an HTML file.", "Give a name that ends in .html.", path)
    script = "\n".join(map(_asset, _SCRIPTS))
    page = _templates.get_template("page.html").render(
        title=title,
        links=links,
        parts=[_part(heading, checks, prob) for heading, checks in parts.items()],
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        colours=COLOURS,
        version=__version__,
    )
    try:
        # A title comes from a file name, whose bytes need not be UTF-8.
        write_atomically(Path(path), lambda file: file.write(page.encode(errors="replace")))
    except OSError as error:
        cause = f"The report cannot be written ({error.strerror})."
        raise InputError(cause, "Choose another place.", path) from None


def notebook_html(run: Run) -> str:
    return _templates.get_template("notebook.html").render(
        method=presentation.method_line(run),
        verdict=judge(run, summarise(run)),
        rows=presentation.table(run, 0.95) if run.has_estimates else [],
        lines=presentation.result_lines(run) + presentation.sampler_lines(run),
        tree="\n".join(presentation.tree_lines(run.trees, 0.95)) if run.trees else "",
    )
