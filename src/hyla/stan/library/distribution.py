"""What all univariate distributions share. Each then states its arguments, terms and generator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import ClassVar, NoReturn, TypeAlias

from hyla.compiler.expression import (
    FALSE,
    REAL,
    TRUE,
    Expr,
    Operand,
    Var,
    equal,
    expr,
    is_finite,
    real,
    select,
)
from hyla.compiler.statements import reads, writes
from hyla.stan.context import Context
from hyla.stan.library.scalars import INFINITY, exp
from hyla.stan.library.variates import Variates
from hyla.stan.registry import OVERLOADS, Overload
from hyla.stan.signatures import rule_for
from hyla.stan.syntax import tree
from hyla.stan.types import Type
from hyla.stan.values import Value, each_index

Terms: TypeAlias = list[Operand]
# Tails are the log probabilities of at most the variate, and of more than it.
Tails: TypeAlias = tuple[Expr, Expr]
# A relation is a condition, the number of the argument to blame, and what that argument must be.
Relation: TypeAlias = tuple[Expr, int, str]

# Above this shape or count, the terms of a density lose more than about 1e-10 to cancellation.
_LARGE = 10_000


@dataclass(frozen=True)
class Domain:
    need: str
    lower: float = -INFINITY
    upper: float = INFINITY
    is_open: bool = False  # An open domain excludes its lower end.
    may_be_infinite: bool = False
    is_integer: bool = False

    def holds(self, x: Expr, is_careful: bool) -> Expr:
        lower, upper = (
            int(end) if self.is_integer and abs(end) < INFINITY else end for end in (self.lower, self.upper)
        )
        condition = TRUE if lower == -INFINITY else x > lower if self.is_open else x >= lower
        condition &= TRUE if upper == INFINITY else x <= upper
        if is_careful:
            condition &= equal(x, x) if self.may_be_infinite else is_finite(x)
        return condition


NUMERIC = Domain("a number", may_be_infinite=True)
FINITE = Domain("finite")
POSITIVE = Domain("positive and finite", 0, is_open=True)
NON_NEGATIVE = Domain("zero or more", 0, may_be_infinite=True)
PROBABILITY = Domain("between 0 and 1", 0, 1)
COUNT = Domain("zero or more", 0, is_integer=True)
INTEGER = Domain("an integer", is_integer=True)
BINARY = Domain("0 or 1", 0, 1, is_integer=True)


def require_each(call: Context, value: Value, domain: Domain) -> None:
    with each_index(call.code, value) as index:
        element = value.element(*index)
        need = f"{call.distribution} needs it to be {domain.need}"
        call.require(domain.holds(element.scalar, call.is_careful), element, need)


def _undefined(*arguments: object) -> NoReturn:
    raise NotImplementedError


class Univariate:
    """A subclass names the variate and the parameters, with their domains, as keywords of its class line.

    `terms` gives the log density as a list, split so that `~` can drop those that hold no parameter.
    If they cancel where an argument in `shapes` is large, `at_large_shapes` gives the whole density there.
    Stan gets the `_rng` function if the subclass defines `draw`, and the three CDFs if it defines `tails`.
    """

    name: ClassVar[str]
    arguments: ClassVar[dict[str, Domain]]
    is_periodic: ClassVar[bool] = False  # A periodic density repeats beyond its support.
    shapes: ClassVar[tuple[str, ...]] = ()
    terms: Callable[..., Terms]
    at_large_shapes: Callable[..., Expr]
    draw: Callable[..., Expr] = _undefined
    tails: Callable[..., Tails] = _undefined

    def __init__(self, call: Context) -> None:
        self.call = call
        self.code = call.code

    @property
    def random(self) -> Variates:
        return Variates(self.call)

    def relations(self, *parameters: Expr) -> list[Relation]:
        """What the parameters must satisfy together."""
        return []

    def check_variate(self, variate: Value, *parameters: Expr) -> None:
        """Check the variate, where its domain depends on the parameters."""

    def support(self, *parameters: Expr) -> tuple[Expr, Expr]:
        variate = next(iter(self.arguments.values()))
        return real(variate.lower), real(variate.upper)

    def __init_subclass__(cls, name: str = "", **arguments: Domain) -> None:
        if not name:
            return
        cls.name, cls.arguments = name, arguments
        variate, *parameters = ("ints" if domain.is_integer else "reals" for domain in arguments.values())
        signature = f"real({', '.join([variate, *parameters])})"
        cls._register("lpmf" if variate == "ints" else "lpdf", signature, _log_density)
        for suffix in ("cdf", "lcdf", "lccdf") if cls.tails is not _undefined else ():
            cls._register(suffix, signature, partial(_tail, suffix))
        if cls.draw is not _undefined:
            cls._register("rng", f"{variate[:-1]}({', '.join(parameters)})", _draws)

    @classmethod
    def _register(cls, suffix: str, signature: str, lower: Callable[..., object]) -> None:
        fits = rule_for(signature)

        def rule(types: Sequence[Type]) -> tuple[int, Type] | None:
            fit = fits(types)
            is_array = suffix == "rng" and any(each.rank for each in types)
            return (fit[0], fit[1].array()) if fit and is_array else fit

        overload = UnivariateOverload(signature, rule, lambda call, *values: lower(cls(call), values), cls)
        OVERLOADS[f"{cls.name}_{suffix}"].append(overload)

    def invoke_tails(self, name: str, *numbers: Operand) -> Tails:
        """Tails from a function of the library that is written in Stan."""
        left, right = self.call.invoke(name, *map(real, numbers)).parts
        return left.scalar, right.scalar

    def invoke(self, name: str, *numbers: Operand) -> Expr:
        return self.call.invoke(name, *map(real, numbers)).scalar

    def guarded_tails(self, y: Expr, *parameters: Expr) -> Tails:
        """The tails at any variate. `tails` itself is used only where there is mass on both sides."""
        y, parameters = real(y), tuple(map(real, parameters))
        lower, upper = self.support(*parameters)
        is_below = y < lower if next(iter(self.arguments.values())).is_integer else y <= lower
        is_inside = ~is_below & ~(y >= upper)
        outside = select(is_below, -INFINITY, 0.0), select(is_below, 0.0, -INFINITY)
        with self.code.captured() as statements:
            inside = self.tails(y, *parameters)
        if not statements:
            return select(is_inside, inside[0], outside[0]), select(is_inside, inside[1], outside[1])
        left, right = map(self.code.variable, outside)
        with self.code.when(is_inside):
            self.code.emit(*statements)
            self.code.set(left, inside[0])
            self.code.set(right, inside[1])
        return left, right

    def checked(self, values: Sequence[Value], index: Sequence[Expr]) -> list[Expr]:
        """The arguments at an index. Without a value for the variate, they are the parameters alone."""
        elements = [value.broadcast_element(*index) for value in values]
        names, has_variate = list(self.arguments)[-len(values) :], len(values) == len(self.arguments)
        for name, element in zip(names, elements, strict=False):
            domain = self.arguments[name]
            role = "its variate" if has_variate and name == names[0] else f"its argument {name}"
            need = f"{self.name} needs {role} to be {domain.need}"
            self.call.require(domain.holds(element.scalar, self.call.is_careful), element, need)
        numbers = [element.scalar for element in elements]
        first = 1 if has_variate else 0
        for condition, position, need in self.relations(*numbers[first:]):
            self.call.require(condition, elements[first + position], f"{self.name} needs {need}")
        return numbers


@dataclass(frozen=True)
class UnivariateOverload(Overload):
    distribution: type[Univariate]


def distribution_of(call: tree.Call) -> type[Univariate] | None:
    """The univariate distribution of the library to which the called function belongs, if there is one."""
    return call.callee.distribution if isinstance(call.callee, UnivariateOverload) else None


def _dependence(distribution: Univariate) -> list[set[int]]:
    """For each term, the positions of the arguments that it holds."""
    unknowns = [Var(REAL) for _ in distribution.arguments]
    with distribution.code.captured() as statements:
        terms = [expr(term) for term in distribution.terms(*unknowns)]
    # What statements compute is taken to hold all that they read.
    read, written = reads(statements), writes(statements)
    held = [term.reads | read if term.reads & written else term.reads for term in terms]
    return [{number for number, each in enumerate(unknowns) if each in storages} for storages in held]


def _log_density(distribution: Univariate, values: Sequence[Value]) -> Expr:
    call, code, dependence = distribution.call, distribution.code, _dependence(distribution)
    named = zip(distribution.arguments, values, strict=True)
    shapes = [value for name, value in named if name in distribution.shapes]

    def is_large(*index: Expr) -> Expr:
        return reduce(or_, (each.broadcast(*index) > _LARGE for each in shapes), FALSE)

    def checked(*index: Expr) -> list[Expr]:
        numbers = distribution.checked(values, index)
        distribution.check_variate(values[0].broadcast_element(*index), *numbers[1:])
        return list(map(real, numbers))

    def kept_and_dropped(numbers: Sequence[Expr]) -> tuple[Expr, Expr]:
        kept = dropped = real(0)
        for term, held in zip(distribution.terms(*numbers), dependence, strict=True):
            if call.keeps(*(values[n] for n in held)):
                kept += real(term)
            else:
                dropped += real(term)
        return kept, dropped

    def by_terms(*index: Expr) -> Expr:
        return kept_and_dropped(checked(*index))[0]

    def whole(*index: Expr) -> Expr:
        numbers = checked(*index)
        value, (kept, dropped) = distribution.at_large_shapes(*numbers), kept_and_dropped(numbers)
        # At an end of the support it may be NaN, and the terms know the limit.
        return select(is_finite(value), value - dropped, kept)

    def by_size(*index: Expr) -> Expr:
        return code.either(is_large(*index), partial(whole, *index), partial(by_terms, *index))

    # A branch in a loop would keep the sampler's rows out of vector lanes. So there the choice is made once
    # for all rows, and only for an estimated shape: one that is data cannot wander to where it would matter.
    is_single = not any(each.shape for each in values)
    if not call.keeps(*shapes):
        return summed(call, values, by_terms)
    if call.is_careful or (is_single and not code.is_repeated):
        return summed(call, values, by_size)
    if code.is_repeated or any(each.shape for each in shapes) or not any(each.is_autodiff for each in shapes):
        return summed(call, values, by_terms)
    over_rows = partial(summed, call, values)
    return code.either(is_large(), partial(over_rows, whole), partial(over_rows, by_terms))


def summed(call: Context, values: Sequence[Value], term: Callable[..., Expr]) -> Expr:
    shape = call.same_shape(*values)
    return call.code.looped_total(shape[:1], term) if shape else term()


def _tail(suffix: str, distribution: Univariate, values: Sequence[Value]) -> Expr:
    def log_tail(*index: Expr) -> Expr:
        parameters = distribution.checked(values[1:], index)
        variate = values[0].broadcast_element(*index)
        need = f"{distribution.name} needs its variate to be {NUMERIC.need}"
        distribution.call.require(NUMERIC.holds(variate.scalar, is_careful=True), variate, need)
        left, right = distribution.guarded_tails(variate.scalar, *parameters)
        return right if suffix == "lccdf" else left

    total = summed(distribution.call, values, log_tail)
    # Where the probability underflows, the slope of its log may be infinite.
    return select(total < -800, 0.0, exp(total)) if suffix == "cdf" else total


def _draws(distribution: Univariate, values: Sequence[Value]) -> Value:
    call = distribution.call
    result = call.new(call.same_shape(*values) if values else ())
    with call.code.loops(result.shape) as index:
        call.code.set(result.at(*index), distribution.draw(*distribution.checked(values, index)))
    return result
