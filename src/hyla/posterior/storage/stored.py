"""Draws that are too many to hold: they stay in their files, and are read in pieces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Ints
from hyla.core.errors import InputError

_BYTES_IN_A_PIECE = 1 << 23  # A larger piece takes more memory, and a smaller one more calls.
_BYTES_IN_A_LONG_ROW = 1 << 13  # One call for each such row costs less than mapping its pages.


def as_slice(places: Ints) -> Any:
    """Places that rise in even steps as a slice, which NumPy reads far faster; others as they are."""
    steps = np.diff(places)
    step = int(steps[0]) if len(steps) else 1
    is_even = len(places) and step > 0 and (steps == step).all()
    return slice(int(places[0]), int(places[-1]) + 1, step) if is_even else places


@dataclass(frozen=True)
class StoredArray:
    """An array shaped (run, draw, column), with a file for each run; or (draw, column) for one of them.

    Slices and a run's number give another of these. Any other index, or `np.asarray`, reads the values.
    """

    paths: tuple[Path, ...]
    dtype: np.dtype[Any]
    width: int  # A row in the files has this many columns.
    rows: range
    columns: range
    has_runs: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        shape = len(self.paths), len(self.rows), len(self.columns)
        return shape if self.has_runs else shape[1:]

    @property
    def _row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def _read_by_pieces(self, path: Path, rows: Ints, columns: Ints, found: NDArray[Any]) -> None:
        """A map of one piece at a time touches only the pages that are wanted."""
        cuts = np.flatnonzero(np.diff(rows // max(_BYTES_IN_A_PIECE // self._row_bytes, 1))) + 1
        for part, wanted in zip(np.split(found, cuts), np.split(rows, cuts), strict=True):
            shape = int(wanted[-1] - wanted[0]) + 1, self.width
            piece = np.memmap(path, self.dtype, "r", int(wanted[0]) * self._row_bytes, shape)
            places = as_slice(wanted - wanted[0]), as_slice(columns)
            part[:] = piece[places if slice in map(type, places) else np.ix_(*places)]

    def _read_by_rows(self, path: Path, rows: Ints, columns: Ints, found: NDArray[Any]) -> None:
        first = int(columns.min())
        stretch, wanted = np.empty(columns.max() + 1 - first, self.dtype), as_slice(columns - first)
        with path.open("rb", buffering=0) as file:
            for row, own in zip(rows.tolist(), found, strict=True):
                file.seek(row * self._row_bytes + first * self.dtype.itemsize)
                if file.readinto(stretch.data) < stretch.nbytes:
                    raise InputError(
                        "The file has lost draws since it was opened.", "Load the run again.", path
                    )
                own[:] = stretch[wanted]

    def _read(self, rows: Any, columns: Any) -> NDArray[Any]:
        """The rows must rise."""
        found = np.empty((len(self.paths), len(rows), len(columns)), self.dtype)
        read = self._read_by_rows if self._row_bytes > _BYTES_IN_A_LONG_ROW else self._read_by_pieces
        for own, path in zip(found if found.size else (), self.paths, strict=False):
            read(path, np.asarray(rows, np.int64), np.asarray(columns), own)
        return found if self.has_runs else found[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        rows = np.arange(self.rows.start, self.rows.stop, self.rows.step)
        return np.asarray(self._read(rows, self.columns), dtype)

    def __getitem__(self, key: Any) -> Any:
        key, everything = key if isinstance(key, tuple) else (key,), [slice(None)] * len(self.shape)
        key = [*everything[len(key) - 1 :], *key[1:]] if key[0] is ... else [*key, *everything[len(key) :]]
        run, row, column = key if self.has_runs else (0, *key)
        paths = self.paths[run] if isinstance(run, slice) else (self.paths[run],)
        view = replace(self, paths=paths, has_runs=isinstance(run, slice))
        if isinstance(row, slice) and isinstance(column, slice):
            return replace(view, rows=self.rows[row], columns=self.columns[column])
        rows, columns = np.asarray(self.rows[row]), np.asarray(self.columns)[column]
        found = view._read(rows.ravel(), columns.ravel())
        return found.reshape((*view.shape[:-2], *rows.shape, *columns.shape))

    def __iter__(self) -> Iterator[Any]:
        if self.has_runs:
            yield from (self[run] for run in range(len(self)))
        step = max(_BYTES_IN_A_PIECE // self._row_bytes, 1)
        for start in range(0, 0 if self.has_runs else len(self), step):
            yield from np.asarray(self[start : start + step])

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)
