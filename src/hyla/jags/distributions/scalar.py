"""A distribution of one number: its support, its tails, and draws between limits."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hyla.compiler.expression import TRUE, Expr, Operand, apply, larger, real, select, smaller
from hyla.core.arrays import Ints
from hyla.jags.distributions.base import Distribution, Parameter, lies_between
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ONE, ZERO
from hyla.jags.graph.tracing import drawn, pointwise, traced
from hyla.stan.context import Context
from hyla.stan.library.distribution import Tails, Univariate
from hyla.stan.library.scalars import LOG_2, exp, floor, log, log_mass_between, log_mix
from hyla.stan.library.variates import Variates

# A draw between limits is tried by rejection this often, before its quantile is sought.
_TRIES = 16
# Bisection is on asinh(x / _UNIT), so it finds numbers of any size up to 1e154, each to 13 digits.
_UNIT, _WIDEST, _HALVINGS = 1e-150, 700.0, 56


class Scalar(Distribution):
    has_tails = False

    @abstractmethod
    def support(self, graph: Graph, *arguments: Ints) -> tuple[Ints, Ints]: ...

    def allows(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        return lies_between(graph, y, *self.support(graph, *arguments))


@dataclass(eq=False)
class FromLibrary(Scalar):
    """A distribution of Stan's library.

    Attributes:
        convert: From JAGS's parameters to those of the library.
        is_zero: From JAGS's parameters to whether all the mass is at zero, where the library has no density.
    """

    name: str
    parameters: tuple[Parameter, ...]
    library: type[Univariate]
    convert: Callable[..., Sequence[Operand]] | None = None
    has_location: bool = False
    is_zero: Callable[..., Expr] | None = None

    def __post_init__(self) -> None:
        self.is_discrete = next(iter(self.library.arguments.values())).is_integer
        self.has_tails = self.library.tails is not Univariate.tails

    def _converted(self, parameters: Sequence[Expr]) -> list[Expr]:
        return list(map(real, self.convert(*parameters) if self.convert else parameters))

    def _log_kernel(self, call: Context, y: Expr, *parameters: Expr) -> Expr:
        first, *others = map(real, self.library(call).terms(y, *self._converted(parameters)))
        if self.is_zero is None:
            return sum(others, first)
        return select(self.is_zero(*parameters), select(y > 0, -math.inf, 0.0), sum(others, first))

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        return traced(graph, self._log_kernel, y, *arguments)[0]

    def _support(self, call: Context, *parameters: Expr) -> tuple[Expr, Expr]:
        return self.library(call).support(*self._converted(parameters))

    def support(self, graph: Graph, *arguments: Ints) -> tuple[Ints, Ints]:
        lower, upper = traced(graph, self._support, *arguments)
        return lower, upper

    def _tails(self, call: Context, y: Expr, *parameters: Expr) -> Tails:
        return self.library(call).guarded_tails(
            floor(y) if self.is_discrete else y, *self._converted(parameters)
        )

    def tails(self, graph: Graph, y: Ints, *arguments: Ints) -> list[Ints]:
        """The log probabilities of at most y, and of more."""
        if (graph.value[y] == math.inf).all() or (graph.value[y] == -math.inf).all():
            logs = [0, -math.inf] if graph.value[y.flat[0]] > 0 else [-math.inf, 0]
            return list(graph.constant(logs)[:, None])
        return traced(graph, self._tails, y, *arguments)

    def log_mass(self, graph: Graph, lower: Ints, upper: Ints, *arguments: Ints) -> Ints:
        """The log probability of the closed range between two limits."""
        if self.is_discrete:
            lower = graph.apply("subtract", graph.apply("ceil", lower), ONE)
        below, above = self.tails(graph, lower, *arguments), self.tails(graph, upper, *arguments)
        if (below[1] == ZERO).all() or (above[0] == ZERO).all():
            return graph.apply("add", below[1], above[0])
        return pointwise(graph, lambda *t: log_mass_between(t[:2], t[2:], t[0] > -LOG_2), *below, *above)

    def _draw(self, call: Context, is_valid: Expr, *parameters: Expr) -> Expr:
        def from_library() -> Expr:
            pairs = zip(self._converted(parameters), list(self.library.arguments.values())[1:], strict=True)
            numbers = [apply("to_int", x) if domain.is_integer else x for x, domain in pairs]
            return real(self.library(call).draw(*numbers))

        is_spread = TRUE if self.is_zero is None else ~self.is_zero(*parameters)
        return call.code.either(
            (is_valid > 0) & is_spread, from_library, lambda: select(is_valid > 0, 0.0, math.nan)
        )

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        is_valid = self.are_valid(graph, *arguments)
        return drawn(graph, self._draw, (rows,), is_valid, *arguments, is_whole=self.is_discrete)

    def _inverted(self, call: Context, log_tail: Expr, is_right: Expr, *parameters: Expr) -> Expr:
        """The least number whose left tail reaches `log_tail`, or whose right tail falls to it."""
        code = call.code
        low, high = code.variable(-_WIDEST), code.variable(_WIDEST)
        with code.loop(_HALVINGS):
            middle = code.freeze((low + high) / 2)
            left, right = self._tails(call, code.freeze(_UNIT * apply("sinh", middle)), *parameters)
            is_past = code.freeze(select(is_right, right <= log_tail, left >= log_tail))
            code.set(low, select(is_past, low, middle))
            code.set(high, select(is_past, middle, high))
        found = _UNIT * apply("sinh", high)
        return floor(found) if self.is_discrete else found

    def _quantile(self, call: Context, p: Expr, *parameters: Expr) -> Expr:
        return self._inverted(call, log(smaller(p, 1 - p)), p > 0.5, *parameters)

    def quantile(self, graph: Graph, p: Ints, *arguments: Ints) -> Ints:
        [x] = traced(graph, self._quantile, *(graph.apply("detach", each) for each in (p, *arguments)))
        if self.is_discrete:
            return graph.apply("floor", x)
        # A step of Newton's method leaves the value as it is, and gives it its derivatives.
        left, log_density = self.tails(graph, x, *arguments)[0], self.log_kernel(graph, x, *arguments)
        return pointwise(
            graph, lambda x, p, F, f: x - (exp(F) - p) / apply("detach", exp(f)), x, p, left, log_density
        )

    def _draw_between(
        self, call: Context, lower: Expr, upper: Expr, is_valid: Expr, *parameters: Expr
    ) -> Expr:
        code = call.code
        x, tries = code.variable(math.nan), code.variable(0)
        is_outside = ~((x >= lower) & (x <= upper)) & (is_valid > 0)
        with code.repeat_while(is_outside & (tries < _TRIES)):
            code.set(x, self._draw(call, is_valid, *parameters))
            code.add(tries, 1)
        with code.when(is_outside):
            below = self._tails(call, apply("ceil", lower) - 1 if self.is_discrete else lower, *parameters)
            above, is_right = self._tails(call, upper, *parameters), below[0] > -LOG_2
            ends = (select(is_right, each[1], each[0]) for each in (below, above))
            log_tail = code.freeze(log_mix(Variates(call).uniform(), *ends))
            code.set(x, smaller(larger(self._inverted(call, log_tail, is_right, *parameters), lower), upper))
        return x

    def draw_between(self, graph: Graph, rows: int, lower: Ints, upper: Ints, *arguments: Ints) -> Ints:
        own = lower, upper, self.are_valid(graph, *arguments), *arguments
        return drawn(graph, self._draw_between, (rows,), *own, is_whole=self.is_discrete)
