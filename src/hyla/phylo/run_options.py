"""How long to run and how, as the user or a MrBayes block asks."""

import logging
import math
from dataclasses import asdict, dataclass, replace

from hyla.core.errors import InputError


@dataclass(frozen=True)
class RunOptions:
    """None leaves the choice to Hyla.

    Attributes:
        stop_early: Whether `generations` is only an upper limit on the length of the run.
        stopval: The average SD of split frequencies that a run must also reach before it stops early.
        stones: The number of stepping stones between the posterior and the prior, which replace a sample.
        stone_shape: The powers of the stones are quantiles of Beta(stone_shape, 1).
        from_prior: Whether the stones are crossed from the prior towards the posterior.
    """

    runs: int | None = None
    chains: int | None = None
    generations: int | None = None
    samplefreq: int | None = None
    temp: float | None = None
    burnin: float | None = None
    prior_only: bool | None = None
    stop_early: bool | None = None
    stopval: float | None = None
    stones: int | None = None
    stone_shape: float | None = None
    from_prior: bool | None = None

    def __post_init__(self) -> None:
        for name in ("runs", "chains", "generations", "samplefreq", "stones"):
            value = getattr(self, name)
            if value is not None:
                if not (value >= 1 and float(value).is_integer()):
                    raise InputError(f"{name}={value!r} is out of range.", "Give a whole number, 1 or more.")
                object.__setattr__(self, name, int(value))
        if self.temp is not None and not 0 < self.temp < math.inf:
            raise InputError(f"temp={self.temp} is out of range.", "Give a number above 0, such as 0.1.")
        if self.burnin is not None and not 0 <= self.burnin < 1:
            raise InputError(f"burnin={self.burnin} is out of range.", "Give a share under 1, such as 0.25.")

    def overriding(self, block: "RunOptions") -> "RunOptions":
        """These options where they are given, and the block's elsewhere. Says where the two differ."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        for name, value in given.items():
            if getattr(block, name) not in (None, value):
                logging.getLogger("hyla").warning(
                    "The option %s=%s overrides the MrBayes block's %s.", name, value, getattr(block, name)
                )
        merged = replace(block, **given)
        # A shorter run keeps its samples, where the block's interval would leave it few.
        enough = 100 * (block.samplefreq or 0) * ((merged.stones or 0) + 1)
        is_short = self.generations and not self.samplefreq and self.generations < enough
        return replace(merged, samplefreq=None) if is_short else merged
