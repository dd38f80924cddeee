"""`sample`, `grid`, `optimize` and `resume`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args, overload

from hyla.api.help import with_options_of
from hyla.core.errors import InputError
from hyla.core.model import DensityModel, Model
from hyla.methods.batches import sample_all
from hyla.methods.options import (
    FilePath,
    Function,
    GridOptions,
    MethodName,
    OptimizeOptions,
    ResumeOptions,
    SampleOptions,
    TreeOptions,
    checked,
)
from hyla.methods.outcome import in_turn
from hyla.methods.registry import METHODS, prepare
from hyla.methods.resume import go_on
from hyla.posterior.storage.manifest import MANIFEST, analyses_in, folder_of, read_run
from hyla.results.fit import Fit, Optimum
from hyla.results.kinds import fit_of

if TYPE_CHECKING:
    from hyla.formula.model import FormulaModel
    from hyla.phylo.model import PhyloModel
    from hyla.results.regression import RegressionFit


@overload
def sample(model: "PhyloModel", **options: Unpack[TreeOptions]) -> Fit: ...
@overload
def sample(
    model: "FormulaModel",
    *,
    method: Literal["nuts", "metropolis", "mc3", "grid"] | None = None,
    **options: Unpack[SampleOptions],
) -> "RegressionFit": ...
@overload
def sample(
    model: Model | Function, *, method: MethodName | None = None, **options: Unpack[SampleOptions]
) -> Fit: ...
@overload
def sample(
    model: Sequence[Model | Function], *, method: MethodName | None = None, **options: Unpack[SampleOptions]
) -> list[Fit]: ...
@with_options_of(*get_args(MethodName), "trees")
def sample(
    model: Model | Function | Sequence[Model | Function], *, method: MethodName | None = None, **options: Any
) -> Fit | list[Fit]:
    """Draw from the posterior of a model.

    With no length given, the run goes on until its verdict is good. Ctrl-C gives the draws so far. An option
    that names methods in brackets is for those alone, and is an error with any other.

    Args:
        model: A `StanModel`, a `FormulaModel`, a `PhyloModel`, or a function that returns a log density.
            A list of models gives a list of fits.
        method: The default is NUTS with the effects of a multilevel model standardised; "nuts" is plain NUTS.
            A function with no gradient gets "metropolis", and trees have one method.

    Returns:
        The fit, which prints as a summary and a verdict.

    Examples:
        >>> fit = hyla.sample(hyla.StanModel("heights.stan", "heights.json"), seed=1)
        >>> fit.verdict.converged
        True
        >>> round(fit["mu"].mean())
        153
    """
    if isinstance(model, list | tuple):
        return list(map(fit_of, sample_all(model, {"method": method, **options})))
    return fit_of(prepare(model, method=method, **options).run())


@with_options_of("grid")
def grid(
    model: DensityModel | Function,
    limits: Mapping[str, Any] | None = None,
    points: int | None = None,
    **options: Unpack[GridOptions],
) -> Fit:
    """Compute the posterior on a grid, and its evidence. This suits up to five parameters.

    Args:
        model: A `StanModel`, a `FormulaModel`, or a function that returns a log density.
        limits: For each parameter, a tuple for a range or a list of discrete values. An evenly spaced array
            of reals is a range with its own points. Hyla finds the limits that are not given.
        points: The number of points along each range.

    Returns:
        The fit, which also has `marginal`, `map` and `log_evidence`.

    Examples:
        >>> model = hyla.StanModel("heights.stan", "heights.json")
        >>> fit = hyla.grid(model, {"mu": (145, 162), "sigma": (4, 16)}, points=100)
        >>> round(fit.map["mu"])
        153
    """
    return fit_of(prepare(model, method="grid", limits=limits, points=points, **options).run())


@with_options_of("optimize")
def optimize(model: DensityModel | Function, **options: Unpack[OptimizeOptions]) -> Optimum:
    """Find the most probable values (MAP), on the declared scale and with no Jacobian.

    Args:
        model: A `StanModel`, a `FormulaModel`, or a function that returns a log density.

    Returns:
        The best of several climbs. Indexed by a name, it gives that parameter's value.

    Examples:
        >>> best = hyla.optimize(lambda x: -((x - 3) ** 2))
        >>> round(best["x"])
        3
    """
    return Optimum(prepare(model, method="optimize", **options).run())


@with_options_of("resume")
def resume(folder: FilePath, **options: Unpack[ResumeOptions]) -> Fit:
    """Go on with a run that was stopped or killed, or extend one that has finished.

    On the same computer, it ends with the very draws of an unbroken run.

    Args:
        folder: The run folder, which `out` named.

    Returns:
        The fit of the whole run.

    Examples:
        >>> model = hyla.StanModel("heights.stan", "heights.json")
        >>> short = hyla.sample(model, draws=100, out="short")
        >>> hyla.resume("short", draws=300)["mu"].shape
        (4, 300)
    """
    given, path = checked("resume", options), folder_of(folder)
    paths = [path] if (path / MANIFEST).is_file() else analyses_in(path) or [path]
    if len(paths) > 1 and "generations" in given:
        remedy = f"To extend one, name it, as in {paths[0]}."
        raise InputError("The folder holds several analyses.", remedy, path)
    # Each is read first, so that no lock is left in a folder that holds no run.
    methods = [METHODS.get(read_run(each, with_draws=False)[0].origin.method) for each in paths]
    analyses = [partial(go_on, method, each, given) for method, each in zip(methods, paths, strict=True)]
    return fit_of(in_turn(analyses, given.get("max_time")))
