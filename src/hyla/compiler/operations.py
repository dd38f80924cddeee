"""What each operation of the loop language means, in NumPy. It folds constants and checks the emitted code.

Every operation is total: none traps, so any may be computed early or in vain. Integers have 64 bits and wrap.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import numpy as np

C_LIBRARY = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)

# These are the functions of C's math library, each with its number of arguments.
LIBM = {
    **dict.fromkeys(["exp", "log", "log2", "log10", "log1p", "expm1"], 1),
    **dict.fromkeys(["cbrt", "erf", "erfc", "lgamma", "tgamma"], 1),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan"], 1),
    **dict.fromkeys(["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"], 1),
    **dict.fromkeys(["floor", "ceil", "round", "trunc"], 1),
    **dict.fromkeys(["pow", "atan2", "fmod", "hypot"], 2),
}
COSTLY = {*LIBM, "log1p_exp", "inv_logit", "digamma"}


def _from_libm(name: str) -> Callable[..., Any]:
    function = ctypes.CFUNCTYPE(*[ctypes.c_double] * (LIBM[name] + 1))((name, C_LIBRARY))
    return np.vectorize(function, [float])


def _quotient(dividend: Any, divisor: Any) -> Any:
    """Rounds towards zero, as in C. Dividing by zero gives the dividend."""
    divisor = np.where(divisor == 0, 1, divisor)
    return (dividend - np.fmod(dividend, divisor)) // divisor


def _digamma(x: Any) -> Any:
    from scipy.special import digamma

    return np.where((x <= 0) & (x == np.floor(x)), np.nan, digamma(x))


def _trigamma(x: Any) -> Any:
    from scipy.special import polygamma

    reflected = (np.pi / np.sin(np.pi * x)) ** 2 - polygamma(1, np.abs(1 - x))
    return np.where(x > 0, polygamma(1, np.abs(x)), np.where(x == np.floor(x), np.inf, reflected))


def _tetragamma(x: Any) -> Any:
    from scipy.special import polygamma

    angle = np.pi * (x - np.round(x))
    reflected = polygamma(2, np.abs(1 - x)) - 2 * np.cos(angle) * (np.pi / np.sin(angle)) ** 3
    return np.where(x > 0, polygamma(2, np.abs(x)), np.where(x == np.floor(x), np.nan, reflected))


def _to_int(x: Any) -> Any:
    inside = np.nan_to_num(np.clip(x, -(2.0**63), np.nextafter(2.0**63, 0))).astype(np.int64)
    return np.where(x >= 2.0**63, np.iinfo(np.int64).max, inside)


MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: _from_libm(name) for name in LIBM},
    "exp": np.exp,
    "log": np.log,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "negate": np.negative,
    "detach": np.positive,  # It gives the same value, with no derivative.
    "quotient": _quotient,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "less": np.less,
    "at_most": np.less_equal,
    "equal": np.equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.logical_not,
    "select": np.where,
    "shift_left": np.left_shift,
    "shift_right": lambda word, places: (word.view(np.uint64) >> places.view(np.uint64)).view(np.int64),
    "to_real": lambda x: x.astype(float),
    "to_int": _to_int,
    "count": lambda truth: truth.astype(np.int64),
    "to_bits": lambda x: x.view(np.int64),
    "from_bits": lambda word: word.view(float),
    "multiply_add": lambda a, b, c: a * b + c,
    "weigh": lambda weight, x: np.where(weight == 0, 0.0, weight * x),
    "log1p_exp": lambda x: np.logaddexp(0, x),
    "inv_logit": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
    "digamma": _digamma,
    "trigamma": _trigamma,
    "tetragamma": _tetragamma,
}
