"""Writing a run folder. Draws reach the disk first, then the checkpoint, and then `run.json`."""

import errno
import logging
import os
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self
from unicodedata import normalize

import numpy as np
from filelock import FileLock, Timeout

from hyla.core.arrays import Arrays
from hyla.core.errors import InputError, RunStopped
from hyla.posterior.run import Run
from hyla.posterior.storage.checkpoints import drafted, write_atomically, write_checkpoint
from hyla.posterior.storage.manifest import (
    GRID_FILE,
    MANIFEST,
    TYPES,
    draws_file,
    manifest_text,
    read_draws,
    source_files,
)
from hyla.posterior.storage.paths import inside

_LOCK = "run.lock"
_NUMBERS_IN_A_PIECE = 1 << 20  # Draws are copied for writing, 8 MB at a time.
# How a file system says that it has no locks, as those of some clusters do.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


def _encoded(text: str) -> bytes:
    # The bytes of a file name that are not UTF-8 become escapes, which JSON reads back as they were.
    return text.encode("utf-8", errors="backslashreplace")


def _write(path: Path, content: bytes) -> None:
    write_atomically(path, lambda file: file.write(content))


def _cut(path: Path, size: int) -> None:
    # Backups made of hard links share the file, and must not be cut or extended with it.
    if path.stat().st_nlink > 1:
        with drafted(path) as draft:
            shutil.copyfile(path, draft)
    os.truncate(path, size)


def _is_free(path: Path) -> bool:
    """Whether the folder is absent, empty, or left by a run that was killed before it stored anything."""
    if not path.is_dir():
        return not path.exists()
    names = {each.name for each in path.iterdir()}
    return not names or (_LOCK in names and names <= {_LOCK, "model", f"{MANIFEST}.new"})


