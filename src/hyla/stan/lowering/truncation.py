"""`y ~ foo(...) T[L, U]`: no density outside the limits, and a normalising constant within them."""

from collections.abc import Callable, Sequence

from hyla.compiler.expression import TRUE, Expr, real, select
from hyla.stan.context import Context
from hyla.stan.library.distribution import distribution_of
from hyla.stan.library.reductions import sum_over
from hyla.stan.library.scalars import INFINITY, LOG_2, log_diff_exp, log_mass_between
from hyla.stan.syntax import tree
from hyla.stan.values import Value, scalar

Tails = Callable[[Expr], tuple[Expr, Expr]]


def _log_mass(tails: Tails, below: Expr | None, upper: Expr | None) -> Expr:
    if below is None or upper is None:
        return tails(upper)[0] if upper is not None else tails(below)[1] if below is not None else real(0)
    at_lower, at_upper = tails(below), tails(upper)
    return log_mass_between(at_lower, at_upper, at_lower[0] > -LOG_2)


def correction(
    call: Context, node: tree.Tilde, arguments: Sequence[Value], lower: Expr | None, upper: Expr | None
) -> Expr:
    """What the truncation adds to the density's own term."""
    variate, *parameters = arguments
    is_discrete = node.density.name.endswith("_lupmf")
    below = lower - 1 if lower is not None and is_discrete else lower

    def outside(y: Expr) -> Expr:
        is_inside = (TRUE if lower is None else y >= lower) & (TRUE if upper is None else y <= upper)
        return select(is_inside, 0.0, -INFINITY)

    total = call.code.variable(sum_over(call, variate, outside))
    if distribution := distribution_of(node.density):
        own, shape = distribution(call), call.same_shape(*parameters) if parameters else ()
        with call.code.loops(shape) as index:
            numbers = own.checked(parameters, index) if parameters else []
            mass = _log_mass(lambda y: own.guarded_tails(y, *numbers), below, upper)
            call.code.add(total, -mass * (1 if shape else variate.size))
        return total

    def own_tail(y: Expr) -> tuple[Expr, Expr]:
        assert node.tail and isinstance(node.tail.callee, tree.Function)
        value = call.expand(node.tail.callee, scalar(y), *parameters).scalar
        return value, value

    if below is not None and upper is not None:
        mass = log_diff_exp(own_tail(upper)[0], own_tail(below)[0])
    else:
        mass = _log_mass(own_tail, below, upper)
    is_vectorised = any(parameter.shape for parameter in parameters)
    return total - mass * (1 if is_vectorised else variate.size)
