"""Random variates, from the same xoshiro256++ stream as `hyla.core.stream`."""

import math

from hyla.compiler.expression import Expr, Operand, apply, real, select
from hyla.stan.context import Context
from hyla.stan.library.scalars import exp, floor, inv_logit, lgamma, log, sqrt

# Up to this many trials are drawn one by one, since halving them costs two gamma variates.
_FEW_TRIALS = 16
# Hoermann's method holds from this rate upwards.
_SMALL_RATE = 10


def _rotated(word: Expr, places: int) -> Expr:
    return (word << places) | (word >> (64 - places))


class Variates:
    """Each method emits the statements of one draw. Their arguments must have been checked."""

    def __init__(self, call: Context) -> None:
        assert call.stream
        self.code, self.stream = call.code, call.stream

    def uniform(self) -> Expr:
        """A uniform variate on the open interval (0, 1)."""
        a, b, c, d = (self.code.freeze(self.stream[number]) for number in range(4))
        for number, word in enumerate([a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17), _rotated(d ^ b, 45)]):
            self.code.set(self.stream[number], word)
        return self.code.freeze((real((_rotated(a + d, 23) + a) >> 12) + 0.5) * 2.0**-52)

    def exponential(self) -> Expr:
        return -log(self.uniform())

    def normal(self) -> Expr:
        """Box and Muller's method, which needs no loop."""
        return self.code.freeze(sqrt(2 * self.exponential()) * apply("cos", 2 * math.pi * self.uniform()))

    def log_gamma(self, shape: Operand) -> Expr:
        """The log of a gamma variate, which a small shape would underflow (Marsaglia and Tsang 2000)."""
        code, shape = self.code, real(shape)
        centre = code.freeze(select(shape < 1, shape + 1, shape) - 1 / 3)
        log_cube, is_pending = code.variable(0.0), code.variable(True)
        with code.repeat_while(is_pending):
            z = self.normal()
            root = 1 + z / sqrt(9 * centre)
            code.set(log_cube, 3 * log(root))
            bound = z * z / 2 + centre * (1 - root * root * root + log_cube)
            code.set(is_pending, (root <= 0) | (log(self.uniform()) > bound))
        return code.freeze(log(centre) + log_cube + select(shape < 1, log(self.uniform()) / shape, 0.0))

    def gamma(self, shape: Operand) -> Expr:
        return exp(self.log_gamma(shape))

    def beta(self, a: Operand, b: Operand) -> Expr:
        return self.code.freeze(inv_logit(self.log_gamma(a) - self.log_gamma(b)))

    def binomial(self, trials: Expr, chance: Expr) -> Expr:
        """The median of the trials' uniforms is a beta variate, and halves the problem (Devroye 1986)."""
        code = self.code
        successes, left, p = code.variable(0), code.variable(trials), code.variable(real(chance))
        with code.repeat_while(left > _FEW_TRIALS):
            rank = code.freeze(apply("quotient", left + 1, 2))
            median = self.beta(rank, left + 1 - rank)
            is_success = code.freeze(median <= p)
            code.add(successes, select(is_success, rank, 0))
            code.set(left, select(is_success, left - rank, rank - 1))
            code.set(p, select(is_success, (p - median) / (1 - median), p / median))
        with code.loop(left):
            code.add(successes, apply("count", self.uniform() < p))
        return successes

    def poisson(self, rate: Expr) -> Expr:
        """Counts exponential waits, or for larger rates uses Hoermann's (1993) transformed rejection."""
        code, rate = self.code, self.code.freeze(real(rate))
        count = code.variable(0.0)
        with code.when(rate < _SMALL_RATE):
            time = code.variable(self.exponential())
            with code.repeat_while(time < rate):
                code.add(count, 1)
                code.add(time, self.exponential())
        with code.otherwise():
            b = 0.931 + 2.53 * sqrt(rate)
            a, is_pending = 0.02483 * b - 0.059, code.variable(True)
            with code.repeat_while(is_pending):
                u = self.uniform() - 0.5
                margin = 0.5 - abs(u)
                code.set(count, floor((2 * a / margin + b) * u + rate + 0.43))
                height = self.uniform() * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
                log_mass = count * log(rate) - rate - lgamma(count + 1)
                code.set(is_pending, (count < 0) | (log(height) > log_mass))
        return apply("to_int", count)
