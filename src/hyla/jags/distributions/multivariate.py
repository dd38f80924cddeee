"""The multivariate normal and t, the Wishart, and WinBUGS's conditional autoregression."""

from collections.abc import Sequence

import numpy as np

from hyla.compiler.expression import Expr
from hyla.core.arrays import Ints
from hyla.jags.distributions.base import Constrained, Distribution, Parameter, stans_transform
from hyla.jags.distributions.univariate import GAMMA, NORMAL
from hyla.jags.graph.components import components
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.identities import ZERO
from hyla.jags.graph.matrices import cholesky_factor, half_log_determinant, product, symmetric_inverse
from hyla.jags.graph.operations import Call, Shape
from hyla.jags.graph.reductions import along_rows
from hyla.jags.graph.tracing import invoked, pointwise
from hyla.stan.context import Context
from hyla.stan.library.scalars import LOG_PI, LOG_ROOT_2_PI, lgamma, log, log1p, sqrt, square
from hyla.stan.values import Value

_MEAN, _PRECISION = Parameter("mu", rank=1), Parameter("Omega", rank=2)
_NOT_DEFINITE = "needs a matrix that is symmetric and positive definite"


def _is_not_definite(graph: Graph, matrix: Ints) -> bool:
    known = matrix[graph.is_constant(matrix).all((1, 2))]
    return bool(len(known)) and bool(np.isnan(graph.value[cholesky_factor(graph, known)]).any())


class MultivariateNormal(Distribution):
    """Rows that share a matrix share its factor, since equal nodes are stored once."""

    name, has_location = "dmnorm", True
    parameters: tuple[Parameter, ...] = (_MEAN, _PRECISION)

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        return super().problem(graph, *arguments) or (
            _NOT_DEFINITE if _is_not_definite(graph, arguments[1]) else None
        )

    def _precision(self, graph: Graph, matrix: Ints) -> Ints:
        return matrix

    def _covariance(self, graph: Graph, matrix: Ints) -> Ints:
        return symmetric_inverse(graph, matrix)

    def _log_density_at(self, size: int, distance: Expr, *others: Expr) -> Expr:
        """The log density at a squared distance from the mean, under a unit matrix."""
        return -0.5 * distance - size * LOG_ROOT_2_PI

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        mean, matrix, *others = arguments
        factor = cholesky_factor(graph, self._precision(graph, matrix))
        whitened = product(graph, graph.apply("subtract", y, mean)[:, None], factor)[:, 0]
        distance = along_rows(graph, "add", graph.apply("square", whitened))
        kernel = pointwise(graph, lambda *own: self._log_density_at(y.shape[1], *own), distance, *others)
        return graph.apply("add", kernel, half_log_determinant(graph, factor))

    def _standard_draws(self, graph: Graph, rows: int, size: int, *others: Ints) -> Ints:
        return NORMAL.draw(graph, rows * size, *graph.constant([[0], [1]])).reshape(rows, size)

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        mean, matrix, *others = arguments
        factor = cholesky_factor(graph, self._covariance(graph, matrix))
        standard = self._standard_draws(graph, rows, mean.shape[1], *others)
        return graph.apply("add", mean, product(graph, factor, standard[:, :, None])[:, :, 0])


class NormalByCovariance(MultivariateNormal):
    name, parameters = "dmnorm.vcov", (_MEAN, Parameter("Sigma", rank=2))

    def _precision(self, graph: Graph, matrix: Ints) -> Ints:
        return symmetric_inverse(graph, matrix)

    def _covariance(self, graph: Graph, matrix: Ints) -> Ints:
        return matrix


class MultivariateT(MultivariateNormal):
    name, parameters = "dmt", (_MEAN, _PRECISION, Parameter("k", 0))

    def _log_density_at(self, size: int, distance: Expr, *others: Expr) -> Expr:
        [k] = others
        constant = lgamma((k + size) / 2) - lgamma(k / 2) - size / 2 * (log(k) + LOG_PI)
        return constant - (k + size) / 2 * log1p(distance / k)

    def _standard_draws(self, graph: Graph, rows: int, size: int, *others: Ints) -> Ints:
        half = graph.apply("multiply", others[0], graph.constant(0.5))
        precision = GAMMA.draw(graph, rows, half, half)[:, None]
        return pointwise(
            graph, lambda z, tau: z / sqrt(tau), super()._standard_draws(graph, rows, size), precision
        )


def _wishart_variate(call: Context, degrees: Value, scale: Value) -> Sequence[Value]:
    return [call.invoke("wishart_rng", degrees, scale)]


