"""A run as ArviZ takes it: a tree of xarray datasets."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.variable import Variable
from hyla.core.version import __version__
from hyla.formats.logs.arviz import STATISTICS, needing_extra
from hyla.posterior.export.newick import require_draws
from hyla.posterior.run import Run

# In each group, each variable has the coordinates of its dimensions, and its values.
Groups: TypeAlias = dict[str, dict[str, tuple[dict[str, Any], Any]]]

_TYPES = {"divergent__": bool, "treedepth__": int, "n_leapfrog__": int}


def _name(name: str) -> str:
    """A slash would start a group, and two names are taken by dimensions."""
    return f"{name}_" if name in ("chain", "draw") else name.replace("/", "_")


def _axes(run: Run, variable: Variable) -> dict[str, Any]:
    """Each dimension's coordinates. A run that came from ArviZ gets its own back."""
    dims = run.origin.settings.get("dims", {}).get(variable.name, ())
    if len(dims) != len(variable.shape):
        dims = [f"{_name(variable.name)}_dim_{axis}" for axis in range(len(variable.shape))]
    known = run.origin.settings.get("coords", {})
    coords = variable.labels or map(range, variable.shape)
    return {dim: known.get(dim, list(labels)) for dim, labels in zip(dims, coords, strict=True)}


def _groups(run: Run, values: Floats) -> Groups:
    posterior: dict[str, Any] = {}
    statistics: dict[str, Any] = {}
    for variable, columns in run.spans:
        draws = variable.shaped(np.array(values[..., columns]))
        axes = {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])} | _axes(run, variable)
        if variable.role != "sampler" and variable.name != "lp__":
            posterior[_name(variable.name)] = axes, draws
        elif not np.isnan(draws).all():
            name = STATISTICS.get(variable.name, [variable.name.removesuffix("__")])[0]
            kind = _TYPES.get(variable.name, float) if np.isfinite(draws).all() else float
            statistics[name] = axes, draws.astype(kind)
    return {"posterior": posterior, "sample_stats": statistics}


def to_arviz(run: Run, further: Callable[[], Groups] = dict) -> Any:
    """An `xarray.DataTree` with `posterior` and `sample_stats`. The dropped draws are in `warmup_` groups.

    `further` gives other groups, and is called only once xarray is known to be there.
    """
    require_draws(run)
    with needing_extra("Converting to ArviZ"):
        import xarray

    groups = _groups(run, run.kept())
    groups |= {group: {_name(name): each for name, each in own.items()} for group, own in further().items()}
    if run.skipped:
        early = _groups(run, run.draws["values"][:, : run.skipped])
        groups |= {f"warmup_{name}": arrays for name, arrays in early.items()}
    made_by = {"inference_library": "hyla", "inference_library_version": __version__}
    datasets = {}
    for group, arrays in groups.items():
        if named := {
            name: xarray.DataArray(draws, axes, list(axes)) for name, (axes, draws) in arrays.items()
        }:
            datasets[group] = xarray.Dataset(named, attrs=made_by)
    return xarray.DataTree.from_dict(datasets)