class RunFolder:
    """A new folder is created with its first draws, so that bad input leaves nothing. Close it after use."""

    def __init__(
        self, path: str | PathLike[str], sources: Mapping[str, str], empty: Run | None = None
    ) -> None:
        """`empty` describes the run before its first draw."""
        self._begin(Path(path))
        self._sources, self._empty = sources, empty
        self.check_place(self.path)

    def _begin(self, path: Path) -> None:
        self.path, self._is_open = path, False
        # The fallback is a marker file, which a killed job would leave behind to block its own resume.
        self._lock = FileLock(path / _LOCK, timeout=0, thread_local=False, fallback_to_soft=False)
        self._lengths: Counter[int] = Counter()
        self._widths: dict[str, int] = {}
        self._unsynced: set[Path] = set()
        self._runs = 0

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """An existing folder, locked and as yet unchanged."""
        folder = cls.__new__(cls)
        folder._begin(path)
        folder._take_lock()
        return folder

    def _take_lock(self) -> None:
        file = inside(self.path, _LOCK)
        try:
            # Locking may empty the file. Hyla's is empty already, so this would be a hard link to another.
            if file.is_file() and file.stat().st_nlink > 1 and file.stat().st_size:
                file.unlink()
            self._lock.acquire()
        except Timeout:
            remedy = "Let it finish, or stop it. Meanwhile hyla summary and hyla report can read the run."
            raise InputError("Another process is writing this run.", remedy, self.path) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise _unwritable(self.path, error.strerror) from None
            logging.getLogger("hyla").warning(
                "The disk of %s has no file locks. Do not resume the run while it is still going.", self.path
            )
        self._is_open = True

    def close(self) -> None:
        self._is_open = False
        self._lock.release()

    @staticmethod
    def check_place(path: Path) -> None:
        try:
            is_free = _is_free(path)
            nearest = next(filter(Path.exists, [path, *path.absolute().parents]), path)
        except OSError as error:
            raise _unwritable(path, error.strerror) from None
        if not is_free:
            remedy = "Name a new or empty folder; Hyla never overwrites a run."
            if (path / MANIFEST).is_file():
                remedy += " To go on with that one, use hyla resume."
            raise InputError("Something is already there.", remedy, path)
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise _unwritable(path, f"{nearest} is not a folder that you can write to")

    def create(self) -> None:
        if self._is_open:
            return
        self._take_lock()  # This makes the folder.
        self.check_place(self.path)
        with self.writing():
            model = inside(self.path, "model")
            model.mkdir(exist_ok=True)
            for stale in model.iterdir():
                stale.unlink()
            for name, text in self._sources.items():
                _write(model / Path(name).name, _encoded(text))
            if self._empty:
                self._write_manifest(self._empty)

    @cached_property
    def model_checksums(self) -> list[int]:
        """A checksum of each file's name and text, without the carriage returns that a copy may add."""
        return [
            zlib.crc32(_encoded(normalize("NFC", file.name)) + file.read_bytes().replace(b"\r", b""))
            for file in source_files(self.path)
        ]

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunStopped(f"{self.path} cannot be written ({error.strerror}).") from error

    def append(self, run: int, draws: Arrays) -> None:
        self.create()
        with self.writing():
            inside(self.path, "draws").mkdir(exist_ok=True)
            for name, rows in draws.items():
                self._widths[name], path = rows.shape[1], draws_file(self.path, run, name)
                step = max(_NUMBERS_IN_A_PIECE // max(rows.shape[1], 1), 1)
                with path.open("ab") as file:
                    for start in range(0, len(rows), step):
                        file.write(np.asarray(rows[start : start + step], TYPES[name]).tobytes())
                self._unsynced.add(path)
        self._lengths[run] += len(draws["values"])

    def _sizes(self, runs: Sequence[int]) -> dict[Path, int]:
        """The bytes that belong in each file of draws that these runs have."""
        return {
            path: self._lengths[run] * self._widths.get(name, 0) * np.dtype(dtype).itemsize
            for run in runs
            for name, dtype in TYPES.items()
            if (path := draws_file(self.path, run, name)).exists()
        }

    def rewind(self, run: Run, widths: Mapping[str, int], lengths: Sequence[int]) -> None:
        """Go back to a checkpoint. The draws after it will be made again."""
        self._widths, self._lengths = dict(widths), Counter(dict(enumerate(lengths)))
        with self.writing():
            sizes = self._sizes(range(len(lengths)))  # This comes first, so that a refusal changes nothing.
            self._write_manifest(run)
            for path, size in sizes.items():
                _cut(path, size)

    def discard(self, numbers: Sequence[int], run: Run) -> None:
        for number in numbers:
            self._lengths[number] = 0
        self.commit(run)
        self.commit(run)  # Both of the last two checkpoints must forget the draws that go.
        with self.writing():
            for path, size in self._sizes(numbers).items():
                _cut(path, size)

    def _write_manifest(self, run: Run) -> None:
        self._runs = run.runs
        text = manifest_text(run, self._widths, [self._lengths[number] for number in range(run.runs)])
        _write(self.path / MANIFEST, _encoded(text))

    def commit(self, run: Run) -> None:
        """Describe the run, and make the draws appended so far part of it."""
        self.create()
        with self.writing():
            while self._unsynced:
                with self._unsynced.pop().open("ab") as file:
                    os.fsync(file.fileno())
            if grid := run.grid:
                _write(self.path / GRID_FILE, grid.log_density.astype("<f8").tobytes())
            if run.state:
                widths = {f"widths/{name}": np.array(width) for name, width in self._widths.items()}
                write_checkpoint(self.path, run.state | widths | {"model": np.array(self.model_checksums)})
            self._write_manifest(run)

    def checkpoint(self, run: Run) -> None:
        """Commit a run that is under way. If another program holds a file open, wait for the next one."""
        try:
            self.commit(run)
        except RunStopped as stop:
            if not isinstance(stop.__cause__, PermissionError):
                raise

    def draws(self) -> Arrays:
        if not self._runs:  # Nothing has been committed yet.
            return {}
        length = min(self._lengths[number] for number in range(self._runs))
        return read_draws(self.path, self._runs, self._widths, dict.fromkeys(self._widths, length))

    def write_all(self, run: Run) -> None:
        for number in range(run.runs):
            self.append(number, {name: array[number] for name, array in run.draws.items()})
        # A stopped run's draws are cut to its shortest chain, so the others' states have no place in them.
        is_whole = run.state and (run.state["steps"] // run.thin == run.length).all()
        self.commit(run if is_whole else replace(run, state={}))


def _unwritable(path: Path, reason: str | None) -> InputError:
    remedy = "Choose another place, with --out for a new run."
    return InputError(f"The run folder cannot be written ({reason}).", remedy, path)
