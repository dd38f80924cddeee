"""Advice is written with command-line options, and translated for those who use Python."""

import re
from contextvars import ContextVar

on_command_line = ContextVar("on_command_line", default=False)

_OPTION = re.compile(r'--([a-z]+(?:-[a-z]+)*)(?: ("[^"]*"|\d[\d.]*\d|\d|nuts|mc3|grid|iln))?')
_COMMAND = re.compile(r"\bhyla (resume)\b")


def _as_argument(option: re.Match[str]) -> str:
    name, value = option[1].replace("-", "_"), option[2] or ""
    if name == "calibrate" and value:
        node, _, prior = value.strip('"').partition("=")
        return f'calibrations={{"{node}": "{prior}"}}'
    name = {"prior": "priors", "calibrate": "calibrations"}.get(name, name)
    return f'{name}="{value}"' if value[:1].isalpha() else f"{name}={value}"


def in_python(advice: str) -> str:
    """`--adapt-delta 0.99` becomes `adapt_delta=0.99`."""
    return _COMMAND.sub(r"hyla.\1", _OPTION.sub(_as_argument, advice))


def spelt(advice: str) -> str:
    """The advice, with its options written for the interface in use: the command line or Python."""
    return advice if on_command_line.get() else in_python(advice)
