"""What `hyla plot` draws, and where it puts it."""

import inspect
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib

import hyla
from hyla.cli.columns import given_options
from hyla.cli.output import echo, warn_if_untrusted, writing
from hyla.core.errors import InputError, suggest
from hyla.posterior.export.mrbayes.names import file_stem
from hyla.report.figures import Plots

_FORMATS, _DOTS_PER_INCH = (".png", ".pdf", ".svg"), 150
_FIGURES = [name.replace("_", "-") for name in vars(Plots) if not name.startswith("_")]


def _arguments(figure: str, parameters: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    """The names, under the parameters of the figure that take them."""
    if not names and parameters[0] != "taxa":
        return {}
    if parameters[0] in ("names", "taxa"):
        return {parameters[0]: names}
    takers = {"effect": parameters[:1], "x": parameters[:2]}.get(parameters[0], [])
    if len(names) > len(takers):
        remedy = "Give its options, such as --type." if figure == "predictive" else "Give fewer."
        raise InputError(
            f"The figure {figure} takes {f'at most {len(takers)}' if takers else 'no'} names.", remedy
        )
    return dict(zip(takers, names, strict=False))


def save_figure(
    run: Path, figure: str, names: Sequence[str], out: Path | None, options: Mapping[str, Any]
) -> None:
    if (figure := figure.replace("_", "-")) not in _FIGURES:
        remedy = suggest(figure, _FIGURES, f"Choose from {', '.join(_FIGURES)}.")
        raise InputError(f"There is no figure '{figure}'.", remedy)
    if out and out.suffix.lower() not in _FORMATS:
        raise InputError("A figure is written as PNG, PDF or SVG.", "Give a name that ends in .png.", out)
    matplotlib.use("agg")  # No window is opened, so none of the toolkits for one is needed.
    fit, given = hyla.load(run), given_options(options)
    draw = getattr(fit.plot, figure.replace("-", "_"))
    parameters = list(inspect.signature(draw).parameters)
    for name in given.keys() - parameters:
        raise InputError(f"The option --{name} does not apply to the figure {figure}.", "Leave it out.")
    drawn = draw(**given | _arguments(figure, parameters, names))
    warn_if_untrusted(fit)
    paths = (Path(f"{file_stem(fit.name)}-{figure}-{number}.png") for number in count(1))
    out = out or next(path for path in paths if not path.exists())
    with writing("figure", out):
        drawn.savefig(out, dpi=_DOTS_PER_INCH)
    echo(out)
