"""The format of a run folder, and the reading of one.

docs/run-folder.md defines it. Nothing in a folder is executed when it is read.
"""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.errors import InputError
from hyla.core.grid import Axis, Grid, Tail
from hyla.core.variable import Variable
from hyla.core.version import __version__
from hyla.formats.text import read_text
from hyla.posterior.run import Origin, Run
from hyla.posterior.storage.paths import inside
from hyla.posterior.storage.stored import StoredArray

FORMAT_VERSION = 3
MANIFEST = "run.json"

TYPES = {
    "values": "<f8",
    "parents": "<i4",
    "lengths": "<f8",
    "ages": "<f8",
    "rates": "<f8",
    "chains": "<i4",
    "steps": "<i8",
    "tree_steps": "<i8",
}
GRID_FILE = "grid.bin"
_STRUCTURED = {"variables", "draws", "origin", "taxa", "grid", "mode", "state"}
_PLAIN = [each.name for each in fields(Run) if each.name not in _STRUCTURED]
# An array of over 64 MB stays on the disk, so that a long run of trees opens on a small computer.
_MOST_BYTES_HELD = 1 << 26


def draws_file(folder: Path, run: int, array: str) -> Path:
    return inside(folder, "draws", f"run{run + 1}.{array}.bin")


def _describe_grid(grid: Grid) -> dict[str, Any]:
    return {
        "axes": [asdict(axis) | {"points": axis.points.tolist()} for axis in grid.axes],
        "tails": [asdict(tail) for tail in grid.tails],
        "mass_outside": grid.mass_outside,
        "unresolved": grid.unresolved,
    }


def manifest_text(run: Run, widths: Mapping[str, int], lengths: Sequence[int]) -> str:
    manifest = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "origin": asdict(run.origin),
        **{name: getattr(run, name) for name in _PLAIN},
        "variables": [asdict(variable) for variable in run.variables],
        "taxa": run.taxa,
        "mode": [value if math.isfinite(value) else None for value in run.mode],
        "grid": _describe_grid(run.grid) if run.grid else None,
        "widths": {"values": len(run.columns), **widths},
        "lengths": lengths,
    }
    if "tree_steps" in run.draws:
        manifest["rows"] = {name: array.shape[1] for name, array in run.draws.items()}
    return json.dumps(manifest, indent=1, ensure_ascii=False)


def has_values(path: Path, dtype: str, count: int) -> bool:
    return not count or (path.is_file() and path.stat().st_size >= count * np.dtype(dtype).itemsize)


def _require_values(path: Path, dtype: str, count: int) -> None:
    if not has_values(path, dtype, count):
        raise InputError("The file is missing or cut short.", "Copy the whole run folder again.", path)


