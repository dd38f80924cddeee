"""Columns that say which model a draw has, and the `.mstat` file of their frequencies."""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior.export.mrbayes.numerals import table_row

PROTEIN_MODELS = [
    *("Poisson", "Jones", "Dayhoff", "Mtrev", "Mtmam", "Wag"),
    *("Rtrev", "Cprev", "Vt", "Blosum", "LG"),
]
_LEAST_PROBABILITY = 0.05  # This is the default of `sump minprob`.


@cache
def _submodels() -> list[int]:
    """The 203 ways to group six rates, from 111111 to 123456."""
    groupings = [1]
    for _ in range(5):
        groupings = [10 * done + new for done in groupings for new in range(1, int(max(str(done))) + 2)]
    return groupings


def is_protein_model(name: str) -> bool:
    return name.startswith("aamodel")


def is_indicator(name: str) -> bool:
    """Whether a column says which model a draw has. In MrBayes's files, only its name shows that."""
    return name.startswith(("gtrsubmodel", "aamodel"))


def is_whole(name: str) -> bool:
    """Whether MrBayes writes the column as whole numbers."""
    return is_indicator(name) or name.startswith("k_revmat")


def as_written(name: str, values: Floats) -> Floats:
    """A run holds a submodel as its digits, but `sump` needs its place in their order, from 0."""
    return np.searchsorted(_submodels(), values).astype(float) if name.startswith("gtrsubmodel") else values


def as_held(name: str, values: Floats) -> Floats:
    """The inverse of `as_written`. Older files have the digits already."""
    if name.startswith("gtrsubmodel") and np.isin(values, range(len(_submodels()))).all():
        return np.array(_submodels(), float)[values.astype(int)]
    return values


def model_table(columns: Mapping[str, Floats], runs: int) -> Iterator[str]:
    """The lines of `.mstat`, from the kept draws (run, draw) of each indicator."""
    width = 5 if runs > 1 else 2
    yield from ("", "", table_row(["Model", "Probability", "Std_dev", "Min_prob", "Max_prob"][:width]))
    for name, values in columns.items():
        models, counts = np.unique(values, return_counts=True)
        for model in models[np.argsort(-counts, kind="stable")]:
            shares = (values == model).mean(1)
            probability = (values == model).mean()
            if probability <= _LEAST_PROBABILITY:
                break
            label = PROTEIN_MODELS[int(model)] if is_protein_model(name) else int(model)
            spread = [shares.std(ddof=1), shares.min(), shares.max()] if runs > 1 else []
            yield table_row([f"{name}[{label}]", probability, *spread])
