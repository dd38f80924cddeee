"""Distributions over categories, and over their probabilities. As in JAGS, weights need not sum to 1."""

import numpy as np

from hyla.compiler.expression import Expr, select
from hyla.core.arrays import Ints
from hyla.jags.distributions.base import Constrained, Distribution, Parameter, stans_transform
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.distributions.univariate import BINOMIAL, NORMAL
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ONE, ZERO
from hyla.jags.graph.operations import PICK, Call, Shape
from hyla.jags.graph.reductions import along_rows, log_sums
from hyla.jags.graph.tracing import drawn, invoked, pointwise
from hyla.stan.context import Context
from hyla.stan.library.scalars import lgamma, log, weigh
from hyla.stan.library.variates import Variates
from hyla.stan.values import Value

_WEIGHTS = Parameter("pi", 0, rank=1)


def _category(call: Context, weights: Value) -> list[Expr]:
    code = call.code
    left = code.variable(Variates(call).uniform() * code.total(weights.shape, weights.at))
    category = code.variable(select(left > 0, 0.0, np.nan))
    with code.loop(weights.shape[0] - 1) as k:
        code.add(left, -weights.at(k))
        code.add(category, select(left > 0, 1.0, 0.0))
    return [category]


def draw_categories(graph: Graph, rows: int, weights: Ints) -> Ints:
    """A category for each row, counted from 0."""
    call = Call(_category, (weights.shape[1:],), is_random=True, is_whole=True)
    return graph.call(call, weights, graph.leaves(rows))[:, 0]


def _log_total(graph: Graph, weights: Ints) -> Ints:
    return graph.apply("log", along_rows(graph, "add", weights))


class Categorical(Scalar):
    name, parameters, is_discrete = "dcat", (_WEIGHTS,), True

    def support(self, graph: Graph, *arguments: Ints) -> tuple[Ints, Ints]:
        return graph.constant([1]), graph.constant([arguments[0].shape[1]])

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        weight = graph.apply(PICK, graph.listed(arguments[0]), graph.apply("subtract", y, ONE))
        return graph.apply(
            "add", graph.apply("log", weight), graph.apply("negate", _log_total(graph, *arguments))
        )

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        return graph.apply("add", draw_categories(graph, rows, *arguments), ONE)


class Multinomial(Distribution):
    name, parameters, is_discrete = "dmulti", (_WEIGHTS, Parameter("n", 0, is_whole=True)), True

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def allows(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        are_counts = along_rows(graph, "and", graph.apply("at_most", ZERO, y))
        return graph.apply("and", are_counts, graph.apply("equal", along_rows(graph, "add", y), arguments[1]))

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        weights, size = arguments
        cells = along_rows(
            graph, "add", pointwise(graph, lambda n, w: weigh(n, log(w)) - lgamma(n + 1), y, weights)
        )
        whole = pointwise(
            graph, lambda n, total: lgamma(n + 1) - weigh(n, total), size, _log_total(graph, weights)
        )
        return graph.apply("add", cells, whole)

    @staticmethod
    def chances_in_turn(graph: Graph, weights: Ints) -> Ints:
        """Each count but the last is binomial, with this chance, among those that earlier ones leave."""
        rests = [weights[:, -1]]
        for column in weights.T[-2::-1]:
            rests.append(graph.apply("add", column, rests[-1]))
        shares = np.array(rests[:0:-1], np.int64).reshape(-1, len(weights)).T
        return pointwise(graph, lambda w, rest: select(rest > 0, w / rest, 0.0), weights[:, :-1], shares)

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        counts, left = [], np.broadcast_to(arguments[1], rows)
        for chance in self.chances_in_turn(graph, arguments[0]).T:
            counts.append(BINOMIAL.draw(graph, rows, chance, left))
            left = graph.apply("subtract", left, counts[-1])
        return np.column_stack([*counts, left])


def _log_gamma_variate(call: Context, shape: Expr) -> Expr:
    return call.code.either(shape > 0, lambda: Variates(call).log_gamma(shape), lambda: log(shape))


def _log_sums_of_rows(graph: Graph, logs: Ints) -> Ints:
    return log_sums(graph, logs.ravel(), np.arange(len(logs)).repeat(logs.shape[1]), len(logs))


class Dirichlet(Constrained):
    """Where a weight is a constant zero, so is the probability."""

    name, parameters = "ddirch", (Parameter("alpha", 0, rank=1),)

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        return "needs a weight above zero" if (arguments[0] == ZERO).all(1).any() else None

    def variants(self, graph: Graph, *arguments: Ints) -> Ints:
        return np.unique(arguments[0] == ZERO, axis=0, return_inverse=True)[1].ravel()

    def coordinates(self, graph: Graph, *arguments: Ints) -> int:
        return int((arguments[0][0] != ZERO).sum()) - 1

    def constrain(self, graph: Graph, free: Ints, *arguments: Ints) -> tuple[Ints, Ints]:
        y, is_free = np.full((len(free), arguments[0].shape[1]), ZERO), arguments[0][0] != ZERO
        if not free.shape[1]:
            return np.where(is_free, ONE, y), y[:, 0]
        shares, log_jacobian = stans_transform(graph, "simplex", free, (free.shape[1] + 1,))
        y[:, is_free] = graph.deferred("within", shares, ZERO, ONE)
        return y, log_jacobian

    def unconstrain(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        shares = y[:, arguments[0][0] != ZERO]
        shares = graph.apply("divide", shares, along_rows(graph, "add", shares)[:, None])
        return invoked(graph, "simplex_unconstrain", (shares.shape[1] - 1,), shares)

    def allows(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        are_zero = graph.apply("equal", np.where(arguments[0] == ZERO, y, ZERO), ZERO)
        return along_rows(graph, "and", are_zero)

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        is_free = arguments[0][0] != ZERO
        return invoked(graph, "dirichlet_lpdf", (), y[:, is_free], arguments[0][:, is_free])

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        logs = drawn(graph, _log_gamma_variate, (rows, arguments[0].shape[1]), *arguments)
        return graph.apply("share", logs, _log_sums_of_rows(graph, logs)[:, None])


class NormalMixture(Scalar):
    """It comes from JAGS's module `mix`."""

    name, parameters = "dnormmix", (Parameter("mu", rank=1), Parameter("tau", 0, rank=1), _WEIGHTS)

    def support(self, graph: Graph, *arguments: Ints) -> tuple[Ints, Ints]:
        return graph.constant([-np.inf]), graph.constant([np.inf])

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        mu, tau, weights = arguments
        parts = graph.apply("add", NORMAL.log_kernel(graph, y[:, None], mu, tau), graph.apply("log", weights))
        return graph.apply("subtract", _log_sums_of_rows(graph, parts), _log_total(graph, weights))

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        category = draw_categories(graph, rows, arguments[2])
        return NORMAL.draw(
            graph, rows, *(graph.apply(PICK, graph.listed(each), category) for each in arguments[:2])
        )


CATEGORICAL, MULTINOMIAL = Categorical(), Multinomial()
OVER_CATEGORIES = (CATEGORICAL, MULTINOMIAL, Dirichlet(), NormalMixture())
