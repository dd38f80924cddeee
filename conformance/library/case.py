"""One expression of Stan, how to draw its arguments, and how its value and gradient are judged."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from mpmath import mp, mpf
from numpy.random import Generator

import hyla

VALUE_TOLERANCE, SLOPE_TOLERANCE = 1e-9, 1e-6
# No double is exact, so an answer also passes if it is right for arguments that are this share away.
ROUNDING = 1e-13
# Of the finite differences. Their error is far below what ROUNDING allows.
_STEP = 1e-18
_TINY, _HUGE = 1e-290, 1e290


@dataclass(frozen=True)
class Case:
    """`text` has {0}, {1}, ... for the arguments.

    An error in a log is a relative error in what it is the log of, so with `is_log`, a value near zero is
    judged by its absolute error. `has_log_slopes` says the same of the gradient alone.
    """

    text: str
    draw: Callable[[Generator], Sequence[float]]
    exact: Callable[..., mpf]
    is_log: bool = False
    has_log_slopes: bool = False

    @property
    def name(self) -> str:
        return re.findall(r"[A-Za-z]\w*", self.text)[0]

    @cached_property
    def _models(self) -> dict[tuple[type, ...], hyla.StanModel]:
        return {}

    def found(self, point: Sequence[float]) -> list[float]:
        """The value, and the slope in each argument."""
        kinds = tuple(map(type, point))
        if kinds not in self._models:
            names = [f"to_int(x[{n}])" if kind is int else f"x[{n}]" for n, kind in enumerate(kinds, 1)]
            code = (
                f"parameters {{ vector[{len(point)}] x; }} model {{ target += {self.text.format(*names)}; }}"
            )
            self._models[kinds] = hyla.StanModel(code=code)
        value, gradient = self._models[kinds].log_density_gradient(point, propto=False)
        return [value, *gradient.tolist()]

    def _expected(self, point: Sequence[mpf], varied: Sequence[int]) -> list[mpf]:
        value = self.exact(*point)
        return [value, *((value - self.exact(*_shrunk(point, n, _STEP))) / _STEP for n in varied)]

    def fault(self, point: Sequence[float]) -> str | None:
        """What is wrong at this point, if anything. Slopes are taken in the log of each argument."""
        varied = [n for n, x in enumerate(point) if isinstance(x, float) and x]
        value, *slopes = self.found(point)
        found = [value, *(slopes[n] * point[n] for n in varied)]
        with mp.workdps(_digits_for(point)):
            precise = list(map(mpf, point))
            expected = self._expected(precise, varied)
            if abs(expected[0]) > _HUGE:
                is_right = value * mp.sign(expected[0]) > _HUGE / 10
                return None if is_right else f"{self.text.format(*point)} is {value}, and should overflow"
            wrong = self._wrong(point, varied, found, expected, [])
            if wrong:
                moved = (_shrunk(precise, n, share) for n in varied for share in (ROUNDING, -ROUNDING))
                nearby = [self._expected(each, varied) for each in moved]
                wrong = self._wrong(point, varied, found, expected, nearby)
        if not wrong:
            return None
        what = f"the slope in the log of argument {varied[wrong[0] - 1] + 1}" if wrong[0] else "the value"
        return f"{self.text.format(*point)}: {what} is {found[wrong[0]]!r}, not {float(expected[wrong[0]])!r}"

    def _wrong(
        self,
        point: Sequence[float],
        varied: Sequence[int],
        found: Sequence[float],
        expected: Sequence[mpf],
        nearby: Sequence[Sequence[mpf]],
    ) -> list[int]:
        """The places of the results that are outside their tolerance. Slopes that overflow are let be."""
        size, wrong = abs(expected[0]), []
        slope_floor = VALUE_TOLERANCE * (max(size, 1) if self.is_log or self.has_log_slopes else size)
        # A slope is a sum of terms that are as large as the counts, and has their rounding.
        slope_floor += ROUNDING * max((x for x in point if isinstance(x, int)), default=0) * min(size, 1)
        for place, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            if place:
                scale = abs(point[varied[place - 1]])
                if max(abs(theirs), abs(theirs) / scale) > _HUGE:
                    continue
                allowed = SLOPE_TOLERANCE * abs(theirs) + slope_floor + _TINY * max(scale, 1)
            else:
                allowed = VALUE_TOLERANCE * (max(size, 1) if self.is_log else size) + _TINY
            noise = sum(abs(each[place] - theirs) for each in nearby)
            # Where rounding an argument changes a result by its own size, differences cannot measure a slope.
            is_steep = noise > 0.5 * abs(theirs) > 0 or any(
                abs(each[0] - expected[0]) > size / 2 + 0.1 for each in nearby
            )
            if not (abs(ours - theirs) <= allowed + noise or (place and is_steep and math.isfinite(ours))):
                wrong.append(place)
        return wrong


def _digits_for(point: Sequence[float]) -> int:
    """Enough for the textbook formulas, whose terms may be products of several arguments and still cancel."""
    return 70 + int(min(4 * max(abs(math.log10(abs(x) or 1)) for x in point), 400))


def _shrunk(point: Sequence[mpf], place: int, share: float) -> list[mpf]:
    return [x - x * share if n == place else x for n, x in enumerate(point)]


def independent(*samplers: Callable[[Generator], float]) -> Callable[[Generator], list[float]]:
    return lambda random: [sampler(random) for sampler in samplers]
