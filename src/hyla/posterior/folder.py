"""The run folder: `run.json`, append-only arrays of draws, and the model's sources.

docs/run-folder.md defines the format. Nothing in a folder is executed when it is read.
"""

import json
import math
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.errors import InputError
from hyla.core.grid import Axis, Grid, Tail
from hyla.core.model import Variable
from hyla.formats.text import read_text
from hyla.posterior.run import Origin, Run

FORMAT_VERSION = 1
MANIFEST = "run.json"

_TYPES = {"values": "<f8", "parents": "<i4", "lengths": "<f8", "steps": "<i8", "tree_steps": "<i8"}
_GRID_FILE = "grid.bin"
_STRUCTURED = {"variables", "draws", "origin", "taxa", "grid", "mode"}
_PLAIN = [each.name for each in fields(Run) if each.name not in _STRUCTURED]
# Seconds between tries to replace the manifest.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6)


def _draws_file(folder: Path, run: int, array: str) -> Path:
    return folder / "draws" / f"run{run + 1}.{array}.bin"


def _describe_grid(grid: Grid) -> dict[str, Any]:
    return {
        "axes": [asdict(axis) | {"points": axis.points.tolist()} for axis in grid.axes],
        "tails": [asdict(tail) for tail in grid.tails],
        "mass_outside": grid.mass_outside,
        "unresolved": grid.unresolved,
    }


def _write(path: Path, text: str) -> None:
    # The bytes of a file name that are not UTF-8 become escapes, which JSON reads back as they were.
    path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has the file open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


