"""The method `optimize`: the most probable values (MAP)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hyla.core.arrays import Floats, Stream
from hyla.core.model import Model
from hyla.core.seeding import new_stream
from hyla.core.target import Target
from hyla.methods.density import DensityRequest
from hyla.methods.method import Method, Prepared
from hyla.posterior.run import Run

# A generated quantity that is the same in this many repeats is taken not to be random.
_REPEATS = 100
# Climbs to one peak end closer than this in log density.
_SAME_HEIGHT = 1e-3


def values_at_peak(target: Target, point: Floats, stream: Stream, *, declared: bool = False) -> Floats:
    """A row of the target's variables, with NaN for those that are random: one draw of them is no MAP."""
    unused = stream.copy()
    row = target.draws(point[None], stream, declared=declared)[0]
    varies = np.zeros(len(row), bool)
    for _ in range(0 if np.array_equal(stream, unused) else _REPEATS):
        again = target.draws(point[None], stream, declared=declared)[0]
        varies |= ~np.isclose(again, row, rtol=0, atol=0, equal_nan=True)
    sizes = [variable.size for variable in target.variables]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.where(np.isin(owners, owners[varies]), np.nan, row)


class Optimize(Method):
    name = "optimize"

    def prepare(self, model: Model, options: Mapping[str, Any]) -> Prepared:
        from hyla.inference.optimisation.climb import find_peaks

        request = DensityRequest(self.name, model, options)
        target, init = request.target, request.only_start()

        def compute() -> Run:
            best, *others = find_peaks(target, init, request.seed)
            row = values_at_peak(target, best.position, new_stream(request.seed))
            run = Run(target.variables, {"values": row[None, None]}, request.origin, mode=row.tolist())
            if problem := request.model.peak_problem:
                run.problems.append(problem)
            elif not best.is_level:
                run.problems.append(
                    "The optimiser stopped where the density is still rising, so it has no peak or a sharp "
                    "one, as hierarchical models often do: sample the posterior instead."
                )
            elif lower := sum(peak.is_level and peak.value < best.value - _SAME_HEIGHT for peak in others):
                run.notes.append(
                    f"{lower} of {len(others) + 1} starts reached a lower peak; there may be a higher one."
                )
            return run

        return request.in_one_go(compute, lambda: request.try_starts("optimising", target.has_gradient))

    def account(self, run: Run) -> str:
        return f"Its mode was found by optimisation from several starts (seed {run.origin.seed})."
