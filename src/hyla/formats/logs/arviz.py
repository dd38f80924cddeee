"""ArviZ's files, in NetCDF or JSON: groups of arrays shaped (chain, draw, ...)."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.arrays import Arrays, Floats
from hyla.core.errors import InputError
from hyla.core.variable import Variable
from hyla.formats.logs.log import Trace, listed
from hyla.formats.text import read_text

# Stan's name for each statistic, and ArviZ's; then those that some of its converters use.
STATISTICS = {
    "lp__": ("lp", "logp"),
    "accept_stat__": ("acceptance_rate", "mean_tree_accept", "accept_stat"),
    "stepsize__": ("step_size", "stepsize"),
    "treedepth__": ("tree_depth", "depth", "treedepth"),
    "n_leapfrog__": ("n_steps", "n_leapfrog"),
    "divergent__": ("diverging",),
    "energy__": ("energy",),
}
_GROUPS = ("posterior", "sample_stats", "warmup_posterior", "warmup_sample_stats")
_MOST_NUMBERS = 10**9  # These take 8 GB.
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, OverflowError)
_SAVE_AGAIN = "Save it again with ArviZ's to_netcdf or to_json."


@dataclass
class _Contents:
    groups: dict[str, Arrays]
    dims: dict[str, list[str]] = field(default_factory=dict)  # Chain and draw are not among them.
    coords: dict[str, list[Any]] = field(default_factory=dict)


@contextmanager
def needing_extra(job: str, path: Path | None = None) -> Iterator[None]:
    try:
        yield
    except ImportError:
        cause = f"{job} needs xarray, h5netcdf and h5py, which are not all installed."
        raise InputError(cause, 'Add them with: pip install "hyla[arviz]"', path) from None


def _from_netcdf(path: Path) -> _Contents:
    with needing_extra("Reading NetCDF", path):
        import h5netcdf  # noqa: F401 (xarray would report its absence as a fault of the file)
        import xarray

        opened = xarray.open_datatree(path, engine="h5netcdf")
    contents, size = _Contents({}), 0
    with opened as tree:
        for group in filter(tree.children.__contains__, _GROUPS):
            arrays = {
                str(name): array.transpose("chain", "draw", ...)
                for name, array in tree[group].data_vars.items()
                if {"chain", "draw"} <= set(array.dims)
            }
            # A file of a few kilobytes can declare arrays of any size.
            if (size := size + sum(array.size for array in arrays.values())) > _MOST_NUMBERS:
                cause = f"The draws have more than {_MOST_NUMBERS:,} numbers."
                raise InputError(cause, "Save fewer variables, or thin the draws.", path)
            contents.groups[group] = {name: array.to_numpy() for name, array in arrays.items()}
            if group == "posterior":
                contents.dims = {name: list(array.dims[2:]) for name, array in arrays.items()}
                contents.coords = {
                    dim: (labels if labels.dtype.kind in "if" else labels.astype(str)).tolist()
                    for dim, coord in tree[group].coords.items()
                    if (labels := coord.to_numpy()).ndim == 1
                }
    return contents


def _from_json(path: Path) -> _Contents:
    found = json.loads(read_text(path))
    groups = {
        group: {name: np.array(values) for name, values in found[group].items()}
        for group in _GROUPS
        if found.get(group)
    }
    for arrays in groups.values():
        # JSON has no NaN, so some writers put null.
        arrays |= {name: array.astype(float) for name, array in arrays.items() if array.dtype == object}
    return _Contents(groups, found.get("dims") or {}, found.get("coords") or {})


def _variable(name: str, shape: tuple[int, ...], contents: _Contents) -> Variable:
    """Elements are called by their coordinates, unless those merely count."""
    coords = [contents.coords.get(dim) for dim in contents.dims.get(name, ())]
    counts = [list(range(1, extent + 1)) for extent in shape]
    plain = Variable(name, shape, "derived")
    # `Variable.shaped` takes labels for up to two indices.
    if len(coords) != len(shape) or len(shape) > 2:
        return plain
    axes = [
        count if coord is None or coord == list(range(len(count))) else coord
        for coord, count in zip(coords, counts, strict=True)
    ]
    labelled = Variable(name, shape, "derived", tuple(tuple(map(str, axis)) for axis in axes))
    is_sound = tuple(map(len, axes)) == shape and len(set(labelled.column_names())) == labelled.size
    return labelled if is_sound and axes != counts else plain


def _table(variables: list[Variable], arrays: Arrays) -> Floats:
    leading = arrays[variables[0].name].shape[:2]
    columns = (
        arrays[each.name].astype(float).reshape(*leading, each.size, order="F" if each.labels else "C")
        for each in variables
    )
    return np.concatenate(list(columns), axis=2)


def _arrays(contents: _Contents, prefix: str) -> Arrays:
    statistics = contents.groups.get(f"{prefix}sample_stats", {})
    renamed = {
        ours: statistics[name]
        for ours, theirs in STATISTICS.items()
        for name in reversed(theirs)
        if name in statistics and statistics[name].ndim == 2
    }
    return contents.groups.get(f"{prefix}posterior", {}) | renamed


def _traces(path: Path, contents: _Contents) -> list[Trace]:
    if not contents.groups.get("posterior"):
        raise InputError("The file has no posterior draws.", "Name a file with a 'posterior' group.", path)
    kept, early, notes = _arrays(contents, ""), _arrays(contents, "warmup_"), []
    if words := [name for name, array in kept.items() if array.dtype.kind not in "biuf"]:
        notes.append(f"Variables of {path.name} that are not real numbers were left out: {listed(words)}.")
    variables = [_variable(name, kept[name].shape[2:], contents) for name in kept if name not in words]
    values, warmup = _table(variables, kept), 0
    if not values.size or any(kept[each.name].shape[:2] != values.shape[:2] for each in variables):
        raise InputError("The posterior is empty, or its variables differ in length.", _SAVE_AGAIN, path)
    if early.keys() >= contents.groups["posterior"].keys():
        blank = np.full(early[variables[0].name].shape[:2], np.nan)
        values = np.concatenate([_table(variables, dict.fromkeys(kept, blank) | early), values], axis=1)
        warmup = len(blank[0])
    dims = {each.name: contents.dims[each.name] for each in variables if contents.dims.get(each.name)}
    coords = {dim: contents.coords[dim] for names in dims.values() for dim in names if dim in contents.coords}
    return [
        Trace(
            path=path,
            program="ArviZ",
            steps=np.arange(1, len(chain) + 1),
            notes=notes,
            names=[name for each in variables for name in each.column_names()],
            values=chain,
            warmup=warmup,
            variables=tuple(variables),
            settings={"dims": dims, "coords": coords},
        )
        for chain in values
    ]


def read_arviz(path: Path, is_json: bool) -> list[Trace]:
    try:
        return _traces(path, _from_json(path) if is_json else _from_netcdf(path))
    except InputError:
        raise
    except _DAMAGE as error:
        cause = "The file is damaged, or is not laid out as ArviZ's are."
        line = error.lineno if isinstance(error, json.JSONDecodeError) else None
        raise InputError(cause, _SAVE_AGAIN, path, line) from None
