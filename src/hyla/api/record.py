"""What every method notes about one call: its options, its origin and its CPU time."""

import logging
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hyla.api.fit import Fit, fit_of
from hyla.api.options import OPTIONS_OF_A_SITTING, checked
from hyla.api.subject import Subject, subject_of
from hyla.core import clock
from hyla.core.errors import InputError
from hyla.core.interface import spelt
from hyla.core.problem import Problem
from hyla.core.version import __version__
from hyla.posterior.folder import RunFolder
from hyla.posterior.run import Origin, Run


@dataclass(frozen=True)
class Prepared:
    """A method and a model whose options have all been checked. Nothing is drawn or written until `run`."""

    description: str
    try_start: Callable[[], object]  # raises what `run` would at its first point
    run: Callable[[], Fit]


class CpuTimer:
    """From now on, added to what earlier sessions of a run took."""

    def __init__(
        self, model: Any, earlier: Mapping[str, float], now: Callable[[], float] = time.process_time
    ):
        self._now, self._started, self._compiled = now, now(), clock.compiling.seconds
        self._earlier = (
            earlier.get("compile", 0.0) + getattr(model, "build_seconds", 0.0),
            earlier.get("sample", 0.0),
        )

    def __call__(self) -> dict[str, float]:
        compiling = clock.compiling.seconds - self._compiled
        sampling = max(self._now() - self._started - compiling, 0.0)
        return {"compile": self._earlier[0] + compiling, "sample": self._earlier[1] + sampling}


class Record:
    def __init__(self, method: str, options: Mapping[str, Any]) -> None:
        self.method, self.options = method, checked(method, options)
        self.seed: int = self.options["seed"]
        self.out = Path(self.options["out"]) if "out" in self.options else None
        self._compiled = clock.compiling.seconds

    def begin(self, name: str, description: str, sources: Callable[[], Mapping[str, str]]) -> None:
        lasting = {key: value for key, value in self.options.items() if key not in OPTIONS_OF_A_SITTING}
        plain = {key: value for key, value in lasting.items() if isinstance(value, int | float)}
        description += "\nThe likelihood is left out." if plain.get("prior_only") else ""
        settings = plain | {"software": f"Python {platform.python_version()}, NumPy {np.__version__}"}
        self.origin = Origin(self.method, name, description, self.seed, settings, __version__)
        self.sources = sources

    def note(self, problems: Sequence[Problem], notes: Sequence[str] = ()) -> None:
        """What is known against a run beforehand is said at once, and is kept for its verdict."""
        for cause, remedy, _ in problems:
            logging.getLogger("hyla").warning("This run cannot be trusted. %s: %s.", cause, spelt(remedy))
        found = {"problems": list(map(list, problems)), "notes": list(notes)}
        self.origin.settings.update({name: texts for name, texts in found.items() if texts})

    def begin_with(self, model: Any) -> Subject:
        subject = subject_of(model, self.method, self.options)
        self.begin(subject.name, subject.description, subject.sources)
        self.origin.sections.update(getattr(model, "sections", {}))
        self.origin.settings.update({"data_seed": model.seed} if hasattr(model, "seed") else {})
        self.origin.settings.update({"is_function": True} if callable(model) else {})
        if trees := getattr(model, "tree_settings", None):
            self.origin.settings["trees"] = trees
        if self.origin.pooled_trees > 1 and self.method != "nuts":
            raise InputError(
                f"Several trees cannot be fitted by {self.method}.", "Leave the method out, or give one tree."
            )
        if self.out:
            RunFolder.check_place(self.out)
        if hasattr(model, "known_problems"):
            self.note(*model.known_problems(self.origin.prior_only))
        return subject

    @property
    def seconds(self) -> dict[str, float]:
        """Those that preparing has taken."""
        return {"compile": clock.compiling.seconds - self._compiled}

    def prepared(self, model: Any, compute: Callable[[], Run], try_start: Callable[[], object]) -> Prepared:
        """For a method that has no chains, and so is stored only at its end."""

        def run() -> Fit:
            timer, result = CpuTimer(model, self.seconds), compute()
            result.seconds.update(timer())
            if self.out:
                with closing(RunFolder(self.out, self.sources())) as folder:
                    folder.write_all(result)
            return fit_of(result, self.sources, model)

        return Prepared(self.origin.description, try_start, run)