class Wishart(Constrained):
    """BUGS's matrix is the inverse of Stan's."""

    name, parameters = "dwish", (Parameter("R", rank=2), Parameter("k", 0))

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        if (graph.value[arguments[1]] < arguments[0].shape[1]).any():
            return "needs at least as many degrees of freedom as its matrix has rows"
        return super().problem(graph, *arguments) or (
            _NOT_DEFINITE if _is_not_definite(graph, arguments[0]) else None
        )

    def coordinates(self, graph: Graph, *arguments: Ints) -> int:
        return int(arguments[0].shape[1] * (arguments[0].shape[1] + 1) // 2)

    def constrain(self, graph: Graph, free: Ints, *arguments: Ints) -> tuple[Ints, Ints]:
        return stans_transform(graph, "cov_matrix", free, arguments[0].shape[1:], arguments[0].shape[1])

    def unconstrain(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        return invoked(graph, "cov_matrix_unconstrain", (self.coordinates(graph, *arguments),), y)

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        return invoked(graph, "wishart_lpdf", (), y, arguments[1], symmetric_inverse(graph, arguments[0]))

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        shape = arguments[0].shape[1:]
        call = Call(_wishart_variate, ((), shape), shape[0] ** 2, is_random=True)
        scale = symmetric_inverse(graph, arguments[0])
        return graph.call(call, arguments[1], scale, graph.leaves(rows)).reshape(rows, *shape)


class IntrinsicAutoregression(Constrained):
    """Besag's prior for areas on a map. As in WinBUGS, the effects sum to zero, and an island's is zero."""

    name, is_proper = "car.normal", False
    parameters = (*(Parameter(name, 0, rank=1) for name in ("adj", "weights", "num")), Parameter("tau", 0))

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[2]

    def variants(self, graph: Graph, *arguments: Ints) -> Ints:
        maps = np.hstack(
            [np.broadcast_to(each, (max(map(len, arguments)), each.shape[1])) for each in arguments[:3]]
        )
        return np.unique(maps, axis=0, return_inverse=True)[1].ravel()

    @staticmethod
    def _pairs(graph: Graph, *arguments: Ints) -> tuple[Ints, Ints]:
        neighbours, _, counts = (graph.value[each[0]].astype(np.int64) for each in arguments[:3])
        return np.arange(len(counts)).repeat(counts), neighbours - 1

    def problem(self, graph: Graph, *arguments: Ints) -> str | None:
        neighbours, weights, counts = (graph.value[each[0]] for each in arguments[:3])
        if not (all(graph.is_constant(each).all() for each in arguments[:3]) and (weights > 0).all()):
            return "needs neighbours, positive weights and counts that are data"
        if (counts < 0).any() or (counts % 1).any() or not counts.sum() == len(neighbours) == len(weights):
            return "needs as many neighbours and weights as its counts add up to"
        if not np.isin(neighbours, np.arange(1, len(counts) + 1)).all():
            return f"needs neighbours that are numbered from 1 to {len(counts)}"
        areas, others = self._pairs(graph, *arguments)
        forwards, backwards = np.array([areas, others, weights]), np.array([others, areas, weights])
        is_mutual = np.allclose(
            forwards[:, np.lexsort(forwards)], backwards[:, np.lexsort(backwards)], rtol=1e-9
        )
        is_sound = is_mutual and (areas != others).all()
        return None if is_sound else "needs each area to be its neighbours' neighbour, with the same weight"

    def coordinates(self, graph: Graph, *arguments: Ints) -> int:
        return int((arguments[2][0] != ZERO).sum()) - 1

    def constrain(self, graph: Graph, free: Ints, *arguments: Ints) -> tuple[Ints, Ints]:
        y = np.full((len(free), arguments[2].shape[1]), ZERO)
        effects, log_jacobian = stans_transform(graph, "sum_to_zero", free, (free.shape[1] + 1,))
        y[:, arguments[2][0] != ZERO] = effects
        return y, log_jacobian

    def unconstrain(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        effects = y[:, arguments[2][0] != ZERO]
        mean = graph.apply("divide", along_rows(graph, "add", effects), graph.constant(effects.shape[1]))
        centred = graph.apply("subtract", effects, mean[:, None])
        return invoked(graph, "sum_to_zero_unconstrain", (effects.shape[1] - 1,), centred)

    def log_kernel(self, graph: Graph, y: Ints, *arguments: Ints) -> Ints:
        areas, others = self._pairs(graph, *arguments)
        rank, once = y.shape[1] - len(np.unique(components(y.shape[1], areas, others))), areas < others
        pairs = arguments[1][:, once], y[:, areas[once]], y[:, others[once]]
        roughness = along_rows(graph, "add", pointwise(graph, lambda w, a, b: w * square(a - b), *pairs))
        return pointwise(graph, lambda q, tau: rank / 2 * log(tau) - 0.5 * tau * q, roughness, arguments[3])

    def draw(self, graph: Graph, rows: int, *arguments: Ints) -> Ints:
        raise NotImplementedError("An improper distribution has no draws.")


MULTIVARIATE = (
    MultivariateNormal(),
    NormalByCovariance(),
    MultivariateT(),
    Wishart(),
    IntrinsicAutoregression(),
)
