"""What the methods for Stan programs, formulas and Python functions share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hyla.core.discrete import MixedTarget
from hyla.core.errors import InputError
from hyla.core.interrupt import interruptibly
from hyla.core.model import DensityModel, Model
from hyla.core.target import Init, Scale
from hyla.inference.gibbs.start import find_mixed_start
from hyla.inference.start import Evaluator, find_start
from hyla.methods.method import CpuTimer, Prepared, Request
from hyla.methods.outcome import Outcome
from hyla.posterior.run import Run
from hyla.posterior.storage.folder import RunFolder


class DensityRequest(Request):
    """It has the model's log density, and the starts of the chains."""

    def __init__(self, method: str, model: Model, options: Mapping[str, Any]) -> None:
        if not isinstance(model, DensityModel):
            raise InputError("A tree model can only be sampled.", "Use sample, and leave method out.")
        super().__init__(method, options)
        self.model = model.for_seed(self.seed)
        self.starts = self.model.starts(self.options.get("init"))
        self.target = self.model.target_for(self.prior_only, grid=method == "grid")
        if isinstance(self.target, MixedTarget) and method != "nuts":
            cause = f"The model has discrete unknowns that cannot be summed out, which {method} cannot fit."
            raise InputError(cause, "Leave the method out.")
        if self.out:
            RunFolder.check_place(self.out)
        self.origin = replace(self.origin_of(self.model), sections=dict(self.model.sections))
        if self.origin.pooled_trees > 1 and method != "nuts":
            remedy = "Leave the method out, or give one tree."
            raise InputError(f"Several trees cannot be fitted by {method}.", remedy)

    def only_start(self) -> Init:
        """The start of a method that has no chains. Such a method needs parameters."""
        if len(self.starts) > 1:
            raise InputError("There are several starts, but this method has no chains.", "Give one.")
        if not self.target.dimension:
            remedy = "Declare some, or use the default method to simulate."
            raise InputError("The program has no parameters.", remedy)
        return self.starts[0]

    def try_starts(self, scale: Scale, gradient: bool) -> None:
        target, random = self.target, np.random.default_rng(self.seed)
        evaluate = Evaluator(target.density(scale, gradient=gradient))

        def start() -> None:
            for init in self.starts:
                if isinstance(target, MixedTarget):
                    find_mixed_start(target, evaluate, init, random)
                else:
                    target.draws(find_start(target, evaluate, init, random)[None], None)

        interruptibly(start, target.cancel)

    def in_one_go(self, compute: Callable[[], Run], try_start: Callable[[], object]) -> Prepared:
        """Prepare a method that has no chains, and so is stored only at its end."""

        def run() -> Outcome:
            timer = CpuTimer(self.seconds(self.model))
            outcome = Outcome.of(interruptibly(compute, self.target.cancel), self.model)
            outcome.run.seconds.update(timer())
            if self.out:
                outcome.save(self.out)
            return outcome

        return Prepared(self.origin.description, run, try_start)
