"""`sample`, `grid` and `optimize`."""

import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hyla.api.fit import Fit, fit_of
from hyla.api.options import OPTIONS, checked, plan_for, require_room
from hyla.api.peak import values_at_peak
from hyla.api.progress import progress_display
from hyla.api.subject import Subject, subject_of
from hyla.core import clock
from hyla.core.arrays import Floats
from hyla.core.chain import Sampler
from hyla.core.errors import InputError, suggest
from hyla.core.interrupt import interruptibly
from hyla.core.seeding import new_stream
from hyla.core.target import Scale, Target
from hyla.core.version import __version__
from hyla.inference.start import Evaluator, find_start
from hyla.posterior.folder import RunFolder
from hyla.posterior.run import Origin, Run
from hyla.posterior.stones import evidence
from hyla.runner import job

_GRID_DRAWS, _SIMULATED_DRAWS = 10_000, 1000


@dataclass(frozen=True)
class Prepared:
    """A method and a model whose options have all been checked. Nothing is drawn or written until `run`."""

    description: str
    try_start: Callable[[], object]  # raises what `run` would at its first point
    run: Callable[[], Fit]


class _Record:
    """The origin, the folder and the CPU time of one call of a method."""

    def __init__(self, method: str, options: Mapping[str, Any]) -> None:
        self.method, self.options = method, checked(method, options)
        self.seed: int = self.options["seed"]
        self._started = time.process_time(), clock.compiling.seconds

    def begin(self, name: str, description: str, sources: Callable[[], Mapping[str, str]]) -> None:
        plain = {key: value for key, value in self.options.items() if isinstance(value, int | float)}
        description += "\nThe likelihood is left out." if plain.get("prior_only") else ""
        software = f"Python {platform.python_version()}, NumPy {np.__version__}"
        settings = plain | {"software": software}
        self.origin = Origin(self.method, name, description, self.seed, settings, __version__)
        self._sources = sources
        self.folder = RunFolder(self.options["out"], sources()) if "out" in self.options else None

    def begin_with(self, model: Any) -> Subject:
        subject = subject_of(model, self.method, self.options)
        self.begin(subject.name, subject.description, subject.sources)
        self.origin.sections.update(getattr(model, "sections", {}))
        self.origin.settings.update({"data_seed": model.seed} if hasattr(model, "seed") else {})
        self.origin.settings.update({"is_function": True} if callable(model) else {})
        return subject

    def end(self, model: Any, run: Run) -> Fit:
        compiling = clock.compiling.seconds - self._started[1]
        run.seconds["compile"] = getattr(model, "build_seconds", 0.0) + compiling
        if self.folder and not run.is_mcmc:
            self.folder.append_all(run)
        run.seconds["sample"] = max(time.process_time() - self._started[0] - compiling, 0.0)
        if self.folder:
            self.folder.commit(run)
        fit = fit_of(run, self._sources)
        fit.model = model
        return fit

    def prepared(
        self, model: Any, compute: Callable[[], Run], try_start: Callable[[], object] = lambda: None
    ) -> Prepared:
        return Prepared(self.origin.description, try_start, lambda: self.end(model, compute()))

    def drive(self, sampler: Sampler, outgroup: int = 0, cancel: Callable[[], None] = lambda: None) -> Run:
        options = self.options
        with progress_display(options.get("quiet", False)) as report:
            return job.run(
                sampler,
                self.seed,
                options.get("threads"),
                origin=self.origin,
                outgroup=outgroup,
                max_time=options.get("max_time"),
                folder=self.folder,
                report=report,
                cancel=cancel,
            )


def _require_parameters(target: Target) -> None:
    if not target.dimension:
        raise InputError(
            "The program has no parameters.", "Declare some, or use the default method to simulate."
        )


def _require_room_for(sampler: Sampler) -> None:
    plan, numbers = sampler.plan, sum(variable.size for variable in sampler.variables) + 3 * len(sampler.taxa)
    require_room(plan.runs * plan.steps / plan.thin * numbers)


def _try_starts(subject: Subject, seed: int, scale: Scale, gradient: bool) -> None:
    target, random = subject.target, np.random.default_rng(seed)
    evaluate = Evaluator(target.density(scale, gradient=gradient))

    def start() -> None:
        for init in subject.inits:
            target.draws(find_start(target, evaluate, init, random)[None], None)

    interruptibly(start, target.cancel)


