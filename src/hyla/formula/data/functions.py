"""R's functions of single numbers, as NumPy computes them and as Stan spells them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from hyla.core.arrays import Floats

_DIGITS_OF_A_DOUBLE, _LARGEST_POWER = 15, 308


class Function(NamedTuple):
    compute: Callable[..., Any]
    stan: str  # The arguments stand in it as {0}, {1} and {2}.

    @property
    def arity(self) -> int:
        return 3 if "{2}" in self.stan else 2 if "{1}" in self.stan else 1


class _ImportedOnUse:
    """SciPy takes long to import, and most fits need none of it."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


stats = _ImportedOnUse("scipy.stats")


def special(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`, which is imported at the first call."""
    return lambda *arguments: getattr(import_module("scipy.special"), name)(*arguments)


def inv_logit(x: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -x))


def logit(p: Floats) -> Floats:
    return np.log(p) - np.log1p(-p)


def r_round(x: Floats, digits: int) -> Floats:
    """The nearer of the two neighbours that have so many digits, as in R 4.

    NumPy scales by a power of ten first. That turns 0.15, which is stored as 0.1499..., into a tie at 1.5.
    """
    if digits == 0:
        return np.rint(x)
    if digits < -_LARGEST_POWER:
        return np.where(np.isfinite(x), 0.0, x)
    scale = float(f"1e{min(digits, _LARGEST_POWER)}")
    size = np.abs(x)
    steps = np.floor(size * scale)
    below, above = steps / scale, np.ceil(size * scale) / scale
    goes_down = (size - below < above - size) | ((size - below == above - size) & (steps % 2 == 0))
    has_no_more_digits = digits + (np.frexp(size)[1] - 0.5) * np.log10(2) > _DIGITS_OF_A_DOUBLE
    return np.where(has_no_more_digits, x, np.copysign(np.where(goes_down, below, above), x))


def r_log(x: Floats, base: float) -> Floats:
    """A power of 2 or 10 gives a whole number, which a quotient of logarithms can miss."""
    if base in (2, 10):
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) / np.log(base)


_SAME_NAME = "exp log log2 log10 log1p expm1 sqrt abs floor sin cos tan sinh cosh tanh"

FUNCTIONS = {
    **{name: Function(getattr(np, name), name + "({0})") for name in _SAME_NAME.split()},
    **{name: Function(getattr(np, f"arc{name[1:]}"), name + "({0})") for name in ("asin", "acos", "atan")},
    "+": Function(np.add, "{0} + {1}"),
    "-": Function(np.subtract, "{0} - {1}"),
    "*": Function(np.multiply, "{0} * {1}"),
    "/": Function(np.divide, "{0} / {1}"),
    "^": Function(np.power, "pow({0}, {1})"),
    "%%": Function(np.mod, "({0} - ({1}) * floor({0} / ({1})))"),
    "%/%": Function(np.floor_divide, "floor({0} / ({1}))"),
    "pow": Function(np.power, "pow({0}, {1})"),
    "square": Function(np.square, "square({0})"),
    "ceiling": Function(np.ceil, "ceil({0})"),
    "sign": Function(np.sign, "(1.0 * ({0} > 0) - ({0} < 0))"),
    "step": Function(lambda x: np.heaviside(x, 1.0), "step({0})"),
    **dict.fromkeys(["pmin", "fmin"], Function(np.minimum, "fmin({0}, {1})")),
    **dict.fromkeys(["pmax", "fmax"], Function(np.maximum, "fmax({0}, {1})")),
    **dict.fromkeys(["inv_logit", "plogis"], Function(inv_logit, "inv_logit({0})")),
    **dict.fromkeys(["logit", "qlogis"], Function(logit, "logit({0})")),
    **dict.fromkeys(["Phi", "pnorm"], Function(special("ndtr"), "Phi({0})")),
    "qnorm": Function(special("ndtri"), "inv_Phi({0})"),
    "lgamma": Function(special("gammaln"), "lgamma({0})"),
    "log1p_exp": Function(lambda x: np.logaddexp(0, x), "log1p_exp({0})"),
}

COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    **dict.fromkeys(["&", "&&"], np.logical_and),
    **dict.fromkeys(["|", "||"], np.logical_or),
}

CONSTANTS = {"pi": np.pi, "Inf": np.inf, "TRUE": 1.0, "FALSE": 0.0}
