"""The draws of a job in memory, held once."""

from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Arrays
from hyla.posterior.run import Run

# Memory that is reserved costs nothing until it is written, so most jobs never move their draws.
_NUMBERS_RESERVED = 7 * 10**7
# NumPy gives a larger array huge pages, and clearing those would take a tenth of the smallest runs.
_NUMBERS_AT_FIRST = 500_000


class MemoryStore:
    def __init__(self, runs: int, most_draws: int) -> None:
        self._lengths, self._most = [0] * runs, most_draws
        self._arrays: Arrays = {}

    def append(self, run: int, block: Arrays) -> None:
        start, end = self._lengths[run], self._lengths[run] + len(block["values"])
        for name, rows in block.items():
            held = self._arrays.get(name)
            if held is None or held.shape[1] < end:
                width = len(self._lengths) * max(rows.shape[1], 1)
                numbers = _NUMBERS_AT_FIRST if 2 * end * width < _NUMBERS_AT_FIRST else _NUMBERS_RESERVED
                room = max(numbers // width, 2 * end)
                shape = len(self._lengths), max(min(room, self._most), end), rows.shape[1]
                self._arrays[name] = np.empty(shape, rows.dtype)
                if held is not None:
                    self._arrays[name][:, : held.shape[1]] = held
            self._arrays[name][run, start:end] = rows
        self._lengths[run] = end

    def discard(self, numbers: Sequence[int], run: Run) -> None:
        for number in numbers:
            self._lengths[number] = 0

    def checkpoint(self, run: Run) -> None:
        """Nothing here lasts."""

    def draws(self) -> Arrays:
        """Views, cut to the length of the shortest run."""
        return {name: array[:, : min(self._lengths)] for name, array in self._arrays.items()}
