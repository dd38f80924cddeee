"""Claims about parameters, weighed against the draws."""

import logging
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.terminal import escaped
from hyla.formula.data.columns import Column
from hyla.formula.data.frame import Frame
from hyla.formula.data.functions import CONSTANTS
from hyla.formula.data.scope import Scope, constant
from hyla.formula.parsing.syntax import Call, Name, Node, listed, parse, walk
from hyla.formula.terms.registry import KINDS
from hyla.methods.outcome import Outcome
from hyla.posterior.run import Run
from hyla.report.checks import Checks
from hyla.results.evidence.savage_dickey import Equality, SavageDickey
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


class _Claim:
    def __init__(self, text: str, run: Run) -> None:
        quoted = _COMPOUND.sub(lambda name: f"`{name[1]}`" if name[1] else name[0], str(text))
        node = parse(_EQUALS.sub(lambda sign: "==" if sign[1] else sign[0], quoted), "hypothesis")
        if not (isinstance(node, Call) and node.function in ("<", ">", "<=", ">=", "==")):
            raise InputError(f"'{text}' is not a claim.", "Compare two sides with <, > or =, as in Days > 0.")
        names = dict.fromkeys(each.text for each in walk(node) if isinstance(each, Name))
        constants = CONSTANTS.keys() - run.columns
        self.node = node
        self.columns = {name: _column_meant(name, run) for name in names if name not in constants}
        if not self.columns:
            raise InputError(f"'{text}' names no parameter.", "Write, for one, Days > 0.")

    def value_of(self, node: Node, draws: Mapping[str, Floats]) -> Floats:
        columns: dict[str, Column] = {name: draws[column] for name, column in self.columns.items()}
        return Scope(Frame(columns, range(len(next(iter(columns.values())))))).unchecked(node)

    def difference(self, draws: Mapping[str, Floats]) -> Floats:
        return self.value_of(Call("-", self.node.arguments), draws)

    @property
    def equality(self) -> Equality:
        columns, value = list(dict.fromkeys(self.columns.values())), None
        for name, other in (self.node.arguments, self.node.arguments[::-1]):
            is_number = not any(isinstance(each, Name) and each.text in self.columns for each in walk(other))
            if isinstance(name, Name) and is_number:
                value = constant(other)
        return Equality(columns, self.difference, value)


def _odds(text: str, equality: Equality, ratios: SavageDickey, notes: list[str]) -> list[float]:
    """The Savage-Dickey ratio, the probability of the equality if its prior odds were even, and the error."""
    try:
        (log_ratio, error), doubt = ratios.ratio(equality)
    except InputError as refusal:
        notes.append(f"'{text}' has no evidence ratio. {refusal.cause} {refusal.remedy}")
        return [np.nan] * 3
    if doubt:
        notes.append(f"Do not trust the evidence ratio of '{text}'. {doubt}")
    return [math.exp(log_ratio), float(special.expit(log_ratio)), math.exp(log_ratio) * error]


def weigh(
    outcome: Outcome, checks: Checks, claims: Sequence[str | Sequence[str]], alpha: float
) -> pd.DataFrame:
    run = outcome.run
    if not run.has_estimates or run.origin.is_optimum:
        raise InputError("This result has no draws.", "Use hyla.sample or hyla.grid, to the end.")
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha={alpha} is out of range.", "Give a share under 0.5, such as 0.05.")
    texts = [text for each in claims for text in ([each] if isinstance(each, str) else each)]
    rows, notes, ratios = [], list[str](), SavageDickey(outcome, checks)
    for text, claim in [(text, _Claim(text, run)) for text in texts]:
        draws = {name: run.column(name).ravel() for name in claim.columns.values()}
        if np.isnan(difference := claim.difference(draws)).any():
            cause = f"In some draws, '{text}' has no value."
            raise InputError(cause, "Look for a root or a log of a negative number.")
        if claim.node.function == "==":
            rows.append(
                [*figures(difference[None], 1 - alpha)[0], *_odds(text, claim.equality, ratios, notes)]
            )
        else:
            probability = float(claim.value_of(claim.node, draws).mean())
            odds = probability / (1 - probability) if probability < 1 else np.inf
            rows.append([*figures(difference[None], 1 - 2 * alpha)[0], odds, probability, np.nan])
    for note in notes:
        logging.getLogger("hyla").warning("%s", escaped(note))
    table = pd.DataFrame(rows, texts, [*FIGURES, "evidence_ratio", "probability", "ratio_error"])
    table.attrs["notes"] = notes
    return table
