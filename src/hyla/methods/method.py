"""The interface of a method, and what all methods do before their first draw."""

import logging
import platform
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from hyla.core import clock
from hyla.core.description import Reference
from hyla.core.interface import spelt
from hyla.core.model import Model
from hyla.core.version import __version__
from hyla.methods.options import OPTIONS, checked
from hyla.methods.outcome import Outcome
from hyla.posterior.run import Origin, Run


@dataclass(frozen=True)
class Prepared:
    """A method and a model whose options have all been checked. Nothing is drawn or written until `run`."""

    description: str
    run: Callable[[], Outcome]
    try_start: Callable[[], object] = lambda: None  # It raises what `run` would at its first point.


class Method(ABC):
    """A way to fit a model. Its options are declared under its `name` in `hyla.methods.options`."""

    name: ClassVar[str]
    references: ClassVar[Sequence[Reference]] = ()

    @abstractmethod
    def prepare(self, model: Model, options: Mapping[str, Any]) -> Prepared:
        """Do all that comes before the first draw. `--check` and the run share this, so they agree."""

    @abstractmethod
    def account(self, run: Run) -> str:
        """What was done, as a sentence for the methods of a paper."""


class CpuTimer:
    """The CPU time from now on, added to what the run has taken before."""

    def __init__(self, earlier: Mapping[str, float], now: Callable[[], float] = time.process_time) -> None:
        self._now, self._started, self._compiled = now, now(), clock.compiling.seconds
        self._earlier = earlier

    def __call__(self) -> dict[str, float]:
        compiling = clock.compiling.seconds - self._compiled
        sampling = max(self._now() - self._started - compiling, 0.0)
        taken = {"compile": compiling, "sample": sampling}
        return {stage: self._earlier.get(stage, 0.0) + seconds for stage, seconds in taken.items()}


class Request:
    """One call of a method, with its options checked."""

    def __init__(self, method: str, options: Mapping[str, Any]) -> None:
        self.method, self.options = method, checked(method, options)
        self.seed: int = self.options["seed"]
        self.out = Path(self.options["out"]) if "out" in self.options else None
        self._compiled = clock.compiling.seconds

    @property
    def prior_only(self) -> bool:
        return bool(self.options.get("prior_only"))

    def origin_of(self, model: Model) -> Origin:
        """What is known against the model is said at once, and is kept for the verdict."""
        declared = OPTIONS[self.method]
        settings = {name: value for name, value in self.options.items() if declared[name].is_stored}
        settings["software"] = f"Python {platform.python_version()}, NumPy {np.__version__}"
        settings |= model.settings()
        problems, notes = model.known_problems(self.prior_only)
        for cause, remedy, _ in problems:
            logging.getLogger("hyla").warning("This run cannot be trusted. %s: %s.", cause, spelt(remedy))
        found = {"problems": list(map(list, problems)), "notes": list(notes)}
        settings |= {name: texts for name, texts in found.items() if texts}
        description = model.describe() + ("\nThe likelihood is left out." if self.prior_only else "")
        return Origin(self.method, model.name, description, self.seed, settings, __version__, model.kind)

    def seconds(self, model: Model) -> dict[str, float]:
        """The time that building the model and preparing the run have taken."""
        return {"compile": model.build_seconds + clock.compiling.seconds - self._compiled}
