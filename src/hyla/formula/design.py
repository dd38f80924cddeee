"""Design matrices with the columns of R's `model.matrix` and the names of brms."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula import polynomials
from hyla.formula.columns import Basis, Factor
from hyla.formula.scope import Scope
from hyla.formula.syntax import Name, Node, is_call
from hyla.formula.terms import Term, Terms, in_order

INTERCEPT = Name("Intercept")  # as a term, an intercept that is an ordinary coefficient
MOST_COLUMNS, MOST_CELLS = 5000, 2 * 10**8

_SPELLED = {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}


@dataclass(frozen=True)
class Design:
    names: list[str]
    matrix: Floats
    terms: list[Term]  # from which each column comes


def brms_name(text: str) -> str:
    return "".join(_SPELLED.get(each, each) for each in re.sub(r"""[ ()\[\],"?`]""", "", text))


def distinct(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """brms's names, but where two would be the same, each keeps the text from which it was made."""
    counts = Counter(names)
    kept = [text if counts[name] > 1 else name for text, name in zip(texts, names, strict=True)]
    for name, count in Counter(kept).items():
        if count > 1:
            raise InputError(f"Two coefficients would both be named '{name}'.", "Rename a column or a level.")
    return kept


def _contrasts(factor: Factor) -> Basis:
    count = len(factor.levels)
    if not factor.ordered:
        return Basis(np.eye(count)[:, 1:], factor.levels[1:])
    scores = np.arange(count, dtype=float)
    suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))[: count - 1]
    return Basis(polynomials.evaluate(scores, polynomials.recurrence(scores, count - 1)), suffixes)


def _value(scope: Scope, variable: Node) -> Factor | Basis:
    if variable == INTERCEPT or is_call(variable, "mo"):  # a monotonic term multiplies its column later
        return Basis(np.ones((len(scope), 1)), ("",))
    value = scope.value(variable)
    if not isinstance(value, Factor):
        return value if isinstance(value, Basis) else Basis(value[:, None], ("",))
    factor = scope.levelled(str(variable), value)
    if len(factor.levels) < 2:
        cause = f"{variable} is '{factor.levels[0]}' in every row that is used."
        raise InputError(cause, "Leave it out of the formula.", scope.frame.file)
    return factor


def _needs_every_level(variable: Node, term: Term, earlier: Sequence[Term]) -> bool:
    """Contrasts suffice where the term without this factor is already in the model."""
    rest = set(term) - {variable}
    return bool(rest) and not any(rest.issubset(other) for other in earlier)


def design(scope: Scope, terms: Terms) -> Design:
    values = {variable: _value(scope, variable) for variable in terms.variables}
    ordered = in_order(terms.terms, terms.variables)
    texts, blocks = ["Intercept"] * terms.intercept, [np.ones((len(scope), int(terms.intercept)))]
    origins: list[Term] = [()] * terms.intercept
    lacks_intercept = not terms.intercept and (INTERCEPT,) not in ordered
    for number, term in enumerate(ordered):
        widths = [
            len(v.levels if isinstance(v, Factor) else v.suffixes) for v in map(values.__getitem__, term)
        ]
        if (columns := len(texts) + prod(widths)) > MOST_COLUMNS or columns * len(scope) > MOST_CELLS:
            name = ":".join(map(str, term))
            cause = (
                f"With {name}, the design has {columns:,} columns of {len(scope):,} rows, which is too many."
            )
            raise InputError(cause, f"A factor with many levels is better as a group: (1 | {name}).")
        block, labels = np.ones((len(scope), 1)), [""]
        for variable in term:
            value = values[variable]
            if isinstance(value, Factor):
                # With no intercept, the first factor stands in for it.
                is_full = lacks_intercept or _needs_every_level(variable, term, ordered[:number])
                coding = Basis(np.eye(len(value.levels)), value.levels) if is_full else _contrasts(value)
                value, lacks_intercept = coding[value.codes], False
            stem = variable.text if isinstance(variable, Name) else str(variable)
            suffixes = (
                ("",) if isinstance(values[variable], Basis) and len(value.suffixes) == 1 else value.suffixes
            )
            block = (value.values[:, :, None] * block[:, None, :]).reshape(
                len(scope), len(suffixes) * len(labels)
            )
            labels = [f"{label}:{stem}{suffix}" for suffix in suffixes for label in labels]
        blocks.append(block)
        origins += [term] * len(labels)
        texts += [label[1:] for label in labels]
    return Design(distinct(texts, list(map(brms_name, texts))), np.hstack(blocks), origins)


def first_redundant(matrix: Floats) -> int | None:
    """The first column that is a combination of those before it."""
    norms = np.linalg.norm(matrix, axis=0)
    heights = np.zeros(matrix.shape[1])
    diagonal = abs(np.diag(np.linalg.qr(matrix / np.where(norms > 0, norms, 1), mode="r")))
    heights[: len(diagonal)] = diagonal
    return int(np.argmax(heights < 1e-9)) if (heights < 1e-9).any() else None
