"""The values of a formula's expressions on the rows of a table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formats.cells import is_number
from hyla.formula.data import polynomials, splines
from hyla.formula.data.columns import Basis, Column, Factor, Rows, as_factor, is_missing, label, levels_meant
from hyla.formula.data.frame import Frame
from hyla.formula.data.functions import COMPARISONS, CONSTANTS, FUNCTIONS, r_log, r_round
from hyla.formula.parsing.syntax import (
    Call,
    Name,
    Node,
    Number,
    Text,
    flag,
    listed,
    operands,
    stated,
    walk,
    word,
)

Value: TypeAlias = Column | Basis

FACTOR_CALLS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "as.character")
_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1),
    "var": lambda x: np.var(x, ddof=1),
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
}
_MOST_DEGREE = 20  # A higher degree is probably a mistake, and its columns would lose digits.
_MOST_SPLINES = 300


def constant(node: Node) -> float:
    """A number that needs no table, such as `log(10)`."""
    for each in walk(node):
        if isinstance(each, Text) or (isinstance(each, Name) and each.text not in CONSTANTS):
            raise InputError(f"{each} is not a number.", "Write its value here.")
    return float(Scope(Frame({}, range(1))).numbers(node, finite=False)[0])


def _whole_number(node: Node) -> int:
    if not abs(value := constant(node)) < 2**31:
        raise InputError(f"{node} is too large here, or is not a number.", "Give a smaller whole number.")
    return int(value)


class Scope:
    """Expressions see every row, as in R, and their values are then cut to `rows`.

    What they learn from the table (a mean, a factor's levels) is kept in `learned`, so that new rows are
    treated as the first were.
    """

    def __init__(self, frame: Frame, rows: Rows | None = None, learned: dict[str, Any] | None = None) -> None:
        self.frame, self.learned = frame, {} if learned is None else learned
        self.rows = np.arange(len(frame)) if rows is None else rows
        self.is_new_fit = not self.learned
        self._values: dict[Node, Value] = {}
        self._categories: dict[Node, Factor] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def within(self, is_kept: NDArray[np.bool_]) -> "Scope":
        """Some of the rows. If that is all of them, it is this same scope."""
        return self if is_kept.all() else Scope(self.frame, self.rows[is_kept], self.learned)

    def has_all(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """Whether each row has a value in all these columns."""
        gaps = [
            is_missing(self.frame.columns[name])[self.rows] for name in names if name in self.frame.columns
        ]
        return ~np.any([np.zeros(len(self), bool), *gaps], axis=0)

    def learn(self, key: str, compute: Callable[[], Any]) -> Any:
        """`compute` returns what JSON can hold."""
        if key not in self.learned:
            self.learned[key] = compute()
        return self.learned[key]

    def require(self, holds: NDArray[np.bool_] | np.bool_, cause: Callable[[int], str], remedy: str) -> None:
        """`cause` describes the first row that fails."""
        if not np.all(holds):
            row = int(np.argmin(holds))
            raise self.frame.error(int(self.rows[row]), cause(row), remedy)

    def value(self, node: Node, finite: bool = True) -> Value:
        with np.errstate(all="ignore"):
            value = self._on_all_rows(node)[self.rows]
        numbers = value.values.sum(1) if isinstance(value, Basis) else value
        if isinstance(numbers, Factor):
            self.require(numbers.codes >= 0, lambda row: f"{node} has no value.", "Give it all its levels.")
        else:
            self.require(
                np.isfinite(numbers) if finite else ~np.isnan(numbers),
                lambda row: f"{node} is {'not a number' if np.isnan(numbers[row]) else 'infinite'}.",
                "Correct the value, or use a transformation that suits every row.",
            )
        return value

    def column(self, node: Node) -> Column:
        if isinstance(value := self.value(node), Basis):
            cause = f"{node} has several columns, where one is needed."
            raise InputError(cause, "Use it as a term by itself.")
        return value

    def categories(self, node: Node) -> Factor:
        """The column as a factor. Numbers must be sorted and named for that, so it is kept."""
        if node not in self._categories:
            self._categories[node] = as_factor(self.column(node))
        return self._categories[node]

    def numbers(self, node: Node, finite: bool = True) -> Floats:
        self.value(node, finite)
        return self._numbers(node)[self.rows]

    def unchecked(self, node: Node) -> Floats:
        """Numbers of which some may be missing."""
        with np.errstate(all="ignore"):
            return self._numbers(node)[self.rows]

    def levelled(self, key: str, factor: Factor, is_open: bool = False) -> Factor:
        """The factor with the levels in use at the fit. An open factor puts new levels after those."""
        known = self.learn(f"levels of {key}", lambda: {"levels": factor.used, "ordered": factor.ordered})
        levels = list(dict.fromkeys([*known["levels"], *(factor.used if is_open else ())]))
        recoded = replace(factor.with_levels(levels), ordered=known["ordered"])
        self.require(
            recoded.codes >= 0,
            lambda row: f"The fit knows no level '{factor.levels[factor.codes[row]]}' of {key}.",
            f"Its levels are: {listed(levels)}.",
        )
        return recoded

    def _on_all_rows(self, node: Node) -> Value:
        if node not in self._values:
            self._values[node] = self._evaluate(node)
        return self._values[node]

    def _column(self, node: Node) -> Column:
        value = self._on_all_rows(node)
        return self.column(node) if isinstance(value, Basis) else value

    def _numbers(self, node: Node) -> Floats:
        value = self._column(node)
        if not isinstance(value, Factor):
            return value
        if value.is_truth:
            return np.where(value.codes < 0, np.nan, value.codes)
        cause = f"{node} holds categories ({listed(value.used, 3)}), where numbers are needed."
        raise InputError(cause, "Use a column of numbers.", self.frame.file)

    def _evaluate(self, node: Node) -> Value:
        count = len(self.frame)
        match node:
            case Name(name) if name in self.frame.columns:
                return self.frame.columns[name]
            case Name(name):
                return np.full(count, CONSTANTS[name])
            case Number(value):
                return np.full(count, value)
            case Text(text):
                return Factor(np.zeros(count, np.intp), (text,))
            case Call("(" | "I" | "+", (inner,), ()):
                return self._on_all_rows(inner)
            case Call("-", (inner,), ()):
                return -self._numbers(inner)
            case Call("!", (inner,), ()):
                return Factor.of_truths(np.abs(np.sign(self._numbers(inner))) - 1)
            case Call("+", terms, ()):
                return reduce(np.add, map(self._numbers, terms))
        return self._call(node)

    def _call(self, call: Call) -> Value:
        special: Mapping[str, Callable[[Call], Value]] = {
            **dict.fromkeys(COMPARISONS, self._comparison),
            **dict.fromkeys(_SUMMARIES, self._summary),
            **dict.fromkeys(FACTOR_CALLS, self._factor),
            **dict.fromkeys(["as.numeric", "as.integer"], self._as_numeric),
            "%in%": self._membership,
            "ifelse": self._ifelse,
            "log": self._log,
            "round": self._round,
            "scale": self._scale,
            "poly": self._poly,
            **dict.fromkeys(["bs", "ns"], self._splines),
        }
        if call.function in special:
            return special[call.function](call)
        if function := FUNCTIONS.get(call.function):
            parameters = "xy"[: function.arity]
            bound = call.bind(*parameters, required=function.arity)
            return function.compute(*(self._numbers(bound[name]) for name in parameters))
        remedy = suggest(call.function, [*special, *FUNCTIONS], "Compute that column in the table.")
        raise InputError(f"Hyla's formulas have no {call.function}().", remedy)

    def _log(self, call: Call) -> Floats:
        bound = call.bind("x", "base")
        x, base = self._numbers(bound["x"]), constant(bound.get("base", Number(np.e)))
        return r_log(x, base) if self.frame.has_r_arithmetic else np.log(x) / np.log(base)

    def _round(self, call: Call) -> Floats:
        bound = call.bind("x", "digits")
        x, digits = self._numbers(bound["x"]), _whole_number(bound.get("digits", Number(0)))
        return r_round(x, digits) if self.frame.has_r_arithmetic else np.round(x, digits)

    def _as_numeric(self, call: Call) -> Floats:
        inner = call.bind("x")["x"]
        value = self._column(inner)
        if isinstance(value, Factor) and not value.is_truth:
            levels = self.learn(f"codes of {inner}", lambda: value.levels)
            codes = value.with_levels(levels).codes
            return np.where(codes < 0, np.nan, codes + 1)
        return np.trunc(self._numbers(inner)) if call.function == "as.integer" else self._numbers(inner)

    def _require_level(self, node: Node, factor: Factor, level: Node) -> None:
        """A misspelt level would otherwise make a comparison false in every row."""
        known = self.learn(f"values of {node}", lambda: factor.levels)
        if isinstance(level, Text) and not isinstance(node, Text) and level.value not in known:
            remedy = suggest(level.value, known, f"Its values are: {listed(known)}.")
            raise InputError(f"{node} is never {level}.", remedy)

    def _as_levels(self, call: Call, written: Sequence[str], factor: Factor) -> list[str]:
        """In a formula, the number 7 means the level 007. A run stored without this took it as written."""
        meant = levels_meant(written, factor.levels) if self.is_new_fit else written
        return list(self.learn(f"levels meant in {call}", lambda: meant))

    def _comparison(self, call: Call) -> Factor:
        sides = call.arguments
        values = [self._column(side) for side in sides]
        absent = is_missing(values[0]) | is_missing(values[1])
        if call.function in ("==", "!=") and any(isinstance(v, Factor) and not v.is_truth for v in values):
            first, second = map(as_factor, values)
            if isinstance(sides[1], Number):
                second = replace(second, levels=tuple(self._as_levels(call, second.levels, first)))
            elif isinstance(sides[0], Number):
                first = replace(first, levels=tuple(self._as_levels(call, first.levels, second)))
            self._require_level(sides[0], first, sides[1])
            self._require_level(sides[1], second, sides[0])
            compared: list[Any] = [first.codes, second.with_levels(first.levels).codes]
        else:
            compared = [self._numbers(side) for side in sides]
        return Factor.of_truths(np.where(absent, np.nan, COMPARISONS[call.function](*compared)))

    def _membership(self, call: Call) -> Factor:
        inner, choices = call.arguments
        tests = [Call("==", (inner, choice)) for choice in _listed_values(choices)]
        return Factor.of_truths(sum((self._numbers(test) for test in tests), np.zeros(len(self.frame))))

    def _ifelse(self, call: Call) -> Column:
        bound = call.bind("test", "yes", "no", required=3)
        test, choices = self._numbers(bound["test"]), [bound["yes"], bound["no"]]
        if not any(isinstance(value, Factor) and not value.is_truth for value in map(self._column, choices)):
            return np.where(np.isnan(test), np.nan, np.where(test != 0, *map(self._numbers, choices)))
        yes, no = (as_factor(self._column(choice)).labels() for choice in choices)
        chosen = zip(test.tolist(), yes, no, strict=True)
        return Factor.of_labels([None if np.isnan(truth) else a if truth else b for truth, a, b in chosen])

    def _present(self, node: Node) -> Floats:
        values = self._numbers(node)
        return values[np.isfinite(values)]

    def _summary(self, call: Call) -> Floats:
        if call.arguments[1:]:
            raise InputError(f"{call.function}() takes one column.", "To compare two, use pmax() or pmin().")
        inner = call.bind("x", "na.rm")["x"]
        summary = self.learn(str(call), lambda: float(_SUMMARIES[call.function](self._present(inner))))
        return np.full(len(self.frame), summary)

    def _scale(self, call: Call) -> Floats:
        bound = call.bind("x", "center", "scale")

        def setting(name: str, estimate: float, neutral: float) -> float:
            given = bound.get(name)
            if given is None or isinstance(given, Name):
                return estimate if flag(given, True) else neutral
            if np.ptp(values := self._numbers(given)) != 0:
                raise InputError(f"In {call}, {name} is not one number.", "Give one, such as 2 * sd(x).")
            return float(values[0])

        def moments() -> list[float]:
            x = self._present(bound["x"])
            centre = setting("center", float(x.mean()), 0)
            spread = setting("scale", float(np.sqrt(((x - centre) ** 2).sum() / max(len(x) - 1, 1))), 1)
            if not spread > 1e-14 * abs(centre):
                raise InputError(f"{bound['x']} does not vary, so it cannot be scaled.", "Leave it out.")
            return [centre, spread]

        centre, spread = self.learn(str(call), moments)
        return (self._numbers(bound["x"]) - centre) / spread

    def _poly(self, call: Call) -> Basis:
        bound = call.bind("x", "degree", "raw")
        degree, x = constant(bound.get("degree", Number(1))), self._numbers(bound["x"])
        if degree not in range(1, _MOST_DEGREE + 1):
            cause = f"{call} has the degree {degree:g}."
            raise InputError(cause, f"Give a whole number up to {_MOST_DEGREE}.")
        powers = np.arange(1, int(degree) + 1)
        suffixes = tuple(map(str, powers)) if degree > 1 else ("",)
        if flag(bound.get("raw"), False):
            return Basis(x[:, None] ** powers, suffixes)

        def recurrence() -> list[list[float]]:
            if len(np.unique(present := self._present(bound["x"]))) <= degree:
                raise InputError(f"{call} needs more than {degree:g} distinct values.", "Lower the degree.")
            return polynomials.recurrence(present, int(degree))

        return Basis(polynomials.evaluate(x, self.learn(str(call), recurrence)), suffixes)

    def _knots(self, call: Call, given: Mapping[str, Node], fewest: int) -> list[float]:
        """The boundaries and the knots between them. With no knot between, the basis has `fewest` columns."""
        x = self._present(given["x"])
        ends, inner = (
            [constant(each) for each in _listed_values(given[name])] if name in given else []
            for name in ("Boundary.knots", "knots")
        )
        low, high = ends if len(ends) == 2 else (float(x.min()), float(x.max()))
        size = constant(given["df"]) if "df" in given else fewest + len(inner)
        if (
            size not in range(fewest, _MOST_SPLINES + 1)
            or len(ends) not in (0, 2)
            or (inner and size != fewest + len(inner))
        ):
            remedy = (
                f"Give either df, from {fewest} to {_MOST_SPLINES}, or knots; and two Boundary.knots or none."
            )
            raise InputError(f"{call} has no such basis.", remedy)
        knots = (
            [low, *sorted(inner), high] if inner else splines.at_quantiles(x, int(size) - fewest, low, high)
        )
        if not (np.diff(knots) > 0).all():
            raise InputError(
                f"The knots of {call} are not distinct and within its boundaries.",
                "Give a smaller df, or other knots.",
            )
        return knots

    def _splines(self, call: Call) -> Basis:
        """As in R, bs() is a polynomial beyond its boundaries, and ns() is a straight line."""
        degree_name = ["degree"] if call.function == "bs" else []
        given = stated(call.bind("x", "df", "knots", *degree_name, "intercept", "Boundary.knots"))
        degree = constant(given.get("degree", Number(3))) if degree_name else 1
        if degree not in range(1, _MOST_DEGREE + 1):
            raise InputError(
                f"{call} has the degree {degree:g}.", f"Give a whole number up to {_MOST_DEGREE}."
            )
        x, has_intercept = self._numbers(given["x"]), flag(given.get("intercept"), False)
        knots = self.learn(str(call), lambda: self._knots(call, given, int(degree) + has_intercept))
        if degree_name:
            values = splines.polynomial_basis(x, knots, int(degree), has_intercept)
        else:
            values = splines.natural_basis(x, knots, has_intercept)
        return Basis(values, tuple(map(str, range(1, values.shape[1] + 1))) if values.shape[1] > 1 else ("",))

    def _factor(self, call: Call) -> Factor:
        if call.function == "relevel":
            bound = call.bind("x", "ref", required=2)
        else:
            bound = call.bind("x", "levels", "labels", "ordered")
        column = self._column(bound["x"])
        factor = as_factor(column)
        is_ordered = flag(bound.get("ordered"), call.function.endswith("ordered") or factor.ordered)
        if "ref" in bound:
            reference = self.learn(f"reference of {call}", lambda: _reference(bound["ref"], factor))
            self._require_level(bound["x"], factor, Text(reference))
            factor = factor.with_levels([reference, *factor.levels])
        elif "levels" in bound:
            factor = factor.with_levels(self._as_levels(call, _level_names(bound["levels"]), factor))
        elif call.function == "as.character":
            factor = Factor.of_labels(factor.labels())
        elif (
            is_ordered
            and isinstance(column, Factor)
            and not (column.ordered or all(map(is_number, column.levels)))
            and str(call) not in self.learned
        ):
            remedy = f'Give the order: ordered({bound["x"]}, levels = c("low", "high")), or use --ordered.'
            raise InputError(f"{call} would put words in the order of the alphabet.", remedy)
        if "labels" in bound:
            before = self.learn(f"labelled levels of {call}", lambda: factor.levels)
            after = _level_names(bound["labels"])
            if len(set(after)) != len(before):
                raise InputError(f"{call} needs {len(before)} different labels.", "Give one for each level.")
            factor = Factor(factor.with_levels(before).codes, tuple(after))
        return replace(factor, ordered=self.learn(str(call), lambda: is_ordered))


def _reference(given: Node, factor: Factor) -> str:
    """As in R, a number is a position."""
    if not isinstance(given, Number):
        return levels_meant([word(given)], factor.levels)[0]
    if given.value not in range(1, len(factor.levels) + 1):
        raise InputError(f"ref = {given} counts the levels, from 1.", f'To name one, write ref = "{given}".')
    return factor.levels[int(given.value) - 1]


def _listed_values(node: Node) -> list[Node]:
    if not (isinstance(node, Call) and node.function == ":"):
        return operands(node, "c")
    first, last = map(_whole_number, node.arguments)
    if abs(last - first) > 1000:
        raise InputError(f"{node} has too many values.", "List those in use.")
    return list(map(Number, np.linspace(first, last, abs(last - first) + 1).tolist()))


def _level_names(node: Node) -> list[str]:
    return [each.value if isinstance(each, Text) else label(constant(each)) for each in _listed_values(node)]
