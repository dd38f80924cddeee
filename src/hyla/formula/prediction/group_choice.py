"""Which of a regression's group effects a prediction includes."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formula.parsing.expansion import expand
from hyla.formula.parsing.syntax import Name, listed, parse, walk
from hyla.formula.regression import Regression
from hyla.formula.terms.groups.term import GroupEffects
from hyla.formula.terms.groups.written import groupings
from hyla.formula.terms.owner import IncludedEffects

# They are all, none, or those of some groups or terms, such as "site" or "(1 | site)".
Groups: TypeAlias = bool | str | Sequence[str]


def _coefficients(regression: Regression, group: str) -> list[str]:
    by_group = regression.blocks.by_group
    if group not in by_group:
        remedy = suggest(group, by_group, f"Its groups are: {listed(list(by_group)) or 'none'}.")
        raise InputError(f"The model has no group '{group}'.", remedy)
    return [effect.coef for block in by_group[group] for effect in block.effects]


def _effects_in(regression: Regression, text: str) -> Iterator[tuple[str, str]]:
    if text in regression.blocks.by_group or "|" not in text:
        yield from ((text, coef) for coef in _coefficients(regression, text))
        return
    terms = expand(parse(f"({text.strip().removeprefix('~')})", "choice of groups")).terms
    if len(calls := GroupEffects.calls_in(terms)) < len(terms):
        raise InputError(f"'{text}' has a term that is not a group's.", "Write, for one, (1 | site).")
    for left, found in map(groupings, calls):
        for group in (each.name for each in found):
            known = _coefficients(regression, group)
            for coef in GroupEffects.design(regression.scope, expand(left)).names:
                if coef not in known:
                    raise InputError(f"{coef} does not vary by {group}.", f"These do: {listed(known)}.")
                yield group, coef


def included_effects(regression: Regression, groups: Groups) -> IncludedEffects:
    if isinstance(groups, bool | np.bool_):
        return bool(groups)
    texts = [groups] if isinstance(groups, str) else groups
    if not (isinstance(texts, Sequence) and all(isinstance(text, str) for text in texts)):
        remedy = 'Give True, False, or those to include, such as "site" or "(1 | site)".'
        raise InputError(f"groups={groups!r} chooses no group effects.", remedy)
    return {effect for text in texts for effect in _effects_in(regression, text)} or False


def columns_of_group(regression: Regression, group: str) -> set[str]:
    found = (block.grouping for block in regression.blocks.by_group[group])
    variables = (each for own in found for each in (*own.variables, own.by) if each)
    return {node.text for variable in variables for node in walk(variable) if isinstance(node, Name)}


def columns_for(regression: Regression, included: IncludedEffects, **needs: bool) -> list[str]:
    """The columns that a table must have. `needs` are those of `Outline.columns`."""
    outline = regression.outline
    if isinstance(included, bool):
        return outline.columns(groups=included, **needs)
    kept = {name for group, _ in included for name in columns_of_group(regression, group)}
    kept |= {name for each in outline.responses.values() for name in each.outside_group_terms}
    return [name for name in outline.columns(**needs) if name in kept or name not in outline.groups]
