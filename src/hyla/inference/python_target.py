"""A plain Python function as a `Target`. It is called with a keyword argument for each parameter."""

import ctypes
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hyla.core.arrays import Floats, Stream
from hyla.core.errors import InputError, suggest
from hyla.core.target import BASE, HEAT, TEMPERED, Containers, Scale, StoredDraw, stans_start_region
from hyla.core.variable import Variable

_DOUBLES = ctypes.POINTER(ctypes.c_double)
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, _DOUBLES, _DOUBLES, _DOUBLES)
_RAISED, _CANCELLED = -1, -2
_OUTSIDE = "If that point is outside the support, return -math.inf there."

_Error = TypeVar("_Error", bound=BaseException)


def parameter_names(function: Callable[..., Any], given: Sequence[str]) -> list[str]:
    """The arguments with no default, and those that were given a start or limits."""
    arguments = inspect.signature(function).parameters.values()
    named = [each for each in arguments if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    names = [each.name for each in named if each.default is each.empty or each.name in given]
    others = [name for name in given if name not in names]
    if others and not any(each.kind is each.VAR_KEYWORD for each in arguments):
        example = f"Give it one argument for each parameter, as in def log_density({', '.join(given)})."
        raise InputError(f"The function has no argument '{others[0]}'.", suggest(others[0], names, example))
    if not names + others:
        raise InputError(
            "The function has no parameters.", "Name each as an argument: def log_density(mu, sd)."
        )
    return names + others


class _PythonDensity:
    context = 0
    operations = 1e4  # A call to Python takes some microseconds.

    def __init__(self, target: "PythonTarget", with_gradient: bool) -> None:
        self._target = target
        self._with_gradient = with_gradient
        self._raised: BaseException = RuntimeError()
        self._raised_at = np.zeros(target.dimension)
        self._callback = _CALLBACK(lambda context, *arrays: self(*arrays))
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def new_workspace(self) -> Floats:
        return np.array([1.0, 0.0, 0.0])

    def __call__(self, position: Any, gradient: Any, workspace: Any) -> int:
        """The arguments are arrays when Python calls, and C pointers when a kernel does."""
        target = self._target
        if target.cancelled:
            return _CANCELLED
        try:
            arguments = target.arguments(position[: target.dimension])
            value = target.value(arguments)
            workspace[BASE], workspace[TEMPERED] = 0.0, value
            if self._with_gradient and value > -np.inf:
                for i, slope in enumerate(target.slopes(arguments)):
                    gradient[i] = workspace[HEAT] * slope
        except BaseException as error:  # An exception cannot pass through a kernel, so `explain` hands it on.
            self._raised, self._raised_at = error, np.array(position[: target.dimension])
            return _RAISED
        return 0 if value > -np.inf else 1

    def explain(self, status: int, workspace: Floats) -> BaseException:
        if status == _RAISED:
            return self._target.with_point(self._raised, self._raised_at)
        if status == _CANCELLED:
            return InterruptedError("The run was stopped.")
        return InputError("The function gave two values for one point.", "Keep random numbers out of it.")


class PythonTarget:
    """`shapes` has the parameters that starts or limits name, and `choices` has the discrete values."""

    holds_gil = True
    is_split = False
    containers = Containers()
    evidence_obstacle = None

    def __init__(
        self,
        function: Callable[..., Any],
        shapes: Mapping[str, tuple[int, ...]],
        gradient: Callable[..., Any] | None = None,
        choices: Mapping[str, Mapping[float, Any]] | None = None,
    ) -> None:
        self._function, self._gradient, self._choices = function, gradient, choices or {}
        names = parameter_names(function, list(shapes))
        self.variables = tuple(Variable(name, shapes.get(name, ())) for name in names)
        ends = np.cumsum([variable.size for variable in self.variables]).tolist()
        self._places = [slice(end - each.size, end) for each, end in zip(self.variables, ends, strict=True)]
        self.dimension: int = ends[-1]
        self.has_gradient = gradient is not None
        self.cancelled = False

    def arguments(self, position: Sequence[float] | Floats) -> dict[str, Any]:
        arguments = {
            each.name: np.array(position[place]).reshape(each.shape)
            if each.shape
            else float(position[place.start])
            for each, place in zip(self.variables, self._places, strict=True)
        }
        for name, values in self._choices.items():
            arguments[name] = values[float(arguments[name])]
        return arguments

    def value(self, arguments: dict[str, Any]) -> float:
        result = self._function(**arguments)
        if isinstance(result, float):
            return result
        if np.size(result) != 1 or np.asarray(result).dtype.kind not in "fiu":
            found = f"{np.size(result)} values" if np.size(result) != 1 else repr(result)
            raise InputError(f"The function returned {found}.", "Return one number: the summed log density.")
        return float(np.asarray(result).item())

    def slopes(self, arguments: dict[str, Any]) -> list[float]:
        assert self._gradient
        result = self._gradient(**arguments)
        if isinstance(result, Mapping):
            result = [result[variable.name] for variable in self.variables]
        parts = result if isinstance(result, list | tuple) else [result]
        slopes = np.concatenate([np.ravel(part) for part in parts]).tolist()
        if len(slopes) != self.dimension:
            cause = f"The gradient has {len(slopes)} values, but the parameters have {self.dimension}."
            raise InputError(cause, "Return a derivative for each, in the order of the function's arguments.")
        return slopes

    @property
    def start_region(self) -> tuple[Floats, Floats]:
        return stans_start_region(self.dimension)

    def standardised(self) -> None:
        """Hyla cannot see the groups in a Python function."""

    def density(self, scale: Scale, *, gradient: bool) -> _PythonDensity:
        return _PythonDensity(self, gradient)

    def unconstrain(self, values: Mapping[str, ArrayLike], fallback: Floats | None = None) -> Floats:
        position = np.zeros(self.dimension) if fallback is None else fallback.copy()
        for variable, place in zip(self.variables, self._places, strict=True):
            if variable.name in values and variable.name not in self._choices:
                position[place] = np.ravel(values[variable.name])
        return position

    def position_of(self, draw: StoredDraw, fallback: Floats) -> Floats:
        return draw.values[: self.dimension]

    def draws(self, points: Floats, stream: Stream | None, *, declared: bool = False) -> Floats:
        return points.copy()

    def _place(self, position: Floats) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.arguments(position).items())

    def with_point(self, error: _Error, position: Floats) -> _Error:
        """Add the point to an error, since a traceback does not show the values that Hyla chose."""
        if _OUTSIDE not in vars(error).get("__notes__", ()):  # One target may call another.
            error.add_note(f"Hyla called the function with {self._place(position)}.")
            error.add_note(_OUTSIDE)
        return error

    def blame(self, position: Floats) -> Exception:
        try:
            value = self.value(self.arguments(position))
        except Exception as error:
            return self.with_point(error, position)
        found = "its gradient is not finite" if np.isfinite(value) else f"the log density is {value}"
        cause = f"There is no point to start from: at {self._place(position)}, {found}."
        return InputError(cause, "Give a start at which the density is positive, with init=.")

    def cancel(self, cancelled: bool = True) -> None:
        self.cancelled = cancelled
