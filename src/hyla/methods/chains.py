"""What NUTS and Metropolis share: the plan that their options make, and the way from there to a run."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hyla.core import clock
from hyla.core.chain import Plan, Sampler
from hyla.core.errors import InputError
from hyla.core.model import DensityModel, Model
from hyla.core.target import Init, Target
from hyla.methods.density import DensityRequest
from hyla.methods.mcmc import McmcMethod
from hyla.methods.method import Prepared
from hyla.methods.outcome import Outcome
from hyla.methods.resources import require_space_for
from hyla.methods.session import Session
from hyla.methods.simulation import prepare_simulation
from hyla.posterior.run import Origin
from hyla.posterior.storage.folder import RunFolder
from hyla.runner.job import empty_run

# No run extends itself past this many numbers, which is 400 MB.
_MOST_NUMBERS = 5 * 10**7
# A regression on several trees may take up to this many times as much, since each tree must converge.
_MOST_FOR_TREES = 4


class Lengths(NamedTuple):
    """The defaults of a method: its steps of warm-up, its draws at the first stop, and its most draws."""

    warmup: int
    draws: int
    most_draws: int
    chains: int = 4  # Vehtari et al. (2021) advise at least four.


def _as_json(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else np.asarray(value, float).tolist()


class ChainMethod(McmcMethod):
    length_option = "draws"
    uses_gradient: ClassVar[bool]

    @abstractmethod
    def plan(self, request: DensityRequest) -> Plan: ...

    @abstractmethod
    def _sampler(self, origin: Origin, target: Target, plan: Plan, starts: tuple[Init, ...]) -> Sampler: ...

    @staticmethod
    def _plan(request: DensityRequest, defaults: Lengths, runs: int) -> Plan:
        """`draws` counts those kept after thinning; `iter`, as in RStan, counts steps with the warm-up."""
        options = request.options
        thin, steps = options.get("thin", 1), options.get("iter")
        if steps and "draws" in options:
            raise InputError("Both iter and draws are given.", "Give one: iter counts the warm-up too.")
        warmup = options.get("warmup", steps // 2 if steps else defaults.warmup)
        if steps and steps // thin <= warmup // thin:
            cause = f"iter={steps} leaves no draw after a warm-up of {warmup}."
            raise InputError(cause, "Raise iter; it counts both.")
        steps = steps or warmup + options.get("draws", defaults.draws) * thin
        plan = Plan(runs, warmup, steps, steps, thin, options.get("burnin", 0.0))
        if options.keys() & {"iter", "draws"}:
            return plan
        columns = sum(variable.size for variable in request.target.variables)
        storable = _MOST_NUMBERS * min(request.origin.pooled_trees, _MOST_FOR_TREES) // (runs * columns)
        max_steps = max(steps, warmup + min(defaults.most_draws, storable) * thin)
        return replace(
            plan, max_steps=max_steps, cap="storage" if storable < defaults.most_draws else "length"
        )

    def _described(self, origin: Origin) -> str:
        """What is printed before the run, and by `--check`."""
        return origin.description

    def steps_for(self, length: int, plan: Plan) -> int:
        return plan.tuning + length * plan.thin

    def length_of(self, steps: int, plan: Plan) -> int:
        return (steps - plan.tuning) // plan.thin

    @clock.compiling.running()  # Most of this is the import of Numba.
    def sampler(self, origin: Origin, model: Model) -> Sampler:
        assert isinstance(model, DensityModel)
        plan, init = Plan(**origin.settings["plan"]), origin.settings.get("init")
        # Text would be taken for the name of a file to read, and the run may be someone else's.
        if any(isinstance(each, str) for each in (init if isinstance(init, list) else [init])):
            cause = "The description of the run is damaged: it names a file in place of its starting values."
            raise InputError(cause, "Copy the whole run folder again.")
        starts, chains = model.starts(init), plan.runs // origin.pooled_trees
        if len(starts) not in (1, chains):
            raise InputError(
                f"There are {len(starts)} starts for {chains} chains.", "Give one, or one for each."
            )
        return self._sampler(origin, model.target_for(origin.prior_only, grid=False), plan, starts)

    def prepare(self, model: Model, options: Mapping[str, Any]) -> Prepared:
        request = DensityRequest(self.name, model, options)
        if not request.target.dimension:
            return prepare_simulation(request)
        model, origin, starts, out = request.model, request.origin, request.starts, request.out
        origin.settings["plan"] = asdict(self.plan(request))
        if starts != (None,):  # A chain that starts again after a resume needs them.
            text = json.dumps(starts if len(starts) > 1 else starts[0], default=_as_json)
            origin.settings["init"] = json.loads(text)
        sampler = self.sampler(origin, model)
        require_space_for(sampler, request.options, out)

        def run() -> Outcome:
            empty = replace(empty_run(sampler, origin), seconds=request.seconds(model))
            folder = RunFolder(out, model.sources(), empty) if out else None
            return Session(self, model, sampler, empty, request.options, folder).run()

        return Prepared(
            self._described(origin), run, lambda: request.try_starts("sampling", self.uses_gradient)
        )
