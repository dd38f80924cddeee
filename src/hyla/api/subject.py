"""What the user hands to a method, in the one form that the methods take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from hyla.core.errors import InputError
from hyla.core.target import Target
from hyla.inference.start import Init


@dataclass(frozen=True)
class Subject:
    name: str
    description: str
    sources: Callable[[], Mapping[str, str]]
    target: Target
    inits: tuple[Init, ...]

    @property
    def init(self) -> Init:
        if len(self.inits) > 1:
            raise InputError("There are several starts, but this method has no chains.", "Give one.")
        return self.inits[0]


def _radius(init: Real) -> float:
    if not 0 <= float(init) < np.inf:
        raise InputError(f"init={init} is out of range.", "Give a radius of 0 or more, or values by name.")
    return float(init)


def _listed(init: Any) -> list[Any]:
    """A list of mappings or files gives each chain its own start."""
    is_per_chain = (
        isinstance(init, list | tuple)
        and init
        and all(isinstance(each, Mapping | str | PathLike) for each in init)
    )
    return list(init) if is_per_chain else [init]


def _stan_init(model: Any, init: Any) -> Init:
    if isinstance(init, Real):
        return _radius(init)
    if isinstance(init, str | PathLike):
        return model.read_values(init)
    if not (init is None or isinstance(init, Mapping)):
        raise InputError(
            f"init is a {type(init).__name__}.", "Give values by name, a file of them, or a radius."
        )
    return init


def _of_function(function: Callable[..., Any], options: Mapping[str, Any]) -> Subject:
    from hyla.inference.grid import discrete_axis
    from hyla.inference.python_target import PythonTarget, parameter_names

    (init, *others), limits = _listed(options.get("init")), options.get("limits", {})
    if options.get("prior_only"):
        raise InputError("A Python function has no separate prior.", "Give a function of the prior alone.")
    if init is not None and not isinstance(init, Mapping):
        names = parameter_names(function, [])
        if len(names) > 1 and np.shape(init) != (len(names),):
            raise InputError(
                f"init does not match the arguments {', '.join(names)}.", "Give a value for each, by name."
            )
        init = dict(zip(names, init if len(names) > 1 else [init], strict=True))
    shapes = dict.fromkeys(limits, ()) | {name: np.shape(value) for name, value in (init or {}).items()}
    choices = {
        name: dict(zip(discrete_axis(name, values).points.tolist(), values, strict=True))
        for name, values in limits.items()
        if isinstance(values, list)
    }
    name = getattr(function, "__name__", "function").strip("<>")
    target = PythonTarget(function, shapes, options.get("gradient"), choices)
    return Subject(name, f"The Python function {name}", dict, target, (init, *others))


def subject_of(model: Any, method: str, options: Mapping[str, Any]) -> Subject:
    if callable(model) and not isinstance(model, type):
        return _of_function(model, options)
    if not hasattr(model, "target_for"):
        what = (
            "A tree model can only be sampled"
            if hasattr(model, "taxa")
            else f"A {type(model).__name__} is not a model"
        )
        raise InputError(
            f"{what}.",
            "Give a StanModel, a FormulaModel or a function that returns a log density, or use sample.",
        )
    if "gradient" in options:
        raise InputError("The model has its own gradient.", "Leave gradient= out.")
    init = tuple(_stan_init(model, each) for each in _listed(options.get("init")))
    target = model.target_for(bool(options.get("prior_only")), grid=method == "grid")
    return Subject(model.name, model.describe(), model.sources, target, init)
