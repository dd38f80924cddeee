"""Claims about parameters, weighed against the draws."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Column
from hyla.formula.data.frame import Frame
from hyla.formula.data.functions import CONSTANTS
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Call, Name, listed, parse, walk
from hyla.formula.terms.registry import KINDS
from hyla.posterior.run import Run
from hyla.results.prediction import FIGURES, figures

_PREFIXES = [f"{kind.prefix}_" for kind in KINDS if kind.prefix]
# These find names with indices or colons, which R's grammar would take apart, and a lone = between the sides.
_COMPOUND = re.compile(r"`[^`]*`|([\w.]+(?::[\w.]+)*\[[^\]]*\]|[\w.]+(?::[\w.]+)+)")
_EQUALS = re.compile(r"`[^`]*`|(?<![<>=!])(=)(?!=)")


def _column_meant(text: str, run: Run) -> str:
    """As in brms, a regression's coefficient needs no prefix."""
    prefixes = (*_PREFIXES, "") if run.origin.model == "formula" else ("",)
    for name in (prefix + each for each in (text, text.replace(" ", "")) for prefix in prefixes):
        if name in run.columns:
            return name
    names = [name.removeprefix(prefixes[0]) for name in run.columns if not name.endswith("__")]
    raise InputError(f"There is no parameter {text}.", suggest(text, names, f"There are: {listed(names)}."))


def _weighed(run: Run, claim: str, alpha: float) -> list[float]:
    quoted = _COMPOUND.sub(lambda name: f"`{name[1]}`" if name[1] else name[0], str(claim))
    node = parse(_EQUALS.sub(lambda sign: "==" if sign[1] else sign[0], quoted), "hypothesis")
    if not (isinstance(node, Call) and node.function in ("<", ">", "<=", ">=", "==")):
        raise InputError(f"'{claim}' is not a claim.", "Compare two sides with <, > or =, as in Days > 0.")
    names = {each.text for each in walk(node) if isinstance(each, Name)} - (CONSTANTS.keys() - run.columns)
    columns: dict[str, Column] = {name: run.column(_column_meant(name, run)).ravel() for name in names}
    scope = Scope(Frame(columns, range(run.runs * (run.length - run.skipped))))
    difference = scope.unchecked(Call("-", node.arguments))
    if np.isnan(difference).any():
        cause = f"In some draws, '{claim}' has no value."
        raise InputError(cause, "Look for a root or a log of a negative number.")
    if node.function == "==":
        return [*figures(difference[None], 1 - alpha)[0], np.nan, np.nan]
    probability = float(scope.unchecked(node).mean())
    odds = probability / (1 - probability) if probability < 1 else np.inf
    return [*figures(difference[None], 1 - 2 * alpha)[0], odds, probability]


def weigh(run: Run, claims: Sequence[str | Sequence[str]], alpha: float) -> pd.DataFrame:
    if not run.has_estimates or run.origin.is_optimum:
        raise InputError("This result has no draws.", "Use hyla.sample or hyla.grid, to the end.")
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha={alpha} is out of range.", "Give a share under 0.5, such as 0.05.")
    texts = [text for each in claims for text in ([each] if isinstance(each, str) else each)]
    rows = [_weighed(run, text, alpha) for text in texts]
    return pd.DataFrame(rows, texts, [*FIGURES, "evidence_ratio", "probability"])
