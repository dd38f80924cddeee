"""`sample`, `grid` and `optimize`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, overload

import numpy as np

from hyla.api.fit import Fit
from hyla.api.options import METHODS, plan_for, require_room
from hyla.api.peak import values_at_peak
from hyla.api.recipe import vector_sampler
from hyla.api.record import Prepared, Record
from hyla.api.room import require_room_for
from hyla.api.session import Session, local_share
from hyla.api.subject import Subject
from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.interrupt import interruptibly
from hyla.core.seeding import new_stream
from hyla.core.target import Scale, Target
from hyla.inference.start import Evaluator, find_start
from hyla.posterior.folder import RunFolder
from hyla.posterior.run import Run
from hyla.runner.job import empty_run

_GRID_DRAWS, _SIMULATED_DRAWS = 10_000, 1000


def _for_seed(model: Any, record: Record) -> Any:
    """Random numbers in a Stan program's transformed data follow the seed of the run."""
    return model.for_seed(record.seed) if hasattr(model, "for_seed") else model


def _require_parameters(target: Target) -> None:
    if not target.dimension:
        raise InputError(
            "The program has no parameters.", "Declare some, or use the default method to simulate."
        )


def _try_starts(subject: Subject, seed: int, scale: Scale, gradient: bool) -> None:
    target, random = subject.target, np.random.default_rng(seed)
    evaluate = Evaluator(target.density(scale, gradient=gradient))

    def start() -> None:
        for init in subject.inits:
            target.draws(find_start(target, evaluate, init, random)[None], None)

    interruptibly(start, target.cancel)


def _prepare_simulation(record: Record, model: Any, target: Target) -> Prepared:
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


def _as_json(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else np.asarray(value, float).tolist()


def _prepare_chains(record: Record, model: Any) -> Prepared:
    model = _for_seed(model, record)
    subject = record.begin_with(model)
    target, origin, out = subject.target, record.origin, record.out
    if not target.dimension:
        return _prepare_simulation(record, model, target)
    options, trees = record.options, origin.pooled_trees
    columns = sum(variable.size for variable in target.variables)
    plan = plan_for(record.method, options, columns, trees, getattr(target, "shares_coordinates", False))
    origin.settings["plan"] = asdict(plan)
    if (inits := subject.inits) != (None,):  # a chain that restarts after a resume needs them again
        text = json.dumps(inits if inits[1:] else inits[0], default=_as_json)
        origin.settings["init"] = json.loads(text)
    sampler = vector_sampler(origin, subject)
    require_room_for(sampler, out, local_share(record.options))

    def run() -> Fit:
        empty = replace(empty_run(sampler, origin), seconds=record.seconds)
        folder = RunFolder(out, subject.sources(), empty) if out else None
        return Session(model, sampler, empty, subject.sources, record.options, folder).run()

    return Prepared(
        origin.description,
        lambda: _try_starts(subject, record.seed, "sampling", record.method == "nuts"),
        run,
    )


def _prepare_grid(record: Record, model: Any) -> Prepared:
    from hyla.inference.grid import Layout, make_grid, read_limits

    limits = record.options["limits"] = read_limits(record.options.get("limits", {}))
    count = record.options.get("draws", _GRID_DRAWS)
    model = _for_seed(model, record)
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


def _prepare_optimiser(record: Record, model: Any) -> Prepared:
    from hyla.inference.optimise import find_peaks

    model = _for_seed(model, record)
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
    if method is not None and method not in METHODS:
        remedy = suggest(method, METHODS, f"Choose from {', '.join(METHODS)}.")
        raise InputError(f"There is no method '{method}'.", remedy)
    return method or ("metropolis" if callable(model) and options.get("gradient") is None else "nuts")


def prepare(model: Any, *, method: str | None = None, **options: Any) -> Prepared:
    """All of `sample` that comes before the first draw. `--check` and the run share it, so they agree."""
    method = _method_for(model, method, options)
    if method == "trees":
        from hyla.api.tree_runs import prepare_trees

        return prepare_trees(model, options)
    own = {"grid": _prepare_grid, "optimize": _prepare_optimiser}
    return own.get(method, _prepare_chains)(Record(method, options), model)


@overload
def sample(model: list[Any] | tuple[Any, ...], *, method: str | None = None, **options: Any) -> list[Fit]: ...
@overload
def sample(model: object, *, method: str | None = None, **options: Any) -> Fit: ...
def sample(model: Any, *, method: str | None = None, **options: Any) -> Fit | list[Fit]:
    """Draw from the posterior of a Stan, formula or tree model, or of a function that returns a log density.

    The options are those of the command line: `seed`, `chains`, `warmup`, `draws`, `out` and so on; and
    `executor`. With no length given, the run goes on until its verdict is good. Ctrl-C gives the draws so
    far. A list of models gives a list of fits.
    """
    if isinstance(model, list | tuple):
        from hyla.api.batches import sample_all

        return sample_all(model, prepare, {"method": method, **options})
    return prepare(model, method=method, **options).run()


def grid(
    model: Any, limits: Mapping[str, Any] | None = None, points: int | None = None, **options: Any
) -> Fit:
    """The posterior on a grid, and its evidence. In `limits`, a tuple is a range, a list discrete values.

    An evenly spaced array of reals is a range with its own points. Limits that are not given are found.
    The options are `seed`, `draws`, `init`, `prior_only` and `out`.
    """
    return _prepare_grid(Record("grid", {"limits": limits, "points": points, **options}), model).run()


def optimize(model: Any, **options: Any) -> Fit:
    """The MAP, on the declared scale with no Jacobian: `best["mu"]` is its value."""
    return _prepare_optimiser(Record("optimize", options), model).run()