def _prepare_trees(model: Any, options: Mapping[str, Any]) -> Prepared:
    from hyla.api.trees import write_tree_files

    record = _Record(
        "trees", {**options, "seed": model.seed if options.get("seed") is None else options["seed"]}
    )
    own = ("runs", "chains", "generations", "samplefreq", "temp", "burnin", "prior_only", "stones")
    with clock.compiling.running():
        sampler = model.sampler(**{name: record.options[name] for name in own if name in record.options})
    _require_room_for(sampler)
    if sampler.target.prior_only:  # a MrBayes block can ask for it too
        record.options["prior_only"] = True
    record.method = "stones" if sampler.stones else "trees"
    record.begin(model.name, model.describe(), model.sources)
    record.origin.settings.update(model.settings())

    def compute() -> Run:
        run = record.drive(sampler, model.outgroup)
        if found := evidence(run):
            run = replace(run, log_evidence=found.log_evidence)
        if record.folder:
            record.folder.commit(run)
            write_tree_files(run, record.folder.path, model.reports())
        return run

    return record.prepared(model, compute)


def _prepare_analyses(model: Any, options: Mapping[str, Any]) -> Prepared:
    """Several commands of one file run in turn, each into a subfolder. The fit is the last, and lists all."""
    models, out = model.analyses, options.get("out")
    if len(models) == 1:
        return _prepare_trees(model, options)
    if out:
        RunFolder(out, {})  # which checks that the place is free
    places = [out and Path(out) / f"analysis{number}" for number in range(1, len(models) + 1)]
    each = [_prepare_trees(one, {**options, "out": place}) for one, place in zip(models, places, strict=True)]

    def run() -> Fit:
        fits = [each[0].run()]
        while fits[-1].finished and len(fits) < len(each):
            fits.append(each[len(fits)].run())
        fits[-1].earlier = tuple(fits[:-1])
        return fits[-1]

    return Prepared(
        "\n\n".join(f"Analysis {k}\n{one.description}" for k, one in enumerate(each, 1)), lambda: None, run
    )


def _prepare_simulation(record: _Record, model: Any, target: Target) -> Prepared:
    options = record.options
    if not target.variables:
        raise InputError(
            "The program has nothing to estimate.", "Declare parameters or generated quantities."
        )
    shape = options.get("chains", 1), options.get("draws", options.get("iter", _SIMULATED_DRAWS))
    require_room(shape[0] * shape[1] * sum(variable.size for variable in target.variables))

    def simulate(count: int) -> Floats:
        return interruptibly(
            lambda: target.draws(np.empty((count, 0)), new_stream(record.seed)), target.cancel
        )

    def compute() -> Run:
        values, origin = simulate(shape[0] * shape[1]), replace(record.origin, method="simulation")
        return Run(target.variables, {"values": values.reshape(*shape, values.shape[1])}, origin)

    return record.prepared(model, compute, lambda: simulate(1))


@clock.compiling.running()  # most of it is importing Numba
def _sampler_for(record: _Record, subject: Subject) -> Sampler:
    target, options = subject.target, record.options
    plan = plan_for(record.method, options, sum(variable.size for variable in target.variables))
    if len(subject.inits) not in (1, plan.runs):
        raise InputError(
            f"There are {len(subject.inits)} starts for {plan.runs} chains.", "Give one, or one for each."
        )
    if record.method != "nuts":
        from hyla.inference.metropolis import Metropolis

        return Metropolis(target, plan, subject.inits, window=options.get("window"))
    if not target.has_gradient:
        raise InputError("NUTS needs the gradient of the function.", "Give gradient=, or leave method out.")
    from hyla.inference.nuts import Nuts

    tuning = {name: options[name] for name in ("adapt_delta", "max_treedepth") if name in options}
    nuts = Nuts(target, plan, subject.inits, **tuning)
    record.origin.settings.update(adapt_delta=nuts.adapt_delta, max_treedepth=nuts.max_treedepth)
    return nuts


def _prepare_chains(record: _Record, model: Any) -> Prepared:
    subject = record.begin_with(model)
    target = subject.target
    if not target.dimension:
        return _prepare_simulation(record, model, target)
    sampler = _sampler_for(record, subject)
    _require_room_for(sampler)

    def compute() -> Run:
        try:
            return record.drive(sampler, cancel=target.cancel)
        finally:
            target.cancel(False)

    return record.prepared(
        model, compute, lambda: _try_starts(subject, record.seed, "sampling", record.method == "nuts")
    )


