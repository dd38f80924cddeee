"""Tables of a regression's effects."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from hyla.api.prediction import FIGURES, figures
from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.grouping import level_texts
from hyla.formula.regression import Regression


def beside(given: Any, summary: pd.DataFrame) -> pd.DataFrame:
    """A prediction's summary, with the columns that gave each row to its left."""
    table = pd.DataFrame(given)
    if "category" in summary.index.names and len(summary) > len(table):
        summary = summary.reset_index("category")
    table = table.iloc[np.arange(len(table)).repeat(len(summary) // len(table))]
    table = table.rename(columns=lambda name: f"{name} (given)" if name in summary else name)
    return pd.concat([table.set_axis(summary.index), summary], axis=1)


def group_effects(
    regression: Regression, read: Callable[[str], Floats], names: Collection[str], prob: float, total: bool
) -> pd.DataFrame:
    if not regression.blocks.by_group:
        raise InputError("The model has no group effects.", "Add a term such as (1 | site).")
    keys, tables = [], []
    for group, blocks in regression.blocks.by_group.items():
        levels = level_texts(blocks[0].grouping.known_levels(regression.scope))
        for block in blocks:
            for effect, draws in zip(block.effects, block.fitted(read, len(levels)), strict=True):
                shown = {effect.name: draws}
                if total and regression.family.is_ordinal and effect.name == "Intercept":
                    shown = {f"Intercept[{k}]": each - draws for k, each in enumerate(read("b_Intercept"), 1)}
                elif total and (common := effect.owner.named("b", effect.coef)) in names:
                    shown = {effect.name: draws + read(common)}
                tables += [figures(each, prob) for each in shown.values()]
                keys += [(group, level, coef) for coef in shown for level in levels]
    index = pd.MultiIndex.from_tuples(keys, names=["group", "level", "coef"])
    return pd.DataFrame(np.vstack(tables), index, FIGURES)
