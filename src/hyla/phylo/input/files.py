"""Where the files of an analysis come from: the disk, or the copies in a run folder."""

import os
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from hyla.formats.nexus import Command, unquoted
from hyla.formats.text import read_text

OPTIONS_FILE = "options.json"


class Files:
    """`sources` has the text of each file that was read, under a bare name of its own."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}
        self.executed: list[str] = []  # This has the source that each `execute` found.
        self._names: dict[str, str] = {}

    def add(self, name: str, text: str) -> str:
        stem = Path(name.lstrip(".") or "alignment")
        taken, free, number = {each.casefold() for each in (*self.sources, OPTIONS_FILE)}, stem.name, 1
        while free.casefold() in taken:
            number += 1
            free = f"{stem.stem}-{number}{stem.suffix}"
        self.sources[free] = text
        return free

    def name_of(self, path: str | PathLike[str]) -> str:
        known = os.path.realpath(path)
        if known not in self._names:
            self._names[known] = self.add(Path(path).name, read_text(path))
        return self._names[known]

    def read(self, path: str | PathLike[str]) -> str:
        return self.sources[self.name_of(path)]

    def are_same(self, one: str, other: str) -> bool:
        return Path(one).samefile(other)

    def find(self, command: Command, callers: Sequence[str]) -> tuple[str, str]:
        """The file that `execute` names, and the one that stands for it."""
        written = unquoted(command.text.strip())
        if not written or "\n" in written:
            raise command.error("'execute' takes one file.", "Write it as in 'execute data.nex;'.")
        name, folder = Path(written.replace("\\", "/")), Path(callers[-1]).parent
        # MrBayes looks in the working folder; and files that have moved often still lie side by side.
        places = [folder / name, Path(callers[0]).parent / name, name, folder / name.name]
        found = next(filter(os.path.isfile, places), None)
        if found is None:
            remedy = "Give its path from the folder of the file that executes it."
            raise command.error(f"There is no file '{places[0]}' to execute.", remedy)
        self.executed.append(self.name_of(found))
        return str(places[0]), str(found)


class StoredFiles(Files):
    """Each `execute` finds what it found before, so a stored run reads nothing from the disk."""

    def __init__(self, sources: Mapping[str, str], executed: Sequence[str]) -> None:
        super().__init__()
        self.sources = {name: text for name, text in sources.items() if name != OPTIONS_FILE}
        self._to_execute = list(executed)

    def name_of(self, path: str | PathLike[str]) -> str:
        return str(path)

    def are_same(self, one: str, other: str) -> bool:
        return one == other

    def find(self, command: Command, callers: Sequence[str]) -> tuple[str, str]:
        self.executed.append(self._to_execute.pop(0))
        return self.executed[-1], self.executed[-1]
