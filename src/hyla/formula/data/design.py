"""Design matrices with the columns of R's `model.matrix` and the names of brms."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Basis, Factor
from hyla.formula.data.contrasts import coding_of
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Term, Terms, in_order
from hyla.formula.parsing.syntax import Name, Node, word

INTERCEPT = Name("Intercept")  # As a term, this is an intercept that is an ordinary coefficient.
MOST_COLUMNS, MOST_CELLS = 5000, 2 * 10**8  # So many cells take 1.6 GB.
# Compiling takes about 50 bytes for each cell, and the columns of a factor with many levels are nearly all 0.
_MANY_LEVELS, _MOST_CELLS_OF_LEVELS = 100, 2 * 10**7

_SPELLED = {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}


@dataclass(frozen=True)
class Design:
    names: list[str]
    matrix: Floats
    terms: list[Term]  # Each column comes from one of these.

    def without_intercept(self) -> "Design":
        return Design(self.names[1:], self.matrix[:, 1:], self.terms[1:])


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


def _value(scope: Scope, variable: Node, ones: Collection[Node]) -> Factor | Basis:
    if variable == INTERCEPT or variable in ones:
        return Basis(np.ones((len(scope), 1)), ("",))
    if (
        isinstance(variable, Name) and variable.text not in scope.frame.columns
    ):  # It is a constant, such as pi.
        cause = f"The table has no column '{variable.text}'."
        raise InputError(cause, "Check its capitals.", scope.frame.file)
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


def _too_large(scope: Scope, name: str, columns: int, remedy: str) -> InputError:
    cause = f"With {name}, the design has {columns:,} columns of {len(scope):,} rows, which is too many."
    return InputError(cause, remedy, scope.frame.file)


def require_size(scope: Scope, name: str, columns: int, remedy: str) -> None:
    if columns > MOST_COLUMNS or columns * len(scope) > MOST_CELLS:
        raise _too_large(scope, name, columns, remedy)


def _fully_coded(
    terms: Terms, ordered: Sequence[Term], values: Mapping[Node, Factor | Basis]
) -> list[set[Node]]:
    """For each term, the factors that have a column for every level, and not contrasts."""
    # With no intercept, the first factor stands in for it.
    lacks_intercept = terms.has_cell_means and not terms.intercept and (INTERCEPT,) not in ordered
    found: list[set[Node]] = [set() for _ in ordered]
    for number, term in enumerate(ordered):
        for variable in (each for each in term if isinstance(values[each], Factor)):
            if lacks_intercept or _needs_every_level(variable, term, ordered[:number]):
                found[number].add(variable)
            lacks_intercept = False
    return found


def _width(value: Factor | Basis, is_full: bool) -> int:
    """The most columns that it can have. Contrasts that a user wrote out may have fewer."""
    if isinstance(value, Basis):
        return len(value.suffixes)
    return len(value.levels) if is_full else len(value.levels) - 1


def _require_sizes(scope: Scope, widths: Mapping[Term, int]) -> None:
    """A stored run is held only to the limits that every run has met."""
    columns = wide_columns = 0
    for term, width in widths.items():
        name = ":".join(map(str, term))
        remedy = f"A factor with many levels is better as a group: (1 | {name})."
        columns += width
        require_size(scope, name, columns, remedy)
        if scope.is_new_fit and width > _MANY_LEVELS:
            wide_columns += width
            if wide_columns * len(scope) > _MOST_CELLS_OF_LEVELS:
                raise _too_large(scope, name, columns, remedy)


def _coded(scope: Scope, variable: Node, value: Factor | Basis, is_full: bool) -> Basis:
    if isinstance(value, Basis):
        return value
    by_level = (
        Basis(np.eye(len(value.levels)), value.levels) if is_full else coding_of(scope, variable, value)
    )
    return by_level[value.codes]


def _product(term: Term, parts: Sequence[Basis]) -> tuple[Floats, list[str], list[str]]:
    """Its columns, the first variable's changing fastest, with R's name and brms's for each."""
    block, texts, names = np.ones((len(parts[0].values), 1)), [""], [""]
    for variable, part in zip(term, parts, strict=True):
        stem, width = word(variable), len(part.suffixes) * len(texts)
        block = (part.values[:, :, None] * block[:, None, :]).reshape(len(block), width)
        texts = [f"{text}:{stem}{suffix}" for suffix in part.suffixes for text in texts]
        # brms would leave nothing of a level such as "?".
        ends = [brms_name(stem) + (brms_name(suffix) or suffix) for suffix in part.suffixes]
        names = [f"{name}:{end}" for end in ends for name in names]
    return block, [text[1:] for text in texts], [name[1:] for name in names]


def design(scope: Scope, terms: Terms, ones: Collection[Node] = ()) -> Design:
    """The variables in `ones` count as columns of 1, which the caller multiplies by their values."""
    values = {variable: _value(scope, variable, ones) for variable in terms.variables}
    ordered = in_order(terms.terms, terms.variables)
    fully_coded = dict(zip(ordered, _fully_coded(terms, ordered, values), strict=True))
    widths = {term: prod(_width(values[v], v in full) for v in term) for term, full in fully_coded.items()}
    _require_sizes(scope, widths)
    names = ["Intercept"] if terms.intercept else []
    texts, blocks = list(names), [np.ones((len(scope), len(names)))]
    origins: list[Term] = [() for _ in names]
    for term, full in fully_coded.items():
        parts = [_coded(scope, variable, values[variable], variable in full) for variable in term]
        block, own_texts, own_names = _product(term, parts)
        blocks.append(block)
        texts += own_texts
        names += own_names
        origins += [term] * len(own_texts)
    return Design(distinct(texts, names), np.hstack(blocks), origins)


def first_redundant(matrix: Floats) -> int | None:
    """The first column that is a combination of those before it."""
    norms = np.linalg.norm(matrix, axis=0)
    heights = np.zeros(matrix.shape[1])
    diagonal = abs(np.diag(np.linalg.qr(matrix / np.where(norms > 0, norms, 1), mode="r")))
    heights[: len(diagonal)] = diagonal
    return int(np.argmax(heights < 1e-9)) if (heights < 1e-9).any() else None
