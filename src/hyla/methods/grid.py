"""The method `grid`: the posterior at every point of a lattice, and its evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hyla.core.interrupt import interruptibly
from hyla.core.model import Model
from hyla.core.seeding import new_stream
from hyla.methods.density import DensityRequest
from hyla.methods.method import Method, Prepared
from hyla.methods.resources import require_space
from hyla.posterior.run import Run

_DRAWS = 10_000  # Their Monte Carlo error is a hundredth of a standard deviation.


class Grid(Method):
    name = "grid"

    def prepare(self, model: Model, options: Mapping[str, Any]) -> Prepared:
        from hyla.inference.grid.layout import Layout, make_grid, read_limits

        request = DensityRequest(self.name, model, options)
        target, init, seed = request.target, request.only_start(), request.seed
        count = request.options.get("draws", _DRAWS)
        require_space(count * sum(variable.size for variable in target.variables))
        layout = Layout(target, read_limits(request.options.get("limits", {})), request.options.get("points"))

        def compute() -> Run:
            lattice = make_grid(layout, init, seed)
            cells = np.random.default_rng(seed).choice(lattice.mass.size, count, p=lattice.mass.ravel())
            values = target.draws(lattice.points_at(cells), new_stream(seed), declared=True)
            obstacle = target.evidence_obstacle
            if not obstacle and model.kind != "function" and any(axis.discrete for axis in lattice.axes):
                obstacle = "a list of values stands for a parameter whose prior is continuous."
            return Run(
                target.variables,
                {"values": values[None]},
                request.origin,
                grid=lattice,
                log_evidence=None if obstacle else lattice.log_integral,
                mode=target.draws(lattice.highest_point[None], None, declared=True)[0].tolist(),
                notes=[f"The evidence is withheld: {obstacle}"] if obstacle else [],
            )

        return request.in_one_go(
            compute, lambda: interruptibly(lambda: layout.try_start(init, seed), target.cancel)
        )

    def account(self, run: Run) -> str:
        assert run.grid
        cells = " by ".join(str(len(axis.points)) for axis in run.grid.axes)
        return f"The posterior was evaluated on a grid of {cells} points."
