"""Constrained types: the maps to and from unconstrained coordinates, which are Stan's, and the checks."""

from collections.abc import Mapping
from dataclasses import dataclass

from hyla.compiler.expression import TRUE, Expr, equal, expr, is_finite, real, select
from hyla.stan.context import NUMBER, Context
from hyla.stan.library.scalars import INFINITY, exp, inv_logit, log, log1p_exp, logit
from hyla.stan.values import Shape, Value, allocate, each_index, flat_index, product, storage_order

_REMEDY = "Change the value, or the declaration."


@dataclass
class Constraint:
    """Of one variable, or one leaf of a tuple. `free` is always a flat vector of its coordinates."""

    context: Context

    def free_size(self, shape: Shape) -> Expr:
        return product(shape)

    def constrain(self, free: Value, shape: Value, jacobian: Expr) -> Value:
        """The value, which has the type and shape of `shape`. The log Jacobian is added to `jacobian`."""
        raise NotImplementedError

    def unconstrain(self, value: Value, free: Value) -> None:
        raise NotImplementedError

    def check(self, value: Value) -> None:
        raise NotImplementedError


def laid_out(flat: Value, like: Value) -> Value:
    """A flat vector in the shape of `like`, in the order of storage."""
    extents = storage_order(like.type, like.shape)
    return Value(like.type, like.shape, lambda *i: flat.at(flat_index(extents, storage_order(like.type, i))))


@dataclass
class Elementwise(Constraint):
    """Bounds, or an offset and a multiplier, or neither. Each is a scalar or has the variable's shape."""

    bounds: Mapping[str, Value]

    def _at(self, word: str, default: float, index: tuple[Expr, ...]) -> Expr:
        if word not in self.bounds:
            return expr(default)
        bound = self.bounds[word]
        return bound.at(*index[len(index) - len(bound.shape) :])

    def _ends(self, index: tuple[Expr, ...]) -> tuple[Expr, Expr]:
        return self._at("lower", -INFINITY, index), self._at("upper", INFINITY, index)

    def _affine(self, index: tuple[Expr, ...]) -> tuple[Expr, Expr]:
        return real(self._at("offset", 0, index)), real(self._at("multiplier", 1, index))

    def _check_sizes(self, value: Value) -> None:
        for word, bound in self.bounds.items():
            for extents in zip(value.shape[::-1], bound.shape[::-1], strict=False):
                self.context.same_extent(*extents, value.label.name, f"its {word} bound")

    def constrain(self, free: Value, shape: Value, jacobian: Expr) -> Value:
        source, code = laid_out(free, shape), self.context.code
        if not self.bounds:
            return source
        self._check_sizes(shape)
        value = allocate(code, shape.type, shape.shape, shape.label.name)
        with each_index(code, value) as index:
            x, (offset, multiplier) = source.at(*index), self._affine(index)
            lower, upper = map(real, self._ends(index))
            cause = f"The multiplier of {shape.label.name} is {NUMBER}, but it must be positive."
            self.context.reject_unless((multiplier > 0) & is_finite(multiplier), cause, multiplier)
            cause = (
                f"The bounds of {shape.label.name} are {NUMBER} and {NUMBER}, which leave no room between."
            )
            self.context.reject_unless(lower < upper, cause, lower, upper, remedy="Check the bounds.")
            # From the nearer end, so that values close to either keep their digits.
            width = upper - lower
            between = select(x > 0, upper - width * inv_logit(-x), lower + width * inv_logit(x))
            unbounded = offset + multiplier * x
            code.set(
                value.at(*index), _by_ends(lower, upper, unbounded, lower + exp(x), upper - exp(x), between)
            )
            both = log(width) - abs(x) - 2 * log1p_exp(-abs(x))
            code.add(jacobian, _by_ends(lower, upper, log(multiplier), x, x, both))
        return value

    def unconstrain(self, value: Value, free: Value) -> None:
        self.check(value)
        target = laid_out(free, value)
        with each_index(self.context.code, value) as index:
            y, (offset, multiplier) = value.at(*index), self._affine(index)
            lower, upper = map(real, self._ends(index))
            choices = (
                (y - offset) / multiplier,
                log(y - lower),
                log(upper - y),
                logit((y - lower) / (upper - lower)),
            )
            self.context.code.set(target.at(*index), _by_ends(lower, upper, *choices))

    def check(self, value: Value) -> None:
        self._check_sizes(value)
        with each_index(self.context.code, value) as index:
            element, (lower, upper) = value.element(*index), self._ends(index)
            for word, end, holds in (
                ("lower", lower, element.scalar >= lower),
                ("upper", upper, element.scalar <= upper),
            ):
                need = f"it is declared with {word}={NUMBER}"
                self.context.require(
                    holds if word in self.bounds else TRUE, element, need, end, remedy=_REMEDY
                )


def _by_ends(lower: Expr, upper: Expr, neither: Expr, only_lower: Expr, only_upper: Expr, both: Expr) -> Expr:
    """An infinite bound is no bound."""
    has_no_lower, has_no_upper = equal(lower, -INFINITY), equal(upper, INFINITY)
    return select(
        has_no_lower, select(has_no_upper, neither, only_upper), select(has_no_upper, only_lower, both)
    )
