"""From what the user and the file ask for to the plan of a job."""

import logging
import math
from dataclasses import asdict, dataclass, replace

from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.phylo.target import TreeTarget

DEFAULT_RUNS = 2
DEFAULT_CHAINS = 4
DEFAULT_BURNIN = 0.25

# With no length given, in tours of the tree: where a job first stops, and where it gives up.
_FIRST_STOP = 3000
_CAP = 100_000

# In tours. Longer tuning gains nothing, and a long run that is stopped while it tunes has no estimates.
_MOST_TUNING = 5000

# Draws are thinned so that a run at its cap holds no more tree nodes than this.
_MOST_NODES = 10_000_000

# With a length but no `samplefreq`: about the most draws that a run keeps.
_MOST_DRAWS = 20_000

# Python's part in a round of swaps is negligible once each chain has stepped over this many site patterns.
_WORK_BETWEEN_SWAPS = 40_000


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
        for name in ("runs", "chains", "generations", "samplefreq"):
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
        return replace(block, **given)


def make_plan(target: TreeTarget, options: RunOptions) -> Plan:
    tour, generations = target.tour, options.generations
    burnin = DEFAULT_BURNIN if options.burnin is None else options.burnin
    if options.samplefreq:
        thin = options.samplefreq
    elif generations is None:
        thin = tour * math.ceil(_CAP * 2 * len(target.taxa) / _MOST_NODES)
    elif generations < 1000 * tour:
        thin = max(generations // 1000, 1)
    else:
        thin = tour * math.ceil(generations / (_MOST_DRAWS * tour))
    if generations and thin > generations:
        cause = f"A sample every {thin} generations gives none in {generations}."
        raise InputError(cause, "Lower samplefreq, or raise the number of generations.")

    first_stop = max(_FIRST_STOP * tour, 1000 * thin)
    max_steps = generations or max(_CAP * tour, 10 * first_stop)
    steps = generations if generations and not options.stop_early else min(first_stop, max_steps)
    if target.prior_only and (options.chains or 1) > 1:
        logging.getLogger("hyla").warning("Heat acts on the likelihood, so without it a run has one chain.")
    work = tour * sum(len(patterns.weights) * links.categories for patterns, links in target.partitions)
    return Plan(
        runs=options.runs or DEFAULT_RUNS,
        # Steps that the burn-in would drop anyway may as well tune.
        tuning=min(steps // 4, max(_FIRST_STOP * tour // 4, int(burnin * steps)), _MOST_TUNING * tour),
        steps=steps,
        max_steps=max_steps,
        thin=thin,
        burnin=burnin,
        heats=1 if target.prior_only else options.chains or DEFAULT_CHAINS,
        temp=options.temp,
        swap_every=tour * min(math.ceil(_WORK_BETWEEN_SWAPS / work), 8),
    )