def _read_array(path: Path, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    _require_values(path, dtype, count := math.prod(shape))
    return np.fromfile(path, dtype, count).reshape(shape) if count else np.empty(shape, dtype)


def read_draws(folder: Path, runs: int, widths: Mapping[str, int], rows: Mapping[str, int]) -> Arrays:
    draws: dict[str, Any] = {}
    for name, width in widths.items():
        paths = tuple(draws_file(folder.absolute(), run, name) for run in range(runs))
        dtype = np.dtype(TYPES[name])
        for path in paths:
            _require_values(path, TYPES[name], rows[name] * width)
        if runs * rows[name] * width * dtype.itemsize > _MOST_BYTES_HELD:
            draws[name] = StoredArray(paths, dtype, width, range(rows[name]), range(width))
            continue
        draws[name] = np.empty((runs, rows[name], width), dtype)
        for own, path in zip(draws[name], paths, strict=True):
            own[:] = _read_array(path, TYPES[name], own.shape)
    return draws


def _axis(entry: dict[str, Any]) -> Axis:
    points = np.array(entry["points"], float)
    return Axis(entry["name"], points, entry["discrete"], tuple(entry["labels"]), tuple(entry["bounds"]))


def _read_grid(folder: Path, entry: dict[str, Any]) -> Grid:
    axes = tuple(map(_axis, entry["axes"]))
    log_density = _read_array(inside(folder, GRID_FILE), "<f8", tuple(len(axis.points) for axis in axes))
    tails = [Tail(**tail) for tail in entry["tails"]]
    return Grid(axes, log_density, tails, entry["mass_outside"], tuple(entry["unresolved"]))


def _variable(entry: dict[str, Any]) -> Variable:
    return Variable(entry["name"], tuple(entry["shape"]), entry["role"], tuple(map(tuple, entry["labels"])))


def _origin(manifest: dict[str, Any]) -> Origin:
    origin = Origin(**manifest["origin"])
    if manifest["format"] >= 3 or origin.is_foreign:
        return origin
    # The earlier formats do not name the kind of model, but each kind left a mark of its own.
    if origin.method in ("trees", "stones"):
        return replace(origin, model="trees")
    if origin.settings.get("is_function"):
        return replace(origin, model="function")
    return replace(origin, model="formula" if origin.sections else "stan")


def _run_of(folder: Path, manifest: dict[str, Any], with_draws: bool) -> Run:
    if manifest["format"] > FORMAT_VERSION:
        cause = f"The run has format {manifest['format']}, which is newer than this Hyla."
        raise InputError(cause, f"Install Hyla {manifest['written_by']} or later.", folder)
    rows = dict.fromkeys(manifest["widths"], min(manifest["lengths"])) | manifest.get("rows", {})
    rows = rows if with_draws else dict.fromkeys(rows, 0)
    draws = read_draws(folder, len(manifest["lengths"]), manifest["widths"], rows)
    return Run(
        tuple(map(_variable, manifest["variables"])),
        draws,
        _origin(manifest),
        taxa=tuple(manifest["taxa"]),
        mode=[math.nan if value is None else value for value in manifest["mode"]],
        grid=_read_grid(folder, manifest["grid"]) if manifest["grid"] else None,
        **{name: manifest[name] for name in _PLAIN if name in manifest},
    )


def last_draws(folder: Path) -> tuple[list[int], list[Arrays]]:
    """How many draws each run has stored, and the last row of each of its arrays."""
    manifest = json.loads(read_text(folder / MANIFEST))

    def last_row(run: int, name: str, width: int) -> np.ndarray:
        path, rows = draws_file(folder, run, name), manifest["lengths"][run]
        _require_values(path, TYPES[name], rows * width)
        offset = (rows - 1) * width * np.dtype(TYPES[name]).itemsize
        return np.fromfile(path, TYPES[name], width, offset=offset)

    return manifest["lengths"], [
        {name: last_row(run, name, width) for name, width in manifest["widths"].items() if length}
        for run, length in enumerate(manifest["lengths"])
    ]


def folder_of(path: str | PathLike[str]) -> Path:
    return Path(path).parent if Path(path).name == MANIFEST else Path(path)


def analyses_in(folder: Path) -> list[Path]:
    """The runs of a file with several analyses, in order."""
    named = (each for each in folder.glob("analysis*") if each.is_dir())
    found = (each for each in named if os.path.lexists(inside(folder, each.name) / MANIFEST))
    return sorted(found, key=lambda path: (len(path.name), path.name))


def source_files(folder: Path) -> list[Path]:
    # File managers leave their own files.
    names = {each.name for each in inside(folder, "model").glob("[!.]*")} - {"Thumbs.db", "desktop.ini"}
    return sorted(filter(Path.is_file, (inside(folder, "model", name) for name in names)))


def read_run(path: str | PathLike[str], with_draws: bool = True) -> tuple[Run, dict[str, str]]:
    """The run in a folder, and its model's sources; or without draws, its description alone."""
    folder = folder_of(path)
    if not inside(folder, MANIFEST).is_file():
        cause = "This is not a Hyla run folder." if folder.exists() else "There is no such folder."
        if inner := [each.name for each in analyses_in(folder)]:
            raise InputError(cause, f"Name one of the runs in it: {', '.join(inner)}.", path)
        raise InputError(cause, f"Name the folder that a run wrote: it holds {MANIFEST}.", path)
    try:
        run = _run_of(folder, json.loads(read_text(folder / MANIFEST)), with_draws)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        cause = "The description of the run is damaged."
        line = error.lineno if isinstance(error, json.JSONDecodeError) else None
        raise InputError(cause, "Copy the whole run folder again.", folder / MANIFEST, line) from None
    return run, {file.name: read_text(file) for file in (source_files(folder) if with_draws else ())}