class RunFolder:
    """A new folder being written. It is created with its first draws, so bad input leaves nothing."""

    def __init__(self, path: str | PathLike[str], sources: Mapping[str, str]) -> None:
        self.path = Path(path)
        self._sources = sources
        self._lengths: Counter[int] = Counter()
        self._widths: dict[str, int] = {}
        self.is_created = False
        try:
            self._check_place()
        except OSError as error:
            raise self._unmade(error.strerror) from None

    def _check_place(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise self._taken()
        nearest = next(filter(Path.exists, [self.path, *self.path.absolute().parents]), self.path)
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise self._unmade(f"{nearest} is not a folder that you can write to")

    def _unmade(self, reason: str | None) -> InputError:
        cause = f"The run folder cannot be made ({reason})."
        return InputError(cause, "Choose another place with --out.", self.path)

    def _taken(self) -> InputError:
        remedy = "Name a new or empty folder; Hyla never overwrites a run."
        return InputError("Something is already there.", remedy, self.path)

    def _create(self) -> None:
        if self.is_created:
            return
        try:
            # Of two processes that chose the same name, only one can make this folder.
            (self.path / "draws").mkdir(parents=True)
            (self.path / "model").mkdir()
        except FileExistsError:
            raise self._taken() from None
        except OSError as error:
            raise self._unmade(error.strerror) from None
        self.is_created = True
        for name, text in self._sources.items():
            _write(self.path / "model" / Path(name).name, text)

    def append(self, run: int, block: Arrays) -> None:
        self._create()
        for name, rows in block.items():
            self._widths[name] = rows.shape[1]
            with _draws_file(self.path, run, name).open("ab") as file:
                file.write(rows.astype(_TYPES[name], copy=False).tobytes())
        self._lengths[run] += len(block["values"])

    def discard(self, number: int, run: Run) -> None:
        """Drop the draws of one run, which is starting again."""
        self._lengths[number] = 0
        self.try_commit(run)
        for name in self._widths:
            _draws_file(self.path, number, name).unlink(missing_ok=True)

    def commit(self, run: Run) -> None:
        """Describe the run, and make the draws appended so far part of it. Atomic."""
        self._create()
        if run.grid:
            run.grid.log_density.astype("<f8").tofile(self.path / _GRID_FILE)
        manifest = {
            "format": FORMAT_VERSION,
            "origin": asdict(run.origin),
            **{name: getattr(run, name) for name in _PLAIN},
            "variables": [asdict(variable) for variable in run.variables],
            "taxa": run.taxa,
            "mode": [value if math.isfinite(value) else None for value in run.mode],
            "grid": _describe_grid(run.grid) if run.grid else None,
            "widths": {"values": len(run.columns)} | self._widths,
            "lengths": [self._lengths[number] for number in range(run.runs)],
        }
        if "tree_steps" in run.draws:
            manifest["rows"] = {name: array.shape[1] for name, array in run.draws.items()}
        draft = self.path / f"{MANIFEST}.new"
        _write(draft, json.dumps(manifest, indent=1, ensure_ascii=False))
        _replace(draft, self.path / MANIFEST)

    def try_commit(self, run: Run) -> None:
        """For a run under way, whose next commit will make up for one that fails."""
        if self.is_created:
            with suppress(OSError):
                self.commit(run)

    def append_all(self, run: Run) -> None:
        for number in range(run.runs):
            self.append(number, {name: array[number] for name, array in run.draws.items()})


def _read_array(path: Path, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    count = math.prod(shape)
    if not count:
        return np.empty(shape, dtype)
    if not path.is_file() or path.stat().st_size < count * np.dtype(dtype).itemsize:
        raise InputError("The file is missing or cut short.", "Copy the whole run folder again.", path)
    return np.fromfile(path, dtype, count).reshape(shape)


def _read_grid(folder: Path, entry: dict[str, Any]) -> Grid:
    axes = tuple(
        Axis(
            axis["name"],
            np.array(axis["points"], float),
            axis["discrete"],
            tuple(axis["labels"]),
            tuple(axis["bounds"]),
        )
        for axis in entry["axes"]
    )
    log_density = _read_array(folder / _GRID_FILE, "<f8", tuple(len(axis.points) for axis in axes))
    tails = [Tail(**tail) for tail in entry["tails"]]
    return Grid(axes, log_density, tails, entry["mass_outside"], tuple(entry["unresolved"]))


def _variable(entry: dict[str, Any]) -> Variable:
    return Variable(entry["name"], tuple(entry["shape"]), entry["role"], tuple(map(tuple, entry["labels"])))


def _run_of(folder: Path, manifest: dict[str, Any]) -> Run:
    if manifest["format"] > FORMAT_VERSION:
        cause = f"The run has format {manifest['format']}, which is newer than this Hyla."
        raise InputError(cause, f"Install Hyla {manifest['origin']['version']} or later.", folder)
    runs, length = range(len(manifest["lengths"])), min(manifest["lengths"])
    draws = {}
    for name, width in manifest["widths"].items():
        rows = manifest.get("rows", {}).get(name, length)
        for run in runs:
            own = _read_array(_draws_file(folder, run, name), _TYPES[name], (rows, width))
            if not run:
                draws[name] = np.empty((len(runs), *own.shape), own.dtype)
            draws[name][run] = own
    return Run(
        tuple(map(_variable, manifest["variables"])),
        draws,
        Origin(**manifest["origin"]),
        taxa=tuple(manifest["taxa"]),
        mode=[math.nan if value is None else value for value in manifest["mode"]],
        grid=_read_grid(folder, manifest["grid"]) if manifest["grid"] else None,
        **{name: manifest[name] for name in _PLAIN if name in manifest},
    )


def read_run(path: str | PathLike[str]) -> tuple[Run, dict[str, str]]:
    """The run in a folder, and its model's sources."""
    folder = Path(path).parent if Path(path).name == MANIFEST else Path(path)
    if not (folder / MANIFEST).is_file():
        cause = "This is not a Hyla run folder." if folder.exists() else "There is no such folder."
        inner = [each.parent.name for each in sorted(folder.glob(f"analysis*/{MANIFEST}"))]
        remedy = (
            f"Name one of the runs in it: {', '.join(inner)}."
            if inner
            else f"Name the folder that a run wrote: it holds {MANIFEST}."
        )
        raise InputError(cause, remedy, path)
    try:
        run = _run_of(folder, json.loads(read_text(folder / MANIFEST)))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        cause, line = "The description of the run is damaged.", getattr(error, "lineno", None)
        raise InputError(cause, "Copy the whole run folder again.", folder / MANIFEST, line) from None
    # Names that start with a dot are left by file managers, and links could lead out of the folder.
    sources = [file for file in folder.glob("model/[!.]*") if file.is_file() and not file.is_symlink()]
    return run, {file.name: read_text(file) for file in sorted(sources)}
