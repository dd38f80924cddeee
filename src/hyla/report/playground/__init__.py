"""The playground: one HTML file in which samplers move over a posterior, beside the grid's answer."""

import base64
import hashlib
import json
from importlib.resources import files
from os import PathLike
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from hyla.core.errors import InputError

# These are joined into one script, so they share their top-level names. `main` sets them going.
_COMPUTING = ("random", "posteriors", "grid", "samplers", "run", "diagnostics")
_TEACHING = ("advice", "lessons", "words")
_DRAWING = ("canvas", "surface", "moves", "marginals", "stage", "trace", "readout")
_SCRIPTS = (*_COMPUTING, *_TEACHING, *_DRAWING, "player", "playground", "controls", "main")


def _source(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    """The name by which a Content-Security-Policy allows this inline text and no other."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def write_playground(path: str | PathLike[str]) -> None:
    """Write the page, which works offline and needs no other file."""
    heights = json.loads(files("hyla").joinpath("demo/heights.json").read_text(encoding="utf-8"))["y"]
    script = "\n".join(['"use strict";', *(_source(f"scripts/{name}.js") for name in _SCRIPTS)])
    style = _source("style.css")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(_source("page.html"))
    digests = {"script_digest": _digest(script), "style_digest": _digest(style)}
    page = template.render(digests, heights=heights, script=script, style=style)
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        cause = f"The playground cannot be written ({error.strerror})."
        raise InputError(cause, "Choose another place.", path) from None
