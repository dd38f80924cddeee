"""A Python function that returns a log density, as a model."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from hyla.core.description import Description, Entry
from hyla.core.errors import InputError
from hyla.core.model import DensityModel
from hyla.core.target import Init, Target
from hyla.methods.options import Function


def describe_function(name: str) -> Description:
    action = f"The log density was that of the Python function {name}, and was explored"
    return Description([Entry("", f"The Python function {name}")], action)


class FunctionModel(DensityModel):
    """The shapes of its parameters come from the options `init` and `limits`. It can still be called."""

    kind = "function"

    def __init__(self, function: Function, options: Mapping[str, Any]) -> None:
        self._function: Function = function._function if isinstance(function, FunctionModel) else function
        self._options = {name: options.get(name) for name in ("init", "limits", "gradient")}
        self.name = getattr(self._function, "__name__", "function").strip("<>")

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._function(*arguments, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._function, self._options)

    @property
    def description(self) -> Description:
        return describe_function(self.name)

    def sources(self) -> dict[str, str]:
        return {}

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> NoReturn:
        remedy = "In Python, give it again: hyla.resume(folder, function=...), with any gradient=."
        raise InputError("The run is of a Python function, which a folder does not hold.", remedy)

    def _start(self, init: Any) -> Init:
        """A function of one array may be given just the array, and any other a list in its own order."""
        from hyla.inference.python_target import parameter_names

        if init is None or isinstance(init, Mapping):
            return init
        names = parameter_names(self._function, [])
        if len(names) > 1 and np.shape(init) != (len(names),):
            cause = f"init does not match the arguments {', '.join(names)}."
            raise InputError(cause, "Give a value for each, by name.")
        return dict(zip(names, init if len(names) > 1 else [init], strict=True))

    def target_for(self, prior_only: bool, grid: bool) -> Target:
        from hyla.inference.grid.layout import discrete_axis, read_limits
        from hyla.inference.python_target import PythonTarget

        if prior_only:
            remedy = "Give a function of the prior alone."
            raise InputError("A Python function has no separate prior.", remedy)
        start, limits = self.starts(self._options["init"])[0], self._options["limits"]
        limits = {} if limits is None else read_limits(limits)
        given = start if isinstance(start, Mapping) else {}
        shapes = dict.fromkeys(limits, ()) | {name: np.shape(value) for name, value in given.items()}
        choices = {
            name: dict(zip(discrete_axis(name, values).points.tolist(), values, strict=True))
            for name, values in limits.items()
            if isinstance(values, list)
        }
        return PythonTarget(self._function, shapes, self._options["gradient"], choices)
