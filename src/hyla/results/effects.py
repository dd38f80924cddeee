"""Tables of a regression's effects."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.prediction.whole_coefficients import population_weights
from hyla.formula.regression import Regression
from hyla.formula.terms.groups.block import Effect, GroupBlock
from hyla.formula.terms.groups.grouping import level_texts
from hyla.formula.terms.linear import Linear
from hyla.formula.terms.population import Coefficients
from hyla.results.prediction import FIGURES, figures


def beside(given: pd.DataFrame | Mapping[str, Sequence[object]], summary: pd.DataFrame) -> pd.DataFrame:
    """A prediction's summary, with the columns that gave each row to its left."""
    table = pd.DataFrame(given)
    if "category" in summary.index.names and len(summary) > len(table):
        summary = summary.reset_index("category")
    table = table.iloc[np.arange(len(table)).repeat(len(summary) // len(table))]
    table = table.rename(columns=lambda name: f"{name} (given)" if name in summary else name)
    return pd.concat([table.set_axis(summary.index), summary], axis=1)


def _population_parts(
    regression: Regression, blocks: Sequence[GroupBlock], read: Callable[[str], Floats]
) -> dict[Effect, Floats]:
    """For each effect of one group, the draws of the coefficient that its levels deviate from."""
    columns = {effect: x for block in blocks for effect, x in zip(block.effects, block.columns, strict=True)}
    found = {}
    for response in regression.responses.values():
        linear = (each for each in response.predictors.values() if isinstance(each, Linear))
        for common in (part for each in linear for part in each.components if isinstance(part, Coefficients)):
            if effects := [effect for effect in columns if effect.owner == common.owner]:
                design = common.design(response.all_rows)
                weights = population_weights(
                    np.column_stack([columns[each] for each in effects]), design.matrix
                )
                for effect, own in zip(effects, weights, strict=True):
                    parts = (
                        own[k] * read(common.owner.named("b", design.names[k])) for k in np.flatnonzero(own)
                    )
                    found[effect] = sum(parts, np.zeros(1))
    return found


def _thresholds(regression: Regression, effect: Effect) -> str | None:
    """The name of the thresholds that stand in place of this effect's intercept, if any do."""
    own = regression.of_response(effect.owner.resp or None)
    is_of_mu = effect.coef == "Intercept" and not (effect.owner.dpar or effect.owner.nlpar)
    return own.thresholds_name if is_of_mu and own.family.thresholds else None


def group_effects(
    regression: Regression, read: Callable[[str], Floats], prob: float, total: bool
) -> pd.DataFrame:
    if not regression.blocks.by_group:
        raise InputError("The model has no group effects.", "Add a term such as (1 | site).")
    keys, tables = [], []
    for group, blocks in regression.blocks.by_group.items():
        levels = level_texts(blocks[0].grouping.known_levels(regression.scope))
        common = _population_parts(regression, blocks, read) if total else {}
        for block in blocks:
            for effect, deviations in zip(block.effects, block.fitted(read, len(levels)), strict=True):
                draws = deviations + common[effect] if total else deviations
                shown = {effect.name: draws}
                if total and (thresholds := _thresholds(regression, effect)):
                    shown = {
                        f"{effect.name}[{k}]": each - draws for k, each in enumerate(read(thresholds), 1)
                    }
                tables += [figures(each, prob) for each in shown.values()]
                keys += [(group, level, coef) for coef in shown for level in levels]
    index = pd.MultiIndex.from_tuples(keys, names=["group", "level", "coef"])
    return pd.DataFrame(np.vstack(tables), index, FIGURES)
