"""Draws from a program that has generated quantities and no parameters."""

from dataclasses import replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.interrupt import interruptibly
from hyla.core.seeding import new_stream
from hyla.methods.density import DensityRequest
from hyla.methods.method import Prepared
from hyla.methods.resources import require_space
from hyla.posterior.run import Run

_DRAWS = 1000  # This is Stan's default.


def prepare_simulation(request: DensityRequest) -> Prepared:
    target, options = request.target, request.options
    if not target.variables:
        remedy = "Declare parameters or generated quantities."
        raise InputError("The program has nothing to estimate.", remedy)
    chains, draws = options.get("chains", 1), options.get("draws", options.get("iter", _DRAWS))
    require_space(chains * draws * sum(variable.size for variable in target.variables))

    def simulate(count: int) -> Floats:
        return target.draws(np.empty((count, 0)), new_stream(request.seed))

    def compute() -> Run:
        values, origin = simulate(chains * draws), replace(request.origin, method="simulation")
        return Run(target.variables, {"values": values.reshape(chains, draws, values.shape[1])}, origin)

    return request.in_one_go(compute, lambda: interruptibly(lambda: simulate(1), target.cancel))
