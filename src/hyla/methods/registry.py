"""The methods by name, and the choice among them."""

from typing import Any, get_args

from hyla.core.errors import InputError, suggest
from hyla.methods.grid import Grid
from hyla.methods.method import Method, Prepared
from hyla.methods.metropolis import CoupledMetropolis, Metropolis
from hyla.methods.models import model_of
from hyla.methods.nuts import Nuts
from hyla.methods.optimize import Optimize
from hyla.methods.options import MethodName
from hyla.methods.trees import SteppingStones, TreeMcmc

METHODS: dict[str, Method] = {
    each.name: each()
    for each in (Nuts, Metropolis, CoupledMetropolis, Grid, Optimize, TreeMcmc, SteppingStones)
}


def prepare(given: object, /, *, method: str | None = None, **options: Any) -> Prepared:
    options = {name: None if value is False else value for name, value in options.items()}
    model, names = model_of(given, options), get_args(MethodName)
    if method is None:
        lacks_gradient = model.kind == "function" and options.get("gradient") is None
        if not (lacks_gradient or model.kind == "trees"):
            return Nuts(is_plain=False).prepare(model, options)
        method = "metropolis" if lacks_gradient else "trees"
    elif method not in names:
        remedy = suggest(method, names, f"Choose from {', '.join(names)}.")
        raise InputError(f"There is no method '{method}'.", remedy)
    return METHODS[method].prepare(model, options)
