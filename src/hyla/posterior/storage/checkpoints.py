"""The last two checkpoints of a run: zip files of plain arrays, whose checksums show any damage."""

import logging
import os
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile

import numpy as np

from hyla.core.arrays import Arrays
from hyla.core.errors import InputError
from hyla.posterior.storage.paths import inside

LATEST, PREVIOUS = "checkpoint.npz", "checkpoint-previous.npz"
# Raise this whenever a sampler's arrays change their shape or meaning, since its kernels take them on trust.
# A run with another layout is resumed from its last draws.
LAYOUT = 5
# These are the seconds between tries to replace a file. Together they hold a run up for about one.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6)
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, BadZipFile, zlib.error)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has the file open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`. If this is cut off, the old one is whole.

    A link under either name is replaced, and what it leads to is left alone.
    """
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    try:
        yield draft
        _replace(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_atomically(path: Path, write: Callable[[BinaryIO], object], keep_as: str | None = None) -> None:
    with drafted(path) as draft:
        with draft.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        if keep_as and path.exists():
            _replace(path, path.with_name(keep_as))


def write_checkpoint(folder: Path, state: Arrays) -> None:
    arrays = state | {"names": np.array([*state, "layout"]), "layout": np.array(LAYOUT)}
    write_atomically(folder / LATEST, lambda file: np.savez(file, **arrays), PREVIOUS)  # type: ignore[arg-type]


def _read(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return {name: stored[name] for name in stored["names"].tolist()}


def read_checkpoint(folder: Path, is_sound: Callable[[Arrays], bool]) -> Arrays | None:
    """The latest checkpoint that is whole; None if there never was one. A damaged one is set aside."""
    damaged: list[Path] = []
    for path in filter(Path.exists, (inside(folder, LATEST), inside(folder, PREVIOUS))):
        try:
            state = _read(path)
            is_whole = state["layout"] != LAYOUT or is_sound(state)
        except _DAMAGE:
            is_whole = False
        if not is_whole:
            damaged.append(path)
            continue
        for other in damaged:
            logging.getLogger("hyla").warning("%s is damaged, so the one before it is used.", other)
            _replace(other, other.with_name(f"{other.name}.damaged"))
        return state
    for path in damaged:
        remedy = "Copy the whole run folder again. Its draws are untouched, and hyla summary reads them."
        cause = "The checkpoint is damaged or does not fit the run, and no earlier one is whole."
        raise InputError(cause, remedy, path)
    return None
