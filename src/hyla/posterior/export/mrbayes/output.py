"""What all the files of one analysis share: a folder, a stem, an ID and the settings of the summaries."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from hyla.posterior.export.mrbayes.names import file_stem, taxon_words
from hyla.posterior.run import Run
from hyla.posterior.storage.checkpoints import drafted

# The option `outputname` renames the files with these endings.
_SUMMARIES = {
    "sump_name": ("pstat", "lstat", "mstat"),
    "sumt_name": ("tre", "trprobs", "parts", "tstat", "vstat"),
}


class Output:
    def __init__(self, run: Run, folder: str | PathLike[str]) -> None:
        origin, settings = run.origin, run.origin.settings
        self.has_summaries = run.has_estimates
        self.has_all_compatible = bool(settings.get("has_all_compatible", False))
        self.consensus_name = "con_all_compat" if self.has_all_compatible else "con_50_majrule"
        self.is_simple = bool(settings.get("is_simple", False))
        self.least_frequency = float(settings.get("least_frequency", 0.1))
        self.has_hpd = bool(settings.get("has_hpd", True))
        self.taxa = taxon_words(run.taxa)
        self.paths: list[Path] = []
        self._runs = run.runs
        self._folder = Path(folder)
        self._stem = file_stem(settings.get("stem") or origin.name)
        self._summary_stems = {
            kind: file_stem(settings.get(command) or self._stem)
            for command, kinds in _SUMMARIES.items()
            for kind in kinds
        }
        # MrBayes's ID is random; this one repeats with the seed, as the draws do.
        digest = hashlib.sha256(repr((origin.seed, origin.description, self._stem)).encode()).digest()
        self._stamp = f"[ID: {int.from_bytes(digest) % 10**10:010d}]\n"

    def of_run(self, number: int) -> str:
        """The part of a file's name that tells the independent runs apart."""
        return f".run{number + 1}" if self._runs > 1 else ""

    @contextmanager
    def open(self, ending: str, is_nexus: bool = False) -> Iterator[TextIO]:
        """A new file, with the ID already in it."""
        stem = self._summary_stems.get(ending.rpartition(".")[2], self._stem)
        self.paths.append(self._folder / (stem + ending))
        with drafted(self.paths[-1]) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
            file.write("#NEXUS\n" + self._stamp if is_nexus else self._stamp)
            yield file

    def write(self, ending: str, lines: Iterable[str], is_nexus: bool = False) -> None:
        with self.open(ending, is_nexus) as file:
            file.writelines(line + "\n" for line in lines)

    def translation(self, indent: int) -> str:
        entries = (f"{'':{indent}}{number:2d} {word}" for number, word in enumerate(self.taxa, 1))
        return "   translate\n" + ",\n".join(entries) + ";"
