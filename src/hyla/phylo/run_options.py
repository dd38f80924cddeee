"""How long to run and how, as the user or a MrBayes block asks."""

import logging
import math
from dataclasses import asdict, dataclass, replace

from hyla.core.errors import InputError


@dataclass(frozen=True)
class RunOptions:
    """None leaves the choice to Hyla."""

    runs: int | None = None
    chains: int | None = None
    generations: int | None = None
    samplefreq: int | None = None
    temp: float | None = None
    burnin: float | None = None
    prior_only: bool | None = None
    stop_early: bool | None = None  # `generations` is a cap, not a length
    stopval: float | None = None  # the ASDSF that a run must also reach before it stops early
    stones: int | None = None  # stepping stones between the posterior and the prior, in place of a sample
    stone_shape: float | None = None  # their powers are quantiles of Beta(stone_shape, 1)
    from_prior: bool | None = None  # they are crossed towards the posterior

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
