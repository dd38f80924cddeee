"""Claims about parameters, weighed against the draws."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyla.api.prediction import FIGURES, figures
from hyla.core.errors import InputError, suggest
from hyla.formula.frame import Frame
from hyla.formula.functions import CONSTANTS
from hyla.formula.scope import Scope
from hyla.formula.syntax import Call, Name, Node, is_call, listed, parse, word
from hyla.posterior.run import Run


def _with_columns(node: Node, run: Run, found: dict[str, np.ndarray]) -> Node:
    """As in brms, a coefficient needs no prefix."""
    if isinstance(node, Name) or is_call(node, ":"):
        text = word(node)
        spellings = (
            f"{prefix}{each}"
            for each in (text, text.replace(" ", ""))
            for prefix in ("b_", "bs_", "bsp_", "")
        )
        known = [
            name
            for name in spellings
            if name in run.columns and (run.origin.sections or name == text.replace(" ", ""))
        ]
        if known:
            found[known[0]] = run.column(known[0]).ravel()
            return Name(known[0])
        if text not in CONSTANTS:
            names = [name.removeprefix("b_") for name in run.columns if not name.endswith("__")]
            raise InputError(
                f"There is no parameter {text}.", suggest(text, names, f"There are: {listed(names)}.")
            )
    if not isinstance(node, Call):
        return node
    return Call(node.function, tuple(_with_columns(each, run, found) for each in node.arguments), node.named)


def _weighed(run: Run, claim: str, alpha: float) -> list[float]:
    quoted = re.sub(
        r"`[^`]*`|([\w.:]+\[[^\]]*\])", lambda name: f"`{name[1]}`" if name[1] else name[0], str(claim)
    )
    node = parse(
        re.sub(r"`[^`]*`|(?<![<>=!])(=)(?!=)", lambda sign: "==" if sign[1] else sign[0], quoted),
        "hypothesis",
    )
    if not (isinstance(node, Call) and node.function in ("<", ">", "<=", ">=", "==")):
        raise InputError(f"'{claim}' is not a claim.", "Compare two sides with <, > or =, as in Days > 0.")
    columns: dict[str, np.ndarray] = {}
    node = _with_columns(node, run, columns)
    assert isinstance(node, Call)
    scope = Scope(Frame(dict(columns), range(1, run.runs * (run.length - run.skipped) + 1)))
    difference = scope.unchecked(Call("-", node.arguments))
    if np.isnan(difference).any():
        raise InputError(
            f"In some draws, '{claim}' has no value.", "Look for a root or a log of a negative number."
        )
    if node.function == "==":
        return [*figures(difference[None], 1 - alpha)[0], np.nan, np.nan]
    probability = float(scope.unchecked(node).mean())
    odds = probability / (1 - probability) if probability < 1 else np.inf
    return [*figures(difference[None], 1 - 2 * alpha)[0], odds, probability]


def weigh(run: Run, claims: Sequence[str | Sequence[str]], alpha: float) -> pd.DataFrame:
    if not run.has_estimates or run.origin.method == "optimize":
        raise InputError("This result has no draws.", "Use hyla.sample or hyla.grid, to the end.")
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha={alpha} is out of range.", "Give a share under 0.5, such as 0.05.")
    texts = [text for each in claims for text in ([each] if isinstance(each, str) else each)]
    return pd.DataFrame(
        [_weighed(run, text, alpha) for text in texts], texts, [*FIGURES, "evidence_ratio", "probability"]
    )
