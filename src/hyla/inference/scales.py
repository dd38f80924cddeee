"""How Stan's coordinates give a scale: an SD, a variance or a precision."""

import math

from numba.extending import register_jitable


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def log_scale(coordinate: float, is_bounded: bool) -> float:
    """The log of the coordinate's exponential, or of its logistic if the scale has an upper bound."""
    if is_bounded:
        return min(coordinate, 0.0) - math.log1p(math.exp(-abs(coordinate)))
    return coordinate
