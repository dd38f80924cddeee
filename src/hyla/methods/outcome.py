"""What a method gives back: a run, with the model that it fitted."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Self

from hyla.core.interrupt import time_limit
from hyla.core.model import Model
from hyla.methods.models import stored_model
from hyla.posterior.run import Run
from hyla.posterior.storage.folder import RunFolder


@dataclass(frozen=True)
class Outcome:
    run: Run
    sources: Callable[[], Mapping[str, str]]
    built: Model | None = None  # A loaded run has only its sources.
    earlier: Sequence["Outcome"] = ()  # A file may ask for several analyses.

    @classmethod
    def of(cls, run: Run, model: Model) -> Self:
        return cls(run, model.sources, model)

    @cached_property
    def model(self) -> Model:
        return self.built or stored_model(self.run.origin, self.sources())

    def save(self, path: str | PathLike[str]) -> None:
        with closing(RunFolder(path, self.sources())) as folder:
            folder.write_all(self.run)

    def __reduce__(self) -> tuple[Any, ...]:
        # `sources` may hold on to a model, which would be compiled again on unpickling.
        return type(self), (self.run, partial(dict, self.sources()), None, self.earlier)


def in_turn(analyses: Sequence[Callable[[], Outcome]], max_time: float | None) -> Outcome:
    """Run the analyses of one file until one is stopped. The outcome is the last, and lists the others."""
    with time_limit(max_time):
        outcomes = [analyses[0]()]
        while outcomes[-1].run.finished and len(outcomes) < len(analyses):
            outcomes.append(analyses[len(outcomes)]())
    return replace(outcomes[-1], earlier=outcomes[:-1])
