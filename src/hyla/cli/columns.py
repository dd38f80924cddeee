"""Options that name a column of the data, or give values for one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hyla.cli.options import items_in, settings_in
from hyla.core.errors import InputError
from hyla.formula.data.columns import Factor
from hyla.results.observed.base import read_column


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as Python takes them. With --table, a column's name becomes its values."""
    given = {name: value for name, value in options.items() if value is not None and value != ()}
    if "conditions" in given:
        texts = settings_in(given["conditions"], "--conditions age=20,40")
        given["conditions"] = {name: items_in(text) for name, text in texts.items()}
    if table := given.pop("table", None):
        named = [option for option in ("group", "folds", "x") if option in given]
        if not named:
            raise InputError("No option names a column of the table.", "Give --group, or leave --table out.")
        given |= {option: _column(table, given[option], is_label=option != "x") for option in named}
    return given


def _column(table: Path, name: str, is_label: bool) -> Any:
    column = read_column(table, name, is_label).columns[name]
    return column.labels() if isinstance(column, Factor) else column
