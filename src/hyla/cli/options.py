"""The options that commands share. Those of a method are made from its own declarations."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from hyla.core.errors import InputError, check_probability
from hyla.methods.options import options_of

Command: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Command], Command]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _limits(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any] | None:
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


def _init(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    try:
        return float(texts[0]) if len(texts) == 1 else texts or None
    except ValueError:
        return texts


def _join_ranks(context: click.Context, option: click.Parameter, wanted: bool) -> bool:
    """Join at once, so that only rank 0 reads the input or complains of it."""
    if wanted:
        from hyla.runner.mpi import join

        join()
    return wanted


# These options need more than a number, a word or a flag.
_READ_AS: dict[str, dict[str, Any]] = {
    "out": {"type": Path},
    "init": {"multiple": True, "callback": _init},
    "limits": {"multiple": True, "callback": _limits, "metavar": "mu=149.5:157"},
    "mpi": {"is_eager": True, "callback": _join_ranks},
}


def options_for(*methods: str, only: str = "", but: str = "") -> Decorator:
    made = []
    for name, option in options_of(*methods).items():
        if not option.is_python_only and name != but and only in ("", name):
            settings: dict[str, Any] = {
                "help": option.help,
                "metavar": option.metavar,
                "is_flag": option.type is bool,
            }
            settings |= {"type": option.type} if option.type in (int, float) else {}
            made.append(click.option(f"--{name.replace('_', '-')}", **settings | _READ_AS.get(name, {})))
    return together(*made)


def settings_in(texts: tuple[str, ...], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, _, value in (text.partition("=") for text in texts):
        if not (name.strip() and value.strip()) or name.strip() in found:
            raise InputError(f"'{name}' needs one value.", f"Write, for one, {example}.")
        found[name.strip()] = value.strip()
    return found


def items_in(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


def numbers_in(texts: tuple[str, ...], example: str) -> dict[str, list[float]]:
    try:
        return {name: list(map(float, items_in(text))) for name, text in settings_in(texts, example).items()}
    except ValueError:
        raise InputError(
            f"'{' '.join(texts)}' does not give numbers.", f"Write, for one, {example}."
        ) from None


def _probability(context: click.Context, option: click.Parameter, prob: float) -> float:
    check_probability(prob)
    return prob


prob_option = click.option(
    "--prob", default=0.95, callback=_probability, help="Mass of the intervals. Default 0.95."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
