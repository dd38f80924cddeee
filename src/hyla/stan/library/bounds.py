"""Stan's maps between the real line and a range, for declarations and as functions."""

from dataclasses import dataclass, replace
from functools import partial

from hyla.compiler.expression import Expr, equal, expr, is_finite, real, select
from hyla.stan.context import NUMBER, Context
from hyla.stan.library.elementwise import by_loop
from hyla.stan.library.scalars import INFINITY, exp, inv_logit, log, log1p_exp, logit

_ZERO, _ONE, _INFINITY = map(expr, (0.0, 1.0, INFINITY))


@dataclass(frozen=True)
class Bounds:
    """An infinite bound is no bound. The offset and the multiplier apply where there is none."""

    lower: Expr = -_INFINITY
    upper: Expr = _INFINITY
    offset: Expr = _ZERO
    multiplier: Expr = _ONE

    def _choose(self, neither: Expr, only_lower: Expr, only_upper: Expr, both: Expr) -> Expr:
        has_no_lower, has_no_upper = equal(self.lower, -INFINITY), equal(self.upper, INFINITY)
        return select(
            has_no_lower, select(has_no_upper, neither, only_upper), select(has_no_upper, only_lower, both)
        )

    def constrain(self, call: Context, x: Expr, name: str) -> Expr:
        lower, upper, multiplier = real(self.lower), real(self.upper), real(self.multiplier)
        cause = f"The multiplier of {name} is {NUMBER}, but it must be positive."
        call.reject_unless((multiplier > 0) & is_finite(multiplier), cause, multiplier)
        cause = f"The bounds of {name} are {NUMBER} and {NUMBER}, which leave no room between."
        call.reject_unless(lower < upper, cause, lower, upper, remedy="Check the bounds.")
        width = upper - lower
        if call.jacobian is not None:
            both = log(width) - abs(x) - 2 * log1p_exp(-abs(x))
            call.code.add(call.jacobian, self._choose(log(multiplier), x, x, both))
        # The value is measured from the nearer end, so that values close to either keep their digits.
        between = select(x > 0, upper - width * inv_logit(-x), lower + width * inv_logit(x))
        return self._choose(self.offset + multiplier * x, lower + exp(x), upper - exp(x), between)

    def unconstrain(self, y: Expr) -> Expr:
        above, below = real(y) - self.lower, real(self.upper) - y
        between = logit(above / (real(self.upper) - self.lower))
        return self._choose((y - self.offset) / self.multiplier, log(above), log(below), between)


def _transformed(words: list[str], suffix: str, call: Context, x: Expr, *given: Expr) -> Expr:
    bounds = Bounds(**dict(zip(words, given, strict=True)))
    if suffix == "unconstrain":
        return bounds.unconstrain(x)
    return bounds.constrain(call if suffix == "jacobian" else replace(call, jacobian=None), x, call.name)


for _stem in ("lower_bound", "upper_bound", "lower_upper_bound", "offset_multiplier"):
    _words = _stem.removesuffix("_bound").split("_")
    for _suffix in ("constrain", "jacobian", "unconstrain"):
        by_loop(f"{_stem}_{_suffix}", 1 + len(_words), partial(_transformed, _words, _suffix))
