"""The innermost loops of the sparse algebra. Each runs along one strip of places: see `pattern.py`.

The other operands are adjacent numbers, given as an array and the place of the first.
"""

from hyla.core.arrays import Floats
from hyla.core.jit import summing_helper
from hyla.inference.multilevel.pattern import ADJACENT, LISTED, SAME, Panels


@summing_helper
def scatter(
    panels: Panels, strip: int, count: int, target: Floats, xs: Floats, x: int, ys: Floats, y: int
) -> None:
    """Subtract `x * y` from the strip's places."""
    origin, listed, total = panels.origins[strip], panels.listed, 0.0
    if panels.kinds[strip] == SAME:
        for k in range(count):
            total += xs[x + k] * ys[y + k]
        target[origin] -= total
    elif panels.kinds[strip] == ADJACENT:
        for k in range(count):
            target[origin + k] -= xs[x + k] * ys[y + k]
    else:
        for k in range(count):
            target[listed[origin + k]] -= xs[x + k] * ys[y + k]


@summing_helper
def gather(
    panels: Panels, strip: int, count: int, source: Floats, xs: Floats, x: int, ys: Floats, y: int
) -> None:
    """Subtract from `y` the numbers at the strip's places, times `x`."""
    origin, listed = panels.origins[strip], panels.listed
    if panels.kinds[strip] == SAME:
        factor = source[origin]
        for k in range(count):
            ys[y + k] -= factor * xs[x + k]
    elif panels.kinds[strip] == ADJACENT:
        for k in range(count):
            ys[y + k] -= source[origin + k] * xs[x + k]
    else:
        for k in range(count):
            ys[y + k] -= source[listed[origin + k]] * xs[x + k]


@summing_helper
def scatter_multiple(
    panels: Panels, strip: int, count: int, target: Floats, xs: Floats, x: int, factor: float
) -> None:
    """Subtract a multiple of `x` from the strip's places, which are distinct."""
    origin, listed = panels.origins[strip], panels.listed
    if panels.kinds[strip] == LISTED:
        for k in range(count):
            target[listed[origin + k]] -= factor * xs[x + k]
    else:
        for k in range(count):
            target[origin + k] -= factor * xs[x + k]


@summing_helper
def gather_multiple(
    panels: Panels, strip: int, count: int, source: Floats, ys: Floats, y: int, factor: float
) -> None:
    """Subtract from `y` a multiple of the numbers at the strip's places, which are distinct."""
    origin, listed = panels.origins[strip], panels.listed
    if panels.kinds[strip] == LISTED:
        for k in range(count):
            ys[y + k] -= factor * source[listed[origin + k]]
    else:
        for k in range(count):
            ys[y + k] -= factor * source[origin + k]


@summing_helper
def dot(panels: Panels, strip: int, count: int, source: Floats, xs: Floats, x: int) -> float:
    """The sum of `x` times the numbers at the strip's places, which are distinct."""
    origin, listed, total = panels.origins[strip], panels.listed, 0.0
    if panels.kinds[strip] == LISTED:
        for k in range(count):
            total += source[listed[origin + k]] * xs[x + k]
    else:
        for k in range(count):
            total += source[origin + k] * xs[x + k]
    return total
