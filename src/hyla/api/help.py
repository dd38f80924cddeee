"""`help()` and a notebook's completion list each option of a method, from its one declaration."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from hyla.methods.options import options_of

_Call = TypeVar("_Call", bound=Callable[..., Any])


def with_options_of(*methods: str) -> Callable[[_Call], _Call]:
    """Put the options in place of `**options`, in the signature and in the docstring."""

    def decorate(function: _Call) -> _Call:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        options = {
            name: each for name, each in options_of(*methods).items() if name not in signature.parameters
        }
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=each.type | None)
            for name, each in options.items()
        ]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        lines = (
            textwrap.fill(f"{name}: {each.help}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for name, each in options.items()
        )
        text = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = text.replace("\nReturns:", "\n".join([*lines, "", "Returns:"]))
        return function

    return decorate
