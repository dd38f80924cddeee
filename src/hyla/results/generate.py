"""New generated quantities from old draws."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.interrupt import interruptibly
from hyla.core.seeding import new_stream
from hyla.core.variable import Variable
from hyla.methods.optimize import values_at_peak
from hyla.methods.options import check_seed
from hyla.methods.outcome import Outcome
from hyla.methods.resources import require_space
from hyla.stan.model import StanModel


def generated(outcome: Outcome, code: str, data: Mapping[str, Any] | None, seed: int | None) -> Outcome:
    run = outcome.run
    if run.origin.model == "formula":
        remedy = "Use fit.predict, or sample StanModel(code=model.stan_code, data=model.stan_data)."
        raise InputError("A formula's draws are stored under brms's names, not its program's.", remedy)
    if run.origin.model != "stan":
        raise InputError("These draws are not from a Stan program.", "Compute with the arrays, as fit['mu'].")
    model = StanModel.extending(outcome.sources(), code, data, run.origin.settings.get("data_seed", 1))
    target, old = model.target, {variable.name: variable for variable in run.variables}
    parameters = [variable for variable in target.variables if variable.role == "parameter"]
    for variable in parameters:
        if variable.name not in old or old[variable.name].shape != variable.shape:
            cause = f"The draws have no '{variable.name}' of the size that the new code declares."
            raise InputError(cause, "Keep the parameters block, and the data that size it, as they were.")
    statistics = [variable for variable in run.variables if variable.name.endswith("__")]
    values, width = run.draws["values"], sum(variable.size for variable in target.variables)
    require_space(run.runs * run.length * width)

    def columns_of(variables: list[Variable]) -> Floats:
        return values[..., [run.columns[name] for variable in variables for name in variable.column_names()]]

    def compute() -> Floats:
        points, stream = columns_of(parameters), new_stream(check_seed(seed))
        if run.origin.is_optimum:
            return values_at_peak(target, points[0, 0], stream, declared=True)[None, None]
        early = np.stack([target.draws(chain[: run.skipped], None, declared=True) for chain in points])
        kept = np.stack([target.draws(chain[run.skipped :], stream, declared=True) for chain in points])
        return np.concatenate([early, kept], axis=1)

    draws = np.concatenate([interruptibly(compute, target.cancel), columns_of(statistics)], axis=2)
    variables = (*target.variables, *statistics)
    modes = dict(zip(run.columns, run.mode, strict=False))
    names = [name for variable in variables for name in variable.column_names()] if modes else []
    mode = draws[0, 0].tolist() if run.origin.is_optimum else [modes.get(name, math.nan) for name in names]
    return Outcome.of(replace(run, variables=variables, draws={"values": draws}, mode=mode, state={}), model)