def _prepare_grid(record: _Record, model: Any) -> Prepared:
    from hyla.inference.grid import Layout, make_grid, read_limits

    limits = record.options["limits"] = read_limits(record.options.get("limits", {}))
    count = record.options.get("draws", _GRID_DRAWS)
    subject = record.begin_with(model)
    target, init = subject.target, subject.init
    _require_parameters(target)
    require_room(count * sum(variable.size for variable in target.variables))
    layout = Layout(target, limits, record.options.get("points"))

    def compute() -> Run:
        lattice = make_grid(layout, init, record.seed)
        cells = np.random.default_rng(record.seed).choice(lattice.mass.size, count, p=lattice.mass.ravel())
        values = target.draws(lattice.points_at(cells), new_stream(record.seed), declared=True)
        obstacle = target.evidence_obstacle
        if not (obstacle or target.holds_gil) and any(axis.discrete for axis in lattice.axes):
            obstacle = "a list of values stands for a parameter whose prior is continuous."
        return Run(
            target.variables,
            {"values": values[None]},
            record.origin,
            grid=lattice,
            log_evidence=None if obstacle else lattice.log_integral,
            mode=target.draws(lattice.highest_point[None], None, declared=True)[0].tolist(),
            notes=[f"The evidence is withheld: {obstacle}"] if obstacle else [],
        )

    return record.prepared(
        model,
        lambda: interruptibly(compute, target.cancel),
        lambda: interruptibly(lambda: layout.try_start(init, record.seed), target.cancel),
    )


def _prepare_optimiser(record: _Record, model: Any) -> Prepared:
    from hyla.inference.optimise import find_peaks

    subject = record.begin_with(model)
    target, init = subject.target, subject.init
    _require_parameters(target)

    def compute() -> Run:
        best, *others = find_peaks(target, init, record.seed)
        row = values_at_peak(target, best.position, new_stream(record.seed))
        run = Run(target.variables, {"values": row[None, None]}, record.origin, mode=row.tolist())
        if problem := getattr(model, "peak_problem", None):
            run.problems.append(problem)
        elif not best.is_level:
            run.problems.append(
                "The optimiser stopped where the density is still rising, so it has no peak or a sharp one, "
                "as hierarchical models often do: sample the posterior instead."
            )
        elif lower := [peak for peak in others if peak.is_level and peak.value < best.value - 1e-3]:
            run.notes.append(
                f"{len(lower)} of {len(others) + 1} starts reached a lower peak; there may be a higher one."
            )
        return run

    return record.prepared(
        model,
        lambda: interruptibly(compute, target.cancel),
        lambda: _try_starts(subject, record.seed, "optimising", target.has_gradient),
    )


def _method_for(model: Any, method: str | None, options: Mapping[str, Any]) -> str:
    if hasattr(model, "taxa"):
        if method is not None:
            raise InputError("Trees have one method.", "Leave method out.")
        return "trees"
    methods = [each for each in OPTIONS if each != "trees"]
    if method is not None and method not in methods:
        raise InputError(
            f"There is no method '{method}'.", suggest(method, methods, f"Choose from {', '.join(methods)}.")
        )
    return method or ("metropolis" if callable(model) and options.get("gradient") is None else "nuts")


def prepare(model: Any, *, method: str | None = None, **options: Any) -> Prepared:
    """All of `sample` that comes before the first draw. `--check` and the run share it, so they agree."""
    method = _method_for(model, method, options)
    if method == "trees":
        return _prepare_analyses(model, options)
    own = {"grid": _prepare_grid, "optimize": _prepare_optimiser}
    return own.get(method, _prepare_chains)(_Record(method, options), model)


def sample(model: Any, *, method: str | None = None, **options: Any) -> Fit:
    """Draw from the posterior of a Stan, formula or tree model, or of a function that returns a log density.

    The options are those of the command line: `seed`, `chains`, `warmup`, `draws`, `out` and so on. With no
    length given, the run goes on until its verdict is good. Ctrl-C gives the draws so far.
    """
    return prepare(model, method=method, **options).run()


def grid(
    model: Any, limits: Mapping[str, Any] | None = None, points: int | None = None, **options: Any
) -> Fit:
    """The posterior on a grid, and its evidence. In `limits`, a tuple is a range, a list discrete values.

    An evenly spaced array of reals is a range with its own points. Limits that are not given are found.
    The options are `seed`, `draws`, `init`, `prior_only` and `out`.
    """
    return _prepare_grid(_Record("grid", {"limits": limits, "points": points, **options}), model).run()


def optimize(model: Any, **options: Any) -> Fit:
    """The MAP, on the declared scale with no Jacobian: `best["mu"]` is its value."""
    return _prepare_optimiser(_Record("optimize", options), model).run()
