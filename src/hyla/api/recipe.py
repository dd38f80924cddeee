"""A sampler from a run's origin and its model: the same in a new run, a resumed one and a worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hyla.api.rebuilding import model_in
from hyla.api.subject import Subject, subject_of
from hyla.core import clock
from hyla.core.chain import Plan, Sampler
from hyla.core.errors import InputError
from hyla.posterior.run import Origin


@clock.compiling.running()  # most of it is importing Numba
def vector_sampler(origin: Origin, subject: Subject) -> Sampler:
    target, settings, plan = subject.target, origin.settings, Plan(**origin.settings["plan"])
    trees = origin.pooled_trees
    if len(subject.inits) not in (1, plan.runs // trees):
        cause = f"There are {len(subject.inits)} starts for {plan.runs // trees} chains."
        raise InputError(cause, "Give one, or one for each.")
    if origin.method != "nuts":
        from hyla.inference.metropolis import Metropolis

        return Metropolis(target, plan, subject.inits, window=settings.get("window"))
    if not target.has_gradient:
        raise InputError("NUTS needs the gradient of the function.", "Give gradient=, or leave method out.")
    from hyla.inference.nuts import Nuts

    tuning = {name: settings[name] for name in ("adapt_delta", "max_treedepth") if name in settings}
    nuts = Nuts(target, plan, subject.inits, **tuning)
    if trees > 1:
        from hyla.inference.pooled import PooledNuts

        pooled: Any = target
        seed = origin.seed if pooled.shares_coordinates else None
        nuts = PooledNuts(target, plan, subject.inits, targets=pooled.by_tree, pilot_seed=seed, **tuning)
    settings.update(adapt_delta=nuts.adapt_delta, max_treedepth=nuts.max_treedepth)
    return nuts


def _stored_starts(init: Any) -> Any:
    """A run stores the values themselves. Text would be taken for the name of a file to read."""
    if any(isinstance(each, str) for each in (init if isinstance(init, list) else [init])):
        cause = "The description of the run is damaged: it names a file in place of its starting values."
        raise InputError(cause, "Copy the whole run folder again.")
    return init


@clock.compiling.running()
def sampler_of(origin: Origin, model: Any, gradient: Any = None) -> Sampler:
    settings = origin.settings
    if origin.method in ("trees", "stones"):
        from hyla.phylo.stones import Stones

        stones = Stones(**settings["stone_path"]) if origin.method == "stones" else None
        return model.sampler_for(Plan(**settings["plan"]), origin.prior_only, stones)
    options = {"prior_only": origin.prior_only, "init": _stored_starts(settings.get("init"))}
    return vector_sampler(
        origin, subject_of(model, origin.method, options | ({"gradient": gradient} if gradient else {}))
    )


@dataclass(frozen=True)
class Recipe:
    """It travels to workers, so it holds text and not machine code."""

    origin: Origin
    sources: Mapping[str, str]
    function: Callable[..., Any] | None = None
    gradient: Callable[..., Any] | None = None

    def __call__(self) -> Sampler:
        return sampler_of(self.origin, self.function or model_in(self.origin, self.sources), self.gradient)
